"""The search for settings on Ray Tune: a random search, with ASHA to stop the trials that fall behind.

Tune pickles its state and its trials' errors, and whoever can write to the work folder could plant code in those. So
Tune gets a new private folder each time. Every start is a new search with the same seed, in which a finished trial
replays its losses from the work folder.
"""

import contextlib
import io
import tempfile
from contextvars import ContextVar
from typing import Any

import pandas as pd

from naim_ray.additive.config import AdditiveConfig
from naim_ray.distributed.cluster import Cluster
from naim_ray.distributed.failures import is_final
from naim_ray.distributed.tracking import Loss
from naim_ray.distributed.trials import METRIC, Trials, trial
from naim_ray.fitting.stored import Fit
from naim_ray.io import manifest, storage
from naim_ray.progress import Meter
from naim_ray.release import release
from naim_ray.workflows.config import Range, TuneConfig
from naim_ray.workflows.search import UNTUNED, first_points, is_by_index

_KIND, _VERSION = "search", 1
_MOST_STAGES = 2**20
_WATCHERS: ContextVar[tuple[Meter, Cluster, int]] = ContextVar("receivers of the trials' progress")
"""What the callback reports to. Tune pickles its callbacks, so they cannot hold these objects themselves."""


def _number(tunes_trial: Any) -> int:
    return int(tunes_trial.trial_id.rpartition("_")[2])


def _space(trials: Trials) -> dict[str, Any]:
    from ray import tune

    def domain(name: str, axis: Range | list[Any]) -> Any:
        if not isinstance(axis, Range):
            return tune.choice(list(range(len(axis))) if is_by_index(axis) else axis)
        return (tune.loguniform if axis.log else tune.uniform)(axis.low, axis.high)

    space = {name: domain(name, axis) for name, axis in trials.config.space.items()}
    return space | {UNTUNED: tune.randint(0, 1)}  # only 0 is drawn, but a first point may hold 1


def _tuner(trials: Trials, state: str) -> Any:
    from ray import tune
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search import BasicVariantGenerator

    class Watcher(tune.Callback):
        def on_trial_result(self, iteration: int, trials: Any, trial: Any, result: Any, **info: Any) -> None:
            name = f"trial-{_number(trial)}/{METRIC}"
            _report(trials, Loss(name, result["training_iteration"], result[METRIC]))

        def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
            _report(trials)

    config = trials.config
    # A network with dropout starts slowly, so the paper preset's first epochs say little.
    grace = max(1, trials.fit.config.paper.epochs // 5) if trials.fit.config.preset == "paper" else 1
    halving = ASHAScheduler(max_t=_MOST_STAGES, grace_period=grace, reduction_factor=2)
    return tune.Tuner(
        tune.with_parameters(trial, trials=trials),
        param_space=_space(trials),
        tune_config=tune.TuneConfig(
            metric=METRIC,
            mode="min",
            num_samples=config.trials,
            search_alg=BasicVariantGenerator(first_points(config), random_state=config.seed),
            scheduler=halving if config.early_stopping else None,
            reuse_actors=True,
            trial_dirname_creator=lambda each: each.trial_id,
        ),
        run_config=tune.RunConfig(
            name=storage.name(state), storage_path=state, callbacks=[Watcher()], verbose=0
        ),
    )


def _report(tunes_trials: list[Any], *losses: Loss) -> None:
    meter, cluster, total = _WATCHERS.get()
    cluster.tracker.log(losses)
    meter(sum(each.status == "TERMINATED" for each in tunes_trials), total, "")


def _run(trials: Trials, cluster: Cluster) -> list[dict[str, Any]]:
    """Run the search, and return each trial's point and losses."""
    cluster.connect()
    _WATCHERS.set((meter := Meter("Tuning, trials"), cluster, total := trials.config.trials))
    meter(0, total, "")
    # Tune's own retries skip a trial whose worker dies while the trial is being handed to it.
    for retries in range(cluster.config.max_failures, -1, -1):
        # Tune prints its errors even when told to be quiet.
        with tempfile.TemporaryDirectory() as state, contextlib.redirect_stdout(io.StringIO()):
            results = _tuner(trials, state).fit()
        for error in results.errors:
            if is_final(error) or not retries:
                raise error
        if not results.errors:
            break
    meter(total, total, "")
    return [
        (trials.stored(each.config) or {"stages": dict(each.metrics["stages"]), "loss": None})
        | {"point": each.config}
        for each in sorted(results, key=lambda each: each.metrics["trial_id"])
    ]


def search(task: Fit, config: TuneConfig, cluster: Cluster) -> tuple[AdditiveConfig, pd.DataFrame]:
    """Return the best settings, and a table with a row for each trial. Finished trials are not run again."""
    folder = storage.join(cluster.work, f"tune-{storage.fingerprint(task.fingerprint(), release())}")
    trials, name = Trials(task, config, folder), storage.fingerprint(config.model_dump(mode="json"))
    if not storage.exists(path := storage.join(folder, f"search-{name}.json")):
        manifest.write_record(path, _KIND, _VERSION, {"trials": _run(trials, cluster)})
        storage.remove(trials.checkpoints)
    records = manifest.read_record(path, _KIND, _VERSION)["trials"]
    settings = [trials.settings(record["point"]) for record in records]
    table = pd.DataFrame(
        {
            "trial": number,
            **{name: getattr(settings[number], name) for name in config.space},
            "validation_loss": record["loss"],
            "status": "finished" if record["loss"] is not None else "stopped early",
            **{f"loss:{stage}": loss for stage, loss in record["stages"].items()},
        }
        for number, record in enumerate(records)
    )
    # Trials tie where no network is kept, and then the settings stay as they are.
    preferred = sorted(table.index, key=lambda at: not records[at]["point"].get(UNTUNED))
    best = int(table["validation_loss"][preferred].idxmin())
    return settings[best], table.assign(best=table["trial"] == best)
