"""`run` against the `onnx` export and the original model, both in onnxruntime."""

import itertools
import re

import batch_graphs
import numpy as np
import onnx
import pytest
import random_graphs
from batch_graphs import ints
from exports import outputs_of
from graphs import Graph
from harness import report, run
from running import ONE_THREAD, SWITCHES, assert_equal, check_run, run_net, stacked

RNG = np.random.default_rng(0)
FIXED = ("--scale", 10, "--input-range=-2:2")


def compiled(model, folder, *options):
    """The paths of the artifact and the model, or None if a node is skipped."""
    files = folder / "m.h5", folder / "m.onnx"
    onnx.save(model, files[1])
    words = "compile", files[1], "-o", files[0], "--allow-skipped", *options
    skipped = report(*words, env=ONE_THREAD)["skipped"]
    print("skipped:", skipped)
    return None if skipped else files


def draw(dtype, shape, rng=RNG):
    if np.dtype(dtype).kind == "f":
        return (rng.integers(-8, 9, shape) / 4).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def feeds_of(model, sizes=None, count=3):
    """Random feeds, of which the first has only extremes."""
    rng, feeds = np.random.default_rng(1), [{} for _ in range(count)]
    for info in model.graph.input:
        tensor = info.type.tensor_type
        shape = [it.dim_value or sizes[it.dim_param] for it in tensor.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        ends = (-2, 2) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        for feed in feeds:
            feed[info.name] = draw(dtype, shape, rng)
        feeds[0][info.name] = rng.choice(np.array(ends, dtype), shape)
    return feeds


def assert_like_original(found, model, feeds, tolerance=0.0):
    expected = stacked(outputs_of(model, feeds))
    assert_equal({it: found[it] for it in expected}, expected, tolerance)


@pytest.mark.parametrize(
    "options",
    [(), ("--keep-bits", 5), ("--keep-bits", 4, "--clamp"), ("--rebase", "double", "--no-fuse")],
    ids=["exact", "rounded", "clamped", "rebased"],
)
def test_random_graphs(options, tmp_path):
    seeds, ran = range(16 if not options else 8), 0
    for seed in seeds:
        print("seed", seed)
        model = random_graphs.random_model(seed)
        if not (files := compiled(model, tmp_path, *options)):
            continue
        feeds, ran = feeds_of(model), ran + 1
        found = check_run(*files, feeds)
        if options:  # with no site tabled, it is the original again
            sites = len(report("inspect", files[0])["sites"])
            found = run_net(*files, stacked(feeds) | {SWITCHES: np.zeros(sites, bool)})
        assert_like_original(found, model, feeds)
    assert ran >= len(seeds) // 3


@pytest.mark.parametrize("is_quantized", [True, False], ids=["quantized", "fixed"])
def test_random_graphs_at_other_sizes_of_batch(is_quantized, tmp_path):
    ran = 0
    for seed in range(12):
        print("seed", seed)
        model, _ = batch_graphs.random_model(seed, is_quantized)
        options = [*(() if is_quantized else FIXED), *(["--dim=n=2"] * (seed % 2))]
        onnx.save(model, tmp_path / "m.onnx")
        bound = re.findall(r"--dim '([^']+)=N'", run("plan", tmp_path / "m.onnx", *options).stderr)
        if not (files := compiled(model, tmp_path, *options, *(f"--dim={it}=2" for it in bound))):
            continue
        is_pure = batch_graphs.random_model(seed, is_quantized)[1]
        feeds = feeds_of(model, {"n": 5 if is_pure else 2, "t": 2 if "t" in bound else 3}, 2)
        found, ran = check_run(*files, feeds, checks_domains=False), ran + 1
        assert_like_original(found, model, feeds, 0.0 if is_quantized else 0.05)
    assert ran >= 8


def weights(g, *shape, dtype=np.int8):
    """With a zero point for each of the first axis."""
    zeros = RNG.integers(0, 3, shape[0]).astype(dtype)
    return g.dequantize(draw(dtype, shape), np.full(shape[0], 0.5, np.float32), zeros, axis=0)


def plain(g, *shape, dtype=np.int8):
    return g.dequantize(draw(dtype, shape), 0.5)


def each_resize(g, x):
    modes = "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"
    roundings = "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"
    sizes = ints(2, 4, 9, 4)
    return [
        g.op("Resize", x, "", "", sizes, coordinate_transformation_mode=mode, nearest_mode=rounding)
        for mode in modes
        for rounding in roundings
    ]


def each_pool(g, x):
    ways = [
        {"kernel_shape": [3, 2], "strides": [2, 3], "ceil_mode": 1},
        {"kernel_shape": [2, 2], "pads": [1, 0, 1, 1], "dilations": [2, 1]},
        {"kernel_shape": [3, 3], "strides": [2, 2], "auto_pad": "SAME_LOWER"},
    ]
    sums = [
        {"kernel_shape": [2, 4], "pads": [1, 1, 0, 2]},
        {"kernel_shape": [2, 2], "strides": [2, 3]},
    ]
    return [g.op("MaxPool", x, **it) for it in ways] + [
        g.op("AveragePool", x, count_include_pad=1, **it) for it in sums
    ]


def each_transposed(g, x):
    ways = [
        {"strides": [2, 3], "pads": [1, 0, 0, 2], "output_padding": [1, 0]},
        {"strides": [2, 2], "output_shape": [11, 14]},
        {"strides": [2, 2], "output_shape": [12, 16]},
        {"strides": [2, 2], "auto_pad": "SAME_UPPER"},
        {"strides": [2, 1], "auto_pad": "SAME_LOWER"},
        {"dilations": [2, 3], "group": 2},
    ]
    return [g.op("ConvTranspose", x, plain(g, 4, 3, 3, 3), **it) for it in ways]


def each_convolution(g, x):
    bias = g.dequantize(draw(np.int16, 6).astype(np.int32), 0.25)
    return [
        g.op("Conv", x, weights(g, 6, 4, 3, 2), bias, pads=[1, 0, 2, 1], strides=[1, 2]),
        g.op("Conv", x, weights(g, 6, 2, 2, 2), bias, group=2, dilations=[2, 3]),
        g.op("Conv", x, weights(g, 4, 1, 3, 3, dtype=np.uint8), group=4, auto_pad="SAME_UPPER"),
        g.op("Conv", x, weights(g, 3, 4, 1, 1)),
        g.op("Conv", x, plain(g, 3, 4, 1, 1), strides=[2, 3]),
        g.op("Conv", x, g.op("Slice", x, ints(0, 0), ints(2, 3), ints(2, 3))),
    ]


def each_product(g, x):
    rows, line = g.op("Reshape", x, ints(8, 35)), g.op("Reshape", x, ints(280))
    bias = g.dequantize(draw(np.int8, (8, 3)).astype(np.int32), 0.25)
    return [
        g.op("MatMul", x, plain(g, 7, 3)),
        g.op("MatMul", x, plain(g, 4, 7, 2)),
        g.op("MatMul", plain(g, 2, 1, 3, 5), x),
        g.op("MatMul", x, g.op("Transpose", x, perm=[0, 1, 3, 2])),
        g.op("MatMul", x, plain(g, 7)),
        g.op("MatMul", line, plain(g, 280, 2)),
        g.op("Gemm", rows, weights(g, 3, 35), bias, transB=1),
        g.op("Gemm", rows, plain(g, 8, 2), transA=1),
    ]


def each_move(g, x):
    pads = ints(0, 1, 2, 3, 0, 0, 3, 1)
    return [
        *(g.op("Pad", x, pads, mode=it) for it in ("reflect", "edge", "wrap")),
        g.op("Pad", x, ints(0, 0, -1, 2, 1, 0, 2, -3), 500.0),
        g.op("Slice", x, ints(-1, 1), ints(-99, 6), ints(2, 3), ints(-2, 3)),
        g.op("Gather", x, ints(3, -1, 0, 1, 2), axis=1),
        g.op("GatherElements", x, RNG.integers(-5, 5, (2, 3, 6, 4)), axis=2),
        g.op("GatherElements", x, RNG.integers(0, 7, (1, 4, 5, 2)), axis=-1),
        g.op("Tile", x, ints(1, 2, 1, 3)),
        g.op("Expand", g.op("Slice", x, ints(0), ints(1), ints(1)), ints(3, 2, 4, 5, 7)),
        g.op("DepthToSpace", x, blocksize=2),
        g.op("Concat", x, plain(g, 2, 4, 2, 7), x, axis=2),
        *g.op("Split", x, ints(1, 3), axis=1, out=["few", "many"]),
    ]


def each_reduction(g, x):
    ops = "ReduceSum", "ReduceMax", "ReduceMin"
    kept = [g.op(it, x, ints(1, 3)) for it in ops]
    return [*kept, *(g.op(it, x, ints(0, 2), keepdims=0) for it in ops), g.op("Sub", x, kept[1])]


def of_rank(axes):
    def build(g, x):
        kernel = [2] * axes
        return [
            g.op("Conv", x, weights(g, 2, 2, *kernel), pads=[1] * axes + [0] * axes),
            g.op("ConvTranspose", x, plain(g, 2, 3, *kernel), strides=[2] * axes),
            g.op("MaxPool", x, kernel_shape=kernel, strides=[2] * axes, ceil_mode=1),
            g.op("AveragePool", x, kernel_shape=kernel),
        ]

    return build


IMAGE = [2, 4, 5, 7]
LAYERS = {
    **{it.__name__: (it, IMAGE) for it in (each_resize, each_pool, each_transposed)},
    **{it.__name__: (it, IMAGE) for it in (each_convolution, each_product)},
    **{it.__name__: (it, IMAGE) for it in (each_move, each_reduction)},
    "one_axis": (of_rank(1), [1, 2, 1501]),
    "three_axes": (of_rank(3), [2, 2, 3, 4, 5]),
}


def layers_model(name, dtype):
    (build, shape), g = LAYERS[name], Graph()
    x = g.dequantize(g.input("x", dtype, shape), 0.5, dtype(3))
    return g.model(*(g.quantize(g.op("Relu", it), 64.0) for it in build(g, x)))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
@pytest.mark.parametrize("name", LAYERS)
def test_every_linear_op_and_move(name, dtype, tmp_path):
    model = layers_model(name, dtype)
    feeds = feeds_of(model)
    found = check_run(*compiled(model, tmp_path), feeds)
    if dtype != np.int16:  # float32 cannot hold those sums
        assert_like_original(found, model, feeds)


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_a_nearest_resize_takes_what_onnxruntime_takes(rounding, tmp_path):
    g, outputs = Graph(), []
    x = g.input("x", np.uint8, [1, 60])
    modes = "half_pixel", "half_pixel_symmetric", "align_corners", "asymmetric"
    for length in 3, 7, 10, 14, 26, 60:
        part = g.op("Slice", x, ints(0), ints(length), ints(1))
        for mode, size in itertools.product(modes, [*range(1, 13), 20, 44, 100]):
            way = {"coordinate_transformation_mode": mode, "nearest_mode": rounding}
            outputs.append(g.op("Resize", part, "", "", ints(1, size), **way))
    model, feeds = g.model(*outputs), [{"x": np.arange(60, dtype=np.uint8)[None]}]
    assert_like_original(run_net(*compiled(model, tmp_path), stacked(feeds)), model, feeds)


@pytest.mark.parametrize("isa", ["SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX512_CORE", "ALL"])
def test_the_worst_sums_are_exact_with_each_instruction_set(isa, tmp_path):
    """oneDNN saturates pairs of these products in 16 bits, unless it has VNNI."""
    g, terms = Graph(), 70_001
    w = np.repeat(np.int8([[-128, 127, -128, 127]]), terms, axis=0)
    w[::3, 2:] = 1
    x = np.repeat(np.uint8([[255], [254], [0]]), terms, axis=1)
    left = g.dequantize(g.input("x", np.uint8, x.shape), 1.0)
    image, kernels = g.op("Reshape", left, ints(3, 1, terms)), w.T[:, None, :901].copy()
    sums = (
        g.op("MatMul", left, g.dequantize(w, 1.0)),
        g.op("MatMul", g.op("Slice", left, ints(0, 0), ints(1, 901)), g.dequantize(w[:901], 1.0)),
        g.op("Conv", image, g.dequantize(kernels, 1.0), strides=[1000]),
    )
    files = compiled(g.model(*(g.quantize(it, 2.0**24) for it in sums)), tmp_path)
    env = {"DNNL_MAX_CPU_ISA": isa, "ONEDNN_MAX_CPU_ISA": isa}
    found = run_net(*files, {"x": x}, "--probes", env=env)
    x, w = x.astype(int), w.astype(int)
    short = x[:, :901] @ w[:901]
    for number, sums in enumerate([x @ w, short[:1], np.repeat(short[..., None], 70, 2)]):
        np.testing.assert_array_equal(found[f"tluforge/site{number}/input0"], sums)


def test_sums_of_nearly_53_bits_in_fixed_point(tmp_path):
    g = Graph()
    x = g.input("x", np.float32, [1, 3, 6])
    image = g.op("Conv", x, RNG.uniform(-0.3, 0.3, (2, 3, 2)).astype(np.float32), pads=[1, 0])
    rows = g.op("MatMul", x, RNG.uniform(-0.3, 0.3, (6, 2)).astype(np.float32))
    model = g.model(image, rows, g.op("Mul", x, x))
    feeds = [{"x": RNG.uniform(-1, 1, (1, 3, 6)).astype(np.float32)} for _ in range(3)]
    found = check_run(*compiled(model, tmp_path, "--scale", 23, "--input-range=-1:1"), feeds)
    assert max(abs(it).max() for it in found.values()) > 2**44
    assert_like_original(found, model, feeds, 1e-5)


@pytest.mark.parametrize("op", ["Add", "Mul"])
@pytest.mark.parametrize("axis", [0, 1])
def test_joins_of_16_bits_with_cells_along_either_axis(op, axis, tmp_path):
    g, scales = Graph(), np.float32([0.5, 0.25])
    a = g.dequantize(g.input("a", np.int16, [2, 2]), scales, axis=axis)
    b = g.dequantize(g.input("b", np.int16, [2, 1]), 0.75)
    model = g.model(g.quantize(g.op(op, a, b), 256.0 if op == "Add" else 2.0**22))
    check_run(*compiled(model, tmp_path), feeds_of(model, count=50))


@pytest.mark.parametrize("opset", [11, 21])
def test_float_edges(opset, tmp_path):
    g = Graph(opset)
    x = g.op("Transpose", g.op("Mul", g.input("x", np.float32, [3, 2, 4]), 3.0), perm=[1, 0, 2])
    q = g.quantize(g.op("Relu", g.dequantize(g.quantize(x, 0.25), 0.25)), 0.5)
    y = g.dequantize(q, 0.5)
    tails = [g.op("Softmax", y, axis=1), g.op("LogSoftmax", y), g.op("Sigmoid", y)]
    tails += [g.op("ArgMax", y, axis=1), g.op("ArgMin", y, axis=2, keepdims=0)]
    tails += g.op("TopK", tails[0], ints(1), out=["best", "place"])[:1]
    tails += g.op("TopK", y, ints(1), axis=0, largest=0, out=["worst", "where"])
    tails += [g.op("Cast", y, to=10), g.op("Greater", y, 1.0)]
    if opset > 11:
        tails += [g.op("ArgMax", y, axis=-1, select_last_index=1)]
    model = g.model(*tails)
    feeds = feeds_of(model)
    found = check_run(*compiled(model, tmp_path), feeds, tolerance=1e-6)
    assert_like_original(found, model, feeds, 1e-6)


def test_floats_that_are_moved_and_then_joined_to_integers(tmp_path):
    g = Graph()
    x = g.op("Pad", g.input("x", np.float32, [2, 3]), ints(0, 1, 0, 0), 0.3)
    x = g.op("Gather", g.op("Reshape", x, ints(4, 2)), g.input("ids", np.int64, [1]))
    x = g.op("Expand", g.op("Concat", x, x, axis=1), ints(2, 4))
    held = g.op("Relu", g.dequantize(g.input("q", np.int8, [2, 2]), 0.5))
    model = g.model(g.quantize(g.op("Concat", x, held, axis=1), 0.75))
    feeds = [it | {"ids": ints(k)} for it, k in zip(feeds_of(model), (0, -1, 2), strict=True)]
    files = compiled(model, tmp_path)
    assert "= select(" in run("inspect", files[0], "--net").stdout
    assert_like_original(check_run(*files, feeds), model, feeds)


@pytest.mark.parametrize("normalizes", [False, True])
def test_float16(normalizes, tmp_path):
    g, half = Graph(), np.float16
    x = g.input("x", half, [5000])
    x = g.op("Mul", g.op("Sub", x, half(0.45)), half(1.37)) if normalizes else x
    x = g.dequantize(g.quantize(x, half(0.03)), half(0.03))
    model = g.model(g.dequantize(g.quantize(g.op("Abs", x), half(0.07)), half(0.11)))
    check_run(*compiled(model, tmp_path), [{"x": RNG.normal(0, 2, 5000).astype(half)}])


def test_an_arg_max_sees_the_ties_that_float16_makes(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [2]), 1.0)
    y = g.op("QuantizeLinear", g.op("Abs", x), np.float32(1), np.int16(30000))
    model = g.model(g.op("ArgMax", g.op("DequantizeLinear", y, np.float16(1))))
    check_run(*compiled(model, tmp_path), [{"x": np.int8([0, 1])}])


