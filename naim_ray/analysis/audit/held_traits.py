"""The model's traits along a direction: which move with the attribute, and a direction that holds them still."""

from dataclasses import replace

import numpy as np

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.record import TraitMove
from naim_ray.bundle.model import Model
from naim_ray.data.tables.text import find_name, key
from naim_ray.errors import InputError

_MOST_ALIKE = 0.7
"""If the probes explain more than this share of a trait's variance, the trait is the attribute itself."""


def trait_moves(
    model: Model, low: np.ndarray, high: np.ndarray, units: float, output: int
) -> dict[str, TraitMove]:
    """Return how far each trait moves from the codes `low` to the codes `high` [n, d], per unit of the attribute."""
    if not (names := model.trait_names(term := str(model.photo))):
        return {}
    own = model.known_traits().terms[term]
    before, after = (
        own.readout(np.asarray(model.apply_eraser(codes)[term])).mean(axis=0) for codes in (low, high)
    )
    others = np.delete(own.slopes, output, axis=1).mean(axis=1) if model.outputs else 0
    moved = (after - before) / units
    parts = moved * (own.slopes[:, output] - others)
    return {name: {"moved": float(moved[at]), "effect": float(parts[at])} for at, name in enumerate(names)}


def _explained(score: np.ndarray, by: np.ndarray) -> float:
    """Return the R² of the centred `score` [n] on the centred columns `by` [n, q]."""
    return float(1 - np.var(score - by @ np.linalg.lstsq(by, score)[0]) / max(score.var(), 1e-30))


def holding_traits(
    directions: Directions, model: Model, config: AuditConfig, tested: list[str]
) -> tuple[Directions, dict[str, list[str]]]:
    """Return directions that move the probes as before but not the chosen traits, and those traits by attribute.

    The correction is the regression of the code on the probes and the traits, so it stays among real codes.
    """
    if not config.hold_traits:
        return directions, {}
    if config.method == "paper" or not tested:
        raise InputError("Setting audit.hold_traits needs directions, and the calibrated method.")
    model.known_traits()
    names, term = model.trait_names(str(model.photo)), str(model.photo)
    is_all = [key(each) for each in config.hold_traits] == ["all"]
    wanted = names if is_all else [find_name(n, names, "The model", "trait") for n in config.hold_traits]
    if not wanted:
        return directions, {}
    assert model.reference is not None
    weights = model.known_traits().terms[term].readout.weights[:-1]
    centred = model.reference.codes - model.reference.codes.mean(axis=0, dtype=float)

    def read(steps: np.ndarray) -> np.ndarray:
        """Return how far the steps […, d] move the traits' scores […, traits], after any eraser."""
        seen = np.asarray(
            model.apply_eraser(np.vstack([0 * centred[:1], steps.reshape(-1, len(weights))]))[term]
        )
        return np.asarray(((seen[1:] - seen[0]) @ weights).reshape(*steps.shape[:-1], -1))

    probes, scores, held = centred @ directions.arrays["probe"][0], read(centred), []
    for at in map(names.index, dict.fromkeys(wanted)):
        if _explained(scores[:, at], probes) <= _MOST_ALIKE:
            held.append(at)
        elif not is_all:
            raise InputError(f'The trait "{names[at]}" is nearly the attribute itself, so it cannot be held.')
    steps = np.linalg.lstsq(np.c_[probes, scores[:, held]], centred)[0][probes.shape[1] :]
    vectors = directions.arrays["calibrated"]
    vectors = (vectors - read(vectors)[..., held] @ steps).astype(np.float32)
    kept = dict.fromkeys(tested, [names[at] for at in held])  # noqa: RUF024 (it is never changed)
    return replace(directions, arrays=directions.arrays | {"calibrated": vectors}), kept
