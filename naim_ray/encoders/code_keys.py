"""Makes the key of a cached code from the photo's bytes and all else that could change the code."""

import functools
import hashlib
from importlib.metadata import version
from pathlib import Path

from naim_ray.data import images
from naim_ray.data.config import DataConfig
from naim_ray.encoders.folder import AutoencoderInfo
from naim_ray.io import storage

_MODULES, _LIBRARIES = ("decoding", "depth", "metadata"), ("pillow", "pi-heif")
"""This is all the code that turns a file into a picture. An upgrade of anything else leaves the cache valid."""


@functools.cache
def _preprocessing(align_faces: bool) -> str:
    modules, versions = list(_MODULES), [version(name) for name in _LIBRARIES]
    if align_faces:
        import dlib

        modules.append("faces")
        versions.append(dlib.__version__)
    sources = [storage.checksum(Path(images.__file__).with_name(f"{name}.py")) for name in modules]
    return storage.fingerprint(sources, versions)


def key_prefix(info: AutoencoderInfo, config: DataConfig) -> bytes:
    """Return the part of a key that all photos share."""
    encoder = info.encoder_id, info.size, info.crop, info.code_size
    return storage.fingerprint(
        encoder, config.max_pixels, config.background, _preprocessing(config.align_faces)
    ).encode()


def key_of(prefix: bytes, content: bytes) -> bytes:
    return prefix + hashlib.sha256(content).digest()
