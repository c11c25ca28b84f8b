"""The measures of a training run: whether the decoder follows the code, and whether the code moves straight."""

import io

import torch
from PIL import Image
from torch import Tensor

from naim_ray.autoencoder.architecture.adm import Encoder
from naim_ray.autoencoder.architecture.denoiser import Denoiser
from naim_ray.autoencoder.designs.design import Design
from naim_ray.autoencoder.pretraining.straightening import draw_augmentations, encode_with_curvature
from naim_ray.autoencoder.sampling.sampler import Sampler
from naim_ray.encoders.pixels import to_pictures, to_signal

PROBES = 8
STEPS = 10


@torch.no_grad()
def measure(
    design: Design, encoder: Encoder | None, unet: Denoiser, pictures: Tensor, codes: Tensor | None
) -> tuple[dict[str, float | None], bytes]:
    """Return the measures of a few pictures, and a PNG grid. `codes` are given if the encoder is frozen.

    A round trip through inverted noise looks right even when the code is ignored. So `obedience` is measured from one
    fresh noise: it is the share of the variance between the pictures that their decodings reproduce. The grid's rows
    are the pictures, their round trips, those decodings, and a path from the first picture to the last.
    """
    generator = torch.Generator(pictures.device).manual_seed(0)
    signal = to_signal(pictures, unet.size)
    curvature = None
    if encoder is not None:
        codes, curvatures = encode_with_curvature(
            encoder, signal, draw_augmentations(len(signal), ("shift", "tint"), generator)
        )
        curvature = float(curvatures.mean())
    assert codes is not None
    sampler = Sampler(unet, design, graphs=False)
    noise = torch.randn(signal.shape[1:], generator=generator, device=signal.device).expand_as(signal)
    along = torch.linspace(0, 1, len(codes), device=codes.device)[:, None]
    fresh, path, round_trip = (
        sampler.decode(start, given, STEPS).clamp(-1, 1)
        for start, given in (
            (noise, codes),
            (noise, codes[0].lerp(codes[-1], along)),
            (sampler.invert(signal, codes, STEPS), codes),
        )
    )
    wanted, shown = signal - signal.mean(dim=0), fresh - fresh.mean(dim=0)
    variance = float(wanted.square().mean())
    measures = {
        "obedience": 1 - float((shown - wanted).square().mean()) / variance if variance > 1e-8 else None,
        "bend": curvature,
        "round_trip_rmse": float((round_trip - signal).square().mean().sqrt()) / 2,
    }
    rows = [torch.cat(tuple(to_pictures(row)), dim=1) for row in (signal, round_trip, fresh, path)]
    png = io.BytesIO()
    Image.fromarray(torch.cat(rows).cpu().numpy()).save(png, "PNG")
    return measures, png.getvalue()
