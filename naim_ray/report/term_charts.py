"""A chart for each kind of term, from its entry in `effects.json`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import altair as alt
import numpy as np

from naim_ray.additive.records import TermRecord
from naim_ray.fitting.terms import chart_form
from naim_ray.fitting.terms.base import ChartForm
from naim_ray.report import charts, marks
from naim_ray.report.heat_maps import heat_map
from naim_ray.report.level_pairs import pair_ranges, pairs_with
from naim_ray.report.marks import BLUE, GREY, ORANGE, PALETTE, Chart, ChartAxis
from naim_ray.report.numbers import bulk, input_values, number, span
from naim_ray.report.place_maps import place_map
from naim_ray.report.scales import Scale

Curve = tuple[np.ndarray, np.ndarray]
MOST_LEVELS = 20
_FEW_KNOTS, _READOUTS = 12, 32
_WIDE_GAP = 0.2  # a gap in the data is mentioned if it spans this share of the drawn range


class TermChart(NamedTuple):
    chart: Chart
    caption: str


def _cells(term: TermRecord) -> list[np.ndarray]:
    """Return the effect and the ends of any band, each [outputs, cells]."""
    return [np.array(cells) for key in ("effect", "low", "high") if (cells := term[key])]


def _missing(term: TermRecord, scales: Sequence[Scale]) -> list[str]:
    if not (missing := term["missing"]):
        return []
    values = _listed(scales, [np.array(missing["effect"])])
    return [f"Where missing ({missing['count']:,.0f} rows): {values}."]


def _listed(scales: Sequence[Scale], cell: Sequence[np.ndarray]) -> str:
    """Describe one cell's effect [outputs] and band, for one class or several."""
    if len(scales) == 1:
        return scales[0].reading(*cell)
    return "; ".join(f"{each.words(float(each(cell[0])))} for {each.classes[each.output]}" for each in scales)


def _title(scales: Sequence[Scale]) -> str:
    first = scales[0]
    return first.title if len(scales) == 1 else first.title.replace(first.outcome, f"each {first.target}")


def _key(scales: Sequence[Scale]) -> alt.Chart:
    return marks.legend(
        [(colour, each.classes[each.output]) for colour, each in zip(PALETTE, scales, strict=False)], 0
    )


def _density(term: TermRecord, start: float, stop: float) -> Curve:
    """Return the outline of the rows' histogram, scaled to a height of 1."""
    edges, counts, shown = term["density"]["edges"], term["density"]["counts"], np.linspace(start, stop, 41)
    heights = np.diff(np.interp(shown, edges, np.r_[0, np.cumsum(counts)]))
    return marks.steps(shown, heights / max(heights.max(), 1e-9))


def _range_sentences(term: TermRecord, start: float, stop: float) -> list[str]:
    """Say how the drawn range from `start` to `stop` differs from the data, and where no rows shape the curve."""
    knots, edges, counts = term["x"], np.array(term["density"]["edges"]), np.array(term["density"]["counts"])
    if len(knots) < 2:
        return []
    lowest, highest = edges[[0, -1]]
    least, first, last, most = input_values([lowest, knots[0], knots[-1], highest], term["kind"])
    slack, sentences = 1e-6 * np.abs(edges).max(), []  # knots may be stored with fewer digits
    if start > lowest + slack or stop < highest - slack:
        sentences.append(f"A thin tail is cut off: the training values run from {least} to {most}.")
    if knots[0] > lowest + slack:
        sentences.append(
            f"Too few rows lie below {first} to shape the curve, so any lower value counts as {first}."
        )
    if knots[-1] < highest - slack:
        sentences.append(
            f"Too few rows lie above {last} to shape the curve, so any higher value counts as {last}."
        )
    if knots[0] < lowest - slack or knots[-1] > highest + slack:  # an edit can extend the curve
        sentences.append(f"The whole curve runs from {first} to {last}, which is beyond the training values.")
    filled = np.flatnonzero(counts)
    after, before = edges[filled[:-1] + 1].clip(start, stop), edges[filled[1:]].clip(start, stop)
    if len(knots) > _FEW_KNOTS and len(after) and (before - after).max() > _WIDE_GAP * (stop - start):
        widest = np.argmax(before - after)
        gap = input_values([after[widest], before[widest]], term["kind"])
        sentences.append(
            "No training row lies between {} and {}, so the curve there is a guess.".format(*gap)
        )
    return sentences


