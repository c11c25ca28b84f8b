"""Partialling the columns and texts out of the outcome and out of a photo's scores.

A score is residualised by least squares, on a basis that is finer than the model's and with no shrinkage. Shrunken
estimates would leave a part of a rare level or of a sharp surface in both the score and the outcome. A photo that
merely shows the columns would then seem to have an effect of its own.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import logsumexp

from naim_ray.additive.families import Binary, Family
from naim_ray.additive.inputs import present
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows
from naim_ray.analysis.traits.column_design import column_design, topics
from naim_ray.fitting.stored import at_least_a_column
from naim_ray.stats.glm import Glm

MOST_CLASSES = 12
_RIDGE = 1e-4  # in rows; it only makes the normal equations solvable
_LEAST_RESIDUAL = 0.03
"""The share of a score's variance that must remain after partialling out. Less may be only the basis's error."""


@dataclass(frozen=True)
class Response:
    """An outcome with a single linear predictor: the target itself, or one class against the others."""

    output: int
    family: Family
    y: np.ndarray
    offset: np.ndarray
    """The linear predictor [n] of the baseline, which is the fit without the photos."""
    covariates: np.ndarray
    unit: float = 1.0
    """The factor that takes a coefficient from this response's scale to the model's link scale."""


class PartiallingOut:
    """Partials the columns and texts out of photos' scores, and regresses the outcome on what remains.

    `baselines` are the fits without the photos, keyed by the fold that each one left out. `family` is that of the
    model with the photos, whose parameters set the scale of an effect.
    """

    def __init__(
        self,
        rows: Rows,
        family: Family,
        photos: Collection[str],
        folds: np.ndarray,
        baselines: Mapping[int, AdditiveModel],
    ) -> None:
        self.weight = np.ones(len(rows)) if rows.weight is None else rows.weight / rows.weight.mean()
        self.group = np.unique(np.asarray(rows.group), return_inverse=True)[1]
        offset = rows.offset_or_zeros
        fits, x = list(baselines.values()), at_least_a_column(rows.x)
        # Within a rare level, a prediction from other folds falls as the row's own outcome rises, which would inflate
        # a trait's effect. So only the texts, which fit their own rows closely, are predicted from other folds.
        eta = np.mean([fit.linear_predictor(x, None, offset) for fit in fits], axis=0)
        of_blocks = np.zeros_like(eta)
        for fold, fit in baselines.items():
            own = replace(rows, x=x).take(folds == fold)
            of_blocks[folds == fold] = fit.block_part(own.x, own.codes)
        self._has_photo = np.column_stack([present(rows.codes[name]) for name in photos])
        self.responses = self._responses(rows.y, family, eta + of_blocks, offset, self._has_photo)
        of_texts = np.c_[topics(rows, list(fits[-1].blocks)), of_blocks / (of_blocks.std() or 1)]
        self._design = sparse.hstack([column_design(rows, fits), sparse.csr_array(of_texts)], format="csr")
        self._factors = [splu(self._gram(has), "MMD_AT_PLUS_A", 0) for has in self._has_photo.T]
        statistics = fits[-1].summary["statistics"]
        spent = sum(each["edf"] for name, each in statistics.items() if name not in fits[-1].blocks)
        self.optimism = 1 / max(1 - spent / max(eta.shape[1] - 1, 1) / len(rows), 0.5)
        """The ratio of the noise's variance to that of the baselines' residuals, which overfitting makes smaller."""

    @staticmethod
    def _responses(
        y: np.ndarray, family: Family, eta: np.ndarray, offset: np.ndarray, has_photo: np.ndarray
    ) -> list[Response]:
        if family.outputs == 1:
            y, own = family.target(y), eta[:, 0]
            unit = float(np.std(y - own)) or 1.0 if family.is_location else 1.0
            return [Response(0, family, y / unit, own / unit, np.c_[own - offset, has_photo], unit)]
        binary, responses = Binary(family.config, 2, {}), []
        counts = np.bincount(y.astype(int))
        for output in sorted(
            np.argsort(-counts, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(counts))]
        ):
            odds = eta[:, output] - logsumexp(np.delete(eta, output, axis=1), axis=1)
            responses.append(
                Response(int(output), binary, (y == output).astype(float), odds, np.c_[odds, has_photo])
            )
        return responses

    def _gram(self, rows: np.ndarray) -> sparse.csc_array:
        design = self._design
        return sparse.csc_array(
            design.T @ (design * (self.weight * rows)[:, None]) + _RIDGE * sparse.eye_array(design.shape[1])
        )

    def residualise(self, scores: np.ndarray) -> np.ndarray:
        """Return the residuals [n, q] of centred scores on the columns and texts. A 0 marks a missing photo."""
        residuals, has_score = np.zeros_like(scores), scores != 0
        photo = np.argmax([(has_score == has[:, None]).sum(axis=0) for has in self._has_photo.T], axis=0)
        for index in np.unique(photo):
            own, has = scores[:, photo == index], self._has_photo[:, [index]]
            coef = self._factors[index].solve(self._design.T @ (own * self.weight[:, None]))
            residuals[:, photo == index] = (own - self._design @ coef) * has
        return residuals

    def is_identified(self, scores: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Return a mask [q] of the scores [n, q] whose residuals vary enough for an effect to be estimated."""
        return np.asarray(np.square(residuals).sum(axis=0) > _LEAST_RESIDUAL * np.square(scores).sum(axis=0))

    def fit(self, response: Response, scores: np.ndarray, rows: np.ndarray) -> Glm:
        """Regress the response on `scores` [rows, q] in the mask `rows`. Their coefficients come first."""
        design = np.c_[scores, response.covariates[rows]]
        return Glm(response.family, design, response.y[rows], response.offset[rows], self.weight[rows])
