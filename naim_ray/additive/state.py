"""Write a fitted model as JSON and named arrays, and read every version of that format."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from naim_ray.additive.block_terms import BlockTerm
from naim_ray.additive.config import IMAGE, AdditiveConfig
from naim_ray.additive.conformal import Calibration
from naim_ray.additive.drift import Drift
from naim_ray.additive.lookup import Axis, LookupTable
from naim_ray.additive.text_pairs import TextPair
from naim_ray.data.tables.columns import Column
from naim_ray.errors import InputError

VERSION = 3
Arrays = dict[str, np.ndarray]


def _write_table(table: LookupTable, arrays: Arrays, prefix: str) -> dict[str, Any]:
    arrays[f"{prefix}.values"] = table.values
    arrays |= {f"{prefix}.axis.{j}": axis.points for j, axis in enumerate(table.axes)}
    extras = {"margin": table.margin, "doubt": table.doubt}
    arrays |= {f"{prefix}.{name}": each for name, each in extras.items() if each is not None}
    axes = table.axes
    return {"name": table.name, "sources": [a.source for a in axes], "blocks": [a.block for a in axes]}


def _write_part(part: TextPair | Calibration, arrays: Arrays, prefix: str) -> dict[str, Any]:
    """Add the array fields of `part` to `arrays`, and return its other fields as a record."""
    arrays |= {f"{prefix}.{name}": each for name, each in vars(part).items() if isinstance(each, np.ndarray)}
    return {name: each for name, each in vars(part).items() if not isinstance(each, np.ndarray)}


def _read_part(record: dict[str, Any], arrays: Arrays, prefix: str) -> dict[str, Any]:
    """Return the fields that `_write_part` stored."""
    own = (name for name in arrays if name.startswith(f"{prefix}."))
    return record | {name.removeprefix(f"{prefix}."): arrays[name] for name in own}


def _write_calibration(calibration: Calibration, arrays: Arrays, prefix: str) -> dict[str, Any]:
    record = _write_part(calibration, arrays, prefix)
    for name in ("noise", "doubt"):
        tables = enumerate(getattr(calibration, name))
        record[name] = [_write_table(table, arrays, f"{name}.{i}") for i, table in tables]
    record["drift"] = asdict(calibration.drift) if calibration.drift else None
    record["quiet"] = _write_calibration(calibration.quiet, arrays, "quiet") if calibration.quiet else None
    return record


def write(fields: dict[str, Any]) -> tuple[dict[str, Any], Arrays]:
    """Return the JSON record and the arrays that store the `fields` of an `AdditiveModel`."""
    arrays = {"intercept": fields["intercept"]}
    for i, block in enumerate(fields["blocks"].values()):
        arrays[f"block.{i}.directions"] = block.directions
        arrays |= {f"block.{i}.layer.{j}": layer for j, layer in enumerate(block.layers)}
    state = {
        "version": VERSION,
        "columns": [column.model_dump(mode="json") for column in fields["columns"]],
        "config": fields["config"].model_dump(mode="json"),
        "tables": [_write_table(table, arrays, f"table.{i}") for i, table in enumerate(fields["tables"])],
        "text_pairs": [
            _write_part(pair, arrays, f"text_pair.{i}") for i, pair in enumerate(fields.get("text_pairs", ()))
        ],
        "blocks": [{"name": n, "kind": b.kind, "layers": len(b.layers)} for n, b in fields["blocks"].items()],
        "mean_factor": fields["mean_factor"],
        "summary": fields["summary"],
    }
    if parameters := fields["family_parameters"]:
        state["family_parameters"] = parameters
    if calibration := fields.get("calibration"):
        state["calibration"] = _write_calibration(calibration, arrays, "calibration")
    return state, {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def _read_table(record: dict[str, Any], arrays: Arrays, prefix: str) -> LookupTable:
    sources = record["sources"]
    axes = zip(sources, record.get("blocks", [None] * len(sources)), strict=True)
    return LookupTable(
        record["name"],
        tuple(Axis(source, arrays[f"{prefix}.axis.{j}"], block) for j, (source, block) in enumerate(axes)),
        arrays[f"{prefix}.values"],
        arrays.get(f"{prefix}.margin"),
        arrays.get(f"{prefix}.doubt"),
    )


def _read_calibration(record: dict[str, Any], arrays: Arrays, prefix: str) -> Calibration:
    """Read a calibration. Version 2 has no `doubt`, `drift` or `quiet`."""
    fields = _read_part(record, arrays, prefix)
    for name in ("noise", "doubt"):
        fields[name] = [
            _read_table(table, arrays, f"{name}.{i}") for i, table in enumerate(record.get(name, ()))
        ]
    fields["drift"] = Drift(**record["drift"]) if record.get("drift") else None
    fields["quiet"] = _read_calibration(record["quiet"], arrays, "quiet") if record.get("quiet") else None
    return Calibration(**fields)


def _read_block(arrays: Arrays, prefix: str, layers: int) -> BlockTerm:
    return BlockTerm([arrays[f"{prefix}.layer.{j}"] for j in range(layers)], arrays[f"{prefix}.directions"])


def _from_first_version(fields: dict[str, Any]) -> dict[str, Any]:
    """Convert the fields of version 1, which had one optional `image` with scores numbered after the columns."""
    count, image = len(fields["columns"]), fields.pop("image")

    def renumbered(axis: Axis) -> Axis:
        return Axis(axis.source - count, axis.points, IMAGE) if axis.source >= count else axis

    tables = [replace(table, axes=tuple(map(renumbered, table.axes))) for table in fields["tables"]]
    return fields | {"tables": tables, "blocks": {IMAGE: image} if image else {}}


def read(state: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """Return the fields of the `AdditiveModel` that `write` stored, in this version or an earlier one."""
    if state["version"] > VERSION:
        raise InputError(
            f"The additive model has format {state['version']}, and this release reads up to {VERSION}. "
            "Upgrade naim-ray."
        )
    fields = {
        "columns": [Column.parse(column) for column in state["columns"]],
        "config": AdditiveConfig.parse(state["config"]),
        "intercept": arrays["intercept"],
        "tables": [_read_table(table, arrays, f"table.{i}") for i, table in enumerate(state["tables"])],
        "mean_factor": state["mean_factor"],
        "summary": state["summary"],
        "family_parameters": state.get("family_parameters", {}),
    }
    if state["version"] == 1:
        layers = state["image_layers"]
        image = _read_block(arrays, "image", layers) if layers else None
        return _from_first_version(fields | {"image": image})
    blocks = {
        block["name"]: replace(_read_block(arrays, f"block.{i}", block["layers"]), kind=block["kind"])
        for i, block in enumerate(state["blocks"])
    }
    pairs = (_read_part(each, arrays, f"text_pair.{i}") for i, each in enumerate(state.get("text_pairs", ())))
    if record := state.get("calibration"):
        fields["calibration"] = _read_calibration(record, arrays, "calibration")
    return fields | {"blocks": blocks, "text_pairs": tuple(TextPair(**each) for each in pairs)}
