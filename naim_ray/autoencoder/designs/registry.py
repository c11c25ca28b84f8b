"""The designs of decoder that this package knows. A new design is one module and one entry in `DESIGNS`."""

from collections.abc import Mapping
from typing import Any

from naim_ray.autoencoder.designs import lean, original, sketch
from naim_ray.autoencoder.designs.design import Design
from naim_ray.errors import InputError

DESIGNS: list[Design] = [
    sketch.Sketch(),
    lean.Lean(),
    original.Original(),
]

STORED_FLAGS = ("original", "lean")
"""The stored recipes of the first three designs have these flags in the place of a "design" entry."""


def design_named(name: str) -> Design:
    for design in DESIGNS:
        if design.name == name:
            return design
    raise InputError(f'There is no decoder design "{name}". A later release of naim-ray may have it.')


def design_of(recipe: Mapping[str, Any]) -> Design:
    """Return the design that a stored recipe names."""
    if "design" in recipe:
        return design_named(recipe["design"])
    flags = {"original": False} | {flag: True for flag in STORED_FLAGS if recipe.get(flag)}
    for design in DESIGNS:
        if design.stored_flags == flags:
            return design
    raise InputError(f"The recipe is damaged: no decoder design has the flags {flags}.")


def all_presets() -> dict[str, dict[str, Any]]:
    """Return the values of every design's presets by their names."""
    return {
        name: {"name": name, "design": design.name, "frame_size": values["size"], **values}
        for design in DESIGNS
        for name, values in design.presets.items()
    }
