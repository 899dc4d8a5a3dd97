"""Each QOperator node has the tables of its QDQ expansion, and those agree with onnxruntime."""

import numpy as np
import pytest
from graphs import Graph
from harness import refusal, report
from runtime import Runtime, compile_model, session

MS = {"domain": "com.microsoft"}
A, B, Y = (0.031, np.uint8(120)), (0.017, np.uint8(9)), (0.043, np.uint8(101))
SCALES, ZEROS = np.float32([0.002, 0.0031, 0.0013]), np.uint8([20, 31, 0])
BIAS = np.int32([-900, 40, 1500])


def weights(*shape):
    """Small, since some processors saturate the sum of two products."""
    return np.random.default_rng(0).integers(0, 60, shape, np.uint8)


def pair(**shapes):
    """Two graphs with the same uint8 inputs: for the node, and for its expansion."""
    graphs = Graph(), Graph()
    for g in graphs:
        for name, shape in shapes.items():
            g.input(name, np.uint8, shape)
    return graphs


def assert_same_sites(folder, fused, spelt):
    (folder / "spelt").mkdir()
    ours = compile_model(fused.model("y"), folder)
    twin = compile_model(spelt.model("y"), folder / "spelt").check(rare=0.01)
    assert list(ours.sites) == list(twin.sites)
    assert len(ours.summary["skipped"]) == len(twin.summary["skipped"])
    for name, site in ours.sites.items():
        np.testing.assert_array_equal(site.tables, twin.sites[name].tables)
        for column in ("lo", "hi", "scale", "offset", "output_lo", "output_hi"):
            np.testing.assert_array_equal(site.cells[column], twin.sites[name].cells[column])
    return ours


def assert_expands(folder, fused, spelt):
    """onnxruntime's fused kernels round otherwise near a tie, which may cost one step."""
    ours = assert_same_sites(folder, fused, spelt)
    original, runtime = session(ours.model), Runtime(spelt.model("y"))
    feeds = runtime.sample_feeds()
    gaps = np.abs([original.run(["y"], it)[0].astype(int) - runtime.run(it)["y"] for it in feeds])
    assert gaps.max() <= 1 and gaps.mean() < 0.02
    return ours


@pytest.mark.parametrize("channels_last", [None, 0, 1])
@pytest.mark.parametrize(("scale", "zero"), [(SCALES[0], ZEROS[0]), (SCALES, ZEROS[[0, 0, 0]])])
def test_convolution(tmp_path, scale, zero, channels_last):
    fused, g = pair(a=(1, 5, 4, 2) if channels_last else (1, 2, 5, 4))
    w, window = weights(3, 2, 2, 2), {"pads": [1, 0, 0, 1], "strides": [1, 2]}
    extra = {} if channels_last is None else {"channels_last": channels_last, **MS}
    fused.op("QLinearConv", "a", *A, w, scale, zero, *Y, BIAS, out="y", **window, **extra)
    x = g.dequantize("a", *A)
    x = g.op("Transpose", x, perm=[0, 3, 1, 2]) if channels_last else x
    bias = g.dequantize(BIAS, scale * np.float32(A[0]), axis=0)
    x = g.op("Conv", x, g.dequantize(w, scale, zero, axis=0), bias, **window)
    g.quantize(g.op("Transpose", x, perm=[0, 2, 3, 1]) if channels_last else x, *Y, out="y")
    assert assert_expands(tmp_path, fused, g).tensors() == [("y", "y/Conv")]


@pytest.mark.parametrize(("scale", "zero"), [(SCALES[0], ZEROS[0]), (SCALES, ZEROS)])
def test_matrix_product(tmp_path, scale, zero):
    fused, g = pair(a=(2, 9, 4))
    fused.op("QLinearMatMul", "a", *A, weights(4, 3), scale, zero, *Y, out="y")
    b = g.dequantize(weights(4, 3), scale, zero, axis=1)
    g.quantize(g.op("MatMul", g.dequantize("a", *A), b), *Y, out="y")
    assert assert_expands(tmp_path, fused, g).tensors() == [("y", "y/MatMul")]


