"""Settings for reading a table and its images."""

from typing import Literal, Self

from pydantic import Field, model_validator

from naim_ray.data.pickled import PickledSettings


class DataConfig(PickledSettings):
    target: str | None = Field(None, description="The column to predict.")
    image: str | tuple[str, ...] | None = Field(
        None,
        description="The column of image paths, URIs or bytes, or several. A cell may list several photos.",
    )
    text: tuple[str, ...] = Field((), description="Columns of free text, each of which becomes a term.")
    codes: tuple[str, ...] = Field(
        (), description="Columns whose cells are lists of numbers: your own codes."
    )
    tags: tuple[str, ...] = Field(
        (), description="Columns whose cells list labels, such as genres. Default: those that clearly do."
    )
    location: tuple[str, ...] = Field(
        (), description="The columns of latitude and longitude, in degrees. They become one term."
    )
    order: tuple[str, ...] = Field(
        (), description="The classes of an ordinal target, the lowest first. Numbers need none."
    )
    image_folder: str | None = Field(
        None, description="Where the image paths start, from the table's folder. Default: that folder."
    )
    group: str | None = Field(
        None, description="Rows that share this column's value stay together in the split."
    )
    features: tuple[str, ...] | None = Field(None, description="The columns to use. Default: all usable.")
    exclude: tuple[str, ...] = Field((), description="Columns to leave out.")
    categorical: tuple[str, ...] = Field((), description="Columns to read as categories, whatever they hold.")
    numeric: tuple[str, ...] = Field(
        (), description="Columns to read as numbers, even if they look like codes."
    )
    verbatim: tuple[str, ...] = Field(
        (),
        description="Columns of labels in which `Aa` is not `aa`, nor `1.0` `1`: features, target or group.",
    )
    weight: str | None = Field(None, description="The column of sample weights.")
    offset: str | None = Field(None, description="A column that is added on the link scale.")
    exposure: str | None = Field(None, description="A column whose logarithm is added on the link scale.")

    time: str | None = Field(None, description="Split by this column: the newest rows are the test rows.")
    split: str | None = Field(None, description="A column that says `train`, `validation` or `test`.")
    validation_share: float = Field(0.15, gt=0, lt=1, description="The share of rows for validation.")
    test_share: float = Field(0.2, gt=0, lt=1, description="The share of rows for the test.")
    folds: int | None = Field(None, ge=2, le=20, description="Test every row, by this many folds of groups.")
    seed: int = Field(0, ge=0, description="The seed of the split.")

    separator: str | None = Field(
        None, min_length=1, max_length=1, description="The mark between fields. Default: detected."
    )
    encoding: str | None = Field(
        None, description="The file's encoding. Default: the byte-order mark's, UTF-8, or Windows-1252."
    )
    sheet: str | None = Field(None, description="The workbook's sheet. Default: the first with a table.")
    header_row: int | None = Field(None, ge=1, description="The row of the column names. Default: detected.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark. Default: detected.")
    date_order: Literal["dmy", "mdy"] | None = Field(
        None, description="How to read 03/04/2026. Default: detected."
    )
    missing_values: tuple[str, ...] = Field((), description="More spellings of a missing value.")

    missing_images: Literal["fail", "drop", "keep"] = Field(
        "fail", description="For a row with no usable image: stop, drop it, or keep it as a missing image."
    )
    max_pixels: int = Field(64_000_000, ge=1, le=170_000_000, description="Larger images are unusable.")
    background: Literal["auto", "white", "black"] | None = Field(
        None,
        description="What transparent pictures are laid over. New fits use `auto`: white, or black for a picture "
        "that would vanish on white. A stored model keeps its own.",
    )
    near_duplicates: bool = Field(True, description="Count resized and recompressed copies as one group.")
    align_faces: bool = Field(False, description="Crop each image to its largest face, as FFHQ does.")
    missing_faces: Literal["fail", "drop", "keep"] = Field(
        "drop", description="As `missing_images`, for an image in which `align_faces` finds no face."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.validation_share + self.test_share > 0.9:
            raise ValueError("validation_share and test_share must leave a tenth of the rows for training.")
        if self.location and len(set(self.location)) != 2:
            raise ValueError("location needs two columns: the latitude, and then the longitude.")
        if self.time and self.split:
            raise ValueError("give either time or split, not both.")
        if self.folds and (self.time or self.split):
            raise ValueError("folds are drawn at random, so leave time and split out.")
        return self

    @property
    def block_columns(self) -> set[str]:
        """The names, as the user gave them, of the columns that hold photos, texts or codes."""
        images = (self.image, *self.image.split(",")) if isinstance(self.image, str) else self.image or ()
        return {*images, *self.text, *self.codes}
