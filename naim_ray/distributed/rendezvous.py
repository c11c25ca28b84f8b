"""How Ray Train's workers find each other."""

import os
import uuid
from dataclasses import dataclass
from typing import Any

import ray
from ray.train.backend import Backend
from ray.train.torch import TorchConfig


def _join(backend: str | None, file: str, rank: int, size: int) -> None:
    import torch.distributed as dist

    dist.init_process_group(backend, init_method=f"file://{file}", rank=rank, world_size=size)


class _FileBackend(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        file = os.path.join(backend_config.folder, uuid.uuid4().hex)  # a restart needs a fresh file
        size, start = len(worker_group), worker_group.execute_single_async
        ray.get([start(rank, _join, backend_config.backend, file, rank, size) for rank in range(size)])


@dataclass
class _ByFile(TorchConfig):
    folder: str = ""

    @property
    def backend_cls(self) -> type[Backend]:
        return _FileBackend


def rendezvous(on_gpus: bool, folder: str) -> TorchConfig:
    """Return Train's torch config. On a loopback Ray, the workers meet through a file in the local `folder`.

    Torch's TCP store would listen on every interface, and ask the name server about each connection.
    """
    backend = "cpu:gloo,cuda:nccl" if on_gpus else "gloo"
    if ray.util.get_node_ip_address() == "127.0.0.1":
        return _ByFile(backend, folder=folder)
    return TorchConfig(backend)
