"""Whole transformers: bounds that do not grow with depth, positions, caches and 4-bit weights."""

import os
import subprocess

import ml_dtypes
import numpy as np
import onnx
import pytest
import tluforge
from decoders import MS, Decoder, packed
from exports import outputs_of
from graphs import Graph
from harness import BINARY, read_sites, refusal, report, run
from normalizers import Case, hard_rows
from running import check_run, run_arguments, run_net

STYLES = ["spelt", "standard", "contrib"]


def compiled(model, folder, *options):
    onnx.save(model, folder / "m.onnx")
    summary = report("compile", folder / "m.onnx", "-o", folder / "m.h5", *options)
    assert not summary["skipped"] and summary["max_error"] <= 1
    assert all(
        it["basis"] == "proved" for site in summary["sites"] for it in site["inputs"]
    ) or any("range" in str(it) for it in options)
    return summary, folder / "m.h5", folder / "m.onnx"


def domain_of(summary, name):
    (source,) = next(it for it in summary["sites"] if it["name"] == name)["inputs"]
    return source["lo"], source["hi"]


def first_feed(g, rng):
    empty = np.zeros((1, g.GROUPS, 0, g.HEAD), np.float32)
    feed = {
        "ids": rng.integers(g.WORDS, size=(1, g.fresh)),
        "mask": np.ones((1, g.fresh), np.int64),
    }
    return feed | {f"past_{it}": empty for it in g.caches}


@pytest.mark.parametrize("style", STYLES)
def test_a_decoder_reads_a_prompt_and_then_its_own_cache(style, tmp_path):
    rng, cache = np.random.default_rng(0), {}
    for fresh, past in (20, 0), (1, 20), (3, 21):
        g = Decoder(style, fresh, past)
        model = g.whole(2)
        _, artifact, path = compiled(model, tmp_path, "--scale", 12, "--dim", f"past={past}")
        feed = first_feed(g, rng) | cache | {"mask": np.ones((1, past + fresh), np.int64)}
        found = check_run(artifact, path, [feed])
        for name, expected in outputs_of(model, [feed])[0].items():
            np.testing.assert_allclose(found[name][0], expected, atol=0.02)
        cache = {f"past_{it}": found[it][0] for it in g.caches}


@pytest.mark.parametrize(
    ("style", "name", "value"), [("spelt", "past_key0", 1e3), ("contrib", "mask", 0)]
)
def test_a_foreign_cache_or_a_padded_one_stops_the_run(style, name, value, tmp_path):
    g = Decoder(style, 1, 4)
    summary, artifact, path = compiled(g.whole(1), tmp_path, "--scale", 12, "--dim", "past=4")
    assert any("cache of keys" in it for it in summary["assumptions"])
    feed = {f"past_{it}": np.zeros((1, g.GROUPS, 4, g.HEAD), np.float32) for it in g.caches}
    feed |= {"ids": np.int64([[3]]), "mask": np.ones((1, 5), np.int64)}
    feed[name].flat[0] = value
    done = run(*run_arguments(artifact, path, feed))
    assert done.returncode == 2 and "assumed to lie between" in done.stderr


def test_only_an_axis_after_the_first_can_be_empty(tmp_path):
    onnx.save(Case("Softmax", 4).model(), tmp_path / "m.onnx")
    done = run("plan", tmp_path / "m.onnx", "--dim", "rows=0")
    assert done.returncode == 2 and "--dim 'rows=0'" in done.stderr


