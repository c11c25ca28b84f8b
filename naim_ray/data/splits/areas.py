"""Divides rows that have a location into areas, so that a test holds out whole areas and not their neighbours."""

import numpy as np
import pandas as pd

from naim_ray.data.tables.table import Table
from naim_ray.stats.places import areas, in_space

_MOST_AREAS, _FEWEST_AREAS, _GROUPS_AN_AREA = 128, 10, 4


def areas_of(table: Table, groups: np.ndarray) -> np.ndarray | None:
    """Return each row's area, or None if there is no location or too few places. No group lies in two areas."""
    config = table.config
    if not config.location or config.time or config.split:
        return None
    points = pd.DataFrame(in_space(*(table.cells(name).numbers() for name in config.location)))
    centres = points.dropna().groupby(groups[points.notna().all(axis=1)]).mean()
    found = areas(centres.to_numpy(), min(_MOST_AREAS, len(centres) // _GROUPS_AN_AREA))
    if (count := found.max() + 1) < max(_FEWEST_AREAS, 3 * (config.folds or 0)):
        return None
    of_group = np.arange(groups.max() + 1) % count  # groups without a place are dealt out among the areas
    of_group[centres.index] = found
    return np.asarray(of_group[groups])
