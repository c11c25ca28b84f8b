"""The gap that the outcomes show for each attribute, adjusted for the system's tabular terms.

The outcome, less the tabular prediction, is regressed on all attributes together. The terms also enter as covariates,
because a column that is correlated with an attribute took some of its effect in the fit. Under a logit or log link the
regression is the family's own, so that the gap is on the scale of the thresholds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from naim_ray.analysis.audit.checked_gap import CheckedRows, Stacked, are_enough
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.fitted_model import FittedModel
from naim_ray.analysis.audit.record import EvidencedGap, OutcomeGap
from naim_ray.analysis.audit.row_parts import AuditRows, Layout
from naim_ray.stats.glm import Glm
from naim_ray.stats.intervals import BLOCKS, LEAST_BLOCKS, Level, jackknife_variance

_OWN_COVARIATES = 20
Regression = Callable[[list[int]], tuple[np.ndarray, np.ndarray]]
"""A function from m column indices to their coefficients and to any variance [m] beyond the jackknife's.

The coefficients [1 + blocks, m] come from all rows, and then from the rows without each block.
"""


def _solve(moments: np.ndarray, columns: list[int]) -> np.ndarray:
    """Return least-squares coefficients [..., columns] from moments [..., m, m], whose last column is the outcome."""
    gram, cross = moments[..., columns, :][..., columns], moments[..., columns, -1]
    scale = 1 / np.sqrt(np.maximum(np.diagonal(gram, axis1=-2, axis2=-1), 1e-300))
    inverse = np.linalg.pinv(gram * scale[..., None] * scale[..., None, :], rtol=1e-11, hermitian=True)
    return np.asarray(scale * np.einsum("...ij,...j->...i", inverse, scale * cross))


def _linear(each_row: np.ndarray, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Run the least-squares `Regression`. `each_row` [m, n] ends in the outcome, η, weight and block."""
    values, (weight, blocks) = each_row[:-3], each_row[-2:]
    own = (blocks == block for block in np.unique(blocks))
    moments = np.array([(values[:, rows] * weight[rows]) @ values[:, rows].T for rows in own])
    total = moments.sum(axis=0)
    return _solve(np.concatenate([total[None], total - moments]), columns), np.zeros(len(columns))


