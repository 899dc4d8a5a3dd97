"""`witness` finds inputs that reach extremes, break ranges and make failures come true."""

import json
import shutil

import h5py
import numpy as np
import onnx
import pytest
from exports import export, outputs_of
from graphs import Graph
from harness import ROOT, refusal, report, run
from running import run_net
from sealing import seal_of
from tflite_files import save
from tflite_models import keyword_spotter
from witnesses import break_sampled_ranges, check_figures, confirm_broken, measure, saved, search

DIGITS = ROOT / "examples/digits/digits.onnx"
F32 = np.float32


def compiled(model, folder, *options, status=0):
    path = folder / "m.onnx"
    onnx.save(model, path)
    report("compile", path, "-o", folder / "m.h5", "--with-weights", *options, status=status)
    return folder / "m.h5"


def ranges_file(folder, ranges):
    (folder / "ranges.json").write_text(json.dumps(ranges))
    return folder / "ranges.json"


def images(count):
    return np.random.default_rng(0).uniform(0, 1, (count, 1, 1, 8, 8)).astype(F32) ** 3


@pytest.fixture
def digits(tmp_path):
    return compiled(onnx.load(DIGITS), tmp_path)


def test_sampled_ranges_break_in_onnxruntime_too(tmp_path):
    path = shutil.copy(DIGITS, tmp_path / "m.onnx")
    feeds = [{"image": it} for it in images(100)]
    broken, layers = break_sampled_ranges(onnx.load(DIGITS), path, feeds)
    assert broken == layers > 2


def test_a_range_may_name_any_tensor_that_compile_would_narrow(digits, tmp_path):
    model = onnx.load(DIGITS)
    names = [
        it.output[0]
        for it in model.graph.node
        if it.input[0] not in {c.name for c in model.graph.initializer}
    ]
    ranges = measure(model, ["image", *names], [{"image": it} for it in images(3) / 2])
    found = search(digits, "--model", DIGITS, "--ranges", ranges_file(tmp_path, ranges), status=1)
    confirm_broken(model, digits, found)
    kinds = {it.output[0]: it.op_type for it in model.graph.node}
    assert {kinds[it["tensor"]] for it in found["broken"]} >= {
        "Conv",
        "QuantizeLinear",
        "DequantizeLinear",
    }
    assert {kinds[it["tensor"]] for it in found["ranges"] if it["status"] == "not searched"} >= {
        "Relu"
    }
    for row in found["broken"]:
        image, (lo, hi) = saved(digits, row["file"])["image"], ranges["image"]
        assert lo <= image.min() and image.max() <= hi
        assert row["reached"] == pytest.approx(
            measure(model, [row["tensor"]], [{"image": image}])[row["tensor"]], rel=0.1, abs=0.1
        )


def test_a_range_that_ends_where_a_quantizer_does_holds(tmp_path):
    g = Graph()
    q = g.quantize(g.op("Relu", g.dequantize(g.input("x", np.int8, [4]), 1.0)), 0.1)
    g.op("Neg", g.dequantize(q, 0.1, out="y"), out="z")
    artifact = compiled(g.model("z"), tmp_path)
    top = float(F32(127) * F32(0.1))
    for hi, status in (top, "holds"), (12.7, "holds"), (12.69, "broken"):
        file = ranges_file(tmp_path, {"y": [0, hi]})
        found = search(
            artifact,
            "--model",
            tmp_path / "m.onnx",
            "--ranges",
            file,
            status=int(status == "broken"),
        )
        assert found["ranges"][0]["status"] == status


def test_an_artifact_that_assumes_ranges_has_them_attacked(tmp_path):
    model = onnx.load(DIGITS)
    names = [it.output[0] for it in model.graph.node if it.op_type == "Conv"]
    file = ranges_file(tmp_path, measure(model, names, [{"image": it} for it in images(20)]))
    artifact = compiled(model, tmp_path, "--ranges", file)
    found = search(artifact, status=1)
    assert [it["tensor"] for it in found["broken"]] == names
    for row in found["broken"]:
        np.savez(tmp_path / "in.npz", **saved(artifact, row["file"]))
        outside = report(
            "run", artifact, "--inputs", tmp_path / "in.npz", "-o", tmp_path / "o.npz", status=1
        )
        assert row["tensor"] in [it["tensor"] for it in outside["outside"]]


def test_the_result_depends_only_on_the_seed(tmp_path):
    artifact = compiled(onnx.load(DIGITS), tmp_path, "--keep-bits", 6)
    np.savez(tmp_path / "start.npz", image=images(5))
    options = "--start", tmp_path / "start.npz", "--budget", 150

    def result(*more, status=0, **how):
        found = search(artifact, *options, *more, status=status, **how)
        return found, {it: saved(artifact, it)["image"].tobytes() for it in found["files"]}

    first = result(env={"OMP_NUM_THREADS": "1"})
    assert result(ranks=3, env={"OMP_NUM_THREADS": "2"}) == first
    plain = {"TLUFORGE_ISA": "scalar", "ONEDNN_MAX_CPU_ISA": "SSE41", "OMP_NUM_THREADS": "3"}
    assert result("--model", DIGITS, env=plain) == first
    assert result("--seed", 1)[1] != first[1]
    assert result("--disagree", status=1, ranks=2) == result("--disagree", status=1)


