"""Each trait's name, which must fit the photos that score highest on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from naim_ray.analysis.traits.candidates import Candidate, readout
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.words import Words

_COMMON = 0.25
"""A two-valued trait that this share of the photos have may be named for its absence."""
_MOST_SYNONYMS = 3


@dataclass(frozen=True)
class Named:
    trait: Candidate
    name: str | None
    synonyms: list[str]


def _may_turn(trait: Candidate, photos: DistinctPhotos) -> bool:
    return not trait.phrase and (not trait.two_valued or np.mean(readout([trait])(photos.codes)) >= _COMMON)


def name_traits(
    traits: Sequence[Candidate], photos: dict[str, DistinctPhotos], words: Words | None
) -> list[Named]:
    """A trait is turned round if only its low end has a name. One that no phrase fits has none."""
    found: list[Named] = []
    for trait in traits:
        own = [each for each in found if each.trait.term == trait.term]
        taken = {each.name for each in own} | {
            e.phrase for e in traits if e.term == trait.term and e is not trait
        }
        for turned in [trait, trait.reversed()][: 1 + _may_turn(trait, photos[trait.term])] if words else ():
            if words and (names := [name for name in words.names(turned) if name not in taken]):
                found.append(Named(turned, names[0], names[1:][:_MOST_SYNONYMS]))
                break
        else:
            found.append(Named(trait, None, []))
    return found
