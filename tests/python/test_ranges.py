"""Proved domains, against plain loops and against the inputs that reach their ends."""

import numpy as np
import onnx
import pytest
from extremes import confirm_ends
from graphs import Graph
from harness import ROOT
from runtime import Runtime, compile_model

F32 = np.float32
ZERO, SCALE = 30, 0.25  # powers of two keep onnxruntime's float sums exact
LOW, HIGH = -ZERO, 255 - ZERO


def ints(*values):
    return np.array(values, np.int64)


def random_weights(shape, seed=0):
    return np.random.default_rng(seed).integers(-9, 10, shape, np.int8)


def activation(g, shape, name="x", zero=ZERO, scale=SCALE):
    return g.dequantize(g.input(name, np.uint8, shape), scale, np.uint8(zero))


def finish(g, tensor, folder):
    """Compiles with one site, "y", after the tensor, and checks it against onnxruntime."""
    g.quantize(g.op("Neg", tensor), 1.0, np.int16(0), out="y")
    return compile_model(g.model("y"), folder).check()


def channel_domains(compiled):
    return [(int(it["lo"][0]), int(it["hi"][0])) for it in compiled.sites["y"].cells]


def worst_case(weights, lo=LOW, hi=HIGH):
    terms = [(int(w) * lo, int(w) * hi) for w in np.ravel(weights)]
    return sum(map(min, terms)), sum(map(max, terms))


def reached_by_runtime(compiled, tensor, lo=0, hi=255):
    """The least and greatest x of each cell, for a tensor that is affine in the model's input.

    Probing each input element shows which end of it drives each output element up or down.
    """
    runtime, site = Runtime(compiled.model), compiled.sites["y"]
    shape = runtime.session.get_inputs()[0].shape

    def run(x):
        value = runtime.run({"x": x.reshape(shape).astype(np.uint8)})[tensor]
        return np.rint((value - site.per_cell("offset", 0)) / site.per_cell("scale", 0))

    base = run(np.full(shape, lo))
    slopes = np.array([run(lo + (hi - lo) * it) - base for it in np.eye(np.prod(shape))])
    cells = np.broadcast_to(np.arange(len(site.cells)).reshape(site.cell_shape), base.shape).ravel()
    slopes, base = slopes.reshape(len(slopes), -1), base.ravel()

    def reach(cell, sign):
        gains = sign * base + (sign * slopes).clip(0).sum(0)
        best = np.argmax(np.where(cells == cell, gains, -np.inf))
        return int(run(np.where(sign * slopes[:, best] > 0, hi, lo)).flat[best])

    return [(reach(cell, -1), reach(cell, 1)) for cell in range(len(site.cells))]


CONVS = {
    "1d": ([1, 2, 5], [3, 2, 3], {}),
    "2d": ([1, 2, 4, 4], [3, 2, 3, 2], {}),
    "3d": ([1, 2, 2, 3, 3], [2, 2, 2, 2, 2], {}),
    "groups": ([1, 4, 3, 3], [6, 2, 2, 2], {"group": 2}),
    "depthwise": ([1, 3, 3, 3], [3, 1, 3, 3], {"group": 3}),
    "depthwise doubled": ([1, 3, 3, 3], [6, 1, 2, 2], {"group": 3}),
    "padded": ([1, 2, 3, 3], [3, 2, 3, 3], {"pads": [1, 0, 2, 1]}),
    "same": ([1, 2, 5, 5], [3, 2, 3, 3], {"auto_pad": "SAME_LOWER", "strides": [2, 2]}),
    "dilated": ([2, 1, 5, 5], [2, 1, 2, 3], {"dilations": [3, 2]}),
}


