"""How well a model predicts, as sentences for pages, terminals and notebooks."""

from collections.abc import Mapping

from naim_ray.analysis.evaluation.outcomes import Measured
from naim_ray.analysis.evaluation.quality import OfSubgroup, Quality
from naim_ray.bundle.about import Gain, Metrics, Rival
from naim_ray.bundle.model import Model
from naim_ray.report.numbers import number, per_cent, telling_digits
from naim_ray.report.units import metric_name

_FEWEST_TO_NAME = 5  # a subgroup with fewer rows is never named as the best or the worst


def suited_scores(model: Model) -> list[str]:
    """Return the names of the scores that suit the family. The RMSE of a skewed outcome reflects only a few rows."""
    family = model.additive.family
    return [family.metric, *family.other_scores]


def score(name: str, value: float | None) -> str:
    return per_cent(100 * value) if name == "accuracy" and value is not None else number(value, 4)


def parts(figure: Measured) -> tuple[str, str]:
    """Return two texts for a figure: its value, and its counts and interval."""
    value, low, high = figure["value"], figure["low"], figure["high"]
    if "of" not in figure:
        digits = telling_digits([low, high])
        return number(value, 4), "" if low is None else f"{number(low, digits)} to {number(high, digits)}"
    if value is None or low is None or high is None:
        return "–", "no rows"
    digits = 0 if high - low > 0.03 else 1
    interval = f"{100 * low:.{digits}f} to {100 * high:.{digits}f} %"
    return per_cent(round(100 * value, 9)), f"{figure['count']:,} of {figure['of']:,}; {interval}"


def in_line(figure: Measured) -> str:
    value, detail = parts(figure)
    return f"{value} ({detail})" if detail else value


def against_constant(model: Model, quality: Quality, rows: str) -> str:
    metric = model.additive.family.metric
    loss, constant = quality["scores"][metric]["value"], quality["constant"][metric]
    sentence = (
        f"On {rows}, the {metric_name(metric)} is {number(loss, 4)}, "
        f"against {number(constant, 4)} for a constant."
    )
    if loss is None or not constant:
        return sentence
    if "rmse" in metric:
        scale = f"log {model.target}" if model.additive.config.log_target else model.target
        return f"{sentence} That is an R² of {number(round(1 - (loss / constant) ** 2, 3))} in {scale}."
    return (
        f"{sentence} It removes {number(round(100 * (1 - loss / constant), 1))} % of the constant's "
        f"{metric_name(metric)}."
    )


def lower_or_higher(gain: Gain) -> str:
    """Describe another model's loss beside this one's, such as "4.1 % lower (95 % interval: 2 to 6.3 %)"."""
    sign = 1 if gain["value"] >= 0 else -1
    size = f"{100 * abs(gain['value']):.1f} % {'lower' if sign > 0 else 'higher'}"
    if gain["low"] is None or gain["high"] is None:
        return f"{size}, on too few groups for an interval"
    low, high = (
        f"{each:.1f}".replace("-", "−")
        for each in sorted(100 * sign * end for end in (gain["low"], gain["high"]))
    )
    return f"{size} (95 % interval: {low} to {high} %)"


def is_clear(gain: Gain) -> bool:
    return gain["low"] is not None and gain["high"] is not None and gain["low"] * gain["high"] > 0


def black_boxes(metrics: Metrics) -> dict[str, Rival]:
    found = {"Gradient boosting": metrics.get("boosting"), "A kernel machine": metrics.get("kernel_machine")}
    return {name: each for name, each in found.items() if each}


def cost_of_readability(metric: str, boxes: Mapping[str, Rival]) -> str:
    """Compare the model with the strongest of the black boxes."""
    name = max(boxes, key=lambda each: boxes[each]["gain"]["value"])
    gain, which = boxes[name]["gain"], ", the stronger of two black boxes," if len(boxes) > 1 else ""
    if not is_clear(gain):
        verdict = "Being readable has no clear cost here."
    elif gain["value"] < 0:
        verdict = "Being readable costs nothing here."
    else:
        verdict = "That is the price of being readable: the outcome has patterns that effects and pairs miss."
    return (
        f"With {name.lower()}{which} on the same inputs and split, "
        f"the {metric_name(metric)} is {lower_or_higher(gain)}. {verdict}"
    )


def widest_gap(model: Model, column: str, subgroups: list[OfSubgroup]) -> str:
    """Name the subgroups with the lowest and highest sensitivity for a binary model, or loss for any other."""
    metric, is_binary = model.additive.family.metric, model.additive.family.outcome == "two classes"
    figures = {
        each["value"]: figure
        for each in subgroups
        if (figure := each["classes"][0]["sensitivity"] if is_binary else each["scores"][metric])["value"]
        is not None
        if figure.get("of", each["rows"]) >= _FEWEST_TO_NAME
    }
    what = "Sensitivity" if is_binary else f"The {metric_name(metric)}"
    if len(figures) < 2:
        return f"{what} can be measured in fewer than two subgroups of {column}."
    low, *_, high = sorted(figures, key=lambda name: figures[name]["value"] or 0)
    return (
        f"{what} runs from {in_line(figures[low])} where {column} is {low}, "
        f"to {in_line(figures[high])} where it is {high}."
    )


def summary(model: Model, quality: Quality, rows: str) -> list[str]:
    """Return the lines that a terminal shows."""
    columns = dict.fromkeys(each["column"] for each in quality["subgroups"])
    gaps = (
        widest_gap(model, name, [each for each in quality["subgroups"] if each["column"] == name])
        for name in columns
    )
    return [against_constant(model, quality, rows), *gaps]
