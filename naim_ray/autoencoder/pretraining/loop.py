"""The autoencoder's training loop. Under `torch.distributed`, every worker calls it with the same arguments."""

import hashlib
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from naim_ray.autoencoder.architecture.adm import Encoder
from naim_ray.autoencoder.architecture.denoiser import Denoiser
from naim_ray.autoencoder.architecture.networks import build_networks
from naim_ray.autoencoder.architecture.saving import (
    load_encoder,
    load_onnx_encoder,
    load_unet,
    save_autoencoder,
)
from naim_ray.autoencoder.config import Recipe
from naim_ray.autoencoder.presets import shapes_of
from naim_ray.autoencoder.pretraining import checkpoints
from naim_ray.autoencoder.pretraining.batches import Images, read_batches
from naim_ray.autoencoder.pretraining.measures import PROBES, measure
from naim_ray.autoencoder.pretraining.trainer import LOSSES, Trainer, own_share, rank_and_world
from naim_ray.encoders import folder
from naim_ray.encoders.runtime import check_pictures
from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.io.storage import PathLike
from naim_ray.progress import OnLosses, Progress, silent, untracked

HISTORY_KIND = "autoencoder-history"
HISTORY_VERSION = 1
REPORT_EVERY = 10
"""Reading the loss waits for the GPU, so it is not done in every step."""
_ENCODE_ROWS = 256


def pretrain(
    images: Images,
    recipe: Recipe,
    out: PathLike,
    *,
    start_from: PathLike | None = None,
    codes: np.ndarray | None = None,
    device: str | torch.device = "cpu",
    progress: Progress = silent,
    on_losses: OnLosses = untracked,
) -> None:
    """Train an autoencoder into `out`, or resume the same run from its last checkpoint.

    If `start_from` is an autoencoder, it is fine-tuned. If it is a pretrained encoder, it stays as it is and gains a
    decoder; its `codes` [n, d] of the images are computed here unless they are given.
    """
    out, device = storage.absolute(out), torch.device(device)
    start, start_info = folder.open_folder(start_from) if start_from else (None, None)
    _check(images, recipe, start_info)
    probe_rows = np.linspace(0, len(images) - 1, min(PROBES, len(images))).astype(np.int64)
    probes = images.take(probe_rows)
    check_pictures(probes, recipe.size)
    run = recipe.fingerprint_fields() | {
        "picture count": len(images),
        "sample of pictures": hashlib.sha256(probes.tobytes()).hexdigest()[:16],
        "start": start_info and start_info.id_as_a_start,
    }
    run_id = storage.fingerprint(run)
    if manifest.sealed_files(out) and folder.read_info(out, verify=True).run_id == run_id:
        return
    folder.check_free(out, training=True)

    trainer = Trainer(recipe, *_networks(recipe, start), device)
    history = checkpoints.resume(out, trainer, run)
    _wait_for_all()  # nobody is still reading a checkpoint when the first new one replaces it
    if codes is None and start and recipe.frozen_encoder:
        codes = _frozen_codes(images, start, device, progress)
    if codes is not None and start_info and not start_info.has_decoder:
        trainer.objective.unet.code_mean.copy_(torch.from_numpy(codes.mean(axis=0)))
        trainer.objective.unet.code_scale.copy_(torch.from_numpy(codes.std(axis=0) + 1e-3))

    is_first_worker = rank_and_world()[0] == 0
    progress(trainer.done, recipe.steps, "")
    steps = range(trainer.done, recipe.steps)
    for batch in read_batches(images, codes, recipe.batch, recipe.seed, steps, device):
        means = trainer.step(*batch)
        due = trainer.done % recipe.checkpoint_every == 0 or trainer.done == recipe.steps
        if not due and trainer.done % REPORT_EVERY:
            continue
        losses = dict(zip(LOSSES, means.tolist(), strict=True))
        if not np.isfinite(sum(losses.values())):
            raise InputError(
                f"Training diverged by step {trainer.done:,}. Start again in another folder, with a "
                f"learning_rate below {recipe.learning_rate:g}."
            )
        if due and is_first_worker:
            known = None if codes is None else codes[probe_rows]
            measures, grid = _sample(trainer, probes, known)
            history.append({"step": trainer.done, "loss": losses, **measures})
            _record(out, history, grid)
            checkpoints.save(out, trainer, run, history)
        progress(trainer.done, recipe.steps, _status(losses, history))
        on_losses(trainer.done, losses, checkpoints.path_of(out, trainer.done) if due else None)

    if is_first_worker:
        encoder, unet = trainer.averaged()
        origin = f", starting from the {start_info.description}" if start_info else ""
        save_autoencoder(
            encoder or str(start),
            unet,
            recipe,
            out,
            description=f"{'diffusion autoencoder' if encoder else 'decoder'} at {recipe.frame_size} px, "
            f"trained for {recipe.steps:,} steps on {len(images):,} pictures{origin}",
            terms=start_info.terms if start_info else None,
            run_id=run_id,
        )
        checkpoints.clear(out)
    _wait_for_all()