@pytest.mark.parametrize("name", CONVS)
def test_conv_is_tight_per_channel(tmp_path, name):
    shape, kernel, attributes = CONVS[name]
    weights, channels = random_weights(kernel), np.arange(kernel[0])
    scales, zeros = (0.5**channels).astype(F32), (channels - 1).astype(np.int8)
    bias = (100 * channels - 70).astype(np.int32)
    g = Graph()
    w, b = g.dequantize(weights, scales, zeros, axis=0), g.dequantize(bias, scales * SCALE, axis=0)
    compiled = finish(g, g.op("Conv", activation(g, shape), w, b, out="a", **attributes), tmp_path)
    expected = [tuple(bias[c] + worst_case(weights[c] - zeros[c])) for c in channels]
    assert channel_domains(compiled) == expected == reached_by_runtime(compiled, "a")
    assert compiled.row("y")["cell_shape"] == [1, kernel[0]] + [1] * (len(shape) - 2)


def between(g, shape, lo, hi):
    """An activation whose integer is clamped to [lo, hi], which may differ by channel."""
    x = g.input("x", np.uint8, shape)
    return g.dequantize(g.op("Min", g.op("Max", x, np.uint8(lo)), np.uint8(hi)), SCALE)


@pytest.mark.parametrize(
    ("attributes", "low"),
    [
        ({}, 50),
        ({"auto_pad": "VALID"}, 50),
        ({"pads": [0, 1]}, 0),
        ({"auto_pad": "SAME_UPPER"}, 0),
    ],
)
def test_padding_lets_each_term_be_zero(tmp_path, attributes, low):
    weights, g = random_weights([2, 2, 3]), Graph()
    conv = g.op("Conv", between(g, [1, 2, 4], 50, 90), g.dequantize(weights, 1.0), **attributes)
    assert channel_domains(finish(g, conv, tmp_path)) == [worst_case(w, low, 90) for w in weights]


@pytest.mark.parametrize("groups", [1, 2, 4])
def test_conv_weighs_each_input_channel_by_its_own_domain(tmp_path, groups):
    lo, hi, width = [0, 10, 70, 200], [5, 100, 70, 255], 4 // groups
    weights, g = random_weights([4, width, 2]), Graph()
    x = between(g, [1, 4, 2], np.c_[lo], np.c_[hi])
    compiled = finish(g, g.op("Conv", x, g.dequantize(weights, 1.0), group=groups), tmp_path)
    for out, domain in enumerate(channel_domains(compiled)):
        first = out // width * width
        terms = [worst_case(weights[out, c], lo[first + c], hi[first + c]) for c in range(width)]
        assert domain == tuple(np.sum(terms, 0))


@pytest.mark.parametrize(
    "attributes",
    [{}, {"group": 2}, {"strides": [2]}, {"strides": [3], "pads": [1, 0], "output_padding": [2]}],
)
def test_conv_transpose(tmp_path, attributes):
    weights, groups, g = random_weights([4, 3, 2]), attributes.get("group", 1), Graph()
    w = g.dequantize(weights, F32([1, 0.5, 2]), axis=1)
    conv = g.op("ConvTranspose", between(g, [1, 4, 3], 50, 90), w, out="a", **attributes)
    compiled = finish(g, conv, tmp_path)
    expected = [
        worst_case(part[:, c], 0, 90) for part in np.split(weights, groups) for c in range(3)
    ]
    assert channel_domains(compiled) == expected
    for (lo, hi), (least, most) in zip(expected, reached_by_runtime(compiled, "a"), strict=True):
        assert lo <= least < most <= hi


@pytest.mark.parametrize("flips_a", [0, 1])
@pytest.mark.parametrize("flips_b", [0, 1])
def test_gemm_transposes(tmp_path, flips_a, flips_b):
    weights, g = random_weights([4, 3]), Graph()
    w = g.dequantize(weights.T if flips_b else weights, F32([1, 0.5, 2]), axis=1 - flips_b)
    x = activation(g, [4, 2] if flips_a else [2, 4])
    compiled = finish(g, g.op("Gemm", x, w, transA=flips_a, transB=flips_b, out="a"), tmp_path)
    expected = [worst_case(column) for column in weights.T]
    assert channel_domains(compiled) == expected == reached_by_runtime(compiled, "a")


