"""The gap that the outcomes show for each attribute, after the model's tabular terms.

What the tabular terms leave is regressed on all attributes together. The terms enter the regression
again as covariates, because a column that goes with an attribute took some of its effect in the fit.
Under a logit or log link the regression is the family's own, so that the gap is on the thresholds' scale.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
from scipy.special import logsumexp

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.families import family_of
from naim_ray.analysis.audit.checked_gap import CheckedRows, Stacked, are_enough
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.record import EvidencedGap, OutcomeGap
from naim_ray.analysis.audit.row_parts import AuditRows, Layout
from naim_ray.analysis.evaluation.glm import Glm
from naim_ray.analysis.evaluation.intervals import BLOCKS, LEAST_BLOCKS, Level, jackknife_variance
from naim_ray.bundle.model import Model

_OWN_COVARIATES = 20
Regression = Callable[[list[int]], tuple[np.ndarray, np.ndarray]]
"""Given some columns: their coefficients [1 + blocks, m] from all rows and without each block, and any
variance [m] beyond the jackknife's."""


def _solve(moments: np.ndarray, columns: list[int]) -> np.ndarray:
    """Coefficients [..., len(columns)] from moments [..., m, m] whose last column is the outcome's."""
    gram, cross = moments[..., columns, :][..., columns], moments[..., columns, -1]
    scale = 1 / np.sqrt(np.maximum(np.diagonal(gram, axis1=-2, axis2=-1), 1e-300))
    inverse = np.linalg.pinv(gram * scale[..., None] * scale[..., None, :], rtol=1e-11, hermitian=True)
    return np.asarray(scale * np.einsum("...ij,...j->...i", inverse, scale * cross))


