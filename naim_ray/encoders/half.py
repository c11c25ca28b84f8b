"""Rewrites an encoder for a GPU, so that its products with weights are computed in half precision.

All else stays in float32: the sums between the blocks, which grow large, the norms, and the measurements. An int8
encoder keeps its rounded weights but does not round its activations, since CUDA has no kernel for those products.
"""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper

from naim_ray.encoders.quantize import replace_products, restore_products, weight_products


def _halve_input(x: str) -> Iterator[NodeProto]:
    yield helper.make_node("Cast", [x], [f"{x}/half"], to=TensorProto.FLOAT16)


def _halve_weights(w: str, values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{w}/half": values.astype(np.float16)}


def _product(x: str, w: str, y: str) -> Iterator[NodeProto]:
    yield helper.make_node("MatMul", [f"{x}/half", f"{w}/half"], [f"{y}/half product"])
    yield helper.make_node("Cast", [f"{y}/half product"], [y], to=TensorProto.FLOAT)


def in_half_precision(file: str) -> bytes | None:
    """Return the graph for a GPU, or None if the encoder has no such products, as a convolutional one has not."""
    graph = (model := onnx.load(file)).graph
    restore_products(graph)
    if not (products := weight_products(graph)):
        return None
    replace_products(graph, products, _halve_input, _halve_weights, _product)
    return bytes(model.SerializeToString())
