"""Learn attributes' directions from a table of photos, by their labels or by words that describe them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.learning import learn_directions
from naim_ray.analysis.audit.phrases import phrases_of, read_answers
from naim_ray.analysis.traits.config import TraitsConfig
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import match_name
from naim_ray.encoders.folder import read_info
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.workflows.described_photos import DescribedPhotos
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.labelled_photos import EncoderChoice, LabelledPhotos


class DirectionsPlan:
    """The attributes to learn. Making a plan checks the labels, `words` and `checks`, before any photo is read."""

    def __init__(
        self,
        encoder: EncoderChoice,
        table: Table,
        config: AuditConfig,
        reader: TraitsConfig,
        words: Mapping[str, Any] | storage.PathLike | None = None,
        checks: storage.PathLike | None = None,
    ) -> None:
        if checks and not words:
            raise InputError(
                "The checks are answers about attributes from words. Give --words, or `words`, too."
            )
        phrases, answers = phrases_of(words) if words else {}, read_answers(checks) if checks else []
        columns = tuple(name for name in config.attributes or () if not match_name(name, phrases))
        self.labelled, self.seed = LabelledPhotos(encoder, table, columns, bool(phrases)), config.seed
        self.described = DescribedPhotos(self.labelled, phrases, answers, reader)


def find_directions(plan: DirectionsPlan, executor: Executor) -> Directions:
    found, labelled, described = plan.labelled.encode(executor), plan.labelled, plan.described
    words = described.word_rows(found, executor) if described.phrases else []
    rows, attributes = found.rows, [*labelled.attributes, *described.attributes]
    labels = np.c_[rows.labels, np.zeros((len(rows.codes), len(words)))]
    by_index = dict(enumerate(words, len(labelled.attributes)))
    encoder_id = read_info(labelled.encoder.folder(executor)).encoder_id
    return learn_directions(rows.codes, labels, rows.groups, attributes, encoder_id, plan.seed, by_index)
