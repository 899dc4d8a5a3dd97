"""Where sites start and end, what is left out of them, and what a user's ranges change."""

import json

import numpy as np
import pytest
from graphs import Graph
from harness import refusal, report, run
from onnx import TensorProto
from random_graphs import random_model
from runtime import Runtime, compile_model

F32 = np.float32
BYTES = np.arange(-128, 128)


def activation(g, name="x", shape=(4, 64), scale=0.25, dtype=np.int8):
    return g.dequantize(g.input(name, dtype, list(shape)), scale)


def step(g, x, op="Abs", scale=0.5, **options):
    return g.quantize(g.op(op, x), scale, **options)


def product(g, x, rows=64, **options):
    """An accumulator with three channels, each of its own domain."""
    weights = np.tile(np.int8([1, -2, 3]), (rows, 1))
    return g.op("MatMul", x, g.dequantize(weights, 0.125), **options)


def test_a_dag_is_one_site(tmp_path):
    g = Graph()
    x = activation(g)
    gate = g.op("Add", g.op("Erf", g.op("Div", x, 1.4142135)), 1.0)
    g.quantize(g.op("Mul", g.op("Mul", x, gate), 0.5), 0.21, out="y")
    compiled = compile_model(g.model("y"), tmp_path).check()
    assert (compiled.tensors(), compiled.summary["points"]) == ([("y", "x")], 256)


def two_steps(g):
    middle = g.dequantize(step(g, activation(g), out="middle"), 0.5)
    step(g, middle, "Neg", 2.0, out="y")
    return middle


def test_a_site_runs_on_through_quantizers(tmp_path):
    g = Graph()
    two_steps(g)
    assert compile_model(g.model("y"), tmp_path).check().tensors() == [("y", "x")]


@pytest.mark.parametrize("cause", ["no-fuse", "integer output", "float output", "other op"])
def test_a_site_ends_where_its_integer_is_needed(tmp_path, cause):
    g = Graph()
    middle = two_steps(g)
    extra = {"integer output": ["middle"], "float output": [middle]}.get(cause, [])
    extra += [product(g, middle)] if cause == "other op" else []
    options = ["--no-fuse"] if cause == "no-fuse" else []
    compiled = compile_model(g.model("y", *extra), tmp_path, *options).check()
    assert compiled.tensors() == [("middle", "x"), ("y", "middle")]
    assert compiled.domain("y") == (0, 64)


def test_branches_of_one_source_fuse_across_their_quantizers(tmp_path):
    g = Graph()
    x = activation(g)
    g.quantize(g.op("Mul", x, g.dequantize(step(g, x, out="gate"), 0.125)), 2.0, out="y")
    assert compile_model(g.model("y"), tmp_path).check().tensors() == [("y", "x")]
    unfused = compile_model(g.model("y"), tmp_path, "--no-fuse").check()
    assert unfused.tensors() == [("gate", "x"), ("y", "x", "gate")]


def test_a_float_node_may_lie_in_two_sites(tmp_path):
    g = Graph()
    shared = g.op("Relu", activation(g))
    model = g.model(g.quantize(shared, 0.5, out="b"), g.quantize(shared, 2.0, out="a"))
    assert compile_model(model, tmp_path).check().tensors() == [("b", "x"), ("a", "x")]


def test_an_identity_is_no_site_and_passes_its_domain_on(tmp_path):
    g = Graph()
    first = g.dequantize(step(g, activation(g), out="first"), 0.5)
    same = step(g, first, "Relu", out="same")
    step(g, g.dequantize(same, 0.5), "Neg", out="y")
    compiled = compile_model(g.model("first", "same", "y"), tmp_path).check()
    assert compiled.tensors() == [("first", "x"), ("y", "same")]
    assert compiled.domain("y") == (0, 64)


def test_an_axis_along_which_all_is_equal_has_extent_one(tmp_path):
    g = Graph()
    factors = np.broadcast_to(F32([1, 2, 1])[:, None], (2, 3, 5))
    g.quantize(g.op("Mul", activation(g, shape=[2, 3, 5]), factors), 1.0, out="y")
    row = compile_model(g.model("y"), tmp_path).check().row("y")
    assert (row["cell_shape"], row["points"], row["tables"]) == ([1, 3, 1], 768, 2)


