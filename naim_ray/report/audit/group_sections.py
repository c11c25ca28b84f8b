"""The sections of an audit that give a model's rates, errors and calibration in groups."""

import numpy as np
from markupsafe import Markup

from naim_ray.analysis.audit.outside.groups import SMALL_ROWS, SMALL_SHARE
from naim_ray.analysis.audit.outside.record import Cell, Grouping, OutsideRecord
from naim_ray.report import marks, page
from naim_ray.report.audit.outside_wording import RATES, impact_sentence, written
from naim_ray.report.charts import bars
from naim_ray.report.marks import PALETTE, ChartAxis
from naim_ray.report.numbers import span
from naim_ray.report.page import Section

_TABLES = (
    {"mean_score": "Mean score", "selection_rate": "Selected", "impact_ratio": "Impact ratio"},
    {
        "mean_outcome": "Mean outcome",
        "calibration_gap": "Score less outcome",
        "mean_absolute_error": "Mean absolute error",
    },
    {
        "error_rate": "Error rate",
        "true_positive_rate": "True positive rate",
        "false_positive_rate": "False positive rate",
        "precision": "Precision",
    },
)
_FEWEST_IN_A_RANGE, _MOST_BARS = 10, 30
_GUIDE = (
    "Each interval holds by itself, so among many groups a few will miss. A group is small if it has under "
    f"{SMALL_ROWS} rows, or under {100 * SMALL_SHARE:g} % of the rows and under {10 * SMALL_ROWS}."
)
_IMPACT = " An impact ratio is a group's selection rate over the highest rate of a group that is not small."


def _table(grouping: Grouping, headings: dict[str, str]) -> list[Markup]:
    def line(cell: Cell) -> list[object]:
        figures = (written(cell["figures"][name], name == "calibration_gap", name in RATES) for name in shown)
        rows = page.noted(f"{cell['rows']:,}", "small") if cell["small"] else f"{cell['rows']:,}"
        return [cell["name"], rows, *(page.noted(*each) for each in figures)]

    shown = [name for name in headings if name in grouping["cells"][0]["figures"]]
    header = ["Group", "Rows", *(headings[name] for name in shown)]
    return [page.table(header, map(line, grouping["cells"]))] if shown else []


def _impact_chart(grouping: Grouping) -> list[Markup]:
    cells = [each for each in grouping["cells"] if not each["small"]]
    if "impact" not in grouping or len(cells) > _MOST_BARS:
        return []
    ratios = [each["figures"]["impact_ratio"] for each in cells]
    values, low, high = np.array([(each["effect"], each["low"], each["high"]) for each in ratios], float).T
    least, notes = grouping["impact"]["threshold"], [written(each, False)[0] for each in ratios]
    chart = bars(
        [each["name"] for each in cells],
        values,
        "impact ratio",
        low,
        high,
        notes,
        [least] if least else [],
        origin=1,
    )
    return [
        page.figure(chart, "Impact ratios", "The dashed line is the lowest tolerable ratio." if least else "")
    ]


def _calibration_chart(grouping: Grouping, outcome: str) -> list[Markup]:
    curves = {
        cell["name"]: [each for each in cell.get("calibration", []) if each[2] >= _FEWEST_IN_A_RANGE]
        for cell in sorted(grouping["cells"], key=lambda each: -each["rows"])[: len(PALETTE)]
    }
    if not (curves := {name: points for name, points in curves.items() if len(points) > 1}):
        return []
    ends = span([value for points in curves.values() for each in points for value in each[:2]])
    layers = [
        marks.line(ends, ends, marks.GREY, 1, dashed=True),
        marks.legend(list(zip(PALETTE, curves, strict=False)), 0),
    ]
    for colour, points in zip(PALETTE, curves.values(), strict=False):
        x, y, _ = zip(*points, strict=True)
        layers += [marks.line(x, y, colour), marks.dots(x, y, colour)]
    chart = marks.plot(layers, ChartAxis("mean score", ends), ChartAxis(f"mean {outcome}", ends))
    caption = "A dot is a group's rows in one fifth of the scores. On the dashed line, the scores are right on average."
    return [page.figure(chart, "Calibration", caption)]


def group_sections(record: OutsideRecord) -> list[Section]:
    """Return a section for each column's groups, and one that holds all intersections."""
    sections, crossed, outcome = [], [], record["outcome"]
    guide = _GUIDE + (_IMPACT if any("impact" in each for each in record["groups"].values()) else "")
    if outcome and outcome["positive"] and outcome["cut_off"] is not None:
        guide += f" Error rates count a score of {outcome['cut_off']:g} or more as positive."
    for name, grouping in record["groups"].items():
        blocks = [page.text(impact_sentence(name, grouping))] if "impact" in grouping else []
        charts = [
            *_impact_chart(grouping),
            *_calibration_chart(grouping, outcome["column"] if outcome else ""),
        ]
        blocks += [page.grid(charts)] if charts else []
        blocks += [table for headings in _TABLES for table in _table(grouping, headings)]
        if grouping["unknown"]:
            blocks.append(page.note(f"{grouping['unknown']:,} rows have an empty cell, and are in no group."))
        if len(grouping["columns"]) == 1:
            sections.append(Section(f"Groups: {name}", [*blocks, page.note(guide)]))
        else:
            crossed += [page.heading(name), *blocks]
    return [*sections, Section("Intersections", crossed)] if crossed else sections
