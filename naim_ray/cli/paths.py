"""`naim interpolate` and `naim manipulate`."""

from argparse import Namespace

import numpy as np

from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.paths import routes
from naim_ray.bundle import store
from naim_ray.bundle.model import Model
from naim_ray.cli.outputs import results
from naim_ray.config import Config
from naim_ray.data.images.sources import read_picture
from naim_ray.progress import say
from naim_ray.report.filmstrip import path_files, write_path


def _read(model: Model, config: Config, *files: str) -> tuple[np.ndarray, np.ndarray]:
    info, reading = model.image_info, model.reading(config.data)
    pictures = np.stack([read_picture(file, info.size, reading, info.crop) for file in files])
    return pictures, model.encoder.encode(pictures)


def _write(model: Model, route: routes.Route, args: Namespace, config: Config) -> None:
    out = results(args, config, path_files(args.steps), clears=path_files(routes.MOST_STEPS))
    output = model.output_index(config.report.output)
    photos = config.report.photos
    paint = routes.frame_decoder(model, args.noise, args.seed) if photos else None
    path = routes.trace(model, route, paint(route) if paint else None, output, photos=photos)
    if photos and not paint:
        frames = (
            "and no example photos lie beside it, so there are no frames"
            if path.frames is None
            else "so the frames are its nearest real photos"
        )
        say(f"This model has no decoder, {frames}. `naim pretrain --autoencoder` trains a decoder.")
    if paint and path.shown is not None:
        say(f"Encoded again, the decoded frames show {100 * path.shown:.0f} % of the move.")
    if path.far.any():
        say(f"{path.far.sum()} of {len(path.far)} codes lie far from the training codes; trust those less.")
    with out.staged() as staged:
        write_path(staged, model, route, path, output, photos)
    print(f"Figure: {out.path('figure.png')}")


def interpolate(args: Namespace, config: Config) -> None:
    model = store.load(args.model).focus(config.data.image)
    _write(
        model, routes.interpolation(*_read(model, config, args.first, args.second), args.steps), args, config
    )


def manipulate(args: Namespace, config: Config) -> None:
    model, directions, audit = (
        store.load(args.model).focus(config.data.image),
        Directions.load(args.directions),
        config.audit,
    )
    directions.check_model(model)
    (picture,), (code,) = _read(model, config, args.picture)
    assert model.reference is not None
    strength = audit.strength if "strength" in audit.model_fields_set else None
    route = directions.strip(
        args.attribute, picture, code, args.steps, model.reference, audit.method, strength
    )
    _write(model, route, args, config)
