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
"""Codes by block. A bare array is that of the photo column in focus."""


@dataclass
class Model:
    """Its examples are its `samples`, its `training_rows`, its notices, and its traits' pictures and file names.

    They are training data. A copy keeps them, but neither a pickle nor the model's folder holds them.
    """

    schema: Schema
    additive: AdditiveModel
    data: DataConfig
    """The settings that its training table was read with."""
    autoencoder: str | None = None
    """Where its autoencoder was found, if it has an image term. Read it from `autoencoder_folder`."""
    samples: dict[str, Reference] = field(default_factory=dict)
    """By photo column's term."""
    eraser: Eraser | None = None
    about: About = field(default_factory=lambda: About())
    id: str = "unsaved"
    folder: str | None = None
    training_rows: np.ndarray | None = None
    """uint64: a hash of each row that it was fitted to. None without the examples."""
    traits: Traits | None = None
    """None if they were not looked for."""
    summaries: dict[str, CodeSummary] = field(default_factory=dict)
    """By the term of a column of photos or codes. `without_examples` adds those that `samples` stand in for."""
    _focus: str | None = None

    def __post_init__(self) -> None:
        if self.autoencoder:
            _ = self.image_info  # pins the autoencoder as it is now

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
        """A copy that predicts the same, and holds summaries in place of all training data."""
        self.summaries = self.summaries | {
            term: CodeSummary.of(sample.codes).with_effects(
                self.additive.block_effect(self.seen({term: sample.codes}))
            )
            for term, sample in self.samples.items()
            if term not in self.summaries
        }
        other = self.without_photos()
        other.samples, other.training_rows = {}, None
        return other

    def without_photos(self) -> "Model":
        """A copy that has no training photo, file name or cell to show. Its checks still use any codes and hashes."""
        other = copy.copy(self)
        other.samples = {term: replace(sample, photos=[]) for term, sample in self.samples.items()}
        other.traits = self.traits and self.traits.without_examples()
        # A notice of leakage holds only counts, and whoever reads the test figures needs it.
        notices = [each for each in self.about.get("notices", []) if each.startswith("Leakage:")]
        other.about = self.about | {"notices": notices}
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
        _ = self.image_info  # refuses a model that has none
        return self.schema.block(str(self.photo))

    @property
    def references(self) -> dict[str, Reference | CodeSummary]:
        """What is known of each photo column's training codes, by its term: a sample, or else their summary."""
        known: dict[str, Reference | CodeSummary] = {**self.summaries, **self.samples}
        return {block.name: known[block.name] for block in self.photos if block.name in known}

    @property
    def reference(self) -> Reference | CodeSummary | None:
        return self.references.get(str(self.photo))

    def rank(self, effect: float, output: int) -> float:
        """The share of the training photos, in the column in focus, that have a lower effect."""
        if sample := self.samples.get(str(self.photo)):
            return float(np.mean(self.image_effect(sample.codes)[:, output] < effect))
        return self.summaries[str(self.photo)].rank(effect, output)

    def focus(self, column: str | tuple[str, ...] | None) -> "Model":
        """The same model, about this one of several photo columns."""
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
        known = {**self.summaries, **self.references}
        return Familiar(self.schema, self.additive, known, self.about.get("texts", {}))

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
        """Use the very copy that a model with the same autoencoder holds."""
        if other.autoencoder:
            self.autoencoder = other.autoencoder
            vars(self)["_autoencoder"] = other._autoencoder

    def autoencoder_folder(self) -> str:
        """A folder that holds the very autoencoder which the model was fitted with."""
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
        """The class of each output of a multiclass model; empty for any other."""
        return self.schema.classes if self.additive.outputs > 1 else ()

    def output_index(self, name: str | None) -> int:
        """The output that a one-curve view shows: the named class, or by default the last."""
        if name is None or not self.outputs:
            return self.additive.outputs - 1
        return self.outputs.index(find_name(name, self.outputs, "The model", "class"))

    def reading(self, given: DataConfig | None = None) -> DataConfig:
        """The settings for a new table: the image handling of training, under whatever the user has set."""
        kept = {name: getattr(self.data, name) for name in _CARRIED_OVER}
        photos = tuple(block.column for block in self.photos)
        roles = {"image": photos if len(photos) > 1 else self.schema.image, "target": self.target}
        roles |= {
            kind: tuple(b.column for b in self.schema.blocks if b.kind == kind) for kind in ("text", "codes")
        }
        return DataConfig.parse({**kept, **roles, **(given.model_dump(exclude_unset=True) if given else {})})

    def seen(self, codes: Given) -> Codes:
        """The codes as the additive model sees them. Every method here applies this."""
        return erased(named(codes, self.photo), self.schema.blocks, self.eraser)

    def link(self, x: np.ndarray, codes: Given, offset: np.ndarray | None = None) -> np.ndarray:
        return self.additive.link(x, self.seen(codes), offset)

    def effects(self, x: np.ndarray, codes: Given) -> np.ndarray:
        """[rows, terms, outputs]."""
        return self.additive.effects(x, self.seen(codes))

    def image_effect(self, codes: np.ndarray) -> np.ndarray:
        """[rows, outputs]: the term of the photo column in focus, alone."""
        return self.additive.block_effect(self.seen(codes))

    def image_part(self, x: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """[rows, outputs]: that term and its pairs."""
        return self.additive.block_part(x, self.seen(codes))

    def other_blocks(self, x: np.ndarray, codes: Codes) -> np.ndarray:
        """[rows, outputs]: the terms and pairs of all the other blocks."""
        others = {name: each for name, each in codes.items() if name != self.photo}
        return self.additive.block_part(x, self.seen(others))

    def trait_names(self, term: str) -> list[str]:
        return self.traits.names(term) if self.traits else []

    def trait_parts(self, term: str, codes: np.ndarray) -> np.ndarray:
        """[rows, traits + 1, outputs]: a photo term's effect by trait, and last the rest."""
        seen = self.seen({term: codes})
        effect, own = self.additive.block_effect(seen), self.traits.terms.get(term) if self.traits else None
        return own.parts(np.asarray(seen[term]), effect) if own else effect[:, None]

    def known_traits(self) -> Traits:
        _ = self.image_info  # refuses a model that has none
        if self.traits is None:
            raise InputError("This model holds no traits. Find them with `naim traits MODEL --table TABLE`.")
        return self.traits

    def trait_labels(self, term: str) -> list[str]:
        """For `trait_parts`. With several photo columns, each begins with its column."""
        start = f"{self.schema.block(term).column}:" if len(self.photos) > 1 else ""
        return [start + name for name in (*self.trait_names(term), REST)]

    def predictions(self, response: np.ndarray) -> dict[str, Any]:
        """The column `prediction`, and for several classes each one's probability."""
        if not self.outputs:
            return {"prediction": response[:, 0]}
        likeliest = np.array(self.outputs, dtype=object)[response.argmax(axis=1)]
        return {"prediction": likeliest} | {
            f"probability:{n}": response[:, k] for k, n in enumerate(self.outputs)
        }

    def breakdown(
        self,
        x: np.ndarray,
        codes: Given,
        offset: np.ndarray | None = None,
        traits: bool = False,
        interval: float | None = None,
    ) -> pd.DataFrame:
        """The columns that `naim predict` writes. The intercept, effects and offset add up to the link.

        With `traits`, each photo term's parts follow, which add up to its effect. `interval` is the level
        of `low` and `high`.
        """
        effects = self.effects(x, codes)
        link = self.additive.intercept + effects.sum(axis=1) + (0 if offset is None else offset[:, None])
        suffixes, columns = (
            [f":{name}" for name in self.outputs] or [""],
            self.predictions(self.additive.response(link)),
        )
        if interval is not None:
            columns["low"], columns["high"] = self.additive.interval(
                x, link, interval, named(codes, self.photo)
            ).T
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
