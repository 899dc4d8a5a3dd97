"""Softmax and the norms between quantizers stay within their proved bounds."""

import itertools
import os

import numpy as np
import onnx
import pytest
from exports import outputs_of
from graphs import Graph
from harness import report, run
from normalizers import KINDS, Case, Compiled, hard_rows, search
from running import check_run, run_net
from scipy.special import softmax

LOWEST = float(np.finfo(np.float32).min)
MS = {"domain": "com.microsoft"}

# A bound that no input comes near would let these tests pass with a slack that is far too small.
NEAR = 1 / 16


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("length", "lo", "hi"), [(2, -128, 127), (3, -20, 19), (5, 0, 8)])
def test_every_short_row_is_within_the_bound(kind, length, lo, hi, tmp_path):
    options = "--input-range", f"{lo}:{hi}", "--dim", "rows=1000"  # so many rows run at once
    compiled = Compiled(Case(kind, length, scale=0.07), tmp_path, *options)
    rows = np.array(list(itertools.product(range(lo, hi + 1), repeat=length)))
    assert NEAR < compiled.errors(rows).max() <= 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options",
    [
        {"length": 400, "epsilon": 1e-12},
        {"length": 768, "dtype": np.int16, "scale": 3e-4, "out_dtype": np.int16},
    ],
    ids=["8 bits", "16 bits"],
)
def test_a_search_of_long_rows_stays_within_the_bound(kind, options, tmp_path):
    compiled = Compiled(Case(kind, **options), tmp_path)
    assert NEAR < search(compiled, np.random.default_rng(0)) <= 1


@pytest.mark.parametrize("length", [50, 255, 1000, 4000])
def test_a_softmax_whose_weights_all_round_the_same_way_is_within_the_bound(length, tmp_path):
    compiled = Compiled(Case("Softmax", length, scale=0.1), tmp_path)
    rows = np.repeat(np.arange(-128, 128)[:, None], length, 1)
    rows[:, 0] = 127
    assert NEAR < compiled.errors(rows).max() <= 1


@pytest.mark.parametrize("seed", range(int(os.environ.get("TLUFORGE_SEEDS", 16))))
def test_random_normalizers_are_within_their_bounds_and_equal_their_exports(seed, tmp_path):
    rng = np.random.default_rng(seed)
    dtype = [np.int8, np.uint8, np.int16, np.int32][rng.integers(4)]
    case = Case(
        KINDS[seed % 4],
        int(2 ** rng.uniform(0, 9)),
        dtype,
        scale=float(2 ** rng.uniform(-3, 7) / np.iinfo(dtype).max),
        zero=int(rng.integers(100)) * (dtype != np.int32),
        epsilon=float(10 ** rng.uniform(-12, 0)),
        style=[None, 0, 1, 2, 3][rng.integers(5)],
        seed=seed,
    )
    compiled, rows = Compiled(case, tmp_path), hard_rows(case, rng, 300)
    assert compiled.errors(rows).max() <= 1
    check_run(compiled.artifact, compiled.model, [{"x": rows[:40].astype(dtype)}])


def against_runtime(g, y, tmp_path, feeds, *options, scale=0.04, zero=np.int8(0)):  # noqa: B008
    """Quantizes `y`, and holds the net to its export and to within a step of onnxruntime."""
    g.quantize(y, scale, zero, out="y")
    model, artifact = g.save(tmp_path / "m.onnx", "y"), tmp_path / "m.h5"
    summary = report("compile", model, "-o", artifact, *options)
    assert not summary["skipped"] and summary["max_error"] <= 1
    found = check_run(artifact, model, feeds)["y"]
    gaps = abs(np.int64(found) - [it["y"] for it in outputs_of(g.model("y"), feeds)])
    assert gaps.max() <= 1 and gaps.mean() < 0.03
    return summary


def activations(g, shape, names="x", scale=0.05):
    """Dequantized inputs, and feeds for them."""
    rng = np.random.default_rng(0)
    feeds = [{it: np.int8(rng.integers(-128, 128, shape)) for it in names} for _ in range(6)]
    scales = scale * rng.uniform(0.8, 1, len(names))
    tensors = [
        g.dequantize(g.input(it, np.int8, shape), float(s))
        for it, s in zip(names, scales, strict=True)
    ]
    return *tensors, feeds


def floats(*shape, seed=1):
    return np.float32(np.random.default_rng(seed).normal(0.5, 0.5, shape))


