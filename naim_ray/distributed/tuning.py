"""The search on Ray Tune. Each trial fits on the stored codes and is scored on the validation rows."""

import contextlib
import io
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from naim_ray.additive.config import AdditiveConfig
from naim_ray.cuda import cpu_only
from naim_ray.distributed.cluster import Cluster
from naim_ray.distributed.failures import is_final
from naim_ray.fitting.stored import Fit
from naim_ray.io import manifest, storage
from naim_ray.progress import Meter, Progress
from naim_ray.release import release
from naim_ray.workflows.config import TuneConfig
from naim_ray.workflows.search import SCOUTS, bars, candidates

_KIND, _VERSION = "trial", 1


def _trial(choice: dict[str, Any], task: Fit, settings: list[AdditiveConfig]) -> None:
    from ray import tune

    stages: list[tuple[str, float]] = []

    def on_stage(name: str, loss: float) -> None:
        stages.append((name, float(loss)))
        tune.report({"stages": list(stages), "loss": None})

    config, valid = settings[choice["trial"]].replace(bands=False), task.valid
    assert valid is not None
    with cpu_only():  # a trial reserves no GPU
        model = replace(task, config=config)(on_stage=on_stage, refit=False)
    loss = np.average(
        model.loss(valid.y, model.link(valid.x, valid.codes, valid.offset)), weights=valid.weight
    )
    tune.report({"stages": stages, "loss": float(loss)})


def _run_wave(
    cluster: Cluster,
    task: Fit,
    settings: list[AdditiveConfig],
    paths: dict[int, str],
    bar: dict[str, float],
    progress: Progress,
) -> list[Exception]:
    """Run the trials of `paths`, storing each one's record there as it ends. Returns the others' errors."""
    cluster.connect()
    from ray import tune

    finished = [number for number in range(max(paths)) if number not in paths]

    class Recorder(tune.Callback):
        def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
            record = {"stages": dict(trial.last_result["stages"]), "loss": trial.last_result["loss"]}
            manifest.write_record(paths[trial.config["trial"]], _KIND, _VERSION, record)
            finished.append(trial.config["trial"])
            progress(len(finished), len(settings), "")

    def trails(trial_id: str, result: Mapping[str, Any]) -> bool:
        return result["loss"] is None and any(loss > bar.get(name, np.inf) for name, loss in result["stages"])

    system, inner = storage.resolve(storage.join(cluster.work, "ray"))
    tuner = tune.Tuner(
        tune.with_parameters(_trial, task=task, settings=settings),
        param_space={"trial": tune.grid_search(list(paths))},
        tune_config=tune.TuneConfig(reuse_actors=True),
        run_config=tune.RunConfig(
            storage_path=inner,
            storage_filesystem=system,
            stop=trails,
            callbacks=[Recorder()],
            verbose=0,
        ),
    )
    with contextlib.redirect_stdout(io.StringIO()):  # Tune prints its errors even when told to be quiet
        errors = tuner.fit().errors
    storage.remove(storage.join(cluster.work, "ray"))
    return list(errors)


def search(task: Fit, config: TuneConfig, cluster: Cluster) -> tuple[AdditiveConfig, pd.DataFrame]:
    """The best settings, and a row for each trial. Finished trials are not run again."""
    settings, meter = candidates(task.config, config), Meter("Tuning, trials")
    folder = storage.join(cluster.work, f"tune-{storage.fingerprint(task.fingerprint(), release())}")
    records: list[dict[str, Any]] = []
    for wave in (range(min(SCOUTS, config.trials)), range(SCOUTS, config.trials)):
        bar = bars(records) if records and config.early_stopping else {}
        names = {n: storage.fingerprint(settings[n].model_dump(mode="json"), bar, n) for n in wave}
        paths = {number: storage.join(folder, f"{name}.json") for number, name in names.items()}
        # Tune's own retries pass over a trial whose worker dies while it is being handed that trial.
        for retries in range(cluster.config.max_failures, -1, -1):
            pending = {number: path for number, path in paths.items() if not storage.exists(path)}
            if not pending:
                break
            meter(wave.stop - len(pending), config.trials, "")
            for error in _run_wave(cluster, task, settings, pending, bar, meter):
                if is_final(error) or not retries:
                    raise error
        records += [manifest.read_record(path, _KIND, _VERSION) for path in paths.values()]
    trials = pd.DataFrame(
        {
            "trial": number,
            **{name: getattr(settings[number], name) for name in config.space},
            "validation_loss": record["loss"],
            "status": "finished" if record["loss"] is not None else "stopped early",
            **{f"loss:{stage}": loss for stage, loss in record["stages"].items()},
        }
        for number, record in enumerate(records)
    )
    best = int(trials["validation_loss"].idxmin())
    return settings[best], trials.assign(best=trials["trial"] == best)
