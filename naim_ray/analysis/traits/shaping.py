"""Giving a named candidate the form that fits the outcome best: sharpened by others, curved, or in two kinds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from naim_ray.additive.inputs import Codes
from naim_ray.analysis.traits.candidates import ALIKE, Candidate, correlation, readout, scores_of
from naim_ray.analysis.traits.dictionary import two_valued
from naim_ray.analysis.traits.naming import Names
from naim_ray.analysis.traits.partialling import PartiallingOut
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.score_tests import Regression
from naim_ray.stats.ridge import standardised

STILL_TRUE, _RELATED = 0.82, 0.25
"""A sharpened score keeps its name only while it correlates by this much with the name's own candidate, and
each of its other members by `_RELATED`."""
_CURVE_LEVEL, _CLEARLY_MORE = 0.001, 1.05
"""A curve must pass a test at this level, and remove this many times the deviance that a plainer form removes."""
_BEND_PENALTY = 1.0


@dataclass
class Shaper:
    controls: PartiallingOut
    codes: Codes
    photos: Mapping[str, DistinctPhotos]
    names: Mapping[str, Names]
    _kinds: dict[Candidate, list[Candidate]] = field(default_factory=dict)

    def residuals(self, candidates: Sequence[Candidate]) -> np.ndarray:
        return self.controls.residualise(scores_of(candidates, self.codes))

    def sharpened(
        self, members: Sequence[Candidate], others: Regression, rows: np.ndarray
    ) -> Candidate | None:
        """Return the best sum of the `members` under the first one's name, or None if that name would be untrue."""
        if any(each.two_valued or each.curve is not None for each in members):
            return None
        first, scores = members[0], self.residuals(members)[rows]
        codes = self.photos[first.term].codes
        first_score = first.linear(codes)
        if abs(correlation(members[-1].linear(codes), first_score)) < _RELATED:
            return None
        coef = others.coefficients(scores, int(np.abs(others.test(scores[:, :1]).sizes).argmax()))
        weights = np.column_stack([each.weights for each in members]) @ coef * np.sign(coef[0])
        found = replace(first, weights=standardised(weights[:, None], codes)[:, 0])
        return found if correlation(found.linear(codes), first_score) >= STILL_TRUE else None

    def _as_kinds(self, start: Candidate) -> list[Candidate]:
        """Return the two-valued trait that grows out of a named candidate, if the photos form two kinds along it."""
        if start not in self._kinds:
            photos, self._kinds[start] = self.photos[start.term], []
            score = start.linear(photos.codes)
            for kind in two_valued(start.term, photos.ridge, photos.codes, score[:, None]):
                if abs(alike := correlation(readout([kind])(photos.codes)[:, 0], score)) >= ALIKE:
                    signed = replace(kind if alike > 0 else kind.reversed(), description=start.description)
                    is_measured = start.description is not None and start.description.ends
                    self._kinds[start].append(
                        self.names[start.term].described(kind) if is_measured else signed
                    )
        return self._kinds[start]

    def _curved(self, line: Candidate, others: Regression, rows: np.ndarray, response: int) -> Candidate:
        """Return the candidate with its best piecewise linear curve, which rises on the whole."""
        codes = self.photos[line.term].codes
        knots = line.knots(codes)
        hinges = np.maximum(knots - knots[:-1, None], 0)
        basis = [replace(line, curve=np.array([knots, values])) for values in hinges]
        penalty = np.r_[1e-6, np.full(len(basis) - 1, _BEND_PENALTY)]
        values = others.coefficients(self.residuals(basis)[rows], response, penalty) @ hinges
        score = line.linear(codes)
        return line.with_curve(
            values * (np.sign(correlation(np.interp(score, knots, values), score)) or 1), codes
        )

    def shaped(self, first: Candidate, line: Candidate, others: Regression, rows: np.ndarray) -> Candidate:
        """Return the best form of a trait that began as the candidate `first`, and was sharpened into `line`."""
        if first.two_valued:
            return first
        plain = [*(self._as_kinds(first) if first.curve is None else ()), line]
        tested = others.test(self.residuals(plain)[rows])
        best = int(np.argmax(tested.gains * [_CLEARLY_MORE if each.two_valued else 1 for each in plain]))
        curved = self._curved(line, others, rows, int(np.abs(tested.sizes[:, -1]).argmax()))
        both = self.residuals([plain[best], curved])[rows]
        departure = both[:, 1:] - both[:, :1] * np.linalg.lstsq(both[:, :1], both[:, 1])[0]
        assert curved.curve is not None
        is_real = others.test(departure).p_values(curved.curve.shape[1] - 2)[0] < _CURVE_LEVEL
        is_better = others.test(both[:, 1:]).gains[0] > _CLEARLY_MORE * tested.gains[best]
        return curved if is_real and is_better else plain[best]