BIAS = np.int32([500, -40, 7])
BIASES = {  # the bias, Gemm's attributes, and what goes to the accumulator and to the offset
    "none": (lambda g: "", {"alpha": -2.0}, 0, 0),
    "integer": (lambda g: g.dequantize(BIAS, SCALE), {}, BIAS, 0),
    "zero point": (lambda g: g.dequantize(np.int8([9]), SCALE, np.int8(2)), {}, 7, 0),
    "other scale": (lambda g: g.dequantize(BIAS, 0.125), {}, 0, BIAS / 8),
    "float": (lambda g: F32(BIAS / 8), {}, 0, BIAS / 8),
    "beta": (lambda g: g.dequantize(BIAS, SCALE), {"beta": 0.5}, 0, BIAS / 8),
    "alpha": (lambda g: g.dequantize(BIAS, SCALE), {"alpha": 2.0}, 0, BIAS / 4),
}


@pytest.mark.parametrize("kind", BIASES)
def test_gemm_bias(tmp_path, kind):
    make, attributes, added, offset = BIASES[kind]
    weights, g = random_weights([4, 3]), Graph()
    gemm = g.op("Gemm", activation(g, [2, 4]), g.dequantize(weights, 1.0), make(g), **attributes)
    compiled = finish(g, gemm, tmp_path)
    site = compiled.sites["y"]
    expected = np.array([worst_case(column) for column in weights.T]) + np.reshape(added, (-1, 1))
    assert np.array_equal(channel_domains(compiled), expected)
    assert np.all(site.per_cell("offset", 0) == offset)
    assert np.all(site.per_cell("scale", 0) == SCALE * attributes.get("alpha", 1))
    held_in = "accumulator" if np.any(added) else "offset" if np.any(offset) else "none"
    assert compiled.row("y")["inputs"][0]["bias"] == held_in


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ([4], [4]),
        ([4], [4, 3]),
        ([2, 4], [4]),
        ([4], [2, 4, 3]),
        ([2, 3, 4], [4]),
        ([2, 2, 4], [4, 3]),
        ([2, 1, 2, 4], [3, 4, 2]),
    ],
)
@pytest.mark.parametrize("constant", ["left", "right"])
def test_matmul_is_tight_in_every_rank(tmp_path, left, right, constant):
    g = Graph()
    weights = random_weights(left if constant == "left" else right)
    w = g.dequantize(weights, 0.5)
    operands = (w, activation(g, right)) if constant == "left" else (activation(g, left), w)
    compiled = finish(g, g.op("MatMul", *operands, out="a"), tmp_path)
    assert channel_domains(compiled) == reached_by_runtime(compiled, "a")


@pytest.mark.parametrize(
    ("op", "left", "right"), [("MatMul", [2, 3, 6], [6, 2]), ("Conv", [1, 2, 4], [3, 2, 3])]
)
def test_two_variable_operands_multiply_as_intervals(tmp_path, op, left, right):
    g = Graph()
    product = g.op(op, activation(g, left), activation(g, right, "w", zero=200))
    corners = [x * w for x in (LOW, HIGH) for w in (-200, 55)]
    assert channel_domains(finish(g, product, tmp_path)) == [(6 * min(corners), 6 * max(corners))]


@pytest.mark.parametrize("shape", [(2500, 2), (2, 2500)], ids=["deep", "wide"])
@pytest.mark.parametrize("flips", [0, 1])
def test_every_weight_of_a_long_row_counts(tmp_path, shape, flips):
    weights, g = random_weights(shape) | 1, Graph()
    w = g.dequantize(weights.T if flips else weights, 1.0)
    gemm = g.op("Gemm", activation(g, [1, shape[0]]), w, transB=flips)
    compiled = compile_model(g.model(g.quantize(gemm, 99.0, out="y")), tmp_path, "--keep-bits", 4)
    assert channel_domains(compiled) == [worst_case(column) for column in weights.T]


