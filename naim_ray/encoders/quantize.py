"""Quantises the weight products of an ONNX encoder to int8.

Weights get a scale for each output, and activations one for each token, found as it passes. ONNX Runtime's
own dynamic quantisation has one scale for a whole batch, which makes a code depend on the other pictures.
"""

import os
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from naim_ray.encoders.folder import ONNX_WEIGHTS
from naim_ray.errors import InputError

FLOAT_PRODUCTS = 6
"""The products of a transformer's first block stay in float32: in DINOv2 they cause most of the error."""

_LARGEST = 127
_CONTRIB = "com.microsoft"
_CONSTANTS = {
    "int8/last_axis": np.array([-1]),
    "int8/step": np.array(1 / _LARGEST, np.float32),
    "int8/least": np.array(1e-12, np.float32),  # the scale of a token of zeros
    "int8/one": np.array(1, np.float32),
    "int8/zero": np.array(128, np.uint8),
}


def _round_tokens(x: str, opset: int) -> Iterator[NodeProto]:
    """Yield the nodes that quantise x [..., k] to x/int8 [..., k], with the scales x/scale [..., 1]."""
    yield helper.make_node("Abs", [x], [f"{x}/abs"])
    if opset >= 18:
        yield helper.make_node("ReduceMax", [f"{x}/abs", "int8/last_axis"], [f"{x}/max"])
    else:
        yield helper.make_node("ReduceMax", [f"{x}/abs"], [f"{x}/max"], axes=[-1])
    yield helper.make_node("Mul", [f"{x}/max", "int8/step"], [f"{x}/step"])
    yield helper.make_node("Max", [f"{x}/step", "int8/least"], [f"{x}/scale"])
    yield helper.make_node("Div", [x, f"{x}/scale"], [f"{x}/scaled"])
    yield helper.make_node("QuantizeLinear", [f"{x}/scaled", "int8/one", "int8/zero"], [f"{x}/int8"])


def _product(x: str, w: str, y: str) -> Iterator[NodeProto]:
    inputs = [f"{x}/int8", f"{w}/int8", "int8/one", f"{w}/scale", "int8/zero"]
    yield helper.make_node("MatMulIntegerToFloat", inputs, [f"{y}/unscaled"], domain=_CONTRIB)
    yield helper.make_node("Mul", [f"{y}/unscaled", f"{x}/scale"], [y])


def quantize(file: str) -> None:
    """Quantise the encoder in `file`, in place."""
    model = onnx.load(file)
    graph, opsets = model.graph, {each.domain: each.version for each in model.opset_import}
    weights = {w.name: w for w in graph.initializer if len(w.dims) == 2 and w.data_type == w.FLOAT}
    products = [node for node in graph.node if node.op_type == "MatMul" and node.input[1] in weights]
    chosen = {node.output[0] for node in products[FLOAT_PRODUCTS:]}
    if not chosen:
        raise InputError("Setting encoder.precision: int8 is for transformers, and this encoder is none.")

    nodes: list[NodeProto] = []
    rounded, arrays = set(), dict(_CONSTANTS)
    for node in graph.node:
        if chosen.isdisjoint(node.output):
            nodes.append(node)
            continue
        x, w = node.input
        if x not in rounded:  # query, key and value share their input
            nodes += _round_tokens(x, opsets[""])
            rounded.add(x)
        nodes += _product(x, w, node.output[0])
        values = numpy_helper.to_array(weights[w])
        scale = np.maximum(np.abs(values).max(axis=0) / _LARGEST, _CONSTANTS["int8/least"])
        arrays |= {f"{w}/int8": np.rint(values / scale).astype(np.int8), f"{w}/scale": scale}

    used = {name for node in nodes for name in node.input}
    kept = [w for w in graph.initializer if w.name in used or f"{w.name}/int8" not in arrays]
    kept += [numpy_helper.from_array(values, name) for name, values in arrays.items()]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    if _CONTRIB not in opsets:
        model.opset_import.append(helper.make_opsetid(_CONTRIB, 1))
    if is_large := os.path.exists(weights_file := os.path.join(os.path.dirname(file), ONNX_WEIGHTS)):
        os.remove(weights_file)
    onnx.save(model, file, save_as_external_data=is_large, location=ONNX_WEIGHTS)
