"""Names of metrics, and changes on the link scale in the user's words."""

import math
from collections.abc import Sequence
from functools import partial

from naim_ray.bundle.model import Model
from naim_ray.report.numbers import number, telling_digits

METRICS = {
    "rmse": "RMSE",
    "log_rmse": "RMSE of the logarithm",
    "mae": "mean absolute error",
    "log_loss": "log loss",
    "pinball": "pinball loss",
    "log_pinball": "pinball loss of the logarithm",
}


def metric_name(metric: str) -> str:
    return METRICS.get(metric, metric.upper() if len(metric) <= 3 else metric.replace("_", " "))


def outcome_name(target: str, classes: Sequence[str], output: int) -> str:
    return f"{target} = {classes[output if len(classes) > 2 else -1]}" if classes else target


def _outcome(model: Model, output: int) -> str:
    return outcome_name(model.target, model.odds_names, output)


def link_unit(link: str, outcome: str) -> str:
    scale = {"identity": "", "log": "log ", "logit": "log odds of ", "softmax": "score of "}
    return f"effect on {scale[link]}{outcome}"


def effect_unit(model: Model, output: int = -1) -> str:
    return link_unit(model.additive.link_name, _outcome(model, output))


def effect_units(model: Model) -> list[str]:
    return [effect_unit(model, output) for output in range(model.additive.outputs)]


def _changed(model: Model, output: int) -> str:
    """Name the quantity that an effect multiplies or adds to. A yes-or-no target needs no class name."""
    classes = model.odds_names
    is_flag = not model.outputs and classes[-1:] in (("1",), ("true",), ("yes",))
    outcome = model.target if is_flag else _outcome(model, output)
    return f"odds of {outcome}" if classes else outcome


def _per_cent(change: float, digits: int = 2) -> str:
    digits = max(digits, 3 if abs(change) >= 0.6 else 2)
    return f"{number(100 * math.expm1(min(change, 30)), digits, sign=True)} %"


def _is_multiple(link: str, change: float) -> bool:
    return link != "identity" and change >= math.log(2)


def _factor(change: float) -> str:
    return number(math.exp(min(change, 30)), 2)


def short_change(link: str, change: float) -> str:
    """Format a change on the link scale, such as "+3.1 %" or "× 21"."""
    if link == "identity":
        return number(change, sign=True)
    return f"× {_factor(change)}" if _is_multiple(link, change) else _per_cent(change)


def in_short(model: Model, change: float) -> str:
    return short_change(model.additive.link_name, change)


def told_apart(link: str, changes: Sequence[float | None]) -> list[str]:
    """Format changes on the link scale as differences or per cents, with enough digits to tell them apart."""
    if link == "identity":
        return [number(each, telling_digits(changes), sign=True) for each in changes]
    digits = telling_digits([each and math.expm1(min(each, 30)) * 100 for each in changes], 2)
    return ["–" if each is None else _per_cent(each, digits) for each in changes]


def higher_or_lower(model: Model, change: float, output: int = -1, interval: Sequence[float] = ()) -> str:
    """Describe a change, such as "3.1 % lower price (−4 % to −2.2 %)" or "21 times the odds of fraud (13 to 35)"."""
    if _is_multiple(model.additive.link_name, change):
        words, ends = f"{_factor(change)} times the", map(_factor, interval)
    else:
        words = f"{in_short(model, change).lstrip('+−')} {'lower' if change < 0 else 'higher'}"
        ends = map(partial(in_short, model), interval)
    return f"{words} {_changed(model, output)}" + (f" ({' to '.join(ends)})" if interval else "")


def users_unit(model: Model, output: int = -1) -> str:
    """Name the unit of the changes that `in_short` formats."""
    return f"change in {_changed(model, output)}"
