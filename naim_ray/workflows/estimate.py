"""Estimate the effects of named columns or traits: alone, adjusted for the columns, and adjusted for the photos too."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from naim_ray.additive.families import family_of
from naim_ray.additive.rows import Rows
from naim_ray.analysis.estimates.errors import Errors, effects_of
from naim_ray.analysis.estimates.record import EstimatesRecord, Stage, StageName
from naim_ray.analysis.estimates.regression import InestimableError, Regression, regress
from naim_ray.analysis.estimates.variables import MOST_EFFECTS, Variable, affordable, as_controls, with_curves
from naim_ray.analysis.evaluation.held_out import photo_terms
from naim_ray.analysis.evaluation.odds import check_odds, unequal_odds
from naim_ray.data.splits.areas import areas_of
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.location import LOCATION
from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError
from naim_ray.report.estimate_tables import Estimates
from naim_ray.workflows.estimate_rows import EstimatePlan, Sample, sample_of
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.nuisances import Nuisances

_FEW_CLUSTERS, _LITTLE_LEFT = 30, 0.25


@dataclass(frozen=True)
class _Controls:
    """All that one stage holds fixed."""

    name: StageName
    described: list[str] = field(default_factory=list)
    plain: Sequence[Variable] = ()
    learned: Sequence[np.ndarray] = ()


def _clusters(sample: Sample) -> tuple[np.ndarray | None, str | None]:
    """Return each row's cluster, and what the clusters are: the named groups, else areas, else copies of a photo."""
    table, groups = sample.dataset.table, sample.dataset.rows.group_numbers()
    if table.config.group:
        keys = table.cells(table.config.group).keys()
        found = (
            np.where(keys == "", -1 - np.arange(len(keys)), pd.factorize(keys)[0]),
            table.find(table.config.group),
        )
    elif (areas := areas_of(table, groups)) is not None:
        found = areas, "area"
    elif groups.max() + 1 < len(groups):
        found = groups, "photo"
    else:
        return None, None
    if (clusters := np.unique(found[0], return_inverse=True)[1]).max() < 1:
        raise InputError(f"Clustered errors need several clusters, but all rows have the same {found[1]}.")
    return clusters, found[1]


class _Estimation:
    def __init__(self, plan: EstimatePlan, sample: Sample, executor: Executor) -> None:
        self.config, self.sample, dataset = plan.config, sample, sample.dataset
        self.family = family_of(sample.additive, len(dataset.schema.classes))
        named = {name: each for variable in sample.effects for name, each in variable.regressors().items()}
        if len(named) > MOST_EFFECTS:
            raise InputError(
                f"These are {len(named)} effects, and the limit is {MOST_EFFECTS}. Use --linear for controls."
            )
        self.units = {name: unit for name, (_, unit) in named.items()}
        self.rows: Rows = replace(
            dataset.rows.outcomes(), x=np.column_stack([values for values, _ in named.values()])
        )
        self.clusters, self.clustered_by = _clusters(sample)
        self.nuisances = Nuisances(
            dataset, sample.additive, [*sample.fixed, *sample.linear], self.rows.x, executor
        )

    def _with_columns(self) -> _Controls:
        sample, schema = self.sample, self.sample.dataset.schema
        others = [LOCATION if each.coordinate else each.name for each in schema.columns]
        others += [each.column for each in schema.blocks if not each.is_photo]
        named = _Controls("columns", [each.name for each in sample.linear], [*sample.fixed, *sample.linear])
        if not others:
            return named
        self.fit(named)  # refuses an effect that cannot be estimated before the long work
        columns = with_curves(list(map(Variable, schema.columns, sample.dataset.rows.x.T)))
        return _Controls(
            "columns",
            [*named.described, *dict.fromkeys(others)],
            [*named.plain, *affordable(self.family, self.rows, self.clusters, columns)],
            [self.nuisances.predicted(photo_terms(schema.blocks))],
        )

    def _with_photos(self, before: _Controls) -> _Controls | None:
        sample, dataset = self.sample, self.sample.dataset
        if sample.other_traits is not None:
            names = [each.name for each in sample.other_traits]
            return (
                _Controls("photos", names, [*before.plain, *sample.other_traits], before.learned)
                if names
                else None
            )
        if not dataset.photos:
            return None
        measured = [
            Variable(Column(name=name, kind="numeric"), values)
            for name in dataset.photos
            for values in sample.measurements(name).T
        ]
        return _Controls(
            "photos",
            [block.column for block in dataset.schema.blocks if block.is_photo],
            [*before.plain, *affordable(self.family, self.rows, self.clusters, measured)],
            [*before.learned, self.nuisances.predicted(())],
        )

    def stages(self) -> list[_Controls]:
        self.fit(none := _Controls("none"))
        columns = self._with_columns()
        photos = self._with_photos(columns)
        return [none, *([columns] if columns.plain or columns.learned else []), *([photos] if photos else [])]

    def fit(self, controls: _Controls) -> Regression:
        factors, lines = as_controls(controls.plain, len(self.rows))
        try:
            return regress(self.family, self.rows, factors, np.hstack([lines, *controls.learned]))
        except InestimableError as error:
            name = list(self.units)[error.position]
            if not error.collinear:
                raise InputError(
                    f'The effect of "{name}" has no finite estimate: with the controls, it predicts the outcome '
                    "perfectly in some rows. Merge its rare levels, or use fewer controls."
                ) from None
            others = {
                "none": "the other effects",
                "columns": "the fixed effects, the columns and the other effects",
            }
            raise InputError(
                f'"{name}" is wholly determined by {others.get(controls.name, "the photos")}, so nothing is left to '
                "compare. Leave out what determines it."
            ) from None

    def stage(self, controls: _Controls, fit: Regression) -> Stage:
        errors: Errors = "robust" if self.config.robust else "classical"
        if self.clusters is not None:
            errors = "jackknife" if controls.learned else "clustered"
        family, effects = fit.family, effects_of(fit, errors, self.clusters, self.config.confidence)
        loss = float(self.rows.weight_or_ones @ family.loss(family.target(self.rows.y), fit.eta[:, None]))
        return {
            "name": controls.name,
            "controls": controls.described,
            "effects": dict(zip(self.units, effects, strict=True)),
            "errors": errors,
            "noise": fit.pearson / len(self.rows),
            "log_likelihood": -loss if family.is_log_likelihood else None,
            "parameters": family.parameters,
        }


