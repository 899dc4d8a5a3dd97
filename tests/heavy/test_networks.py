"""Whole pretrained networks, quantized by onnxruntime."""

import language
import models
import numpy as np
import onnx
import pytest
from exactness import check_exact
from exports import outputs_of
from harness import BINARY, report, run
from running import check_run, run_net
from runtime import check_artifact

TWO_THREADS = {"OMP_NUM_THREADS": "2"}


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
    check_run(tmp_path / "out.h5", model, [photograph], env=TWO_THREADS)


def test_vit_passes_whole_and_names_the_photograph_as_onnxruntime_does(tmp_path):
    model = models.model("vit", BINARY.parent / "bench")
    summary = report("compile", model, "-o", tmp_path / "out.h5")
    assert not summary["skipped"] and summary["max_error"] == 1
    assert all(it["exact"] or it["subnet"] for it in summary["sites"])
    assert max(it["cells"] for it in summary["sites"]) == 3072
    photograph = models.Photographs([0.5] * 3, [0.5] * 3).get_next()
    (found,) = run_net(tmp_path / "out.h5", model, photograph, env=TWO_THREADS).values()
    (expected,) = outputs_of(onnx.load(model), [photograph])[0].values()
    assert found.argmax() == expected.argmax() and language.cosines(found, expected).min() > 0.9


@pytest.mark.parametrize("name", ["minilm", "minilm_fused"])
def test_minilm_passes_whole_and_each_block_follows_onnxruntime(name, tmp_path):
    model = language.model(name, BINARY.parent / "bench")
    summary = report("compile", model, "-o", tmp_path / "out.h5", *language.MINILM_DIMENSIONS)
    assert not summary["skipped"] and summary["max_error"] == 1 and summary["table_bytes"] < 1e7
    # One result in a million falls on the other side of a tie, and a block magnifies that.
    plain, in_float64 = language.block_cosines(model, tmp_path / "out.h5")
    assert len(plain) == 7 and np.mean(plain < 0.99) < 0.005 and np.mean(in_float64 < 0.99) < 0.002
    check_run(tmp_path / "out.h5", model, language.sentences(2), env=TWO_THREADS)


def test_minilm_with_4_bit_weights_passes_on_proved_domains(tmp_path):
    model = language.model("minilm_4", BINARY.parent / "bench")
    options = "--scale", 12, *language.MINILM_DIMENSIONS
    summary = report("compile", model, "-o", tmp_path / "out.h5", *options)
    assert not summary["skipped"]
    assert all(it["basis"] == "proved" for site in summary["sites"] for it in site["inputs"])
    assert language.least_cosine(model, tmp_path / "out.h5") > 0.9999
