"""An artifact that failed is not exported unasked, and one that was changed is not worked on."""

import json

import h5py
import numpy as np
import onnx
import pytest
from graphs import Graph
from harness import refusal, report, run
from sealing import seal_of
from test_artifact import change
from test_ezkl_settings import ARGUMENTS, network
from test_fixed import model_of
from test_sweep import ramp


@pytest.mark.parametrize("kind", ["onnx", "concrete", "mlir", "header", "mem", "thresholds"])
def test_a_failed_artifact_is_exported_only_on_request(kind, tmp_path):
    model, artifact, output = ramp(tmp_path / "m.onnx"), tmp_path / "m.h5", tmp_path / "out"
    options = ["--keep-bits", 4, "--max-error", 0]
    (failure,) = report("compile", model, "-o", artifact, *options, status=1)["failures"]
    export = ["export", artifact, "--to", kind, "--model", model, "-o", output]
    message = refusal(*export)
    assert failure in message and "--allow-failed" in message and not output.exists()
    done = run(*export, "--allow-failed")
    assert done.returncode == 0 and "is fail" in done.stderr and output.exists()


@pytest.mark.parametrize(
    ("build", "options", "left"),
    [
        (network, [], None),
        (network, ["--limit-bits", 10], "leaves its limit"),
        (lambda g, x: g.op("Div", g.op("Sigmoid", x), x, out="y"), [], "node 'y/"),
        (lambda g, x: g.op("Log", x, out="y"), [], "'y/Log'"),
    ],
)
def test_the_export_for_ezkl_passes_only_what_it_mends(build, options, left, tmp_path):
    model, artifact, settings = (tmp_path / it for it in ("m.onnx", "m.h5", "settings.json"))
    onnx.save(model_of(build), model)
    settings.write_text(json.dumps({"run_args": ARGUMENTS}))
    options = [*options, "--ezkl-settings", settings, "--input-range", "-1:1"]
    report("compile", model, "-o", artifact, *options, status=1)
    export = ["export", artifact, "--to", "ezkl", "--model", model, "-o", tmp_path / "safe"]
    if left:
        assert left in refusal(*export) and not (tmp_path / "safe").exists()
    assert run(*export, *["--allow-failed"] * bool(left)).returncode == 0


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_flipped_bit_fails_before_any_work(ranks, tmp_path):
    g, artifact = Graph(), tmp_path / "m.h5"
    x = g.dequantize(g.input("x", np.int32, [1]), 1 / 64)
    model = g.save(tmp_path / "m.onnx", g.quantize(g.op("Relu", x), 1024.0))
    intact = report("compile", model, "-o", artifact, "--keep-bits", 8)
    with h5py.File(artifact) as file:
        assert seal_of(file) == file.attrs["seal"]
    change(artifact, "cells", "hi", 0, lambda hi: hi ^ 2)  # MPFR would take an hour on its points
    document = report("verify", artifact, "--method", "reference", status=1, ranks=ranks)
    assert document.keys() >= intact.keys()
    assert (document["verdict"], document["run"]["dealing"]["units"]) == ("fail", 0)
    assert "seal" in document["failures"][0]
    done = run("verify", artifact, ranks=ranks)
    assert (done.returncode, done.stdout[:4], done.stderr) == (1, "FAIL", "")
