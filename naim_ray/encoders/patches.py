"""The patches of an encoder whose code ends in their mean. Its ONNX file is given one more output, in memory."""

import math
import os

import numpy as np

from naim_ray.encoders.folder import ONNX_FILE, open_folder
from naim_ray.encoders.runtime import open_session

_MEANS, _PASSED_ON = ("ReduceMean", "GlobalAveragePool"), ("Concat", "Flatten", "Reshape", "Squeeze")
_FEWEST_A_SIDE = 4


class PatchEncoder:
    def __init__(self, model: bytes, folder: str, output: str, threads: int | None) -> None:
        self._session = open_session(model, threads=threads, weights_in=folder)
        self._output, self._channels_first = output, False
        self.width = 0
        """Of a patch, and so of the end of the code that is their mean."""

    @classmethod
    def of(cls, folder: str, threads: int | None = None) -> "PatchEncoder | None":
        """None for an encoder of any other form."""
        local, info = open_folder(folder)
        if not info.frozen_encoder:
            return None
        import onnx

        # Weights in a file of their own stay there, since protobuf cannot write a graph of over 2 GB.
        model = onnx.load(os.path.join(local, ONNX_FILE), load_external_data=False)
        makers = {name: node for node in model.graph.node for name in node.output}
        node = makers.get(model.graph.output[0].name)
        while node is not None and node.op_type in _PASSED_ON:
            node = makers.get(node.input[-1 if node.op_type == "Concat" else 0])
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
            if (
                len(tokens) >= _FEWEST_A_SIDE**2
                and mean.shape == tail.shape
                and np.allclose(mean, tail, atol=1e-3)
            ):
                encoder.width = len(mean)
                return encoder
        return None

    def _tokens(self, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        names = [self._session.get_outputs()[0].name, self._output]
        (code,), (found,) = self._session.run(names, {"pictures": np.ascontiguousarray(picture[None])})
        return code, found.reshape(len(found), -1).T if self._channels_first else found.reshape(
            -1, found.shape[-1]
        )

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        """[side, side, width]. Tokens beyond a square are a class token and registers, which come first."""
        tokens = self._tokens(picture)[1]
        side = math.isqrt(len(tokens))
        return np.asarray(tokens[-(side**2) :].reshape(side, side, -1))
