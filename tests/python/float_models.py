"""Small float networks in the shapes that people prove, written as PyTorch's exporter would."""

import numpy as np
from float_graphs import F32, I64, FloatGraph


def matrix(g, rows, columns):
    return g.weights(rows, columns) * F32(2 / rows**0.5)


def dense(g, x, rows, columns):
    return g.op("Add", g.op("MatMul", x, matrix(g, rows, columns)), g.weights(columns) / 4)


def layer_norm(g, x, width):
    return g.op("LayerNormalization", x, 1 + g.weights(width) / 4, g.weights(width) / 4)


def spelt_norm(g, x):
    """As older versions of PyTorch export it, with the difference written twice."""
    mean = g.op("ReduceMean", x, axes=[-1])
    variance = g.op("ReduceMean", g.op("Pow", g.op("Sub", x, mean), 2.0), axes=[-1])
    return g.op("Div", g.op("Sub", x, mean), g.op("Sqrt", g.op("Add", variance, 1e-12)))


def gelu(g, x):
    gate = g.op("Add", g.op("Erf", g.op("Div", x, 2**0.5)), 1.0)
    return g.op("Mul", g.op("Mul", x, gate), 0.5)


def mlp(g):
    x = g.ranged("x", [1, 10], -1, 1)
    for rows in 10, 24:
        x = gelu(g, layer_norm(g, dense(g, x, rows, 24), 24))
    return g.op("Softmax", dense(g, x, 24, 4))


def cnn(g):
    x = g.ranged("x", [1, 1, 8, 8], 0, 1)
    for rows, columns in (1, 3), (3, 4):
        window = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [1, 1]}
        x = g.op("Conv", x, g.weights(columns, rows, 3, 3) / 2, g.weights(columns), **window)
        statistics = [1 + g.weights(columns) / 4 for _ in range(4)]
        x = g.op("Relu", g.op("BatchNormalization", x, *statistics))
        x = g.op("MaxPool", x, kernel_shape=[2, 2], pads=[0] * 4, strides=[2, 2])
    x = g.op("Flatten", g.op("GlobalAveragePool", x))
    return g.op("Gemm", x, matrix(g, 3, 4), g.weights(3), transB=1)


def lstm(g):
    x, hidden = g.ranged("x", [6, 1, 4], -1, 1), 5
    weights = [
        g.weights(1, 4 * hidden, 4),
        g.weights(1, 4 * hidden, hidden),
        g.weights(1, 8 * hidden),
    ]
    _, last = g.op("LSTM", x, *weights, hidden_size=hidden, out=["all", "last"])
    return g.op("Sigmoid", dense(g, g.op("Squeeze", last, I64([0])), hidden, 2))


def attention(g, x, tokens, width, heads):
    parts = [f"{it}{next(g.numbers)}" for it in "qkv"]
    g.op("Split", dense(g, x, width, 3 * width), I64([width] * 3), axis=2, out=parts)
    q, k, v = (
        g.op("Transpose", g.op("Reshape", it, I64([1, tokens, heads, -1])), perm=perm)
        for it, perm in zip(parts, ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3]), strict=True)
    )
    scores = g.op("Mul", g.op("MatMul", q, k), (width / heads) ** -0.5)
    scores = g.op("Where", ~np.tri(tokens, dtype=bool), -np.inf, scores)
    y = g.op("Transpose", g.op("MatMul", g.op("Softmax", scores, axis=-1), v), perm=[0, 2, 1, 3])
    return dense(g, g.op("Reshape", y, I64([1, tokens, width])), width, width)


def gpt(g, tokens=4, width=8, heads=2, words=11):
    x = g.op("Gather", g.weights(words, width), g.ranged("tokens", [1, tokens], 0, words - 1, I64))
    x = g.op("Add", x, g.weights(tokens, width))
    for _ in range(2):
        x = g.op("Add", x, attention(g, spelt_norm(g, x), tokens, width, heads))
        inner = gelu(g, dense(g, layer_norm(g, x, width), width, 2 * width))
        x = g.op("Add", x, dense(g, inner, 2 * width, width))
    return g.op("MatMul", layer_norm(g, x, width), matrix(g, width, words))


MODELS = {it.__name__: it for it in (mlp, cnn, lstm, gpt)}


def build_model(name):
    """Returns the graph, and its model."""
    g = FloatGraph(0, opset=17)
    return g, g.finished(MODELS[name](g))
