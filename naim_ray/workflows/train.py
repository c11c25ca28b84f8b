"""Train a model and measure it on test rows. `naim train`, `tune`, `remedy` and the estimators' `fit` call this."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from naim_ray.additive.config import AdditiveConfig
from naim_ray.analysis.evaluation import fit_warnings
from naim_ray.analysis.evaluation.config import EvaluationConfig
from naim_ray.analysis.evaluation.held_out import NOTHING, HeldOut, ablations, photo_terms
from naim_ray.analysis.evaluation.odds import check_model
from naim_ray.analysis.evaluation.subgroups import subgroups_by_column
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.presets import resolve
from naim_ray.bundle.about import TrainingData
from naim_ray.bundle.code_summary import CodeSummary
from naim_ray.bundle.eraser import Eraser
from naim_ray.bundle.membership import digest, row_hashes
from naim_ray.bundle.model import Model
from naim_ray.bundle.novelty import text_shares
from naim_ray.bundle.parts import leading_words, leading_words_by_level
from naim_ray.bundle.photo_codes import PhotoCodes
from naim_ray.bundle.reference import MOST_CODES, build_reference, one_for_each_group
from naim_ray.data.images.crop import Crop
from naim_ray.data.photos import all_photos
from naim_ray.data.splits.assignment import SHUFFLE, TEST
from naim_ray.data.tables.text import currency_of
from naim_ray.datasets.dataset import Dataset
from naim_ray.datasets.splitting import GivenSplit, SplitDataset, split_dataset
from naim_ray.encoders.config import DEFAULTS, EncoderConfig
from naim_ray.encoders.folder import read_info
from naim_ray.encoders.registry import check_autoencoder, crop_of
from naim_ray.errors import InputError
from naim_ray.fitting.baseline import against_constant
from naim_ray.fitting.stored import Fit, rows_fingerprint
from naim_ray.progress import say
from naim_ray.workflows.config import RunConfig, TuneConfig
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.fits import fit_and_test, fit_for
from naim_ray.workflows.search import check_space, idle_search, space_for
from naim_ray.workflows.traits import TraitSearch, check_traits, kept_by_traits

_MOST_CLASSES_WITH_WORDS = 12


@dataclass(frozen=True)
class Plan:
    """The rows and the settings of a training."""

    dataset: Dataset
    run: RunConfig
    additive: AdditiveConfig
    autoencoder: AutoencoderConfig = field(default_factory=AutoencoderConfig)
    tune: TuneConfig | None = None
    erase: Callable[[SplitDataset], tuple[Eraser, np.ndarray | None]] | None = None
    """For a remedy: a function from the encoded rows to the eraser of the photos' codes and the split's `control`."""
    shuffle: int = SHUFFLE
    given: GivenSplit | None = None
    encoder: EncoderConfig = DEFAULTS
    traits: TraitsConfig = field(default_factory=TraitsConfig)
    show_photos: bool = True
    evaluation: EvaluationConfig = field(default_factory=EvaluationConfig)
    preview: Callable[[Model], None] | None = None
    """Receives the tested model without its traits, if naming those will take long."""

    @property
    def crop(self) -> Crop:
        return crop_of(self.run.autoencoder, self.encoder)

    def check(self) -> None:
        """Refuse what would otherwise fail only after long work."""
        if self.run.autoencoder and not self.dataset.photos:
            raise InputError("--autoencoder needs images. Name their column with --image.")
        if self.dataset.photos:
            check_autoencoder(self.run.autoencoder, self.encoder)
        elif self.encoder != DEFAULTS:
            raise InputError("The encoder settings need images. Name their column with --image.")
        check_traits(self.traits, bool(self.dataset.photos))
        subgroups_by_column(self.dataset.table, self.evaluation)
        resolve(self.autoencoder, gpus=0)
        if self.tune:
            check_space(self.additive, self.tune)


@dataclass(frozen=True)
class Trained:
    model: Model
    split_data: SplitDataset
    trials: pd.DataFrame | None
    held_out: HeldOut | None
    """The predictions for the test rows, or None if there are no test rows."""


def _autoencoder(plan: Plan, split: SplitDataset, executor: Executor) -> str:
    if plan.run.autoencoder:
        return executor.encoder(plan.run.autoencoder, plan.encoder)
    photos = split.dataset.photos
    images, names = all_photos(photos)
    # The autoencoder must not see test photos, and a digest of 0 leaves a photo out.
    digests = [np.where(split.sides[photos[name].owners] == TEST, 0, split.digests[name]) for name in names]
    return executor.pretrain(images, np.concatenate(digests), plan.autoencoder, plan.encoder)


def _remember_rows(model: Model, dataset: Dataset, fitted: np.ndarray, plan: Plan) -> None:
    """Give the model its examples, and its summaries of the rows in the mask `fitted`."""
    known = dataset.take(fitted)
    rows, seed = known.rows, known.table.config.seed
    groups = np.arange(len(rows)) if rows.group is None else np.asarray(rows.group)
    model.training_rows = row_hashes(rows)
    model.about["digests"] = {"fitted": digest(rows), "table": digest(dataset.rows)}
    for name, column in known.photos.items():
        is_shown = plan.show_photos and (plan.traits.enabled or not model.image_info.has_decoder)
        photos = plan.run.gallery // len(known.photos) if is_shown else 0
        model.samples[name] = build_reference(
            column.images,
            known.photo_codes(name),
            groups[column.owners],
            photos,
            model.image_info.crop,
            len(model.image_info.measurements),
        )
    for block in model.schema.blocks:
        codes = rows.codes[block.name]
        if block.vocabulary:
            model.about.setdefault("texts", {})[block.name] = text_shares(block.vocabulary, codes)
        elif not block.is_photo:
            chosen = np.sort(one_for_each_group(codes, groups, seed)[:MOST_CODES])
            model.summaries[block.name] = CodeSummary.of(np.asarray(codes[chosen]))


def _remember_words(model: Model, dataset: Dataset, known: np.ndarray) -> None:
    outputs = range(min(model.additive.outputs, _MOST_CLASSES_WITH_WORDS))
    frame = dataset.table.frame
    texts = {b.name: list(frame[b.column][known]) for b in model.schema.blocks if b.kind == "text"}
    words = {name: [leading_words(model, name, cells, k) for k in outputs] for name, cells in texts.items()}
    for pair in model.additive.text_pairs:
        cells, values = texts[pair.block], dataset.rows.x[known, pair.source]
        words[pair.name] = [leading_words_by_level(model, pair, cells, values, k) for k in outputs]
    model.about["words"] = words


def _with_traits(
    plan: Plan, fit: Fit, split: SplitDataset, model: Model, held_out: HeldOut | None, executor: Executor
) -> HeldOut | None:
    """Give the model its traits and, if the plan says so, a fit on those alone. Return the final model's test."""

    def preview() -> None:
        if plan.preview and held_out:
            metrics = held_out.metrics(model, split, plan.evaluation.replace(boosting=False))
            (early := copy.copy(model)).about = model.about | {"metrics": metrics}
            plan.preview(early)

    search, kept = TraitSearch(model, split, plan.traits, executor, preview).run(), None
    if plan.traits.alone or (held_out and search.found_any):
        wanted = ablations(model.schema.blocks) if plan.traits.alone else [NOTHING]
        additive, tests = fit_and_test(fit, split, model.eraser, wanted, executor, search.alone)
        alone = HeldOut.of(model, tests) if tests else None
        kept = kept_by_traits(model, split, held_out, alone) if held_out and alone else None
        if plan.traits.alone:
            model.additive, held_out = additive, alone
    model.traits = search.of(model, kept, pictures=plan.show_photos and plan.run.gallery > 0)
    return held_out


