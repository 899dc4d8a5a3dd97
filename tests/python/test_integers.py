"""Plain integer arithmetic, in integer types or held in floats; formulas; the page of ops."""

import re

import numpy as np
import pytest
from exports import outputs_of
from graphs import Graph
from harness import ROOT, refusal, report, run
from onnx import TensorProto
from runtime import Runtime, compile_model

WEIGHTS = np.array([[3, -1, 0], [-2, 4, 7], [1, 1, -5], [0, -6, 2]])
HELD = WEIGHTS.astype(np.float32)
GAINS, SHIFTS = np.float32([3, -5, 2]), np.float32([40, 7, -90])


def sum_limits(weights, lo, hi):
    terms = weights[..., None] * np.array([lo, hi])
    return terms.min(-1).sum(0), terms.max(-1).sum(0)


def assert_domain(compiled, name, limits):
    assert [it.ravel().tolist() for it in compiled.domain(name)] == [it.tolist() for it in limits]


def assert_runs_alike(compiled, feeds=None):
    """Every site's input, as onnxruntime has it, is in its domain and looks up its tensor."""
    runtime = Runtime(compiled.model)
    assert compiled.summary["skipped"] == []
    for values in map(runtime.run, feeds or runtime.sample_feeds()):
        for name, tensor in compiled.tensors():
            (lo, hi), x = compiled.domain(name), values[tensor]
            assert ((lo <= x) & (x <= hi) & (x % 1 == 0)).all()
            np.testing.assert_array_equal(compiled.sites[name].look_up(x), values[name])


def floor_then_clip(g, x):
    return g.op("Clip", g.op("Floor", g.op("Div", x, 64.0)), -8.0, 7.0, out="y")


def clip_then(op):
    return lambda g, x: g.op(op, g.op("Clip", g.op("Mul", x, 1 / 64), -8.0, 7.0), out="y")


def floor_then_limits(g, x):
    return g.op("Min", g.op("Relu", g.op("Floor", g.op("Div", x, 64.0))), 15.0, out="y")


def in_int32(g, x):
    x = g.op("Div", g.op("Cast", x, to=TensorProto.INT32), np.int32(64))
    return g.op("Cast", g.op("Clip", x, np.int32(-8), np.int32(7), out="y"), to=TensorProto.FLOAT)


def by_a_cast(g, x):
    x = g.op("Cast", g.op("Clip", g.op("Div", x, 64.0), -8.5, 7.5), to=TensorProto.INT8, out="y")
    return g.op("Cast", x, to=TensorProto.FLOAT)


@pytest.mark.parametrize(
    ("requantize", "ends"),
    [
        (floor_then_clip, (-8, 7)),
        *((clip_then(it), (-8, 7)) for it in ("Floor", "Ceil", "Round")),
        (floor_then_limits, (0, 15)),
        (in_int32, (-8, 7)),
        (by_a_cast, (-8, 7)),
    ],
)
def test_layers_of_integers_held_in_floats(tmp_path, requantize, ends):
    g = Graph()
    x = g.op("Cast", g.input("x", np.int8, (200, 4)), to=TensorProto.FLOAT)
    x = g.op("Add", g.op("Mul", g.op("MatMul", x, HELD, out="first"), GAINS), SHIFTS)
    x = g.op("Gemm", requantize(g, x), HELD[:3], SHIFTS, out="second")
    compiled = compile_model(g.model(g.op("Clip", x, 0.0, 50.0, out="z")), tmp_path)
    assert compiled.tensors() == [("y", "first"), ("z", "second")]
    assert_domain(compiled, "y", sum_limits(WEIGHTS, -128, 127))
    assert_domain(compiled, "z", sum_limits(WEIGHTS[:3], *ends) + SHIFTS)
    assert_runs_alike(compiled)


def test_a_layer_in_integer_types(tmp_path):
    g = Graph()
    x = g.op("Cast", g.input("x", np.int8, (200, 4)), to=TensorProto.INT32)
    x = g.op("Add", g.op("MatMul", x, WEIGHTS.astype(np.int32), out="sum"), SHIFTS.astype(np.int32))
    x = g.op("Div", g.op("Mul", x, GAINS.astype(np.int32)), np.int32(37))
    g.op("Cast", g.op("Clip", x, np.int32(-128), np.int32(127)), to=TensorProto.INT8, out="y")
    compiled = compile_model(g.model("y"), tmp_path)
    assert compiled.tensors() == [("y", "sum")]
    assert_domain(compiled, "y", sum_limits(WEIGHTS, -128, 127))
    assert_runs_alike(compiled)


