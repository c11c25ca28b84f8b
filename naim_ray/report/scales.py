"""Effects in the user's units: as a difference, as a per cent, or as the probability of a typical row.

A typical row is one whose every term has its average effect, so that its linear predictor is the intercept.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logsumexp

from naim_ray.bundle.model import Model
from naim_ray.report.numbers import number, per_cent
from naim_ray.report.units import link_unit, outcome_name, short_change

_LARGEST_ETA = 300


@dataclass(frozen=True)
class Scale:
    """Converts effects into the user's units.

    Its methods take effects [outputs, …], since one class's probability depends on the effects of all classes.
    """

    link: str
    intercept: tuple[float, ...]
    target: str
    classes: tuple[str, ...] = ()
    mean_factor: float = 1.0
    currency: str = ""
    exposure: str | None = None
    output: int = -1
    on_link: bool = False
    """Whether effects are shown on the link scale, as they are fitted."""

    @classmethod
    def of(cls, model: Model, output: int = -1) -> "Scale":
        additive, schema = model.additive, model.schema
        return cls(
            additive.link_name,
            tuple(additive.intercept.tolist()),
            model.target,
            model.odds_names,
            additive.mean_factor,
            model.about.get("currency", ""),
            schema.exposure,
            output,
        )

    def views(self) -> list["Scale"]:
        """Return this scale in the user's units and then, unless the link is the identity, on the link scale."""
        in_units = replace(self, on_link=False)
        return [in_units] if self.link == "identity" else [in_units, replace(self, on_link=True)]

    def of_class(self, output: int) -> "Scale":
        return replace(self, output=output)

    @property
    def outputs(self) -> int:
        return len(self.intercept)

    @property
    def is_probability(self) -> bool:
        return bool(self.classes) and not self.on_link

    @property
    def is_as_fitted(self) -> bool:
        return self.on_link or self.link == "identity"

    @property
    def outcome(self) -> str:
        return outcome_name(self.target, self.classes, self.output)

    @property
    def title(self) -> str:
        """The axis title for the values of `__call__`."""
        if self.on_link:
            return link_unit(self.link, self.outcome)
        if self.classes:
            return f"% probability of {self.outcome}"
        return f"% change in {self.target}" if self.link == "log" else f"change in {self.target}"

    @property
    def change_title(self) -> str:
        """The axis title for the values of `change`."""
        if self.on_link:
            return self.title
        return f"change in the odds of {self.outcome}" if self.classes else f"change in {self.outcome}"

    @property
    def level_title(self) -> str:
        """The axis title for the values of `level`."""
        if self.on_link:
            return link_unit(self.link, self.outcome).removeprefix("effect on ")
        return self.title if self.classes else f"predicted {self.target}"

    def _log_odds(self, eta: np.ndarray) -> np.ndarray:
        others = logsumexp(np.delete(eta, self.output, axis=0), axis=0) if self.outputs > 1 else 0
        return np.asarray(eta[self.output] - others)

    def level(self, effect: ArrayLike) -> np.ndarray:
        """Return the prediction for a typical row with these effects added. A probability is in per cent."""
        eta = (np.transpose(effect) + np.array(self.intercept)).T
        if self.is_as_fitted:
            return np.asarray(eta[self.output])
        if self.classes:
            return np.asarray(100 * expit(self._log_odds(eta)))
        return np.asarray(self.mean_factor * np.exp(np.minimum(eta[0], _LARGEST_ETA)))

    def change(self, effect: ArrayLike) -> np.ndarray:
        """Return the change on the link scale. For one of several classes, that is its log odds against the rest."""
        own, intercept = np.asarray(effect, dtype=float), np.array(self.intercept)
        if self.on_link or self.outputs == 1:
            return np.asarray(own[self.output])
        return np.asarray(self._log_odds((own.T + intercept).T) - self._log_odds(intercept))

    def __call__(self, effect: ArrayLike) -> np.ndarray:
        """Return what a term's chart plots: a difference, a change in per cent, or a probability in per cent."""
        if self.is_probability:
            return self.level(effect)
        own = self.change(effect)
        return own if self.is_as_fitted else 100 * np.expm1(np.minimum(own, _LARGEST_ETA))

    @property
    def origin(self) -> float:
        return float(self(np.zeros(self.outputs)))

    def with_end(self, effect: ArrayLike, end: ArrayLike) -> np.ndarray:
        """Return the effects with this output's moved to one `end` of its band.

        The classes' effects sum to 0, so the others move the opposite way.
        """
        own, moved = np.asarray(effect, dtype=float), np.asarray(end, dtype=float)[self.output]
        found = own - (moved - own[self.output]) / max(self.outputs - 1, 1)
        found[self.output] = moved
        return found

    def money(self, text: str) -> str:
        digits = text.lstrip("+−")
        return text.removesuffix(digits) + self.currency + digits

    def level_words(self, value: float) -> str:
        if self.is_probability:
            return per_cent(value)
        return number(value, 4) if self.on_link else self.money(number(value, 4))

    def words(self, value: float) -> str:
        """Format a value that `__call__` returned."""
        if self.is_probability:
            return per_cent(value)
        if self.link == "identity":
            return self.money(number(value, sign=True))
        if self.on_link:
            return number(value, sign=True)
        return f"{number(value, 3 if abs(value) >= 10 else 2, sign=True)} %"

    def change_words(self, change: float) -> str:
        return self.words(change) if self.is_as_fitted else short_change(self.link, change)

    def reading(self, effect: ArrayLike, *band: ArrayLike) -> str:
        """Describe an effect [outputs] and its band, such as "+49 % (+41 % to +57 %), or 627,000 in all"."""
        ends = [self.words(float(self(self.with_end(effect, end)))) for end in band]
        text = self.words(float(self(effect))) + (f" ({' to '.join(ends)})" if ends else "")
        if self.is_probability:
            return f"{text}, odds {self.change_words(float(self.change(effect)))}"
        return text if self.on_link else f"{text}, or {self.level_words(float(self.level(effect)))} in all"

    @property
    def baseline(self) -> str:
        """What the effects are measured against, as a sentence."""
        typical = self.level_words(float(self.level(np.zeros(self.outputs))))
        start = "Effects are measured against a typical row, whose every input has its average effect."
        if self.on_link:
            intercept = f", {typical}" if self.outputs == 1 else ""
            return f"Effects are on the link scale, where they add up with the intercept{intercept}."
        if self.outputs > 1:
            return f"{start} A chart gives its probabilities as one input changes."
        if self.classes:
            return (
                f"{start} Its probability of {self.outcome} is {typical}, "
                "and a chart gives that as one input changes."
            )
        unit = f" per unit of {self.exposure}" if self.exposure else ""
        return f"{start} Its predicted {self.target} is {typical}{unit}."
