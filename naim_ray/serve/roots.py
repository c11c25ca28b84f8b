"""Confining a caller's paths to the service's root folders."""

from naim_ray.data.images.locate import is_within
from naim_ray.io import storage
from naim_ray.serve.problems import HttpError


def confined(path: str, roots: tuple[str, ...]) -> str:
    """Return the full path if it lies under one of `roots`, and refuse it otherwise. The first root is the base."""
    if not roots:
        raise HttpError(403, "This service may read no folder. Start it with --root, or set serve.roots.")
    full = path if "://" in path else storage.join(roots[0], path)
    climbs = storage.is_remote(full) and ".." in full.split("/")
    try:
        if not climbs and is_within(full, roots):
            full = storage.absolute(full)
            # A link inside a folder of Parquet parts, or inside a model, may lead anywhere.
            is_local_folder = not storage.is_remote(full) and storage.is_folder(full)
            inside = storage.list_files(full) if is_local_folder else []
            if all(is_within(storage.join(full, name), roots) for name in inside):
                return full
    except (ValueError, OSError):
        raise HttpError(422, f"{path!r} is no path that can be opened.") from None
    raise HttpError(403, f"{path} lies outside the service's roots (serve.roots). No URL is fetched.")