def _curve(term: TermRecord, scales: Sequence[Scale], truth: Curve | None) -> TermChart:
    knots, scale, is_alone = np.array(term["x"]), scales[0], len(scales) == 1
    start, stop = bulk(term)
    x = np.unique(np.clip(knots, start, stop))
    effect, *ends = cells = [np.array([np.interp(x, knots, each) for each in part]) for part in _cells(term)]
    lines = [each(effect) for each in scales]
    band = [scale(scale.with_end(effect, end)) for end in ends if is_alone]
    bottom, top = span(*lines, scale.origin, *band, *(truth[1:] if truth else ()))
    floor, unit = bottom - (top - bottom) * 0.14, marks.DAY_MS if term["kind"] == "date" else 1
    outline, density = _density(term, start, stop)
    layers = [marks.band(outline * unit, floor, floor + density * (bottom - floor), GREY, 0.45)]
    layers += [marks.band(x * unit, band[0], band[1])] if band else []
    if is_alone:
        layers.append(marks.line([start * unit, stop * unit], scale.origin, GREY, 1, dashed=True))
        layers.append(marks.line(x * unit, lines[0]))
        if len(x) <= _FEW_KNOTS:
            layers.append(marks.dots(x * unit, lines[0]))
    else:
        layers += [marks.lines([(x * unit, line) for line in lines]), _key(scales)]
    if truth:
        layers += [
            marks.line(*truth, ORANGE, dashed=True),
            marks.legend([(BLUE, "fitted"), (ORANGE, "planted")]),
        ]
    read = np.unique(np.searchsorted(x, np.linspace(x[0], x[-1], _READOUTS)).clip(max=len(x) - 1))
    texts = [
        f"{term['name']} {value}: {_listed(scales, [part[:, at] for part in cells])}"
        for at, value in zip(read, input_values(x[read], term["kind"]), strict=True)
    ]
    borders = np.r_[start, (x[read][1:] + x[read][:-1]) / 2, stop] * unit
    layers.append(marks.readouts(borders[:-1], floor, borders[1:], top, texts))
    across = ChartAxis(term["name"], (start * unit, stop * unit), dates=term["kind"] == "date")
    chart = marks.plot(layers, across, ChartAxis(_title(scales), (floor, top), least=bottom))
    return TermChart(chart, " ".join(_range_sentences(term, start, stop) + _missing(term, scales)))


@dataclass(frozen=True)
class Levels:
    """A category's levels, with a last one for missing values if there are any."""

    names: list[str]
    counts: np.ndarray
    cells: list[np.ndarray]
    term: str

    @classmethod
    def of(cls, term: TermRecord) -> "Levels":
        if not (missing := term["missing"]):
            return cls(term["x"], np.array(term["counts"]), _cells(term), term["name"])
        own = [missing[key] for key in ("effect", "low", "high")]
        cells = [np.c_[part, level] for part, level in zip(_cells(term), own, strict=False)]
        return cls(
            [*term["x"], "(missing)"], np.array([*term["counts"], missing["count"]]), cells, term["name"]
        )

    def falling(self, scale: Scale) -> np.ndarray:
        """Return the order of the levels from the highest effect to the lowest."""
        return np.argsort(-scale(self.cells[0]), kind="stable")

    def readouts(self, scales: Sequence[Scale], order: np.ndarray) -> list[str]:
        return [
            f"{self.names[at]}, {self.counts[at]:,.0f} rows: {_listed(scales, [part[:, at] for part in self.cells])}"
            for at in order
        ]

    def table(
        self, scales: Sequence[Scale], terms: Sequence[TermRecord] = ()
    ) -> tuple[list[str], list[list[str]]]:
        """Return the header and a row for every level, with a column for each of its pairs among the `terms`."""
        scale, (effect, *ends) = scales[0], self.cells
        if len(scales) > 1:
            header = [each.classes[each.output] for each in scales]
            columns = [list(map(each.words, each(effect))) for each in scales]
        else:
            header, columns = [scale.title], [list(map(scale.words, scale(effect)))]
            if ends:
                low, high = (map(scale.words, scale(scale.with_end(effect, end))) for end in ends)
                header.append("95 % interval")
                columns.append([f"{a} to {b}" for a, b in zip(low, high, strict=True)])
        for pair in pairs_with(self.term, terms):
            for each in scales:
                of_class = f", for {each.classes[each.output]}" if len(scales) > 1 else ""
                header.append(f"With the pair {pair['name']}{of_class}")
                columns.append(pair_ranges(self.term, self.names, effect, pair, each))
        order = self.falling(scale) if len(scales) == 1 else np.argsort(-self.counts, kind="stable")
        rows = [
            [self.names[at], f"{rank:,}", *(each[at] for each in columns), f"{self.counts[at]:,.0f}"]
            for rank, at in enumerate(order, 1)
        ]
        return ["Level", "Rank", *header, "Rows"], rows


