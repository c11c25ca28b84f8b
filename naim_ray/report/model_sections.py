"""The sections of a report that need only the model."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from naim_ray.additive.edits import Edit
from naim_ray.additive.records import Effects
from naim_ray.bundle.about import Gain, Metrics, Scores
from naim_ray.bundle.model import Model
from naim_ray.report import charts, page, quality_words
from naim_ray.report.charts import bars
from naim_ray.report.numbers import number, p_value, per_cent
from naim_ray.report.page import Section
from naim_ray.report.pruned import left_out
from naim_ray.report.quality_sections import scores_section
from naim_ray.report.quality_words import lower_or_higher, score, suited_scores
from naim_ray.report.units import metric_name

_SPLITS = {
    "group": "from unseen groups",
    "area": "from unseen areas",
    "time": "from the newest times",
    "column": "that you set aside",
}
_LEAST_SHOWN, _MOST_BARS = 0.0005, 15


def score_table(model: Model, columns: Mapping[str, Scores]) -> page.Markup:
    names = suited_scores(model)
    rows = [[label, *(score(name, scores.get(name)) for name in names)] for label, scores in columns.items()]
    return page.table(["", *map(metric_name, names)], rows)


def held_out_rows(metrics: Metrics) -> str:
    if folds := metrics.get("folds"):
        return f"all {metrics['rows']['test']:,} rows, each held out in one of {folds} folds of {metrics['split']}s"
    return f"{metrics['rows']['test']:,} test rows {_SPLITS[metrics['split']]}"


def image_gain(gain: Gain) -> str:
    removes = f"removes {gain['value']:.1%} of the test loss"
    if gain["low"] is None or gain["high"] is None:
        return f"The image {removes}, which may be chance. {gain['no_interval']}"
    removes += f" (95 % interval: {gain['low']:.1%} to {gain['high']:.1%}).".replace("-", "−")
    if gain["low"] > 0:
        return f"The image {removes}"
    return (
        f"The image {'makes predictions worse' if gain['high'] < 0 else 'shows no clear gain'}: it {removes}"
    )


def headline(model: Model, metrics: Metrics) -> list[Section]:
    """Return the sections on what the photos add, and on how it compares with a constant and black boxes."""
    metric, gain, rows = metrics["metric"], metrics["image_gain"], held_out_rows(metrics)
    loss, quality = number(metrics["test"][metric], 4), metrics.get("quality")
    scores = [scores_section(model, quality, rows, {}, quality_words.black_boxes(metrics))] if quality else []
    if gain is None or (without := metrics["test_without_image"]) is None:
        lead = page.lead(f"On {rows}, the {metric_name(metric)} is {loss}. This model reads no photo.")
        return scores or [
            Section("How well it predicts", [lead, score_table(model, {"Test rows": metrics["test"]})])
        ]
    detail = (
        f"On {rows}, the {metric_name(metric)} is {loss} with the image and {number(without[metric], 4)} for "
        f"the same model without it. The test rows form {metrics['groups']['test']:,} groups. "
        "Effects describe this model's predictions; they do not show causes."
    )
    both = score_table(model, {"With the image": metrics["test"], "Without it": without})
    return [Section("What the image adds", [page.lead(image_gain(gain)), page.text(detail), both]), *scores]


def _removes(gain: Gain) -> str:
    interval = "" if gain["low"] is None else f" (95 %: {gain['low']:.1%} to {gain['high']:.1%})"
    return f"removes {gain['value']:.1%} of the loss{interval}. {gain['no_interval'] or ''}".rstrip()


def training_summary(model: Model) -> str:
    """Return the summary that a terminal shows after training."""
    metrics = model.about["metrics"]
    metric, gain, gains = metrics["metric"], metrics["image_gain"], metrics["gains"]
    lines = quality_words.summary(model, metrics["quality"], held_out_rows(metrics))
    if gain:
        lines.append(image_gain(gain))
    if len(gains) > bool(gain):
        lines += [f'Beyond all other inputs, "{name}" {_removes(each)}' for name, each in gains.items()]
    if boxes := quality_words.black_boxes(metrics):
        lines.append(quality_words.cost_of_readability(metric, boxes))
    return "\n".join(lines)


def importance(model: Model, effects: Effects) -> Section:
    ranked = sorted(effects["terms"], key=lambda term: -term["importance"])
    terms = [term for term in ranked[:_MOST_BARS] if term["importance"] >= _LEAST_SHOWN]
    figures = []
    if terms:
        shares = [100 * term["importance"] for term in terms]
        chart = bars(
            [term["name"] for term in terms],
            shares,
            "% of all terms' variance",
            notes=[f"{s:.1f} %" for s in shares],
        )
        caption = f"The chart shows {len(terms)} of {len(ranked)} terms." if len(terms) < len(ranked) else ""
        figures.append(page.figure(chart, "Importance", caption))
    if overlap := sorted(effects["overlap"].items(), key=lambda item: -item[1])[:_MOST_BARS]:
        shares = [100 * share for _, share in overlap]
        chart = bars(
            [name for name, _ in overlap],
            shares,
            "% overlap",
            notes=[f"{s:.1f} %" for s in shares],
            limits=[100],
        )
        caption = "Where the image reveals a column, the model can credit either, so read the two together."
        figures.append(page.figure(chart, "How much the image and each column overlap", caption))
    return Section("What matters", [page.grid(figures), *map(page.text, left_out(model))])


def ordered_classes(model: Model) -> list[Section]:
    """Return the section on an ordinal model's cuts, with its check of proportional odds."""
    additive, checks = model.additive, model.about.get("proportional_odds", [])
    if len(additive.family.cuts) < 2:
        return []
    classes, typical = model.schema.classes, 100 * additive.response(additive.intercept[None])[0]
    chart = bars(classes, typical, "% probability", notes=list(map(per_cent, typical)))
    guide = (
        f"The charts above give the probability of {model.target} = {model.odds_names[-1]}. The model assumes "
        "proportional odds: an effect multiplies the odds of reaching any other class by the same factor."
    )
    blocks = [page.text(guide), page.grid([page.figure(chart, f"A typical row's {model.target}")])]
    if not checks:
        return [
            Section("The order of the classes", [*blocks, page.note("There is too little to check that on.")])
        ]
    header = ["Term", *(f"{classes[cut]} or higher" for cut in checks[0]["cuts"]), "p", "Differs"]
    lines = (
        [
            each["term"],
            *(f"{ratio:.2f}" for ratio in each["ratios"]),
            p_value(each["p"]),
            "yes" if each["differs"] else "no",
        ]
        for each in checks
    )
    note = (
        "To check that, each cut is fitted alone. The table gives a term's effect at that cut, as a multiple of its "
        "effect in the model. All may exceed 1, because the model shrinks its effects, so compare them with each "
        "other. A term differs only if they lie far apart, and its p is small too."
    )
    return [Section("The order of the classes", [*blocks, page.text(note), page.table(header, lines)])]


