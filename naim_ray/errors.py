"""The errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The user's input is wrong. The message says what, where, and what to do; commands exit with 2."""


def nearest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the known name closest to a mistyped one, or else lists the known names."""
    names = [str(each) for each in known]
    close = get_close_matches(name, names, n=1, cutoff=0.5)
    if close:
        return f'Did you mean "{close[0]}"?'
    return f"Choose from: {', '.join(names[:30])}{', …' if len(names) > 30 else ''}."
