"""Each TFLite op, at seeded random scales, against LiteRT's reference kernel.

An op on one tensor gets every input, and so does one on two of 8 bits. A rescale of a sum gets the
sums around each of its ties, or around some thousands of them for int16.
"""

import os
import zlib

import numpy as np
import pytest
from litert import assert_agrees, compiled, random_array, random_feeds
from tflite_files import Graph, Tensor, constant, save, single

ROUNDS = int(os.environ.get("TLUFORGE_ROUNDS", 3))
BYTES, ALL = ["int8", "uint8"], ["int8", "uint8", "int16"]


@pytest.fixture(params=range(ROUNDS))
def rng(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def agrees(tmp_path, rng):
    def check(graph, *feeds):
        """Each feed has an array for each input. With none, it takes random and extreme ones."""
        model = save(tmp_path / "m.tflite", graph)
        names = [it.name for it in graph.inputs]
        feeds = [dict(zip(names, it, strict=True)) for it in feeds] or random_feeds(rng, model, 8)
        return assert_agrees(model, compiled(model)[0], feeds)

    return check


def domain(type):
    return np.arange(np.iinfo(type).min, np.iinfo(type).max + 1).astype(type)


def quantized(rng, type, shape, span=None):
    """A tensor whose reals span about that much."""
    size = len(domain(type))
    scale = np.float32((span or 10 ** rng.uniform(-0.3, 1.3)) * rng.uniform(0.8, 1.25) / size)
    return Tensor(type, tuple(shape), scale, 0 if size > 256 else int(rng.choice(domain(type))))


def like(x, shape=None):
    return Tensor(x.type, tuple(x.shape if shape is None else shape), x.scale, x.zero)


def filled(rng, x):
    x.data = random_array(rng, x.shape, x.type)
    return x


# Ops on one tensor.


@pytest.mark.parametrize(
    ("op", "type"),
    [(op, type) for op in ["RELU", "RELU6", "LEAKY_RELU"] for type in ALL]
    + [(op, type) for op in ["RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH"] for type in BYTES]
    + [("ABS", "int8"), ("ABS", "int16"), ("ELU", "int8"), ("EXP", "int8"), ("GELU", "int8")],
)
def test_an_activation(agrees, rng, op, type):
    x, y = (quantized(rng, type, domain(type).shape) for _ in range(2))
    options = {"LEAKY_RELU": {"alpha": rng.uniform(-0.5, 1.5)}}
    options["GELU"] = {"approximate": int(rng.integers(2))}
    x.scale = min(x.scale, 0.04) if op == "EXP" else x.scale
    agrees(single(op, [x], y, **options.get(op, {})), [domain(type)])


@pytest.mark.parametrize("type", ALL)
@pytest.mark.parametrize("op", ["LOGISTIC", "TANH"])
@pytest.mark.parametrize("scale", [None, 2.0**-12, 2.0**-11])
def test_a_sigmoid(agrees, rng, op, type, scale):
    all = domain(type)
    x = quantized(rng, type, all.shape, 10 ** rng.uniform(0, 1.7))
    x.scale = scale * 2**16 / len(all) if scale else x.scale
    zero = int(all[0 if op == "LOGISTIC" else 128]) * (type != "int16")
    step = 2.0**-15 if type == "int16" else 1 / 256 if op == "LOGISTIC" else 1 / 128
    agrees(single(op, [x], Tensor(type, all.shape, step, zero)), [all])


def test_rsqrt(agrees, rng):
    x, y = (Tensor("int8", (256,), it, -128) for it in np.float32(10 ** rng.uniform(-2.5, -1, 2)))
    agrees(single("RSQRT", [x], y), [domain("int8")])


@pytest.mark.parametrize("type", BYTES)
@pytest.mark.parametrize("width", [2, 3, 64, 8000])
def test_l2_normalization(agrees, rng, type, width):
    """With two elements it gets every input."""
    rows = np.stack(np.meshgrid(domain(type), domain(type)), -1).reshape(-1, 2)
    rows = rows if width == 2 else random_array(rng, (2**17 // width, width), type)
    x, y = (
        quantized(rng, type, rows.shape),
        Tensor(type, rows.shape, 1 / 128, 128 * (type == "uint8")),
    )
    agrees(single("L2_NORMALIZATION", [x], y), [rows])


def test_floats_between_quantizers(agrees, rng):
    graph, floats = Graph(), [Tensor("float32", (256,)) for _ in range(2)]
    graph.add("DEQUANTIZE", [quantized(rng, "int8", (256,), 4)], floats[0])
    graph.add(
        "QUANTIZE", [graph.add("SQUARE", floats[:1], floats[1])], quantized(rng, "int8", (256,))
    )
    agrees(graph, [domain("int8")])


@pytest.mark.parametrize("type", BYTES)
def test_prelu(agrees, rng, type):
    x, y = (quantized(rng, type, (256, 256)) for _ in range(2))
    slopes = quantized(rng, type, (256,), 2)
    slopes.data = domain(type)
    agrees(single("PRELU", [x, slopes], y), [np.tile(domain(type)[:, None], 256)])


def test_prelu_divides_its_scales_in_float64(agrees, rng):
    """These scales put the product -100 * 90 on opposite sides of a tie in float32 and float64."""
    scales = np.float32(rng.uniform(0.01, 0.02, (2, 999)))
    output = np.float32(np.float64(scales).prod(0) * 9000 / (100.5 - 2**-7))
    ratios = np.float64(scales).prod(0) / output, np.float64(scales.prod(0) / output)
    sides = [it * 9000 > 100.5 - 2**-7 for it in ratios]
    at = np.argmax(abs(ratios[0] - ratios[1]) * (sides[0] != sides[1]))
    x, y = Tensor("int8", (256,), scales[0, at]), Tensor("int8", (256,), output[at])
    slope = constant([90], "int8", scales[1, at])
    agrees(single("PRELU", [x, slope], y), [domain("int8")])


@pytest.mark.parametrize(
    ("source", "target"),
    [(a, b) for a in BYTES for b in BYTES]
    + [("int8", "int16"), ("int16", "int8"), ("int16", "int16"), ("int16", "int32")],
)
def test_requantizing(agrees, rng, source, target):
    x = quantized(rng, source, domain(source).shape)
    y = quantized(rng, "int16" if target == "int32" else target, x.shape)
    y.type = target
    agrees(single("QUANTIZE", [x], y), [domain(source)])


@pytest.mark.parametrize("type", ALL)
def test_the_float_edges(agrees, rng, type):
    q = quantized(rng, type, (5 * len(domain(type)) + 10,))
    ties = np.float32((np.arange(-2, len(domain(type))) + domain(type)[0] - q.zero + 0.5) * q.scale)
    near = (ties.view(np.int32) + np.arange(-2, 3, dtype=np.int32)[:, None]).view(np.float32)
    graph = single("QUANTIZE", [Tensor("float32", q.shape)], q)
    graph.add("DEQUANTIZE", [q], Tensor("float32", q.shape))
    agrees(graph, [near.ravel()])


# Ops on two.


@pytest.mark.parametrize(
    ("op", "type"),
    [(op, type) for op in ["ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM"] for type in ALL]
    + [("SQUARED_DIFFERENCE", "int8")],
)
def test_arithmetic(agrees, rng, op, type):
    all = domain(type)
    others = all if len(all) == 256 else np.int16([-32768, 32767, *rng.choice(all, 14)])
    a, b = quantized(rng, type, (len(all), 1)), quantized(rng, type, (1, len(others)))
    y = quantized(rng, type, (len(all), len(others)))
    if "IMUM" in op:
        b, y = like(a, b.shape), like(a, y.shape)
    options = {"activation": int(rng.integers(4))} if len(op) == 3 else {}
    agrees(single(op, [a, b], y, **options), [all[:, None], others[None]])


@pytest.mark.parametrize("op", ["ADD", "SUB"])
@pytest.mark.parametrize("pot", [0, 1])
def test_int16_at_powers_of_two(agrees, rng, op, pot):
    scales = rng.permutation([2.0**-10, 2.0 ** -rng.integers(10, 16)])
    a, b, y = (Tensor("int16", (65536,), it) for it in (*scales, 2.0**-10))
    feeds = [[rng.permutation(domain("int16")) for _ in range(2)] for _ in range(4)]
    agrees(single(op, [a, b], y, pot=pot, activation=int(rng.integers(4))), *feeds)


@pytest.mark.parametrize("op", ["ADD", "SUB", "MUL"])
def test_arithmetic_with_a_constant(agrees, rng, op):
    x, y = (quantized(rng, "int8", (256, 64)) for _ in range(2))
    operands = [x, filled(rng, quantized(rng, "int8", (64,)))][:: rng.choice([1, -1])]
    agrees(single(op, operands, y), [np.tile(domain("int8")[:, None], 64)])


# Products.

SUMS = [("int8", "int32"), ("uint8", "int32"), ("int16", "int32"), ("int16", "int64")]
UNIT = {"stride_w": 1, "stride_h": 1, "padding": 1}


@pytest.mark.parametrize(
    "op", ["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"]
)
@pytest.mark.parametrize(("type", "sum_type"), SUMS)
@pytest.mark.parametrize("per_channel", [False, True])
def test_the_ties_of_a_product(agrees, rng, op, type, sum_type, per_channel):
    """Each channel has a weight of 1, and a bias that puts one tie among its 256 sums."""
    if op == "DEPTHWISE_CONV_2D" and type == "int16":
        sum_type = "int64"
    channels, per_channel = 2048 if type == "int16" else 257, per_channel and type != "uint8"
    flat = op == "FULLY_CONNECTED"
    x, y = (quantized(rng, type, (256, n) if flat else (1, 256, 1, n)) for n in (1, channels))
    largest = 34 if sum_type == "int64" else 30
    ratio = len(domain(type)) / 2 ** rng.uniform(17 if type == "int16" else 9, largest - 1)
    ratios = ratio * rng.uniform(1, 2, channels if per_channel else 1)
    scales = np.float32(ratios * y.scale / x.scale)
    levels = np.linspace(domain(type)[0] - 1.0, domain(type)[-1], channels).round() - y.zero
    xs = domain(type) if type != "int16" else np.arange(-128, 128, dtype=np.int16)
    products = np.float64(x.scale) * scales
    bias = np.rint((levels + 0.5) * np.float64(y.scale) / products) - (int(xs[128]) - x.zero)
    axis = 3 if op == "DEPTHWISE_CONV_2D" else 0
    shape = (channels, 1) if flat else np.roll([channels, 1, 1, 1], axis)
    weights = constant(np.ones(shape), "uint8" if type == "uint8" else "int8", scales, 0, axis)
    inputs = [x, weights, constant(bias, sum_type, products)]
    options = {} if flat else UNIT
    if op == "TRANSPOSE_CONV":
        inputs = [constant(y.shape), weights, x, inputs[2]]
    if type == "int16" and op != "DEPTHWISE_CONV_2D":
        options = options | {"bias_type": 2 if sum_type == "int32" else 4}
    agrees(single(op, inputs, y, **options), [xs.reshape(x.shape)])


def weights_for(rng, x, shape, axis=0):
    """Weights and a bias, which is None at times, and a scale for the output that suits them."""
    type = "uint8" if x.type == "uint8" else "int8"
    scales = rng.uniform(0.004, 0.008, shape[axis] if type == "int8" and rng.integers(2) else 1)
    weights = filled(rng, Tensor(type, shape, scales, 120 * (type == "uint8"), axis=axis))
    sum_type = "int64" if x.type == "int16" else "int32"
    bias = constant(rng.integers(-9999, 9999, shape[axis]), sum_type, x.scale * np.float32(scales))
    span = x.scale * len(domain(x.type)) * np.sqrt(np.prod(shape) / shape[axis])
    return weights, bias, span


def sliding(rng, size, kernel, dilation=(1, 1)):
    """Random options, and the height and the width that they give."""
    strides, padding = rng.integers(1, 4, 2), int(rng.integers(2))
    span = (np.array(kernel) - 1) * dilation + 1
    places = (np.array(size) + strides - (span if padding else 1)) // strides
    options = {"stride_h": int(strides[0]), "stride_w": int(strides[1]), "padding": padding}
    return options | {"activation": int(rng.integers(4))}, places


@pytest.mark.parametrize("type", ALL)
@pytest.mark.parametrize("kind", ["whole", "grouped", "depthwise"])
def test_a_convolution(agrees, rng, type, kind):
    x = quantized(rng, type, (2, *rng.integers(7, 12, 2), 4))
    kernel, dilation = rng.integers(1, 5, 2), rng.integers(1, 3, 2)
    shape = {"whole": (6, *kernel, 4), "grouped": (6, *kernel, 2), "depthwise": (1, *kernel, 8)}
    axis = 3 if kind == "depthwise" else 0
    weights, bias, span = weights_for(rng, x, shape[kind], axis)
    options, places = sliding(rng, x.shape[1:3], kernel, dilation)
    options |= {"dilation_h": int(dilation[0]), "dilation_w": int(dilation[1])}
    y = quantized(rng, type, (2, *places, bias.shape[0]), span)
    agrees(single("DEPTHWISE_CONV_2D" if axis else "CONV_2D", [x, weights, bias], y, **options))


@pytest.mark.parametrize("type", ALL)
@pytest.mark.parametrize("has_bias", [False, True])
def test_a_transposed_convolution(agrees, rng, type, has_bias):
    size, kernel = rng.integers(5, 12, 2), rng.integers(1, 5, 2)
    options, places = sliding(rng, size, kernel)
    x = quantized(rng, type, (2, *places, 3))
    weights, bias, span = weights_for(rng, x, (4, *kernel, 3))
    y = quantized(rng, type, (2, *size, 4), span)
    inputs = [constant(y.shape), weights, x, bias][: 3 + has_bias]
    agrees(single("TRANSPOSE_CONV", inputs, y, **options))


@pytest.mark.parametrize("type", ALL)
@pytest.mark.parametrize("keep", [0, 1])
def test_a_dense_layer(agrees, rng, type, keep):
    x = quantized(rng, type, (2, 3, 20) if keep else (2, 6, 10))
    weights, bias, span = weights_for(rng, x, (50, 20))
    y = quantized(rng, type, (2, 3, 50) if keep else (6, 50), span)
    inputs = [x, weights, bias if rng.integers(2) else None]
    agrees(single("FULLY_CONNECTED", inputs, y, keep=keep, activation=int(rng.integers(4))))


@pytest.mark.parametrize("type", ["int8", "int16"])
@pytest.mark.parametrize("is_constant", [False, True])
def test_a_batch_of_products(agrees, rng, type, is_constant):
    flips = rng.integers(2, size=2).tolist()
    a = quantized(rng, type, (2, 1, *(40, 5)[:: 1 - 2 * flips[0]]), 2)
    b = quantized(rng, type, (3, *(5, 30)[:: 1 - 2 * flips[1]]), 2)
    inputs = [a, filled(rng, b) if is_constant else b]
    y = quantized(rng, type, (2, 3, 40, 30), 8)
    agrees(single("BATCH_MATMUL", inputs, y, adjoint_x=flips[0], adjoint_y=flips[1]))


def test_the_ties_of_a_batch_of_products(agrees, rng):
    """Its sums are 127 * 255 * k, for k up to 200, plus every product of two small numbers."""
    a, b = Tensor("int8", (256, 202), rng.uniform(0.01, 0.02)), Tensor("int8", (202, 256), 0.013)
    y = quantized(rng, "int8", (256, 256), a.scale * b.scale * 127 * 127 * 400)
    sums = (np.arange(-128, 128) - y.zero + 0.5) * np.float64(y.scale) / (a.scale * b.scale)
    counts, rest = np.divmod(np.clip(np.rint(sums), -3e6, 3e6), 127)
    rows = np.diff(np.rint(np.linspace(0, counts, 201, axis=1)), axis=1)
    left = np.column_stack([rows, rest, np.ones(256)]).astype(np.int8)
    right = np.vstack([np.full((200, 256), 127), np.ones(256), domain("int8")]).astype(np.int8)
    agrees(single("BATCH_MATMUL", [a, b], y), [left, right])


# Pools and reductions.


@pytest.mark.parametrize("type", ALL)
@pytest.mark.parametrize("op", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
def test_a_pool(agrees, rng, op, type):
    x, kernel = quantized(rng, type, (2, *rng.integers(5, 12, 2), 64)), rng.integers(1, 6, 2)
    options, places = sliding(rng, x.shape[1:3], kernel)
    options |= {"filter_h": int(kernel[0]), "filter_w": int(kernel[1])}
    agrees(single(op, [x], like(x, (2, *places, 64)), **options))


def every_sum(type, count):
    """Columns of that many elements, with every sum that they can have."""
    lo, hi = int(domain(type)[0]), int(domain(type)[-1])
    sums = np.arange(lo * count, hi * count + 1)
    return ((sums + np.arange(count)[:, None]) // count).astype(type)


@pytest.mark.parametrize("type", ALL)
@pytest.mark.parametrize("op", ["AVERAGE_POOL_2D", "MEAN", "SUM"])
def test_every_sum_of_a_window(agrees, rng, op, type):
    rows, columns = rng.integers(1, 4 if type == "int16" else 9, 2).tolist()
    data = every_sum(type, rows * columns).reshape(1, rows, columns, -1)
    x, keep = quantized(rng, type, data.shape), int(rng.integers(2))
    if op == "AVERAGE_POOL_2D":
        y = like(x, (1, 1, 1, data.shape[3]))
        agrees(single(op, [x], y, filter_h=rows, filter_w=columns, **UNIT), [data])
    else:
        shape = (1, *(1, 1) * keep, data.shape[3])
        y = like(x, shape) if rng.integers(3) == 0 else quantized(rng, type, shape)
        agrees(single(op, [x, constant([1, 2])], y, keep=keep), [data])


@pytest.mark.parametrize("op", ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"])
def test_a_reduction_along_any_axes(agrees, rng, op):
    x, keep = quantized(rng, "int8", (3, 4, 5, 6)), int(rng.integers(2))
    axes = rng.integers(-4, 4, rng.integers(1, 4))
    shape = np.zeros(x.shape).sum(tuple(set(axes % 4)), keepdims=bool(keep)).shape
    y = like(x, shape) if "REDUCE" in op else quantized(rng, "int8", shape)
    agrees(single(op, [x, constant(axes)], y, keep=keep))


@pytest.mark.parametrize("op", ["ARG_MAX", "ARG_MIN"])
def test_the_place_of_an_extreme(agrees, rng, op):
    x, type = quantized(rng, "int8", (30, 100)), rng.choice(["int32", "int64"])
    agrees(single(op, [x, constant(-1)], Tensor(type, (30,)), type=2 if type == "int32" else 4))


@pytest.mark.parametrize(("type", "target"), [*zip(ALL, ALL, strict=True), ("int8", "int16")])
@pytest.mark.parametrize("classes", [2, 10, 300])
def test_softmax(agrees, rng, type, target, classes):
    """With two classes it gets every gap between them, and for 8 bits every input."""
    all = domain(type)
    rows = np.stack([np.resize(all, 65536), np.repeat(all[:: len(all) // 256], 256)], 1)
    if type == "int16":
        rows[:, 1] = 32767
    if classes > 2:
        rows = random_array(rng, (65536 // classes, classes), type)
        rows >>= rng.integers(0, 8 * all.itemsize, (len(rows), 1)).astype(type)
    x = quantized(rng, type, rows.shape, 10 ** rng.uniform(0, 2))
    wide = len(domain(target)) // (1 + (type == "int16"))
    y = Tensor(target, rows.shape, 1 / wide, 0 if type == "int16" else int(domain(target)[0]))
    agrees(single("SOFTMAX", [x], y, beta=rng.choice([1, rng.uniform(0.3, 3)])), [rows])


@pytest.mark.parametrize("type", ALL)
@pytest.mark.parametrize("op", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
@pytest.mark.parametrize(("corners", "half"), [(0, 0), (1, 0), (0, 1)])
def test_a_resize(agrees, rng, op, type, corners, half):
    x, size = quantized(rng, type, (2, *rng.integers(1, 12, 2), 32)), rng.integers(1, 25, 2)
    agrees(single(op, [x, constant(size)], like(x, (2, *size, 32)), corners=corners, half=half))


# Layouts. Each takes a tensor of the shape [2, 4, 6, 8].

LAYOUTS = [
    ("RESHAPE", [[6, -1]], (6, 64), {}),
    ("RESHAPE", [], (48, 8), {"shape": [48, 8]}),
    ("EXPAND_DIMS", [-2], (2, 4, 6, 1, 8), {}),
    ("TRANSPOSE", [[2, 0, 3, 1]], (6, 2, 8, 4), {}),
    ("DEPTH_TO_SPACE", [], (2, 8, 12, 2), {"block": 2}),
    ("SPACE_TO_DEPTH", [], (2, 2, 3, 32), {"block": 2}),
    ("SPACE_TO_BATCH_ND", [[2, 3], [[1, 1], [0, 3]]], (12, 3, 3, 8), {}),
    ("BATCH_TO_SPACE_ND", [[1, 2], [[1, 0], [2, 3]]], (1, 3, 7, 8), {}),
    ("PAD", [[[0, 1], [2, 0], [1, 1], [0, 3]]], (3, 6, 8, 11), {}),
    ("MIRROR_PAD", [[[0, 0], [3, 1], [0, 2], [0, 0]]], (2, 8, 8, 8), {"mode": 0}),
    ("MIRROR_PAD", [[[0, 0], [4, 1], [0, 2], [0, 0]]], (2, 9, 8, 8), {"mode": 1}),
    ("SLICE", [[0, 1, 2, 0], [-1, 2, -1, 5]], (2, 2, 4, 5), {}),
    ("STRIDED_SLICE", [[0, -1, 1], [1, 0, 9], [1, -2, 3]], (2, 2, 2, 8), {"begin": 1, "end": 1}),
    (
        "STRIDED_SLICE",
        [[1, 0, 0], [2, 0, 0], [1, 1, -1]],
        (4, 6, 8),
        {"ellipsis": 2, "shrink": 1, "begin": 4, "end": 4},
    ),
    ("STRIDED_SLICE", [[0, 0, -2], [2, 0, 4], [1, 1, 1]], (2, 1, 2, 6, 8), {"new": 2}),
    ("REVERSE_V2", [[2]], (2, 4, 6, 8), {}),
    ("GATHER", [[[3, 0], [1, 1]]], (2, 4, 2, 2, 8), {"axis": 2}),
    ("TILE", [[1, 2, 1, 3]], (2, 8, 6, 24), {}),
    ("BROADCAST_TO", [[3, 2, 4, 6, 8]], (3, 2, 4, 6, 8), {}),
]


@pytest.mark.parametrize(
    ("op", "lists", "shape", "options"), LAYOUTS, ids=[it[0] for it in LAYOUTS]
)
def test_a_layout(agrees, rng, op, lists, shape, options):
    x = quantized(rng, rng.choice(BYTES), (2, 4, 6, 8))
    agrees(single(op, [x, *map(constant, lists)], like(x, shape), **options))


@pytest.mark.parametrize("type", ALL)
def test_splitting_and_joining(agrees, rng, type):
    x, graph = quantized(rng, type, (2, 6, 1, 3)), Graph()
    y = graph.add("SQUEEZE", [x], like(x, (2, 6, 3)), axes=[-2])
    a, b = graph.add("SPLIT", [constant(1), y], [like(x, (2, 3, 3)) for _ in "ab"], parts=2)
    parts = graph.add("UNPACK", [a], [like(x, (2, 3)) for _ in "abc"], parts=3, axis=-1)
    a = graph.add("PACK", parts[::-1], like(a), parts=3, axis=1)
    ends = [like(x, (2, 3, n)) for n in (2, 1)]
    graph.add("SPLIT_V", [b, constant([-1, 1]), constant(2)], ends, parts=2)
    y = graph.add("CONCATENATION", [ends[1], a, filled(rng, like(a))], like(x, (2, 3, 7)), axis=-1)
    pads = constant([[0, 0], [1, 2], [0, 0]])
    graph.add("PADV2", [y, pads, filled(rng, like(x, ()))], like(x, (2, 6, 7)))
    agrees(graph)


def test_a_concatenation_of_unequal_scales(agrees, rng):
    a, b, y = (quantized(rng, "uint8", (n,)) for n in (256, 256, 512))
    agrees(single("CONCATENATION", [a, b], y), [domain("uint8")] * 2)
