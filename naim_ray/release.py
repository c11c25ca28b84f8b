"""Identifies this build of naim-ray, so that a stored stage is never taken for the result of other code."""

import functools
import hashlib
from importlib.metadata import version
from pathlib import Path

_LIBRARIES = ("numpy", "scipy", "pillow")
"""An upgrade of one of these libraries can change a decoded picture or a fit."""


@functools.cache
def release() -> str:
    """Return a fingerprint of the source. The version number alone stays the same between two installs from git."""
    digest = hashlib.sha256(" ".join(map(version, _LIBRARIES)).encode())
    for file in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
