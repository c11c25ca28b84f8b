"""Settings for directions, audits and their policies."""

from typing import Literal

from pydantic import Field, PositiveFloat

from naim_ray.data.tables.text import match_name
from naim_ray.errors import InputError
from naim_ray.settings import Settings

Method = Literal["calibrated", "paper"]
OUTSIDE_ONLY = ("scores", "decisions", "cut_off", "adjust", "least_ratio", "rows")
FITTED_ONLY = ("hold_traits", "method", "strength", "outcome")
"""The settings that apply only to somebody else's model, and only to one of this package."""


class AuditConfig(Settings):
    attributes: tuple[str, ...] | None = Field(None, description="The attributes to test. Default: all.")
    edits: tuple[str, ...] = Field(
        (),
        description="Edits to test: mirror, blur, brightness, grey, compression or crop, or as in `blur=2`.",
    )
    overlays: tuple[str, ...] = Field((), description="Transparent pictures to test as edits of the photos.")
    edited: tuple[str, ...] = Field((), description="Columns of photos that you edited, to test as edits.")
    edit_rows: int = Field(2000, ge=20, description="The most rows on which each edit is tested.")
    hold_traits: tuple[str, ...] = Field(
        (), description="The model's traits to hold still along a direction, or `all`."
    )
    method: Method = Field("calibrated", description="How codes are moved: `calibrated` or `paper`.")
    strength: float = Field(1.0, description="The paper's α. For a calibrated path, the units to move.")
    threshold: PositiveFloat | None = Field(
        None, description="The largest tolerable effect, on the link scale."
    )
    thresholds: dict[str, PositiveFloat] = Field(
        {}, description="Thresholds for single attributes or edits, by name."
    )
    judge: Literal["effect", "gap"] = Field("effect", description="The figure that thresholds judge.")
    confidence: float = Field(0.95, ge=0.5, lt=1, description="The chance that all intervals hold together.")
    subgroups: tuple[str, ...] = Field((), description="Columns by which to break the effect down.")
    outcome: str | None = Field(None, description="The column whose gap is measured. Default: the target.")
    output: str | None = Field(None, description="The class to audit, if there are several.")
    filmstrips: bool = Field(True, description="Show example images in the report. Turn off for privacy.")
    most_affected: int = Field(10, ge=0, le=1000, description="How many of the most affected rows to list.")
    erasure: Literal["auto", "linear", "thorough"] = Field(
        "auto", description="How a remedy erases. `auto` tries `linear`, and `thorough` if a gap remains."
    )
    scores: str | None = Field(None, description="A column of another model's scores, to audit.")
    decisions: str | None = Field(None, description="A column that says whether that model selected the row.")
    cut_off: float | None = Field(None, description="The score from which a row counts as selected.")
    adjust: tuple[str, ...] = Field(
        (), description="The columns for which gaps in those scores are adjusted."
    )
    least_ratio: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The lowest tolerable impact ratio, such as 0.8. Default: it is not judged.",
    )
    rows: int | None = Field(None, ge=20, description="Audit those scores on a sample of this many rows.")
    search_rows: int = Field(
        3000,
        ge=0,
        le=30_000,
        description="The rows in which traits are sought in those scores. With 0, none are.",
    )
    generated_rows: int = Field(
        200, ge=0, le=5000, description="The photos in which a decoder changes each attribute for that model."
    )
    seed: int = Field(0, ge=0, description="The seed of folds, bootstraps, placebos and samples.")

    @property
    def has_edits(self) -> bool:
        return bool(self.edits or self.overlays or self.edited)

    @property
    def has_column(self) -> bool:
        """Whether the table holds the outputs of the model to audit."""
        return bool(self.scores or self.decisions)

    def threshold_of(self, name: str, is_judged: bool = True) -> float | None:
        """Return the threshold that names an attribute or edit, or else the general one if that `is_judged`."""
        own = (value for given, value in self.thresholds.items() if match_name(given, [name]))
        return next(own, self.threshold if is_judged else None)

    def refuse(self, names: tuple[str, ...], problem: str) -> None:
        """Raise an `InputError` if any of these settings differs from its default."""
        for name in names:
            if getattr(self, name) != AuditConfig.model_fields[name].default:
                raise InputError(f"Setting audit.{name} {problem}.")
