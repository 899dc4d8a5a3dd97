"""Tables, scales, outputs and repaired settings, against the real ezkl."""

import itertools
import json
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
from circuits import Circuit, for_ezkl, node_table, run_args
from exports import export, outputs_of
from graphs import Graph
from harness import BINARY, ROOT, read_sites, report, run


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("EZKL_REPO_PATH", str(tmp_path_factory.getbasetemp() / "ezkl"))


LOOKUPS = {
    **dict.fromkeys(["Asinh", "Atan", "Cos", "Cosh", "Erf", "Exp", "HardSwish"], (-8, 8)),
    **dict.fromkeys(["Sigmoid", "Sin", "Sinh", "Tan", "Tanh"], (-8, 8)),
    **dict.fromkeys(["Acos", "Asin"], (-1, 1)),
    "Acosh": (1, 16),
    "Atanh": (-0.999, 0.999),
    "Log": (1e-4, 16),
    "Pow": (0, 16),
}


@pytest.mark.parametrize("scale", [4, 7, 10])
@pytest.mark.parametrize("op", LOOKUPS)
def test_each_table_equals_the_witness_on_every_input(op, scale, tmp_path):
    lo, hi = np.array(LOOKUPS[op]) * 2**scale
    xs = np.arange(np.ceil(lo), np.floor(hi) + 1)
    g = Graph(17)
    y = g.op(op, g.input("x", np.float32, [len(xs)]), *([1.5] if op == "Pow" else []), out="y")
    circuit = Circuit.new(for_ezkl(g, y), tmp_path, scale)
    assert len(json.loads(circuit.settings.read_text())["required_lookups"]) == 1
    domain = f"{xs[0] / 2**scale}:{xs[-1] / 2**scale}"
    options = ["--ezkl-settings", circuit.settings, "--input-range", domain]
    summary = report("compile", circuit.model, "-o", tmp_path / "out.h5", *options)
    assert summary["points"] == len(xs)
    table = read_sites(tmp_path / "out.h5")["y"].look_up(xs)
    np.testing.assert_array_equal(table, circuit.outputs(xs / 2**scale))


class Weighted(Graph):
    def __init__(self):
        super().__init__(17)
        self.rng = np.random.default_rng(0)

    def weights(self, *shape):
        return self.rng.normal(0, 0.4, shape).astype(np.float32)


def mlp(g):
    x = g.input("x", np.float32, [1, 6])
    x = g.op("Relu", g.op("Gemm", x, g.weights(8, 6), g.weights(8), transB=1))
    x = g.op("Tanh", g.op("Add", g.op("MatMul", x, g.weights(8, 5)), g.weights(5)))
    return g.op("Sigmoid", g.op("Gemm", x, g.weights(5, 3), g.weights(3)))


def cnn(g):
    conv = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [1, 1], "dilations": [1, 1]}
    pool = {"kernel_shape": [2, 2], "pads": [0] * 4, "strides": [2, 2]}
    x = g.input("x", np.float32, [1, 2, 8, 8])
    x = g.op("Relu", g.op("Conv", x, g.weights(3, 2, 3, 3), g.weights(3), group=1, **conv))
    x = g.op("MaxPool", x, **pool)
    x = g.op("Add", x, g.op("Conv", x, g.weights(3, 3, 3, 3), group=1, **conv))
    x = g.op("AveragePool", g.op("Sigmoid", x), **pool)
    return g.op("Gemm", g.op("Flatten", x), g.weights(12, 3), g.weights(3))


def attention(g):
    x = g.input("x", np.float32, [4, 8])
    q, k = (g.op("MatMul", x, g.weights(8, 8)) for _ in range(2))
    scores = g.op("Div", g.op("MatMul", q, g.op("Transpose", k, perm=[1, 0])), 8**0.5)
    shares = g.op("Softmax", scores, axis=-1)
    return g.op("Add", x, g.op("MatMul", shares, g.op("MatMul", x, g.weights(8, 8))))


def new_circuit(network, folder, scale, **others):
    g = Weighted()
    return Circuit.new(for_ezkl(g, network(g)), folder, scale, **others)


def legal_inputs(circuit, count):
    """Corners of the box from -1 to 1, and points inside it, in turn."""
    shape = [
        it.dim_value for it in onnx.load(circuit.model).graph.input[0].type.tensor_type.shape.dim
    ]
    draws = np.random.default_rng(1).uniform(-1, 1, [count, *shape]).astype(np.float32)
    return [x if i % 2 else np.sign(x) for i, x in enumerate(draws)]


