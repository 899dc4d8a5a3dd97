"""What the fuzz targets found, each as its least case."""

import struct
import zlib

import numpy as np
import onnx
import pytest
from consumers import exported
from graphs import Graph
from harness import ROOT, refusal, report, run
from onnx import numpy_helper


def forge_first_note(spool, offset, value):
    """Sets a 32-bit number. CRCs are linear, so the checksum is mended with no key."""
    data, place = bytearray(spool.read_bytes()), 0
    while not struct.unpack_from("I", data, place + 4)[0]:
        place += 16 + struct.unpack_from("I", data, place)[0]
    size, _, checksum = struct.unpack_from("IIQ", data, place)
    body = slice(place + 16, place + 16 + size)
    checksum ^= zlib.crc32(data[body])
    struct.pack_into("I", data, body.start + offset, value)
    struct.pack_into("Q", data, place + 8, checksum ^ zlib.crc32(data[body]))
    spool.write_bytes(data)


@pytest.mark.parametrize("offset", [0, 4], ids=["site", "zone"])
def test_a_note_that_no_run_could_have_written(offset, tmp_path):
    line = ["compile", ROOT / "examples/digits/digits.onnx", "-o", tmp_path / "out.h5"]
    line += ["--keep-bits", 4, "--state", tmp_path / "state"]
    report(*line)
    forge_first_note(tmp_path / "state/spool", offset, 1 << 30)
    assert "does not fit this run" in refusal(*line)


def test_thresholds_of_a_cell_that_passes_many_levels_at_each_input(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [1, 1]), 1.0)
    y = g.quantize(g.op("Relu", g.op("Mul", x, 200.25)), 1.0, np.int16(0))
    _, path, _ = exported(g.save(tmp_path / "steep.onnx", y), "thresholds")
    inputs = np.arange(-128, 128)
    outputs = np.rint(np.maximum(inputs * 200.25, 0))
    (thresholds,) = map(numpy_helper.to_array, onnx.load(path).graph.initializer)
    levels = np.arange(1, outputs.max() + 1)
    assert np.array_equal(thresholds[0], inputs[np.searchsorted(outputs, levels)])


def test_a_node_that_holds_the_greatest_int64(tmp_path):
    g = Graph()
    ends = g.op("Concat", g.input("ids", np.int64, [2]), np.int64([2**63 - 1]), axis=0, out="ends")
    y = g.quantize(g.dequantize(g.input("x", np.int8, [1]), 1.0), 2.0)
    model = g.save(tmp_path / "model.onnx", ends, y)
    nodes = report("plan", model, "--nodes", "--input-range", "ids=0:9")["nodes"]
    assert next(it for it in nodes if it["name"] == "ends")["range"] is None
    report("compile", model, "-o", tmp_path / "out.h5", "--input-range", "ids=0:9")
    line = ["export", tmp_path / "out.h5", "--model", model, "--to", "concrete"]
    assert "bits" in refusal(*line, "-o", tmp_path / "circuit.py")


@pytest.mark.parametrize("command", [["compile"], ["edit", "--gather-to-matmul", "encoder.onnx"]])
def test_a_constant_with_no_element_type(command, tmp_path):
    g = Graph()
    model = g.model(g.op("Gather", np.float32([[1, 2]]), g.input("ids", np.int32, [2])))
    model.graph.initializer[0].data_type = 0
    onnx.save(model, tmp_path / "model.onnx")
    assert "no element type" in refusal(*command, "model.onnx", "-o", "out", cwd=tmp_path)


@pytest.mark.parametrize("op", ["Add", "Sub", "Where", "And", "Or"])
def test_a_boolean_that_could_be_neither_0_nor_1(op, tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [2]), 1.0)
    flag, other = np.array([True, False]), np.array([True, True])
    operands = {"Add": [flag, other], "Sub": [flag, other], "Where": [flag, other, x]}
    odd = g.op(op, *operands.get(op, [flag, np.float32([-3, 300])]))
    model = g.save(tmp_path / "model.onnx", g.quantize(g.op("Where", odd, x, 0.0), 2.0))
    skipped = report("plan", model, "--allow-skipped")["skipped"]
    assert any("boolean; cast it" in it["reason"] for it in skipped)


@pytest.mark.parametrize("fill", [-1, 256, 0.5, np.nan])
def test_padding_that_its_tensor_cannot_hold(fill, tmp_path):
    g = Graph()
    padded = g.op("Pad", g.input("x", np.uint8, [2]), np.int64([1, 1]), np.float32(fill))
    model = g.save(tmp_path / "model.onnx", g.quantize(g.dequantize(padded, 1.0), 2.0))
    assert "is no uint8" in refusal("plan", model)


@pytest.mark.parametrize("command", [["compile"], ["edit", "--gather-to-matmul", "encoder.onnx"]])
def test_an_input_declared_twice(command, tmp_path):
    g = Graph()
    model = g.model(g.op("Gather", np.float32([[1, 2]]), g.input("ids", np.int32, [2])))
    model.graph.input.add().name = "ids"
    onnx.save(model, tmp_path / "model.onnx")
    assert "'ids' is declared twice" in refusal(*command, "model.onnx", "-o", "out", cwd=tmp_path)