def _linear(each_row: np.ndarray, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """A `Regression` on rows whose last four numbers are the outcome, the link, the weight and the block."""
    values, (weight, blocks) = each_row[:-3], each_row[-2:]
    own = (blocks == block for block in np.unique(blocks))
    moments = np.array([(values[:, rows] * weight[rows]) @ values[:, rows].T for rows in own])
    total = moments.sum(axis=0)
    return _solve(np.concatenate([total[None], total - moments]), columns), np.zeros(len(columns))


@dataclass(frozen=True)
class Gap:
    model: Model
    directions: Directions
    layout: Layout
    output: int

    @property
    def _of_target(self) -> bool:
        return self.layout.outcome == self.model.target

    @property
    def _is_generalised(self) -> bool:
        """Whether the outcome itself cannot be put on the link scale, as a 0 has no logarithm."""
        return self._of_target and self.model.additive.config.family not in ("gaussian", "quantile")

    @cached_property
    def _terms(self) -> list[int]:
        """The tabular terms' positions, the most important first."""
        additive = self.model.additive
        importance = {term["name"]: term["importance"] for term in additive.describe()["terms"]}
        tabular = [table.name for table in additive.tables if table.block is None]
        return [
            additive.term_names.index(name) for name in sorted(tabular, key=lambda name: -importance[name])
        ]

    def _columns(self, rows: AuditRows, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[n, m]: labels, probes, covariates and, last, what is regressed on them. And the tabular link [n]."""
        additive = self.model.additive
        effects = additive.effects(rows.x)[:, self._terms]
        link = additive.intercept + effects.sum(axis=1) + rows.offset.reshape(len(effects), -1)
        own = effects[:, :, self.output]
        covariates = [np.ones(len(own)), own[:, :_OWN_COVARIATES], own[:, _OWN_COVARIATES:].sum(axis=1)]
        if self._of_target and not self._is_generalised:
            left = additive.family.target(rows.outcome) - link[:, 0]
        else:
            covariates.append(additive.response(link)[:, self.output])
            is_class = np.where(np.isnan(rows.outcome), np.nan, rows.outcome == self.output)
            left = is_class if self.model.outputs and self._of_target else rows.outcome
        others = logsumexp(np.delete(link, self.output, axis=1), axis=1) if self.model.outputs else 0
        columns = np.column_stack([rows.labels, self.directions.probes(codes), *covariates, left])
        return columns, link[:, self.output] - others

    def sums(self, rows: AuditRows, codes: np.ndarray, blocks: np.ndarray) -> dict[str, np.ndarray]:
        columns, link = self._columns(rows, codes)
        whole = ~np.isnan(columns).any(axis=1) & (rows.weight > 0)
        moments = np.zeros((BLOCKS, columns.shape[1], columns.shape[1]))
        for block in np.unique(blocks[whole]):
            inside = whole & (blocks == block)
            moments[block] = (columns[inside].T * rows.weight[inside]) @ columns[inside]
        sums = {
            "gap_moments": moments,
            "gap_rows": np.bincount(blocks[whole], minlength=BLOCKS).astype(float),
        }
        if rows.checks is not None:
            scores = [self.directions.described[at].scores(codes) for at in self.layout.checked]
            sums["each_check"] = np.vstack([scores, *rows.checks.T])[:, whole]
        if (
            self._is_generalised or rows.checks is not None
        ):  # these need the rows: a few dozen numbers of each
            sums["each_gap_row"] = np.column_stack([columns, link, rows.weight, blocks])[whole].T.astype(
                np.float32
            )
        return sums

    def _generalised(self, each_row: np.ndarray, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """The family's regression; for one class among several, the logistic one against the rest."""
        y, link, weight, blocks = each_row[-4:].astype(float)
        family = (
            family_of(AdditiveConfig(family="binary")) if self.model.outputs else self.model.additive.family
        )
        # The last covariate is the tabular prediction, which enters here on the link scale.
        design = np.vstack([each_row[columns[:-1]], link]).T
        return Glm(family, design, y, link, weight).jackknifed(blocks)

    def estimates(self, sums: dict[str, np.ndarray], level: Level) -> dict[str, OutcomeGap]:
        """By attribute: from its labels if the table has them, else from the probes if the code shows it."""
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
        """The `others`, where the attributes with enough checked rows get their prediction-powered gaps."""
        if not (indices := self.layout.checked):
            return others
        attributes, labelled, each_row = (
            self.directions.attributes,
            len(self.layout.labelled),
            sums["each_gap_row"],
        )
        checks = CheckedRows(*(each.T for each in np.split(sums["each_check"], 3)))
        known = {*indices, *self.layout.labelled}
        probes = [labelled + at for at, each in enumerate(attributes) if each.detected and at not in known]
        held = each_row[[*range(labelled), *probes, *range(labelled + len(attributes), len(each_row))]]
        columns = list(range(len(indices) + len(held) - 4))

        def regress(stacked: Stacked) -> tuple[np.ndarray, np.ndarray]:
            rows = np.vstack([stacked.labels.T, held[:, stacked.rows]])
            rows[-2] *= stacked.weights
            return (self._generalised if self._is_generalised else _linear)(rows, columns)

        gaps, found = checks.gaps(held[-4].astype(float), held[-1].astype(int), regress, level), dict(others)
        for at, (interval, share), labels in zip(indices, gaps, checks.labels.T, strict=True):
            if are_enough(labels):
                count = int((~np.isnan(labels)).sum())
                found[attributes[at].name] = {
                    **interval,
                    "evidence": "checks",
                    "checked": count,
                    "from_checks": share,
                }
        return found

    def _regress(self, regression: Regression, total: np.ndarray, level: Level) -> dict[str, EvidencedGap]:
        attributes, labelled = self.directions.attributes, list(self.layout.labelled)
        covariates = list(range(len(labelled) + len(attributes), len(total) - 1))
        seen = [index for index, attribute in enumerate(attributes) if attribute.detected]
        unlabelled = [index for index in seen if index not in labelled]
        found: dict[str, EvidencedGap] = {}

        def record(
            index: int, estimates: np.ndarray, extra: float, evidence: Literal["labels", "probes"]
        ) -> None:
            variance = float(jackknife_variance(estimates[1:])) + extra
            interval = level.interval(estimates[0], variance, len(estimates) - 1)
            found[attributes[index].name] = {**interval, "evidence": evidence}

        if unlabelled:
            slopes, extra = regression([len(labelled) + index for index in seen] + covariates)
            recalibrated = self.directions.arrays["recalibrations"][:, :, seen] @ slopes[0, : len(seen)]
            for index in unlabelled:
                column = seen.index(index)
                record(index, slopes[:, column], extra[column] + recalibrated[:, index].var(ddof=1), "probes")
        if labelled:
            others = [len(labelled) + index for index in unlabelled] + covariates
            slopes, extra = regression([*range(len(labelled)), *others])
            for column, index in enumerate(labelled):
                one, both = covariates[0], total[column]
                varies = (
                    both[column] * total[one, one] - both[one] ** 2 > 1e-10 * both[column] * total[one, one]
                )
                if varies:
                    record(index, slopes[:, column], extra[column], "labels")
        return found
