"""The search for traits, which is run once without each fold and once on all the training groups."""

from collections.abc import Mapping, Sequence

import numpy as np

from naim_ray.additive.inputs import Codes
from naim_ray.analysis.traits.candidates import Candidate, scores_of
from naim_ray.analysis.traits.dictionary import independent_components, two_valued
from naim_ray.analysis.traits.naming import Names
from naim_ray.analysis.traits.partialling import PartiallingOut
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.pool import Pool
from naim_ray.analysis.traits.selection import Selection
from naim_ray.analysis.traits.shaping import Shaper
from naim_ray.analysis.traits.supervised import supervised_direction

_SOME_SIGNAL = 1.64
"""The z statistic of a one-sided test at the 5 % level."""
_SUPERVISED_ROUNDS = 3


class Search:
    """Selects traits among named candidates, and among the distinct kinds into which the photos fall.

    `folds` [n] runs from 0 to `count`. Any rows of the fold `count` are test rows, and take no part.
    """

    def __init__(
        self,
        controls: PartiallingOut,
        codes: Codes,
        photos: Mapping[str, DistinctPhotos],
        folds: np.ndarray,
        count: int,
        seed: int,
    ) -> None:
        self._controls, self._codes, self._photos = controls, {term: codes[term] for term in photos}, photos
        self._train = folds < count
        self._train_masks = [self._train & (folds != fold) for fold in range(count + 1)]
        self.supervised = {
            term: supervised_direction(controls, own, np.asarray(codes[term]), self._train_masks, self._train)
            for term, own in photos.items()
        }
        self._kinds = []
        for term, own in photos.items():
            self._kinds += self._as_kinds(term, independent_components(own.ridge, seed))

    def _own_scores(self, term: str, candidates: Sequence[Candidate]) -> np.ndarray:
        return scores_of(candidates, {term: self._photos[term].codes})

    def _as_kinds(self, term: str, starts: np.ndarray) -> list[Candidate]:
        return two_valued(term, self._photos[term].ridge, self._photos[term].codes, starts)

    def _supervised_kinds(self, term: str, fold: int) -> list[Candidate]:
        """Return two-valued traits whose signal in the code is too weak to be found without the outcome."""
        start = self._own_scores(term, [self.supervised[term].by_fold[fold]])
        found: list[Candidate] = []
        earlier = [each for each in self._kinds if each.term == term]
        for _ in range(_SUPERVISED_ROUNDS):
            others = self._own_scores(term, earlier + found)
            if not (more := self._as_kinds(term, start - others @ np.linalg.lstsq(others, start)[0])):
                break
            found += more
        return found

    def _pool(
        self, names: Mapping[str, Names], named: Sequence[Candidate], kinds: Sequence[Candidate]
    ) -> Pool:
        candidates = [*named, *(names[each.term].described(each) for each in kinds)]
        return Pool.of(candidates, self._controls, self._codes, self._photos, names)

    def _shared_pool(self, names: Mapping[str, Names]) -> Pool:
        return self._pool(names, [each for own in names.values() for each in own.candidates()], self._kinds)

    def _select(self, shaper: Shaper, pool: Pool, rows: np.ndarray, most: int) -> list[Candidate]:
        whole_gain = sum(each.gain for each in self.supervised.values()) * rows.sum() / self._train.sum()
        return Selection(shaper, pool, rows, whole_gain, most).choose()

    def is_promising(self, names: Mapping[str, Names]) -> bool:
        """Return whether the photos show enough signal to justify scoring them against phrases, which is slow."""
        has_signal = any(each.z > _SOME_SIGNAL for each in self.supervised.values())
        shaper = Shaper(self._controls, self._codes, self._photos, names)
        return has_signal or bool(self._select(shaper, self._shared_pool(names), self._train, 1))

    def choose(self, names: Mapping[str, Names], most: int) -> list[list[Candidate]]:
        """Return the traits that are selected without each fold, and last those selected on all training rows."""
        shared, by_fold = self._shared_pool(names), []
        shaper = Shaper(self._controls, self._codes, self._photos, names)
        for fold, train in enumerate(self._train_masks):
            own = [each for term in self._photos for each in self._supervised_kinds(term, fold)]
            by_fold.append(self._select(shaper, shared + self._pool(names, [], own), train, most))
        return by_fold
