"""Decides whether this process may use a GPU, and what torch can compute on.

Ray's count is not enough. It includes Apple's and AMD's GPUs and NVIDIA cards of any age and driver, and a task that
reserves no GPU sees them all.
"""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar

_MAY_USE = ContextVar("whether a GPU may be chosen automatically", default=True)


@contextlib.contextmanager
def cpu_only() -> Iterator[None]:
    """Make the device "auto" mean the CPU within the block."""
    token = _MAY_USE.set(False)
    try:
        yield
    finally:
        _MAY_USE.reset(token)


def auto_provider() -> str:
    return "auto" if _MAY_USE.get() else "cpu"


def auto_device() -> str:
    return "cuda" if _MAY_USE.get() and not cuda_problem() else "cpu"


@functools.cache
def cuda_problem() -> str | None:
    """Return why torch cannot compute on a GPU here, or None if it can."""
    import torch

    if not torch.cuda.is_available():
        return "torch finds no CUDA device, or no driver for its CUDA"
    try:
        torch.ones(2, 2, device="cuda").square().sum().item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None


def cpu_has_bf16() -> bool:
    import torch

    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
