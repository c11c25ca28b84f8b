"""The sections of a report about traits: what each is worth, beside the photos that show it."""

import numpy as np
from markupsafe import Markup

from naim_ray.analysis.paths import routes
from naim_ray.bundle.model import Model
from naim_ray.bundle.traits import TraitRecord, Traits
from naim_ray.data.images.whole import to_jpeg
from naim_ray.report import page
from naim_ray.report import trait_words as words
from naim_ray.report.charts import bars
from naim_ray.report.page import Section
from naim_ray.report.units import effect_unit, in_short

_FRAMES, _LOW, _HIGH = 6, 0.02, 0.98


def _worth_chart(model: Model, records: list[TraitRecord]) -> Markup:
    names = [words.title(model, each) + (f": {each['output']}" if each["output"] else "") for each in records]
    effect, low, high = ([each[key] for each in records] for key in ("effect", "low", "high"))
    notes = [in_short(model, each["effect"]) + ("" if each["confirmed"] else " ?") for each in records]
    guide = "Lines are 95 % intervals that hold together." + (
        "" if all(each["confirmed"] for each in records) else " A trait with ? is not confirmed."
    )
    return page.figure(
        bars(
            names, effect, "effect on the log odds" if model.outputs else effect_unit(model), low, high, notes
        ),
        "Worth",
        guide,
    )


def trait_route(model: Model, term: str, trait: int) -> routes.Route:
    """A typical code from a low score to a high one, at the same other traits."""
    codes = model.references[term].codes
    scores = model.known_traits().terms[term].readout(np.asarray(model.seen({term: codes})[term]))
    centred = scores - scores.mean(axis=0)
    steps = np.linalg.lstsq(centred, codes - codes.mean(axis=0))[0]
    typical = np.square(np.delete(centred / scores.std(axis=0).clip(1e-9), trait, axis=1)).sum(axis=1)
    start = int(np.argmin(typical + np.square(centred[:, trait]) / scores[:, trait].var().clip(1e-9)))
    t = np.linspace(np.quantile(scores[:, trait], _LOW), np.quantile(scores[:, trait], _HIGH), _FRAMES)
    line = codes[start] + (t - scores[start, trait])[:, None] * steps[trait]
    return routes.Route(t, line.astype(np.float32), np.zeros((0, 1, 1, 3), np.uint8), codes[:0], "score")


def _trait(
    model: Model, traits: Traits, index: int, photos: bool, paint: routes.FrameDecoder | None
) -> Section:
    record = traits.findings["traits"][index]
    about = [words.standing(record, traits.findings["folds"])]
    about += ["The name is model-labelled."] * (record["named_by"] == "model")
    about += [f"Also fitting: {'; '.join(record['synonyms'])}."] * bool(record["synonyms"])
    about += ["No phrase fits it, so the photos must speak. --phrases tries words of your own field."] * (
        record["named_by"] is None and photos
    )
    blocks = [page.lead(words.finding(model, record)), page.text(" ".join(about))]
    if by_class := record.get("by_class"):
        rows = (
            [name, *(in_short(model, worth[key]) for key in ("effect", "low", "high"))]
            for name, worth in by_class.items()
        )
        blocks.append(page.table(["Odds of the class", "worth", "from", "to"], rows))
    if photos and traits.pictures:
        pictures = traits.pictures[index]
        blocks += [
            page.gallery(
                pictures["present"], "With it: the highest scores. Yellow marks where it comes from."
            ),
            page.gallery(pictures["absent"], "Without it: similar photos that score low."),
            page.gallery(pictures["rising"], "From least to most, as alike as can be in the other traits."),
        ]
    if paint:
        route = trait_route(model, record["term"], traits.names(record["term"]).index(record["name"]))
        caption = "Generated: one code, moved from least to most and decoded from the same noise."
        blocks.append(page.gallery([to_jpeg(frame) for frame in paint(route)], caption))
    return Section(f"Trait: {words.title(model, record)}", blocks)


def sections(model: Model, photos: bool) -> list[Section]:
    """The findings, and a section for each trait. None if the model's traits were not looked for."""
    if model.traits is None:
        return []
    findings, title = model.traits.findings, "What in the photos matters"
    records, notes = findings["traits"], [page.text(note) for note in findings["notes"]]
    if not records:
        return [Section(title, [page.lead(" ".join(findings["notes"]))])]
    confirmed = [words.finding(model, each) for each in records if each["confirmed"]]
    blocks = [
        page.lead_list(words.held_still(findings), confirmed)
        if confirmed
        else page.lead("No trait is confirmed. Those below may be chance."),
        *map(page.text, words.steps(findings)),
        page.grid([_worth_chart(model, records)]),
        page.text(" ".join(words.kept(model, findings))),
        *map(page.text, words.cautions(model)),
        *notes,
    ]
    paint = routes.frame_decoder(model, "fresh") if photos else None
    return [
        Section(title, blocks),
        *(_trait(model, model.traits, at, photos, paint) for at in range(len(records))),
    ]