def _check(images: Images, recipe: Recipe, start: folder.AutoencoderInfo | None) -> None:
    if not len(images):
        raise InputError("There are no pictures to train the autoencoder on.")
    if (world := rank_and_world()[1]) > recipe.batch:
        raise InputError(f"A batch of {recipe.batch} cannot be shared by {world} workers. Raise the batch.")
    recipe.check_encoder()
    needed: dict[str, Any] = {"frozen_encoder": False}
    if start and start.recipe:
        needed = shapes_of(start.recipe)
    elif start:
        needed = {"frozen_encoder": True, "size": start.size, "code_size": start.code_size}
    given = shapes_of(recipe.model_dump(mode="json"))
    for key, value in needed.items():
        if given[key] != value:
            raise InputError(
                f"The recipe's {key} is {given[key]}, but its starting point needs {value}. "
                "Give `resolve` and `pretrain` the same start_from."
            )


def _networks(recipe: Recipe, start: str | None) -> tuple[Encoder | None, Denoiser]:
    if start and folder.read_info(start).has_decoder:
        return None if recipe.frozen_encoder else load_encoder(start), load_unet(start)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        return build_networks(recipe)


def _frozen_codes(images: Images, start: str, device: torch.device, progress: Progress) -> np.ndarray:
    """Return every picture's code [n, d]. They are made once, since encoding can cost more than a training step."""
    encoder = load_onnx_encoder(start, device)
    codes = np.zeros((len(images), encoder.info.code_size), np.float32)
    rows = np.arange(len(images))[own_share(len(images))]
    for first in range(0, len(rows), _ENCODE_ROWS):
        progress(first, len(rows), "pictures encoded before training")
        part = rows[first : first + _ENCODE_ROWS]
        codes[part] = encoder.encode(images.take(part))
    if dist.is_initialized():
        for piece in torch.from_numpy(codes).split(1 << 16):  # the other workers' rows are zero here
            shared = piece.to(device)
            dist.all_reduce(shared)
            piece.copy_(shared)
    return codes


def _sample(trainer: Trainer, probes: np.ndarray, codes: np.ndarray | None) -> tuple[dict[str, Any], bytes]:
    known = None if codes is None else torch.tensor(codes, device=trainer.device)
    return measure(trainer.design, *trainer.averaged(), torch.tensor(probes, device=trainer.device), known)


def _record(out: str, history: checkpoints.History, grid: bytes) -> None:
    """Write the history and the sample grid. The history comes first: it proves to a rerun that the files are ours."""
    manifest.write_record(
        storage.join(out, folder.HISTORY), HISTORY_KIND, HISTORY_VERSION, {"history": history}
    )
    name = f"{checkpoints.step_name(history[-1]['step'])}.png"
    storage.write_bytes(storage.join(out, folder.SAMPLES, name), grid)


def _status(losses: dict[str, float], history: checkpoints.History) -> str:
    obedience = history[-1]["obedience"] if history else None
    return f"loss {losses['diffusion']:.3f}" + ("" if obedience is None else f", obedience {obedience:.2f}")


def _wait_for_all() -> None:
    if dist.is_initialized():
        dist.barrier()
