"""Graphs whose sites could outgrow them."""

import numpy as np
import pytest
from exports import assert_same, export, outputs_of
from graphs import Graph
from harness import refusal, report, run
from onnx import TensorProto, helper

F32 = np.float32


def source(g, name="x", shape=(4, 8), scale=0.1):
    return g.dequantize(g.input(name, np.int8, list(shape)), scale)


def rotated(g, x, steps, between=lambda g, x: x, on_part=lambda g, x: x):
    for _ in range(steps):
        a, b = (g.op("Slice", x, *np.int64([[lo], [hi], [1]])) for lo, hi in ((3, 8), (0, 3)))
        x = between(g, g.op("Concat", on_part(g, a), b, axis=1))
    return x


def checked_sites(g, x, folder):
    """Quantizes x, and returns the sites once their export has given what the model does."""
    model, rng = g.model(g.quantize(x, 0.07, out="y")), np.random.default_rng(0)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", TensorProto.INT8, [None] * 2))
    shapes = {it.name: [d.dim_value for d in it.type.tensor_type.shape.dim] for it in g.inputs}
    feeds = [
        {k: rng.integers(-128, 128, it, np.int8) for k, it in shapes.items()} for _ in range(9)
    ]
    compiled, exported = export(model, folder, "--fail-on-skipped")
    assert_same(outputs_of(exported, feeds), outputs_of(model, feeds))
    return compiled.summary["sites"]


BETWEEN = {
    "nothing": lambda g, x: x,
    "a scalar": lambda g, x: g.op("Mul", x, -1.01),
    "a number for each row": lambda g, x: g.op("Add", x, F32([[0.1], [0.2], [0.3], [-0.1]])),
}


@pytest.mark.parametrize("steps", [6, 41])
@pytest.mark.parametrize("between", BETWEEN)
def test_slices_that_meet_again_share_one_site(between, steps, tmp_path):
    g = Graph()
    x = rotated(g, g.op("Abs", source(g)), steps, BETWEEN[between])
    assert len(checked_sites(g, x, tmp_path)) == 1
    words = "--to", "concrete", "--model", tmp_path / "model.onnx", "-o", tmp_path / "module.py"
    assert run("export", tmp_path / "model.h5", *words).returncode == 0
    assert (tmp_path / "module.py").read_text().count("np.concatenate") <= steps + 5


def test_slices_that_meet_with_different_constants_do_not(tmp_path):
    g = Graph()
    x = rotated(g, g.op("Abs", source(g)), 7)
    x = g.op("Concat", *(g.op("Transpose", x) for _ in "ab"), axis=1)
    assert len(checked_sites(g, g.op("Mul", x, np.linspace(-1, 1, 8, dtype=F32)), tmp_path)) == 2


def test_a_few_paths_each_keep_their_own_site(tmp_path):
    g = Graph()
    assert len(checked_sites(g, rotated(g, g.op("Abs", source(g)), 3), tmp_path)) == 8


@pytest.mark.parametrize("joins", [False, True])
def test_many_constants_cross_many_layout_ops(joins, tmp_path):
    """tests/unit/test_bundle.c counts the work."""
    g, rng = Graph(), np.random.default_rng(1)
    x = source(g, shape=(2, 2))
    for _ in range(101):
        x = g.op("Transpose", g.op("Mul", x, rng.uniform(0.9, 1.1, 2).astype(F32)))
    x = g.op("Max", x, source(g, "z", (2, 2), 0.01)) if joins else x
    assert [it["cells"] for it in checked_sites(g, x, tmp_path)] == [4]


def tapped(path, steps):
    g, taps = Graph(), []
    x = source(g)
    for _ in range(steps):
        x = g.op("Neg", x)
        taps.append(g.quantize(x, 0.3))
    return g.save(path, *taps)


def test_a_chain_with_a_tap_at_each_step_is_refused_past_the_limit(tmp_path):
    """n taps have n (n + 7) / 2 nodes and legs, and may have 2^18 + 32 (2 n + 1)."""
    assert len(report("plan", tapped(tmp_path / "model.onnx", 787))["sites"]) == 787
    assert "limit of 2^18" in refusal("plan", tapped(tmp_path / "model.onnx", 788))


def test_paths_with_ever_more_functions_are_refused_past_the_limit(tmp_path):
    g = Graph()
    y = g.quantize(rotated(g, source(g), 40, on_part=lambda g, x: g.op("Neg", x)), 0.3)
    assert "limit of 2^18" in refusal("plan", g.save(tmp_path / "model.onnx", y))
