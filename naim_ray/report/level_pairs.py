"""How pairs change the effects of a category's levels. A level's own effect is an average, which they can reverse."""

from collections.abc import Sequence

import numpy as np

from naim_ray.additive.records import TermRecord
from naim_ray.fitting.terms.pairs import Pair
from naim_ray.report.numbers import shown_cells
from naim_ray.report.scales import Scale

GUIDE = (
    "A level's own effect is an average over the other inputs. Each pair's column gives the lowest and the highest "
    "effect of the level and that pair together. A combination that no training row has is extrapolated."
)


def pairs_with(column: str, terms: Sequence[TermRecord]) -> list[TermRecord]:
    """Return the pairs among `terms` that hold the column, the most important first."""
    pairs = (term for term in terms if any(axis["name"] == column for axis in term.get("axes", ())))
    return sorted(pairs, key=lambda term: -term["importance"])


def pair_ranges(
    column: str, levels: Sequence[str], effect: np.ndarray, pair: TermRecord, scale: Scale
) -> list[str]:
    """Describe each level's lowest and highest effect, once the pair is added to its `effect` [outputs, levels]."""
    (own, other), values = Pair.labelled_axes(pair), np.array(pair["effect"])
    if own["name"] != column:
        own, other, values = other, own, values.swapaxes(1, 2)
    cells, labels = shown_cells(other)
    partner = other["name"]
    by_level = dict(zip(own["x"], values.swapaxes(0, 1), strict=True))
    by_level.setdefault("(missing)", np.array(own.get("missing") or np.zeros_like(values[:, 0])))
    ranges = []
    for level, alone in zip(levels, effect.T, strict=True):
        # The levels that are too rare for a cell of their own share the pair's last one.
        together = scale(alone[:, None] + by_level.get(level, values[:, -1])[:, cells])
        low, high = (int(at) for at in (together.argmin(), together.argmax()))
        least, most = scale.words(together[low]), scale.words(together[high])
        ranges.append(
            least
            if least == most
            else f"{least} where {partner} is {labels[cells[low]]}, to {most} where it is {labels[cells[high]]}"
        )
    return ranges
