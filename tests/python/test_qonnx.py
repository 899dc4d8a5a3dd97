"""QONNX's quantizers, against NumPy formulas for them."""

import numpy as np
import pytest
from graphs import Graph
from harness import refusal, report
from onnx import helper
from runtime import compile_model

DOMAIN = "qonnx.custom_op.general"
STEP = np.float32(0.125)
CODES = np.arange(-128, 128)
MODES = {
    "ROUND": np.rint,
    "HALF_EVEN": np.rint,
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "UP": lambda x: np.where(x < 0, np.floor(x), np.ceil(x)),
    "DOWN": np.trunc,
    "HALF_UP": lambda x: np.where(abs(x) % 1 == 0.5, x + np.sign(x) / 2, np.rint(x)),
    "HALF_DOWN": lambda x: np.where(abs(x) % 1 == 0.5, np.trunc(x), np.rint(x)),
}


def floats(*values):
    return np.array(values, np.float32)


def start(shape=(1, 3)):
    """A graph, and a float in it that takes 256 values."""
    g = Graph()
    return g, g.dequantize(g.input("x", np.int8, shape), STEP)


def quant(g, x, scale, zero=0.0, bits=4.0, op="Quant", **options):
    return g.op(op, x, scale, zero, bits, **{"domain": DOMAIN, "signed": 1, "narrow": 0, **options})


def limits(bits, signed=1, narrow=0):
    return (narrow - 2 ** (bits - 1), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1 - narrow)


def quantized(x, scale, zero=0, bits=4, signed=1, narrow=0, mode="ROUND"):
    steps = x / np.float32(scale) + np.float32(zero)
    if signed and np.all(bits == 1):
        return np.where(steps >= 0, 1, -1)
    return MODES[mode](np.clip(steps, *limits(bits, signed, narrow)))


def every_code(shape=(1, 3)):
    """256 tensors of this shape, each filled with one code."""
    return np.broadcast_to(CODES.reshape(-1, *[1] * len(shape)), (256, *shape))


def every_value(shape=(1, 3)):
    return every_code(shape).astype(np.float32) * STEP


def assert_table(compiled, expected, name="y"):
    assert compiled.summary["skipped"] == []
    got = compiled.sites[name].look_up(every_code(expected.shape[1:]))
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("mode", MODES)
def test_rounding_modes_in_any_letter_case(tmp_path, mode):
    g, x = start()
    spellings = {
        "a": (mode, "Quant"),
        "b": (mode.lower(), "IntQuant"),
        "c": (mode.title(), "Quant"),
    }
    for name, (spelling, op) in spellings.items():
        quant(g, x, 0.5, 1.0, 5.0, op, rounding_mode=spelling, out=name)
    compiled = compile_model(g.model(*spellings), tmp_path)
    for name in spellings:
        assert_table(compiled, quantized(every_value(), 0.5, 1, 5, mode=mode), name)


@pytest.mark.parametrize("imports", [True, False])
@pytest.mark.parametrize("domain", ["", "onnx.brevitas", DOMAIN, "finn.custom_op.general"])
def test_domains(tmp_path, domain, imports):
    g, x = start()
    model = g.model(quant(g, x, 0.3, domain=domain, out="y"))
    if not imports:
        del model.opset_import[1:]
    assert_table(compile_model(model, tmp_path), quantized(every_value(), 0.3))


def test_signs_widths_and_zero_points(tmp_path):
    g, x = start()
    cases = {
        f"y{bits}{signed}{narrow}{zero}": (zero, bits, signed, narrow)
        for bits in (1, 2, 8)
        for signed in (0, 1)
        for narrow in (0, 1)
        for zero in (0.0, 3.0, -0.25)
    }
    for name, (zero, bits, signed, narrow) in cases.items():
        quant(g, x, 0.07, zero, float(bits), signed=signed, narrow=narrow, out=name)
    compiled = compile_model(g.model(*cases), tmp_path)
    for name, case in cases.items():
        assert_table(compiled, quantized(every_value(), 0.07, *case), name)


