"""A value that can wrap in a runtime's 32-bit register fails the verdict."""

import numpy as np
import onnx
import pytest
from graphs import Graph
from harness import ROOT, report
from onnx import TensorProto
from runtime import compile_model, session

F32, U8, I32 = np.float32, np.uint8, np.int32
TOP = 2**31 - 1
FITTING = TOP // 255**2  # the most terms of 255 * 255 that int32 holds


def weights(terms):
    """Only the second of three channels has large ones."""
    return np.tile(U8([1, 255, 2]), (terms, 1))


def qlinear(g, op, shape, matrix, *rest, **attributes):
    x, unit = g.input("x", U8, shape), (1.0, U8(0))
    return g.op(op, x, *unit, matrix, *unit, *rest, name="sum", **attributes)


def as_kernels(matrix):
    return matrix.T[:, :, None, None]


def integer_product(g, terms):
    return g.op("MatMulInteger", g.input("x", U8, [1, terms]), weights(terms), name="sum")


def widened_product(g, terms):
    x = g.op("Cast", g.input("x", U8, [1, terms]), to=TensorProto.INT32)
    return g.op("MatMul", x, weights(terms).astype(I32), name="sum")


OUT = 2.0**25, U8(100)
SUMS = {
    "QLinearMatMul": lambda g, n: qlinear(g, "QLinearMatMul", [1, n], weights(n), *OUT),
    "QLinearConv": lambda g, n: qlinear(
        g, "QLinearConv", [1, n, 1, 1], as_kernels(weights(n)), *OUT
    ),
    "QGemm, with no site": lambda g, n: qlinear(
        g, "QGemm", [1, n], weights(n), domain="com.microsoft"
    ),
    "ConvInteger": lambda g, n: g.op(
        "ConvInteger", g.input("x", U8, [1, n, 1, 1]), as_kernels(weights(n)), name="sum"
    ),
    "MatMulInteger": integer_product,
    "MatMul": widened_product,
}


def wraps(model):
    """Whether onnxruntime's largest sum comes out below its smallest."""
    runner = session(model)
    ys = runner.run(None, {it.name: np.full(it.shape, 255, U8) for it in runner.get_inputs()})
    return ys[0].ravel()[1] < ys[0].ravel()[0]


def planned(model, folder, *options, status=0):
    onnx.save(model, folder / "model.onnx")
    return report("plan", folder / "model.onnx", *options, status=status)


def assert_fails_until_allowed(model, folder, value):
    assert wraps(model)
    summary = planned(model, folder, status=1)
    (risk,) = summary["risks"]
    assert risk["node"] == "sum" and f"{value} in channel 1," in risk["reason"]
    assert risk["reason"] in summary["failures"][0]
    planned(model, folder, "--limit-bits", 32, status=1)
    allowed = planned(model, folder, "--limit-bits", 33)
    assert not allowed["skipped"] and any("33 bits" in it for it in allowed["assumptions"])


@pytest.mark.parametrize("op", SUMS)
def test_a_sum_fails_from_the_first_term_at_which_onnxruntime_wraps(op, tmp_path):
    g = Graph()
    model = g.model(SUMS[op](g, FITTING))
    assert not wraps(model) and not planned(model, tmp_path)["risks"]
    g = Graph()
    assert_fails_until_allowed(g.model(SUMS[op](g, FITTING + 1)), tmp_path, (FITTING + 1) * 255**2)


def added_bias(g, bias):
    total = g.op("Add", integer_product(g, 4), bias, name="sum")
    g.nodes[0].name = "product"
    return total


BIASES = {
    "QLinearConv": lambda g, b: qlinear(
        g, "QLinearConv", [1, 4, 1, 1], as_kernels(weights(4)), *OUT, b
    ),
    "QGemm": lambda g, b: qlinear(
        g, "QGemm", [1, 4], weights(4), b, *OUT, alpha=0.5, domain="com.microsoft"
    ),
    "Add": added_bias,
    "Add, inside a site": lambda g, b: g.quantize(g.op("Cast", added_bias(g, b), to=1), *OUT),
}


@pytest.mark.parametrize("op", BIASES)
def test_a_bias_counts_to_the_last_unit(op, tmp_path):
    def model(top):
        g = Graph()
        return g.model(BIASES[op](g, I32([0, top - 4 * 255**2, 0])))

    assert not wraps(model(TOP)) and not planned(model(TOP), tmp_path)["risks"]
    assert_fails_until_allowed(model(TOP + 1), tmp_path, TOP + 1)


