"""A finished encoder beside a torch decoder."""

import torch

from naim_ray.encoders.runtime import OnnxEncoder


def encoder_on(device: torch.device, folder: str) -> OnnxEncoder:
    provider = "auto" if device.type == "cuda" else "cpu"
    return OnnxEncoder(folder, provider=provider, threads=torch.get_num_threads(), gpu=device.index or 0)
