"""An audit's findings as sentences in the user's units: what was found, the verdict, and what to do next."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from naim_ray.analysis.audit.checked_gap import FEWEST_CHECKS, FEWEST_IN_CLASS
from naim_ray.analysis.audit.measuring import AuditPlan
from naim_ray.analysis.audit.record import AttributeFinding, AuditRecord, EditFinding, OutcomeGap, Placebo
from naim_ray.analysis.audit.verdicts import has_left_the_data
from naim_ray.analysis.evaluation.intervals import Estimate, Verdict
from naim_ray.report.numbers import number
from naim_ray.report.units import changed_thing, told_apart

Findings = Mapping[str, AttributeFinding]
JUDGED = {"effect": "the model's effect", "gap": "the gap in outcomes"}
_MOST_TIMES = 100
_SMALL = 0.1  # on a log scale, up to here a rise and a fall are about the same per cent
_SWAPPED = 0.3  # an AUC


def link_of(audit: AuditPlan, gap: OutcomeGap | None = None) -> str:
    """The scale of a gap, or else of the model's effects."""
    return "identity" if gap and gap["scale"] != "link" else audit.model.additive.link_name


def figures(link: str, estimate: Estimate) -> tuple[str, str]:
    """The value and its interval."""
    value, low, high = told_apart(link, [estimate["effect"], estimate["low"], estimate["high"]])
    return value, "no interval" if estimate["low"] is None else low if low == high else f"{low} to {high}"


def between(link: str, placebo: Placebo) -> str:
    return " to ".join(dict.fromkeys(told_apart(link, [placebo["low"], placebo["high"]])))


def size(link: str, change: float | None) -> str:
    return told_apart(link, [change])[0].lstrip("+")


def tolerated(link: str, threshold: float | None) -> str:
    """A threshold holds both ways on the link scale, which in per cent is not symmetric."""
    if threshold is None:
        return "–"
    low, high = told_apart(link, [-threshold, threshold])
    return f"±{high[1:]}" if low[1:] == high[1:] else f"{low} to {high}"


def judged(finding: AttributeFinding) -> Estimate | None:
    return finding["gap"] if finding["judged"] == "gap" else finding


def either_way(link: str, change: float) -> str:
    """Word the size of a change that may be a rise or a fall."""
    if link == "identity" or change < _SMALL:
        return size(link, change)
    return f"a factor of {number(math.exp(min(change, 30)), 3)}"


def typical_figures(link: str, typical: Estimate | None) -> tuple[str, str]:
    """Return the typical size of a row's change, and its interval."""
    if not typical or typical["effect"] is None:
        return "–", ""
    value, low, high = either_way(link, typical["effect"]), typical["low"], typical["high"]
    if low is None or high is None:
        return value, "no interval"
    return value, " to ".join(dict.fromkeys(either_way(link, end) for end in (low, high)))


def _excludes_zero(estimate: Estimate) -> bool:
    low, high = estimate["low"], estimate["high"]
    return low is not None and high is not None and (low > 0 or high < 0)


def _hidden_by_the_mean(link: str, finding: AttributeFinding | EditFinding) -> str:
    """Say what the average hides, if rows or subgroups clearly move in opposite ways or further than it does."""
    said, typical, mean = "", finding["typical"], abs(finding["effect"] or 0)
    # A typical size counts as larger than the mean only by a margin, since the two are often the same figure.
    if (typical["low"] or 0) > 1.1 * mean or finding["decided_by"] == "typical":
        said = " Up or down, a typical row moves by {} (plausibly {}).".format(
            *typical_figures(link, typical)
        )
    clear = sorted(filter(_excludes_zero, finding["subgroups"]), key=lambda each: each["effect"] or 0)
    if clear and (clear[0]["effect"] or 0) < 0 < (clear[-1]["effect"] or 0):
        down, up = (
            f"{figures(link, each)[0]} where {each['column']} is {each['value']}"
            for each in (clear[0], clear[-1])
        )
        said += f" The change is {down}, but {up}."
    return f" That average hides changes that cancel.{said}" if said and not _excludes_zero(finding) else said


def _ranged(audit: AuditPlan, said: str, finding: AttributeFinding | EditFinding) -> str:
    """`said` ends where the figure belongs."""
    value, ends = figures(link := link_of(audit), finding)
    said = f"{said} {value} in {changed_thing(audit.model, audit.output)}"
    if finding["low"] is None or finding["high"] is None:
        return f"{said}. There are too few groups for an interval."
    if hidden := _hidden_by_the_mean(link, finding):
        return f"{said} (plausibly {ends}).{hidden}"
    doubt = "" if _excludes_zero(finding) else " That average cannot be told apart from zero."
    return (
        f"{said} (plausibly {ends}).{doubt} An effect smaller than {size(link, finding['detectable'])} "
        "could have been missed."
    )