def test_a_list_on_the_left_of_a_product_runs_along_its_rows(tmp_path):
    fused, g = pair(b=(3, 5))  # onnxruntime has no kernel for this
    fused.op("QLinearMatMul", weights(3, 3), SCALES, ZEROS, "b", *A, *Y, out="y")
    a = g.dequantize(weights(3, 3), SCALES, ZEROS, axis=0)
    g.quantize(g.op("MatMul", a, g.dequantize("b", *A)), *Y, out="y")
    assert assert_same_sites(tmp_path, fused, g).sites["y"].cell_shape == (3, 1)


@pytest.mark.parametrize(
    ("alpha", "flip_a", "flip_b", "gives_floats"),
    [
        (1.0, 0, 0, False),
        (1.0, 1, 1, False),
        (0.5, 0, 1, False),
        (1.0, 0, 0, True),
        (2.0, 0, 1, True),
    ],
)
def test_gemm(tmp_path, alpha, flip_a, flip_b, gives_floats):
    fused, g = pair(a=(3, 20) if flip_a else (20, 3))
    w, options = weights(3, 3), {"alpha": alpha, "transA": flip_a, "transB": flip_b}
    operands = ("a", *A, w, SCALES, ZEROS, BIAS)
    if gives_floats:
        fused.quantize(fused.op("QGemm", *operands, **options, **MS), *Y, out="y")
    else:
        fused.op("QGemm", *operands, *Y, out="y", **options, **MS)
    b = g.dequantize(w, SCALES, ZEROS, axis=1 - flip_b)
    bias = g.dequantize(BIAS, SCALES * np.float32(A[0]) * np.float32(alpha), axis=0)
    g.quantize(g.op("Gemm", g.dequantize("a", *A), b, bias, **options), *Y, out="y")
    assert_expands(tmp_path, fused, g)


@pytest.mark.parametrize("has_zeros", [True, False])
@pytest.mark.parametrize(
    ("op", "options"), [("Add", {}), ("Mul", {}), ("Sigmoid", {}), ("LeakyRelu", {"alpha": 0.3})]
)
def test_elementwise(tmp_path, op, options, has_zeros):
    operands = {"a": A, "b": B} if op in ("Add", "Mul") else {"a": A}
    fused, g = pair(**dict.fromkeys(operands, (4, 50)))
    inputs = [it for k, (s, z) in operands.items() for it in (k, s, z if has_zeros else "")]
    fused.op(f"QLinear{op}", *inputs, Y[0], Y[1] if has_zeros else "", out="y", **options, **MS)
    reals = [g.dequantize(k, *it[: 1 + has_zeros]) for k, it in operands.items()]
    g.quantize(g.op(op, *reals, **options), Y[0], Y[1] * has_zeros, out="y")
    # onnxruntime does not load a binary op without its zero points.
    compare = assert_expands if has_zeros or len(operands) == 1 else assert_same_sites
    assert compare(tmp_path, fused, g).tensors() == [("y", *operands)]


@pytest.mark.parametrize("channels_last", [0, 1])
@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("GlobalAveragePool", {}),
        ("AveragePool", {"kernel_shape": [3, 2], "pads": [1, 0, 1, 0], "count_include_pad": 1}),
    ],
)
def test_pools(tmp_path, op, options, channels_last):
    fused, g = pair(a=(2, 3, 4, 5))
    fused.op(f"QLinear{op}", "a", *A, *Y, out="y", channels_last=channels_last, **options, **MS)
    x = g.dequantize("a", *A)
    x = g.op(op, g.op("Transpose", x, perm=[0, 3, 1, 2]) if channels_last else x, **options)
    g.quantize(g.op("Transpose", x, perm=[0, 2, 3, 1]) if channels_last else x, *Y, out="y")
    assert assert_expands(tmp_path, fused, g).tensors() == [("y", f"y/{op}")]


