"""Exact sites: which form each takes, and that it gives what NumPy and onnxruntime do."""

import json
import shutil

import h5py
import numpy as np
import onnx
import pytest
from graphs import Graph
from harness import ROOT, read_sites, refusal, report, run
from runtime import session
from sealing import verify_resealed

F32 = np.float32
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def quantized(values, step, dtype, zero=0):
    limits = np.iinfo(dtype)
    return np.clip(np.rint(F32(values) / F32(step)) + zero, limits.min, limits.max).astype(int)


# Each is the ops, and the same in float64 on float32 values.
ACTIVATIONS = {
    "none": (lambda g, x: x, lambda x: x),
    "relu": (lambda g, x: g.op("Relu", x), lambda x: np.maximum(x, 0)),
    "falling": (lambda g, x: g.op("Neg", x), lambda x: -x),
    "hardswish": (
        lambda g, x: g.op("HardSwish", x),
        lambda x: x * np.clip(x.astype(float) / 6 + 0.5, 0, 1),
    ),
}


def dense(path, activation="relu", dtype=np.int8, channels=12):
    """A layer of 21 bits with a scale for each channel, and its function of a cell and sums."""
    rng, g = np.random.default_rng(1), Graph()
    weights = rng.integers(-127, 128, (96, channels), dtype=np.int8)
    scales = F32(rng.uniform(1e-3, 4e-3, channels))
    step = F32(0.07 / (1 if dtype == np.int8 else 256))
    x = g.dequantize(g.input("x", np.int8, ["batch", 96]), 0.013)
    sums = g.op("MatMul", x, g.dequantize(weights, scales, axis=1))
    ops, function = ACTIVATIONS[activation]
    g.save(path, g.quantize(ops(g, sums), step, dtype(3), out="y"))

    def expected(cell, sums):
        scale = np.float64(F32(0.013)) * np.float64(scales)[cell]
        return quantized(function(F32(sums * scale)), step, dtype, 3)

    return weights.astype(int), expected


def join(path, op, scales=(0.00044, 0.00031, 0.0009), types=(np.uint16, np.int16), out=np.int16):
    g = Graph()
    a = g.dequantize(g.input("a", types[0], ["n"]), scales[0], types[0](100))
    b = g.dequantize(g.input("b", types[1], ["n"]), scales[1])
    return g.save(path, g.quantize(g.op(op, a, b), scales[2], out(0), out="y"))


def compiled(model, *options, status=0, **more):
    artifact = model.with_suffix(".h5")
    return report("compile", model, "-o", artifact, *options, status=status, **more), artifact


def exported(model):
    path = model.with_suffix(".tabled.onnx")
    done = run("export", model.with_suffix(".h5"), "--to", "onnx", "--model", model, "-o", path)
    assert done.returncode == 0, done.stderr
    return session(onnx.load(path))


def pairs(model, count=300_000):
    rng, feeds = np.random.default_rng(0), {}
    for it in onnx.load(model).graph.input:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(it.type.tensor_type.elem_type)
        lo, hi = np.iinfo(dtype).min, np.iinfo(dtype).max
        ends = [lo, hi, lo, hi] if feeds else [lo, lo, hi, hi]
        feeds[it.name] = np.append(rng.integers(lo, hi + 1, count), ends).astype(dtype)
    return feeds


def gaps_to_onnxruntime(model, feeds):
    expected = session(onnx.load(model)).run(None, feeds)[0].astype(int)
    return abs(exported(model).run(None, feeds)[0] - expected)


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_wide_layer_is_exact_on_every_input(activation, dtype, tmp_path):
    model = tmp_path / "m.onnx"
    weights, expected = dense(model, activation, dtype, channels=12 if dtype == np.int8 else 2)
    summary, artifact = compiled(model)
    (row,), site = summary["sites"], read_sites(artifact)["y"]
    assert summary["exact"] and row["exact"] and row["inputs"][0]["width"] > 20
    assert set(row["forms"]) <= {"affine", "thresholds"}
    assert sum(row["forms"].values()) == row["cells"]
    for cell, own in enumerate(site.cells):
        sums = np.arange(own["lo"][0], own["hi"][0] + 1)
        np.testing.assert_array_equal(site.look_up_in(cell, sums), expected(cell, sums))

    rng = np.random.default_rng(2)
    corners = np.where(weights.T > 0, 127, -128)
    x = np.concatenate([rng.integers(-128, 128, (3000, 96)), corners, -1 - corners])
    (got,) = exported(model).run(None, {"x": x.astype(np.int8)})
    np.testing.assert_array_equal(got, expected(np.arange(row["cells"]), x @ weights))


