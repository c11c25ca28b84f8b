"""What the columns and texts tell of the outcome and of a photo's score, taken away from both.

A score is partialled out by least squares, on a basis that is finer than the model's and with no shrinkage. Shrunken
estimates would leave a part of a rare level or of a sharp surface in both the score and the outcome, and a photo that
merely shows the columns would then seem to matter beyond them.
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
from naim_ray.analysis.evaluation.glm import Glm
from naim_ray.analysis.traits.column_design import column_design, topics
from naim_ray.fitting.stored import at_least_a_column

MOST_CLASSES = 12
_RIDGE = 1e-4  # in rows; it only makes the normal equations solvable
_LEAST_LEFT = 0.03
"""The share of a score's variance that the columns must leave. Less may be only the error of their basis."""


@dataclass(frozen=True)
class View:
    """The outcome with one link: itself, or one class against the others."""

    output: int
    family: Family
    y: np.ndarray
    offset: np.ndarray
    """The baseline's link."""
    covariates: np.ndarray
    unit: float = 1.0
    """What 1 on this link is on the model's."""


class HeldStill:
    """`baselines` are the fits without the photos, by the fold that each did not see."""

    def __init__(
        self, rows: Rows, photos: Collection[str], folds: np.ndarray, baselines: Mapping[int, AdditiveModel]
    ) -> None:
        self.weight = np.ones(len(rows)) if rows.weight is None else rows.weight / rows.weight.mean()
        self.group = np.unique(np.asarray(rows.group), return_inverse=True)[1]
        offset = np.zeros(len(rows)) if rows.offset is None else rows.offset
        fits, x = list(baselines.values()), at_least_a_column(rows.x)
        # Within a rare level, a link from other folds falls as the row's own outcome rises, which would inflate a
        # trait's worth. So only the texts, which fit their own rows closely, are taken from other folds.
        link = np.mean([fit.link(x, None, offset) for fit in fits], axis=0)
        of_blocks = np.zeros_like(link)
        for fold, fit in baselines.items():
            own = replace(rows, x=x).take(folds == fold)
            of_blocks[folds == fold] = fit.block_part(own.x, own.codes)
        self._has_photo = np.column_stack([present(rows.codes[name]) for name in photos])
        self.views = self._views(rows.y, fits[-1].family, link + of_blocks, offset, self._has_photo)
        of_texts = np.c_[topics(rows, list(fits[-1].blocks)), of_blocks / (of_blocks.std() or 1)]
        self._design = sparse.hstack([column_design(rows, fits), sparse.csr_array(of_texts)], format="csr")
        self._factors = [splu(self._gram(has), "MMD_AT_PLUS_A", 0) for has in self._has_photo.T]
        statistics = fits[-1].summary["statistics"]
        spent = sum(each["edf"] for name, each in statistics.items() if name not in fits[-1].blocks)
        self.optimism = 1 / max(1 - spent / max(link.shape[1] - 1, 1) / len(rows), 0.5)
        """How many times larger the noise's variance is than that of the residuals around the baselines."""

    @staticmethod
    def _views(
        y: np.ndarray, family: Family, link: np.ndarray, offset: np.ndarray, more: np.ndarray
    ) -> list[View]:
        if family.outputs == 1:
            y, own = family.target(y), link[:, 0]
            unit = float(np.std(y - own)) or 1.0 if family.is_location else 1.0
            return [View(0, family, y / unit, own / unit, np.c_[own - offset, more], unit)]
        binary, views = Binary(family.config, 2, {}), []
        counts = np.bincount(y.astype(int))
        for output in sorted(
            np.argsort(-counts, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(counts))]
        ):
            odds = link[:, output] - logsumexp(np.delete(link, output, axis=1), axis=1)
            views.append(View(int(output), binary, (y == output).astype(float), odds, np.c_[odds, more]))
        return views

    def _gram(self, rows: np.ndarray) -> sparse.csc_array:
        design = self._design
        return sparse.csc_array(
            design.T @ (design * (self.weight * rows)[:, None]) + _RIDGE * sparse.eye_array(design.shape[1])
        )

    def beyond(self, scores: np.ndarray) -> np.ndarray:
        """Return what the columns and texts leave of centred scores [n, q]. A score of 0 marks a missing photo."""
        left, is_known = np.zeros_like(scores), scores != 0
        photo = np.argmax([(is_known == has[:, None]).sum(axis=0) for has in self._has_photo.T], axis=0)
        for index in np.unique(photo):
            own, has = scores[:, photo == index], self._has_photo[:, [index]]
            coef = self._factors[index].solve(self._design.T @ (own * self.weight[:, None]))
            left[:, photo == index] = (own - self._design @ coef) * has
        return left

    def is_free(self, scores: np.ndarray, beyond: np.ndarray) -> np.ndarray:
        """Return which scores [n, q] vary enough at the same columns and texts for their worth to be measured."""
        return np.asarray(np.square(beyond).sum(axis=0) > _LEAST_LEFT * np.square(scores).sum(axis=0))

    def fit(self, view: View, scores: np.ndarray, rows: np.ndarray) -> Glm:
        """On the rows of a mask. The coefficients of `scores` [rows, q] come first."""
        design = np.c_[scores, view.covariates[rows]]
        return Glm(view.family, design, view.y[rows], view.offset[rows], self.weight[rows])

    def unseen_loss(self, scores: np.ndarray, seen: np.ndarray, unseen: np.ndarray) -> float:
        """Of the regression on `scores` [n, q] in the rows `seen`."""
        total = 0.0
        for view in self.views:
            link = self.fit(view, scores[seen], seen).link(
                np.c_[scores, view.covariates][unseen], view.offset[unseen]
            )
            total += self.weight[unseen] @ view.family.loss(view.y[unseen], link)
        return total
