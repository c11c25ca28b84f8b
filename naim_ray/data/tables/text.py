"""Text as people type it: names and categories match whatever their spaces and letter case."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

from bs4 import UnicodeDammit
from bs4.dammit import EncodingDetector

from naim_ray.errors import InputError, nearest

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_INVISIBLE = dict.fromkeys(map(ord, "\x00\ufeff\u200b"))


def to_text(
    content: bytes, encoding: str | None = None, label: str = "The file", notices: list[str] | None = None
) -> str:
    """Decode a file by `encoding`, by its byte-order mark, as UTF-8, or else as Windows-1252.

    A file that is only partly in its encoding is read with a notice, or refused if there are no `notices`.
    """
    bare, marked = EncodingDetector.strip_byte_order_mark(content)
    content, stated = (bare, marked) if marked else (content, encoding)
    try:
        return content.decode(stated or "utf-8")
    except UnicodeDecodeError as error:
        line = 1 + content[: error.start].decode(stated or "utf-8", "replace").count("\n")
        fault = f"{label}, line {line}: the byte 0x{content[error.start]:02X} is not {(stated or 'utf-8').upper()}"
    text = content.decode(stated or "utf-8", "replace")
    damaged = text.count("\ufffd")
    sound = len(text) - len(text.encode("ascii", "ignore")) - damaged
    if stated or sound >= damaged:
        outcome = f"Such bytes ({damaged:,} in all) are read as \ufffd"
    else:
        text = UnicodeDammit(content, user_encodings=["windows-1252"]).unicode_markup or ""
        outcome = f"The file is read as Windows-1252, although {sound:,} of its characters are valid UTF-8"
    if stated or sound:
        if notices is None:
            raise InputError(f"{fault}. Save the file as UTF-8.")
        notices.append(f"{fault}. {outcome}. Correct the file, or name its encoding with data.encoding.")
    return text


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
