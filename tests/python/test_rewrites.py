"""Model-local functions, Gemm of any rank, and QuantLib's ops."""

import numpy as np
import onnx
import pytest
from exports import outputs_of
from graphs import Graph
from harness import refusal, report
from onnx import helper, numpy_helper
from running import check_run, run_net

EVERY = [{"x": np.arange(-128, 128, dtype=np.int8)}]


def results(model, tmp_path, feeds, *options):
    onnx.save(model, tmp_path / "m.onnx")
    summary = report("compile", tmp_path / "m.onnx", "-o", tmp_path / "m.h5", *options)
    assert summary["exact"] and not summary["skipped"]
    return check_run(tmp_path / "m.h5", tmp_path / "m.onnx", feeds)["y"]


def function(name, inputs, outputs, nodes, **more):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, outputs, nodes, opsets, **more)


def referring(op_type, inputs, outputs, name, reference, **more):
    node = helper.make_node(op_type, inputs, outputs, **more)
    node.attribute.add(name=name, ref_attr_name=reference, type=onnx.AttributeProto.FLOAT)
    return node


def calling(functions, body):
    g = Graph()
    g.quantize(body(g, g.dequantize(g.input("x", np.int8, [256]), 1 / 16)), 1 / 32, out="y")
    model = g.model("y")
    model.functions.extend(functions)
    return model


LEAKY = [referring("LeakyRelu", ["x"], ["y"], "alpha", "slope")]
FUNCTIONS = [
    function("Leaky", ["x"], ["y"], LEAKY, attribute_protos=[helper.make_attribute("slope", 0.25)]),
    function("Leaky", ["x"], ["y"], [helper.make_node("Neg", ["x"], ["y"])], overload="negated"),
    function("Bare", ["x"], ["y"], LEAKY, attributes=["slope"]),
    function(
        "Clipped", ["x", "lo", "hi"], ["y"], [helper.make_node("Clip", ["x", "lo", "hi"], ["y"])]
    ),
    function(
        "Nested",
        ["x"],
        ["unused", "z"],
        [
            referring("Leaky", ["x"], ["y"], "slope", "outer", domain="local"),
            helper.make_node("Abs", ["y"], ["unused"]),
            helper.make_node("Add", ["y", "x"], ["z"]),
        ],
        attributes=["outer"],
    ),
]


@pytest.mark.parametrize(
    "body",
    [
        lambda g, x: g.op("Leaky", g.op("Leaky", x, domain="local"), domain="local", slope=0.5),
        lambda g, x: g.op("Leaky", x, domain="local", overload="negated"),
        lambda g, x: g.op("Bare", x, domain="local"),
        lambda g, x: g.op("Clipped", x, "", 1.5, domain="local"),
        lambda g, x: g.op("Clipped", x, -0.5, domain="local"),
        lambda g, x: g.op("Nested", x, domain="local", outer=0.75, out=["other", "sum"])[1],
    ],
    ids=["default", "overload", "absent", "omitted", "fewer", "nested"],
)
def test_a_function_means_its_body(tmp_path, body):
    model = calling(FUNCTIONS, body)
    np.testing.assert_array_equal(
        results(model, tmp_path, EVERY)[0], outputs_of(model, EVERY)[0]["y"]
    )


@pytest.mark.parametrize("callee", ["f{}", "f0"])
def test_functions_that_never_end_are_refused(tmp_path, callee):
    def doubling(k):
        calls = [("x", "half"), ("half", "y")]
        nodes = [helper.make_node(callee.format(k + 1), [a], [b], domain="local") for a, b in calls]
        return function(f"f{k}", ["x"], ["y"], nodes)

    model = calling(map(doubling, range(40)), lambda g, x: g.op("f0", x, domain="local"))
    onnx.save(model, tmp_path / "m.onnx")
    assert "export it with its functions inlined" in refusal("plan", tmp_path / "m.onnx")


