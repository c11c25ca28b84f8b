"""Puts the classes of an ordinal target in order. The order of words is never guessed."""

from collections.abc import Sequence

from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.levels import as_number, matcher
from naim_ray.errors import InputError


def in_order(target: Column, order: Sequence[str]) -> Column:
    """Return the target with its levels from lowest to highest: as `order` lists them, as declared, or as numbers."""
    levels = target.levels
    if order:
        ranks = matcher(tuple(order), target.verbatim).find(list(levels))
        if lacking := [level for level, rank in zip(levels, ranks, strict=True) if rank is None]:
            raise InputError(
                f'Setting data.order: "{target.name}" also has the class "{lacking[0]}". Add it.'
            )
        places: list = list(ranks)
    elif target.ordered or target.kind == "boolean":
        return target
    elif None in (places := list(map(as_number, levels))):
        raise InputError(
            f'The classes of "{target.name}" are not numbers, so their order is unknown: {", ".join(levels[:20])}. '
            "List them from lowest to highest, with --order or the setting data.order."
        )
    return target.replace(
        levels=[level for _, level in sorted(zip(places, levels, strict=True))], ordered=True
    )
