"""Recognises the stored stages in a `work` folder by their names, which end in a fingerprint of their inputs."""

import re

from naim_ray.io import storage

WORK = "work"
RAY = "ray"
"""The folder of Ray Train's and Tune's files. It counts as naim-ray's wherever a stage stands beside it."""

_STAGE = re.compile(
    r"(scan|codes|pictures-\d+|encoder|autoencoder|tune|fit|split|shift|paths|answers|measured|generated)-[0-9a-f]{16}(\.parquet|\.json)?"
)


def is_stage(name: str) -> bool:
    return bool(_STAGE.fullmatch(name))


def stages(work: str) -> list[str]:
    return [name for name in storage.children(work) if is_stage(name)] if storage.is_folder(work) else []


def remove_stages(work: str) -> None:
    """Delete the stages, and the folder too if nothing else is in it."""
    if names := stages(work):
        for name in (RAY, *names):
            storage.remove(storage.join(work, name))
        storage.remove_if_empty(work)