FUSED = {
    "softmax on axis 1": lambda g, x, _: g.op("Softmax", x, axis=1),
    "softmax of a quotient": lambda g, x, _: g.op("Softmax", g.op("Div", x, -1.7)),
    "softmax of a sum": lambda g, x, z: g.op("Softmax", g.op("Add", x, z)),
    "softmax after a tanh": lambda g, x, _: g.op("Softmax", g.op("Mul", g.op("Tanh", x), 5.0)),
    "norm of two axes": lambda g, x, _: g.op("LayerNormalization", x, floats(6, 48), axis=1),
    "norm of a sum": lambda g, x, z: g.op("LayerNormalization", g.op("Add", x, z), floats(48)),
    "norm and gelu": lambda g, x, _: g.op("Gelu", g.op("LayerNormalization", x, floats(48))),
    "instance": lambda g, x, _: g.op("InstanceNormalization", x, floats(6), floats(6, seed=2)),
    "simplified": lambda g, x, _: g.op("SimplifiedLayerNormalization", x, floats(48), epsilon=1e-3),
    "skip": lambda g, x, z: g.op(
        "SkipLayerNormalization", x, z, *(floats(48, seed=k) for k in range(3)), **MS
    ),
    "skip simplified": lambda g, x, z: g.op(
        "SkipSimplifiedLayerNormalization", x, z, floats(48), floats(48, seed=2), **MS
    ),
}


@pytest.mark.parametrize("name", FUSED)
def test_each_form_follows_onnxruntime(name, tmp_path):
    g = Graph()
    x, z, feeds = activations(g, [2, 6, 48], "xz")
    step = 1 / 127 if "softmax" in name else 0.04
    against_runtime(g, FUSED[name](g, x, z), tmp_path, feeds, scale=step)


def test_the_sum_of_a_skip_norm_can_be_read(tmp_path):
    g = Graph()
    x, z, feeds = activations(g, [2, 6, 48], "xz")
    g.op("SkipLayerNormalization", x, z, floats(48), out=["normal", "", "", "sum"], **MS)
    both = g.op("Concat", "normal", "sum", axis=1)
    against_runtime(g, both, tmp_path, feeds, scale=0.08)


def test_softmax_before_opset_13_spans_the_later_axes(tmp_path):
    g = Graph(11)
    x, feeds = activations(g, [2, 3, 4])
    against_runtime(g, g.op("Softmax", x), tmp_path, feeds, scale=1 / 127)


def test_qlinear_softmax_is_within_a_step(tmp_path):
    g = Graph(13)
    x = g.input("x", np.int8, [500, 12])
    g.op(
        "QLinearSoftmax",
        x,
        0.05,
        np.int8(7),
        1 / 256,
        np.int8(-128),
        axis=-1,
        opset=13,
        out="y",
        **MS,
    )
    model = g.save(tmp_path / "m.onnx", "y")
    assert report("compile", model, "-o", tmp_path / "m.h5")["max_error"] == 1
    x = np.random.default_rng(0).integers(-128, 128, (500, 12), np.int8)
    real = np.minimum(softmax(x * 0.05, -1) * 256 - 128, 127)
    assert abs(run_net(tmp_path / "m.h5", model, {"x": x})["y"] - real).max() < 0.6


CAUSAL = np.tri(20, dtype=bool)


def padding(g, depth):
    mask = g.op("Unsqueeze", g.input("mask", np.int64, [2, 20]), np.int64([1]))
    return g.op("Mul", g.op("Sub", 1.0, g.op("Cast", mask, to=1)), depth)


def truths(g):
    mask = g.op("Unsqueeze", g.input("mask", np.int64, [2, 20]), np.int64([1]))
    return g.op("Cast", mask, to=onnx.TensorProto.BOOL)


def causal(depth, bias=0):
    return np.float32(np.where(CAUSAL, bias, depth))


MASKS = {
    "causal infinity": lambda g, x: g.op("Add", x, causal(-np.inf)),
    "causal with a bias": lambda g, x: g.op("Add", causal(-1e9, floats(20, 20)), x),
    "causal fill": lambda g, x: g.op("Where", CAUSAL, x, -1e4),
    "inverted fill": lambda g, x: g.op("Where", ~CAUSAL, LOWEST, x),
    "padding lowest": lambda g, x: g.op("Add", x, padding(g, LOWEST)),
    "padding 1e9": lambda g, x: g.op("Add", x, padding(g, -1e9)),
    "padding 1e4": lambda g, x: g.op("Add", x, padding(g, -1e4)),
    "padding fill": lambda g, x: g.op("Where", truths(g), x, -1e9),
    "both in turn": lambda g, x: g.op("Add", g.op("Where", CAUSAL, x, LOWEST), padding(g, LOWEST)),
    "both summed": lambda g, x: g.op("Add", x, g.op("Add", causal(-1e9), padding(g, -1e9))),
    "both chosen": lambda g, x: g.op(
        "Add", x, g.op("Where", g.op("And", CAUSAL, truths(g)), 0.0, LOWEST)
    ),
    "quantized": lambda g, x: g.dequantize(
        g.quantize(g.op("Add", x, g.dequantize(g.quantize(padding(g, LOWEST), 1.0), 1.0)), 0.4), 0.4
    ),
    "quantized causal": lambda g, x: g.dequantize(
        g.quantize(g.op("Add", x, causal(-np.inf)), 0.4), 0.4
    ),
}


