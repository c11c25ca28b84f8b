"""Workers that fit one model together, each on its shard of the rows."""

from typing import TYPE_CHECKING, Protocol

import numpy as np

if TYPE_CHECKING:
    from torch import nn


class ProcessGroup(Protocol):
    rank: int
    size: int

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Return the sum of every worker's `values`. All workers must call this, in the same order."""

    def parallel(self, module: "nn.Module") -> "nn.Module":
        """Wrap the module so that its gradients are averaged over the workers."""


class _Alone:
    rank = 0
    size = 1

    def sum(self, values: np.ndarray) -> np.ndarray:
        return values

    def parallel(self, module: "nn.Module") -> "nn.Module":
        return module


ALONE: ProcessGroup = _Alone()


class TorchProcessGroup:
    """The workers of the default `torch.distributed` group, which must be able to reduce CPU tensors."""

    def __init__(self) -> None:
        from torch import distributed

        self.rank: int = distributed.get_rank()
        self.size: int = distributed.get_world_size()

    def sum(self, values: np.ndarray) -> np.ndarray:
        import torch

        total = torch.from_numpy(np.array(values, order="C"))
        torch.distributed.all_reduce(total)
        return total.numpy()

    def parallel(self, module: "nn.Module") -> "nn.Module":
        from torch.nn.parallel import DistributedDataParallel

        return DistributedDataParallel(module)
