"""The presets as plain values; `Recipe` says what each means.

This module, the networks, the trainer and the sampler need only torch and diffusers, so that the GPU
benchmarks run on a bare machine.
"""

# ruff: noqa: C408
from typing import Any

_TUNED: dict[str, Any] = {
    "original": False,
    "frozen_encoder": False,
    "lean": False,
    "blocks": 1,
    "attention": (),
    "encoder_blocks": 1,
    "straightening": 0.0,  # it costs photos detail, so only the presets for drawn shapes have it
    "nudges": ("shift", "tint"),
    "ema_decay": 0.99,
    "seed": 0,
}
_CPU = _TUNED | {
    "size": 32,
    "patch": 4,
    "embed_width": 64,
    "batch": 32,
    "micro_batch": 64,
    "compile": False,  # on a GPU, compiling would take longer than these short schedules do
}
_GPU = _TUNED | {
    "code_size": 512,
    "blocks": 2,
    "attention": (16,),
    "embed_width": 512,
    "batch": 128,
    "learning_rate": 3e-4,
    "ema_decay": 0.9995,
    "compile": True,
    "checkpoint_every": 5_000,
}
_ORIGINAL = _GPU | {
    "original": True,
    "patch": 1,
    "encoder_blocks": 2,
    "learning_rate": 1e-4,
    "ema_decay": 0.9999,
    "compile": False,
}
_LEAN = {"lean": True, "code_size": 768, "encoder_widths": (1,)}  # the pretrained encoder's take their place

# fmt: off
_PRESETS: dict[str, dict[str, Any]] = {
    "tiny": _CPU | dict(size=16, code_size=8, widths=(16, 16), encoder_widths=(16,), embed_width=16,
                        steps=20, batch=8, learning_rate=3e-3, straightening=0.2, checkpoint_every=10),
    "demo": _CPU | dict(code_size=16, widths=(48, 48), encoder_widths=(32, 32),
                        steps=1_000, learning_rate=3e-3, straightening=0.5, checkpoint_every=500),
    "cpu-32": _CPU | dict(code_size=128, widths=(64, 96), encoder_widths=(32, 64),
                          steps=4_000, learning_rate=2e-3, checkpoint_every=500),
    "gpu-64": _GPU | dict(size=64, patch=2, widths=(96, 192, 256), encoder_widths=(32, 64, 128, 256),
                          steps=100_000, micro_batch=128),
    "gpu-128": _GPU | dict(size=128, patch=2, widths=(96, 128, 256, 384),
                           encoder_widths=(32, 64, 128, 256, 256), steps=200_000, micro_batch=32),
    "gpu-256": _GPU | dict(size=256, patch=4, widths=(128, 192, 256, 512),
                           encoder_widths=(64, 96, 128, 256, 256), steps=300_000, micro_batch=32),
    "cpu-decoder-64": _CPU | _LEAN | dict(size=64, widths=(96, 128, 192), embed_width=256, steps=8_000, batch=64,
                                          learning_rate=2e-3, checkpoint_every=1_000),
    "gpu-decoder-64": _GPU | _LEAN | dict(size=64, patch=2, widths=(96, 192, 256, 256), attention=(8,),
                                          steps=30_000, learning_rate=1e-3, micro_batch=128),
    "gpu-decoder-128": _GPU | _LEAN | dict(size=128, patch=4, widths=(192, 256, 384, 384), attention=(8,),
                                           steps=60_000, learning_rate=1e-3, micro_batch=64),
    # The original starts at 64 px. This is that model on smaller pictures, as a baseline for a CPU.
    "original-32": _ORIGINAL | dict(size=32, widths=(64, 128, 256, 512),
                                    encoder_widths=(64, 128, 256, 512, 512), steps=562_500, micro_batch=32),
    "original-64": _ORIGINAL | dict(size=64, widths=(64, 128, 256, 512),
                                    encoder_widths=(64, 128, 256, 512, 512), steps=562_500, micro_batch=32),
    "original-128": _ORIGINAL | dict(size=128, widths=(128, 128, 256, 384, 512),
                                     encoder_widths=(128, 128, 256, 384, 512, 512),
                                     steps=1_015_625, micro_batch=16),
    "original-256": _ORIGINAL | dict(size=256, widths=(128, 128, 256, 256, 512, 512),
                                     encoder_widths=(128, 128, 256, 256, 512, 512, 512),
                                     steps=1_406_250, batch=64, micro_batch=4),
}
# fmt: on

PRESETS = {name: {"name": name, "frame_size": values["size"], **values} for name, values in _PRESETS.items()}