def _warnings(record: EstimatesRecord) -> list[str]:
    warnings, stages = [], record["stages"]
    if (clusters := record["clusters"]) and clusters < _FEW_CLUSTERS:
        warnings.append(f"There are only {clusters} clusters, so the intervals may be too narrow.")
    for name, effect in record["effects"].items() if stages[-1]["name"] == "photos" else ():
        if (left := effect["left"] / stages[-2]["effects"][name]["left"]) < _LITTLE_LEFT:
            warnings.append(
                f'The photos predict "{name}" so well that little is left to compare: {left:.0%} of its variance. The '
                "estimate rests on the rows where the two disagree, which may be errors in the column. If the column "
                "only describes the photo, do not adjust for the photo."
            )
    return warnings


def estimate(plan: EstimatePlan, table: Table, executor: Executor) -> Estimates:
    sample = sample_of(plan, table, executor)
    work, dataset = _Estimation(plan, sample, executor), sample.dataset
    every, stages = work.stages(), []
    for controls in every:
        stages.append(work.stage(controls, fit := work.fit(controls)))
    parts = dict(zip(work.units, (work.rows.x * fit.effects).T, strict=True))
    assert dataset.schema.target is not None
    record: EstimatesRecord = {
        "target": dataset.schema.target.name,
        "family": fit.family.name,
        "link": fit.family.link.name,
        "odds_of": next(reversed(fit.family.odds_names(dataset.schema.classes)), None),
        "effects": stages[-1]["effects"],
        "units": work.units,
        "stages": stages,
        "fixed": {each.name: int(each.factor.max()) + 1 for each in sample.fixed},
        "rows": len(work.rows),
        "clusters": None if work.clusters is None else int(work.clusters.max()) + 1,
        "clustered_by": work.clustered_by,
        "confidence": plan.config.confidence,
        "folds": int(work.nuisances.folds.max()) + 1 if every[-1].learned else None,
        "proportional_odds": check_odds(fit.family, replace(work.rows, group=work.clusters), fit.eta, parts),
        "warnings": [],
    }
    table.warnings.extend(
        [*_warnings(record), *unequal_odds(record["proportional_odds"], dataset.schema.classes)]
    )
    record["warnings"] = list(table.warnings)
    executor.warn(table.warnings)
    names = ["(outcome)", *work.units]
    return Estimates(record, pd.DataFrame(fit.residuals, dataset.table.frame.index.rename("row"), names))
