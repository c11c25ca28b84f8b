"""The model's part of `GET /v1/model`: all that a client needs to build a form and to describe an effect."""

from dataclasses import asdict
from typing import Any

from naim_ray.bundle.model import Model
from naim_ray.fitting import terms
from naim_ray.report.numbers import input_values
from naim_ray.report.photo_words import PartWords, part_words
from naim_ray.report.scales import Scale
from naim_ray.report.units import effect_units
from naim_ray.serve.deployments.predictions import RowReader

_IMAGE_FACTS = ("size", "has_decoder", "encoder_id", "description", "terms")
_CHOSEN_PER_CHART = ("output", "on_link")


def _ranges(model: Model) -> dict[str, list[float] | list[str]]:
    ranges: dict[str, list[float] | list[str]] = {}
    for column in (model.schema.columns[source] for source in model.additive.column_axes):
        if edges := model.additive.summary["density"][column.name].get("edges"):
            ends = [edges[0], edges[-1]]
            ranges[column.name] = input_values(ends, "date") if column.kind == "date" else ends
    return ranges


def _trait_words(model: Model) -> dict[str, PartWords]:
    found = {}
    for block in model.photos:
        where = f" ({block.column})" if len(model.photos) > 1 else ""
        for label, own in zip(
            model.trait_labels(block.name), part_words(model, block.name).values(), strict=False
        ):
            found[label] = own | {"less": own["less"] + where, "more": own["more"] + where}
    return found


def describe(reader: RowReader) -> dict[str, Any]:
    model, calibration, image = reader.model, reader.model.additive.calibration, None
    if reader.encoder:
        facts = {name: getattr(model.image_info, name) for name in _IMAGE_FACTS}
        image = {"column": model.schema.image, **facts}
    return {
        "model": model.id,
        "provider": reader.encoder and reader.encoder.provider,
        "target": model.target,
        "family": model.additive.family.name,
        "link": model.additive.link_name,
        "classes": list(model.outputs),
        "listed_classes": list(model.listed_classes),
        "columns": [column.model_dump() for column in reader.inputs],
        "ranges": _ranges(model),
        "image": image,
        "blocks": [block.model_dump(include={"name", "column", "kind"}) for block in model.schema.blocks],
        "traits": reader.trait_labels,
        "trait_words": _trait_words(model),
        "effects": terms.describe(model.additive),
        "effect_units": effect_units(model),
        "scale": {key: each for key, each in asdict(Scale.of(model)).items() if key not in _CHOSEN_PER_CHART},
        "highest_interval": calibration.highest_level if calibration else None,
    }
