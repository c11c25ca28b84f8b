"""The section of an audit's report about one edit of the pixels."""

from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.pixel_edits import Examples
from naim_ray.analysis.audit.record import EditFinding
from naim_ray.report import page
from naim_ray.report.audit import wording
from naim_ray.report.audit.attribute_sections import subgroup_tables
from naim_ray.report.units import in_short


def edit_section(audit: AuditPlan, name: str, finding: EditFinding, examples: Examples) -> page.Section:
    far, link = finding["left_the_data"], wording.link_of(audit)
    typical = wording.either_way(link, finding["typical_size"])
    detail = (
        f"The photos of {finding['rows']:,} rows were edited and encoded again, and their columns left as they are. "
        f"Up or down, a row's prediction moves by about {typical}. "
        f"{100 * far['edited']:.0f} % of the edited photos are unlike the training photos, against "
        f"{100 * far['unedited']:.0f} % before."
    )
    blocks = [page.text(wording.edit_sentence(audit, finding)), page.text(detail)]
    if examples:
        jpegs = [each for before, after, _ in examples for each in (before, after)]
        captions = [
            each for *_, change in examples for each in ("before", f"after: {in_short(audit.model, change)}")
        ]
        blocks.append(
            page.gallery(jpegs, "A low, a middle and a high change, as the model sees the photos.", captions)
        )
    return page.Section(f"Edit: {name}", [*blocks, *subgroup_tables(audit, finding["subgroups"])])
