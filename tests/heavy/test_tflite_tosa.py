"""The schemes of rebasing, and interpolated tables, against the real TFLite and TOSA."""

import json
import subprocess
import sys
from pathlib import Path

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from exports import export, outputs_of
from graphs import Graph
from harness import ROOT, report
from runtime import compile_model

TYPES = {"int8": schema.TensorType.INT8, "int16": schema.TensorType.INT16}
TYPES["int32"] = schema.TensorType.INT32


def tflite(code, options, operands):
    """Runs an op on (array, scale, zero)s: the input, then the constants, then the output."""
    buffers = [schema.BufferT(np.frombuffer(it[0].tobytes(), np.uint8)) for it in operands[1:-1]]
    last = len(operands) - 1
    tensors = [
        schema.TensorT(
            list(array.shape),
            TYPES[array.dtype.name],
            buffer=k % last,
            quantization=schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero]),
        )
        for k, (array, scale, zero) in enumerate(operands)
    ]
    operator = schema.OperatorT(0, list(range(last)), [last], *options)
    graph = schema.SubGraphT(tensors, [0], [last], [operator])
    codes = [schema.OperatorCodeT(min(code, 127), builtinCode=code)]
    builder = flatbuffers.Builder()
    model = schema.ModelT(3, codes, [graph], buffers=[schema.BufferT(), *buffers])
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = Interpreter(
        model_content=bytes(builder.Output()),
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, operands[0][0])
    interpreter.invoke()
    return interpreter.get_tensor(last).ravel()


def tflite_requantize(xs, scale, step, zero):
    """A convolution of zeros, so that each channel's accumulator is its bias."""
    operands = [
        (np.zeros((1, 1, 1, 1), np.int8), 1.0, 0),
        (np.ones((len(xs), 1, 1, 1), np.int8), scale, 0),
        (xs.astype(np.int32), scale, 0),
        (np.zeros((1, 1, 1, len(xs)), np.int8), step, zero),
    ]
    options = schema.BuiltinOptions.Conv2DOptions, schema.Conv2DOptionsT(strideW=1, strideH=1)
    return tflite(schema.BuiltinOperator.CONV_2D, options, operands)


def tosa(op, attributes, xs, constants, folder):
    """Runs an op with an int32 result in the reference model."""

    def type_of(array):
        return f"tensor<{array.size}xi{8 * array.itemsize}>"

    result, names = type_of(xs.astype(np.int32)), [f"%c{k}" for k in range(len(constants))]
    lines = [f"func.func @main(%x: {type_of(xs)}) -> {result} {{"]
    for name, it in zip(names, constants, strict=True):
        values = f"dense<{it.tolist()}> : {type_of(it)}"
        lines.append(f'{name} = "tosa.const"() <{{values = {values}}}> : () -> {type_of(it)}')
    types = ", ".join(map(type_of, [xs, *constants]))
    lines.append(f'%y = "tosa.{op}"(%x, {", ".join(names)}) {attributes} : ({types}) -> {result}')
    (folder / "op.mlir").write_text("\n".join([*lines, f"return %y : {result} }}"]))
    np.save(folder / "x.npy", xs)
    for line in (
        "tosa-translate --serialize op.mlir -o op.tosa",
        "tosa_reference_model --tosa_file op.tosa --flatbuffer_dir . --output_dir ."
        " --ifm_file x.npy --ofm_file y.npy --ifm_name TosaInput_0 --ofm_name TosaOutput_0",
    ):
        program, *words = line.split()
        subprocess.run([Path(sys.executable).with_name(program), *words], cwd=folder, check=True)
    return np.load(folder / "y.npy")


def tosa_rescale(xs, multiplier, shift, scheme, folder):
    mode = f"#tosa.rounding_mode<{'DOUBLE' if scheme == 'double' else 'SINGLE'}_ROUND>"
    switches = (
        "scale32 = true, per_channel = false, input_unsigned = false, output_unsigned = false"
    )
    constants = [np.int32([multiplier]), np.int8([shift]), np.int32([0]), np.int32([0])]
    attributes = f"<{{rounding_mode = {mode}, {switches}}}>"
    return tosa("rescale", attributes, xs.astype(np.int32), constants, folder)


def check(checks, folder):
    """The callers compare the errors themselves, so none is to fail."""
    (folder / "spec.yaml").write_text(json.dumps({"checks": checks, "max-error": 2**30}))
    return report("check", folder / "spec.yaml")["sites"]


