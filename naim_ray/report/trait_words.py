"""Traits, and one photo's effect, as sentences. This imports no chart library, so predictors may use it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from naim_ray.analysis.traits.one_photo import PhotoExplanation, PhotoRecord
from naim_ray.bundle.model import Model
from naim_ray.bundle.traits import REST, TraitFindings, TraitRecord
from naim_ray.report.numbers import number
from naim_ray.report.units import higher_or_lower, metric_name

_NO_CAUSE = (
    "These are associations, not causes: whatever goes with a trait and is not in the table is counted with it. "
    "It may be the camera, the place or the photographer, and not the subject. "
    "Changing a photo, or the thing in it, need not change the outcome."
)
_MODEL_LABELLED = (
    "The names are model-labelled: a vision-language model chose each for the photos that score highest. "
    "Trust the photos before the name. The command naim traits --rename changes one."
)
_STEP = (
    "A step is one standard deviation of a trait's score. That is about the difference between an average photo and "
    "one that shows more of the trait than five photos in six."
)
_MOST_LISTED = 8


def listed(names: list[str]) -> str:
    if len(names) > _MOST_LISTED:
        names = [*names[: _MOST_LISTED - 1], f"{len(names) - _MOST_LISTED + 1} more columns"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def title(model: Model, record: TraitRecord) -> str:
    return f"{record['name']} ({record['column']})" if len(model.photos) > 1 else record["name"]


def finding(model: Model, record: TraitRecord) -> str:
    name = f'"{record["name"]}"' if record["named_by"] else f'the trait "{record["name"]}"'
    name += f" in {record['column']}" if len(model.photos) > 1 else ""
    worth = higher_or_lower(
        model, record["effect"], model.output_index(record["output"]), (record["low"], record["high"])
    )
    if record["share"] is None:
        return (
            f"{'Looking more like' if record['named_by'] else 'More of'} {name} goes with {worth}, per step."
        )
    return f"Showing {name}, as {number(100 * record['share'], 2)} % of the photos do, goes with {worth}."


def standing(record: TraitRecord, folds: int) -> str:
    """Say whether the trait is confirmed, and why."""
    again = f"{record['folds']} of {folds} folds chose it again"
    if record["confirmed"]:
        return f"Confirmed on groups that had no part in choosing it; {again}."
    holds_zero = record["low"] * record["high"] <= 0
    return f"Not confirmed: {'its interval holds 0' if holds_zero else f'only {again}'}."


def held_fixed(findings: TraitFindings) -> str:
    """Return the words that introduce the traits' effects, by naming what is held fixed."""
    columns = findings["held_still"]
    return (
        f"At the same {listed(columns)}, and the same other traits:"
        if columns
        else "At the same other traits:"
    )


def kept(model: Model, findings: TraitFindings) -> list[str]:
    """Say how much of the photos' effect and gain the traits explain."""
    lines = [
        f"The traits account for {100 * share:.0f} % of the variance of the {term} term."
        for term, share in findings["explained"].items()
        if not findings["alone"]
    ]
    if found := findings["kept"]:
        losses = (
            f"The test {metric_name(model.additive.family.metric)} is {number(found['without_photos'], 4)} without "
            f"photos, {number(found['traits_alone'], 4)} with the traits alone, and "
            f"{number(found['whole_photos'], 4)} with the whole photos."
        )
        if (share := found["share"]) is not None:
            losses = f"The traits explain {100 * share:.0f} % of what the photos add. {losses}"
        lines.append(losses)
    if findings["alone"]:
        lines.append("This model reads nothing of a photo but its traits.")
    return lines


def steps(findings: TraitFindings) -> list[str]:
    """Define a step, if any trait's effect is given per step."""
    return [] if all(each["two_valued"] for each in findings["traits"]) else [_STEP]


def warnings(model: Model) -> list[str]:
    """Return the warnings that go with any display of traits."""
    records = model.traits.findings["traits"] if model.traits else []
    is_model_labelled = any(each["named_by"] == "model" for each in records)
    return [_NO_CAUSE, _MODEL_LABELLED] if is_model_labelled else [_NO_CAUSE]


def summary(model: Model, findings: TraitFindings) -> str:
    """Return the findings as a terminal shows them."""
    confirmed = [f"  {finding(model, each)}" for each in findings["traits"] if each["confirmed"]]
    lines = (
        [held_fixed(findings), *confirmed, *steps(findings), "These are associations, not causes."]
        if confirmed
        else []
    )
    if others := [title(model, each) for each in findings["traits"] if not each["confirmed"]]:
        lines.append(f"Traits that are not confirmed: {'; '.join(others)}.")
    if any(each["named_by"] == "model" for each in findings["traits"]):
        lines.append("The traits' names are model-labelled: check them against the report's photos.")
    return "\n".join([*lines, *findings["notes"]])


def photo_sentence(model: Model, record: PhotoRecord) -> str:
    effect, rank, output = record["effect"], record["rank"], model.output_index(record["output"])
    # A class's effect is measured from the mean of all the classes' effects.
    against = ", against an average class" if model.outputs else ""
    return (
        f"Compared with an average photo, this one goes with {higher_or_lower(model, effect, output)}{against}. "
        f"It scores higher than {100 * rank:.0f} % of the training photos."
    )


def part_label(name: str, part: ArrayLike, slopes: ArrayLike | None) -> str:
    """Name a trait's `part` [outputs] of a photo's effect, or without `slopes` [outputs] the rest of that effect.

    A bare name would read as if the photo showed the trait. A part is the trait's slope times how much more of it
    the photo shows than the average one, so their signs tell which it is.
    """
    if slopes is None:
        return f"all else in the {name.removesuffix(REST).removesuffix(':') or 'photo'}"
    return f"{'more' if np.multiply(part, slopes).sum() > 0 else 'less'} of: {name}"


def labelled_parts(parts: Mapping[str, np.ndarray], slopes: Mapping[str, ArrayLike]) -> dict[str, np.ndarray]:
    """Label a prediction's `traits` [outputs], which are in order, each photo column ending in its rest.

    A column without a photo, whose traits all have a part of 0, is left out.
    """
    labelled, has_photo = {}, False
    for name, part in parts.items():
        is_trait = name in slopes
        if part.any() if is_trait else has_photo:
            labelled[part_label(name, part, slopes.get(name))] = part
        has_photo = is_trait and (has_photo or bool(part.any()))
    return labelled


def trait_slopes(model: Model, term: str) -> dict[str, np.ndarray]:
    names = model.trait_names(term)
    return dict(zip(names, model.known_traits().terms[term].slopes, strict=True)) if names else {}


def parts(found: PhotoExplanation) -> dict[str, float]:
    return {
        part_label(name, part, found.slopes.get(name)): part for name, part in found.record["traits"].items()
    }
