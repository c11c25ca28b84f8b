"""The report on somebody else's model: the verdict, the system, and the kind of evidence behind each finding."""

from dataclasses import dataclass

import pandas as pd
from markupsafe import Markup

from naim_ray.analysis.audit.outside.record import Discovery, OutsideRecord
from naim_ray.analysis.audit.pixel_edits import Examples
from naim_ray.analysis.audit.system import SystemFacts
from naim_ray.bundle.traits import TraitPictures
from naim_ray.report import page, trait_words
from naim_ray.report.audit import amounts
from naim_ray.report.audit import outside_wording as words
from naim_ray.report.audit.audit_report import LIMIT_OF_EDITS, SHOWS_PHOTOS, table_facts
from naim_ray.report.audit.group_sections import group_sections
from naim_ray.report.audit.sections import before_and_after, edit_section
from naim_ray.report.audit.wording import listed
from naim_ray.report.numbers import number
from naim_ray.report.page import Section
from naim_ray.stats.intervals import Verdict

Illustrations = dict[str, tuple[TraitPictures | None, Examples]]
"""For each trait, photos with and without it, and photos before and after its edit."""
_EVIDENCE = {
    "labels": "observed scores, by the table's labels",
    "measurement": "observed scores, by a measurement of the pixels",
    "checks": "observed scores, by phrases that checks correct",
    "probes": "observed scores, by model-labelled photos (exploratory)",
}
_RULE = (
    "A gap passes if its whole interval lies within the threshold. So does an edit, for both the mean change and the "
    "typical size of a row's change, over all rows and in each subgroup. An impact ratio passes if its whole interval "
    "lies above the least ratio. A figure fails if its interval lies wholly beyond its limit, and is otherwise "
    "inconclusive. The worst verdict decides. Traits have no part in it."
)
_LIMITS = {
    "attributes": "A gap shows that scores differ between rows. It does not show that the model responds to the "
    "attribute itself, nor that the difference is unjustified.",
    "edits": LIMIT_OF_EDITS,
    "searched": "A trait that goes with the scores may only come along with their cause, unless an edit confirms it. "
    "The search sees only what its own encoder sees, so finding nothing is no pass.",
}
_SEARCH = (
    "Traits were sought in {rows:,} rows{adjusted}, and tested on groups that had no part in choosing them. A step is "
    "one standard deviation of a trait. Names in quotation marks are model-labelled, so trust the photos before them."
)


def _verdicts(record: OutsideRecord) -> list[Markup]:
    def line(
        name: str, verdict: Verdict | None, figure: tuple[str, str], limit: str, evidence: str
    ) -> list[object]:
        return [name, page.verdict(verdict, verdict or "not judged"), page.noted(*figure), limit, evidence]

    lines, kind = [], "Adjusted gap" if record["settings"]["adjust"] else "Gap"
    for name, gap in record["attributes"].items():
        limit, evidence = amounts.tolerated("identity", gap["threshold"]), _EVIDENCE[gap["gap"]["evidence"]]
        lines.append(line(f"{kind}: {name}", gap["verdict"], words.written(gap["gap"]), limit, evidence))
    for name, impact in ((n, each["impact"]) for n, each in record["groups"].items() if "impact" in each):
        limit = f"at least {impact['threshold']:g}" if impact["threshold"] else "–"
        lines.append(
            line(
                f"Impact ratio: {name}",
                impact["verdict"],
                words.written(impact, False),
                limit,
                "observed decisions",
            )
        )
    for name, edit in record["edits"].items():
        limit = amounts.tolerated("identity", edit["threshold"])
        evidence = f"paired {'generated pictures' if 'shown' in edit else 'edits'}, scored by the model"
        lines.append(line(f"Edit: {name}", edit["verdict"], words.written(edit), limit, evidence))
    return [page.table(["Finding", "Verdict", "Figure", "Limit", "Evidence"], lines)] if lines else []


def _scope(record: OutsideRecord) -> Section:
    settings = record["settings"]
    facts = {"System": record["system"], "Version": record["model"]}
    facts |= table_facts(record)
    facts["Scores"] = f'the column "{settings["scores"]}"' if settings["scores"] else record["target"]
    if calls := words.calls_sentence(record):
        facts["Calls" if record["calls"] else "Missing"] = calls
    if outcome := record["outcome"]:
        facts["Outcome"] = outcome["column"] + (f" is {outcome['positive']}" if outcome["positive"] else "")
    if settings["decisions"] or settings["cut_off"] is not None:
        facts["Selected"] = settings["decisions"] or f"a score of {settings['cut_off']:g} or more"
    facts["Intervals"] = (
        "They allow for related rows and for copies of a photo. Those of the gaps and edits hold together with "
        f"{100 * settings['confidence']:g} % confidence, and so do those of the lowest impact ratios."
    )
    facts["Rule"] = _RULE
    made = record["created"][:16].replace("T", " ")
    facts["Made"] = f"{made} UTC, by naim-ray {record['naim_ray']} with the seed {record['seed']}"
    return Section("What was audited, and how", [page.facts(facts)])


