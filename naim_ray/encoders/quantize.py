"""Quantises the weight products of an ONNX encoder to int8.

Weights get a scale for each output, and activations one for each token, found as it passes. ONNX Runtime's
own dynamic quantisation has one scale for a whole batch, which makes a code depend on the other pictures.
Only standard operators are used, so an exported model runs anywhere.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from naim_ray.encoders.folder import ONNX_WEIGHTS
from naim_ray.errors import InputError

FLOAT_PRODUCTS = 6
"""The products of a transformer's first block stay in float32: in DINOv2 they cause most of the error."""

_LARGEST, LARGEST_WEIGHT = 127, 64
"""A CPU without VNNI adds two products in 16 bits. Larger weights would overflow, or need kernels a third slower."""
_STEPS_OF_INPUT = ("abs", "max", "step", "scale", "scaled", "int8")
_STEPS_OF_OUTPUT = ("sums", "floats", "unscaled")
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


def _round_weights(w: str, values: np.ndarray) -> dict[str, np.ndarray]:
    scale = np.maximum(np.abs(values).max(axis=0) / LARGEST_WEIGHT, _CONSTANTS["int8/least"])
    return {f"{w}/int8": np.rint(values / scale).astype(np.int8), f"{w}/scale": scale}


def _product(x: str, w: str, y: str) -> Iterator[NodeProto]:
    yield helper.make_node("MatMulInteger", [f"{x}/int8", f"{w}/int8", "int8/zero"], [f"{y}/sums"])
    yield helper.make_node("Cast", [f"{y}/sums"], [f"{y}/floats"], to=TensorProto.FLOAT)
    yield helper.make_node("Mul", [f"{y}/floats", f"{w}/scale"], [f"{y}/unscaled"])
    yield helper.make_node("Mul", [f"{y}/unscaled", f"{x}/scale"], [y])


def weight_products(graph: GraphProto) -> list[NodeProto]:
    """Return the nodes that multiply by a float32 matrix of weights."""
    weights = {w.name for w in graph.initializer if len(w.dims) == 2 and w.data_type == w.FLOAT}
    return [node for node in graph.node if node.op_type == "MatMul" and node.input[1] in weights]


def replace_products(
    graph: GraphProto,
    products: Sequence[NodeProto],
    convert_input: Callable[[str], Iterable[NodeProto]],
    convert_weights: Callable[[str, np.ndarray], dict[str, np.ndarray]],
    multiply: Callable[[str, str, str], Iterable[NodeProto]],
) -> None:
    """Replace each of the `products` y = x w by the nodes `multiply(x, w, y)`, which read the converted x and w."""
    chosen, weights = {node.output[0] for node in products}, {each.name: each for each in graph.initializer}
    nodes: list[NodeProto] = []
    converted = set()
    for node in graph.node:
        if chosen.isdisjoint(node.output):
            nodes.append(node)
            continue
        x, w = node.input
        if x not in converted:  # query, key and value share their input
            nodes += convert_input(x)
            converted.add(x)
        nodes += multiply(x, w, node.output[0])
    used = {name for node in nodes for name in node.input}
    replaced = dict.fromkeys(node.input[1] for node in products)
    kept = [each for name, each in weights.items() if name in used or name not in replaced]
    for w in replaced:
        arrays = convert_weights(w, numpy_helper.to_array(weights[w]))
        kept += map(numpy_helper.from_array, arrays.values(), arrays)
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))


def restore_products(graph: GraphProto) -> None:
    """Turn the quantised products back into float32 ones, whose weights stay rounded."""
    arrays, restored, steps = {each.name: each for each in graph.initializer}, {}, set()
    for node in graph.node:
        # Stored encoders of format 3 and earlier have ONNX Runtime's own MatMulIntegerToFloat.
        if node.op_type.startswith("MatMulInteger") and "int8/zero" in node.input:
            x, w, y = (name.rpartition("/")[0] for name in (*node.input[:2], node.output[0]))
            restored[f"{y}/unscaled"] = x, w
            steps |= {f"{x}/{each}" for each in _STEPS_OF_INPUT} | {
                f"{y}/{each}" for each in _STEPS_OF_OUTPUT
            }
    for w in {w for _, w in restored.values()}:
        whole, scale = (numpy_helper.to_array(arrays.pop(f"{w}/{each}")) for each in ("int8", "scale"))
        arrays[w] = numpy_helper.from_array(whole * scale, w)
    nodes = [
        helper.make_node("MatMul", restored[node.input[0]], node.output)
        if not restored.keys().isdisjoint(node.input)
        else node
        for node in graph.node
        if steps.isdisjoint(node.output)
    ]
    kept = [each for name, each in arrays.items() if name not in _CONSTANTS]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))


def quantize(file: str) -> None:
    """Quantise the encoder in `file`, in place."""
    graph = (model := onnx.load(file)).graph
    if not (products := weight_products(graph)[FLOAT_PRODUCTS:]):
        raise InputError("Setting encoder.precision: int8 is for transformers, and this encoder is none.")
    opset = next(each.version for each in model.opset_import if not each.domain)
    graph.initializer.extend(map(numpy_helper.from_array, _CONSTANTS.values(), _CONSTANTS))
    replace_products(graph, products, lambda x: _round_tokens(x, opset), _round_weights, _product)
    if is_large := os.path.exists(weights_file := os.path.join(os.path.dirname(file), ONNX_WEIGHTS)):
        os.remove(weights_file)
    onnx.save(model, file, save_as_external_data=is_large, location=ONNX_WEIGHTS)
