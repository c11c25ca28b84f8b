"""A fitted model with all that it needs to read new rows: schema, settings, encoder and additive terms."""

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from naim_ray.additive.inputs import Codes, named
from naim_ray.additive.model import AdditiveModel
from naim_ray.bundle.about import About
from naim_ray.bundle.code_summary import CodeSummary
from naim_ray.bundle.eraser import Eraser, erased
from naim_ray.bundle.novelty import Familiar
from naim_ray.bundle.pinning import PinnedAutoencoder
from naim_ray.bundle.reference import Reference
from naim_ray.bundle.traits import REST, Traits
from naim_ray.data.blocks import Block
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.schema import Schema
from naim_ray.data.tables.text import find_name, match_name
from naim_ray.encoders.codes import shared_encoder
from naim_ray.encoders.folder import AutoencoderInfo
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.errors import InputError

_CARRIED_OVER = (
    "align_faces",
    "missing_faces",
    "missing_images",
    "max_pixels",
    "missing_values",
    "background",
)

Given = Codes | np.ndarray | None
"""Codes by the name of their block. A bare array holds the codes of the photo column in focus."""


@dataclass
class Model:
    """A fitted model, with or without its examples.

    The examples are its `samples`, its `training_rows`, its warnings about the table, and its traits' pictures and file
    names. They are training data, so a copy keeps them, but neither a pickle nor the model's folder does.
    """

    schema: Schema
    additive: AdditiveModel
    data: DataConfig
    """The settings that its training table was read with."""
    autoencoder: str | None = None
    """The folder that its autoencoder came from, if it has a photo term. To read it, use `autoencoder_folder`."""
    samples: dict[str, Reference] = field(default_factory=dict)
    """A sample of the training codes and photos, by the name of the photo term."""
    eraser: Eraser | None = None
    about: About = field(default_factory=lambda: About())
    id: str = "unsaved"
    folder: str | None = None
    training_rows: np.ndarray | None = None
    """A uint64 hash of each row that it was fitted to, or None without the examples."""
    traits: Traits | None = None
    """The photos' traits, or None if they were not looked for."""
    summaries: dict[str, CodeSummary] = field(default_factory=dict)
    """A summary of the training codes of each photo or code term. `without_examples` adds those of `samples`."""
    _focus: str | None = None

    def __post_init__(self) -> None:
        if self.autoencoder:
            _ = self.image_info  # pins the autoencoder's present content

    def __copy__(self) -> "Model":
        other = object.__new__(Model)
        vars(other).update(vars(self))
        vars(other).pop("familiar", None)
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> "Model":
        other = object.__new__(Model)
        vars(other).update(copy.deepcopy(vars(self), memo))
        return other

    def __getstate__(self) -> dict[str, Any]:
        return vars(self.without_examples())

    def __setstate__(self, fields: dict[str, Any]) -> None:
        fields.pop("familiar", None)
        # A pickle of the release cf6cfae holds the samples as `references`, and no summaries.
        vars(self).update({"samples": fields.pop("references", {}), "summaries": {}} | fields)

    @property
    def has_examples(self) -> bool:
        has_file_names = self.traits is not None and any(names for names, _ in self.traits.file_names)
        return bool(self.samples) or self.training_rows is not None or has_file_names

    def without_examples(self) -> "Model":
        """Return a copy that predicts the same, and holds summaries in place of all training data."""
        self.summaries = self.summaries | {
            term: CodeSummary.of(sample.codes, sample.measured).with_effects(
                self.additive.block_effect(self.apply_eraser({term: sample.codes}))
            )
            for term, sample in self.samples.items()
            if term not in self.summaries
        }
        other = self.without_photos()
        other.samples, other.training_rows = {}, None
        return other

    def without_photos(self) -> "Model":
        """Return a copy that has no training photo, file name or cell to show. It keeps any codes and hashes."""
        other = copy.copy(self)
        other.samples = {term: replace(sample, photos=[]) for term, sample in self.samples.items()}
        other.traits = self.traits and self.traits.without_examples()
        # A warning of leakage holds only counts, and whoever reads the test figures needs it.
        leakage = [each for each in self.about.get("notices", []) if each.startswith("Leakage:")]
        other.about = self.about | {"notices": leakage}
        return other

    @property
    def photos(self) -> list[Block]:
        return [block for block in self.schema.blocks if block.is_photo]

    @property
    def photo(self) -> str | None:
        """The term of the photo column that paths and audits are about: the first, unless another is in focus."""
        return self._focus or next((block.name for block in self.photos), None)

    @property
    def photo_block(self) -> Block:
        _ = self.image_info  # raises for a model without photos
        return self.schema.block(str(self.photo))

    @property
    def references(self) -> dict[str, Reference | CodeSummary]:
        """The training codes of each photo term: a sample of them if there is one, and else their summary."""
        stored: dict[str, Reference | CodeSummary] = {**self.summaries, **self.samples}
        return {block.name: stored[block.name] for block in self.photos if block.name in stored}

    @property
    def reference(self) -> Reference | CodeSummary | None:
        return self.references.get(str(self.photo))

    def focus(self, column: str | tuple[str, ...] | None) -> "Model":
        """Return a view of the model whose methods for one photo column refer to this `column`."""
        if not column or len(self.photos) < 2:
            return self
        by_column, focused = {block.column: block.name for block in self.photos}, copy.copy(self)
        given = column if isinstance(column, str) else ",".join(column)
        # The settings of a training run name all the columns.
        first = given if match_name(given, by_column) else given.partition(",")[0]
        focused._focus = by_column[find_name(first, by_column, "The model", "image column")]
        return focused

    @cached_property
    def familiar(self) -> Familiar:
        stored = {**self.summaries, **self.references}
        return Familiar(self.schema, self.additive, stored, self.about.get("texts", {}))

    @cached_property
    def _autoencoder(self) -> PinnedAutoencoder:
        if self.autoencoder is None:
            raise InputError("This model was trained without images. Train one with --image.")
        return PinnedAutoencoder(self.autoencoder)

    def detach(self) -> None:
        """Read the autoencoder into memory, so that the model outlives its folders, in a pickle too."""
        if self.autoencoder:
            self._autoencoder.hold()

    def share_autoencoder(self, other: "Model") -> None:
        """Share the autoencoder that another model holds in memory. Both must have been fitted with it."""
        if other.autoencoder:
            self.autoencoder = other.autoencoder
            vars(self)["_autoencoder"] = other._autoencoder

    def autoencoder_folder(self) -> str:
        """Return a folder that holds exactly the autoencoder that the model was fitted with."""
        return self._autoencoder.folder()

    @cached_property
    def image_info(self) -> AutoencoderInfo:
        return self._autoencoder.info

    @property
    def encoder(self) -> OnnxEncoder:
        return shared_encoder(self.autoencoder_folder(), self.image_info.encoder_id)

    @property
    def target(self) -> str:
        return self.schema.target.name if self.schema.target else "y"

    @property
    def outputs(self) -> tuple[str, ...]:
        """The class of each output of a multiclass model. It is empty for any other model."""
        return self.schema.classes if self.additive.outputs > 1 else ()

    @property
    def listed_classes(self) -> tuple[str, ...]:
        """The classes that each get a probability in a prediction. It is empty for numbers and for a binary model."""
        return self.schema.classes if self.additive.family.of_rivals.outputs > 1 else ()

    @property
    def odds_names(self) -> tuple[str, ...]:
        """The events whose odds a classifier's effects change. For ordered classes, they are the two halves."""
        return self.additive.family.odds_names(self.schema.classes)

    def output_index(self, name: str | None) -> int:
        """Return the index of the output for the class `name`, or by default that of the last output."""
        if name is None or not self.outputs:
            return self.additive.outputs - 1
        return self.outputs.index(find_name(name, self.outputs, "The model", "class"))

    def reading(self, given: DataConfig | None = None) -> DataConfig:
        """Return the settings for reading a new table: those of training, overridden by any that are `given`."""
        kept = {name: getattr(self.data, name) for name in _CARRIED_OVER}
        photos = tuple(block.column for block in self.photos)
        roles = {"image": photos if len(photos) > 1 else self.schema.image, "target": self.target}
        roles |= {
            kind: tuple(b.column for b in self.schema.blocks if b.kind == kind) for kind in ("text", "codes")
        }
        return DataConfig.parse({**kept, **roles, **(given.model_dump(exclude_unset=True) if given else {})})

    def apply_eraser(self, codes: Given) -> Codes:
        """Return the codes after any eraser, as the additive model takes them. Every method here applies this."""
        return erased(named(codes, self.photo), self.schema.blocks, self.eraser)

    def linear_predictor(self, x: np.ndarray, codes: Given, offset: np.ndarray | None = None) -> np.ndarray:
        """Return the linear predictor [rows, outputs]."""
        return self.additive.linear_predictor(x, self.apply_eraser(codes), offset)

    def effects(self, x: np.ndarray, codes: Given) -> np.ndarray:
        """Return each term's effect [rows, terms, outputs]."""
        return self.additive.effects(x, self.apply_eraser(codes))

    def image_effect(self, codes: np.ndarray) -> np.ndarray:
        """Return the main effect [rows, outputs] of the photo column in focus."""
        return self.additive.block_effect(self.apply_eraser(codes))

    def image_part(self, x: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return the effect [rows, outputs] of the photo column in focus, together with its pairs."""
        return self.additive.block_part(x, self.apply_eraser(codes))

    def other_blocks(self, x: np.ndarray, codes: Codes) -> np.ndarray:
        """Return the summed effect [rows, outputs] of all the other blocks and their pairs."""
        others = {name: each for name, each in codes.items() if name != self.photo}
        return self.additive.block_part(x, self.apply_eraser(others))

    def trait_names(self, term: str) -> list[str]:
        return self.traits.names(term) if self.traits else []

    def trait_parts(self, term: str, codes: np.ndarray) -> np.ndarray:
        """Split a photo term's effect into parts [rows, traits + 1, outputs]: one for each trait, then the rest."""
        inputs = self.apply_eraser({term: codes})
        effect, own = self.additive.block_effect(inputs), self.traits.terms.get(term) if self.traits else None
        return own.parts(np.asarray(inputs[term]), effect) if own else effect[:, None]

    def known_traits(self) -> Traits:
        """Return the traits, or raise `InputError` if the model has none."""
        _ = self.image_info  # raises for a model without photos
        if self.traits is None:
            raise InputError("This model holds no traits. Find them with `naim traits MODEL --table TABLE`.")
        return self.traits

    def trait_labels(self, term: str) -> list[str]:
        """Return a label for each of `trait_parts`. With several photo columns, each begins with its column."""
        start = f"{self.schema.block(term).column}:" if len(self.photos) > 1 else ""
        return [start + name for name in (*self.trait_names(term), REST)]

    def predictions(self, response: np.ndarray) -> dict[str, Any]:
        """Return the column `prediction`, and a column with the probability of each of the `listed_classes`."""
        if not (classes := self.listed_classes):
            return {"prediction": response[:, 0]}
        likeliest = np.array(classes, dtype=object)[response.argmax(axis=1)]
        return {"prediction": likeliest} | {f"probability:{n}": response[:, k] for k, n in enumerate(classes)}

    def breakdown(
        self,
        x: np.ndarray,
        codes: Given,
        offset: np.ndarray | None = None,
        traits: bool = False,
        interval: float | None = None,
    ) -> pd.DataFrame:
        """Return the columns that `naim predict` writes. Intercept, effects and offset sum to the linear predictor.

        With `traits`, each photo term's parts follow, which add up to its effect. `interval` is the level of the
        prediction interval in `low` and `high`.
        """
        effects = self.effects(x, codes)
        eta = self.additive.intercept + effects.sum(axis=1) + (0 if offset is None else offset[:, None])
        suffixes = [f":{name}" for name in self.outputs] or [""]
        columns = self.predictions(self.additive.response(eta))
        if interval is not None:
            ends = self.additive.interval(x, eta, interval, named(codes, self.photo))
            columns["low"], columns["high"] = ends.T
        for k, suffix in enumerate(suffixes):
            columns[f"intercept{suffix}"] = np.full(len(x), self.additive.intercept[k])
        if offset is not None:
            columns["offset"] = offset
        for index, term in enumerate(self.additive.term_names):
            columns |= {f"effect:{term}{suffix}": effects[:, index, k] for k, suffix in enumerate(suffixes)}
        for term in (block.name for block in self.photos if traits):
            parts = self.trait_parts(term, np.asarray(named(codes, self.photo)[term]))
            for index, label in enumerate(self.trait_labels(term)):
                columns |= {f"trait:{label}{suffix}": parts[:, index, k] for k, suffix in enumerate(suffixes)}
        return pd.DataFrame(columns)
