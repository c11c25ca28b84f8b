"""Effects in the user's units: as a difference, as a per cent, or as the probability of a typical row.

A typical row is one whose every term has its average effect, so that its link is the intercept.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logsumexp

from naim_ray.bundle.model import Model
from naim_ray.report.numbers import number, per_cent
from naim_ray.report.units import link_unit, outcome_name, short_change

_LARGEST_LINK = 300


@dataclass(frozen=True)
class Scale:
    """Its methods take effects [outputs, …], since a class's probability depends on those of all classes."""

    link: str
    intercept: tuple[float, ...]
    target: str
    classes: tuple[str, ...] = ()
    mean_factor: float = 1.0
    currency: str = ""
    exposure: str | None = None
    output: int = -1
    on_link: bool = False
    """Whether effects are shown as they are fitted."""

    @classmethod
    def of(cls, model: Model, output: int = -1) -> "Scale":
        additive, schema = model.additive, model.schema
        return cls(
            additive.link_name,
            tuple(additive.intercept.tolist()),
            model.target,
            schema.classes,
            additive.mean_factor,
            model.about.get("currency", ""),
            schema.exposure,
            output,
        )

    def views(self) -> list["Scale"]:
        """In the user's units, and then on the link scale if that is another."""
        return [replace(self, on_link=each) for each in (False, True)[: 1 + (self.link != "identity")]]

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
        """Of what `__call__` gives."""
        if self.on_link:
            return link_unit(self.link, self.outcome)
        if self.classes:
            return f"% probability of {self.outcome}"
        return f"{'% ' * (self.link == 'log')}change in {self.target}"

    @property
    def change_title(self) -> str:
        """Of what `change` gives."""
        return (
            self.title if self.on_link else f"change in {'the odds of ' * bool(self.classes)}{self.outcome}"
        )

    @property
    def level_title(self) -> str:
        """Of what `level` gives."""
        if self.on_link:
            return link_unit(self.link, self.outcome).removeprefix("effect on ")
        return self.title if self.classes else f"predicted {self.target}"

    def _log_odds(self, link: np.ndarray) -> np.ndarray:
        others = logsumexp(np.delete(link, self.output, axis=0), axis=0) if self.outputs > 1 else 0
        return np.asarray(link[self.output] - others)

    def level(self, effect: ArrayLike) -> np.ndarray:
        """The prediction for a typical row with these effects added. A probability is in per cent."""
        link = (np.transpose(effect) + np.array(self.intercept)).T
        if self.is_as_fitted:
            return np.asarray(link[self.output])
        if self.classes:
            return np.asarray(100 * expit(self._log_odds(link)))
        return np.asarray(self.mean_factor * np.exp(np.minimum(link[0], _LARGEST_LINK)))

    def change(self, effect: ArrayLike) -> np.ndarray:
        """On the link scale, but for one class among several its log odds against the rest."""
        own, intercept = np.asarray(effect, dtype=float), np.array(self.intercept)
        if self.on_link or self.outputs == 1:
            return np.asarray(own[self.output])
        return np.asarray(self._log_odds((own.T + intercept).T) - self._log_odds(intercept))

    def __call__(self, effect: ArrayLike) -> np.ndarray:
        """What a term's chart plots."""
        if self.is_probability:
            return self.level(effect)
        own = self.change(effect)
        return own if self.is_as_fitted else 100 * np.expm1(np.minimum(own, _LARGEST_LINK))

    @property
    def origin(self) -> float:
        return float(self(np.zeros(self.outputs)))

    def with_end(self, effect: ArrayLike, end: ArrayLike) -> np.ndarray:
        """The effects with this output's at one `end` of its band. Classes' effects sum to 0: the others give way."""
        own, moved = np.asarray(effect, dtype=float), np.asarray(end, dtype=float)[self.output]
        found = own - (moved - own[self.output]) / max(self.outputs - 1, 1)
        found[self.output] = moved
        return found

    def _money(self, text: str) -> str:
        digits = text.lstrip("+−")
        return text.removesuffix(digits) + self.currency + digits

    def level_words(self, value: float) -> str:
        if self.is_probability:
            return per_cent(value)
        return number(value, 4) if self.on_link else self._money(number(value, 4))

    def words(self, value: float) -> str:
        """Of what `__call__` gives."""
        if self.is_probability:
            return per_cent(value)
        if self.link == "identity":
            return self._money(number(value, sign=True))
        return (
            number(value, sign=True)
            if self.on_link
            else f"{number(value, 2 + (abs(value) >= 10), sign=True)} %"
        )

    def change_words(self, change: float) -> str:
        return self.words(change) if self.is_as_fitted else short_change(self.link, change)

    def reading(self, effect: ArrayLike, *band: ArrayLike) -> str:
        """One effect [outputs] with the ends of its band, such as "+49 % (+41 % to +57 %), or 627,000 in all"."""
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
            return (
                "Effects are on the link scale, "
                f"where they add up with the intercept{f', {typical}' * (self.outputs == 1)}."
            )
        if self.outputs > 1:
            return f"{start} A chart gives its probabilities as one input changes."
        if self.classes:
            return (
                f"{start} Its probability of {self.outcome} is {typical}, "
                "and a chart gives that as one input changes."
            )
        return (
            f"{start} Its predicted {self.target} is "
            f"{typical}{f' per unit of {self.exposure}' * bool(self.exposure)}."
        )
