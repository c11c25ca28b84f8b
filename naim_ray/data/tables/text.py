"""Text as people type it: names and categories match whatever their spaces and letter case."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

from bs4 import UnicodeDammit

from naim_ray.errors import InputError, nearest

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_INVISIBLE = dict.fromkeys(map(ord, "\x00\ufeff\u200b"))


def to_text(content: bytes, encoding: str | None = None) -> str:
    if not content:
        return ""
    definite = [encoding] if encoding else []
    read = UnicodeDammit(content, known_definite_encodings=definite, user_encodings=["utf-8", "windows-1252"])
    return read.unicode_markup or ""


def _spaced(value: object) -> str:
    text = str(value)
    text = (
        text.replace("\0", "") if text.isascii() else unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    )
    return " ".join(text.split())


def tidy(value: object) -> str:
    """A cell as it is shown: single spaces, composed accents, and 12 for a spreadsheet's 12.0."""
    text = _spaced(value)
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def spelling(value: object) -> str:
    """As `tidy`, but a text keeps its zeros: 250.0 and 250.00 may be two codes."""
    return _spaced(value) if isinstance(value, str) else tidy(value)


def key(value: object) -> str:
    """What two spellings of one name or category have in common."""
    return unicodedata.normalize("NFKC", tidy(value)).casefold()


def match_name(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that `name` means, if any."""
    known = list(names)
    if name in known:
        return name
    alike = [each for each in known if key(each) == key(name)]
    if len(alike) > 1:
        raise InputError(f'"{name}" could mean "{alike[0]}" or "{alike[1]}". Spell it exactly.')
    return alike[0] if alike else None


def find_name(name: str, names: Iterable[str], owner: str, what: str = "column") -> str:
    """As `match_name`, but an unknown name is an error: "`owner` has no `what` …"."""
    known = list(names)
    found = match_name(name, known)
    if found is None:
        raise InputError(f'{owner} has no {what} "{name}". {nearest(name, known)}')
    return found


def currency_of(cells: Iterable[object]) -> str:
    """The one currency sign among the first cells, if there is one."""
    signs = {sign for cell in islice(cells, 200) for sign in str(cell) if unicodedata.category(sign) == "Sc"}
    return signs.pop() if len(signs) == 1 else ""
