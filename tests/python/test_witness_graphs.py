"""On random graphs, a witness reaches the extremes of what is linear, and leaves no proved domain.

The program itself checks every integer of every input that it keeps against the bounds.
"""

import os
from functools import partial

import numpy as np
import onnx
import pytest
from decoders import Decoder
from exports import outputs_of
from float_graphs import FloatGraph, random_graph
from harness import read_sites, run
from normalizers import KINDS, Case
from random_graphs import random_model
from tflite_files import save
from tflite_models import classifier
from witnesses import check_figures, search

SEEDS = range(int(os.environ.get("TLUFORGE_SEEDS", 24)))


def searched(path, *options, budget=12):
    """None if the model is refused, has a skipped node or fails."""
    artifact = path.with_suffix(".h5")
    if run("compile", path, "-o", artifact, "--with-weights", *options).returncode:
        return None
    found = search(artifact, "--budget", budget)
    check_figures(artifact, found)
    return found


def source(g, shape):
    g.shapes["x"] = shape
    return g.dequantize(g.input("x", np.int8, shape), 1.0)


def weights(g, *shape):
    return g.dequantize(np.int8(g.rng.integers(-9, 10, shape)), 1.0, np.int8(g.pick(0, 0, 3)))


def convolution(g, x):
    axes, groups, op = g.number(1, 2), g.pick(1, 2), g.pick("Conv", "ConvTranspose")
    kernel = [g.number(1, 3) for _ in range(axes)]
    options = {it: [g.pick(1, 1, 2) for _ in range(axes)] for it in ("strides", "dilations")}
    pads = [g.number(0, it - (op != "Conv")) for it in kernel * 2]
    x = x([1, 4, *(g.number(5, 6) for _ in range(axes))])
    return g.op(op, x, weights(g, 4, 4 // groups, *kernel), group=groups, pads=pads, **options)


def matrices(g, x):
    flips = g.number(0, 1), g.number(0, 1)
    a, b = [2, 5][:: 1 - 2 * flips[0]], [5, 3][:: 1 - 2 * flips[1]]
    sides = g.pick(lambda: (x(a), weights(g, *b)), lambda: (weights(g, *a), x(b)))()
    return g.op("Gemm", *sides, transA=flips[0], transB=flips[1])


def stacks(g, x):
    a, b = g.pick([5], [2, 5], [3, 2, 5], [2, 1, 2, 5]), g.pick([5, 4], [3, 5, 4], [5])
    b = [5, 4] if a == b else b
    return g.op("MatMul", *g.pick(lambda: (x(a), weights(g, *b)), lambda: (weights(g, *a), x(b)))())


def moves(g, x):
    """A product with one result, of elements that have been moved, repeated and summed."""
    x = x([1, 2, 6])
    for _ in range(3):
        x = g.pick(
            lambda x: g.op("Transpose", x, perm=[0, 2, 1]),
            lambda x: g.op("Concat", x, x, axis=g.number(1, 2)),
            lambda x: g.op("Pad", x, np.int64([0, 0, 1, 0, 0, 1]), mode=g.pick("constant", "edge")),
            lambda x: g.op("Slice", x, *np.int64([[-1], [-99], [2], [-1]])),
            lambda x: g.op("Gather", x, np.int64([1, 0, 1]), axis=1),
            lambda x: g.op("AveragePool", x, kernel_shape=[2], pads=[1, 1], count_include_pad=1),
            lambda x: g.op("Sub", x, g.op("ReduceSum", x, np.int64([1]))),
        )(x)
    size = outputs_of(g.model(x), [{"x": np.zeros([1, 2, 6], np.int8)}])[0][x].size
    return g.op("MatMul", g.op("Reshape", x, np.int64([1, -1])), weights(g, size, 1))


def linear_extremes(model, name, shape, lo, hi):
    """By onnxruntime, from the response to each element of the input alone."""
    count = int(np.prod(shape))
    feeds = [{"x": np.int8(it.reshape(shape))} for it in np.eye(count + 1, count, -1)]
    base, *others = (np.float64(it[name]).ravel() for it in outputs_of(model, feeds))
    ends = np.multiply.outer([lo, hi], others - base)
    return (base + ends.min(0).sum(0)).min(), (base + ends.max(0).sum(0)).max()


@pytest.mark.parametrize("maker", [convolution, matrices, stacks, moves])
def test_the_extremes_of_a_first_layer_are_found_exactly(maker, tmp_path):
    tried = 0
    for seed in SEEDS:
        g = FloatGraph(seed, 21)
        sums = maker(g, partial(source, g))
        (lo, hi), path = g.pick((-128, 127), (3, 90), (-7, 0)), tmp_path / "m.onnx"
        g.save(path, g.quantize(sums, 50.0, out="y"))
        budget = 40 if maker is moves else 1
        found = searched(path, "--input-range", f"{lo}:{hi}", budget=budget)
        if not found or len(found["witnesses"]) > 1:
            continue
        scale, tried = read_sites(path.with_suffix(".h5"))["y"].cells["scale"][0, 0], tried + 1
        expected = linear_extremes(g.model(sums), sums, g.shapes["x"], lo, hi)
        assert np.multiply(found["witnesses"][0]["reached"], scale).tolist() == list(expected), seed
    assert tried > len(SEEDS) / 2


@pytest.mark.parametrize("options", [(), ("--keep-bits", 4), ("--rebase", "double", "--no-fuse")])
def test_quantized_graphs(options, tmp_path):
    found = []
    for seed in SEEDS[: len(SEEDS) // 2]:
        print("seed", seed)
        onnx.save(random_model(seed), tmp_path / "m.onnx")
        found.append(searched(tmp_path / "m.onnx", *options))
    assert sum(map(bool, found)) > len(found) / 3


@pytest.mark.parametrize("options", [("--scale", 6), ("--target", "ezkl")])
def test_float_graphs(options, tmp_path):
    found = []
    for seed in SEEDS:
        print("seed", seed)
        g, model = random_graph(seed)
        onnx.save(model, tmp_path / "m.onnx")
        names = [it.name for it in model.graph.input]
        ranges = ["--input-range={}={}:{}".format(it, *g.ranges[it]) for it in names]
        found.append(searched(tmp_path / "m.onnx", *options, *ranges))
    assert sum(map(bool, found)) > len(found) / 2


@pytest.mark.parametrize("kind", KINDS)
def test_normalizers(kind, tmp_path):
    model = Case(kind, 40).model()
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 2
    onnx.save(model, tmp_path / "m.onnx")
    last = searched(tmp_path / "m.onnx", budget=40)["witnesses"][-1]
    assert np.ptp(last["reached"]) > 0.7 * np.ptp(last["proved"])


@pytest.mark.parametrize("style", ["spelt", "standard", "contrib"])
def test_a_decoder_with_a_mask_and_a_cache(style, tmp_path):
    onnx.save(Decoder(style, 2, 3).whole(1), tmp_path / "m.onnx")
    assert searched(tmp_path / "m.onnx", "--scale", 12, "--dim", "past=3", budget=4)


def test_a_tflite_model_with_float_edges(tmp_path):
    first, *others = searched(save(tmp_path / "m.tflite", classifier()), budget=40)["witnesses"]
    assert first["reached"] == first["proved"]
    assert all(np.ptp(it["reached"]) > np.ptp(it["proved"]) / 10 for it in others)
