"""The base class of the scikit-learn estimators."""

import contextlib
import copy
import tempfile
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.validation import _check_sample_weight, check_array, check_is_fitted, validate_data

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.inputs import Codes
from naim_ray.additive.rows import Rows
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.bundle import store
from naim_ray.bundle.model import Model
from naim_ray.bundle.novelty import table_warnings
from naim_ray.data.config import DataConfig
from naim_ray.data.splits.assignment import TEST
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.frame_settings import SavedSettings, settings_for, split_of_frame
from naim_ray.data.tables.frames import from_mixed_array, from_native, from_records, with_text_names
from naim_ray.data.tables.schema import Schema, infer_schema
from naim_ray.data.tables.table import Table
from naim_ray.datasets.dataset import (
    Dataset,
    encoded_in_memory,
    labelled,
    refuse_targets,
    resolve_family,
    unused_setting_warnings,
)
from naim_ray.datasets.splitting import GivenSplit
from naim_ray.encoders.config import DEFAULT_ENCODER, EncoderConfig
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.python_warnings import raise_warnings
from naim_ray.workflows.config import RunConfig
from naim_ray.workflows.executor import Executor

if TYPE_CHECKING:
    from naim_ray.workflows.train import Plan

Names = str | Sequence[str] | None
_GROUPS = "(groups)"
_ADDITIVE = ("preset", "dropout", "feature_dropout", "pairs", "monotone", "force", "forbid", "bands")


