"""A predictor's answers about its model's traits, about one photo, and about several."""

import base64
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from naim_ray.analysis.traits.comparing import Comparison
from naim_ray.analysis.traits.one_photo import UNFAMILIAR, PhotoExplanation
from naim_ray.bundle.model import Model
from naim_ray.bundle.traits import Asked, Remainder, TraitRecord
from naim_ray.data.images.whole import to_jpeg
from naim_ray.errors import InputError
from naim_ray.report import photo_words
from naim_ray.report import trait_words as words
from naim_ray.report.units import in_short


def _base64(file: bytes) -> str:
    return base64.b64encode(file).decode()


def trait_list(model: Model, photos: bool) -> dict[str, Any]:
    try:
        traits = model.known_traits()
    except InputError as error:
        return {
            "model": model.id,
            "traits": [],
            "remainders": [],
            "asked": [],
            "lead": "",
            "notes": [str(error)],
        }

    def shown(entry: TraitRecord | Remainder | Asked, sentence: str) -> dict[str, Any]:
        own = traits.pictures_of(entry) if photos else None
        pictures = (
            {kind: list(map(_base64, own[kind])) for kind in ("present", "absent", "rising")} if own else {}
        )
        return {**entry, "sentence": sentence, "pictures": pictures}

    findings, records = traits.findings, traits.findings["traits"]
    listed = [
        shown(each, words.finding(model, each))
        | {"title": words.title(model, each), "standing": words.standing(each, findings["folds"])}
        for each in records
    ]
    notes = [*words.steps(findings), *words.kept(model, findings)]
    if records:
        notes += words.warnings(model)
    return {
        "model": model.id,
        **findings,
        "traits": listed,
        "remainders": [shown(each, words.remainder(model, each)) for each in findings["remainders"]],
        "asked": [shown(each, words.answer(model, each)) for each in findings["asked"]],
        "lead": words.held_fixed(findings),
        "notes": [*notes, *findings["notes"]],
    }


def _worth(model: Model, traits: Mapping[str, float], output: str | None) -> dict[str, str]:
    return {label: in_short(model, part) for label, part in photo_words.parts(model, traits, output).items()}


def comparison(model: Model, found: Comparison) -> dict[str, Any]:
    against = [
        {
            **each,
            "sentence": photo_words.difference_sentence(model, found, each),
            "worth": _worth(model, each["traits"], found.output),
        }
        for each in found.against
    ]
    return {
        "model": model.id,
        "column": model.photo_block.column,
        **asdict(found),
        "against": against,
        "notes": [photo_words.INTERVAL, *words.warnings(model)],
    }


def explanation(model: Model, found: PhotoExplanation, pictures: bool) -> dict[str, Any]:
    record = found.record
    unfamiliar = [UNFAMILIAR] if record["unfamiliar"] else []

    def listed(photos: list[tuple[bytes, float]]) -> list[dict[str, Any]]:
        return [
            {"image": _base64(file), "effect": effect, "worth": in_short(model, effect)}
            for file, effect in (photos if pictures else ())
        ]

    return {
        "model": model.id,
        **record,
        "sentence": photo_words.photo_sentence(model, record),
        "notes": [*unfamiliar, found.map_guide, *words.warnings(model)],
        "worth": _worth(model, record["traits"], record["output"]),
        "overlay": _base64(to_jpeg(found.overlay())) if pictures else None,
        "higher": listed(found.higher),
        "lower": listed(found.lower),
    }