def test_a_linear_layer_is_mostly_affine_and_small(tmp_path):
    dense(tmp_path / "m.onnx", channels=200)
    (row,) = compiled(tmp_path / "m.onnx")[0]["sites"]
    assert row["forms"]["affine"] > 150 and row["forms"]["thresholds"] > 0
    assert row["form"] == "thresholds" and row["table_bytes"] < 200 * 100


@pytest.mark.parametrize("op", ["Add", "Sub"])
def test_a_sum_of_16_bit_tensors_is_onnxruntimes_to_the_bit(op, tmp_path):
    model = join(tmp_path / "m.onnx", op)
    summary = compiled(model)[0]
    assert (summary["sites"][0]["form"], summary["exact"]) == ("sum", True)
    assert (summary["points"], summary["run"]["evaluated"]) == (2**32, 0)
    assert not gaps_to_onnxruntime(model, pairs(model)).any()


def test_a_product_is_exact_where_its_scales_are_powers_of_two(tmp_path):
    model = join(tmp_path / "m.onnx", "Mul", (2.0**-9, 2.0**-12, 0.031))
    summary = compiled(model)[0]
    assert (summary["sites"][0]["form"], summary["exact"]) == ("product", True)
    assert not gaps_to_onnxruntime(model, pairs(model)).any()


def narrowed(**ends):
    return [f"--input-range={name}={lo}:{hi}" for name, (lo, hi) in ends.items()]


@pytest.mark.parametrize("op", ["Mul", "Div"])
def test_the_errors_of_any_other_product_are_counted(op, tmp_path):
    model = join(
        tmp_path / "m.onnx", op, (0.00044, 0.00031, step := 4e-5 if op == "Mul" else 0.001)
    )
    summary, artifact = compiled(model, *narrowed(a=(0, 8200), b=(600, 1100)))
    a, b = np.meshgrid(np.arange(8201), np.arange(600, 1101))
    function = np.multiply if op == "Mul" else np.divide
    expected = quantized(
        function(F32(a - 100) * F32(0.00044), F32(b) * F32(0.00031)), step, np.int16
    )
    errors = abs(read_sites(artifact)["y"].look_up(a, b) - expected)
    assert (summary["sites"][0]["form"], summary["exact"]) == ("product", False)
    assert summary["histogram"] == np.bincount(errors.flat).tolist() and errors.max() == 1
    assert errors.mean() < 0.01
    assert "largest error 1 step" in run("verify", artifact).stdout.splitlines()[-1]
    report("verify", artifact, "--max-error", 0, status=1)


def skip_connection(path, depth=8):
    """An accumulator that is added to an 8-bit tensor, with no quantizer between."""
    g, weights = Graph(), np.random.default_rng(3).integers(-127, 128, (depth, 2), dtype=np.int8)
    x = g.dequantize(g.input("x", np.int8, ["batch", depth]), 0.013)
    sums = g.op("MatMul", x, g.dequantize(weights, F32([0.002, 0.003]), axis=1))
    total = g.op("Add", sums, g.dequantize(g.input("z", np.int8, ["batch", 2]), 0.05))
    return g.save(path, g.quantize(g.op("Relu", total), 0.06, out="y"))


def test_an_accumulator_joins_a_tensor_within_one_step(tmp_path):
    model = skip_connection(tmp_path / "m.onnx")
    summary, artifact = compiled(model)
    assert summary["sites"][0]["form"] == "sum" and summary["max_error"] <= 1
    assert summary["inexact"] < summary["points"] / 10**4
    assert summary["run"]["evaluated"] < summary["points"] / 10
    proved = artifact.read_bytes()
    assert compiled(model, "--method", "enumerate")[1].read_bytes() == proved
    rng = np.random.default_rng(0)
    feeds = {
        it: rng.integers(-128, 128, (9000, n), dtype=np.int8) for it, n in [("x", 8), ("z", 2)]
    }
    gaps = gaps_to_onnxruntime(model, feeds)
    assert gaps.max() <= 1 and gaps.mean() < 1e-3


