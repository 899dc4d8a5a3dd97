"""Whole pretrained networks, quantized by onnxruntime."""

import models
import onnx
import pytest
from harness import BINARY, report
from runtime import check_artifact


@pytest.mark.parametrize("name", ["resnet50", "vit"])
def test_prove_equals_enumerate_and_onnxruntime(name, tmp_path):
    model = models.model(name, BINARY.parent / "bench")
    proved, walked = tmp_path / "prove.h5", tmp_path / "enumerate.h5"
    summary = report("compile", model, "-o", proved, "--keep-bits", 12)
    report("compile", model, "-o", walked, "--keep-bits", 12, "--method", "enumerate", timeout=1200)
    assert proved.read_bytes() == walked.read_bytes()
    assert summary["run"]["evaluated"] < summary["points"] / 10
    photograph = models.Photographs([0.5] * 3, [0.25] * 3).get_next()
    check_artifact(onnx.load(model), proved, summary, [photograph], rare=1e-3)
