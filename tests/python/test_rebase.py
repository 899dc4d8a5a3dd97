"""Rebase sites in quantized models."""

import h5py
import numpy as np
import onnx
import pytest
from exports import check_layers, export, outputs_of, random_feed
from graphs import Graph
from harness import ROOT, report, run
from runtime import compile_model
from schemes import SCHEMES, multiplier_of, part, rescale, results
from sealing import failed_resealed, verify_resealed
from test_artifact import assert_caught, change

F32 = np.float32
INPUT_SCALE, WEIGHT_SCALES, STEP, ZERO = F32(0.0371), F32([0.0123, 2**-9]), F32(0.0371), -20


def layer(between=lambda g, x: x, scales=WEIGHT_SCALES):
    """Each channel's accumulator is 3 times the int16 input."""
    g = Graph()
    x = g.dequantize(g.input("x", np.int16, ["batch", 1]), INPUT_SCALE)
    weights = g.dequantize(np.full((1, len(scales)), 3, np.int8), scales, axis=1)
    y = between(g, g.op("MatMul", x, weights))
    return g.model(g.quantize(y, STEP, np.int8(ZERO), out="y"))


def rebased(xs, scale, scheme, lo=-128, hi=127):
    ratio = float(INPUT_SCALE) * float(scale) / float(STEP)
    return np.clip(rescale(xs, *multiplier_of(ratio), scheme) + ZERO, lo, hi)


CLAMPS = {
    "none": (lambda g, x: x, -128, 127),
    "relu": (lambda g, x: g.op("Relu", x), ZERO, 127),
    "clip": (lambda g, x: g.op("Clip", x, -1.0, 2.0), ZERO - 27, ZERO + 54),
}


@pytest.mark.parametrize("clamp", CLAMPS)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_results_are_those_of_a_plain_loop(scheme, clamp, tmp_path):
    between, lo, hi = CLAMPS[clamp]
    xs, scale = np.arange(-32768 * 3, 32767 * 3 + 1), WEIGHT_SCALES[0]
    real = (xs * (float(INPUT_SCALE) * float(scale))).astype(F32)
    expected = results(
        xs, np.clip(np.rint(real / STEP) + ZERO, lo, hi), rebased(xs, scale, scheme, lo, hi)
    )
    files = set()
    for method in ("prove", "enumerate"):
        options = ["--rebase", scheme, "--method", method]
        compiled = compile_model(layer(between, WEIGHT_SCALES[:1]), tmp_path, *options)
        assert part(compiled.row("y"), expected) == expected
        files.add(compiled.artifact.read_bytes())
    assert len(files) == 1
    assert part(compiled.row("y"), ["kind", "tables"]) == {"kind": "rebase", "tables": 0}
    assert "index_bits" not in compiled.row("y")["inputs"][0]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_export_computes_the_scheme_on_every_input(scheme, tmp_path):
    xs = np.arange(-32768, 32768)
    _, exported = export(layer(), tmp_path, "--rebase", scheme)
    found = outputs_of(exported, [{"x": xs.astype(np.int16)[:, None]}])[0]["y"]
    np.testing.assert_array_equal(found.T, [rebased(3 * xs, it, scheme) for it in WEIGHT_SCALES])


@pytest.mark.parametrize(
    ("between", "kinds"),
    [
        (lambda g, x: g.op("Reshape", x, np.int64([-1])), ["rebase"]),
        (lambda g, x: g.op("Add", x, F32([0.3, 0.1])), ["lookup"]),
        (lambda g, x: g.op("LeakyRelu", x), ["lookup"]),
        (lambda g, x: g.op("Tanh", g.dequantize(g.quantize(x, 0.1), 0.1)), ["rebase", "lookup"]),
    ],
)
def test_only_a_bare_accumulator_is_rebased(between, kinds, tmp_path):
    summary = compile_model(layer(between), tmp_path, "--rebase", "up").summary
    assert [it["kind"] for it in summary["sites"]] == kinds


def test_an_accumulator_must_fit_its_register(tmp_path):
    options = ["--rebase", "double", "--limit-bits"]
    assert compile_model(layer(), tmp_path, *options, 18).summary["overflows"] == 0
    site = compile_model(layer(), tmp_path, *options, 17, status=1).row("y")
    assert site["overflows"] == 2 * ((3 * 32768 - 65536) + (3 * 32767 - 65535))
    assert site["first_overflow"] == {"cell": 0, "input": [-3 * 32768]}


def test_the_register_has_32_bits_by_default(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int16, [1, 1024]), 1.0)
    y = g.op("MatMul", x, g.dequantize(np.full((1024, 1), 127, np.int8), 2.0**-25))
    model = g.model(g.quantize(y, 1.0))
    overflows = compile_model(model, tmp_path, "--rebase", "up", status=1).summary["overflows"]
    assert overflows == 1024 * 127 * 65535 + 1 - 2**32
    assert compile_model(model, tmp_path, "--rebase", "up", "--limit-bits", 33).summary


@pytest.mark.parametrize("scheme", ["double", "floor"])
def test_each_layer_of_a_network_is_within_its_error(scheme, tmp_path):
    model = onnx.load(ROOT / "examples/digits/digits.onnx")
    compiled, _ = check_layers(
        model, tmp_path, random_feed(model, 0.0, 1.0), "--rebase", scheme, rare=1e-3
    )
    assert {it["kind"] for it in compiled.summary["sites"]} == {"lookup", "rebase"}


def test_inspect_gives_the_numbers_of_a_cell(tmp_path):
    artifact = compile_model(layer(CLAMPS["relu"][0]), tmp_path, "--rebase", "double").artifact
    expected = {"scheme": "double", "multiplier": 2**30, "shift": 39, "zero": ZERO}
    expected |= {"lo": ZERO, "hi": 127}
    assert part(report("inspect", artifact, "--site", "y", "--cell", 1), expected) == expected
    assert str(2**30) in run("inspect", artifact, "--site", "y", "--cell", 1).stdout
    with h5py.File(artifact) as file:
        assert file["rebases"][1]["multiplier"] == 2**30


@pytest.mark.parametrize("column", ["multiplier", "shift", "scheme", "zero", "lo", "hi"])
@pytest.mark.parametrize("edit", [lambda x: x ^ 1, lambda x: x ^ 120], ids=["little", "much"])
def test_a_changed_rebase_is_found(column, edit, tmp_path):
    artifact = compile_model(layer(), tmp_path, "--rebase", "up").artifact
    assert report("verify", artifact, "--model", tmp_path / "model.onnx")["verdict"] == "pass"
    assert change(artifact, "rebases", column, 1, edit)
    assert_caught(artifact)
    assert verify_resealed(artifact).returncode in (1, 2)


def test_a_changed_multiplier_is_a_wrong_entry(tmp_path):
    artifact = compile_model(layer(), tmp_path, "--rebase", "up").artifact
    change(artifact, "rebases", "multiplier", 0, lambda x: x + 1)
    assert failed_resealed(artifact)["wrong_entries"] == 1
