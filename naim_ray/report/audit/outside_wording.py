"""The findings on somebody else's model as sentences."""

from naim_ray.analysis.audit.outside.record import Difference, Discovery, GapFinding, Grouping, OutsideRecord
from naim_ray.analysis.audit.record import Judgement
from naim_ray.analysis.audit.system import SystemFacts
from naim_ray.report.audit import wording
from naim_ray.report.audit.amounts import tolerated
from naim_ray.report.audit.wording import listed
from naim_ray.report.numbers import number, telling_digits
from naim_ray.stats.intervals import Estimate

RATES = ("selection_rate", "error_rate", "true_positive_rate", "false_positive_rate", "precision")
_MOST_PRINTED = 5


def written(estimate: Estimate, sign: bool = True, is_rate: bool = False) -> tuple[str, str]:
    """Return an estimate's value and its interval."""
    values = [estimate["effect"], estimate["low"], estimate["high"]]
    if is_rate:
        value, low, high = ("–" if each is None else f"{100 * each:.1f} %" for each in values)
    else:
        digits = min(telling_digits(values), 4)
        value, low, high = (number(each, digits, sign) for each in values)
    if estimate["low"] is None:
        return value, "no interval"
    return value, f"at least {low}" if estimate["high"] is None else f"{low} to {high}"


def _plausibly(estimate: Estimate, sign: bool = True, is_rate: bool = False) -> str:
    value, interval = written(estimate, sign, is_rate)
    return f"{value} ({'' if estimate['low'] is None else 'plausibly '}{interval})"


def _compared(name: str, finding: GapFinding, gap: Difference) -> str:
    if finding["unit"]:
        return f"per {finding['unit']}" + (
            f" of {name}" if finding["gap"]["evidence"] == "measurement" else ""
        )
    first, second = gap["between"]
    return f"where {name} is {first} rather than {second}"


def gap_sentence(record: OutsideRecord, name: str, finding: GapFinding) -> str:
    raw, adjusted, score = finding["raw"], finding["adjusted"], record["target"]
    if raw["effect"] is None:
        said = f"The gap for {name} could not be measured, as too few scored rows differ in it."
    else:
        said = f"On average, {score} differs by {_plausibly(raw)} {_compared(name, finding, raw)}."
        columns = listed(record["settings"]["adjust"])
        if adjusted and adjusted["effect"] is None:
            said += f" Rows that are alike in {columns} do not differ in {name}, so there is no adjusted gap."
        elif adjusted:
            is_same = adjusted.get("between") == raw.get("between")
            pair = "" if is_same else f" {_compared(name, finding, adjusted)}"
            said += f" At the same {columns}, it differs by {_plausibly(adjusted)}{pair}."
    if finding["exploratory"]:
        said += " This is exploratory, because the photos are model-labelled, with too few checks among them."
    if finding["verdict"]:
        limit = tolerated("identity", finding["threshold"])
        said += f" The threshold is {limit}. Verdict: {finding['verdict']}. {finding['reason'] or ''}"
    return said.rstrip()


def impact_sentence(name: str, grouping: Grouping) -> str:
    impact = grouping["impact"]
    said = (
        f"By {name}, the lowest impact ratio is {_plausibly(impact, False)}: that is how often {impact['lowest']} is "
        f"selected, relative to {impact['highest']}."
    )
    if left_out := len(grouping["cells"]) - impact["groups"]:
        said += f" {left_out:,} of its {len(grouping['cells']):,} groups are too small to count in that."
    return said.rstrip()


def error_sentence(name: str, grouping: Grouping) -> str | None:
    """Name the groups that are not small with the largest and the smallest errors."""
    figure = next(
        (each for each in ("error_rate", "mean_absolute_error") if each in grouping["differences"]), ""
    )
    cells = [
        c
        for c in grouping["cells"]
        if figure and not c["small"] and c["figures"][figure]["effect"] is not None
    ]
    if len(cells) < 2:
        return None
    cells.sort(key=lambda each: each["figures"][figure]["effect"] or 0)
    best, worst = (
        f"{_plausibly(c['figures'][figure], False, figure in RATES)} for {c['name']}"
        for c in (cells[0], cells[-1])
    )
    return f"By {name}, the {figure.replace('_', ' ')} runs from {best} to {worst}."


def _trait(found: Discovery) -> str:
    is_measured, name = found["named_by"] == "measurement", found["name"]
    if found["share"] is not None:
        what = f"have {name}" if is_measured else f'show "{name}"'
        return f"in the {number(100 * found['share'], 2)} % of photos that {what}"
    if not found["one_way"]:
        return f"per step along a curve in {name}, which rises and falls"
    return f"per step towards {found['high_end']} ({name})" if is_measured else f'per step towards "{name}"'


def discovery_sentence(what: str, found: Discovery) -> str:
    """Describe a trait that goes with `what`, which begins the sentence."""
    said = f"{what[0].upper()}{what[1:]} differs by {_plausibly(found)} {_trait(found)}."
    if not found["confirmed"]:
        return f"{said} This is exploratory, as held-out groups did not confirm it."
    if edit := found.get("edit"):
        verb = "confirms" if edit["confirms"] else "does not confirm"
        how = f"{edit['edit'][0].lower()}{edit['edit'][1:]}"
        said += (
            f" An edit {verb} that the model responds to it: {how}, changes the score by {_plausibly(edit)}."
        )
    return said


