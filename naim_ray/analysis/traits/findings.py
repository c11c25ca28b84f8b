"""Turning what a search found into the records and pictures that a model stores."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from naim_ray.analysis.traits.asked import Answer
from naim_ray.analysis.traits.candidates import ALIKE, Candidate, correlations, readout
from naim_ray.analysis.traits.examples import Examples
from naim_ray.analysis.traits.maps import Mapper
from naim_ray.analysis.traits.naming import Named
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.worth import Valued
from naim_ray.bundle.model import Model
from naim_ray.bundle.traits import Asked, Illustrated, Remainder, TermTraits, TraitPictures, TraitRecord

_LEAST_REMAINDER = 0.25
"""What the traits leave of a photo term is shown if it has this share of the term's variance."""
_MOST_ILLUSTRATED_ANSWERS = 16


@dataclass
class Findings:
    """Describes a search's results for one model. Call `traits`, `remainders` and `asked` once each, in that order."""

    model: Model
    photos: Mapping[str, DistinctPhotos]
    terms: dict[str, TermTraits] = field(default_factory=dict)
    explained: dict[str, float] = field(default_factory=dict)
    """For each term with traits, the share of its effect's variance that they account for."""
    _shown: list[tuple[Candidate, Examples]] = field(default_factory=list)

    def _illustrated(self, candidate: Candidate) -> Illustrated:
        photos, traits = self.photos[candidate.term], self.terms.get(candidate.term)
        score = candidate.linear(photos.codes)
        others = traits.readout.linear(photos.codes) if traits else np.zeros((len(score), 0))
        others = others[:, np.abs(correlations(score[:, None], others)[0]) < ALIKE]
        self._shown.append((candidate, examples := Examples.of(photos, score, others)))
        return {
            "column": self.model.schema.block(candidate.term).column,
            "term": candidate.term,
            "examples": photos.labels(examples.present),
            "counter_examples": photos.labels(examples.absent),
        }

    def _effect(self, term: str) -> np.ndarray:
        effect = self.model.additive.block_effect({term: self.photos[term].codes})
        return np.asarray(effect - effect.mean(axis=0))

    def _split(self, term: str, traits: Sequence[Candidate]) -> np.ndarray:
        """Regress the term's effect on the traits' scores, keep that regression, and return the scores."""
        effect, scores = self._effect(term), (read := readout(traits))(self.photos[term].codes)
        slopes = np.linalg.lstsq(centred := scores - scores.mean(axis=0), effect)[0]
        self.terms[term] = TermTraits(read, scores.mean(axis=0), slopes)
        self.explained[term] = float(np.square(centred @ slopes).sum() / (np.square(effect).sum() or 1))
        return scores

    def _records(self, term: str, found: Sequence[tuple[Named, Valued]], folds: int) -> Iterator[TraitRecord]:
        classes, numbers = self.model.outputs, itertools.count(1)
        taken: set[str | None] = set()
        all_scores = self._split(term, [named.trait for named, _ in found])
        for (named, valued), scores in zip(found, all_scores.T, strict=True):
            if named.name in taken:  # two kinds of photo can grow into the same name
                named = Named(replace(named.trait, description=None))
            taken |= {named.name} - {None}
            trait, own, worth = named.trait, named.trait.description, valued.worth[valued.clearest]
            record: TraitRecord = {
                "name": named.name or f"unnamed {next(numbers)}",
                "named_by": None if own is None else "measurement" if own.ends else "model",
                "low_end": named.ends[0],
                "high_end": named.ends[1],
                **worth,
                "confirmed": 2 * valued.folds > folds and worth["low"] * worth["high"] > 0,
                "two_valued": trait.two_valued,
                "share": float(scores.mean()) if trait.two_valued else None,
                "curve": None if trait.curve is None else trait.curve.tolist(),
                "folds": valued.folds,
                "synonyms": list(named.synonyms),
                "output": classes[valued.clearest] if classes else None,
                **self._illustrated(trait),
            }
            if classes:
                record["by_class"] = {classes[output]: each for output, each in valued.worth.items()}
            yield record

    def traits(self, named: Sequence[Named], valued: Sequence[Valued], folds: int) -> list[TraitRecord]:
        """Return the traits' records by photo term, each term's ordered by how much they move the outcome.

        A trait is confirmed if most of the `folds` selected it again and its interval excludes 0.
        """

        def weight(pair: tuple[Named, Valued]) -> float:
            trait, worth = pair[0].trait, pair[1].worth[pair[1].clearest]
            return -abs(worth["effect"]) * float(readout([trait])(self.photos[trait.term].codes).std())

        pairs = sorted(zip(named, valued, strict=True), key=weight)
        return [
            record
            for term in dict.fromkeys(each.trait.term for each, _ in pairs)
            for record in self._records(term, [pair for pair in pairs if pair[0].trait.term == term], folds)
        ]

    def remainders(self, helpful: Sequence[str]) -> list[Remainder]:
        """Return what the traits leave of each of the `helpful` photo terms, where that is much."""
        found: list[Remainder] = []
        for term in helpful:
            photos, rest = self.photos[term], self._effect(term)
            if (share := 1 - self.explained.get(term, 0)) < _LEAST_REMAINDER or not rest.any():
                continue
            if term in self.terms:
                rest = self.terms[term].parts(photos.codes, rest)[:, -1]
            output = int(rest.var(axis=0).argmax())
            score = Candidate(term, photos.ridge.weights(rest[:, [output]], 1e-3)[:, 0])
            name = self.model.outputs[output] if self.model.outputs else None
            found.append({"share": share, "output": name, **self._illustrated(score)})
        return found

    def asked(self, answers: Sequence[Answer]) -> list[Asked]:
        """Return an entry for each answer. The clearest of them get example photos."""
        clarities = [each.valued.clarity if each.valued else -1 for each in answers]
        clearest = np.argsort(clarities, kind="stable")[::-1][:_MOST_ILLUSTRATED_ANSWERS]
        entries = []
        for at, each in enumerate(answers):
            entry: Asked = {
                "phrase": each.phrase,
                "effect": None,
                "low": None,
                "high": None,
                "reason": each.reason,
            }
            if each.candidate and each.valued:
                worth, classes = each.valued.worth[each.valued.clearest], self.model.outputs
                entry["effect"], entry["low"], entry["high"] = worth["effect"], worth["low"], worth["high"]
                entry["column"] = self.model.schema.block(each.candidate.term).column
                entry["output"] = classes[each.valued.clearest] if classes else None
                if at in clearest:
                    shown = self._illustrated(each.candidate)
                    entry["examples"], entry["counter_examples"] = (
                        shown["examples"],
                        shown["counter_examples"],
                    )
            entries.append(entry)
        return entries

    def pictures(self) -> list[TraitPictures]:
        """Return the pictures of all that has examples. A measurement is of the whole photo, and has no outline."""
        model = self.model
        mappers = {term: Mapper(model.encoder, model.references[term].codes) for term in self.photos}

        def drawn(shown: Candidate, examples: Examples) -> TraitPictures:
            def score(codes: np.ndarray) -> np.ndarray:
                return shown.linear(np.asarray(model.apply_eraser({shown.term: codes})[shown.term]))[:, None]

            is_measured = shown.description is not None and shown.description.ends is not None
            region = None if is_measured else mappers[shown.term].of(score)
            return examples.pictures(self.photos[shown.term], model.image_info, region)

        return list(itertools.starmap(drawn, self._shown))
