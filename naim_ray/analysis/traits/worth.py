"""What each trait goes with in the outcome, measured on groups that had no part in choosing it.

The choice is made again without each fold. Where that choice has a partner for a trait, the partner stands for the
trait in the fold's rows. Elsewhere the trait is only held still. Test rows value the traits themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from naim_ray.additive.inputs import Codes
from naim_ray.analysis.evaluation.intervals import BLOCKS, Level, jackknife_variance
from naim_ray.analysis.traits.candidates import ALIKE, Candidate, correlations, scores_of
from naim_ray.analysis.traits.held_still import HeldStill
from naim_ray.bundle.traits import Worth

CONFIDENCE = 0.95
_FEWEST_SHARE = 0.4


@dataclass(frozen=True)
class Valued:
    folds: int
    """That chose a partner for it."""
    worth: dict[int, Worth]
    """By output. The intervals of all traits and outputs hold together."""

    @property
    def clearest(self) -> int:
        def sureness(worth: Worth) -> float:
            return abs(worth["effect"]) / (worth["high"] - worth["low"] or 1e-300)

        return max(self.worth, key=lambda output: sureness(self.worth[output]))


def _partners(
    traits: Sequence[Candidate], scores: np.ndarray, chosen: Sequence[Candidate], codes: Codes
) -> np.ndarray:
    """[n, t]: the scores of each trait's partner among the `chosen`, on the trait's scale; NaN if it has none."""
    found, own = np.full_like(scores, np.nan), scores_of(chosen, codes)
    same_term = np.array([each.term for each in traits])[:, None] == np.array(
        [each.term for each in chosen], str
    )
    alike = correlations(scores, own) * same_term
    for trait, partner in zip(*linear_sum_assignment(-np.abs(alike) * (np.abs(alike) >= ALIKE)), strict=True):
        if abs(alike[trait, partner]) >= ALIKE:
            scale = np.sign(alike[trait, partner]) * scores[:, trait].std() / own[:, partner].std()
            found[:, trait] = scale * own[:, partner]
    return found


def chosen_again(
    traits: Sequence[Candidate], by_fold: Sequence[Sequence[Candidate]], codes: Codes
) -> list[Candidate]:
    """Those that have partners in enough folds to be valued."""
    scores = scores_of(traits, codes)
    again = np.sum([~np.isnan(_partners(traits, scores, chosen, codes)[0]) for chosen in by_fold], axis=0)
    return [
        trait for trait, count in zip(traits, again, strict=True) if count >= _FEWEST_SHARE * len(by_fold)
    ]


def value(
    held: HeldStill,
    codes: Codes,
    folds: np.ndarray,
    traits: Sequence[Candidate],
    by_fold: Sequence[Sequence[Candidate]],
) -> list[Valued]:
    """Rows whose fold lies beyond the last of `by_fold` are test rows."""
    scores = scores_of(traits, codes)
    own = held.beyond(scores)
    honest, again = own.copy(), np.zeros(len(traits), int)
    for fold, chosen in enumerate(by_fold):
        partners = _partners(traits, scores, chosen, codes)
        has_one = ~np.isnan(partners[0])
        honest[folds == fold] = np.where(has_one, held.beyond(np.nan_to_num(partners)), np.nan)[folds == fold]
        again += has_one
    design, blocks = np.c_[np.nan_to_num(honest), own * np.isnan(honest)], held.group % BLOCKS
    level = Level(CONFIDENCE, len(traits) * len(held.views))
    found = [Valued(int(count), {}) for count in again]
    for view in held.views:
        estimates, extra = held.fit(view, design, np.ones(len(folds), bool)).jackknifed(blocks)
        errors = np.sqrt(held.optimism * jackknife_variance(estimates[1:]) + extra) * view.unit
        for valued, effect, error in zip(found, estimates[0] * view.unit, errors, strict=False):
            reach = level.reach(len(estimates) - 1) * error
            valued.worth[view.output] = {
                "effect": float(effect),
                "low": float(effect - reach),
                "high": float(effect + reach),
            }
    return found
