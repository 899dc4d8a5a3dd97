"""Which nodes are edges and which are skipped layers, and how layers are counted."""

import numpy as np
import pytest
from exports import assert_same, export, outputs_of
from graphs import Graph
from harness import refusal, report, run

F32 = np.float32
WEIGHTS = np.random.default_rng(0).integers(-9, 9, (8, 8)).astype(np.int8)


def requantized(g, x):
    return g.dequantize(g.quantize(x, 0.25), 0.25)


def product(g, x, **options):
    return g.op("MatMul", x, g.dequantize(WEIGHTS, 0.125), **options)


def dense(g, x):
    return requantized(g, g.op("Relu", product(g, x)))


def float_product(g, x, out):
    return g.op("MatMul", x, WEIGHTS.astype(F32) / 7, out=out)


def start():
    g = Graph()
    return g, g.input("x", F32, [2, 8])


def layers(g, y, folder, *options, status=0):
    """The skipped nodes, and the counts of verified layers and of all."""
    path = g.save(folder / "model.onnx", y)
    summary = report("plan", path, "--fail-on-skipped", *options, status=status)
    coverage = summary["coverage"]
    return [it["node"] for it in summary["skipped"]], coverage["verified"], coverage["total"]


TAILS = {
    "Sigmoid": lambda g, x: g.op("Transpose", g.op("Sigmoid", x)),
    "Softmax": lambda g, x: g.op("Mul", g.op("Softmax", g.op("Tanh", x)), 2.0),
    "LogSoftmax": lambda g, x: g.op("LogSoftmax", x),
    "ArgMax": lambda g, x: g.op("ArgMax", g.op("Softmax", x), axis=1),
    "TopK of one": lambda g, x: g.op("TopK", x, np.int64([1]), out=["top", "label"])[1],
}


@pytest.mark.parametrize("tail", TAILS)
def test_a_network_of_three_dense_layers_has_three_and_its_tail_is_none(tail, tmp_path):
    g, x = start()
    x = requantized(g, g.op("Div", g.op("Sub", x, 0.5), 0.3))
    y = TAILS[tail](g, product(g, dense(g, dense(g, x))))
    assert layers(g, y, tmp_path) == ([], 3, 3)


NO_TAILS = {
    "float weights": (lambda g, x: float_product(g, x, "a"), ["a"]),
    "float operand": (lambda g, x: product(g, g.op("Tanh", x), out="a"), ["a"]),
    "mean of floats": (lambda g, x: g.op("ReduceMean", g.op("Tanh", x), out="a"), ["a"]),
    "norm": (lambda g, x: g.op("LayerNormalization", x, np.ones(8, F32), out="a"), ["a"]),
    "Einsum": (lambda g, x: g.op("Einsum", x, x, equation="ij,kj->ik", out="a"), ["a"]),
    "TopK": (lambda g, x: g.op("TopK", x, np.int64([3]), out=["a", "places"])[0], ["a"]),
    "attention": (lambda g, x: product(g, g.op("Softmax", x, out="a"), out="b"), ["a", "b"]),
    "after a skipped node": (
        lambda g, x: product(
            g, g.op("Relu", product(g, float_product(g, x, "a"), out="b")), out="c"
        ),
        ["a", "b", "c"],
    ),
}


@pytest.mark.parametrize("tail", NO_TAILS)
def test_any_other_op_on_floats_is_a_skipped_layer_even_at_the_end(tail, tmp_path):
    g, x = start()
    make, skipped = NO_TAILS[tail]
    y = g.op("Softmax", make(g, dense(g, requantized(g, x))))
    assert layers(g, y, tmp_path, status=1) == (skipped, 1, 1 + len(skipped))


def test_a_product_before_the_first_quantizer_is_a_skipped_layer(tmp_path):
    g, x = start()
    y = dense(g, requantized(g, product(g, x, out="stem")))
    assert layers(g, y, tmp_path, status=1) == (["stem"], 1, 2)


def test_the_sites_of_one_concat_are_one_layer(tmp_path):
    g, x = start()
    x = requantized(g, x)
    y = g.quantize(g.op("Concat", g.op("Tanh", x), product(g, x), axis=1), 0.1)
    assert layers(g, y, tmp_path) == ([], 1, 1)


def test_a_node_that_fixed_point_spells_out_is_one_layer(tmp_path):
    g, x = start()
    y = g.op("Softmax", float_product(g, x, "a"))
    assert layers(g, y, tmp_path, "--scale", 6, "--input-range", "-1:1") == ([], 2, 2)


def test_arithmetic_on_a_label_is_part_of_the_tail_in_fixed_point(tmp_path):
    g, x = start()
    y = g.op("Add", g.op("ArgMax", float_product(g, x, "a"), axis=1), np.int64(1))
    assert layers(g, y, tmp_path, "--scale", 6, "--input-range", "-1:1") == ([], 1, 1)


def test_a_float_model_that_needs_no_lookup_in_fixed_point_has_no_layer(tmp_path):
    g, x = start()
    assert layers(g, g.op("Add", x, x), tmp_path, "--scale", 6, "--input-range", "-1:1") == (
        [],
        0,
        0,
    )


@pytest.mark.parametrize(("body", "count"), [(product, 1), (lambda g, x: x, 0)])
def test_a_model_that_needs_no_site_passes_through_every_command(body, count, tmp_path):
    g, x = start()
    model = g.model(g.op("Neg", body(g, requantized(g, x)), out="y"))
    model.graph.output[0].CopyFrom(model.graph.input[0])
    model.graph.output[0].name = "y"
    compiled, exported = export(model, tmp_path, "--fail-on-skipped")
    feeds = [{"x": np.random.default_rng(1).normal(0, 9, (2, 8)).astype(F32)}]
    assert_same(outputs_of(exported, feeds), outputs_of(model, feeds))
    verified = report("verify", compiled.artifact, "--model", tmp_path / "model.onnx")
    for summary in compiled.summary, verified, report("inspect", compiled.artifact):
        assert (summary["sites"], summary["verdict"]) == ([], "pass")
        assert summary["coverage"] == {"verified": count, "total": count}
    assert run("inspect", compiled.artifact).returncode == 0
    assert "no site 'y'" in refusal("inspect", compiled.artifact, "--site", "y")


@pytest.mark.parametrize("layer", [product, lambda g, x: float_product(g, x, "y")])
def test_a_model_with_no_quantized_activation_is_told_of_both_ways_out(layer, tmp_path):
    g, x = start()
    message = refusal("plan", g.save(tmp_path / "float.onnx", layer(g, x)))
    assert "--scale" in message and "quantize_static" in message
