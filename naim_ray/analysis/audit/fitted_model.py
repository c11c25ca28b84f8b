"""A model of this package as an audited system."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit, logsumexp

from naim_ray.additive.families import Binary, Family
from naim_ray.additive.inputs import take
from naim_ray.additive.rows import Rows, slices
from naim_ray.analysis.audit.row_parts import AuditRows
from naim_ray.analysis.audit.system import Scores, SystemFacts
from naim_ray.bundle import store
from naim_ray.bundle.model import Model
from naim_ray.bundle.novelty import table_warnings
from naim_ray.bundle.photo_codes import PhotoCodes
from naim_ray.data.blocks import Block
from naim_ray.data.photos import PhotoColumn
from naim_ray.data.tables.block_columns import encode_blocks
from naim_ray.data.tables.table import Table
from naim_ray.datasets.dataset import Dataset, refuse_targets
from naim_ray.encoders.codes import read_codes
from naim_ray.errors import InputError
from naim_ray.fitting.terms import describe
from naim_ray.io.parts import Runner
from naim_ray.progress import Progress

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Baseline:
    """What a model predicts for n rows without their photos. Gaps in outcomes are adjusted for it."""

    terms: np.ndarray
    """[n, t]: the columns' effects, the most important first."""
    eta: np.ndarray
    """[n]: the prediction on the link scale."""
    response: np.ndarray
    """[n]: the prediction on the target's scale."""
    outcome: np.ndarray
    """[n]: the rows' outcomes, in the form that the gap's regression takes."""


