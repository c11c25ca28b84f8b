"""Finds which of a model's levels a cell means, after a program or a spreadsheet has respelled it."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from naim_ray.data.tables import durations
from naim_ray.data.tables.dates import Dates
from naim_ray.data.tables.spellings import BOOLEANS
from naim_ray.data.tables.text import key, tidy

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+|\d+,\d\d?)(?:[eE][-+]?\d+)?")


def as_number(text: str) -> float | None:
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def _is_respelled(text: str, level: str) -> bool:
    """Return whether one of two equal numbers is written as a program would write it.

    Only then are they one level: 01.1 and 01.10 are two codes.
    """
    numbers = {each: as_number(each) for each in (text, level)}
    return any(number is None or tidy(number) == tidy(each) for each, number in numbers.items())


class Levels:
    """Matches texts to levels, first regardless of spaces and case, and then by value: 1 finds 01, True finds yes."""

    def __init__(self, levels: tuple[str, ...], verbatim: bool) -> None:
        self.levels = levels
        self._by_key = {key(level): index for index, level in enumerate(levels)}
        self._by_spelling = {level: index for index, level in enumerate(levels)}
        self._verbatim = verbatim or len(self._by_key) < len(levels)

    @cached_property
    def _truths(self) -> dict[str, float]:
        """The words for true and false, if the levels hold both and little else. Otherwise F may mean female."""
        words = BOOLEANS | {"1": 1.0, "0": 0.0}
        return words if len(self.levels) <= 3 and {0, 1} <= {words.get(k) for k in self._by_key} else {}

    @cached_property
    def _date_order(self) -> str | None:
        return Dates(self.levels).proven

    def _values(self, texts: Sequence[str]) -> list[Hashable]:
        values: list[Hashable] = []
        dates = Dates(texts)
        days = dates.values[self._date_order or "dmy"]
        days = days if self._date_order else np.where(dates.ambiguous, np.nan, days)
        for text, day, span in zip(texts, days, durations.seconds(texts), strict=True):
            number = self._truths.get(key(text), as_number(text))
            if np.isfinite(day):
                values.append(("date", day))
            elif number is not None:  # a fraction may have passed through float32
                values.append(float(f"{number:.7g}") if number % 1 else number)
            else:
                values.append(("duration", span) if np.isfinite(span) else None)
        return values

    @cached_property
    def _by_value(self) -> dict[Hashable, list[int]]:
        found = defaultdict(list)
        for index, value in enumerate(self._values(self.levels)):
            if value is not None:
                found[value].append(index)
        return dict(found)

    def find(self, spellings: Sequence[str]) -> list[int | None]:
        """Return each text's index among the levels, or None unless exactly one level fits."""
        if self._verbatim:
            return [self._by_spelling.get(text) for text in spellings]
        found = [self._by_key.get(key(text)) for text in spellings]
        others = [position for position, index in enumerate(found) if index is None and spellings[position]]
        if others and self._by_value:
            for position, value in zip(others, self._values([spellings[p] for p in others]), strict=True):
                fitting = self._by_value.get(value, [])
                if len(fitting) == 1 and _is_respelled(spellings[position], self.levels[fitting[0]]):
                    found[position] = fitting[0]
        return found

    def equal_as_numbers(self, spellings: Sequence[str]) -> list[str]:
        """Return the levels that equal one of these stored numbers, for the first number that several equal."""
        fitting = (self._by_value.get(value, []) for value in self._values(spellings))
        return [self.levels[index] for index in next((each for each in fitting if len(each) > 1), [])]


@lru_cache(maxsize=1024)
def matcher(levels: tuple[str, ...], verbatim: bool = False) -> Levels:
    return Levels(levels, verbatim)