def test_parameters_for_each_channel(tmp_path):
    g, x = start((1, 3, 2))
    scale, zero, bits = floats([0.3], [-0.5], [1]), floats([0], [1], [-2]), floats([2], [5], [3])
    compiled = compile_model(g.model(quant(g, x, scale, zero, bits, out="y")), tmp_path)
    assert compiled.sites["y"].cell_shape == (1, 3, 1)
    assert_table(compiled, quantized(every_value((1, 3, 2)), scale, zero, bits))


def test_a_computed_width_and_wide_parameters(tmp_path):
    g, x = start()
    bits = g.op("Round", g.op("Add", g.op("Abs", -2.8), 2.0))
    quant(g, x, np.float64(0.75), np.int64(2), bits, out="y")
    assert_table(compile_model(g.model("y"), tmp_path), quantized(every_value(), 0.75, 2, 5))


def test_bipolar_counts_zero_as_positive(tmp_path):
    g, x = start()
    g.op("BipolarQuant", g.op("Neg", x), 0.4, domain=DOMAIN, out="y")
    assert_table(compile_model(g.model("y"), tmp_path), np.where(every_code() <= 0, 1, -1))


@pytest.mark.parametrize("mode", ["FLOOR", "ROUND", "CEIL"])
@pytest.mark.parametrize("omitted", [[], [""]])
def test_the_first_trunc_drops_bits_and_does_not_clamp(tmp_path, mode, omitted):
    g, x = start()
    g.op("Trunc", x, 0.05, 3.0, 6.0, 4.0, *omitted, rounding_mode=mode, domain=DOMAIN, out="y")
    steps = np.rint(every_value() / np.float32(0.05) + 3)
    assert_table(compile_model(g.model("y"), tmp_path), MODES[mode](steps / 4))


