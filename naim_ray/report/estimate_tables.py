"""Estimates as the regression table of a paper: in text, in LaTeX and as a data frame."""

import math
import textwrap
from dataclasses import dataclass

import pandas as pd

from naim_ray.analysis.estimates.record import Effect, EstimatesRecord, Stage
from naim_ray.data.tables.writers import write_table
from naim_ray.io import manifest, storage
from naim_ray.report.numbers import p_value
from naim_ray.report.trait_words import listed
from naim_ray.report.units import short_change

JSON, CSV, LATEX, TEXT, RESIDUALS = FILES = (
    "estimates.json",
    "estimates.csv",
    "estimates.tex",
    "estimates.txt",
    "residuals.parquet",
)
_KIND, _VERSION, _LINE, _MOST_NAMED = "estimates", 1, 100, 12
_TITLES = {"none": "No controls", "columns": "With the columns", "photos": "With the photos too"}
_IN_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {
        "<": "$<$",
        ">": "$>$",
        "−": "$-$",
        "“": "``",
        "”": "''",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "\n": " ",
        "\r": " ",
    }
)
_NO_CAUSE = (
    "An estimate is a cause only if the controls hold everything that drives both the variable and the outcome, and "
    "nothing that the variable itself changes."
)


def _figures(effect: Effect, decimals: int) -> list[str]:
    value, se, low, high = (
        f"{each:z,.{decimals}f}".replace("-", "−")
        for each in (effect["value"], effect["se"], effect["low"], effect["high"])
    )
    p = p_value(effect["p"])
    return [value, f"({se})", f"[{low}, {high}]", f"p {p[0]} {p[1:]}" if p.startswith("<") else f"p = {p}"]


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return listed(names if more <= 0 else [*names[:_MOST_NAMED], f"{more:,} more"])


def _outcome(record: EstimatesRecord) -> str:
    odds = record["odds_of"]
    return f"the odds of {record['target']} = {odds}" if odds else record["target"]


def _errors(record: EstimatesRecord) -> str:
    kinds = {stage["errors"] for stage in record["stages"]}
    if not record["clustered_by"]:
        return "Classical standard errors" if "classical" in kinds else "Robust standard errors (HC1)"
    how = "CR1, and a jackknife beside learned controls" if "jackknife" in kinds else "CR1"
    return f"Standard errors, clustered by {record['clustered_by']} ({how}),"


def _notes(record: EstimatesRecord) -> list[str]:
    scale = {"identity": "", "log": "the logarithm of ", "logit": "the logarithm of "}[record["link"]]
    notes = [
        f"Effects are on {scale}{_outcome(record)} ({record['family'].replace('_', ' ')} family).",
        f"{_errors(record)} are in parentheses, and {100 * record['confidence']:g} % intervals in brackets.",
    ]
    for stage in (each for each in record["stages"] if each["controls"]):
        if stage["name"] == "columns":
            notes.append(f"The columns are {_some(stage['controls'])}.")
        else:
            notes.append(f"The photos enter through {_some([f'“{each}”' for each in stage['controls']])}.")
    if record["folds"]:
        notes.append(f"Flexible controls are partialled out by cross-fitting, in {record['folds']} folds.")
    return notes


def _sensitivity(name: str, stages: list[Stage]) -> str:
    effect = stages[-1]["effects"][name]
    if effect["low"] <= 0 <= effect["high"]:
        return "The interval includes no effect at all."
    sentence = (
        f"A confounder that nobody saw would have to explain {effect['robustness']:.1%} of the remaining variance of "
        f"both {name} and the outcome to bring this to 0, and {effect['robustness_of_interval']:.1%} for the interval "
        "to reach 0."
    )
    if len(stages) < 2:
        return sentence
    of_variable = max(1 - effect["left"] / stages[-2]["effects"][name]["left"], 0)
    of_outcome, what = 1 - stages[-1]["noise"] / stages[-2]["noise"], stages[-1]["name"]
    also = (
        f" and {of_outcome:.1%} of the outcome's"
        if of_outcome > 0 and stages[-1]["log_likelihood"] is None
        else ""
    )
    return f"{sentence} For comparison, the {what} explain {of_variable:.1%} of the variable's{also}."


def _findings(record: EstimatesRecord) -> list[str]:
    sentences, start = [], "With all controls" if len(record["stages"]) > 1 else "With no controls"
    for name, effect in record["effects"].items():
        value, low, high = (
            short_change(record["link"], each) for each in (effect["value"], effect["low"], effect["high"])
        )
        finding = (
            f"{name} ({record['units'][name]}) goes with {value} in {_outcome(record)} ({low} to {high})."
        )
        sentences.append(f"{start}, {finding} {_sensitivity(name, record['stages'])}")
    return [*sentences, _NO_CAUSE]


