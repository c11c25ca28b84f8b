"""Reads numbers as people and programs spell them, and lists the words for missing, true and false."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = frozenset(
    {"na", "n/a", "n.a.", "nan", "nat", "null", "none", "<na>", "\\n", "-", "--", "–", "—", "?", "."}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
"""These texts mean "missing" among numbers, dates and booleans. Among categories, only an empty cell does."""

BOOLEANS = dict.fromkeys(("true", "t", "yes", "y"), 1.0) | dict.fromkeys(("false", "f", "no", "n"), 0.0)

_SIGN = r"[$€£¥₹₩₽₺₪฿]"
_AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<minus>[-+])? ?(?P<before>[A-Z]{{0,2}}{_SIGN}|(?:USD|EUR|GBP|CHF|SEK|JPY|kr\.?) )? ?"
    r"(?P<inner>-)?(?P<digits>[.,]?\d(?:[\d.,]|[ '’](?=\d{3}))*)(?P<exponent>[eE][-+]?\d+)?"
    rf"(?P<after> ?(?:%|{_SIGN}|kg|km|cm|mm|m2|ft|°[CF])| [^\W\d][\w./]{{0,9}})?(?P<trailing>-)?(?(open)\))"
)
_SIMPLE = re.compile(r"-?[0-9]+(\.(?:[0-9]{1,2}|[0-9]{4,}))?")
"""Most numbers match this cheaper pattern: they have no unit, and no point that could separate thousands."""
_DIGITS = {
    mark: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other} '’]\d{{2,3}})*[{other} '’]\d{{3}})(?:[{mark}]\d*)?")
    for mark, other in (".,", ",.")
}


class Readings:
    """Texts read under each of two conventions. `values[convention]` is NaN where that reading fails."""

    values: dict[str, np.ndarray]

    @property
    def readable(self) -> np.ndarray:
        first, second = self.values.values()
        return np.asarray(~np.isnan(first) | ~np.isnan(second))

    @property
    def ambiguous(self) -> np.ndarray:
        """Marks the texts to which the two conventions give different values."""
        first, second = self.values.values()
        return np.asarray(np.isfinite(first) & np.isfinite(second) & (first != second))

    @property
    def proven(self) -> str | None:
        """The convention that reads more of the texts than the other does, if one does."""
        counts = {name: int(np.isfinite(values).sum()) for name, values in self.values.items()}
        return max(counts, key=counts.__getitem__) if len(set(counts.values())) > 1 else None


class Amounts(Readings):
    """Tidy texts as numbers under each decimal mark, "." and ",". `units` holds each one's unit or currency."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.values = {mark: np.full(len(texts), np.nan) for mark in ".,"}
        self.units = np.full(len(texts), "", dtype=object)
        for index, text in enumerate(texts):
            if simple := _SIMPLE.fullmatch(text):
                self.values["."][index] = float(text)
                self.values[","][index] = np.nan if simple[1] else float(text)
                continue
            parts = _AMOUNT.fullmatch(unicodedata.normalize("NFKC", text).replace("−", "-"))
            if parts is None:
                continue
            unit = self.units[index] = (parts["before"] or "").strip() + (parts["after"] or "").strip()
            negative = parts["open"] or parts["minus"] == "-" or parts["inner"] or parts["trailing"]
            digits = parts["digits"]
            for mark, pattern in _DIGITS.items():
                if pattern.fullmatch(digits):
                    plain = re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".")
                    exponent = int((parts["exponent"] or "e0")[1:]) - 2 * (unit == "%")
                    self.values[mark][index] = float(f"{'-' if negative else ''}{plain}e{exponent}")
            if unit in ("$", "£") and re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
                self.values[","][index] = np.nan  # nobody prices in thousandths of a dollar


def cast_to_numbers(texts: pd.Series) -> np.ndarray | None:
    """Return the values, with NaN where empty, if Arrow can cast every text to a number, and otherwise None.

    The result is also None if every point may separate thousands, as in 1.250, which `Amounts` must settle.
    """
    cells = pa.array(texts)
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    try:
        cells[:100].cast(pa.float64())  # a cast that fails still tries every cell, so try a few first
        values = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    with_points = cells.filter(pc.match_substring(cells, "."))
    if pc.all(pc.match_substring_regex(with_points, r"^-?[1-9]\d{0,2}\.\d{3}$")).as_py():
        return None
    return np.asarray(values.to_numpy(zero_copy_only=False))
