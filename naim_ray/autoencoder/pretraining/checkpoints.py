"""The checkpoints of a training run, in its output folder. Any number of workers can resume from them."""

from typing import TYPE_CHECKING, Any

from naim_ray.encoders.folder import CHECKPOINTS
from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.io.ownership.destination import Destination
from naim_ray.progress import say

if TYPE_CHECKING:
    from naim_ray.autoencoder.pretraining.trainer import Trainer

KIND = "autoencoder-checkpoint"
VERSION = 1
KEPT = 2
_STATE = "state.safetensors"

History = list[dict[str, Any]]


def step_name(step: int) -> str:
    return f"step-{step:08d}"


def path_of(out: str, step: int) -> str:
    return storage.join(out, CHECKPOINTS, step_name(step))


def _sealed(out: str) -> list[str]:
    """Return the paths of the complete checkpoints, newest first."""
    names = storage.children(storage.join(out, CHECKPOINTS))
    return [
        path for name in reversed(names) if manifest.is_sealed(path := storage.join(out, CHECKPOINTS, name))
    ]


def newest_run(out: str) -> dict[str, Any]:
    """Return the settings that the newest checkpoint was trained with. They are empty if there is none."""
    runs = (manifest.peek_json(storage.join(path, manifest.MANIFEST)).get("run") for path in _sealed(out))
    return dict(next(runs, None) or {})


def save(out: str, trainer: "Trainer", run: dict[str, Any], history: History) -> None:
    import safetensors.torch

    path = path_of(out, trainer.done)
    storage.remove(path)
    storage.write_bytes(storage.join(path, _STATE), safetensors.torch.save(trainer.state()))
    manifest.seal(path, KIND, VERSION, {"step": trainer.done, "run": run, "history": history})
    for old in _sealed(out)[KEPT:]:
        storage.remove(old)


def clear(out: str) -> None:
    """Delete the checkpoints of a finished run, including incomplete ones."""
    storage.remove_partial_files(storage.join(out, CHECKPOINTS))
    Destination(out, [], clears=[f"{CHECKPOINTS}/"]).clear()


def resume(out: str, trainer: "Trainer", run: dict[str, Any]) -> History:
    """Restore `trainer` from the newest undamaged checkpoint, if there is one, and return the history up to it."""
    import safetensors.torch

    paths = _sealed(out)
    for path in paths:
        try:
            record = manifest.read_manifest(path, KIND, VERSION)
        except InputError as error:
            if path == paths[-1]:
                raise InputError(f"{error} Delete {storage.parent(path)} to start again.") from None
            say(f"{error} Resuming from the checkpoint before it.")
            continue
        for key, value in (run | {"design": run.get("design")}).items():
            if record["run"].get(key) != value:
                raise InputError(
                    f"{out} holds a checkpoint of another run: its {key} is {record['run'].get(key)}, and "
                    f"this run's is {value}. Choose another folder, or delete {storage.parent(path)}."
                )
        trainer.restore(
            safetensors.torch.load(storage.read_bytes(storage.join(path, _STATE))), record["step"]
        )
        return list(record["history"])
    return []
