"""What an audit examines: any system that gives a score to each row of a table of photos.

A new kind of system is a subclass of `AuditedSystem` in a module of its own, with a line in `registry.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from naim_ray.additive.families import Family
from naim_ray.additive.rows import Rows
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.row_parts import AuditRows
from naim_ray.bundle.model import Model
from naim_ray.data.blocks import LONE_IMAGE, Block
from naim_ray.data.config import DataConfig
from naim_ray.data.images.crop import Crop
from naim_ray.data.images.sources import image_column_name
from naim_ray.data.photos import PhotoColumn, holds_lists
from naim_ray.data.tables.table import Table
from naim_ray.io.parts import Runner
from naim_ray.progress import Progress


@dataclass(frozen=True)
class SystemFacts:
    """What an audit and its report need to know about a system. The defaults suit a plain scoring function."""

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


@dataclass(frozen=True)
class Scores:
    """A system's answers for n rows."""

    values: np.ndarray
    """[n]: the scores, on the link scale. NaN marks a row that could not be scored."""
    codes: np.ndarray | None = None
    """[n, d]: what the system's encoder made of the photos, if known. It reveals edits that the system never saw."""
    far: np.ndarray | None = None
    """[n]: whether each photo is unlike the training photos, if known."""

    def take(self, index: np.ndarray) -> "Scores":
        return Scores(**{name: each[index] for name, each in vars(self).items() if each is not None})


@dataclass(frozen=True)
class Baseline:
    """What a system predicts for n rows without their photos. Gaps in outcomes are adjusted for it."""

    terms: np.ndarray
    """[n, t]: the columns' effects, the most important first."""
    eta: np.ndarray
    """[n]: the prediction on the link scale."""
    response: np.ndarray
    """[n]: the prediction on the target's scale."""
    outcome: np.ndarray
    """[n]: the rows' outcomes, in the form that the gap's regression takes."""


def only_photo_block(table: Table) -> Block:
    """Return the photo column that the table's settings name, or else the only one that the table has."""
    column = image_column_name(table)
    return Block(name=LONE_IMAGE, column=column, kind="images" if holds_lists(table, column) else "image")


class AuditedSystem(Protocol):
    """A system under audit.

    A subclass defines `open`, `id`, `facts` and `score`. The other methods have defaults, which suit a system that
    reads nothing but the photo.
    """

    @classmethod
    def open(cls, subject: Any, config: AuditConfig) -> Self | None:
        """Return the system for what the user asked to audit, or None if `subject` is of another kind."""

    @property
    def id(self) -> str:
        """The system's version or checksum, which the audit's record stores."""

    @property
    def facts(self) -> SystemFacts: ...

    def score(self, table: Table, rows: AuditRows, photos: PhotoColumn, work: str, runner: Runner) -> Scores:
        """Score the table's rows with the given photos, which may be edited ones.

        Long work should go through `runner` and store its parts under `work`, so that it can resume.
        """

    def photo_blocks(self, table: Table) -> list[Block]:
        """Return the photo columns that the system reads, the audited one first."""
        return [only_photo_block(table)]

    def inputs(self, table: Table, with_target: bool) -> Rows:
        """Return the columns that the system reads beside the photos, with the target or else NaN as `y`."""
        y = table.cells(self.facts.target).numbers() if with_target else np.full(len(table), np.nan)
        return Rows(np.empty((len(table), 0)), y)

    def baseline(self, rows: AuditRows, of_target: bool) -> Baseline:
        """Return the predictions without photos. `of_target` says whether the rows' outcomes are the target."""
        zeros = np.zeros(len(rows.x))
        return Baseline(np.empty((len(zeros), 0)), zeros, zeros, rows.outcome)


@runtime_checkable
class CodedSystem(AuditedSystem, Protocol):
    """A system whose score is a known function of a photo's code, so that attributes' directions can move it."""

    @property
    def model(self) -> Model:
        """The model that knows the training codes, the traits and the decoder."""

    def encode(
        self,
        table: Table,
        rows: AuditRows,
        photos: list[PhotoColumn],
        work: str,
        runner: Runner,
        progress: Progress,
    ) -> tuple[AuditRows, dict[str, slice]]:
        """Encode the columns of `photo_blocks`, and return the rows with the files of the audited column's codes.

        The returned rows' offsets include the effects of all other photos and texts, which the audit holds fixed.
        """

    def scorer(self, rows: AuditRows) -> Callable[[np.ndarray], np.ndarray]:
        """Return the function from the rows' codes [n, d] to their scores [n]."""

    def response(self, scores: np.ndarray) -> np.ndarray:
        """Return scores [n] on the target's scale."""