@pytest.mark.parametrize("radius", [0, 0.03])
def test_it_starts_from_samples_and_stays_near_them(digits, tmp_path, radius):
    samples = images(6)
    np.savez(tmp_path / "start.npz", image=samples)
    found = search(digits, "--start", tmp_path / "start.npz", "--radius", radius)
    check_figures(digits, found)
    probed = run_net(digits, None, {"image": samples}, "--probes")["tluforge/site1/input0"]
    row = found["witnesses"][1]
    assert row["sampled"] == [probed.min(), probed.max()]
    assert (np.ptp(row["reached"]) > np.ptp(row["sampled"])) == (radius > 0)
    for name in found["files"]:
        gaps = abs(np.float64(samples) - saved(digits, name)["image"])
        assert gaps.reshape(6, -1).max(1).min() <= radius


def embedding():
    g, rng = Graph(), np.random.default_rng(0)
    table, weights = rng.integers(-99, 99, (300, 8), np.int8), rng.integers(-9, 9, (48, 1), np.int8)
    rows = g.op("Gather", g.dequantize(table, 0.1), g.input("ids", np.int64, [1, 6]))
    sums = g.op(
        "MatMul",
        g.op("Flatten", g.dequantize(g.quantize(rows, 0.1), 0.1)),
        g.dequantize(weights, 0.1),
    )
    g.quantize(sums, 1.0, out="y")
    gains = np.int64(table) @ weights.reshape(6, 8).T
    return g.model("y"), [gains.min(0).sum(), gains.max(0).sum()]


@pytest.mark.parametrize("one_hot", [False, True])
def test_tokens_are_substituted(tmp_path, one_hot):
    model, best = embedding()
    if one_hot:
        onnx.save(model, tmp_path / "m.onnx")
        edit = "--gather-to-matmul", tmp_path / "pre.onnx"
        assert run("edit", tmp_path / "m.onnx", "-o", tmp_path / "m.onnx", *edit).returncode == 0
        model = onnx.load(tmp_path / "m.onnx")
    artifact = compiled(model, tmp_path)
    found = search(artifact, "--budget", 80)
    check_figures(artifact, found)
    assert found["witnesses"][-1]["reached"] == best


def test_a_radius_counts_the_tokens_that_change(tmp_path):
    artifact, ids = compiled(embedding()[0], tmp_path), np.arange(6)[None]
    np.savez(tmp_path / "start.npz", ids=ids)
    found = search(artifact, "--start", tmp_path / "start.npz", "--radius", 2)
    assert max(np.count_nonzero(saved(artifact, it)["ids"] != ids) for it in found["files"]) == 2


def test_state_keeps_its_initial_value(tmp_path):
    model, artifact = save(tmp_path / "m.tflite", keyword_spotter()), tmp_path / "m.h5"
    report("compile", model, "-o", artifact, "--with-weights")
    found = search(artifact)
    check_figures(artifact, found)
    assert {name for it in found["files"] for name in saved(artifact, it)} == {"x"}


def two_layers(g, second, scale=0.5):
    """Two hidden units that are never both large, which their intervals do not show."""
    x = g.dequantize(g.input("x", np.int8, [1, 4]), 1.0)
    first = np.int8([[1, -1], [2, -2], [-1, 1], [3, -3]])
    hidden = g.op("Relu", g.op("MatMul", x, g.dequantize(first, 1.0)))
    hidden = g.dequantize(g.quantize(hidden, 8.0, np.uint8(0)), 1.0)
    return g.op("MatMul", hidden, g.dequantize(np.int8(second), scale), out="sums")


def sums_of(g, artifact, row):
    return outputs_of(g.model("sums"), [saved(artifact, row["file"])])[0]["sums"].item()


@pytest.mark.parametrize(("weight", "status"), [(12, "confirmed"), (6, "not reached")])
def test_an_overflow_is_confirmed_or_still_fails(tmp_path, weight, status):
    g = Graph()
    g.quantize(two_layers(g, [[weight], [weight]], 1.0), 9.0, out="y")
    artifact = compiled(g.model("y"), tmp_path, "--limit-bits", 11, status=1)
    found = search(artifact, "--site", "y", status=1)
    (row,) = found["failures"]
    assert (found["verdict"], row["node"], row["status"]) == ("fail", "y", status)
    assert row["reached"] == sums_of(g, artifact, row) == 112 * weight
    assert (row["fails_from"], row["distance"]) == (1024, max(1024 - 112 * weight, 0))


