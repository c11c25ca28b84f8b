"""Exports an encoder as one ONNX file, and checks its codes against torch's."""

import hashlib
import logging
import warnings

import numpy as np
import torch
from torch import Tensor, nn

from naim_ray.encoders.pixels import to_signal
from naim_ray.encoders.runtime import open_session

TOLERANCE = 1e-3
"""ONNX's codes may differ from torch's by this share of the largest code."""


class PictureEncoder(nn.Module):
    """Wraps an encoder so that it takes uint8 pictures, as the ONNX file does."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, pictures: Tensor) -> Tensor:
        return self.encoder(to_signal(pictures))


def fingerprint_weights(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in network.state_dict().values():
        digest.update(tensor.detach().cpu().contiguous().numpy().tobytes())
    return digest.hexdigest()[:16]


def export_encoder(encoder: nn.Module, size: int, file: str) -> int:
    """Write `encoder`, which must be on the CPU, to `file`, and return the size of its codes."""
    network = PictureEncoder(encoder).eval()
    pictures = np.random.default_rng(0).integers(0, 256, (3, size, size, 3), np.uint8)
    for logger in ("torch.onnx", "onnxscript"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            network,
            (torch.from_numpy(pictures[:2]),),  # the check below then covers another batch size
            input_names=["pictures"],
            output_names=["codes"],
            dynamic_shapes=({0: torch.export.Dim("n")},),
            opset_version=21,
            verbose=False,
        )
        assert program is not None
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with the paths of the machine that exported it
        program.save(file, external_data=False)
        expected = network(torch.from_numpy(pictures)).numpy()
    found = open_session(file, threads=1).run(None, {"pictures": pictures})[0]
    error = np.abs(found - expected).max() / np.abs(expected).max()
    if not error <= TOLERANCE:
        raise RuntimeError(f"The exported encoder differs from torch's by {error:.2g} of the largest code.")
    return int(expected.shape[1])
