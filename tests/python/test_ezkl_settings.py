"""`--ezkl-settings` and `export --to ezkl`. tests/heavy holds them to ezkl itself."""

import json

import numpy as np
import onnx
import pytest
from harness import refusal, report, run
from runtime import compile_model
from test_fixed import F32, model_of

ARGUMENTS = {"input_scale": 7, "param_scale": 7, "scale_rebase_multiplier": 1, "logrows": 8}
ARGUMENTS |= {"lookup_range": [-500, 500], "decomp_base": 16384, "decomp_legs": 2}


@pytest.fixture
def settings(tmp_path):
    def write(reach=1, **changes):
        path = tmp_path / "settings.json"
        path.write_text(json.dumps({"run_args": ARGUMENTS | changes, "other": "kept"}))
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


def test_the_export_clips_where_the_table_saturates(settings, tmp_path):
    artifact = compile_model(model_of(network), tmp_path, *settings(10**6), status=1).artifact
    options = ["--to", "ezkl", "--model", tmp_path / "model.onnx", "-o", tmp_path / "safe"]
    assert run("export", artifact, *options).returncode == 0
    flat = int(np.ceil(np.arctanh(127.5 / 128) * 128))
    revised = json.loads((tmp_path / "safe/settings.json").read_text())
    changes = {"lookup_range": [0, flat], "decomp_legs": 3, "logrows": 9}
    assert revised == {"run_args": ARGUMENTS | changes, "other": "kept"}
    ops = [it.op_type for it in onnx.load(tmp_path / "safe/network.onnx").graph.node]
    assert ops == ["MatMul", "Relu", "Clip", "Tanh", "Clip", "Exp"]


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


def test_the_export_needs_settings_to_revise(tmp_path):
    artifact = compile_model(
        model_of(network), tmp_path, "--scale", 7, "--input-range", "0:1"
    ).artifact
    options = ["--to", "ezkl", "--model", tmp_path / "model.onnx", "-o", tmp_path / "safe"]
    assert "--ezkl-settings" in refusal("export", artifact, *options)
