"""The names that one column's photos support: as candidates, and for a score that was found without one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from naim_ray.analysis.traits.candidates import Candidate, Description, correlation, readout
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.words import Words
from naim_ray.data.tables.text import key
from naim_ray.stats.ridge import standardised

_LEAST_TO_NAME, _LEAST_FOR_LOW_END = 0.5, 0.3
"""The least correlation between a trait and a description's own scores: for its name, and for its other end."""
_LEAST_MEASURED = 0.85
"""Two kinds of photo are named for a measurement only at this correlation. Below it, the measurement is a side effect
of what sets them apart, as an emblem adds to the variety of colours."""
_LEAST_FOR_SYNONYM, _WORST_SYNONYMS_RANK, _MOST_SYNONYMS = 0.75, 10, 3
"""A synonym's own scores correlate by this much with the name's, and it has this rank on nine in ten top photos."""


@dataclass(frozen=True)
class Named:
    trait: Candidate
    name: str | None = None
    ends: tuple[str | None, str | None] = (None, None)
    """The words for the trait's low and its high end, where any fit."""
    synonyms: Sequence[str] = ()


class Names:
    def __init__(self, photos: DistinctPhotos, measured: Sequence[Description], words: Words | None) -> None:
        self._photos, self._words = photos, words
        # A phrase that is the name of a measurement stands for that measurement.
        self._by_key = {key(each.text): each for each in (*(words.descriptions if words else ()), *measured)}
        self.descriptions = list(self._by_key.values())
        self._usable = [each for each in self.descriptions if each.may_name]

    def description_of(self, phrase: str) -> Description | None:
        return self._by_key.get(key(phrase))

    def candidate(self, description: Description) -> Candidate:
        weights = standardised(description.probe[:, None], self._photos.codes)[:, 0]
        return Candidate(self._photos.term, weights, description=description)

    def candidates(self) -> list[Candidate]:
        """Return a candidate for each description that may name a trait.

        A measurement also gets one whose score is highest at both ends, as its best value may lie in the middle.
        """
        found, codes = list(map(self.candidate, self._usable)), self._photos.codes
        measured = [each for each in found if each.description and each.description.ends]
        return found + [each.with_curve(np.square(each.knots(codes)), codes) for each in measured]

    def _matches(self, trait: Candidate, least: float, among: Sequence[Description]) -> list[Description]:
        """Return the descriptions that correlate with the trait and fit its top photos, the best first."""
        codes, merits = self._photos.codes, {}
        scores, linear = readout([trait])(codes)[:, 0], trait.linear(codes)
        for each in among:
            alike = correlation(scores[: len(each.own)], each.own)
            if each.ends:
                fits = alike >= _LEAST_MEASURED
            else:
                fits = (
                    alike >= least
                    and self._words is not None
                    and self._words.fits(each.text, linear[: len(each.own)])
                )
            if fits:
                merits[each] = alike * each.preference
        return sorted(merits, key=lambda each: -merits[each])

    def described(self, kind: Candidate) -> Candidate:
        """Give a two-valued candidate its best description, if any fits. Reverse it if that is of its absence."""
        found = [
            replace(signed, description=each)
            for signed in (kind, kind.reversed())
            for each in self._matches(signed, _LEAST_TO_NAME, self._usable)[:1]
        ]
        return max(found, key=self.strength, default=kind)

    def strength(self, trait: Candidate) -> float:
        """Return how well the trait's description fits it, or 0 if it has none."""
        if (own := trait.description) is None:
            return 0.0
        return (
            correlation(readout([trait])(self._photos.codes[: len(own.own)])[:, 0], own.own) * own.preference
        )

    def _synonyms(self, trait: Candidate, name: Description, phrases: Sequence[Description]) -> list[str]:
        assert self._words is not None
        score = trait.linear(self._photos.codes[: len(name.own)])
        return [
            each.text
            for each in self._matches(trait, _LEAST_TO_NAME, phrases)
            if correlation(each.own, name.own) >= _LEAST_FOR_SYNONYM
            and np.quantile(self._words.ranks(each.text, score), 0.9) <= _WORST_SYNONYMS_RANK
        ][:_MOST_SYNONYMS]

    def named(self, trait: Candidate) -> Named:
        """Return the trait with its name, and with words for both of its ends."""
        if (own := trait.description) is None:
            return Named(trait)
        if own.ends and not trait.two_valued:
            return Named(trait, own.text, own.ends)
        if own.ends:  # two kinds of photo are named for the rarer
            is_rarer = readout([trait])(self._photos.codes).mean() <= 0.5
            low, high = own.ends if is_rarer else own.ends[::-1]
            return Named(trait if is_rarer else trait.reversed(), high, (low, high))
        line, phrases = replace(trait, curve=None), [e for e in self._usable if not e.ends and e is not own]
        opposite = next((e.text for e in self._matches(line.reversed(), _LEAST_FOR_LOW_END, phrases)), None)
        return Named(trait, own.text, (opposite, own.text), self._synonyms(line, own, phrases))
