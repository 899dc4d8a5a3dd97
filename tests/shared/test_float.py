"""Real exporters' float models, in fixed point from measured ranges."""

import numpy as np
import onnx
import pytest
from harness import SHARED, report, run
from runtime import session
from tracking import assert_tracks, ranges_option

LENGTH = 8
# Each model's greatest input, and the error allowed at scale 7.
# The toy BERT's weights are a few steps there.
MODELS = {
    "bert_toy": (1, 0.6),
    "dtln_lstm": (1, 0.03),
    "keras_mlp": (1, 0.01),
    "mnist_cnn_pytorch": (1, 0.01),
    "resnet8_fp16": (255, 0.2),
}


def draw(info, most, rng):
    shape = [it if isinstance(it, int) else LENGTH if k else 1 for k, it in enumerate(info.shape)]
    if info.type == "tensor(int64)":
        return rng.integers(0, 99 if info.name == "input_ids" else 2, shape)
    return rng.uniform(0, most, shape).astype(np.float16 if "16" in info.type else np.float32)


@pytest.mark.parametrize("name", MODELS)
def test_the_export_tracks_the_float_model(name, tmp_path):
    model, (most, coarse) = onnx.load(SHARED / f"corpus/float/{name}.onnx"), MODELS[name]
    rng, inputs = np.random.default_rng(0), session(model).get_inputs()
    feeds = [{it.name: draw(it, most, rng) for it in inputs} for _ in range(8)]
    length = ["--dim", f"max_seq_len_in_batch={LENGTH}"] if name == "bert_toy" else []
    options = ranges_option(model, feeds, tmp_path)
    assert_tracks(model, feeds, tmp_path, *options, *length, coarse=coarse)


def test_a_scan_is_unrolled():
    model = SHARED / "corpus/float/sklearn_gp.onnx"
    assert report("plan", model, "--scale", 7, "--input-range", "0:1")["skipped"] == []


def test_a_transformer_passes_for_ezkl_on_proved_domains_alone(tmp_path):
    model, artifact = SHARED / "corpus/float/bert_toy.onnx", tmp_path / "bert.h5"
    options = ["--target", "ezkl", "--dim", f"max_seq_len_in_batch={LENGTH}"]
    for given in ("input_ids=0:98", "token_type_ids=0:1", "input_mask=0:1"):
        options += ["--input-range", given]
    assert report("compile", model, "-o", artifact, *options)["verdict"] == "pass"
    done = run("export", artifact, "--to", "ezkl", "--model", model, "-o", tmp_path / "safe")
    assert done.returncode == 0, done.stderr
