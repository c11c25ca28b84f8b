"""Reads dates, timestamps and periods such as 2024Q1. pandas parses them once they are spelled as it expects."""

import re
from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from naim_ray.data.tables.spellings import Readings

# pandas would make a date of almost any text, so these patterns decide which texts it is given.
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_TIME = r"(?:[ T,]+\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[AP]M)? ?(?:Z|UTC|[-+]\d\d:?\d\d)?)?"
_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?"  # needs no respelling
_CLEAR_DATE = re.compile(
    rf"(?i)(?:\d{{4}}([-/.])\d{{1,2}}\1\d{{1,2}}|(?:[a-z]+,? )?(?:{_DAY}\.?[- /]{_MONTH}|{_MONTH} {_DAY}),?"
    rf"[- /](?:\d{{4}}|\d\d)){_TIME}"
)
_DAY_OR_MONTH_FIRST = re.compile(rf"(?i)(\d{{1,2}})([-/.])(\d{{1,2}})\2(\d{{4}}|\d\d)({_TIME})")
_RARER_DATE = re.compile(
    rf"(?i)(?=.*\b{_MONTH})(?=.*\b{_YEAR}\b).{{,45}}|\d{{4}}-\d\d-\d\d[ T]\d\d[-+:.,\d Z]*"
    r"|(?:19|20)\d\d[01]\d[0-3]\d(?:T[-+:.\dZ]+)?"
)
_PERIODS = [
    re.compile(rf"(?i){_YEAR}(?P<unit>[-/M]|[-/ ]?[QHW])(?P<number>\d\d?)"),  # 2024-07, 2024Q3
    re.compile(rf"(?P<number>\d\d?)(?P<unit>[-/]){_YEAR}"),  # 07/2024
    re.compile(rf"(?i)(?P<unit>[QHW])(?P<number>\d\d?)[-/ ]{_YEAR}"),  # Q3 2024
    re.compile(rf"(?i)(?P<number>\d)(?P<unit>[QH])[-/ ]?{_YEAR}"),  # 3Q2024
]
_MONTH_AND_SHORT_YEAR = re.compile(rf"(?i)({_MONTH})(?:-| ?')(\d\d)")
_PANDAS_WEEK = re.compile(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d")

# Each abbreviation's hours from UTC. CST and IST are absent because each names several zones.
_ZONES = {"GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONES |= {"AEST": 10, "AEDT": 11}
_ZONES |= {"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_ZONE = re.compile(
    rf"(:\d\d(?:\.\d+)?(?: ?[AaPp][Mm])?) ?(?:(?:GMT|UTC)?([-+]\d\d?)(?::?(\d\d))?|({'|'.join(_ZONES)})\b)"
    r"(?: ?(?:\[[\w/+-]+\]|\([\w ]+\)))?"
)


def days(moments: pd.Index | list[str | None]) -> np.ndarray:
    """Return days since 1970-01-01, with NaN for what is no date. A time with a zone counts in UTC."""
    if isinstance(moments, pd.PeriodIndex):
        moments = moments.start_time
    stamps = pd.to_datetime(moments, utc=True, errors="coerce", format="mixed", cache=False)
    return np.asarray((stamps.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def _as_offset(zone: re.Match[str]) -> str:
    """Return a match of `_ZONE` with the zone written as +01:00."""
    hours = zone[2] or f"{_ZONES[zone[4]]:+}"
    return f"{zone[1]} {hours[0]}{hours[1:]:0>2}:{zone[3] or '00'}"


def _full_year(year: str) -> str:
    return year if len(year) > 2 else f"{19 if year >= '69' else 20}{year}"  # the POSIX rule


def _period_start(text: str) -> str | None:
    """Return the first day of a half-year, quarter, month or week, or None if the text names none."""
    if parts := next(filter(None, (pattern.fullmatch(text) for pattern in _PERIODS)), None):
        year, unit, number = int(parts["year"]), parts["unit"][-1].upper(), int(parts["number"])
        month = 1 + (number - 1) * {"Q": 3, "H": 6}.get(unit, 1)
        try:
            return str(date.fromisocalendar(year, number, 1) if unit == "W" else date(year, month, 1))
        except ValueError:
            return None
    if parts := _MONTH_AND_SHORT_YEAR.fullmatch(text):
        return f"{parts[1]} {_full_year(parts[2])}"
    return parts[1] if (parts := _PANDAS_WEEK.fullmatch(text)) else None


def _is_full_date(text: str) -> bool:
    return bool(_CLEAR_DATE.fullmatch(text) or _DAY_OR_MONTH_FIRST.fullmatch(text))


def _respelled(text: str) -> tuple[str | None, str | None]:
    """Return the text as pandas should parse it if the day comes first, and if the month does."""
    if parts := _DAY_OR_MONTH_FIRST.fullmatch(text):
        first, between, second, year, time = parts.groups()
        dmy = f"{_full_year(year)}-{second:0>2}-{first:0>2}{time}" if int(second) <= 12 else None
        mdy = f"{_full_year(year)}-{first:0>2}-{second:0>2}{time}" if int(first) <= 12 else None
        return dmy, None if between == "." and dmy else mdy  # every country that uses dots puts the day first
    if _CLEAR_DATE.fullmatch(text):
        return text, text
    spelled = _period_start(text) or (text if _RARER_DATE.fullmatch(text) else None)
    return spelled, spelled


class Dates(Readings):
    """Tidy texts as days since 1970, under each order of day and month: "dmy" and "mdy"."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.certain = pd.Series(texts, dtype=str).str.fullmatch(_ISO_DATE).to_numpy(copy=True)
        """Marks the texts that can be nothing but dates. In contrast, 2024-10 or Q1 2024 may be labels."""
        dmy: list[str | None] = list(texts)
        mdy = dmy.copy()
        for at in np.flatnonzero(~self.certain).tolist():
            text, self.certain[at] = texts[at], _is_full_date(texts[at])
            dmy[at], mdy[at] = _respelled(text if self.certain[at] else _ZONE.sub(_as_offset, text))
        self.values = {"dmy": days(dmy)}
        self.values["mdy"] = self.values["dmy"] if mdy == dmy else days(mdy)
