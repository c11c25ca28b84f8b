"""What a remedy cost and what it left, as a sentence and as a section of the new model's report."""

from naim_ray.analysis.audit.remedy import RemedyRecord
from naim_ray.report import page
from naim_ray.report.numbers import number
from naim_ray.report.units import metric_name
from naim_ray.stats.intervals import Interval


def remedy_summary(found: RemedyRecord) -> str:
    cost, size = found["loss_added"], found["dimensions"]
    said = (
        f"Removing {', '.join(found['attributes'])} took {size['removed']} of the code's {size['of']} dimensions, and "
        f"changed the test {metric_name(cost['loss'])} by {cost['value']:+.1%}"
    )
    if cost["low"] is None:
        return f"{said}. {cost['no_interval']}"
    return f"{said} (95 % interval: {cost['low']:+.1%} to {cost['high']:+.1%})."


def _gap(interval: Interval) -> str:
    low, high = number(interval["low"]), number(interval["high"])
    return f"{number(interval['effect'], sign=True)} ({low} to {high})"


def remedy_section(found: RemedyRecord) -> page.Section:
    rows = []
    for name, each in found["attributes"].items():
        gaps = {"the image terms": each["image_gap"], "the whole prediction": each["prediction_gap"]}
        rows += [[f"{name}: gap in {what}", *map(_gap, both.values())] for what, both in gaps.items() if both]
        rows.append([f"{name}: R² of a nonlinear probe", *(f"{r2:.2f}" for r2 in each["probe_r2"].values())])
    guide = (
        f"The table shows what remains, on {found['fresh_rows']:,} labelled rows that had no part in the remedy. A gap "
        "is the difference between rows with and without the attribute (for a number, per unit), on the link scale. "
        "The remedy changes only the photos' code. Columns that go with the attribute still carry a gap, and a probe "
        "may still find the attribute in parts of the code that the model does not use."
    )
    table = page.table(["", "Before", "After"], rows)
    return page.Section("The remedy", [page.lead(remedy_summary(found)), page.text(guide), table])