@dataclass(frozen=True)
class FittedModel:
    """The `AuditedSystem` of a model's photo column in focus. Its score is a known function of a photo's code.

    The score is the model's linear predictor. For one class among several, it is the log odds against the rest.
    """

    model: Model
    output: int

    @classmethod
    def of(cls, model: Model, output: str | None) -> Self:
        if model.outputs and output is None:
            raise InputError(f"Set audit.output to the class to audit: {', '.join(model.outputs[:20])}.")
        return cls(model, model.output_index(output))

    @property
    def id(self) -> str:
        return store.id_of(self.model)

    @property
    def _gap_family(self) -> Family | None:
        """The family's own regression is needed where an outcome has no link value, as 0 has no logarithm."""
        additive = self.model.additive
        if additive.family.is_location:
            return None
        return Binary(additive.config, 2, {}) if additive.family.is_classifier else additive.family

    @cached_property
    def facts(self) -> SystemFacts:
        model, additive = self.model, self.model.additive
        return SystemFacts(
            f"an additive model of the {additive.family.name} family, with the {additive.link_name} link",
            target=model.target,
            link=additive.link_name,
            classes=model.odds_names,
            output=self.output,
            gap_family=self._gap_family,
            group=model.schema.group,
            size=model.image_info.size,
            crop=model.image_info.crop,
            max_pixels=model.data.max_pixels,
            is_fitted=True,
        )

    def photo_blocks(self, table: Table) -> list[Block]:
        return sorted(self.model.photos, key=lambda block: block.name != self.model.photo)

    def inputs(self, table: Table, with_target: bool) -> Rows:
        schema, y = self.model.schema, np.full(len(table), np.nan)
        if with_target:
            y = schema.targets(table)
            refuse_targets(Dataset(table, schema, Rows(np.empty((len(y), 0)), y)), self.model.additive.config)
        weight = schema.weights(table) if schema.weight and table.has(schema.weight) else None
        return Rows(schema.encode(table), y, weight=weight, offset=schema.offsets(table))

    def _audited(self, eta: np.ndarray) -> np.ndarray:
        """Return the scores [n] for the linear predictors [n, outputs]."""
        rest = logsumexp(np.delete(eta, self.output, axis=1), axis=1) if self.model.outputs else 0
        return np.asarray(eta[:, self.output] - rest)

    def scorer(self, rows: AuditRows) -> Callable[[np.ndarray], np.ndarray]:
        """Return the function from the rows' codes [n, d] to their scores [n]."""
        tabular = self.model.linear_predictor(rows.x, None, rows.offset)
        return lambda codes: self._audited(tabular + self.model.image_part(rows.x, codes))

    def response(self, scores: np.ndarray) -> np.ndarray:
        """Return scores [n] on the target's scale."""
        additive = self.model.additive
        return np.asarray(
            expit(scores) if additive.family.is_classifier else additive.response(scores[:, None])[:, 0]
        )

    def score_codes(self, rows: AuditRows, codes: np.ndarray) -> Scores:
        """Score the rows with the codes [n, d], which are NaN where a photo is unusable."""
        assert self.model.reference is not None
        usable = ~np.isnan(codes[:, 0])
        values, far = np.full(len(codes), np.nan), np.zeros(len(codes), bool)
        if usable.any():
            values[usable] = self.scorer(rows.take(usable))(codes[usable])
            far[usable] = self.model.reference.far(codes[usable])
        return Scores(values, codes, far)

    def score(self, table: Table, rows: AuditRows, photos: PhotoColumn, work: str, runner: Runner) -> Scores:
        stored = PhotoCodes({"scored": photos}, self.model.autoencoder_folder(), work, runner)
        return self.score_codes(rows, photos.by_row(stored.of_photos("scored")))

    def score_again(self, table: Table, photos: PhotoColumn) -> None:
        return None

    def _other_effects(self, table: Table, x: np.ndarray, stored: PhotoCodes) -> np.ndarray:
        """Return what the texts, and the photos that are not audited, add to each row: [n, outputs]."""
        stored.refuse_unusable()
        texts, effects = encode_blocks(table, self.model.schema.blocks), []
        for part in slices(len(x), _ROWS_AT_ONCE):
            effects.append(self.model.other_blocks(x[part], {**take(texts, part), **stored.of_rows(part)}))
        return np.vstack(effects)

    def encode(
        self,
        table: Table,
        rows: AuditRows,
        photos: list[PhotoColumn],
        work: str,
        runner: Runner,
        progress: Progress,
    ) -> tuple[AuditRows, dict[str, slice]]:
        """Encode the columns of `photo_blocks`, and return the rows with the files of the audited column's codes.

        The returned rows' offsets include the effects of all other photos and texts, which the audit holds fixed.
        """
        model, term, encoder = self.model, str(self.model.photo), self.model.autoencoder_folder()
        others = {block.name: each for block, each in zip(self.photo_blocks(table), photos, strict=True)}
        audited = {term: others.pop(term)}
        if len(model.schema.blocks) > 1:
            effects = self._other_effects(table, rows.x, PhotoCodes(others, encoder, work, runner))
            rows = replace(rows, offset=rows.offset[:, None] + effects)
        stored = PhotoCodes(audited, encoder, work, runner, progress)
        stored.rows_to_keep()
        files = stored.files_by_row(term)
        codes = ({term: read_codes([path])} for path in files)
        table.warnings.extend(table_warnings(model.familiar, table, rows.x, codes))
        return rows, files

    @cached_property
    def _tabular_terms(self) -> list[int]:
        """The positions of the columns' terms, the most important first."""
        additive = self.model.additive
        importance = {term["name"]: term["importance"] for term in describe(additive)["terms"]}
        names = [table.name for table in additive.tables if table.block is None]
        return [additive.term_names.index(name) for name in sorted(names, key=lambda name: -importance[name])]

    def baseline(self, rows: AuditRows, of_target: bool) -> Baseline:
        """Return the predictions without photos. `of_target` says whether the rows' outcomes are the target."""
        additive, outcome = self.model.additive, rows.outcome
        effects = additive.effects(rows.x)[:, self._tabular_terms]
        eta = additive.intercept + effects.sum(axis=1) + rows.offset.reshape(len(effects), -1)
        if of_target and additive.family.is_classifier:
            outcome = np.where(np.isnan(outcome), np.nan, additive.family.is_event(outcome, self.output))
        elif of_target and self._gap_family is None:
            outcome = additive.family.target(outcome)
        scores = self._audited(eta)
        return Baseline(effects[:, :, self.output], scores, self.response(scores), outcome)
