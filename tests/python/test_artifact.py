"""Other tools read an artifact, and `verify` notices what they change in it."""

import hashlib
import json
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from graphs import Graph
from harness import ROOT, excusing_leaks_of, read_sites, refusal, report, run
from sealing import failed_resealed, verify_resealed

WEIGHTS = np.int8([[3, 50, -7], [-2, 90, -7], [1, 20, 5]])
# The first and last channels differ in their domains alone, and so share a table.
WEIGHT_SCALES = np.float32([1 / 2, 1 / 32, 1 / 2])
KEEP = ["--keep-bits", 8]


def network(path, weights=WEIGHTS):
    """Site `dense` reads a per-channel accumulator, and site `join` two sources."""
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [1, 3]), 1 / 8)
    product = g.op("MatMul", x, g.dequantize(weights, WEIGHT_SCALES, axis=1))
    dense = g.quantize(g.op("Relu", product), 1.0, out="dense")
    a = g.dequantize(g.input("a", np.int8, [2]), 1 / 2)
    b = g.dequantize(g.input("b", np.uint8, [2]), 1 / 4)
    return g.save(path, dense, g.quantize(g.op("Add", a, b), 1.0, out="join"))


def expected_table(site, cell):
    if site == "join":
        return np.rint(np.add.outer(np.arange(-128, 128) / 2, np.arange(256) / 4)).ravel()
    # The widest accumulator reaches 128 * 160, so it has 16 bits, of which 8 are removed.
    return np.clip(np.rint(np.arange(-128, 128) * 256 / 8 * WEIGHT_SCALES[cell]), 0, 127)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return network(tmp_path_factory.mktemp("artifact") / "model.onnx")


@pytest.fixture(scope="module")
def original(model):
    report("compile", model, "-o", model.with_suffix(".h5"), *KEEP)
    return model.with_suffix(".h5")


@pytest.fixture
def artifact(original, tmp_path):
    return shutil.copy(original, tmp_path / "copy.h5")


def test_h5py_reads_the_header_and_each_table(artifact, model):
    with h5py.File(artifact) as file:
        assert (file.attrs["format_version"], file.attrs["verdict"]) == (3, b"pass")
        assert file.attrs["model_sha256"].decode() == hashlib.sha256(model.read_bytes()).hexdigest()
        assert file["settings"][0]["keep_bits"] == 8
    sites = read_sites(artifact)
    assert [(name, len(it.cells)) for name, it in sites.items()] == [("dense", 3), ("join", 1)]
    for name, site in sites.items():
        for cell, table in enumerate(site.tables):
            np.testing.assert_array_equal(table, expected_table(name, cell))


def test_equal_tables_are_stored_once_narrow_and_compressed(artifact):
    with h5py.File(artifact) as file:
        pools = list(file["tables"].values())
        assert sorted(it.shape for it in pools) == [(1, 65536), (2, 256)]
        assert {(it.dtype.itemsize, it.compression) for it in pools} == {(1, "gzip")}


