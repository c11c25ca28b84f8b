"""Reads the two columns of `data.location` as latitude and longitude."""

import re

import numpy as np

from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError

LOCATION = "location"
"""The name of the term."""
_LONGITUDE = re.compile(r"(?i)(^|[\W_])(lon|lng|long|longitude)($|[\W_])")
_LIMITS = {"latitude": (-90, 90), "longitude": (-180, 360)}


def coordinates(table: Table) -> list[Column]:
    """Return the columns of the table's location, or none. Refuse any that cannot hold degrees."""
    names = list(map(table.find, table.config.location))
    if names and _LONGITUDE.search(names[0]) and not _LONGITUDE.search(names[1]):
        raise InputError(f"Give the latitude first: --location {names[1]},{names[0]}.")
    for cells, (role, (low, high)) in zip(map(table.cells, names), _LIMITS.items(), strict=False):
        if np.isnan(degrees := cells.numbers()).all():
            raise InputError(f'{table.label}: the {role} "{cells.name}" is empty in every row.')
        cells.refuse(
            (degrees < low) | (degrees > high),
            f"but a {role} lies between {low} and {high} degrees. Give the latitude first, and no projected grid.",
        )
    pairs = zip(names, _LIMITS, strict=False)
    return [Column.parse({"name": name, "kind": "numeric", "coordinate": role}) for name, role in pairs]
