"""An edited copy of a model, which records its parent, the reason, and what the edit did to the held-out loss."""

import copy
import datetime
from dataclasses import replace

import numpy as np

from naim_ray.additive.edits import Edit, edited
from naim_ray.additive.rows import Rows
from naim_ray.bundle import store
from naim_ray.bundle.about import EditRecord
from naim_ray.bundle.membership import row_hashes, trained_on
from naim_ray.bundle.model import Model
from naim_ray.data.tables.text import find_name
from naim_ray.datasets.dataset import Dataset
from naim_ray.errors import InputError
from naim_ray.evaluation.gain import loss_removed
from naim_ray.report.numbers import number, telling_digits
from naim_ray.report.quality_words import lower_or_higher
from naim_ray.report.units import metric_name
from naim_ray.workflows.evaluate import with_groups
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.explain import with_codes

_FEWEST_TO_CALIBRATE = 20  # groups


def _held_out(model: Model, dataset: Dataset, executor: Executor) -> Rows:
    """Of the training table, the groups that had no part in the fit; of any other, all rows."""
    dataset = with_groups(model, with_codes(model, dataset, executor)[0], executor)
    rows, label = dataset.rows, dataset.table.label
    if not (seen := trained_on(model, dataset.table, rows)):
        return rows
    known = (
        np.ones(len(rows), bool)
        if model.training_rows is None
        else np.isin(row_hashes(rows), model.training_rows)
    )
    new = ~np.isin(np.asarray(rows.group), np.asarray(rows.group)[known])
    if not known.any() or not new.any():
        raise InputError(
            f"{seen.partition(', so these')[0]}, and {label} has none that is surely new. Use other rows."
        )
    dataset.table.notices.append(
        f"The loss is measured on the {new.sum():,} rows of {label} that had no part in the fit."
    )
    executor.tell(dataset.table.notices)
    return rows.take(new)


def edit_model(model: Model, edit: Edit, reason: str, dataset: Dataset | None, executor: Executor) -> Model:
    """The `dataset`'s held-out rows measure the edit, and calibrate the new model's prediction intervals."""
    if not reason.strip():
        raise InputError(
            "Give the reason for the edit. It is stored with the model, for whoever reads it next."
        )
    edit = edit.replace(term=find_name(edit.term, model.additive.term_names, "The model", "term"))
    additive, about = edited(model.additive, edit, model.schema.classes), copy.deepcopy(model.about)
    child = replace(model, additive=additive, about=about, id="unsaved", folder=None)
    vars(child).update({name: each for name, each in vars(model).items() if name == "_autoencoder"})
    about.pop("metrics", None)  # they are the parent's
    if edit.term in additive.blocks and model.traits and edit.term in model.traits.terms:
        child.traits = None
    has_words = {term.name for term in additive.terms} - {edit.term}
    about["words"] = {name: each for name, each in about.get("words", {}).items() if name in has_words}
    record: EditRecord = {
        "parent": store.id_of(model),
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "edit": edit.model_dump(mode="json", exclude_defaults=True),
        "reason": reason.strip(),
        "rows": 0,
        "before": None,
        "after": None,
        "gain": None,
    }
    if dataset is not None:
        rows, metric = _held_out(model, dataset, executor), additive.family.metric
        links = [each.link(rows.x, rows.codes, rows.offset) for each in (model, child)]
        record["rows"] = len(rows)
        record["before"], record["after"] = (
            additive.scores(rows.y, link, rows.weight)[metric] for link in links
        )
        record["gain"] = loss_removed(
            additive.loss(rows.y, links[0]), additive.loss(rows.y, links[1]), rows, metric
        )
        if model.additive.calibration and len(np.unique(np.asarray(rows.group))) >= _FEWEST_TO_CALIBRATE:
            additive.calibration = model.additive.calibration.on_rows(additive.family, rows, links[1])
    about["edits"] = [*about.get("edits", []), record]
    return child


def edit_summary(model: Model) -> str:
    """Of its last edit."""
    record, metric = model.about["edits"][-1], metric_name(model.additive.family.metric)
    edit = Edit.parse(record["edit"])
    lines = [f"Edit of model {record['parent']}: {edit.in_words()}."]
    if gain := record["gain"]:
        losses = record["before"], record["after"]
        before, after = (number(each, telling_digits(losses, 4)) for each in losses)
        lines.append(
            f"On {record['rows']:,} held-out rows, the {metric} goes from {before} to {after}: {lower_or_higher(gain)}."
        )
    else:
        lines.append(
            "No rows were given, so the change in loss is not measured, and the model has no prediction intervals."
        )
    if pairs := [
        t.name for t in model.additive.terms if len(t.inputs) == 2 and edit.term in (i.name for i in t.inputs)
    ]:
        lines.append(f'These pairs read "{edit.term}" too, and are unchanged: {"; ".join(pairs)}.')
    return "\n".join(lines)
