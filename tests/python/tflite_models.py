"""Small .tflite models, for the tests and as seeds of the fuzzer."""

import numpy as np
from tflite_files import Graph, Tensor, constant, single

UNIT = {"stride_w": 1, "stride_h": 1, "padding": 1}


def weights(rng, shape, channels=0, axis=0):
    scales = rng.uniform(0.004, 0.008, channels or 1)
    return constant(rng.integers(-127, 128, shape), "int8", scales, axis=axis)


def classifier(seed=0):
    """Floats in and out, with a residual block, a pool, a dense layer and a Softmax between."""
    rng, graph = np.random.default_rng(seed), Graph()

    def add(op, inputs, name, shape, scale, zero=0, type="int8", **options):
        return graph.add(op, inputs, Tensor(type, shape, scale, zero, name=name), **options)

    def biased(x, w, channels):
        return [x, w, constant(rng.integers(-999, 999, channels), scale=x.scale * w.scale)]

    image = (1, 5, 5, 4)
    x = add("QUANTIZE", [Tensor("float32", (1, 6, 6, 2), name="image")], "x", (1, 6, 6, 2), 0.02, 3)
    inputs = biased(x, weights(rng, (4, 2, 2, 2), 4), 4)
    a = add("CONV_2D", inputs, "conv", image, 0.03, -128, activation=1, **UNIT)
    inputs, same = biased(a, weights(rng, (1, 3, 3, 4), 4, 3), 4), UNIT | {"padding": 0}
    b = add("DEPTHWISE_CONV_2D", inputs, "depthwise", image, 0.07, 5, multiplier=1, **same)
    x = add("ADD", [a, b], "sum", image, 0.09, -20)
    window = {"filter_w": 2, "filter_h": 2, "stride_w": 2, "stride_h": 2}
    x = add("AVERAGE_POOL_2D", [x], "pool", (1, 3, 3, 4), 0.09, -20, **window)
    x = add("FULLY_CONNECTED", biased(x, weights(rng, (5, 36)), 5), "logits", (1, 5), 0.15)
    x = add("SOFTMAX", [x], "softmax", (1, 5), 1 / 256, -128, beta=1)
    add("DEQUANTIZE", [x], "scores", (1, 5), None, type="float32")
    return graph


def keyword_spotter():
    """One SVDF, which remembers four calls."""
    rng = np.random.default_rng(0)
    x, y = Tensor("int8", (1, 3), 0.03, name="x"), Tensor("int8", (1, 2), 0.05, name="y")
    times = constant(rng.integers(-999, 999, (2, 4)), "int16", 1e-3)
    state = Tensor("int16", (1, 8), 4e-4, name="memory", is_variable=True)
    return single("SVDF", [x, weights(rng, (2, 3)), times, None, state], y, rank=1, activation=1)


def product(op, terms, ratio, bias=0, type="int8", sum_type="int32", weight=127):
    """Two channels. The second has this weight for every term, and this bias."""
    flat = op == "FULLY_CONNECTED"

    def shape(first, last):
        return (first, last) if flat else (first, 1, 1, last)

    x, y = Tensor(type, shape(1, terms), 1.0, name="x"), Tensor(type, shape(1, 2), 1.0, name="y")
    data = np.outer([0, weight], np.ones(terms)).reshape(shape(2, terms))
    inputs = [x, constant(data, "int8", ratio), constant([0, bias], sum_type, ratio)]
    options = {"bias_type": 2 if sum_type == "int32" else 4} if type == "int16" else {}
    return single(op, inputs, y, **options, **({} if flat else UNIT))