def test_a_sum_of_two_accumulators_has_a_register_too(tmp_path):
    g, terms = Graph(), FITTING // 2 + 1
    parts = (g.op("MatMulInteger", g.input(it, U8, [1, terms]), weights(terms)) for it in "ab")
    model = g.model(g.op("Add", *parts, name="sum"))
    assert_fails_until_allowed(model, tmp_path, 2 * terms * 255**2)


def test_a_sum_that_nothing_bounds_is_allowed_by_no_limit(tmp_path):
    g = Graph()
    y = g.op("MatMul", g.input("a", I32, [2, 2]), g.input("b", I32, [2, 2]), name="sum")
    (risk,) = planned(g.model(y), tmp_path, "--limit-bits", 64, status=1)["risks"]
    assert risk["node"] == "sum"


def test_an_artifact_keeps_the_failure(tmp_path):
    g = Graph()
    compiled = compile_model(g.model(SUMS["QLinearConv"](g, FITTING + 1)), tmp_path, status=1)
    verified = report("verify", compiled.artifact, "--model", tmp_path / "model.onnx", status=1)
    assert verified["failures"] == compiled.summary["failures"]


def test_a_bias_past_int32_compiles_under_a_wider_limit(tmp_path):
    g = Graph()
    model = g.model(BIASES["Add, inside a site"](g, I32([0, TOP, 0])))
    assert compile_model(model, tmp_path, "--limit-bits", 33).summary["undefined"] == 0


def rescaled(bias, ratio, op="Gemm"):
    """A QDQ layer whose accumulator is its bias, give or take 128."""
    g, shape = Graph(), [1, 1] if op == "Gemm" else [1, 1, 1, 1]
    x = g.dequantize(g.input("x", np.int8, shape), 1.0)
    y = g.op(op, x, g.dequantize(np.ones(shape, np.int8), ratio), g.dequantize(I32([bias]), ratio))
    return g.model(g.quantize(y, 1.0, out="y"))


def test_a_qdq_product_prescribes_no_register(tmp_path):
    assert not compile_model(rescaled(TOP, 2.0**-25), tmp_path).summary["risks"]


@pytest.mark.parametrize(
    ("scheme", "op", "ratio", "last"),
    [
        ("double", "Gemm", 3.0, 2**29 - 1),
        ("double", "Gemm", 1.0, 2**30 - 1),
        ("tflite", "Conv", 3.0, 2**29 - 1),
        ("tflite", "Gemm", 3.0, TOP // 3),
    ],
)
def test_a_multiplier_above_1_needs_room_in_the_register(scheme, op, ratio, last, tmp_path):
    fitting, wrapping = (rescaled(last - 127 + it, ratio, op) for it in (0, 1))
    compile_model(fitting, tmp_path, "--rebase", scheme)
    (risk,) = compile_model(wrapping, tmp_path, "--rebase", scheme, status=1).summary["risks"]
    assert risk["node"] == "y" and str(last + 1) in risk["reason"]
    compile_model(wrapping, tmp_path, "--rebase", scheme, "--limit-bits", 33)
    compile_model(wrapping, tmp_path, "--rebase", "up")


def test_tflite_gives_each_site_the_scheme_of_its_op(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [1, 1, 4, 4]), 0.1)
    kernel, matrix = (g.dequantize(np.ones(it, np.int8), 0.3) for it in ([1, 1, 2, 2], [4, 2]))
    sums = g.op("Conv", x, kernel), g.op("MatMul", x, matrix), g.op("MatMul", x, x)
    model = g.model(*(g.quantize(it, 0.7) for it in (*sums, g.op("GlobalAveragePool", x))))
    compiled = compile_model(model, tmp_path, "--rebase", "tflite")
    assert [it.get("scheme") for it in compiled.summary["sites"]] == [
        "double",
        "away",
        "double",
        None,
    ]
    verified = report("verify", compiled.artifact, "--model", tmp_path / "model.onnx")
    assert verified["settings"]["rebase"] == "tflite"


def test_an_artifact_of_format_2_fails_beside_a_model_whose_sum_wraps(tmp_path):
    """It was compiled from this model with --keep-bits 4, when such a sum still passed."""
    g, artifact = Graph(), ROOT / "tests/data/wrapped_sum.h5"
    model = g.save(tmp_path / "m.onnx", SUMS["QLinearMatMul"](g, FITTING + 1))
    (failure,) = report("verify", artifact, "--model", model, status=1)["failures"]
    assert "sums in int32" in failure
