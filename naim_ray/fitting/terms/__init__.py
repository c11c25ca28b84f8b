"""The kinds of term. Each module holds one kind's basis, prior, stored form, description and choice of chart."""

from collections.abc import Mapping
from typing import Any, cast

from naim_ray.additive.inputs import Term
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.records import Effects, TermRecord
from naim_ray.fitting.terms.base import BasisTerm, ChartForm
from naim_ray.fitting.terms.code_pairs import CodesByLevel
from naim_ray.fitting.terms.codes import Linear
from naim_ray.fitting.terms.columns import Main
from naim_ray.fitting.terms.location import Location
from naim_ray.fitting.terms.pairs import Pair
from naim_ray.fitting.terms.texts import Words

KINDS: dict[str, type[BasisTerm]] = {
    each.kind: each for each in (Main, Pair, Location, Linear, Words, CodesByLevel)
}
"""Where two kinds recognise the same fitted term, the later one describes it."""


def recognised(model: AdditiveModel, term: Term) -> type[BasisTerm]:
    """Return the kind of a fitted model's term."""
    return next(each for each in reversed(KINDS.values()) if each.recognises(model, term))


def describe(model: AdditiveModel) -> Effects:
    """Return every term's table, band, data density and importance, as `effects.json` holds them."""
    summary, records = model.summary, []
    for term in model.terms:
        record = {"name": term.name, "importance": summary["importance"][term.name]}
        record |= summary.get("statistics", {}).get(term.name, {"edf": None, "evidence": None})
        records.append(cast(TermRecord, record | recognised(model, term).describe(model, term)))
    return {
        "intercept": model.intercept.tolist(),
        "pruned": summary["pruned"],
        "missable": summary.get("missable", {}),
        "overlap": summary["overlap"],
        "no_bands": summary.get("no_bands"),
        "terms": records,
    }


def kind_of(record: Mapping[str, Any]) -> type[BasisTerm]:
    """Return the kind of term that wrote an entry of `effects.json`."""
    return next(each for each in KINDS.values() if record["kind"] in each.charts)


def chart_form(record: Mapping[str, Any]) -> ChartForm:
    return kind_of(record).charts[record["kind"]]
