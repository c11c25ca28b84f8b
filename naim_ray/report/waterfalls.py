"""The waterfall chart, which goes from a typical row to one row's prediction, term by term."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from naim_ray.report import charts
from naim_ray.report.marks import Chart
from naim_ray.report.numbers import number
from naim_ray.report.scales import Scale

_MOST_TERMS = 10


@dataclass(frozen=True)
class Steps:
    names: list[str]
    effects: np.ndarray
    """The steps' effects [outputs, steps]. With the intercept they add up to the row's linear predictor."""

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        effects: np.ndarray,
        scale: Scale,
        offset: tuple[str, float] | None = None,
        most: int | None = _MOST_TERMS,
    ) -> "Steps":
        """Order `effects` [terms, outputs] by size, merge those after the first `most`, and end with any offset."""
        order = np.argsort(-np.abs(scale.views()[0].change(effects.T)), kind="stable")
        most = len(order) if most is None or len(order) <= most + 1 else most
        steps = [(names[at], effects[at]) for at in order[:most]]
        if len(others := order[most:]):
            steps.append((f"{len(others)} other terms", effects[others].sum(axis=0)))
        if offset:
            steps.append((offset[0], np.full(scale.outputs, offset[1])))
        return cls(
            [name for name, _ in steps], np.reshape([each for _, each in steps], (-1, scale.outputs)).T
        )

    def levels(self, scale: Scale) -> np.ndarray:
        """Return the prediction [steps + 1] before the first step, and after each."""
        return scale.level(np.cumsum(np.c_[np.zeros(scale.outputs), self.effects], axis=1))

    def sizes(self, scale: Scale) -> list[str]:
        if scale.is_probability:
            return [f"{number(round(each, 3), 2, sign=True)} points" for each in np.diff(self.levels(scale))]
        return [scale.words(each) for each in scale(self.effects)]


def waterfall(steps: Steps, scale: Scale) -> Chart:
    levels, sizes = steps.levels(scale), steps.sizes(scale)
    totals = [scale.level_words(each) for each in levels]
    readouts = [
        f"{name}: {size}, to {total}"
        for name, size, total in zip(steps.names, sizes, totals[1:], strict=True)
    ]
    return charts.bars(
        ["a typical row", *steps.names, "this row"],
        np.r_[levels, levels[-1]],
        scale.level_title,
        notes=[totals[0], *sizes, totals[-1]],
        origin=np.r_[levels[0], levels],
        readouts=[f"a typical row: {totals[0]}", *readouts, f"this row: {totals[-1]}"],
        marked=[0, -1],
    )
