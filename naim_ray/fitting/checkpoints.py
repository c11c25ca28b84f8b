"""The state of an unfinished fit, from which it resumes to the same result."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from naim_ray.additive.config import IMAGE, AdditiveConfig
from naim_ray.additive.inputs import Input
from naim_ray.fitting.fit_data import FitData
from naim_ray.io import storage

State = tuple[dict[str, Any], dict[str, np.ndarray]]


def blocks_to_fingerprint(blocks: Sequence[Input]) -> list[dict[str, Any]]:
    """Return the blocks as they enter a fingerprint. A lone image is left out, as it was in the first release."""
    return [asdict(block) for block in blocks if block != Input(IMAGE, "image")]


def config_to_fingerprint(config: AdditiveConfig) -> AdditiveConfig:
    """Return the settings as they enter the names of checkpoints and of their folders.

    The default of `heredity` was true when the released checkpoints were named. Both values therefore share one
    name, and what is stored under it records which of them it was made with.
    """
    return config.replace(heredity=bool(config.heredity))


def _fingerprint(data: FitData, config: AdditiveConfig) -> str:
    settings = [each.model_dump() for each in (config_to_fingerprint(config), *data.columns)]
    settings += blocks_to_fingerprint(list(data.blocks.values()))
    return storage.fingerprint(data.version, data.digest, settings, data.family.outputs)


class Checkpoints:
    """A fit's one checkpoint file. Its name hashes the format, rows and settings, so no other fit reads it."""

    def __init__(self, folder: str | None, data: FitData, config: AdditiveConfig | None = None) -> None:
        self._processes, self._version = data.processes, data.version
        self._heredity = data.config.heredity
        self._path = folder and storage.join(
            folder, f"additive-{_fingerprint(data, config or data.config)}.safetensors"
        )

    def save(self, record: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        if self._path and self._processes.rank == 0:
            record = {"format": "naim-ray/additive-checkpoint", "format_version": self._version, **record}
            record["heredity"] = self._heredity
            contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
            contiguous["record"] = np.frombuffer(json.dumps(record).encode(), dtype=np.uint8)
            storage.write_bytes(self._path, safetensors.save(contiguous))

    def load(self) -> State | None:
        """Read the checkpoint on the first worker, and return it on every worker. A damaged file counts as none."""
        if not self._path:
            return None
        found = self._processes.rank == 0 and storage.exists(self._path)
        content = np.frombuffer(storage.read_bytes(self._path) if found else b"", dtype=np.uint8)
        if not (size := int(self._processes.sum(np.array([len(content)]))[0])):
            return None
        content = self._processes.sum(content if found else np.zeros(size, dtype=np.uint8))
        try:
            arrays = safetensors.load(content.tobytes())
        except SafetensorError:
            return None
        record = json.loads(arrays.pop("record").tobytes())
        if record.pop("heredity", self._heredity) != self._heredity:
            return None
        return record, {name: a.copy() for name, a in arrays.items()}
