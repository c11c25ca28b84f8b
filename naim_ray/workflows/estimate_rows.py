"""The plan of an estimate, and the rows and variables that it is made from."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.families import family_of
from naim_ray.analysis.audit.outside.attributes import measurement_named
from naim_ray.analysis.estimates.config import EstimateConfig
from naim_ray.analysis.estimates.variables import Variable, informative, refuse_small_levels
from naim_ray.bundle.model import Model
from naim_ray.data.config import DataConfig
from naim_ray.data.splits.assignment import TRAIN
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import find_name, match_name
from naim_ray.datasets.dataset import Dataset, encoded, with_family
from naim_ray.datasets.splitting import GivenSplit, split_dataset
from naim_ray.encoders.folder import read_info
from naim_ray.encoders.measurements import MEASUREMENTS
from naim_ray.encoders.registry import check_autoencoder
from naim_ray.errors import InputError
from naim_ray.workflows.encode import measurements_by_row, trait_scores
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.labelled_photos import EncoderChoice

_CHOSEN_TRAITS = (
    "A trait is chosen because it goes with the outcome. On the rows that it was chosen from, a weak trait's "
    "estimate is therefore too large. Confirm it on other rows."
)


@dataclass(frozen=True)
class EstimatePlan:
    config: EstimateConfig
    additive: AdditiveConfig
    encoder: EncoderChoice = field(default_factory=EncoderChoice)
    model: Model | None = None
    """A model whose traits may be named as effects. Its encoder then reads its photo columns."""

    def __post_init__(self) -> None:
        if not self.config.effects:
            raise InputError("Name the columns or traits whose effects you want, with --effects.")

    def reading(self, given: DataConfig) -> DataConfig:
        """Return the settings for the table. With a model, its photos are read as that model reads them."""
        if given.time or given.split:
            raise InputError("An estimate uses every row. Leave out data.time and data.split.")
        return self.model.reading(given).replace(text=given.text, codes=given.codes) if self.model else given

    @property
    def traits(self) -> list[str]:
        model = self.model
        return (
            [label for block in model.photos for label in model.trait_labels(block.name)[:-1]]
            if model
            else []
        )


@dataclass(frozen=True)
class Sample:
    """The usable rows. The dataset's columns and blocks are the controls that are learned."""

    dataset: Dataset
    additive: AdditiveConfig
    effects: list[Variable]
    fixed: list[Variable]
    linear: list[Variable]
    other_traits: list[Variable] | None = None
    """If an effect is read from the photos, which would determine it: the traits that stand for the rest of them."""
    measured: int = 0
    """The number of measurements with which a photo's code begins."""

    def measurements(self, term: str) -> np.ndarray:
        codes = self.dataset.rows.codes[term]
        parts = [codes] if isinstance(codes, np.ndarray) else (piece for _, piece in codes.pieces())
        return np.vstack([each[:, : self.measured] for each in parts], dtype=float)

    def take(self, keep: np.ndarray, why: str) -> "Sample":
        """Return the rows in a mask. `why` describes the others in a warning."""
        if not keep.any():
            raise InputError(f"No row is left, because all are {why}.")
        if not keep.all():
            self.dataset.table.warnings.append(
                f"Rows that are {why}: {(~keep).sum():,} of {len(keep):,}, left out."
            )
        lists = {name: getattr(self, name) for name in ("effects", "fixed", "linear", "other_traits")}
        taken: dict[str, Any] = {
            name: each and [variable.take(keep) for variable in each] for name, each in lists.items()
        }
        return replace(self, dataset=self.dataset.take(keep), **taken)


def _named_columns(plan: EstimatePlan, table: Table) -> list[str]:
    """Return the columns that the plan names, and refuse an unknown name or one with two roles."""
    config, names = plan.config, []
    for name in config.effects:
        if table.has(name):
            names.append(table.find(name))
        elif not (table.config.image and measurement_named(name)):
            find_name(
                name,
                [*table.names, *plan.traits],
                table.label,
                "column or trait" if plan.traits else "column",
            )
    names += map(table.find, (*config.fixed, *config.linear))
    roles = [table.config.target, *table.config.block_columns, *table.config.tags, *table.config.location]
    taken = {table.match(name) for name in roles if name}
    for name in (name for name in names if names.count(name) > 1 or name in taken):
        raise InputError(
            f'"{name}" is named twice, among the effects, the controls and the target. Give it one role.'
        )
    return names


