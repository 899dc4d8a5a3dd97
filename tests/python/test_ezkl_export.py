"""`--target ezkl` and `export --to ezkl`, by `run` and onnxruntime. tests/heavy has ezkl itself."""

import json

import numpy as np
import onnx
import pytest
from float_graphs import MAKERS, random_graph, resizing, scan, session_of
from float_models import MODELS, build_model
from harness import executed, refusal, report, run
from test_ezkl_settings import ARGUMENTS, network
from test_fixed import F32, feeds_of, model_of


class Export:
    """Compiles a model, and exports it to `safe`."""

    def __init__(self, model, folder, *options, status=0):
        self.model, self.artifact, self.safe = folder / "m.onnx", folder / "m.h5", folder / "safe"
        onnx.save(model, self.model)
        self.summary = report("compile", self.model, "-o", self.artifact, *options, status=status)
        self.command = ["export", self.artifact, "--to", "ezkl", "-o", self.safe]

    def write(self, *options):
        done = run(*self.command, *options)
        assert done.returncode == 0, done.stderr
        self.settings = json.loads((self.safe / "settings.json").read_text())
        return done.stderr

    def own(self, feeds):
        return executed(self.artifact, self.model, feeds)

    def repaired(self, feeds):
        return executed(self.safe / "network.h5", self.safe / "network.onnx", feeds)


def under_settings(folder, reach="-1:1", **changes):
    path = folder / "settings.json"
    path.write_text(json.dumps({"run_args": ARGUMENTS | changes, "other": "kept"}))
    return "--ezkl-settings", path, "--input-range", reach


def assert_near(found, model, feeds, tolerance):
    session = session_of(model)
    for ours, feed in zip(found, feeds, strict=True):
        for a, b in zip(ours, session.run(None, feed), strict=True):
            assert a.shape == b.shape and a.dtype == b.dtype
            np.testing.assert_allclose(F32(a), F32(b), atol=tolerance, rtol=tolerance)


def on_the_grid(g):
    """Inputs of few bits, so that no rounding of theirs moves a comparison."""
    return [{name: (np.round(x * 16) / 16).astype(x.dtype) for name, x in g.samples()[-1].items()}]


@pytest.mark.parametrize("maker", dict.fromkeys(MAKERS), ids=lambda it: it.__name__)
def test_each_op_keeps_its_meaning_in_the_net_and_in_the_export(maker, tmp_path):
    for seed in range(4):
        g, model = random_graph(seed, [maker], length=1)
        export = Export(model, tmp_path, "--target", "ezkl", "--scale", 12, *g.options())
        export.write("--model", export.model)
        feeds = on_the_grid(g)
        assert_near(export.own(feeds), model, feeds, 0.02)
        np.testing.assert_equal(export.repaired(feeds), export.own(feeds))
        assert_near(export.own(feeds), onnx.load(export.safe / "network.onnx"), feeds, 0.02)


@pytest.mark.parametrize("maker", [resizing, scan], ids=lambda it: it.__name__)
def test_plain_fixed_point_has_these_ops_too(maker, tmp_path):
    for seed in range(6):
        g, model = random_graph(seed, [maker], length=1)
        export, feeds = Export(model, tmp_path, "--scale", 12, *g.options()), on_the_grid(g)
        assert_near(export.own(feeds), model, feeds, 0.01)


@pytest.mark.parametrize("name", MODELS)
def test_a_network_passes_as_a_target_and_stays_near_its_floats(name, tmp_path):
    g, model = build_model(name)
    export = Export(model, tmp_path, "--target", "ezkl", "--scale", 10, *g.options())
    export.write("--model", export.model)
    feeds = g.samples()[2:]
    np.testing.assert_equal(export.repaired(feeds), export.own(feeds))
    assert_near(export.own(feeds), model, feeds, 0.05)


