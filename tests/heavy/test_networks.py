"""Whole pretrained networks, quantized by onnxruntime."""

import models
import numpy as np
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
    assert summary["run"]["evaluated"] < summary["points"] / 20
    image = np.random.default_rng(0).normal(size=(1, 3, 224, 224)).astype(np.float32)
    check_artifact(onnx.load(model), proved, [{"x": image}])
