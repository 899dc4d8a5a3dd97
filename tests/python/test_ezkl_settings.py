"""Checking a model under `--ezkl-settings`. tests/heavy holds the rules to ezkl itself."""

import json

import numpy as np
import onnx
import pytest
from harness import refusal, report, run
from runtime import compile_model
from test_fixed import F32, model_of, weights

ARGUMENTS = {"input_scale": 7, "param_scale": 7, "scale_rebase_multiplier": 1, "logrows": 8}
ARGUMENTS |= {"lookup_range": [-500, 500], "decomp_base": 16384, "decomp_legs": 2}


@pytest.fixture
def settings(tmp_path):
    def write(reach=1, others=None, **changes):
        path = tmp_path / "settings.json"
        path.write_text(json.dumps({"run_args": ARGUMENTS | changes, **(others or {})}))
        return "--ezkl-settings", path, "--input-range", f"{-reach}:{reach}"

    return write


def network(g, x):
    x = g.op("Relu", g.op("MatMul", x, F32([[1, -2]] * 6), out="sums"), out="relu")
    return g.op("Exp", g.op("Tanh", x, out="tanh"), out="exp")


def test_only_its_real_lookups_have_tables_and_each_risk_is_named(settings, tmp_path):
    compiled = compile_model(model_of(network), tmp_path, *settings(), status=1)
    assert [it["name"] for it in compiled.summary["sites"]] == ["sums", "tanh", "exp"]
    assert compiled.nodes("risks") == ["tanh"]
    assert "0..1536" in compiled.summary["risks"][0]["reason"]
    assert compiled.row("tanh")["overflows"] == (768 - 500) + (1536 - 500)
    assert report("verify", compiled.artifact, status=1)["risks"] == compiled.summary["risks"]
    assert compile_model(model_of(network), tmp_path, *settings(lookup_range=[0, 1536])).summary


@pytest.mark.parametrize(("base", "risks"), [(1537, []), (1536, ["sums", "relu"])])
def test_the_decomposition_limit_is_exclusive(base, risks, settings, tmp_path):
    options = settings(lookup_range=[0, 2000], decomp_base=base, decomp_legs=1)
    assert (
        compile_model(model_of(network), tmp_path, *options, status=bool(risks)).nodes("risks")
        == risks
    )


def test_a_divisor_that_can_be_zero_is_a_risk(settings, tmp_path):
    model = model_of(lambda g, x: g.op("Div", g.op("Sigmoid", x), x, out="y"))
    assert compile_model(model, tmp_path, *settings(), status=1).nodes("risks") == ["y"]


def risks_of(build, folder, *options, shape=(2, 6)):
    onnx.save(model_of(build, shape, opset=17), folder / "model.onnx")
    done = run("plan", folder / "model.onnx", "--json", *options)
    risks = {it["node"]: it["reason"] for it in json.loads(done.stdout)["risks"]}
    assert done.returncode == bool(risks)
    return risks


IMAGE = (1, 2, 4, 4)
WINDOW = {"kernel_shape": [2, 2], "strides": [1, 1], "pads": [0] * 4}


def conv(g, x):
    return g.op("Conv", x, weights(3, 2, 2, 2), **WINDOW)


def skipping(g, x):
    return g.op("Conv", x, weights(3, 2, 1, 2), strides=[2, 1], pads=[0] * 4, out="y")


def halved(g, x):
    return g.op("Mul", x, 0.5)


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda g, x: g.op("Mul", conv(g, x), weights(3, 1, 1), out="y"), "fold it into"),
        (
            lambda g, x: g.op("MatMul", g.op("Concat", x, x, axis=3), weights(8, 2), out="y"),
            "split it",
        ),
        (lambda g, x: g.op("ReduceMean", g.op("Mul", x, x), out="y"), "mean of squares"),
        (lambda g, x: g.op("Flatten", halved(g, x), out="y"), "above the scale"),
        (lambda g, x: g.op("Cast", x, to=onnx.TensorProto.INT64, out="y"), "is a floor"),
        (lambda g, x: g.op("Equal", x, 0.25, out="y"), "wrong scale"),
        (lambda g, x: g.op("Pow", g.op("Exp", x), -1.0, out="y"), "Pow is wrong"),
        (lambda g, x: g.op("ReduceLogSumExp", x, out="y"), "the op ReduceLogSumExp"),
        (lambda g, x: g.op("Expand", x, np.int64([2, *IMAGE]), out="y"), "this form of Expand"),
        (lambda g, x: skipping(g, g.op("Reshape", x, np.int64([1, 2, 8, 2]))), "move its stride"),
        (lambda g, x: g.op("Add", x, F32([0, 0, -np.inf, 0]), out="y"), "mask"),
    ],
)
def test_what_ezkl_may_read_otherwise_is_named_with_the_way_out(build, reason, settings, tmp_path):
    risks = risks_of(build, tmp_path, *settings(decomp_legs=3), shape=IMAGE)
    assert list(risks) == ["y"] and reason in risks["y"] and "export --to ezkl" in risks["y"]


