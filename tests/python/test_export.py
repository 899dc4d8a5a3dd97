"""Exported models, against the originals in onnxruntime and against the artifact's tables."""

import h5py
import numpy as np
import onnx
import pytest
from exports import assert_same, check_layers, declared, export, outputs_of
from graphs import Graph
from harness import refusal, run
from onnx import helper
from random_graphs import random_model
from runtime import Runtime, compile_model, session

F32, I8, U8 = np.float32, np.int8, np.uint8
QONNX = "qonnx.custom_op.general"


def integers(shape, lo=-3, hi=4, dtype=I8):
    return np.random.default_rng(1).integers(lo, hi, shape).astype(dtype)


def start(shape=(1, 2, 4, 4), opset=21):
    g = Graph(opset)
    return g, g.dequantize(g.input("x", I8, shape), 0.5, I8(3))


def weights(g, *shape):
    return g.dequantize(integers(shape), 0.25, I8(1))


def finish(g, x, scale=2.0):
    return g.model(g.quantize(g.op("Abs", x), scale, I8(-100), out="y"))


def assert_exact(model, folder, *options, feeds=None):
    feeds = feeds or Runtime(model).sample_feeds(reach=64.0)
    compiled, exported = export(declared(model, feeds[0]), folder, *options)
    assert {it["max_error"] for it in compiled.summary["sites"]} == {0}
    assert_same(outputs_of(exported, feeds), outputs_of(model, feeds))
    return compiled, exported


@pytest.mark.parametrize("seed", range(20))
def test_random_graph(seed, tmp_path):
    assert_exact(random_model(seed), tmp_path)


@pytest.mark.parametrize("seed", range(20, 30))
def test_random_graph_with_bits_removed(seed, tmp_path):
    model = random_model(seed)
    feed = Runtime(model).sample_feeds(seed)[3]
    check_layers(model, tmp_path, feed, "--keep-bits", 6)


def op(name, *operands, **attributes):
    return lambda g, x: g.op(name, x, *operands, **attributes)


def product(name, shape, *bias, **attributes):
    return lambda g, x: g.op(name, x, weights(g, *shape), *bias, **attributes)


def then(*steps):
    def build(g, x):
        for step in steps:
            x = step(g, x)
        return x

    return build


def requantize(g, x):
    return g.dequantize(g.quantize(x, 1.0, I8(-5)), 1.0, I8(-5))


def other(g, scale=0.5, shape=(1, 2, 4, 4)):
    return g.dequantize(g.input("z", U8, shape), scale, U8(100))


def integer_bias(g, x):
    bias = g.dequantize(np.int32([100, -70, 3]), 0.125)
    return g.op("Conv", x, weights(g, 3, 2, 2, 2), bias)


def add_wide_bias(g, x):
    return g.op("Add", g.dequantize(np.full((3, 1, 2), 40, np.int32), 0.125), x)


def halves(g, x):
    a, b = g.op("Split", x, out=["a", "b"], axis=1, num_outputs=2)
    return g.op("Sub", b, a)


def concat(operand):
    return lambda g, x: g.op("Concat", g.op("Neg", x), operand(g, x), x, axis=1)


