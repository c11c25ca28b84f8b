"""Encodes images with the ONNX encoder, a chunk at a time. The cache ensures that a photo is encoded once."""

import contextlib
import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from naim_ray.cuda import auto_provider
from naim_ray.data.config import DataConfig
from naim_ray.data.images import unusable
from naim_ray.data.images.decoding import Handling, ImageError
from naim_ray.data.images.picture_warnings import warn_about_handling
from naim_ray.data.images.sources import BATCH_ROWS, Chunk, ImageColumn, Problems
from naim_ray.encoders.code_cache import CodeCache
from naim_ray.encoders.code_keys import key_of, key_prefix
from naim_ray.encoders.folder import AutoencoderInfo, read_info
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.parts import Pipelined, Runner, Task, in_process, read_part, run_parts, write_part
from naim_ray.progress import Progress, silent
from naim_ray.threads import ahead, cores

_MISSES_IN_A_ROW = 8
"""After this many parts in a row with an uncached photo, the driver leaves the rest to the workers."""


class _NotCachedError(Exception):
    pass


def shared_encoder(folder: str, encoder_id: str) -> OnnxEncoder:
    """Return this process's one session of an encoder. `encoder_id` detects that the folder has been replaced."""
    return _opened(folder, encoder_id, auto_provider())


@functools.lru_cache(maxsize=2)
def _opened(folder: str, encoder_id: str, provider: str) -> OnnxEncoder:
    encoder = OnnxEncoder(folder, provider=provider, threads=1, passes=cores())
    if encoder.info.encoder_id != encoder_id:
        raise InputError(f"The autoencoder in {folder} was replaced while in use. Start again.")
    return encoder


class _Photo(NamedTuple):
    """A row's photo, with its cached entry, its picture, its file or its error. With none, it is a repeat."""

    key: bytes
    cached: bytes | None = None
    picture: tuple[np.ndarray, Handling] | None = None
    file: bytes | None = None
    error: ImageError | None = None


def _looked_up(prefix: bytes, chunk: Chunk) -> Iterator[_Photo]:
    """Yield each row's photo, with its file if the cache lacks its code."""
    seen = set()
    with CodeCache() as cache:
        for content in chunk.contents():
            if isinstance(content, ImageError):
                yield _Photo(b"", error=content)
            elif (key := key_of(prefix, content)) in seen:
                yield _Photo(key)
            else:
                seen.add(key)
                yield _Photo(key, cached) if (cached := cache.get(key)) else _Photo(key, file=content)


def _read(info: AutoencoderInfo, config: DataConfig, chunk: Chunk) -> Iterator[_Photo | ImageError]:
    """Yield each row's photo, and decode it only if the cache lacks its code."""

    def decoded(photo: _Photo) -> _Photo:
        try:
            return (
                photo if photo.file is None else _Photo(photo.key, picture=info.picture(photo.file, config))
            )
        except ImageError as error:
            return _Photo(photo.key, error=error.with_traceback(None))

    errors: dict[bytes, ImageError] = {}
    for photo in ahead(decoded, _looked_up(key_prefix(info, config), chunk)):
        if photo.error:
            errors[photo.key] = photo.error
        yield errors.get(photo.key, photo)


def _encode(
    info: AutoencoderInfo, encoder: OnnxEncoder | None, chunk: Chunk, photos: Iterable[_Photo | ImageError]
) -> tuple[np.ndarray, Problems, list[Handling]]:
    """Return a chunk's codes, float32 [rows, d] with NaN for unusable images, its problems and each row's handling.

    Without an `encoder`, raise `_NotCachedError` at the first usable photo that the cache lacks.
    """
    keys: dict[int, bytes] = {}
    known: dict[bytes, bytes] = {}
    waiting: dict[bytes, tuple[np.ndarray, Handling]] = {}
    problems: Problems = {}
    entry = np.dtype([("cut", "<f8"), ("range_guessed", "?"), ("code", "<f4", (info.code_size,))])

    def encode_waiting() -> None:
        if encoder and waiting:
            codes = encoder.encode(np.stack([picture for picture, _ in waiting.values()]))
            for (key, (_, applied)), code in zip(waiting.items(), codes, strict=True):
                known[key] = np.array((*applied, code), entry).tobytes()
            cache.put({key: known[key] for key in waiting})
            waiting.clear()

    with CodeCache() as cache:
        for row, photo in enumerate(photos, chunk.start):
            if isinstance(photo, ImageError):
                problems[row] = photo
                continue
            keys[row] = photo.key
            if photo.cached:
                known[photo.key] = photo.cached
            elif photo.picture:
                waiting[photo.key] = photo.picture
            if waiting and not encoder:
                raise _NotCachedError
            if encoder and len(waiting) == max(BATCH_ROWS, encoder.batch):
                encode_waiting()
        encode_waiting()
    rows = np.zeros(chunk.stop - chunk.start, entry)
    rows["code"] = np.nan
    entries = b"".join(known[key] for key in keys.values())
    rows[[row - chunk.start for row in keys]] = np.frombuffer(entries, entry)
    handling = [Handling(*each) for each in rows[list(Handling._fields)].tolist()]
    return rows["code"].copy(), problems, handling


