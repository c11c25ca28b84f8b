"""Where a command writes. Every command gets its folder or file here, and it is checked before any work."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace

from naim_ray.bundle import store
from naim_ray.bundle.model import Model
from naim_ray.config import Config
from naim_ray.distributed.cluster import Cluster
from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.io.lease import BusyError, exclusive
from naim_ray.io.ownership.destination import Destination, check_place
from naim_ray.io.ownership.stages import RAY, WORK, remove_stages, stages

REPORT, METRICS, MODEL, EXAMPLES, LOG = "report.html", "metrics.json", "model", "examples", "ray.log"
TRIALS, UNUSABLE, ROWS, TRAITS = "trials.csv", "unusable_images.csv", "rows.parquet", "traits.json"
FIRST_REPORT = "first-report.html"
_WHILE_RUNNING = (".lock", LOG, f"{WORK}/{RAY}/")
_ABOUT_A_MODEL = (METRICS, ROWS, TRAITS, TRIALS, UNUSABLE, FIRST_REPORT, "remedy.json", "recovery.json")
_IMAGE_FLAGS = ("images", "first", "second", "picture", "photo")
_INPUT_FLAGS = ("config", "directions", "labels", "file", "words", "checks", *_IMAGE_FLAGS)


def inputs_of(args: Namespace, config: Config) -> list[str]:
    """Return the files and folders that the flags and settings name for reading."""
    named = [config.run.table, config.run.autoencoder, config.traits.phrases, *config.audit.overlays]
    named += [vars(args).get(flag) for flag in _INPUT_FLAGS] + (vars(args).get("rivals") or [])
    named += [store.find(folder) for flag in ("model", "against") if (folder := vars(args).get(flag))]
    return [storage.absolute(path) for path in named if path]


def out_path(config: Config) -> str:
    if not config.run.out:
        raise InputError("Name where to write, with --out or the setting run.out.")
    out = storage.absolute(config.run.out)
    for above in () if storage.is_remote(out) else storage.ancestors(out):
        if storage.info(above).is_file:
            raise InputError(f"Cannot write to {config.run.out}: {above} is a file, not a folder.")
    return out


def out_folder(config: Config, may_be_sealed: bool = False) -> str:
    out = out_path(config)
    if storage.info(out).is_file:
        raise InputError(f"{config.run.out} is a file, but --out must name a folder here.")
    if manifest.sealed_files(out) and not may_be_sealed:
        raise InputError(f"{config.run.out} holds a saved model or autoencoder. Choose another folder.")
    return out


def _report_belongs_to(out: str) -> str | None:
    """Return the kind of run whose report is in `out`. Other reports can be drawn again, and may be replaced."""
    if not storage.exists(storage.join(out, REPORT)):
        return None
    if manifest.kind_of(metrics := storage.join(out, METRICS)) and "split" in manifest.peek_json(metrics):
        return "training run"
    return "audit" if manifest.kind_of(storage.join(out, "audit.json")) else None


def results(
    args: Namespace, config: Config, writes: Sequence[str], clears: Sequence[str] = (), kind: str = ""
) -> Destination:
    """Return the folder of `--out`, for the files in `writes`. `kind` names the run, if its report is a record."""
    out = Destination(out_folder(config), writes, clears, inputs_of(args, config))
    if REPORT in writes and (found := _report_belongs_to(out.folder)) not in (None, kind):
        raise InputError(f"{config.run.out} holds the report of another {found}. Choose another folder.")
    if METRICS in writes and not kind and manifest.sealed_files(out.path(MODEL)):
        raise InputError(f"{config.run.out} holds a model, with its own metrics. Choose another folder.")
    out.check()
    return out


def model_results(args: Namespace, config: Config, writes: Sequence[str]) -> Destination:
    """Return the folder for a model and the files in `writes`. Files about an earlier model will be removed."""
    out = results(args, config, writes, _ABOUT_A_MODEL, "training run")
    for folder in filter(storage.is_link, map(out.path, (MODEL, EXAMPLES))):
        raise InputError(f"{folder} is a link, which naim-ray did not make. Choose another folder.")
    store.check_destination(out.path(MODEL))
    store.check_examples_destination(out.path(EXAMPLES))
    return out


def training_results(args: Namespace, config: Config, more: Sequence[str] = ()) -> Destination:
    """Return the folder for a model, its metrics, its report and the files in `more`."""
    writes = [METRICS, REPORT, ROWS, *more]
    if config.data.image:
        writes += [UNUSABLE, TRAITS] if config.traits.enabled else [UNUSABLE]
    return model_results(args, config, writes)


def refuse_own_folder(model: Model, config: Config) -> None:
    if storage.is_same(storage.join(out_path(config), MODEL), str(model.folder)):
        raise InputError(f"{config.run.out} holds this model, with its own report. Choose another folder.")


def out_file(args: Namespace, config: Config) -> str:
    out = out_path(config)
    if storage.is_folder(out):
        raise InputError(f"{config.run.out} is a folder, but --out must name a file here.")
    check_place(out, inputs_of(args, config))
    return out


def check_run_folder(out: Destination) -> None:
    replace(out, writes=_WHILE_RUNNING, clears=()).check()


@contextlib.contextmanager
def run_folder(config: Config, out: Destination) -> Iterator[Cluster]:
    """Lock `out` against other runs, and yield the cluster. Stages are stored under `out/work`."""
    check_run_folder(out)
    work = out.path(WORK)
    with exclusive(out.folder), Cluster(config.ray, work, out.path(LOG)) as cluster:
        storage.remove_partial_files(out.folder, recursive=False)
        for stage in stages(work):
            if storage.is_folder(storage.join(work, stage)):
                storage.remove_partial_files(storage.join(work, stage))
        yield cluster


@contextlib.contextmanager
def beside_file(config: Config, file: str) -> Iterator[Cluster]:
    """Yield a cluster with a hidden work folder beside `file`. The folder stays only if a rerun can resume."""
    folder = storage.join(storage.parent(file), f".{storage.name(file)}.work")
    hidden = Destination(folder, [], _WHILE_RUNNING)

    def remove() -> None:
        hidden.clear()
        remove_stages(hidden.path(WORK))
        storage.remove_if_empty(hidden.folder)

    check_run_folder(hidden)
    try:
        with run_folder(config, hidden) as cluster:
            yield cluster
    except BusyError:
        raise BusyError(file) from None
    except InputError:
        remove()
        raise
    remove()


def conclude(*findings: object, **places: str) -> None:
    """End a command: print its findings, and then where each named result is."""
    print(*findings, *(f"{name}: {place}" for name, place in places.items()), sep="\n", flush=True)
