"""Estimating each trait's effect on the outcome, from groups that had no part in selecting the trait.

Traits are selected again without each fold. The fold's rows are then scored with the closest of those traits, the
trait's partner, so no row helps both to select a trait and to estimate its effect. In a fold where a trait has no
partner, it is only a control. Test rows are scored with the traits themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from naim_ray.additive.inputs import Codes
from naim_ray.analysis.traits.candidates import ALIKE, Candidate, correlations, scores_of
from naim_ray.analysis.traits.partialling import PartiallingOut
from naim_ray.bundle.traits import Worth
from naim_ray.stats.intervals import BLOCKS, Level, jackknife_variance

CONFIDENCE = 0.95
_FEWEST_SHARE = 0.4


@dataclass(frozen=True)
class Valued:
    folds: int
    """The number of folds in which the trait has a partner."""
    worth: dict[int, Worth]
    """The trait's effect on each output. The intervals of all traits and outputs are simultaneous."""

    def _relative_size(self, output: int) -> float:
        worth = self.worth[output]
        return abs(worth["effect"]) / (worth["high"] - worth["low"] or 1e-300)

    @property
    def clearest(self) -> int:
        """The output on which the effect is largest relative to its interval."""
        return max(self.worth, key=self._relative_size)

    @property
    def clarity(self) -> float:
        return self._relative_size(self.clearest)


def _partners(
    traits: Sequence[Candidate], scores: np.ndarray, chosen: Sequence[Candidate], codes: Codes
) -> np.ndarray:
    """Return the scores [n, t] of each trait's partner among the `chosen`, on the trait's scale, or else NaN."""
    found, own = np.full_like(scores, np.nan), scores_of(chosen, codes)
    chosen_terms = np.array([each.term for each in chosen], str)
    same_term = np.array([each.term for each in traits])[:, None] == chosen_terms
    alike = correlations(scores, own) * same_term
    for trait, partner in zip(*linear_sum_assignment(-np.abs(alike) * (np.abs(alike) >= ALIKE)), strict=True):
        if abs(alike[trait, partner]) >= ALIKE:
            scale = np.sign(alike[trait, partner]) * scores[:, trait].std() / own[:, partner].std()
            found[:, trait] = scale * own[:, partner]
    return found


def chosen_again(
    traits: Sequence[Candidate], by_fold: Sequence[Sequence[Candidate]], codes: Codes
) -> list[Candidate]:
    """Return the traits that have a partner in enough folds for their effect to be estimated."""
    scores = scores_of(traits, codes)
    again = np.sum([~np.isnan(_partners(traits, scores, chosen, codes)[0]) for chosen in by_fold], axis=0)
    return [
        trait for trait, count in zip(traits, again, strict=True) if count >= _FEWEST_SHARE * len(by_fold)
    ]


def value(
    controls: PartiallingOut,
    codes: Codes,
    folds: np.ndarray,
    traits: Sequence[Candidate],
    by_fold: Sequence[Sequence[Candidate]],
) -> list[Valued]:
    """Estimate the traits' effects with their intervals. Rows whose fold has no entry in `by_fold` are test rows."""
    scores = scores_of(traits, codes)
    own = controls.residualise(scores)
    cross_fitted, again = own.copy(), np.zeros(len(traits), int)
    for fold, chosen in enumerate(by_fold):
        partners = _partners(traits, scores, chosen, codes)
        has_one = ~np.isnan(partners[0])
        residuals = np.where(has_one, controls.residualise(np.nan_to_num(partners)), np.nan)
        cross_fitted[folds == fold] = residuals[folds == fold]
        again += has_one
    design, blocks = np.c_[np.nan_to_num(cross_fitted), own * np.isnan(cross_fitted)], controls.group % BLOCKS
    level = Level(CONFIDENCE, len(traits) * len(controls.responses))
    found = [Valued(int(count), {}) for count in again]
    for response in controls.responses:
        estimates, extra = controls.fit(response, design, np.ones(len(folds), bool)).jackknifed(blocks)
        errors = np.sqrt(controls.optimism * jackknife_variance(estimates[1:]) + extra) * response.unit
        for valued, effect, error in zip(found, estimates[0] * response.unit, errors, strict=False):
            half_width = level.half_width(len(estimates) - 1) * error
            valued.worth[response.output] = {
                "effect": float(effect),
                "low": float(effect - half_width),
                "high": float(effect + half_width),
            }
    return found