def encode_images(images: ImageColumn, autoencoder: str) -> tuple[np.ndarray, Problems]:
    """Encode every row in this process, and return the codes, float32 [rows, d], with NaN for unusable images."""
    unusable.refuse_unusable(images, images.absent)
    encoder = shared_encoder(autoencoder, read_info(autoencoder).encoder_id)
    info, config = encoder.info, images.table.config
    parts = [_encode(info, encoder, chunk, _read(info, config, chunk)) for chunk in images.chunks]
    warn_about_handling(images, [each for _, _, handling in parts for each in handling])
    problems = {row: error for _, found, _ in parts for row, error in found.items()}
    unusable.refuse_unusable(images, problems)
    codes = [np.zeros((0, info.code_size), np.float32), *(codes for codes, _, _ in parts)]
    return np.concatenate(codes), problems


def _write(path: str, chunk: Chunk, codes: np.ndarray, problems: Problems, handling: list[Handling]) -> None:
    columns = unusable.to_columns(range(chunk.start, chunk.stop), problems)
    write_part(path, {"code": codes, **columns, "handling": np.array(handling, dtype=float)})


def _store(
    folder: str, info: AutoencoderInfo, chunk: Chunk, photos: Iterable[_Photo | ImageError], path: str
) -> None:
    _write(path, chunk, *_encode(info, shared_encoder(folder, info.encoder_id), chunk, photos))


def _cache_first(
    info: AutoencoderInfo, config: DataConfig, runner: Runner, task: Task, pending: list[tuple[Chunk, str]]
) -> Iterator[None]:
    """Store the fully cached parts here and give only the rest to `runner`, so that Ray may never need to start."""
    left, misses = [], 0
    for chunk, path in pending:
        if misses < _MISSES_IN_A_ROW:
            with contextlib.suppress(_NotCachedError):
                _write(path, chunk, *_encode(info, None, chunk, _read(info, config, chunk)))
                misses = 0
                yield
                continue
        left.append((chunk, path))
        misses += 1
    if left:
        yield from runner(task, left)


class StoredCodes:
    """A table's codes, stored in `work` as one Parquet part for each chunk of its images."""

    def __init__(
        self,
        images: ImageColumn,
        autoencoder: str,
        work: str,
        runner: Runner = in_process,
        progress: Progress = silent,
    ) -> None:
        unusable.refuse_unusable(images, images.absent)
        info, config = read_info(autoencoder), images.table.config
        fingerprint = storage.fingerprint(info.encoder_id, images.fingerprint())
        self.folder = storage.join(work, f"codes-{fingerprint}.parquet")
        task = Pipelined(functools.partial(_read, info, config), functools.partial(_store, autoencoder, info))
        runner = functools.partial(_cache_first, info, config, runner)
        self.paths = run_parts(task, images.chunks, self.folder, ".parquet", runner, progress)
        self.problems: Problems = {}
        parts = [read_part(path, ["problem", "problem_kind", "handling"]) for path in self.paths]
        for chunk, part in zip(images.chunks, parts, strict=True):
            self.problems |= unusable.from_columns(chunk.start, part)
        if parts:
            warn_about_handling(images, np.concatenate([part["handling"] for part in parts]))


def read_codes(paths: list[str]) -> np.ndarray:
    return np.concatenate([read_part(path, ["code"])["code"] for path in paths])
