"""The space of a search for settings: its checks, and the settings at each of its points."""

from collections.abc import Mapping
from typing import Any

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.families import FAMILIES
from naim_ray.errors import InputError
from naim_ray.fitting.stored import Fit
from naim_ray.workflows.config import Range, TuneConfig

UNTUNED = "(untuned)"
"""A point in which this is true stands for the settings as they are."""
_FIXED = ("family", "log_target", *(setting for family in FAMILIES.values() for setting in family.settings))


def is_by_index(axis: Range | list[Any]) -> bool:
    """Return whether a point holds the index of its choice, because the choices are lists or sections themselves."""
    return isinstance(axis, list) and any(isinstance(each, list | tuple | dict) for each in axis)


def values_at(base: AdditiveConfig, config: TuneConfig, point: Mapping[str, Any]) -> dict[str, Any]:
    def value(name: str, axis: Range | list[Any]) -> Any:
        if point.get(UNTUNED):
            return getattr(base, name)
        if isinstance(axis, Range):
            is_whole = type(getattr(base, name, None)) is int or name == "network_width"
            return round(point[name]) if is_whole else float(f"{point[name]:.3g}")
        return axis[point[name]] if is_by_index(axis) else point[name]

    return {name: value(name, axis) for name, axis in config.space.items()}


def _points(axis: Range | list[Any]) -> list[Any]:
    if isinstance(axis, Range):
        return [axis.low, axis.low + 0.99 * (axis.high - axis.low)]  # `high` itself is never drawn
    return list(range(len(axis))) if is_by_index(axis) else axis


def _lowest_point(config: TuneConfig) -> dict[str, Any]:
    """Return the point with every range's lowest value, which means no dropout, and every list's first choice."""
    return {name: _points(axis)[0] for name, axis in config.space.items()}


def first_points(config: TuneConfig) -> list[dict[str, Any]]:
    """Return the points that come before the random ones.

    In the default space, the second leaves every setting as it is, so that a search loses nothing to a plain fit.
    """
    is_default = all(TuneConfig().space.get(name) == axis for name, axis in config.space.items())
    return [_lowest_point(config), _lowest_point(config) | {UNTUNED: True}][
        : min(1 + is_default, config.trials)
    ]


def space_for(fit: Fit, config: TuneConfig) -> TuneConfig:
    """Return the settings of a search. The default space leaves out what the fit lacks, and what the user has set."""
    if config.space != TuneConfig().space:
        return config
    has_network = fit.config.preset != "paper" and any(not block.is_linear for block in fit.blocks)
    applies = dict.fromkeys(("network_decay", "network_spread", "network_width"), has_network)
    applies["text_ridge"] = any(block.kind == "text" for block in fit.blocks)
    idle = [name for name, has_it in applies.items() if not has_it or getattr(fit.config, name) is not None]
    return config.replace(space={name: axis for name, axis in config.space.items() if name not in idle})


def check_space(base: AdditiveConfig, config: TuneConfig) -> None:
    if fixed := [name for name in config.space if name in _FIXED]:
        raise InputError(f"Setting tune.space: {fixed[0]} changes the loss itself, so trials cannot compare.")
    try:
        for name, axis in config.space.items():
            for each in _points(axis):
                base.replace(**values_at(base, config, _lowest_point(config) | {name: each}))
    except InputError as error:
        raise InputError(f"In tune.space: {error}") from None


def idle_search(fit: Fit, config: TuneConfig) -> list[str]:
    """Return a warning if the search's trials will hardly differ."""
    if fit.may_train_networks or not config.space.keys() <= {"dropout", "feature_dropout"}:
        return []
    return [
        "Dropout acts on networks, and with no photo or code only very detailed pairs have one. "
        "Search other settings too, as with --set 'tune.space={pairs: [0, 8, 48], prune: [true, false]}'."
    ]
