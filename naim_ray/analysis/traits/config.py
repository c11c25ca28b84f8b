"""Settings for finding the traits of photos."""

from pydantic import Field

from naim_ray.settings import Settings


class TraitsConfig(Settings):
    enabled: bool = Field(True, description="Whether training looks for the photos' traits.")
    most: int = Field(8, ge=1, le=30, description="The largest number of traits for each photo column.")
    phrases: str | None = Field(None, description="A file with a phrase of your own on each line.")
    vocabulary: bool = Field(True, description="Use the built-in phrases too.")
    model: str = Field(
        "siglip-base",
        description="The model that scores phrases against photos: `siglip-base`, `hf:OWNER/NAME` or a SigLIP folder.",
    )
    sample: int = Field(1000, ge=100, le=20_000, description="The number of photos that this model scores.")
    alone: bool = Field(False, description="Save a model that reads nothing of a photo but its traits.")
