"""Float models in fixed point."""

import json

import numpy as np
import onnx
import pytest
from exports import export, outputs_of
from graphs import Graph
from harness import refusal, report, run
from runtime import Runtime, compile_model
from schemes import SCHEMES, away, rescale
from scipy import special
from tracking import assert_tracks, ranges_option

F32 = np.float32
UNIT = ["--scale", 7, "--input-range", "-1:1"]


def weights(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(0, 0.5, shape).astype(F32)


def model_of(body, shape=(2, 6), opset=21):
    g = Graph(opset)
    outputs = body(g, g.input("x", F32, shape))
    return g.model(*([outputs] if isinstance(outputs, str) else outputs))


def feeds_of(shape, count=8):
    return [
        {"x": it} for it in np.random.default_rng(0).uniform(-1, 1, [count, *shape]).astype(F32)
    ]


def nodes_of(model, folder, *options):
    onnx.save(model, folder / "model.onnx")
    return {
        it["output"]: it
        for it in report("plan", folder / "model.onnx", "--nodes", *options)["nodes"]
    }


def integers(model, folder, x, *options, scale=7):
    """What the export gives, in steps."""
    _, exported = export(model, folder, *options)
    (y,) = outputs_of(exported, [{"x": F32(x)}])[0].values()
    return y.astype(float) * 2**scale


def gelu(g, x):
    return g.op(
        "Mul", g.op("Mul", x, 0.5), g.op("Add", g.op("Erf", g.op("Div", x, 2**0.5)), 1.0), out="y"
    )


def test_a_lookup_is_its_whole_subgraph_in_float64(tmp_path):
    compiled = compile_model(model_of(gelu), tmp_path, "--scale", 10, "--input-range", "-4:4")
    xs = np.arange(-4096, 4097)
    expected = away(xs / 2 * (special.erf(xs / 1024 / float(F32(2**0.5))) + 1))
    assert compiled.tensors() == [("y", "x")]
    np.testing.assert_array_equal(compiled.sites["y"].look_up(xs), expected)


def test_no_fuse_gives_a_table_for_each_op(tmp_path):
    model = model_of(lambda g, x: g.op("Tanh", g.op("Exp", x, out="e"), out="y"))
    assert compile_model(model, tmp_path, *UNIT).tensors() == [("y", "x")]
    assert compile_model(model, tmp_path, *UNIT, "--no-fuse").tensors() == [("e", "x"), ("y", "e")]


def test_channels_share_one_table(tmp_path):
    def body(g, x):
        x = g.op("Add", g.op("Mul", x, weights(6)), weights(6, seed=1))
        return g.op("Mul", g.op("Sigmoid", x), weights(6, seed=2))

    summary = compile_model(model_of(body), tmp_path, *UNIT).summary
    assert [it["kind"] for it in summary["sites"]] == ["rebase", "lookup", "rebase"]
    assert summary["tables"] == 1


def test_ends_of_a_range_round_away_and_lookups_only_if_asked(tmp_path):
    model = model_of(lambda g, x: g.op("Tanh", x, out="y"))
    options = ["--scale", 16, "--input-range", f"{-8 - 2**-17}:{2.5 / 2**16}"]
    (source,) = compile_model(model, tmp_path, *options).row("y")["inputs"]
    assert (source["lo"], source["hi"], source["index_bits"]) == (-(2**19) - 1, 3, 21)
    (source,) = compile_model(model, tmp_path, *options, "--keep-bits", 8).row("y")["inputs"]
    assert source["lsbs_removed"] == 13


@pytest.mark.parametrize("scheme", [*SCHEMES, "table"])
def test_a_layer_is_rebased_by_the_scheme_before_its_bias(scheme, tmp_path):
    w, b, x = weights(6, 5), weights(5), weights(400, 6).clip(-1, 1)
    model = model_of(lambda g, x: g.op("Gemm", x, w, b), (400, 6))
    sums = (away(x * 128.0) @ away(w * 128.0)).astype(int)
    expected = rescale(sums, 2**30, 37, scheme.replace("table", "away")) + away(b * 128.0)
    np.testing.assert_array_equal(integers(model, tmp_path, x, *UNIT, "--rebase", scheme), expected)


def test_a_constant_is_requantized_only_if_it_is_used_once(tmp_path):
    def body(g, x, uses):
        third, y = g.constant(F32([1 / 3] * 6)), g.op("Mul", x, x)
        for _ in range(uses):
            y = g.op("Add", y, third)
        return g.op("Abs", g.op("Neg", y))

    options, x = [*UNIT, "--rebase-multiplier", 2, "--no-fuse"], np.zeros((2, 6))
    once, twice = (model_of(lambda g, x, n=n: body(g, x, n)) for n in (1, 2))
    assert integers(once, tmp_path, x, *options, scale=14).max() == 5461
    assert integers(twice, tmp_path, x, *options, scale=14).max() == 2 * 43 * 128


def test_the_listing_gives_scales_ranges_and_rebases(tmp_path):
    def body(g, x):
        square = g.op("Mul", x, x, out="square")
        product = g.op("MatMul", g.op("Add", square, x, out="sum"), F32([[0.5]] * 6), out="product")
        return g.op("Mul", product, product, out="y")

    options = ["--scale", 3, "--param-scale", 4, "--rebase-multiplier", 2, "--input-range", "-1:1"]
    nodes = nodes_of(model_of(body), tmp_path, *options)
    assert {name: (it["scale"], it["range"], it["rebase"]) for name, it in nodes.items()} == {
        "x": (3, [-8, 8], None),
        "square": (6, [0, 64], None),
        "sum": (6, [-64, 128], None),
        "product": (8, [-768, 1536], {"from_scale": 10, "divisor": 4}),
        "y": (8, [0, 9216], {"from_scale": 16, "divisor": 256}),
    }
    assert [nodes["sum"][it] for it in ("op", "inputs", "shape")] == [
        "Add",
        ["square", "x"],
        [2, 6],
    ]
    assert "-768..1536" in run("plan", tmp_path / "model.onnx", "--nodes", *options).stdout


def test_rebases_in_a_row_are_one_division(tmp_path):
    model = model_of(lambda g, x: g.op("Div", g.op("Mul", x, x), 2.0, out="y"), [257])
    xs = np.arange(-128, 129)
    assert (away(xs**2 / 256) != away(away(xs**2 / 128) / 2)).any()
    np.testing.assert_array_equal(integers(model, tmp_path, xs / 128, *UNIT), away(xs**2 / 256))
    nodes = nodes_of(model, tmp_path, *UNIT)
    assert (nodes["y"]["scale"], nodes["y"]["rebase"]["divisor"]) == (7, 256)


def test_a_forty_bit_rebase_is_settled_and_a_limit_holds(tmp_path):
    model = model_of(lambda g, x: g.op("Mul", x, F32([1] * 6), out="y"))
    options = ["--scale", 7, "--input-range", f"{-(2**25)}:{2**25 - 2**-7}", "--rebase", "up"]
    summary = compile_model(model, tmp_path, *options).summary
    assert (summary["points"], summary["inexact"]) == (2**40 - 127, 2**32)
    assert summary["run"]["evaluated"] < 10000
    summary = compile_model(model, tmp_path, *options, "--limit-bits", 39, status=1).summary
    assert summary["overflows"] == 2**39 - 127


def spelt_softmax(g, x):
    weights = g.op("Exp", g.op("Sub", x, g.op("ReduceMax", x, np.int64([-1]))))
    return g.op("Div", weights, g.op("ReduceSum", weights, np.int64([-1])), out="y")


def spelt_norm(g, x):
    x = g.op("Sub", x, g.op("ReduceMean", x, np.int64([-1])))
    variance = g.op("ReduceMean", g.op("Pow", x, 2.0), np.int64([-1]))
    return g.op("Div", x, g.op("Sqrt", g.op("Add", variance, 1e-5)), out="y")


BOUNDED = {
    "softmax": (lambda g, x: g.op("Softmax", x, out="y"), [0, 128]),
    "softmax, spelt out": (spelt_softmax, [0, 128]),
    "norm": (lambda g, x: g.op("LayerNormalization", x, F32([1] * 16), out="y"), [-512, 512]),
    "norm, spelt out": (spelt_norm, [-512, 512]),
}


@pytest.mark.parametrize("name", BOUNDED)
def test_softmax_and_norms_are_bounded_whatever_their_input(name, tmp_path):
    model, options = (
        model_of(BOUNDED[name][0], [2, 16]),
        ["--scale", 7, "--input-range", "-500:500"],
    )
    assert nodes_of(model, tmp_path, *options)["y"]["range"] == BOUNDED[name][1]
    summary = compile_model(model, tmp_path, *options, "--fail-on-skipped").summary
    assert summary["undefined"] == 0


def causal(g, x, mask):
    return g.op("Softmax", g.op("Add", x, g.op("Trilu", np.full((6, 6), mask, F32), np.int64(1))))


def recurrent(kind, gates, *others, **attributes):
    def body(g, x):
        ways = 2 if attributes.get("direction") == "bidirectional" else 1
        parameters = [
            weights(ways, gates * 3, 4),
            weights(ways, gates * 3, 3),
            weights(ways, gates * 6),
        ]
        outputs = ["y", "h", "c"][: 3 if kind == "LSTM" else 2]
        return g.op(kind, x, *parameters, *others, out=outputs, hidden_size=3, **attributes)

    return body, (5, 2, 4)


def einsum(equation, shape, *others):
    """An operand with no shape is the input again."""

    def body(g, x):
        operands = [weights(*it) if it else x for it in others]
        return g.op("Einsum", x, *operands, equation=equation)

    return body, shape


def per_channel(count, seed):
    return abs(weights(count, seed=seed)) + F32(0.5)


IMAGE = (1, 4, 6, 6)
BODIES = {
    **{name: (body, (2, 16)) for name, (body, _) in BOUNDED.items()},
    "log softmax": (lambda g, x: g.op("LogSoftmax", x, axis=0), (6, 2)),
    "mask": (lambda g, x: causal(g, x, np.finfo(F32).min), (6, 6)),
    "infinite mask": (lambda g, x: causal(g, x, -np.inf), (6, 6)),
    "gemm": (
        lambda g, x: g.op(
            "Gemm", x, weights(3, 6), weights(3), transA=1, transB=1, alpha=0.7, beta=2.0
        ),
        (6, 2),
    ),
    "conv": (
        lambda g, x: g.op("Conv", x, weights(2, 2, 3, 3), weights(2), group=2, pads=[1] * 4),
        IMAGE,
    ),
    "deconv": (lambda g, x: g.op("ConvTranspose", x, weights(4, 2, 2, 2), strides=[2, 2]), IMAGE),
    "pools": (
        lambda g, x: g.op(
            "AveragePool", g.op("MaxPool", x, kernel_shape=[2, 2]), kernel_shape=[3, 3]
        ),
        IMAGE,
    ),
    "padded pool": (lambda g, x: g.op("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4), IMAGE),
    "ragged pool": (
        lambda g, x: g.op("AveragePool", x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
        IMAGE,
    ),
    "pad": (
        lambda g, x: g.op("GlobalAveragePool", g.op("Pad", x, np.int64([0, 0, 1, 1] * 2), 0.7)),
        IMAGE,
    ),
    "batch norm": (
        lambda g, x: g.op("BatchNormalization", x, *(per_channel(4, k) for k in range(4))),
        IMAGE,
    ),
    "instance norm": (
        lambda g, x: g.op("InstanceNormalization", x, per_channel(4, 0), weights(4)),
        IMAGE,
    ),
    "group norm": (
        lambda g, x: g.op("GroupNormalization", x, per_channel(4, 0), weights(4), num_groups=2),
        IMAGE,
    ),
    "l2 norm": (lambda g, x: g.op("LpNormalization", x), (2, 6)),
    "l1 norm": (lambda g, x: g.op("LpNormalization", x, p=1, axis=0), (6, 2)),
    "reductions": (
        lambda g, x: [
            g.op(f"Reduce{it}", x, np.int64([1])) for it in ("L1", "L2", "SumSquare", "LogSumExp")
        ],
        (2, 6),
    ),
    "powers": (lambda g, x: [g.op("Pow", x, it) for it in (2.0, 3.0, 5.0)], (2, 6)),
    "quotient": (
        lambda g, x: g.op("Div", g.op("MatMul", x, weights(6, 6)), g.op("Exp", x)),
        (2, 6),
    ),
    "choices": (
        lambda g, x: g.op(
            "Max",
            g.op("Mean", x, weights(6), g.op("Sin", x)),
            g.op("Where", weights(6) > 0, x, 0.3),
        ),
        (2, 6),
    ),
    "concat": (
        lambda g, x: g.op("Tanh", g.op("Concat", x, weights(2, 1), g.op("Mul", x, x), axis=1)),
        (2, 6),
    ),
    "pool, padded to the same size": (
        lambda g, x: g.op("AveragePool", x, kernel_shape=[4, 2], auto_pad="SAME_LOWER"),
        IMAGE,
    ),
    "pool that counts its padding": (
        lambda g, x: g.op(
            "AveragePool",
            x,
            kernel_shape=[3, 4],
            strides=[2, 3],
            pads=[1, 0, 1, 1],
            ceil_mode=1,
            count_include_pad=1,
        ),
        IMAGE,
    ),
    "dilated pool": (
        lambda g, x: g.op(
            "AveragePool", x, kernel_shape=[3, 3], dilations=[2, 1], pads=[2, 1, 1, 0]
        ),
        IMAGE,
    ),
    "keras projection": einsum("abc,cde->abde", (2, 3, 4), (4, 2, 5)),
    "keras scores": einsum("aecd, abcd -> acbe", (2, 3, 2, 4), None),
    "keras mixing": einsum("abcd,cde->abe", (2, 3, 2, 4), (2, 4, 5)),
    "einsum with no arrow": einsum("...ja,ba", (2, 3, 4, 5), (2, 5)),
    "einsum that broadcasts": einsum("...ij,...jk->...ki", (2, 3, 4, 5), (1, 3, 5, 2)),
    "einsum of three": einsum("ij,jk,il->kl", (3, 4), (4, 2), None),
    "einsum that sums one side": einsum("ijk,l->lj", (3, 4, 2), (5,)),
    "einsum to a number": einsum("ij,ij->", (3, 4), None),
    "rnn": recurrent("RNN", 1, direction="reverse"),
    "gru": recurrent("GRU", 3, direction="bidirectional"),
    "gru that resets late": recurrent("GRU", 3, "", weights(1, 2, 3), linear_before_reset=1),
    "lstm": recurrent("LSTM", 4, direction="bidirectional"),
    "lstm with state and peepholes": recurrent(
        "LSTM", 4, "", weights(1, 2, 3), weights(1, 2, 3, seed=1), weights(1, 9), clip=0.9
    ),
}


@pytest.mark.parametrize("name", BODIES)
def test_the_export_tracks_the_float_model(name, tmp_path):
    body, shape = BODIES[name]
    assert_tracks(model_of(body, shape), feeds_of(shape), tmp_path, "--input-range", "-1:1")


@pytest.mark.parametrize(
    ("shape", "mask", "attributes"),
    [
        ((2, 4, 5, 3), [], {"is_causal": 1}),
        ((2, 4, 5, 3), [np.eye(5) == 0], {"scale": 0.8}),
        ((1, 5, 12), [weights(5, 5)], {"q_num_heads": 4, "kv_num_heads": 2}),
        ((2, 4, 5, 3), [], {"softcap": 0.5}),
    ],
)
def test_attention_as_one_op(shape, mask, attributes, tmp_path):
    def body(g, x):
        width = 6 if len(shape) == 3 else 3
        keys, values = (g.op("MatMul", x, weights(shape[-1], width, seed=k)) for k in (0, 1))
        return g.op("Attention", x, keys, values, *mask, **attributes)

    assert_tracks(model_of(body, shape, 23), feeds_of(shape), tmp_path, "--input-range", "-1:1")


@pytest.mark.parametrize("equation", ["ii->i", "ijk->i", "ij->k", "i.j->i", "ij,jk", "", "->"])
def test_an_einsum_that_is_no_product_is_listed(equation, tmp_path):
    def body(g, x):
        return g.op("Tanh", g.op("Einsum", g.op("Sin", x), equation=equation, out="odd"))

    assert compile_model(model_of(body, (3, 3)), tmp_path, *UNIT).nodes("skipped")[0] == "odd"


def test_an_embedding_needs_no_range(tmp_path):
    g = Graph()
    words = g.op("Gather", weights(20, 6), g.input("x", np.int64, [4]))
    feeds = [{"x": np.arange(4) * 5 + k} for k in range(5)]
    assert_tracks(g.model(g.op("Tanh", g.op("MatMul", words, weights(6, 3)))), feeds, tmp_path)


def random_body(seed):
    rng = np.random.default_rng(seed)

    def body(g, x):
        made = [x]
        for k in range(7):
            a, b, c = made[-1], rng.choice(made), weights(4, 4, seed=seed + k)
            steps = [
                ("MatMul", a, c),
                ("MatMul", a, b),
                ("Mul", a, b),
                ("Mul", a, c[0]),
                ("Sub", a, b),
            ]
            steps += [
                ("Add", a, c),
                ("Max", a, b),
                ("Div", a, 3.0),
                ("Transpose", a),
                ("Softmax", a),
            ]
            steps += [(it, a) for it in ("Relu", "Tanh", "Abs", "Sin", "HardSwish")]
            made.append(g.op(*steps[rng.integers(len(steps))]))
        return [*made[1::2], g.op("Sigmoid", made[-1])]

    return body


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_stay_in_their_ranges_and_agree_by_every_method(seed, tmp_path):
    model, options = (
        model_of(random_body(seed), (4, 4)),
        ["--scale", 3, "--param-scale", 3 + seed % 2],
    )
    options += [
        "--input-range",
        "-1:1",
        "--rebase",
        SCHEMES[seed % 4],
        *["--no-fuse"] * (seed % 3 == 0),
    ]
    compiled, exported = export(model, tmp_path, *options, "--fail-on-skipped")
    proved = compiled.artifact.read_bytes()
    assert (
        compile_model(
            model, tmp_path, *options, "--fail-on-skipped", "--method", "enumerate"
        ).artifact.read_bytes()
        == proved
    )
    assert report(
        "verify", compiled.artifact, "--model", tmp_path / "model.onnx", ranks=2 * (seed == 1)
    )
    nodes, feeds = nodes_of(model, tmp_path, *options), feeds_of((4, 4), 20)
    for outputs in outputs_of(exported, feeds + [{"x": np.sign(it["x"])} for it in feeds]):
        for name, values in outputs.items():
            steps, (lo, hi) = values * 2.0 ** nodes[name]["scale"], nodes[name]["range"]
            assert (steps == np.rint(steps)).all() and lo <= steps.min() and steps.max() <= hi, name


def deep(g, x):
    for k in range(8):
        x = g.op("Relu", g.op("MatMul", x, weights(32, 32, seed=k) / 2))
    return x


def test_a_site_too_wide_is_skipped_until_ranges_narrow_it(tmp_path):
    model, feeds = model_of(deep, (1, 32)), feeds_of((1, 32))
    (skipped, *_) = compile_model(model, tmp_path, "--scale", 14, "--input-range", "-1:1").summary[
        "skipped"
    ]
    assert "--ranges" in skipped["reason"] and "--keep-bits" in skipped["reason"]
    assert_tracks(model, feeds, tmp_path, *ranges_option(model, feeds, tmp_path))


def test_a_measured_range_may_be_infinite(tmp_path):
    def body(g, x):
        return g.op("Softmax", g.op("Where", np.eye(6) > 0, -np.inf, x, out="Infinity"))

    model = model_of(body, (6, 6))
    masked = Runtime(model).run(feeds_of((6, 6))[0])["Infinity"]
    ranges = tmp_path / "ranges.json"
    ranges.write_text(json.dumps({"x": [-1, 1], "Infinity": [float(masked.min()), 0.5]}))
    assert nodes_of(model, tmp_path, "--scale", 7, "--ranges", ranges)["Infinity"]["range"] == [
        -(2**27),
        64,
    ]


def test_an_op_with_no_fixed_form_is_listed(tmp_path):
    model = model_of(lambda g, x: g.op("Tanh", g.op("Hardmax", g.op("Sin", x), out="odd")))
    assert compile_model(model, tmp_path, *UNIT).nodes("skipped")[0] == "odd"


def test_a_pole_in_the_domain_fails(tmp_path):
    model = model_of(lambda g, x: g.op("Log", x, out="y"))
    assert compile_model(model, tmp_path, *UNIT, status=1).summary["undefined"] == 129


@pytest.mark.parametrize(
    ("body", "options", "hint"),
    [
        (gelu, ["--scale", 7], "--input-range 'x="),
        (gelu, [], "--scale"),
        (gelu, ["--param-scale", 7], "--scale"),
        (gelu, ["--scale", 25], "0 to 24"),
        (gelu, [*UNIT, "--rebase", "nearest"], "away, up, floor, double"),
        (lambda g, x: g.quantize(g.op("Tanh", x), 0.1), UNIT, "quantized already"),
    ],
)
def test_what_cannot_be_lowered_says_why(body, options, hint, tmp_path):
    onnx.save(model_of(body), tmp_path / "model.onnx")
    assert hint in refusal("plan", tmp_path / "model.onnx", *options)
