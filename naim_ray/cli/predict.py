"""`naim predict`."""

from argparse import Namespace

from naim_ray.bundle import store
from naim_ray.bundle.batch import predict_table
from naim_ray.cli.inputs import table_of, tell
from naim_ray.cli.outputs import beside_file, out_file
from naim_ray.config import Config
from naim_ray.data.tables.writers import check_table_name
from naim_ray.progress import Meter


def predict(args: Namespace, config: Config) -> None:
    out = out_file(args, config)
    check_table_name(out)
    model = store.load(args.model)
    table = table_of(config, model.reading(config.data))
    keep = [name for flag in args.keep for name in ([flag] if table.has(flag) else flag.split(",")) if name]
    with beside_file(config, out) as cluster:
        meter = Meter("Encoding images, parts")
        rows = predict_table(
            model,
            table,
            out,
            work=cluster.work,
            keep=keep,
            runner=cluster.encode,
            progress=meter,
            traits=args.traits,
            interval=args.interval,
        )
    tell(table)
    print(f"{rows:,} predictions: {out}")
