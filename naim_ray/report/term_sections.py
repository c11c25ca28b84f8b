"""The sections of a report that draw the terms."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from naim_ray.additive.records import Effects, TermRecord
from naim_ray.bundle.model import Model
from naim_ray.fitting.terms import chart_form, kind_of
from naim_ray.report import page
from naim_ray.report.level_pairs import GUIDE, pairs_with
from naim_ray.report.page import Section
from naim_ray.report.scales import Scale
from naim_ray.report.term_charts import MOST_LEVELS, Curve, Levels, shown_classes, term_chart

_MOST_EFFECTS, _MOST_PAIRS = 60, 9  # each chart takes a tenth of a second or more, on each scale
_LEAST_PAIR = 0.002
"""The importance below which a pair is only listed."""
_PAIRS_GUIDE = (
    "Each chart shows what two inputs add together, beyond their own effects. Red raises the prediction and blue "
    "lowers it. A corner where no rows lie is extrapolated."
)


def term_figure(
    term: TermRecord,
    scale: Scale,
    every_class: bool,
    truth: Curve | None = None,
    terms: Sequence[TermRecord] = (),
) -> Markup:
    title, figures = f"{term['name']} · {term['importance']:.1%}", []
    for view in scale.views():
        chart, caption = term_chart(
            term, view, every_class, None if view.link != "identity" and not view.on_link else truth, terms
        )
        figures.append(page.figure(chart, title, caption))
    return page.switched(figures)


def _all_levels(term: TermRecord, scale: Scale, every_class: bool, terms: Sequence[TermRecord]) -> Markup:
    levels = Levels.of(term)
    tables = (
        page.table(*levels.table(shown_classes(term, view) if every_class else [view], terms))
        for view in scale.views()
    )
    guide = page.note(GUIDE) if pairs_with(term["name"], terms) else Markup()
    return page.searchable(
        f"All {len(levels.names):,} levels of {term['name']}", guide + page.switched(tables)
    )


def _others(terms: list[TermRecord], what: str) -> list[Markup]:
    if not terms:
        return []
    total = sum(term["importance"] for term in terms)
    table = page.table(
        ["Term", "Importance"], ([term["name"], f"{term['importance']:.2%}"] for term in terms)
    )
    summary = f"Smaller {what} that are not drawn: {len(terms):,}, with {total:.1%} of the variance"
    return [page.searchable(summary, table + page.note("The explorer and plot() draw any term."))]


def term_sections(
    model: Model, effects: Effects, only: int | None = None, truth: Mapping[str, Curve] | None = None
) -> list[Section]:
    """Return the sections of main effects and of pairs, for the output `only` or else for all classes at once."""
    ranked = sorted(effects["terms"], key=lambda term: -term["importance"])
    pairs = [term for term in ranked if kind_of(term).is_interaction]
    mains = [term for term in ranked if not kind_of(term).is_interaction]
    scale, every_class = Scale.of(model, -1 if only is None else only), only is None and bool(model.outputs)
    bands = (
        "Choose one class, with --class or output=, to see its 95 % intervals."
        if every_class
        else effects["no_bands"] or "The shaded band or black line is a 95 % interval."
    )
    guide = (
        f"{bands} The grey bars show where the rows lie. The percentage beside each name is its importance. "
        "Point at a chart for its values."
    )
    drawn = mains[:_MOST_EFFECTS]
    blocks = [
        page.switched(page.text(view.baseline) for view in scale.views()),
        page.text(guide),
        page.grid(
            term_figure(term, scale, every_class, (truth or {}).get(term["name"]), pairs) for term in drawn
        ),
        *(
            _all_levels(t, scale, every_class, pairs)
            for t in mains
            if chart_form(t) == "levels" and (len(t["x"]) >= MOST_LEVELS or pairs_with(t["name"], pairs))
        ),
        *_others(mains[len(drawn) :], "effects"),
    ]
    drawn = [term for term in pairs[:_MOST_PAIRS] if term["importance"] >= _LEAST_PAIR]
    of_pairs = [
        page.text(
            f"{_PAIRS_GUIDE} Each shows the class that it moves most." if every_class else _PAIRS_GUIDE
        ),
        page.grid(term_figure(term, scale, every_class) for term in drawn),
        *_others(pairs[len(drawn) :], "pairs"),
    ]
    sections = [Section("Effects", blocks)] if mains else []
    return [*sections, Section("Pairs", of_pairs)] if pairs else sections
