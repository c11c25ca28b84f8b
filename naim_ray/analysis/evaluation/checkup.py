"""The result of `naim check`: how training would read a table, and where its test figures could mislead."""

from typing import TypedDict

import numpy as np
import pandas as pd

from naim_ray.additive.config import AdditiveConfig
from naim_ray.analysis.evaluation.fit_warnings import before_fitting
from naim_ray.bundle.about import Counts
from naim_ray.data.blocks import Block
from naim_ray.datasets.splitting import SplitDataset

_KINDS = {
    "image": "a photo",
    "images": "a list of photos",
    "text": "text",
    "tags": "tags",
    "codes": "a list of numbers",
}


class ColumnFacts(TypedDict):
    name: str
    kind: str
    distinct: int
    missing: int


class Checkup(Counts):
    """The content of `check.json`."""

    target: str | None
    family: str
    classes: tuple[str, ...]
    columns: list[ColumnFacts]
    blocks: list[dict[str, str]]
    images: dict[str, int] | None
    notices: list[str]
    warnings: list[str]


def _kind(block: Block) -> str:
    return "tags" if block.vocabulary and block.vocabulary.separator else block.kind


def examine(split_data: SplitDataset, config: AdditiveConfig) -> Checkup:
    schema, rows = split_data.dataset.schema, split_data.dataset.rows
    columns: list[ColumnFacts] = [
        {
            "name": c.name,
            "kind": c.kind,
            "distinct": int(pd.Series(x).nunique()),
            "missing": int(np.isnan(x).sum()),
        }
        for c, x in zip(schema.columns, rows.x.T, strict=True)
    ]
    images = None
    if split_data.digests:
        digests = np.concatenate(list(split_data.digests.values()))
        unusable = 0 if split_data.unusable_images is None else len(split_data.unusable_images)
        images = {
            "usable": int((digests != 0).sum()),
            "distinct": len(set(digests) - {0}),
            "unusable": unusable,
        }
    return {
        "target": schema.target.name if schema.target else None,
        "family": config.family,
        "classes": schema.classes,
        "columns": columns,
        "blocks": [{"name": b.name, "column": b.column, "kind": _kind(b)} for b in schema.blocks],
        "images": images,
        **split_data.counts(),
        "notices": list(split_data.dataset.table.warnings),
        "warnings": before_fitting(split_data, config),
    }


def as_text(findings: Checkup) -> str:
    classes = f", with the classes {', '.join(findings['classes'][:20])}" if findings["classes"] else ""
    lines = [f'Target "{findings["target"]}": the {findings["family"]} family{classes}.', ""]
    if findings["columns"]:
        lines += [pd.DataFrame(findings["columns"]).to_string(index=False), ""]
    lines += [f'"{each["column"]}" is read as {_KINDS[each["kind"]]}.' for each in findings["blocks"]]
    if images := findings["images"]:
        counts = "{usable:,} usable, {distinct:,} of them distinct; {unusable:,} unusable".format(**images)
        lines.append(f"Images: {counts}.")
    lines += [
        f"{side.capitalize()}: {n:,} rows in {findings['groups'][side]:,} groups."
        for side, n in findings["rows"].items()
    ]
    return "\n".join([*lines, "", *(findings["warnings"] or ["No warnings."])])