def test_a_form_lifts_the_limit_on_pairs_where_one_input_is_narrow(tmp_path):
    model = skip_connection(tmp_path / "m.onnx", depth=4000)
    summary = compiled(model)[0]
    assert summary["points"] > 2 * 2**32 and summary["max_error"] <= 1
    rng, widths = np.random.default_rng(0), {"x": 4000, "z": 2}
    feeds = {it: rng.integers(-128, 128, (2000, n), dtype=np.int8) for it, n in widths.items()}
    assert gaps_to_onnxruntime(model, feeds).max() <= 1
    assert "2^32 points" in refusal("plan", model, "--keep-bits", 8)


def test_cells_that_share_a_form_that_errs_are_swept_once(tmp_path):
    g, rng = Graph(), np.random.default_rng(0)
    x = g.dequantize(g.input("x", np.int8, [1, 2]), 0.011)
    a, b = (g.dequantize(rng.integers(8, 20, (2, 30), dtype=np.int8), it) for it in (0.013, 0.007))
    product = g.op("Mul", g.op("MatMul", x, a), g.op("Tanh", g.op("MatMul", x, b)))
    summary = compiled(g.save(tmp_path / "m.onnx", g.quantize(product, 0.001, out="y")))[0]
    (row,), cells = summary["sites"], read_sites(tmp_path / "m.h5")["y"].cells
    assert (row["form"], row["cells"], row["tables"]) == ("product", 30, 1)
    assert len(np.unique(cells["lo"], axis=0)) == len(np.unique(cells["hi"], axis=0)) == 1


def test_a_narrow_cell_stays_exact_beside_one_of_too_many_steps(tmp_path):
    g, weights = Graph(), np.zeros((1100, 3), np.int8)
    weights[:, 0], weights[0, 1], weights[:1050, 2] = 127, 9, 127
    x = g.dequantize(g.input("x", np.int8, [1, 1100]), 0.5)
    sums = g.op("Mul", g.op("MatMul", x, g.dequantize(weights, 0.5)), 0.77)
    y = g.op("Cast", g.op("Round", sums), to=onnx.TensorProto.INT32, out="y")
    summary, artifact = compiled(g.save(tmp_path / "m.onnx", y))
    assert (summary["max_error"], summary["escapes"], summary["tables"]) == (1, 0, 2)
    x = np.arange(-128 * 9, 127 * 9 + 1)
    got = read_sites(artifact)["y"].look_up_in(1, x)
    np.testing.assert_array_equal(got, np.rint(F32(x / 4) * F32(0.77)))


def test_a_proof_is_not_carried_over_to_another_cell(tmp_path):
    g = Graph()
    a, b = (
        g.dequantize(g.input(it, np.int16, [1, 2]), 2.0**-k)
        for it, k in zip("ab", (7, 9), strict=True)
    )
    y = g.quantize(g.op("Mul", g.op("Add", a, b), F32([1, 3])), 0.1, out="y")
    artifact = compiled(g.save(tmp_path / "m.onnx", y), *narrowed(a=(0, 300), b=(0, 300)))[1]
    with h5py.File(artifact, "r+") as file:
        cells = file["cells"][:]
        cells["table"] = 0
        file["cells"][:] = cells
    failures = json.loads(verify_resealed(artifact).stdout)["failures"]
    assert any("cell 1" in it and "its exact form gives" in it for it in failures)


def test_a_join_with_no_form_takes_a_table_or_fails(tmp_path):
    model = join(tmp_path / "m.onnx", "Max")
    summary = compiled(model, *narrowed(a=(0, 4000), b=(-30, 30)))[0]
    assert [it["index_bits"] for it in summary["sites"][0]["inputs"]] == [12, 6]
    assert (summary["sites"][0]["form"], summary["exact"]) == ("table", True)
    wide = narrowed(a=(0, 8000), b=(0, 4000))
    (failure,) = compiled(model, *wide, status=1)[0]["failures"]
    assert "no form is exact" in failure and "--max-error" in failure
    assert not compiled(model, *wide, "--max-error", 20)[0]["exact"]


