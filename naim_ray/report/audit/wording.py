"""An audit's findings as sentences: what was found, the verdict, and what to do next."""

from collections.abc import Mapping, Sequence
from typing import Any

from naim_ray.analysis.audit.checked_gap import FEWEST_CHECKS, FEWEST_IN_CLASS
from naim_ray.analysis.audit.directions import AttributeProbe, is_exploratory
from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.record import AttributeFinding, AuditRecord, EditFinding
from naim_ray.analysis.audit.settling import times_the_rows
from naim_ray.analysis.audit.system import SystemFacts
from naim_ray.analysis.audit.verdicts import has_left_the_data
from naim_ray.report.audit.amounts import changed, figures, link_of, size, tolerated, typical_figures
from naim_ray.report.numbers import number
from naim_ray.stats.intervals import Estimate, Verdict

Finding = AttributeFinding | EditFinding
_JUDGED = {"effect": "the model's effect", "gap": "the gap in outcomes"}
_SWAPPED = 0.3  # below this AUC, an attribute's two phrases are probably in the wrong order


def judged(finding: AttributeFinding) -> Estimate | None:
    return finding["gap"] if finding["judged"] == "gap" else finding


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _all_findings(record: AuditRecord) -> dict[str, Finding]:
    return {**record["attributes"], **record["edits"]}


def _named(findings: Mapping[str, Finding], verdict: Verdict | None) -> str:
    return listed([name for name, each in findings.items() if each["verdict"] == verdict])


def _excludes_zero(estimate: Estimate) -> bool:
    low, high = estimate["low"], estimate["high"]
    return low is not None and high is not None and (low > 0 or high < 0)


def _hidden_by_the_mean(link: str, finding: Finding) -> str:
    """Say what the average hides, if rows or subgroups clearly move in opposite ways or further than it does."""
    said, typical, mean = "", finding["typical"], abs(finding["effect"] or 0)
    # A typical size counts as larger than the mean only by a margin, since the two are often the same figure.
    if (typical["low"] or 0) > 1.1 * mean or finding["decided_by"] == "typical":
        value, interval = typical_figures(link, typical)
        said = f" Up or down, a typical row moves by {value} (plausibly {interval})."
    clear = sorted(filter(_excludes_zero, finding["subgroups"]), key=lambda each: each["effect"] or 0)
    if clear and (clear[0]["effect"] or 0) < 0 < (clear[-1]["effect"] or 0):
        down, up = (
            f"{figures(link, each)[0]} where {each['column']} is {each['value']}"
            for each in (clear[0], clear[-1])
        )
        said += f" The change is {down}, but {up}."
    return f" That average hides changes that cancel.{said}" if said and not _excludes_zero(finding) else said


def _change(facts: SystemFacts, cause: str, finding: Finding) -> str:
    """Say how much the `cause`, which begins the sentence, changes the predictions, and how sure that is."""
    value, interval = figures(facts.link, finding)
    said = f"{cause} changes the average prediction by {value} in {changed(facts)}"
    if not facts.is_fitted:
        said = f"{cause} changes {changed(facts)} by {value} on average"
    if finding["low"] is None or finding["high"] is None:
        return f"{said}. There are too few groups for an interval."
    said += f" (plausibly {interval})."
    if hidden := _hidden_by_the_mean(facts.link, finding):
        return said + hidden
    if not _excludes_zero(finding):
        said += " That average cannot be told apart from zero."
    return f"{said} An effect smaller than {size(facts.link, finding['detectable'])} could have been missed."


def _undetected(name: str, direction: Mapping[str, Any]) -> str:
    if not (checked := direction.get("checked")):
        return f"The encoder does not clearly see {name} in the photos."
    present = direction["present"]
    if checked < FEWEST_CHECKS or min(present, checked - present) < FEWEST_IN_CLASS:
        return f"The phrases for {name} could not be tested: {checked:,} checks, with {present:,} present, are too few."
    said = f"The phrases for {name} do not agree with the checked photos."
    is_swapped = direction["auc"] is not None and direction["auc"] < _SWAPPED
    return f"{said} Perhaps the two are swapped." if is_swapped else said


def _effect_sentence(plan: AuditPlan, name: str, finding: AttributeFinding) -> str:
    direction = finding["direction"]
    if not direction["detected"]:
        return f"{_undetected(name, direction)} So this audit cannot tell whether the model uses it."
    absent, present = direction["levels"] or ("absent", "present")
    if plan.config.method == "paper":
        cause = f"A step of α = {plan.config.strength:g} along the paper's direction for {name}"
    elif direction["kind"] == "numeric":
        cause = f"Moving the photos' codes by one unit of {name}"
    else:
        cause = f"Moving the photos' codes from {name} {absent} to {name} {present}"
    # A direction is not an edit of one thing, and a reader must not take it for one.
    said = f"{_change(plan.system.facts, cause, finding)} The move includes whatever goes with {name} in the photos"
    said += f", except {listed(held)}." if (held := finding.get("held_traits")) else "."
    if has_left_the_data(finding, plan.config.method):
        far = 100 * finding["left_the_data"]["shifted"]
        said += f" Do not rely on this: {far:.0f} % of the moved codes are unlike any training photo's."
    return said


