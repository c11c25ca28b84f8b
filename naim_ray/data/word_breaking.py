"""Splits a cell into its words or tags, in the form in which a vocabulary holds them."""

import contextlib
import html
import json
import re
import unicodedata
import warnings

import numpy as np
import regex
from bs4 import BeautifulSoup, ParserRejectedMarkup
from icu4py.breakers import WordBreaker

from naim_ray.data.tables.text import is_null

MOST_CHARACTERS = 20_000
"""A text is read up to this length."""
STOP = ""
"""This marker stands among a text's words wherever punctuation ends a phrase."""

_FIRST_WORD = re.compile(r"[^\W_]+(?:[\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e]+[^\W_]*)*")
_ENTITY = re.compile(r"&#?\w+;")
_HTML_TAG = re.compile(r"</?[A-Za-z][A-Za-z0-9]*(?:\s[^<>]*)?/?>|<!--")
_OPTIONAL = regex.compile(
    r"[[\p{Default_Ignorable_Code_Point}\p{Emoji_Modifier}\p{Cs}\u0640\ufffd]--[\u200b\u200d]]"
    r"|[\p{Mn}&&[\u0591-\u06ed]]|(?<=i)\u0307",
    regex.VERSION1,
)
"""This matches marks that a writer may omit: soft hyphens, skin tones, and Arabic and Hebrew vowels.

It also matches the dot that casefolding leaves on the Turkish İ.
"""
_WORD_GAP = regex.compile(r"[_\u200b-]|(?<=\p{L})[.:](?=\p{L})")
"""This matches marks that count as a space, although Unicode has other rules for them: sea_view, flat.Garden."""
_WORD = regex.compile(r"[\p{L}\p{N}\p{So}\p{Sc}\p{Extended_Pictographic}]")
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_AROUND_A_TAG = " \t\r\n\"'[]{}"


def _text(cell: object) -> str:
    return (cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell))[:MOST_CHARACTERS]


def _without_html(text: str) -> str:
    if _ENTITY.search(text):
        text = html.unescape(text)
    if _HTML_TAG.search(text):
        with contextlib.suppress(ParserRejectedMarkup), warnings.catch_warnings(action="ignore"):
            text = BeautifulSoup(text, "html.parser").get_text(" ")
    return text


def _folded(text: str) -> str:
    """Return the text in the one spelling that stands for all of its cases and optional marks."""
    if text.isascii():
        return text.lower()
    folded = _OPTIONAL.sub("", unicodedata.normalize("NFKC", text).casefold())
    return folded.replace("ı", "i").replace("’", "'")  # the capital I stands for both i and ı


def words_of(cell: object) -> list[str]:
    """Return a text's words and emoji in order, with `STOP` for punctuation.

    ICU finds them by Unicode's rules (UAX #29), and by dictionary in scripts that have no spaces.
    """
    if is_null(cell):
        return []
    text = _WORD_GAP.sub(" ", _folded(_without_html(_text(cell))))
    segments = (each for each in WordBreaker(text, "en") if not each.isspace())
    return [each if each.isalnum() or _WORD.search(each) else STOP for each in segments]


def first_version_words_of(cell: object) -> list[str]:
    """Return the runs of letters and digits, which are the words of a vocabulary of version 1."""
    if is_null(cell):
        return []
    return _FIRST_WORD.findall(unicodedata.normalize("NFKC", str(cell)[:MOST_CHARACTERS]).casefold())


def _listed(text: str, separator: str) -> list[str]:
    """Return the entries of a list as JSON, Python or NumPy print it, or else the text's parts."""
    if not text.lstrip().startswith(('["', "['")):
        return text.split(separator)
    entries = []
    for entry in _QUOTED.findall(text):
        with contextlib.suppress(ValueError):
            entry = json.loads(entry)
        entries.append(entry)
    return entries


def tags_of(cell: object, separator: str) -> list[str]:
    """Return the distinct tags of a cell such as `Action|Comedy` or `["Action", "Comedy"]`, in order."""
    if is_null(cell):
        return []
    parts = cell if isinstance(cell, list | tuple | set | np.ndarray) else _listed(_text(cell), separator)
    tags = (
        " ".join(_folded(_text(part)).strip(_AROUND_A_TAG).split()) for part in parts if not is_null(part)
    )
    return list(dict.fromkeys(filter(None, tags)))
