"""What a term is called, and which inputs a name in the settings means."""

from collections.abc import Sequence

from naim_ray.additive.config import AND
from naim_ray.errors import InputError, nearest


def _parse(term: str, names: Sequence[str]) -> frozenset[str] | None:
    """Return the inputs that `term` names, or None. Try it as one input, as a pair, then as a bracketed pair."""
    if term in names:
        return frozenset([term])
    for depth in range(term.count("(") + 1):
        spelled = {_bracketed(name, depth): name for name in names}
        for first in spelled:
            second = term.removeprefix(first + AND)
            if second not in (first, term) and second in spelled:
                return frozenset([spelled[first], spelled[second]])
    return None


def _bracketed(name: str, depth: int) -> str:
    return "(" * depth + name + ")" * depth


def members(term: str, names: Sequence[str], setting: str) -> frozenset[str]:
    """Return the one or two of the inputs' `names` that the user means by `term`. A name may contain " & "."""
    if found := _parse(term, names):
        return found
    unknown = next((part for part in term.split(AND) if part not in names), None)
    if unknown is None:
        raise InputError(f'Setting {setting}: "{term}" is no term. A pair joins two different names.')
    raise InputError(f'Setting {setting}: there is no feature "{unknown}". {nearest(unknown, names)}')


def pair_name(pair: Sequence[str], names: Sequence[str]) -> str:
    """Return the name `a & b`, or `(a) & (b)` if that would be ambiguous. `members` reads it back as this pair."""
    depth = 0
    while _parse(name := AND.join(_bracketed(each, depth) for each in pair), names) != frozenset(pair):
        depth += 1
    return name