def test_layout_ops_are_seen_through_and_cells_counted_before_them(tmp_path):
    g = Graph()
    moved = g.op("Transpose", g.op("Relu", product(g, activation(g), out="a")))
    scaled = g.op("Mul", moved, F32([[1], [2], [-1]]))
    g.quantize(g.op("Tile", g.op("Reshape", scaled, [-1]), [2]), 4.0, out="y")
    compiled = compile_model(g.model("y"), tmp_path).check()
    assert (compiled.tensors(), compiled.row("y")["cell_shape"]) == ([("y", "a")], [1, 3])


def test_concat_makes_a_site_for_each_operand(tmp_path):
    g = Graph()
    x = activation(g)
    parts = [product(g, x, out="a"), g.op("Abs", x), np.ones([4, 1], F32), activation(g, "z")]
    scales = np.repeat(F32([4, 1, 1, 0.5]), [3, 64, 1, 64])
    g.quantize(g.op("Concat", *parts, axis=1), scales, np.zeros(132, np.int8), out="y")
    g.quantize(g.op("ReduceSum", g.dequantize("y", 1.0), [1]), 64.0, out="total")
    compiled = compile_model(g.model("total"), tmp_path).check()
    assert compiled.tensors()[:3] == [("y#0", "a"), ("y#1", "x"), ("y#3", "z")]
    assert [compiled.row(f"y#{k}")["cells"] for k in (0, 1, 3)] == [3, 1, 1]
    assert compiled.domain("total") == (-64 - 127 - 128 + 1 - 64 * 64, 64 + 127 * 2 + 1 + 96 * 64)


def test_two_sources_start_at_the_nearest_integers_in_operand_order(tmp_path):
    g = Graph()
    first, second = activation(g, "first"), activation(g, "second", dtype=np.uint8)
    near = g.dequantize(step(g, first, out="near"), 0.5)
    g.quantize(g.op("Sub", g.op("Relu", second), near), 1.0, out="y")
    compiled = compile_model(g.model("y"), tmp_path).check()
    assert compiled.tensors() == [("near", "first"), ("y", "second", "near")]
    assert compiled.row("y")["points"] == 256 * 65


def test_two_halves_of_one_tensor_are_two_sources(tmp_path):
    g = Graph()
    left, right = g.op("Split", activation(g), axis=1, num_outputs=2, out=["left", "right"])
    g.quantize(g.op("Mul", left, g.op("Relu", right)), 8.0, out="y")
    assert compile_model(g.model("y"), tmp_path).check().row("y")["points"] == 256 * 256


def test_a_slice_is_named_where_its_domain_is_not_the_whole_tensors(tmp_path):
    g = Graph()
    clamped = g.op("Min", g.input("x", np.int8, [64, 2]), np.int8([5, 100]))
    column = g.op("Gather", g.dequantize(clamped, 1.0), [0], axis=1, out="column")
    g.quantize(g.op("Mul", column, activation(g, "z", [64, 1])), 8.0, out="y")
    compiled = compile_model(g.model("y"), tmp_path).check()
    assert (compiled.tensors()[-1], compiled.domain("y")) == (("y", "column", "z"), (-128, 5))


def sigmoid_beside(g):
    """A site that keeps a model from being refused for having none."""
    return step(g, activation(g, "other"), "Sigmoid", 0.01, out="beside")


def test_a_join_of_more_than_2_to_the_32_points_is_skipped(tmp_path):
    g = Graph()
    wide = product(g, activation(g, dtype=np.int16))
    g.quantize(g.op("Max", wide, activation(g, "z", [4, 3], dtype=np.int16), out="join"), 1.0)
    compiled = compile_model(g.model(g.nodes[-1].output[0], sigmoid_beside(g)), tmp_path)
    assert (compiled.nodes("skipped"), list(compiled.sites)) == (["join"], ["beside"])


