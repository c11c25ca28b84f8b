"""Whether the decoder obeys the code and the code moves straight, with pictures to see it by."""

import io

import torch
from PIL import Image
from torch import Tensor

from naim_ray.autoencoder.architecture.denoiser import Denoiser
from naim_ray.autoencoder.architecture.networks import Encoder
from naim_ray.autoencoder.pretraining.straightening import draw_nudges, encode_with_bend
from naim_ray.autoencoder.sampling.diffusion import build_scheduler
from naim_ray.autoencoder.sampling.sampler import Sampler
from naim_ray.encoders.pixels import to_pictures, to_signal

PROBES = 8
STEPS = 10


@torch.no_grad()
def measure(
    encoder: Encoder | None, unet: Denoiser, pictures: Tensor, codes: Tensor | None
) -> tuple[dict[str, float | None], bytes]:
    """The measures of a few pictures, and a PNG grid. `codes` are given where the encoder is frozen.

    A round trip through inverted noise looks right even when the code is ignored, so `obedience` is judged
    from one fresh noise: the share of the differences between the pictures that their decodings show.
    The grid's rows: the pictures, their round trips, those decodings, and a path from the first to the last.
    """
    generator = torch.Generator(pictures.device).manual_seed(0)
    signal = to_signal(pictures, unet.size)
    bend = None
    if encoder is not None:
        codes, bends = encode_with_bend(
            encoder, signal, draw_nudges(len(signal), ("shift", "tint"), generator)
        )
        bend = float(bends.mean())
    assert codes is not None
    sampler = Sampler(unet, build_scheduler(unet.original), graphs=False)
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
        "bend": bend,
        "round_trip_rmse": float((round_trip - signal).square().mean().sqrt()) / 2,
    }
    rows = [torch.cat(tuple(to_pictures(row)), dim=1) for row in (signal, round_trip, fresh, path)]
    png = io.BytesIO()
    Image.fromarray(torch.cat(rows).cpu().numpy()).save(png, "PNG")
    return measures, png.getvalue()
