"""Seeded random graphs with symbolic dimensions.

Each is a chain of layers on floats whose scales are powers of two, so that onnxruntime's sums are
exact. Most layers leave the batch alone, in the ways that exporters write; some do not.
"""

import numpy as np
from graphs import Graph

STEP = 0.25


def ints(*values):
    return np.array(values, np.int64)


class Chain:
    """`x` is [n, t, c] between layers, where t is a number or the symbolic dimension 't'."""

    def __init__(self, seed, is_quantized):
        self.rng, self.g = np.random.default_rng(seed), Graph()
        self.is_quantized = is_quantized
        self.t, self.c = self.pick(3, 3, "t"), 4
        self.x = self.g.input("x", np.int8 if is_quantized else np.float32, ["n", self.t, self.c])
        if is_quantized:
            self.x = self.g.dequantize(self.x, STEP)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def requantized(self, x, step=STEP):
        g = self.g
        return g.dequantize(g.quantize(x, step), step) if self.is_quantized else x

    def weights(self, *shape):
        whole = self.rng.integers(-2, 3, shape).astype(np.int8)
        if self.is_quantized:
            return self.g.dequantize(self.g.constant(whole), STEP)
        return self.g.constant(whole.astype(np.float32) * STEP)

    def size(self, axis):
        g = self.g
        return g.op("Unsqueeze", g.op("Gather", g.op("Shape", self.x), np.int64(axis)), ints(0))

    def shape(self, *parts):
        parts = [it if isinstance(it, str) else ints(it) for it in parts]
        return self.g.op("Concat", *parts, axis=0)

    def gained(self, x, *shape):
        """A site with a cell for each place in `shape`."""
        gain = self.rng.choice([0.5, 1, -1], shape).astype(np.float32)
        return self.requantized(self.g.op("Relu", self.g.op("Mul", x, gain)))

    # Layers that leave the batch alone.

    def dense(self):
        self.x = self.requantized(self.g.op("MatMul", self.x, self.weights(self.c, self.c)))

    def gains(self):
        self.x = self.gained(self.x, *([] if self.t == "t" else [self.t]), self.c)

    def rows(self):
        """The batch merges with the tokens, before them or after."""
        g, is_first = self.g, self.pick(True, False)
        n, t = self.size(0), self.size(1)
        x = self.x if is_first else g.op("Transpose", self.x, perm=[1, 0, 2])
        x = g.op("Reshape", x, ints(-1, self.c)) if self.pick(0, 1) else g.op("Flatten", x, axis=2)
        x = self.requantized(g.op("Gemm", x, self.weights(self.c, self.c)))
        x = g.op("Reshape", x, self.shape(n, t, -1) if is_first else self.shape(t, -1, self.c))
        self.x = x if is_first else g.op("Transpose", x, perm=[1, 0, 2])

    def heads(self):
        """Attention's products, with the batch and two heads in one axis."""
        g, n, t = self.g, self.size(0), self.size(1)
        x = g.op("Reshape", self.gained(self.x, self.c), ints(0, 0, 2, -1))
        x = g.op("Transpose", x, perm=[0, 2, 1, 3])
        x = g.op("Reshape", x, self.shape(g.op("Mul", n, ints(2)), t, -1))
        scores = g.op("MatMul", x, g.op("Transpose", x, perm=[0, 2, 1]))
        scores = self.requantized(g.op("Mul", scores, 1 / 16), 1.0)
        x = self.requantized(g.op("Mul", g.op("MatMul", scores, x), 1 / 16), 1.0)
        x = g.op("Transpose", g.op("Reshape", x, self.shape(n, 2, t, -1)), perm=[0, 2, 1, 3])
        self.x = g.op("Reshape", x, self.shape(-1, t, self.c))

    def token(self):
        g, token = self.g, self.weights(1, 1, self.c)
        target = self.shape(self.size(0), -1, -1)
        ones = g.op("Expand", ints(1), g.op("Shape", target))
        target = g.op("Where", g.op("Equal", target, g.op("Mul", ones, np.int64(-1))), ones, target)
        token = g.op(self.pick("Expand", "Tile"), token, target)
        self.x = self.requantized(g.op("Concat", token, self.x, axis=1))
        self.t = self.t if self.t == "t" else self.t + 1

    def query(self):
        """A learned token that is projected after it is repeated."""
        g, n = self.g, self.size(0)
        rows = g.op(
            "Flatten", g.op("Tile", self.weights(1, 2, self.c), self.shape(n, 1, 1)), axis=2
        )
        rows = self.requantized(g.op("MatMul", rows, self.weights(self.c, self.c)))
        pair = g.op("Reshape", rows, self.shape(n, 2, -1))
        self.x = self.requantized(
            g.op("Add", self.x, g.op("Slice", pair, ints(1), ints(2), ints(1)))
        )

    def state(self):
        zeros = self.g.op("ConstantOfShape", self.shape(self.size(0), 1, self.c))
        self.x = self.requantized(self.g.op("Sub", zeros, self.x))

    # Layers that depend on the size of an axis, which is the batch or the tokens.

    def sums(self, axis):
        total = self.g.op(self.pick("ReduceSum", "ReduceMean"), self.x, ints(axis))
        self.x = self.requantized(self.g.op("Sub", self.x, self.requantized(total)))

    def divides(self, axis):
        size = self.g.op("Cast", self.size(axis), to=1)
        self.x = self.requantized(self.g.op("Div", self.x, size))

    def counts(self, axis):
        g = self.g
        places = g.op("Range", np.int64(0), g.op("Squeeze", self.size(axis)), np.int64(1))
        places = g.op("Reshape", g.op("Cast", places, to=1), ints(-1, *[1] * (2 - axis)))
        self.x = self.requantized(g.op("Add", self.x, places))

    def shifts(self, axis):
        pads = np.zeros(6, np.int64)
        pads[axis] = 1
        x = self.g.op("Pad", self.x, pads)
        self.x = self.g.op("Slice", x, ints(0), ints(-1), ints(axis))

    def scrambles(self, _):
        x = self.g.op("Reshape", self.gained(self.x, self.c), ints(self.c, -1))
        self.x = self.g.op("Reshape", self.g.op("Transpose", x), self.g.op("Shape", self.x))


def random_model(seed, is_quantized):
    """The model, and whether its batch is a pure one."""
    chain, is_pure = Chain(seed, is_quantized), True
    for _ in range(3):
        if chain.rng.random() < 0.8:
            getattr(
                chain, chain.pick("dense", "gains", "rows", "heads", "token", "query", "state")
            )()
        else:
            layer = chain.pick("sums", "divides", "counts", "shifts", "scrambles")
            axis = chain.pick(0, 1)
            getattr(chain, layer)(axis)
            is_pure &= axis == 1 and layer != "scrambles"
    chain.dense()
    chain.g.op("Identity", chain.gained(chain.x, chain.c), out="y")
    return chain.g.model("y"), is_pure