def _trait(facts: SystemFacts, what: str, found: Discovery, shown: Illustrations) -> list[Markup]:
    blocks = [page.heading(found["name"]), page.text(words.discovery_sentence(what, found))]
    (pictures, examples), is_measured = shown[found["name"]], found["named_by"] == "measurement"
    if pictures:
        captions = found["high_end"] or found["name"], (is_measured and found["low_end"]) or "less so"
        guide = trait_words.PAIRS + ("" if is_measured else trait_words.OUTLINE)
        blocks.append(page.pairs(pictures["present"], pictures["absent"], guide, captions))
    if edit := found.get("edit"):
        unit = "of the way from absent to present" if found["share"] is not None else "steps"
        amount = number(edit["moved"], 2, True)
        moved = f"The edit was made in {edit['rows']:,} photos. It moves the trait by {amount} {unit}."
        blocks += [page.text(moved), *before_and_after(facts, examples)]
    return blocks


@dataclass(frozen=True, repr=False)
class OutsideAudit(page.Displayed):
    """A finished audit of somebody else's model. It prints its findings, and a notebook shows its report."""

    facts: SystemFacts
    record: OutsideRecord
    """The content of `audit.json`."""
    examples: dict[str, Examples]
    illustrations: list[Illustrations]
    """The pictures of the traits that go with the scores, and then of those that go with the errors."""
    warnings: list[str]

    @property
    def verdict(self) -> Verdict | None:
        """The worst verdict of all: "pass", "fail" or "inconclusive". It is None if no limit was set."""
        return self.record["verdict"]

    @property
    def findings(self) -> pd.DataFrame:
        """A data frame with a row for each attribute's gap and each edit, in the scores' units."""
        lines = {
            name: {**each, **each["gap"], "raw": each["raw"]["effect"]}
            for name, each in self.record["attributes"].items()
        }
        lines |= {
            name: {**each, "typical": each["typical"]["effect"]}
            for name, each in self.record["edits"].items()
        }
        columns = ["effect", "low", "high", "threshold", "verdict", "raw", "typical"]
        return pd.DataFrame.from_dict(lines, "index").reindex(columns=columns).rename_axis("name")

    @property
    def groups(self) -> pd.DataFrame:
        """A data frame with a row for each group and intersection, and a column for each figure and interval end."""
        ends = {"effect": "", "low": "_low", "high": "_high"}
        lines = [
            {"by": by, "group": cell["name"], "rows": cell["rows"], "small": cell["small"]}
            | {
                name + end: each.get(key)
                for name, each in cell["figures"].items()
                for key, end in ends.items()
            }
            for by, grouping in self.record["groups"].items()
            for cell in grouping["cells"]
        ]
        return pd.DataFrame(lines, columns=None if lines else ["by", "group"]).set_index(["by", "group"])

    @property
    def responds_to(self) -> pd.DataFrame:
        """A data frame of the traits that go with the scores, the confirmed and strongest first."""
        return _as_frame(self.record["responds_to"])

    @property
    def errs_on(self) -> pd.DataFrame:
        """A data frame of the traits that go with the size of the errors. It needs the true outcomes."""
        return _as_frame(self.record.get("errs_on", []))

    def __repr__(self) -> str:
        lines = [*words.sentences(self.facts, self.record), words.calls_sentence(self.record)]
        return "\n".join(filter(None, [*lines, words.headline(self.record)]))

    def _searches(self) -> list[Section]:
        record, sections = self.record, []
        adjust, outcome = record["settings"]["adjust"], record["outcome"]
        guide = _SEARCH.format(
            rows=record["searched"], adjusted=f", at the same {listed(adjust)}" if adjust else ""
        )
        searches = [("What the scores go with", record["target"], record["responds_to"], guide)]
        if outcome:
            guide = f"A row's error is {outcome['error']}. Its mean is {number(outcome['mean_error'])}."
            searches.append(("Where the model errs", "the error", record["errs_on"], guide))
        for (title, what, found, guide), shown in zip(searches, self.illustrations, strict=False):
            blocks = [block for each in found for block in _trait(self.facts, what, each, shown)]
            none = page.text(f"No trait of the photos clearly goes with {what}.")
            sections.append(Section(title, [page.text(guide), *(blocks or [none])]))
        return sections

    def page(self) -> page.Page:
        facts, record = self.facts, self.record
        scope = f"This audit examined {record['system']}, on {record['data']['rows']:,} rows."
        summary = [
            page.verdict(self.verdict, words.headline(record), "p"),
            page.lead_list(scope, words.sentences(facts, record)),
            *_verdicts(record),
        ]
        sections = [
            Section("Findings", summary),
            *page.warnings_section(self.warnings),
            Section("What to do next", [page.bullets(words.next_steps(record))]),
            _scope(record),
            *group_sections(record),
            *(edit_section(facts, name, each, self.examples[name]) for name, each in record["edits"].items()),
            *self._searches(),
        ]
        limits = [
            "These figures describe this version of the model on these rows.",
            *(text for key, text in _LIMITS.items() if record.get(key)),
        ]
        sections.append(Section("What this audit cannot say", [page.bullets(limits)]))
        subtitle = f"Version {record['model']} · {record['data']['rows']:,} rows · {record['created'][:10]}"
        return page.Page(
            f"Audit of {record['system'].partition(' (')[0]}", subtitle, sections, if_photos=SHOWS_PHOTOS
        )


def _as_frame(found: list[Discovery]) -> pd.DataFrame:
    lines = [
        {**each, "edit_confirms": each["edit"]["confirms"] if "edit" in each else None} for each in found
    ]
    return pd.DataFrame(
        lines, columns=["name", "effect", "low", "high", "confirmed", "share", "edit_confirms"]
    )
