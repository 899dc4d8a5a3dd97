"""Whole pretrained networks, quantized by onnxruntime."""

import models
import onnx
import pytest
from exactness import check_exact
from harness import BINARY, report, run
from running import check_run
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
    options = ["--keep-bits", 12, "--allow-skipped"]
    summary = report("compile", model, "-o", proved, *options)
    assert summary["run"]["evaluated"] < summary["points"] / 10
    if name == "vit":
        model = first_layers(model, summary["sites"], tmp_path)
        summary = report("compile", model, "-o", proved, *options)
    report("compile", model, "-o", walked, *options, "--method", "enumerate", timeout=600)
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


def test_resnet_is_exact_and_small_by_default(tmp_path):
    model = models.model("resnet50", BINARY.parent / "bench")
    photograph = models.Photographs([0.5] * 3, [0.25] * 3).get_next()
    summary, counts = check_exact(onnx.load(model), tmp_path, photograph, most=300)
    assert summary["table_bytes"] < 4e6 and not summary["skipped"]
    assert counts.off_runtime < counts.to_runtime / 1000


def test_run_equals_the_export_of_resnet(tmp_path):
    model = models.model("resnet50", BINARY.parent / "bench")
    report("compile", model, "-o", tmp_path / "out.h5")
    photograph = models.Photographs([0.5] * 3, [0.25] * 3).get_next()
    check_run(tmp_path / "out.h5", model, [photograph], env={"OMP_NUM_THREADS": "2"})


def test_vit_is_exact_by_default_but_for_what_is_skipped(tmp_path):
    model = models.model("vit", BINARY.parent / "bench")
    summary = report("compile", model, "-o", tmp_path / "out.h5", status=1)
    assert summary["exact"] and len(summary["failures"]) == 1
    assert summary["coverage"]["total"] - summary["coverage"]["verified"] == 25 + 12
