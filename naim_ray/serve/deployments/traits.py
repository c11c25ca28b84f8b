"""A predictor's answers about its model's traits, and about one photo."""

import base64
from typing import Any

from naim_ray.analysis.traits.one_photo import UNFAMILIAR, PhotoExplanation
from naim_ray.bundle.model import Model
from naim_ray.data.images.whole import to_jpeg
from naim_ray.errors import InputError
from naim_ray.report import trait_words as words
from naim_ray.report.units import in_short


def _base64(file: bytes) -> str:
    return base64.b64encode(file).decode()


def trait_list(model: Model, photos: bool) -> dict[str, Any]:
    try:
        traits = model.known_traits()
    except InputError as error:
        return {"model": model.id, "traits": [], "lead": "", "notes": [str(error)]}
    findings, records = traits.findings, traits.findings["traits"]
    pictures = [
        {kind: list(map(_base64, each[kind])) for kind in ("present", "absent", "rising")}
        for each in (traits.pictures if photos else ())
    ]
    listed = [
        {
            **record,
            "title": words.title(model, record),
            "sentence": words.finding(model, record),
            "standing": words.standing(record, findings["folds"]),
            "pictures": pictures[at] if pictures else {},
        }
        for at, record in enumerate(records)
    ]
    notes = [*words.steps(findings), *words.kept(model, findings)]
    if records:
        notes += words.warnings(model)
    return {
        "model": model.id,
        **findings,
        "traits": listed,
        "lead": words.held_fixed(findings),
        "notes": [*notes, *findings["notes"]],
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
        "sentence": words.photo_sentence(model, record),
        "notes": [*unfamiliar, found.map_guide, *words.warnings(model)],
        "worth": {label: in_short(model, part) for label, part in words.parts(found).items()},
        "overlay": _base64(to_jpeg(found.overlay())) if pictures else None,
        "higher": listed(found.higher),
        "lower": listed(found.lower),
    }
