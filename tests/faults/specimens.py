"""Small models, with options, that take a faulty build through each of its parts. Some must fail,
so that a fault in the judging has something to pass."""

from functools import partial

import numpy as np
from float_graphs import random_graph
from graphs import Graph
from random_graphs import random_model

F32 = np.float32
ROUNDINGS = [
    ["--keep-bits", "5"],
    ["--keep-bits", "4", "--clamp"],
    ["--keep-bits", "6", "--rounding", "truncate", "--entries", "minimax"],
    ["--keep-bits", "6", "--rounding", "approximate"],
]
FAILURES = [
    ["--keep-bits", "3", "--no-overflow-protection"],
    ["--keep-bits", "5", "--max-error", "1"],
    ["--rebase", "floor", "--max-error", "0"],
    ["--limit-bits", "15"],
    ["--limit-bits", "16"],
]
UNARY = ["Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Elu"]
UNARY += ["Erf", "Exp", "Gelu", "HardSwish", "Log", "Reciprocal", "Round", "Sigmoid", "Sign"]
UNARY += ["Sin", "Sinh", "Softplus", "Softsign", "Sqrt", "Tan", "Tanh"]
BINARY = ["Add", "Sub", "Mul", "Mul", "Div", "Min", "Max", "Pow"]
COMPARISONS = ["Less", "LessOrEqual", "Equal"]


def curves(functions, scale, step, dtype):
    """Each function of one wide input."""
    g = Graph()
    x = g.dequantize(g.input("x", np.int32, [1]), scale)
    return g.model(*(g.quantize(it(g, x), step, dtype(3)) for it in functions))


def unary(*names):
    return [lambda g, x, it=it: g.op(it, x) for it in names]


TWICE = [
    lambda g, x: g.op("Mul", x, x),
    lambda g, x: g.op("Sub", g.op("Tanh", x), g.op("Mul", x, 0.3)),
    lambda g, x: g.op("Mul", g.op("Sub", x, 1.0), g.op("Sub", 2.5, x)),
    lambda g, x: g.op("Div", x, g.op("Add", g.op("Mul", x, x), 0.5)),
    lambda g, x: g.op("Pow", x, 4.0),
    lambda g, x: g.op("Max", g.op("Neg", x), g.op("Min", x, 1.5)),
    lambda g, x: g.op("Mod", x, 1.7, fmod=1),
    lambda g, x: g.op("Where", g.op("Less", x, 0.7), g.op("Neg", x), x),
    lambda g, x: g.op("Where", g.op("Equal", x, 0.0), 2.0, x),
]


def tangle(rng, g, x, depth=3):
    """A random function that uses x more than once."""
    if not depth:
        return g.op("Add", g.op("Mul", x, F32(rng.normal())), F32(rng.normal()))
    a, b = tangle(rng, g, x, depth - 1), tangle(rng, g, x, rng.integers(depth))
    op = str(rng.choice([*UNARY, *BINARY * 3, *COMPARISONS * 2]))
    if op in COMPARISONS:
        return g.op("Where", g.op(op, a, b), a, tangle(rng, g, x, 0))
    return g.op(op, a, b) if op in BINARY else g.op(op, a)


def layers(op, shape, weights=None, **attributes):
    """A linear op on an input whose zero point lies outside its range, and a Relu."""
    rng, g = np.random.default_rng(0), Graph()
    x = g.op("Max", g.input("x", np.int8, shape), np.int8(-20))
    operands = [g.dequantize(x, 0.013, np.int8(-50))]
    if weights:
        operands.append(g.dequantize(rng.integers(-40, 41, weights, np.int8), 0.003, np.int8(2)))
    return g.model(g.quantize(g.op("Relu", g.op(op, *operands, **attributes)), 0.007))


def variables(*zeros):
    """A product with no constant operand."""
    g = Graph()
    a, b = (g.dequantize(g.input(it, np.int8, [3, 3]), 0.1, zeros[k]) for k, it in enumerate("ab"))
    return g.model(g.quantize(g.op("MatMul", a, b), 3.0))


