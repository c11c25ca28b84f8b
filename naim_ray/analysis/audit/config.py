"""Settings for directions, audits and their policies."""

from typing import Literal

from pydantic import Field, PositiveFloat

from naim_ray.settings import Settings

Method = Literal["calibrated", "paper"]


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
    output: str | None = Field(None, description="The class to audit, for a multiclass model.")
    filmstrips: bool = Field(True, description="Show example images in the report. Turn off for privacy.")
    most_affected: int = Field(10, ge=0, le=1000, description="How many of the most affected rows to list.")
    erasure: Literal["auto", "linear", "thorough"] = Field(
        "auto", description="How a remedy erases. `auto` tries `linear`, and `thorough` if a gap remains."
    )
    seed: int = Field(0, ge=0, description="The seed of folds, bootstraps, placebos and samples.")

    @property
    def has_edits(self) -> bool:
        return bool(self.edits or self.overlays or self.edited)
