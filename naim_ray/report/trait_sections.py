"""The sections of a report about traits, which give each trait's effect beside the photos that show it."""

import numpy as np
from markupsafe import Markup

from naim_ray.analysis.paths import routes
from naim_ray.analysis.paths.trait_route import trait_route
from naim_ray.bundle.model import Model
from naim_ray.bundle.traits import Asked, Remainder, TraitRecord, Traits
from naim_ray.data.images.whole import to_jpeg
from naim_ray.report import marks, page
from naim_ray.report import trait_words as words
from naim_ray.report.charts import bars
from naim_ray.report.marks import ChartAxis
from naim_ray.report.numbers import span
from naim_ray.report.page import Section
from naim_ray.report.units import effect_unit, in_short


def _evidence(
    traits: Traits, entry: TraitRecord | Remainder | Asked, captions: tuple[str, str]
) -> list[Markup]:
    if not (pictures := traits.pictures_of(entry)):
        return []
    guide = words.PAIRS + ("" if entry.get("named_by") == "measurement" else words.OUTLINE)
    return [
        page.pairs(pictures["present"], pictures["absent"], guide, captions),
        page.gallery(pictures["rising"], words.RISING),
    ]


def _curve(model: Model, record: TraitRecord, knots: list[float], values: list[float]) -> Markup:
    low, high = words.ends(record)
    effects = np.multiply(values, record["effect"])
    across = ChartAxis(f"steps from {low} (left) to {high} (right)", span(knots))
    chart = marks.plot([marks.line(knots, effects)], across, ChartAxis(_unit(model), span(effects)))
    guide = "The effect does not follow a straight line. A step of this trait is one standard deviation of its curve."
    return page.grid([page.figure(chart, "", guide)])


def _unit(model: Model) -> str:
    return "effect on the log odds" if model.outputs else effect_unit(model)


def _worth_chart(model: Model, records: list[TraitRecord]) -> Markup:
    names = [words.title(model, each) + (f": {each['output']}" if each["output"] else "") for each in records]
    effect, low, high = ([each[key] for each in records] for key in ("effect", "low", "high"))
    notes = [in_short(model, each["effect"]) + ("" if each["confirmed"] else " ?") for each in records]
    guide = "Lines are simultaneous 95 % intervals."
    if not all(each["confirmed"] for each in records):
        guide += " A trait marked with ? is not confirmed."
    return page.figure(bars(names, effect, _unit(model), low, high, notes), "Each trait's effect", guide)


def _trait(
    model: Model, traits: Traits, index: int, photos: bool, paint: routes.FrameDecoder | None
) -> Section:
    record = traits.findings["traits"][index]
    about = [words.standing(record, traits.findings["folds"])]
    if record["named_by"] == "model":
        about.append("The name is model-labelled.")
    if record["named_by"] == "measurement":
        about.append("The name is that of a measurement of the pixels.")
    if record["synonyms"]:
        about.append(f"These phrases fit too: {'; '.join(record['synonyms'])}.")
    if record["named_by"] is None and photos:
        about.append(
            "We found no name for this trait. Compare the example photos below, or try phrases from your own "
            "field with --phrases."
        )
    blocks = [page.lead(words.finding(model, record)), page.text(" ".join(about))]
    if by_class := record.get("by_class"):
        rows = (
            [name, *(in_short(model, worth[key]) for key in ("effect", "low", "high"))]
            for name, worth in by_class.items()
        )
        blocks.append(page.table(["Odds of the class", "effect", "from", "to"], rows))
    if curve := record.get("curve"):
        blocks.append(_curve(model, record, *curve))
    if photos:
        blocks += _evidence(traits, record, words.ends(record)[::-1])
    if paint:
        route = trait_route(model, record["term"], traits.names(record["term"]).index(record["name"]))
        caption = (
            "Generated pictures: one code is moved from least to most of the trait, with the same noise."
        )
        blocks.append(page.gallery([to_jpeg(frame) for frame in paint(route)], caption))
    return Section(f"Trait: {words.title(model, record)}", blocks)


def _remainder(model: Model, traits: Traits, entry: Remainder, photos: bool) -> Section:
    blocks = [page.lead(words.remainder(model, entry))]
    if evidence := _evidence(traits, entry, ("higher effect", "lower effect")) if photos else []:
        blocks += [page.text(words.LOOK_AT_THE_REST), *evidence]
    return Section("What no name covers" + (f" ({entry['column']})" if len(model.photos) > 1 else ""), blocks)


def _asked(model: Model, traits: Traits, photos: bool) -> list[Section]:
    if not (entries := traits.findings["asked"]):
        return []
    blocks = [page.text(words.ASKED), page.bullets(words.answer(model, each) for each in entries)]
    for entry in entries if photos else ():
        if evidence := _evidence(traits, entry, (entry["phrase"], "less so")):
            blocks.append(page.folded(f'Photos for "{entry["phrase"]}"', evidence[0]))
    return [Section("Your phrases", blocks)]


def sections(model: Model, photos: bool) -> list[Section]:
    """Return a section of findings and one for each trait, or no sections if traits were not looked for."""
    if model.traits is None:
        return []
    findings, title = model.traits.findings, "What in the photos matters"
    records, warnings = findings["traits"], [page.text(note) for note in findings["notes"]]
    later = [_remainder(model, model.traits, each, photos) for each in findings["remainders"]]
    later += _asked(model, model.traits, photos)
    if not records:
        return [Section(title, [page.lead(" ".join(findings["notes"]))]), *later]
    confirmed = [words.finding(model, each) for each in records if each["confirmed"]]
    blocks = [
        page.lead_list(words.held_fixed(findings), confirmed)
        if confirmed
        else page.lead("No trait is confirmed. Those below may be chance."),
        *map(page.text, words.steps(findings)),
        page.grid([_worth_chart(model, records)]),
        page.text(" ".join(words.kept(model, findings))),
        *map(page.text, words.warnings(model)),
        *warnings,
    ]
    paint = routes.frame_decoder(model, "fresh") if photos else None
    return [
        Section(title, blocks),
        *(_trait(model, model.traits, at, photos, paint) for at in range(len(records))),
        *later,
    ]
