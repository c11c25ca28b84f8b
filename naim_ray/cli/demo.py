"""`naim synth`, and `naim demo`: the whole pipeline on drawn scenes, with the planted effects beside the fitted."""

import contextlib
from argparse import Namespace
from functools import partial

import numpy as np

from naim_ray.analysis.audit.labels import Attribute
from naim_ray.analysis.audit.learning import learn_directions
from naim_ray.autoencoder.presets import resolve
from naim_ray.cli.inputs import table_of
from naim_ray.cli.outputs import conclude, out_folder, run_folder, training_results
from naim_ray.cli.train import plan_of, published, run_plan, write_results
from naim_ray.config import Config
from naim_ray.data import synth as generator
from naim_ray.data.splits.assignment import TEST
from naim_ray.distributed.executor import RayExecutor
from naim_ray.io import storage
from naim_ray.progress import Meter
from naim_ray.report.planted import PLANTED, planted_curves, planted_section
from naim_ray.workflows.explain import shift_sections
from naim_ray.workflows.tested import held_out_rows

KIND, EFFECT, SIZE, SEED = "scenes", "linear", 32, 0
STEPS = 250
"""The measurements carry the causes, so the autoencoder need only learn to draw the scenes recognisably."""


def synth(args: Namespace, config: Config) -> None:
    out = out_folder(config)
    generator.write(args.kind, args.effect, args.rows, args.size, args.seed, out, Meter("Drawing images"))
    conclude(f"Drew {args.rows:,} images of {args.kind}.", Table=storage.join(out, "table.csv"))


def demo(args: Namespace, config: Config) -> None:
    data = storage.join(out_folder(config), "data")
    resolve(config.autoencoder, gpus=0)
    columns = config.data.replace(target="y", image="image", folds=None)
    run = config.run.replace(table=storage.join(data, "table.csv"))
    autoencoder = config.autoencoder
    if autoencoder.preset == "demo":
        autoencoder = autoencoder.replace(steps=autoencoder.steps or STEPS)
    config = config.model_copy(update={"data": columns, "run": run, "autoencoder": autoencoder})
    out = training_results(args, config, ["directions.json", "recovery.json"])
    generator.destination(data, args.rows).check()
    with run_folder(config, out) as cluster, contextlib.ExitStack() as results:
        drawn = generator.sample(KIND, EFFECT, args.rows, SEED)
        if not generator.is_written(drawn, data):
            generator.write(KIND, EFFECT, args.rows, SIZE, SEED, data, Meter("Drawing images"))
        trained = run_plan(out, plan_of(config, table := table_of(config)), cluster)
        staged = results.enter_context(published(out, trained, cluster, table, PLANTED))

        rows, known = trained.split_data.dataset.rows, trained.split_data.sides != TEST
        places = [Attribute(name=name, kind="numeric") for name in ("right", "low")]
        codes = rows.codes["image"][known]
        labels = drawn.factors[known, :2]
        groups = np.asarray(rows.group)[known]
        directions = learn_directions(codes, labels, groups, places, trained.model.image_info.encoder_id)
        directions.save(storage.join(staged, "directions.json"))

        shown, truth = held_out_rows(trained), partial(generator.image_effect, KIND, EFFECT)
        planted, recovery = planted_section(shown, drawn.factors[~known], truth)
        storage.write_json(storage.join(staged, "recovery.json"), recovery)
        shifts = shift_sections(shown, directions, config.audit, config.report.photos, RayExecutor(cluster))
        write_results(staged, trained, config, [planted], shifts, planted_curves(rows.x[known]))
