"""`naim predict`."""

from argparse import Namespace

from naim_ray.bundle import store
from naim_ray.cli.inputs import kept_names, table_of
from naim_ray.cli.outputs import beside_file, conclude, out_file
from naim_ray.config import Config
from naim_ray.data.tables.writers import check_table_name
from naim_ray.distributed.executor import RayExecutor
from naim_ray.workflows.predict import predict as predict_rows


def predict(args: Namespace, config: Config) -> None:
    check_table_name(out := out_file(args, config))
    model = store.load(args.model)
    table = table_of(config, model.reading(config.data))
    keep = kept_names(table, args.keep)
    with beside_file(config, out) as cluster:
        rows = predict_rows(model, table, out, RayExecutor(cluster), keep, args.traits, args.interval)
    conclude(f"Made {rows:,} predictions of {model.target}, each with its terms' effects.", Predictions=out)