def test_large_tables_give_way_to_smaller_forms(tmp_path):
    def form(channels):
        g = Graph()
        scales = np.linspace(0.001, 0.002, channels, dtype=F32)
        x = g.dequantize(g.input("x", np.int16, [1, channels]), scales, axis=1)
        summary = compiled(g.save(tmp_path / "m.onnx", g.quantize(g.op("Tanh", x), 0.01)))[0]
        return summary["sites"][0]["form"], summary["table_bytes"] > 10**5 * 9

    assert (form(15), form(16)) == (("table", True), ("thresholds", False))


def test_fixed_point_takes_thresholds_past_24_bits(tmp_path):
    g = Graph()
    model = g.save(tmp_path / "m.onnx", g.op("Sigmoid", g.input("x", F32, [2]), out="y"))
    summary, artifact = compiled(model, "--scale", 7, "--input-range", "-1e7:1e7")
    (site,), x = read_sites(artifact).values(), np.arange(-3000, 3000)
    assert summary["sites"][0]["form"] == "thresholds"
    np.testing.assert_array_equal(site.look_up(x), np.floor(128 / (1 + np.exp(-x / 128)) + 0.5))
    closing = run("verify", artifact).stdout.splitlines()[-1]
    assert "not the original model" in closing and "python -m tluforge evaluate" in closing


def one_scale(path, function):
    """Channels with one function, and domains of -32385..32385, 0..32385 and 0..255."""
    g, weights = Graph(), np.int8([[-127, 0, 0], [127, 127, 1]])
    x = g.dequantize(g.input("x", np.uint8, [1, 2]), 0.01)
    sums = g.op("MatMul", x, g.dequantize(weights, 0.01))
    return g.save(path, g.quantize(function(g, sums), 0.05, out="y"))


def test_cells_with_one_function_share_a_form(tmp_path):
    summary, artifact = compiled(
        one_scale(tmp_path / "m.onnx", lambda g, x: x), "--form=thresholds"
    )
    assert (summary["sites"][0]["cells"], summary["tables"], summary["exact"]) == (3, 1, True)
    assert read_sites(artifact)["y"].cells["window"][:, :2].tolist() == [[-32385, 32385]] * 3


def test_an_undefined_input_takes_a_value_that_its_cell_declares(tmp_path):
    def with_a_hole(g, x):
        return g.op("Add", g.op("Sqrt", g.op("Sub", g.op("Mul", x, x), 1.0)), x)

    model = one_scale(tmp_path / "m.onnx", with_a_hole)
    summary = compiled(model, "--form", "thresholds", status=1)[0]
    assert summary["undefined"] == pytest.approx(19999 + 10000 + 256, abs=3)
    assert summary["escapes"] == 0
    assert compiled(model, "--form", "thresholds", "--allow-undefined")[0]["exact"]


@pytest.mark.parametrize(
    "option",
    ["--keep-bits=16", "--rounding=exact", "--clamp", "--entries=point", "--max-index-bits=16",
     "--no-overflow-protection"],
)  # fmt: skip
def test_only_an_option_about_rounded_tables_rounds(option, tmp_path):
    model, sites = tmp_path / "m.onnx", tmp_path / "sites.yaml"
    dense(model, channels=2)
    exact = report("plan", model, "--no-clamp", "--no-fuse", "--write-sites", sites)["settings"]
    assert (exact["keep_bits"], exact["max_error"], exact["fail_on_skipped"]) == (None, 1, True)
    assert report("plan", model, "--sites", sites)["sites"][0]["form"] == "thresholds"
    summary = report("plan", model, option)
    assert (summary["sites"][0]["form"], summary["settings"]["max_error"]) == ("table", None)
    assert "give one of them" in refusal("plan", model, option, "--form", "thresholds")
    key, _, value = option[2:].partition("=")
    sites.write_text(f"y: {{{key.removeprefix('no-')}: {value or 'no-' not in key}}}")
    assert report("plan", model, "--sites", sites)["sites"][0]["form"] == "table"


