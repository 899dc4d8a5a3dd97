"""Clamps and minimax entries, and what is said of inputs outside an assumed range."""

import json

import h5py
import numpy as np
import onnx
import pytest
from exports import check_layers, export, outputs_of, random_feed
from graphs import Graph
from harness import ROOT, read_sites, refusal, report, run
from layers import SCALES, WEIGHTS, domain, errors, function, layer, pair
from sealing import failed_resealed

CELLS = range(len(SCALES))
DIGITS = ROOT / "examples/digits/digits.onnx"


@pytest.fixture
def model(tmp_path):
    return layer(tmp_path / "layer.onnx")


def compiled(model, *options, **more):
    path = model.with_suffix(".h5")
    summary = report("compile", model, "-o", path, *options, **more)
    return summary["sites"][0], read_sites(path)[summary["sites"][0]["name"]]


def write_ranges(folder, **ranges):
    (folder / "ranges.json").write_text(json.dumps(ranges))
    return ["--ranges", folder / "ranges.json"]


@pytest.mark.parametrize("rounding", ["exact", "truncate"])
def test_each_cell_has_its_exact_window_and_the_whole_domain_is_checked(model, rounding):
    row, site = compiled(model, "--keep-bits", 6, "--clamp", "--rounding", rounding)
    for cell in CELLS:
        xs = domain(cell)
        steps = xs[:-1][np.diff(function(xs, cell)) != 0]
        (source,) = report("inspect", model.with_suffix(".h5"), "--site", "dense", "--cell", cell)[
            "inputs"
        ]
        assert source["window"] == [steps[0], steps[-1] + 1]
        span, half = steps[-1] + 1 - steps[0], rounding == "exact"
        assert source["lsbs_removed"] == next(
            n for n in range(20) if (span + half * 2**n // 2) >> n < 64
        )
    found = np.concatenate([errors(site, cell) for cell in CELLS])
    assert (row["points"], row["histogram"]) == (len(found), np.bincount(found).tolist())
    assert (row["inputs"][0]["index_bits"], row["inputs"][0]["index_signed"]) == (6, False)
    assert row["max_error"] < compiled(model, "--keep-bits", 6)[0]["max_error"] / 8


@pytest.mark.parametrize("options", [[], ["--clamp"], ["--rounding", "truncate"]])
@pytest.mark.parametrize("bits", [2, 5, 7])
def test_minimax_is_optimal_by_brute_force_and_never_worse(model, bits, options):
    plain, _ = compiled(model, "--keep-bits", bits, *options)
    row, site = compiled(model, "--keep-bits", bits, "--entries", "minimax", *options)
    tables, site.tables = site.tables, np.tile(np.arange(site.tables.shape[1]), (len(SCALES), 1))
    worst = 0
    for cell in CELLS:
        xs = domain(cell)
        entries = site.look_up(np.outer(xs, np.eye(len(SCALES), dtype=int)[cell]))[:, cell]
        for entry in np.unique(entries):
            values = np.unique(function(xs[entries == entry], cell))
            least = abs(values - np.arange(-128, 128)[:, None]).max(axis=1).min()
            assert abs(values - tables[cell, entry]).max() == least
            worst = max(worst, least)
    assert row["max_error"] == worst <= plain["max_error"]


@pytest.mark.parametrize("more", [["--entries", "minimax"], ["--rounding", "approximate"]])
def test_every_method_and_rank_count_writes_the_same_bytes(tmp_path, more):
    model, out = pair(tmp_path / "pair.onnx"), tmp_path / "out.h5"
    options = ["--keep-bits", 5, "--clamp", *write_ranges(tmp_path, sums=[-20, 60]), *more]
    files = set()
    for method, ranks in [("prove", None), ("enumerate", 3), ("reference", None)]:
        report("compile", model, "-o", out, *options, "--method", method, ranks=ranks)
        files.add(out.read_bytes())
    assert len(files) == 1
    assert report("verify", out, "--model", model, ranks=2)["verdict"] == "pass"


def test_with_ranges_the_error_outside_the_window_is_counted(model, tmp_path):
    options = [
        "--keep-bits",
        8,
        "--clamp",
        "--max-error",
        1,
        *write_ranges(tmp_path, sums=[-9, 40]),
    ]
    row, site = compiled(model, *options)
    inside = [
        (domain(it) / 8 * SCALES[it] >= -9) & (domain(it) / 8 * SCALES[it] <= 40) for it in CELLS
    ]
    found = np.concatenate([errors(site, it, domain(it)[~inside[it]]) for it in CELLS])
    outside = row["outside"]
    assert row["points"] == sum(it.sum() for it in inside)
    assert outside["proved_points"] == sum(map(len, inside)) == row["points"] + len(found)
    assert outside["histogram"] == np.bincount(found).tolist()
    assert (outside["max_error"], outside["overflows"], outside["clamped"]) == (127 - 40, 0, True)
    closing = run("inspect", model.with_suffix(".h5")).stdout
    share = f"{len(found) / outside['proved_points']:.2%}"
    assert f"{share} is clamped, and there the largest error is 87 steps, in 'dense'" in closing


def test_with_no_clamp_the_verdict_says_how_much_overflows(model, tmp_path):
    row, _ = compiled(model, "--keep-bits", 8, *write_ranges(tmp_path, sums=[-9, 15]))
    (source,), every = row["inputs"], np.concatenate([domain(it) for it in CELLS])
    assert (source["lsbs_removed"], source["index_bits"]) == (5, 8)
    beyond = np.count_nonzero(((every + 16) // 32 < -128) | ((every + 16) // 32 > 127))
    assert row["outside"] == {
        "points": len(every) - row["points"],
        "proved_points": len(every),
        "overflows": beyond,
        "clamped": False,
    }
    closing = run("verify", model.with_suffix(".h5")).stdout
    assert f"{beyond / len(every):.2%} leaves the table" in closing
    assert "Not established: inputs outside the assumed ranges of 1 site" in closing


def test_an_input_that_nothing_bounds_is_said_to_be_so(tmp_path):
    g = Graph()
    model = g.save(tmp_path / "m.onnx", g.op("Sigmoid", g.input("x", np.float32, [2])))
    options = ["--scale", 7, "--input-range", "-4:4", "--clamp"]
    assert compiled(model, *options)[0]["outside"]["points"] is None
    text = run("inspect", model.with_suffix(".h5")).stdout
    assert "For 1 site, all that the given ranges allow is covered, and no more." in text
    assert "Outside the assumed ranges" not in text


def test_a_clamp_brings_back_a_fixed_point_lookup_that_is_too_wide(tmp_path):
    g = Graph()
    model = g.save(tmp_path / "m.onnx", g.op("Sigmoid", g.input("x", np.float32, [2])))
    options = ["--scale", 7, "--input-range", "-1e7:1e7"]
    assert "needs 32 bits" in refusal("plan", model, *options, "--no-clamp", "--entries", "point")
    row, _ = compiled(model, *options, "--clamp")
    # 128 / (1 + exp(-x / 128)) passes a half at x = -128 ln 255, which is -709.3.
    assert (row["inputs"][0]["window"], row["max_error"]) == ([-710, 710], 0)


def test_cells_with_one_function_and_no_rounding_still_share_a_table(tmp_path):
    g = Graph()
    sums = g.op(
        "MatMul",
        g.dequantize(g.input("x", np.int8, [1, 2]), 1.0),
        g.dequantize(np.int8([[1, 2, 3], [1, 1, 0]]), 1.0),
    )
    row, _ = compiled(g.save(tmp_path / "m.onnx", g.quantize(sums, 8.0)), "--clamp")
    assert (row["cells"], row["tables"], row["max_error"]) == (3, 1, 0)


@pytest.mark.parametrize(
    ("column", "place", "change"), [("window", 0, 1), ("window", 1, -1), ("lsbs_removed", 0, 1)]
)
def test_verify_finds_a_changed_window(model, column, place, change):
    compiled(model, "--keep-bits", 6, "--clamp")
    with h5py.File(model.with_suffix(".h5"), "r+") as file:
        cells = file["cells"][:]
        cells[column][1, place] = int(cells[column][1, place]) + change
        file["cells"][:] = cells
    failures = failed_resealed(model.with_suffix(".h5"))["failures"]
    assert any("the index rule for 'sums'" in it for it in failures)


def test_the_export_clamps_what_leaves_the_range(model, tmp_path):
    options = ["--keep-bits", 5, "--clamp", "--entries", "minimax"]
    done, exported = export(
        onnx.load(model), tmp_path, *options, *write_ranges(tmp_path, sums=[-9, 40])
    )
    x = np.random.default_rng(0).integers(-128, 128, (5000, 3), dtype=np.int8)
    got = outputs_of(exported, [{"x": x}])[0]["dense"]
    np.testing.assert_array_equal(got, done.sites["dense"].look_up(x.astype(int) @ WEIGHTS))
    assert 36 <= got.max() <= 40


def test_each_layer_of_a_clamped_export_is_within_its_error(tmp_path):
    model = onnx.load(DIGITS)
    check_layers(
        model, tmp_path, random_feed(model, 0.0, 1.0, 8), "--keep-bits", 7, "--clamp", rare=0.2
    )


def test_a_resumed_run_keeps_the_points_outside_apart(model, tmp_path):
    options = [
        "--keep-bits",
        5,
        "--clamp",
        "--state",
        tmp_path / "state",
        *write_ranges(tmp_path, sums=[-9, 40]),
    ]
    first, second = (report("compile", model, "-o", tmp_path / "out.h5", *options) for _ in "12")
    assert second["run"]["resumed"] == first["sites"][0]["outside"]["proved_points"]
    assert second["sites"] == first["sites"]


def rectified_twice(path):
    """Site `r` changes nothing where x is not negative."""
    g = Graph()
    r = g.quantize(g.op("Relu", g.dequantize(g.input("x", np.int8, [1, 2]), 1.0)), 1.0, out="r")
    y = g.op("MatMul", g.dequantize(r, 1.0), g.dequantize(np.int8([[1], [1]]), 1.0))
    return g.save(path, g.quantize(y, 4.0, out="y"))


def test_a_site_that_a_range_makes_the_identity_is_named(tmp_path):
    model, artifact = rectified_twice(tmp_path / "model.onnx"), tmp_path / "out.h5"
    text = run("compile", model, "-o", artifact, "--input-range", "0:127").stdout
    assert "r: it changes nothing inside" in text and "on assumed domains" in text
    for summary in report("verify", artifact), report("verify", artifact, "--model", model):
        assert [it["name"] for it in summary["sites"]] == ["y"]
        assert (summary["basis"], summary["identities"][0]["node"]) == ("assumed", "r")
    done = run("export", artifact, "--to", "onnx", "--model", model, "-o", tmp_path / "out.onnx")
    assert "'r' rests on an assumed range" in done.stderr


def test_an_identity_that_needs_no_range_is_not(tmp_path):
    g = Graph()
    same = g.quantize(g.dequantize(g.input("x", np.int8, [1, 2]), 1.0), 1.0)
    model = g.save(tmp_path / "model.onnx", same, g.quantize(g.dequantize(same, 1.0), 4.0))
    for more in [], ["--input-range", "0:9"], ["--input-range", "0:9", "--clamp"]:
        summary = report("plan", model, *more)
        assert (len(summary["sites"]), summary["identities"]) == (1, [])


def test_a_clamp_keeps_the_table_that_a_range_would_take_away(tmp_path):
    model = onnx.load(rectified_twice(tmp_path / "model.onnx"))
    compiled, exported = export(model, tmp_path, "--input-range", "0:127", "--clamp")
    outside = compiled.row("r")["outside"]
    assert (outside["points"], outside["max_error"], compiled.summary["identities"]) == (128, 0, [])
    (got,) = outputs_of(exported, [{"x": np.int8([[-100, 100]])}])
    assert got["y"].tolist() == [[25]]


@pytest.mark.parametrize(
    ("op", "options"),
    [("Flatten", {}), ("MaxPool", {"kernel_shape": [2]}), ("Concat", {"axis": 2})],
)
def test_a_range_after_a_move_keeps_the_proved_domain_beside_it(op, options, tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [1, 1, 4]), 1.0)
    moved = g.op(op, *[x] * (1 + (op == "Concat")), out="moved", **options)
    model = g.save(tmp_path / "model.onnx", g.quantize(g.op("Abs", moved), 2.0))
    (tmp_path / "ranges.json").write_text('{"moved": [-10, 10]}')
    options = ["--clamp", "--ranges", tmp_path / "ranges.json"]
    outside = report("compile", model, "-o", tmp_path / "out.h5", *options)["sites"][0]["outside"]
    assert (outside["points"], outside["max_error"]) == (256 - 21, 128 // 2 - 10 // 2)


def test_a_clamp_never_overflows_however_far_apart_its_windows_are(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [1, 2]), np.float32([1, 1]), np.int8([0, 50]), axis=1)
    model = g.save(tmp_path / "model.onnx", g.quantize(g.op("Clip", x, 0.0, 3.0), 1.0))
    (site,) = report("plan", model, "--clamp", "--input-range", "0:100")["sites"]
    assert (site["outside"]["points"], site["outside"]["overflows"]) == (2 * 155, 0)
