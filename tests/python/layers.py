"""A layer whose function NumPy can state exactly, for the tests of how tables are sized."""

import numpy as np
from graphs import Graph

WEIGHTS = np.int8([[3, 120, -7, 0], [-2, 90, -70, 0], [1, 20, 55, 1]])
SCALES = np.float32([1 / 2, 1 / 4, 1 / 32, 1])


def layer(path, out="dense"):
    """Four channels: two that saturate early, one that never does, and a tiny one."""
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, ["batch", 3]), 1 / 8)
    product = g.op("MatMul", x, g.dequantize(WEIGHTS, SCALES, axis=1), out="sums")
    return g.save(path, g.quantize(g.op("Relu", product), 1.0, out=out))


def domain(cell):
    ends = np.outer([-128, 127], WEIGHTS[:, cell].astype(int))
    return np.arange(ends.min(0).sum(), ends.max(0).sum() + 1)


def function(x, cell):
    return np.clip(np.rint(x / 8 * float(SCALES[cell])), 0, 127).astype(int)


def errors(site, cell, xs=None):
    """How far the artifact is from the function at each input of the cell."""
    xs = domain(cell) if xs is None else xs
    every = np.zeros((len(xs), len(SCALES)), int)
    every[:, cell] = xs
    return abs(site.look_up(every)[:, cell] - function(xs, cell))


def pair(path):
    """Two layers, and a join of both."""
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, ["batch", 3]), 1 / 8)
    product = g.op("MatMul", x, g.dequantize(WEIGHTS, SCALES, axis=1), out="sums")
    first = g.dequantize(g.quantize(g.op("Relu", product), 1.0, out="block1/relu"), 1.0)
    product = g.op("MatMul", first, g.dequantize(WEIGHTS.T @ WEIGHTS // 2, 2.0**-10), out="sums2")
    second = g.dequantize(g.quantize(g.op("Tanh", product), 1 / 64, out="block2/tanh"), 1 / 64)
    return g.save(path, g.quantize(g.op("Add", first, second), 0.75, out="join"))