def _undetected(name: str, direction: Mapping[str, Any]) -> str:
    if not (checked := direction.get("checked")):
        return f"The image code does not clearly show {name}"
    present = direction["present"]
    if checked < FEWEST_CHECKS or min(present, checked - present) < FEWEST_IN_CLASS:
        return f"{name} is undetected: {checked:,} checks, with {present:,} present, are too few to test its phrases"
    swapped = ". Perhaps the two are swapped" * (direction["auc"] is not None and direction["auc"] < _SWAPPED)
    return f"{name} is undetected: the checks do not bear out its phrases{swapped}"


def effect_sentence(audit: AuditPlan, name: str, finding: AttributeFinding) -> str:
    """A direction is no edit: it carries all that goes with the attribute. So nothing here is "changed"."""
    direction, held = finding["direction"], finding.get("held_traits")
    if not direction["detected"]:
        return f"{_undetected(name, direction)}. The model's use of it is unknown."
    absent, present = direction["levels"] or ("absent", "present")
    if audit.config.method == "paper":
        way = f"Along the paper's direction for {name}, a unitless step (α = {audit.config.strength:g})"
    elif direction["kind"] == "numeric":
        way = f"One unit more of {name}, with all that goes with it in the photos,"
    else:
        way = f"{name} {present} rather than {absent}, with all that goes with it in the photos,"
    way = f"{way[:-1]} but {listed(held)}," if held else way
    said = _ranged(audit, f"{way} is worth to the model an average of", finding)
    if has_left_the_data(finding, audit.config.method):
        far = finding["left_the_data"]["shifted"]
        return f"{said} Do not rely on this: {100 * far:.0f} % of the shifted codes have left the data."
    return said


def _verdict(link: str, finding: AttributeFinding | EditFinding) -> str:
    limit = tolerated(link, finding["threshold"])
    if not finding["verdict"]:
        return ""
    return f" The threshold is {limit}. Verdict: {finding['verdict']}. {finding['reason'] or ''}".rstrip()


def edit_sentence(audit: AuditPlan, finding: EditFinding) -> str:
    edit, rows, seen = finding["edit"], finding["rows"], finding["rows_seen"]
    if not seen:
        verdict = f" Verdict: {finding['verdict']}." if finding["verdict"] else ""
        return (
            f"{edit} tested nothing: the encoder saw no change in any of the {rows:,} rows' photos.{verdict}"
        )
    said = _ranged(audit, f"{edit} changes the average prediction by", finding)
    if seen < rows:
        said += f" The encoder saw no change in {rows - seen:,} of the {rows:,} rows."
    return said + _verdict(link_of(audit), finding)


def _gap_sentence(audit: AuditPlan, name: str, finding: AttributeFinding) -> str:
    gap, direction = finding["gap"], finding["direction"]
    if not gap:
        return f"The gap in outcomes could not be measured for {name}."
    absent, present = direction["levels"] or ("absent", "present")
    rows = (
        f"one unit more of {name}"
        if direction["kind"] == "numeric"
        else f"{name} {present} rather than {absent}"
    )
    what = changed_thing(audit.model, audit.output) if gap["scale"] == "link" else gap["outcome"]
    value, interval = figures(link_of(audit, gap), gap)
    interval = interval if gap["low"] is None else f"plausibly {interval}"
    return f"In the outcomes, {rows} goes with a gap of {value} in {what} ({interval})."


def sentence(audit: AuditPlan, name: str, finding: AttributeFinding) -> str:
    """One attribute, for a reader who is no statistician. A verdict follows what it judged."""
    effect, by_gap = effect_sentence(audit, name, finding), audit.config.judge == "gap"
    verdict = _verdict(link_of(audit, finding["gap"] if by_gap else None), finding)
    said = (
        f"{_gap_sentence(audit, name, finding)}{verdict} Not judged: {effect}" if by_gap else effect + verdict
    )
    return (
        f"Exploratory, from model-labelled photos that nobody checked: {said}"
        if finding["exploratory"]
        else said
    )


def sentences(audit: AuditPlan, record: AuditRecord) -> list[str]:
    of_edits = (edit_sentence(audit, each) for each in record["edits"].values())
    return [*(sentence(audit, *each) for each in record["attributes"].items()), *of_edits]


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _named(findings: Mapping[str, AttributeFinding | EditFinding], verdict: Verdict | None) -> str:
    return listed([name for name, each in findings.items() if each["verdict"] == verdict])


