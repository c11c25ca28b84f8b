"""Recognises naim-ray's files by their content, where a folder has no ledger or a run writes them as it goes."""

import posixpath
import re
from typing import Any

from naim_ray.io import manifest, storage
from naim_ray.io.ownership.stages import RAY, WORK, is_stage, stages

_BEGINNINGS = {
    "report.html": rb"(?s)<!doctype html>.*img-src data:; style-src 'unsafe-inline'\">.*\.lead \{ font-size: 1\.2rem;",
    "ray.log": rb"==> driver\.log <==\n",
    "trials.csv": rb"trial,.*,validation_loss,status,loss:.*,best\n",
    "unusable_images.csv": rb"row,image,problem,setting\n",
    ".lock": rb'\Z|\{\s*"host": .*\s*"pid": \d+,\s*"token": ',
}
_KEYS = {
    "check.json": {"target", "family", "classes", "columns", "images", "rows", "groups", "notices"},
    "recovery.json": {"effect_rmse"},
    "path.json": {"model", "t", "effect", "reencoded_effect", "far_from_training", "frame_kind"},
}
_PRETRAINING = re.compile(
    r"samples/step-\d{8}\.png|checkpoints/step-\d{8}/(state\.safetensors|manifest\.json)|encoder\.onnx"
    r"|(encoder|unet)/(config\.json|diffusion_pytorch_model\.safetensors)|scheduler/scheduler_config\.json"
)
_FRAME = re.compile(r"frames/(\d{3})\.png")


def _with_keys(folder: str, name: str) -> dict[str, Any] | None:
    found = manifest.peek_json(storage.join(folder, name))
    return found if _KEYS[name] <= found.keys() else None


def _has_begun_pretraining(folder: str) -> bool:
    return (
        manifest.kind_of(storage.join(folder, "history.json")) is not None
        or is_stage(storage.name(folder))
        or any(name.startswith("pictures-") for name in stages(storage.join(folder, WORK)))
        or any(
            manifest.kind_of(storage.join(folder, "checkpoints", name, manifest.MANIFEST))
            for name in storage.children(storage.join(folder, "checkpoints"))
        )
    )


def is_recognised(folder: str, name: str) -> bool:
    """Return whether the file at the relative path `name` is one that naim-ray writes there."""
    if beginning := _BEGINNINGS.get(posixpath.basename(name) if name.startswith("locks/") else name):
        with storage.open_input(storage.join(folder, name)) as file:
            return bool(re.match(beginning, file.read(4096)))
    if name in _KEYS:
        return _with_keys(folder, name) is not None
    if name == "figure.png":
        return _with_keys(folder, "path.json") is not None
    if frame := _FRAME.fullmatch(name):
        path = _with_keys(folder, "path.json")
        return path is not None and path["frame_kind"] != "none" and int(frame[1]) < len(path["t"])
    if _PRETRAINING.fullmatch(name):
        return _has_begun_pretraining(folder)
    if name.startswith(f"{WORK}/{RAY}/"):
        return bool(stages(storage.join(folder, WORK)))
    return "/" not in name and manifest.kind_of(storage.join(folder, name)) is not None