def join(op, scales, dtype=np.int16):
    g = Graph()
    a, b = (g.dequantize(g.input(it, np.int16, [1]), scales[k]) for k, it in enumerate("ab"))
    return g.model(g.quantize(g.op(op, a, b), scales[2], dtype(0)))


def normalizer(op, *constants):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [1, 8]), 0.07)
    return g.model(g.quantize(g.op(op, x, *constants), 1 / 100))


def of_curves():
    wide, narrow = (["--input-range", it] for it in ("-70000:70001", "1:3000"))
    for first in range(0, len(UNARY), 3):
        functions = unary(*UNARY[first : first + 3])
        yield curves(functions, 7e-5, 0.02, np.int8), [*wide, "--allow-undefined"]
        yield curves(functions, 3e-4, 2e-4, np.int16), [*narrow, "--allow-undefined"]
    for function in TWICE:
        yield curves([function], 7e-5, 0.02, np.int8), wide
    for seed in range(16):
        functions = [partial(tangle, np.random.default_rng(seed))] * 3
        options = ["--input-range", "-5000:5001", "--form", "thresholds", "--allow-undefined"]
        yield curves(functions, 2**-10, 0.1, np.int8), options
    for name in ("Log", "Sqrt", "Asin"):
        yield curves(unary(name), 7e-5, 0.02, np.int8), wide
        yield curves(unary(name), 7e-5, 0.02, np.int8), ["--input-range", "-1:70000"]
    yield curves(unary("Gelu", "Relu"), 7e-5, 2e-4, np.int16), wide
    yield curves(unary("Exp", "Erf", "Tanh"), 2e-3, 2e-4, np.int16), wide


def of_layers():
    dense = layers("MatMul", [1, 24], [24, 3])
    schemes = [["--rebase", it] for it in ("away", "up", "floor", "double")]
    for options in [[], ["--form", "thresholds"], *ROUNDINGS, *schemes, *FAILURES]:
        yield dense, options
    image, pads = [1, 4, 5, 5], {"pads": [1, 0, 0, 1]}
    yield layers("Conv", image, [4, 2, 2, 2], group=2, **pads), []
    yield layers("Conv", image, [2, 4, 2, 2], dilations=[2, 1]), []
    yield layers("ConvTranspose", image, [4, 1, 3, 3], strides=[2, 2], group=2), []
    yield layers("Gemm", [6, 2], [3, 6], transA=1, transB=1), []
    yield layers("AveragePool", image, kernel_shape=[2, 2], count_include_pad=1, **pads), []
    yield layers("MaxPool", image, kernel_shape=[2, 2], **pads), []
    yield layers("ReduceMean", image), []
    yield layers("ReduceMin", image, keepdims=0), []
    yield layers("Conv", image, [3, 4, 3, 3], strides=[3, 3], auto_pad="SAME_UPPER"), []
    yield layers("AveragePool", image, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1), []
    yield layers("MatMul", [2, 3, 70], [2, 70, 2]), []
    yield variables(np.int8(-100), np.int8(90)), []
    yield variables(np.int8(3), np.int8(-128)), []


def of_joins():
    ranges = ["--input-range", "a=-400:300", "--input-range", "b=-200:400"]
    for op in ("Add", "Sub", "Mul", "Div"):
        for scales in ((2**-7, 2**-9, 0.07), (0.0044, 0.0031, 0.009)):
            yield join(op, scales), [*ranges, "--allow-undefined"]
    yield join("Max", (0.0044, 0.0031, 0.09), np.int8), [*ranges, "--keep-bits", "5"]


def specimens():
    yield from of_curves()
    yield from of_layers()
    yield from of_joins()
    yield normalizer("Softmax"), []
    yield normalizer("LayerNormalization", np.ones(8, F32)), []
    for seed in range(20):
        yield random_model(seed), ["--allow-skipped", *[[], [], *ROUNDINGS[:2]][seed % 4]]
        g, model = random_graph(seed)
        yield model, ["--scale", "4", "--allow-skipped", *g.options()]
