"""The sections of a report on how well a model predicts: scores, calibration, a classifier's answers, subgroups."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from markupsafe import Markup

from naim_ray.analysis.evaluation.outcomes import Measured
from naim_ray.analysis.evaluation.quality import LEVEL, OfSubgroup, Performance, Quality
from naim_ray.analysis.evaluation.ranking import Answers
from naim_ray.bundle.about import Rival, Scores
from naim_ray.bundle.model import Model
from naim_ray.report import page, quality_charts
from naim_ray.report import quality_words as words
from naim_ray.report.charts import bars
from naim_ray.report.marks import PALETTE
from naim_ray.report.numbers import number, per_cent
from naim_ray.report.page import Section
from naim_ray.report.units import metric_name, outcome_name

_MOST_CLASSES, _MOST_CURVES = 30, 6
_ANSWERS = ("sensitivity", "specificity", "precision")
_ANSWERS_GUIDE = (
    "Sensitivity is the share of a class's rows that the model assigns to that class. Specificity is the share of the "
    "other rows that it does not. Precision is the share of the rows assigned to the class that belong to it."
)


def _cell(figure: Measured) -> Markup:
    return page.noted(*words.parts(figure))


def _answers(found: Answers) -> list[Markup]:
    return [_cell(found[name]) for name in _ANSWERS]  # type: ignore[literal-required]


def scores_section(
    model: Model, quality: Quality, rows: str, others: Mapping[str, Scores], boxes: Mapping[str, Rival] = {}
) -> Section:
    """Return the table of scores. `rows` describes the rows in words, and `others` holds further models' scores."""
    names, metric = words.suited_scores(model), model.additive.family.metric
    rivals = {
        "A constant": quality["constant"],
        **{name: each["test"] for name, each in boxes.items()},
        **others,
    }
    lines = [
        ["This model", *(_cell(quality["scores"][name]) for name in names)],
        *([label, *(words.score(name, each.get(name)) for name in names)] for label, each in rivals.items()),
    ]
    blocks = [page.lead(words.against_constant(model, quality, rows))]
    blocks += [page.text(words.cost_of_readability(metric, boxes))] if boxes else []
    blocks.append(page.table(["", *map(metric_name, names)], lines))
    guide = "Ranges are 95 % intervals that allow for groups. The constant is the best one for these rows."
    blocks.append(page.note(guide))
    if coverage := quality.get("coverage"):
        held = f"The {100 * LEVEL:.0f} % prediction intervals hold the outcome in {words.in_line(coverage)}."
        if model.additive.family.has_zeros:
            held += " Where many outcomes are equal, such as 0, the intervals hold more than their level."
        blocks.append(page.text(held))
    return Section("How well it predicts", blocks)


def _calibration(model: Model, series: Mapping[str, Performance], title: str) -> Markup:
    """Draw the calibration of a numeric outcome, or of a binary model's second class."""
    family, classes = model.additive.family, model.schema.classes
    bins = {name: (each["classes"][0] if classes else each)["calibration"] for name, each in series.items()}
    outcome = f"% {outcome_name(model.target, classes, -1)}" if classes else model.target
    chart = quality_charts.calibration(bins, outcome, bool(classes), family.quantile)
    guide = (
        "Each dot is a bin of rows with similar predictions, with a 95 % interval. "
        "The dots of a calibrated model lie on the dashed line."
    )
    if family.config.log_target and not family.quantile:
        guide += " Dots are geometric means."
    return page.figure(chart, title, guide)


def _confusion(classes: Sequence[str], counts: list[list[int]]) -> Markup:
    shown = np.sort(np.argsort(-np.sum(counts, axis=1), kind="stable")[:_MOST_CLASSES])
    rows = (
        [
            f"is {classes[i]}",
            *(Markup("<b>{:,}</b>" if i == j else "{:,}").format(counts[i][j]) for j in shown),
        ]
        for i in shown
    )
    table = page.table(["Rows", *(f"called {classes[j]}" for j in shown)], rows)
    if len(shown) < len(classes):
        table += page.note(f"The table shows the {len(shown)} commonest of {len(classes):,} classes.")
    return table


def _binary(model: Model, quality: Quality) -> list[Markup]:
    figures, blocks = [_calibration(model, {"": quality}, "Calibration")], []
    if roc := quality["classes"][0]["roc"]:
        area = f"The area under the curve is {words.in_line(quality['scores']['auc'])}."
        figures.append(page.figure(quality_charts.roc({"": roc}), "ROC curve", area))
    if choices := quality.get("thresholds"):
        lines = ([each["rule"], per_cent(100 * each["threshold"]), *_answers(each)] for each in choices)
        guide = (
            "--threshold sets the threshold in force. The others were chosen on these rows, so their scores are "
            "slightly optimistic."
        )
        blocks = [
            page.heading("Choosing a threshold"),
            page.table(["Threshold", "From a probability of", *_ANSWERS], lines),
            page.note(f"{_ANSWERS_GUIDE} {guide}"),
        ]
    return [page.grid(figures), *blocks]


def _multiclass(model: Model, quality: Quality) -> list[Markup]:
    classes = sorted(quality["classes"], key=lambda each: -each["sensitivity"]["of"])[: len(PALETTE)]
    classes = [each for each in quality["classes"] if each in classes]
    bins = {each["name"]: each["calibration"] for each in classes}
    curves = {each["name"]: each["roc"] for each in classes if each["roc"]}
    some = (
        f" Only the {len(classes)} commonest classes are shown."
        if len(classes) < len(model.listed_classes)
        else ""
    )
    chart = quality_charts.calibration(bins, f"% of each {model.target}", True)
    guide = "Each dot is a bin of rows with similar probabilities of a class, with a 95 % interval."
    figures = [page.figure(chart, "Calibration", guide + some)]
    if curves:
        guide = "Each curve compares one class with all the others."
        figures.append(page.figure(quality_charts.roc(curves), "ROC curves", guide + some))
    lines = ([each["name"], *_answers(each), _cell(each["auc"])] for each in quality["classes"])
    return [page.grid(figures), page.table(["Class", *_ANSWERS, "AUC"], lines), page.note(_ANSWERS_GUIDE)]


