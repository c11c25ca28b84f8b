"""A fitted model as JSON, for `effects.json`, the report and the service."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from naim_ray.additive.inputs import Term
from naim_ray.additive.lookup import MISSING, Axis, LookupTable
from naim_ray.additive.records import Effects, TermRecord
from naim_ray.data.tables.columns import Column


def _axis(axis: Axis, columns: Sequence[Column], density: dict[str, Any]) -> dict[str, Any]:
    if axis.block is not None:
        return {"name": axis.block, "kind": "numeric", "x": axis.points.tolist()}
    column = columns[axis.source]
    if not axis.is_discrete:
        bulk = density.get(column.name, {}).get("bulk")
        return {"name": column.name, "kind": column.kind, "x": axis.points.tolist(), "bulk": bulk}
    cells: list[list[str]] = [[] for _ in range(axis.size + MISSING)]
    for level, cell in zip(column.levels, axis.points, strict=True):
        cells[cell].append(level)
    names = [levels[0] if len(levels) == 1 else f"({len(levels):,} others)" for levels in cells]
    return {"name": column.name, "kind": "categorical", "x": names}


def _cells(values: np.ndarray, margin: np.ndarray | None, which: slice | int) -> dict[str, Any]:
    effect = values[which].T
    if margin is None:
        return {"effect": effect.tolist(), "low": None, "high": None}
    return {
        "effect": effect.tolist(),
        "low": (effect - margin[which].T).tolist(),
        "high": (effect + margin[which].T).tolist(),
    }


def _block(kind: str, own: list[LookupTable], outputs: int, density: dict[str, Any]) -> dict[str, Any]:
    """Of the block's `own` tables, at most one has a level for its absence."""
    level = next((table for table in own if table.values[MISSING].any()), None)
    cells = _cells(level.values, level.margin, MISSING) if level else _cells(np.zeros((1, outputs)), None, 0)
    return {
        "kind": "image" if kind == "images" else kind,
        "missing": {**cells, "count": density["missing"]} if density["missing"] else None,
        "density": {"edges": density["edges"], "counts": density["counts"]},
    }


def _main(table: LookupTable, columns: Sequence[Column], density: dict[str, Any]) -> dict[str, Any]:
    cells = partial(_cells, table.values, table.margin)
    counts = {"counts": density["counts"]}
    return {
        **_axis(table.axes[0], columns, {table.name: density}),
        **cells(slice(MISSING)),
        "missing": {**cells(MISSING), "count": density["missing"]} if density["missing"] else None,
        **(counts if table.axes[0].is_discrete else {"density": {"edges": density["edges"], **counts}}),
    }


def _pair(table: LookupTable, columns: Sequence[Column], density: dict[str, Any]) -> dict[str, Any]:
    values = np.moveaxis(table.values, -1, 0)
    # For each axis: the effect [k][cells of the other axis] where this one is missing.
    missing = values[:, MISSING, :MISSING], values[:, :MISSING, MISSING]
    return {
        "kind": "pair" if table.block is None else "image_pair",
        "axes": [
            {**_axis(axis, columns, density), "missing": edge.tolist() if edge.any() else None}
            for axis, edge in zip(table.axes, missing, strict=True)
        ],
        "effect": values[:, :MISSING, :MISSING].tolist(),
    }


def describe(
    columns: Sequence[Column],
    intercept: np.ndarray,
    terms: Sequence[Term],
    tables: list[LookupTable],
    summary: dict[str, Any],
) -> Effects:
    by_name, described = {table.name: table for table in tables}, []
    for term in terms:
        if len(term.inputs) == 2 and term.name not in by_name:
            body = _block("text_pair", [], len(intercept), summary["density"][term.name])
        elif len(term.inputs) == 2:
            body = _pair(by_name[term.name], columns, summary["density"])
        elif (kind := term.inputs[0].kind) == "column":
            body = _main(by_name[term.name], columns, summary["density"][term.name])
        else:
            own = [table for table in tables if table.name == term.name]
            body = _block(kind, own, len(intercept), summary["density"][term.name])
        fit = summary.get("statistics", {}).get(term.name, {"edf": None, "evidence": None})
        described.append(
            cast(
                TermRecord, {"name": term.name, "importance": summary["importance"][term.name], **fit, **body}
            )
        )
    return {
        "intercept": intercept.tolist(),
        "pruned": summary["pruned"],
        "missable": summary.get("missable", {}),
        "overlap": summary["overlap"],
        "no_bands": summary.get("no_bands"),
        "terms": described,
    }
