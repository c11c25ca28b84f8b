"""A model's traits: a few scores of each photo's code, among which its effect is split."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NotRequired, TypedDict

import numpy as np

from naim_ray.bundle.about import Gain
from naim_ray.data.tables.text import find_name, key, spelling
from naim_ray.errors import InputError
from naim_ray.io.arrays import pack_files, unpack_files

REST = "rest"
"""The part of a photo's effect that no trait accounts for."""


class Worth(TypedDict):
    """A trait's effect on the link scale: from absent to present if two-valued, else per standard deviation."""

    effect: float
    low: float
    high: float


class TraitRecord(Worth):
    name: str
    named_by: Literal["model", "user"] | None
    column: str
    term: str
    confirmed: bool
    two_valued: bool
    share: float | None
    """The share of the photos that have the trait, if it is two-valued."""
    folds: int
    """The number of cross-fitting folds in which the trait was selected again."""
    synonyms: list[str]
    output: str | None
    """For a multiclass model, the class whose odds the trait most clearly moves. `effect` refers to that class."""
    by_class: NotRequired[dict[str, Worth]]
    examples: list[str]
    counter_examples: list[str]


class Kept(TypedDict):
    """How much of the photos' gain the traits keep, with the losses on held-out rows."""

    share: float | None
    """The share of the photos' gain that the traits keep, or None if the photos show no gain."""
    without_photos: float
    traits_alone: float
    whole_photos: float
    cost: Gain
    """The share of the traits' loss that using the whole photos removes."""


class TraitFindings(TypedDict):
    """The content of `traits.json`."""

    traits: list[TraitRecord]
    held_still: list[str]
    """The columns and texts that were partialled out."""
    folds: int
    explained: dict[str, float]
    """For each term, the share of its effect's variance that the traits account for."""
    kept: Kept | None
    alone: bool
    notes: list[str]


@dataclass(frozen=True)
class Readout:
    """Affine maps from a code to trait scores. The scores of two-valued traits are clipped to [0, 1]."""

    weights: np.ndarray
    """The weights [d + 1, t], with the bias last."""
    two_valued: np.ndarray

    def __len__(self) -> int:
        return len(self.two_valued)

    def linear(self, codes: np.ndarray) -> np.ndarray:
        return np.asarray(codes @ self.weights[:-1] + self.weights[-1])

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        """Return the scores [n, t], which are NaN for a missing photo."""
        scores = self.linear(codes)
        return np.where(self.two_valued, np.clip(scores, 0, 1), scores)

    def take(self, which: Sequence[int] | np.ndarray) -> "Readout":
        return Readout(self.weights[:, which], self.two_valued[which])


@dataclass(frozen=True)
class TermTraits:
    readout: Readout
    means: np.ndarray
    """The mean scores [t] of the training photos."""
    slopes: np.ndarray
    """The coefficients [t, k] of the regression of the term's effect on the scores."""

    def parts(self, codes: np.ndarray, effect: np.ndarray) -> np.ndarray:
        """Split `effect` [n, k] into parts [n, t + 1, k]: one for each trait, and last the rest."""
        own = np.nan_to_num(self.readout(codes) - self.means)[:, :, None] * self.slopes
        return np.concatenate([own, (effect - own.sum(axis=1))[:, None]], axis=1)


class TraitPictures(TypedDict):
    """A trait's example photos, as JPEG files."""

    present: list[bytes]
    """The photos that score highest, with the trait's region outlined."""
    absent: list[bytes]
    rising: list[bytes]


@dataclass(frozen=True)
class Traits:
    findings: TraitFindings
    terms: dict[str, TermTraits] = field(default_factory=dict)
    """The photo terms that have any traits, in the order of their records."""
    pictures: list[TraitPictures] = field(default_factory=list)
    """The pictures of each record. The list is empty for a model without its examples."""

    def names(self, term: str) -> list[str]:
        return [record["name"] for record in self.findings["traits"] if record["term"] == term]

    def without_examples(self) -> "Traits":
        """Return the traits without their example photos and those photos' file names."""
        return self.with_examples([([], [])] * len(self.findings["traits"]), [])

    @property
    def file_names(self) -> list[tuple[list[str], list[str]]]:
        """For each record, the names of its examples and of its counter-examples."""
        return [(record["examples"], record["counter_examples"]) for record in self.findings["traits"]]

    def with_examples(
        self, file_names: Sequence[tuple[list[str], list[str]]], pictures: list[TraitPictures]
    ) -> "Traits":
        records = [record.copy() for record in self.findings["traits"]]
        for record, names in zip(records, file_names, strict=True):
            record["examples"], record["counter_examples"] = names
        return replace(self, findings=self.findings | {"traits": records}, pictures=pictures)

    def renamed(self, names: Mapping[str, str]) -> "Traits":
        """Rename traits. A name that several photo columns share changes in all, unless given as `column:name`."""
        records = [record.copy() for record in self.findings["traits"]]
        spellings = [(record["name"], f"{record['column']}:{record['name']}") for record in records]
        for old, new in names.items():
            found = find_name(old, dict.fromkeys(s for both in spellings for s in both), "The model", "trait")
            if key(new) in ("", REST):
                raise InputError(f'The trait "{found}" cannot be called "{new}". Choose another name.')
            for record in (record for record, own in zip(records, spellings, strict=True) if found in own):
                record["name"], record["named_by"] = spelling(new), "user"
        if len({(record["term"], key(record["name"])) for record in records}) < len(records):
            raise InputError("Two traits of one photo column would have the same name. Choose another.")
        return replace(self, findings=self.findings | {"traits": records})

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return all arrays but the pictures, which are stored with the model's examples."""
        arrays: dict[str, np.ndarray] = {}
        for index, term in enumerate(_terms_of(self.findings)):
            own = self.terms[term]
            parts = {**vars(own.readout), "means": own.means, "slopes": own.slopes}
            arrays |= {f"{index}.{name}": np.ascontiguousarray(values) for name, values in parts.items()}
        return arrays

    @classmethod
    def from_arrays(cls, findings: TraitFindings, arrays: Mapping[str, np.ndarray]) -> "Traits":
        def term(at: int) -> TermTraits:
            readout = Readout(arrays[f"{at}.weights"], arrays[f"{at}.two_valued"])
            return TermTraits(readout, arrays[f"{at}.means"], arrays[f"{at}.slopes"])

        terms = {name: term(at) for at, name in enumerate(_terms_of(findings))}
        return cls(findings, terms, unpack_pictures(arrays))  # a model of format 2 holds the pictures too


def pack_pictures(pictures: Sequence[TraitPictures]) -> dict[str, np.ndarray]:
    arrays = {}
    for index, each in enumerate(pictures):
        for kind in ("present", "absent", "rising"):
            arrays[f"{kind}.{index}"], arrays[f"{kind}.{index}.ends"] = pack_files(each[kind])
    return arrays


def unpack_pictures(arrays: Mapping[str, np.ndarray]) -> list[TraitPictures]:
    def files(name: str) -> list[bytes]:
        return unpack_files(arrays[name], arrays[f"{name}.ends"])

    return [
        TraitPictures(
            present=files(f"present.{at}"), absent=files(f"absent.{at}"), rising=files(f"rising.{at}")
        )
        for at in itertools.takewhile(lambda at: f"present.{at}" in arrays, itertools.count())
    ]


def _terms_of(findings: TraitFindings) -> list[str]:
    return list(dict.fromkeys(record["term"] for record in findings["traits"]))
