"""Corners of ops' meanings, each held to onnxruntime or to ONNX's reference evaluator."""

import numpy as np
import pytest
from exports import assert_same, export, outputs_of
from graphs import Graph
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from runtime import compile_model

F16, F32 = np.float16, np.float32
BYTES = np.arange(-128, 128).astype(np.int8)


def declared(model, element, shape):
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", element, shape))
    return model


@pytest.mark.parametrize(
    ("to", "lo", "hi"), [("INT4", -8, 7), ("UINT4", 0, 15), ("INT2", -2, 1), ("UINT2", 0, 3)]
)
def test_a_cast_to_less_than_a_byte_rounds(to, lo, hi, tmp_path):
    def model(margin):
        g = Graph(25)
        x = g.op(
            "Clip", g.dequantize(g.input("x", np.int8, [256]), 0.125), lo - margin, hi + margin
        )
        x = g.op("Cast", g.op("Cast", x, to=getattr(TensorProto, to)), to=TensorProto.INT8)
        return declared(g.model(g.op("Neg", x, out="y")), TensorProto.INT8, [256])

    _, exported = export(model(0.375), tmp_path)
    assert_same(outputs_of(exported, [{"x": BYTES}]), outputs_of(model(0.375), [{"x": BYTES}]))
    assert compile_model(model(0.5), tmp_path, status=1).summary["undefined"]


WEIGHTS = np.random.default_rng(0).integers(-127, 128, (4, 4)).astype(np.int8)
HALF_SUMS = {
    "MatMul": lambda g, x, s: g.op("MatMul", x(), g.dequantize(WEIGHTS, F16(2**-6)), out="sum"),
    "weights": lambda g, x, s: g.op("MatMul", x(F16(2**-6)), g.dequantize(WEIGHTS, s), out="sum"),
    "Conv": lambda g, x, s: g.op("Conv", x(), g.dequantize(WEIGHTS[None, None], s), out="sum"),
    "ReduceSum": lambda g, x, s: g.op("ReduceSum", x(), np.int64([3]), out="sum"),
}


def in_halves(op, scale):
    g = Graph()

    def operand(own=scale):
        return g.dequantize(g.input(f"x{len(g.inputs)}", np.int8, [64, 1, 4, 4]), own)

    total = g.op("Add", operand(), operand()) if op == "Add" else HALF_SUMS[op](g, operand, scale)
    y = g.quantize(g.op("Cast", total, to=TensorProto.FLOAT), 0.001, np.int16(0), out="y")
    return g.model(y, g.quantize(operand(), F16(0.3)))


@pytest.mark.parametrize("op", HALF_SUMS)
def test_a_sum_of_rounded_float16_operands_is_skipped_by_name(op, tmp_path):
    model = in_halves(op, F16(0.0123))
    (skipped,) = compile_model(model, tmp_path, "--fail-on-skipped", status=1).summary["skipped"]
    assert skipped["node"] == "sum" and "rounded to float16" in skipped["reason"]
    assert not compile_model(in_halves(op, F16(3 * 2**-8)), tmp_path).summary["skipped"]


def test_an_add_of_rounded_float16_operands_is_a_join(tmp_path):
    compiled = compile_model(in_halves("Add", F16(0.0123)), tmp_path, "--keep-bits", 8)
    a, b = np.meshgrid(BYTES, BYTES)
    total = a.astype(F16) * F16(0.0123) + b.astype(F16) * F16(0.0123)
    assert compiled.tensors()[0] == ("y", "x0", "x1")
    assert compiled.row("y")["max_error"] == 0
    expected = np.rint(total.astype(F32) / F32(0.001))
    np.testing.assert_array_equal(compiled.sites["y"].look_up(a, b), expected)


KEPT = np.array([[0, 1, 1], [0, 0, 0], [1, 0, 1]], bool)


def hiding(value):
    return np.where(KEPT, F32(0), F32(value))


