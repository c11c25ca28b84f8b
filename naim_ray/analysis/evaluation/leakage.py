"""Warnings of leakage, which makes held-out rows easier to predict than new rows will be."""

import numpy as np
import pandas as pd

from naim_ray.additive.rows import Rows
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.schema import is_id_name
from naim_ray.data.tables.text import key
from naim_ray.datasets.dataset import Dataset

FEW_GROUPS = 30
_SUSPICIOUS_SHARE = 0.98
_GROUP_NAMES = ("host", "user", "customer", "patient", "subject", "seller", "house")
_ALWAYS_ALIKE = 0.9
"""Rows count as copies if their targets agree this much of the way from coincidence to certainty."""


def _explained(values: np.ndarray, column: Column, y: np.ndarray, classes: int, test: np.ndarray) -> float:
    """Return the share of the test rows' variance that the training means by this one column explain."""
    ranks = pd.Series(values).rank(pct=True, method="min").to_numpy()
    cells = pd.factorize(
        values if column.is_discrete else np.floor(ranks * min(64, len(y) // 8)), use_na_sentinel=False
    )[0]
    outcome = pd.DataFrame(np.eye(classes)[y.astype(int)] if classes else pd.Series(y).rank())
    means = outcome[~test].groupby(cells[~test]).mean()
    guessed = means.reindex(cells[test]).fillna(outcome[~test].mean()).to_numpy()
    spread = np.sum((outcome[test] - outcome[~test].mean()).to_numpy() ** 2)
    return float(1 - np.sum((outcome[test].to_numpy() - guessed) ** 2) / spread) if spread else 0.0


def _ungrouped(dataset: Dataset, test: np.ndarray) -> list[str]:
    """Warn of columns of ids whose values occur on both sides of the split, since those are likely groups."""
    table, warnings = dataset.table, []
    for name in table.names:
        if (is_id_name(name) or key(name) in _GROUP_NAMES) and name != dataset.schema.group:
            ids = table.cells(name).keys()
            shared = pd.Series(ids[test]).isin(set(ids[~test]) - {""}).sum()
            if shared and len(set(ids)) > FEW_GROUPS:
                warnings.append(
                    f'Leakage: {shared:,} held-out rows share their "{name}" with training rows. '
                    f'If the model is meant for new ones, use --group "{name}".'
                )
    return warnings


def _copies(rows: Rows, test: np.ndarray) -> int:
    """Count the test rows that repeat a training row. Return 0 if coarse values could explain the repeats."""
    features = pd.util.hash_pandas_object(pd.DataFrame(rows.x), index=False) if rows.x.shape[1] else None
    if features is None or features.nunique() < 0.3 * len(rows):
        return 0
    first = pd.Series(rows.y[~test]).groupby(features[~test].to_numpy()).first()
    twins = first.reindex(features[test]).to_numpy()
    agree = (twins == rows.y[test])[~np.isnan(twins)]
    coincidence = float((pd.Series(rows.y).value_counts(normalize=True) ** 2).sum())
    always = len(agree) and agree.mean() - coincidence > _ALWAYS_ALIKE * (1 - coincidence)
    return int(agree.sum()) if always and coincidence ** len(agree) < 1e-3 else 0


def leakage(dataset: Dataset, test: np.ndarray) -> list[str]:
    schema, rows = dataset.schema, dataset.rows
    warnings = _ungrouped(dataset, test)
    for values, column in zip(rows.x.T, schema.columns, strict=True):
        if (share := _explained(values, column, rows.y, len(schema.classes), test)) > _SUSPICIOUS_SHARE:
            warnings.append(
                f'Leakage: "{column.name}" alone explains {share:.1%} of the target. '
                "If it is known only after the outcome, list it in data.exclude."
            )
    if (copies := _copies(rows, test)) > 0.01 * test.sum():
        warnings.append(
            f"Leakage: {copies:,} held-out rows equal a training row in every feature and the target. "
            "Drop the copies, or name a column that they share with --group."
        )
    return warnings
