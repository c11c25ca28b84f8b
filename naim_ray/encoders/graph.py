"""Write an ONNX graph an operator at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET, _ML_OPSET, _IR_VERSION = 18, 3, 8


class Graph:
    """An ONNX graph under construction. Values are passed by name. Inner names, such as "/7", begin with `prefix`."""

    def __init__(self, prefix: str = "/", floats: type = np.float64) -> None:
        self._prefix, self._floats = prefix, floats
        self.proto = helper.make_graph([], "naim-ray", [], [])
        self.opsets = {"": OPSET, "ai.onnx.ml": _ML_OPSET}
        self._functions: list[onnx.FunctionProto] = []
        self._ir_version, self._count = _IR_VERSION, 0

    def _name(self) -> str:
        self._count += 1
        return f"{self._prefix}{self._count}"

    def input(self, name: str, dtype: Any, shape: Sequence[int | str], doc: str) -> str:
        kind = onnx.TensorProto.STRING if dtype is str else helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.proto.input.append(helper.make_tensor_value_info(name, kind, shape, doc))
        return name

    def output(self, name: str, value: str, shape: Sequence[int | str], doc: str) -> None:
        self.proto.node.append(helper.make_node("Identity", [value], [name]))
        self.proto.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, shape, doc))

    def constant(self, value: Any) -> str:
        """Add a constant and return its name. Integers become int64, and other numbers the graph's `floats`."""
        array = np.asarray(value)
        array = array.astype(np.int64 if array.dtype.kind in "iu" else self._floats)
        self.proto.initializer.append(numpy_helper.from_array(array, name := self._name()))
        return name

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator and return the name of its result. An input that is not a string is a constant."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.proto.node.append(helper.make_node(operator, names, [name := self._name()], **attributes))
        return name

    def double(self, value: str) -> str:
        return self("Cast", value, to=onnx.TensorProto.DOUBLE)

    def integer(self, value: str) -> str:
        return self("Cast", value, to=onnx.TensorProto.INT64)

    def column(self, value: str) -> str:
        """Reshape a value from [n] to [n, 1]."""
        return self("Unsqueeze", value, [1])

    def call(self, model: onnx.ModelProto, value: str) -> str:
        """Inline a model whose only input is `value`, and return its first output.

        A model with a fixed batch size is run on one row at a time.
        """
        own = {each.domain: each.version for each in model.opset_import}
        if own[""] < OPSET:
            model, own[""] = onnx.version_converter.convert_version(model, OPSET), OPSET
        inner = onnx.compose.add_prefix_graph(model.graph, "/encoder/")
        if inner.input[0].type.tensor_type.shape.dim[0].dim_value:
            body = helper.make_graph(inner.node, "one at a time", inner.input[:1], inner.output[:1])
            result = self("Flatten", self("Scan", self.column(value), body=body, num_scan_inputs=1))
        else:
            self.proto.node.append(helper.make_node("Identity", [value], [inner.input[0].name]))
            self.proto.node.extend(inner.node)
            result = inner.output[0].name
        self.proto.initializer.extend(inner.initializer)
        self._functions += model.functions
        self.opsets, self._ir_version = self.opsets | own, max(self._ir_version, model.ir_version)
        return result

    def model(self) -> onnx.ModelProto:
        opsets = [helper.make_opsetid(domain, version) for domain, version in self.opsets.items()]
        return helper.make_model(
            self.proto,
            opset_imports=opsets,
            functions=self._functions,
            ir_version=self._ir_version,
            producer_name="naim-ray",
        )
