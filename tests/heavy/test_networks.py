"""Whole pretrained networks, quantized by onnxruntime."""

import models
import onnx
import pytest
from harness import BINARY, report, run
from runtime import check_artifact


def first_layers(model, sites, folder):
    """Up to its first GELU. All of a ViT takes minutes to enumerate, and `bench/run` does that."""
    last = next(it["name"] for it in sites if "Gelu" in it["ops"])
    assert run("edit", model, "-o", folder / "cut.onnx", "--keep-outputs", last).returncode == 0
    return folder / "cut.onnx"


@pytest.mark.parametrize("name", ["resnet50", "vit"])
def test_prove_equals_enumerate_and_onnxruntime(name, tmp_path):
    model = models.model(name, BINARY.parent / "bench")
    proved, walked = tmp_path / "prove.h5", tmp_path / "enumerate.h5"
    summary = report("compile", model, "-o", proved, "--keep-bits", 12)
    assert summary["run"]["evaluated"] < summary["points"] / 10
    if name == "vit":
        model = first_layers(model, summary["sites"], tmp_path)
        summary = report("compile", model, "-o", proved, "--keep-bits", 12)
    report("compile", model, "-o", walked, "--keep-bits", 12, "--method", "enumerate", timeout=600)
    assert proved.read_bytes() == walked.read_bytes()
    photograph = models.Photographs([0.5] * 3, [0.25] * 3).get_next()
    check_artifact(onnx.load(model), proved, summary, [photograph], rare=1e-3)


def test_resnet_clamped_to_eight_bits_errs_by_one_step_at_most(tmp_path):
    model = models.model("resnet50", BINARY.parent / "bench")
    proved, walked = tmp_path / "prove.h5", tmp_path / "enumerate.h5"
    options = ["--keep-bits", 8, "--clamp", "--max-error", 1]
    summary = report("compile", model, "-o", proved, *options)
    report("compile", model, "-o", walked, *options, "--method", "enumerate")
    assert proved.read_bytes() == walked.read_bytes()
    assert max(it["index_bits"] for site in summary["sites"] for it in site["inputs"]) == 8
    # With no clamp, rounding reaches a little past a few functions, and so widens later domains.
    plain = report("plan", model, "--keep-bits", 8)
    assert summary["sites"][0]["points"] == plain["sites"][0]["points"]
    assert summary["points"] == pytest.approx(plain["points"], rel=1e-4)
    photograph = models.Photographs([0.5] * 3, [0.25] * 3).get_next()
    check_artifact(onnx.load(model), proved, summary, [photograph], rare=1e-3)