def edits(model: Model) -> list[Section]:
    lines = [
        [
            Edit.parse(each["edit"]).in_words(),
            each["reason"],
            page.noted(lower_or_higher(each["gain"]), f"{each['rows']:,} rows")
            if each["gain"]
            else "not measured",
            page.noted(each["parent"], each["created"][:10]),
        ]
        for each in model.about.get("edits", [])
    ]
    guide = "This model was changed by hand after its fit. An edited term has no band."
    header = ["Edit", "Reason", f"Held-out {metric_name(model.additive.family.metric)}", "Parent model"]
    return [Section("Edits", [page.lead(guide), page.table(header, lines)])] if lines else []


def tuning(trials: pd.DataFrame, settings: list[str]) -> Section:
    """Return the section that shows how each searched setting affected the validation loss."""
    stages = trials.filter(like="loss:")
    last = trials["validation_loss"].astype(float).fillna(stages.ffill(axis=1).iloc[:, -1]).to_numpy()
    stopped, best = (trials["status"] != "finished").to_numpy(), trials["best"].to_numpy()
    figures = []
    for name in settings:
        values, levels = trials[name], []
        if not pd.api.types.is_numeric_dtype(values) or pd.api.types.is_bool_dtype(values):
            values, levels = pd.factorize(values.astype(str))
        shown = np.isfinite(x := np.asarray(values, dtype=float))  # the default may be no single value
        chart = charts.trials(name, x[shown], last[shown], stopped[shown], best[shown], list(levels))
        figures.append(page.figure(chart, name))
    values = trials[settings][best].iloc[0].dropna()
    chosen = ", ".join(f"{name} = {value}" for name, value in values.items()) or "the default settings"
    summary = (
        f"The best of {len(trials)} trials had {chosen}. Trials are scored on the validation rows, after the "
        "stage that sets each term's scale; one that was stopped shows the loss at which it stopped."
    )
    return Section("The search", [page.text(summary), page.grid(figures)])


def about_the_data(model: Model) -> Section:
    metrics, about = model.about.get("metrics"), model.about.get("data", {})
    blocks = [
        page.text(
            f"The model uses the {model.additive.config.family} family, and {len(model.schema.columns)} columns."
        )
    ]
    if metrics:
        counts = (
            [side, f"{rows:,}", f"{metrics['groups'][side]:,}"] for side, rows in metrics["rows"].items()
        )
        blocks.append(page.table([about.get("table", ""), "Rows", "Groups"], counts))
    if model.autoencoder:
        info = model.image_info
        source = f"Each photo is encoded as {info.code_size} numbers, by: {info.description}."
        blocks.append(page.text(f"{source} {info.terms or ''}"))
    return Section("The data", [*blocks, page.bullets(model.about.get("notices", []))])
