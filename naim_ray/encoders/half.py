"""Rewrites an encoder for a GPU, so that its products with weights are computed in half precision.

All else stays in float32: the sums between the blocks, which grow large, the norms, and the measurements. An int8
encoder keeps its rounded weights but does not round its activations, since CUDA has no kernel for those products.
"""

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from naim_ray.encoders.quantize import restore_products, weight_products


def in_half_precision(file: str) -> bytes | None:
    """Return the graph for a GPU, or None if the encoder has no such products, as a convolutional one has not."""
    graph = (model := onnx.load(file)).graph
    restore_products(graph)
    if not (products := {node.output[0] for node in weight_products(graph)}):
        return None
    weights = {each.name: each for each in graph.initializer}
    nodes: list[NodeProto] = []
    halved: dict[str, TensorProto] = {}
    cast = set()
    for node in graph.node:
        if products.isdisjoint(node.output):
            nodes.append(node)
            continue
        (x, w), (y,) = node.input, node.output
        if x not in cast:  # query, key and value share their input
            nodes.append(helper.make_node("Cast", [x], [f"{x}/half"], to=TensorProto.FLOAT16))
            cast.add(x)
        halved[w] = numpy_helper.from_array(numpy_helper.to_array(weights[w]).astype(np.float16), f"{w}/half")
        nodes.append(helper.make_node("MatMul", [f"{x}/half", f"{w}/half"], [f"{y}/half product"]))
        nodes.append(helper.make_node("Cast", [f"{y}/half product"], [y], to=TensorProto.FLOAT))
    used = {name for node in nodes for name in node.input}
    kept = [each for name, each in weights.items() if name in used or name not in halved]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, [*kept, *halved.values()]))
    return bytes(model.SerializeToString())
