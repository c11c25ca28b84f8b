"""Selecting traits, names first, so that one cause becomes one trait.

A candidate that adds to the chosen traits may be a new cause, or another view of a chosen one. Two views of one cause
correlate with each other by about the product of their correlations with the photos' whole effect, or by more. Two
causes correlate by much less than that product. The selection begins with the largest of the best sets of names in
which all are distinct causes. Other views then sharpen those traits, for as long as their names stay true.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from naim_ray.analysis.traits.candidates import ALIKE, Candidate, correlations
from naim_ray.analysis.traits.pool import Pool
from naim_ray.analysis.traits.score_tests import Regression, Tested
from naim_ray.analysis.traits.shaping import Shaper
from naim_ray.analysis.traits.subsets import UNLIKE, NameSubsets

LEVEL = 0.05
"""The significance level for a new trait, for all the candidates together."""
_SHARPENING_LEVEL, _MOST_MEMBERS = 0.002, 8
_ONE_CAUSE = 0.5
"""Two candidates are views of one cause if their correlation is this share of the product that one cause implies."""
_LEAST_MARGINAL = 0.33
"""A new cause has at least this share of its slope when it is fitted alone.

That excludes a suppressor, which only cancels the noise in another candidate's score.
"""
_LEAST_SHARE, _LARGE_SHARE = 0.06, 0.12
"""A further trait must add `_LEAST_SHARE` of the photos' whole gain. One that adds `_LARGE_SHARE` is a cause of its own
if it correlates with the others by less than `UNLIKE`, or if it cannot sharpen them without making a name untrue."""
_FURTHER_SIZES = 2
"""This many larger sets of names are tried after the last whose names were distinct causes."""


@dataclass(frozen=True)
class _Trait:
    members: tuple[int, ...]
    """The candidates that it is made of. The first gives its name."""
    form: Candidate
    residual: np.ndarray
    """Its residualised score in the selection's rows."""