def _verdict(link: str, finding: Finding) -> str:
    if not finding["verdict"]:
        return ""
    limit = tolerated(link, finding["threshold"])
    return f" The threshold is {limit}. Verdict: {finding['verdict']}. {finding['reason'] or ''}".rstrip()


def edit_sentence(facts: SystemFacts, finding: EditFinding) -> str:
    edit, rows, seen = finding["edit"], finding["rows"], finding["rows_seen"]
    viewer = "encoder" if facts.is_fitted else "model"
    if not seen:
        reason = (
            f"the {viewer} saw no change in any of the {rows:,} rows' photos"
            if rows
            else "no pair got its scores"
        )
        said = f"{edit} tested nothing: {reason}."
        return f"{said} Verdict: {finding['verdict']}." if finding["verdict"] else said
    said = _change(facts, edit, finding)
    if seen < rows:
        said += f" The {viewer} saw no change in {rows - seen:,} of the {rows:,} rows."
    if failed := finding["failed"]:
        said += f" {failed:,} more rows lack a score before or after the edit."
    if "shown" in finding:
        said += f" The pictures show {100 * max(finding['shown'], 0):.0f} % of that change."
    return said + _verdict(facts.link, finding)


def _gap_sentence(facts: SystemFacts, name: str, finding: AttributeFinding) -> str:
    gap, direction = finding["gap"], finding["direction"]
    if not gap:
        return f"The gap in outcomes could not be measured for {name}."
    absent, present = direction["levels"] or ("absent", "present")
    is_numeric = direction["kind"] == "numeric"
    rows = f"one unit more of {name}" if is_numeric else f"{name} {present} rather than {absent}"
    value, interval = figures(link_of(facts, gap), gap)
    interval = interval if gap["low"] is None else f"plausibly {interval}"
    return f"In the outcomes, rows with {rows} show a gap of {value} in {changed(facts, gap)} ({interval})."


def sentence(plan: AuditPlan, name: str, finding: AttributeFinding) -> str:
    """Describe one attribute for a reader who is no statistician. The verdict follows the figure that it judged."""
    facts, effect = plan.system.facts, _effect_sentence(plan, name, finding)
    if plan.config.judge == "gap":
        verdict = _verdict(link_of(facts, finding["gap"]), finding)
        said = f"{_gap_sentence(facts, name, finding)}{verdict} The model's effect is not judged. {effect}"
    else:
        said = effect + _verdict(facts.link, finding)
    if finding["exploratory"]:
        return f"This finding is exploratory, because the photos are model-labelled and unchecked. {said}"
    return said


def sentences(plan: AuditPlan, record: AuditRecord) -> list[str]:
    of_edits = (edit_sentence(plan.system.facts, each) for each in record["edits"].values())
    return [*(sentence(plan, *each) for each in record["attributes"].items()), *of_edits]


def scope(record: AuditRecord) -> str:
    """Say what the audit tested, in one sentence."""
    tested = [
        f"the {kind if len(names) == 1 else kind + 's'} {listed(names)}"
        for kind, names in (("attribute", list(record["attributes"])), ("photo edit", list(record["edits"])))
        if names
    ]
    rows, target = record["data"]["rows"], record["target"]
    return f"On {rows:,} rows, this audit tested how predictions of {target} respond to {', and to '.join(tested)}."


def headline(plan: AuditPlan, record: AuditRecord) -> str:
    """Give the verdict, and name what was judged and what was not."""
    findings = _all_findings(record)
    if (verdict := record["verdict"]) is None:
        return "There is no verdict, because no threshold was set. This audit only measures."
    decisive = {name: each for name, each in findings.items() if each["verdict"] == verdict}
    kinds = dict.fromkeys(
        plan.config.judge if name in record["attributes"] else "effect" for name in decisive
    )
    what, names = " or ".join(_JUDGED[each] for each in kinds), listed(list(decisive))
    said = {
        "pass": f"Passed on {what}, which lies within the threshold for {names}.",
        "fail": f"Failed on {what}, which lies beyond the threshold for {names}.",
        "inconclusive": f"Inconclusive: the data cannot tell whether {what} lies within the threshold for {names}.",
    }[verdict]
    for name, each in decisive.items():
        if reason := each["reason"]:
            said += f" For {name}, {reason[0].lower()}{reason[1:]}"
    unjudged = [f"{names}, for lack of a threshold"] if (names := _named(findings, None)) else []
    if plan.config.judge == "gap" and plan.names:
        unjudged.append("what the model itself does with the attributes")
    return f"{said} Not judged: {'; '.join(unjudged)}." if unjudged else said