@pytest.mark.parametrize(("signed", "narrow"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_the_second_trunc_divides_by_a_power_of_two_and_clamps(tmp_path, signed, narrow):
    g, x = start()
    g.op("Trunc", x, 0.1, 3.0, 9.0, 0.7, 4.0, signed=signed, narrow=narrow, domain=DOMAIN, out="y")
    steps = np.rint(every_value() / np.float32(0.1) + 3)
    expected = np.floor(np.clip(steps / 8, *limits(4, signed, narrow)))
    assert_table(compile_model(g.model("y"), tmp_path), expected)


UNSORTED = floats([1, -2, 0.125, 1], [0, 5.01, -16, 3], [20, -20, 0.3, -0.3])


@pytest.mark.parametrize(
    ("shape", "layout", "axis", "rows"),
    [
        ((1, 3), None, 1, 3),
        ((1, 3, 3), None, 2, 3),
        ((1, 3, 3), "NCW", 1, 3),
        ((1, 3, 3, 3), None, 1, 3),
        ((1, 3, 3, 3), "NCHW", 1, 3),
        ((1, 3, 3, 3), "NHWC", 3, 3),
        ((1, 3, 3, 3), "NHWC", 3, 1),
    ],
)
def test_thresholds_are_counted_along_the_channels(tmp_path, shape, layout, axis, rows):
    g, x = start(shape)
    g.op("MultiThreshold", x, UNSORTED[:rows], data_layout=layout, domain=DOMAIN, out="y")
    values = np.moveaxis(every_value(shape), axis + 1, -1)
    counts = (values[..., None] >= UNSORTED[:rows]).sum(-1)
    assert_table(compile_model(g.model("y"), tmp_path), np.moveaxis(counts, -1, axis + 1))


def thresholded(scale, bias):
    counts = (every_value()[..., None] >= UNSORTED).sum(-1)
    return (
        lambda g, x: g.op(
            "MultiThreshold", x, UNSORTED, out_scale=scale, out_bias=bias, domain=DOMAIN, out="y"
        ),
        counts * scale + bias,
    )


def requantized(scale, zero):
    return (
        lambda g, x: quant(g, x, scale, zero, out="y"),
        (quantized(every_value(), scale, zero) - zero) * scale,
    )


def truncated(zero):
    steps = np.floor(np.clip(np.rint(every_value() * 4 + zero) / 4, -8, 7))
    return (
        lambda g, x: g.op("Trunc", x, 0.25, zero, 8.0, 1.0, 4.0, domain=DOMAIN, out="y"),
        steps - zero / 4,
    )


@pytest.mark.parametrize(
    ("build", "held"),
    [
        *(thresholded(*it) for it in [(2.0, -1.0), (-3.0, 0.0), (0.5, -1.5), (0.5, 0.125)]),
        *(requantized(*it) for it in [(0.5, 0.0), (0.5, 3.0), (0.5, 0.25)]),
        requantized(floats(0.5, 0.25, 2), floats(1, 0, -2)),
        requantized(floats(0.5, 0.25, 2), floats(1, 0.5, -2)),
        truncated(4.0),
        truncated(3.0),
    ],
)
def test_the_next_site_says_how_the_tensor_holds_its_integer(tmp_path, build, held):
    g, x = start()
    quant(g, g.op("Relu", build(g, x)), 0.375, out="z")
    compiled = compile_model(g.model("z"), tmp_path, "--no-fuse")
    assert compiled.tensors() == [("y", "x"), ("z", "y")]
    integers, second = compiled.sites["y"].look_up(every_code()), compiled.sites["z"]
    shown = integers * second.per_cell("scale", 0) + second.per_cell("offset", 0)
    np.testing.assert_array_equal(shown, held)
    np.testing.assert_array_equal(second.look_up(integers), quantized(held.clip(0), 0.375))


def test_batch_normalization_with_negative_gains(tmp_path):
    g, x = start()
    gain, bias, mean, variance = floats([-1.5, 0.5, 0], [1, -2, 3], [2, 0, 1], [4, 0.25, 1])
    normal = g.op("BatchNormalization", x, gain, bias, mean, variance, epsilon=0.0)
    compiled = compile_model(g.model(quant(g, normal, 0.5, bits=8.0, out="y")), tmp_path)
    expected = quantized((every_value() - mean) / np.sqrt(variance) * gain + bias, 0.5, bits=8)
    assert_table(compiled, expected)
    site = compiled.sites["y"]
    assert (site.per_cell("output_lo") == expected.min(0)).all()
    assert (site.per_cell("output_hi") == expected.max(0)).all()


def assert_accumulates(compiled, steps, ends, scale, bias=0):
    """The site 'y' quantizes the sums of each row of `steps` times integers between `ends`."""
    terms = steps[..., None] * np.array(ends)
    lo, hi = terms.min(-1).sum(1) + bias, terms.max(-1).sum(1) + bias
    site = compiled.sites["y"]
    assert compiled.tensors() == [("y", "sum")]
    assert [it.ravel().tolist() for it in compiled.domain("y")] == [lo.tolist(), hi.tolist()]
    assert (site.cells["scale"][:, 0] == scale).all()
    sums = np.linspace(lo, hi, 500).astype(int)
    got = site.look_up(sums.reshape(-1, *site.cell_shape)).reshape(sums.shape)
    np.testing.assert_array_equal(got, quantized(np.float32(sums * scale), 3))


def test_a_convolution_of_quantized_weights_and_biases(tmp_path):
    g = Graph()
    weights = np.random.default_rng(0).normal(size=(3, 2, 2, 2)).astype(np.float32)
    scale, bias = floats(0.25, 0.5, 0.125), floats(1.3, -7, 0.4)
    x = quant(g, g.input("x", np.float32, (1, 2, 4, 4)), 0.5, 3.0, signed=0)
    kernel = quant(g, weights, scale.reshape(3, 1, 1, 1), narrow=1)
    quant(g, g.op("Conv", x, kernel, quant(g, bias, scale / 2, bits=16.0), out="sum"), 3.0, out="y")
    steps = quantized(weights.reshape(3, -1), scale[:, None], narrow=1)
    compiled = compile_model(g.model("y"), tmp_path)
    assert_accumulates(compiled, steps, (-3, 12), scale / 2, np.rint(bias / scale * 2))


@pytest.mark.parametrize("bits", [1, 3])
def test_a_product_with_transposed_weights(tmp_path, bits):
    g = Graph()
    weights = np.random.default_rng(1).normal(size=(3, 5)).astype(np.float32)
    x = quant(g, g.input("x", np.float32, (1, 5)), 0.5, 1.0)
    columns = g.op("Transpose", quant(g, weights, 0.25, 1.0, float(bits)))
    quant(g, g.op("MatMul", x, columns, out="sum"), 3.0, out="y")
    steps = quantized(weights, 0.25, 1, bits) - 1
    assert_accumulates(compile_model(g.model("y"), tmp_path), steps, (-9, 6), 0.125)


def beside_a_site(path, op, inputs, options):
    """A model with a sound site, and this node under the name 'odd'."""
    g, x = start()
    g.input("late", np.float32, ())
    quant(g, x, 0.5, out="good")
    g.op(op, x, *inputs, name="odd", domain=DOMAIN, out="y", **options)
    return g.save(path / "model.onnx", "good", "y")


@pytest.mark.parametrize(
    ("op", "inputs", "options", "reason"),
    [
        ("Quant", ["late", 0.0, 4.0], {}, "'late' is known only at run time"),
        ("Quant", [1.0, "late", 4.0], {}, "'late' is known only at run time"),
        ("Quant", [1.0, 0.0, "late"], {}, "'late' is known only at run time"),
        ("Quant", [1.0, 0.0, 2.5], {}, "bit width"),
        ("Quant", [1.0, 0.0, 0.0], {}, "bit width"),
        ("Quant", [1.0, 0.0, floats(1, 2, 3)], {}, "mixes signed widths of 1"),
        ("Quant", [1.0, 0.0, 4.0], {"rounding_mode": "STOCHASTIC"}, "STOCHASTIC"),
        ("Quant", [1.0, 0.0, 4.0], {"dither": 1}, "'dither'"),
        ("Trunc", [1.0, 0.0, 8.0, "late", 4.0], {}, "'late' is known only at run time"),
        ("MultiThreshold", ["late"], {}, "'late' is known only at run time"),
        ("MultiThreshold", [UNSORTED], {"data_layout": "NHWC"}, "no axis for its channels"),
    ],
)
def test_a_quantizer_with_no_fixed_table_is_skipped(tmp_path, op, inputs, options, reason):
    summary = report("plan", beside_a_site(tmp_path, op, inputs, options), status=1)
    assert [it["name"] for it in summary["sites"]] == ["good"]
    [skipped] = summary["skipped"]
    assert skipped["node"] == "odd" and reason in skipped["reason"]


@pytest.mark.parametrize(
    ("op", "inputs", "reason"),
    [
        ("Quant", [1.0, 0.0], "input 3 is missing"),
        ("Quant", [1.0, "", 4.0], "input 2 is missing"),
        ("Quant", [0.0, 0.0, 4.0], "finite and not zero"),
        ("Quant", [floats(1, 2), 0.0, 4.0], "do not broadcast"),
        ("Quant", [1.0, 0.0, floats()], "is empty"),
        ("BipolarQuant", [], "input 1 is missing"),
        ("BipolarQuant", [float("nan")], "finite and not zero"),
        ("Trunc", [1.0, 0.0, 8.0, "", 4.0], "input 4 is missing"),
        ("MultiThreshold", [floats(1, 2, 3)], "not [channels,steps]"),
        ("MultiThreshold", [UNSORTED[:2]], "do not fit axis 1"),
    ],
)
def test_a_malformed_quantizer_is_an_error(tmp_path, op, inputs, reason):
    message = refusal("plan", beside_a_site(tmp_path, op, inputs, {}))
    assert "'odd'" in message and reason in message


def test_a_quantizer_of_another_domain_is_not_taken_for_qonnx(tmp_path):
    g, x = start()
    quant(g, x, 0.5, out="good")
    g.nodes.append(helper.make_node("Quant", g.nodes[-1].input, ["y"], "odd", domain="other"))
    assert compile_model(g.model("good", "y"), tmp_path).nodes("skipped") == ["odd"]
