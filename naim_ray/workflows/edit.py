"""An edited copy of a model, which records its parent, the reason, and what the edit did to the held-out loss."""

import copy
import datetime
import math
from dataclasses import replace

import numpy as np

from naim_ray.additive.conformal import Calibration
from naim_ray.additive.edits import Edit, changed_terms, edited
from naim_ray.additive.rows import Rows
from naim_ray.analysis.evaluation.gain import loss_removed
from naim_ray.bundle import store
from naim_ray.bundle.about import EditRecord
from naim_ray.bundle.membership import are_training_rows, row_hashes, trained_on, unchecked
from naim_ray.bundle.model import Model
from naim_ray.data.splits.assignment import TEST, split_rows
from naim_ray.data.tables.table import Warnings
from naim_ray.data.tables.text import find_name
from naim_ray.datasets.dataset import Dataset
from naim_ray.errors import InputError
from naim_ray.fitting.stored import rows_fingerprint
from naim_ray.report.numbers import number, telling_digits
from naim_ray.report.quality_words import lower_or_higher
from naim_ray.report.units import metric_name
from naim_ray.workflows.evaluate import with_groups
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.explain import with_codes
from naim_ray.workflows.remedy import shuffle_of

_FEWEST_TO_CALIBRATE = 20  # groups


def _gives_its_test_score(model: Model, rows: Rows) -> bool:
    if not (metrics := model.about.get("metrics")) or metrics["rows"]["test"] != len(rows):
        return False
    found = model.additive.scores(
        rows.y, model.linear_predictor(rows.x, rows.codes, rows.offset), rows.weight
    )
    return math.isclose(found[metrics["metric"]], metrics["test"][metrics["metric"]] or 0, rel_tol=1e-5)


def _test_rows(model: Model, dataset: Dataset) -> np.ndarray | None:
    """Return a mask of the model's test rows, or None if this is not the table that it was trained on."""
    rows, data = dataset.rows, model.about.get("data")
    if not data or model.data.folds:
        return None
    try:
        table = replace(dataset.table, config=model.data, warnings=Warnings())
        test = split_rows(table, np.asarray(rows.group), shuffle_of(model)) == TEST
    except InputError:  # the training table could be split, so this is another
        return None
    if (is_same := are_training_rows(model, rows.take(~test))) is not None:
        return test if is_same else None
    # Old models have no row hashes, and their fingerprint changes with the last digit of any photo's code.
    is_same = rows_fingerprint(rows) == data["fingerprint"] or _gives_its_test_score(model, rows.take(test))
    return test if is_same else None


def _new_groups(model: Model, dataset: Dataset) -> np.ndarray:
    """Return a mask of the rows whose whole group had no part in the fit."""
    rows, groups = dataset.rows, np.asarray(dataset.rows.group)
    if not (seen := trained_on(model, dataset.table, rows)):
        dataset.table.warnings.extend(unchecked(model))
        return np.ones(len(rows), bool)
    known = np.isin(row_hashes(rows), [] if model.training_rows is None else model.training_rows)
    new = ~np.isin(groups, groups[known])
    if not known.any() or not new.any():
        raise InputError(
            f"{seen.partition(', so these')[0]}, and {dataset.table.label} has none that is surely new. "
            "Give other rows, or none."
        )
    return new


def _held_out(model: Model, dataset: Dataset, executor: Executor) -> tuple[Rows, np.ndarray | None]:
    """Return the held-out rows, and the hashes of the training rows. The training table restores lost hashes."""
    dataset = with_groups(model, with_codes(model, dataset, executor)[0], executor)
    if (new := _test_rows(model, dataset)) is None:
        new, hashes = _new_groups(model, dataset), model.training_rows
    else:
        hashes = row_hashes(dataset.rows.take(~new))
    if not new.all():
        dataset.table.warnings.append(
            f"The loss is measured on the {new.sum():,} rows of {dataset.table.label} that had no part in the fit."
        )
    executor.warn(dataset.table.warnings)
    return dataset.rows.take(new), hashes


def _child(model: Model, edit: Edit) -> Model:
    """Return the edited model, without those of its parent's findings that the edit makes false."""
    child = copy.copy(model)  # a copy shares the autoencoder, whose folder may be gone
    child.additive = edited(model.additive, edit, model.schema.classes)
    child.about, child.id, child.folder = copy.deepcopy(model.about), Model.id, None
    child.about.pop("metrics", None)
    for term in () if edit.action == "shift" else changed_terms(model.additive, edit):
        child.about.get("words", {}).pop(term, None)
        if summary := child.summaries.get(term):  # the edited term is 0 everywhere
            flat = summary.with_effects(np.zeros((1, child.additive.outputs)))
            child.summaries = child.summaries | {term: flat}
        if child.traits and term in (block.name for block in model.photos):
            child.traits = child.traits.without_term(term)
    return child


def _recalibrated(model: Model, child: Model, rows: Rows, eta: np.ndarray) -> Calibration | None:
    """Calibrate the prediction intervals again. A removed column is also removed from their widths."""
    if (calibration := model.additive.calibration) is None:
        return None
    removed = set(model.additive.term_names) - set(child.additive.term_names)
    calibration = calibration.without(removed).on_rows(child.additive.family, rows, eta)
    return calibration if calibration.groups >= _FEWEST_TO_CALIBRATE else None


def edit_model(model: Model, edit: Edit, reason: str, dataset: Dataset | None, executor: Executor) -> Model:
    """Return the edited model. The held-out rows of `dataset` measure the edit and calibrate the new intervals."""
    if not reason.strip():
        raise InputError("Give the reason for the edit. It is stored with the model, for its next reader.")
    edit = edit.replace(term=find_name(edit.term, model.additive.term_names, "The model", "term"))
    child = _child(model, edit)
    additive, about = child.additive, child.about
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
        (rows, child.training_rows), metric = _held_out(model, dataset, executor), additive.family.metric
        etas = [each.linear_predictor(rows.x, rows.codes, rows.offset) for each in (model, child)]
        record["rows"] = len(rows)
        scores = [additive.scores(rows.y, eta, rows.weight)[metric] for eta in etas]
        record["before"], record["after"] = scores
        before, after = (additive.loss(rows.y, eta) for eta in etas)
        record["gain"] = loss_removed(before, after, rows, metric)
        additive.calibration = _recalibrated(model, child, rows, etas[1])
    about["edits"] = [*about.get("edits", []), record]
    return child


def edit_summary(model: Model) -> str:
    """Describe the model's last edit, and what it did to the held-out loss."""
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
        lines.append("No rows were given, so the change in loss is not measured.")
    if not model.additive.family.is_classifier and model.additive.calibration is None:
        lines.append(
            "The new model has no prediction intervals. They need a parent that has them, "
            f"and rows of {_FEWEST_TO_CALIBRATE} held-out groups."
        )
    all_pairs = (term for term in model.additive.terms if len(term.inputs) == 2)
    if pairs := [pair.name for pair in all_pairs if edit.term in (each.name for each in pair.inputs)]:
        lines.append(f'These pairs read "{edit.term}" too, and are unchanged: {"; ".join(pairs)}.')
    return "\n".join(lines)
