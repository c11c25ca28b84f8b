"""How much more data would settle an inconclusive verdict, if the estimate stayed as it is."""

import math

from naim_ray.analysis.audit.record import AttributeFinding
from naim_ray.stats.intervals import Estimate

_MOST_TIMES = 100


def more_checks(finding: AttributeFinding) -> int | None:
    """Return the number of further checks. Only a share of the variance falls as one over their number."""
    gap, threshold = finding["gap"], finding["threshold"]
    judged: Estimate | None = finding
    checked, share = finding["direction"].get("checked"), finding.get("from_directions")
    if finding["judged"] == "gap":
        judged, checked, share = gap, gap and gap.get("checked"), gap and gap.get("from_checks")
    if finding["verdict"] != "inconclusive" or finding["decided_by"] != "mean":
        return None
    if not (judged and checked and share and threshold) or judged["effect"] is None or judged["low"] is None:
        return None
    allowed = ((abs(judged["effect"]) - threshold) / (judged["effect"] - judged["low"])) ** 2 - (1 - share)
    needed = checked * share / allowed if allowed > 0 else math.inf
    return math.ceil(needed - checked) if needed <= finding["direction"]["rows"] else None


def times_the_rows(effect: float, high: float, threshold: float) -> float | None:
    """Return the factor by which the rows must grow, or None if it is hopeless. An interval narrows as its root."""
    margin, half_width = abs(abs(effect) - threshold), high - effect
    if half_width >= margin * math.sqrt(_MOST_TIMES):
        return None
    return math.ceil(10 * (half_width / margin) ** 2) / 10
