"""The section of a report about one attribute: its global shift, its dose, its subgroups and an example."""

from markupsafe import Markup

from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.record import AttributeFinding, Distributions, Subgroup
from naim_ray.report import page
from naim_ray.report.audit import audit_charts, wording
from naim_ray.report.charts import bars
from naim_ray.report.numbers import number
from naim_ray.report.page import Section
from naim_ray.report.units import effect_unit, in_short, told_apart, users_unit


def _distributions(audit: AuditPlan, found: Distributions) -> Markup:
    means = "; ".join(
        f"{name}, {number(mean, 4)}" for name, mean in zip(found["names"], found["means"], strict=True)
    )
    what = "predicted probability" if audit.model.schema.classes else f"predicted {audit.model.target}"
    return page.figure(
        audit_charts.distributions(found, what), "The global shift", f"Dashed lines are the means: {means}."
    )


def subgroup_tables(audit: AuditPlan, parts: list[Subgroup]) -> list[Markup]:
    """Every subgroup is listed, also one that is too small for an interval."""
    link, blocks = wording.link_of(audit), []
    is_judged = any(each["verdict"] for each in parts)
    if (
        len(parts) > 1
        and len({number(each["effect"], 4) for each in parts if each["effect"] is not None}) == 1
    ):
        blocks.append(page.text("The effect is the same in every subgroup."))
    for column in dict.fromkeys(each["column"] for each in parts):
        lines = (
            [
                each["value"],
                f"{each['rows']:,}",
                *wording.figures(link, each),
                page.noted(*wording.typical_figures(link, each["typical"])),
                *([page.verdict(each["verdict"], each["verdict"])] if each["verdict"] else []),
            ]
            for each in parts
            if each["column"] == column
        )
        header = [column, "Rows", users_unit(audit.model, audit.output), "Interval", "Typical size"]
        blocks += [
            page.heading(f"By {column}"),
            page.table([*header, "Verdict"] if is_judged else header, lines),
        ]
    note = "These intervals are not corrected for the number of subgroups."
    if is_judged:
        note += " A subgroup fails only if it still lies beyond the threshold after that correction."
    return [*blocks, page.note(note)] if blocks else []


def _traits(audit: AuditPlan, name: str, finding: AttributeFinding) -> list[Markup]:
    if not (traits := finding.get("traits")):
        return []
    held, link = finding["held_traits"], wording.link_of(audit)
    lines = (
        [
            trait,
            "held still" if trait in held else number(round(each["moved"], 2), sign=True),
            told_apart(link, [round(each["effect"], 3)])[0],
        ]
        for trait, each in sorted(traits.items(), key=lambda item: -abs(item[1]["effect"]))
    )
    guide = (
        f"Whatever goes with {name} in the photos moves along with it. A trait moves from 0 (absent) to 1 (present), "
        "or in standard deviations. --hold holds traits still, and --edits tests a real change."
    )
    table = page.table(["Trait", "Moved by", "Its part of the effect"], lines)
    return [page.heading("The model's traits that move with it"), page.text(guide), table]


def attribute_section(
    audit: AuditPlan, name: str, finding: AttributeFinding, filmstrip: bytes | None
) -> Section:
    unit, response = effect_unit(audit.model, audit.output), finding["dose_response"]
    dose = audit_charts.dose_response(response, unit, finding["detectable"] or 0)
    figures = [
        _distributions(audit, finding["distributions"]),
        page.figure(dose, "Dose and response", "The mean change from the images as they are."),
    ]
    if moved := finding["moved"]:
        notes = [number(round(value, 2), sign=True) for value in moved.values()]
        chart = bars(list(moved), list(moved.values()), "change in each attribute's probe", notes=notes)
        figures.append(
            page.figure(chart, "What else moved", f"Ideally {name} moves by 1 and the others by 0.")
        )
    blocks = [page.text(wording.sentence(audit, name, finding)), page.grid(figures)]
    blocks += [*_traits(audit, name, finding), *subgroup_tables(audit, finding["subgroups"])]
    if filmstrip:
        blocks.append(
            page.figure(
                page.wide_image(filmstrip, f"One image, moved along {name}"), "One image, as an example"
            )
        )
    if top := finding["most_affected"]:
        listed = ", ".join(f"{each['row']} ({in_short(audit.model, each['effect'])})" for each in top)
        alike = number(top[0]["effect"]) == number(finding["effect"])
        blocks.append(
            page.text("Every row is affected alike." if alike else f"The most affected rows: {listed}.")
        )
    return Section(f"Attribute: {name}", blocks)
