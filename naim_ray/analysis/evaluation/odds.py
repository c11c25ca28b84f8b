"""Checks the assumption of proportional odds, term by term.

Each cut between two classes gets a logistic regression of its own on the terms' effects. If the odds are proportional,
a term has the same slope in all of them. The slopes' covariance is a jackknife over blocks of groups.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import fdtrc

from naim_ray.additive.families import Binary, Family
from naim_ray.additive.rows import Rows
from naim_ray.bundle.about import OddsCheck
from naim_ray.bundle.model import Model
from naim_ray.randomness import stream
from naim_ray.stats.glm import Glm
from naim_ray.stats.intervals import BLOCKS

_MOST_TERMS, _MOST_CUTS, _MOST_ROWS = 10, 6, 100_000
_FEWEST_ROWS, _FEWEST_BLOCKS = 10, 20
_LEVEL, _FAR_APART = 0.05, 0.3
"""A term differs if that is significant at this level for all terms together, and its slopes are this far apart."""


def check_odds(
    family: Family, rows: Rows, eta: np.ndarray, effects: Mapping[str, np.ndarray]
) -> list[OddsCheck]:
    """Test some of the `effects` [n] in the linear predictor `eta` [n]. Cuts with few rows on a side are skipped."""
    y, weight, blocks = rows.y, rows.weight_or_ones, rows.group_numbers() % BLOCKS
    cuts = [
        cut
        for cut in range(1, len(family.cuts) + 1)
        if min((y < cut).sum(), (y >= cut).sum()) >= _FEWEST_ROWS
    ]
    names = sorted((name for name in effects if np.ptp(effects[name])), key=lambda name: -effects[name].var())
    if len(cuts) < 2 or not names or (count := len(np.unique(blocks))) < _FEWEST_BLOCKS:
        return []
    cuts = [cuts[round(at)] for at in np.linspace(0, len(cuts) - 1, min(len(cuts), _MOST_CUTS))]
    names, binary = names[:_MOST_TERMS], Binary(family.config, 2, {})
    design = np.column_stack([effects[name] for name in names])
    fits = (Glm(binary, design, (y >= cut) * 1.0, eta - family.cuts[cut - 1], weight) for cut in cuts)
    checks: list[OddsCheck] = []
    for name, slopes in zip(names, np.array([fit.jackknifed(blocks)[0] for fit in fits]).T, strict=True):
        steps, tested = np.diff(slopes, axis=1), len(cuts) - 1
        covariance = np.atleast_2d(np.cov(steps[1:].T, ddof=0)) * (count - 1)
        hotelling = steps[0] @ np.linalg.pinv(covariance) @ steps[0]
        p = float(fdtrc(tested, count - tested, hotelling * (count - tested) / tested / (count - 1)))
        differs = bool(p < _LEVEL / len(names) and np.ptp(slopes[0]) > _FAR_APART)
        checks.append(
            {"term": name, "cuts": cuts, "ratios": (1 + slopes[0]).tolist(), "p": p, "differs": differs}
        )
    return checks


def check_model(model: Model, rows: Rows) -> list[OddsCheck]:
    rows = rows.take(np.sort(stream(0, "odds").permutation(len(rows))[:_MOST_ROWS]))
    effects = model.effects(rows.x, rows.codes)[..., 0]
    eta = model.additive.intercept + effects.sum(axis=1) + rows.offset_or_zeros
    return check_odds(
        model.additive.family, rows, eta, dict(zip(model.additive.term_names, effects.T, strict=True))
    )


def unequal_odds(checks: Sequence[OddsCheck], classes: Sequence[str]) -> list[str]:
    """Return a warning for each term that fails the check."""
    warnings = []
    for each in (each for each in checks if each["differs"]):
        (least, weakest), *_, (most, strongest) = sorted(zip(each["ratios"], each["cuts"], strict=True))
        warnings.append(
            f'The odds are not proportional in "{each["term"]}". Its effect is {most:.2f} times the fitted one on '
            f"reaching {classes[strongest]}, but {least:.2f} times on reaching {classes[weakest]}. Read it as an "
            "average, or use the multiclass family."
        )
    return warnings