def h5dump(*args):
    done = subprocess.run(["h5dump", *args], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_h5dump_reads_all_of_it(artifact, tmp_path):
    assert '"dense"' in h5dump(artifact)
    place = report("inspect", artifact, "--site", "join", "--cell", 0)
    h5dump("-d", place["dataset"], "-y", "-o", tmp_path / "table.txt", artifact)
    values = [int(it) for it in (tmp_path / "table.txt").read_text().split(",")]
    np.testing.assert_array_equal(values, expected_table("join", 0))


def test_a_repacked_artifact_still_verifies(artifact, tmp_path):
    subprocess.run(["h5repack", "-f", "NONE", artifact, tmp_path / "plain.h5"], check=True)
    assert report("verify", tmp_path / "plain.h5")["digest"] == report("verify", artifact)["digest"]


def flip_entry(path, site, cell, entry):
    place = report("inspect", path, "--site", site, "--cell", cell)
    with h5py.File(path, "r+") as file:
        file[place["dataset"]][place["row"], entry] ^= 1


@pytest.mark.parametrize(
    ("site", "cell", "entry", "first_user"),
    [
        pytest.param("dense", 1, 140, 1, id="reachable"),
        pytest.param("dense", 1, 0, 1, id="first"),
        pytest.param("dense", 1, 255, 1, id="last"),
        pytest.param("dense", 1, 230, 1, id="unreachable"),
        pytest.param("dense", 2, 129, 0, id="shared"),
        pytest.param("dense", 2, 135, 0, id="shared, and reached by its second user alone"),
        pytest.param("join", 0, 0, 0, id="first of two sources"),
        pytest.param("join", 0, 33000, 0, id="two sources"),
        pytest.param("join", 0, 65535, 0, id="last of two sources"),
    ],
)
def test_one_changed_entry_is_found(site, cell, entry, first_user, artifact):
    flip_entry(artifact, site, cell, entry)
    document = report("verify", artifact, status=1)
    assert (document["verdict"], document["wrong_entries"]) == ("fail", 1)
    (wrong,) = document["wrong"]
    right = int(expected_table(site, cell)[entry])
    assert (wrong["site"], wrong["cell"], wrong["entry"]) == (site, first_user, entry)
    assert (wrong["expected"], wrong["got"]) == (right, right ^ 1)


@pytest.mark.parametrize(
    ("options", "ranks"),
    [([], None), (["--method", "enumerate"], None), (["--method", "reference"], 3)],
)
def test_changed_entries_are_counted_and_never_pass_for_rounding(options, ranks, artifact):
    for place in [("dense", 0, 3), ("dense", 0, 200), ("join", 0, 77)]:
        flip_entry(artifact, *place)
    document = report("verify", artifact, "--max-error", 255, *options, status=1, ranks=ranks)
    assert document["wrong_entries"] == 3


def test_the_text_report_places_a_changed_entry(artifact):
    flip_entry(artifact, "dense", 1, 140)
    lines = run("verify", artifact).stdout.splitlines()
    assert "site 'dense', cell 1: entry 140 of its table is 13 and should be 12" in lines[-2]
    assert lines[-1].startswith("FAIL")


def test_no_page_reports_a_pass_over_a_changed_entry(artifact, tmp_path):
    flip_entry(artifact, "dense", 1, 140)
    assert "was changed" in refusal("report", artifact, "-o", tmp_path / "page.html")


def change(path, dataset, column, row, edit):
    """Edits the first number of one field."""
    with h5py.File(path, "r+") as file:
        rows = file[dataset][:]
        values = rows[column] if column else rows
        at = (row, 0)[: values.ndim]
        before = values[at].copy()
        values[at] = edit(before)
        file[dataset][:] = rows
    return values[at] != before


def assert_caught(path):
    """It fails with a reason, or is refused as damaged; and `inspect` survives it."""
    done = run("verify", path, "--json", timeout=30)
    assert done.returncode in (1, 2), done.stderr
    if done.returncode == 1:
        assert json.loads(done.stdout)["failures"]
    else:
        assert "damaged" in done.stderr
    assert run("inspect", path, "--site", "dense").returncode in (0, 2)


FIELDS = {
    "cells": "table lo hi scale offset output_lo output_hi",
    "table_index": "row sha256",
    "inputs": "rounding lsbs_removed index_bits index_signed bias assumed",
    "code": "op precision operands value",
    "params": "",
    "sites": "instructions inputs params cell_rank cell_shape cells first_input first_instruction "
    "first_cell first_param",
    "results": "points max_error overflows undefined escapes worst_cell worst_input worst_expected "
    "worst_got bins first_bin",
    "histograms": "",
}
COLUMNS = [(name, it) for name, columns in FIELDS.items() for it in columns.split(" ")]


def nudged(value):
    return not value if value.dtype == bool else value + 1


def extreme(value):
    if value.dtype == bool:
        return not value
    return (np.finfo if value.dtype == float else np.iinfo)(value.dtype).max


@pytest.mark.parametrize("edit", [nudged, extreme])
@pytest.mark.parametrize(("dataset", "column"), COLUMNS)
def test_a_changed_field_never_passes(dataset, column, edit, artifact):
    assert change(artifact, dataset, column, 2 if dataset == "code" else 0, edit)
    assert_caught(artifact)
    if column != "sha256":  # only the seal guards that, since each entry is checked itself
        assert verify_resealed(artifact, timeout=30).returncode in (1, 2)


def test_a_cell_mapped_to_its_neighbour_s_table_has_wrong_entries(artifact):
    neighbour = read_sites(artifact)["dense"].cells["table"][1]
    change(artifact, "cells", "table", 2, lambda _: neighbour)
    document = failed_resealed(artifact)
    differing = np.count_nonzero(expected_table("dense", 1) != expected_table("dense", 2))
    assert (document["wrong_entries"], document["wrong"][0]["cell"]) == (differing, 2)


def test_an_output_outside_its_declared_interval_is_named(artifact):
    change(artifact, "cells", "output_hi", 3, lambda hi: hi - 1)
    site = failed_resealed(artifact)["sites"][1]
    assert site["escapes"] == np.count_nonzero(expected_table("join", 0) == 127)


@pytest.mark.parametrize("column", ["keep_bits", "max_index_bits", "rounding"])
def test_settings_that_do_not_give_the_index_rules_fail(column, artifact):
    change(artifact, "settings", column, 0, lambda _: 1)
    assert failed_resealed(artifact)["wrong_entries"] > 0


def test_a_changed_digest_fails(artifact):
    with h5py.File(artifact, "r+") as file:
        file.attrs["digest"] = np.bytes_("0" * 64)
    assert "digest" in report("verify", artifact, status=1)["failures"][0]


@pytest.mark.parametrize("name", [*FIELDS, "settings", "tables", "skipped"])
def test_a_missing_or_foreign_dataset_is_refused(name, artifact):
    with h5py.File(artifact, "r+") as file:
        del file[name]
    assert "damaged" in refusal("verify", artifact)
    with h5py.File(artifact, "r+") as file:
        file[name] = ["text"]
    assert "damaged" in refusal("verify", artifact)


@pytest.mark.parametrize("name", FIELDS)
def test_a_dataset_without_its_last_row_is_refused(name, artifact):
    with h5py.File(artifact, "r+") as file:
        file[name] = file.pop(name)[:-1]
    assert_caught(artifact)


def test_verify_accepts_the_model_that_it_came_from(artifact, model):
    assert report("verify", artifact, "--model", model)["verdict"] == "pass"


def test_verify_derives_the_sites_with_the_recorded_options(model, artifact):
    options = ["--input-range", "x=-9:9", "--rounding", "truncate", "--no-fuse", "--keep-bits", 5]
    compiled = report("compile", model, "-o", artifact, *options)
    assert report("verify", artifact, "--model", model)["sites"] == compiled["sites"]


def test_verify_rejects_another_model_even_under_a_borrowed_hash(artifact, tmp_path):
    other = network(tmp_path / "other.onnx", WEIGHTS + np.eye(3, dtype=np.int8))
    assert "another model" in report("verify", artifact, "--model", other, status=1)["failures"][0]
    with h5py.File(artifact, "r+") as file:
        file.attrs["model_sha256"] = np.bytes_(hashlib.sha256(other.read_bytes()).hexdigest())
    assert "seal" in report("verify", artifact, "--model", other, status=1)["failures"][0]
    (failure,) = failed_resealed(artifact, "--model", other)["failures"]
    assert "'dense'" in failure and "domains" in failure


@pytest.mark.parametrize("command", ["verify", "inspect"])
def test_a_newer_format_is_refused(command, artifact):
    with h5py.File(artifact, "r+") as file:
        file.attrs["format_version"] = 99
    message = refusal(command, artifact)
    assert "version 99" in message and "upgrade" in message


def test_a_failed_verdict_is_written_and_marked(model, artifact):
    compiled = report("compile", model, "-o", artifact, *KEEP, "--max-error", 0, status=1)
    with h5py.File(artifact) as file:
        assert file.attrs["verdict"].decode() == compiled["verdict"] == "fail"
    assert report("inspect", artifact)["verdict"] == "fail"
    assert report("verify", artifact, status=1)["failures"] == compiled["failures"]
    assert report("verify", artifact, "--max-error", 255)["verdict"] == "pass"


def test_a_nan_parameter_is_called_damage(artifact):
    change(artifact, "params", "", 0, lambda _: np.nan)
    assert_caught(artifact)


def test_a_forged_verdict_is_noticed(model, artifact):
    report("compile", model, "-o", artifact, "--keep-bits", 8, "--max-error", 0, status=1)
    change(artifact, "settings", "max_error", 0, lambda _: -1)  # the attribute still says "fail"
    assert_caught(artifact)


def test_a_removed_remark_is_noticed(tmp_path):
    path = tmp_path / "digits.h5"
    report("compile", ROOT / "examples/digits/digits.onnx", "-o", path, *KEEP)
    with h5py.File(path, "r+") as file:
        file["edges"] = file.pop("edges")[:0]
    assert_caught(path)


@pytest.mark.parametrize(
    ("dataset", "column", "value"), [("inputs", "proved_width", 3), ("sites", "ops", b"Tanh")]
)
def test_a_changed_description_is_noticed(dataset, column, value, artifact):
    with h5py.File(artifact, "r+") as file:
        rows = file[dataset][:]
        rows[column][0] = value
        file[dataset][:] = rows
    assert_caught(artifact)


def test_a_recorded_wrong_entry_that_is_not_there_is_noticed(artifact):
    with h5py.File(artifact, "r+") as file:
        rows = np.zeros(1, file.pop("wrong_entries").dtype)
        rows["count"] = 1
        file["wrong_entries"] = rows
    assert_caught(artifact)


def test_a_flipped_bit_never_crashes_verify_or_passes_with_other_contents(artifact):
    data, before = artifact.read_bytes(), report("inspect", artifact)
    for bit in np.random.default_rng(0).integers(0, 8 * len(data), 150):
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        artifact.write_bytes(damaged)
        status = run("verify", artifact, env={"LSAN_OPTIONS": excusing_leaks_of("hdf5")}).returncode
        assert status in (1, 2) or (status == 0 and report("inspect", artifact) == before), bit


@pytest.mark.parametrize("path", sorted((ROOT / "tests/data").glob("format*.h5")))
def test_an_artifact_of_each_format_version_still_opens_whole(path):
    # Each was compiled from `network` with KEEP.
    document = report("verify", path)
    assert [site["name"] for site in document["sites"]] == ["dense", "join"]
    for name, site in read_sites(path).items():
        for cell, table in enumerate(site.tables):
            assert np.array_equal(table, np.clip(expected_table(name, cell), -128, 127))