CONV = product("Conv", (3, 2, 3, 3), F32([1, -2.5, 9]), pads=[1, 1, 1, 0])
BY_CHANNEL = op("Mul", F32([0.5, -2]).reshape(2, 1, 1))
DOUBLE = op("Resize", "", F32([1, 1, 2, 1.5]), mode="nearest")
PAD = op("Pad", [0, 0, 1, 0, 0, 0, 0, 2], 4.0)
TWO = {"kernel_shape": [2, 2]}
PORTABLE = {
    "conv": CONV,
    "conv with an integer bias": integer_bias,
    "conv in groups": product("Conv", (4, 1, 2, 2), group=2, dilations=[2, 1], strides=[1, 2]),
    "conv padded alike": product("Conv", (2, 2, 2, 2), auto_pad="SAME_LOWER"),
    "transposed": product("ConvTranspose", (2, 3, 2, 2), strides=[2, 2], output_padding=[1, 0]),
    "transposed in groups": product("ConvTranspose", (2, 2, 3, 3), F32([1, 2, 3, 4]), group=2),
    "gemm": then(op("Flatten"), product("Gemm", (3, 32), F32([1, 2, 3]), transB=1, beta=2.0)),
    "gemm of columns": then(op("Flatten"), product("Gemm", (1, 3), F32([1]), transA=1, alpha=-0.5)),
    "matmul": product("MatMul", (4, 3)),
    "matmul by a vector": product("MatMul", (4,)),
    "matmul from the left": lambda g, x: g.op("MatMul", weights(g, 3, 4), x),
    "max pool": op("MaxPool", **TWO, pads=[1, 0, 0, 1]),
    "max pool of sums": then(CONV, op("MaxPool", **TWO)),
    "average": op("AveragePool", **TWO, strides=[2, 1]),
    "padded average": op("AveragePool", **TWO, pads=[1, 1, 0, 0], count_include_pad=1),
    "global average": op("GlobalAveragePool"),
    "global max": op("GlobalMaxPool"),
    "mean of all": op("ReduceMean"),
    "least of all": op("ReduceMin", keepdims=0),
    "sum": lambda g, x: g.op("Sum", x, other(g), x),
    "difference": lambda g, x: g.op("Sub", other(g, shape=(2, 1, 4)), x),
    "sum with a constant": lambda g, x: g.op("Sum", x, np.ones((3, 1, 1, 1), F32), other(g)),
    "wide bias": then(op("Flatten"), product("MatMul", (32, 2)), add_wide_bias),
    "two sources": lambda g, x: g.op("Mul", g.op("Mul", x, 0.125), other(g, 0.25, (4,))),
    "by channel": BY_CHANNEL,
    "layouts": then(BY_CHANNEL, op("Transpose", perm=[3, 1, 0, 2]), op("Reshape", [4, -1])),
    "layout first": then(op("Transpose", perm=[0, 3, 1, 2]), op("Add", F32([1, 2, 3, 4]))),
    "depth": then(BY_CHANNEL, op("SpaceToDepth", blocksize=2), op("DepthToSpace", blocksize=2)),
    "tile": then(BY_CHANNEL, op("Tile", [1, 2, 1, 2]), op("Expand", [3, 1, 1, 1])),
    "broadcast": op("Add", np.ones((3, 1, 1, 1, 1), F32)),
    "concat constant": concat(lambda g, x: integers((1, 1, 4, 4), dtype=F32)),
    "concat float": concat(lambda g, x: g.input("f", F32, [1, 3, 4, 4])),
    "concat skipped": concat(lambda g, x: g.op("Hardmax", x)),
    "concat then conv": then(
        lambda g, x: g.op("Concat", x, other(g), axis=1), product("Conv", (2, 4, 1, 1))
    ),
    "two layers": then(CONV, op("Relu"), requantize, product("Conv", (2, 3, 1, 1))),
}
RECENT = {
    "pad": then(op("Neg"), PAD),
    "pad then conv": then(PAD, CONV),
    "pad by channel": then(PAD, BY_CHANNEL),
    "pad some axes": then(op("Neg"), op("Pad", [1, 2], "", [-1])),
    "pad reflecting": then(op("Pad", [0, 0, 1, 1, 0, 0, 1, 1], mode="reflect"), CONV),
    "pad wrapping": then(op("Neg"), op("Pad", [0, 0, 1, 1, 0, 0, 1, 1], mode="wrap")),
    "pad then resize": then(BY_CHANNEL, PAD, DOUBLE),
    "resize": then(BY_CHANNEL, DOUBLE),
    "resize then conv": then(DOUBLE, CONV),
    "resize with gaps": then(concat(lambda g, x: g.op("Hardmax", x)), DOUBLE),
    "pad with gaps": then(concat(lambda g, x: g.op("Hardmax", x)), PAD),
    "split": halves,
    "reduce sum": op("ReduceSum", [-1, 1], keepdims=0),
    "reduce max": op("ReduceMax", [2]),
    "reduce nothing": op("ReduceSum", noop_with_empty_axes=1),
    "max pool to the end": op("MaxPool", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "dilated average": op("AveragePool", **TWO, dilations=[2, 2]),
    "whole average": op("AveragePool", kernel_shape=[4, 4]),
    "gather elements": then(BY_CHANNEL, op("GatherElements", np.ones((1, 2, 4, 1), int), axis=3)),
    "gather nd": then(BY_CHANNEL, op("GatherND", [[0, 1], [0, 0]])),
    "compress": then(BY_CHANNEL, op("Compress", [True, False, True], axis=2)),
    "reverse": then(BY_CHANNEL, op("ReverseSequence", [2], batch_axis=0, time_axis=1)),
    "trilu": then(op("Trilu"), requantize),
}
OLD = {
    "pad": then(op("Neg"), op("Pad", pads=[0, 0, 1, 0, 0, 0, 0, 2], value=4.0)),
    "pad then conv": then(op("Pad", pads=[0, 0, 1, 0, 0, 0, 0, 2]), CONV),
    "resize": then(BY_CHANNEL, op("Resize", F32([1, 1, 2, 2]))),
    "reduce sum": op("ReduceSum", axes=[1, 3]),
}
EXAMPLES = [
    pytest.param(opset, build, id=f"{name} at {opset}")
    for opset, examples in [(21, PORTABLE | RECENT), (13, PORTABLE), (10, PORTABLE | OLD)]
    for name, build in examples.items()
]


@pytest.mark.parametrize(("opset", "build"), EXAMPLES)
def test_example(opset, build, tmp_path):
    g, x = start(opset=opset)
    compiled, exported = assert_exact(finish(g, build(g, x)), tmp_path)
    assert {f"{it}/lookup" for it in compiled.sites} <= {it.name for it in exported.graph.node}


@pytest.mark.parametrize("name", ["Conv", "ConvTranspose", "MatMul"])
def test_sums_past_float32(name, tmp_path):
    g, w = Graph(), integers((1, 64), 20000, 32767, np.int16)
    shape = {"Conv": (1, 64, 1), "ConvTranspose": (64, 1, 1), "MatMul": (64, 1)}[name]
    x = integers((50, 64), 0, 65536, np.uint16)
    feed = {"x": x if name == "MatMul" else x[..., None]}
    data = g.dequantize(g.input("x", np.uint16, feed["x"].shape), 1.0)
    bias = g.dequantize(np.int32([1]), 1.0)
    total = g.op(name, data, g.dequantize(w.reshape(shape), 1.0))
    # Two wide sums that nearly cancel leave only the bits that float32 drops.
    nearby = g.op(name, data, g.dequantize(w.reshape(shape) - np.int16(1), 1.0))
    y = g.quantize(g.op("Add", g.op("Sub", total, nearby, out="d"), bias), 32768.0)
    _, exported = export(g.model("d", y), tmp_path)
    assert (x.astype(int) @ w.T.astype(int)).min() > 2**30
    assert np.array_equal(outputs_of(exported, [feed])[0]["d"].ravel(), x.sum(1))


@pytest.mark.parametrize("weight", [1, 300, 32767])
def test_wide_sums_are_resized_exactly(weight, tmp_path):
    g, x = Graph(), integers((1, 8, 2, 2), 30000, 65536, np.uint16)
    w = g.dequantize(np.full((1, 8, 1, 1), weight, np.int16), 1.0)
    sums = DOUBLE(g, g.op("Conv", g.dequantize(g.input("x", x.dtype, x.shape), 1.0), w))
    _, exported = export(g.model(sums, g.quantize(sums, weight * 4096.0)), tmp_path)
    exact = (x.sum(1, int, keepdims=True) * weight)[:, :, [0, 0, 1, 1]][..., [0, 0, 1]]
    assert np.array_equal(outputs_of(exported, [{"x": x}])[0][sums], exact.astype(F32))


def test_int64_beside_the_sites_keeps_every_bit(tmp_path):
    g, x = start()
    ids = g.input("ids", np.int64, [2])
    moved = g.op("Concat", g.op("Reshape", ids, [-1]), [2**63 - 1], axis=0)
    outputs = moved, g.op("Add", ids, ids), g.op("ReduceMax", ids), g.op("Neg", ids)
    feeds = [{"x": integers((1, 2, 4, 4)), "ids": np.array([2**60 + 1, -(2**55) - 1])}]
    assert_exact(g.model(*outputs, g.quantize(x, 2.0)), tmp_path, feeds=feeds)


def test_a_slice_to_the_end_of_a_symbolic_axis(tmp_path):
    g, x = start(("batch", 2, 4, 4))
    ends = g.op("Concat", g.op("Shape", x, end=1), [2**63 - 1], axis=0)
    feeds = [{"x": integers((3, 2, 4, 4), -128, 128)}]
    assert_exact(finish(g, g.op("Slice", x, [0, 1], ends)), tmp_path, feeds=feeds)


@pytest.mark.parametrize("shape", [(), (2,), (3, 1, 2)])
@pytest.mark.parametrize("name", ["Add", "Sub"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_constant_beside_an_accumulator(shape, name, order, tmp_path):
    g = Graph(13)
    x = g.op("MatMulInteger", g.input("x", U8, [4, 4]), integers((4, 2), 0, 5, U8))
    x = g.op(name, *[x, np.full(shape, 700, np.int32)][::order])
    y = g.quantize(g.op("Cast", x, to=onnx.TensorProto.FLOAT), 32.0)
    assert_exact(g.model(x, y), tmp_path)


def test_float16(tmp_path):
    g, half = Graph(), np.float16
    x = g.dequantize(g.quantize(g.input("x", half, [4, 64]), half(0.5)), half(0.5))
    y = g.dequantize(g.quantize(g.op("Abs", x), half(2)), half(2))
    assert_exact(g.model(y), tmp_path, feeds=[{"x": integers((4, 64), -300, 300, half) / 4}])


@pytest.mark.parametrize("element", [onnx.TensorProto.INT4, onnx.TensorProto.UINT4])
def test_four_bits(element, tmp_path):
    g = Graph()
    g.initializers.append(helper.make_tensor("zero", element, [], [3]))
    x = g.dequantize(g.quantize(g.input("x", F32, [5, 5]), 0.5, "zero"), 0.5, "zero")
    y = g.dequantize(g.quantize(g.op("Neg", x), 1.0, "zero"), 1.0, "zero")
    assert_exact(g.model(y), tmp_path, feeds=[{"x": integers((5, 5), -30, 30, F32) / 4}])


def test_weights_listed_among_the_inputs(tmp_path):
    g, x = start(opset=10)
    model = finish(g, CONV(g, x))
    for it in model.graph.initializer:
        model.graph.input.append(helper.make_tensor_value_info(it.name, it.data_type, it.dims))
    _, exported = assert_exact(model, tmp_path)
    assert [it.name for it in session(exported).get_inputs()] == ["x"]


def test_outputs_that_no_site_makes(tmp_path):
    g, x = start()
    constants = g.constant(I8([1, 2])), weights(g, 2, 2)
    same = g.quantize(x, 0.5, I8(3))
    assert_exact(g.model("x", x, same, *constants, g.quantize(x, 2.0)), tmp_path)


def test_quantizer_by_channel(tmp_path):
    g, x = start()
    scales, zeros = F32([0.5, 4]), I8([-7, 20])
    q = g.quantize(g.op("Relu", x), scales, zeros, axis=1)
    x = g.op("Conv", g.dequantize(q, scales, zeros, axis=1), weights(g, 2, 1, 2, 2), group=2)
    assert_exact(finish(g, x), tmp_path)


@pytest.mark.parametrize("is_dequantized_first", [False, True])
def test_embedding(is_dequantized_first, tmp_path):
    g, table = Graph(), integers((10, 4), -100, 100)
    tokens = g.input("tokens", np.int64, [2, 5])
    if is_dequantized_first:
        x = g.op("Gather", g.dequantize(table, 0.5, I8(2)), tokens)
    else:
        x = g.dequantize(g.op("Gather", table, tokens), 0.5, I8(2))
    model = finish(g, g.op("MatMul", requantize(g, x), weights(g, 4, 3)))
    assert_exact(model, tmp_path, feeds=[{"tokens": np.arange(10).reshape(2, 5)}])


@pytest.mark.parametrize("dtype", [np.uint16, np.int16, U8])
def test_float_edges(dtype, tmp_path):
    g, microsoft = Graph(13), {"domain": "com.microsoft"}
    q = g.quantize(g.input("x", F32, [4, 64]), 0.25, dtype(9), **microsoft)
    x = g.op("Abs", g.dequantize(q, 0.25, dtype(9), **microsoft))
    y = g.dequantize(g.quantize(x, 2.0, dtype(1), **microsoft), 2.0, dtype(1), **microsoft)
    ties = [{"x": np.arange(-128, 128, dtype=F32).reshape(4, 64) / 8}]
    assert_exact(g.model(g.op("Softmax", y)), tmp_path, feeds=ties)


def test_qoperator(tmp_path):
    g, microsoft = Graph(13), {"domain": "com.microsoft"}
    a, b, c = (0.5, U8(120)), (4.0, U8(100)), (8.0, U8(128))
    x = g.quantize(g.input("x", F32, [1, 2, 4, 4]), *a)
    w = (integers((2, 2, 3, 3), 0, 7, U8), F32([0.25, 0.5]), U8([3, 3]))
    x = g.op("QLinearConv", x, *a, *w, *b, np.int32([40, -9]), pads=[1] * 4)
    y = g.op("QLinearMatMul", x, *b, integers((4, 4), 0, 5, U8), 0.5, U8(2), *c)
    z = g.op("QLinearLeakyRelu", y, *c, 2.0, U8(128), alpha=0.25, **microsoft)
    sums = g.op("MatMulInteger", z, integers((4, 2), 0, 9, U8), U8(128), U8(4))
    assert_exact(g.model(g.dequantize(y, *c), z, sums), tmp_path)


def test_integer_arithmetic(tmp_path):
    g = Graph(13)
    x = g.op("ConvInteger", g.input("x", U8, [1, 2, 4, 4]), integers((2, 2, 2, 2), 0, 5, U8))
    x = g.op("Div", g.op("Sub", g.op("Mul", x, np.int32(3)), np.int32(5000)), np.int32(64))
    y = g.op("Cast", g.op("Clip", x, np.int32(-128), np.int32(127)), to=onnx.TensorProto.INT8)
    assert_exact(g.model(y), tmp_path)


@pytest.mark.parametrize("opset", [9, 13])
def test_qonnx(opset, tmp_path):
    g, w = Graph(opset), integers((8, 3), dtype=F32)

    def quant(x, scale):
        return g.op("Quant", x, scale, 0.0, 4.0, domain=QONNX, signed=1, narrow=0)

    x = g.op("MatMul", quant(g.input("x", F32, [32, 8]), 0.5), quant(w, 1.0))
    _, exported = export(g.model(quant(g.op("Relu", x), 2.0)), tmp_path)
    x = integers((32, 8), -20, 20, F32) / 4
    expected = np.rint(np.rint(x * 2).clip(-8, 7) @ w / 4).clip(0, 7) * 2
    assert np.array_equal(*outputs_of(exported, [{"x": x}])[0].values(), expected)


@pytest.mark.parametrize(
    "name", ["conv", "average", "global average", "by channel", "broadcast", "pad", "resize"]
)
def test_symbolic_batch(name, tmp_path):
    g, x = start(("batch", 2, 4, 4))
    feeds = [{"x": integers((batch, 2, 4, 4), -128, 128)} for batch in (1, 3)]
    assert_exact(finish(g, (PORTABLE | RECENT)[name](g, x)), tmp_path, feeds=feeds)


def test_shapes_computed_from_a_symbolic_batch(tmp_path):
    g, x = start(("batch", 2, 4, 4))
    x = CONV(g, x)
    shape = g.op("Concat", g.op("Slice", g.op("Shape", x), [0], [1]), [-1], axis=0)
    feeds = [{"x": integers((5, 2, 4, 4), -128, 128)}]
    assert_exact(finish(g, g.op("Reshape", x, shape)), tmp_path, feeds=feeds)


@pytest.mark.parametrize("step", [lambda g, x: x, product("MatMul", (4, 2))], ids=["site", "sum"])
@pytest.mark.parametrize("options", [[], ["--dim", "batch=2"]])
def test_a_token_repeated_for_a_symbolic_batch(step, options, tmp_path):
    g, x = start(("batch", 2, 4))
    shape = g.op("Concat", g.op("Shape", x, end=1), [1, 4], axis=0)
    token = g.dequantize(g.op("Expand", integers((1, 1, 4)), shape), 0.5, I8(3))
    model = finish(g, step(g, g.op("Concat", token, x, axis=1)))
    feeds = [{"x": integers((3, 2, 4), -128, 128)}]
    assert_exact(model, tmp_path, *options, feeds=feeds)


def test_max_pool_indices(tmp_path):
    g, x = start()
    y, places = g.op("MaxPool", x, out=["most", "places"], **TWO)
    assert_exact(g.model(g.quantize(g.op("Abs", x), 2.0), g.quantize(y, 4.0), places), tmp_path)


def branch(op_type, x):
    result = helper.make_tensor_value_info(op_type, onnx.TensorProto.FLOAT, None)
    return helper.make_graph([helper.make_node(op_type, [x], [op_type])], op_type, [], [result])


def test_subgraphs_keep_what_they_capture(tmp_path):
    g, x = start()
    x = requantize(g, CONV(g, x))
    y = g.op(
        "If", g.input("c", bool, []), then_branch=branch("Neg", x), else_branch=branch("Abs", x)
    )
    feeds = [{"x": integers((1, 2, 4, 4), -99, 99), "c": np.array(it)} for it in (True, False)]
    assert_exact(g.model(y), tmp_path, feeds=feeds)


def test_names_that_the_export_would_choose(tmp_path):
    g, x = start()
    x = g.op("Neg", g.op("Neg", x, out="y/Cast"), out="y/constant")
    tail = g.op("Hardmax", x)
    g.nodes[-1].name = "y/lookup"
    assert_exact(g.model(tail, g.quantize(g.op("Relu", x), 4.0, out="y")), tmp_path)


def try_export(folder, model="model.onnx", output="out.onnx"):
    artifact = folder / "model.h5"
    return "export", artifact, "--to", "onnx", "--model", folder / model, "-o", folder / output


def test_external_data_is_brought_along(tmp_path):
    g, x = start()
    model, apart = finish(g, CONV(g, x)), onnx.ModelProto()
    apart.CopyFrom(model)
    onnx.save(apart, tmp_path / "a.onnx", save_as_external_data=True, size_threshold=0)
    assert run("compile", tmp_path / "a.onnx", "-o", tmp_path / "model.h5").returncode == 0
    (tmp_path / "far").mkdir()
    assert run(*try_export(tmp_path, "a.onnx", "far/out.onnx")).returncode == 0
    feeds = Runtime(model).sample_feeds()
    assert_same(outputs_of(onnx.load(tmp_path / "far/out.onnx"), feeds), outputs_of(model, feeds))


@pytest.mark.parametrize("rounding", ["exact", "truncate", "approximate"])
@pytest.mark.parametrize("sources", [1, 2])
def test_removed_bits(rounding, sources, tmp_path):
    g = Graph()
    codes = np.arange(256).reshape(-1, 1, 1) + np.zeros((256, 2), int)
    feed = {"x": (codes - 128).astype(I8), "z": codes.swapaxes(0, 1).astype(U8)}
    feed = dict(list(feed.items())[:sources])
    xs = [g.dequantize(g.input(it, x.dtype, x.shape), 0.25) for it, x in feed.items()]
    x = g.op("Mul", g.op("Max", *xs), F32([1, -1.5]))
    options = "--keep-bits", 5, "--rounding", rounding
    compiled, exported = export(g.model(g.quantize(x, 0.5, out="y")), tmp_path, *options)
    site = compiled.sites["y"]
    assert site.inputs["lsbs_removed"].min() > 0
    expected = site.look_up(*(feed[it.decode()] for it in site.inputs["tensor"]))
    assert np.array_equal(outputs_of(exported, [feed])[0]["y"], expected)


def test_outside_an_assumed_range_is_the_nearest_end(tmp_path):
    g, codes = Graph(), np.arange(-128, 128).repeat(2).reshape(256, 2).astype(I8)
    x = g.op("Mul", g.dequantize(g.input("x", I8, [256, 2]), 1.0), F32([2, -3]))
    _, exported = export(g.model(g.quantize(x, 1.0, out="y")), tmp_path, "--input-range", "-8:7")
    assert np.array_equal(outputs_of(exported, [{"x": codes}])[0]["y"], codes.clip(-8, 7) * [2, -3])


@pytest.fixture
def folder(tmp_path):
    compile_model(finish(*start()), tmp_path)
    yield tmp_path
    assert not (tmp_path / "out.onnx").exists()


def test_another_model_is_refused(folder):
    onnx.save(finish(*start(), scale=4.0), folder / "other.onnx")
    assert "the artifact is not that of" in refusal(*try_export(folder, "other.onnx"))


def test_a_changed_table_is_refused(folder):
    with h5py.File(folder / "model.h5", "r+") as file:
        file[file["table_index"][0]["dataset"]][0, 7] += 1
    assert "changed after it was written" in refusal(*try_export(folder))


@pytest.mark.parametrize("option", ["--to", "--model", "-o"])
def test_a_missing_option_is_named(option, folder):
    words = list(try_export(folder))
    del words[words.index(option) : words.index(option) + 2]
    assert option in refusal(*words)
