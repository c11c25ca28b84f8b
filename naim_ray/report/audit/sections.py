"""The sections of a report about one attribute or one edit."""

from markupsafe import Markup

from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.pixel_edits import Examples
from naim_ray.analysis.audit.record import AttributeFinding, Distributions, EditFinding, Subgroup
from naim_ray.analysis.audit.system import SystemFacts
from naim_ray.analysis.paths.routes import Path, Route
from naim_ray.report import page
from naim_ray.report.audit import amounts, audit_charts, wording
from naim_ray.report.charts import bars
from naim_ray.report.filmstrip import path_figure
from naim_ray.report.numbers import number
from naim_ray.report.page import Section
from naim_ray.report.units import short_change, told_apart


def _distributions(facts: SystemFacts, found: Distributions) -> Markup:
    means = zip(found["names"], found["means"], strict=True)
    listed = "; ".join(f"{name}, {number(mean, 4)}" for name, mean in means)
    what = "predicted probability" if facts.classes else f"predicted {facts.target}"
    caption = f"The predictions when every photo is moved. The dashed lines are the means: {listed}."
    return page.figure(audit_charts.distributions(found, what), "The global shift", caption)


def _subgroup_line(link: str, subgroup: Subgroup) -> list[object]:
    typical, verdict = page.noted(*amounts.typical_figures(link, subgroup["typical"])), subgroup["verdict"]
    line: list[object] = [
        subgroup["value"],
        f"{subgroup['rows']:,}",
        *amounts.figures(link, subgroup),
        typical,
    ]
    return [*line, page.verdict(verdict, verdict)] if verdict else line


def _subgroup_tables(facts: SystemFacts, subgroups: list[Subgroup]) -> list[Markup]:
    """List every subgroup, even one that is too small for an interval."""
    blocks, header = [], ["Rows", f"Change in {amounts.changed(facts)}", "Interval", "Typical size"]
    note = "These intervals are not corrected for the number of subgroups."
    if any(each["verdict"] for each in subgroups):
        header.append("Verdict")
        note += " A subgroup fails only if it still lies beyond the threshold after that correction."
    effects = {number(each["effect"], 4) for each in subgroups if each["effect"] is not None}
    if len(subgroups) > 1 and len(effects) == 1:
        blocks.append(page.text("The effect is the same in every subgroup."))
    for column in dict.fromkeys(each["column"] for each in subgroups):
        lines = (_subgroup_line(facts.link, each) for each in subgroups if each["column"] == column)
        blocks += [page.heading(f"By {column}"), page.table([column, *header], lines)]
    return [*blocks, page.note(note)] if blocks else []


def _traits(link: str, name: str, finding: AttributeFinding) -> list[Markup]:
    if not (traits := finding.get("traits")):
        return []
    lines = []
    for trait, each in sorted(traits.items(), key=lambda item: -abs(item[1]["effect"])):
        is_held = trait in finding["held_traits"]
        moved = "held still" if is_held else number(round(each["moved"], 2), sign=True)
        lines.append([trait, moved, told_apart(link, [round(each["effect"], 3)])[0]])
    guide = (
        f"Whatever goes with {name} in the photos moves along with it. A trait moves from 0 (absent) to 1 (present), "
        "or in standard deviations. Use --hold to keep traits from moving, or --edits to test a real change."
    )
    table = page.table(["Trait", "Moved by", "Its part of the effect"], lines)
    return [page.heading("The model's traits that move with it"), page.text(guide), table]


def attribute_section(
    plan: AuditPlan, name: str, finding: AttributeFinding, example: tuple[Route, Path] | None
) -> Section:
    facts, noise = plan.system.facts, finding["detectable"] or 0
    dose = audit_charts.dose_response(finding["dose_response"], amounts.axis_title(facts), noise)
    figures = [
        _distributions(facts, finding["distributions"]),
        page.figure(dose, "Dose and response", "The mean change in the prediction, by the size of the move."),
    ]
    if moved := finding["moved"]:
        notes = [number(round(value, 2), sign=True) for value in moved.values()]
        chart = bars(list(moved), list(moved.values()), "change in each attribute's probe", notes=notes)
        caption = f"A probe reads an attribute from the code. Ideally {name} moves by 1 and the others by 0."
        figures.append(page.figure(chart, "What else moved", caption))
    blocks = [page.text(wording.sentence(plan, name, finding)), page.grid(figures)]
    blocks += [*_traits(facts.link, name, finding), *_subgroup_tables(facts, finding["subgroups"])]
    if example:
        strip = path_figure(plan.model, *example, facts.output)
        blocks.append(page.figure(page.wide_image(strip, f"One photo, moved along {name}"), "An example"))
    if top := finding["most_affected"]:
        listed = ", ".join(f"{each['row']} ({short_change(facts.link, each['effect'])})" for each in top)
        alike = number(top[0]["effect"]) == number(finding["effect"])
        said = "Every row is affected alike." if alike else f"The most affected rows are {listed}."
        blocks.append(page.text(said))
    return Section(f"Attribute: {name}", blocks)


def before_and_after(facts: SystemFacts, examples: Examples) -> list[Markup]:
    jpegs, captions = [], []
    for before, after, change in examples:
        jpegs += [before, after]
        captions += ["before", f"after: {short_change(facts.link, change)}"]
    title = "These photos had a low, a middle and a high change."
    if facts.crop == "square":
        title += " They are cropped as the model sees them."
    return [page.gallery(jpegs, title, captions)] if examples else []


def edit_section(facts: SystemFacts, name: str, finding: EditFinding, examples: Examples) -> Section:
    detail = (
        f"The photos of {finding['rows']:,} rows were edited and scored again, with their columns unchanged."
    )
    if "shown" in finding:
        detail = (
            f"A decoder drew the photos of {finding['rows']:,} rows twice, once unchanged and once with the attribute "
            "changed. Whatever goes with the attribute in the photos may change with it."
        )
    if (size := finding["typical_size"]) is not None:
        detail += f" Up or down, a row's prediction moves by about {amounts.either_way(facts.link, size)}."
    if "noise" in finding:
        detail += (
            f" The model's score of one photo varies by {number(finding['noise'], 2)} from call to call. So pairs were "
            "scored twice, and that noise is taken out of the typical size."
        )
    elif size == 0 and finding["rows_seen"] and not facts.is_fitted:
        detail += " No score changed at all. Check that the model reads the photos that it is given, not their files."
    if far := finding.get("left_the_data"):
        detail += (
            f" {100 * far['edited']:.0f} % of the edited photos are unlike the training photos, against "
            f"{100 * far['unedited']:.0f} % before."
        )
    blocks = [
        page.text(wording.edit_sentence(facts, finding)),
        page.text(detail),
        *before_and_after(facts, examples),
    ]
    return Section(f"Edit: {name}", [*blocks, *_subgroup_tables(facts, finding["subgroups"])])
