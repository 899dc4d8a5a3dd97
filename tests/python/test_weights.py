"""The bounds of layers that are large enough to be summed in slices, by threads or by ranks."""

import hashlib
import os
import subprocess

import h5py
import ml_dtypes
import numpy as np
import onnx
import pytest
from graphs import Graph
from harness import BINARY, MPI_ENV, command_line, read_sites, report, run

ROWS, COLUMNS = 2100, 4100  # three slices either way, of which the last is short


def layer(path, kind="int8", is_transposed=False, seed=0):
    """Saves a product whose terms have bounds of their own, and returns those of its sums."""
    rng, g = np.random.default_rng(seed), Graph()
    dtype = getattr(ml_dtypes if kind == "int4" else np, kind)
    levels = ml_dtypes.iinfo(dtype)
    weights = rng.integers(levels.min, levels.max + 1, (ROWS, COLUMNS), np.int16)
    zeros = rng.integers(levels.min, levels.max + 1, COLUMNS, np.int16)
    stored = (weights.T if is_transposed else weights).astype(dtype)
    scales = np.full(COLUMNS, 2.0**-levels.bits, np.float32)
    w = g.dequantize(stored, scales, zeros.astype(dtype), axis=1 - is_transposed)
    gains = rng.integers(1, 8, ROWS)
    x = g.op("Mul", g.dequantize(g.input("x", ml_dtypes.int4, [1, ROWS]), 1.0), np.float32(gains))
    x = g.dequantize(g.quantize(x, 1.0), 1.0)
    g.save(path, g.quantize(g.op("Gemm", x, w, transB=int(is_transposed)), 2.0**14, out="y"))
    ends = [end * gains[:, None] * (weights - zeros.astype(np.int32)) for end in (-8, 7)]
    return np.minimum(*ends).sum(0), np.maximum(*ends).sum(0)


def check_bounds(artifact, expected):
    site = read_sites(artifact)["y"]
    np.testing.assert_array_equal([site.per_cell(it, 0)[0] for it in ("lo", "hi")], expected)


def to_external(path):
    onnx.save(onnx.load(path), path, save_as_external_data=True, location=f"{path.stem}.data")


@pytest.mark.parametrize(
    ("kind", "is_transposed", "is_external", "ranks", "options"),
    [
        ("int8", False, True, 3, []),
        ("uint8", True, False, None, []),
        ("int16", False, False, None, []),
        ("int4", True, True, 2, []),
        ("int8", False, False, None, ["--with-weights"]),  # which are then in memory
    ],
)
def test_slices_add_up_to_numpy_s_sums(kind, is_transposed, is_external, ranks, options, tmp_path):
    path, artifact = tmp_path / "m.onnx", tmp_path / "m.h5"
    expected = layer(path, kind, is_transposed)
    if is_external:
        to_external(path)
    report("compile", path, "-o", artifact, *options, ranks=ranks, env={"OMP_NUM_THREADS": "2"})
    check_bounds(artifact, expected)
    (weights,) = (it for it in onnx.load(path).graph.initializer if len(it.dims) == 2)
    plain = onnx.numpy_helper.to_array(weights).astype(kind.replace("4", "8"))
    with h5py.File(artifact) as file:
        assert hashlib.sha256(plain).digest() in map(bytes, file["weight_index"]["sha256"])


@pytest.mark.parametrize("has_another", [False, True])
def test_a_rank_that_cannot_see_the_file_is_sent_its_slices(has_another, tmp_path):
    """A rank takes two tasks at a time, so each of two gets one of the three slices."""
    expected = layer(tmp_path / "0.onnx")
    if has_another:
        layer(tmp_path / "1.onnx", seed=1)
    assert len({it.stat().st_size for it in tmp_path.glob("*.onnx")}) == 1
    script = 'own=$OMPI_COMM_WORLD_RANK.onnx; [ ! -e $own ] || exec 9<$own; exec "$@"'
    words = command_line(["compile", "/proc/self/fd/9", "-o", tmp_path / "m.h5"], 2)
    at = words.index(str(BINARY))
    command = [*words[:at], "sh", "-c", script, "sh", *words[at:]]
    environment = os.environ | MPI_ENV | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "on 2 ranks" in done.stderr, done.stderr
    check_bounds(tmp_path / "m.h5", expected)


def test_a_norm_an_embedding_and_blocks_give_the_same_bounds_wherever_they_are_read(tmp_path):
    rng, g = np.random.default_rng(0), Graph()
    words = g.dequantize(rng.integers(-99, 99, (ROWS, ROWS), np.int8), 0.05)
    x = g.op("Gather", words, g.input("x", np.int64, [1]))
    x = g.dequantize(
        g.quantize(g.op("LayerNormalization", x, np.ones(ROWS, np.float32)), 0.04), 0.04
    )
    weights = rng.integers(-127, 128, (ROWS, ROWS), np.int8)
    codes = rng.integers(-8, 8, (ROWS, ROWS)).astype(ml_dtypes.int4)
    scales = np.float32(rng.uniform(0.01, 0.02, (ROWS // 100, ROWS)))
    blocks = g.dequantize(codes, scales, axis=0, block_size=100)
    y = g.quantize(g.op("MatMul", x, g.dequantize(weights, 0.01)), 2.0, out="y")
    path = g.save(tmp_path / "m.onnx", y, g.quantize(g.op("MatMul", x, blocks), 2.0, out="z"))
    shared = report("compile", path, "-o", tmp_path / "m.h5", ranks=2)
    alone = report("compile", path, "-o", tmp_path / "alone.h5", "--with-weights")
    assert shared["digest"] == alone["digest"]
    # A row of the norm is at most the root of its size long, and each term rounds by about a step.
    reach = read_sites(tmp_path / "m.h5")["y"].per_cell("hi", 0)[0]
    lengths = np.linalg.norm(weights.astype(float), axis=0) * ROWS**0.5 / 0.04
    assert np.all((lengths < reach) & (reach < lengths + 2 * abs(weights.astype(int)).sum(0)))


def field(number, contents):
    """As protobuf writes it. Its length may take three bytes, whatever it is."""
    size = len(contents)
    return bytes([number * 8 + 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + contents


def test_weights_that_are_left_in_the_file_are_the_ones_that_protobuf_reads(tmp_path):
    """A field may be given twice. The last raw data counts, and graphs are merged."""
    g, rng = Graph(), np.random.default_rng(0)
    weights, decoy = rng.integers(-127, 128, (2, 90, 90), np.int8)
    product = g.op(
        "MatMul", g.dequantize(g.input("x", np.int8, [1, 90]), 1.0), g.dequantize(weights, 1.0)
    )
    model = g.model(g.quantize(product, 999.0, out="y"))
    (tensor,) = (it for it in model.graph.initializer if it.dims)
    twice = field(9, decoy.tobytes()) + tensor.SerializeToString()
    model.graph.initializer.remove(tensor)
    ends = [it * np.int64(weights) for it in (-128, 127)]
    expected = [np.minimum(*ends).sum(0), np.maximum(*ends).sum(0)]
    for name, data in {
        "twice": field(7, model.graph.SerializeToString() + field(5, twice)),
        "merged": field(7, model.graph.SerializeToString())
        + field(7, field(5, tensor.SerializeToString())),
    }.items():
        head = onnx.ModelProto(ir_version=10, opset_import=model.opset_import).SerializeToString()
        (tmp_path / "m.onnx").write_bytes(head + data)
        assert run("compile", tmp_path / "m.onnx", "-o", tmp_path / f"{name}.h5").returncode == 0
        check_bounds(tmp_path / f"{name}.h5", expected)