def diagnostics(model: Model, quality: Quality, more: Sequence[Markup] = ()) -> Section:
    """Return the section on calibration and errors. `more` holds the figures that need the rows themselves."""
    if not model.schema.classes:
        return Section(
            "Calibration and errors", [page.grid([_calibration(model, {"": quality}, "Calibration"), *more])]
        )
    blocks = (_multiclass if model.listed_classes else _binary)(model, quality)
    blocks += [page.heading("Confusion matrix"), _confusion(model.schema.classes, quality["confusion"])]
    if more:
        blocks.append(page.grid(more))
    return Section("Calibration and answers", blocks)


def _by_subgroup(parts: list[OfSubgroup], title: str, pick: Callable[[OfSubgroup], Measured]) -> Markup:
    figures = [pick(each) for each in parts]
    unit = 100 if "of" in figures[0] else 1
    value, low, high = (
        unit * np.array([each[key] for each in figures], float) for key in ("value", "low", "high")
    )
    names = [each["value"] for each in parts]
    readouts = [f"{name}: {words.in_line(each)}" for name, each in zip(names, figures, strict=True)]
    notes = [words.parts(each)[0] for each in figures]
    chart = bars(names, value, f"{title} (%)" if unit > 1 else title, low, high, notes, readouts=readouts)
    return page.figure(chart, title[0].upper() + title[1:], "Lines are 95 % intervals.")


def _subgroup_figures(model: Model, parts: list[OfSubgroup]) -> list[Markup]:
    metric, is_binary = model.additive.family.metric, model.additive.family.outcome == "two classes"
    figures = [_by_subgroup(parts, metric_name(metric), lambda each: each["scores"][metric])]
    if is_binary:
        figures.insert(0, _by_subgroup(parts, "sensitivity", lambda each: each["classes"][0]["sensitivity"]))
    largest = sorted(parts, key=lambda each: -each["rows"])[:_MOST_CURVES]
    shown = {each["value"]: each for each in parts if each in largest}
    which = f", in the {len(shown)} largest" if len(shown) < len(parts) else ""
    if not model.listed_classes:
        figures.append(_calibration(model, shown, f"Calibration{which}"))
    if is_binary and (
        curves := {name: roc for name, each in shown.items() if (roc := each["classes"][0]["roc"])}
    ):
        figures.append(page.figure(quality_charts.roc(curves), f"ROC curves{which}"))
    return figures


def _subgroup_tables(model: Model, column: str, parts: list[OfSubgroup]) -> list[Markup]:
    names, metric, first = words.suited_scores(model), model.additive.family.metric, parts[0]
    header = [column, "Rows", *map(metric_name, names), f"a constant's {metric_name(metric)}"]
    lines = [
        [
            each["value"],
            f"{each['rows']:,}",
            *(_cell(each["scores"][name]) for name in names),
            number(each["constant"][metric], 4),
        ]
        for each in parts
    ]
    tables, more = [page.table(header, lines)], dict[str, Callable[[OfSubgroup], object]]()
    if model.listed_classes:
        for index, name in enumerate(model.listed_classes[:_MOST_CLASSES]):
            more[f"{name} found"] = lambda each, at=index: _cell(each["classes"][at]["sensitivity"])  # type: ignore[misc]
    else:
        if model.schema.classes:
            tables.insert(
                0, page.table([column, *_ANSWERS], ([e["value"], *_answers(e["classes"][0])] for e in parts))
            )
        is_quantile = bool(model.additive.family.quantile)
        is_probability = "of" in first["overall"]["observed"] and not is_quantile

        def predicted(part: OfSubgroup) -> str:
            value = part["overall"]["predicted"]
            return per_cent(100 * value) if is_probability else number(value, 4)

        more["predicted"] = predicted
        observed = "at or below it" if is_quantile else "observed"
        more[observed] = lambda each: _cell(each["overall"]["observed"])
        if "coverage" in first:
            more[f"within the {100 * LEVEL:.0f} % interval"] = lambda each: _cell(each["coverage"])
    return [
        *tables,
        page.table([column, *more], ([e["value"], *(cell(e) for cell in more.values())] for e in parts)),
    ]


def subgroup_sections(model: Model, quality: Quality) -> list[Section]:
    sections, folded = [], []
    for column in dict.fromkeys(each["column"] for each in quality["subgroups"]):
        parts = [each for each in quality["subgroups"] if each["column"] == column]
        blocks = [
            page.lead(words.widest_gap(model, column, parts)),
            page.grid(_subgroup_figures(model, parts)),
        ]
        if classes := model.schema.classes:
            matrices = (
                page.heading(f"{column}: {e['value']}") + _confusion(classes, e["confusion"]) for e in parts
            )
            folded = [page.folded("Each subgroup's confusion matrix", Markup("").join(matrices))]
        guide = page.note(
            "Each subgroup's constant is the best one for its own rows. The intervals are not corrected for the "
            "number of subgroups, and a small subgroup says little."
        )
        sections.append(
            Section(f"By {column}", [*blocks, *_subgroup_tables(model, column, parts), *folded, guide])
        )
    return sections
