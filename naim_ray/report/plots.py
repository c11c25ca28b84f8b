"""The plots that a notebook asks for by name: a term, a trait, or all the effects."""

from collections.abc import Sequence

from naim_ray.additive.config import AND
from naim_ray.bundle.model import Model
from naim_ray.data.tables.text import find_name
from naim_ray.errors import InputError
from naim_ray.fitting.terms import describe
from naim_ray.report import block_sections, marks, trait_sections
from naim_ray.report.page import Page
from naim_ray.report.pruned import left_out
from naim_ray.report.scales import Scale
from naim_ray.report.term_charts import term_chart
from naim_ray.report.term_sections import term_sections


def _names(model: Model) -> dict[str, str]:
    """Map every name that a user may give a term to the term's own name."""
    names = {block.column: block.name for block in model.schema.blocks}
    names |= {AND.join(each.name for each in term.inputs[::-1]): term.name for term in model.additive.terms}
    return names | {name: name for name in model.additive.term_names}


def plot(
    model: Model, wanted: str | Sequence[str] | None, output: str | None, link: bool
) -> marks.Chart | Page:
    effects, only = describe(model.additive), None if output is None else model.output_index(output)
    title, subtitle = f"What drives {model.target}", f"Neural Additive Image Model {model.id}"
    if wanted is None:
        return Page(
            title, subtitle, [*trait_sections.sections(model, True)[:1], *term_sections(model, effects, only)]
        )
    names = _names(model)
    traits = [each["name"] for each in model.traits.findings["traits"]] if model.traits else []
    given = wanted if isinstance(wanted, str) else AND.join(map(str, wanted))
    if given in effects["pruned"]:
        raise InputError(f'The model has no term for "{given}". {left_out(model, [given])[0]}')
    name = find_name(given, [*names, *traits], "The model", "term or trait")
    if name not in names:
        return Page(title, subtitle, [trait_sections.sections(model, True)[1 + traits.index(name)]])
    if words := block_sections.words(model, only, names[name]):
        return Page(title, subtitle, words)
    term = {each["name"]: each for each in effects["terms"]}[names[name]]
    scale = Scale.of(model, -1 if only is None else only).views()[-1 if link else 0]
    chart, caption = term_chart(term, scale, only is None and bool(model.outputs), terms=effects["terms"])
    return marks.captioned(chart, term["name"], f"{scale.baseline} {caption}")
