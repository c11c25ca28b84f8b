"""The audited rows, stored in parts beside their codes so that any worker can take any part."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from naim_ray.additive.rows import Rows
from naim_ray.analysis.audit.checked_gap import are_enough
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.labels import Attribute
from naim_ray.analysis.evaluation.subgroups import subgroups
from naim_ray.bundle.model import Model
from naim_ray.data.images.scan import Scan
from naim_ray.data.splits.groups import group_rows
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import match_name
from naim_ray.datasets.dataset import Dataset, refuse_targets
from naim_ray.encoders.codes import read_codes
from naim_ray.io.arrays import read_arrays, write_arrays

Part = tuple[str, list[str]]
"""The path of some rows, and the paths of their codes."""


@dataclass(frozen=True)
class AuditRows:
    number: np.ndarray
    """[n]: the row's number in its file."""
    x: np.ndarray
    weight: np.ndarray
    offset: np.ndarray
    """[n]; or [n, k] where it includes the terms of the model's other photos and texts."""
    outcome: np.ndarray
    """[n]: NaN where unknown."""
    labels: np.ndarray
    """[n, labelled attributes]."""
    group: np.ndarray
    """uint64 [n]: a hash of the group."""
    subgroups: np.ndarray
    """[n, columns]: the index of the row's subgroup in each column."""
    checks: np.ndarray | None = None
    """[n, checked attributes, 2]: the label, NaN where unchecked, and its weight."""

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: each for name, each in vars(self).items() if each is not None}

    def take(self, index: np.ndarray | slice) -> "AuditRows":
        return AuditRows(**{name: each[index] for name, each in self.arrays.items()})

    def write(self, path: str) -> None:
        write_arrays(path, self.arrays)

    @staticmethod
    def join(parts: list["AuditRows"]) -> "AuditRows":
        return AuditRows(
            **{name: np.concatenate([vars(part)[name] for part in parts]) for name in parts[0].arrays}
        )


@dataclass(frozen=True)
class Layout:
    """What the columns of `AuditRows` stand for."""

    labelled: tuple[int, ...] = ()
    """The attributes that the table labels, by their index among the directions."""
    subgroups: tuple[tuple[str, str], ...] = ()
    """(column, value)."""
    outcome: str | None = None
    checked: tuple[int, ...] = ()
    """The attributes from words of which enough rows are checked."""


def stream(part: Part) -> Iterator[tuple[AuditRows, np.ndarray]]:
    """A part's rows and codes, a file of codes at a time. Rows with no image are left out."""
    rows, start = AuditRows(**read_arrays(part[0])), 0
    for path in part[1]:
        codes = read_codes([path])
        usable = np.flatnonzero(~np.isnan(codes[:, 0]))
        if len(usable):
            yield rows.take(start + usable), codes[usable]
        start += len(codes)


def row_digests(rows: int, scan: Scan, owners: np.ndarray | None = None) -> np.ndarray:
    """uint64 [n]: of each row's photo, or of one among its several."""
    digests = np.zeros(rows, np.uint64)
    np.maximum.at(digests, np.arange(rows) if owners is None else owners, scan.digests)
    return digests


def cells_of(table: Table, attribute: Attribute) -> np.ndarray:
    """[n]: the labels in the table's column of that name; NaN where there is none."""
    return attribute.read(table) if table.has(attribute.name) else np.full(len(table), np.nan)


def with_checks(
    rows: AuditRows, layout: Layout, directions: Directions, table: Table, digests: np.ndarray
) -> tuple[AuditRows, Layout]:
    """The checks that the directions hold are found by their photos, and join any in the table's cells."""
    found = {
        at: own.checks.by_row(digests, cells_of(table, directions.attributes[at]))
        for at, own in directions.described.items()
    }
    if not (found := {at: each for at, each in found.items() if are_enough(each[0])}):
        return rows, layout
    return replace(rows, checks=np.transpose(list(found.values()), (2, 0, 1))), replace(
        layout, checked=tuple(found)
    )


def group_hashes(model: Model, table: Table, scan: Scan, owners: np.ndarray | None = None) -> np.ndarray:
    """uint64 [n]: the groups that training would form, under names that do not depend on the rows' order.

    `owners` are the scanned photos' rows, if not one to a row.
    """
    column, digests = group_column(model, table), row_digests(len(table), scan, owners)
    keys = table.cells(column).keys() if column else np.full(len(table), "", dtype=object)
    own = np.where(keys == "", digests >> np.uint64(1), pd.util.hash_array(keys) | np.uint64(1 << 63))
    return np.asarray(pd.Series(own).groupby(group_rows(table, scan, keys, owners)).transform("max"))


def group_column(model: Model, table: Table) -> str | None:
    """The one that the settings name, or else the model's if the table has it."""
    if table.config.group:
        return table.find(table.config.group)
    return model.schema.group if model.schema.group and table.has(model.schema.group) else None


def read_rows(
    model: Model, directions: Directions, table: Table, config: AuditConfig
) -> tuple[AuditRows, Layout]:
    """All that the cells say. The groups are left to `group_hashes`, which needs the images too."""
    group_column(model, table)
    schema, count = model.schema, len(table)
    outcome, outcome_name = np.full(count, np.nan), None
    if config.outcome and match_name(config.outcome, [model.target]) is None:
        outcome, outcome_name = table.cells(config.outcome).numbers(), table.find(config.outcome)
    elif config.outcome or table.has(model.target):
        outcome, outcome_name = schema.targets(table), model.target
        refuse_targets(Dataset(table, schema, Rows(np.empty((count, 0)), outcome)), model.additive.config)
    labels = {
        i: a.read(table)
        for i, a in enumerate(directions.attributes)
        if table.has(a.name) and i not in directions.described
    }
    labels = {index: values for index, values in labels.items() if not np.isnan(values).all()}
    names: list[tuple[str, str]] = []
    members = np.empty((count, len(config.subgroups)), np.int32)
    for column, name in enumerate(config.subgroups):
        index, values = subgroups(table, name)
        members[:, column] = index + len(names)
        names += [(table.find(name), value) for value in values]
    weight = schema.weights(table) if schema.weight and table.has(schema.weight) else None
    offset = schema.offsets(table)
    rows = AuditRows(
        number=table.frame.index.to_numpy(dtype=np.int64),
        x=schema.encode(table),
        weight=np.ones(count) if weight is None else weight,
        offset=np.zeros(count) if offset is None else offset,
        outcome=outcome,
        labels=np.column_stack([np.empty((count, 0)), *labels.values()]),
        group=np.zeros(count, np.uint64),
        subgroups=members,
    )
    return rows, Layout(tuple(labels), tuple(names), outcome_name)
