"""`naim estimate`, `naim contrast` and `naim encode`."""

from argparse import Namespace

from naim_ray.bundle import store
from naim_ray.bundle.model import Model
from naim_ray.cli import outputs
from naim_ray.cli.inputs import kept_names, table_of
from naim_ray.config import Config
from naim_ray.distributed.executor import RayExecutor
from naim_ray.encoders.config import DEFAULT_ENCODER
from naim_ray.errors import InputError
from naim_ray.report import contrast_words, estimate_tables
from naim_ray.workflows.encode import encode as encode_rows
from naim_ray.workflows.estimate import estimate as estimate_effects
from naim_ray.workflows.estimate_rows import EstimatePlan
from naim_ray.workflows.labelled_photos import EncoderChoice


def _reader_of_photos(args: Namespace, config: Config) -> tuple[EncoderChoice, Model | None]:
    if not args.model:
        return EncoderChoice(config.run.autoencoder or DEFAULT_ENCODER, config.encoder), None
    if config.run.autoencoder:
        raise InputError("A model reads photos with its own encoder. Leave out --autoencoder, or the model.")
    return EncoderChoice.of(model := store.load(args.model)), model


def estimate(args: Namespace, config: Config) -> None:
    out = outputs.results(args, config, estimate_tables.FILES)
    plan = EstimatePlan(config.estimate, config.additive, *_reader_of_photos(args, config))
    table = table_of(config, plan.reading(config.data))
    with outputs.run_folder(config, out) as cluster, out.staged() as staged:
        (found := estimate_effects(plan, table, RayExecutor(cluster))).save(staged)
    outputs.conclude(
        found, "", Estimates=out.path(estimate_tables.JSON), LaTeX=out.path(estimate_tables.LATEX)
    )


def contrast(args: Namespace, config: Config) -> None:
    model = store.load(args.model)
    outputs.conclude(
        contrast_words.contrast(model, args.column, args.start, args.end, config.report.output)["sentence"]
    )


def encode(args: Namespace, config: Config) -> None:
    if not (out := outputs.out_file(args, config)).lower().endswith(".parquet"):
        raise InputError(f"{config.run.out} must end in .parquet, because a code is a list of numbers.")
    encoder, model = _reader_of_photos(args, config)
    table = table_of(config, model.reading(config.data) if model else None)
    with outputs.beside_file(config, out) as cluster:
        rows = encode_rows(encoder, model, table, out, RayExecutor(cluster), kept_names(table, args.keep))
    outputs.conclude(f"Encoded the photos of {rows:,} rows.", Codes=out)