class Base(BaseEstimator):
    """Holds the shared parameters, runs the fit, and turns a frame into the model's rows."""

    def __init__(
        self,
        image: Names = None,
        *,
        text: Names = None,
        codes: Names = None,
        autoencoder: str = DEFAULT_ENCODER,
        encoder: dict[str, Any] | None = None,
        traits: bool | dict[str, Any] = True,
        preset: str = "default",
        dropout: float | None = None,
        feature_dropout: float | None = None,
        pairs: int | None = None,
        monotone: dict[str, str] | None = None,
        force: list[str] | None = None,
        forbid: list[str] | None = None,
        bands: bool = True,
        additive: dict[str, Any] | None = None,
        data: dict[str, Any] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.image, self.text, self.codes = image, text, codes
        self.autoencoder, self.encoder, self.traits, self.preset = autoencoder, encoder, traits, preset
        self.dropout, self.feature_dropout, self.pairs = dropout, feature_dropout, pairs
        self.monotone, self.force, self.forbid, self.bands = monotone, force, forbid, bands
        self.additive, self.data, self.random_state = additive, data, random_state

    def __copy__(self) -> Self:
        """Return a copy that keeps the model's examples, which a pickle leaves out."""
        other = object.__new__(type(self))
        other.__dict__.update(vars(self))
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(copy.deepcopy(vars(self), memo))
        return other

    def __getstate__(self) -> dict[str, Any]:
        """Return the parameters, with the files of the saved model in place of the objects that it is made of."""
        state = dict(super().__getstate__())
        if "model_" in state:
            state["model_files"] = store.to_files(state.pop("model_"))
        if isinstance(state["data"], SavedSettings):
            state["saved_data"] = dict(state.pop("data"))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "model_files" in state:  # a pickle of the release cf6cfae holds `model_` itself
            state["model_"] = store.from_files(state.pop("model_files"))
        if "saved_data" in state:
            state["data"] = SavedSettings(state.pop("saved_data"))
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """Return X as a frame. Named columns are matched by name, in any order, and others by position."""
        columns = () if reset else self.model_.schema.columns
        frame = from_native(X, frozenset(c.name for c in columns if c.kind == "numeric" and not c.unit))
        frame = from_records(X) if frame is None else frame
        if frame is not None and any(isinstance(name, str) for name in frame.columns):
            X = frame = with_text_names(frame)
            if not frame.columns.is_unique:
                twice = frame.columns[frame.columns.duplicated()][0]
                raise InputError(f'Two columns are named "{twice}". Rename one.')
            if reset:
                validate_data(self, frame, skip_check_array=True)
            if reset or hasattr(self, "feature_names_in_"):
                return frame
        frame = from_mixed_array(X) if frame is None else frame
        if frame is None or all(map(pd.api.types.is_numeric_dtype, frame.dtypes)):
            frame = pd.DataFrame(
                validate_data(self, X, reset=reset, dtype="numeric", ensure_all_finite="allow-nan")
            )
        else:
            validate_data(self, frame, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(frame.shape[1])])
        return frame.set_axis(list(names), axis=1)

    def _config(self, family: dict[str, Any], schema: Schema) -> tuple[AdditiveConfig, list[str]]:
        """Return the additive settings, and warnings about the parameters that have no effect."""
        chosen = {name: getattr(self, name) for name in _ADDITIVE} | family | {"seed": self.random_state}
        given = {name: value for name, value in chosen.items() if value is not None}
        more = self.additive or {}
        own, config = AdditiveConfig.parse(given), resolve_family(AdditiveConfig.parse(given | more), schema)
        warnings = [
            f"The parameter {'random_state' if name == 'seed' else name} has no effect: additive sets {name} too."
            for name in sorted(given.keys() & more.keys())
            if getattr(own, name) not in (getattr(AdditiveConfig(), name), getattr(config, name))
        ]
        if not schema.image and self.autoencoder != DEFAULT_ENCODER:
            warnings.append("The parameter autoencoder has no effect: name the column of images with image.")
        return config, warnings + unused_setting_warnings(config)

    def _fit(self, X: Any, y: np.ndarray, target: Column, family: dict[str, Any], **per_row: Any) -> Self:
        from naim_ray.workflows.train import Plan, train

        frame = self._frame(X, reset=True)
        check_consistent_length(frame, y, *per_row.values())
        while target.name in frame.columns:  # an unnamed target beside the coordinates x and y, say
            target = target.model_copy(update={"name": f"{target.name} (target)"})
        data, warnings = settings_for(
            list(frame.columns), self.data, image=self.image, text=self.text, codes=self.codes
        )
        for argument, column in (("weight", data.weight), ("groups", data.group)):
            if column and per_row[argument] is not None:
                warnings.append(f'The column "{column}" has no effect: fit() was given the {argument} too.')
        table = Table.of(frame, data.replace(folds=None), "X")
        split = split_of_frame(table)
        schema = infer_schema(table).model_copy(update={"target": target})
        schema = schema.seen_in(table.take(split != TEST)) if (split == TEST).any() else schema
        config, idle = self._config(family, schema)
        table.warnings.extend(warnings + idle)
        weight = (
            schema.weights(table) if per_row["weight"] is None else _check_sample_weight(per_row["weight"], y)
        )
        rows = Rows(
            schema.encode(table), y, weight=weight, offset=_offsets(schema.offsets(table), per_row["offset"])
        )
        keys = None if per_row["groups"] is None else _group_keys(per_row["groups"])
        (dataset := Dataset.of(table, schema, rows)).check(config)
        run = RunConfig(autoencoder=str(self.autoencoder) if dataset.photos else None)
        plan = Plan(
            dataset,
            run,
            config,
            given=GivenSplit(split, keys),
            encoder=EncoderConfig.parse(self.encoder or {}),
            traits=self._traits(),
        )
        plan.check()
        with in_process() as executor:
            self.model_ = train(plan, executor).model
        self.model_.detach()
        self.__dict__.pop("remedy_", None)
        return self

    def _traits(self) -> TraitsConfig:
        return TraitsConfig.parse(self.traits if isinstance(self.traits, dict) else {"enabled": self.traits})

    def _with_model(self, model: Model) -> Self:
        """Return a copy of this estimator that holds another model."""
        other = copy.copy(self)
        other.model_ = copy.copy(model)
        vars(other.model_).update(
            about=copy.deepcopy(model.about), id=Model.id, folder=None, data=self.model_.data
        )
        other.model_.share_autoencoder(self.model_)
        return other

    @property
    def _model(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def _output(self, output: Any) -> str | None:
        """Return the name of a class as the model spells it, or None unless the model is multiclass."""
        model = self._model
        return (
            model.outputs[model.output_index(str(output))] if model.outputs and output is not None else None
        )

    def _table(self, X: Any, y: Any = None, groups: Any = None) -> Table:
        """Return X as a table with the model's settings, and with columns for any `y` and `groups`."""
        model = self._model
        frame, settings = self._frame(X, reset=False), {"image_folder": (self.data or {}).get("image_folder")}
        if y is not None:
            if model.target in (column.name for column in model.schema.columns):
                raise InputError(
                    f'The target and a feature are both named "{model.target}". Fit the model again.'
                )
            frame = with_column(frame, model.target, y)
        if groups is not None:
            frame, settings["group"] = with_column(frame, _GROUPS, _group_keys(groups)), _GROUPS
        table = Table.of(frame, model.reading(DataConfig.parse(settings)), "X")
        table.conventions = {n: value for n in ("decimal", "date_order") if (value := getattr(model.data, n))}
        return table

    def _labelled(self, table: Table, sample_weight: Any = None, offset: Any = None) -> Dataset:
        """Return the table's rows that have a target."""
        if not table.has(self.model_.target):
            raise InputError(f'Pass y, or give X the column "{self.model_.target}".')
        check_consistent_length(table.frame, sample_weight, offset)
        refuse_targets(dataset := labelled(table, self.model_.schema), self.model_.additive.config)
        rows, kept = dataset.rows, dataset.table.frame.index.to_numpy() - 1
        weight = (
            rows.weight if sample_weight is None else _check_sample_weight(sample_weight, table.frame)[kept]
        )
        given = None if offset is None else np.asarray(offset)[kept]
        return dataset.with_rows(weight=weight, offset=_offsets(rows.offset, given))

    def _refit(self, dataset: Dataset) -> "Plan":
        """Return a plan for new fits, with test rows, that have the fitted model's columns and settings."""
        from naim_ray.workflows.train import Plan

        model, table = self.model_, dataset.table
        if not table.config.group and model.schema.group and table.has(model.schema.group):
            table.config = table.config.replace(group=model.schema.group)
        run = RunConfig(autoencoder=model.autoencoder_folder() if dataset.photos else None)
        traits = self._traits() if model.traits else TraitsConfig(enabled=False)
        return Plan(dataset, run, model.additive.config, traits=traits)

    def _dataset(self, X: Any, offset: Any = None) -> Dataset:
        """Return the rows of X with their codes and no target, and warn of unfamiliar ones."""
        model, table = self._model, self._table(X)
        x = model.schema.encode(table)
        check_consistent_length(x, offset)
        rows = Rows(x, np.full(len(x), np.nan), offset=_offsets(model.schema.offsets(table), offset))
        dataset = Dataset.of(table, model.schema, rows)
        if dataset.photos:
            dataset = encoded_in_memory(dataset, model.autoencoder_folder())
        table.warnings.extend(table_warnings(model.familiar, table, x, [dataset.rows.codes]))
        raise_warnings(table.warnings)
        return dataset

    def _inputs(self, X: Any, offset: Any = None) -> tuple[np.ndarray, Codes, np.ndarray | None]:
        rows = self._dataset(X, offset).rows
        return rows.x, rows.codes, rows.offset

    def _response(self, X: Any, offset: Any) -> np.ndarray:
        inputs = self._inputs(X, offset)
        return self.model_.additive.response(self.model_.linear_predictor(*inputs))

    def save(self, folder: storage.PathLike, *, examples: storage.PathLike | bool = False) -> None:
        """Write a model folder, which `load` and every `naim` command can read. It holds no training data.

        `examples=True` also writes the training photos, codes and hashes that explanations and checks use. They go
        beside the model, to `FOLDER-examples`, or to `examples` if the folder is named `model`. A path names
        another place for them.
        """
        check_is_fitted(self)
        self.model_.about["inputs"] = {
            "count": self.n_features_in_,
            "names": self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None,
        }
        store.save(self.model_, folder, examples)


def _group_keys(groups: Any) -> np.ndarray:
    """Return a string key for each row, equal where the groups are equal, and "" where a group is missing."""
    values = pd.Series(list(groups), dtype=object)
    return np.where(values.isna() | values.isin([""]), "", pd.factorize(values)[0].astype(str))


def _offsets(from_columns: np.ndarray | None, given: Any) -> np.ndarray | None:
    if given is None:
        return from_columns
    offset = column_or_1d(check_array(given, ensure_2d=False, dtype=float, input_name="offset"))
    return np.asarray(offset if from_columns is None else offset + from_columns)


def with_column(frame: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    """Return the frame with a new column, which is matched by position as scikit-learn matches y."""
    check_consistent_length(frame, values)
    column = values if isinstance(values, pd.Series) else pd.Series(column_or_1d(values))
    return frame.assign(**{name: column.set_axis(frame.index)})


def listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(() if names is None else names)


@contextlib.contextmanager
def in_process() -> Iterator[Executor]:
    with tempfile.TemporaryDirectory() as work:
        yield Executor(work)
