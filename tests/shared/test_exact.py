"""By default, every static model of the corpus is exact but for its Softmax, as is its export."""

import onnx
import pytest
from exactness import check_exact
from exports import random_feed
from harness import SHARED

# The range of each one's input.
MODELS = {
    "qdq/conv_external": (0.0, 1.0),
    "qdq/conv_int4": (-1.0, 1.0),
    "qdq/micro_kws": (0.0, 26.0),
    "qdq/quickdraw_qcdq": (0.0, 1.0),
    "qdq/residual_u16": (-20.0, 20.0),
    "qdq/residual_u8": (-20.0, 20.0),
    "qdq/retinaface_vitis": (-120.0, 120.0),
    "qdq/snips_sigmoid": (-4.0, 4.0),
    "qdq/tiny_kws_dscnn": (40, 127),
    "qop/micro_kws": (0.0, 26.0),
    "qop/mnist_int8": (0.0, 255.0),
    "qop/snips_tdnn": (-4.0, 4.0),
}


@pytest.mark.parametrize("name", MODELS)
def test_each_exported_site_is_mpfrs_and_within_a_step_of_onnxruntime(name, tmp_path):
    model, frames = onnx.load(SHARED / "corpus" / f"{name}.onnx"), 20 if "snips" in name else 1
    options = ["--dim", f"input[0]={frames}"] if frames > 1 else []
    feed = random_feed(model, *MODELS[name], symbolic=frames)
    summary, counts = check_exact(model, tmp_path, feed, *options)
    assert not any("Softmax" in it["reason"] for it in summary["skipped"])
    assert counts.off_runtime <= counts.to_runtime / 100
