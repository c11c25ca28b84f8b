"""Reads the cells of one column as numbers, durations, dates, booleans or categories, and guesses which they are."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cached_property
from itertools import compress
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from naim_ray.data.tables import durations, spellings
from naim_ray.data.tables.dates import Dates, days
from naim_ray.data.tables.labels import Labels, may_be_codes
from naim_ray.data.tables.spellings import BOOLEANS, Amounts, Readings
from naim_ray.data.tables.text import key, tidy
from naim_ray.errors import InputError

Convention = Callable[[str], str | None]
"""Given "decimal" or "date_order", it returns the convention to use where a column itself proves none.

Given "point", it returns "." if 1.250 may be taken at face value. That is not so in a file with semicolons, which
spreadsheets write where the comma is the decimal mark.
"""

_MOSTLY = 0.8
_FEW = 10
_DIGIT = re.compile(r"\d")
_LONG_ID = 1e15


class Cells:
    """The cells of one column. Each distinct value is parsed once, and the result is spread to its rows.

    `where(position)` names a row in a message, and `settings` holds the conventions that the user has fixed. `verbatim`
    says whether spellings that differ in case are distinct labels; with None, the cells decide.
    """

    def __init__(
        self,
        series: pd.Series,
        where: Callable[[int], str],
        missing: tuple[str, ...],
        settings: Mapping[str, str | None],
        convention: Convention,
        verbatim: bool | None = None,
    ) -> None:
        self.series, self.name, self._where = series, str(series.name), where
        self._missing = {key(each) for each in missing}
        self._settings, self._convention, self._verbatim = settings, convention, verbatim
        self.conventions_used: dict[str, str] = {}

    @cached_property
    def is_nested(self) -> bool:
        """Whether the cells hold lists, records or pictures."""
        if isinstance(self.series.dtype, pd.ArrowDtype):
            return bool(pa.types.is_nested(self.series.dtype.pyarrow_dtype))
        return self.series.dtype == object and not all(map(types.is_hashable, self.series))

    @cached_property
    def _stored(self) -> tuple[np.ndarray, list]:
        """Each row's index into the distinct values, which is −1 for a null, and those values."""
        if self.is_nested:
            raise InputError(f'"{self.name}" holds lists or records. Leave it out with data.exclude.')
        index, values = pd.factorize(self.series)
        return index, values.tolist()

    @property
    def _index(self) -> np.ndarray:
        return self._stored[0]

    @cached_property
    def _texts(self) -> list[str]:
        """The distinct values as tidy texts, followed by "", which the index −1 of a null selects."""
        texts = [tidy(value) for value in self._stored[1]]
        if self._missing:
            texts = ["" if key(text) in self._missing else text for text in texts]
        return [*texts, ""]

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.series, *self._stored, self._texts, self._verbatim)

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.bincount(self._index % len(self._texts), minlength=len(self._texts))

    @cached_property
    def _present(self) -> np.ndarray:
        """Marks the distinct texts that do not mean "missing"."""
        return np.array([text != "" and text.lower() not in spellings.MISSING for text in self._texts])

    @property
    def _present_texts(self) -> list[str]:
        return list(compress(self._texts, self._present))

    @cached_property
    def _plain_numbers(self) -> np.ndarray | None:
        """Each row's value if the column is stored as numbers or can be cast to them, and otherwise None."""
        dtype = self.series.dtype
        if dtype.kind == "c":
            raise InputError(f'Complex data not supported: "{self.name}".')
        if isinstance(dtype, pd.PeriodDtype):  # a period's number, as Parquet stores it
            return np.where(self.series.isna(), np.nan, self.series.array.asi8)
        if self._missing:
            return None
        if types.is_numeric_dtype(dtype):
            return np.asarray(self.series.to_numpy(dtype=float, na_value=np.nan))
        if not isinstance(dtype, pd.StringDtype) or self._settings["decimal"] == ",":
            return None
        return spellings.cast_to_numbers(self.series)

    @cached_property
    def _amounts(self) -> Amounts:
        amounts = Amounts(self._texts)
        if self.series.dtype == object:  # a cell that is stored as a number has no ambiguous decimal mark
            for position, value in enumerate(self._stored[1]):
                if isinstance(value, Real | Decimal) and self._present[position]:
                    amounts.values["."][position] = amounts.values[","][position] = float(value)
        return amounts

    @cached_property
    def _dates(self) -> Dates:
        return Dates(self._texts)

    def proven(self, setting: str) -> str | None:
        """Return the decimal mark or date order that this column's own texts prove, if they prove one."""
        if not types.is_string_dtype(self.series.dtype) or self.is_nested:
            return None
        if self._plain_numbers is not None:
            fractions = setting == "decimal" and bool(np.any(self._plain_numbers % 1 > 0))
            return "." if fractions else None
        readings = self._amounts if setting == "decimal" else self._dates
        return readings.proven if self._share(readings.readable) > _MOSTLY else None

    def _share(self, chosen: np.ndarray) -> float:
        """Return the share of the filled rows whose distinct text is marked in `chosen`."""
        return float(self._counts[chosen & self._present].sum() / max(self._counts[self._present].sum(), 1))

    @cached_property
    def _share_with_digits(self) -> float:
        return self._share(np.array([_DIGIT.search(text) is not None for text in self._texts]))

    @property
    def _is_stored_as_dates(self) -> bool:
        return types.is_datetime64_any_dtype(self.series) or isinstance(self.series.dtype, pd.PeriodDtype)

    def kind(self) -> str:
        """Return "numeric", "date", "boolean" or "categorical".

        Numbers or dates with a few stray words count as numbers or dates, so that reading them
        names the stray cell rather than making a category of every value.
        """
        if types.is_bool_dtype(self.series):
            return "boolean"
        if self._is_stored_as_dates:
            return "date"
        if isinstance(self.series.dtype, pd.CategoricalDtype) or self._verbatim:
            return "categorical"
        if self._plain_numbers is not None:
            return "categorical" if self._holds_codes(self._plain_numbers) else "numeric"
        present = {text.lower() for text in self._present_texts}
        if not present:
            return "numeric" if self.series.dtype.kind == "m" else "categorical"
        if present <= BOOLEANS.keys():
            # Yes, no and None are three answers, and the codes T and Y would merge into true.
            has_two_answers = present & {"true", "false", "t", "f"} or "none" not in map(key, self._texts)
            are_letter_codes = {"t", "y"} <= present or {"f", "n"} <= present
            return "boolean" if has_two_answers and not are_letter_codes else "categorical"
        if self._share_with_digits <= _MOSTLY:
            return "categorical"
        if self._holds_durations:
            return "numeric"
        units = set(self._amounts.units) - {""}
        words = {unit.lower().rstrip("s") for unit in units if unit[-1].isalpha()}
        if self._mostly(self._amounts.readable) and (len(words) <= 1 or len(present) > _FEW * len(words)):
            values = self._amounts.values["."][self._index]
            return "categorical" if self._holds_codes(values) else "numeric"
        dates = self._dates
        holds_dates = dates.readable[self._present].all() or self._mostly(dates.readable & dates.certain)
        return "date" if holds_dates else "categorical"

    def _mostly(self, readable: np.ndarray) -> bool:
        """Return whether the `readable` texts are all of the column, or all but a few strays among many."""
        strays = int((self._present & ~readable).sum())
        many = readable.sum() > max(_FEW, 3 * strays)
        return not strays or bool(many and self._share(readable) > _MOSTLY)

    def _holds_codes(self, values: np.ndarray) -> bool:
        """Return whether these numbers are labels: 1.1 beside 1.10, or repeated ids too long for a float."""
        if not types.is_float_dtype(self.series) and are_long_ids(values):
            ids = self._present_texts
            round_numbers = all(text.endswith("000") for text in ids)  # such as times in nanoseconds
            return all(map(str.isdecimal, ids)) and not round_numbers and len(ids) <= len(values) / 2
        return self.number_codes[1]

    @cached_property
    def number_codes(self) -> tuple[list[str], bool]:
        """The result of `Labels.number_codes` for a column of texts. Other columns have no such codes."""
        texts = self.series if types.infer_dtype(self.series) == "string" else None
        return self.labels.number_codes if texts is not None and may_be_codes(texts) else ([], False)

    @property
    def holds_per_cents(self) -> bool:
        return self.series.dtype.kind != "m" and self._plain_numbers is None and "%" in self._amounts.units

    @property
    def is_all_numbers(self) -> bool:
        return bool(self._amounts.readable[self._present].all())

    @cached_property
    def _is_duration(self) -> np.ndarray:
        return _are_durations(self._texts, self._amounts)

    @cached_property
    def _common_unit(self) -> str | None:
        """The word that every cell has after its number, as in "3 days", if there is one."""
        if self.series.dtype.kind == "m":
            return None
        words = {word.lower() for word in self._amounts.units[self._present]}
        return (words.pop() or None) if len({durations.time_unit(word) for word in words}) == 1 else None

    @cached_property
    def _holds_durations(self) -> bool:
        if self.series.dtype.kind == "m":
            return True
        if self._plain_numbers is not None or not self._present.any():
            return False
        texts = self._present_texts
        letters = {text.lstrip("0123456789., ") for text in texts}
        doubtful = len(letters) == 1 and letters < set("mds")  # 5 m, 2d and 90s are seldom durations
        if doubtful or not _are_durations(texts[:1], Amounts(texts[:1]))[0]:  # one text settles most columns
            return False
        return bool(self._is_duration[self._present].all())

    def time_unit(self) -> str | None:
        """Return the unit that suits a column of durations or times of day, and None for any other column."""
        if not self._holds_durations:
            return None
        if self._common_unit:
            return durations.time_unit(self._common_unit)
        if self.series.dtype.kind != "m" and (unit := durations.clock_unit(self._texts)):
            return unit
        spans = np.abs(self.durations("seconds"))
        usual = np.median(spans[spans > 0]) if (spans > 0).any() else 0
        filled = (unit for unit in ("days", "hours", "minutes") if usual >= durations.SECONDS[unit])
        return next(filled, "seconds")

    def stray_word(self) -> str | None:
        """Return a text that keeps the column from being read as numbers, dates or durations, if over 90 % are."""
        if self._share_with_digits <= 0.9:
            return None
        for readable in (self._amounts.readable, self._dates.readable, self._is_duration):
            strays = np.flatnonzero(self._present & ~readable)
            if len(strays) and self._share(readable) > 0.9:
                return self._texts[strays[0]]
        return None

    def refuse(self, rows: np.ndarray, problem: str) -> None:
        """Raise an `InputError` that names the first of the marked rows, if any row is marked."""
        if rows.any():
            position = int(np.argmax(rows))
            value = self.series.iloc[position]
            shown = "empty" if pd.isna(value) or not tidy(value) else f'"{tidy(value)[:60]}"'
            others = f" ({rows.sum():,} rows are affected.)" if rows.sum() > 1 else ""
            raise InputError(f'{self._where(position)}: "{self.name}" is {shown}, {problem}{others}')

    def _read(self, readings: Readings, setting: str, ambiguity: str, words: dict[str, float]) -> np.ndarray:
        """Return the distinct texts' values under the convention that the settings, column or table settle.

        `ambiguity` is the message if none is settled, and `words` gives values to texts that cannot be parsed.
        """
        convention = self._settings[setting] or readings.proven
        if convention is None and readings.ambiguous.any():
            convention = self._convention(setting)
            if convention is None and setting == "decimal" and not any("," in text for text in self._texts):
                convention = self._convention("point")
            if convention is None:
                self.refuse(readings.ambiguous[self._index], ambiguity)
        if convention:
            self.conventions_used[setting] = convention
        values = readings.values[convention or next(iter(readings.values))].copy()
        for position in np.flatnonzero(np.isnan(values) & self._present):
            values[position] = words.get(self._texts[position].lower(), np.nan)
        return values

    def _by_row(self, values: np.ndarray, problem: str) -> np.ndarray:
        """Spread the distinct texts' values to their rows, and refuse a filled cell that has no value."""
        self.refuse((np.isnan(values) & self._present)[self._index], problem)
        return np.asarray(values[self._index])

    def numbers(self) -> np.ndarray:
        """Return float64 [rows], with NaN where missing. Durations in several units are counted in days."""
        return self.durations("days") if self._holds_durations and not self._common_unit else self.amounts()

    def _distinct_amounts(self) -> np.ndarray:
        ambiguity = (
            "where the mark may be a decimal mark or may separate thousands. "
            "Set data.decimal=. or data.decimal=, to name the decimal mark."
        )
        return self._read(self._amounts, "decimal", ambiguity, BOOLEANS)

    def amounts(self) -> np.ndarray:
        """Return the numbers as they are written, without their currency or unit, and with NaN where missing."""
        values = self._plain_numbers
        if values is None:
            distinct = self._distinct_amounts()
            values = self._by_row(
                distinct,
                "which is not a number like the others. Correct it, list it in data.missing_values, "
                "or list the column in data.categorical.",
            )
            self._refuse_mixed_units(distinct)
        self.refuse(np.isinf(values), "which is infinite. Correct it, or leave the cell empty.")
        return values

    def _refuse_mixed_units(self, values: np.ndarray) -> None:
        units = np.array([unit.lower().rstrip("s") for unit in self._amounts.units])
        if (units != "").any():
            rows_by_unit = pd.Series(self._counts).groupby(units).sum()
            usual = rows_by_unit.drop("", errors="ignore").idxmax()
            odd = (units != usual) & ((units != "") | ((usual == "%") & (np.abs(values) > 1)))
            self.refuse(odd[self._index], f'while other rows are in "{usual}". Use one unit.')

    def durations(self, unit: str) -> np.ndarray:
        """Return durations, or times since midnight, in the given unit. A bare number is taken to be in it."""
        if self.series.dtype.kind == "m":
            spans = pd.to_timedelta(self.series) / pd.Timedelta(seconds=durations.SECONDS[unit])
            return np.asarray(spans.to_numpy(dtype=float, na_value=np.nan))
        if self._plain_numbers is not None:
            return self.amounts()
        units = [durations.time_unit(word) if word else unit for word in self._amounts.units]
        factors = (
            np.array([durations.SECONDS.get(each or "", np.nan) for each in units]) / durations.SECONDS[unit]
        )
        values = self._distinct_amounts() * factors
        spans = durations.seconds(self._texts, minutes_first=unit == "minutes") / durations.SECONDS[unit]
        problem = f"which is not a duration or a time like the others. Write it as 1:30:00, or in {unit}."
        return self._by_row(np.where(np.isnan(values), spans, values), problem)

    def dates(self) -> np.ndarray:
        """Return days since 1970-01-01, with NaN where missing."""
        if self._is_stored_as_dates:
            return days(pd.Index(self.series))
        ambiguity = (
            "where the day or the month may come first. Set data.date_order=dmy or data.date_order=mdy."
        )
        values = self._read(self._dates, "date_order", ambiguity, {})
        return self._by_row(values, "which is not a date like the others. Write it as 2026-03-04.")

    def booleans(self, words: dict[str, float] | None = None) -> np.ndarray:
        """Return 0 or 1 for each row, with NaN where missing. `words` replaces the usual words for them."""
        known = words or BOOLEANS | {"1": 1.0, "0": 0.0}
        values = np.array([known.get(text.lower(), np.nan) for text in self._texts])
        return self._by_row(values, "which is neither true nor false.")

    def keys(self) -> np.ndarray:
        return self.labels.keys()

    def levels(self) -> tuple[str, ...]:
        return self.labels.levels()

    def indices(self, levels: tuple[str, ...], unseen: float) -> np.ndarray:
        return self.labels.indices(levels, unseen)


def _are_durations(texts: list[str], amounts: Amounts) -> np.ndarray:
    """Mark the texts that are durations or times of day. `amounts` is their reading as numbers."""
    in_time_units = np.array([bool(durations.time_unit(word)) for word in amounts.units])
    return np.asarray(in_time_units | ~np.isnan(durations.seconds(texts)))


def are_long_ids(values: np.ndarray) -> bool:
    """Return whether the values are whole numbers, of which over a fifth have more digits than a float holds."""
    if not (values > _LONG_ID).any() and not (values < -_LONG_ID).any():
        return False
    known = values[np.isfinite(values)]
    return bool(len(known) and np.mean(np.abs(known) > _LONG_ID) > 0.2 and np.all(known % 1 == 0))
