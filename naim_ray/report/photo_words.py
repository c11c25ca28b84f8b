"""One photo's effect, and the difference between photos, as sentences. Predictors may use this: it draws no chart."""

from collections.abc import Mapping
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from naim_ray.analysis.traits.comparing import Comparison, Rival
from naim_ray.analysis.traits.one_photo import PhotoRecord
from naim_ray.bundle.model import Model
from naim_ray.bundle.traits import REST, TraitRecord
from naim_ray.report.trait_words import is_one_way, listed
from naim_ray.report.units import higher_or_lower, in_short

_MOST_REASONS, _LEAST_SHARE = 3, 0.2
"""A trait is given as a reason if its part has the sign of the whole, and at least this share of it."""
INTERVAL = (
    "The 95 % interval covers the uncertainty of the fit, and what mirroring or slightly cropping the photos would "
    "change. It does not cover anything that the model's encoder cannot see."
)


class PartWords(TypedDict):
    """How to word a trait's part of an effect."""

    slopes: list[float]
    """How the part grows with the trait's score, for each output."""
    less: str
    more: str
    """What to say of a photo that scores lower or higher than another. Each completes "This photo …"."""


def _clauses(record: TraitRecord) -> tuple[str, str]:
    name, low = record["name"], record.get("low_end")
    if not is_one_way(record):
        return (f'differs in "{name}"',) * 2
    if record["named_by"] == "measurement":
        return f"has {low}", f"has {record['high_end']}"
    if record["two_valued"]:
        return f'does not show "{name}"', f'shows "{name}"'
    # The low end's phrase fits the lowest photos, but need not fit any one photo that scores below another.
    return f'looks less like "{name}"', f'looks more like "{name}"'


def part_words(model: Model, term: str) -> dict[str, PartWords]:
    """Return the words for each trait of a photo term, by the trait's name."""
    if not model.traits or term not in model.traits.terms:
        return {}
    records = (each for each in model.traits.findings["traits"] if each["term"] == term)
    return {
        record["name"]: {"slopes": slopes, "less": _clauses(record)[0], "more": _clauses(record)[1]}
        for record, slopes in zip(records, model.traits.terms[term].slopes.tolist(), strict=True)
    }


def _label(name: str, part: ArrayLike, words: PartWords | None, output: int | slice = slice(None)) -> str:
    """Word a trait's `part` of an effect, or without `words` the rest of that effect.

    A part is the trait's slope times how much higher the photo scores, so their signs tell which end it is nearer to.
    """
    if words is None:
        return f"all else in the {name.removesuffix(REST).removesuffix(':') or 'photo'}"
    return words["more"] if np.multiply(part, words["slopes"][output]).sum() > 0 else words["less"]


def labelled_parts(parts: Mapping[str, np.ndarray], words: Mapping[str, PartWords]) -> dict[str, np.ndarray]:
    """Label a prediction's `traits` [outputs], which are in order, each photo column ending in its rest.

    A column without a photo, whose traits all have a part of 0, is left out.
    """
    labelled, has_photo = {}, False
    for name, part in parts.items():
        is_trait = name in words
        if part.any() if is_trait else has_photo:
            labelled[_label(name, part, words.get(name))] = part
        has_photo = is_trait and (has_photo or bool(part.any()))
    return labelled


def parts(model: Model, traits: Mapping[str, float], output: str | None) -> dict[str, float]:
    """Label the parts of an effect, or of a difference, of the photo column in focus."""
    words, index = part_words(model, str(model.photo)), model.output_index(output)
    return {_label(name, part, words.get(name), index): part for name, part in traits.items()}


def _reasons(model: Model, traits: Mapping[str, float], output: str | None) -> str:
    """Say which traits account for an effect or a difference, or that none does."""
    whole, named = sum(traits.values()), list(parts(model, traits, output).items())[:-1]
    if not named or not whole:
        return ""
    main = sorted((each for each in named if each[1] / whole >= _LEAST_SHARE), key=lambda each: -abs(each[1]))
    if not main:
        return " None of the named traits accounts for that."
    clauses = listed([f"{clause} ({in_short(model, part)})" for clause, part in main[:_MOST_REASONS]])
    if (share := sum(part for _, part in main) / whole) > 2:
        return f" It {clauses}, but other things in the photo offset most of that."
    return f" That is {'mainly' if share > 0.5 else 'partly'} because it {clauses}."


def photo_sentence(model: Model, record: PhotoRecord) -> str:
    effect, rank, output = record["effect"], record["rank"], model.output_index(record["output"])
    # A class's effect is measured from the mean of all the classes' effects.
    against = ", against an average class" if model.outputs else ""
    return (
        f"Compared with an average photo, this one goes with {higher_or_lower(model, effect, output)}{against}."
        f"{_reasons(model, record['traits'], record['output'])} "
        f"It scores higher than {100 * rank:.0f} % of the training photos."
    )


def difference_sentence(model: Model, found: Comparison, rival: Rival) -> str:
    value, low, high = rival["difference"]["value"], rival["difference"]["low"], rival["difference"]["high"]
    if low == high == 0:
        return f"The model sees no difference between {found.name} and {rival['name']}."
    worth = higher_or_lower(model, value, model.output_index(found.output), (low, high))
    doubt = "" if low * high > 0 else " The interval holds 0, so either photo may be the higher."
    unlike = (
        f" {rival['name']} is unlike the training photos, so this is a guess." if rival["unfamiliar"] else ""
    )
    reasons = _reasons(model, rival["traits"], found.output)
    return f"Compared with {rival['name']}, {found.name} goes with {worth}.{reasons}{doubt}{unlike}"