def _encoded(plan: Plan, split: SplitDataset, autoencoder: str, executor: Executor) -> SplitDataset:
    encoding = executor.progress("Encoding images, parts")
    codes = PhotoCodes(split.dataset.photos, autoencoder, executor.work, executor.encode, encoding)
    codes.refuse_unusable()
    return replace(split, dataset=split.dataset.with_photo_codes(codes.of_column))


def _split(plan: Plan, executor: Executor) -> SplitDataset:
    work, checking = executor.work, executor.progress("Checking images, parts")
    return split_dataset(plan.dataset, work, executor.run, checking, plan.shuffle, plan.given, plan.crop)


def add_traits(model: Model, plan: Plan, executor: Executor) -> Model:
    """Return a copy of a saved model that predicts the same and holds the traits of the plan's rows.

    The traits' share of the photos' gain is measured by new fits to these rows, which need not be the training rows.
    """
    if plan.dataset.schema.classes != model.schema.classes:
        raise InputError(
            f"{plan.dataset.table.label} has other classes than the model. Use its training table."
        )
    split = _encoded(plan, _split(plan, executor), model.autoencoder_folder(), executor)
    executor.warn(plan.dataset.table.warnings)
    model, fit = copy.copy(model), fit_for(split, plan.additive, model.eraser)
    tests = fit_and_test(fit, split, model.eraser, [NOTHING, photo_terms(model.schema.blocks)], executor)[1]
    _with_traits(plan, fit, split, model, HeldOut.of(model, tests), executor)
    executor.warn(plan.dataset.table.warnings)
    return model


