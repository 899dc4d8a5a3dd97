"""Each kind of bad model or settings is refused by name, and what is past a limit at once."""

import bz2
import gzip
import lzma
import os
import resource
import tarfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import Graph
from harness import refusal, report

# ASan reserves terabytes of addresses, so no cap can be put on them.
IS_SANITIZED = "-fsanitize" in os.environ.get("CFLAGS", "")


def capped(megabytes):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2)

    return {"env": {"OMP_NUM_THREADS": "1"}, "preexec_fn": None if IS_SANITIZED else cap}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def tanh(scale=0.1):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [4]), scale, out="real")
    return g.model(g.quantize(g.op("Tanh", x, out="bent"), 0.1, out="y"))


def refused(model, *options, **more):
    with open("model.onnx", "wb") as file:
        file.write(model if isinstance(model, bytes) else model.SerializeToString())
    message = refusal("compile", "model.onnx", "-o", "out.h5", *options, **more)
    assert not os.path.exists("out.h5")
    return message


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (b"\x1c\0\0\0TFL3", "TFLite"),
        (b"PK\3\4", "PyTorch"),
        (b"\x80\2\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.", "PyTorch"),
        (b"\x14\0\0\0ORTM", "onnxruntime"),
        (b'\x40\0\0\0\0\0\0\0{"w":{"dtype"', "safetensors"),
        (b"GGUF\3", "GGUF"),
        (b"ir_version: 8", "text form"),
        (b"<!DOCTYPE html>", "web page"),
        *[(it.compress(b"model"), "unpack it") for it in (gzip, lzma, bz2)],
        (tarfile.TarInfo("model.onnx").tobuf(), "unpack it"),
    ],
)
def test_another_kind_of_file(start, cause):
    assert cause in refused(start + bytes(100))


def test_a_model_is_not_taken_for_another_kind_by_chance():
    model = tanh()
    model.producer_name = "TFL3"
    onnx.save(model, "model.onnx")
    assert Path("model.onnx").read_bytes()[4:8] == b"TFL3"
    assert report("plan", "model.onnx")["points"] == 256


POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"


@pytest.fixture
def external(folder):
    """model.onnx with its data in weights.bin, and its artifact."""
    model = tanh()
    onnx.save(
        model, "model.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0
    )
    report("compile", "model.onnx", "-o", "model.h5")
    return folder / "weights.bin"


@pytest.mark.parametrize(
    "command",
    [
        "plan pointer",
        "verify pointer",
        "check pointer",
        "sweep pointer -o out",
        "plan model.onnx --ranges pointer",
        "plan model.onnx --sites pointer",
        "plan model.onnx",
    ],
)
def test_a_git_lfs_pointer_for_any_file(command, external):
    Path("pointer").write_text(POINTER)
    external.write_text(POINTER)
    assert "git lfs pull" in refusal(*command.split())


def test_external_data_that_is_missing(external):
    external.unlink()
    assert "weights.bin' is missing" in refusal("plan", "model.onnx")


@pytest.mark.parametrize(
    "command",
    [
        "compile model.onnx -o",
        "plan model.onnx --write-sites",
        "edit model.onnx --simplify -o",
        "edit model.onnx -o edited.onnx --gather-to-matmul",
        "export model.h5 --to onnx --model model.onnx -o",
        "export model.h5 --to header --model model.onnx -o",
    ],
)
def test_no_output_replaces_external_data(command, external):
    before = external.read_bytes()
    message = refusal(*command.split(), external)
    assert "external data" in message or f"'{external}' exists and is not" in message
    assert external.read_bytes() == before


@pytest.mark.parametrize("value", ["false", "No", "0", ""])
def test_a_switch_is_not_turned_on_by_a_denial(value):
    assert "takes no value" in refused(tanh(), f"--allow-undefined={value}")
    assert report("plan", "model.onnx", "--allow-undefined=True")["settings"]["allow_undefined"]


def test_ranges_that_contradict_each_other():
    g = Graph()
    x = g.dequantize(g.quantize(g.input("x", np.float32, [4]), 0.1), 0.1)
    model = g.model(g.quantize(g.op("Tanh", x), 0.1))
    assert "both [0, 1] and [2, 3]" in refused(model, "--input-range=0:1", "--input-range=x=2:3")
    assert report("plan", "model.onnx", "--input-range=0:2", "--input-range=1:3")["points"] == 11


def test_a_site_that_two_files_name(folder):
    (folder / "sites").write_text("y: {keep-bits: 4}")
    assert "'y' is given twice" in refused(tanh(), "--sites", "sites", "--sites", "sites")


