"""The table and the settings that many commands begin by reading."""

from naim_ray.bundle.model import Model
from naim_ray.config import Config
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.readers import read_table
from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError
from naim_ray.progress import say


def table_of(config: Config, data: DataConfig | None = None) -> Table:
    if not config.run.table:
        raise InputError("Name the table, with --table or the setting run.table.")
    return read_table(config.run.table, data or config.data)


def kept_names(table: Table, flags: list[str]) -> list[str]:
    """Return the columns of `--keep`. Commas separate names, unless a column has the whole name."""
    return [name for flag in flags for name in ([flag] if table.has(flag) else flag.split(",")) if name]


def print_warnings(table: Table) -> None:
    """Print the table's warnings that have not been printed yet."""
    for warning in table.warnings.unread():
        say(warning)


def same_fit(model: Model, config: Config) -> Config:
    """Return the settings that fitted `model`, overridden by those that the user has set."""
    columns = model.schema.columns
    kept = {
        "features": [c.name for c in columns],
        "categorical": [c.name for c in columns if c.kind == "categorical"],
    }
    given = config.data.model_dump(exclude_unset=True, exclude={"image"} if len(model.photos) > 1 else set())
    data = model.data.replace(**{"target": model.target, **kept, **given, "folds": None})
    additive = model.additive.config.replace(**config.additive.model_dump(exclude_unset=True))
    run = config.run.replace(autoencoder=model.autoencoder)
    return config.model_copy(update={"data": data, "additive": additive, "run": run})
