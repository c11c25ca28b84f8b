"""What every kind of scorer provides. A new kind is a subclass of `Scorer`, with a line in `registry.py`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import pandas as pd
from PIL import Image

from naim_ray.scorers.config import ScorerConfig

Score = Callable[[list[Image.Image], pd.DataFrame], Any]
"""A function that returns a number for each `prepared` photo. The frame has the photos' rows."""


class Unavailable(ConnectionError):
    """The model could not answer, and may do so later. It asked for a pause of `seconds`, if it said."""

    def __init__(self, reason: str, seconds: float = 0) -> None:
        super().__init__(reason)
        self.seconds = seconds


class Scorer(ABC):
    """A model that gives a score to each photo. An instance is small, so that it can be sent to workers."""

    defaults: ClassVar[dict[str, Any]] = {"budget": 2_000_000, "batch": 32}
    """The values of the settings that the user left open."""
    description: str
    """A phrase for the report, such as "the function score in box.py". It holds no credential."""
    checksum: str
    """A fingerprint that changes with the model, as far as that can be seen from here."""
    score_name: str = "the score"

    def __init__(self, config: ScorerConfig) -> None:
        unset = {name: value for name, value in self.defaults.items() if getattr(config, name) is None}
        self.config = config.replace(**unset)

    @classmethod
    @abstractmethod
    def open(cls, subject: object, config: ScorerConfig, output: str | None) -> Self | None:
        """Return the scorer for `subject`, or None if that is of another kind. `output` names a class to score."""

    @abstractmethod
    def load(self) -> Score:
        """Load the model in this process."""

    def prepared(self, image: Image.Image) -> Image.Image:
        """Return a photo as the model needs it. This runs while earlier photos are scored, on several threads."""
        return image

    def columns(self, names: Sequence[str]) -> Sequence[str]:
        """Return which of a table's columns the model is given."""
        return ()

    def may_have_changed(self, since: float) -> bool:
        """Return whether the model may answer otherwise than at the Unix time `since`, despite its checksum."""
        return False
