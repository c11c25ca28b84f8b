"""The default design: an ADM U-Net on patches, which diffuses only the detail that a sketch of the code misses."""

# ruff: noqa: C408, RUF012

from naim_ray.autoencoder.designs.design import CPU, GPU, Design, Presets

# Straightening costs photos detail, so only the presets for drawn shapes have it.
# fmt: off
_PRESETS: Presets = {
    "tiny": CPU | dict(size=16, code_size=8, widths=(16, 16), encoder_widths=(16,), embed_width=16,
                       steps=20, batch=8, learning_rate=3e-3, straightening=0.2, checkpoint_every=10),
    "demo": CPU | dict(code_size=16, widths=(48, 48), encoder_widths=(32, 32),
                       steps=1_000, learning_rate=3e-3, straightening=0.5, checkpoint_every=500),
    "cpu-32": CPU | dict(code_size=128, widths=(64, 96), encoder_widths=(32, 64),
                         steps=4_000, learning_rate=2e-3, checkpoint_every=500),
    "gpu-64": GPU | dict(size=64, patch=2, widths=(96, 192, 256), encoder_widths=(32, 64, 128, 256),
                         steps=100_000, micro_batch=128),
    "gpu-128": GPU | dict(size=128, patch=2, widths=(96, 128, 256, 384),
                          encoder_widths=(32, 64, 128, 256, 256), steps=200_000, micro_batch=32),
    "gpu-256": GPU | dict(size=256, patch=4, widths=(128, 192, 256, 512),
                          encoder_widths=(64, 96, 128, 256, 256), steps=300_000, micro_batch=32),
}
# fmt: on


class Sketch(Design):
    name, presets = "sketch", _PRESETS
    denoiser = "naim_ray.autoencoder.architecture.adm:UNet"
    format_version = 1
    stored_flags = {"original": False}
    network_options = {"original": False}
