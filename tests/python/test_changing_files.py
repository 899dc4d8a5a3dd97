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
    words = "compile", folder / "a/m.onnx", "--keep-bits=8", "--method=enumerate"
    return run_during(lambda: change(weights, other), weights, words, folder / "m.h5")


def run_during(change, weights, words, output):
    """Holds the program still for the change, once it has mapped the weights."""
    with subprocess.Popen([BINARY, *words, "-o", output], stderr=subprocess.PIPE, text=True) as it:
        while str(weights) not in Path(f"/proc/{it.pid}/maps").read_text():
            assert it.poll() is None
        it.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, it.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        assert not output.exists()
        change()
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


@pytest.mark.parametrize("to", ["onnx", "header", "mem"])
def test_weights_that_are_written_over_give_no_export(to, tmp_path):
    model, output = tmp_path / "a/m.onnx", tmp_path / "exported"
    weights = save(model, 20, is_external=True)
    report("compile", model, "-o", tmp_path / "m.h5", "--keep-bits=13")  # so it takes a moment
    words = "export", tmp_path / "m.h5", "--to", to, "--model", model

    def save_again():
        """The same bytes pass every hash, so only the last look at the file can tell."""
        weights.write_bytes(weights.read_bytes())

    status, said = run_during(save_again, weights, words, output)
    assert status == 2 and "was changed while" in said and not output.exists()
