"""Checking whether some rows are those that a model was trained on."""

import hashlib

import numpy as np
import pandas as pd

from naim_ray.additive.rows import Rows
from naim_ray.bundle.model import Model
from naim_ray.data.tables.table import Table

_STANDARD_ERRORS = 4.0
"""The matches must exceed the number that new rows would have by this many standard errors."""
_LEAST_SHARE = 0.01
_UNCHECKED = (
    "It could not be checked whether some of these rows were used in training, because the model is without its "
    "examples, which hold the training rows' hashes."
)


def row_hashes(rows: Rows) -> np.ndarray:
    """Return a uint64 hash [n] of each row's features and target. Single precision hides a file's rounding."""
    values = np.column_stack([rows.x, rows.y]).astype(np.float32) + np.float32(0)  # −0 becomes 0
    return np.asarray(
        pd.util.hash_pandas_object(pd.DataFrame(np.nan_to_num(values, nan=np.inf)), index=False)
    )


def digest(rows: Rows) -> str:
    """Return one short checksum of all the rows, which does not depend on their order."""
    return hashlib.sha256(np.sort(row_hashes(rows)).tobytes()).hexdigest()[:8]


def are_training_rows(model: Model, rows: Rows) -> bool | None:
    """Return whether these are exactly the rows that the model was fitted to, or None if it cannot be told."""
    if model.training_rows is not None:
        return np.array_equal(row_hashes(rows), model.training_rows)
    return digest(rows) == model.about["digests"]["fitted"] if "digests" in model.about else None


def same_training_rows(model: Model, refit: Model) -> bool:
    if model.training_rows is not None and refit.training_rows is not None:
        return np.array_equal(model.training_rows, refit.training_rows)
    if "digests" in model.about:
        return model.about["digests"]["fitted"] == refit.about["digests"]["fitted"]
    return bool(model.about.get("data", {}).get("fingerprint") == refit.about["data"]["fingerprint"])


def _the_training_table(model: Model, rows: Rows) -> str | None:
    if digest(rows) not in model.about.get("digests", {}).values():
        return None
    return f"These {len(rows):,} rows are the table that the model was trained on"


def _like_the_training_table(model: Model, table: Table) -> str | None:
    """Compare the table's name and size, which is weak evidence for a model that lacks the hashes of its rows."""
    counts = model.about.get("metrics", {}).get("rows", {})
    if model.about.get("data", {}).get("table") != table.label or sum(counts.values()) != len(table):
        return None
    return (
        f"{table.label} has the training table's name and size. If it is that table, the model was trained on "
        f"{counts['train'] + counts['validation']:,} of its {len(table):,} rows"
    )


def _equal_rows(training_rows: np.ndarray, rows: Rows) -> str | None:
    # A new row equals some training row about as often as one training row equals another.
    duplicate_share = pd.Series(training_rows).duplicated(keep=False).mean()
    found, expected = int(np.isin(row_hashes(rows), training_rows).sum()), duplicate_share * len(rows)
    noise = np.sqrt(expected * (1 - duplicate_share) * (1 + 2 * len(rows) / len(training_rows)))
    if found - expected <= max(_STANDARD_ERRORS * noise, _LEAST_SHARE * len(rows)):
        return None
    return f"{found:,} of the {len(rows):,} rows equal a row that the model was trained on"


def _equal_photos(model: Model, rows: Rows) -> str | None:
    counts = (each.count_among(rows.codes[n]) for n, each in model.samples.items() if n in rows.codes)
    found = max(counts, default=0)
    if found <= _LEAST_SHARE * len(rows):
        return None
    return f"At least {found:,} of the {len(rows):,} rows have a photo that the model was trained on"


def trained_on(model: Model, table: Table, rows: Rows) -> str | None:
    """Return a warning if more of the rows were in training than coincidence explains."""
    hashes = model.training_rows
    if hashes is None:
        evidence = _the_training_table(model, rows) or _like_the_training_table(model, table)
    else:
        evidence = _equal_rows(hashes, rows)
    if evidence := evidence or _equal_photos(model, rows):
        return f"{evidence}, so these figures flatter it. Evaluate on new rows, or read the training report."
    return None


def unchecked(model: Model) -> list[str]:
    """Return a warning if the model lacks the hashes that `trained_on` needs to rule out training rows."""
    return [_UNCHECKED] if model.training_rows is None else []
