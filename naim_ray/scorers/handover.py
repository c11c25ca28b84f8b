"""A model that cannot be called from here: its photos are written out, with a table for their scores."""

import io
from collections.abc import Sequence

import numpy as np
import pandas as pd

from naim_ray.data.config import DataConfig
from naim_ray.data.images.sources import ImageColumn
from naim_ray.data.tables.readers import read_table
from naim_ray.data.tables.writers import write_table
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.scorers.answers import Answers, keys_of, opened, pixel_checksum
from naim_ray.scorers.calls import CallCounts
from naim_ray.scorers.config import ScorerConfig

TABLE, PHOTOS, _INDEX = "scores.csv", "photos", ".questions.safetensors"
_PHOTO, _SCORE = "photo", "score"


def _file_name(key: int) -> str:
    """Return a name that does not show whether the photo was edited, nor which other photo is its partner."""
    return f"{PHOTOS}/p{key:016x}.png"


class Handover:
    """The `Asker` of a folder of photos that someone else scores. `write` makes the folder."""

    def __init__(self, folder: storage.PathLike, config: ScorerConfig) -> None:
        self.folder, self._config = storage.absolute(folder), config
        self.table = storage.join(self.folder, TABLE)
        self.is_written = storage.exists(storage.join(self.folder, _INDEX))
        if not self.is_written and storage.exists(self.folder):
            is_unfinished = storage.is_folder(self.folder) and storage.children(self.folder) in ([], [PHOTOS])
            if not is_unfinished:
                raise InputError(f"{folder} is in use. Name a new or empty folder for the handover.")
        self._answers = self._read() if self.is_written else Answers.joined([])

    def columns(self, names: Sequence[str]) -> Sequence[str]:
        return self._config.columns or ()

    @property
    def checksum(self) -> str:
        return storage.fingerprint(self._answers.keys.tolist(), self._answers.scores.tolist())

    @property
    def counts(self) -> CallCounts:
        return {"budget": None, "photos": len(self._answers.keys), "stored": 0, "failed_calls": {}}

    def write(self, questions: Sequence[tuple[ImageColumn, pd.DataFrame, int]]) -> int:
        """Write each distinct photo and the table, and return their number. A question is as `__call__` takes it."""
        pixels: dict[int, int] = {}
        rows = []
        for images, cells, repeat in questions:
            if taken := {_PHOTO, _SCORE} & set(cells):
                raise InputError(
                    f'Setting scorer.columns: the table to hand over has its own "{taken.pop()}".'
                )
            keys = keys_of(images, cells, repeat).tolist()
            contents = (content for chunk in images.chunks for content in chunk.contents())
            for key, content in zip(keys, contents, strict=True):
                if key not in pixels and (photo := opened(content, images.table.config)):
                    photo.save(file := io.BytesIO(), "PNG", compress_level=3)
                    storage.write_bytes(storage.join(self.folder, _file_name(key)), file.getvalue())
                    pixels[key] = pixel_checksum(photo)
            named = cells.assign(**{_PHOTO: list(map(_file_name, keys)), _SCORE: ""})
            rows.append(named[[key in pixels for key in keys]])
        table = pd.concat(rows).drop_duplicates(_PHOTO).sort_values(_PHOTO)
        write_table(self.table, [table[[_PHOTO, _SCORE, *table.columns[:-2]]]])
        blank = np.full(len(pixels), np.nan)
        index = Answers(np.array(list(pixels), np.uint64), blank, np.array(list(pixels.values()), np.uint32))
        index.write(storage.join(self.folder, _INDEX))
        return len(pixels)

    def _read(self) -> Answers:
        asked, table = Answers.read([storage.join(self.folder, _INDEX)]), read_table(self.table, DataConfig())
        cells, scores = table.cells(_PHOTO), table.cells(_SCORE).numbers()
        if np.isnan(scores).all():
            raise InputError(f'{self.table} has no scores yet. Fill in its column "{_SCORE}".')
        names = pd.Index([storage.name(_file_name(key)) for key in asked.keys.tolist()])
        at = names.get_indexer(
            cells.series.fillna("").str.strip().str.lower().str.replace(r".*[/\\]", "", regex=True)
        )
        cells.refuse(at < 0, "which is none of the photos that were handed over.")
        twice = pd.Series(scores).groupby(at).transform("nunique").to_numpy() > 1
        cells.refuse(twice, "which has two different scores.")
        filled = asked.scores.copy()
        filled[at[~np.isnan(scores)]] = scores[~np.isnan(scores)]
        return Answers(asked.keys, filled, asked.pixels)

    def __call__(self, images: ImageColumn, cells: pd.DataFrame, repeat: int = 0) -> Answers:
        keys = keys_of(images, cells, repeat)
        if not repeat and np.mean(self._answers.has(keys)) < 1 - self._config.most_failed:
            raise InputError(
                f"The photos in {self.folder} are not those of this audit. Give the same table, edits and seed as "
                "when they were written, or name a new folder."
            )
        return self._answers.to(keys)
