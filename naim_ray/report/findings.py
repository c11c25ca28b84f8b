"""A model's main findings in a few sentences, with which its report opens."""

from naim_ray.additive.records import Effects
from naim_ray.bundle.model import Model
from naim_ray.report import quality_words, trait_words
from naim_ray.report.model_sections import held_out_rows, image_gain
from naim_ray.report.numbers import number

_MOST_TERMS, _MOST_TRAITS = 3, 3


def _largest_terms(effects: Effects) -> str:
    if not (ranked := sorted(effects["terms"], key=lambda term: -term["importance"])[:_MOST_TERMS]):
        return "No column shows an effect."
    names = trait_words.listed(
        [f"{term['name']} ({number(100 * term['importance'], 2)} %)" for term in ranked]
    )
    return f"The largest share of the effects' variance comes from {names}."


def findings(model: Model, effects: Effects, warnings: int) -> list[str]:
    """Say how well the model predicts, what matters most, and what the photos add. `warnings` is their number."""
    sentences, metrics = [], model.about.get("metrics")
    if metrics and (quality := metrics.get("quality")):
        sentences.append(quality_words.against_constant(model, quality, held_out_rows(metrics)))
    sentences.append(_largest_terms(effects))
    if metrics and metrics["image_gain"]:
        sentences.append(image_gain(metrics["image_gain"]))
    confirmed = (
        [each for each in model.traits.findings["traits"] if each["confirmed"]] if model.traits else []
    )
    sentences += [trait_words.finding(model, each) for each in confirmed[:_MOST_TRAITS]]
    if confirmed:
        sentences.append("These are associations, not causes. Check each trait's name against its photos.")
    if warnings:
        sentences.append(
            f"Read the {'warnings' if warnings > 1 else 'warning'} below before you rely on this."
        )
    return sentences