def about_ties(ratio, limit):
    """Runs of accumulators, as rows: about the first 140 ties either way, and at the limits."""
    reach = min(int(2**-8 / ratio), 200) + 2  # a second rounding moves a step by less
    middles = {int((level + 0.5) / ratio) for level in range(-140, 140)}
    middles = sorted(set(np.clip([*middles, -limit, limit], reach - limit, limit - reach)))
    return np.add.outer(middles, np.arange(-reach, reach))


def differences(rows, outputs, against, folder, scale, output):
    """At how many inputs a peer's outputs are not those of a scheme."""
    checks = [
        {
            "input": {"range": [int(xs[0]), int(xs[-1])], "scale": scale},
            "output": output,
            "table": {"values": ys.tolist()},
            "against": against,
        }
        for xs, ys in zip(rows, outputs.reshape(rows.shape), strict=True)
    ]
    return sum(it["inexact"] for it in check(checks, folder))


SCALES = [(0.25, 1.0), (0.5, 1.0), (1.0, 4096.0), (0.75, 0.5), (0.0123, 0.7), (3.1e-5, 0.0215)]
SCALES += [(1583594044 * 2.0**-40, 1.0), (1 - 2.0**-24, 64.0), (2.3e-7, 0.9)]


def test_double_and_its_multiplier_are_those_of_tflite(tmp_path):
    single = []
    for scale, step in np.float32(SCALES).tolist():
        rows = about_ties(scale / step, 2**30)
        ys = tflite_requantize(rows.ravel(), scale, step, -3)
        output = {"type": "int8", "scale": step, "zero": -3}
        assert differences(rows, ys, {"scheme": "double"}, tmp_path, scale, output) == 0, scale
        single.append(differences(rows, ys, {"scheme": "up"}, tmp_path, scale, output))
    assert np.count_nonzero(single) >= 5  # so these cases do tell the two apart


OPS, OPTIONS = schema.BuiltinOperator, schema.BuiltinOptions
KERNELS = {  # the op, its options, and the shapes of its input and weights
    "Gemm": (
        OPS.FULLY_CONNECTED,
        (OPTIONS.FullyConnectedOptions, schema.FullyConnectedOptionsT()),
        (2000, 3),
        (16, 3),
    ),
    "Conv": (
        OPS.CONV_2D,
        (OPTIONS.Conv2DOptions, schema.Conv2DOptionsT(strideW=1, strideH=1)),
        (2000, 1, 1, 3),
        (16, 1, 1, 3),
    ),
    "MatMul": (
        OPS.BATCH_MATMUL,
        (OPTIONS.BatchMatMulOptions, schema.BatchMatMulOptionsT()),
        (1, 2000, 3),
        (1, 3, 16),
    ),
}


def twin_layers(op, x, weights, bias, scales, zeros):
    """A layer as a QDQ model, the model's input, and what TFLite's kernel makes of the same."""
    (sx, sw, sy), (zx, zy) = np.float32(scales), np.int8(zeros)
    channels = [] if op == "MatMul" else [(bias, float(sx * sw), 0)]
    result = np.zeros((*x.shape[:-1], len(bias)), np.int8)
    operands = [
        (x, float(sx), int(zx)),
        (weights, float(sw), 0),
        *channels,
        (result, float(sy), int(zy)),
    ]
    expected = tflite(*KERNELS[op][:2], operands)
    if op == "Conv":
        x, weights = np.moveaxis(x, 3, 1), np.moveaxis(weights, 3, 1)
    g = Graph()
    floats = [g.dequantize(g.input("x", np.int8, x.shape), sx, zx), g.dequantize(weights, sw)]
    floats += [g.dequantize(bias, sx * sw) for _ in channels]
    y = g.quantize(g.op(op, *floats, **({"transB": 1} if op == "Gemm" else {})), sy, zy, out="y")
    return g.model(y), {"x": x}, expected


def departures(layers, scheme, folder):
    model, feed, expected = layers
    _, exported = export(model, folder, "--rebase", scheme)
    return np.count_nonzero(outputs_of(exported, [feed])[0]["y"].ravel() != expected)


