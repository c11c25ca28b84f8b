"""One trial of a search: a fit on the stored codes, scored on the validation rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from naim_ray.additive.config import AdditiveConfig
from naim_ray.cuda import cpu_only
from naim_ray.fitting.stored import Fit
from naim_ray.io import manifest, storage
from naim_ray.workflows.config import TuneConfig
from naim_ray.workflows.search import values_at

_KIND, _VERSION = "trial", 1
METRIC = "validation_loss"


@dataclass(frozen=True)
class Trials:
    """The trials of a search. Finished ones are stored in `folder`, so that a longer or changed search reuses them."""

    fit: Fit
    config: TuneConfig
    folder: str

    @property
    def checkpoints(self) -> str:
        return storage.join(self.folder, "checkpoints")

    def settings(self, point: dict[str, Any]) -> AdditiveConfig:
        return self.fit.config.replace(**values_at(self.fit.config, self.config, point))

    def path(self, point: dict[str, Any]) -> str:
        name = storage.fingerprint(self.settings(point).model_dump(mode="json"))
        return storage.join(self.folder, f"{name}.json")

    def stored(self, point: dict[str, Any]) -> dict[str, Any] | None:
        path = self.path(point)
        return manifest.read_record(path, _KIND, _VERSION) if storage.exists(path) else None

    def score(self, point: dict[str, Any], on_stage: Callable[[str, float], None]) -> float:
        valid, config = self.fit.valid, self.settings(point).replace(bands=False)
        assert valid is not None
        with cpu_only():  # a trial reserves no GPU
            model = replace(self.fit, config=config)(
                on_stage=on_stage, refit=False, checkpoints=self.checkpoints
            )
        losses = model.loss(valid.y, model.linear_predictor(valid.x, valid.codes, valid.offset))
        return float(np.average(losses, weights=valid.weight))


def trial(point: dict[str, Any], trials: Trials) -> None:
    """Run one trial as Tune's trainable. The scheduler may end it at any report."""
    from ray import tune

    stages: list[tuple[str, float]] = []

    def on_stage(name: str, loss: float) -> None:
        stages.append((name, float(loss)))
        tune.report({METRIC: float(loss), "stages": list(stages)})

    if record := trials.stored(point):
        for stage in record["stages"].items():
            on_stage(*stage)
    else:
        record = {"loss": trials.score(point, on_stage), "stages": dict(stages)}
        manifest.write_record(trials.path(point), _KIND, _VERSION, record)
    tune.report({METRIC: record["loss"], "stages": stages})
