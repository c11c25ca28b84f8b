"""Sending a training loop's losses and checkpoints to Ray Train as reports."""

import json
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ray
import ray.train

from naim_ray.distributed.tracking import Loss

_SECONDS = 5
"""The least time between two reports. Train accepts one every two seconds, and the workers would wait for it."""
POINTER = "checkpoint.json"


class Reporter:
    """A worker's `OnLosses`. Train gets only a pointer to a checkpoint, since that must outlive Train's run."""

    def __init__(self) -> None:
        self._losses: list[Loss] = []
        self._checkpoint: str | None = None
        self._reported_at = time.monotonic()

    def __call__(self, step: int, losses: Mapping[str, float], checkpoint: str | None) -> None:
        import torch

        self._losses += [Loss(name, step, value) for name, value in losses.items()]
        self._checkpoint = checkpoint or self._checkpoint
        is_due = torch.tensor(time.monotonic() - self._reported_at > _SECONDS).int()
        torch.distributed.broadcast(is_due, 0)  # all workers must report equally often
        if is_due:
            self.flush()

    def flush(self) -> None:
        if not self._losses:
            return
        metrics: dict[str, Any] = {name: value for name, _, value in self._losses}
        metrics |= {"step": self._losses[-1].step, "losses": list(map(list, self._losses))}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, POINTER).write_text(json.dumps({"uri": self._checkpoint}), encoding="utf-8")
            is_new = self._checkpoint and ray.train.get_context().get_world_rank() == 0
            ray.train.report(metrics, ray.train.Checkpoint.from_directory(folder) if is_new else None)
        self._losses, self._checkpoint, self._reported_at = [], None, time.monotonic()


class ToDriver(ray.train.UserCallback):
    """A callback in Train's controller that forwards the reported losses to the driver."""

    def __init__(self, mailbox: Any) -> None:
        self._mailbox = mailbox

    def after_report(self, run_context: Any, metrics: list[dict[str, Any]], checkpoint: Any) -> None:
        ray.get(self._mailbox.add_losses.remote(metrics[0]["losses"]))
