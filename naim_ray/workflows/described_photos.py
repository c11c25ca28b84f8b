"""Attributes that are described in words: SigLIP scores their phrases, and a person checks a sample of photos."""

from dataclasses import dataclass

import numpy as np

from naim_ray.analysis.audit.checks import Checks, draws_of, sizes_of
from naim_ray.analysis.audit.labels import Attribute
from naim_ray.analysis.audit.learning import LEAST_GROUPS
from naim_ray.analysis.audit.phrase_probes import better_probe, phrase_probes
from naim_ray.analysis.audit.phrases import Described, Phrases, SampledPhoto, checks_of
from naim_ray.analysis.audit.table_rows import labels_in
from naim_ray.analysis.audit.word_rows import WordRows
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.data.images.whole import WholePhoto, to_jpeg
from naim_ray.data.tables.text import match_name
from naim_ray.errors import InputError
from naim_ray.report.audit.check_page import CheckPage
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.labelled_photos import EncodedPhotos, LabelledPhotos
from naim_ray.workflows.reading_photos import phrase_reader

MOST_CHECKS, _SHOWN_SIDE = 2000, 384


@dataclass
class DescribedPhotos:
    """The photos of `source`, with the attributes' `phrases` and a person's `answers` so far."""

    source: LabelledPhotos
    phrases: Phrases
    answers: list[SampledPhoto]
    reader: TraitsConfig
    """It names the model that scores phrases, and how many photos that model reads."""

    def __post_init__(self) -> None:
        self.attributes = [Attribute(name=name, kind="binary") for name in self.phrases]
        self._cells = [labels_in(self.source.table, each) for each in self.attributes]
        asked = sorted({name for photo in self.answers for name in photo.answers})
        if self.answers and not any(match_name(name, self.phrases) for name in asked):
            raise InputError(
                f"The checks answer {', '.join(asked) or 'nothing'}, which the words do not describe."
            )

    def _distinct(self, found: EncodedPhotos) -> DistinctPhotos:
        images = self.source.photos.images
        return DistinctPhotos(
            images.name, images, found.positions, found.photo_codes, np.arange(len(found.positions))
        )

    def _probes(self, found: EncodedPhotos, executor: Executor) -> np.ndarray:
        """Score one photo from each of some groups, and return the `phrase_probes` [d + 1, q, 2]."""
        by_digest = np.argsort(found.digests, kind="stable")
        firsts = np.sort(np.unique(found.rows.groups[by_digest], return_index=True)[1])
        if len(read := by_digest[firsts][: self.reader.sample]) < LEAST_GROUPS:
            raise InputError(
                f"Words need {LEAST_GROUPS} or more groups of photos, but there are {len(read)}."
            )
        phrases = [phrase for pair in self.phrases.values() for phrase in pair]
        similarity = phrase_reader(self.reader.model, phrases, self.source.encoder.crop, executor)
        return phrase_probes(found.photo_codes, read, similarity(self._distinct(found), read))

    def word_rows(self, found: EncodedPhotos, executor: Executor) -> list[WordRows]:
        """Return each attribute's probe, with its checked labels among the `found` rows."""
        probes, words, warnings = self._probes(found, executor), [], self.source.table.warnings
        for at, (name, phrases) in enumerate(self.phrases.items()):
            answered = checks_of(self.answers, name)
            labels, weights = answered.by_row(found.digests, self._cells[at][found.kept])
            if lost := int((~np.isin(answered.digests, found.digests)).sum()):
                count = len(answered.digests)
                warnings.append(
                    f'{lost:,} of the {count:,} photos checked for "{name}" are not in this table.'
                )
            probe = better_probe(probes[:, at], found.rows.codes, labels)
            described = Described(phrases, probe, Checks.among(found.digests, labels, weights))
            words.append(WordRows(described, labels, weights))
        executor.warn(warnings)
        return words

    def sample(self, count: int, seed: int, executor: Executor) -> CheckPage:
        """Return a page of `count` different photos to check. Those that were answered before keep their answers."""
        if not 1 <= count <= MOST_CHECKS:
            raise InputError(f"A sample has 1 to {MOST_CHECKS:,} photos, not {count:,}.")
        found, table = self.source.encode(executor), self.source.table
        probes, once = self._probes(found, executor), np.unique(found.digests, return_index=True)[1]
        sizes = sizes_of(found.rows.codes[once] @ probes[:-1].reshape(len(probes) - 1, -1))
        draws = draws_of(found.digests[once], sizes, seed)
        order, numbers = np.argsort(draws)[:count], table.frame.index[found.kept]
        earlier, photos = {int(each.photo, 16): each.answers for each in self.answers}, []
        for row, size, draw in zip(once[order], sizes[order], draws[order], strict=True):
            answers = earlier.get(digest := int(found.digests[row]), {})
            photos.append(
                SampledPhoto(photo=f"{digest:016x}", row=numbers[row], size=size, draw=draw, answers=answers)
            )
        files, crop = self._distinct(found).contents(once[order]), self.source.encoder.crop
        pictures = [to_jpeg(WholePhoto.of(each, table.config, crop, _SHOWN_SIDE).image) for each in files]
        return CheckPage(self.phrases, photos, pictures)
