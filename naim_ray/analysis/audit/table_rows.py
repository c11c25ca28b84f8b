"""Read a table as the rows of an audit: their outcomes, labels, subgroups, groups and checks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from naim_ray.analysis.audit.checked_gap import are_enough
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.labels import Attribute
from naim_ray.analysis.audit.row_parts import AuditRows, Layout
from naim_ray.analysis.audit.system import AuditedSystem
from naim_ray.analysis.evaluation.subgroups import subgroups
from naim_ray.data.images.scan import Scan
from naim_ray.data.splits.groups import group_rows
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import match_name


def row_digests(rows: int, scan: Scan, owners: np.ndarray) -> np.ndarray:
    """Return the digest of each row's photo, as uint64 [n]. A row with several photos gets their largest digest."""
    digests = np.zeros(rows, np.uint64)
    np.maximum.at(digests, owners, scan.digests)
    return digests


def labels_in(table: Table, attribute: Attribute) -> np.ndarray:
    """Return the labels [n] in the attribute's column. They are all NaN if the table has no such column."""
    return attribute.read(table) if table.has(attribute.name) else np.full(len(table), np.nan)


def with_checks(
    rows: AuditRows, layout: Layout, directions: Directions, table: Table, digests: np.ndarray
) -> tuple[AuditRows, Layout]:
    """Add the checked labels of attributes from words: those stored with the directions, and those in the table."""
    found = {
        at: described.checks.by_row(digests, labels_in(table, directions.attributes[at]))
        for at, described in directions.described.items()
    }
    if not (found := {at: each for at, each in found.items() if are_enough(each[0])}):
        return rows, layout
    checks = np.transpose(list(found.values()), (2, 0, 1))
    return replace(rows, checks=checks), replace(layout, checked=tuple(found))


def group_column(table: Table, default: str | None) -> str | None:
    """Return the group column that the table's settings name, or else `default` if the table has it."""
    if table.config.group:
        return table.find(table.config.group)
    return default if default and table.has(default) else None


def group_hashes(table: Table, column: str | None, scan: Scan, owners: np.ndarray) -> np.ndarray:
    """Return the groups that training would form, as hashes (uint64 [n]) that do not depend on the rows' order.

    Rows share a group if they share a value in `column` or a photo. `owners` holds each scanned photo's row.
    """
    digests = row_digests(len(table), scan, owners)
    keys = table.cells(column).keys() if column else np.full(len(table), "", dtype=object)
    own = np.where(keys == "", digests >> np.uint64(1), pd.util.hash_array(keys) | np.uint64(1 << 63))
    return np.asarray(pd.Series(own).groupby(group_rows(table, scan, keys, owners)).transform("max"))


def read_rows(
    system: AuditedSystem, directions: Directions, table: Table, config: AuditConfig
) -> tuple[AuditRows, Layout]:
    """Read all that an audit needs from the cells. The groups are left to `group_hashes`, which needs the photos."""
    count, target = len(table), system.facts.target
    group = group_column(table, system.facts.group)
    outcome_name = target if config.outcome or table.has(target) else None
    if config.outcome and match_name(config.outcome, [target]) is None:
        outcome_name = table.find(config.outcome)
    inputs = system.inputs(table, with_target=outcome_name == target)
    labels = {
        index: values
        for index, attribute in enumerate(directions.attributes)
        if index not in directions.described and not np.isnan(values := labels_in(table, attribute)).all()
    }
    names: list[tuple[str, str]] = []
    members = np.empty((count, len(config.subgroups)), np.int32)
    for column, name in enumerate(config.subgroups):
        membership, levels = subgroups(table, name)
        members[:, column] = membership + len(names)
        names += [(table.find(name), level) for level in levels]
    rows = AuditRows(
        number=table.frame.index.to_numpy(dtype=np.int64),
        x=inputs.x,
        weight=np.ones(count) if inputs.weight is None else inputs.weight,
        offset=np.zeros(count) if inputs.offset is None else inputs.offset,
        outcome=table.cells(outcome_name).numbers() if outcome_name and outcome_name != target else inputs.y,
        labels=np.column_stack([np.empty((count, 0)), *labels.values()]),
        group=np.zeros(count, np.uint64),
        subgroups=members,
    )
    return rows, Layout(tuple(labels), tuple(names), outcome_name, group=group)
