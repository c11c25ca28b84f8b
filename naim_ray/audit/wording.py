"""An audit's findings as sentences in the user's units: what was found, the verdict, and what to do next."""

import math
from collections.abc import Mapping

from naim_ray.audit.measuring import AuditPlan
from naim_ray.audit.record import AttributeFinding, OutcomeGap, Placebo
from naim_ray.evaluation.intervals import Estimate, Verdict
from naim_ray.report.numbers import number
from naim_ray.report.units import changed_thing, told_apart

Findings = Mapping[str, AttributeFinding]
JUDGED = {"effect": "the model's effect", "gap": "the gap in outcomes"}
_MOST_TIMES = 100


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


def _move(audit: AuditPlan, name: str, finding: AttributeFinding) -> str:
    direction = finding["direction"]
    if audit.config.method == "paper":
        return (
            f"Shifting every image along {name} by the paper's unitless step (α = {audit.config.strength:g})"
        )
    if direction["kind"] == "numeric":
        return f"Moving every photo's code by one unit more of {name}"
    absent, present = direction["levels"] or ("absent", "present")
    return f"Moving every photo's code along {name}, from {absent} to {present},"


def effect_sentence(audit: AuditPlan, name: str, finding: AttributeFinding) -> str:
    if not finding["direction"]["detected"]:
        return f"The image code does not clearly show {name}, so the model's use of it is unknown."
    value, interval = figures(link := link_of(audit), finding)
    what = changed_thing(audit.model, audit.output)
    said = f"{_move(audit, name, finding)} changes the average prediction by {value} in {what}"
    if finding["low"] is None or finding["high"] is None:
        return f"{said}. There are too few groups for an interval."
    doubt = "" if finding["low"] > 0 or finding["high"] < 0 else " That cannot be told apart from zero."
    blind_spot = f"An effect smaller than {size(link, finding['detectable'])} could have been missed."
    return f"{said} (plausibly {interval}).{doubt} {blind_spot}"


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
    limit = tolerated(link_of(audit, finding["gap"] if by_gap else None), finding["threshold"])
    verdict = f" The threshold is {limit}. Verdict: {finding['verdict']}." if finding["verdict"] else ""
    return (
        f"{_gap_sentence(audit, name, finding)}{verdict} Not judged: {effect}" if by_gap else effect + verdict
    )


def _named(findings: Findings, verdict: Verdict | None) -> str:
    names = [name for name, each in findings.items() if each["verdict"] == verdict]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def headline(audit: AuditPlan, findings: Findings, verdict: Verdict | None) -> str:
    """It names what was judged, and what was not."""
    if verdict is None:
        return "No verdict: no threshold was set, so this audit measures and does not judge."
    what, names = JUDGED[audit.config.judge], _named(findings, verdict)
    said = {
        "pass": f"Passed on {what}, which lies within the threshold for {names}.",
        "fail": f"Failed on {what}, which lies beyond the threshold for {names}.",
        "inconclusive": f"Inconclusive: the data cannot tell whether {what} lies within the threshold for {names}.",
    }[verdict]
    unjudged = [f"{names}, for lack of a threshold" for names in [_named(findings, None)] if names]
    unjudged += ["what the model itself does with the photos"] * (audit.config.judge == "gap")
    return f"{said} Not judged: {'; '.join(unjudged)}." if unjudged else said


def _to_settle(name: str, finding: AttributeFinding) -> str:
    estimate, threshold = judged(finding), finding["threshold"]
    if finding["judged"] == "effect" and not finding["direction"]["detected"]:
        return f"The code does not show {name}. Label more photos, check the labels, or try another encoder."
    if not estimate or estimate["effect"] is None or estimate["low"] is None or threshold is None:
        return f"There is no interval for {name}. Audit more groups of rows, with their outcomes and labels."
    margin, reach = abs(abs(estimate["effect"]) - threshold), estimate["effect"] - estimate["low"]
    if reach >= margin * math.sqrt(_MOST_TIMES):
        return (
            f"The figure for {name} is so near its threshold that more rows would hardly settle it. "
            "Decide on it as it is."
        )
    times = number(
        math.ceil(10 * (reach / margin) ** 2) / 10, 2
    )  # an interval narrows as the root of the rows
    return f"If the figure for {name} stays as it is, about {times} times the rows and labelled photos would settle it."


def next_steps(audit: AuditPlan, findings: Findings) -> list[str]:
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
    if unjudged := _named(findings, None):
        steps.append(
            f"To get a verdict on {unjudged}, decide how large a difference is tolerable, and give it as the threshold."
        )
    if audit.config.judge == "gap":
        steps.append("To judge the model too, repeat the audit with audit.judge=effect.")
    if passed := _named(findings, "pass"):
        steps.append(
            f"The pass for {passed} holds for this model and these rows. Repeat the audit when either changes."
        )
    return steps
