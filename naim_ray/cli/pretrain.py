"""`naim pretrain` and `naim import-diffae`."""

import posixpath
from argparse import Namespace
from dataclasses import replace
from typing import Any

from naim_ray.autoencoder.config import Recipe
from naim_ray.autoencoder.presets import resolve
from naim_ray.autoencoder.pretraining import checkpoints
from naim_ray.cli.inputs import print_warnings
from naim_ray.cli.outputs import conclude, inputs_of, out_folder, run_folder
from naim_ray.config import Config
from naim_ray.data.images.scan import scan
from naim_ray.data.images.sources import ImageColumn, folder_table, image_column_name
from naim_ray.data.images.unusable import refuse_unusable, rows_to_keep
from naim_ray.data.tables.readers import read_table
from naim_ray.distributed.pretraining import as_begun, distinct, pretrain_on, recipe_for
from naim_ray.encoders.config import EncoderConfig
from naim_ray.encoders.folder import check_free, destination, read_info
from naim_ray.encoders.registry import autoencoder_folder, check_autoencoder, crop_of
from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.io.ownership.stages import WORK, remove_stages, stages
from naim_ray.progress import Meter, say


def _images(source: str, config: Config) -> ImageColumn:
    if not storage.exists(source):
        raise InputError(f"There is no folder or table at {source}.")
    table = None
    if storage.is_folder(source):
        table = folder_table(source, config.data)
        if table is None and not any(n.lower().endswith(".parquet") for n in storage.list_files(source)):
            raise InputError(f"The folder {source} holds no images.")
    table = table or read_table(source, config.data)
    images = ImageColumn(table, image_column_name(table))
    refuse_unusable(images, images.absent)
    return images


def _encoder_as_begun(
    start: str | None, settings: EncoderConfig, begun: dict[str, Any], work: str
) -> tuple[str | None, EncoderConfig]:
    """Return the encoder and the settings with which a run began, since a new import may have other defaults.

    That is the run's own copy of `start`. If the copy is gone, the run's record fills in the settings left open.
    """
    if not begun or (start and manifest.is_sealed(start)):
        return start, settings
    for name in storage.children(work):
        if start and name.startswith("encoder-") and manifest.is_sealed(folder := storage.join(work, name)):
            info = read_info(folder)
            is_named = info.description.startswith(f"pretrained encoder {storage.name(start)} at ")
            if is_named and begun.get("start") == info.id_as_a_start:
                return folder, settings
    # The record names the crop only if that is the whole photo.
    settings = settings.with_defaults("whole" if "crop" in begun else "square", "measurements" in begun)
    return start, settings.replace(resolution=settings.resolution or begun["size"]) if start else settings


def _announce(out: str) -> None:
    info = read_info(out)
    if info.terms:
        say(info.terms)
    conclude(Autoencoder=f"{out} ({info.description})")


def pretrain(args: Namespace, config: Config) -> None:
    out, start = out_folder(config, may_be_sealed=True), config.run.autoencoder
    finished = read_info(out) if manifest.sealed_files(out) else None  # a rerun may find its own result
    resolve(config.autoencoder, gpus=0)
    check_autoencoder(start, config.encoder)
    if start and storage.is_same(start, out):
        raise InputError("--out names the autoencoder to start from. Choose a new folder.")
    place = replace(destination(out, training=True), inputs=inputs_of(args, config))
    place.check()
    for stage in (place.path(f"{WORK}/{name}") for name in stages(place.path(WORK))):
        if used := [each for each in place.inputs if storage.is_inside(each, stage)]:
            raise InputError(f"{used[0]} is an input, but lies in work that is deleted at the end. Move it.")
    images = _images(args.images, config)
    with run_folder(config, place) as cluster:
        made = Recipe.parse(finished.recipe).fingerprint_fields() if finished and finished.recipe else None
        begun = made or checkpoints.newest_run(out)
        start, seeing = _encoder_as_begun(start, config.encoder, begun, cluster.work)
        seen = scan(
            images, cluster.work, cluster.run, Meter("Checking images, parts"), crop_of(start, seeing)
        )
        rows_to_keep(images, seen.problems)
        print_warnings(images.table)
        start = autoencoder_folder(start, cluster.work, seeing) if start else None
        images = images.take(distinct(seen.digests))
        settings, seeing = as_begun(
            config.autoencoder, lambda each: each.items() <= begun.items(), start, seeing
        )
        recipe = recipe_for(settings, images, cluster, start, seeing)
        if finished and made != recipe.fingerprint_fields():
            check_free(out)
        pretrain_on(cluster, images, recipe, out, start)
        remove_stages(cluster.work)
    _announce(out)


def import_checkpoint(args: Namespace, config: Config) -> None:
    if not storage.info(args.file).is_file:
        raise InputError(f"There is no checkpoint at {args.file}.")
    run = config.run.replace(out=config.run.out or posixpath.splitext(storage.name(args.file))[0])
    out = out_folder(config.model_copy(update={"run": run}))
    from naim_ray.autoencoder.diffae import import_diffae

    import_diffae(args.file, out)
    _announce(out)