@pytest.mark.parametrize(
    ("build", "safe", "unsafe", "reason"),
    [
        (lambda g, x: g.op("Reciprocal", x, out="y"), "1:255.99", "1:256", "a tie"),
        (lambda g, x: g.op("Floor", x, out="y"), "-127.99:127.99", "0:128", "2 digits of base 2^7"),
        (lambda g, x: g.op("Sqrt", x, out="y"), "-16383:1", "-16384:1", "decomposition"),
        (
            lambda g, x: g.op("MaxPool", x, **WINDOW | {"pads": [1] * 4}, out="y"),
            "0:1",
            "-1:1",
            "pads it",
        ),
    ],
)
def test_a_range_check_is_a_risk_only_past_its_limit(
    build, safe, unsafe, reason, settings, tmp_path
):
    options = [*settings()[:2], "--input-range"]
    assert risks_of(build, tmp_path, *options, safe, shape=IMAGE) == {}
    assert reason in risks_of(build, tmp_path, *options, unsafe, shape=IMAGE)["y"]


def test_a_model_with_no_site_is_still_checked(settings, tmp_path):
    assert risks_of(lambda g, x: g.op("Abs", x, out="y"), tmp_path, *settings(2**21 - 1)) == {}
    assert list(risks_of(lambda g, x: g.op("Abs", x, out="y"), tmp_path, *settings(2**21))) == [
        "x",
        "y",
    ]


def test_an_op_in_the_tail_is_no_edge_to_ezkl(settings, tmp_path):
    model = model_of(lambda g, x: g.op("Mod", g.op("Tanh", x), 0.3, fmod=1, out="y"))
    assert compile_model(model, tmp_path, *settings(), status=1).nodes("skipped") == ["y"]


@pytest.mark.parametrize(
    ("others", "reason"),
    [
        ({"model_output_scales": [9]}, "not those of this model"),
        ({"required_lookups": [{"Tanh": {"scale": 64.0}}]}, "not those of this model"),
        ({"num_rows": 10, "max_dynamic_input_len": 300}, "logrows is too small"),
    ],
)
def test_settings_for_another_circuit_are_a_risk(others, reason, settings, tmp_path):
    fitting = {"model_output_scales": [7], "required_lookups": [{"Tanh": {"scale": 128.0}}]}
    for given in fitting, fitting | others:
        risks = risks_of(lambda g, x: g.op("Tanh", x), tmp_path, *settings(others=given))
        assert reason in risks["settings.json"] if given != fitting else not risks


@pytest.mark.parametrize("version", ["23.0.5", "21.0.4"])
def test_the_tested_version_is_recorded_and_another_is_warned_of(version, settings, tmp_path):
    onnx.save(model_of(lambda g, x: g.op("Tanh", x)), tmp_path / "model.onnx")
    done = run("plan", tmp_path / "model.onnx", "--json", *settings(others={"version": version}))
    assert any("version 23.0.5" in it for it in json.loads(done.stdout)["assumptions"])
    assert ("come from ezkl 21.0.4" in done.stderr) == (version != "23.0.5")


@pytest.mark.parametrize(
    ("changes", "more", "hint"),
    [
        ({"input_scale": "7"}, [], "input_scale"),
        ({"lookup_range": [5, -5]}, [], "lookup_range"),
        ({"decomp_legs": None}, [], "decomp_legs"),
        ({"bounded_log_lookup": True}, [], "bounded_log_lookup"),
        ({"bounded_log_lookup": 1}, [], "true or false"),
        ({"div_rebasing": "true"}, [], "true or false"),
        ({"variables": {"batch": 1}}, [], "variables"),
        ({"variables": [["batch"]]}, [], "variables"),
        ({}, ["--keep-bits", 8], "--keep-bits"),
    ],
)
def test_bad_settings_are_named(changes, more, hint, settings, tmp_path):
    onnx.save(model_of(network), tmp_path / "model.onnx")
    assert hint in refusal("plan", tmp_path / "model.onnx", *settings(**changes), *more)
