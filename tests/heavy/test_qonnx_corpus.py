"""QONNX models of other people, layer by layer against the qonnx package."""

import onnx
import pytest
from exports import random_feed
from harness import SHARED
from networks import NETWORKS, exported
from qonnx_reference import check_model

CORPUS = sorted((SHARED / "corpus" / "qonnx").glob("*.onnx")) if SHARED else []
ON_FLOATS = {"espcn_subpixel": ["Conv_5"], "mnist_qkeras": ["Conv_0"]}  # they quantize no input


@pytest.mark.parametrize("source", [*NETWORKS, *CORPUS], ids=lambda it: getattr(it, "stem", it))
def test_each_layer_is_within_its_error(source, tmp_path):
    model = exported(source, is_binary=False) if source in NETWORKS else onnx.load(source)
    feed, on_floats = random_feed(model, 0.0, 1.0), ON_FLOATS.get(getattr(source, "stem", ""), [])
    compiled, _ = check_model(model, tmp_path, feed, "--keep-bits", 12, on_floats=on_floats)
    skipped = compiled.summary["skipped"]
    assert [it["node"] for it in skipped if "Softmax" not in it["reason"]] == on_floats
