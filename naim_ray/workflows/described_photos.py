"""A table of photos whose attributes are described in words: the sample to check, and the directions."""

import numpy as np

from naim_ray.analysis.audit.checks import Checks, draws_of, sizes_of
from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.labels import Attribute
from naim_ray.analysis.audit.learning import LEAST_GROUPS, learn_directions
from naim_ray.analysis.audit.phrase_probes import better_probe, phrase_probes
from naim_ray.analysis.audit.phrases import Described, Phrases, SampledPhoto, checks_of
from naim_ray.analysis.audit.row_parts import cells_of
from naim_ray.analysis.audit.word_rows import WordRows
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.bundle.model import Model
from naim_ray.data.images.whole import WholePhoto, to_jpeg
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import match_name
from naim_ray.errors import InputError
from naim_ray.report.audit.check_page import CheckPage
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.labelled_photos import EncodedPhotos, LabelledPhotos
from naim_ray.workflows.reading_photos import phrase_reader

MOST_CHECKS, _SHOWN_SIDE = 2000, 384


class DescribedPhotos:
    """Any other attributes of the `config` are columns with every label, as in `LabelledPhotos`."""

    def __init__(
        self,
        model: Model,
        table: Table,
        config: AuditConfig,
        reader: TraitsConfig,
        phrases: Phrases,
        answers: list[SampledPhoto],
    ) -> None:
        self._model, self._reader, self._phrases, self._answers, self._seed = (
            model,
            reader,
            phrases,
            answers,
            config.seed,
        )
        others = [name for name in config.attributes or () if not match_name(name, phrases)]
        self._source = LabelledPhotos(model, table, config.replace(attributes=others), may_have_none=True)
        self.photos, self._attributes = (
            self._source.photos,
            [Attribute(name=n, kind="binary") for n in phrases],
        )
        self._cells = [cells_of(self._source.table, each) for each in self._attributes]
        asked = {name for photo in answers for name in photo.answers}
        if answers and not any(match_name(name, phrases) for name in asked):
            raise InputError(
                f"The checks answer {', '.join(sorted(asked)) or 'nothing'}, which the words do not describe."
            )

    def _shown(self, found: EncodedPhotos) -> DistinctPhotos:
        """One for each row: of a list, the photo that the row's digest is of."""
        return DistinctPhotos(self.photos.images.name, self.photos.images, found.positions, found.photo_codes)

    def _probes(self, found: EncodedPhotos, executor: Executor) -> np.ndarray:
        by_digest = np.argsort(found.digests, kind="stable")
        firsts = np.sort(np.unique(found.rows.groups[by_digest], return_index=True)[1])
        if len(read := by_digest[firsts][: self._reader.sample]) < LEAST_GROUPS:
            raise InputError(
                f"Words need {LEAST_GROUPS} or more groups of photos, but there are {len(read)}."
            )
        phrases = [phrase for pair in self._phrases.values() for phrase in pair]
        similarity = phrase_reader(self._reader.model, phrases, self._model.image_info.crop, executor)
        return phrase_probes(found.photo_codes, read, similarity(self._shown(found), read))

    def directions(self, executor: Executor) -> Directions:
        found, first = self._source.encoded(executor), len(self._source.attributes)
        rows, probes, words = found.rows, self._probes(found, executor), {}
        for at, (name, phrases) in enumerate(self._phrases.items()):
            answered = checks_of(self._answers, name)
            labels, weights = answered.by_row(found.digests, self._cells[at][found.kept])
            if lost := int((~np.isin(answered.digests, found.digests)).sum()):
                notice = f'{lost:,} of the {len(answered.digests):,} photos checked for "{name}" are not in this table.'
                self._source.table.notices.append(notice)
            described = Described(
                phrases,
                better_probe(probes[:, at], rows.codes, labels),
                Checks.among(found.digests, labels, weights),
            )
            words[first + at] = WordRows(described, labels, weights)
        executor.tell(self._source.table.notices)
        attributes, encoder_id = (
            [*self._source.attributes, *self._attributes],
            self._model.image_info.encoder_id,
        )
        every = np.c_[rows.labels, np.zeros((len(rows.codes), len(words)))]
        return learn_directions(rows.codes, every, rows.groups, attributes, encoder_id, self._seed, words)

    def sample(self, count: int, executor: Executor) -> CheckPage:
        """`count` different photos. Those that were answered before keep their answers."""
        if not 1 <= count <= MOST_CHECKS:
            raise InputError(f"A sample has 1 to {MOST_CHECKS:,} photos, not {count:,}.")
        found = self._source.encoded(executor)
        probes, once = self._probes(found, executor), np.unique(found.digests, return_index=True)[1]
        sizes = sizes_of(found.rows.codes[once] @ probes[:-1].reshape(len(probes) - 1, -1))
        draws = draws_of(found.digests[once], sizes, self._seed)
        order, earlier = (
            np.argsort(draws)[:count],
            {int(each.photo, 16): each.answers for each in self._answers},
        )
        chosen, config, numbers = (
            once[order],
            self._source.table.config,
            self._source.table.frame.index[found.kept],
        )
        photos = [
            SampledPhoto(
                photo=f"{digest:016x}", row=row, size=size, draw=draw, answers=earlier.get(digest, {})
            )
            for digest, row, size, draw in zip(
                found.digests[chosen].tolist(), numbers[chosen], sizes[order], draws[order], strict=True
            )
        ]
        files = self._shown(found).contents(chosen)
        pictures = [
            to_jpeg(WholePhoto.of(each, config, self._model.image_info.crop, _SHOWN_SIDE).image)
            for each in files
        ]
        return CheckPage(self._phrases, photos, pictures)
