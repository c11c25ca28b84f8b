"""One photo's page and record."""

from naim_ray.analysis.traits.one_photo import UNFAMILIAR, PhotoExplanation
from naim_ray.bundle.model import Model
from naim_ray.data.images.whole import to_jpeg
from naim_ray.io import manifest
from naim_ray.report import page
from naim_ray.report import trait_words as words
from naim_ray.report.charts import bars
from naim_ray.report.page import Section
from naim_ray.report.units import effect_unit, in_short

_KIND, _VERSION = "photo", 1


def write_photo_record(path: str, model: Model, found: PhotoExplanation) -> None:
    manifest.write_record(path, _KIND, _VERSION, {"model": model.id, **found.record})


def _parts(model: Model, found: PhotoExplanation, output: int) -> list[Section]:
    parts = words.parts(found)
    if len(parts) == 1:
        return []
    chart = bars(
        list(parts),
        list(parts.values()),
        effect_unit(model, output),
        notes=[in_short(model, part) for part in parts.values()],
    )
    guide = "More and less are relative to the average training photo."
    return [Section("Its traits' parts", [page.grid([page.figure(chart, "", guide)])])]


def write_photo_page(path: str, model: Model, name: str, found: PhotoExplanation, photos: bool) -> None:
    record, output = found.record, model.output_index(found.record["output"])
    shown = [to_jpeg(found.photo.image)] if photos else []
    if found.cells is not None:
        shown.append(to_jpeg(found.overlay(photos)))
    effect = [page.lead(words.photo_sentence(model, record)), page.gallery(shown, found.map_guide)]
    similar = [
        page.gallery([file for file, _ in own], title, [in_short(model, each) for _, each in own])
        for title, own in (
            ("These photos have a higher effect.", found.higher),
            ("These photos have a lower effect.", found.lower),
        )
        if own and photos
    ]
    sections = [
        *page.warnings_section([UNFAMILIAR] if record["unfamiliar"] else []),
        Section("Its effect, and where it comes from", effect),
        *_parts(model, found, output),
    ]
    if similar:
        sections.append(Section("Similar training photos", similar))
    sections.append(Section("How to read this", [page.text(each) for each in words.warnings(model)]))
    page.write_page(
        path, f"What {name} does to {model.target}", f"Neural Additive Image Model {model.id}", sections
    )
