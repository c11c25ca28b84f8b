"""Pinning a model's autoencoder by its content, because the folder that it came from may be replaced or deleted."""

import hashlib
import weakref

from naim_ray.encoders.folder import open_folder, read_info
from naim_ray.errors import InputError
from naim_ray.io import manifest, storage


class _Files(dict[str, bytes]):
    """An autoencoder's files by name, the manifest last. A plain dict cannot be weakly referenced."""


_HELD: weakref.WeakValueDictionary[bytes, _Files] = weakref.WeakValueDictionary()
"""The autoencoders in memory, keyed by their manifests, so that the models of a cross-validation share one copy."""


def _manifest_of(folder: str) -> bytes | None:
    path = storage.join(folder, manifest.MANIFEST)
    return storage.read_bytes(path) if storage.exists(path) else None


class PinnedAutoencoder:
    def __init__(self, folder: str) -> None:
        self.info, self._origin = read_info(folder), folder
        self._manifest = storage.read_bytes(storage.join(folder, manifest.MANIFEST))
        self._files: _Files | None = None

    def hold(self) -> None:
        """Read the autoencoder's files into memory."""
        self._files = self._files or _HELD.get(self._manifest)
        if self._files is None:
            local = open_folder(self.folder())[0]
            names = manifest.sealed_files(local)
            files = _Files({name: storage.read_bytes(storage.join(local, name)) for name in names})
            self.folder()  # it must not have been replaced while it was read
            self._files = _HELD[self._manifest] = files

    def folder(self) -> str:
        """Return the original folder if it is unchanged, or else a cached copy of the files in memory."""
        if self._files is None or not storage.is_remote(self._origin):
            if _manifest_of(self._origin) == self._manifest:
                return self._origin
            if self._files is None:
                raise InputError(f"The autoencoder in {self._origin} was replaced while in use. Start again.")
        return manifest.cached(hashlib.sha256(self._manifest).hexdigest()[:24], self._write)

    def _write(self, folder: str) -> None:
        assert self._files is not None
        for name, content in self._files.items():
            storage.write_bytes(storage.join(folder, name), content)
