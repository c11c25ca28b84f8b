"""How much of each term's degrees of freedom is its own, where several terms can explain the same thing.

A term's posterior takes all other terms as known, and so counts the shapes that it shares with them as its own.
MacKay's update divides by that count. Among terms that overlap much, such as two photos of one object and its title,
it then shrinks the weaker ones to nothing, although they predict better together.

With the joint Gram matrix G and prior precision P, a term's true count is the trace of its block of (G + P)⁻¹G.
That is estimated by fitting all terms to random noise (Hutchinson, 1990), and compared with a fit of the term alone
to the same noise, so that most of the estimate's error cancels.
"""

import numpy as np

from naim_ray.fitting.gam.design import Design
from naim_ray.fitting.gam.steps import Priors
from naim_ray.fitting.shard import Shard
from naim_ray.fitting.streams import Purpose, stream
from naim_ray.fitting.terms.posterior import PROBES
from naim_ray.stats.conjugate import ConjugateGradients

_STEPS = 10
_NEGLIGIBLE = 1e-3  # degrees of freedom
_LEAST_SHARE = 0.2


def update_own_shares(design: Design, shard: Shard, curvature: np.ndarray, priors: Priors) -> None:
    """Set the `own_share` of each term's posterior."""
    own = curvature[shard.rows, None]

    def project(values: np.ndarray) -> np.ndarray:
        """Return Bᵀ values for all terms, with the intercept partialled out."""
        return design.project(values - own * shard.sum(values.sum(axis=0)) / curvature.sum())

    signs = stream(0, Purpose.OVERLAP).choice(np.array([-1, 1], np.int8), (len(curvature), PROBES))
    scores = project(signs[shard.rows] * np.sqrt(own))
    coef, _ = ConjugateGradients().solve(
        lambda each: project(own * design.total(each)),
        priors.penalty,
        priors.precondition,
        scores,
        _STEPS,
        _NEGLIGIBLE,
    )
    for posterior, span in zip(priors.posteriors, design.spans, strict=True):
        together, alone = float(np.vdot(scores[span], coef[span])), posterior.explained(scores[span])
        posterior.own_share = float(np.clip(together / alone, _LEAST_SHARE, 1)) if alone > 0 else 1.0
