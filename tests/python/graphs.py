"""Builds small ONNX models in a few lines."""

import itertools

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Graph:
    def __init__(self, opset=21):
        self.opset = opset
        self.nodes, self.inputs, self.initializers = [], [], []
        self.numbers = itertools.count()

    def input(self, name, dtype, shape):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def constant(self, value):
        """Python floats become float32; give anything else as a NumPy array or scalar."""
        array = np.asarray(value, np.float32 if type(value) is float else None)
        name = f"c{next(self.numbers)}"
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def op(self, op_type, *inputs, out=None, **attributes):
        """An input that is not a tensor's name becomes a constant. `out` may be a list."""
        out = out or f"{op_type.lower()}{next(self.numbers)}"
        names = [it if isinstance(it, str) else self.constant(it) for it in inputs]
        outputs = [out] if isinstance(out, str) else out
        self.nodes.append(helper.make_node(op_type, names, outputs, **attributes))
        return out

    def quantize(self, x, scale, zero=None, **options):
        return self.op("QuantizeLinear", x, scale, np.int8(0) if zero is None else zero, **options)

    def dequantize(self, x, scale, zero=None, **options):
        return self.op("DequantizeLinear", x, scale, *([] if zero is None else [zero]), **options)

    def model(self, *outputs):
        declared = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, declared, self.initializers)
        opsets = [helper.make_opsetid("", self.opset)]
        opsets += [helper.make_opsetid(it, 1) for it in {n.domain for n in self.nodes} if it]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def save(self, path, *outputs):
        onnx.save(self.model(*outputs), path)
        return path