def test_a_join_of_three_sources_is_skipped(tmp_path):
    g = Graph()
    y = g.quantize(g.op("Max", *(activation(g, name) for name in "abc"), out="join"), 1.0)
    assert compile_model(g.model(y, sigmoid_beside(g)), tmp_path).nodes("skipped") == ["join"]


def test_float_inputs_and_tails_are_edges_and_not_skipped(tmp_path):
    g = Graph()
    q = g.quantize(g.op("Mul", g.input("x", F32, [4, 64]), 2.0), 0.25, out="entry")
    step(g, g.dequantize(q, 0.25), out="y")
    tail = g.op("Softmax", g.dequantize("y", 0.5), out="tail")
    compiled = compile_model(g.model(tail), tmp_path, "--fail-on-skipped").check()
    assert (compiled.nodes("edges"), compiled.nodes("skipped")) == (["entry", "tail"], [])
    assert compiled.tensors() == [("y", "entry")]


def test_a_float_input_inside_a_concat_is_an_edge(tmp_path):
    g = Graph()
    g.quantize(g.op("Concat", g.input("f", F32, [4, 2]), activation(g), axis=1), 1.0, out="y")
    compiled = compile_model(g.model("y"), tmp_path).check()
    assert (compiled.tensors(), compiled.nodes("edges")) == ([("y#1", "x")], ["y"])


NO_TABLE = {
    "Hardmax": lambda g, x: g.op("Hardmax", x, out="cause"),
    "floats": lambda g, x: g.op("MatMul", x, np.ones([64, 64], F32), out="cause"),
    "run time": lambda g, x: g.dequantize("x", g.input("s", F32, []), out="cause"),
    "Mystery": lambda g, x: g.op("Mystery", x, out="cause"),
    "vendor.Relu": lambda g, x: g.op("Relu", x, domain="vendor", out="cause"),
    "'gamma'": lambda g, x: g.op("Elu", x, gamma=2.0, out="cause"),
    "'cubic'": lambda g, x: g.op("Gelu", x, approximate="cubic", out="cause"),
    "'f' is not quantized": lambda g, x: g.op("Add", x, g.input("f", F32, [64]), out="cause"),
}


@pytest.mark.parametrize("reason", NO_TABLE)
def test_a_skipped_node_loses_only_what_leads_to_the_next_quantizer(tmp_path, reason):
    g = Graph()
    lost = step(g, NO_TABLE[reason](g, activation(g)), out="lost")
    step(g, g.dequantize(lost, 0.5), "Neg", 1.0, out="y")
    compiled = compile_model(g.model("y"), tmp_path)
    (skipped,) = compiled.summary["skipped"]
    assert skipped["node"] == "cause" and reason in skipped["reason"]
    assert (compiled.tensors(), compiled.domain("y")) == ([("y", "lost")], (-128, 127))


def test_all_skipped_nodes_are_listed_by_name_and_can_fail_the_run(tmp_path):
    g = Graph()
    x = activation(g)
    first = g.quantize(g.op("Hardmax", x, name="attention"), 0.01)
    second = g.quantize(g.op("Mystery", g.dequantize(first, 0.01), out="unnamed"), 0.01)
    model = g.model(second, sigmoid_beside(g))
    compiled = compile_model(model, tmp_path, "--fail-on-skipped", status=1)
    assert compiled.nodes("skipped") == ["attention", "unnamed"]


def test_a_model_with_no_site_is_told_to_quantize(tmp_path):
    g = Graph()
    path = g.save(tmp_path / "float.onnx", g.op("Relu", g.input("x", F32, [4])))
    assert "quantize it" in refusal("plan", path)


def widened(g):
    return g.op("Cast", g.input("x", np.int8, [256]), to=TensorProto.INT32)


def as_integer(g, value, to=TensorProto.INT8):
    return g.op("Cast", value, to=to)


def quotient(g, x):
    return g.op("Div", np.int32(1000), x)