def test_cost_has_no_use_for_auto():
    assert "leave it out" in refusal("cost", "model.onnx", "--keep-bits", "auto")


@pytest.mark.parametrize(("operand", "cause"), [("bent", "cycle"), ("ghost", "'ghost'")])
def test_a_cycle_or_a_missing_tensor(operand, cause):
    model = tanh()
    model.graph.node[1].input[0] = operand
    assert cause in refused(model)


@pytest.mark.parametrize("dims", [[2], [0], [-1], [2**40, 2**40]])
def test_dimensions_that_disagree_with_the_data(dims):
    model = tanh()
    model.graph.initializer[0].dims.extend(dims)
    assert "tensor 'c0': its shape" in refused(model, **capped(200))


@pytest.mark.parametrize("scale", [0.0, np.inf, np.nan])
def test_a_scale_that_is_zero_or_not_finite(scale):
    message = refused(tanh(scale))
    assert "scale" in message and "'c0'" in message


@pytest.mark.parametrize(
    ("option", "text", "nearest"),
    [
        ("--sites", "y: {keepbits: 4}", "keep-bits"),
        ("--sites", "y: {rounding: exatc}", "exact"),
        ("--sites", "yy: {keep-bits: 4}", "y"),
        ("--ranges", '{"rael": [0, 1]}', "real"),
    ],
)
def test_an_unknown_name_in_settings_gets_the_nearest(option, text, nearest, folder):
    (folder / "settings").write_text(text)
    assert f"nearest is '{nearest}'" in refused(tanh(), option, "settings")


def test_an_unknown_option_of_a_sweep_gets_the_nearest(folder):
    (folder / "sweep.yaml").write_text("models: [a.onnx]\noptions: {max-eror: 1}\n")
    assert "nearest is 'max-error'" in refusal("sweep", "sweep.yaml", "-o", "out")


def field(number, contents):
    """Of a protobuf message."""
    size, varint = len(contents), b""
    while size >= 128:
        size, varint = size >> 7, varint + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + varint + bytes([size]) + contents


def test_a_model_above_two_gibibytes():
    with open("huge.onnx", "wb") as file:
        file.truncate(2**31)
    assert "limit of 2 GiB" in refusal("plan", "huge.onnx", **capped(100))
    os.remove("huge.onnx")


def test_too_many_nodes():
    assert "limit of 2^22 nodes" in refused(field(7, field(1, b"") * (2**22 + 1)), **capped(100))


def test_subgraphs_nested_too_deep():
    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))
    assert "nested" in refused(field(7, graph), **capped(100))


@pytest.mark.parametrize(("option", "cause"), [("--sites", "nested"), ("--ranges", "depth")])
def test_text_nested_too_deep(option, cause, folder):
    (folder / "deep").write_text("[" * 10**7)
    assert cause in refused(tanh(), option, "deep", **capped(200))


def grid(rows, columns, sites=1):
    """A cell, with a 16-bit table of its own, for each element."""
    g = Graph()
    x = g.input("x", np.int16, [rows, columns])
    outputs = []
    for _ in range(sites):
        y = g.op("Mul", g.dequantize(x, 1.0), np.linspace(1, 2, rows, dtype=np.float32)[:, None])
        y = g.op("Add", y, np.arange(columns, dtype=np.float32))
        outputs.append(g.op("Cast", y, to=onnx.TensorProto.INT32))
    return g.model(*outputs)


def test_too_many_cells():
    assert "at most 16777216" in refused(grid(5000, 5000), **capped(200))
    assert "limit of 2^25 cells" in refused(grid(4096, 4096, sites=3), **capped(200))
    assert "limit of 2^25 cells" in refused(grid(1024, 1024, sites=33), **capped(200))


def test_too_many_table_entries():
    """Fixed point allows tables of 24 bits."""
    g = Graph()
    x = g.op("Sin", g.input("x", np.float32, [70000]))
    y = g.op("Sin", g.op("Mul", x, np.linspace(1, 2, 70000, dtype=np.float32)))
    options = ["--scale", 20, "--input-range", "-7:7"]
    assert "limit of 2^40 entries" in refused(g.model(y), *options, **capped(200))


@pytest.mark.parametrize("megabytes", [] if IS_SANITIZED else [60, 120, 200])
def test_a_want_of_memory_is_the_system_s_failure(megabytes):
    assert "out of memory" in refused(grid(1000, 1000), status=3, **capped(megabytes))
