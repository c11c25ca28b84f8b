"""A model's main findings in a few sentences, with which its report opens."""

from naim_ray.bundle.model import Model
from naim_ray.report import quality_words, trait_words
from naim_ray.report.model_sections import held_out_rows, image_gain

_MOST_TERMS, _MOST_TRAITS = 3, 3


def leading_terms(model: Model) -> list[str]:
    """Return a sentence that names the most important terms, or none if no term has an effect."""
    importance = model.additive.summary["importance"]
    leading = sorted(model.additive.term_names, key=lambda name: -importance[name])[:_MOST_TERMS]
    shares = {name: round(100 * importance[name]) for name in leading}
    named = trait_words.listed([f"{name} ({share} %)" for name, share in shares.items() if share])
    return [f"By their share of all terms' variance, the leading terms are: {named}."] if named else []


def findings(model: Model, warnings: int) -> list[str]:
    """Say how well the model predicts, what matters most, and what the photos add. `warnings` is their number."""
    sentences, metrics = [], model.about.get("metrics")
    if metrics and (quality := metrics.get("quality")):
        sentences.append(quality_words.against_constant(model, quality, held_out_rows(metrics)))
    sentences += leading_terms(model)
    if metrics and metrics["image_gain"]:
        sentences.append(image_gain(metrics["image_gain"]))
    if model.traits and (
        confirmed := [each for each in model.traits.findings["traits"] if each["confirmed"]]
    ):
        sentences += [trait_words.finding(model, each) for each in confirmed[:_MOST_TRAITS]]
        sentences += [trait_words.remainder(model, each) for each in model.traits.findings["remainders"]]
        sentences.append(
            " ".join([*trait_words.steps(model.traits.findings), "These are associations, not causes."])
        )
    if warnings:
        sentences.append(
            f"Read the {'warnings' if warnings > 1 else 'warning'} below before you rely on this."
        )
    return sentences
