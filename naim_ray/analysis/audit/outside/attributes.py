"""The attributes of an audit of scores, from a table's labels, from measurements or from directions."""

from dataclasses import dataclass, replace

import numpy as np

from naim_ray.analysis.audit.checked_gap import are_enough, corrected, guess_labels
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.labels import describe_attribute
from naim_ray.analysis.audit.outside.record import Evidence
from naim_ray.analysis.audit.table_rows import labels_in
from naim_ray.analysis.evaluation.subgroups import MISSING, Subgroups, ranges, subgroups
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import match_name
from naim_ray.encoders.measurements import MEASUREMENTS

_QUARTERS = ("the lowest quarter", "the second quarter", "the third quarter", "the highest quarter")


@dataclass(frozen=True)
class RowAttribute:
    name: str
    values: np.ndarray
    """[n]: the number, or the index among the `levels`. It is NaN where unknown."""
    levels: tuple[str, ...] = ()
    evidence: Evidence = "labels"
    unit: str | None = None
    """What a numeric attribute's gap is per."""
    groups: Subgroups | None = None
    """Each row's group, or −1 where unknown, and the groups' names. Guessed labels give no groups."""

    def take(self, rows: np.ndarray) -> "RowAttribute":
        groups = self.groups and (self.groups[0][rows], self.groups[1])
        return replace(self, values=self.values[rows], groups=groups)


def known_groups(table: Table, name: str) -> Subgroups:
    """Return a column's subgroups, with −1 for an empty cell."""
    members, names = subgroups(table, name)
    if names[-1] != MISSING:
        return members, names
    return np.where(members == len(names) - 1, -1, members), names[:-1]


def from_labels(table: Table, name: str) -> RowAttribute:
    cells, groups = table.cells(name), known_groups(table, name)
    is_named = cells.name in map(table.find, table.config.categorical)
    if (is_named or cells.kind() == "categorical") and len(groups[1]) > 2:
        return RowAttribute(
            cells.name, np.where(groups[0] < 0, np.nan, groups[0]), tuple(groups[1]), groups=groups
        )
    attribute = describe_attribute(table, name)
    values = attribute.read(table)
    if attribute.kind == "numeric":
        return RowAttribute(cells.name, values, unit=f"unit of {cells.name}", groups=groups)
    levels = attribute.levels or ("absent", "present")
    return RowAttribute(
        cells.name, values, levels, groups=(np.nan_to_num(values, nan=-1).astype(int), list(levels))
    )


def measurement_named(name: str) -> str | None:
    """Return the key of the measurement that has this key or this name."""
    keys = {each.name: key for key, each in MEASUREMENTS.items()} | {key: key for key in MEASUREMENTS}
    return keys.get(match_name(name, keys) or "")


def from_measurement(name: str, values: np.ndarray) -> RowAttribute:
    standardised = (values - np.nanmean(values)) / (np.nanstd(values) or 1)
    index, names = ranges(standardised, (), "{:+.2f} SD".format)
    groups = (
        np.nan_to_num(index, nan=-1).astype(int),
        list(_QUARTERS) if len(names) == len(_QUARTERS) else names,
    )
    return RowAttribute(name, standardised, (), "measurement", "standard deviation", groups)


def from_directions(
    name: str,
    directions: Directions,
    table: Table,
    codes: np.ndarray,
    digests: np.ndarray,
    scores: np.ndarray,
    blocks: np.ndarray,
) -> RowAttribute:
    """Return guessed labels, corrected by any checks among these rows. Every row must have a code and a score."""
    at, learned = directions.index(name), directions.attribute(name)
    levels = () if learned.kind == "numeric" else learned.levels or ("absent", "present")
    if described := directions.described.get(at):
        labels, weights = described.checks.by_row(digests, labels_in(table, learned))
        if are_enough(labels):
            guess = guess_labels(np.c_[described.scores(codes), scores], labels, blocks)
            return RowAttribute(
                learned.name, corrected(guess, labels, weights / weights.mean()), levels, "checks"
            )
    unit = None if levels else f"unit of {learned.name}"
    return RowAttribute(learned.name, directions.probes(codes)[:, at], levels, "probes", unit)