def _read_from_photos(plan: EstimatePlan, sample: Sample, names: list[str], executor: Executor) -> Sample:
    """Return the sample with the effects of these `names` added, which are traits or measurements."""
    dataset, found, effects = sample.dataset, {}, []
    if plan.model and plan.model.traits:
        records = plan.model.traits.findings["traits"]
        for (name, values), record in zip(
            trait_scores(plan.model, dataset.rows.codes).items(), records, strict=True
        ):
            unit = "having it" if record["two_valued"] else "one standard deviation more"
            found[name] = Variable(Column(name=name, kind="numeric"), values, unit)
    for name in names:
        if trait := match_name(name, found):
            effects.append(found.pop(trait))
            dataset.table.warnings.once("chosen traits", _CHOSEN_TRAITS)
            continue
        key = str(measurement_named(name))
        found.pop(MEASUREMENTS[key].name, None)
        values = measurements_by_row(next(iter(dataset.photos.values())), executor)[key]
        values = (values - np.nanmean(values)) / (np.nanstd(values) or 1)
        effects.append(Variable(Column(name=name, kind="numeric"), values, "one standard deviation more"))
    return replace(sample, effects=[*sample.effects, *effects], other_traits=list(found.values()))


def sample_of(plan: EstimatePlan, table: Table, executor: Executor) -> Sample:
    config = plan.config
    table.config = table.config.replace(exclude=[*table.config.exclude, *_named_columns(plan, table)])
    dataset, additive = with_family(table, plan.additive)
    family = family_of(additive, len(dataset.schema.classes))
    if family.outputs > 1 or family.rows_are_coupled:
        advice = "If the classes have an order, use --family ordinal. " if family.outputs > 1 else ""
        raise InputError(
            f"There are no estimates for the {family.name} family. {advice}Choose another family."
        )
    if dataset.photos:
        check_autoencoder(plan.encoder.name, plan.encoder.settings)
    own = dataset.table
    sample = Sample(
        dataset,
        additive,
        [Variable.of(own, name) for name in config.effects if own.has(name)],
        [Variable.of(own, name, is_category=True) for name in config.fixed],
        [Variable.of(own, name) for name in config.linear],
    )
    empty = {each.name: np.isnan(each.values) for each in (*sample.effects, *sample.fixed, *sample.linear)}
    if lacking := [f'"{name}"' for name, rows in empty.items() if rows.any()]:
        sample = sample.take(~np.logical_or.reduce([*empty.values()]), f"empty in {' or '.join(lacking)}")
    sample = sample.take(sample.dataset.rows.weight_or_ones > 0, "of weight 0")
    executor.warn(table.warnings)

    given, checking = (
        GivenSplit(np.full(len(sample.dataset.rows), TRAIN), None),
        executor.progress("Checking images, parts"),
    )
    crop = plan.encoder.crop if dataset.photos else "square"
    dataset = split_dataset(
        sample.dataset, executor.work, executor.run, checking, given=given, crop=crop
    ).dataset
    read = [name for name in config.effects if not own.has(name)]
    measured = 0
    if dataset.photos and (plan.model or not read):
        folder, encoding = plan.encoder.folder(executor), executor.progress("Encoding images, parts")
        dataset, measured = (
            encoded(dataset, folder, executor.work, executor.encode, encoding),
            len(read_info(folder).measurements),
        )
    usable = sample.dataset.table.frame.index.isin(dataset.table.frame.index)
    sample = replace(sample.take(usable, "without a usable photo"), dataset=dataset, measured=measured)
    if read:
        sample = _read_from_photos(plan, sample, read, executor)
        sample = sample.take(~np.isnan(sum(each.values for each in sample.effects)), "without a photo")
    why = "alone in a level of a fixed effect, or in a level whose outcomes are all at one extreme"
    sample = sample.take(informative(family, sample.dataset.rows.y, sample.fixed), why)
    refuse_small_levels(family, sample.fixed)
    family.check_variation(sample.dataset.rows.y, sample.dataset.rows.weight_or_ones)
    return sample
