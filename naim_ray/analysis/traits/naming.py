"""Naming each trait with a phrase that fits the photos that score highest on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from naim_ray.analysis.traits.candidates import Candidate, readout
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.words import Words

_COMMON = 0.25
"""A two-valued trait may be named for its absence if at least this share of the photos have it."""
_MOST_SYNONYMS = 3


@dataclass(frozen=True)
class Named:
    trait: Candidate
    name: str | None
    synonyms: list[str]


def _may_reverse(trait: Candidate, photos: DistinctPhotos) -> bool:
    return not trait.phrase and (not trait.two_valued or np.mean(readout([trait])(photos.codes)) >= _COMMON)


def name_traits(
    traits: Sequence[Candidate], photos: dict[str, DistinctPhotos], words: Words | None
) -> list[Named]:
    """Name the traits.

    A trait's sign is reversed if only its low end has a name, and a trait that no phrase fits gets the name None.
    """
    found: list[Named] = []
    for trait in traits:
        taken = {each.name for each in found if each.trait.term == trait.term}
        taken |= {each.phrase for each in traits if each.term == trait.term and each is not trait}
        signs = [trait, trait.reversed()] if _may_reverse(trait, photos[trait.term]) else [trait]
        for signed in signs:
            if words and (names := [name for name in words.names(signed) if name not in taken]):
                found.append(Named(signed, names[0], names[1:][:_MOST_SYNONYMS]))
                break
        else:
            found.append(Named(trait, None, []))
    return found
