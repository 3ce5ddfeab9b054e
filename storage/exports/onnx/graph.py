"""Collects the nodes of an ONNX graph, so that the code which builds one reads like the arithmetic."""

import hashlib
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

# The onnx package's defaults are newer than what deployed runtimes load.
IR_VERSION = 8
OPSETS = {"": 17, "ai.onnx.ml": 3}

Value = str
"""The name of a tensor in the graph."""


class Graph:
    def __init__(self, reserved: Iterable[str]) -> None:
        """No inner value gets one of the `reserved` names."""
        taken = set(reserved)
        self._names = (name for i in count() if (name := f"v{i}") not in taken)
        self._graph = onnx.GraphProto(name="bpsearch")
        self._constants: dict[bytes, Value] = {}

    def __call__(self, operator: str, *operands: Value | ArrayLike, **attributes: Any) -> Value:
        """Adds a node. An operand that is not a `Value` becomes a constant, of the type that NumPy gives it."""
        inputs = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        domain, result = "ai.onnx.ml" if operator == "LabelEncoder" else "", next(self._names)
        self._graph.node.append(helper.make_node(operator, inputs, [result], domain=domain, **attributes))
        return result

    def side_by_side(self, matrices: list[Value]) -> Value:
        return self("Concat", *matrices, axis=1) if len(matrices) > 1 else matrices[0]

    def input(self, name: str, kind: int, about: str, *widths: str) -> None:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, ["rows", *widths], about))

    def output(self, name: str, value: Value, kind: int, *widths: int) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, kind, ["rows", *widths]))

    def serialise(self, metadata: dict[str, str]) -> bytes:
        opsets = [helper.make_opsetid(*pair) for pair in OPSETS.items()]
        model = helper.make_model(self._graph, ir_version=IR_VERSION, opset_imports=opsets, producer_name="bpsearch")
        helper.set_model_props(model, metadata)
        return bytes(model.SerializeToString())

    def _constant(self, values: ArrayLike) -> Value:
        """Equal constants are stored once. onnxruntime's time to load grows with their number times that of inputs."""
        tensor = numpy_helper.from_array(np.asarray(values))
        content = hashlib.sha256(tensor.SerializeToString()).digest()
        if content not in self._constants:
            self._constants[content] = tensor.name = next(self._names)
            self._graph.initializer.append(tensor)
        return self._constants[content]