@pytest.mark.parametrize("name", MASKS)
def test_masks_follow_onnxruntime_even_where_they_hide_a_whole_row(name, tmp_path):
    g, rng = Graph(), np.random.default_rng(0)
    x, feeds = activations(g, [2, 20, 20], scale=0.4)
    y = g.op("Softmax", MASKS[name](g, x))
    for number, feed in enumerate(feeds * (len(g.inputs) - 1)):
        feed["mask"] = np.int64(rng.random((2, 20)) < number / 5)
    summary = against_runtime(g, y, tmp_path, feeds, scale=1 / 255, zero=np.uint8(0))
    assert all(site["cells"] == 1 for site in summary["sites"])
    assert any("attention mask" in it for it in summary["assumptions"]) == ("mask" in feeds[0])


def test_a_mask_that_is_not_0_or_1_stops_the_run_and_the_export(tmp_path):
    g = Graph()
    x, feeds = activations(g, [2, 20, 20])
    g.quantize(g.op("Softmax", g.op("Add", x, padding(g, -1e9))), 0.01, out="y")
    model, artifact = g.save(tmp_path / "m.onnx", "y"), tmp_path / "m.h5"
    report("compile", model, "-o", artifact)
    feed = feeds[0] | {"mask": np.full((2, 20), 2)}
    np.savez(tmp_path / "in.npz", **feed)
    done = run(
        "run", artifact, "--model", model, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "o.npz"
    )
    assert done.returncode == 2 and "'mask'" in done.stderr and "between 0 and 1" in done.stderr
    run("export", artifact, "--to", "onnx", "--model", model, "-o", tmp_path / "e.onnx")
    with pytest.raises(Exception, match="mask must stay within"):
        outputs_of(onnx.load(tmp_path / "e.onnx"), [feed])


def test_token_ids_that_make_a_mask_are_not_taken_for_one(tmp_path):
    g = Graph()
    ids = g.input("ids", np.int64, [1, 4])
    x = g.op("Gather", g.dequantize(np.int8(np.arange(40).reshape(10, 4)), 0.1), ids)
    g.quantize(
        g.op("Softmax", g.op("Where", g.op("Equal", ids, np.int64(0)), -1e9, x)), 0.01, out="y"
    )
    model = g.save(tmp_path / "m.onnx", "y")
    summary = report("plan", model, status=1)
    assert not summary["assumptions"] and "nothing bounds 'ids'" in summary["skipped"][0]["reason"]
    assert not report("plan", model, "--input-range", "0:9")["skipped"]


REFUSED = {
    "epsilon": lambda g, x: g.op("LayerNormalization", x, floats(20), epsilon=0.0),
    "only at run time": lambda g, x: g.op("LayerNormalization", x, x),
    "'stride'": lambda g, x: g.op("Softmax", x, stride=2),
    "stash_type": lambda g, x: g.op("LayerNormalization", x, floats(20), stash_type=16),
    "undefined": lambda g, x: g.op("Softmax", g.op("Where", truths(g), x, -np.inf)),
    "several kinds": lambda g, x: g.op(
        "Softmax", g.op("Add", g.op("Where", CAUSAL, x, -1e4), padding(g, LOWEST))
    ),
    "need not hide": lambda g, x: g.op("Softmax", g.op("Add", g.op("Mul", x, 1e3), causal(-1e4))),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_has_no_bound_is_skipped_with_the_reason(reason, tmp_path):
    g = Graph()
    x, _ = activations(g, [2, 20, 20])
    y = g.dequantize(g.quantize(g.op("Relu", x), 0.05), 0.05)
    g.quantize(REFUSED[reason](g, y), 0.01, out="y")
    (skipped,) = report("plan", g.save(tmp_path / "m.onnx", "y"), status=1)["skipped"]
    assert reason in skipped["reason"]


def test_the_bound_counts_in_the_verdict(tmp_path):
    onnx.save(Case("Softmax", 10).model(), tmp_path / "m.onnx")
    summary = report(
        "compile", tmp_path / "m.onnx", "-o", tmp_path / "m.h5", "--max-error", 0, status=1
    )
    assert summary["max_error"] == 1 and not summary["exact"]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_variance_that_is_quantized_to_0_gives_what_onnxruntime_does(dtype, tmp_path):
    g, rng, axes = Graph(), np.random.default_rng(0), np.int64([-1])
    x = g.dequantize(g.input("x", np.int8, [300, 24]), 1 / 16)  # so that float32 has exact means
    c = g.op("Sub", x, g.op("ReduceMean", x, axes))
    grid = 0.06, dtype(np.iinfo(dtype).min)
    variance = g.dequantize(g.quantize(g.op("ReduceMean", g.op("Pow", c, 2.0), axes), *grid), *grid)
    variance = g.dequantize(g.quantize(g.op("Add", variance, 1e-12), *grid), *grid)
    rows = rng.integers(-1, 2, (300, 24)) * rng.integers(0, 60, (300, 1))
    rows[:100] = np.tile([-2, 0, 2], 8)  # the variance is 0, and so are some of the dividends
    y = g.op("Div", c, g.op("Sqrt", variance))
    summary = against_runtime(g, y, tmp_path, [{"x": np.int8(rows)}], zero=dtype(100))
    assert "divides 0" in summary["assumptions"][0]