@pytest.mark.parametrize("sizes", [(3, 3, 2), (1, 4, 3), (4, 1, 1)])
def test_batches_that_are_joined_crossed_or_apart(sizes, tmp_path):
    g = Graph()
    a, b, c = (g.dequantize(g.input(it, np.int8, [f"n{it}", 2]), 0.5) for it in "abc")
    joined = g.quantize(g.op("Add", a, b), 2.0)
    crossed = g.quantize(g.op("Gemm", a, c, transB=1), 64.0)
    model = g.model(joined, crossed, g.quantize(g.op("Abs", c), 2.0))
    feeds = feeds_of(model, dict(zip(["na", "nb", "nc"], sizes, strict=True)), 2)
    files = compiled(model, tmp_path)
    assert_like_original(run_net(*files, stacked(feeds)), model, feeds)
    shared = [it | {"c": feeds[0]["c"]} for it in feeds]
    assert_like_original(run_net(*files, stacked(feeds) | {"c": feeds[0]["c"]}), model, shared)


@pytest.mark.parametrize("count", [1, 7])
def test_threads_change_no_byte(count, tmp_path):
    g = Graph()
    x = g.dequantize(g.quantize(g.input("x", np.float32, [1, 16, 70, 70]), 0.25), 0.25)
    x = g.op("Conv", x, weights(g, 24, 16, 3, 3), pads=[1] * 4)
    x = g.op("MaxPool", g.dequantize(g.quantize(x, 8.0), 1.0), kernel_shape=[9, 9], strides=[9, 9])
    model = g.model(g.quantize(g.op("Conv", x, plain(g, 900, 24, 3, 3)), 512.0))
    files, feeds, written = compiled(model, tmp_path), feeds_of(model, count=count), set()
    for threads in "13":
        check_run(*files, feeds, env={"OMP_NUM_THREADS": threads})
        written.add((tmp_path / "out.npz").read_bytes())
    assert len(written) == 1


@pytest.mark.parametrize("seed", range(12))
def test_a_depthwise_convolution_equals_onnxruntime_s(seed, tmp_path):
    rng, g = np.random.default_rng(seed), Graph()
    axes, channels, dtype = 1 + seed % 3, int(rng.integers(2, 40)), [np.int8, np.uint8][seed % 2]
    shape = [2, channels, *rng.integers(5, [90, 24, 9][axes - 1], axes).tolist()]
    weights = draw(dtype, [channels, 1, *rng.integers(1, 4, axes)], rng)
    geometry = {it: rng.integers(1, 3, axes).tolist() for it in ("strides", "dilations")}
    geometry["pads"] = rng.integers(0, 3, 2 * axes).tolist()
    zeros = draw(dtype, [2], rng)
    g.op(
        "ConvInteger",
        g.input("x", dtype, shape),
        weights,
        *zeros,
        group=channels,
        out="y",
        **geometry,
    )
    feed = {"x": draw(dtype, shape, rng)}
    found = run_net(*compiled(g.model("y"), tmp_path), feed)
    np.testing.assert_array_equal(found["y"], outputs_of(g.model("y"), [feed])[0]["y"])
