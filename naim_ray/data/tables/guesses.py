"""Warns of what was guessed in reading a column, where another reading was possible."""

import re

import numpy as np
import pandas as pd

from naim_ray.data.tables.cells import Cells

_NOTABLE = 0.01
_POSTAL_NAME = re.compile(
    r"(^|_)(zip|zcta|fips|plz|cep|postal|postleitzahl|postnummer|postnr|(zip|post|postal|pin)_?(code|cd)s?)_?\d?$"
)
_CODE_NAME = re.compile(r"(^|_)(code|cd)$")
_PADDED = r"0\d{4,9}"
_MANY_CELLS = 20


def _in_snake_case(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).strip("_").lower()


def _are_whole(cells: Cells, least: int = 0) -> bool:
    """Return whether the numbers are whole and not negative, and the largest is at least `least`."""
    values = cells.numbers()
    values = values[~np.isnan(values)]
    return bool(len(values) and values.max() >= least and values.min() >= 0 and not (values % 1).any())


def holds_postal_codes(cells: Cells) -> bool:
    """Return whether a column of numbers is named like postal codes, or pads them with zeros, as in 02134."""
    if _POSTAL_NAME.search(_in_snake_case(cells.name)):
        return _are_whole(cells, least=100)
    is_text = pd.api.types.is_string_dtype(cells.series.dtype)
    is_padded = is_text and cells.series.astype(str).str.fullmatch(_PADDED).mean() > _NOTABLE
    return bool(is_padded and _are_whole(cells))


def label_warnings(cells: Cells) -> list[str]:
    """Return warnings if a column of categories or groups may not have the labels that its author meant."""
    labels, warnings = cells.labels, []
    respelled = sum(alike.total() - max(alike.values()) for alike in labels.lookalikes)
    if respelled > _NOTABLE * len(cells.series) and not labels.is_declared:
        pair = " and ".join(f'"{text}"' for text, _ in labels.lookalikes[0].most_common(2))
        count = f"{respelled:,} rows have such a spelling"
        warnings.append(
            f'In "{cells.name}", {pair} are read as two labels ({count}). If they are one, spell them alike.'
            if labels.is_verbatim
            else f'In "{cells.name}", {pair} are read as one label ({count}). '
            "If they differ, list the column in data.verbatim."
        )
    if rounded := labels.rounded_id():
        warnings.append(
            f'"{cells.name}" holds {rounded}, an id that has lost its last digits, so distinct ids may have '
            "merged. Keep the column as text from its source on."
        )
    return warnings


def reading_warnings(cells: Cells, kind: str, chosen: bool) -> list[str]:
    """Return warnings of what was guessed about a feature or target. `chosen` means that the user set its kind."""
    warnings = label_warnings(cells) if kind == "categorical" else []
    if chosen or kind not in ("numeric", "categorical"):
        return warnings
    alike, are_codes = cells.number_codes
    pair = " and ".join(f'"{text}"' for text in alike[:2])
    if kind == "categorical" and not cells.labels.is_declared and (word := cells.stray_word()):
        warnings.append(f'"{cells.name}" is read as categories, because it holds "{word}".')
    elif kind == "categorical" and are_codes and cells.is_all_numbers and not cells.labels.is_declared:
        warnings.append(
            f'"{cells.name}" is read as categories, because {pair} would be one number. If they are, '
            "spell them alike."
        )
    elif kind == "numeric" and alike:
        warnings.append(
            f'In "{cells.name}", {pair} are read as one number. If they are codes, list the column in '
            "data.categorical."
        )
    elif kind == "numeric" and _CODE_NAME.search(_in_snake_case(cells.name)) and _are_whole(cells, least=2):
        warnings.append(
            f'"{cells.name}" is read as a number. If it holds codes, list it in data.categorical; '
            "if not, listing it in data.numeric silences this warning."
        )
    elif kind == "categorical" and sum("|" in level for level in cells.levels()) >= _MANY_CELLS:
        warnings.append(
            f'"{cells.name}" is read as {len(cells.levels()):,} categories, although "|" divides many of them. '
            "Name it with --text to give each part its own effect."
        )
    return warnings
