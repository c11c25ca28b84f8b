"""An audit's figures in the user's units: differences under the identity link, and otherwise per cents."""

import math
from collections.abc import Iterable

from naim_ray.analysis.audit.record import AttributeFinding, EditFinding, OutcomeGap
from naim_ray.analysis.audit.system import SystemFacts
from naim_ray.report.numbers import number
from naim_ray.report.units import link_unit, outcome_name, told_apart
from naim_ray.stats.intervals import Estimate

_SMALL = 0.1  # on a log scale, up to here a rise and a fall are about the same per cent


def changed(facts: SystemFacts, gap: OutcomeGap | None = None) -> str:
    """Name what an effect, or else the `gap`, is a change in, such as "price" or "the odds of fraud = yes"."""
    if gap and gap["scale"] != "link":
        return gap["outcome"]
    name = outcome_name(facts.target, facts.classes, facts.output)
    return f"the odds of {name}" if facts.classes else name


def link_of(facts: SystemFacts, gap: OutcomeGap | None = None) -> str:
    """Return the scale of an effect, or else of the `gap`."""
    return "identity" if gap and gap["scale"] != "link" else facts.link


def axis_title(facts: SystemFacts) -> str:
    return link_unit(facts.link, outcome_name(facts.target, facts.classes, facts.output))


def add_users_units(facts: SystemFacts, findings: Iterable[AttributeFinding | EditFinding]) -> None:
    """Give each measured finding its effect as words, such as "+3.1 % in price"."""
    for each in findings:
        if "typical" in each:
            each["in_users_units"] = f"{told_apart(facts.link, [each['effect']])[0]} in {changed(facts)}"


def figures(link: str, estimate: Estimate) -> tuple[str, str]:
    """Return an estimate's value and its interval."""
    value, low, high = told_apart(link, [estimate["effect"], estimate["low"], estimate["high"]])
    return value, "no interval" if estimate["low"] is None else low if low == high else f"{low} to {high}"


def size(link: str, change: float | None) -> str:
    return told_apart(link, [change])[0].lstrip("+")


def tolerated(link: str, threshold: float | None) -> str:
    """Word a threshold. It holds both ways on the link scale, which in per cent is not symmetric."""
    if threshold is None:
        return "–"
    low, high = told_apart(link, [-threshold, threshold])
    return f"±{high[1:]}" if low[1:] == high[1:] else f"{low} to {high}"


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
