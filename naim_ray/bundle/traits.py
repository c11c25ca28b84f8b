"""A model's traits: a few scores of each photo's code, among which its effect is split."""

import copy
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np

from naim_ray.bundle.about import Gain
from naim_ray.data.tables.text import find_name, key, spelling
from naim_ray.errors import InputError
from naim_ray.io.arrays import pack_files, unpack_files

REST = "rest"
"""The part of a photo's effect that no trait accounts for."""
KNOTS = 7


class Worth(TypedDict):
    """A trait's effect on the link scale: from absent to present if two-valued, else per standard deviation."""

    effect: float
    low: float
    high: float


class Illustrated(TypedDict):
    """A score of one photo column, with the file names of pairs of photos that are alike except in it."""

    column: str
    term: str
    examples: list[str]
    counter_examples: list[str]


class TraitRecord(Worth, Illustrated):
    """Traits that were stored by the release cf6cfae have no ends and no curve."""

    name: str
    named_by: Literal["measurement", "model", "user"] | None
    low_end: NotRequired[str | None]
    high_end: NotRequired[str | None]
    """The words for the photos at either end of the trait, where any fit."""
    curve: NotRequired[list[list[float]] | None]
    """The knots of the score, in standard deviations, and the trait's values there. None means a straight line."""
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


class Remainder(Illustrated):
    """The part of a photo term that no trait covers."""

    share: float
    """Its share of the term's variance."""
    output: str | None


class Asked(TypedDict):
    """One of the user's phrases: its worth per standard deviation, or the reason why it has none."""

    phrase: str
    effect: float | None
    low: float | None
    high: float | None
    reason: str | None
    column: NotRequired[str]
    output: NotRequired[str | None]
    examples: NotRequired[list[str]]
    counter_examples: NotRequired[list[str]]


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
    remainders: list[Remainder]
    asked: list[Asked]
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
    """Affine maps from a code to trait scores, each of which may then pass through a piecewise linear curve."""

    weights: np.ndarray
    """The weights [d + 1, t], with the bias last."""
    two_valued: np.ndarray
    curves: np.ndarray | None = None
    """Each trait's knots and its values there [t, 2, KNOTS], or NaN if it has no curve of its own."""

    def __len__(self) -> int:
        return len(self.two_valued)

    def linear(self, codes: np.ndarray) -> np.ndarray:
        return np.asarray(codes @ self.weights[:-1] + self.weights[-1])

    def __call__(self, codes: np.ndarray) -> np.ndarray:
        """Return the scores [n, t], which are NaN for a missing photo."""
        scores = self.linear(codes)
        for trait in range(len(self)):
            if (curve := self.curve(trait)) is not None:
                scores[:, trait] = np.interp(scores[:, trait], *curve)
        return scores

    def curve(self, trait: int) -> np.ndarray | None:
        """Return the knots and values [2, knots] of a trait's curve, which is level beyond them, or None for a line."""
        if self.two_valued[trait]:
            return np.array([[0.0, 1.0], [0.0, 1.0]])
        return None if self.curves is None or np.isnan(self.curves[trait, 0, 0]) else self.curves[trait]

    def take(self, which: Sequence[int] | np.ndarray) -> "Readout":
        return Readout(
            self.weights[:, which],
            self.two_valued[which],
            None if self.curves is None else self.curves[which],
        )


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
    """Photos that score high. Unless the trait is measured, the region that it comes from is outlined."""
    absent: list[bytes]
    """For each of those, a like photo that scores low."""
    rising: list[bytes]


@dataclass(frozen=True)
class Traits:
    findings: TraitFindings
    terms: dict[str, TermTraits] = field(default_factory=dict)
    """The photo terms that have any traits, in the order of their records."""
    pictures: list[TraitPictures] = field(default_factory=list)
    """The pictures of each entry that has `examples`. The list is empty for a model without its examples."""

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields, findings=_completed(fields["findings"]))

    def names(self, term: str) -> list[str]:
        return [record["name"] for record in self.findings["traits"] if record["term"] == term]

    def without_examples(self) -> "Traits":
        """Return the traits without their example photos and those photos' file names."""
        return self.with_examples([([], [])] * len(self.file_names), [])

    @property
    def file_names(self) -> list[tuple[list[str], list[str]]]:
        """For each illustrated entry, the names of its examples and of its counter-examples."""
        return [(entry["examples"], entry["counter_examples"]) for entry in _illustrated(self.findings)]

    def pictures_of(self, entry: TraitRecord | Remainder | Asked) -> TraitPictures | None:
        return next(
            (
                own
                for each, own in zip(_illustrated(self.findings), self.pictures, strict=False)
                if each is entry
            ),
            None,
        )

    def without_term(self, term: str) -> "Traits":
        """Return the traits without all that describes this term of the model."""
        findings = self.findings | {
            "traits": [each for each in self.findings["traits"] if each["term"] != term],
            "remainders": [each for each in self.findings["remainders"] if each["term"] != term],
            "explained": {name: each for name, each in self.findings["explained"].items() if name != term},
            "kept": None,
        }
        pictures = filter(None, map(self.pictures_of, _illustrated(findings)))
        return Traits(
            findings, {name: each for name, each in self.terms.items() if name != term}, list(pictures)
        )

    def with_examples(
        self, file_names: Sequence[tuple[list[str], list[str]]], pictures: list[TraitPictures]
    ) -> "Traits":
        findings = copy.deepcopy(self.findings)
        for entry, names in zip(_illustrated(findings), file_names, strict=True):
            entry["examples"], entry["counter_examples"] = names
        return replace(self, findings=findings, pictures=pictures)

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
                record["low_end"], record["high_end"] = None, record["name"]
        if len({(record["term"], key(record["name"])) for record in records}) < len(records):
            raise InputError("Two traits of one photo column would have the same name. Choose another.")
        return replace(self, findings=self.findings | {"traits": records})

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return all arrays but the pictures, which are stored with the model's examples."""
        arrays: dict[str, np.ndarray] = {}
        for index, term in enumerate(_terms_of(self.findings)):
            own = self.terms[term]
            parts = {**vars(own.readout), "means": own.means, "slopes": own.slopes}
            arrays |= {
                f"{index}.{name}": np.ascontiguousarray(values)
                for name, values in parts.items()
                if values is not None
            }
        return arrays

    @classmethod
    def from_arrays(cls, findings: TraitFindings, arrays: Mapping[str, np.ndarray]) -> "Traits":
        def term(at: int) -> TermTraits:
            readout = Readout(arrays[f"{at}.weights"], arrays[f"{at}.two_valued"], arrays.get(f"{at}.curves"))
            return TermTraits(readout, arrays[f"{at}.means"], arrays[f"{at}.slopes"])

        terms = {name: term(at) for at, name in enumerate(_terms_of(findings))}
        return cls(
            _completed(findings), terms, unpack_pictures(arrays)
        )  # a model of format 2 holds the pictures too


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


def _completed(findings: TraitFindings) -> TraitFindings:
    """Add the lists that the release cf6cfae did not store."""
    return findings | {"remainders": findings.get("remainders", []), "asked": findings.get("asked", [])}


def _illustrated(findings: TraitFindings) -> list[TraitRecord | Remainder | Asked]:
    return [*findings["traits"], *findings["remainders"], *(e for e in findings["asked"] if "examples" in e)]


def _terms_of(findings: TraitFindings) -> list[str]:
    return list(dict.fromkeys(record["term"] for record in findings["traits"]))
