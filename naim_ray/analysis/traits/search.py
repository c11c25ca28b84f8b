"""The search for traits, which is run once without each fold and once on all the training groups."""

from collections.abc import Mapping, Sequence

import numpy as np

from naim_ray.additive.inputs import Codes
from naim_ray.analysis.traits.candidates import Candidate, correlations, scores_of
from naim_ray.analysis.traits.dictionary import independent_components, two_valued
from naim_ray.analysis.traits.partialling import PartiallingOut
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.selection import Selection
from naim_ray.analysis.traits.supervised import supervised_direction

_SOME_SIGNAL = 1.64
"""The z statistic of a one-sided test at the 5 % level."""
_SUPERVISED_ROUNDS = 3
_NEAR, _NEAR_A_PHRASE, _CLEARLY_MORE = 0.5, 0.9, 1.05
"""The supervised direction replaces a term's traits if it correlates with the nearest of them by `_NEAR` (or by
`_NEAR_A_PHRASE`, if that one is a phrase's), and removes `_CLEARLY_MORE` times the loss that they remove together."""
_THE_SAME, _AS_MUCH = 0.9, 0.97
"""If no trait is a phrase's or two-valued, and the nearest correlates by `_THE_SAME`, then the others only correct
that one. The supervised direction then has to remove just `_AS_MUCH` times their loss."""


class Search:
    """Selects traits among candidates from the codes, from the outcome and from phrases.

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
        self._supervised = {
            term: supervised_direction(controls, own, np.asarray(codes[term]), self._train_masks, self._train)
            for term, own in photos.items()
        }
        self._unsupervised = []
        for term, own in photos.items():
            components = independent_components(term, own.ridge, own.codes, seed)
            self._unsupervised += components + self._sharpened(term, self._own_scores(term, components))

    def _own_scores(self, term: str, candidates: Sequence[Candidate]) -> np.ndarray:
        return scores_of(candidates, {term: self._photos[term].codes})

    def _sharpened(self, term: str, starts: np.ndarray) -> list[Candidate]:
        return two_valued(term, self._photos[term].ridge, self._photos[term].codes, starts)

    def _supervised_two_valued(self, term: str, fold: int) -> list[Candidate]:
        """Return two-valued traits whose signal in the code is too weak to be found without the outcome."""
        start = self._own_scores(term, [self._supervised[term].by_fold[fold]])
        found: list[Candidate] = []
        earlier = [each for each in self._unsupervised if each.two_valued and each.term == term]
        for _ in range(_SUPERVISED_ROUNDS):
            others = self._own_scores(term, earlier + found)
            if not (more := self._sharpened(term, start - others @ np.linalg.lstsq(others, start)[0])):
                break
            found += more
        return found

    @property
    def z(self) -> float:
        """The largest z statistic, on held-out groups, of the tests that a photo column predicts the outcome."""
        return max(supervised.z for supervised in self._supervised.values())

    def is_promising(self) -> bool:
        """Return whether the photos show enough signal to justify scoring them against phrases, which is slow."""
        if self.z > _SOME_SIGNAL:
            return True
        scores = scores_of(self._unsupervised, self._codes)
        residuals = self._controls.residualise(scores)
        return bool(Selection(self._controls, self._unsupervised, scores, residuals, self._train).choose(1))

    def _held_out_loss(self, by_fold: Sequence[Sequence[Candidate]]) -> float:
        return sum(
            self._controls.held_out_loss(
                self._controls.residualise(scores_of(chosen, self._codes)), train, self._train & ~train
            )
            for chosen, train in zip(by_fold[:-1], self._train_masks, strict=False)
        )

    def _as_one(self, term: str, by_fold: list[list[Candidate]]) -> list[list[Candidate]]:
        """Replace a term's traits by its supervised direction in every fold, if they are only pieces of it."""
        own, supervised = [each for each in by_fold[-1] if each.term == term], self._supervised[term].by_fold
        if not own:
            return by_fold
        direction = self._own_scores(term, supervised[-1:])
        near = np.abs(correlations(self._own_scores(term, own), direction))[:, 0]
        if near.max() < (_NEAR_A_PHRASE if own[near.argmax()].phrase else _NEAR):
            return by_fold
        others = [[each for each in chosen if each.term != term] for chosen in by_fold]
        as_one = [
            [one, *rest] if len(rest) < len(chosen) else rest
            for one, rest, chosen in zip(supervised, others, by_fold, strict=True)
        ]
        without, pieces, whole = map(self._held_out_loss, (others, by_fold, as_one))
        are_corrections = near.max() >= _THE_SAME and not any(each.phrase or each.two_valued for each in own)
        needed = _AS_MUCH if are_corrections else _CLEARLY_MORE
        return as_one if without - whole > needed * abs(without - pieces) else by_fold

    def choose(self, from_words: Sequence[Candidate], most: int) -> list[list[Candidate]]:
        """Return the traits that are selected without each fold, and last those selected on all training rows."""
        shared = [*from_words, *self._unsupervised]
        scores = scores_of(shared, self._codes)
        residuals, by_fold = self._controls.residualise(scores), []
        for fold, train in enumerate(self._train_masks):
            own = [each for term in self._photos for each in self._supervised_two_valued(term, fold)]
            more = scores_of(own, self._codes)
            selection = Selection(
                self._controls,
                shared + own,
                np.c_[scores, more],
                np.c_[residuals, self._controls.residualise(more)],
                train,
            )
            by_fold.append(selection.choose(most))
        for term in self._photos:
            by_fold = self._as_one(term, by_fold)
        return by_fold
