"""What an audit examines: a system that gives a score to each row of a table of photos."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from naim_ray.additive.families import Family
from naim_ray.additive.rows import Rows
from naim_ray.analysis.audit.row_parts import AuditRows
from naim_ray.data.blocks import LONE_IMAGE, Block
from naim_ray.data.config import DataConfig
from naim_ray.data.images.crop import Crop
from naim_ray.data.images.sources import image_column_name
from naim_ray.data.photos import PhotoColumn, holds_lists
from naim_ray.data.tables.table import Table
from naim_ray.io.parts import Runner

_SAME_CODE = 1e-4
"""Two codes that differ by less than this share of their length differ only by rounding."""


@dataclass(frozen=True)
class SystemFacts:
    """What an audit and its report need to know about a system. The defaults suit somebody else's model."""

    description: str
    """A phrase for the report, such as "the function `score` in box.py"."""
    target: str = "the score"
    """The name of what the system predicts."""
    link: str = "identity"
    """The link function of the scores. Effects and thresholds are on this scale."""
    classes: tuple[str, ...] = ()
    output: int = 0
    """Which of several outputs is audited."""
    gap_family: Family | None = None
    """The family of the regression that measures gaps in the target. None means least squares."""
    group: str | None = None
    """The column that groups the rows, unless the table's settings name another."""
    size: int = 2**15
    """The side of the picture that the system sees. A much larger photo is reduced before it is edited."""
    crop: Crop = "whole"
    max_pixels: int = DataConfig().max_pixels
    is_fitted: bool = False
    """Whether it is a model of this package, whose scores are predictions of the target."""
    most_failed: float = 1
    """The share of the rows that may lack a score before a finding is inconclusive."""


@dataclass(frozen=True)
class Scores:
    """A system's answers for n rows."""

    values: np.ndarray
    """[n]: the scores, on the link scale. NaN marks a row that could not be scored."""
    codes: np.ndarray | None = None
    """[n, d]: what the system's encoder made of the photos, if known. It reveals edits that the system never saw."""
    far: np.ndarray | None = None
    """[n]: whether each photo is unlike the training photos, if known."""
    pixels: np.ndarray | None = None
    """[n]: checksums of the photos as the system was given them, if known. They reveal edits that changed nothing."""

    def differ_from(self, other: "Scores") -> np.ndarray:
        """Return a mask of the rows in which the system may have seen another photo."""
        if self.codes is not None and other.codes is not None:
            distance = np.linalg.norm(self.codes - other.codes, axis=1)
            return np.asarray(distance > _SAME_CODE * np.linalg.norm(other.codes, axis=1))
        return np.ones(len(self.values), bool) if self.pixels is None else self.pixels != other.pixels

    def take(self, index: np.ndarray) -> "Scores":
        return Scores(**{name: each[index] for name, each in vars(self).items() if each is not None})


def only_photo_block(table: Table) -> Block:
    """Return the photo column that the table's settings name, or else the only one that the table has."""
    column = image_column_name(table)
    return Block(name=LONE_IMAGE, column=column, kind="images" if holds_lists(table, column) else "image")


class AuditedSystem(Protocol):
    """A system under audit: a `FittedModel`, or an `OutsideModel`."""

    @property
    def id(self) -> str:
        """The system's version or checksum, which the audit's record stores."""

    @property
    def facts(self) -> SystemFacts: ...

    def photo_blocks(self, table: Table) -> list[Block]:
        """Return the photo columns that the system reads, the audited one first."""

    def inputs(self, table: Table, with_target: bool) -> Rows:
        """Return the columns that the system reads beside the photos, with the target or else NaN as `y`."""

    def score(self, table: Table, rows: AuditRows, photos: PhotoColumn, work: str, runner: Runner) -> Scores:
        """Score the table's rows with the given photos, which may be edited ones."""

    def score_again(self, table: Table, photos: PhotoColumn) -> np.ndarray | None:
        """Return the scores [n] of a second call on the same photos, or None if the system has no noise."""