def probe_sentence(attribute: AttributeProbe) -> str:
    """Say how well an attribute's direction was learned, and what follows for audits."""
    said = f"{attribute.name}: {attribute.evidence}."
    if attribute.levels:
        said += ' One unit is "{}" to "{}".'.format(*attribute.levels)
    if is_exploratory(attribute):
        said += " Its audits are exploratory and cannot pass, until you check some photos with `naim label`."
    elif not attribute.detected:
        said += " It is undetected, so audits will call the model's effect inconclusive."
    return said


def _to_settle(name: str, finding: AttributeFinding) -> str:
    if finding["exploratory"]:
        return f"Nobody has checked {name}, so it cannot pass. Check about 200 photos with `naim label`."
    if more := finding["more_checks"]:
        return (
            f"If the figure for {name} holds, about {more:,} more checks with `naim label` would settle it."
        )
    if finding["judged"] == "effect" and not finding["direction"]["detected"]:
        if "phrases" in finding["direction"]:
            return f"Try other phrases for {name}, or check more photos. The gap in outcomes needs only the checks."
        return f"The encoder misses {name}. Label more photos, check the labels, or try another encoder."
    if finding["decided_by"] == "left_the_data":
        return (
            f"Moving along {name} leads to codes unlike any real photo's. Hold fewer traits still, use the "
            "calibrated method on photos like the training photos, or test a real change with --edits or --edited."
        )
    return _more_rows(name, finding, judged(finding), "rows and labelled photos")


def to_settle_edit(name: str, finding: EditFinding) -> str:
    if finding["decided_by"] == "unseen":
        return (
            f"The model did not see {name}. Check that the edit changes the photos, and that it lies within the "
            "part of them that the model is given."
        )
    if finding["decided_by"] == "failed":
        return f"Find out why photos get no score, and run the audit again to settle {name}."
    if finding["decided_by"] == "not_shown":
        return f"The decoder draws {name} too weakly. Train it for longer, or edit the photos elsewhere (--edited)."
    return _more_rows(name, finding, finding, "rows (audit.edit_rows)")


def _more_rows(name: str, finding: Finding, mean: Estimate | None, what: str) -> str:
    if finding["decided_by"] == "subgroups":
        return f"Some subgroups leave {name} unsettled. Audit more {what}, above all in those subgroups."
    estimate = finding["typical"] if finding["decided_by"] == "typical" else mean
    threshold = finding["threshold"]
    if not estimate or estimate["effect"] is None or estimate["high"] is None or threshold is None:
        return f"There is no interval for {name}. Audit more groups of rows, with their outcomes and labels."
    if (times := times_the_rows(estimate["effect"], estimate["high"], threshold)) is None:
        return f"The figure for {name} is so near its threshold that more rows would hardly help. Decide as it stands."
    return f"If the figure for {name} holds, about {number(times, 2)} times the {what} would settle it."


def next_steps(plan: AuditPlan, record: AuditRecord) -> list[str]:
    findings, edits, every = record["attributes"], record["edits"], _all_findings(record)
    steps, failed = [], _named(findings, "fail")
    if failed and plan.config.judge == "effect":
        steps += [
            f"Look at real photos with and without {failed}, to see what else differs between them.",
            f"If the model must not respond to {failed}, refit it with `naim remedy`, and audit the new model.",
        ]
    elif failed:
        steps.append(
            f"The gap for {failed} is in the outcomes, so a change to the model cannot close it. Ask how those "
            "outcomes came about, and whether a model should learn from them."
        )
    steps += [_to_settle(name, each) for name, each in findings.items() if each["verdict"] == "inconclusive"]
    if failed := _named(edits, "fail"):
        steps.append(
            f"The model responds to {failed}. If it should not, train it on photos with and without the edit, or "
            "make all photos alike in that respect before it sees them."
        )
    steps += [to_settle_edit(*each) for each in edits.items() if each[1]["verdict"] == "inconclusive"]
    if unjudged := _named(every, None):
        steps.append(f"To get a verdict on {unjudged}, give the largest tolerable change as the threshold.")
    if plan.config.judge == "gap" and findings:
        steps.append("To judge the model too, repeat the audit with audit.judge=effect.")
    if passed := _named(every, "pass"):
        steps.append(f"The pass for {passed} is for this model and table. Audit again if either changes.")
    return steps