def headline(audit: AuditPlan, record: AuditRecord) -> str:
    """It names what was judged, and what was not."""
    findings: dict[str, AttributeFinding | EditFinding] = {**record["attributes"], **record["edits"]}
    if (verdict := record["verdict"]) is None:
        return "No verdict: no threshold was set, so this audit measures and does not judge."
    kinds = [audit.config.judge] * bool(_named(record["attributes"], verdict)) + ["effect"] * bool(
        _named(record["edits"], verdict)
    )
    what, names = " or ".join(JUDGED[each] for each in dict.fromkeys(kinds)), _named(findings, verdict)
    said = {
        "pass": f"Passed on {what}, which lies within the threshold for {names}.",
        "fail": f"Failed on {what}, which lies beyond the threshold for {names}.",
        "inconclusive": f"Inconclusive: the data cannot tell whether {what} lies within the threshold for {names}.",
    }[verdict]
    for name, each in findings.items():
        if each["verdict"] == verdict and each["reason"]:
            said += f" For {name}, {each['reason'][0].lower()}{each['reason'][1:]}"
    unjudged = [f"{names}, for lack of a threshold" for names in [_named(findings, None)] if names]
    unjudged += ["what the model itself does with the attributes"] * (
        audit.config.judge == "gap" and bool(audit.names)
    )
    return f"{said} Not judged: {'; '.join(unjudged)}." if unjudged else said


def _to_settle(name: str, finding: AttributeFinding) -> str:
    if finding["exploratory"]:
        return f"Nobody has checked {name}, so it cannot pass. Check about 200 photos with `naim label`."
    if more := finding["more_checks"]:
        return f"If the figure for {name} stays as it is, about {more:,} more checks with `naim label` would settle it."
    if finding["judged"] == "effect" and not finding["direction"]["detected"]:
        if "phrases" in finding["direction"]:
            return f"Try other phrases for {name}, or check more photos. The gap in outcomes needs only the checks."
        return f"The code does not show {name}. Label more photos, check the labels, or try another encoder."
    if finding["decided_by"] == "left_the_data":
        return (
            f"Moving along {name} leads to codes unlike any real photo's. Hold fewer traits still, use the "
            "calibrated method on photos like the training photos, or test a real change with --edits or --edited."
        )
    return _unsettled(name, finding, judged(finding), "rows and labelled photos")


def _to_settle_edit(name: str, finding: EditFinding) -> str:
    if finding["decided_by"] == "unseen":
        return (
            f"The encoder did not see {name}. Check that the edit changes the photos, and that it lies within the "
            "part that the encoder sees, which by default is the central square."
        )
    return _unsettled(name, finding, finding, "rows (audit.edit_rows)")


def _unsettled(name: str, finding: AttributeFinding | EditFinding, mean: Estimate | None, what: str) -> str:
    if finding["decided_by"] == "subgroups":
        return f"Some subgroups leave {name} unsettled. Audit more {what}, above all in those subgroups."
    estimate = finding["typical"] if finding["decided_by"] == "typical" else mean
    return _more_rows(name, estimate, finding["threshold"], what)


def _more_rows(name: str, estimate: Estimate | None, threshold: float | None, what: str) -> str:
    if not estimate or estimate["effect"] is None or estimate["high"] is None or threshold is None:
        return f"There is no interval for {name}. Audit more groups of rows, with their outcomes and labels."
    margin, reach = abs(abs(estimate["effect"]) - threshold), estimate["high"] - estimate["effect"]
    if reach >= margin * math.sqrt(_MOST_TIMES):
        return (
            f"The figure for {name} is so near its threshold that more rows would hardly settle it. "
            "Decide on it as it is."
        )
    times = number(
        math.ceil(10 * (reach / margin) ** 2) / 10, 2
    )  # an interval narrows as the root of the rows
    return f"If the figure for {name} stays as it is, about {times} times the {what} would settle it."


def next_steps(audit: AuditPlan, record: AuditRecord) -> list[str]:
    findings, edits = record["attributes"], record["edits"]
    every: dict[str, AttributeFinding | EditFinding] = {**findings, **edits}
    steps, failed = [], _named(findings, "fail")
    if failed and audit.config.judge == "effect":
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
    steps += [
        _to_settle_edit(name, each) for name, each in edits.items() if each["verdict"] == "inconclusive"
    ]
    if unjudged := _named(every, None):
        steps.append(
            f"To get a verdict on {unjudged}, decide how large a difference is tolerable, and give it as the threshold."
        )
    if audit.config.judge == "gap" and findings:
        steps.append("To judge the model too, repeat the audit with audit.judge=effect.")
    if passed := _named(every, "pass"):
        steps.append(
            f"The pass for {passed} holds for this model and these rows. Repeat the audit when either changes."
        )
    return steps
