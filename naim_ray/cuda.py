"""Whether torch can really compute on a GPU. Ray counts Apple's and AMD's, and NVIDIA cards of any age and driver."""

import functools


@functools.cache
def cuda_problem() -> str | None:
    import torch

    if not torch.cuda.is_available():
        return "torch finds no CUDA device, or no driver for its CUDA"
    try:
        torch.ones(2, 2, device="cuda").square().sum().item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None
