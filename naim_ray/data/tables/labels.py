"""Reads a column as labels, and decides which spellings are one label written carelessly, and which are several."""

import re
from collections import Counter, defaultdict
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from naim_ray.data.tables.levels import as_number, matcher
from naim_ray.data.tables.text import key, spelling

_COMMON = 10
_REPEATED = 3
_FEW_CODES = 100
_ROUNDED_ID = re.compile(r"\d(\.\d+)?e\+(1[1-9]|[2-9]\d)", re.IGNORECASE)


def _are_symbols(alike: Counter[str]) -> bool:
    """Return whether these spellings are short and each is common. Case then carries meaning, as in mW and MW."""
    common = [text for text, count in alike.items() if count >= max(_COMMON, alike.total() / 20)]
    return len(common) > 1 and all(len(text) <= 2 for text in common)


def may_be_codes(texts: pd.Series) -> bool:
    """Return whether `Labels.number_codes` could find anything. This is far faster on a column of measurements."""
    cells = pa.array(texts)
    if len(pc.unique(cells[: 10 * _FEW_CODES])) > _FEW_CODES:
        cells = cells.filter(pc.less(cells, "0:"))  # a leading zero or space sorts first
        return bool(pc.any(pc.match_substring_regex(cells, r"^\s*0\d")).as_py())
    distinct = pc.unique(cells)
    zeros = r"^\s*0\d" if len(distinct) > _FEW_CODES else r"^\s*0\d|\.\d*0\s*$|\d[eE]"
    return bool(pc.any(pc.match_substring_regex(distinct, zeros)).as_py())


