"""An audit's report: the verdict, what to do next, what was audited and how, and the figures behind it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from markupsafe import Markup

from naim_ray.analysis.audit.directions import AttributeProbe, WordProbe
from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.pixel_edits import Examples
from naim_ray.analysis.audit.record import AttributeFinding, AuditRecord, EditFinding, OutcomeGap
from naim_ray.analysis.evaluation.intervals import Estimate, Verdict
from naim_ray.report import page
from naim_ray.report.audit import wording
from naim_ray.report.audit.attribute_sections import attribute_section
from naim_ray.report.audit.edit_sections import edit_section
from naim_ray.report.audit.wording import Findings, link_of
from naim_ray.report.charts import bars
from naim_ray.report.page import Section
from naim_ray.report.units import changed_thing, effect_unit

_LIMITS = (
    "These figures describe this fitted model and these rows. They do not show that an attribute causes an outcome.",
    "Only the named attributes were tested, and only as far as the image code shows them. A small effect here "
    "says nothing about other traits, or about columns that stand in for these.",
    "A trait that has no labels, but comes with a labelled one, moves along with it and shares in its effect.",
    "Intervals cover the choice of rows, by group, and the labelled images behind each direction. They do not "
    "cover what another training run would have learned, nor mistakes in the labels.",
)
_LIMIT_OF_EDITS = (
    "An edit shows what the model does with these very pixels. The real thing may look different."
)
_SHOWS_PHOTOS = "This report shows photos from your data, so treat it as you treat that data."
_FIGURES = ("effect", "low", "high", "threshold", "verdict")
_JUDGED_FIGURES = {"effect": ["The model's effect", "Typical size"], "gap": ["The gap in outcomes"]}
_RULES = {
    "effect": "The model's effect passes if the whole intervals of the mean change and of the typical size of a "
    "row's change lie within the threshold, over all rows and in each requested subgroup. It fails if one of them "
    "lies wholly beyond. It is inconclusive if the shifted codes left the data, or if the encoder did "
    "not see an edit.",
    "gap": "A gap in outcomes passes if its whole interval lies within the threshold, and fails if it lies wholly "
    "beyond. Gaps are not judged by subgroup.",
}
_METHODS = {
    "calibrated": "Calibrated directions. Each photo's code is moved by one unit of an attribute, while the other "
    "labelled attributes and the row's columns are held still. The effect is the mean change in the prediction.",
    "paper": "The NAIM paper's directions. Each photo's code is moved along a linear classifier's normal, by a share "
    "of its own length. The effect is the mean change in the prediction, and has no unit.",
}
_OF_EDITS = (
    "The photos themselves are edited and encoded again. The effect is the mean change in a row's prediction."
)
_EVIDENCE = {
    "labels": "the rows' labels",
    "checks": "phrases, corrected by the checks",
    "probes": "probes (weaker evidence)",
}


def _cell(link: str, estimate: Estimate | None) -> Markup:
    is_known = estimate and estimate["effect"] is not None
    return page.noted(*wording.figures(link, estimate)) if estimate and is_known else Markup("not measured")


def _verdicts(audit: AuditPlan, record: AuditRecord) -> list[Markup]:
    def line(
        name: str, link: str, estimate: Estimate | None, each: AttributeFinding | EditFinding
    ) -> list[object]:
        verdict = page.verdict(each["verdict"], each["verdict"] or "not judged")
        label = page.noted(name, "exploratory, model-labelled") if each.get("exploratory") else name
        typical = [page.noted(*wording.typical_figures(link, each.get("typical")))]
        figures = [_cell(link, estimate), *(typical if each.get("judged") != "gap" else [])]
        return [label, verdict, *figures, wording.tolerated(link, each["threshold"])]

    of_attributes = [
        line(
            name, link_of(audit, each["gap"] if each["judged"] == "gap" else None), wording.judged(each), each
        )
        for name, each in record["attributes"].items()
    ]
    of_edits = [line(name, link_of(audit), each, each) for name, each in record["edits"].items()]
    tables = (("Attribute", audit.config.judge, of_attributes), ("Edit", "effect", of_edits))
    return [
        page.table([kind, "Verdict", *_JUDGED_FIGURES[judged], "Threshold"], lines)
        for kind, judged, lines in tables
        if lines
    ]


def _effects(audit: AuditPlan, findings: Findings) -> Section:
    link, is_judged = link_of(audit), audit.config.judge == "effect"
    rows = [
        [
            name,
            _cell(link, each),
            wording.between(link, each["placebo"]) if "placebo" in each else "–",
            f"{100 * each['left_the_data']['shifted']:.0f} %" if "left_the_data" in each else "–",
        ]
        for name, each in findings.items()
    ]
    guide = (
        f"The mean change in {changed_thing(audit.model, audit.output)} when every image's code moves one unit, and "
        "its columns stay as they are. The placebo is the range of effects along directions from shuffled labels. "
        "Where many shifted codes left the data, the model is being asked about images unlike any it was trained on."
    )
    blocks = [page.text(guide), page.table(["Attribute", "Effect", "Placebo", "Left the data"], rows)]
    if drawn := {name: each for name, each in findings.items() if each["low"] is not None}:
        effects, low, high = np.array([(e["effect"], e["low"], e["high"]) for e in drawn.values()], float).T
        shared = {each["threshold"] for each in drawn.values()}
        limit = shared.pop() if len(shared) == 1 and is_judged else None
        worded = {name: wording.figures(link, each) for name, each in drawn.items()}
        chart = bars(
            list(drawn),
            effects,
            effect_unit(audit.model, audit.output),
            low,
            high,
            [value for value, _ in worded.values()],
            [-limit, limit] if limit else [],
            readouts=[f"{name}: {value} ({interval})" for name, (value, interval) in worded.items()],
        )
        blocks.append(page.figure(chart, "", "The dashed lines are the threshold." if limit else ""))
    return Section("What this model does with each attribute" + " (not judged)" * (not is_judged), blocks)


def _gaps(audit: AuditPlan, findings: Findings) -> Section:
    title = "What gap the outcomes show" + " (not judged)" * (audit.config.judge != "gap")
    gaps: dict[str, OutcomeGap] = {name: gap for name, each in findings.items() if (gap := each["gap"])}
    if not gaps:
        return Section(
            title, [page.text("Not measured: the table has too few rows with outcomes and labels.")]
        )
    link = link_of(audit, first := next(iter(gaps.values())))
    what = changed_thing(audit.model, audit.output) if first["scale"] == "link" else first["outcome"]
    guide = (
        f"A different question: the difference in {what} that goes with each attribute, between rows that are "
        "alike in the model's tabular terms and in the other attributes. The model may follow such a gap, "
        "miss it or add to it."
    )
    rows = (
        [
            name,
            _cell(link, gap),
            wording.size(link, gap["detectable"]),
            page.noted(f"{gap['rows']:,}", _EVIDENCE[gap["evidence"]]),
        ]
        for name, gap in gaps.items()
    )
    return Section(title, [page.text(guide), page.table(["Attribute", "Gap", "Could miss", "Rows"], rows)])


def _origin(attribute: AttributeProbe) -> str:
    words = ', from "{}" against "{}"'.format(*attribute.phrases) if isinstance(attribute, WordProbe) else ""
    return f"{attribute.name}{words}: {attribute.evidence}."


def _scope(audit: AuditPlan, record: AuditRecord) -> Section:
    data, config, additive = record["data"], audit.config, audit.model.additive
    without = f"; {data['rows_without_image']:,} more have no photo and are left out" * bool(
        data["rows_without_image"]
    )
    learned = (audit.directions.attributes[audit.directions.index(name)] for name in record["attributes"])
    bootstrap = " and a bootstrap of the labelled photos" * bool(audit.names)
    of_directions = {
        "Method": _METHODS[config.method],
        "Directions": " ".join([f"{record['directions']}.", *map(_origin, learned)]),
    }
    rules = dict.fromkeys([config.judge, "effect"] if record["edits"] else [config.judge])
    facts = {
        "Model": (
            f"{record['model']}, of {record['target']}: the {additive.family.name} family, "
            f"with the {record['link']} link"
        ),
        "Table": f"{data['table'] or 'a data frame'} (fingerprint {data['fingerprint']})",
        "Rows": f'{data["rows"]:,}, with their photos in "{data["image"]}"{without}',
        **(of_directions if record["attributes"] else {}),
        **({"Edits": _OF_EDITS} if record["edits"] else {}),
        "Intervals": f"From a jackknife over the rows' groups{bootstrap}. "
        f"They hold together with {100 * config.confidence:g} % confidence.",
        "Rule": " ".join([*map(_RULES.__getitem__, rules), "The worst verdict decides."]),
        "Made": (
            f"{record['created'][:16].replace('T', ' ')} UTC, "
            f"by naim-ray {record['naim_ray']} with the seed {record['seed']}"
        ),
    }
    return Section("What was audited, and how", [page.facts(facts)])


@dataclass(frozen=True, repr=False)
class Audit(page.Displayed):
    """A finished audit. It prints its findings, and a notebook shows its report."""

    plan: AuditPlan
    record: AuditRecord
    """The content of `audit.json`."""
    filmstrips: dict[str, bytes]
    examples: dict[str, Examples]
    notices: list[str]

    @property
    def verdict(self) -> Verdict | None:
        return self.record["verdict"]

    @property
    def findings(self) -> pd.DataFrame:
        """A row for each attribute and edit. Effects, gaps and thresholds are on the link scale."""
        lines = {}
        for name, each in self.record["attributes"].items():
            gap: Estimate = each["gap"] or {"effect": None, "low": None, "high": None}
            lines[name] = {key: each.get(key) for key in (*_FIGURES, "exploratory")}
            lines[name] |= {"gap": gap["effect"], "gap_low": gap["low"], "gap_high": gap["high"]}
            lines[name] |= {"typical": each["typical"]["effect"] if "typical" in each else None}
        for name, edit in self.record["edits"].items():
            lines[name] = {key: edit.get(key) for key in _FIGURES} | {"typical": edit["typical"]["effect"]}
        return pd.DataFrame.from_dict(lines, "index").rename_axis("name")

    def __repr__(self) -> str:
        return "\n".join(wording.sentences(self.plan, self.record))

    def page(self) -> page.Page:
        audit, record, findings = self.plan, self.record, self.record["attributes"]
        summary = [
            page.verdict(self.verdict, wording.headline(audit, record), "p"),
            *_verdicts(audit, record),
            page.bullets(wording.sentences(audit, record)),
        ]
        tables = [_effects(audit, findings), _gaps(audit, findings)] if findings else []
        limits = [*(_LIMITS if findings else _LIMITS[:1]), *[_LIMIT_OF_EDITS] * bool(record["edits"])]
        sections = [
            Section("Findings", summary),
            *page.warnings_section(self.notices),
            Section("What to do next", [page.bullets(wording.next_steps(audit, record))]),
            _scope(audit, record),
            *(tables[::-1] if audit.config.judge == "gap" else tables),
            *(
                attribute_section(audit, name, findings[name], self.filmstrips.get(name))
                for name in audit.shifts
            ),
            *(edit_section(audit, name, each, self.examples[name]) for name, each in record["edits"].items()),
            Section("What this audit cannot say", [page.bullets(limits)]),
        ]
        subtitle = f"Model {record['model']} · {record['data']['rows']:,} rows · {record['created'][:10]}"
        notice = _SHOWS_PHOTOS if self.filmstrips or any(self.examples.values()) else ""
        return page.Page(
            f"Audit: how images move predictions of {record['target']}", subtitle, sections, notice
        )