UNDEFINED = {  # an integer result, and the number of inputs at which it is undefined
    "NaN at a quantizer": (lambda g: step(g, activation(g), "Sqrt"), 128),
    "NaN through Relu": (lambda g: step(g, g.op("Sqrt", activation(g)), "Relu"), 128),
    "NaN through Min": (
        lambda g: g.quantize(g.op("Min", 1.0, g.op("Log", activation(g))), 1.0),
        128,
    ),
    "infinity saturates": (lambda g: step(g, activation(g), "Reciprocal"), 0),
    "Cast does not fit": (lambda g: as_integer(g, activation(g, scale=2.0)), 128),
    "Cast truncates first": (lambda g: as_integer(g, activation(g), TensorProto.UINT8), 125),
    "leaves its type": (lambda g: g.op("Add", g.input("x", np.int8, [9]), np.int8(100)), 100),
    "division by zero": (lambda g: quotient(g, widened(g)), 1),
    "behind a Min": (lambda g: g.op("Min", quotient(g, widened(g)), np.int32(-2000)), 1),
    "behind a comparison": (
        lambda g: as_integer(g, g.op("Less", quotient(g, widened(g)), np.int32(9))),
        1,
    ),
    "behind a power": (lambda g: g.op("Pow", quotient(g, widened(g)), np.int32(0)), 1),
}


@pytest.mark.parametrize("name", UNDEFINED)
def test_undefined_inputs_are_counted(tmp_path, name):
    make, count = UNDEFINED[name]
    g = Graph()
    y = make(g)
    assert compile_model(g.model(y), tmp_path, status=int(count > 0)).row(y)["undefined"] == count


def test_where_takes_only_the_chosen_branch(tmp_path):
    g = Graph()
    x = activation(g)
    g.quantize(g.op("Where", g.op("Less", x, 0.0), x, g.op("Sqrt", x)), 0.25, out="y")
    compiled = compile_model(g.model("y"), tmp_path).check()
    assert (compiled.tensors(), compiled.row("y")["undefined"]) == ([("y", "x")], 0)


def test_where_can_guard_an_integer_division(tmp_path):
    g = Graph()
    x = widened(g)
    g.op("Where", g.op("Equal", x, np.int32(0)), np.int32(77), quotient(g, x), out="y")
    site = compile_model(g.model("y"), tmp_path).sites["y"]
    assert site.look_up(BYTES).tolist() == [int(1000 / x) if x else 77 for x in BYTES]


def bases(compiled):
    return [it["basis"] for row in compiled.summary["sites"] for it in row["inputs"]]


def test_input_range_narrows_what_follows_from_it_and_nothing_else(tmp_path):
    g = Graph()
    q = g.quantize(g.op("Sub", g.input("x", F32, [4, 64]), 1.0), 0.25)
    g.quantize(product(g, g.dequantize(q, 0.25)), 4.0, out="y")
    compiled = compile_model(g.model("y", sigmoid_beside(g)), tmp_path, "--input-range", "x=0:3")
    lo, hi = compiled.domain("y")
    assert (lo.tolist(), hi.tolist()) == ([[-256, -1024, -768]], [[512, 512, 1536]])
    assert bases(compiled) == ["assumed", "proved"]


@pytest.mark.parametrize(("given", "basis"), [("-3:9", "assumed"), ("-128:500", "proved")])
def test_a_range_is_assumed_only_if_it_narrows(tmp_path, given, basis):
    g = Graph()
    compiled = compile_model(g.model(step(g, activation(g))), tmp_path, f"--input-range={given}")
    assert bases(compiled) == [basis]


def with_ranges(model, folder, **ranges):
    (folder / "ranges.json").write_text(json.dumps(ranges))
    return compile_model(model, folder, "--ranges", folder / "ranges.json")


@pytest.mark.parametrize(("scale", "expected"), [(0.25, (-4, 10)), (-0.25, (-10, 4))])
def test_ranges_are_in_the_tensors_own_units(tmp_path, scale, expected):
    g = Graph()
    step(g, g.dequantize(g.input("x", np.int8, [4]), scale, out="real"), out="y")
    compiled = with_ranges(g.model("y"), tmp_path, real=[-1.1, 2.5])
    assert (compiled.domain("y"), bases(compiled)) == (expected, ["assumed"])


