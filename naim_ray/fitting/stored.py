"""Fits that are stored when they end, so that a run repeats none whose inputs are unchanged."""

import hashlib
import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.inputs import Input, blocks_of
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.names import members
from naim_ray.additive.rows import Rows
from naim_ray.data.tables.columns import Column
from naim_ray.fitting.checkpoints import blocks_to_fingerprint, config_to_fingerprint
from naim_ray.fitting.checks import check
from naim_ray.fitting.process_group import ALONE, ProcessGroup
from naim_ray.io import manifest, storage
from naim_ray.io.arrays import read_arrays, write_arrays
from naim_ray.progress import OnLosses, Progress, silent, untracked
from naim_ray.release import release

_KIND, _VERSION = "fit", 1


def rows_fingerprint(*parts: Rows) -> str:
    digest = hashlib.sha256()
    for rows in parts:
        for values in rows.arrays():
            digest.update(
                b"-" if values is None else np.ascontiguousarray(values).ravel().view(np.uint8).data
            )
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class Fit:
    """Everything that determines a fitted additive model. Test rows have no part in it."""

    columns: Sequence[Column]
    train: Rows
    valid: Rows | None
    """The validation rows. With None, the fit holds out some of `train`."""
    config: AdditiveConfig
    classes: int
    blocks: Sequence[Input] = ()
    intervals: bool = True
    """Whether to calibrate prediction intervals. A fit that only gives test figures does not."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "blocks", blocks_of(self.train.codes, self.blocks))

    def without(self, left_out: Collection[str]) -> "Fit":
        """Return the same fit with some blocks left out, to measure what they add."""
        inputs = [*(column.name for column in self.columns), *(block.name for block in self.blocks)]

        def remaining(terms: tuple[str, ...]) -> list[str]:
            return [term for term in terms if members(term, inputs, "force or forbid").isdisjoint(left_out)]

        def narrowed(rows: Rows) -> Rows:
            codes = {name: each for name, each in rows.codes.items() if name not in left_out}
            return replace(rows, codes=codes, x=at_least_a_column(rows.x))

        config = self.config.replace(
            force=remaining(self.config.force), forbid=remaining(self.config.forbid), bands=False
        )
        columns = self.columns or [Column(name="constant", kind="numeric")]
        blocks = [block for block in self.blocks if block.name not in left_out]
        valid = None if self.valid is None else narrowed(self.valid)
        return Fit(columns, narrowed(self.train), valid, config, self.classes, blocks, intervals=False)

    @property
    def may_train_networks(self) -> bool:
        """Whether the fit may train networks, other than the small ones of pairs."""
        return self.config.preset == "paper" or any(not block.is_linear for block in self.blocks)

    @property
    def folder_name(self) -> str:
        """The name of the folder that holds this fit's checkpoints and its result."""
        return f"fit-{replace(self, config=config_to_fingerprint(self.config)).fingerprint()}"

    def is_stored(self, folder: str) -> bool:
        """Return whether this release has finished this fit in `folder`.

        The result of another release is fitted again, but its checkpoints are resumed.
        """
        stored = manifest.peek_json(storage.join(folder, manifest.MANIFEST))
        return stored.get("release") == release() and stored.get("heredity") == self.config.heredity

    def fingerprint(self) -> str:
        settings = [each.model_dump(mode="json") for each in (*self.columns, self.config)]
        rows = rows_fingerprint(*(each for each in (self.train, self.valid) if each is not None))
        return storage.fingerprint(settings + blocks_to_fingerprint(self.blocks), self.classes, rows)

    def check(self) -> None:
        check(self.columns, self.train, self.config, classes=self.classes, blocks=self.blocks)

    def __call__(self, **options: Any) -> AdditiveModel:
        """Fit the model, passing any other `options` to `fit`."""
        from naim_ray.fitting.fit import fit

        return fit(
            self.columns,
            self.train,
            self.valid,
            self.config,
            classes=self.classes,
            blocks=self.blocks,
            intervals=self.intervals,
            **options,
        )

    def run(
        self,
        folder: str,
        processes: ProcessGroup = ALONE,
        progress: Progress = silent,
        on_losses: OnLosses = untracked,
    ) -> None:
        """Fit the model, resuming from any checkpoint in `folder`, and store the result there."""
        checkpoints = storage.join(folder, "checkpoints")
        steps = itertools.count(1)

        def on_stage(name: str, loss: float) -> None:
            on_losses(next(steps), {"validation_loss": loss}, checkpoints)

        model = self(processes=processes, checkpoints=checkpoints, progress=progress, on_stage=on_stage)
        if processes.rank == 0:
            state, arrays = model.to_state()
            storage.remove(storage.join(folder, manifest.MANIFEST))
            write_arrays(storage.join(folder, "additive.safetensors"), arrays)
            record = {"additive": state, "release": release(), "heredity": self.config.heredity}
            manifest.seal(folder, _KIND, _VERSION, record, ["additive.safetensors"])
            storage.remove(checkpoints)


def at_least_a_column(x: np.ndarray) -> np.ndarray:
    """Return `x`, or one constant column if it has none, so that a fit `without` its blocks has an input."""
    return x if x.shape[1] else np.zeros((len(x), 1))


def read_fit(folder: str) -> AdditiveModel:
    state = manifest.read_manifest(folder, _KIND, _VERSION)["additive"]
    return AdditiveModel.from_state(state, read_arrays(storage.join(folder, "additive.safetensors")))
