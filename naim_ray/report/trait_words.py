"""Traits as sentences. This imports no chart library, so predictors may use it."""

import numpy as np

from naim_ray.bundle.model import Model
from naim_ray.bundle.traits import Asked, Remainder, TraitFindings, TraitRecord
from naim_ray.report.numbers import number
from naim_ray.report.units import higher_or_lower, metric_name

_NO_CAUSE = (
    "These are associations, not causes: whatever goes with a trait and is not in the table is counted with it. "
    "It may be the camera, the place or the photographer, and not the subject. "
    "Changing a photo, or the thing in it, need not change the outcome."
)
_MODEL_LABELLED = (
    "The names in quotation marks are model-labelled: a vision-language model chose each for the photos that score "
    "highest. Trust the photos before the name. The command naim traits --rename changes one."
)
_STEP = (
    "A step is one standard deviation of a trait's score. That is about the difference between an average photo and "
    "one that shows more of the trait than five photos in six."
)
_MOST_LISTED, _MOST_PRINTED = 8, 30
_MOST_FALL = 0.5
PAIRS = (
    "Each pair of photos is as alike as possible, except that the left one scores high and the right one low."
)
OUTLINE = " Any yellow line outlines where the score comes from."
RISING = "These photos run from the lowest scores to the highest, and are as alike as possible otherwise."
LOOK_AT_THE_REST = (
    "The pairs below differ in that part. "
    "If you can see what sets them apart, give your words for it with --phrases."
)
ASKED = (
    "Each of your phrases is valued alone, at the same columns, per step of its score. Phrases that go together share "
    "their worth. Each interval holds with 95 %, so among many phrases one in twenty may exclude 0 by chance."
)


def listed(names: list[str]) -> str:
    if len(names) > _MOST_LISTED:
        names = [*names[: _MOST_LISTED - 1], f"{len(names) - _MOST_LISTED + 1} more columns"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def title(model: Model, record: TraitRecord) -> str:
    return f"{record['name']} ({record['column']})" if len(model.photos) > 1 else record["name"]


def _in_column(model: Model, column: str) -> str:
    return f" in {column}" if len(model.photos) > 1 else ""


def ends(record: TraitRecord) -> tuple[str, str]:
    """Return short captions for the trait's low and its high end."""
    low = (
        record.get("low_end") if record["named_by"] == "measurement" else None
    )  # a phrase need not fit every low photo
    return low or "less so", record.get("high_end") or record["name"]


def is_one_way(record: TraitRecord) -> bool:
    """Return whether the trait has no curve, or one that mostly rises."""
    rises = np.diff(curve[1]) if (curve := record.get("curve")) else np.ones(1)
    return bool(np.maximum(-rises, 0).sum() < _MOST_FALL * np.maximum(rises, 0).sum())


def _best_place(record: TraitRecord) -> str:
    """Say where along a curve that rises and falls the outcome is highest or lowest."""
    values = np.sign(record["effect"]) * np.array((record.get("curve") or [])[1])
    if values.argmax() not in (0, len(values) - 1):
        return "highest between the extremes"
    if values.argmin() not in (0, len(values) - 1):
        return "lowest between the extremes"
    return "highest at one extreme and lowest at the other, but not steadily"


def finding(model: Model, record: TraitRecord) -> str:
    name, is_measured = record["name"], record["named_by"] == "measurement"
    where = _in_column(model, record["column"])
    worth = higher_or_lower(
        model, record["effect"], model.output_index(record["output"]), (record["low"], record["high"])
    )
    if record["share"] is not None:
        what = (
            f"Having {name}"
            if is_measured
            else f'Showing {"" if record["named_by"] else "the trait "}"{name}"'
        )
        return f"{what}{where}, as {number(100 * record['share'], 2)} % of the photos do, goes with {worth}."
    lead = f"{name[0].upper()}{name[1:]}{where}" if is_measured else f'"{name}"{where}'
    if not is_one_way(record):
        return f"{lead}: the outcome is {_best_place(record)}. A step of its curve goes with {worth}."
    if is_measured:
        return f"{lead}: having {record['high_end']} goes with {worth}, per step."
    other = f', and less like "{end}",' if (end := record.get("low_end")) else ""
    more = "Looking more like" if record["named_by"] else "More of the trait"
    return f"{more} {lead}{other} goes with {worth}, per step."


def remainder(model: Model, entry: Remainder) -> str:
    where = _in_column(model, entry["column"])
    return f"No name covers {100 * entry['share']:.0f} % of the variance of the photos' effect{where}."


def answer(model: Model, entry: Asked) -> str:
    """Give the worth of a user's phrase, or the reason why it has none."""
    effect, low, high = entry["effect"], entry["low"], entry["high"]
    if effect is None or low is None or high is None:
        return f'"{entry["phrase"]}" has no estimate. {entry["reason"]}'
    where = _in_column(model, entry["column"])
    worth = higher_or_lower(model, effect, model.output_index(entry.get("output")), (low, high))
    chance = "" if low * high > 0 else " That may be chance."
    return f'"{entry["phrase"]}"{where} goes with {worth}, per step.{chance}'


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
    has_steps = any(e["effect"] is not None for e in findings["asked"])
    return [_STEP] if has_steps or not all(each["two_valued"] for each in findings["traits"]) else []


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
    lines += [remainder(model, each) for each in findings["remainders"]]
    if any(each["named_by"] == "model" for each in findings["traits"]):
        lines.append(
            "The names in quotation marks are model-labelled: check them against the report's photos."
        )
    if asked := findings["asked"]:
        lines += [
            "Your phrases, each alone:",
            *(f"  {answer(model, each)}" for each in asked[:_MOST_PRINTED]),
        ]
        if asked[_MOST_PRINTED:]:
            lines.append(f"  The report and traits.json have the other {len(asked) - _MOST_PRINTED:,}.")
    return "\n".join([*lines, *findings["notes"]])
