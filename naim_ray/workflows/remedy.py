"""Refit a model with some attributes erased from its photos' codes, and measure what that cost and left."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from naim_ray.analysis.audit.config import AuditConfig
from naim_ray.analysis.audit.controls import control_for, guessed_labels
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
from naim_ray.workflows.labelled_photos import LabelledPhotos
from naim_ray.workflows.train import Plan, Trained, train

_FRESH_SHARE = np.uint64(4)  # one in this many groups of a separate table of labels judges the remedy


def shuffle_of(model: Model) -> int:
    """Return the shuffle that split the model's rows. A new fit with the same one has the same test rows."""
    return model.about["data"].get("shuffle", FIRST_SHUFFLE) if "data" in model.about else FIRST_SHUFFLE


def check_remediable(model: Model) -> None:
    if model.eraser or not model.image_info:
        raise InputError("This model is already a remedy. Remedy the original, naming all the attributes.")


@dataclass
class RemedyPlan:
    """The attributes to erase, and the fit to repeat. Making a plan checks the labels, before any photo is read."""

    refit: Plan
    config: AuditConfig
    labelled: LabelledPhotos | None = None
    """A separate table of labelled photos. Without it, the labels are columns of the training table."""

    def __post_init__(self) -> None:
        table, names = self.refit.dataset.table, self.config.attributes
        self.attributes = self.labelled.attributes if self.labelled else read_labels(table, names)[0]
        self.names = [each.name for each in self.attributes]


def _known_and_fresh(
    model: Model, plan: RemedyPlan, split: SplitDataset, others: Labelled | None
) -> tuple[Labelled, Labelled]:
    """Return the labelled photos that the eraser is fitted to, and those that judge it."""
    if others:
        return others.take(~(fresh := others.groups % _FRESH_SHARE == 0)), others.take(fresh)
    rows, labels = split.dataset.rows, read_labels(split.dataset.table, plan.config.attributes)[1]
    own = Labelled(np.asarray(rows.codes[str(model.photo)]), labels, np.asarray(rows.group), rows.x)
    complete, fresh = own.complete(), split.sides == TEST
    return own.take(complete & ~fresh), own.take(complete & fresh)


def _erase(
    model: Model, plan: RemedyPlan, others: Labelled | None, thorough: bool, split: SplitDataset
) -> tuple[Eraser, np.ndarray | None]:
    """Return the eraser, and the attributes' own part of each row's outcome."""
    dataset, seed = split.dataset, plan.config.seed
    if (dataset.schema.columns, dataset.schema.blocks) != (model.schema.columns, model.schema.blocks):
        raise InputError(
            f"{dataset.table.label} has other categories than the model. Use its training table."
        )
    known, fresh = _known_and_fresh(model, plan, split, others)
    for part in (known, fresh):
        check_labels(plan.attributes, part.labels, len(np.unique(part.groups)))
    say("Removing the attributes from the code.")
    labels = guessed_labels(np.asarray(dataset.rows.codes[str(model.photo)]), known, seed)
    if not others:
        given = read_labels(dataset.table, plan.config.attributes)[1]
        labels = np.where(np.isnan(given), labels, given)
    control = control_for(model, dataset.rows, labels, split.sides != TEST)
    if thorough:
        return fit_eraser(known.codes, known.labels, known.groups, seed), control
    return linear_eraser(known.codes, known.labels), control


def remedy(model: Model, plan: RemedyPlan, executor: Executor) -> tuple[Trained, RemedyRecord]:
    """Return the refit of `model`, and the content of `remedy.json`."""
    config, others = plan.config, plan.labelled.encode(executor).rows if plan.labelled else None

    def refit(thorough: bool) -> tuple[Trained, RemedyRecord]:
        erase = partial(_erase, model, plan, others, thorough)
        trained = train(replace(plan.refit, erase=erase, shuffle=shuffle_of(model)), executor)
        after, split = trained.model.focus(model.photo_block.column), trained.split_data
        known, fresh = _known_and_fresh(model, plan, split, others)
        output = model.output_index(config.output)
        return trained, assess(model, after, plan.names, split.rows(TEST), known, fresh, output, config.seed)

    trained, record = refit(config.erasure == "thorough")
    if config.erasure == "auto" and (left := clearly_left(record)):
        say(f"The refit still responds to {', '.join(left)}, so it is repeated with a thorough erasure.")
        trained, record = refit(True)
    if not same_training_rows(model, trained.model):
        say("These are not the rows that the model was trained on, so its test figures may be too good.")
    return trained, record
