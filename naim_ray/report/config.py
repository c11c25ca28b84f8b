"""Settings for reports."""

from pydantic import Field

from naim_ray.settings import Settings


class ReportConfig(Settings):
    photos: bool = Field(
        True,
        description="Show real and decoded images. Without them, training keeps no photo in `examples` either.",
    )
    rows: tuple[int, ...] = Field(
        (), description="The rows to break down. A report prints no other row's values."
    )
    output: str | None = Field(None, description="The class that single curves show, for a multiclass model.")