@pytest.mark.parametrize(
    ("op", "other"), [("Gemm", "double"), ("Conv", "away"), ("MatMul", "away")]
)
def test_the_scheme_tflite_is_each_reference_kernel(op, other, tmp_path):
    """The last two ratios, 1/8 and 1/6, have exact ties."""
    rng, missed = np.random.default_rng(7), 0
    drawn = [(a, b, a * b * rng.uniform(3, 60)) for a, b in rng.uniform(0.001, 0.1, (6, 2))]
    for scales in [*drawn, (0.5, 0.25, 1), (0.5, 1, 3)]:
        x, weights = (
            rng.integers(-m, m, s, np.int8) for m, s in zip((128, 9), KERNELS[op][2:], strict=True)
        )
        bias = rng.integers(-300, 300, 16, np.int32)
        layers = twin_layers(op, x, weights, bias, scales, rng.integers(-20, 20, 2))
        assert departures(layers, "tflite", tmp_path) == 0, scales
        missed += departures(layers, other, tmp_path)
    assert missed > 100


@pytest.mark.parametrize(("op", "last"), [("Conv", 2**29 - 1), ("Gemm", (2**31 - 1) // 3)])
def test_a_multiplier_of_3_fails_just_where_tflite_wraps(op, last, tmp_path):
    x, weights = (np.zeros(it, np.int8) for it in KERNELS[op][2:])
    for top, wraps in (last, False), (last + 1, True):
        model, _, ys = twin_layers(op, x, weights, np.full(16, top, np.int32), (1, 3, 1), (0, 0))
        assert set(ys) == {-128 if wraps else 127}
        compile_model(model, tmp_path, "--rebase", "tflite", status=int(wraps))


@pytest.mark.parametrize("scheme", ["up", "double"])
@pytest.mark.parametrize(
    ("multiplier", "shift"),
    [
        *((2**30, it) for it in (20, 30, 31, 32, 33, 45, 62)),
        *((2**31 - 1, it) for it in (31, 32, 39, 62)),
        *((1583594044, it) for it in (28, 40, 55)),
    ],
)
def test_a_scheme_gives_what_tosa_does(scheme, multiplier, shift, tmp_path):
    rows = about_ties(multiplier / 2**shift, 2 ** min(31, shift - 1))
    ys = tosa_rescale(rows.ravel(), multiplier, shift, scheme, tmp_path)
    against = {"scheme": scheme, "multiplier": multiplier, "shift": shift}
    assert differences(rows, ys, against, tmp_path, 1, {"type": "int32"}) == 0


def assert_same_errors(common, every, entries, interpolation, folder):
    tables = [
        {"values": every.tolist()},
        {"values": entries.tolist(), "interpolation": interpolation},
    ]
    whole, interpolated = check([common | {"table": it} for it in tables], folder)
    assert whole["inexact"] > 1000
    assert (interpolated["histogram"], interpolated["worst"]) == (
        whole["histogram"],
        whole["worst"],
    )


INT16 = np.arange(-32768, 32768).astype(np.int16)


def test_interpolation_gives_what_tflite_does(tmp_path):
    """Its results at every 128th input are the entries of its table, but for the last."""
    ys = tflite(schema.BuiltinOperator.EXP, (), [(INT16, 2.0**-13, 0), (INT16, 0.002, 0)])
    common = {
        "input": {"range": [-32768, 32767 - 128], "scale": 2.0**-13},
        "output": {"type": "int16", "scale": 0.002},
        "against": "Exp",
    }
    assert_same_errors(common, ys, ys[::128], "tflite", tmp_path)


def test_interpolation_gives_what_tosa_does(tmp_path):
    entries = np.rint(np.sin(np.arange(-256, 257) / 32) * 2**14).astype(np.int16)
    common = {
        "input": {"type": "int16", "scale": 2.0**-12},
        "output": {"type": "int32", "scale": 2.0**-21},
        "against": "Sin",
    }
    assert_same_errors(
        common, tosa("table", "", INT16, [entries], tmp_path), entries, "tosa", tmp_path
    )


def test_two_ranks_walk_all_of_an_int32():
    """TFLite's example, whose first difference is checked by hand in tests/python/test_check.py."""
    spec = ROOT / "examples/check/tflite.yaml"
    walked = report("check", spec, "--method", "enumerate", ranks=2, timeout=900)
    assert walked["run"]["ranks"] == 2
    assert walked["run"]["evaluated"] == walked["points"] >= 2**32
    assert walked["sites"] == report("check", spec)["sites"]
