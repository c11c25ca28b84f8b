"""Check a fit's rows and settings before any long work begins."""

from collections.abc import Sequence

import numpy as np

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.families import family_of
from naim_ray.additive.inputs import Dense, Input, blocks_of, present
from naim_ray.additive.names import members
from naim_ray.additive.rows import Rows, slices
from naim_ray.data.tables.columns import Column
from naim_ray.errors import InputError, nearest
from naim_ray.stats.links import LOG

_LARGEST = 1e30  # parts of the fit run in float32


def _refuse(bad: np.ndarray, values: np.ndarray, rule: str) -> None:
    if bad.any():
        count = int(bad.sum())
        where = f"{count:,} rows, such as one with" if count > 1 else "1 row, with"
        raise InputError(
            f"{rule[0].upper()}{rule[1:]}, but is not in {where} {values[bad][0]:g}. Fix or drop them."
        )


def _check_terms(columns: Sequence[Column], blocks: Sequence[Input], config: AdditiveConfig) -> None:
    names, of_blocks = [column.name for column in columns], {block.name for block in blocks}
    for name in of_blocks.intersection(names):
        raise InputError(f'A feature is named "{name}", as the image\'s own term is. Rename that column.')
    linear = {block.name for block in blocks if block.is_linear}
    if linear and config.preset == "paper":
        raise InputError(f'The paper preset reads no text and no list of photos, such as "{min(linear)}".')
    if config.preset == "paper" and any(column.coordinate for column in columns):
        raise InputError(
            "The paper preset has no surface for a location. Use its two columns as plain features."
        )
    forced = {members(term, [*names, *of_blocks], "force"): term for term in config.force}
    forbidden = {members(term, [*names, *of_blocks], "forbid") for term in config.forbid}
    for name in (name for name in of_blocks if frozenset([name]) in forbidden):
        raise InputError(
            f'Setting forbid: to leave "{name}" out, train with no image column or text of that name.'
        )
    for term, name in forced.items():
        if len(term) == 2 and (term & linear or term <= of_blocks):
            raise InputError(
                f'Setting force: "{name}" cannot be a pair. Only one photo or code pairs, with a column.'
            )
    for term, name in forced.items():
        if any(other <= term for other in forbidden):
            raise InputError(
                f'The term "{name}" is forced, but it or a member of it is forbidden. Choose one.'
            )
        if len(term) == 2 and config.preset == "paper":
            raise InputError(f'Setting force: the paper preset has no pairs, so it cannot hold "{name}".')
    for name in config.monotone:
        if name not in names:
            raise InputError(f'Setting monotone: there is no feature "{name}". {nearest(name, names)}')
        if columns[names.index(name)].coordinate:
            raise InputError(
                f'Setting monotone: "{name}" is a part of the location, which cannot be constrained.'
            )
        if (column := columns[names.index(name)]).kind == "categorical" and not column.ordered:
            raise InputError(
                f'Setting monotone: "{name}" has no order. Make it a number or an ordered categorical.'
            )


def _check_codes(name: str, codes: Dense, weight: np.ndarray) -> None:
    # Streamed codes were checked as they were read.
    for chunk in slices(len(codes)) if isinstance(codes, np.ndarray) else ():
        if not (np.isfinite(codes[chunk]).all(axis=1) | np.isnan(codes[chunk]).all(axis=1)).all():
            raise InputError("Some image codes are partly NaN or infinite. Check the encoder's weights.")
    if not present(codes)[weight > 0].any():
        raise InputError(
            f'No training row has an image or code for "{name}". Fix that column, or train without it.'
        )


def check(
    columns: Sequence[Column],
    rows: Rows,
    config: AdditiveConfig,
    *,
    classes: int = 0,
    blocks: Sequence[Input] = (),
) -> None:
    """Raise `InputError` if `fit` cannot use these rows and settings. The rows need not have their codes yet."""
    blocks = blocks_of(rows.codes, blocks)
    if not columns and not blocks:
        raise InputError("There is nothing to predict from. Give at least one feature or an image column.")
    _check_terms(columns, blocks, config)
    weight = np.asarray(rows.weight_or_ones, dtype=np.float64)
    _refuse(~((weight >= 0) & (weight < _LARGEST)), weight, "A weight must be a finite number, 0 or more")
    if len(rows) and not weight.any():
        raise InputError("Every weight is zero. At least 2 rows need a weight above zero.")
    if (count := np.count_nonzero(weight)) < 2:
        raise InputError(f"A fit needs at least 2 rows, but there is {'1 sample' if count else 'none'}.")
    family, y = family_of(config, classes), np.asarray(rows.y, dtype=np.float64)
    _refuse(~(np.abs(y) < _LARGEST), y, "The target must be a finite number within ±1e30")
    out_of_range, rule = family.out_of_range(y)
    _refuse(out_of_range, y, rule)
    family.check_variation(y, weight)
    if rows.offset is not None:
        if family.outputs > 1:
            raise InputError("One offset for all classes changes no probability. Leave the offset out.")
        _refuse(
            ~(np.abs(rows.offset) < _LARGEST), rows.offset, "An offset must be a finite number within ±1e30"
        )
        if family.link is LOG:
            rule = "An offset must be on the log scale (the log of an exposure), so within ±100"
            _refuse(np.abs(rows.offset) > 100, rows.offset, rule)
    for column, values in zip(columns, rows.x.T, strict=True):
        rule = f'The feature "{column.name}" must be finite (within ±1e30) or missing'
        _refuse(np.abs(values) >= _LARGEST, values, rule)
    for name, codes in rows.codes.items():
        if isinstance(codes, Dense):
            _check_codes(name, codes, weight)