def test_mean(tmp_path):
    fused, g = pair(a=(2, 3, 5))  # onnxruntime has no kernel for this
    fused.op("QLinearReduceMean", "a", *A, *Y, axes=[2], keepdims=0, out="y", **MS)
    g.quantize(g.op("ReduceMean", g.dequantize("a", *A), np.int64([2]), keepdims=0), *Y, out="y")
    assert assert_same_sites(tmp_path, fused, g).domain("y") == (5 * -120, 5 * 135)


def test_concat(tmp_path):
    fused, g = pair(a=(2, 30), b=(2, 40))
    fused.op("QLinearConcat", *Y, "a", *A, "b", *B, axis=1, out="y", **MS)
    g.quantize(g.op("Concat", g.dequantize("a", *A), g.dequantize("b", *B), axis=1), *Y, out="y")
    assert assert_expands(tmp_path, fused, g).tensors() == [("y#0", "a"), ("y#1", "b")]


def test_where(tmp_path):
    fused, g = pair(a=(30, 2), b=(30, 2))
    mask = np.array([True, False])
    fused.op("QLinearWhere", mask, "a", *A, "b", *B, *Y, out="y", **MS)
    g.quantize(g.op("Where", mask, g.dequantize("a", *A), g.dequantize("b", *B)), *Y, out="y")
    assert_expands(tmp_path, fused, g)


@pytest.mark.parametrize(("axis", "opset"), [(-1, 13), (1, 11)])
def test_under_rounding_softmax_is_skipped_and_its_result_is_a_source(tmp_path, axis, opset):
    g, _ = pair(a=(2, 3, 4))
    g.op("QLinearSoftmax", "a", *A, *B, axis=axis, opset=opset, name="soft", out="p", **MS)
    g.quantize(g.dequantize("p", *B), *Y, out="y")
    compiled = compile_model(g.model("y"), tmp_path, "--keep-bits", 8)
    assert (compiled.nodes("skipped"), compiled.tensors()) == (["soft"], [("y", "p")])
    assert compiled.domain("y") == (0, 255)


@pytest.mark.parametrize(
    ("op", "shape", "w", "zeros"),
    [
        ("ConvInteger", (1, 2, 4, 4), weights(3, 2, 2, 2), []),
        ("ConvInteger", (1, 2, 4, 4), weights(3, 2, 2, 2), [A[1], ZEROS[0]]),
        ("MatMulInteger", (9, 4), weights(4, 3), ["", ZEROS[0]]),
        ("MatMulInteger", (9, 4), weights(4, 3), [A[1], ZEROS]),
    ],
)
def test_an_integer_product_and_its_requantization(tmp_path, op, shape, w, zeros):
    g, _ = pair(a=shape)
    total = g.op("Cast", g.op(op, "a", w, *zeros, out="sum"), to=1)
    g.quantize(g.op("Mul", total, 1e-4), *Y, out="y")
    compiled = compile_model(g.model("y"), tmp_path)
    za, zw = (0 if isinstance(it, str) else it.astype(int) for it in zeros or ["", ""])
    rows = (w - zw).astype(int).reshape(3, -1) if op == "ConvInteger" else (w.astype(int) - zw).T
    terms = rows[..., None] * np.array([-za, 255 - za])
    assert compiled.tensors() == [("y", "sum")]
    assert (compiled.domain("y")[0].ravel() == terms.min(-1).sum(1)).all()
    assert (compiled.domain("y")[1].ravel() == terms.max(-1).sum(1)).all()
    runtime, site = Runtime(compiled.model), compiled.sites["y"]
    for values in map(runtime.run, runtime.sample_feeds()):
        gaps = np.abs(site.look_up(values["sum"]).astype(int) - values["y"])
        assert gaps.max() <= compiled.row("y")["max_error"]


