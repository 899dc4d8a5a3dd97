"""The tutorial's commands, run as they stand, print what it shows."""

import json

import numpy as np
import onnx
import tflite_files
import tflite_models
from harness import ROOT
from manual import follow, section
from test_compile_api import dense

PAGE = "docs/tutorial.md"


def test_the_example_network(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    parts = [section(PAGE, it) for it in ("A first model", "Small tables", "Slurm")]
    parts.insert(1, section("docs/commands.md", "Witnesses"))
    parts.append(section("docs/apis.md", "Reading an artifact"))
    # Another processor's float sums may change an image or two, and so a figure by a point.
    follow("".join(parts), tmp_path, slack=1)

    folder = tmp_path / "build/tutorial"
    onnx.checker.check_model(folder / "tabled.onnx")
    plot = (folder / "accuracy.svg").read_text()
    assert all(it in plot for it in ("proved", "clamped", "calibrated"))


def test_a_tflite_model_that_wraps(tmp_path):
    model = tflite_models.product("FULLY_CONNECTED", 4, 2.0**-24, 2**31 - 60000)
    tflite_files.save(tmp_path / "model.tflite", model)
    compiled, searched = follow(section(PAGE, "TFLite"), tmp_path)
    assert "FAIL" in compiled and "confirmed" in searched and any(tmp_path.glob("wraps/*.npz"))


def test_an_ezkl_model(tmp_path):
    onnx.save(dense(is_float=True), tmp_path / "network.onnx")
    (tmp_path / "input.json").write_text(json.dumps({"input_data": [np.ones(8).tolist()]}))
    follow(section(PAGE, "ezkl"), tmp_path)
