"""A model that is saved again while a command reads it."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import Graph
from harness import BINARY, report


def save(path, most, is_external):
    """Its weights are large enough to be read in place, and `enumerate` takes a moment on it."""
    g, weights = Graph(17), np.random.default_rng(0).integers(-most, most, (1024, 512), np.int8)
    y = g.op(
        "MatMul", g.dequantize(g.input("x", np.int8, [1, 1024]), 0.5), g.dequantize(weights, 0.01)
    )
    model = g.model(g.quantize(g.op("Sin", y), 0.01))
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=is_external, location="data")
    return path.with_name("data") if is_external else path


def compile_during(change, folder, is_external):
    weights = save(folder / "a/m.onnx", 20, is_external)
    other = save(folder / "b/m.onnx", 127, is_external)
    command = [BINARY, "compile", folder / "a/m.onnx", "-o", folder / "m.h5", "--keep-bits=8"]
    with subprocess.Popen(
        [*command, "--method=enumerate"], stderr=subprocess.PIPE, text=True
    ) as it:
        while str(weights) not in Path(f"/proc/{it.pid}/maps").read_text():
            assert it.poll() is None
        it.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, it.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert not (folder / "m.h5").exists()
        change(weights, other)
        it.send_signal(signal.SIGCONT)
        return it.wait(), it.stderr.read()


@pytest.mark.parametrize("is_external", [False, True])
def test_weights_that_are_written_over_give_no_artifact(is_external, tmp_path):
    status, said = compile_during(lambda a, b: a.write_bytes(b.read_bytes()), tmp_path, is_external)
    assert status == 2 and "was changed while" in said and not (tmp_path / "m.h5").exists()


@pytest.mark.parametrize("is_external", [False, True])
def test_weights_that_are_cut_short_give_a_message(is_external, tmp_path):
    status, said = compile_during(lambda a, _: os.truncate(a, 0), tmp_path, is_external)
    assert status in (2, 3) and "while it was being read" in said


@pytest.mark.parametrize("is_external", [False, True])
def test_weights_that_are_replaced_by_a_rename_stay_whole(is_external, tmp_path):
    assert compile_during(lambda a, b: b.rename(a), tmp_path, is_external)[0] == 0
    save(tmp_path / "c/m.onnx", 20, is_external)
    assert (
        report("verify", tmp_path / "m.h5", "--model", tmp_path / "c/m.onnx")["verdict"] == "pass"
    )
