"""Stores named arrays as one safetensors file."""

import numpy as np
import safetensors.numpy

from naim_ray.io import storage


def write_arrays(path: str, arrays: dict[str, np.ndarray]) -> None:
    whole = {name: np.array(array, order="C") for name, array in arrays.items()}
    storage.write_bytes(path, safetensors.numpy.save(whole))


def read_arrays(path: str) -> dict[str, np.ndarray]:
    return safetensors.numpy.load(storage.read_bytes(path))


def pack_files(files: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Return the files' bytes joined in one array, and the position at which each file ends."""
    return np.frombuffer(b"".join(files), dtype=np.uint8), np.cumsum(list(map(len, files)), dtype=np.int64)


def unpack_files(content: np.ndarray, ends: np.ndarray) -> list[bytes]:
    return [part.tobytes() for part in np.split(content, ends)[:-1]]
