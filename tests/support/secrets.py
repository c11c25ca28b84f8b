"""Searching the bytes of files for training data."""

import base64
import gzip
import html
import re
from pathlib import Path

import numpy as np

JPEG = b"\xff\xd8\xff\xe0\x00\x10JFIF"


def content(*places):
    """The bytes of the files at or below these places, and of what they hold compressed or in base64."""
    files = [file for place in map(Path, places) for file in (place, *place.rglob("*")) if file.is_file()]
    assert files
    return b"".join(unpacked(file.read_bytes()) for file in files)


def unpacked(raw):
    raw = gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
    runs = (run[: len(run) // 4 * 4] for run in re.findall(rb"[A-Za-z0-9+/]{200,}", raw))
    return (
        raw
        + html.unescape(raw.decode("latin-1")).encode(errors="replace")
        + b"".join(map(base64.b64decode, runs))
    )


def leaks(found, model, words=()):
    """Which kinds of the model's training data these bytes hold. The model must have its examples."""
    codes = np.concatenate([sample.codes[:50] for sample in model.samples.values()])
    needles = {
        "photos": [JPEG],
        "codes": [code.astype(kind).tobytes() for code in codes for kind in ("f4", "f8")],
        "hashes": [each.tobytes() for each in model.training_rows[:50]],
        "file names": [name.encode() for both in model.traits.file_names for own in both for name in own],
        **{word: [word.encode()] for word in words},
    }
    assert all(needles.values())
    return {kind for kind, own in needles.items() if any(each in found for each in own)}
