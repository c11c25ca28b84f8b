"""Sending a command's losses to Ray's metrics, and to TensorBoard and MLflow if the settings name them."""

import contextlib
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from naim_ray.distributed.config import RayConfig
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.progress import OnLosses, say

EXPERIMENT = "naim-ray"
_UPLOAD_SECONDS = 10
"""In an object store, each flush uploads the whole event file again."""
_MLFLOW_DEFAULTS = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2"}


class Loss(NamedTuple):
    name: str
    step: int
    value: float


def labelled(label: str, on_losses: OnLosses) -> OnLosses:
    return lambda step, losses, saved: on_losses(step, {f"{label}/{n}": losses[n] for n in losses}, saved)


class _MlflowRun:
    """An MLflow run. Its first loss creates it, so a command that trains nothing leaves no run."""

    def __init__(self, uri: str, name: str) -> None:
        os.environ.update(_MLFLOW_DEFAULTS | dict(os.environ))
        try:
            import mlflow
        except ImportError:
            raise InputError('Setting ray.mlflow needs the extra: pip install ".[mlflow]"') from None
        self._mlflow, self._name, self._is_lost = mlflow, name, False
        self._id: str | None = None
        experiment = os.environ.get("MLFLOW_EXPERIMENT_NAME", EXPERIMENT)
        try:
            self._client = mlflow.MlflowClient(uri)
            known = self._client.get_experiment_by_name(experiment)
            self._experiment = known.experiment_id if known else self._client.create_experiment(experiment)
        except mlflow.MlflowException as error:
            raise InputError(f"Setting ray.mlflow: that server or store cannot be used. {error}") from None

    def _send(self, method: Callable[..., object], *arguments: Any) -> None:
        """Call `method` for this run. If the server fails, warn once and let the training go on."""
        try:
            if not self._is_lost:
                self._id = (
                    self._id or self._client.create_run(self._experiment, run_name=self._name).info.run_id
                )
                method(self._id, *arguments)
        except self._mlflow.MlflowException as error:
            self._is_lost = True
            say(f"MLflow gets no more losses of this run. {error}")

    def log(self, losses: Sequence[Loss]) -> None:
        metric, now = self._mlflow.entities.Metric, int(1000 * time.time())
        self._send(self._client.log_batch, [metric(name, value, now, step) for name, step, value in losses])

    def end(self, kind: type[BaseException] | None, *_: Any) -> None:
        if self._id:
            self._send(self._client.set_terminated, "FAILED" if kind else "FINISHED")


class _EventFile:
    """A TensorBoard event file that is written in the calling thread.

    tensorboardX's `SummaryWriter` writes in a thread that dies on any error, after which it blocks for good.
    """

    def __init__(self, folder: str) -> None:
        from tensorboardX.event_file_writer import EventsWriter, directory_check

        self._folder, self._is_lost, self._flushed = folder, False, -math.inf
        try:
            directory_check(storage.absolute(folder))
            self._writer = EventsWriter(storage.join(storage.absolute(folder), "events"))
        except OSError as error:
            raise InputError(f"Setting ray.tensorboard: {folder} cannot be written. {error}") from None

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """Turn any error into one warning, since a full disk or a lost store must not end the training."""
        try:
            yield
        except Exception as error:
            if not self._is_lost:
                say(f"TensorBoard gets no more losses of this run: {self._folder} cannot be written. {error}")
            self._is_lost = True

    def log(self, losses: Sequence[Loss]) -> None:
        from tensorboardX.proto.event_pb2 import Event
        from tensorboardX.summary import scalar

        if self._is_lost:
            return
        with self._writing():
            for name, step, value in losses:
                self._writer.write_event(Event(wall_time=time.time(), step=step, summary=scalar(name, value)))
            if not storage.is_remote(self._folder) or time.monotonic() - self._flushed > _UPLOAD_SECONDS:
                self._writer.flush()
                self._flushed = time.monotonic()

    def close(self) -> None:
        with self._writing():
            self._writer.close()


class Tracker(contextlib.ExitStack):
    """The receiver of a run's losses. It lives in the driver, so that restarted workers add to the same run."""

    def __init__(self, config: RayConfig, run: str) -> None:
        super().__init__()
        self._run, self._folder = run, config.tensorboard
        self._mlflow = _MlflowRun(config.mlflow, run) if config.mlflow else None
        if self._mlflow:
            self.push(self._mlflow.end)

    @cached_property
    def _events(self) -> _EventFile:
        return self.enter_context(contextlib.closing(_EventFile(str(self._folder))))

    @cached_property
    def _gauge(self) -> Any:
        from ray.util.metrics import Gauge

        return Gauge("naim_loss", "The latest value of each loss of a naim-ray run.", ("run", "loss"))

    def __call__(self, step: int, losses: Mapping[str, float], checkpoint: str | None) -> None:
        """Log the losses of a loop in this process, as its `OnLosses`."""
        self.log([Loss(name, step, value) for name, value in losses.items()])

    def log(self, losses: Sequence[Loss]) -> None:
        if "ray" in sys.modules and sys.modules["ray"].is_initialized():
            for name, _, value in losses:
                self._gauge.set(value, {"run": self._run, "loss": name})
        if self._folder and losses:
            self._events.log(losses)
        if self._mlflow and losses:
            self._mlflow.log(losses)