def test_rows_with_domains_of_their_own_share_the_hull(tmp_path):
    weights, g = random_weights([3, 2]), Graph()
    x = between(g, [2, 3], [[10], [40]], [[90], [50]])
    compiled = finish(g, g.op("MatMul", x, g.dequantize(weights, 1.0)), tmp_path)
    assert channel_domains(compiled) == [worst_case(column, 10, 90) for column in weights.T]


@pytest.mark.parametrize(
    ("op", "attributes", "domain"),
    [
        ("MaxPool", {}, (10, 90)),
        ("AveragePool", {}, (20, 180)),
        ("AveragePool", {"pads": [1, 0], "count_include_pad": 1}, (0, 180)),
    ],
)
def test_a_window_holds_any_of_its_axis_and_the_padding(tmp_path, op, attributes, domain):
    g = Graph()
    x = between(g, [1, 1, 4], [10, 10, 40, 40], [50, 50, 90, 90])
    pool = g.op(op, x, kernel_shape=[2], **attributes)
    assert channel_domains(finish(g, pool, tmp_path)) == [domain]


def test_a_product_of_a_sum_with_a_float_bias_is_skipped(tmp_path):
    g = Graph()
    x, w = activation(g, [1, 2]), g.dequantize(random_weights([2, 2]), 1.0)
    g.op("MatMul", g.op("Gemm", x, w, F32([0.1, 0.2])), w, out="a")
    compiled = compile_model(g.model(g.quantize("a", 1.0), g.quantize(x, 1.0)), tmp_path)
    assert compiled.nodes("skipped") == ["a"]


def test_scale_that_varies_along_a_summed_axis_is_skipped(tmp_path):
    g = Graph()
    x = activation(g, [1, 2])
    g.op("MatMul", x, g.dequantize(random_weights([2, 2]), F32([1, 2]), axis=0), out="a")
    model = g.model(g.quantize("a", 1.0), g.quantize(x, 1.0, out="y"))
    compiled = compile_model(model, tmp_path)
    assert (compiled.nodes("skipped"), compiled.tensors()) == (["a"], [("y", "x")])


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "terms", "divisor"),
    [
        ("AveragePool", [], {"kernel_shape": [2, 2]}, 4, 4),
        ("AveragePool", [], {"kernel_shape": [2, 1], "strides": [2, 2], "ceil_mode": 1}, 2, 2),
        (
            "AveragePool",
            [],
            {"kernel_shape": [2, 2], "pads": [1] * 4, "count_include_pad": 1},
            4,
            4,
        ),
        ("GlobalAveragePool", [], {}, 16, 16),
        ("ReduceMean", [ints(1, -1)], {"keepdims": 0}, 8, 8),
        ("ReduceSum", [ints(2)], {}, 4, 1),
        ("ReduceSum", [], {"keepdims": 0}, 32, 1),
        ("ReduceSum", [], {"noop_with_empty_axes": 1}, 1, 1),
    ],
)
def test_pools_and_reductions_sum(tmp_path, op, operands, attributes, terms, divisor):
    g = Graph()
    pool = g.op(op, activation(g, [1, 2, 4, 4]), *operands, out="a", **attributes)
    compiled = finish(g, pool, tmp_path)
    expected = [(terms * LOW, terms * HIGH)]
    assert channel_domains(compiled) == expected == reached_by_runtime(compiled, "a")
    assert compiled.sites["y"].per_cell("scale", 0) == SCALE / divisor


def test_reduction_adds_the_domains_of_its_channels(tmp_path):
    lo, hi, g = [[1, 2, 3], [10, 20, 30]], [[4, 5, 6], [70, 80, 90]], Graph()
    total = g.op("ReduceSum", between(g, [2, 3, 2], np.atleast_3d(lo), np.atleast_3d(hi)), ints(0))
    assert channel_domains(finish(g, total, tmp_path)) == [(11, 74), (22, 85), (33, 96)]


