"""Finds the words, pieces and phrases of the training texts that are common enough for a model to hold."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from naim_ray.data.word_breaking import STOP

FEWEST_GROUPS = 5
"""An entry that fewer groups of rows hold, such as one host's phone number, stays out of the model."""
_STOCK_TEXT = 20  # copies
LONGEST_PHRASE = 3
MOST_ENTRIES = 30_000
"""A vocabulary keeps this many of the commonest words, and as many pieces and phrases."""
_LIFT, _STANDARD_ERRORS = 1.5, 3
"""A phrase must occur this many times as often as chance would have it, and by this clear a margin."""


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Return the matrix that counts how often each pair of a row and a column is given."""
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape)


def _counted_rows(texts: list[bytes], groups: np.ndarray) -> np.ndarray:
    """Return the rows whose texts count towards their groups' words.

    Where no rows share a group, a few copies of a text are probably one person's, so only the first counts. A stock
    text, which very many rows hold, counts in full.
    """
    if len(np.unique(groups)) < len(groups):
        return np.arange(len(groups))
    text = pd.Series(pd.factorize(np.array(texts, dtype=object))[0])
    return np.flatnonzero(~text.duplicated() | (text.groupby(text).transform("size") >= _STOCK_TEXT))


class Corpus:
    """The training texts as one run of word numbers, in which 0 is `STOP` and ends every text."""

    def __init__(self, texts: Iterable[Sequence[str]], groups: np.ndarray | None) -> None:
        index = {STOP: 0}
        runs = [np.array([*(index.setdefault(w, len(index)) for w in text), 0], np.int32) for text in texts]
        self.words = list(index)
        self._run = np.concatenate([np.zeros(0, np.int32), *runs])
        self._rows = np.repeat(np.arange(len(runs), dtype=np.int32), [len(run) for run in runs])
        owners = np.arange(len(runs)) if groups is None else pd.factorize(groups)[0]
        counted = _counted_rows([run[run > 0].tobytes() for run in runs], owners)
        self._by_group = incidence(owners[counted], counted, (len(runs), len(runs)))
        is_word = self._run > 0
        self.by_text = incidence(self._rows[is_word], self._run[is_word], (len(runs), len(index)))
        """How often each text holds each word, [texts, words]."""

    def _are_shared(self, by_text: sparse.csr_array) -> np.ndarray:
        held = np.bincount((self._by_group @ by_text).indices, minlength=by_text.shape[1])
        return held >= FEWEST_GROUPS

    def common(self, entries: Sequence[str], by_text: sparse.csr_array) -> dict[str, int]:
        """Return the entries that enough groups hold, each with its number of texts, the commonest first."""
        texts = np.bincount(by_text.indices, minlength=len(entries)).tolist()
        places = np.flatnonzero(self._are_shared(by_text)).tolist()
        shared = sorted((-texts[at], entries[at]) for at in places)
        return {entry: -count for count, entry in shared[:MOST_ENTRIES]}

    def _collocations(self) -> Iterator[tuple[list[str], sparse.csr_array]]:
        """Yield the phrases of each length, with their counts [texts, phrases].

        A phrase is a shorter phrase, or a word, and the word that follows it. Under chance, its count is
        Poisson with the mean count(shorter) × count(word) / words.
        """
        run, totals = self._run, np.bincount(self._run)
        starts = np.flatnonzero(run)
        shorter, names, words = run[starts].astype(np.int64), self.words, len(starts)
        for length in range(2, LONGEST_PHRASE + 1):
            following = run[starts + length - 1]
            keys, phrase, counts = np.unique(
                shorter * len(totals) + following, return_inverse=True, return_counts=True
            )
            heads, tails = np.divmod(keys, len(totals))
            chance = np.bincount(shorter)[heads] * (totals[tails] / words)
            is_kept = (tails > 0) & (counts >= FEWEST_GROUPS) & (counts >= _LIFT * chance)
            is_kept &= counts >= chance + _STANDARD_ERRORS * np.sqrt(chance)
            names = [
                f"{names[a]} {self.words[b]}" for a, b in zip(heads[is_kept], tails[is_kept], strict=True)
            ]
            starts, shorter = starts[is_kept[phrase]], (np.cumsum(is_kept) - 1)[phrase[is_kept[phrase]]]
            yield names, incidence(self._rows[starts], shorter, (self.by_text.shape[0], len(names)))

    def phrases(self) -> dict[str, int]:
        """Return the common phrases, such as "not clean", as `common` does."""
        names, counts = zip(*self._collocations(), strict=True)
        return self.common([name for each in names for name in each], sparse.hstack(counts, format="csr"))
