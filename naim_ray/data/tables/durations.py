"""Reads durations, such as 1h 30m, and times of day, such as 6:00 PM, from tidy texts."""

import contextlib
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

SECONDS = {"weeks": 604_800, "days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
_SHORT = {"weeks": "wk", "days": "day", "hours": "hr", "minutes": "min", "seconds": "sec"}
_UNITS = {
    word: unit for unit, short in _SHORT.items() for word in (unit, unit[:-1], unit[0], short, f"{short}s")
}
_CLOCK = re.compile(r"(?i)(-?\d{1,3})(?::([0-5]\d))?(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?")
_NUMBER_AND_UNIT = re.compile(r"(\d+(?:\.\d+)?) ?([A-Za-z]+),? ?")
_PYTHON_OR_ISO = re.compile(
    r"-?\d+ days?,? \+?\d\d?:\d\d:\d\d(?:\.\d+)?|-?P(?=.*\d)(?:\d+[WD])*T[\d.HMS]+|P\d+[WD]"
)


def time_unit(word: str) -> str | None:
    """Return the key of `SECONDS` that a word or abbreviation means. A lone capital, as in 3D, means none."""
    return _UNITS.get(word.lower().rstrip(".") if len(word) > 1 else word)


def _seconds(text: str, minutes_first: bool) -> float:
    if (clock := _CLOCK.fullmatch(text)) and (clock[2] or clock[4]):
        hours, minutes, rest = (abs(float(part or 0)) for part in clock.groups()[:3])
        if half_of_day := clock[4]:
            hours = hours % 12 + (12 if half_of_day.lower() == "p" else 0) if hours <= 12 else np.nan
        total = (3600 * hours + 60 * minutes + rest) * (-1 if text.startswith("-") else 1)
        return total / 60 if minutes_first and not (clock[3] or half_of_day) else total
    if _PYTHON_OR_ISO.fullmatch(text):
        with contextlib.suppress(ValueError):
            return float(pd.Timedelta(re.sub(r", (?=\d)", " +", text)) / pd.Timedelta(seconds=1))
    elif text[:1].isdigit() and not _NUMBER_AND_UNIT.sub("", text):
        parts = _NUMBER_AND_UNIT.findall(text)
        return sum(float(number) * SECONDS.get(time_unit(word) or "", np.nan) for number, word in parts)
    return np.nan


def seconds(texts: Sequence[str], minutes_first: bool = False) -> np.ndarray:
    """Return each duration, or time since midnight, in seconds, or NaN. `minutes_first` reads 3:45 as 225."""
    return np.array([_seconds(text, minutes_first) for text in texts], dtype=float)


def clock_unit(texts: Sequence[str]) -> str | None:
    """Return the unit of the 3 in 3:45. It is hours, unless 59:30 stands beside 1:02:10, as in race times."""
    clocks = [clock for text in texts if (clock := _CLOCK.fullmatch(text))]
    short = [abs(int(clock[1])) for clock in clocks if not clock[3]]
    if not short:
        return None
    return "minutes" if len(short) < len(clocks) and max(short) > 24 else "hours"