@pytest.mark.parametrize(
    ("op", "shift", "status"),
    [("Sqrt", 50, "confirmed"), ("Sqrt", 57, "not reached"), ("quotient", 37, "confirmed")],
)
def test_an_undefined_point(tmp_path, op, shift, status):
    g = Graph()
    x = g.op("Sub", float(shift), two_layers(g, [[1], [1]]))
    y = g.op("Div", g.op("Sin", x), x) if op == "quotient" else g.op(op, x)
    g.quantize(y, 0.1, out="y")
    artifact = compiled(g.model("y"), tmp_path, status=1)
    (row,) = search(artifact, status=1)["failures"]
    assert (row["status"], row["distance"]) == (status, 3 * (status != "confirmed"))
    assert np.isnan(outputs_of(g.model(y), [saved(artifact, row["file"])])[0][y]).item() == (
        status == "confirmed"
    )


def test_a_sum_that_wraps_is_confirmed_though_its_layer_is_skipped(tmp_path):
    g = Graph()
    weights = np.int8(np.random.default_rng(0).choice([-127, 127], (1000, 1)))
    product = g.op("MatMulInteger", g.input("x", np.int8, [1, 1000]), weights)
    g.op("Add", product, np.int32([2**31 - 16_000_000]), out="y")
    artifact = compiled(g.model("y"), tmp_path, status=1)
    row = search(artifact, status=1)["failures"][0]
    wrapped = outputs_of(g.model("y"), [saved(artifact, row["file"])])[0]["y"].item()
    assert row["status"] == "confirmed" and wrapped == row["reached"] - 2**32


def test_a_rebase_whose_left_shift_wraps(tmp_path):
    g = Graph()
    g.quantize(two_layers(g, [[100], [1]], 1.0), 2.0**-18, out="y")
    artifact = compiled(g.model("y"), tmp_path, "--rebase", "double", status=1)
    (row,) = search(artifact, status=1)["failures"]
    assert row["status"] == "confirmed" and row["reached"] == sums_of(g, artifact, row) * 2**19


@pytest.mark.parametrize("bits", [6, 10])
def test_rounded_tables_change_a_top_1(tmp_path, bits):
    artifact = compiled(onnx.load(DIGITS), tmp_path, "--keep-bits", bits, "--clamp")
    found = search(artifact, "--disagree", "--budget", 200, status=1)["disagreement"]
    feed = saved(artifact, found["file"])
    # The original's float sums fall on either side of its pools' ties, and the export's do not.
    (tmp_path / "exact").mkdir()
    _, in_integers = export(onnx.load(DIGITS), tmp_path / "exact")
    (exact,) = outputs_of(in_integers, [feed])[0].values()
    (rounded,) = run_net(artifact, None, feed).values()
    assert found["expected"] == exact.argmax() != rounded.argmax() == found["got"]


def test_exact_tables_cannot(digits):
    assert search(digits, "--disagree")["disagreement"]["status"] == "impossible"


def test_a_domain_that_an_input_leaves_is_an_error(digits):
    with h5py.File(digits, "r+") as file:
        cells = file["cells"][:]
        cells["hi"][:12, 0] -= 1
        file["cells"][:] = cells
        file.attrs["seal"], file.attrs["verdict"] = seal_of(file), np.bytes_("fail")
    message = refusal("witness", digits, "-o", digits.parent / "found", "-q", status=3)
    assert "outside its proved domain" in message


def test_it_replaces_only_its_own_files(digits):
    folder, first = digits.parent / "found", search(digits)
    (folder / "notes.txt").write_text("mine")
    again = search(digits, "--site", "relu_q")
    assert [it["site"] for it in again["witnesses"]] == ["relu_q"] and len(first["files"]) > 2
    assert {it.name for it in folder.iterdir()} == {*again["files"], "witness.json", "notes.txt"}
    words = "witness", digits, "-o", folder
    assert "also an input" in refusal(*words, "--start", folder / again["files"][0])
    for name in "input.json", "witness.json":
        (folder / name).write_text("[1]")
        assert "is not from an earlier search" in refusal(*words)
        assert (folder / name).read_text() == "[1]"
        (folder / name).unlink()
    assert "is not a folder" in refusal("witness", digits, "-o", digits)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--radius", 1], "--start"),
        (["--radius", "-1"], "from 0 up"),
        (["--budget", 0], "from 1 to"),
        (["--site", "relu"], "the nearest is 'relu_q'"),
        (["--ranges", "other.json"], "names no tensor that the net has, such as 'elsewhere'"),
        (["--input-range", "0:1", "--input-range", "image=2:3"], "share no value"),
        (["--start", "wrong.npz"], "'image' is of type float64"),
    ],
)
def test_bad_usage(digits, tmp_path, options, words):
    (tmp_path / "other.json").write_text('{"elsewhere": [0, 1]}')
    np.savez(tmp_path / "wrong.npz", image=np.float64(images(1)))
    assert words in refusal("witness", digits, "-o", "found", *options, cwd=tmp_path)


def test_a_report_takes_only_its_own_search(digits, tmp_path):
    search(digits, "--budget", 1)
    words = "-o", tmp_path / "page.html", "--witnesses", tmp_path / "found"
    assert run("report", digits, *words).returncode == 0
    compiled(onnx.load(DIGITS), tmp_path, "--keep-bits", 4)
    assert "another artifact" in refusal("report", digits, *words)
