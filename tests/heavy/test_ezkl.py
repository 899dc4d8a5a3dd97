"""Tables, range checks, scales, networks and exports, against the real ezkl."""

import bisect
import itertools
import json
import re
import subprocess
import sys

import ezkl
import numpy as np
import onnx
import pytest
from circuits import Circuit, for_ezkl, node_table, run_args
from exports import export, outputs_of
from float_graphs import FloatGraph
from float_models import MODELS, build_model
from graphs import Graph
from harness import BINARY, ROOT, SHARED, executed, read_sites, report, run
from manual import assert_shown
from witnesses import saved, search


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


@pytest.mark.parametrize("scale", [3, 4, 7, 10])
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


def one_op(op, *constants, count):
    g = Graph(17)
    return for_ezkl(g, g.op(op, g.input("x", np.float32, [count]), *constants, out="y"))


@pytest.mark.parametrize(
    ("op", "constants", "direction"),
    [
        *(
            (op, [], way)
            for op in ("Abs", "Ceil", "Floor", "Round", "Sign", "Sqrt")
            for way in (1, -1)
        ),
        *((op, [0.75], way) for op in ("Max", "Min", "Mul") for way in (1, -1)),
        ("Mul", [5.0], 1),
        ("Reciprocal", [], 1),
        ("Reciprocal", [], -1),
        ("Relu", [], -1),
    ],
)
def test_an_op_is_proved_on_every_input_that_passes_and_on_no_more(
    op, constants, direction, tmp_path
):
    """Finds how far from 0 an input passes. ezkl must agree up to there, and fail just beyond."""
    scale, limits = 3, {"decomp_base": 16, "logrows": 13, "lookup_range": (-20, 20)}
    circuit = Circuit.new(one_op(op, *constants, count=1), tmp_path, scale, **limits)

    def passes(reach):
        ends = ":".join(str(it / 2**scale) for it in sorted([direction, direction * reach]))
        options = ["--ezkl-settings", circuit.settings, "--input-range", ends]
        return not run("compile", circuit.model, "-o", tmp_path / "a.h5", *options).returncode

    reach = bisect.bisect(range(1, 300), False, key=lambda it: not passes(it))
    xs = np.float32(direction * np.arange(1, reach + 4) / 2**scale)
    assert not all(circuit.proves(x) for x in xs[reach:])
    assert not passes(299)
    found = search(tmp_path / "a.h5", "--model", circuit.model, status=1)["failures"]
    confirmed = [
        saved(tmp_path / "a.h5", it["file"]) for it in found if it["status"] == "confirmed"
    ]
    assert confirmed and not any(circuit.proves(it["x"]) for it in confirmed)

    circuit = Circuit.new(one_op(op, *constants, count=reach), tmp_path, scale, **limits)
    assert passes(reach)
    circuit.hold_to(tmp_path / "a.h5", [{"x": xs[:reach]}])


@pytest.mark.parametrize("op", ["Ceil", "Floor", "Reciprocal", "Round", "Sqrt", "Tanh"])
def test_a_repaired_op_is_proved_on_every_input(op, tmp_path):
    scale, lo = 3, 1 if op == "Reciprocal" else -300
    xs = np.float32(np.arange(lo, 301) / 2**scale)
    limits = {"decomp_base": 16, "lookup_range": (-20, 20)}
    circuit = Circuit.new(one_op(op, count=len(xs)), tmp_path, scale, **limits)
    options = ["--ezkl-settings", circuit.settings, "--input-range", f"{xs[0]}:{xs[-1]}"]
    export, _ = exported(circuit.model, *options, status=1)
    export.hold_to(export.folder / "network.h5", [{"x": xs}])
    np.testing.assert_equal(
        *(executed(it.with_suffix(".h5"), it, [{"x": xs}]) for it in (circuit.model, export.model))
    )


def exported(model, *options, status):
    """The export of a model, and what the command said."""
    artifact, export = model.with_suffix(".h5"), Circuit(model.parent / "export")
    report("compile", model, "-o", artifact, *options, status=status)
    done = run("export", artifact, "--to", "ezkl", "--model", model, "-o", export.folder)
    assert done.returncode == 0, done.stderr
    return export, done.stderr


@pytest.mark.parametrize(
    "twin",
    [
        lambda g, x, y: g.op("Identity", y),
        lambda g, x, y: g.op("Relu", x),
        lambda g, x, y: g.op("Transpose", g.op("Relu", g.op("Transpose", x))),
    ],
)
def test_outputs_that_tract_would_merge_are_kept_apart(twin, tmp_path):
    g = FloatGraph(0)
    x = g.ranged("x", [2, 3], -1, 1)
    y = g.op("Relu", x)
    circuit = Circuit.new(g.finished(y), tmp_path, 7)
    onnx.save(g.finished(y, twin(g, x, y), twin(g, x, y)), circuit.model)
    circuit.settings.write_text(json.dumps({"run_args": circuit.read()["run_args"]}))
    export, _ = exported(circuit.model, "--ezkl-settings", circuit.settings, *g.options(), status=1)
    export.hold_to(export.folder / "network.h5", g.samples()[2:])