def _bars(levels: Levels, scale: Scale) -> TermChart:
    order, (effect, *ends), half = levels.falling(scale), levels.cells, MOST_LEVELS // 2
    caption = ""
    if len(order) > MOST_LEVELS:
        caption = f"The chart shows the {half} highest and the {half} lowest of {len(order):,} levels."
        order = np.r_[order[:half], order[-half:]]
    values = scale(effect)[order]
    low, high = (scale(scale.with_end(effect, end))[order] for end in ends) if ends else (None, None)
    names, notes = [levels.names[at] for at in order], list(map(scale.words, values))
    readouts = levels.readouts([scale], order)
    chart = charts.bars(names, values, scale.title, low, high, notes, origin=scale.origin, readouts=readouts)
    return TermChart(chart, caption)


def _dots(levels: Levels, scales: Sequence[Scale]) -> TermChart:
    order = np.argsort(-levels.counts, kind="stable")[:MOST_LEVELS]
    values = np.array([each(levels.cells[0])[order] for each in scales])
    names, readouts = [levels.names[at] for at in order], levels.readouts(scales, order)
    caption = ""
    if len(levels.names) > len(order):
        caption = f"The chart shows the {len(order)} commonest of {len(levels.names):,} levels."
    return TermChart(charts.dot_rows(names, values, _title(scales), readouts, _key(scales)), caption)


def _spread(term: TermRecord, scales: Sequence[Scale], truth: Curve | None) -> TermChart:
    """Draw the histogram of a block's effect. A multiclass model stores it for its first class alone."""
    scale = scales[0]
    shown = scale if scale.outputs == 1 else scale.views()[-1].of_class(0)
    edges = shown(np.broadcast_to(term["density"]["edges"], (scale.outputs, len(term["density"]["edges"]))))
    even = np.linspace(edges[0], edges[-1], len(edges))  # on a curved scale, the stored bins differ in width
    counts = np.diff(np.interp(even, edges, np.r_[0, np.cumsum(term["density"]["counts"])]))
    chart = charts.histogram(even, counts, shown.title)
    spread = f"The chart shows how the effect of {term['name']} is spread over the training rows."
    if term["kind"] == "code_pair":
        spread += " The levels differ in which features matter, and this pair holds those differences."
    return TermChart(chart, " ".join([spread, *_missing(term, [scale])]))


def _levels(term: TermRecord, scales: Sequence[Scale], truth: Curve | None) -> TermChart:
    return _bars(Levels.of(term), scales[0]) if len(scales) == 1 else _dots(Levels.of(term), scales)


def _surface(term: TermRecord, scales: Sequence[Scale], truth: Curve | None) -> TermChart:
    return TermChart(*heat_map(term, scales[0]))


def _map(term: TermRecord, scales: Sequence[Scale], truth: Curve | None) -> TermChart:
    chart, caption = place_map(term, scales[0])
    return TermChart(chart, " ".join([caption, *_missing(term, scales)]))


class _Form(NamedTuple):
    draw: Callable[[TermRecord, Sequence[Scale], Curve | None], TermChart]
    most_classes: int


_FORMS: dict[ChartForm, _Form] = {
    "curve": _Form(_curve, len(PALETTE)),
    "levels": _Form(_levels, len(PALETTE)),
    "heat map": _Form(_surface, 1),
    "map": _Form(_map, 1),
    "histogram": _Form(_spread, 1),
}


def shown_classes(term: TermRecord, scale: Scale) -> list[Scale]:
    """Return a scale for each class, or, if the chart has no room for all, for those that the term moves most."""
    scales = [scale.of_class(output) for output in range(scale.outputs)]
    effect = np.reshape(term.get("effect", np.zeros(scale.outputs)), (scale.outputs, -1))
    moved = np.argsort([-np.ptp(each.views()[0](effect)) for each in scales], kind="stable")
    return [scales[output] for output in sorted(moved[: _FORMS[chart_form(term)].most_classes])]


def term_chart(
    term: TermRecord,
    scale: Scale,
    every_class: bool = False,
    truth: Curve | None = None,
    terms: Sequence[TermRecord] = (),
) -> TermChart:
    """Draw a term. `truth` is a known curve (x, effect) to draw beside that of a numeric column.

    The caption names any pair among the model's `terms` that changes this effect.
    """
    scales = shown_classes(term, scale) if every_class else [scale]
    chart, caption = _FORMS[chart_form(term)].draw(term, scales, truth)
    if 1 < len(scales) < scale.outputs:
        caption += (
            f" The chart shows the {len(scales)} of {number(scale.outputs)} classes that the term moves most."
        )
    if terms and (pairs := [each["name"] for each in pairs_with(term["name"], terms)]):
        caption += f" This effect is an average, which pairs change from row to row: see {'; '.join(pairs)}."
    return TermChart(chart, caption.strip())
