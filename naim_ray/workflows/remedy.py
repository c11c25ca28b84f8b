"""Refit a model with some attributes erased from its photos' codes, and say what that cost and left."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.controls import control_for, guessed_labels
from naim_ray.analysis.audit.directions import Attribute
from naim_ray.analysis.audit.erasure import fit_eraser, linear_eraser
from naim_ray.analysis.audit.labels import read_labels
from naim_ray.analysis.audit.learning import check_labels
from naim_ray.analysis.audit.remedy import Labelled, RemedyRecord, assess, clearly_left
from naim_ray.bundle.eraser import Eraser
from naim_ray.bundle.membership import same_training_rows
from naim_ray.bundle.model import Model
from naim_ray.data.splits.assignment import FIRST_SHUFFLE, TEST
from naim_ray.datasets.splitting import SplitDataset
from naim_ray.errors import InputError
from naim_ray.progress import say
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.train import Plan, Trained, train

_FRESH_SHARE = np.uint64(4)  # one in this many groups of a labels' table judges the remedy


def shuffle_of(model: Model) -> int:
    """The shuffle that split its rows, under which its test rows stay unseen."""
    return model.about["data"].get("shuffle", FIRST_SHUFFLE) if "data" in model.about else FIRST_SHUFFLE


def check_remediable(model: Model) -> None:
    if model.eraser or not model.image_info:
        raise InputError(
            "This model is already a remedy. Remedy the original one, naming all the attributes."
        )


@dataclass
class Remedy:
    model: Model
    attributes: list[Attribute]
    config: AuditConfig
    labelled: Callable[[], Labelled] | None = None
    """Encodes other labelled photos than the table's own."""

    def _known_and_fresh(self, split: SplitDataset) -> tuple[Labelled, Labelled]:
        """The labelled photos that the eraser is fitted to, and those that judge it."""
        if self.labelled:
            labelled = self.labelled()
            fresh = labelled.groups % _FRESH_SHARE == 0
        else:
            table, rows = split.dataset.table, split.dataset.rows
            labels, codes = read_labels(table, self.config.attributes)[1], rows.codes[str(self.model.photo)]
            own = Labelled(np.asarray(codes), labels, np.asarray(rows.group), rows.x)
            labelled, fresh = own.take(own.complete()), (split.sides == TEST)[own.complete()]
        return labelled.take(~fresh), labelled.take(fresh)

    def _erase(self, split: SplitDataset, thorough: bool) -> tuple[Eraser, np.ndarray | None]:
        schema, own = split.dataset.schema, self.model.schema
        if (schema.columns, schema.blocks) != (own.columns, own.blocks):
            raise InputError(
                f"{split.dataset.table.label} has other categories than the model. Use its training table."
            )
        self._known, self._fresh = self._known_and_fresh(split)
        for side in (self._known, self._fresh):
            check_labels(self.attributes, side.labels, len(np.unique(side.groups)))
        say("Removing the attributes from the code.")
        known, rows, seed = self._known, split.dataset.rows, self.config.seed
        labels = guessed_labels(np.asarray(rows.codes[str(self.model.photo)]), known, seed)
        if not self.labelled:
            given = read_labels(split.dataset.table, self.config.attributes)[1]
            labels = np.where(np.isnan(given), labels, given)
        eraser = (
            fit_eraser(known.codes, known.labels, known.groups, seed)
            if thorough
            else linear_eraser(known.codes, known.labels)
        )
        return eraser, control_for(self.model, rows, labels, split.sides != TEST)

    def run(self, plan: Plan, executor: Executor) -> tuple[Trained, RemedyRecord]:
        """The refit, and the content of `remedy.json`. `plan` is the model's own."""
        trained, record = self._refit(plan, executor, self.config.erasure == "thorough")
        if self.config.erasure == "auto" and (left := clearly_left(record)):
            say(f"The refit still tells {', '.join(left)} apart, so the erasure is made thorough.")
            trained, record = self._refit(plan, executor, True)
        if not same_training_rows(self.model, trained.model):
            say("These are not the rows that the model was trained on: its test figures may flatter it.")
        return trained, record

    def _refit(self, plan: Plan, executor: Executor, thorough: bool) -> tuple[Trained, RemedyRecord]:
        erase = partial(self._erase, thorough=thorough)
        trained = train(replace(plan, erase=erase, shuffle=shuffle_of(self.model)), executor)
        after, names = (
            trained.model.focus(self.model.photo_block.column),
            [each.name for each in self.attributes],
        )
        test, output = trained.split_data.rows(TEST), self.model.output_index(self.config.output)
        return trained, assess(
            self.model, after, names, test, self._known, self._fresh, output, self.config.seed
        )
