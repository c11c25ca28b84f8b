"""The sections of a report about texts and several photos: their gains, their words, and one row's parts."""

import numpy as np

from naim_ray.bundle.model import Model
from naim_ray.bundle.parts import BASE
from naim_ray.bundle.reference import PHOTO_SIZE
from naim_ray.datasets.dataset import block_parts
from naim_ray.report import page
from naim_ray.report.charts import bars
from naim_ray.report.page import Section
from naim_ray.report.row_sections import ReportRows, row_positions
from naim_ray.report.units import effect_unit, in_short, users_unit

_MOST_BARS, _MOST_WORDS, _MOST_PHOTOS, _SHOWN_CHARACTERS = 15, 10, 10, 300


def gains(model: Model) -> list[Section]:
    """Return the section on what each block adds. A lone photo column gets none, as its gain is the headline."""
    found = model.about.get("metrics", {}).get("gains")
    if not found or (len(found) == 1 and model.photos):
        return []
    names = sorted(found, key=lambda name: -found[name]["value"])
    value, *ends = (
        np.array([found[name][key] for name in names], float) * 100 for key in ("value", "low", "high")
    )
    has_interval = not np.isnan(ends).any()
    notes = [f"{each:.1f} %".replace("-", "−") for each in value]
    low, high = ends if has_interval else (None, None)
    chart = bars(names, value, "% of the test loss removed", low, high, notes)
    clear = [name for name, low in zip(names, ends[0], strict=True) if low > 0]
    lead = "None of these columns clearly helps beyond all the other inputs."
    if clear:
        lead = f"Beyond all other inputs, these clearly help: {', '.join(clear)}."
    guide = (
        "Each gain compares the model with one that was fitted without that column. Columns that carry the same "
        "information can each show a small gain, although together they have a large one. "
        + ("Lines are 95 % intervals." if has_interval else str(found[names[0]]["no_interval"]))
    )
    figures = page.grid([page.figure(chart, "Gains", guide)])
    return [Section("What each photo and text adds", [page.lead(lead), figures])]


_WORDS_GUIDE = (
    "Each bar is a word's average effect in the training rows that contain it, with the other inputs held "
    "fixed. Words that often occur together share their credit. These are associations, not causes."
)
_TAGS_GUIDE = (
    "Each bar is what a label adds to a row, with its other labels and all other inputs held fixed. The effects of "
    "rare labels are drawn towards 0. These are associations, not causes."
)


def words(model: Model, only: int | None, term: str | None = None) -> list[Section]:
    """Return a section on the leading words of the text `term`, or of each text, for the output `only` or all."""
    sections, tags = (
        [],
        {each.name for each in model.schema.blocks if each.vocabulary and each.vocabulary.separator},
    )
    for name, by_output in model.about.get("words", {}).items():
        (what, guide), figures, tables = (
            ("Labels", _TAGS_GUIDE) if name in tags else ("Words", _WORDS_GUIDE),
            [],
            [],
        )
        for output, listed in enumerate(by_output if term in (None, name) else ()):
            if only not in (None, output):
                continue
            for verb, sign in (("raise", 1), ("lower", -1)):
                if chosen := [each for each in listed[::sign] if sign * each["effect"] > 0][:_MOST_BARS]:
                    notes = [f"{in_short(model, each['effect'])}, {each['rows']:,} rows" for each in chosen]
                    labels, effects = [each["word"] for each in chosen], [each["effect"] for each in chosen]
                    chart = bars(labels, effects, effect_unit(model, output), notes=notes)
                    figures.append(page.figure(chart, f"{what} that {verb} the prediction"))
            if name in tags and len(listed) > _MOST_BARS:
                lines = (
                    [each["word"], in_short(model, each["effect"]), f"{each['rows']:,}"] for each in listed
                )
                table = page.table(["Label", users_unit(model, output), "Rows"], lines)
                tables.append(page.searchable(f"The effects of {len(listed):,} labels of {name}", table))
        if figures:
            sections.append(
                Section(
                    f"What the {what.lower()} of {name} do", [page.text(guide), page.grid(figures), *tables]
                )
            )
    return sections


def _row_parts(shown: ReportRows, name: str, position: int, photos: bool) -> page.Markup:
    model, row = shown.model, shown.dataset.take(np.arange(len(shown.rows)) == position)
    found = block_parts(model, row, name, shown.output)
    own, total = found[found["part"] != BASE], found["effect"].sum()
    title = f"Row {row.table.frame.index[0]}, {name}: {in_short(model, total)}"
    if name in row.photos and photos and len(own):
        column = row.photos[name]
        usable = np.flatnonzero(~np.isnan(np.asarray(column.codes)[:, 0]))[:_MOST_PHOTOS]
        captions = [in_short(model, each) for each in own["effect"][:_MOST_PHOTOS]]
        return page.figure(
            page.strip(column.images.take(usable).load(PHOTO_SIZE, model.image_info.crop), captions), title
        )
    leading = own.loc[own["effect"].abs().nlargest(_MOST_WORDS).index].sort_values("effect", ascending=False)
    labels, effects = [*leading["part"], "(all else)"], [*leading["effect"], total - leading["effect"].sum()]
    chart = bars(
        labels, effects, effect_unit(model, shown.output), notes=[in_short(model, e) for e in effects]
    )
    cell = row.table.frame[row.table.find(model.schema.block(name).column)].iloc[0]
    return page.figure(
        chart, title, cell[:_SHOWN_CHARACTERS] if name not in row.photos and isinstance(cell, str) else ""
    )


def parts(shown: ReportRows, numbers: tuple[int, ...], photos: bool) -> list[Section]:
    """Return a section that splits the effects of the named rows among their words and photos."""
    model, figures, positions = shown.model, [], row_positions(shown.table, numbers)
    for name in (block.name for block in model.schema.blocks if block.kind in ("text", "images")):
        figures += [_row_parts(shown, name, int(position), photos) for position in positions]
    return [Section("Single rows, word by word and photo by photo", [page.grid(figures)])] if figures else []
