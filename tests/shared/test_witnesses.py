"""Ranges from 100 samples of public models are broken, and onnxruntime agrees."""

import shutil

import numpy as np
import onnx
import pytest
from harness import SHARED
from witnesses import break_sampled_ranges


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "lo", "hi"),
    [
        ("qdq/tiny_kws_dscnn", (1, 49, 10, 1), np.int8, -128, 128),
        ("qdq/micro_kws", (1, 1960), np.float32, 0, 26),
    ],
)
def test_sampled_ranges_are_broken(name, shape, dtype, lo, hi, tmp_path):
    path = shutil.copy(SHARED / "corpus" / f"{name}.onnx", tmp_path / "m.onnx")
    model, samples = onnx.load(path), np.random.default_rng(0).uniform(lo, hi, (100, *shape))
    feeds = [{model.graph.input[0].name: it.astype(dtype)} for it in samples]
    broken, layers = break_sampled_ranges(model, path, feeds)
    assert broken == layers >= 6
