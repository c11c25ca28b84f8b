"""Recognises a column whose cells list several labels each, such as `Action|Comedy`."""

from collections import Counter

import numpy as np

from naim_ray.data.tables.cells import Cells
from naim_ray.data.word_breaking import tags_of
from naim_ray.data.word_counts import FEWEST_GROUPS

_SEPARATORS = "|;,"
IN_LISTS = ","
"""The separator of a column of real lists, for a later table that holds them as plain text."""
_FEWEST_COMBINATIONS, _SAMPLE_SIZE = 20, 5000
"""A column with fewer combinations of tags is learned well enough as categories."""
_MOST_WORDS = 3


def _are_tags(lists: list[list[str]]) -> bool:
    """Return whether the parts of these distinct cells come from one pool of short labels.

    The parts of "Springfield, IL" do not: each keeps to its own place in the cell.
    """
    counts = Counter(tag for tags in lists for tag in tags)
    common = {tag: count for tag, count in counts.items() if count >= FEWEST_GROUPS}
    if sum(common.values()) <= 0.7 * counts.total():
        return False
    first, later = {tags[0] for tags in lists if tags}, {tag for tags in lists for tag in tags[1:]}
    in_any_place = sum(count for tag, count in common.items() if tag in first and tag in later)
    words = sum(count * len(tag.split()) for tag, count in counts.items())
    # In long sorted lists few tags ever come first, but the lists' lengths vary.
    has_long_lists = len({len(tags) for tags in lists}) > FEWEST_GROUPS
    return words <= _MOST_WORDS * counts.total() and (has_long_lists or in_any_place > 0.3 * counts.total())


def tag_separator(cells: Cells) -> str | None:
    """Return the mark between the tags, if this column of categories holds tags."""
    if cells.labels.is_ordered or len(levels := cells.levels()) < _FEWEST_COMBINATIONS:
        return None
    sample = levels[:: 1 + len(levels) // _SAMPLE_SIZE]
    marks = (mark for mark in _SEPARATORS if sum(mark in level for level in sample) > len(sample) / 2)
    return next((mark for mark in marks if _are_tags([tags_of(level, mark) for level in sample])), None)


def named_separator(cells: Cells) -> str:
    """Return the mark between the tags of a column that the user named as tags.

    A bar or a semicolon goes before a comma, which may be a part of a tag.
    """
    if cells.is_nested:
        return IN_LISTS
    levels = cells.levels()
    shares = {mark: np.mean([mark in level for level in levels] or [False]) for mark in _SEPARATORS}
    return next(
        (mark for mark, share in shares.items() if share and share >= max(shares.values()) / 4), IN_LISTS
    )


def holds_lists_of_labels(cells: Cells) -> bool:
    """Return whether a nested column holds lists of texts that recur, unlike the paths of photos."""
    filled = cells.series.dropna()
    sample = filled.iloc[:: 1 + len(filled) // _SAMPLE_SIZE].tolist()
    if not all(
        isinstance(cell, list | tuple | set | np.ndarray) and np.ndim(list(cell)[:1]) == 1 for cell in sample
    ):
        return False
    entries = [entry for cell in sample for entry in cell if entry is not None]
    if not entries or not all(isinstance(entry, str) for entry in entries):
        return False
    return sum(count for count in Counter(entries).values() if count >= FEWEST_GROUPS) > len(entries) / 2