def test_a_lookup_is_clamped_where_its_table_is_flat(tmp_path):
    export = Export(model_of(network), tmp_path, *under_settings(tmp_path, "-1e6:1e6"), status=1)
    told = export.write("--model", export.model)
    flat = int(np.ceil(np.arctanh(127.5 / 128) * 128))
    changes = {"lookup_range": [0, flat], "decomp_legs": 3, "logrows": 15}
    assert export.settings["run_args"].items() >= (ARGUMENTS | changes).items()
    assert export.settings["other"] == "kept"
    assert "node 'tanh': the input of its lookup is clamped" in told and "anew" not in told
    feeds = feeds_of((2, 6))
    np.testing.assert_equal(export.repaired(feeds), export.own(feeds))
    assert report("verify", export.safe / "network.h5", "--model", export.safe / "network.onnx")


@pytest.mark.parametrize(
    "build",
    [
        lambda g, x: g.op("LayerNormalization", x, F32([1] * 6), out="y"),
        lambda g, x: g.op("Log", g.op("Sigmoid", g.op("Mul", x, 9.0)), out="y"),
        lambda g, x: g.op("Div", x, g.op("Add", g.op("Abs", x), 1e-6), out="y"),
    ],
)
def test_what_only_rounding_takes_to_zero_gets_a_floor(build, tmp_path):
    export = Export(model_of(build), tmp_path, *under_settings(tmp_path), status=1)
    assert "node 'y': a value that it divides by" in export.write("--model", export.model)
    assert np.isfinite(export.repaired([{"x": np.zeros((2, 6), F32)}])).all()


@pytest.mark.parametrize("op", ["Reciprocal", "Log"])
def test_a_true_pole_fails_as_a_target_too(op, tmp_path):
    model = model_of(lambda g, x: g.op(op, g.op("Abs", x), out="y"))
    export = Export(model, tmp_path, "--target", "ezkl", "--input-range", "-1:1", status=1)
    assert "'y" in refusal(*export.command, "--model", export.model) and not export.safe.exists()


def test_a_range_that_was_given_inside_the_model_is_enforced(tmp_path):
    (tmp_path / "ranges.json").write_text('{"sums": [-1, 1]}')
    model = model_of(lambda g, x: g.op("Exp", g.op("MatMul", x, F32([[1]] * 6), out="sums")))
    options = ["--target", "ezkl", "--input-range", "-1:1", "--ranges", tmp_path / "ranges.json"]
    export = Export(model, tmp_path, *options)
    assert "node 'sums': it is clamped to the range" in export.write("--model", export.model)
    assert export.settings["run_args"]["lookup_range"] == [-128, 128]
    np.testing.assert_allclose(export.repaired([{"x": np.ones((2, 6), F32)}]), np.e, atol=0.01)


def test_an_artifact_with_weights_needs_no_model(tmp_path):
    g, model = build_model("mlp")
    export = Export(model, tmp_path, "--target", "ezkl", "--with-weights", *g.options())
    export.write("--model", export.model)
    written = {it.name: it.read_bytes() for it in export.safe.iterdir()}
    export.model.unlink()
    export.write()
    assert {it.name: it.read_bytes() for it in export.safe.iterdir()} == written
    assert sorted(written) == ["network.h5", "network.onnx", "settings.json"]


def test_the_node_that_sets_logrows_is_named(tmp_path):
    model = model_of(lambda g, x: g.op("Sin", x, out="wave"))
    export = Export(model, tmp_path, "--target", "ezkl", "--input-range", "-300:300")
    assert "logrows 17, which is set by the lookup of node 'wave" in export.write(
        "--model", export.model
    )


@pytest.mark.parametrize(
    "options", [["--scale", 7], ["--target", "ezkl", "--keep-bits", 6, "--max-error", 99]]
)
def test_other_rules_are_not_exported(options, tmp_path):
    export = Export(model_of(network), tmp_path, *options, "--input-range", "0:1")
    assert "--target ezkl" in refusal(*export.command, "--model", export.model)
