"""The settings of the additive model."""

from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from naim_ray.additive.families import FAMILIES, family_of
from naim_ray.data.blocks import LONE_IMAGE
from naim_ray.errors import nearest
from naim_ray.settings import Settings

IMAGE = LONE_IMAGE

AND = " & "
"""The separator between the two names of a pair."""

# (dropout, feature dropout) where the user sets none. The paper's are those of its Appendix A.8.
_DROPOUTS = {"default": (0.02, 0.05), "paper": (0.2, 0.5)}


class NetworkSettings(NamedTuple):
    """How the network on a code is trained. The names are those of the fields of `AdditiveConfig`."""

    dropout: float
    feature_dropout: float
    network_decay: float
    network_spread: float
    network_width: int


_NETWORKS = NetworkSettings(*_DROPOUTS["default"], 0.9, 1.5, 128), NetworkSettings(0, 0, 0.01, 0.5, 128)
"""The first suits wide, noisy codes. The second suits narrow ones, in which an effect may have fine detail."""


def _optional(**bounds: float) -> Any:
    """Return a field that is left out of a dump while it is unset, so that stored fits keep their names."""
    return Field(default=None, exclude_if=lambda value: value is None, **bounds)  # type: ignore[call-overload]


class PaperConfig(Settings):
    """The `paper` preset's networks. Appendix A.8 gives all but the batch size and the epochs."""

    width: int = Field(default=100, ge=1)
    image_width: int = Field(default=100, ge=1)
    layers: int = Field(default=4, ge=2)
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=1e-3, ge=0)
    batch: int = Field(default=256, ge=1)
    epochs: int = Field(default=20, ge=1)
    rescale: bool = True
    """Undo the shrinkage that feature dropout causes, with one factor for each term."""


class AdditiveConfig(Settings):
    preset: Literal["default", "paper"] = "default"
    family: str = "auto"
    """A key of `FAMILIES`. With "auto", the target decides."""
    log_target: bool = False
    log_prediction: Literal["median", "mean"] = "median"
    quantile: float = Field(default=0.5, gt=0, lt=1)
    tweedie_power: float = Field(default=1.5, gt=1, lt=2)
    dropout: float | None = Field(default=None, ge=0, lt=1)
    feature_dropout: float | None = Field(default=None, ge=0, lt=1)
    network_decay: float | None = _optional(ge=0, le=100)
    """The weight decay of the network on a code."""
    network_spread: float | None = _optional(ge=0, le=3)
    """That network reads the code's components scaled by this power of their spread. At 0 they are whitened."""
    network_width: int | None = _optional(ge=4, le=2048)
    text_ridge: float | None = _optional(gt=0)
    """A factor on the ridge penalty that the evidence chooses for a text."""
    pairs: int = Field(default=48, ge=0)
    """The most pairs that screening may add, image × column terms among them."""
    heredity: bool | Literal["auto"] = "auto"
    """With `true`, only pairs of which a member has a main effect are screened. With `auto` the others are too,
    but need more evidence, and with `false` all pairs are treated alike."""
    clarity: float = Field(default=0.1, ge=0)
    prune: bool = True
    force: tuple[str, ...] = ()
    forbid: tuple[str, ...] = ()
    monotone: dict[str, Literal["increasing", "decreasing"]] = Field(default_factory=dict)
    bands: bool = True
    seed: int = Field(default=0, ge=0)
    paper: PaperConfig = PaperConfig()

    @field_validator("family")
    @classmethod
    def _refuse_unknown_family(cls, name: str) -> str:
        if name != "auto" and name not in FAMILIES:
            raise ValueError(f'there is no family "{name}". {nearest(name, FAMILIES)}')
        return name

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        family = family_of(self)
        if self.log_target and not family.is_location:
            suited = " or ".join(name for name, each in FAMILIES.items() if each.is_location)
            raise ValueError(f"log_target needs the {suited} family, not {self.family}.")
        if self.log_prediction == "mean" and family.quantile:
            raise ValueError(f"the {self.family} family predicts no mean. Leave log_prediction out.")
        return self

    def without_network_settings(self) -> Self:
        return self.replace(**dict.fromkeys(NetworkSettings._fields))

    @property
    def networks(self) -> list[NetworkSettings]:
        """The settings between which a fit chooses for the network on a code. Whatever the user set holds in all."""
        given = self.model_dump(include=set(NetworkSettings._fields), exclude_none=True)
        return list(dict.fromkeys(each._replace(**given) for each in _NETWORKS))

    @property
    def dropouts(self) -> tuple[float, float]:
        """The dropout and the feature dropout that apply: the user's, or else the preset's."""
        units, features = _DROPOUTS[self.preset]
        return (
            units if self.dropout is None else self.dropout,
            features if self.feature_dropout is None else self.feature_dropout,
        )