def test_domains_do_not_grow_with_depth(tmp_path):
    onnx.save(Decoder("spelt", 32).whole(24), tmp_path / "m.onnx")
    summary = report("plan", tmp_path / "m.onnx", "--scale", 12, "--dim", "past=0")
    widths = [it["inputs"][0]["width"] for it in summary["sites"] if it["kind"] == "rebase"]
    assert max(widths[len(widths) // 2 :]) <= max(widths[: len(widths) // 12]) + 1
    assert (
        max(it["cells"] for it in summary["sites"]) == 128
    )  # and no site has one for each position


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("kind", ["standard", "standard part", "contrib", "contrib offset"])
def test_rotary_embeddings_follow_onnxruntime(kind, interleaved, tmp_path):
    g, rng = Graph(23), np.random.default_rng(0)
    x, part = g.input("x", np.float32, [2, 5, 32]), 4 if "part" in kind else 8
    angles = rng.uniform(0, 6, (30, part // 2))
    tables = np.float32(np.cos(angles)), np.float32(np.sin(angles))
    positions = rng.integers(20, size=1 if "offset" in kind else (2, 5))
    inputs = (*tables, "p") if "standard" in kind else ("p", *tables)
    options = {"num_heads": 4, "rotary_embedding_dim": part} if "standard" in kind else MS
    g.input("p", np.int64, positions.shape)
    g.op("RotaryEmbedding", x, *inputs, interleaved=interleaved, out="y", **options)
    ranges = "--input-range", "x=-1:1", "--input-range", "p=0:20"
    _, artifact, path = compiled(g.model("y"), tmp_path, "--scale", 12, *ranges)
    feed = {"x": np.float32(rng.uniform(-1, 1, (2, 5, 32))), "p": positions}
    expected = outputs_of(g.model("y"), [feed])[0]["y"]
    np.testing.assert_allclose(check_run(artifact, path, [feed])["y"][0], expected, atol=1e-3)


@pytest.mark.parametrize("kind", ["LayerNormalization", "RMSNormalization"])
@pytest.mark.parametrize("step", [0.1, 0.02], ids=["whole", "saturating"])
@pytest.mark.parametrize("flips", [0, 1])
def test_a_projection_of_a_norm_is_bounded_by_its_length(kind, step, flips, tmp_path):
    g, rng, case = Graph(23), np.random.default_rng(0), Case(kind, 256)
    x = g.dequantize(g.input("x", np.int8, ["rows", 256]), case.scale, np.int8(case.zero))
    h = g.dequantize(g.quantize(case.apply(g, x), step, np.int8(9), out="h"), step, np.int8(9))
    w = rng.integers(-127, 128, (256, 12))
    weights = g.dequantize(np.int8(w.T if flips else w), 0.01)
    g.quantize(g.op("Gemm", h, weights, transB=flips), 1.0, out="y")
    summary, artifact, path = compiled(g.model("y"), tmp_path)
    radius = 16 * np.linalg.norm(case.gain[:, None] * w, axis=0) / step
    promised = radius + abs(case.bias @ w) / step + abs(w).sum(0)
    site = read_sites(artifact)["y"]
    assert (np.maximum(-site.per_cell("lo", 0), site.per_cell("hi", 0)) <= promised).all()
    # The rows that point along each column's weights come nearest to the bound.
    along = (case.gain[:, None] * w).T
    rows = np.rint(120 * along / abs(along).max(1, keepdims=True))
    rows = np.int8(np.concatenate([rows + 3, 3 - rows, hard_rows(case, rng, 200)]))
    found = run_net(artifact, path, {"x": rows}, "--probes", "--tensor", "h")
    sums = (np.int64(found["h"]) - 9) @ w
    np.testing.assert_array_equal(found[f"tluforge/site{len(summary['sites']) - 1}/input0"], sums)
    assert (abs(sums).max(0) > 0.7 * radius).all()


@pytest.mark.parametrize("length", [7, 400])
def test_attention_is_bounded_by_the_sum_of_its_rounded_shares(length, tmp_path):
    g, rng = Graph(), np.random.default_rng(0)
    x = g.dequantize(g.input("x", np.int8, ["rows", length]), 0.05)
    grid = 1 / 256, np.uint8(0)
    shares = g.dequantize(g.quantize(g.op("Softmax", x), *grid, out="shares"), *grid)
    values = g.dequantize(g.input("v", np.int8, [length, 2]), 0.1)
    g.quantize(g.op("MatMul", shares, values), 0.2, out="y")
    summary, artifact, path = compiled(g.model("y"), tmp_path)
    assert 127 * 256 < domain_of(summary, "y")[1] < 127 * (258 + 0.55 * length)
    rows = np.int8(np.concatenate([np.zeros((1, length)), hard_rows(Case("", length), rng, 300)]))
    feed = {"x": rows, "v": np.tile(np.int8([127, -128]), (length, 1))}
    found = run_net(artifact, path, feed, "--probes", "--tensor", "shares")
    assert found["shares"][0].sum() == length * round(256 / length)
    sums = np.int64(found["shares"]) @ feed["v"]
    np.testing.assert_array_equal(found[f"tluforge/site{len(summary['sites']) - 1}/input0"], sums)


def embedded(g, x, table, kind):
    if kind == "class token":
        x = g.op("Concat", table[None, :1], g.op("Slice", x, *np.int64([[1], [99], [1]])), axis=1)
        x = g.dequantize(g.quantize(x, 0.03), 0.03)
    if kind in ("float", "rotary"):
        return g.op("Add" if kind == "float" else "Mul", x, table)
    return g.op("Add", x, g.dequantize(np.int8(table * 25), 0.04))


@pytest.mark.parametrize("kind", ["quantized", "float", "rotary", "class token", "accumulator"])
def test_a_constant_for_each_position_makes_no_cell_for_each_element(kind, tmp_path):
    g, rng = Graph(), np.random.default_rng(0)
    x = g.dequantize(g.input("x", np.int8, [1, 40, 16]), 0.02)
    x = g.op("MatMul", x, g.dequantize(np.int8(rng.integers(-127, 128, (16, 24))), 0.002))
    x = x if kind == "accumulator" else g.dequantize(g.quantize(x, 0.06), 0.06)
    g.quantize(embedded(g, x, np.float32(rng.normal(0, 1, (40, 24))), kind), 0.07, out="y")
    summary, artifact, path = compiled(g.model("y"), tmp_path)
    assert max(it["cells"] for it in summary["sites"]) <= 24 and summary["table_bytes"] < 1e5
    assert summary["exact"] == (kind in ("quantized", "class token"))
    feeds = [{"x": rng.integers(-128, 128, (1, 40, 16), np.int8)} for _ in range(4)]
    expected = [it["y"] for it in outputs_of(g.model("y"), feeds)]
    gaps = abs(np.int64(check_run(artifact, path, feeds)["y"]) - expected)
    assert gaps.max() <= 1 and gaps.mean() < 0.02


def n_bits(g, x, rng, rows, columns):
    bits, block = int(rng.choice([2, 4, 8])), int(rng.choice([16, 32, 64]))
    shape = columns, -(-rows // block)
    codes = packed(rng.integers(0, 2**bits, (*shape, block)), bits)
    scales = np.float32(rng.normal(0, 2.0**-bits, shape))
    zeros = [
        "",
        packed(rng.integers(0, 2**bits, shape), bits),
        np.float32(rng.uniform(0, 4, shape)),
    ]
    bias = ["", np.float32(rng.normal(0, 1, columns))][rng.integers(2)]
    options = {"K": rows, "N": columns, "bits": bits, "block_size": block}
    zeros = zeros[rng.integers(3 if bits == 4 else 2)]
    return g.op("MatMulNBits", x, codes, scales, zeros, "", bias, **options, **MS)


def blocks(rng, shape, axis, block, dtype):
    levels, counts = ml_dtypes.iinfo(dtype), list(shape)
    counts[axis] = -(-shape[axis] // block)
    codes, zeros = (rng.integers(levels.min, levels.max + 1, it) for it in (shape, counts))
    scales = np.float32(rng.uniform(0.2, 1, counts) * 2.0**-levels.bits)
    return codes.astype(dtype), scales, zeros.astype(dtype)


def dequantized(g, x, rng, rows, columns):
    flips, axis, block = (int(rng.choice(it)) for it in ([0, 1], [0, 1], [3, 8]))
    dtype = [ml_dtypes.int4, ml_dtypes.uint4, np.int8][rng.integers(3)]
    parts = blocks(rng, (columns, rows) if flips else (rows, columns), axis, block, dtype)
    weights = g.op("DequantizeLinear", *parts[: rng.integers(2, 4)], axis=axis, block_size=block)
    if rng.integers(2):
        return g.op("MatMul", x, g.op("Transpose", weights) if flips else weights)
    return g.op("Gemm", x, weights, np.float32(rng.normal(0, 1, columns)), transB=flips)


@pytest.mark.parametrize("product", [n_bits, dequantized])
@pytest.mark.parametrize("seed", range(int(os.environ.get("TLUFORGE_SEEDS", 8))))
def test_blocks_of_weights_follow_onnxruntime(product, seed, tmp_path):
    rng, is_fixed = np.random.default_rng(seed), seed % 2
    g, (rows, columns) = Graph(), rng.integers(9, 130, 2).tolist()
    x = g.input("x", np.float32 if is_fixed else np.int8, ["batch", rows])
    y = product(g, x if is_fixed else g.dequantize(x, 1 / 128), rng, rows, columns)
    g.op("Identity", y, out="y") if is_fixed else g.quantize(y, 0.05, out="y")
    options = ["--scale", 16, "--input-range", "-1:1"] * is_fixed + ["--with-weights"]
    _, artifact, path = compiled(g.model("y"), tmp_path, *options)
    x = rng.integers(-128, 128, (9, rows), np.int8)
    feed = {"x": np.float32(x / 128) if is_fixed else x}
    found = check_run(artifact, path, [feed])["y"][0]
    gaps = abs(np.float64(found) - outputs_of(g.model("y"), [feed])[0]["y"])
    assert gaps.max() <= (1e-3 if is_fixed else 1) and gaps.mean() < 0.02
    np.testing.assert_array_equal(run_net(artifact, None, feed)["y"], found)


@pytest.mark.parametrize("has_zeros", [0, 1])
@pytest.mark.parametrize("kind", ["int4", "uint4", "int4 down", "packed", "bytes"])
def test_blocks_of_embeddings_follow_onnxruntime(kind, has_zeros, tmp_path):
    g, rng, axis = Graph(), np.random.default_rng(0), int("down" not in kind)
    dtype = {"uint4": ml_dtypes.uint4, "packed": ml_dtypes.uint4, "bytes": np.uint8}
    codes, scales, zeros = blocks(rng, (40, 64), axis, 16, dtype.get(kind, ml_dtypes.int4))
    if kind == "packed":
        codes, zeros = packed(np.int64(codes), 4), packed(np.int64(zeros), 4)
    options = {"block_size": 16, "quantize_axis": axis, "bits": 8 if kind == "bytes" else 4}
    ids = g.input("ids", np.int64, [2, 7])
    g.op("GatherBlockQuantized", codes, ids, scales, *[zeros] * has_zeros, out="y", **options, **MS)
    _, artifact, path = compiled(g.model("y"), tmp_path, "--scale", 12)
    feed = {"ids": rng.integers(-40, 40, (2, 7))}
    expected = np.float64(outputs_of(g.model("y"), [feed])[0]["y"]) * 4096
    rounded = np.trunc(expected + np.copysign(0.5, expected)) / 4096
    np.testing.assert_array_equal(check_run(artifact, path, [feed])["y"][0], rounded)


@pytest.mark.parametrize(("input", "shape"), [(1, (8, 2, 15)), (2, (8, 3)), (3, (8, 2))])
def test_blocks_that_do_not_fit_are_refused(input, shape, tmp_path):
    g = Graph()
    inputs = [g.input("x", np.float32, [1, 64]), np.zeros((8, 2, 16), np.uint8)]
    inputs += [np.ones((8, 2), np.float32), np.zeros((8, 1), np.uint8)]
    inputs[input] = np.ones(shape, inputs[input].dtype)
    g.op("MatMulNBits", *inputs, K=64, N=8, block_size=32, out="y", name="dense", **MS)
    done = run("plan", g.save(tmp_path / "m.onnx", "y"), "--scale", 8, "--input-range", "-1:1")
    assert done.returncode == 2 and "'dense'" in done.stderr and "do not fit" in done.stderr


@pytest.mark.skipif("fsanitize" in os.environ.get("CFLAGS", ""), reason="ASan has its own memory")
@pytest.mark.parametrize("op", ["MatMulNBits", "DequantizeLinear"])
def test_blocks_are_not_unpacked(op, tmp_path):
    """The 64 million weights would take 128 MB at 16 bits, and 64 MB even as bytes."""
    g, size = Graph(), 8192
    x, scales = g.input("x", np.float32, [1, size]), np.full((size, size // 256), 0.01, np.float32)
    if op == "MatMulNBits":
        codes = np.full((size, size // 256, 128), 0x4B, np.uint8)
        g.op(op, x, codes, scales, K=size, N=size, block_size=256, out="y", **MS)
    else:
        codes = onnx.helper.make_tensor("w", onnx.TensorProto.INT4, [size] * 2, b"K" * 2**25, True)
        g.initializers.append(codes)
        g.op("Gemm", x, g.op(op, "w", scales, axis=1, block_size=256), transB=1, out="y")
    onnx.save(g.model("y"), tmp_path / "m.onnx", save_as_external_data=True)
    arguments = (
        "compile",
        tmp_path / "m.onnx",
        "-o",
        tmp_path / "m.h5",
        "--scale=12",
        "--input-range=-1:1",
    )
    subprocess.run(["prlimit", f"--data={96 << 20}", BINARY, *arguments], check=True)


@pytest.mark.parametrize("style", STYLES)
def test_a_norm_after_a_skipped_node_is_exported_in_floats(style, tmp_path):
    g, path, artifact = Decoder(style, 1), tmp_path / "m.onnx", tmp_path / "m.h5"
    x = g.op("Tanh", g.input("x", np.float32, [3, g.WIDTH]))
    g.op("Identity", g.norm(g.op("CumSum", x, np.int64(1))), out="y")
    options = "--scale", 12, "--input-range", "-1:1", "--allow-skipped"
    assert len(report("compile", g.save(path, "y"), "-o", artifact, *options)["skipped"]) == 2
    done = run("export", artifact, "--to", "onnx", "--model", path, "-o", tmp_path / "e.onnx")
    assert done.returncode == 0, done.stderr
    feed = {"x": np.float32(g.rng.uniform(-1, 1, (3, g.WIDTH)))}
    models = onnx.load(tmp_path / "e.onnx"), g.model("y")
    np.testing.assert_allclose(*(outputs_of(it, [feed])[0]["y"] for it in models), atol=0.01)


def test_the_files_that_tluforge_writes_for_a_subnet_can_be_given_back(tmp_path, monkeypatch):
    monkeypatch.setenv("TLUFORGE", str(BINARY))
    case, sites, ranges = Case("LayerNormalization", 16), tmp_path / "s.yaml", tmp_path / "r.json"
    summary, artifact, path = compiled(case.model(), tmp_path, "--write-sites", sites)
    assert report("compile", path, "-o", artifact, "--sites", sites)["digest"] == summary["digest"]
    np.savez(tmp_path / "x.npz", x=np.int8(hard_rows(case, np.random.default_rng(0), 20)))
    samples = tluforge.load_samples(tmp_path / "x.npz", path)
    tluforge.calibrate(path, samples, artifact=artifact).write(ranges)
    assert not report("plan", path, "--ranges", ranges)["skipped"]
    sites.write_text(f"{summary['sites'][0]['name']}: {{keep-bits: 4}}")
    assert "must stay exact" in refusal("plan", path, "--sites", sites)
