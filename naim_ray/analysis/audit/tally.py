"""The global shift over some rows, as sums of a fixed size that add up across parts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp

from naim_ray.analysis.audit.gap import Gap
from naim_ray.analysis.audit.row_parts import AuditRows, Part, stream
from naim_ray.analysis.audit.shifts import Shift
from naim_ray.analysis.evaluation.intervals import BLOCKS
from naim_ray.bundle.model import Model
from naim_ray.io.arrays import write_arrays

Tally = dict[str, np.ndarray]
BINS = 40


def link_of(model: Model, rows: AuditRows, output: int) -> Callable[[np.ndarray], np.ndarray]:
    """The rows' whole prediction [n] on the link scale, as a function of their codes.

    For one class among several, that is its log odds against the rest.
    """
    tabular = model.link(rows.x, None, rows.offset)

    def predict(codes: np.ndarray) -> np.ndarray:
        link = tabular + model.image_part(rows.x, codes)
        rest = logsumexp(np.delete(link, output, axis=1), axis=1) if model.outputs else 0
        return np.asarray(link[:, output] - rest)

    return predict


def response_of(model: Model, link: np.ndarray) -> np.ndarray:
    return np.asarray(expit(link) if model.outputs else model.additive.response(link[:, None])[:, 0])


def merge(tallies: Iterable[Tally], most_affected: int) -> Tally:
    total: Tally = {}
    for tally in tallies:
        for name, value in tally.items():
            joined = name.startswith(("top_", "each_"))
            total[name] = (
                value
                if name not in total
                else np.hstack([total[name], value])
                if joined
                else total[name] + value
            )
        if total:
            largest = np.argsort(-np.abs(total["top_effect"]), axis=1, kind="stable")[:, :most_affected]
            total |= {
                name: np.take_along_axis(total[name], largest, axis=1) for name in ("top_effect", "top_row")
            }
    return total


def sums_by_cell(rows: AuditRows, subgroups: int, values: Sequence[np.ndarray]) -> np.ndarray:
    """Sum each of the `values` [n] into [cells, blocks]. Cell 0 holds every row, and cell 1 + s subgroup s."""
    cells = np.column_stack([np.zeros(len(rows.group), int), rows.subgroups + 1])
    places = (cells * BLOCKS + (rows.group % np.uint64(BLOCKS)).astype(int)[:, None]).ravel()
    sums = [np.bincount(places, each.repeat(cells.shape[1]), (1 + subgroups) * BLOCKS) for each in values]
    return np.reshape(sums, (len(values), 1 + subgroups, BLOCKS))


@dataclass(frozen=True)
class Counter:
    """The task that tallies one part."""

    model: Model
    shifts: list[Shift]
    output: int
    edges: np.ndarray
    """[shifts, BINS + 1], on the target's scale. Predictions beyond them count in the outer bins."""
    subgroups: int
    most_affected: int
    gap: Gap | None

    def __call__(self, part: Part, path: str) -> None:
        write_arrays(path, merge((self.count(*each) for each in stream(part)), self.most_affected))

    def count(self, rows: AuditRows, codes: np.ndarray) -> Tally:
        blocks = (rows.group % np.uint64(BLOCKS)).astype(int)
        predict, weight, q = link_of(self.model, rows, self.output), rows.weight, len(self.shifts)
        as_it_is = predict(codes)
        (effects, sizes), doses = np.zeros((2, q, len(codes))), np.zeros((q, 5))
        histograms, means = np.zeros((q, 3, BINS)), np.zeros((q, 3))
        for index, shift in enumerate(self.shifts):
            at = {dose: predict(shift.at(codes, dose)) for dose in {*shift.doses, *shift.ends}}
            effects[index], sizes[index] = shift.response(at)
            doses[index] = [weight @ (at[dose] - as_it_is) for dose in shift.doses]
            for which, link in enumerate((at[shift.doses[0]], as_it_is, at[shift.doses[-1]])):
                predictions = response_of(self.model, link)
                bins = np.searchsorted(self.edges[index, 1:-1], predictions)
                histograms[index, which], means[index, which] = (
                    np.bincount(bins, weight, BINS),
                    weight @ predictions,
                )

        sums = sums_by_cell(
            rows, self.subgroups, [np.ones(len(codes)), weight, *effects * weight, *sizes * weight]
        )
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
            **(self.gap.sums(rows, codes, blocks) if self.gap else {}),
        }
