"""A contrast in the user's units, as numbers and as a sentence. This imports no chart library."""

from typing import Any, TypedDict

import numpy as np

from naim_ray.additive import contrasts
from naim_ray.additive.values import as_text, position
from naim_ray.bundle.model import Model
from naim_ray.report.numbers import input_values, number
from naim_ray.report.pruned import left_out
from naim_ray.report.scales import Scale


class Contrast(TypedDict):
    value: float
    """The change in a typical row's prediction, in the target's units. A classifier's is in its probability."""
    low: float | None
    high: float | None
    start: float
    end: float
    """With `start`, that row's prediction at either value."""
    effect: float
    """The change on the link scale."""
    effect_low: float | None
    effect_high: float | None
    sentence: str


def _amount(scale: Scale, change: float) -> str:
    return (
        f"{number(100 * change, sign=True)} points"
        if scale.classes
        else scale.money(number(change, sign=True))
    )


def _sentence(scale: Scale, name: str, given: list[str], found: Contrast) -> str:
    unit = 100 if scale.classes else 1
    what = f"probability of {scale.outcome}" if scale.classes else f"predicted {scale.target}"
    per = f" per unit of {scale.exposure}" if scale.exposure else ""
    low, high, effect_low, effect_high = (
        found["low"],
        found["high"],
        found["effect_low"],
        found["effect_high"],
    )
    interval = (
        ""
        if low is None or high is None
        else f" (95 % interval: {_amount(scale, low)} to {_amount(scale, high)})"
    )
    sentence = (
        f"As {name} goes from {given[0]} to {given[1]}, a typical row's {what}{per} changes by "
        f"{_amount(scale, found['value'])}{interval}, from {scale.level_words(unit * found['start'])} to "
        f"{scale.level_words(unit * found['end'])}."
    )
    if scale.link == "identity":
        return sentence
    ends = " to ".join(scale.change_words(each) for each in (effect_low, effect_high) if each is not None)
    relative = scale.change_words(found["effect"]) + (f" ({ends})" if ends else "")
    return f"{sentence} {'In the odds, that' if scale.classes else 'That'} is {relative}."


def contrast(model: Model, column: str, a: Any, b: Any, output: str | None = None) -> Contrast:
    """Return the change from `a` to `b` in a column. `output` names a multiclass model's class, by default the last."""
    given = [as_text(a), as_text(b)]
    own, scale = (
        contrasts.contrast(model.additive, column, *given),
        Scale.of(model, model.output_index(output)),
    )
    middle, step, unit = own.ends.mean(axis=0), own.ends[1] - own.ends[0], 100 if scale.classes else 1

    def across(step: np.ndarray) -> np.ndarray:
        """Return the changes in the prediction and on the link scale, for a step that is centred on the same row."""
        ends = np.c_[middle - step / 2, middle + step / 2]
        return np.diff([scale.level(ends) / unit, scale.change(ends)])[:, 0]

    (value, effect), (start, end) = across(step).tolist(), (scale.level(own.ends.T) / unit).tolist()
    low = high = [None, None]
    if own.margin is not None:
        low, high = (across(scale.with_end(step, step + sign * own.margin)).tolist() for sign in (-1, 1))
    found = Contrast(
        value=value,
        low=low[0],
        high=high[0],
        start=start,
        end=end,
        effect=effect,
        effect_low=low[1],
        effect_high=high[1],
        sentence="",
    )
    sentences = [_sentence(scale, own.column.name, given, found)]
    for text, counted in zip(given, own.counted_as, strict=True):
        if not np.isclose(counted, position(text, own.column), rtol=1e-6, atol=0):
            sentences.append(
                f"Too few rows lie as far out as {text}, so it counts as {input_values([counted], own.column.kind)[0]}."
            )
    if own.pairs:
        sentences.append(
            f"This is an average over the training rows, in which it differs by {'; '.join(own.pairs)}."
        )
    if own.column.name not in model.additive.term_names:
        sentences += [
            *left_out(model, [own.column.name]),
            "`naim estimate` gives an effect with an interval all the same.",
        ]
    return found | {"sentence": " ".join(sentences)}