@pytest.mark.parametrize("options", [[], ["--scale", 4, "--input-range", "0:2"]])
@pytest.mark.parametrize("first", ["MatMul", "Mul"])
def test_channels_that_disagree_in_a_tensor_of_unknown_rank(first, options, tmp_path):
    def model(channels):
        g = Graph()
        x = g.input("x", np.float32 if options else np.int8, None)
        weights = np.arange(24, dtype=np.int8).reshape(8, 3)
        weights = np.float32(weights) if options else g.dequantize(weights, 0.5)
        factor = weights if first == "MatMul" else np.float32([1, 2, 3])
        x = g.op(first, x if options else g.dequantize(x, 1.0), factor)
        y = g.op("Tanh", g.op("Max", x, np.arange(channels, dtype=np.float32)))
        return g.save(tmp_path / "model.onnx", y if options else g.quantize(y, 0.01))

    assert report("plan", model(3), *options)["sites"]
    text = refusal("plan", model(5), *options)
    assert all(it in text for it in ["[3]", "[5]", "do not broadcast"])


@pytest.mark.parametrize("weighted", [True, False])
def test_a_product_of_unknown_rank_whose_operands_disagree(weighted, tmp_path):
    def model(terms):
        def bounded(name, shape, limits):
            x = g.dequantize(g.input(name, np.int8, shape), 1.0)
            return g.dequantize(g.quantize(g.op("Min", x, np.float32(limits)), 1.0), 1.0)

        g, rows = Graph(), np.arange(terms, dtype=np.int8)[:, None]
        other = g.dequantize(rows, 0.5) if weighted else bounded("w", [terms, 1], rows)
        y = g.op("MatMul", bounded("x", None, [1, 2, 3]), other)
        return g.save(tmp_path / "model.onnx", g.quantize(y, 0.3))

    assert len(report("plan", model(3))["sites"]) == 3 - weighted
    assert "disagree in how many terms" in refusal("plan", model(5))


def test_a_mask_on_scores_of_no_type(tmp_path):
    g = Graph(23)
    x = g.input("x", np.float32, [1, 1, 2, 2])
    model = g.model(g.op("Attention", x, x, x, np.eye(2, dtype=bool), out="attention"))
    model.graph.input[0].type.Clear()
    onnx.save(model, tmp_path / "model.onnx")
    assert "'attention'" in refusal("plan", tmp_path / "model.onnx", "--scale", 3)


@pytest.mark.parametrize("number", [254, 255, 2048])
@pytest.mark.parametrize("place", ["input", "constant", "to", "output_dtype"])
def test_a_type_with_the_number_of_the_net_s_own_integers(place, number, tmp_path):
    numbers = {"to": onnx.TensorProto.FLOAT, "output_dtype": onnx.TensorProto.INT8, place: number}
    g = Graph()
    x = g.op("Add", g.dequantize(g.input("x", np.int8, [2]), 0.5), np.float32([1, 2]))
    x = g.op("Cast", x, to=numbers["to"])
    y = g.op("QuantizeLinear", x, np.float32(0.3), output_dtype=numbers["output_dtype"])
    model = g.model(y)
    if place == "input":
        model.graph.input[0].type.tensor_type.elem_type = number
    if place == "constant":
        model.graph.initializer[-2].data_type = number
    onnx.save(model, tmp_path / "model.onnx")
    done = run("compile", tmp_path / "model.onnx", "-o", tmp_path / "model.h5")
    assert done.returncode in (1, 2) and "unknown type" in done.stdout + done.stderr


def test_more_keys_than_values(tmp_path):
    def model(keys):
        g = Graph(23)
        q, k, v = (
            g.input(it, np.float32, [1, 2, n, 2]) for it, n in zip("qkv", [3, keys, 5], strict=True)
        )
        return g.save(tmp_path / "model.onnx", g.op("Attention", q, k, v, is_causal=1))

    options = "--scale", 4, *(f"--input-range={it}=-1:1" for it in "qkv")
    assert report("plan", model(5), *options)["sites"]
    assert "it has 67108862 keys, but 5 values" in refusal("plan", model(67108862), *options)


def test_a_short_mask_of_integers(tmp_path):
    g = Graph(23)
    x = g.input("x", np.float32, [1, 2, 3, 2])
    model = g.save(tmp_path / "m.onnx", g.op("Attention", x, x, x, g.input("m", np.int32, [3, 2])))
    ranges = "--input-range=x=-1:1", "--input-range=m=0:1"
    assert "no minus infinity" in refusal("plan", model, "--scale", 4, *ranges)


@pytest.mark.parametrize(
    ("shape", "alpha", "reason"),
    [
        ([2, 2, 3], 0.5, "0.5, which int32 cannot hold"),
        ([2, 2, 3], 2.0**40, "1.09951e+12, which int32 cannot hold"),
        ([2, 3], 0.5, "it scales int32 by alpha or beta"),
    ],
)
def test_a_factor_that_an_integer_cannot_hold(shape, alpha, reason, tmp_path):
    g = Graph(29)
    x = g.op("Cast", g.input("x", np.int8, shape), to=onnx.TensorProto.INT32)
    model = g.save(tmp_path / "m.onnx", g.op("Gemm", x, np.ones([3, 2], np.int32), alpha=alpha))
    assert reason in refusal("plan", model)
