"""Warnings about a table and its fit, which `naim check`, `naim train` and the estimators all give."""

import numpy as np
import pandas as pd

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.families import family_of
from naim_ray.analysis.evaluation.leakage import FEW_GROUPS, leakage
from naim_ray.analysis.evaluation.odds import unequal_odds
from naim_ray.bundle.model import Model
from naim_ray.data.splits.assignment import TEST, VALIDATION
from naim_ray.datasets.dataset import Dataset
from naim_ray.datasets.splitting import SplitDataset
from naim_ray.fitting.baseline import AgainstConstant
from naim_ray.randomness import stream

_SKEWED = 3.5
"""A log-normal target whose middle 95 % span a factor of 20 has about this skewness."""
_MANY_LEVELS = 100
_CLEARLY_AHEAD = 0.05
"""The share of the loss that boosting removes, at the low end of its interval."""


def _on_a_log_scale(y: np.ndarray) -> str:
    """Return the options that suit an outcome which is never negative. Whole numbers may be counts or amounts."""
    of_amounts = "--log-target or --family gamma" if y.min() > 0 else "--family tweedie"
    if (y % 1).any():
        return of_amounts
    return f"--family poisson or negative_binomial for a count, and {of_amounts} for an amount"


def _skewed_target(dataset: Dataset, config: AdditiveConfig) -> list[str]:
    y, target = dataset.rows.y, dataset.schema.target
    if not family_of(config).is_least_squares or config.log_target or target is None or len(np.unique(y)) < 3:
        return []
    deviations = (y - y.mean()) / y.std()
    if abs(skewness := float(np.mean(deviations**3))) < _SKEWED:
        return []
    extreme = 1 + int(np.searchsorted(np.cumsum(np.sort(deviations**2)[::-1]), len(y) / 2))
    advice = "--family quantile"
    if skewness > 0 and y.min() >= 0:
        advice = f"{_on_a_log_scale(y)}, or else {advice}"
    return [
        f'The target "{target.name}" is heavily skewed: half of its variance lies in {extreme:,} of {len(y):,} rows, '
        f"which will steer the fit. Check those values, or use {advice}."
    ]


def effects_may_multiply(model: Model, y: np.ndarray) -> list[str]:
    """Suggest a log scale if boosting is clearly ahead on a count or an amount. Pairs hold only part of a product."""
    rival, config = model.about.get("metrics", {}).get("boosting"), model.additive.config
    if not rival or not model.additive.family.is_least_squares or config.log_target or y.min() < 0:
        return []
    if (rival["gain"]["low"] or 0) < _CLEARLY_AHEAD or np.median(y) >= y.mean():
        return []
    return [
        f'Boosting predicts "{model.target}" better than the sum of effects does. The effects on a count or an amount '
        f"often multiply instead, so try {_on_a_log_scale(y)}."
    ]


def _free_text(dataset: Dataset) -> list[str]:
    warnings = []
    for column, values in zip(dataset.schema.columns, dataset.rows.x.T, strict=True):
        if len(column.levels) < _MANY_LEVELS:
            continue
        counts = pd.Series(values[values >= 0]).value_counts()
        if (alone := int((counts == 1).sum())) > 0.3 * counts.sum():
            is_text = np.mean([" " in level for level in column.levels]) > 0.5
            what = "looks like free text, and " if is_text else ""
            advice = "Name it with --text instead." if is_text else "List it in data.exclude."
            warnings.append(
                f'"{column.name}" {what}becomes {len(column.levels):,} categories, {alone:,} of them in a single row. '
                f"The model cannot learn from those. {advice}"
            )
    return warnings


def about_rows(dataset: Dataset, config: AdditiveConfig, held_out: np.ndarray) -> list[str]:
    """Return warnings about leakage, the target and the columns. The mask `held_out` selects whole groups."""
    leaks = leakage(dataset, held_out) if 0 < held_out.sum() < len(held_out) else []
    return [*leaks, *_skewed_target(dataset, config), *_free_text(dataset)]


def before_fitting(split_data: SplitDataset, config: AdditiveConfig) -> list[str]:
    test = split_data.sides == TEST if split_data.folds is None else split_data.folds == 0
    if not test.any():
        return _without_a_test(split_data.dataset, config, split_data.sides == VALIDATION)
    warnings = about_rows(split_data.dataset, config, test)
    if (groups := split_data.counts()["groups"]["test"]) < FEW_GROUPS:
        warnings.append(
            f"The test has only {groups} groups, so its figures will be rough. Add rows, or use --folds."
        )
    return warnings


def _without_a_test(dataset: Dataset, config: AdditiveConfig, validation: np.ndarray) -> list[str]:
    """Return the warnings for an estimator, which has no test rows.

    If no rows are given for `validation`, a fifth of the groups is held out in their place.
    """
    group = np.arange(len(dataset.rows)) if dataset.rows.group is None else dataset.rows.group
    held_out = validation
    if not held_out.any():
        held_out = (stream(config.seed, "cautions").random(group.max(initial=0) + 1) < 0.2)[group]
    warnings = about_rows(dataset, config, held_out)
    if (groups := len(np.unique(group))) < min(FEW_GROUPS, len(group)):
        warnings.append(f"The rows form only {groups} groups, so the effects will be rough. Add more groups.")
    return warnings


def after_fitting(model: Model, held_out: AgainstConstant | None) -> list[str]:
    """Return the warnings about a fitted model. `held_out` is None if the rows were too few to hold any out."""
    warnings = [reason] if (reason := model.additive.summary["no_bands"]) else []
    if not model.additive.summary["converged"]:
        warnings.append(
            "The solver did not converge, so the effects and their bands are approximate. Look for extreme "
            "targets, weights or offsets, and for columns that nearly repeat each other."
        )
    warnings += unequal_odds(model.about.get("proportional_odds", []), model.schema.classes)
    if held_out and not held_out["is_better"]:
        evidence = (
            f"on {held_out['rows']:,} held-out rows its loss is {1 - held_out['removed']:.1%} of a constant's"
        )
    elif not model.additive.term_names:
        evidence = "no column showed an effect"
    else:
        return warnings
    return [
        f'The model predicts "{model.target}" no better than a constant does: {evidence}. '
        "Do not rely on its effects. Check the target and its family, or add rows or columns.",
        *warnings,
    ]