@dataclass(frozen=True, repr=False)
class Estimates:
    """The effects of named variables under more and more controls. It prints as a regression table."""

    record: EstimatesRecord
    """The content of `estimates.json`."""
    residuals: pd.DataFrame
    """What all controls leave of the outcome and of each variable, by row. Their regression gives the estimates."""

    @property
    def effects(self) -> pd.DataFrame:
        """A data frame with each effect's `value`, `se`, `low`, `high` and `p` under all controls."""
        return pd.DataFrame.from_dict(self.record["effects"], "index").rename_axis("effect")

    @property
    def table(self) -> pd.DataFrame:
        """A data frame with those figures for each effect under each set of `controls`: none, columns and photos."""
        record = self.record
        lines = [
            {"effect": name, "controls": stage["name"], **stage["effects"][name], "unit": unit}
            for name, unit in record["units"].items()
            for stage in record["stages"]
        ]
        return pd.DataFrame(lines).assign(rows=record["rows"], clusters=record["clusters"])

    def _parts(self) -> list[list[list[str]]]:
        """Return the table's header, body and footer, each as lines of cells."""
        record, stages = self.record, self.record["stages"]
        body: list[list[str]] = []
        for name, unit in record["units"].items():
            labels = [name, "" if unit == "one unit more" else f"  {unit}", "", ""]
            effects = [each["effects"][name] for each in stages]
            # All of an effect's figures end at the second digit of its smallest standard error.
            decimals = max(1 - math.floor(math.log10(min(each["se"] for each in effects) or 1)), 0)
            body += map(list, zip(labels, *(_figures(each, decimals) for each in effects), strict=True))
        footer = [
            [f"Fixed effects: {name} ({levels:,})", "no", *["yes"] * (len(stages) - 1)]
            for name, levels in record["fixed"].items()
        ]
        counts = {"Rows": record["rows"], "Clusters": record["clusters"]}
        footer += [[label, *[f"{count:,}"] * len(stages)] for label, count in counts.items() if count]
        if stages[0]["log_likelihood"] is not None:
            footer.append(
                ["Log likelihood", *(f"{each['log_likelihood']:,.2f}".replace("-", "−") for each in stages)]
            )
        return [[["", *(_TITLES[each["name"]] for each in stages)]], body, footer]

    def latex(self) -> str:
        """Return the table as LaTeX, which needs the package booktabs."""
        parts = (
            "".join(" & ".join(cell.translate(_IN_LATEX) for cell in line) + " \\\\\n" for line in part)
            for part in self._parts()
        )
        caption, notes = (
            each.translate(_IN_LATEX)
            for each in (f"Effects on {self.record['target']}", " ".join(_notes(self.record)))
        )
        return (
            f"\\begin{{table}}[htbp]\n\\centering\n\\caption{{{caption}}}\n"
            f"\\begin{{tabular}}{{l{'c' * len(self.record['stages'])}}}\n\\toprule\n"
            + "\\midrule\n".join(parts)
            + "\\bottomrule\n\\end{tabular}\n\n\\smallskip\n"
            f"\\parbox{{0.9\\linewidth}}{{\\footnotesize {notes}}}\n\\end{{table}}\n"
        )

    def __repr__(self) -> str:
        parts = self._parts()
        widths = [
            max(map(len, column)) for column in zip(*(line for part in parts for line in part), strict=True)
        ]
        rule, lines = "-" * (sum(widths) + 3 * (len(widths) - 1)), []
        for part in parts:
            for label, *cells in part:
                lines.append("   ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
            lines.append(rule)
        paragraphs = (
            textwrap.fill(each, _LINE) for each in (" ".join(_notes(self.record)), *_findings(self.record))
        )
        return "\n".join(lines) + "\n" + "\n\n".join(paragraphs)

    def save(self, folder: storage.PathLike) -> None:
        """Write `estimates.json`, the table as `estimates.csv`, `.tex` and `.txt`, and `residuals.parquet`."""
        manifest.write_record(storage.join(folder, JSON), _KIND, _VERSION, self.record)
        write_table(storage.join(folder, CSV), [self.table])
        write_table(storage.join(folder, RESIDUALS), [self.residuals.reset_index(allow_duplicates=True)])
        for name, text in ((LATEX, self.latex()), (TEXT, f"{self!r}\n")):
            storage.write_bytes(storage.join(folder, name), text.encode())