@pytest.mark.parametrize(("most", "wraps"), [(2**31 - 1, False), (2**31, True)])
def test_a_sum_that_can_leave_an_unsigned_type_is_skipped(tmp_path, most, wraps):
    g = Graph()
    y = g.op("MatMul", g.input("x", np.uint32, [1, 2]), np.ones((2, 1), np.uint32), out="y")
    model = g.save(tmp_path / "m.onnx", y)
    (found,) = outputs_of(g.model(y), [{"x": np.full((1, 2), most, np.uint32)}])
    assert (found["y"].item() != 2 * most) == wraps
    skipped = report("plan", model, "--input-range", f"0:{most}", status=int(wraps))["skipped"]
    assert ["can leave uint32" in it["reason"] for it in skipped] == [True] * wraps


def test_a_convolution_of_narrow_integers_widens(tmp_path):
    g = Graph()
    kernel = WEIGHTS.T.reshape(3, 1, 2, 2).astype(np.int8)
    x = g.op("Conv", g.input("x", np.uint8, (1, 1, 3, 3)), kernel, out="sum")
    g.op("Clip", g.op("Div", x, np.int32(16)), np.int32(-99), np.int32(99), out="y")
    compiled = compile_model(g.model("y"), tmp_path)
    limits = sum_limits(WEIGHTS, 0, 255)
    assert_domain(compiled, "y", limits)
    sums = np.linspace(*limits, 500).astype(int).reshape(-1, 3, 1, 1)
    assert (compiled.sites["y"].look_up(sums) == np.trunc(sums / 16).clip(-99, 99)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
def test_an_input_with_no_usable_range_asks_for_one(tmp_path, dtype):
    g = Graph()
    x = g.op("MatMul", g.input("x", dtype, (50, 4)), WEIGHTS.astype(dtype), out="sum")
    x = g.op("Div", x, dtype(8))
    g.op("Clip", g.op("Floor", x) if dtype is np.float32 else x, dtype(0), dtype(15), out="y")
    bare = g.save(tmp_path / "bare.onnx", "y")
    if dtype is np.int32:  # its sum can wrap
        assert "--input-range" in report("plan", bare, status=1)["failures"][0]
    else:
        assert "--input-range" in refusal("plan", bare)
    whole = ["--integer-inputs"] if dtype is np.float32 else []
    compiled = compile_model(g.model("y"), tmp_path, "--input-range", "0:100", *whole)
    assert_domain(compiled, "y", sum_limits(WEIGHTS, 0, 100))
    assert compiled.sites["y"].inputs["assumed"].all()
    assert_runs_alike(
        compiled, [{"x": np.random.default_rng(0).integers(0, 101, (50, 4)).astype(dtype)}]
    )


def held_input(g, name="x"):
    return g.op("Cast", g.input(name, np.int8, (200, 4)), to=TensorProto.FLOAT)


def test_a_requantization_hidden_in_an_add_is_skipped_by_name(tmp_path):
    g = Graph()
    x = g.op("Add", held_input(g, "a"), held_input(g, "b"), out_shift=3, name="hidden")
    x = g.op("MatMul", g.op("Clip", x, 0.0, 15.0, out_bits=4), HELD, weight_bits=4, out="sum")
    compiled = compile_model(g.model(floor_then_clip(g, x)), tmp_path)
    [skipped] = compiled.summary["skipped"]
    assert skipped["node"] == "hidden" and "'out_shift'" in skipped["reason"]
    assert compiled.tensors() == [("y", "sum")]
    assert_domain(compiled, "y", sum_limits(WEIGHTS, 0, 15))


@pytest.mark.parametrize(
    ("op", "inputs", "options"),
    [
        ("Resize", ["", np.float32([1, 2])], {"mode": "cubic"}),
        ("Sigmoid", [], {"steepness": 2.0}),
        ("Quant", [0.3, 0.0, 4.0], {"rounding_mode": "STOCHASTIC"}),
    ],
)
def test_a_skipped_node_on_integers_may_give_fractions(tmp_path, op, inputs, options):
    g = Graph()
    x = g.op("Clip", g.op(op, held_input(g), *inputs, name="odd", **options), 0.0, 6.0)
    g.quantize(g.dequantize(g.quantize(x, 0.05, out="q"), 0.05), 0.2, out="y")
    compiled = compile_model(g.model("y"), tmp_path)
    assert (compiled.nodes("skipped"), compiled.tensors()) == (["odd"], [("y", "q")])


@pytest.mark.parametrize(
    "middle",
    [
        lambda g, x: g.op("Clip", x, 0.0, 6.0),
        lambda g, x: g.op("Add", g.op("Floor", x), x),
        lambda g, x: g.op("Round", g.op("Clip", x, -2.5, 3.5)),
        lambda g, x: g.op("Sub", x, g.op("Round", g.op("Clip", x, -3.0, 3.0))),
        lambda g, x: g.op("Clip", g.op("Floor", x), -2.5, 3.0),
        lambda g, x: g.op("Clip", g.op("Mul", g.op("Ceil", x), 0.5), -2.0, 3.0),
        lambda g, x: g.op("Clip", g.op("Max", g.op("Ceil", x), x), -2.0, 3.0),
    ],
)
def test_rounding_and_clipping_inside_a_qdq_site(tmp_path, middle):
    g = Graph()
    g.quantize(middle(g, g.dequantize(g.input("x", np.int8, (500,)), 0.07)), 0.11, out="y")
    assert compile_model(g.model("y"), tmp_path).check().tensors() == [("y", "x")]


@pytest.mark.parametrize("options", [[], ["--input-range", "0:1"]])
def test_whole_weights_do_not_make_integers_of_a_qdq_model_s_floats(tmp_path, options):
    g = Graph()
    x = g.quantize(g.op("MatMul", g.input("x", np.float32, (9, 4)), HELD, name="filter"), 0.1)
    x = g.op("MatMul", g.dequantize(x, 0.1), HELD[:3], name="mixer")
    g.quantize(g.dequantize(g.quantize(x, 0.5, out="q"), 0.5), 2.0, out="y")
    compiled = compile_model(g.model("y"), tmp_path, *options).check()
    assert (compiled.nodes("skipped"), compiled.tensors()) == (["filter", "mixer"], [("y", "q")])


def test_inspect_shows_a_site_as_a_formula(tmp_path):
    g = Graph()
    x = g.op("Mul", g.op("MatMul", held_input(g), HELD, out="sum"), GAINS, name="gain", out="m")
    x = g.op("Floor", g.op("Div", x, 64.0, name="shift", out="d"), name="drop", out="f")
    g.op("Clip", x, -8.0, 7.0, name="clamp", out="y")
    artifact = compile_model(g.model("y"), tmp_path).artifact
    steps = report("inspect", artifact, "--site", "y")["steps"]
    assert [(it["node"], re.sub(r"c\d+", "c", it["formula"])) for it in steps] == [
        ("gain", "m = Mul(sum, c[3])"),
        ("shift", "d = Div(m, 64)"),
        ("drop", "f = Floor(d)"),
        ("clamp", "y/integer = ToInteger(f, -8, 7, DOWN)"),
    ]
    text = run("inspect", artifact, "--site", "y").stdout
    assert "".join(f"  {it['formula']}    # {it['node']}\n" for it in steps) in text


def test_every_op_is_on_the_page_of_ops():
    code = "".join(it.read_text() for it in (ROOT / "src/ops").glob("*.c"))
    tables = "".join(re.findall(r"const TluOp TLU_\w+_OPS\[\] = \{(.*?)\{0\},", code, re.S))
    names = set(re.findall(r'^    (?:[A-Z_]+\(|\{)"(?:[\w.]+\.)?(\w+)"', tables, re.M))
    notes = set(re.findall(r'"\w+ (\w+_bits)"', code))
    assert {"Abs", "Cast", "Concat", "TopK", "Trunc", "QGemm", "mult_bits"} <= names | notes
    assert (names | notes) - set(
        re.findall(r"\w+", (ROOT / "docs/specification.md").read_text())
    ) == set()
