"""Finds the columns of a table that hold photos, texts or codes, and turns texts and codes into vectors."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from scipy import sparse

from naim_ray.data.blocks import LONE_IMAGE, Block, VectorError, vectors, wrong_width
from naim_ray.data.photos import holds_lists
from naim_ray.data.streamed import StreamedCodes
from naim_ray.data.tables.table import Table
from naim_ray.data.word_counts import FEWEST_GROUPS
from naim_ray.data.words import Vocabulary
from naim_ray.errors import InputError


def image_columns(table: Table) -> list[str]:
    """Return the columns that `data.image` lists. Commas separate names, unless a column has the whole name."""
    named = table.config.image or ()
    if isinstance(named, str):
        named = (named,) if table.has(named) else tuple(part for part in named.split(",") if part.strip())
    return list(dict.fromkeys(map(table.find, named)))


@contextmanager
def _naming_the_row(table: Table, column: str) -> Iterator[None]:
    try:
        yield
    except VectorError as error:
        raise InputError(f'{table.where(error.position)}: "{column}" {error.problem}.') from None


def _cells(table: Table, column: str) -> list[object]:
    if (found := table.find(column)) in table.stored_images:
        raise InputError(f'{table.label}: "{found}" holds image bytes. Name it with --image.')
    return list(table.frame[found])


def text_block(table: Table, column: str, separator: str | None = None) -> Block:
    """Return the block of a column of texts or, given their `separator`, of tags."""
    vocabulary = Vocabulary.of(_cells(table, column), separator=separator)
    return Block(name=column, column=column, kind="text", vocabulary=vocabulary)


def with_vocabulary(block: Block, table: Table, groups: np.ndarray | None = None) -> Block:
    """Return a text's block with the words that enough of these rows' `groups` hold, and any other as it is."""
    if block.vocabulary is None:
        return block
    cells = _cells(table, block.column)
    vocabulary = Vocabulary.of(cells, groups, block.vocabulary.separator)
    if not vocabulary.words:
        table.warnings.once(
            f"few words {block.column}",
            f'The model holds no word of "{block.column}". For privacy, a word is kept only if {FEWEST_GROUPS} '
            "groups of training rows hold it. If the column holds a few labels, use it as an ordinary feature.",
        )
    return block.model_copy(update={"vocabulary": vocabulary})


def infer_blocks(table: Table) -> tuple[Block, ...]:
    photos, blocks = image_columns(table), []
    for column in photos:
        name = column if len(photos) > 1 else LONE_IMAGE
        blocks.append(
            Block(name=name, column=column, kind="images" if holds_lists(table, column) else "image")
        )
    for column in dict.fromkeys(map(table.find, table.config.text)):
        blocks.append(text_block(table, column))
    for column in dict.fromkeys(map(table.find, table.config.codes)):
        with _naming_the_row(table, column):
            width = (table.stored_codes.get(column) or vectors(_cells(table, column))).shape[1]
        blocks.append(Block(name=column, column=column, kind="codes", width=width))
    for names in ([block.column for block in blocks], [block.name for block in blocks]):
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise InputError(f'"{twice}" is named as two of image, text and codes. Choose one, or rename it.')
    return tuple(blocks)


def _encoded(table: Table, block: Block) -> np.ndarray | sparse.csr_array | StreamedCodes:
    with _naming_the_row(table, block.column):
        if not (stored := table.stored_codes.get(column := table.find(block.column))):
            return block.encode(_cells(table, column))
        if block.width and stored.shape[1] != block.width:
            raise VectorError(0, wrong_width(stored.shape[1], block.width))
        return stored.take(table.frame[column].to_numpy())


def encode_blocks(
    table: Table, blocks: Iterable[Block]
) -> dict[str, np.ndarray | sparse.csr_array | StreamedCodes]:
    """Return the matrix [rows, width] of each block of texts or codes. Photos need an encoder, and are skipped."""
    return {block.name: _encoded(table, block) for block in blocks if not block.is_photo}