@pytest.mark.parametrize("real", [np.float16, np.float32])
def test_a_range_keeps_every_integer_whose_rounded_value_is_in_it(tmp_path, real):
    g = Graph()
    x = g.dequantize(g.input("x", np.int16, [4]), real(1), out="real")
    g.quantize(x, real(128), out="y")
    xs = np.arange(-32768, 32768)
    inside = xs[(xs.astype(real) >= -5000) & (xs.astype(real) <= 9000)]
    compiled = with_ranges(g.model("y"), tmp_path, real=[-5000, 9000])
    assert compiled.domain("y") == (inside.min(), inside.max())


def test_an_assumption_taints_the_sites_after_it_until_one_saturates(tmp_path):
    g = Graph()
    first = g.quantize(product(g, activation(g), out="a"), 1.0, out="first")
    second = g.quantize(g.dequantize(first, 1.0), 0.01, out="second")
    third = step(g, g.dequantize(second, 1.0), out="third")
    compiled = with_ranges(g.model(first, second, third), tmp_path, a=[-8, 8])
    assert compiled.domain("first") == (-256, 256)
    assert bases(compiled) == ["assumed", "assumed", "proved"]


def test_a_wide_integer_input_needs_a_range(tmp_path):
    g = Graph()
    g.op("Div", g.input("x", np.int64, [4]), np.int64(3), out="y")
    assert "--input-range" in refusal("plan", g.save(tmp_path / "wide.onnx", "y"))
    assert compile_model(g.model("y"), tmp_path, "--input-range", "5:900").domain("y") == (5, 900)


def test_a_range_for_no_tensor_or_outside_the_tensor_is_refused(tmp_path):
    g = Graph()
    path = g.save(tmp_path / "model.onnx", step(g, activation(g)))
    assert "no such tensor" in refusal("plan", path, "--input-range", "image=0:1")
    assert "no value" in refusal("plan", path, "--input-range", "200:300")


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_match_onnxruntime(tmp_path, seed):
    model = random_model(seed)
    options = [[], ["--no-fuse"]][seed % 2]
    compile_model(model, tmp_path, *options).check(Runtime(model).sample_feeds(seed))


def test_cells_counted_after_a_layout_op_name_the_tensor_that_they_line_up_with(tmp_path):
    g = Graph()
    accumulator = product(g, activation(g, shape=(4, 2)), rows=2, out="accumulator")
    turned = g.op("Transpose", g.op("Relu", accumulator), out="turned")
    g.quantize(g.op("Mul", turned, activation(g, "z", (3, 4))), 64.0, out="y")
    row = compile_model(g.model("y"), tmp_path).row("y")
    assert row["cell_shape"] == [3, 1]
    names = [(it["tensor"], it["cells_of"]) for it in row["inputs"]]
    assert names == [("accumulator", "turned"), ("z", "z")]


def test_a_float_model_with_a_stray_integer_site_is_told_of_scale(tmp_path):
    g = Graph()
    y = g.op("MatMul", g.input("x", np.float32, [1, 2]), np.float32([[0.3], [1.7]]), out="sum")
    mask = g.op("Not", g.input("mask", np.bool_, [1, 2]))
    y = g.op("Cast", g.op("Tanh", y), to=TensorProto.INT32)
    warning = run("plan", g.save(tmp_path / "model.onnx", y, mask)).stderr
    assert "sum" in warning and "needs --scale" in warning


def test_a_large_site_is_planned_whole_once_it_has_been_counted(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [513, 512]), 1.0)
    rows, columns = np.arange(513, dtype=np.float32)[:, None], np.arange(512, dtype=np.float32)
    inner = g.quantize(g.op("Add", g.op("Add", x, rows), columns), 8.0, np.int16(0))
    y = g.quantize(g.op("Relu", g.dequantize(inner, 8.0, np.int16(0))), 16.0, out="y")
    plan = report("plan", g.save(tmp_path / "model.onnx", y))
    assert [(it["name"], it["cells"]) for it in plan["sites"]] == [("y", 513 * 512)]
    assert (plan["skipped"], plan["points"]) == ([], 513 * 512 * 256)
