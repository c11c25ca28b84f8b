"""`naim train`, `naim tune` and `naim check`."""

import contextlib
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from naim_ray.additive.families import family_of
from naim_ray.analysis.evaluation import checkup
from naim_ray.bundle.model import Model
from naim_ray.cli import outputs
from naim_ray.cli.inputs import print_warnings, table_of
from naim_ray.cli.outputs import FIRST_REPORT, MODEL, REPORT, ROWS, TRIALS, UNUSABLE, conclude
from naim_ray.cli.publishing import publish_model
from naim_ray.config import Config
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import find_name
from naim_ray.data.tables.writers import write_table
from naim_ray.datasets.dataset import prepare
from naim_ray.datasets.splitting import split_dataset
from naim_ray.distributed.cluster import Cluster
from naim_ray.distributed.executor import RayExecutor
from naim_ray.distributed.resuming import record_shuffle, shuffle_for
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.ownership.destination import Destination
from naim_ray.io.ownership.stages import WORK
from naim_ray.progress import Meter, say
from naim_ray.report import model_sections, trait_words
from naim_ray.report.findings import leading_terms
from naim_ray.report.model_report import write_report
from naim_ray.report.page import Section
from naim_ray.workflows.tested import held_out_rows
from naim_ray.workflows.train import Plan, Trained
from naim_ray.workflows.train import train as train_model


def plan_of(config: Config, table: Table, search: bool = False) -> Plan:
    """Return the plan of a training. All that can be refused without opening an image is refused here."""
    dataset, additive = prepare(table, config.additive)
    if config.report.rows:
        raise InputError("Setting report.rows is for `naim explain --table`, and not for training.")
    if config.report.output and family_of(additive).outputs > 1:
        find_name(config.report.output, dataset.schema.classes, "The target", "class")
    plan = Plan(
        dataset,
        config.run,
        additive,
        config.autoencoder,
        config.tune if search else None,
        encoder=config.encoder,
        traits=config.traits,
        show_photos=config.report.photos,
        evaluation=config.evaluation,
    )
    plan.check()
    print_warnings(table)
    return plan


def run_plan(out: Destination, plan: Plan, cluster: Cluster) -> Trained:
    record_shuffle(cluster.work, shuffle := shuffle_for(cluster.work, out.path(MODEL)))
    return train_model(replace(plan, shuffle=shuffle), RayExecutor(cluster))


@contextlib.contextmanager
def published(
    out: Destination, trained: Trained, cluster: Cluster, table: Table, *findings: str
) -> Iterator[str]:
    """Publish the model and its records. Yield the folder for its report, which is published as the block ends."""
    assert trained.held_out is not None
    tables = {
        ROWS: trained.held_out.by_row(trained.model, trained.split_data, table.frame.index),
        TRIALS: trained.trials,
        UNUSABLE: trained.split_data.unusable_images,
    }
    rest = publish_model(out, trained.model, tables)
    record_shuffle(cluster.work)
    summary = [model_sections.training_summary(trained.model), *leading_terms(trained.model)]
    if trained.model.traits:
        summary.append(trait_words.summary(trained.model, trained.model.traits.findings))
    conclude(*summary, *findings, Model=out.path(MODEL))
    with rest.staged() as staged:
        yield staged
    conclude(Report=out.path(REPORT))


def write_results(
    folder: str,
    trained: Trained,
    config: Config,
    early: Sequence[Section] = (),
    late: Sequence[Section] = (),
    truth: Mapping[str, tuple[np.ndarray, np.ndarray]] | None = None,
) -> None:
    model, shown = trained.model, held_out_rows(trained, config.report.output)
    late = list(late)
    if trained.trials is not None:
        late.append(
            model_sections.tuning(
                trained.trials, [name for name in config.tune.space if name in trained.trials]
            )
        )
    file = storage.join(folder, REPORT)
    write_report(file, model, config.report, shown, are_test_rows=True, early=early, late=late, truth=truth)


def _write_first_report(out: Destination, config: Config, model: Model) -> None:
    """Write the report on the columns and the photos' gain. Publishing the model removes it again."""
    warning = (
        f"This is a first report, without the photos' traits. It gives way to {REPORT} when the run ends."
    )
    with replace(out, writes=[FIRST_REPORT], clears=()).staged() as staged:
        write_report(storage.join(staged, FIRST_REPORT), model, config.report, warnings=[warning])
    say(f"While the traits are sought, you can read a first report: {out.path(FIRST_REPORT)}")


def train(args: Namespace, config: Config, search: bool = False) -> None:
    more = [*([TRIALS] if search else []), *([FIRST_REPORT] if config.data.image else [])]
    out = outputs.training_results(args, config, more)
    plan = plan_of(config, table := table_of(config), search)
    plan = replace(plan, preview=partial(_write_first_report, out, config))
    with outputs.run_folder(config, out) as cluster:
        trained = run_plan(out, plan, cluster)
        with published(out, trained, cluster, table) as staged:
            write_results(staged, trained, config)


def tune(args: Namespace, config: Config) -> None:
    train(args, config, search=True)


def check(args: Namespace, config: Config) -> None:
    """Examine a table as training would. All unusable images are listed before any of them fails the command."""
    out = None
    if config.run.out:
        out = outputs.results(args, config, ["check.json", UNUSABLE] if config.data.image else ["check.json"])
        outputs.check_run_folder(out)
    strict = config.data
    lenient = {key: "drop" for key in ("missing_images", "missing_faces") if getattr(strict, key) == "fail"}
    plan = plan_of(config, table_of(config, strict.replace(**lenient)))
    with tempfile.TemporaryDirectory() as scratch:
        work = out.path(WORK) if out else scratch
        with Cluster(config.ray, work) as cluster:
            meter = Meter("Checking images, parts")
            split_data = split_dataset(plan.dataset, work, cluster.run, meter, crop=plan.crop)
    print_warnings(plan.dataset.table)
    findings = checkup.examine(split_data, plan.additive)
    print(checkup.as_text(findings))
    problems = split_data.unusable_images
    if out:
        with out.staged() as staged:
            storage.write_json(storage.join(staged, "check.json"), findings)
            if problems is not None:
                write_table(storage.join(staged, UNUSABLE), [problems])
    if problems is not None and (fatal := problems[problems["setting"].isin(lenient)]).size:
        setting = fatal["setting"].iloc[0]
        raise InputError(
            f"Training would stop at the {len(fatal):,} rows with unusable images that are listed above. "
            f"Fix them, or set data.{setting}=drop or data.{setting}=keep."
        )