@pytest.mark.parametrize("shape", [(5,), (2, 5, 5), (2, 1, 5, 5)])
@pytest.mark.parametrize(("flips", "beta"), [(0, 1.0), (1, 0.5), (1, 0.0)])
def test_gemm_of_any_rank(tmp_path, shape, flips, beta):
    rng, g = np.random.default_rng(0), Graph(opset=29)
    x, w = (np.int8(rng.integers(-128, 128, it)) for it in (shape, (5, 5)))
    c = np.float32(rng.integers(-9, 9, 5))
    a, b = g.dequantize(g.input("x", np.int8, shape), 1 / 16), g.dequantize(w, 1 / 64)
    options = {"transA": flips, "transB": flips, "alpha": 2.0, "beta": beta}
    g.quantize(g.op("Gemm", a, b, c, **options), 0.5, out="y")
    left = x.swapaxes(-1, -2) if flips and x.ndim > 1 else x
    expected = 2 * (left / 16) @ ((w.T if flips else w) / 64) + beta * c
    model = g.save(tmp_path / "m.onnx", "y")  # onnxruntime does not take this opset yet
    report("compile", model, "-o", tmp_path / "m.h5")
    found = run_net(tmp_path / "m.h5", model, {"x": x})["y"]
    np.testing.assert_array_equal(found, np.rint(expected / 0.5).clip(-128, 127))


def requantized(x, multiplier, addend, shift, levels, is_signed):
    lo = -(levels // 2) * is_signed
    return ((np.int64(x) * multiplier + addend) >> shift).clip(lo, lo + levels - 1)


@pytest.mark.parametrize(("levels", "is_signed"), [(256, 0), (256, 1), (15, 1)])
def test_requant_shift(tmp_path, levels, is_signed):
    g, xs = Graph(), np.arange(-(2**15), 2**15, dtype=np.int16).reshape(-1, 2)
    multipliers, addends = np.int64([24501, 9973]), np.int64([2**21 + 1, -77777])
    x = g.op("Cast", g.input("x", np.int16, xs.shape), to=onnx.TensorProto.FLOAT)
    numbers = {"div": 2**22, "n_levels_out": levels, "signed": is_signed}
    tensors = {name: numpy_helper.from_array(np.float32(it)) for name, it in numbers.items()}
    constants = np.float32(multipliers), np.float32(addends)
    g.op("RequantShift", x, *constants, domain="PACTOps", out="y", **tensors)
    found = results(g.model("y"), tmp_path, [{"x": xs}])[0]
    np.testing.assert_array_equal(
        found, requantized(xs, multipliers, addends, 22, levels, is_signed)
    )


@pytest.mark.parametrize("lo", [0, -128])
@pytest.mark.parametrize("parts", [["in1", "in2"], ["in2", "out"], []])
def test_an_add_that_requantizes(tmp_path, lo, parts):
    g, numbers = Graph(), {"in1": (645015, 2**18, 19), "in2": (265342, -9999, 19), "out": (3, 2, 2)}
    feed = dict(zip("ab", np.int16(np.meshgrid(*[np.arange(lo, lo + 256)] * 2)), strict=True))

    def operand(name):
        x = g.op("Cast", g.input(name, np.int16, [256, 256]), to=onnx.TensorProto.FLOAT)
        return g.op("Clip", x, float(lo), lo + 255.0)

    def apply(part, x):
        return requantized(x, *numbers[part], 256, lo < 0) if part in parts else x

    attributes = {"add_bits": 8}
    for part, own in numbers.items():
        names = ["mul", "add", "shift", "n_levels", "rq"]
        values = zip(names, [*own, 256, int(part in parts)], strict=True)
        attributes |= {f"{part}_{name}": it for name, it in values}
    g.op("Add", operand("a"), operand("b"), out="y", **attributes)
    expected = apply("out", apply("in1", feed["a"]) + apply("in2", feed["b"]))
    np.testing.assert_array_equal(results(g.model("y"), tmp_path, [feed])[0], expected)