@pytest.mark.parametrize("name", MODELS)
def test_a_network_passes_as_a_target_and_is_proved(name, tmp_path):
    g, model = build_model(name)
    onnx.save(model, tmp_path / "network.onnx")
    export, _ = exported(tmp_path / "network.onnx", "--target", "ezkl", *g.options(), status=0)
    export.hold_to(export.folder / "network.h5", g.samples()[1:3])


@pytest.mark.parametrize("name", ["mlp", "cnn", "lstm"])
def test_the_export_has_no_more_rows_than_calibration_gives(name, tmp_path):
    g, model = build_model(name)
    circuit, samples = Circuit.new(model, tmp_path, 7), g.samples()
    options = ["--ezkl-settings", circuit.settings, *g.options()]
    export, _ = exported(circuit.model, *options, status=name != "lstm")
    export.hold_to(export.folder / "network.h5", samples[:1])
    data = circuit.data(np.stack([it["x"] for it in samples[2:]]))
    ezkl.calibrate_settings(data, circuit.model, circuit.settings, "resources", scales=[7])
    assert export.read()["run_args"]["logrows"] <= circuit.read()["run_args"]["logrows"]


@pytest.mark.parametrize("visibility", ["hashed", "polycommit", "private", "public"])
def test_the_export_keeps_what_is_visible(visibility, tmp_path):
    g, model = build_model("lstm")
    chosen = dict.fromkeys(["input_visibility", "output_visibility"], visibility)
    chosen["param_visibility"] = "fixed" if visibility in ("private", "public") else visibility
    circuit = Circuit.new(model, tmp_path, 7, decomp_base=128, decomp_legs=4, **chosen)
    export, _ = exported(circuit.model, "--ezkl-settings", circuit.settings, *g.options(), status=0)
    assert all(export.read()["run_args"][it] == circuit.read()["run_args"][it] for it in chosen)
    export.hold_to(export.folder / "network.h5", g.samples()[2:3])


if SHARED:

    def test_the_shared_faults_all_hold():
        command = [sys.executable, SHARED / "tools" / "check-ezkl", BINARY, "--require-pass"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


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
    plain += ["--max-index-bits", 24]  # or else attention's Softmax would be a subnet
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
    assert_shown("docs/exports.md", "ezkl", told)


def test_a_witness_makes_a_calibrated_circuit_fail_in_its_third_layer(tmp_path):
    g = Weighted()
    x = g.input("x", np.float32, [1, 256])
    for rows in 256, 16:
        x = g.op("Relu", g.op("MatMul", x, g.weights(rows, 16) / rows**0.5 * 4))
    g.op("Sigmoid", g.op("MatMul", x, g.weights(16, 4)), out="y", name="third")
    circuit = Circuit.new(for_ezkl(g, "y"), tmp_path, 7)
    samples = np.random.default_rng(0).uniform(0, 1, (100, 256)).astype(np.float32)
    files = circuit.data(samples), circuit.model, circuit.settings
    ezkl.calibrate_settings(*files, "resources", scales=[7])
    assert circuit.proves(samples[0])
    artifact, options = tmp_path / "m.h5", ["--ezkl-settings", circuit.settings]
    report("compile", circuit.model, "-o", artifact, *options, "--input-range", "0:1", status=1)
    (found,) = search(artifact, "--model", circuit.model, status=1)["failures"]
    assert (found["node"], found["status"]) == ("third", "confirmed")
    (x,) = json.loads((tmp_path / "found/input.json").read_text())["input_data"]
    assert min(x) >= 0 and max(x) <= 1
    ezkl.gen_witness(str(tmp_path / "found/input.json"), circuit.compiled, circuit.witness)
    with pytest.raises(RuntimeError, match="(?i)lookup|range"):
        ezkl.mock(circuit.witness, circuit.compiled)


@pytest.mark.parametrize(("top", "status"), [(4000, "not reached"), (4100, "confirmed")])
def test_a_table_goes_on_past_lookup_range_to_the_end_of_its_column(top, status, tmp_path):
    limits = {"decomp_base": 128, "logrows": 12, "lookup_range": (-20, 20)}
    circuit = Circuit.new(one_op("Tanh", count=1), tmp_path, 3, **limits)
    options = "--ezkl-settings", circuit.settings, "--input-range", f"0:{top / 8}"
    report("compile", circuit.model, "-o", tmp_path / "m.h5", *options, status=1)
    (found,) = search(tmp_path / "m.h5", "--model", circuit.model, status=1)["failures"]
    assert (found["status"], found["reached"]) == (status, top)
    assert circuit.proves(saved(tmp_path / "m.h5", found["file"])["x"]) == (status != "confirmed")