@dataclass(frozen=True)
class Gap:
    """Measures gaps in two steps: `sums` for each part of the rows, and `estimates` from their total."""

    system: FittedModel
    directions: Directions
    layout: Layout

    @property
    def _of_target(self) -> bool:
        return self.layout.outcome == self.system.facts.target

    @property
    def _is_generalised(self) -> bool:
        return self._of_target and self.system.facts.gap_family is not None

    def _columns(self, rows: AuditRows, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels, probes, covariates and outcome as columns [n, m], and the baseline's link [n]."""
        baseline = self.system.baseline(rows, self._of_target)
        terms, outcome = baseline.terms, baseline.outcome
        covariates = [np.ones(len(terms)), terms[:, :_OWN_COVARIATES], terms[:, _OWN_COVARIATES:].sum(axis=1)]
        if self._of_target and not self._is_generalised:
            outcome = outcome - baseline.eta
        else:
            covariates.append(baseline.response)
        probes = self.directions.probes(codes)
        return np.column_stack([rows.labels, probes, *covariates, outcome]), baseline.eta

    def sums(self, rows: AuditRows, codes: np.ndarray) -> dict[str, np.ndarray]:
        """Return the complete rows' moments by jackknife block. The probes read the `codes` [n, d]."""
        (columns, eta), blocks = self._columns(rows, codes), rows.blocks
        complete = ~np.isnan(columns).any(axis=1) & (rows.weight > 0)
        moments = np.zeros((BLOCKS, columns.shape[1], columns.shape[1]))
        for block in np.unique(blocks[complete]):
            inside = complete & (blocks == block)
            moments[block] = (columns[inside].T * rows.weight[inside]) @ columns[inside]
        counts = np.bincount(blocks[complete], minlength=BLOCKS).astype(float)
        sums = {"gap_moments": moments, "gap_rows": counts}
        if rows.checks is not None:
            scores = [self.directions.described[at].scores(codes) for at in self.layout.checked]
            sums["each_check"] = np.vstack([scores, *rows.checks.T])[:, complete]
        if self._is_generalised or rows.checks is not None:  # moments are not enough for these regressions
            each_row = np.column_stack([columns, eta, rows.weight, blocks])
            sums["each_gap_row"] = each_row[complete].T.astype(np.float32)
        return sums

    def _generalised(self, each_row: np.ndarray, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Run the `Regression` of the system's family, on rows as `_linear` takes them."""
        y, eta, weight, blocks = each_row[-4:].astype(float)
        family = self.system.facts.gap_family
        assert family is not None
        # The last covariate is the tabular prediction, which enters here on the link scale.
        design = np.vstack([each_row[columns[:-1]], eta]).T
        return Glm(family, design, y, eta, weight).jackknifed(blocks)

    def estimates(self, sums: dict[str, np.ndarray], level: Level) -> dict[str, OutcomeGap]:
        """Return each attribute's gap: from its labels if the table has them, else from its probe if detected."""
        moments, rows = sums["gap_moments"][sums["gap_rows"] > 0], int(sums["gap_rows"].sum())
        if len(moments) < LEAST_BLOCKS or rows <= moments.shape[1]:
            return {}
        total = moments.sum(axis=0)
        all_and_left_out = np.concatenate([total[None], total - moments])

        def described(gap: EvidencedGap) -> OutcomeGap:
            scale: Literal["link", "outcome"] = "link" if self._of_target else "outcome"
            return {**gap, "scale": scale, "outcome": str(self.layout.outcome), "rows": rows}

        linear = self._regress(lambda at: (_solve(all_and_left_out, at), np.zeros(len(at))), total, level)
        if not self._is_generalised:
            return {name: described(gap) for name, gap in self._checked(sums, linear, level).items()}
        if not np.ptp(sums["each_gap_row"][-4]):  # with one outcome alone there are no odds to compare
            return {}
        found = self._regress(partial(self._generalised, sums["each_gap_row"]), total, level)
        gaps = {name: described(gap) for name, gap in self._checked(sums, found, level).items()}
        for name, gap in ((n, g) for n, g in linear.items() if n in gaps and gaps[n]["evidence"] != "checks"):
            gaps[name]["in_outcome_units"] = {"effect": gap["effect"], "low": gap["low"], "high": gap["high"]}
        return gaps

    def _checked(
        self, sums: dict[str, np.ndarray], others: dict[str, EvidencedGap], level: Level
    ) -> dict[str, EvidencedGap]:
        """Return the gaps `others`, with prediction-powered gaps for the attributes that have enough checked rows."""
        if not (indices := self.layout.checked):
            return others
        attributes = self.directions.attributes
        labelled = len(self.layout.labelled)
        each_row = sums["each_gap_row"]
        checks = CheckedRows(*(each.T for each in np.split(sums["each_check"], 3)))
        known = {*indices, *self.layout.labelled}
        probes = [labelled + at for at, each in enumerate(attributes) if each.detected and at not in known]
        covariates = each_row[[*range(labelled), *probes, *range(labelled + len(attributes), len(each_row))]]
        columns = list(range(len(indices) + len(covariates) - 4))

        def regress(stacked: Stacked) -> tuple[np.ndarray, np.ndarray]:
            rows = np.vstack([stacked.labels.T, covariates[:, stacked.rows]])
            rows[-2] *= stacked.weights
            return (self._generalised if self._is_generalised else _linear)(rows, columns)

        gaps = checks.gaps(covariates[-4].astype(float), covariates[-1].astype(int), regress, level)
        found = dict(others)
        for at, (interval, share), labels in zip(indices, gaps, checks.labels.T, strict=True):
            if are_enough(labels):
                name, count = attributes[at].name, int((~np.isnan(labels)).sum())
                found[name] = {**interval, "evidence": "checks", "checked": count, "from_checks": share}
        return found

    def _regress(self, regression: Regression, total: np.ndarray, level: Level) -> dict[str, EvidencedGap]:
        attributes, labelled = self.directions.attributes, list(self.layout.labelled)
        covariates = list(range(len(labelled) + len(attributes), len(total) - 1))
        detected = [index for index, attribute in enumerate(attributes) if attribute.detected]
        unlabelled = [index for index in detected if index not in labelled]
        found: dict[str, EvidencedGap] = {}

        def record(
            index: int, estimates: np.ndarray, extra: float, evidence: Literal["labels", "probes"]
        ) -> None:
            variance = float(jackknife_variance(estimates[1:])) + extra
            interval = level.interval(estimates[0], variance, len(estimates) - 1)
            found[attributes[index].name] = {**interval, "evidence": evidence}

        if unlabelled:
            slopes, extra = regression([len(labelled) + index for index in detected] + covariates)
            recalibrations = self.directions.arrays["recalibrations"][:, :, detected]
            recalibrated = recalibrations @ slopes[0, : len(detected)]
            for index in unlabelled:
                column = detected.index(index)
                record(index, slopes[:, column], extra[column] + recalibrated[:, index].var(ddof=1), "probes")
        if labelled:
            others = [len(labelled) + index for index in unlabelled] + covariates
            slopes, extra = regression([*range(len(labelled)), *others])
            for column, index in enumerate(labelled):
                intercept = covariates[0]
                squares = total[column, column] * total[intercept, intercept]
                if squares - total[column, intercept] ** 2 > 1e-10 * squares:  # the label varies
                    record(index, slopes[:, column], extra[column], "labels")
        return found