SCALES = [(7, {}), (4, {"param_scale": 6}), (5, {"param_scale": 6, "scale_rebase_multiplier": 2})]


@pytest.mark.parametrize(("scale", "others"), SCALES)
@pytest.mark.parametrize("network", [mlp, cnn, attention])
def test_scales_and_rebases_equal_those_of_ezkl(network, scale, others, tmp_path):
    circuit = new_circuit(network, tmp_path, scale, **others)
    expected = [
        (int(it["out_scale"]), int(re.match(r"(?:REBASED \(div=)?(\d*)", it["opkind"])[1] or 1))
        for it in node_table(circuit.model, run_args(scale, **others))
        if not it["opkind"].startswith("CONST")
    ]
    plain = ["--scale", scale, "--param-scale", others.get("param_scale", scale)]
    plain += ["--rebase-multiplier", others.get("scale_rebase_multiplier", 1), "--no-fuse"]
    for options in (plain, ["--ezkl-settings", circuit.settings]):
        done = run("plan", circuit.model, "--input-range", "-1:1", "--nodes", "--json", *options)
        found = [
            (it["scale"], 2 ** (it["rebase"]["from_scale"] - it["scale"]) if it["rebase"] else 1)
            for it in json.loads(done.stdout)["nodes"]
            # ezkl lists a Softmax as one node, and folds a Transpose into its product.
            if it["op"] not in ("Softmax", "Transpose") or it["part"] == "Mul"
        ]
        assert found == expected


@pytest.mark.parametrize(("scale", "others"), SCALES[:2])
@pytest.mark.parametrize("network", [mlp, cnn, attention])
def test_the_integer_program_gives_the_witness(network, scale, others, tmp_path):
    circuit = new_circuit(network, tmp_path, scale, **others)
    options = ["--ezkl-settings", circuit.settings, "--input-range", "-1:1"]
    _, exported = export(onnx.load(circuit.model), tmp_path, *options)
    (out_scale,) = json.loads(circuit.settings.read_text())["model_output_scales"]
    for x in legal_inputs(circuit, 6):
        (found,) = outputs_of(exported, [{"x": x}])[0].values()
        np.testing.assert_array_equal(found.ravel() * 2**out_scale, circuit.outputs(x))


def wide_curve(g):
    return g.op("Tanh", g.input("x", np.float32, [32, 32]))


NARROW = {"lookup_range": (-8, 8)}


@pytest.mark.parametrize(
    ("network", "limits"),
    [
        *itertools.product([mlp, cnn, attention], [NARROW, {"decomp_base": 8}]),
        (wide_curve, NARROW | {"ignore_range_check_inputs_outputs": True, "logrows": 12}),
    ],
)
def test_the_export_proves_what_the_original_cannot(network, limits, tmp_path):
    risk = "lookup_range" if "lookup_range" in limits else "decomposition"
    circuit = new_circuit(network, tmp_path, 7, **limits)
    (tmp_path / "roomy").mkdir()
    roomy, safe = new_circuit(network, tmp_path / "roomy", 7), Circuit(tmp_path / "safe")
    options = ["--ezkl-settings", circuit.settings, "--input-range", "-1:1"]
    summary = report("compile", circuit.model, "-o", tmp_path / "out.h5", *options, status=1)
    assert summary["risks"] and all(risk in it["reason"] for it in summary["risks"])
    options = ["--to", "ezkl", "--model", circuit.model, "-o", safe.folder]
    assert run("export", tmp_path / "out.h5", *options).returncode == 0
    options = ["--ezkl-settings", safe.settings, "--input-range", "-1:1"]
    assert report("compile", safe.model, "-o", tmp_path / "safe.h5", *options)["risks"] == []
    x = legal_inputs(circuit, 1)[0]
    assert not circuit.proves(x)
    assert safe.proves(x)
    np.testing.assert_array_equal(safe.outputs(x), roomy.outputs(x))


def test_the_example_tells_the_whole_story(tmp_path):
    command = [sys.executable, ROOT / "examples/ezkl/missed_input.py", BINARY, tmp_path]
    told = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    verdicts, scores = zip(*re.findall(r"mock (\w+), with the scores (.*)", told), strict=True)
    assert verdicts == ("passes", "fails", "passes", "passes")
    assert scores[:2] == scores[2:]
    assert re.search(r"failed: .*'sigmoid1'.*lookup_range", told)
