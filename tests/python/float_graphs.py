"""Seeded random float graphs, of every op that ezkl's rules know.

Each maker adds a few nodes after a tensor. One that onnxruntime rejects is taken back, so a maker
need not think of every shape.
"""

import numpy as np
import onnxruntime
from graphs import Graph
from onnx import TensorProto, helper

F32, I64 = np.float32, np.int64
MOST_ELEMENTS = 96
onnxruntime.set_default_logger_severity(4)


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


class FloatGraph(Graph):
    def __init__(self, seed, opset=None):
        self.rng = np.random.default_rng(seed)
        super().__init__(opset or self.pick(13, 17, 17, 18))
        self.ranges, self.values, self.shapes = {}, {}, {}

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def number(self, lo, hi):
        return int(self.rng.integers(lo, hi + 1))

    def ranged(self, name, shape, lo, hi, dtype=F32):
        self.ranges[name] = (lo, hi)
        self.values[name] = self.rng.uniform(lo, hi, shape).astype(dtype)
        self.shapes[name] = tuple(shape)
        return self.input(name, dtype, shape)

    def weights(self, *shape):
        return self.rng.normal(0, 0.5, shape).astype(F32)

    def awkward(self, shape=()):
        """A constant, often of the numbers that ezkl or tract treat apart."""
        special = F32([0, 1, -1, 0.5, 0.25, 2, 0.3, 0.001, 0.501])
        kind = self.number(0, 3)
        if kind == 0:
            return np.full(shape, self.pick(*special))
        return self.rng.choice(special, shape) if kind == 1 else self.weights(*shape)

    def broadcastable(self, x):
        shape = self.shapes[x][self.number(0, len(self.shapes[x])) :]
        return [it if self.number(0, 1) else 1 for it in shape]

    def partner(self, x):
        """Another tensor of the graph, or a constant."""
        others = [it for it in self.shapes if self.values[it].dtype == F32]
        alike = [it for it in others if self.shapes[it] == self.shapes[x]]
        return self.pick(
            self.pick(*alike), self.pick(*others), *[self.awkward(self.broadcastable(x))] * 2
        )

    def axis(self, x):
        return self.number(-len(self.shapes[x]), max(len(self.shapes[x]) - 1, 0))

    def reduce(self, op, x, axes, **options):
        if self.opset >= 18 or op == "ReduceSum":
            return self.op(op, x, I64(axes), **options)
        return self.op(op, x, axes=axes, **options)

    def positive(self, x):
        return self.op("Add", self.op(self.pick("Abs", "Relu", "Sigmoid"), x), self.pick(0.3, 1.0))

    def finished(self, *outputs):
        """The model, with the version and the typed outputs that ezkl's reader needs."""
        model = self.model(*outputs)
        model.ir_version = 8
        for declared, value in zip(model.graph.output, self.evaluate(*outputs), strict=True):
            element = helper.np_dtype_to_tensor_dtype(value.dtype)
            declared.CopyFrom(helper.make_tensor_value_info(declared.name, element, value.shape))
        return model

    def evaluate(self, *outputs):
        feeds = {name: self.values[name] for name in self.ranges}
        return session_of(self.model(*outputs)).run(None, feeds)

    def grow(self, maker, x):
        """Returns the new tensor, or None."""
        sizes = len(self.nodes), len(self.initializers)
        try:
            y = maker(self, x)
            (value,) = self.evaluate(y)
        except Exception:  # onnxruntime's errors share no other base
            value = None
        if value is None or not 0 < value.size <= MOST_ELEMENTS or not np.all(abs(F32(value)) < 50):
            del self.nodes[sizes[0] :], self.initializers[sizes[1] :]
            return None
        self.values[y], self.shapes[y] = value, value.shape
        return y

    def options(self):
        return [
            it
            for name, (lo, hi) in self.ranges.items()
            for it in ("--input-range", f"{name}={lo}:{hi}")
        ]

    def samples(self):
        """Both ends of the ranges, a corner, and a point inside."""
        draws = [np.zeros, np.ones, lambda shape: self.rng.integers(0, 2, shape), self.rng.random]
        return [
            {
                name: np.asarray(lo + (hi - lo) * draw(self.shapes[name]), self.values[name].dtype)
                for name, (lo, hi) in self.ranges.items()
            }
            for draw in draws
        ]


