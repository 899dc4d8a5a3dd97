"""A seeded model whose sites take every form, and what it computes, by onnxruntime and NumPy."""

import functools
import math
import tempfile
from pathlib import Path

import numpy as np
from graphs import Graph
from harness import report
from runtime import session

CELLS, REACH = 6, 70_000  # of the accumulator, which so has 18 bits
ROWS, BATCH = 2 * REACH + 1, 256  # of the samples, and of the compiled model
INPUTS = {  # The three of int32 are clipped to these ranges.
    "acc_in": (np.int32, -REACH, REACH),
    "twelve_in": (np.int32, -2048, 2047),
    "four_in": (np.int32, 0, 15),
    "a": (np.int16, -32768, 32767),
    "b": (np.uint16, 0, 65535),
    "c": (np.int8, -128, 127),
}
SOURCES = {  # of each site, in graph order
    "acc": ["acc_in"],
    "twelve": ["twelve_in"],
    "four": ["four_in"],
    "affine": ["acc"],
    "mixed": ["acc"],
    "fine": ["acc"],
    "gelu": ["acc"],
    "sum": ["a", "b"],
    "residual": ["acc", "c"],
    "product": ["a", "b"],
    "gate": ["a", "c"],
    "uneven": ["twelve", "four"],
}
# Its float32 scales need more bits than a product has, so it may be off by one.
INEXACT = "gate"
_FOLDER = tempfile.TemporaryDirectory()


def _scales(seed):
    rng = np.random.default_rng(seed)
    return np.float32(rng.uniform(0.5, 2, (4, CELLS)))


def _of_one_input(g, acc, scales):
    # Rising, falling, constant, and two cells with one form. No input is near a tie.
    slopes = np.float32([1 / 301, -1 / 777, 0, 1 / 301, -1 / 3, 1 / 5001])
    # Ties go to even, and no line does that.
    tied = np.float32([1 / 256, -1 / 512, *(scales[0, 2:] * [1, -1, 1, 0] / 400)])
    x = g.dequantize(acc, 1.0)
    g.quantize(g.op("Mul", x, slopes), 1.0, out="affine")
    g.quantize(g.op("Relu", g.op("Mul", x, tied)), 1.0, np.uint8(3), out="mixed")
    g.quantize(g.dequantize(acc, scales[1] / 7, axis=1), 0.9, np.int16(-5), out="fine")
    x = g.dequantize(acc, scales[2] / 2**14, axis=1)
    bell = g.op("Add", g.op("Erf", g.op("Mul", x, 0.5**0.5)), 1.0)
    g.quantize(g.op("Mul", g.op("Mul", x, bell), 0.5), 0.02, np.int8(-100), out="gelu")


def _gelu(acc, scales):
    """onnxruntime's Erf is not correctly rounded."""
    x = np.float32(acc) * (scales[2] / 2**14)
    erf = np.frompyfunc(math.erf, 1, 1)(np.float64(x * np.float32(0.5**0.5)))
    y = x * (np.float32(erf) + np.float32(1)) * np.float32(0.5)
    return np.clip(np.rint(y / np.float32(0.02)) - 100, -128, 127)


def _of_two_inputs(g, scales):
    first, second, third = (float(it) for it in scales[3, :3])
    a, b = g.dequantize("a", first / 100), g.dequantize("b", second / 150, np.uint16(30000))
    g.quantize(g.op("Add", a, b), third / 40, np.uint16(32000), out="sum")
    acc = g.dequantize("acc", np.float32([1, 3, 1, 5, 1, 3]) / 1024, axis=1)
    y = g.op("Relu", g.op("Sub", acc, g.dequantize("c", 0.375)))
    g.quantize(y, third, np.uint8(0), out="residual")
    y = g.op("Mul", g.dequantize("a", 2.0**-8), g.dequantize("b", 2.0**-8, np.uint16(20000)))
    g.quantize(y, first * 150, out="product")
    y = g.op("Mul", a, g.dequantize("c", scales[3, [3, 4] * 3] / 50, axis=1))
    g.quantize(y, third * 5, out="gate")
    y = g.op("Max", g.dequantize("twelve", first / 16), g.dequantize("four", second * 4))
    g.quantize(y, 1.0, out="uneven")


def _model(seed, rows):
    g = Graph()
    for name, (kind, lo, hi) in INPUTS.items():
        g.input(name, kind, [rows, CELLS])
        if kind == np.int32:
            g.op("Clip", name, kind(lo), kind(hi), out=name.removesuffix("_in"))
    _of_one_input(g, "acc", _scales(seed))
    _of_two_inputs(g, _scales(seed))
    return g.model(*SOURCES)


@functools.cache
def compiled(seed, *options):
    """The model and its artifact, which tests share and so must leave as they are."""
    model = Path(tempfile.mkdtemp(dir=_FOLDER.name), "wide.onnx")
    model.write_bytes(_model(seed, BATCH).SerializeToString())
    report("compile", model, "-o", model.with_suffix(".h5"), *options)
    return model, model.with_suffix(".h5")


def _computed(seed, feed):
    model = _model(seed, len(feed["a"]))
    names = [it.name for it in model.graph.output]
    found = feed | dict(zip(names, session(model).run(None, feed), strict=True))
    found["gelu"] = _gelu(found["acc"], _scales(seed))
    return {name: it.astype(np.int64) for name, it in found.items()}


@functools.cache
def feed(seed):
    """In each column every input takes all its values, and the accumulator's are in order."""
    rng = np.random.default_rng(seed)
    columns = {
        name: np.tile(np.resize(np.arange(lo, hi + 1, dtype=kind), ROWS)[:, None], CELLS)
        for name, (kind, lo, hi) in INPUTS.items()
    }
    return {
        name: it if name == "acc_in" else rng.permuted(it, axis=0) for name, it in columns.items()
    }


@functools.cache
def tensors(seed):
    """Each source and each site on that feed, with a column for each cell."""
    return _computed(seed, feed(seed))


def results_at(seed, name, rows):
    """The model's result for each row of a cell and two inputs."""
    given = {it: np.zeros((len(rows), CELLS), kind) for it, (kind, _, _) in INPUTS.items()}
    for source, column in zip(SOURCES[name], rows.T[1:], strict=False):
        given[source if source in given else f"{source}_in"][:] = column[:, None]
    return _computed(seed, given)[name][np.arange(len(rows)), rows[:, 0]]


def rows_of(seed, name, cells):
    """Rows of a cell, two inputs and the model's result. The site has one cell, or one a column."""
    found = tensors(seed)
    x, y = [*(found[it] for it in SOURCES[name]), 0 * found[name]][:2]
    numbers = np.broadcast_to(np.arange(CELLS) % cells, x.shape)
    return np.stack([numbers, x, y, found[name]], axis=-1).reshape(-1, 4)


def assert_right(name, found, expected):
    if name != INEXACT:
        np.testing.assert_array_equal(found, expected, name)
    assert abs(found - expected).max() <= 1 and np.mean(found != expected) < 1e-3, name


def siteless(path):
    """Integer arithmetic, with nothing to look up."""
    g = Graph()
    return g.save(
        path, g.op("MatMulInteger", g.input("x", np.int8, [1, 3]), np.int8([[1, -2]] * 3))
    )
