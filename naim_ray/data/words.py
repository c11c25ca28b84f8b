"""Turns a text into a sparse vector: TF-IDF of its words and phrases, beside TF-IDF of the words' pieces.

The pieces let "bikes", "ebike" and "bike" share an effect, and the phrases let "not clean" differ from "clean".
Both halves are sums over the text's words and phrases, so a linear effect splits exactly into a part for each.
A cell of tags is simpler: it has a 1 for each of its tags, and no pieces.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse

from naim_ray.data.pickled import PickledSettings
from naim_ray.data.word_breaking import STOP, first_version_words_of, tags_of, words_of
from naim_ray.data.word_counts import FEWEST_GROUPS, LONGEST_PHRASE, Corpus

_PIECE_SIZES = (3, 4)


def pieces_of(word: str) -> list[str]:
    """Return a word's character 3-grams and 4-grams."""
    if " " in word:  # a phrase, whose words have brought their pieces already
        return []
    padded = f" {word} "
    return [padded[at : at + size] for size in _PIECE_SIZES for at in range(len(padded) - size + 1)]


def _count_matrix(
    items: Iterable[Iterable[str]], index: dict[str, int], grow: bool = False
) -> sparse.csr_array:
    """Return how often each item holds each entry, [items, index]. With `grow`, new entries join the index."""
    places: list[int] = []
    ends = [0]
    for item in items:
        if grow:
            places += [index.setdefault(entry, len(index)) for entry in item]
        else:
            places += [place for entry in item if (place := index.get(entry)) is not None]
        ends.append(len(places))
    counts = sparse.csr_array((np.ones(len(places), np.float32), places, ends), (len(ends) - 1, len(index)))
    counts.sum_duplicates()
    return counts


class _Features(NamedTuple):
    words: list[str]
    frequencies: sparse.csr_array
    """The term frequencies [texts, words], as 1 + log count."""
    halves: list[tuple[sparse.csr_array, sparse.csr_array]]
    """The features of each word [words, width] and a diagonal scale for each text: of words, and then of pieces."""


class Vocabulary(PickledSettings):
    """A text block's features, each with the number of training texts that hold it. Feature 0 marks an empty text."""

    texts: int
    words: dict[str, int]
    """The words and phrases, or the tags. A phrase's words are joined by spaces."""
    pieces: dict[str, int]
    version: Literal[1, 2] = Field(default=1, exclude_if=lambda version: version == 1)
    """The way in which a text is split into words. A stored model keeps the way that it was fitted with."""
    fewest_groups: int = Field(default=0, exclude_if=lambda count: count == 0)
    """At least this many groups of rows hold each entry. It is 0 in a stored model that counted only rows."""
    separator: str | None = Field(default=None, exclude_if=lambda separator: separator is None)
    """The mark between the tags of a cell, in a column of tags."""

    @classmethod
    def of(
        cls, cells: Sequence[object], groups: np.ndarray | None = None, separator: str | None = None
    ) -> "Vocabulary":
        """Return the vocabulary of these training texts. Without `groups`, each row is a group of its own."""
        corpus = Corpus((tags_of(cell, separator) if separator else words_of(cell) for cell in cells), groups)
        words, pieces = corpus.common(corpus.words, corpus.by_text), {}
        if not separator:
            index: dict[str, int] = {}
            by_piece = corpus.by_text @ _count_matrix(map(pieces_of, corpus.words), index, grow=True)
            words, pieces = words | corpus.phrases(), corpus.common(list(index), by_piece)
        return cls(
            texts=len(cells),
            words=words,
            pieces=pieces,
            version=2,
            fewest_groups=FEWEST_GROUPS,
            separator=separator,
        )

    def _entries(self, cell: object) -> list[str]:
        """Return all of a cell's words or tags, and those of its phrases that are in the vocabulary."""
        if self.separator:
            return tags_of(cell, self.separator)
        if self.version == 1:
            return first_version_words_of(cell)
        words = words_of(cell)
        entries = [word for word in words if word != STOP]
        for length in range(2, LONGEST_PHRASE + 1):
            runs = zip(*(words[start:] for start in range(length)), strict=False)
            entries += filter(self.words.__contains__, map(" ".join, runs))
        return entries

    @cached_property
    def _tables(self) -> list[tuple[dict[str, int], sparse.csr_array]]:
        """The features' positions and smoothed inverse document frequencies, for words and then for pieces."""
        return [
            (
                {entry: place for place, entry in enumerate(counts)},
                _diagonal(1 + np.log((1 + self.texts) / (1 + np.array([*counts.values()], dtype=float)))),
            )
            for counts in (self.words, self.pieces)
        ]

    def _features(self, cells: Sequence[object]) -> _Features:
        words: dict[str, int] = {}
        frequencies = _count_matrix(map(self._entries, cells), words, grow=True)
        frequencies.data = 1 + np.log(frequencies.data)
        halves = []
        for (index, idf), entries in zip(self._tables, (zip(words), map(pieces_of, words)), strict=True):
            features, scale = _count_matrix(entries, index), np.ones(len(cells))
            if not self.separator:  # a tag is worth the same however many others stand beside it
                features = features @ idf
                squares = (frequencies @ features).power(2).sum(axis=1)
                scale = np.where(squares > 0, 2 * squares, np.inf) ** -0.5
            halves.append((features, _diagonal(scale)))
        return _Features(list(words), frequencies, halves)

    def encode(self, cells: Sequence[object]) -> sparse.csr_array:
        """Return float32 [texts, 1 + words + pieces]. A row has length 1, unless its text has nothing known."""
        _, frequencies, halves = self._features(cells)
        empty = sparse.csr_array((np.diff(frequencies.indptr) == 0)[:, None].astype(np.float32))
        parts = [scale @ (frequencies @ features) for features, scale in halves]
        return sparse.hstack([empty, *parts], format="csr").sorted_indices()

    def word_parts(self, cells: Sequence[object], weights: np.ndarray) -> pd.DataFrame:
        """Return `encode(cells) @ weights` split by word, as a frame with the columns `row`, `word` and `effect`."""
        words, frequencies, halves = self._features(cells)
        found = frequencies.tocoo()
        effect = np.zeros(found.nnz)
        for (features, scale), own in zip(halves, np.split(weights[1:], [len(self.words)]), strict=True):
            effect += found.data * scale.diagonal()[found.row] * (features @ own)[found.col]
        return pd.DataFrame({"row": found.row, "word": np.array(words, object)[found.col], "effect": effect})


def _diagonal(values: np.ndarray) -> sparse.csr_array:
    places = np.arange(len(values) + 1)
    return sparse.csr_array((values.astype(np.float32), places[:-1], places), (len(values),) * 2)
