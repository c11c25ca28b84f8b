"""How much of each term's degrees of freedom is its own, where several terms can explain the same thing.

A term's posterior takes all other terms as known, and so counts the shapes that it shares with them as its own.
MacKay's update divides by that count. Among terms that overlap much, such as two photos of one object and its title,
it then shrinks the weaker ones to nothing, although they predict better together.

With the joint Gram matrix G and prior precision P, a term's true count is the trace of its block of (G + P)⁻¹G.
That is estimated by fitting all terms to random noise (Hutchinson, 1990), and compared with a fit of the term alone
to the same noise, so that most of the estimate's error cancels.
"""

import numpy as np

from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.streams import Purpose, stream
from naim_ray.fitting.terms.posterior import PROBES, Posterior

_STEPS = 10
_LEAST_SHARE = 0.2


def update_own_shares(state: FitState, curvature: np.ndarray, posteriors: list[Posterior]) -> None:
    """Set the `own_share` of each term's posterior."""
    shard, spans = state.data.shard, state.spans
    own = curvature[shard.rows, None]

    def project(values: np.ndarray) -> np.ndarray:
        """Return Bᵀ values for all terms, with the intercept partialled out."""
        return np.concatenate(state.project(values - own * shard.sum(values.sum(axis=0)) / curvature.sum()))

    signs = stream(0, Purpose.OVERLAP).choice(np.array([-1, 1], np.int8), (len(curvature), PROBES))
    scores = project(signs[shard.rows] * np.sqrt(own))
    precision = np.concatenate([posterior.precision for posterior in posteriors])[:, None]
    residual, coef, direction, before = scores.copy(), np.zeros_like(scores), np.zeros_like(scores), np.inf
    for _ in range(_STEPS):  # conjugate gradients
        preconditioned = np.concatenate(
            [p.solve(residual[s]) for p, s in zip(posteriors, spans, strict=True)]
        )
        if not (size := float(np.vdot(residual, preconditioned))) > 1e-9:
            break
        direction, before = preconditioned + size / before * direction, size
        product = project(own * state.total([direction[span] for span in spans])) + precision * direction
        length = size / float(np.vdot(direction, product))
        coef += length * direction
        residual -= length * product
    for posterior, span in zip(posteriors, spans, strict=True):
        together, alone = float(np.vdot(scores[span], coef[span])), posterior.explained(scores[span])
        posterior.own_share = float(np.clip(together / alone, _LEAST_SHARE, 1)) if alone > 0 else 1.0
