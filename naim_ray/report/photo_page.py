"""The page and the record of one photo, and of its comparison with others."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from naim_ray.analysis.traits.comparing import Comparison
from naim_ray.analysis.traits.one_photo import UNFAMILIAR, PhotoExplanation
from naim_ray.bundle.model import Model
from naim_ray.data.images.whole import to_jpeg
from naim_ray.io import manifest
from naim_ray.report import page, trait_words
from naim_ray.report import photo_words as words
from naim_ray.report.charts import bars
from naim_ray.report.page import Section
from naim_ray.report.units import effect_unit, in_short

_KIND, _VERSION = "photo", 1


def write_photo_record(path: str, model: Model, found: PhotoExplanation, compared: Comparison | None) -> None:
    more = {"difference": compared.against[0]["difference"], "against": compared.against} if compared else {}
    manifest.write_record(path, _KIND, _VERSION, {"model": model.id, **found.record, **more})


def _parts(model: Model, traits: Mapping[str, float], output: str | None, guide: str) -> list[Markup]:
    if len(parts := words.parts(model, traits, output)) == 1:
        return []
    unit, notes = effect_unit(model, model.output_index(output)), [in_short(model, e) for e in parts.values()]
    return [page.grid([page.figure(bars(list(parts), list(parts.values()), unit, notes=notes), "", guide)])]


def comparison_section(model: Model, found: Comparison, jpegs: Sequence[bytes]) -> Section:
    """Show the compared photos from the highest effect to the lowest, and then each difference with its reasons."""
    names = [found.name, *(each["name"] for each in found.against)]
    effects = [found.effect, *(each["effect"] for each in found.against)]
    order = sorted(range(len(jpegs)), key=lambda at: -effects[at])
    captions = [f"{names[at]}: {in_short(model, effects[at])}" for at in order]
    guide = "The photos, from the highest effect to the lowest."
    blocks = [page.gallery([jpegs[at] for at in order], guide, captions)] if jpegs else []
    for rival in found.against:
        blocks.append(page.lead(words.difference_sentence(model, found, rival)))
        blocks += _parts(
            model, rival["traits"], found.output, f"How {found.name} differs from {rival['name']}."
        )
    return Section("Which photo?", [*blocks, page.note(words.INTERVAL)])


def write_photo_page(
    path: str, model: Model, name: str, found: PhotoExplanation, photos: bool, first: Sequence[Section] = ()
) -> None:
    record = found.record
    shown = [to_jpeg(found.photo.image)] if photos else []
    if found.cells is not None:
        shown.append(to_jpeg(found.overlay(photos)))
    effect = [page.lead(words.photo_sentence(model, record)), page.gallery(shown, found.map_guide)]
    effect += _parts(
        model, record["traits"], record["output"], "How it differs from the average training photo."
    )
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
        *first,
        Section(f"The effect of {name}, and its reasons", effect),
    ]
    if similar:
        sections.append(Section("Similar training photos", similar))
    sections.append(Section("How to read this", [page.text(each) for each in trait_words.warnings(model)]))
    page.write_page(
        path, f"What {name} does to {model.target}", f"Neural Additive Image Model {model.id}", sections
    )
