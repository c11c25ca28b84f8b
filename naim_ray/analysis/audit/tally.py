"""The effects of shifting the codes of some rows, as sums that add up across parts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from naim_ray.analysis.audit.fitted_model import FittedModel
from naim_ray.analysis.audit.gap import Gap
from naim_ray.analysis.audit.row_parts import AuditRows, Part, read_part
from naim_ray.analysis.audit.shifts import Shift
from naim_ray.io.arrays import write_arrays
from naim_ray.stats.intervals import BLOCKS

Tally = dict[str, np.ndarray]
BINS = 40


def merge(tallies: Iterable[Tally], most_affected: int) -> Tally:
    """Add up tallies. Arrays named `top_…` or `each_…` have a column for each row, and are joined instead."""
    total: Tally = {}
    for tally in tallies:
        for name, value in tally.items():
            if name not in total:
                total[name] = value
            elif name.startswith(("top_", "each_")):
                total[name] = np.hstack([total[name], value])
            else:
                total[name] = total[name] + value
        if total:
            largest = np.argsort(-np.abs(total["top_effect"]), axis=1, kind="stable")[:, :most_affected]
            for name in ("top_effect", "top_row"):
                total[name] = np.take_along_axis(total[name], largest, axis=1)
    return total


def sums_by_cell(rows: AuditRows, subgroups: int, values: Sequence[np.ndarray]) -> np.ndarray:
    """Sum each of the `values` [n] into [cells, blocks]. Cell 0 holds every row, and cell 1 + s subgroup s."""
    cells = np.column_stack([np.zeros(len(rows.group), int), rows.subgroups + 1])
    places = (cells * BLOCKS + rows.blocks[:, None]).ravel()
    sums = [np.bincount(places, each.repeat(cells.shape[1]), (1 + subgroups) * BLOCKS) for each in values]
    return np.reshape(sums, (len(values), 1 + subgroups, BLOCKS))


@dataclass(frozen=True)
class Counter:
    """The task that tallies one part."""

    system: FittedModel
    shifts: list[Shift]
    edges: np.ndarray
    """[shifts, BINS + 1]: the histograms' edges, on the target's scale. The outer bins count all beyond."""
    subgroups: int
    most_affected: int
    gap: Gap | None

    def __call__(self, part: Part, path: str) -> None:
        write_arrays(path, merge((self.count(*each) for each in read_part(part)), self.most_affected))

    def count(self, rows: AuditRows, codes: np.ndarray) -> Tally:
        predict, weight, q = self.system.scorer(rows), rows.weight, len(self.shifts)
        unshifted = predict(codes)
        (effects, sizes), doses = np.zeros((2, q, len(codes))), np.zeros((q, 5))
        histograms, means = np.zeros((q, 3, BINS)), np.zeros((q, 3))
        for index, shift in enumerate(self.shifts):
            at = {dose: predict(shift.at(codes, dose)) for dose in {*shift.doses, *shift.ends}}
            effects[index], sizes[index] = shift.response(at)
            doses[index] = [weight @ (at[dose] - unshifted) for dose in shift.doses]
            for which, link in enumerate((at[shift.doses[0]], unshifted, at[shift.doses[-1]])):
                predictions = self.system.response(link)
                bins = np.searchsorted(self.edges[index, 1:-1], predictions)
                histograms[index, which] = np.bincount(bins, weight, BINS)
                means[index, which] = weight @ predictions

        values = [np.ones(len(codes)), weight, *effects * weight, *sizes * weight]
        sums = sums_by_cell(rows, self.subgroups, values)
        return {
            "rows": sums[0].sum(axis=1),
            "weight": sums[1],
            "effect": sums[2 : 2 + q],
            "size": sums[2 + q :],
            "doses": doses,
            "histograms": histograms,
            "means": means,
            "top_effect": effects,
            "top_row": np.broadcast_to(rows.number, effects.shape),
            **(self.gap.sums(rows, codes) if self.gap else {}),
        }
