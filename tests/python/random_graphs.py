"""Random QDQ graphs. Their scales are short binary fractions, so onnxruntime is exact on them."""

import numpy as np
from graphs import Graph
from runtime import Runtime

F32 = np.float32


class RandomGraph:
    """Keeps every tensor at rank 3, so that any step can follow any other."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.g = Graph()
        self.outputs = []
        self.activations = [self.dequantized(self.g.input("x", np.int8, [2, 4, 4]), 1.0)]

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def shape(self, name):
        runtime = Runtime(self.g.model(name))
        return runtime.run({"x": np.zeros([2, 4, 4], np.int8)})[name].shape

    def constant(self, x, *values):
        """A scalar, or values along one axis of x."""
        shape, axis = self.shape(x), self.pick(None, 0, 1, 1, 2)
        extents = [] if axis is None else [shape[axis]] + [1] * (2 - axis)
        return self.rng.choice(values, extents).astype(F32)

    def dequantized(self, q, scale):
        return self.g.dequantize(q, scale, np.int8(self.pick(0, 0, -128, 17)))

    def elementwise(self, x):
        op = self.pick("Relu", "Abs", "Neg", "Floor", "Add", "Mul", "Max", "Min", "PRelu", "Where")
        if op == "Where":
            is_low = self.g.op("Less", x, self.constant(x, -8, 3, 20))
            return self.g.op(op, is_low, self.g.op("Neg", x), x)
        if op in ("Relu", "Abs", "Neg", "Floor"):
            return self.g.op(op, x)
        return self.g.op(op, x, self.constant(x, *([-2, 0.5, 1] if op == "Mul" else [-16, 0.5, 4])))

    def layout(self, x):
        shape, axis = self.shape(x), self.pick(0, 1, 2)
        pads = np.roll([self.pick(0, 1), 0, 0, 1, 0, 0], axis)
        op, operands, attributes = self.pick(
            ("Transpose", [], {"perm": self.rng.permutation(3).tolist()}),
            ("Reshape", [self.rng.permutation(shape)], {}),
            ("Slice", [[-1], [-99], [axis], [self.pick(-1, -2)]], {}),
            ("Gather", [self.rng.integers(shape[axis], size=3)], {"axis": axis}),
            ("Pad", [pads, self.pick(0.0, 8.0, -200.0, 0.125)], {}),
            ("Pad", [pads], {"mode": "edge"}),
        )
        return self.g.op(op, x, *operands, **attributes)

    def weights(self, shape, axis):
        scales = self.rng.choice([0.25, 0.5], shape[axis]).astype(F32)
        zeros = self.rng.integers(-1, 2, shape[axis], np.int8)
        return self.g.dequantize(self.rng.integers(-3, 4, shape, np.int8), scales, zeros, axis=axis)

    def linear(self, x):
        _, channels, length = self.shape(x)
        op, groups = (
            self.pick("Conv", "Conv", "MatMul", "Pool", "ReduceSum"),
            self.pick(1, channels),
        )
        if op == "Conv":
            weights = self.weights([channels, channels // groups, self.pick(1, min(length, 2))], 0)
            bias = self.pick("", self.rng.integers(-9, 9, channels).astype(F32))
            return self.g.op(op, x, weights, bias, group=groups, pads=[self.pick(0, 1), 0])
        if op == "MatMul":
            return self.g.op(op, x, self.weights([length, 4], 1))
        if op == "ReduceSum":
            return self.g.op(op, x, [self.pick(0, 1, 2)])
        return self.g.op(self.pick("MaxPool", "AveragePool"), x, kernel_shape=[min(length, 2)])

    def join(self, x):
        partners = [it for it in self.activations if self.shape(it) == self.shape(x)]
        if not partners:
            return x
        other = self.pick(*partners)
        operands = self.pick((x, other), (other, x), (x, self.elementwise(other)))
        op = self.pick("Add", "Add", "Sub", "Max", "Concat", "Concat")
        return self.g.op(op, *operands, **({"axis": self.pick(0, 1, 2)} if op == "Concat" else {}))

    def add_layer(self):
        x = self.pick(self.activations[-1], *self.activations[-2:])
        x = self.pick(self.linear, self.linear, self.layout, self.join)(x)
        for _ in range(self.pick(0, 1, 2, 3)):
            x = self.pick(self.elementwise, self.elementwise, self.layout, self.join)(x)
        q = self.g.quantize(x, self.pick(0.5, 2.0, 3.0, 8.0), np.int8(self.pick(0, -128, 5)))
        self.activations.append(self.dequantized(q, self.pick(0.5, 1.0, 1.0)))
        self.outputs += [q] * self.pick(0, 1)


def random_model(seed, layers=4):
    graph = RandomGraph(seed)
    for _ in range(layers):
        graph.add_layer()
    # A model with no site is refused, and the layers may all be skipped.
    sure = graph.g.quantize(graph.activations[0], 2.0)
    return graph.g.model(*graph.outputs, graph.activations[-1], sure)