def accumulator(g, shape=(1, 2, 4, 4), channels=4):
    """A Conv whose channels each have a domain, a scale and an offset of their own."""
    weights = random_weights([channels, shape[1], 1, 1])
    w = g.dequantize(weights, (0.5 ** np.arange(channels)).astype(F32), axis=0)
    conv = g.op("Conv", activation(g, shape), w, np.arange(channels, dtype=F32), out="a")
    return conv, [worst_case(it) for it in weights]


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("MaxPool", [], {"kernel_shape": [3, 3], "pads": [1] * 4}),
        ("GlobalMaxPool", [], {}),
        ("ReduceMax", [ints(2, 3)], {"keepdims": 0}),
        ("ReduceMin", [ints(0, 2)], {"keepdims": 0}),
    ],
)
def test_max_and_min_keep_a_source(tmp_path, op, operands, attributes):
    g = Graph()
    conv, domains = accumulator(g)
    pool = g.op(op, conv, *operands, **attributes)
    assert channel_domains(finish(g, pool, tmp_path)) == domains


@pytest.mark.parametrize(
    "attributes", [{"dilations": [3], "pads": [1, 1]}, {"pads": [0, 2]}, {"pads": [2, 0]}]
)
def test_max_pool_over_nothing_but_padding_is_skipped(tmp_path, attributes):
    g = Graph()
    x = activation(g, [1, 1, 2])
    pool = g.op("MaxPool", x, kernel_shape=[2], out="a", **attributes)
    compiled = compile_model(g.model(g.quantize(pool, 1.0), g.quantize(x, 1.0)), tmp_path)
    assert compiled.nodes("skipped") == ["a"]


def test_cells_after_a_max_pool_broadcast_against_the_named_tensor(tmp_path):
    g = Graph()
    pool = g.op("MaxPool", activation(g, [1, 1, 6]), kernel_shape=[2], strides=[2], out="a")
    compiled = finish(g, g.op("Mul", pool, F32([1, 2, 3])), tmp_path)
    assert (compiled.tensors(), compiled.row("y")["cell_shape"]) == ([("y", "a")], [1, 1, 3])


@pytest.mark.parametrize(
    ("op", "zeros", "expected"),
    [
        ("Add", [30, 200], (-230, 280)),
        ("Sub", [30, 200], (-85, 425)),
        ("Sum", [30, 200, 0], (-230, 535)),
    ],
)
def test_equal_scales_sum_to_one_source(tmp_path, op, zeros, expected):
    g = Graph()
    terms = [activation(g, [50, 1 + k % 2], f"x{k}", zero) for k, zero in enumerate(zeros)]
    compiled = finish(g, g.op(op, *terms, out="a"), tmp_path)
    assert (compiled.tensors(), channel_domains(compiled)) == ([("y", "a")], [expected])


@pytest.mark.parametrize(
    ("value", "mode", "expected"),
    [
        (0.0, "constant", (0, 90)),
        (100.0, "constant", (50, 400)),
        (-1.0, "constant", (-4, 90)),
        (0.0, "reflect", (50, 90)),
        (0.0, "edge", (50, 90)),
    ],
)
def test_pad_adds_its_value_to_the_domain(tmp_path, value, mode, expected):
    g = Graph()
    padded = g.op("Pad", between(g, [1, 3], 50, 90), ints(0, 2, 0, 1), value, mode=mode)
    total = g.op("ReduceSum", padded, ints(0))
    assert channel_domains(finish(g, total, tmp_path)) == [expected]


def test_pad_value_that_float16_cannot_hold_is_no_integer_step(tmp_path):
    g = Graph()
    x = g.op("Cast", activation(g, [3], scale=np.float16(1)), to=1)
    g.quantize(g.op("Pad", x, ints(1, 1), 300.03), 0.01, np.int16(0), out="padded")
    compiled = compile_model(g.model("padded"), tmp_path).check()
    assert compiled.domain("padded") == (0, 255)