def dynamic_layers(g):
    x = g.input("real", np.float32, (1, 3))
    for k in range(3):
        q, scale, zero = g.op("DynamicQuantizeLinear", x, out=[f"q{k}", f"s{k}", f"z{k}"])
        total = g.op("Cast", g.op("MatMulInteger", q, weights(3, 3), zero, ZEROS[0]), to=1)
        x = g.op("Relu", g.op("Mul", total, g.op("Mul", scale, 0.01)))
    return g.op("DynamicQuantizeMatMul", x, weights(3, 3), 0.01, **MS)


def test_a_dynamically_quantized_model_is_refused(tmp_path):
    g = Graph()
    message = refusal("plan", g.save(tmp_path / "model.onnx", dynamic_layers(g)))
    assert message.count("DynamicQuantizeLinear") == 1 and "quantize_static" in message


def test_dynamic_quantization_is_said_once_beside_other_sites(tmp_path):
    g, _ = pair(a=(1, 3))
    g.op("QLinearSigmoid", "a", *A, *Y, out="y", **MS)
    summary = report("plan", g.save(tmp_path / "model.onnx", "y", dynamic_layers(g)), status=1)
    [skipped] = summary["skipped"]
    assert "DynamicQuantizeLinear" in skipped["reason"] and "quantize_static" in skipped["reason"]
    assert [it["name"] for it in summary["sites"]] == ["y"]


def beside_a_site(path, op, inputs):
    g, _ = pair(a=(3, 3), image=(1, 3, 3, 3))
    g.input("late", np.float32, ())
    g.op("QLinearSigmoid", "a", *A, *Y, out="good", **MS)
    is_standard = op in ("QLinearConv", "QLinearMatMul", "ConvInteger", "MatMulInteger")
    g.op(op, *inputs, name="odd", out="y", **({} if is_standard else MS))
    return g.save(path / "model.onnx", "good", "y")


@pytest.mark.parametrize(
    ("op", "inputs", "reason"),
    [
        ("QLinearSigmoid", ["a", "late", A[1], *Y], "known only at run time"),
        ("QLinearSigmoid", ["a", *A, "late", Y[1]], "known only at run time"),
        ("QLinearSigmoid", ["a", SCALES, ZEROS, *Y], "not a single number"),
        ("QLinearMatMul", ["a", *A, weights(3, 3), *B, SCALES, ZEROS], "not a single number"),
        ("ConvInteger", ["image", weights(3, 3, 1, 1), ZEROS], "not a single number"),
        ("MatMulInteger", ["a", weights(3, 3), 0.5], "zero point is not an integer"),
        ("QGemm", ["a", *A, weights(3, 3), *B, BIAS, Y[0]], "no zero point"),
    ],
)
def test_a_node_whose_meaning_is_not_fixed_is_skipped(tmp_path, op, inputs, reason):
    [skipped] = report("plan", beside_a_site(tmp_path, op, inputs), status=1)["skipped"]
    assert skipped["node"] == "odd" and reason in skipped["reason"]


@pytest.mark.parametrize(
    ("op", "inputs", "reason"),
    [
        ("QLinearAdd", ["a", *A], "missing"),
        ("QLinearSigmoid", ["a", *A], "missing"),
        ("QLinearConcat", [*Y, "a", *A, "a"], "missing"),
        ("QLinearSigmoid", ["a", 0.0, A[1], *Y], "finite and not zero"),
        ("QLinearMatMul", ["a", *A, weights(3, 2), SCALES, ZEROS, *Y], "do not broadcast"),
        ("QLinearConv", ["image", *A, weights(1, 3, 1, 1), SCALES, ZEROS, *Y], "does not fit"),
    ],
)
def test_a_malformed_node_is_an_error(tmp_path, op, inputs, reason):
    message = refusal("plan", beside_a_site(tmp_path, op, inputs))
    assert "'odd'" in message and reason in message