def test_a_target_carries_a_tolerance(tmp_path):
    model = tmp_path / "m.onnx"
    dense(model, channels=2)
    (row,) = compiled(model, "--target", "concrete")[0]["sites"]
    span = row["output"]["hi"] - row["output"]["lo"] + 1
    assert row["max_error"] <= row["settings"]["max_error"] == span // 32
    (failure,) = compiled(model, "--target", "concrete", "--keep-bits", 3, status=1)[0]["failures"]
    assert f"above the tolerance of {span // 32}" in failure

    assert 3 < row["settings"]["keep_bits"] < 7
    compiled(model, "--target", "concrete", "--keep-bits", 3, "--max-error", 99)
    compiled(model, "--target", "finn", "--keep-bits", 8, status=1)
    assert compiled(model, "--target", "finn")[0]["sites"][0]["forms"] == {"thresholds": 2}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A site of each form, few enough points for MPFR, and few enough words to try each."""
    g = Graph()
    x = g.dequantize(g.input("x", np.int32, [1]), 0.001)
    a, b = (g.dequantize(g.input(it, np.int16, [1]), 2.0**-7) for it in "ab")
    c = g.dequantize("b", 2.0**-9)
    outputs = [
        g.quantize(g.op("Relu", x), 8.3003, out="affine"),
        g.quantize(g.op("Mul", x, x), 400.0, out="thresholds"),
        g.quantize(g.op("Add", a, c), 0.7, out="sum"),
        g.quantize(g.op("Mul", a, b), 0.7, out="product"),
    ]
    model = g.save(tmp_path_factory.mktemp("small") / "m.onnx", *outputs)
    options = narrowed(x=(-40000, 40000), a=(500, 620), b=(200, 300))
    summary, artifact = compiled(model, *options)
    assert {it["name"] for it in summary["sites"] if it["form"] == it["name"]} == set(outputs)
    return model, options, artifact


@pytest.mark.parametrize(("method", "ranks"), [("enumerate", None), ("reference", 2), ("prove", 3)])
def test_every_method_and_rank_count_writes_the_same_bytes(small, method, ranks, tmp_path):
    model, options, artifact = small
    report("compile", model, "-o", tmp_path / "o.h5", *options, "--method", method, ranks=ranks)
    assert (tmp_path / "o.h5").read_bytes() == artifact.read_bytes()
    report("verify", artifact, "--model", model, "--method", method, ranks=ranks)


def test_enumerating_a_form_is_shared_out_and_resumes(tmp_path):
    model = join(tmp_path / "m.onnx", "Add")
    options = narrowed(a=(0, 2000), b=(-9000, 9000))
    proved = compiled(model, *options)[1].read_bytes()
    options += ["--method", "enumerate", "--state", tmp_path / "state"]
    summary, artifact = compiled(model, *options, ranks=2)
    assert summary["run"]["dealing"]["units"] > 2 and artifact.read_bytes() == proved
    (spool,) = [it for it in (tmp_path / "state").iterdir() if it.name == "spool"]
    spool.write_bytes(spool.read_bytes()[:-300])
    summary, artifact = compiled(model, *options)
    assert 0 < summary["run"]["resumed"] < summary["points"] and artifact.read_bytes() == proved


def test_inspect_gives_numbers_that_compute_the_site(small):
    def apply(form, *xs):
        if form["form"] == "affine":
            y = (form["multiplier"] * np.clip(xs[0], *form["clamp"]) + form["offset"]) >> form[
                "shift"
            ]
            return np.clip(y, form["lo"], form["hi"])
        if form["form"] == "thresholds":
            return np.array(form["values"])[np.searchsorted(form["thresholds"], xs[0], "right")]
        a, b = map(apply, form["terms"], xs)
        return apply(form["outer"], a + b if form["form"] == "sum" else a * b)

    x, a, b = np.arange(-40000, 40000, 7), np.arange(500, 600), np.arange(200, 300)
    real = F32(x) * F32(0.001)
    for name, inputs, expected in [
        ("affine", [x], quantized(np.maximum(real, 0), 8.3003, np.int8)),
        ("thresholds", [x], quantized(real * real, 400, np.int8)),
        ("sum", [a, b], quantized(a / 2**7 + b / 2**9, 0.7, np.int8)),
        ("product", [a, b], quantized(a * b / 2**14, 0.7, np.int8)),
    ]:
        command = ["inspect", small[2], "--site", name]
        np.testing.assert_array_equal(apply(report(*command, "--cell", 0), *inputs), expected)
        assert f"form: {name}, in 1 cell" in run(*command).stdout
        assert "form: " in run(*command, "--cell", 0).stdout


def test_diff_and_report_know_forms(small, tmp_path):
    model, options, artifact = small
    copy = shutil.copy(artifact, tmp_path / "copy.h5")
    assert report("diff", artifact, copy)["change"] == "same"
    with h5py.File(copy, "r+") as file:
        file["forms"][4] += 1
    assert "the form of cell 0 differs, first in word 4" in run("diff", artifact, copy).stdout
    assert "changed after it was written" in refusal("report", copy, "-o", tmp_path / "r.html")
    report("compile", model, "-o", copy, *options, "--keep-bits", 16)
    reasons = report("diff", artifact, copy, status=1)["sites"][0]["reasons"]
    assert "its form was affine and is table" in reasons
    assert run("report", artifact, "-o", tmp_path / "r.html").returncode == 0
    data = (tmp_path / "r.html").read_text().split('<script id="data"')[1].split(">", 1)[1]
    for site in json.JSONDecoder().raw_decode(data)[0]["document"]["sites"]:
        view = next(it for it in site["plot"].values() if isinstance(it, dict))
        assert view["got"] == view["expected"] and None not in view["got"]


def values_of(artifact):
    sites = read_sites(artifact)
    grids = [np.arange(-40000, 40001)], np.meshgrid(np.arange(500, 621), np.arange(200, 301))
    return [it.look_up(*grids[len(it.inputs) - 1]).tolist() for it in sites.values()]


def flips_of_forms(artifact):
    """A low and a high bit of each word."""
    with h5py.File(artifact) as file:
        return [
            (at, 1 << bit)
            for at, word in enumerate(file["forms"][:])
            for bit in {0, abs(int(word)).bit_length() * 3 // 4}
        ]


def test_every_fault_in_a_forms_words_is_caught(small, tmp_path):
    """The digest shows any change. One that changes a value is also found on its merits."""
    (_, _, artifact), copy = small, tmp_path / "copy.h5"
    right, on_merits = values_of(artifact), 0
    faults = flips_of_forms(artifact)
    for at, flip in faults:
        with h5py.File(shutil.copy(artifact, copy), "r+") as file:
            file["forms"][at] ^= flip
        done = verify_resealed(copy, env=ONE_THREAD)
        assert done.returncode in (1, 2), (at, flip)
        if done.returncode == 2:
            assert "is damaged" in done.stderr
        elif values_of(copy) != right:
            assert any("its exact form gives" in it for it in json.loads(done.stdout)["failures"])
            on_merits += 1
    assert on_merits > len(faults) / 3
    assert f"| forms | {len(faults)} |" in (ROOT / "docs" / "soundness.md").read_text()


def test_an_estimate_is_not_misled_by_where_a_domain_starts(tmp_path):
    g = Graph()
    x = g.op("Cast", g.input("x", np.int64, [1]), to=onnx.TensorProto.DOUBLE)
    y = g.op("Clip", g.op("Sin", g.op("Min", x, np.float64(3e5))), np.float64(-1), np.float64(1))
    y = g.op("Cast", g.op("Mul", y, np.float64(99)), to=onnx.TensorProto.INT8)
    model = g.save(tmp_path / "m.onnx", y)
    for options in [], ["--keep-bits", 16]:
        options += ["--input-range", f"0:{2**48}"]
        estimate = report("plan", model, *options)["estimate"]["evaluations"]
        evaluated = compiled(model, *options)[0]["run"]["evaluated"]
        assert evaluated / 10 < estimate < evaluated * 10