MASKS = {  # the mask, and how the graph makes it of a boolean input if it varies
    "boolean": (KEPT, None),
    "minus infinity": (hiding(-np.inf), None),
    "least float": (hiding(np.finfo(F32).min), None),
    "varying boolean": (KEPT, lambda g, it: it),
    "varying float": (KEPT, lambda g, it: g.op("Where", it, 0.0, -np.inf)),
    "short": (KEPT[:, :2], None),
    "short float": (hiding(-np.inf)[:, :2], None),
    "one key long": (KEPT[:, :1], None),
    "short and varying": (KEPT[:, :2], lambda g, it: it),
}


@pytest.mark.parametrize("is_causal", [0, 1])
@pytest.mark.parametrize("name", MASKS)
def test_attention_gives_0_where_a_query_has_no_key(name, is_causal, tmp_path):
    (mask, make), g, shape = MASKS[name], Graph(23), [1, 2, 3, 2]
    rng = np.random.default_rng(1)
    feed = {g.input(it, F32, shape): rng.uniform(0.3, 1, shape).astype(F32) for it in "qkv"}
    ranges = [word for it in feed for word in ("--input-range", f"{it}=0:1")]
    given = make(g, g.input("m", bool, mask.shape)) if make else mask
    g.op("Attention", *feed, given, is_causal=is_causal, out="y")
    model = declared(g.model("y"), TensorProto.FLOAT, shape)
    feed |= {"m": mask} if make else {}
    if mask.shape == KEPT.shape:
        expected = outputs_of(model, [feed])[0]["y"]
    else:  # onnxruntime takes no short mask
        (expected,) = ReferenceEvaluator(model).run(None, feed)
    _, exported = export(model, tmp_path, "--scale", 10, "--fail-on-skipped", *ranges)
    assert not expected[:, :, 1].any()
    np.testing.assert_allclose(outputs_of(exported, [feed])[0]["y"], expected, atol=0.01)


def pooled(scale, step, window, dtype=np.uint8):
    g = Graph()
    x = g.dequantize(g.input("x", dtype, [1, 4000, *window]), scale)
    return g.model(g.quantize(g.op("AveragePool", x, kernel_shape=window), step, dtype(0), out="y"))


@pytest.mark.parametrize(
    ("window", "steps", "dtype", "slack"),
    [
        ([2, 2], 1, np.uint8, 0),
        ([2, 3], 1, np.int8, 0),
        ([3, 3], 1, np.uint8, 0),
        ([4, 4], 0.5, np.int8, 0),  # half of its inputs saturate
        ([2, 2], 1, np.int16, 0.01),  # it is sampled
    ],
)
def test_the_share_of_ties_is_that_of_a_plain_count(window, steps, dtype, slack, tmp_path):
    limits, taps = np.iinfo(dtype), np.prod(window)
    ys = np.arange(limits.min * taps, limits.max * taps + 1) / (taps * steps)
    expected = np.mean((ys % 1 == 0.5) & (limits.min < ys) & (ys < limits.max))
    model = pooled(F32(0.0371), F32(0.0371) * F32(steps), window, dtype)
    shares = {
        compile_model(model, tmp_path, "--method", method).row("y")["ties"]
        for method in ("prove", "enumerate")
    }
    assert len(shares) == 1 and shares.pop() == pytest.approx(expected, abs=slack, rel=1e-9)


@pytest.mark.parametrize(("scale", "has_ties"), [(0.0371, True), (0.125, False)])
def test_onnxruntime_differs_at_ties_alone_and_not_where_floats_are_exact(
    scale, has_ties, tmp_path
):
    model = pooled(scale, scale, [2, 2])
    compiled, exported = export(declared(model, TensorProto.UINT8, [1, 4000, 1, 1]), tmp_path)
    x = np.random.default_rng(2).integers(0, 256, (1, 4000, 2, 2), np.uint8)
    ours, theirs = (outputs_of(it, [{"x": x}])[0]["y"] for it in (exported, model))
    differs = (ours != theirs).ravel()
    assert (x.sum((0, 2, 3))[differs] % 4 == 2).all()
    assert differs.any() == has_ties == (compiled.row("y")["ties"] > 0)
