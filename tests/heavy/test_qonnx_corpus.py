"""QONNX models of other people, layer by layer against the qonnx package."""

import numpy as np
import onnx
import pytest
from exports import random_feed
from harness import SHARED, report, usable
from networks import NETWORKS, exported
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.channels_last import ConvertToChannelsLastAndClean
from qonnx.util.cleanup import cleanup_model
from qonnx_reference import check_model
from running import check_run

CORPUS = sorted((SHARED / "corpus" / "qonnx").glob("*.onnx")) if SHARED else []
ON_FLOATS = {"espcn_subpixel": ["Conv_5"], "mnist_qkeras": ["Conv_0"]}  # they quantize no input


@pytest.mark.parametrize("source", [*NETWORKS, *CORPUS], ids=lambda it: getattr(it, "stem", it))
def test_each_layer_is_within_its_error(source, tmp_path):
    model = (
        exported(source, is_binary=False)
        if source in NETWORKS
        else onnx.load(usable(source, tmp_path))
    )
    feed, on_floats = random_feed(model, 0.0, 1.0), ON_FLOATS.get(getattr(source, "stem", ""), [])
    compiled, _ = check_model(model, tmp_path, feed, "--keep-bits", 12, on_floats=on_floats)
    skipped = compiled.summary["skipped"]
    assert [it["node"] for it in skipped if "Softmax" not in it["reason"]] == on_floats


@pytest.mark.parametrize("is_input_last", [False, True])
def test_channels_last_changes_no_result(is_input_last, tmp_path):
    first = cleanup_model(ModelWrapper(exported("residual", is_binary=False)))
    last = first.transform(ConvertToChannelsLastAndClean(make_input_channels_last=is_input_last))
    assert any(it.domain.endswith("channels_last") for it in last.graph.node)
    feed, outputs = random_feed(first.model, 0.0, 1.0), []
    for model in (first, last):
        model.save(tmp_path / "m.onnx")
        assert report("compile", tmp_path / "m.onnx", "-o", tmp_path / "m.h5")["exact"]
        if model is last and is_input_last:
            feed = {model.graph.input[0].name: np.moveaxis(*feed.values(), 1, -1)}
        found = check_run(tmp_path / "m.h5", tmp_path / "m.onnx", [feed])
        outputs.append(found[model.graph.output[0].name])
    np.testing.assert_array_equal(*outputs)
