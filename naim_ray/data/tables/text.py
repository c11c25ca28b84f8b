"""Decodes and tidies text, so that names and categories match whatever their spaces and letter case."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

import pandas as pd
from bs4 import UnicodeDammit
from bs4.dammit import EncodingDetector

from naim_ray.errors import InputError, nearest

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_INVISIBLE = dict.fromkeys(map(ord, "\x00\ufeff\u200b"))


def to_text(
    content: bytes, encoding: str | None = None, label: str = "The file", warnings: list[str] | None = None
) -> str:
    """Decode a file by its byte-order mark, by `encoding`, as UTF-8, or else as Windows-1252.

    A file that is only partly in its encoding adds to `warnings`, or is refused if `warnings` is None.
    """
    bare, marked = EncodingDetector.strip_byte_order_mark(content)
    content, stated = (bare, marked) if marked else (content, encoding)
    try:
        return content.decode(stated or "utf-8")
    except UnicodeDecodeError as error:
        line = 1 + content[: error.start].decode(stated or "utf-8", "replace").count("\n")
        problem = f"{label}, line {line}: the byte 0x{content[error.start]:02X} is not {(stated or 'utf-8').upper()}"
    text = content.decode(stated or "utf-8", "replace")
    invalid = text.count("\ufffd")
    valid = len(text) - len(text.encode("ascii", "ignore")) - invalid
    if stated or valid >= invalid:
        outcome = f"Such bytes ({invalid:,} in all) are read as \ufffd"
    else:
        text = UnicodeDammit(content, user_encodings=["windows-1252"]).unicode_markup or ""
        outcome = f"The file is read as Windows-1252, although {valid:,} of its characters are valid UTF-8"
    if stated or valid:
        if warnings is None:
            raise InputError(f"{problem}. Save the file as UTF-8.")
        warnings.append(f"{problem}. {outcome}. Correct the file, or name its encoding with data.encoding.")
    return text


def _spaced(value: object) -> str:
    text = str(value)
    if text.isascii():
        return " ".join(text.replace("\0", "").split())
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


def is_null(cell: object) -> bool:
    """Return whether a cell of any type, even a list, is None, NaN or another null of pandas."""
    return pd.api.types.is_scalar(cell) and bool(pd.isna(cell))


def tidy(value: object) -> str:
    """Return a cell as it is shown: with single spaces, composed accents, and 12 for a spreadsheet's 12.0."""
    text = _spaced(value)
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def spelling(value: object) -> str:
    """Return a cell as `tidy` does, except that a text keeps its zeros: 250.0 and 250.00 may be two codes."""
    return _spaced(value) if isinstance(value, str) else tidy(value)


def key(value: object) -> str:
    """Return the form in which all spellings of one name or category are equal."""
    return unicodedata.normalize("NFKC", tidy(value)).casefold()


def match_name(name: str, names: Iterable[str]) -> str | None:
    """Return the one of `names` that `name` means, or None if there is none."""
    known = list(names)
    if name in known:
        return name
    alike = [each for each in known if key(each) == key(name)]
    if len(alike) > 1:
        raise InputError(f'"{name}" could mean "{alike[0]}" or "{alike[1]}". Spell it exactly.')
    return alike[0] if alike else None


def find_name(name: str, names: Iterable[str], owner: str, what: str = "column") -> str:
    """Return the one of `names` that `name` means, or raise the error "`owner` has no `what` …"."""
    known = list(names)
    found = match_name(name, known)
    if found is None:
        raise InputError(f'{owner} has no {what} "{name}". {nearest(name, known)}')
    return found


def currency_of(cells: Iterable[object]) -> str:
    """Return the currency sign of the first cells, or "" if they have none or several."""
    signs = {sign for cell in islice(cells, 200) for sign in str(cell) if unicodedata.category(sign) == "Sc"}
    return signs.pop() if len(signs) == 1 else ""
