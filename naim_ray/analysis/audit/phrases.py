"""Attributes that two phrases describe, and the files that hold the phrases and a person's answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from naim_ray.analysis.audit.checks import Checks, sampling_weights
from naim_ray.analysis.traits.phrases import MOST_CHARACTERS
from naim_ray.data.tables.text import key, spelling
from naim_ray.data.yaml_text import read_yaml
from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.settings import Settings

KIND, VERSION = "checks", 1
MOST_ATTRIBUTES = 50
Phrases = dict[str, tuple[str, str]]
"""For each attribute, the phrase for when it is present and the phrase for when it is absent."""
_EXAMPLE = "smiling: [a smiling person, a serious person]"


def phrases_of(given: Mapping[str, Any] | storage.PathLike) -> Phrases:
    """Read and check the phrases of a YAML file, or of a mapping with the same content."""
    where = "words" if isinstance(given, Mapping) else str(given)
    content = given if isinstance(given, Mapping) else read_yaml(where, "file of words")
    if not isinstance(content, Mapping) or not 0 < len(content) <= MOST_ATTRIBUTES:
        raise InputError(f"{where} must describe 1 to {MOST_ATTRIBUTES} attributes, like this: {_EXAMPLE}")
    found: Phrases = {}
    for name, pair in content.items():
        is_pair = isinstance(pair, list | tuple) and [isinstance(each, str) for each in pair] == [True, True]
        if not is_pair or not all(0 < len(spelling(each)) <= MOST_CHARACTERS for each in (str(name), *pair)):
            raise InputError(
                f'{where}: "{name}" needs two phrases of at most {MOST_CHARACTERS} characters, first for present '
                f"and then for absent, like this: {_EXAMPLE}. Put a phrase that holds a comma in quotes."
            )
        if key(pair[0]) == key(pair[1]):
            raise InputError(f'{where}: the two phrases of "{name}" are the same.')
        if key(str(name)) in map(key, found):
            raise InputError(f'{where} describes "{name}" twice.')
        found[spelling(str(name))] = spelling(pair[0]), spelling(pair[1])
    return found


@dataclass(frozen=True)
class Described:
    """What the phrases and the checks say of one attribute."""

    phrases: tuple[str, str]
    probe: np.ndarray
    """[d + 1]: the weights, and last the intercept, that give the phrases' score of a code."""
    checks: Checks

    def scores(self, codes: np.ndarray) -> np.ndarray:
        return np.asarray(codes @ self.probe[:-1] + self.probe[-1])


class SampledPhoto(Settings):
    """An entry of `checks.json`."""

    photo: str
    """The digest of its pixels, in hexadecimal."""
    row: int
    size: PositiveFloat
    draw: float
    answers: dict[str, bool | None] = {}  # noqa: RUF012 (pydantic copies it)
    """The person's answer by attribute. It is None where they could not tell."""


def read_answers(path: storage.PathLike) -> list[SampledPhoto]:
    record = manifest.read_record(path, KIND, VERSION)
    try:
        photos = {int(each.photo, 16) % 2**64: each for each in map(SampledPhoto.parse, record["photos"])}
    except (KeyError, TypeError, ValueError):
        raise InputError(f"The checks in {path} are damaged. Save them again from their page.") from None
    return list(photos.values())


def checks_of(photos: list[SampledPhoto], name: str) -> Checks:
    """Return the answers about one attribute."""
    digests, known = [], []
    for each in photos:
        answer = {key(asked): answer for asked, answer in each.answers.items()}.get(key(name))
        if answer is not None:
            digests.append(int(each.photo, 16) % 2**64)
            known.append((each.size, each.draw, answer))
    sizes, draws, labels = np.array(known, float).reshape(-1, 3).T
    return Checks(np.array(digests, np.uint64), labels, sampling_weights(sizes, draws))
