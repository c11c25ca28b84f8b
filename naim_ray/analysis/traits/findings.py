"""Turning the selected traits into the records and pictures that a model stores."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from naim_ray.analysis.traits.candidates import readout
from naim_ray.analysis.traits.examples import Examples
from naim_ray.analysis.traits.maps import Mapper
from naim_ray.analysis.traits.naming import Named
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.worth import Valued
from naim_ray.bundle.model import Model
from naim_ray.bundle.traits import TermTraits, TraitPictures, TraitRecord


class TermFindings:
    """The selected traits of one photo term."""

    def __init__(self, model: Model, photos: DistinctPhotos, found: Sequence[tuple[Named, Valued]]) -> None:
        self._model, self._photos, self._found = model, photos, found
        self._readout = readout([named.trait for named, _ in found])
        self._scores = self._readout(photos.codes)
        self._examples = [Examples.of(photos, self._readout, trait) for trait in range(len(found))]

    def split(self) -> tuple[TermTraits, float]:
        """Regress the term's effect on the trait scores. Return that regression, and its R²."""
        effect = self._model.additive.block_effect({self._photos.term: self._photos.codes})
        effect, means = effect - effect.mean(axis=0), self._scores.mean(axis=0)
        slopes = np.linalg.lstsq(self._scores - means, effect)[0]
        explained = np.square((self._scores - means) @ slopes).sum() / (np.square(effect).sum() or 1)
        return TermTraits(self._readout, means, slopes), float(explained)

    def records(self, folds: int) -> list[TraitRecord]:
        """Return a record for each trait.

        A trait is confirmed if most of the `folds` selected it again and its interval excludes 0.
        """
        classes, term, records = self._model.outputs, self._photos.term, []
        numbers = itertools.count(1)
        for (named, valued), scores, examples in zip(
            self._found, self._scores.T, self._examples, strict=True
        ):
            worth = valued.worth[valued.clearest]
            record: TraitRecord = {
                "name": named.name or f"unnamed {next(numbers)}",
                "named_by": "model" if named.name else None,
                "column": self._model.schema.block(term).column,
                "term": term,
                **worth,
                "confirmed": 2 * valued.folds > folds and worth["low"] * worth["high"] > 0,
                "two_valued": named.trait.two_valued,
                "share": float(scores.mean()) if named.trait.two_valued else None,
                "folds": valued.folds,
                "synonyms": named.synonyms,
                "output": classes[valued.clearest] if classes else None,
                "examples": self._photos.labels(examples.present),
                "counter_examples": self._photos.labels(examples.absent),
            }
            if classes:
                record["by_class"] = {classes[output]: each for output, each in valued.worth.items()}
            records.append(record)
        return records

    def pictures(self) -> list[TraitPictures]:
        model, term = self._model, self._photos.term
        mapper = Mapper(model.encoder, model.references[term].codes)

        def drawn(trait: int) -> TraitPictures:
            own = self._readout.take([trait])
            region = mapper.of(lambda codes: own.linear(np.asarray(model.apply_eraser({term: codes})[term])))
            return self._examples[trait].pictures(self._photos, model.image_info, region)

        return [drawn(trait) for trait in range(len(self._found))]


def by_term(
    model: Model, photos: Mapping[str, DistinctPhotos], named: Sequence[Named], valued: Sequence[Valued]
) -> dict[str, TermFindings]:
    """Group the traits by their photo term, each group ordered by how much its traits move the outcome."""

    def weight(pair: tuple[Named, Valued]) -> float:
        trait, worth = pair[0].trait, pair[1].worth[pair[1].clearest]
        return -abs(worth["effect"]) * float(readout([trait])(photos[trait.term].codes).std())

    pairs = sorted(zip(named, valued, strict=True), key=weight)
    terms = dict.fromkeys(each.trait.term for each, _ in pairs)
    return {t: TermFindings(model, photos[t], [p for p in pairs if p[0].trait.term == t]) for t in terms}
