"""Gives the patch features of an encoder whose code ends in their mean, by adding an output to its ONNX graph."""

import math
import os

import numpy as np

from naim_ray.encoders.folder import ONNX_FILE, open_folder
from naim_ray.encoders.runtime import open_session

_MEANS, _RESHAPES = ("ReduceMean", "GlobalAveragePool"), ("Concat", "Flatten", "Reshape", "Squeeze")
_FEWEST_A_SIDE = 4


class PatchEncoder:
    def __init__(self, model: bytes, folder: str, output: str, threads: int | None) -> None:
        self._session = open_session(model, threads=threads, weights_in=folder)
        self._output, self._channels_first = output, False
        self.width = 0
        """The number of features of a patch. The last `width` numbers of a code are the patches' mean."""

    @classmethod
    def of(cls, folder: str, threads: int | None = None) -> "PatchEncoder | None":
        """Return the patch encoder of an autoencoder folder, or None if its code does not end in a mean of patches."""
        local, info = open_folder(folder)
        if not info.frozen_encoder:
            return None
        import onnx

        # Weights in a file of their own stay there, since protobuf cannot write a graph of over 2 GB.
        model = onnx.load(os.path.join(local, ONNX_FILE), load_external_data=False)
        producers = {name: node for node in model.graph.node for name in node.output}
        node = producers.get(model.graph.output[0].name)
        while node is not None and node.op_type in _RESHAPES:
            node = producers.get(node.input[-1 if node.op_type == "Concat" else 0])
        if node is None or node.op_type not in _MEANS:
            return None
        model.graph.output.append(
            onnx.helper.make_tensor_value_info(node.input[0], onnx.TensorProto.FLOAT, None)
        )
        encoder = cls(model.SerializeToString(), local, node.input[0], threads)
        trial = np.random.default_rng(0).integers(0, 256, (info.size, info.size, 3), np.uint8)
        for encoder._channels_first in (False, True):
            code, tokens = encoder._tokens(trial)
            mean, tail = tokens.mean(axis=0), code[-tokens.shape[1] :]
            is_mean = mean.shape == tail.shape and np.allclose(mean, tail, atol=1e-3)
            if is_mean and len(tokens) >= _FEWEST_A_SIDE**2:
                encoder.width = len(mean)
                return encoder
        return None

    def _tokens(self, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a picture's code [d] and its tokens [tokens, width]."""
        names = [self._session.get_outputs()[0].name, self._output]
        (code,), (found,) = self._session.run(names, {"pictures": np.ascontiguousarray(picture[None])})
        if self._channels_first:
            return code, found.reshape(len(found), -1).T
        return code, found.reshape(-1, found.shape[-1])

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        """Return the patches [side, side, width], without the class token and registers, which come first."""
        tokens = self._tokens(picture)[1]
        side = math.isqrt(len(tokens))
        return np.asarray(tokens[-(side**2) :].reshape(side, side, -1))
