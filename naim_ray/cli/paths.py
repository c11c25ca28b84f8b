"""`naim interpolate` and `naim manipulate`."""

from argparse import Namespace
from collections.abc import Callable

import numpy as np

from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.paths.routes import MOST_STEPS
from naim_ray.bundle import store
from naim_ray.cli.outputs import conclude, results
from naim_ray.config import Config
from naim_ray.data.images.sources import read_picture
from naim_ray.io.ownership.stages import WORK
from naim_ray.progress import say
from naim_ray.report.filmstrip import Filmstrip, path_files, write_path
from naim_ray.report.numbers import number
from naim_ray.report.units import effect_unit
from naim_ray.workflows import paths
from naim_ray.workflows.executor import Executor

Trace = Callable[[paths.PathPlan, np.ndarray, Executor], Filmstrip]


def _run(args: Namespace, config: Config, files: list[str], trace: Trace) -> None:
    """Read the pictures in `files`, `trace` their path, and write its figure and frames."""
    model, photos = store.load(args.model).focus(config.data.image), config.report.photos
    info = model.image_info
    reading = model.reading(config.data)
    output = model.output_index(config.report.output)
    pictures = np.stack([read_picture(file, info.size, reading, info.crop) for file in files])
    out = results(args, config, path_files(args.steps), clears=path_files(MOST_STEPS))
    plan = paths.PathPlan(model, args.steps, output, args.noise, args.seed, photos)
    strip = trace(plan, pictures, Executor(out.path(WORK)))
    path = strip.path
    if photos and not info.has_decoder:
        frames = "so the frames are its nearest real photos"
        if path.frames is None:
            frames = "and no example photos lie beside it, so there are no frames"
        say(f"This model has no decoder, {frames}. `naim pretrain --autoencoder` trains a decoder.")
    if path.frame_kind == "decoded" and path.shown is not None:
        say(f"Encoded again, the decoded frames show {100 * path.shown:.0f} % of the move.")
    if path.far.any():
        say(f"{path.far.sum()} of {len(path.far)} codes lie far from the training codes; trust those less.")
    with out.staged() as staged:
        write_path(staged, model, strip.route, path, output, photos)
    first, last = (number(float(each), sign=True) for each in path.effect[[0, -1]])
    said = f"Along the path, the photo's {effect_unit(model, output)} goes from {first} to {last}."
    conclude(said, Figure=out.path("figure.png"))


def interpolate(args: Namespace, config: Config) -> None:
    _run(args, config, [args.first, args.second], paths.interpolate)


def manipulate(args: Namespace, config: Config) -> None:
    directions, method = Directions.load(args.directions), config.audit.method
    strength = config.audit.strength if "strength" in config.audit.model_fields_set else None

    def trace(plan: paths.PathPlan, pictures: np.ndarray, executor: Executor) -> Filmstrip:
        return paths.manipulate(plan, pictures[0], directions, args.attribute, method, strength, executor)

    _run(args, config, [args.picture], trace)