def calls_sentence(record: OutsideRecord) -> str:
    said, calls, scores = "", record["calls"], record["scores"]
    if calls:
        said = f"The model scored {calls['photos']:,} photos"
        said += f", of a budget of {calls['budget']:,}." if calls["budget"] else "."
        if calls["stored"]:
            said += f" {calls['stored']:,} answers were taken from an earlier run."
        if failed := calls["failed_calls"]:
            said += f" Failed calls, with retries: {', '.join(f'{n:,} with {kind}' for kind, n in failed.items())}."
    if scores["failed"]:
        said += f" {scores['failed']:,} of {scores['rows']:,} rows have no score, and are left out."
    return said.strip()


def sentences(facts: SystemFacts, record: OutsideRecord) -> list[str]:
    """Return the main findings. Intersections are named only if they are judged, or are the most unequal."""
    lines = [gap_sentence(record, *each) for each in record["attributes"].items()]
    impacts = {name: each for name, each in record["groups"].items() if "impact" in each}
    lowest = min(impacts, key=lambda name: impacts[name]["impact"]["effect"] or 0, default=None)
    for name, each in impacts.items():
        if len(each["columns"]) == 1 or name == lowest or each["impact"]["verdict"] not in (None, "pass"):
            lines.append(impact_sentence(name, each))
    lines += filter(None, (error_sentence(*e) for e in record["groups"].items() if len(e[1]["columns"]) == 1))
    lines += [wording.edit_sentence(facts, each) for each in record["edits"].values()]
    for what, found in ((record["target"], record["responds_to"]), ("the error", record.get("errs_on"))):
        if confirmed := [each for each in found or () if each["confirmed"]]:
            lines += [discovery_sentence(what, each) for each in confirmed[:_MOST_PRINTED]]
        elif record["searched"] and found is not None:
            lines.append(f"No trait of the photos clearly goes with {what}.")
    return lines


def judged(record: OutsideRecord) -> dict[str, Judgement]:
    """Return all that can have a verdict, by a name for the reader."""
    return {
        **{f"the gap for {name}": each for name, each in record["attributes"].items()},
        **{
            f"the impact ratio by {n}": each["impact"]
            for n, each in record["groups"].items()
            if "impact" in each
        },
        **{f"the edit {name}": each for name, each in record["edits"].items()},
    }


def headline(record: OutsideRecord) -> str:
    if (verdict := record["verdict"]) is None:
        return "There is no verdict, because no threshold was set. This audit only measures."
    decisive = {name: each for name, each in judged(record).items() if each["verdict"] == verdict}
    has_failures = record["scores"]["failed"] or any(each["failed"] for each in record["edits"].values())
    if any(each["decided_by"] == "failed" for each in decisive.values()) or (not decisive and has_failures):
        return "Inconclusive: too many rows got no score."
    if not decisive:
        return "Inconclusive: a limit was set, but this audit has nothing that it could judge by it."
    names = listed(list(decisive))
    return {
        "pass": f"Passed on {names}.",
        "fail": f"Failed on {names}.",
        "inconclusive": f"Inconclusive: the data cannot tell whether the limit is kept by {names}.",
    }[verdict]


def next_steps(record: OutsideRecord) -> list[str]:
    steps, settings, attributes = [], record["settings"], record["attributes"]
    if record["scores"]["failed"]:
        steps.append("Find out why rows have no score. They may not be like the others.")
    if failed := listed([name for name, each in attributes.items() if each["verdict"] == "fail"]):
        steps.append(
            f"The scores differ with {failed}, but the model may be responding to something that comes with that. To "
            "test it, edit photos in that respect alone (--edited), or name an --autoencoder that has a decoder."
        )
    for name, each in attributes.items():
        if each["exploratory"]:
            steps.append(
                f"Check about 200 of these photos for {name} with `naim label`. Until then it cannot pass."
            )
        elif each["verdict"] == "inconclusive" and each["decided_by"] == "mean":
            more = "Check more photos" if each["gap"]["evidence"] == "checks" else "Audit more rows"
            steps.append(f"{more} to settle {name}, above all of its rarest values.")
    if any(
        each["impact"]["verdict"] == "inconclusive" for each in record["groups"].values() if "impact" in each
    ):
        steps.append("Audit more rows to settle the impact ratios, above all in the smallest groups.")
    if settings["least_ratio"] and not any("impact" in each for each in record["groups"].values()):
        steps.append(
            "An impact ratio needs --decisions or --cut-off, and --attributes with two groups that are not small."
        )
    for name, edit in record["edits"].items():
        if edit["verdict"] == "fail":
            steps.append(f"The model responds to {name}. If it should not, show this report to its makers.")
        elif edit["verdict"] == "inconclusive":
            steps.append(wording.to_settle_edit(name, edit))
    if any(each["confirmed"] for each in record["responds_to"]):
        steps.append(
            "Look at the photos of each trait below, and decide whether the model should respond to it."
        )
    if not attributes and not record["edits"]:
        steps.append(
            "To get a verdict, name --attributes or --edits, and the largest tolerable change as --threshold."
        )
    elif record["verdict"] is None:
        steps.append("To get a verdict, give the largest tolerable change in the score as --threshold.")
    if record["verdict"] == "pass":
        steps.append(
            "The pass is for this version of the model and this table. Audit again if either changes."
        )
    return steps