def train(plan: Plan, executor: Executor) -> Trained:
    """Split the rows, encode their photos, search any settings, fit the model, find its traits, and test it."""
    all_warnings, split = plan.dataset.table.warnings, _split(plan, executor)
    warnings = fit_warnings.before_fitting(split, plan.additive)
    all_warnings.extend(warnings)
    executor.warn(all_warnings)
    for table in (plan.dataset.table, split.dataset.table):
        table.forget_cells()
    autoencoder = None
    if split.dataset.photos:
        autoencoder = _autoencoder(plan, split, executor)
        if terms := read_info(autoencoder).terms:
            say(terms)
        split = _encoded(plan, split, autoencoder, executor)
    eraser, control = plan.erase(split) if plan.erase else (None, None)
    split = replace(split, control=control)
    fit, trials = fit_for(split, plan.additive, eraser), None
    if plan.tune:
        all_warnings.extend(idle_search(fit, tune := space_for(fit, plan.tune)))
        executor.warn(all_warnings)
        best, trials = executor.search(fit, tune)
        fit = replace(fit, config=best)
    dataset = split.dataset
    additive, tests = fit_and_test(fit, split, eraser, ablations(dataset.schema.blocks), executor)
    model = Model(dataset.schema, additive, dataset.table.config, autoencoder, eraser=eraser)
    held_out = HeldOut.of(model, tests) if tests else None
    _remember_rows(model, dataset, split.sides != TEST, plan)
    if dataset.table.has(model.target) and not model.schema.classes:
        model.about["currency"] = currency_of(dataset.table.frame[dataset.table.find(model.target)])
    if dataset.photos and plan.traits.enabled:
        model.about["warnings"] = warnings
        held_out = _with_traits(plan, fit, split, model, held_out, executor)
    _remember_words(model, dataset, split.sides != TEST)

    compared = model.additive.summary["validation"]
    if held_out:
        known = dataset.rows.outcomes().take(split.sides != TEST)
        test = held_out.rows(split)
        compared = against_constant(model.additive.family, known, test, held_out.etas[NOTHING])
        data: TrainingData = {
            "table": dataset.table.label,
            "fingerprint": rows_fingerprint(dataset.rows),
            "shuffle": plan.shuffle,
        }
        model.about |= {"data": data, "metrics": held_out.metrics(model, split, plan.evaluation)}
    if len(model.additive.family.cuts) > 1:
        model.about["proportional_odds"] = check_model(model, dataset.rows.take(split.sides != TEST))
    late = fit_warnings.after_fitting(model, compared) + fit_warnings.effects_may_multiply(
        model, dataset.rows.y
    )
    model.about |= {
        "notices": [each for each in all_warnings if each not in warnings],
        "warnings": [*late, *warnings],
    }
    all_warnings.extend(late)
    executor.warn(all_warnings)
    return Trained(model, split, trials, held_out)
