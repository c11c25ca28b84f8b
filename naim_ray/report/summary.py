"""A fitted model on one screen: each term's size, flexibility, evidence, and its lowest and highest effect."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from naim_ray.additive.records import TermRecord
from naim_ray.bundle.model import Model
from naim_ray.fitting.terms import describe
from naim_ray.report.numbers import number, shown_cells
from naim_ray.report.pruned import left_out
from naim_ray.report.scales import Scale
from naim_ray.report.units import metric_name

_STRENGTHS = {10: "very strong", 6: "strong", 2: "positive", -np.inf: "weak"}  # Kass and Raftery's (1995)
_LINE = 120  # characters
_ENDS = {"lowest": np.argmin, "highest": np.argmax}
_GUIDE = (
    "edf: effective degrees of freedom; a straight line has 1. evidence: twice the log Bayes factor against the model "
    "without the term, given the others. The word beside it allows for the choice among all the columns. "
    "Ranges are 95 % intervals."
)


def _extremes(term: TermRecord, scale: Scale) -> dict[str, Any]:
    """Return a column's lowest and highest effect outside any thin tail, for the class that it moves most."""
    effect, (places, labels) = np.array(term["effect"]), shown_cells(term)
    scale = max(
        map(scale.of_class, range(scale.outputs)), key=lambda each: float(np.ptp(each(effect[:, places])))
    )
    found: dict[str, Any] = {"class": scale.classes[scale.output]} if scale.outputs > 1 else {}
    for end, pick in _ENDS.items():
        at = places[pick(scale(effect[:, places]))]
        band = (
            scale.with_end(effect[:, at], np.array(each)[:, at])
            for each in (term["low"], term["high"])
            if each
        )
        low, high = [float(scale(each)) for each in band] or [np.nan] * 2
        found |= {
            f"{end}_at": labels[at],
            end: float(scale(effect[:, at])),
            f"{end}_low": low,
            f"{end}_high": high,
        }
    return found


@dataclass(frozen=True)
class Summary:
    """A table of the model's terms, which prints as text and shows as HTML in a notebook."""

    model: Model

    @cached_property
    def terms(self) -> pd.DataFrame:
        """A row for each term. `lowest`, `highest` and their intervals are in the units of the term's chart."""
        scale, described = Scale.of(self.model), describe(self.model.additive)["terms"]
        first = ["name", "kind", "importance", "edf", "evidence"]
        records = [
            {key: term.get(key) for key in first} | (_extremes(term, scale) if term.get("x") else {})
            for term in described
        ]
        frame = pd.DataFrame(records or None, columns=None if records else first).set_index("name")
        return frame.rename_axis("term").sort_values("importance", ascending=False, kind="stable")

    def _table(self) -> pd.DataFrame:
        scale, selection_penalty = Scale.of(self.model), 2 * np.log(max(len(self.model.additive.columns), 1))

        def end(term: pd.Series, name: str) -> str:
            if pd.isna(term.get(name)):
                return ""
            low, high = (scale.words(term[f"{name}_{side}"]) for side in ("low", "high"))
            interval = f" ({low} to {high})" if pd.notna(term[f"{name}_low"]) else ""
            return f"{term[f'{name}_at']}: {scale.words(term[name])}{interval}"

        def evidence(value: float) -> str:
            strength = (word for bar, word in _STRENGTHS.items() if value - selection_penalty >= bar)
            return "–" if pd.isna(value) else f"{number(value)}, {next(strength)}"

        lines = [
            {
                "importance": f"{term['importance']:.1%}",
                "edf": "–" if pd.isna(term["edf"]) else f"{term['edf']:.1f}",
            }
            | {"evidence": evidence(term["evidence"])}
            | ({"class": term["class"] if pd.notna(term["class"]) else ""} if "class" in term else {})
            | {name: end(term, name) for name in _ENDS}
            for _, term in self.terms.iterrows()
        ]
        return pd.DataFrame(lines, self.terms.index.rename(None))

    def _above(self) -> list[str]:
        model, additive = self.model, self.model.additive
        lines = [f"{model.target}: the {additive.family.name} family, with the {additive.link_name} link."]
        if metrics := model.about.get("metrics"):
            loss = number(metrics["test"][metrics["metric"]], 4)
            lines.append(
                f"On {metrics['rows']['test']:,} test rows, the {metric_name(metrics['metric'])} is {loss}."
            )
        elif held := additive.summary.get("validation"):
            lines.append(
                f"On {held['rows']:,} validation rows, it removes {held['removed']:.1%} of a constant's loss."
            )
        return [*lines, Scale.of(model).baseline]

    def _below(self) -> list[str]:
        about, lines = self.model.about, [_GUIDE, *left_out(self.model)]
        lines += [f"Edited {each['edit']['term']}: {each['reason']}" for each in about.get("edits", [])]
        return lines + [f"Warning: {each}" for each in about.get("warnings", [])]

    def __repr__(self) -> str:
        table = self._table().to_string(justify="left") if len(self.terms) else "No terms."
        below = (textwrap.fill(each, _LINE) for each in self._below())
        return "\n".join([*self._above(), "", *map(str.rstrip, table.splitlines()), "", *below])

    def _repr_html_(self) -> str:
        from naim_ray.report import page

        table = self._table().reset_index(names="term")
        body = page.table(list(table), table.to_numpy().tolist())
        return "".join([*map(page.text, self._above()), body, *map(page.note, self._below())])