class Selection:
    """Selects at most `most` traits for each term from the `pool`, using the rows in the mask `rows`.

    `whole_gain` is the fall in deviance that the photos' whole code would give in those rows.
    """

    def __init__(self, shaper: Shaper, pool: Pool, rows: np.ndarray, whole_gain: float, most: int) -> None:
        self._shaper, self._pool, self._rows, self._most = shaper, pool, rows, most
        self._residuals, self._unseen = pool.residuals[rows], pool.unseen[rows]
        self._is_identified = shaper.controls.is_identified(pool.scores, pool.residuals)
        self._nothing = self._given([])
        self._marginal = self._nothing.test(self._residuals)
        self._whole = max(whole_gain, self._marginal.gains[self._is_identified].max(initial=1e-9))

    def _stacked(self, traits: list[_Trait]) -> np.ndarray:
        return np.column_stack([self._residuals[:, :0], *(each.residual for each in traits)])

    def _given(self, traits: list[_Trait]) -> Regression:
        return Regression(self._shaper.controls, self._rows, self._stacked(traits))

    def _parent(self, at: int, traits: list[_Trait], added: Tested) -> int | None:
        """Return the index of the trait of whose cause a candidate is another view, if there is one.

        `added` is the candidate's test beside the traits.
        """
        own = [i for i, each in enumerate(traits) if each.form.term == self._pool.candidates[at].term]
        if not own:
            return None
        chosen, slopes = self._stacked([traits[i] for i in own]), added.slopes[:, 0]
        alike = correlations(chosen, self._residuals[:, [at]])[:, 0]
        implied = self._marginal.sizes[:, at] @ self._nothing.test(chosen).sizes / self._whole
        stands_alone = (added.gains[0] >= _LARGE_SHARE * self._whole) & (np.abs(alike) < UNLIKE)
        is_view = ((alike * implied >= _ONE_CAUSE * implied**2) & ~stands_alone) | (np.abs(alike) >= ALIKE)
        is_view |= (self._marginal.slopes[:, at] - _LEAST_MARGINAL * slopes) @ slopes <= 0
        return own[int(np.argmax(np.abs(alike) * is_view))] if is_view.any() else None

    def _may_join(self, at: int, traits: list[_Trait], added: Tested, share: float) -> bool:
        """Return whether a candidate adds this share of the gain, and has a name and a score of its own."""
        new = self._pool.candidates[at]
        own = [each for each in traits if each.form.term == new.term]
        is_taken = new.description is not None and any(e.form.description is new.description for e in own)
        is_alike = (np.abs(correlations(self._stacked(own), self._residuals[:, [at]])) >= ALIKE).any()
        adds = (
            added.p_values()[0] < LEVEL / len(self._is_identified) and added.gains[0] >= share * self._whole
        )
        return bool(adds and len(own) < self._most and not is_taken and not is_alike)

    def _are_distinct(self, traits: list[_Trait]) -> bool:
        for trait in traits:
            at, others = trait.members[0], [each for each in traits if each is not trait]
            added = self._given(others).test(self._residuals[:, [at]])
            is_view = self._parent(at, others, added) is not None
            if is_view or not self._may_join(at, others, added, _LEAST_SHARE if others else 0):
                return False
        return True

    def _as_traits(self, subset: list[int]) -> list[_Trait]:
        return [_Trait((at,), self._pool.candidates[at], self._residuals[:, at]) for at in subset]

    def _first_names(self) -> list[_Trait]:
        subsets = NameSubsets(self._pool, self._nothing, self._rows, self._is_identified)
        distinct: list[int] = []
        largest: list[int] | None = []
        while largest is not None and len(largest) < len(distinct) + _FURTHER_SIZES:
            largest = subsets.with_one_more(largest)
            for subset in filter(None, [largest, *subsets.with_a_blend_split(distinct)]):
                if self._are_distinct(self._as_traits(subset)):
                    distinct = largest = subset
                    break
        return self._as_traits(distinct)

    def _with(self, members: tuple[int, ...], others: list[_Trait]) -> list[_Trait] | None:
        """Return the `others` and a trait that is made of the `members`, or None if its name would be untrue."""
        candidates, given = [self._pool.candidates[at] for at in members], self._given(others)
        line = self._shaper.sharpened(candidates, given, self._rows) if members[1:] else candidates[0]
        if line is None:
            return None
        form = self._shaper.shaped(candidates[0], line, given, self._rows)
        return [*others, _Trait(members, form, self._shaper.residuals([form])[self._rows, 0])]

    def _step(self, traits: list[_Trait], tried: set[int]) -> list[_Trait] | None:
        """Return the traits with one more candidate in them, or None if none qualifies."""
        pool, given = self._pool, self._given(traits)
        tested = given.test(self._residuals)
        totals = np.linalg.norm(tested.totals + given.residuals @ self._unseen, axis=0)
        merits = pool.agreements * pool.preferences * totals / (pool.spreads + 1e-12)
        adds = self._is_identified & (tested.p_values() < _SHARPENING_LEVEL)
        for at in (int(at) for at in np.argsort(-merits, kind="stable") if adds[at] and at not in tried):
            parent = self._parent(at, traits, added := tested.take(at))
            if parent is not None:
                tried.add(at)
                members, others = (*traits[parent].members, at), traits[:parent] + traits[parent + 1 :]
                if len(members) <= _MOST_MEMBERS and (better := self._with(members, others)):
                    return better
            share = _LARGE_SHARE if parent is not None else _LEAST_SHARE if traits else 0
            if self._may_join(at, traits, added, share):
                tried.add(at)
                return self._with((at,), traits)
        return None

    def choose(self) -> list[Candidate]:
        traits = self._first_names()
        for _ in range(len(traits)):  # each in turn takes its best form beside the others
            traits = self._with(traits[0].members, traits[1:]) or traits
        tried = set(itertools.chain.from_iterable(each.members for each in traits))
        while more := self._step(traits, tried):
            traits = more
        return [each.form for each in traits]
