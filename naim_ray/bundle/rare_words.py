"""Removing rare words from a stored model whose vocabulary counted rows, and so may hold words of one group."""

import copy
import math
import re
from dataclasses import replace

import numpy as np
from scipy import sparse

from naim_ray.additive.text_pairs import TextPair
from naim_ray.bundle.model import Model
from naim_ray.data.blocks import Block
from naim_ray.data.word_counts import FEWEST_GROUPS
from naim_ray.data.words import Vocabulary, pieces_of

_LONG_NUMBER = re.compile(r"(\d\D*){3}")


def texts_with_rare_words(model: Model) -> list[Block]:
    blocks = model.schema.blocks
    return [block for block in blocks if block.vocabulary and block.vocabulary.fewest_groups < FEWEST_GROUPS]


def _rows(vocabulary: Vocabulary) -> np.ndarray:
    """Return each feature's number of training rows. Feature 0, which marks an empty text, is never rare."""
    return np.array([np.inf, *vocabulary.words.values(), *vocabulary.pieces.values()])


def common_in(vocabulary: Vocabulary, features: sparse.csr_array, groups: np.ndarray) -> np.ndarray:
    """Return a mask of the features that were in enough training rows, and are in enough of these `groups`."""
    entries = features.tocoo()
    held = np.unique(np.c_[entries.col, groups[entries.row]], axis=0)[:, 0]
    common = np.minimum(np.bincount(held, minlength=features.shape[1]), _rows(vocabulary)) >= FEWEST_GROUPS
    return np.r_[True, common[1:]]


def fewest_rows(model: Model) -> int:
    """Return the number of rows that five groups of the training table had on average."""
    metrics = model.about.get("metrics")
    rows_in_a_group = sum(metrics["rows"].values()) / sum(metrics["groups"].values()) if metrics else 1
    return math.ceil(FEWEST_GROUPS * rows_in_a_group)


def probably_common(vocabulary: Vocabulary, fewest: int) -> np.ndarray:
    """Return a mask of the features to keep when only their rows are known, and not their groups.

    One large group can repeat its own phone number in many rows, so no word with three digits is kept.
    """
    words = [rows >= fewest and not _LONG_NUMBER.search(word) for word, rows in vocabulary.words.items()]
    kept = (word for word, is_kept in zip(vocabulary.words, words, strict=True) if is_kept)
    of_kept_words = {piece for word in kept for piece in pieces_of(word)}
    # Any other piece might spell out a word that is removed.
    return np.array([True, *words, *(piece in of_kept_words for piece in vocabulary.pieces)])


def _narrowed_pair(pair: TextPair, kept: np.ndarray) -> TextPair:
    level, feature = np.divmod(pair.keys, len(kept))
    keys, stays = level * kept.sum() + (np.cumsum(kept) - 1)[feature], kept[feature]
    if not stays.any():  # a pair needs one key
        return replace(pair, keys=keys[:1] * 0, weights=pair.weights[:1] * 0)
    return replace(pair, keys=keys[stays], weights=pair.weights[stays])


def with_features(model: Model, block: Block, kept: np.ndarray, fewest_groups: int) -> Model:
    """Return a copy of the model whose text has only the features in the mask `kept`, with unchanged weights."""
    assert block.vocabulary is not None
    vocabulary, additive, other = block.vocabulary, model.additive, copy.copy(model)
    is_kept = iter(kept[1:])
    words, pieces = (
        {entry: rows for entry, rows in half.items() if next(is_kept)}
        for half in (vocabulary.words, vocabulary.pieces)
    )
    fields = vocabulary.model_dump() | {"words": words, "pieces": pieces, "fewest_groups": fewest_groups}
    narrowed = block.model_copy(update={"vocabulary": Vocabulary.parse(fields)})
    blocks = tuple(narrowed if each.name == block.name else each for each in model.schema.blocks)
    other.schema = model.schema.model_copy(update={"blocks": blocks})

    terms, with_bias = dict(additive.blocks), np.r_[kept, True]
    if term := terms.get(block.name):
        layers, directions = [term.layers[0][:, with_bias]], np.zeros((0, with_bias.sum()))
        terms[block.name] = replace(term, layers=layers, directions=directions)
    pairs = tuple(
        _narrowed_pair(each, kept) if each.block == block.name else each for each in additive.text_pairs
    )
    other.additive = replace(additive, blocks=terms, text_pairs=pairs)

    listed = dict(model.about.get("words", {}))
    for name in {block.name, *(each.name for each in pairs if each.block == block.name)} & listed.keys():
        listed[name] = [
            [each for each in of_output if each["word"].partition(", in ")[0] in words]
            for of_output in listed[name]
        ]
    other.about = model.about | {"words": listed}
    return other
