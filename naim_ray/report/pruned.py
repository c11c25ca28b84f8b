"""Sentences about the columns that a model pruned. This imports no chart library."""

from collections.abc import Sequence

from naim_ray.bundle.model import Model
from naim_ray.report.numbers import number
from naim_ray.report.scales import Scale


def _size(scale: Scale, deviation: float) -> str:
    if scale.link == "identity":
        return scale.words(deviation).lstrip("+")
    if scale.link == "log":
        return scale.words(float(scale([deviation]))).lstrip("+")
    return f"{number(deviation, 2)} in the log odds"


def left_out(model: Model, names: Sequence[str] | None = None) -> list[str]:
    """Return sentences about these pruned columns, by default all. Pruning does not show that there is no effect."""
    summary, scale = model.additive.summary, Scale.of(model)
    names, sizes = summary["pruned"] if names is None else names, summary.get("missable")
    if sizes is None:  # an older model does not record them
        sentence = f"Left out for too little evidence, which does not rule out an effect: {', '.join(names)}."
        return [sentence] if names else []
    sentences = []
    if tested := [f"{name} ({_size(scale, sizes[name])})" for name in names if name in sizes]:
        sentences.append(
            f"Left out for too little evidence: {', '.join(tested)}. An effect whose standard deviation is under "
            "the size in brackets could have been missed, and so could one that the other terms take over."
        )
    if untested := [name for name in names if name not in sizes]:
        sentences.append(
            f"Left out as constant, a copy of another column, forbidden or removed: {', '.join(untested)}."
        )
    return sentences
