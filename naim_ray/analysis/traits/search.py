"""The whole choice of traits, made once without each fold and once on all the training groups."""

from collections.abc import Mapping, Sequence

import numpy as np

from naim_ray.additive.inputs import Codes
from naim_ray.analysis.traits.candidates import Candidate, correlations, scores_of
from naim_ray.analysis.traits.dictionary import independent_components, two_valued
from naim_ray.analysis.traits.held_still import HeldStill
from naim_ray.analysis.traits.led import outcome_led
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.selection import Selection

_SOME_SIGNAL = 1.64
_LED_ROUNDS = 3
_NEAR, _NEAR_A_PHRASE, _CLEARLY_MORE = 0.5, 0.9, 1.05
"""A photo's whole effect is one trait if the outcome's direction correlates by this much with the nearest trait, or
with that trait if it is a phrase's, and alone removes this many times the loss that all its traits do."""
_THE_SAME, _AS_MUCH = 0.9, 0.97
"""The same two figures where the traits are all mere directions: the others then only correct the first."""


class Search:
    """`folds` [n] runs from 0 to `count`. The rows of that last fold, if there are any, take no part."""

    def __init__(
        self,
        held: HeldStill,
        codes: Codes,
        photos: Mapping[str, DistinctPhotos],
        folds: np.ndarray,
        count: int,
        seed: int,
    ) -> None:
        self._held, self._codes, self._photos = held, {term: codes[term] for term in photos}, photos
        self._known = folds < count
        self._seen = [self._known & (folds != fold) for fold in range(count + 1)]
        self._led = {
            term: outcome_led(held, own, np.asarray(codes[term]), self._seen, self._known)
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

    def _led_to(self, term: str, fold: int) -> list[Candidate]:
        """Two-valued traits that are too faint in the code to be found without the outcome."""
        start = self._own_scores(term, [self._led[term].by_fold[fold]])
        found: list[Candidate] = []
        known = [each for each in self._unsupervised if each.two_valued and each.term == term]
        for _ in range(_LED_ROUNDS):
            others = self._own_scores(term, known + found)
            if not (more := self._sharpened(term, start - others @ np.linalg.lstsq(others, start)[0])):
                break
            found += more
        return found

    @property
    def z(self) -> float:
        """The evidence, on unseen groups, that some photo column predicts the outcome."""
        return max(led.z for led in self._led.values())

    def is_promising(self) -> bool:
        """Whether it is worth reading the photos for words."""
        if self.z > _SOME_SIGNAL:
            return True
        scores = scores_of(self._unsupervised, self._codes)
        return bool(
            Selection(self._held, self._unsupervised, scores, self._held.beyond(scores), self._known).choose(
                1
            )
        )

    def _unseen_loss(self, by_fold: Sequence[Sequence[Candidate]]) -> float:
        return sum(
            self._held.unseen_loss(
                self._held.beyond(scores_of(chosen, self._codes)), seen, self._known & ~seen
            )
            for chosen, seen in zip(by_fold[:-1], self._seen, strict=False)
        )

    def _as_one(self, term: str, by_fold: list[list[Candidate]]) -> list[list[Candidate]]:
        """The same choices, or the outcome's direction in place of this term's, where those are pieces of it."""
        own, led = [each for each in by_fold[-1] if each.term == term], self._led[term].by_fold
        if not own:
            return by_fold
        near = np.abs(correlations(self._own_scores(term, own), self._own_scores(term, led[-1:])))[:, 0]
        if near.max() < (_NEAR_A_PHRASE if own[near.argmax()].phrase else _NEAR):
            return by_fold
        others = [[each for each in chosen if each.term != term] for chosen in by_fold]
        as_one = [
            [one, *rest] if len(rest) < len(all_) else rest
            for one, rest, all_ in zip(led, others, by_fold, strict=True)
        ]
        without, pieces, whole = map(self._unseen_loss, (others, by_fold, as_one))
        are_corrections = near.max() >= _THE_SAME and not any(each.phrase or each.two_valued for each in own)
        needed = _AS_MUCH if are_corrections else _CLEARLY_MORE
        return as_one if without - whole > needed * abs(without - pieces) else by_fold

    def choose(self, from_words: Sequence[Candidate], most: int) -> list[list[Candidate]]:
        """Without each fold, and last from all."""
        shared = [*from_words, *self._unsupervised]
        scores = scores_of(shared, self._codes)
        beyond, by_fold = self._held.beyond(scores), []
        for fold, seen in enumerate(self._seen):
            own = [each for term in self._photos for each in self._led_to(term, fold)]
            more = scores_of(own, self._codes)
            selection = Selection(
                self._held, shared + own, np.c_[scores, more], np.c_[beyond, self._held.beyond(more)], seen
            )
            by_fold.append(selection.choose(most))
        for term in self._photos:
            by_fold = self._as_one(term, by_fold)
        return by_fold
