"""Find a model's traits from its rows. This is a stage of training, and the whole of `naim traits`."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from naim_ray.additive.inputs import loaded
from naim_ray.additive.rows import Rows
from naim_ray.analysis.evaluation.gain import loss_removed
from naim_ray.analysis.evaluation.held_out import NOTHING, HeldOut, photo_terms
from naim_ray.analysis.traits.alone import TraitsAlone
from naim_ray.analysis.traits.asked import Answer, answers
from naim_ray.analysis.traits.candidates import Candidate
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.analysis.traits.findings import Findings
from naim_ray.analysis.traits.measured import measured
from naim_ray.analysis.traits.naming import Named, Names
from naim_ray.analysis.traits.partialling import PartiallingOut
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.phrases import read_phrases
from naim_ray.analysis.traits.search import Search
from naim_ray.analysis.traits.words import Words
from naim_ray.analysis.traits.worth import Valued, chosen_again, value
from naim_ray.bundle.model import Model
from naim_ray.bundle.traits import Kept, TraitFindings, Traits
from naim_ray.data.splits.assignment import TEST
from naim_ray.datasets.splitting import SplitDataset
from naim_ray.encoders.phrase_codes import check_phrase_model
from naim_ray.errors import InputError
from naim_ray.fitting.stored import Fit
from naim_ray.randomness import stream
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.reading_photos import SMALLEST_SIDE, are_too_small, read_for_words

FOLDS, FEWEST_PHOTOS, MOST_ROWS = 5, 60, 30_000
_CLEAR_SIGNAL = 3
"""The z-score beyond which the photos clearly help to predict the outcome."""


def check_traits(config: TraitsConfig, has_photos: bool) -> None:
    """Refuse what would otherwise fail, or be ignored, only after long work."""
    if (config.phrases or config.alone) and not (has_photos and config.enabled):
        need = "traits.enabled" if has_photos else "photos. Name their column with --image"
        raise InputError(f"{'--phrases' if config.phrases else '--traits-alone'} needs {need}.")
    if config.phrases:
        read_phrases(config.phrases)
    check_phrase_model(config.model)


@dataclass
class TraitSearch:
    """A search for traits. `run` finds them, and `of` then describes them for a model."""

    model: Model
    split: SplitDataset
    config: TraitsConfig
    executor: Executor
    before_words: Callable[[], None] = lambda: None
    """Called before the photos are matched with phrases, which takes most of a search's time."""

    def __post_init__(self) -> None:
        split, groups = self.split, np.asarray(self.split.dataset.rows.group)
        random_keys = stream(split.dataset.table.config.seed, "traits").permutation(groups.max() + 1)[groups]
        self._count = FOLDS if split.folds is None else int(split.folds.max()) + 1
        known = split.sides != TEST
        own_folds = np.zeros(len(groups), int)
        own_folds[known] = np.unique(random_keys[known], return_inverse=True)[1] % FOLDS
        self._used = np.argsort(np.argsort(random_keys, kind="stable")) < MOST_ROWS
        folds = own_folds if split.folds is None else split.folds
        self._folds = np.where(known, folds, self._count)[self._used]
        found = (DistinctPhotos.of(self.model, split, b.name, self._used) for b in self.model.photos)
        self._photos = {
            own.term: own for own in found if len(own) >= FEWEST_PHOTOS and np.ptp(own.codes, axis=0).any()
        }
        self._warnings: list[str] = []
        self._phrases = read_phrases(self.config.phrases) if self.config.phrases else []
        self._answers: list[Answer] = []
        self._helpful: list[str] = []
        self._named: list[Named] = []
        self._valued: list[Valued] = []
        self._by_fold: list[list[Candidate]] = [[] for _ in range(self._count)]

    def _partialling_out(self, rows: Rows) -> PartiallingOut:
        schema, folds, terms = self.split.dataset.schema, self._folds, photo_terms(self.model.schema.blocks)
        config, present = self.model.additive.config.replace(preset="default"), np.unique(folds)
        classes, inputs, fits = len(schema.classes), self.split.dataset.inputs, []
        for fold in present:
            train = rows.take((folds < self._count) & (folds != fold))
            fits.append(Fit(schema.columns, train, None, config, classes, inputs).without(terms))
            fits[-1].check()
        baselines = dict(zip(present, self.executor.fit(fits), strict=True))
        return PartiallingOut(rows, self.model.additive.family, sorted(terms), folds, baselines)

    def _words(self) -> dict[str, Words]:
        config, only_measured = self.config, "Only measurements can name the traits, because"
        if not config.phrases and not config.vocabulary:
            self._warnings.append(f"{only_measured} traits.vocabulary is false.")
        elif not config.phrases and are_too_small(self._photos):
            self._warnings.append(
                f"{only_measured} pictures under {SMALLEST_SIDE} px are too small for phrases."
            )
        else:
            self.before_words()
            try:
                return read_for_words(self._photos, config, self.model.image_info.crop, self.executor)
            except InputError as error:
                self._warnings.append(f"{only_measured} SigLIP (traits.model) is not at hand. {error}")
                self.split.dataset.table.warnings.append(self._warnings[-1])
        return {}

    def _give_up(self, reason: str) -> None:
        self._warnings.append(f"There are no traits. {reason}")
        self._answers = [Answer(phrase, reason=reason) for phrase in self._phrases]

    def run(self) -> "TraitSearch":
        # Beside any other busy process, BLAS threads wait on each other: an eigh takes 15 times as long on two.
        with threadpool_limits(1, "blas"):
            self._search()
        return self

    def _search(self) -> None:
        if not self._photos:
            self._give_up(f"The search needs different photos from {FEWEST_PHOTOS} training groups.")
            return
        rows = self.split.dataset.rows.take(self._used)
        rows = replace(rows, codes=self.model.apply_eraser(loaded(rows.codes)))
        try:
            controls = self._partialling_out(rows)
        except InputError as error:
            self._give_up(f"A fold cannot be fitted. {error}")
            return
        photos, seed = self._photos, self.model.additive.config.seed
        search = Search(controls, rows.codes, photos, self._folds, self._count, seed)
        measures = {
            term: measured(own, self.model.image_info, self.config.sample) for term, own in photos.items()
        }
        names = {term: Names(own, measures[term], None) for term, own in photos.items()}
        if self._phrases or search.is_promising(names):
            words = self._words()
            names = {term: Names(own, measures[term], words.get(term)) for term, own in photos.items()}
            *self._by_fold, chosen = search.choose(names, self.config.most)
            self._named = [names[e.term].named(e) for e in chosen_again(chosen, self._by_fold, rows.codes)]
            self._valued = value(
                controls, rows.codes, self._folds, [e.trait for e in self._named], self._by_fold
            )
            self._answers = answers(self._phrases, names, controls, rows.codes)
        self._helpful = [term for term, each in search.supervised.items() if each.z > _CLEAR_SIGNAL]
        if not self._named and self._helpful:
            self._warnings.insert(0, "The photos help, but we found no name for what in them matters.")
        elif not self._named:
            self._warnings = ["The photos do not clearly help to predict the outcome, so no trait is named."]

    @property
    def found_any(self) -> bool:
        return bool(self._named)

    @property
    def alone(self) -> list[TraitsAlone]:
        return [TraitsAlone(each) for each in (*self._by_fold, [named.trait for named in self._named])]

    def of(self, model: Model, kept: Kept | None, pictures: bool) -> Traits:
        found, schema = Findings(model, self._photos), model.schema
        findings: TraitFindings = {
            "traits": found.traits(self._named, self._valued, self._count),
            "remainders": found.remainders(self._helpful),
            "asked": found.asked(self._answers),
            "held_still": [
                *(c.name for c in schema.columns),
                *(b.column for b in schema.blocks if not b.is_photo),
            ],
            "folds": self._count,
            "explained": found.explained,
            "kept": kept,
            "alone": self.config.alone,
            "notes": self._warnings,
        }
        return Traits(findings, found.terms, found.pictures() if pictures else [])


def kept_by_traits(model: Model, split: SplitDataset, whole: HeldOut, alone: HeldOut) -> Kept:
    """Return how much of the photos' gain on the test rows remains when the model reads only their traits."""
    metric, test = model.additive.family.metric, whole.rows(split)
    fits = (whole, photo_terms(model.schema.blocks)), (alone, NOTHING), (whole, NOTHING)
    none, some, best = (each.scores(model, test, left_out)[metric] or 0.0 for each, left_out in fits)
    cost = loss_removed(alone.losses(model, test), whole.losses(model, test), test, metric)
    share = (none - some) / (none - best) if best < none else None
    return {"share": share, "without_photos": none, "traits_alone": some, "whole_photos": best, "cost": cost}