class Labels:
    """The labels of one column.

    `index` gives each row's place among the distinct `values`, and `texts` are those values tidied, followed by "".
    `verbatim` says whether spellings that differ in case or zeros are distinct; with None, the cells decide.
    """

    def __init__(
        self, series: pd.Series, index: np.ndarray, values: list, texts: list[str], verbatim: bool | None
    ) -> None:
        self._series, self._index, self._texts, self._verbatim = series, index, texts, verbatim
        self._counts: list[int] = np.bincount(index % len(texts), minlength=len(texts)).tolist()
        pairs = zip(values, texts, strict=False)
        self._spellings = [
            *(spelling(v) if v is not text and text[-1:].isdigit() else text for v, text in pairs),
            "",
        ]

    @cached_property
    def _keys(self) -> list[str]:
        return [text.lower() if text.isascii() else key(text) for text in self._texts]  # faster than `key`

    @cached_property
    def _categories(self) -> pd.Categorical | None:
        """An empty array of the column's categories, if pandas or Arrow stores it as categorical."""
        dtype = self._series.dtype
        if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
            return pa.array(self._series).to_pandas().array[:0]
        return self._series.array[:0] if isinstance(dtype, pd.CategoricalDtype) else None

    @cached_property
    def lookalikes(self) -> list[Counter[str]]:
        """The sets of spellings that share a key, each with its count of rows. The largest set comes first."""
        shared = Counter(self._keys)
        by_key: dict[str, Counter[str]] = defaultdict(Counter)
        for name, text, count in zip(self._keys, self._spellings, self._counts, strict=True):
            if shared[name] > 1:
                by_key[name][text] += count
        return sorted((each for each in by_key.values() if len(each) > 1), key=Counter.total, reverse=True)

    @property
    def is_declared(self) -> bool:
        """Whether the user has said which labels are distinct, in the settings or with a categorical type."""
        return self._verbatim is not None or self._categories is not None

    @cached_property
    def is_verbatim(self) -> bool:
        """Whether there are lookalikes, and they are distinct labels."""
        if self._verbatim is False or not self.lookalikes:
            return False
        return self.is_declared or all(map(_are_symbols, self.lookalikes))

    @property
    def is_ordered(self) -> bool:
        return self._categories is not None and bool(self._categories.ordered)

    def keys(self) -> np.ndarray:
        """Return each row's label in a form that is equal within one category, with "" where missing."""
        return np.asarray(np.array(self._spellings if self.is_verbatim else self._keys, object)[self._index])

    def counts(self) -> Counter[str]:
        """Return the number of rows with each label of `keys`, leaving out the missing ones."""
        counts: Counter[str] = Counter()
        names = self._spellings if self.is_verbatim else self._keys
        for name, count in zip(names, self._counts, strict=True):
            if name:
                counts[name] = counts.get(name, 0) + count
        return counts

    def levels(self) -> tuple[str, ...]:
        """Return the distinct categories in order, each in its commonest spelling."""
        texts, names = (self._spellings, self._spellings) if self.is_verbatim else (self._texts, self._keys)
        shown: dict[str, str] = {}
        for _, text, name in sorted(zip((-count for count in self._counts), texts, names, strict=True)):
            shown.setdefault(name, text)
        shown.pop("")
        if self._categories is not None and self.is_ordered:
            declared = map(spelling if self.is_verbatim else key, self._categories.categories)
            order = [name for name in dict.fromkeys(declared) if name in shown]
        else:
            order = sorted(shown, key=int if all(n.removeprefix("-").isdecimal() for n in shown) else str)
        return tuple(shown[name] for name in order)

    def indices(self, levels: tuple[str, ...], unseen: float, verbatim: bool = False) -> np.ndarray:
        """Return each row's index into `levels`, with NaN where missing and `unseen` for any other category."""
        found = zip(self._spellings, matcher(levels, verbatim).find(self._spellings), strict=True)
        values = [np.nan if not text else unseen if index is None else index for text, index in found]
        return np.asarray(np.array(values, dtype=float)[self._index])

    def nulls(self) -> np.ndarray:
        """Mark the rows that hold no value at all, not even an empty text."""
        return np.asarray(self._index < 0)

    def among(self, texts: frozenset[str]) -> np.ndarray:
        """Mark the rows that hold one of these texts."""
        return np.asarray(np.array([text in texts for text in self._texts])[self._index])

    def rounded_id(self) -> str | None:
        """Return a label such as 1.23457E+18, which is an id that lost its last digits, if there is one."""
        return next(filter(_ROUNDED_ID.fullmatch, self._texts), None)

    def confusable(self, levels: tuple[str, ...]) -> list[str]:
        """Return levels such as 1.1 and 1.10 that these cells cannot tell apart, being stored as numbers."""
        if not pd.api.types.is_numeric_dtype(self._series):
            return []
        # A long integer has kept its digits, although it equals its neighbours as a float.
        return matcher(levels).equal_as_numbers([t for t in self._texts if not (t.isdecimal() and t[15:])])

    def with_more_zeros(self, levels: tuple[str, ...]) -> tuple[str, str] | None:
        """Return a text such as 1.10 and the level 1.1 that it is read as, although it may be a code of its own."""
        texts = [text for text in self._texts if text.endswith("0") and "." in text]
        found = zip(texts, matcher(levels).find(texts), strict=True)
        return next(((t, levels[i]) for t, i in found if i is not None and levels[i] == t.rstrip("0")), None)

    @cached_property
    def number_codes(self) -> tuple[list[str], bool]:
        """Some spellings, such as 1.1 and 1.10, that would become one number, and whether they seem to be codes.

        They seem so if the column has few numbers and most have one spelling, because measurements that two programs
        wrote differ throughout. A column of many numbers is searched only if it has leading zeros.
        """
        repeated = {text for text, n in zip(self._spellings, self._counts, strict=True) if n >= _REPEATED}
        padded = any(text.startswith("0") and text[1:2].isdigit() for text in repeated)
        if len(self._texts) > _FEW_CODES and not padded:
            return [], False
        by_value = defaultdict(list)
        for text in sorted(repeated):
            if "," not in text and (number := as_number(text)) is not None:
                by_value[number].append(text)
        sets = [each for each in by_value.values() if len(each) > 1]
        clashes = [each for each in sets if len({key(text) for text in each}) > 1]
        if not clashes:
            return [], False
        return clashes[0], len(self._texts) <= _FEW_CODES and len(sets) <= max(1, len(by_value) // 2)