def test_pad_value_off_the_grid_still_reaches_the_next_domain(tmp_path):
    g = Graph()
    q = g.quantize(g.op("Pad", between(g, [1, 3], 50, 90), ints(0, 1, 0, 1), -7.1), 0.5)
    total = g.op("ReduceSum", g.dequantize(q, 1.0), ints(0))
    assert channel_domains(finish(g, total, tmp_path)) == [(-14, 45)]


LAYOUTS = [
    ("Transpose", [], {"perm": [0, 3, 1, 2]}),
    ("Reshape", [ints(2, -1, 3)], {}),
    ("Flatten", [], {"axis": 2}),
    ("Unsqueeze", [ints(-2)], {}),
    ("Squeeze", [ints(0)], {}),
    ("Slice", [ints(-1, 1), ints(-9, 3), ints(1, 3), ints(-2, 1)], {}),
    ("Gather", [ints(3, -4, 1, 1).reshape(2, 2)], {"axis": 1}),
    ("Tile", [ints(2, 2, 1, 1)], {}),
    ("Expand", [ints(2, 2, 1, 1, 1)], {}),
    ("DepthToSpace", [], {"blocksize": 2}),
    ("DepthToSpace", [], {"blocksize": 2, "mode": "CRD"}),
    ("SpaceToDepth", [], {"blocksize": 2}),
    ("Pad", [ints(0, 2, 0, 0, 0, 1, 0, -1)], {"mode": "reflect"}),
    ("Pad", [ints(0, 1, 0, 0, 0, 3, 0, 0)], {"mode": "wrap"}),
    ("Resize", ["", F32([1, 1, 2, 1.5])], {}),
]


@pytest.mark.parametrize(("op", "operands", "attributes"), LAYOUTS)
def test_layout_ops_carry_each_channels_domain(tmp_path, op, operands, attributes):
    lo = 10 * np.arange(8).reshape(8, 1, 1)
    g = Graph()
    moved = g.op(op, between(g, [1, 8, 2, 6], lo, 2 * lo + 5), *operands, out="a", **attributes)
    compiled = finish(g, g.op("ReduceSum", moved, noop_with_empty_axes=1), tmp_path)
    runtime = Runtime(compiled.model)
    for end, bound in zip((0, 255), compiled.domain("y"), strict=True):
        reached = runtime.run({"x": np.full([1, 8, 2, 6], end, np.uint8)})["a"] / SCALE
        assert np.array_equal(np.broadcast_to(bound, reached.shape), reached)


@pytest.mark.parametrize("dequantizes_first", [True, False])
def test_embedding_takes_the_extremes_of_its_columns(tmp_path, dequantizes_first):
    table, g = random_weights([6, 3]), Graph()
    tokens = g.input("x", np.int64, [6])
    if dequantizes_first:
        rows = g.op("Gather", g.dequantize(table, 2.0), tokens)
    else:
        rows = g.dequantize(g.op("Gather", table, tokens), 2.0)
    compiled = compile_model(g.model(g.quantize(rows, 0.5, out="y")), tmp_path)
    compiled.check([{"x": np.arange(6)}])
    assert channel_domains(compiled) == list(zip(table.min(0), table.max(0), strict=True))


def test_domain_holds_what_the_rounded_table_before_it_returns(tmp_path):
    g = Graph()
    q = g.quantize(activation(g, [1, 256], zero=0, scale=1.0), 1.0, np.int16(1), out="first")
    total = g.op("ReduceSum", g.dequantize(q, 1.0), ints(0))
    model = g.model(g.quantize(total, 2.0, np.int16(0), out="y"))
    compiled = compile_model(model, tmp_path, "--keep-bits", 4)
    assert compiled.sites["first"].look_up(255) == 257
    assert compiled.domain("y") == (1, 257)


@pytest.mark.parametrize("bits", [6, 16])
def test_each_accumulator_of_the_example_reaches_both_ends(tmp_path, bits):
    model = onnx.load(ROOT / "examples" / "digits" / "digits.onnx")
    assert confirm_ends(model, compile_model(model, tmp_path, "--keep-bits", bits).sites) == 6