def plain(g, x):
    return g.op(g.pick("Abs", "Neg", "Relu", "Identity", "Dropout", "Softsign", "HardSigmoid"), x)


def lookup(g, x):
    op = g.pick("Sigmoid", "Tanh", "Erf", "Atan", "Asinh", "Sin", "Cos", "Exp", "Sinh", "Cosh")
    return g.op(g.pick(op, op, op, "HardSwish" if g.opset >= 14 else op), x)


def partial_lookup(g, x):
    if g.number(0, 1):
        return g.op(g.pick("Asin", "Acos", "Atanh", "Tan"), g.op("Mul", g.op("Tanh", x), 0.7))
    return g.op(g.pick("Log", "Acosh"), g.op("Add", g.positive(x), 1.0))


def activation(g, x):
    op = g.pick(
        "LeakyRelu", "Elu", "Selu", "Celu", "ThresholdedRelu", "Softplus", "PRelu", "Shrink"
    )
    if op == "PRelu":
        return g.op(op, x, g.awkward(g.broadcastable(x)))
    options = {"alpha": g.pick(0.1, 0.5, 1.0, 1.3)} if op not in ("Softplus", "Shrink") else {}
    return g.op(op, x, **options)


def stepped(g, x):
    if g.number(0, 3):
        return g.op(g.pick("Floor", "Ceil", "Round", "Sign"), x)
    whole = g.op("Cast", x, to=g.pick(TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL))
    return g.op("Cast", whole, to=TensorProto.FLOAT)


def arithmetic(g, x):
    operands = [x, g.partner(x)][:: g.pick(1, 1, -1)]
    return g.op(g.pick("Add", "Sub", "Mul", "Mul", "Mul", "Max", "Min"), *operands)


def variadic(g, x):
    others = [g.partner(x) for _ in range(g.number(0, 2))]
    return g.op(g.pick("Sum", "Mean", "Max", "Min"), x, *others)


def clip(g, x):
    return g.op("Clip", x, g.pick(0.0, -0.7, ""), g.pick(6.0, 0.6, 1.0))


def quotient(g, x):
    below = g.pick(
        g.positive, lambda it: g.op("Sqrt", g.positive(it)), lambda _: g.pick(2.0, 3.0, 0.7)
    )(x)
    if isinstance(below, str) and not g.number(0, 2):
        return g.op("Reciprocal", below)
    return g.op("Div", g.pick(x, x, 1.0, 0.5) if isinstance(below, str) else x, below)


def power(g, x):
    if g.number(0, 1):
        return g.op("Pow", x, g.pick(1.0, 2.0, 2.0, 3.0, 4.0))
    return g.op("Pow", g.positive(x), g.pick(0.5, -0.5, 1.5, -1.0, -2.0, 0.0))


def choice(g, x):
    def comparison():
        op = g.pick("Less", "Greater", "LessOrEqual", "GreaterOrEqual", "Equal")
        return g.op(op, x, g.partner(x))

    mask = g.pick(
        comparison,
        comparison,
        lambda: g.op("Not", comparison()),
        lambda: g.op(g.pick("And", "Or", "Xor"), comparison(), comparison()),
        lambda: g.rng.random(g.broadcastable(x)) < 0.5,
    )()
    if isinstance(mask, str) and not g.number(0, 3):
        return g.pick(mask, g.op("Cast", mask, to=TensorProto.FLOAT))
    return g.op("Where", mask, *[x, g.partner(x)][:: g.pick(1, -1)])


def product(g, x):
    shape, width = g.shapes[x], g.number(1, 4)
    return g.pick(
        lambda: g.op("MatMul", x, g.weights(shape[-1], width)),
        lambda: g.op("MatMul", x, g.weights(shape[-1])),
        lambda: g.op("MatMul", g.weights(width, shape[-2]), x),
        lambda: g.op("MatMul", x, g.partner(x)),
        lambda: g.op(
            "MatMul",
            x,
            g.op("Transpose", x, perm=[*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]),
        ),
        lambda: g.op("Gemm", x, g.weights(width, shape[1]), g.awkward([width]), transB=1),
        lambda: g.op(
            "Gemm",
            x,
            g.weights(shape[0], width),
            g.weights(width),
            transA=1,
            alpha=g.pick(1.0, 0.5, 0.3),
            beta=g.pick(1.0, 0.7),
        ),
        lambda: g.op("Einsum", x, g.weights(shape[-1], width), equation="...i,ij->...j"),
    )()


