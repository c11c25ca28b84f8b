"""Applies the `data` settings to a frame in Python, for which some of them have no meaning."""

from typing import Any

import numpy as np

from naim_ray.data.config import DataConfig
from naim_ray.data.splits.assignment import SPLIT_SPELLINGS, TEST, TRAIN, VALIDATION, moments_of, named_split
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import match_name
from naim_ray.errors import InputError

_FOR_FILES = ("separator", "encoding", "sheet", "header_row")
_ROLES = ("group", "weight", "offset", "exposure", "time", "split")
_LISTS = ("features", "exclude", "categorical", "numeric", "verbatim", "tags")
_PARAMETERS = ("image", "text", "codes")


class SavedSettings(dict[str, Any]):
    """The settings of a loaded model. A later frame may lack the columns that they name."""

    @classmethod
    def of(cls, config: DataConfig) -> "SavedSettings":
        left_out = {*_PARAMETERS, *_FOR_FILES, *_ignored(config)}
        return cls(config.model_dump(mode="json", exclude_defaults=True, exclude=left_out))


def _ignored(config: DataConfig) -> dict[str, str]:
    """Return the settings that mean nothing for a frame, each with the reason."""
    reasons = dict.fromkeys(_FOR_FILES, "X is no file")
    reasons |= dict.fromkeys(("test_share", "folds"), "fit() makes no test")
    if not config.time:
        reasons["validation_share"] = "fit() holds out a fifth of the rows, unless data has a time or split"
    if not config.image:
        reasons["seed"] = "the fit's seed is random_state"
    return reasons


def settings_for(
    names: list[str], given: dict[str, Any] | None, **parameters: Any
) -> tuple[DataConfig, list[str]]:
    """Return the settings for a frame with these columns, and warnings about those that have no effect."""
    chosen, warnings = dict(given or {}), []
    named = {name: value for name, value in parameters.items() if value}
    for name in (name for name, value in named.items() if chosen.get(name) not in (None, value)):
        warnings.append(f'The setting data.{name} has no effect: the parameter {name} names "{named[name]}".')
    single = {name: [value] for name, value in named.items() if name != "image" and isinstance(value, str)}
    config = DataConfig.parse(chosen | named | single)
    if isinstance(given, SavedSettings):
        roles = {role: name for role in ("target", *_ROLES) if (name := getattr(config, role))}
        absent = {role: name for role, name in roles.items() if not match_name(name, names)}
        lists = {each: getattr(config, each) for each in _LISTS if getattr(config, each)}
        present = {
            each: [name for name in listed if match_name(name, names)] for each, listed in lists.items()
        }
        lacking = [(role, name) for role, name in absent.items() if role != "target"]
        lacking += [("feature", name) for name in config.features or () if name not in present["features"]]
        warnings += [
            f'X lacks "{name}", the saved model\'s {role} column, so this fit has none.'
            for role, name in lacking
        ]
        config = config.replace(**dict.fromkeys(absent), **present)
        if config.target:  # y is the target now, but its column must not become a feature
            config = config.replace(target=None, exclude=[*config.exclude, config.target])
        return config, warnings
    if config.target:
        raise InputError("Pass the target to fit() as y, and leave data.target out.")
    for name, why in _ignored(config).items():
        if getattr(config, name) != getattr(DataConfig(), name):
            warnings.append(f"The setting data.{name} has no effect: {why}.")
    return config, warnings


def keep_split_of_training(table: Table, trained: DataConfig, folds: int | None = None) -> None:
    """Set the table to hold out rows by the time or split column of the model's training, where it can."""
    table.config = table.config.replace(folds=folds)
    if not (column := trained.time or trained.split):
        return
    if not table.has(column):
        obstacle = "X lacks that column"
    elif folds:
        obstacle = "folds are always random. Leave out folds to hold out one test set by that column"
    elif trained.split and TEST not in map(SPLIT_SPELLINGS.get, table.cells(column).keys()):
        obstacle = "none of its rows says test"
    else:
        kept = {"time", "split", "validation_share", "test_share"}
        table.config = table.config.replace(**trained.model_dump(include=kept))
        return
    table.warnings.append(f'Rows are held out at random, and not by "{column}" as in training: {obstacle}.')


def split_of_frame(table: Table) -> np.ndarray:
    """Return each row's part of the split, by the `split` or `time` column. With neither, every row trains."""
    config, split = table.config, np.full(len(table), TRAIN)
    if config.split:
        split = named_split(table, (TRAIN,))
        if tests := int((split == TEST).sum()):
            column = table.find(config.split)
            table.warnings.append(f'Rows whose "{column}" says test: {tests:,}, left out of the fit.')
    elif config.time:
        moments = moments_of(table)
        split[moments > np.quantile(moments, 1 - config.validation_share)] = VALIDATION
    return split
