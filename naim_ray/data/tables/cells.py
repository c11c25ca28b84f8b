"""One column's cells: what kind they are, and their values as numbers, durations, dates, booleans or categories."""

import re
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from naim_ray.data.tables import plain, spellings, times
from naim_ray.data.tables.labels import Labels, may_be_codes
from naim_ray.data.tables.spellings import BOOLEANS, Amounts, Dates, Readings
from naim_ray.data.tables.text import key, tidy
from naim_ray.errors import InputError

Convention = Callable[[str], str | None]
"""Given "decimal" or "date_order", the convention that holds where a column itself proves none.

Given "point", it says whether 1.250 may be taken at face value: not in a file that is separated by
semicolons, as spreadsheets write them where the comma is the decimal mark.
"""

_MOSTLY = 0.8
_FEW = 10
_DIGIT = re.compile(r"\d")
_LONG_ID = 1e15


class Cells:
    """`where(position)` names a row for a message; `settings` holds conventions that the user has fixed.

    `verbatim` says whether spellings that differ in case are distinct labels; None leaves it to the cells.
    """

    def __init__(
        self,
        series: pd.Series,
        where: Callable[[int], str],
        missing: tuple[str, ...],
        settings: dict[str, str | None],
        convention: Convention,
        verbatim: bool | None = None,
    ) -> None:
        self.series, self.name, self._where = series, str(series.name), where
        self._missing = {key(each) for each in missing}
        self._settings, self._convention, self._verbatim = settings, convention, verbatim
        self.conventions_used: dict[str, str] = {}

    @cached_property
    def is_nested(self) -> bool:
        """Whether cells hold lists, records or pictures."""
        if isinstance(self.series.dtype, pd.ArrowDtype):
            return bool(pa.types.is_nested(self.series.dtype.pyarrow_dtype))
        return self.series.dtype == object and not all(map(types.is_hashable, self.series))

    @cached_property
    def _stored(self) -> tuple[np.ndarray, list]:
        """Each row's index into the distinct values; −1 for a null."""
        if self.is_nested:
            raise InputError(f'"{self.name}" holds lists or records. Leave it out with data.exclude.')
        index, values = pd.factorize(self.series)
        return index, values.tolist()

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, list[str]]:
        """Each row's index into the distinct tidy texts. The last text is "", which index −1 also finds."""
        index, values = self._stored
        if isinstance(self.series.dtype, pd.StringDtype) and len(values) > plain.HEAD:
            pairs = zip(values, plain.are_tidy(values).tolist(), strict=True)
            texts = [value if is_tidy else tidy(value) for value, is_tidy in pairs]
        else:
            texts = [tidy(value) for value in values]
        if self._missing:
            texts = ["" if key(text) in self._missing else text for text in texts]
        return index, [*texts, ""]

    @cached_property
    def labels(self) -> Labels:
        return Labels(self.series, *self._stored, self._distinct[1], self._verbatim)

    @cached_property
    def _counts(self) -> np.ndarray:
        index, texts = self._distinct
        return np.bincount(index % len(texts), minlength=len(texts))

    @cached_property
    def _present(self) -> np.ndarray:
        """Which distinct texts are more than a way to write "missing"."""
        return np.array([text != "" and text.lower() not in spellings.MISSING for text in self._distinct[1]])

    @cached_property
    def _plain_numbers(self) -> np.ndarray | None:
        """The values, if the column is stored as numbers or spelled as a program would spell them."""
        if types.is_complex_dtype(self.series):
            raise InputError(f'Complex data not supported: "{self.name}".')
        if isinstance(self.series.dtype, pd.PeriodDtype):  # a period's number, as Parquet stores it
            return np.where(self.series.isna(), np.nan, self.series.array.asi8)
        if self._missing:
            return None
        if types.is_numeric_dtype(self.series):
            return np.asarray(self.series.to_numpy(dtype=float, na_value=np.nan))
        if not isinstance(self.series.dtype, pd.StringDtype) or self._settings["decimal"] == ",":
            return None
        return plain.numbers(self.series)

    @cached_property
    def _plain_dates(self) -> np.ndarray | None:
        is_text = isinstance(self.series.dtype, pd.StringDtype)
        return plain.dates(self.series) if is_text and not self._missing else None

    def distinct_numbers(self) -> int:
        """A lower bound on the number of labels that costs little: 0 unless the cells are plain numbers."""
        values = self._plain_numbers
        return 0 if values is None else len(np.unique(values[~np.isnan(values)]))

    @cached_property
    def _amounts(self) -> Amounts:
        amounts = Amounts(self._distinct[1])
        if self.series.dtype == object:  # a cell that is stored as a number has no decimal mark to doubt
            for position, value in enumerate(self._stored[1]):
                if isinstance(value, Real | Decimal) and self._present[position]:
                    amounts.values["."][position] = amounts.values[","][position] = float(value)
        return amounts

    @cached_property
    def _dates(self) -> Dates:
        return Dates(self._distinct[1])

    def proven(self, setting: str) -> str | None:
        """The decimal mark or date order that this column's own texts prove."""
        if not types.is_string_dtype(self.series.dtype) or self.is_nested or self._plain_dates is not None:
            return None
        if self._plain_numbers is not None:
            fractions = setting == "decimal" and bool(np.any(self._plain_numbers % 1 > 0))
            return "." if fractions else None
        readings = self._amounts if setting == "decimal" else self._dates
        return readings.proven if self._share(readings.readable) > _MOSTLY else None

    def _share(self, chosen: np.ndarray) -> float:
        return float(self._counts[chosen & self._present].sum() / max(self._counts[self._present].sum(), 1))

    @cached_property
    def _share_with_digits(self) -> float:
        return self._share(np.array([_DIGIT.search(text) is not None for text in self._distinct[1]]))

    @property
    def _is_stored_as_dates(self) -> bool:
        return types.is_datetime64_any_dtype(self.series) or isinstance(self.series.dtype, pd.PeriodDtype)

    def kind(self) -> str:
        """ "numeric", "date", "boolean" or "categorical".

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
        if self._plain_dates is not None:
            return "date"
        texts = self._distinct[1]
        present = {text.lower() for text, there in zip(texts, self._present, strict=True) if there}
        if not present:
            return "numeric" if self.series.dtype.kind == "m" else "categorical"
        if present <= BOOLEANS.keys():
            spelled_out = present & {"true", "false", "t", "f"} or "none" not in map(key, texts)
            letters = {"t", "y"} <= present or {"f", "n"} <= present  # one-letter codes, which would merge
            # yes, no and None are three answers
            return "boolean" if spelled_out and not letters else "categorical"
        if self._share_with_digits <= _MOSTLY:
            return "categorical"
        if self._holds_durations:
            return "numeric"
        units = set(self._amounts.units) - {""}
        words = {unit.lower().rstrip("s") for unit in units if unit[-1].isalpha()}
        if self._mostly(self._amounts.readable) and (len(words) <= 1 or len(present) > _FEW * len(words)):
            return (
                "categorical" if self._holds_codes(self._amounts.values["."][self._stored[0]]) else "numeric"
            )
        dates = self._dates.readable
        return (
            "date" if dates[self._present].all() or self._mostly(dates & self._dates.plain) else "categorical"
        )

    def _mostly(self, readable: np.ndarray) -> bool:
        strays = int((self._present & ~readable).sum())
        many = readable.sum() > max(_FEW, 3 * strays)
        return not strays or bool(many and self._share(readable) > _MOSTLY)

    def _holds_codes(self, values: np.ndarray) -> bool:
        """Whether these numbers are labels: 1.1 beside 1.10, or ids that repeat and are too long for a float."""
        if not types.is_float_dtype(self.series) and are_long_ids(values):
            ids = [text for text, there in zip(self._distinct[1], self._present, strict=True) if there]
            round_numbers = all(text.endswith("000") for text in ids)  # such as times in nanoseconds
            return all(map(str.isdecimal, ids)) and not round_numbers and len(ids) <= len(values) / 2
        return self.number_codes[1]

    @cached_property
    def number_codes(self) -> tuple[list[str], bool]:
        """As `Labels.number_codes`, for a column of texts."""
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
        """Which distinct texts are durations or times of day."""
        in_time_units = np.array([bool(times.time_unit(word)) for word in self._amounts.units])
        return np.asarray(in_time_units | ~np.isnan(times.seconds(self._distinct[1])))

    @cached_property
    def _one_unit(self) -> str | None:
        """The word that every cell has after its number, as in "3 days"."""
        if self.series.dtype.kind == "m":
            return None
        words = {word.lower() for word in self._amounts.units[self._present]}
        return (words.pop() or None) if len({times.time_unit(word) for word in words}) == 1 else None

    @cached_property
    def _holds_durations(self) -> bool:
        if self.series.dtype.kind == "m":
            return True
        if self._plain_numbers is not None or not self._present.any():
            return False
        texts = [text for text, there in zip(self._distinct[1], self._present, strict=True) if there]
        letters = {text.lstrip("0123456789., ") for text in texts}
        doubtful = len(letters) == 1 and letters < set("mds")  # 5 m, 2d and 90s are seldom durations
        may_be = " " in texts[0] or not np.isnan(times.seconds(texts[:1])[0])  # saves a look at every text
        return may_be and not doubtful and bool(self._is_duration[self._present].all())

    def time_unit(self) -> str | None:
        """The unit that suits a column of durations or times of day; None for any other column."""
        if not self._holds_durations:
            return None
        if self._one_unit:
            return times.time_unit(self._one_unit)
        if self.series.dtype.kind != "m" and (unit := times.clock_unit(self._distinct[1])):
            return unit
        spans = np.abs(self.durations("seconds"))
        usual = np.median(spans[spans > 0]) if (spans > 0).any() else 0
        return next(
            (unit for unit in ("days", "hours", "minutes") if usual >= times.SECONDS[unit]), "seconds"
        )

    def stray_word(self) -> str | None:
        """The odd text in a column of categories that are nearly all numbers, periods or durations."""
        if self._share_with_digits <= 0.9:
            return None
        for readable in (self._amounts.readable, self._dates.readable, self._is_duration):
            strays = np.flatnonzero(self._present & ~readable)
            if len(strays) and self._share(readable) > 0.9:
                return self._distinct[1][strays[0]]
        return None

    def refuse(self, rows: np.ndarray, problem: str) -> None:
        """Raise for the first of the marked rows, if there is one."""
        if rows.any():
            position = int(np.argmax(rows))
            value = self.series.iloc[position]
            shown = "empty" if pd.isna(value) or not tidy(value) else f'"{tidy(value)[:60]}"'
            others = f" ({rows.sum():,} rows are affected.)" if rows.sum() > 1 else ""
            raise InputError(f'{self._where(position)}: "{self.name}" is {shown}, {problem}{others}')

    def _read(self, readings: Readings, setting: str, doubt: str, extra: dict[str, float]) -> np.ndarray:
        """The distinct texts' values under the convention that the settings, column or table settle."""
        index, texts = self._distinct
        convention = self._settings[setting] or readings.proven
        if convention is None and readings.ambiguous.any():
            convention = self._convention(setting)
            if convention is None and setting == "decimal" and not any("," in text for text in texts):
                convention = self._convention("point")
            if convention is None:
                self.refuse(readings.ambiguous[index], doubt)
        if convention:
            self.conventions_used[setting] = convention
        values = readings.values[convention or next(iter(readings.values))].copy()
        for position in np.flatnonzero(np.isnan(values) & self._present):
            values[position] = extra.get(texts[position].lower(), np.nan)
        return values

    def _rows(self, values: np.ndarray, problem: str) -> np.ndarray:
        index = self._distinct[0]
        self.refuse((np.isnan(values) & self._present)[index], problem)
        return np.asarray(values[index])

    def numbers(self) -> np.ndarray:
        """float64, NaN where missing. Durations that are not all in one unit count in days."""
        return self.durations("days") if self._holds_durations and not self._one_unit else self.amounts()

    def _distinct_amounts(self) -> np.ndarray:
        doubt = (
            "where the mark may be a decimal mark or may separate thousands. "
            "Set data.decimal=. or data.decimal=, to name the decimal mark."
        )
        return self._read(self._amounts, "decimal", doubt, BOOLEANS)

    def amounts(self) -> np.ndarray:
        """The numbers as they are written, less their currency or unit; NaN where missing."""
        values = self._plain_numbers
        if values is None:
            distinct = self._distinct_amounts()
            values = self._rows(
                distinct,
                "which is not a number like the others. Correct it, list it in data.missing_values, "
                "or list the column in data.categorical.",
            )
            self._refuse_mixed_units(distinct)
        self.refuse(np.isinf(values), "which is infinite. Correct it, or leave the cell empty.")
        return values

    def _refuse_mixed_units(self, values: np.ndarray) -> None:
        units = np.array([unit.lower().rstrip("s") for unit in self._amounts.units])
        named = pd.Series(self._counts).groupby(units).sum().drop("", errors="ignore")
        if len(named):
            usual = named.idxmax()
            odd = (units != usual) & ((units != "") | ((usual == "%") & (np.abs(values) > 1)))
            self.refuse(odd[self._distinct[0]], f'while other rows are in "{usual}". Use one unit.')

    def durations(self, unit: str) -> np.ndarray:
        """Durations, or times since midnight, in a unit of `times.SECONDS`. A bare number is in that unit."""
        if self.series.dtype.kind == "m":
            spans = pd.to_timedelta(self.series) / pd.Timedelta(seconds=times.SECONDS[unit])
            return np.asarray(spans.to_numpy(dtype=float, na_value=np.nan))
        if self._plain_numbers is not None:
            return self.amounts()
        units = [times.time_unit(word) if word else unit for word in self._amounts.units]
        factors = np.array([times.SECONDS.get(each or "", np.nan) for each in units]) / times.SECONDS[unit]
        values = self._distinct_amounts() * factors
        spans = times.seconds(self._distinct[1], minutes_first=unit == "minutes") / times.SECONDS[unit]
        problem = f"which is not a duration or a time like the others. Write it as 1:30:00, or in {unit}."
        return self._rows(np.where(np.isnan(values), spans, values), problem)

    def dates(self) -> np.ndarray:
        """Days since 1970-01-01, NaN where missing."""
        if self._is_stored_as_dates:
            return spellings.days(self.series)
        if self._plain_dates is not None and not self._settings["date_order"]:
            return self._plain_dates
        doubt = "where the day or the month may come first. Set data.date_order=dmy or data.date_order=mdy."
        values = self._read(self._dates, "date_order", doubt, {})
        return self._rows(values, "which is not a date like the others. Write it as 2026-03-04.")

    def booleans(self, words: dict[str, float] | None = None) -> np.ndarray:
        """0 or 1, NaN where missing."""
        known = words or BOOLEANS | {"1": 1.0, "0": 0.0}
        values = np.array([known.get(text.lower(), np.nan) for text in self._distinct[1]])
        return self._rows(values, "which is neither true nor false.")

    def keys(self) -> np.ndarray:
        return self.labels.keys()

    def levels(self) -> tuple[str, ...]:
        return self.labels.levels()

    def indices(self, levels: tuple[str, ...], unseen: float) -> np.ndarray:
        return self.labels.indices(levels, unseen)


def are_long_ids(values: np.ndarray) -> bool:
    if not (values > _LONG_ID).any() and not (values < -_LONG_ID).any():
        return False
    known = values[np.isfinite(values)]
    return bool(len(known) and np.mean(np.abs(known) > _LONG_ID) > 0.2 and np.all(known % 1 == 0))