def window(g, x, dilates=True):
    kernel = [g.number(1, min(it, 3)) for it in g.shapes[x][2:]]
    options = {"kernel_shape": kernel, "strides": [g.pick(1, 1, 2) for _ in kernel]}
    options["pads"] = [g.pick(0, g.number(0, it - 1)) for it in kernel * 2]
    if dilates and not g.number(0, 5):
        options["dilations"] = [
            g.number(1, 1 + (2 * k <= n)) for k, n in zip(kernel, g.shapes[x][2:], strict=True)
        ]
    if not g.number(0, 9):
        del options[g.pick("pads", "strides")]
    return options


def convolution(g, x):
    options, channels = window(g, x), g.shapes[x][1]
    groups = g.pick(1, 1, 1, channels)
    each = g.number(1, 3)
    bias = g.pick([], [g.weights(each * groups)], [np.full(each * groups, F32(0.3))])
    if g.number(0, 3):
        weights = g.weights(each * groups, channels // groups, *options["kernel_shape"])
        return g.op("Conv", x, weights, *bias, group=groups, **options)
    weights = g.weights(channels, each, *options["kernel_shape"])
    options["output_padding"] = [
        g.number(0, it - 1) for it in options.get("strides", [1] * (weights.ndim - 2))
    ]
    return g.op("ConvTranspose", x, weights, *bias, group=groups, **options)


def pool(g, x):
    return g.pick(
        lambda: g.op("MaxPool", x, ceil_mode=g.pick(0, 0, 0, 1), **window(g, x)),
        lambda: g.op(
            "AveragePool", x, count_include_pad=g.number(0, 1), **window(g, x, dilates=False)
        ),
        lambda: g.op(g.pick("GlobalAveragePool", "GlobalMaxPool"), x),
    )()


def reduction(g, x):
    op = g.pick("Sum", "Mean", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp", "LogSum")
    axes = sorted({g.axis(x) % len(g.shapes[x]) for _ in range(g.number(1, 2))})
    x = g.positive(x) if op == "LogSum" else g.op("Mul", x, x) if not g.number(0, 5) else x
    return g.reduce("Reduce" + op, x, axes, keepdims=g.pick(1, 1, 0))


def softmax(g, x):
    return g.op(g.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=g.axis(x))


def norm(g, x):
    def each(count):
        return g.weights(count), g.weights(count)

    shape = g.shapes[x]
    return g.pick(
        lambda: g.op(
            "BatchNormalization",
            x,
            *each(shape[1]),
            g.weights(shape[1]),
            abs(g.weights(shape[1])) + F32(0.5),
        ),
        lambda: g.op("LayerNormalization", x, *each(shape[-1])),
        lambda: g.op("InstanceNormalization", x, *each(shape[1])),
        lambda: g.op("LpNormalization", x, p=g.number(1, 2)),
    )()


def reshaping(g, x):
    shape, count = g.shapes[x], g.values[x].size
    parts = [it for it in range(1, count + 1) if count % it == 0]
    return g.pick(
        lambda: g.op(
            "Reshape",
            x,
            I64(
                g.pick(
                    [-1],
                    [g.pick(*parts), -1],
                    [1, g.pick(*parts), -1],
                    [1, g.pick(*parts), g.pick(*parts), -1],
                )
            ),
        ),
        lambda: g.op("Flatten", x, axis=g.axis(x)),
        lambda: g.op("Transpose", x, perm=g.rng.permutation(len(shape)).tolist()),
        lambda: g.op("Unsqueeze", x, I64([g.axis(x)])),
        lambda: g.op("Squeeze", x, I64([shape.index(1)])),
        lambda: g.op(
            "Expand",
            x,
            I64([g.number(1, 2) if it == 1 else it for it in (*[1] * g.number(0, 1), *shape)]),
        ),
    )()


def taking(g, x):
    axis = g.axis(x)
    shape, extent = g.shapes[x], g.shapes[x][axis]
    start = g.number(0, extent - 1)
    pads = I64([g.pick(0, 0, 1) for _ in shape * 2])
    halves = [f"half{next(g.numbers)}" for _ in range(2)]
    return g.pick(
        lambda: g.op(
            "Slice",
            x,
            I64([start]),
            I64([g.number(start + 1, extent)]),
            I64([axis]),
            I64([g.pick(1, 1, 1, 2)]),
        ),
        lambda: g.op("Slice", x, I64([-1]), I64([-extent - 1]), I64([axis]), I64([-1])),
        lambda: g.pick(
            *g.op("Split", x, I64([start, extent - start]), axis=axis, out=halves)[not start :]
        ),
        lambda: g.op(
            "Gather",
            x,
            g.rng.integers(g.pick(0, 0, -extent), extent, g.pick((), (1,), (3,), (2, 2))),
            axis=axis,
        ),
        lambda: g.op(
            "Pad",
            x,
            pads,
            *g.pick([], [], [0.3]),
            mode=g.pick("constant", "constant", "edge", "reflect"),
        ),
        lambda: g.op("Tile", x, I64([g.number(1, 2) for _ in shape])),
        lambda: g.op("Concat", x, g.pick(g.partner(x), g.awkward(shape)), axis=axis),
        lambda: g.op("Concat", g.op("Abs", x), x, axis=axis),
        lambda: g.op("Trilu", x, upper=g.number(0, 1)),
    )()


def resizing(g, x):
    scales = F32([1, 1, *(g.pick(1, 2, 1.5, 0.5) for _ in g.shapes[x][2:])])
    grid = g.pick("half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel")
    return g.op(
        "Resize",
        x,
        "",
        scales,
        mode=g.pick("nearest", "linear", "linear"),
        coordinate_transformation_mode=grid,
    )


def ranking(g, x):
    axis = g.axis(x)
    extent = g.shapes[x][axis]
    if not g.number(0, 3):
        names = [f"top{next(g.numbers)}" for _ in range(2)]
        return g.pick(
            *g.op(
                "TopK",
                x,
                I64([g.number(1, min(extent, 3))]),
                axis=axis,
                largest=g.number(0, 1),
                out=names,
            )
        )
    places = g.op(
        g.pick("ArgMax", "ArgMin"),
        x,
        axis=axis,
        keepdims=g.number(0, 1),
        select_last_index=g.pick(0, 0, 0, 1),
    )
    return g.pick(
        lambda: places,
        lambda: g.op(
            "Cast",
            g.op(g.pick("Add", "Mul", "Max"), places, I64(g.number(-1, 4))),
            to=TensorProto.FLOAT,
        ),
        lambda: g.op("OneHot", places, I64(extent), F32([0, g.pick(1, 0.3)]), axis=g.pick(-1, 0)),
        lambda: g.op("Gather", g.weights(extent, 2), places),
        lambda: g.op("Gather", x, g.op("Sub", places, I64(g.pick(0, 1))), axis=axis),
        lambda: g.op("GatherElements", x, places, axis=axis),
    )()


def scattering(g, x):
    shape = g.shapes[x]
    rows = g.rng.permutation(shape[0])[: g.number(1, shape[0])]
    mask = g.rng.random(shape) < 0.5
    found = g.op("Transpose", g.op("NonZero", mask), perm=[1, 0]) if mask.any() else None
    return g.pick(
        lambda: g.op("ScatterND", x, rows[:, None], g.op("Neg", g.op("Gather", x, rows))),
        lambda: g.op("ScatterND", x, found, g.weights(mask.sum())),
        lambda: g.op("GatherND", x, found),
        lambda: g.op(
            "ScatterElements",
            x,
            g.rng.integers(0, shape[0], (1, *shape[1:])),
            g.weights(1, *shape[1:]),
        ),
    )()


def recurrent(g, x):
    op, gates = g.pick(("LSTM", 4), ("GRU", 3), ("RNN", 1))
    direction = g.pick("forward", "forward", "forward", "reverse", "bidirectional")
    ways, hidden = 1 + (direction == "bidirectional"), g.number(1, 2)
    weights = (
        g.weights(ways, gates * hidden, g.shapes[x][2]),
        g.weights(ways, gates * hidden, hidden),
    )
    others = g.pick(
        [],
        [g.weights(ways, 2 * gates * hidden)],
        [g.weights(ways, 2 * gates * hidden), "", g.weights(ways, g.shapes[x][1], hidden)],
    )
    options = {"linear_before_reset": g.number(0, 1)} if op == "GRU" else {}
    names = [f"state{next(g.numbers)}" for _ in range(2)]
    return g.pick(
        *g.op(
            op, x, *weights, *others, hidden_size=hidden, direction=direction, out=names, **options
        )
    )


def scan(g, x):
    """The body reads a constant of its own, and one of the outer graph."""
    axis = g.axis(x) % len(g.shapes[x])
    shape = [it for k, it in enumerate(g.shapes[x]) if k != axis]
    body = Graph()
    body.numbers = g.numbers
    state, step = (body.input(f"{it}{next(g.numbers)}", F32, shape) for it in ("state", "step"))
    state = body.op(
        "Tanh", body.op("Add", body.op("Mul", state, g.constant(g.weights(*shape))), step)
    )
    outputs = [
        helper.make_tensor_value_info(it, TensorProto.FLOAT, shape)
        for it in (state, body.op("Div", state, 3.0))
    ]
    graph = helper.make_graph(body.nodes, "body", body.inputs, outputs, body.initializers)
    names = [f"scan{next(g.numbers)}" for _ in range(2)]
    options = {"scan_input_axes": [axis], "scan_output_axes": [g.pick(0, -1)]}
    options |= {f"scan_{it}_directions": [g.number(0, 1)] for it in ("input", "output")}
    return g.pick(
        *g.op("Scan", g.weights(*shape), x, body=graph, num_scan_inputs=1, out=names, **options)
    )


COMMON = [plain, lookup, arithmetic, arithmetic, product, convolution, reshaping, taking]
MAKERS = [
    *COMMON,
    *COMMON,
    partial_lookup,
    activation,
    stepped,
    variadic,
    clip,
    quotient,
    power,
    choice,
]
MAKERS += [pool, pool, reduction, softmax, norm, resizing, ranking, scattering, recurrent, scan]


def random_graph(seed, makers=MAKERS, length=None):
    """Returns the graph, and its model."""
    g = FloatGraph(seed)
    shape = g.pick(
        [1, 2, 4, 4], [1, 2, 3, 5], [2, 3, 4], [3, 1, 2], [3, 4], [1, 6], [5], [2, 1, 3, 3]
    )
    made = [g.ranged("x", shape, *g.pick((-1, 1), (-1, 1), (0, 2), (-3, 2)))]
    if not g.number(0, 5):
        made.append(g.ranged("z", shape, -1, 1))
    if not g.number(0, 9):
        g.ranged("tokens", [1, 3], 0, 4, I64)
        made.append(g.grow(lambda g, _: g.op("Gather", g.weights(5, 4), "tokens"), None))
    first, wanted = len(made), length or g.number(1, 6)
    for _ in range(100):
        floats = [it for it in made if g.values[it].dtype == F32]
        made += filter(None, [g.grow(g.pick(*makers), g.pick(*[floats[-1]] * 3, g.pick(*floats)))])
        if len(made) == first + wanted:
            break
    else:  # none of the makers takes this shape
        return random_graph(seed + 2**32, makers, length)
    outputs = dict.fromkeys([made[-1], g.pick(made[-1], made[-1], g.pick(*made[first:]))])
    if not g.number(0, 9):
        outputs |= dict.fromkeys(made[first - 1 :])
    return g, pruned(g.finished(*outputs))


def pruned(model):
    """Without the nodes that lead to no output."""
    needed, kept = {it.name for it in model.graph.output}, []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            kept.insert(0, node)
            needed.update(node.input)
    del model.graph.node[:]
    model.graph.node.extend(kept)
    return model
