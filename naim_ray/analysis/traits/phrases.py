"""The phrases that may name a trait: the built-in vocabulary, and the user's."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from naim_ray.bundle.traits import REST
from naim_ray.data.tables.text import key, spelling, to_text
from naim_ray.encoders.phrase_codes import phrase_codes
from naim_ray.errors import InputError
from naim_ray.io import storage

MOST_PHRASES, MOST_CHARACTERS = 2000, 200
VECTORS = Path(__file__).with_name("vocabulary.npz")
"""The built-in phrases as the default SigLIP encodes them."""
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _lines(text: str) -> dict[int, str]:
    """Return the lines that are neither empty nor comments, by their numbers."""
    lines = enumerate(map(spelling, text.splitlines()), 1)
    return {number: line for number, line in lines if line and not line.startswith("#")}


def vocabulary() -> list[str]:
    return list(_lines(VECTORS.with_suffix(".txt").read_text("utf-8")).values())


def vectors_of(source: str, phrases: Sequence[str]) -> np.ndarray:
    """Return the phrases' unit vectors [phrases, d] by the SigLIP model `source`."""
    with np.load(VECTORS) as stored:
        known = (
            dict(zip(stored["phrases"], stored["vectors"], strict=True)) if stored["source"] == source else {}
        )
    if others := [phrase for phrase in phrases if phrase not in known]:
        known |= dict(zip(others, phrase_codes(source, others), strict=True))
    return np.array([known[phrase] for phrase in phrases], np.float32)


def read_phrases(path: str) -> list[str]:
    if not storage.info(path).is_file:
        raise InputError(f"There is no file of phrases at {path}.")
    if storage.info(path).size > 4 * MOST_PHRASES * MOST_CHARACTERS:
        raise InputError(f"{path} is too large for a list of at most {MOST_PHRASES:,} phrases.")
    phrases = {}
    for number, line in _lines(to_text(storage.read_bytes(path))).items():
        if len(line) > MOST_CHARACTERS or _CONTROL.search(line):
            raise InputError(
                f"{path}, line {number}: a phrase is plain text of at most {MOST_CHARACTERS} characters. "
                "Save the file as text, with one phrase on each line."
            )
        if key(line) == REST:
            raise InputError(
                f'{path}, line {number}: "{REST}" names what no trait explains. Use other words.'
            )
        phrases[number] = line[1:-1] if line[0] == line[-1] == '"' else line  # a spreadsheet quotes a comma
    if not 0 < len(phrases) <= MOST_PHRASES:
        raise InputError(
            f"{path} holds {len(phrases):,} phrases. Give 1 to {MOST_PHRASES:,}, one on each line."
        )
    return distinct(list(phrases.values()))


def distinct(phrases: list[str]) -> list[str]:
    first: dict[str, str] = {}
    for phrase in phrases:
        first.setdefault(key(phrase), phrase)
    return list(first.values())
