"""A model and a report that may be handed on, with a list of what they still reveal about the training data."""

import copy
from dataclasses import dataclass

import numpy as np

from naim_ray.additive.rows import Rows
from naim_ray.bundle import rare_words
from naim_ray.bundle.model import Model
from naim_ray.bundle.remains import rare_categories, remains
from naim_ray.data.blocks import Block
from naim_ray.data.tables.block_columns import encode_blocks
from naim_ray.data.tables.table import Table
from naim_ray.data.word_counts import FEWEST_GROUPS
from naim_ray.datasets.dataset import Dataset
from naim_ray.io import manifest
from naim_ray.report import page
from naim_ray.report.config import ReportConfig
from naim_ray.report.model_report import model_page
from naim_ray.report.numbers import number
from naim_ray.workflows.evaluate import with_groups
from naim_ray.workflows.executor import Executor

RECORD = "share.json"
_KIND, _VERSION = "share", 1
_LEFT_OUT = "The shared model and its report hold no training photo, code, file name, row or text."
_REMAINS = "They still hold these facts about the training data:"
_SAME = "The shared model predicts exactly what the original does."
_OUTDATED = "Rare words were removed after training. The test scores and intervals are those of the model before that."


@dataclass(frozen=True)
class Shared:
    model: Model
    original: str
    """The id of the model that it was made from."""
    changes: list[str]
    """Sentences on the removals that change predictions. The list is empty if the predictions are the same."""

    def __str__(self) -> str:
        listed = (f"  - {each}" for each in remains(self.model))
        return "\n".join([*(self.changes or [_SAME]), f"{_LEFT_OUT} {_REMAINS}", *listed])

    def write_record(self, path: str) -> None:
        content: dict[str, object] = {
            "original": self.original,
            "changes": self.changes,
            "remains": remains(self.model),
        }
        content = {"model": self.model.id, **content, "rare_categories": rare_categories(self.model)}
        manifest.write_record(path, _KIND, _VERSION, content)

    def page(self, output: str | None = None) -> page.Page:
        paragraphs = map(page.text, [*self.changes, f"{_LEFT_OUT} {_REMAINS}"])
        blocks = [*paragraphs, page.bullets(remains(self.model))]
        section = page.Section("What remains of the training data", blocks)
        return model_page(self.model, ReportConfig(photos=False, output=output), late=[section])


def _removed(before: Block, after: Block) -> str:
    assert before.vocabulary is not None and after.vocabulary is not None
    words, pieces = len(before.vocabulary.words), len(before.vocabulary.pieces)
    return (
        f'In "{before.column}", {words - len(after.vocabulary.words):,} of {words:,} words and '
        f"{pieces - len(after.vocabulary.pieces):,} of {pieces:,} pieces of words were removed"
    )


def _by_groups(model: Model, block: Block, dataset: Dataset) -> tuple[Model, str | None]:
    """Remove the features that too few of the table's groups hold, and measure the change on its rows."""
    assert block.vocabulary is not None
    rows, table = dataset.rows, dataset.table
    kept = rare_words.common_in(block.vocabulary, rows.codes[block.name], np.asarray(rows.group))
    other = rare_words.with_features(model, block, kept, FEWEST_GROUPS)
    if kept.all():
        return other, None
    narrowed = other.schema.block(block.name)
    before = model.additive.block_part(rows.x, {block.name: rows.codes[block.name]})
    change = np.abs(other.additive.block_part(rows.x, encode_blocks(table, [narrowed])) - before).max(axis=1)
    return other, (
        f"{_removed(block, narrowed)}, because fewer than {FEWEST_GROUPS} groups hold them. This changes the "
        f"predictions of {(change > 1e-6).sum():,} of the {len(rows):,} rows in {table.label}. On the link "
        f"scale, the mean change over all rows is {number(float(change.mean()), 2)} and the largest is "
        f"{number(float(change.max()), 2)}."
    )


def _by_rows(model: Model, block: Block) -> tuple[Model, str | None]:
    """Remove the features that are probably rare, judged by their counts of rows."""
    assert block.vocabulary is not None
    fewest = rare_words.fewest_rows(model)
    kept = rare_words.probably_common(block.vocabulary, fewest)
    other = rare_words.with_features(model, block, kept, block.vocabulary.fewest_groups)
    if kept.all():
        return other, None
    return other, (
        f"{_removed(block, other.schema.block(block.name))}: the words in fewer than {fewest} rows, those with "
        "three or more digits, and the pieces of no remaining word. The prediction changes for a text that holds "
        "any of them, and stays the same for all others. Give the training table with --table to measure the change."
    )


def _without_small_subgroups(model: Model) -> Model:
    """Remove the scores of small subgroups, because the mean outcome of one row is that row's outcome."""
    other = copy.copy(model)
    other.about = copy.deepcopy(model.about)
    if quality := other.about.get("metrics", {}).get("quality"):
        quality["subgroups"] = [each for each in quality["subgroups"] if each["groups"] >= FEWEST_GROUPS]
    return other


def shareable(model: Model, table: Table | None, executor: Executor) -> Shared:
    """Return the model without its training data.

    `table` is the training table of a model that may hold rare words. Without it, the number of groups that hold each
    word is estimated.
    """
    shared, dataset, changes = _without_small_subgroups(model.without_examples()), None, []
    if table is not None:
        rows = Rows(model.schema.encode(table), np.full(len(table), np.nan))
        dataset = with_groups(model, Dataset.of(table, model.schema, rows), executor)
    for block in rare_words.texts_with_rare_words(model):
        shared, change = _by_rows(shared, block) if dataset is None else _by_groups(shared, block, dataset)
        changes += [change] if change else []
    if changes:
        shared.about["warnings"] = list(dict.fromkeys([*shared.about.get("warnings", []), _OUTDATED]))
    return Shared(shared, model.id, changes)
