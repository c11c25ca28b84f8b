"""An audit's report: the verdict, what to do next, what was audited and how, and the figures behind it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from markupsafe import Markup

from naim_ray.analysis.audit.directions import AttributeProbe, WordProbe
from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.pixel_edits import Examples
from naim_ray.analysis.audit.record import AttributeFinding, AuditRecord, CommonRecord
from naim_ray.analysis.audit.system import SystemFacts
from naim_ray.analysis.paths.routes import Path, Route
from naim_ray.report import page
from naim_ray.report.audit import amounts, wording
from naim_ray.report.audit.sections import attribute_section, edit_section
from naim_ray.report.charts import bars
from naim_ray.report.page import Section
from naim_ray.report.units import told_apart
from naim_ray.stats.intervals import Estimate, Verdict

_LIMIT = "These figures describe this model on these rows. They do not show what causes an outcome."
_LIMITS_OF_DIRECTIONS = (
    "Only the named attributes were tested, and only as far as the encoder sees them. A small effect here "
    "says nothing about other traits, or about columns that stand in for these.",
    "A trait that has no labels, but comes with a labelled one, moves along with it and shares in its effect.",
    "The intervals allow for the sampling of the rows, by group, and of the labelled photos. They do not allow "
    "for what another training run would have learned, nor for mistakes in the labels.",
)
LIMIT_OF_EDITS = "An edit tests the model on these very pixels. A real change may look different."
SHOWS_PHOTOS = "This report shows photos from your data, so treat it as you treat that data."
_FIGURES = ("effect", "low", "high", "threshold", "verdict")
_JUDGED_FIGURES = {"effect": ["The model's effect", "Typical size"], "gap": ["The gap in outcomes"]}
_RULES = {
    "effect": "The model's effect passes if the whole intervals of the mean change and of the typical size of a "
    "row's change lie within the threshold, over all rows and in each requested subgroup. It fails if one of them "
    "lies wholly beyond. Otherwise it is inconclusive, as it is if the moved codes are unlike any training "
    "photo's, or if the encoder did not see an edit.",
    "gap": "A gap in outcomes passes if its whole interval lies within the threshold, and fails if it lies wholly "
    "beyond. Gaps are not judged by subgroup.",
}
_METHODS = {
    "calibrated": "Calibrated directions. An encoder turns each photo into a list of numbers, its code. The code is "
    "moved by one unit of an attribute, while the other labelled attributes and the row's columns stay fixed. The "
    "effect is the mean change in the prediction.",
    "paper": "The NAIM paper's directions. Each photo's code is moved along a linear classifier's normal, by a share "
    "of its own length. The effect is the mean change in the prediction, and has no unit.",
}
_OF_EDITS = "The photos are edited and scored again. The effect is the mean change in the prediction."
_EVIDENCE = {
    "labels": "the rows' labels",
    "checks": "phrases, corrected by the checks",
    "probes": "labels predicted from the photos (weaker evidence)",
}


def _cell(link: str, estimate: Estimate | None) -> Markup:
    is_known = estimate and estimate["effect"] is not None
    return page.noted(*amounts.figures(link, estimate)) if estimate and is_known else Markup("not measured")


def _verdict_line(name: str, link: str, estimate: Estimate | None, finding: wording.Finding) -> list[object]:
    label = page.noted(name, "exploratory, model-labelled") if finding.get("exploratory") else name
    verdict = page.verdict(finding["verdict"], finding["verdict"] or "not judged")
    line = [label, verdict, _cell(link, estimate)]
    if finding.get("judged") != "gap":
        line.append(page.noted(*amounts.typical_figures(link, finding.get("typical"))))
    return [*line, amounts.tolerated(link, finding["threshold"])]


def _verdicts(plan: AuditPlan, record: AuditRecord) -> list[Markup]:
    facts, of_attributes = plan.system.facts, []
    for name, each in record["attributes"].items():
        link = amounts.link_of(facts, each["gap"] if each["judged"] == "gap" else None)
        of_attributes.append(_verdict_line(name, link, wording.judged(each), each))
    of_edits = [_verdict_line(name, facts.link, each, each) for name, each in record["edits"].items()]
    tables = (("Attribute", plan.config.judge, of_attributes), ("Edit", "effect", of_edits))
    return [
        page.table([kind, "Verdict", *_JUDGED_FIGURES[judged], "Threshold"], lines)
        for kind, judged, lines in tables
        if lines
    ]


def _effect_line(link: str, name: str, finding: AttributeFinding) -> list[object]:
    if "placebo" not in finding:
        return [name, _cell(link, finding), "–", "–"]
    placebo = dict.fromkeys(told_apart(link, [finding["placebo"]["low"], finding["placebo"]["high"]]))
    far = 100 * finding["left_the_data"]["shifted"]
    return [name, _cell(link, finding), " to ".join(placebo), f"{far:.0f} %"]


def _effects(facts: SystemFacts, findings: dict[str, AttributeFinding], is_judged: bool) -> Section:
    guide = (
        f"The effect is the mean change in {amounts.changed(facts)} when every photo's code moves by one unit of the "
        "attribute. The placebo is the range of effects with shuffled labels, which is what chance alone gives. An "
        "unfamiliar code is unlike any training photo's. Where many are, the effect says little about real photos."
    )
    lines = (_effect_line(facts.link, name, each) for name, each in findings.items())
    blocks = [page.text(guide), page.table(["Attribute", "Effect", "Placebo", "Unfamiliar codes"], lines)]
    if drawn := {name: each for name, each in findings.items() if each["low"] is not None}:
        effects, low, high = np.array([(e["effect"], e["low"], e["high"]) for e in drawn.values()], float).T
        shared = {each["threshold"] for each in drawn.values()}
        limit = shared.pop() if len(shared) == 1 and is_judged else None
        worded = {name: amounts.figures(facts.link, each) for name, each in drawn.items()}
        notes, limits = [value for value, _ in worded.values()], [-limit, limit] if limit else []
        readouts = [f"{name}: {value} ({interval})" for name, (value, interval) in worded.items()]
        chart = bars(
            list(drawn), effects, amounts.axis_title(facts), low, high, notes, limits, readouts=readouts
        )
        blocks.append(page.figure(chart, "", "The dashed lines are the threshold." if limit else ""))
    title = "What this model does with each attribute"
    return Section(title if is_judged else f"{title} (not judged)", blocks)


def _gaps(facts: SystemFacts, findings: dict[str, AttributeFinding], is_judged: bool) -> Section:
    title = "What gap the outcomes show" if is_judged else "What gap the outcomes show (not judged)"
    gaps = {name: gap for name, each in findings.items() if (gap := each["gap"])}
    if not gaps:
        return Section(title, [page.text("No gap was measured, as too few rows have outcomes and labels.")])
    link = amounts.link_of(facts, first := next(iter(gaps.values())))
    guide = (
        f"A gap is about the real outcomes, not the predictions. It is the difference in "
        f"{amounts.changed(facts, first)} that goes with an attribute, between rows that are alike in the model's "
        "columns and in the other attributes. The model may follow such a gap, miss it or add to it."
    )
    lines = []
    for name, gap in gaps.items():
        rows = page.noted(f"{gap['rows']:,}", _EVIDENCE[gap["evidence"]])
        lines.append([name, _cell(link, gap), amounts.size(link, gap["detectable"]), rows])
    header = ["Attribute", "Gap", "Smallest gap detectable", "Rows"]
    return Section(title, [page.text(guide), page.table(header, lines)])


def _origin(attribute: AttributeProbe) -> str:
    words = ', from "{}" against "{}"'.format(*attribute.phrases) if isinstance(attribute, WordProbe) else ""
    return f"{attribute.name}{words}: {attribute.evidence}."


def table_facts(record: CommonRecord) -> dict[str, str]:
    data = record["data"]
    rows = f'{data["rows"]:,}, with their photos in "{data["image"]}"'
    if data["rows_without_image"]:
        rows += f"; {data['rows_without_image']:,} more have no photo and are left out"
    return {"Table": f"{data['table'] or 'a data frame'} (fingerprint {data['fingerprint']})", "Rows": rows}


def _scope(plan: AuditPlan, record: AuditRecord) -> Section:
    config, intervals = plan.config, "They come from a jackknife over the rows' groups"
    facts = {
        "Model": f"{record['model']}: {record['system']}. It predicts {record['target']}.",
        **table_facts(record),
    }
    if record["attributes"]:
        origins = (_origin(plan.directions.attribute(name)) for name in record["attributes"])
        facts["Method"] = _METHODS[config.method]
        facts["Directions"] = " ".join([f"{record['directions']}.", *origins])
        intervals += " and a bootstrap of the labelled photos"
    if record["edits"]:
        facts["Edits"] = _OF_EDITS
    facts["Intervals"] = f"{intervals}, and all hold together with {100 * config.confidence:g} % confidence."
    rules = dict.fromkeys([config.judge, "effect"] if record["edits"] else [config.judge])
    facts["Rule"] = " ".join([*(_RULES[each] for each in rules), "The worst verdict decides."])
    made = record["created"][:16].replace("T", " ")
    facts["Made"] = f"{made} UTC, by naim-ray {record['naim_ray']} with the seed {record['seed']}"
    return Section("What was audited, and how", [page.facts(facts)])


@dataclass(frozen=True, repr=False)
class Audit(page.Displayed):
    """A finished audit. It prints its findings, and a notebook shows its report."""

    plan: AuditPlan
    record: AuditRecord
    """The content of `audit.json`."""
    paths: dict[str, tuple[Route, Path]]
    """An example photo for each attribute, moved along its direction."""
    examples: dict[str, Examples]
    """Example photos for each edit."""
    warnings: list[str]

    @property
    def verdict(self) -> Verdict | None:
        """The worst verdict of all: "pass", "fail" or "inconclusive". It is None without a threshold."""
        return self.record["verdict"]

    @property
    def findings(self) -> pd.DataFrame:
        """A data frame with a row for each attribute and edit. Effects, gaps and thresholds are on the link scale."""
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
        plan, facts, record = self.plan, self.plan.system.facts, self.record
        attributes, edits = record["attributes"], record["edits"]
        summary = [
            page.verdict(self.verdict, wording.headline(plan, record), "p"),
            page.lead_list(wording.scope(record), wording.sentences(plan, record)),
            *_verdicts(plan, record),
        ]
        sections = [
            Section("Findings", summary),
            *page.warnings_section(self.warnings),
            Section("What to do next", [page.bullets(wording.next_steps(plan, record))]),
            _scope(plan, record),
        ]
        limits, by_gap = [_LIMIT], plan.config.judge == "gap"
        if attributes:
            effects, gaps = _effects(facts, attributes, not by_gap), _gaps(facts, attributes, by_gap)
            sections += [gaps, effects] if by_gap else [effects, gaps]
            sections += [attribute_section(plan, n, attributes[n], self.paths.get(n)) for n in plan.shifts]
            limits += _LIMITS_OF_DIRECTIONS
        if edits:
            sections += [edit_section(facts, name, each, self.examples[name]) for name, each in edits.items()]
            limits.append(LIMIT_OF_EDITS)
        sections.append(Section("What this audit cannot say", [page.bullets(limits)]))
        subtitle = f"Model {record['model']} · {record['data']['rows']:,} rows · {record['created'][:10]}"
        warning = SHOWS_PHOTOS if self.paths or any(self.examples.values()) else ""
        title = f"Audit: how images move predictions of {record['target']}"
        return page.Page(title, subtitle, sections, warning)
