"""tluforge-check confirms what is true and refuses what is not. NumPy says which is which."""

import re
import shutil
import subprocess

import h5py
import numpy as np
import onnx
import pytest
from claims import falsehood
from float_graphs import random_graph
from forging import count_points, forged, rows_of, with_weights
from graphs import Graph
from harness import CHECKER, ROOT, checked, report
from layers import WEIGHTS, pair
from random_graphs import random_model
from test_forms import join, narrowed
from test_stored_net import replace_word
from tflite_files import save
from tflite_models import product

SOURCES = sorted((ROOT / "checker").iterdir())
STANDARD = {"float.h", "math.h", "stdbool.h", "stddef.h", "stdint.h", "stdio.h", "stdlib.h"}
RUNTIMES = {"c", "m", "gcc", "stdc", "asan", "ubsan"}


def libraries_of(path):
    listing = subprocess.check_output(["ldd", path], text=True)
    return dict(re.findall(r"lib([a-z0-9]+)\S* => (\S+)", listing))


def test_it_is_small_and_stands_alone():
    texts = [it.read_text() for it in SOURCES]
    assert sum(it.count("\n") for it in texts) <= 1500
    headers = set(re.findall(r'#\s*include\s*["<](.*)[">]', "".join(texts)))
    assert headers <= STANDARD | {"string.h", "check.h", "hdf5.h", "mpfr.h"}
    linked = libraries_of(CHECKER)
    assert linked.keys() - libraries_of(linked["hdf5"]).keys() <= {"hdf5", "mpfr", "gmp", *RUNTIMES}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two products and a join, of which only the second site is rounded."""
    folder = tmp_path_factory.mktemp("checker")
    (folder / "sites.yaml").write_text('"block2/*": {keep-bits: 10, max-error: 3}')
    return with_weights(pair(folder / "m.onnx"), "--sites", folder / "sites.yaml")


@pytest.fixture
def artifact(original, tmp_path):
    return shutil.copy(original[0], tmp_path / "a.h5")


def test_it_says_what_it_confirmed(original):
    path, summary = original
    error = max(it["max_error"] for it in summary["sites"])
    assert error > 0 and falsehood(path) is None
    assert f"of 3 sites. No error is above {error}." in checked(path)


def test_it_names_a_range_that_it_trusts(tmp_path):
    path, _ = with_weights(pair(tmp_path / "m.onnx"), "--input-range", "-9:20")
    assert re.search(r"^Trusted: node \d+ 'x': .* -9\.\.20$", checked(path), re.M)


def test_a_file_that_it_cannot_judge_has_a_way_out(tmp_path):
    report("compile", model := pair(tmp_path / "m.onnx"), "-o", tmp_path / "a.h5")
    for path in (tmp_path / "a.h5", ROOT / "tests/data/format2.h5"):
        assert "--with-weights" in checked(path, status=2)
    for path in (model, tmp_path, tmp_path / "absent.h5"):
        assert "cannot be read" in checked(path, status=2)
    for args in ([], ["--help"], [model, model]):
        assert "usage" in checked(*args, status=2)


def test_forging_makes_the_hashes_that_tluforge_does(artifact):
    with forged(artifact):
        pass
    assert report("verify", artifact)["verdict"] == "pass"


def test_no_refusal_rests_on_a_hash(artifact):
    with h5py.File(artifact, "r+") as file:
        file.attrs["seal"] = file.attrs["digest"] = np.bytes_("0" * 64)
        for name in ("table_index", "weight_index"):
            with rows_of(file, name) as rows:
                rows["sha256"] = 0
    checked(artifact)


@pytest.mark.parametrize(
    ("dataset", "column", "at", "change", "words"),
    [
        ("cells", "hi", (1, 0), -1, "'block1/relu': cell 1: input 0 has the domain"),
        ("cells", "lo", (4, 0), 1, "'block2/tanh': cell 0: input 0 has the domain"),
        ("cells", "output_hi", 0, 1, "'block2/tanh': cell 0: input 0 has the domain"),
        ("cells", "output_hi", -1, -1, "'join': cell 3 at"),
        ("results", "max_error", 1, -1, "'block2/tanh': cell"),
        ("settings", "limit_bits", 0, 15, "'block1/relu': input 0 overflows"),
        ("sites", "drift", 2, 2, "'join': its error of 2"),
    ],
)
def test_a_false_number_is_refused_by_its_site(dataset, column, at, change, words, artifact):
    with forged(artifact) as file:
        with rows_of(file, dataset) as rows:
            rows[column][at] = int(rows[column][at]) + change
        count_points(file)
    assert column == "drift" or falsehood(artifact)
    assert words in checked(artifact, status=1)


def test_an_error_above_a_sites_own_bound_is_refused(artifact):
    with forged(artifact) as file, rows_of(file, "site_settings") as rows:
        rows["max_error"] = file["results"][1]["max_error"] - 1
    assert "'block2/tanh': its error of" in checked(artifact, status=1)


def test_a_weight_that_widens_a_domain_is_refused(artifact):
    with forged(artifact) as file:
        file["weights"][file["weights"][:].tobytes().index(WEIGHTS.tobytes())] += 1
    lo, hi = -128 * (4 + 1) - 127 * 2, 127 * (4 + 1) + 128 * 2
    assert f"the net gives it {lo}..{hi}" in checked(artifact, status=1)


def test_a_narrowed_input_is_refused(artifact):
    replace_word(artifact, 127, 100)
    with forged(artifact):
        pass
    assert "'x': its range -128..100 leaves out" in checked(artifact, status=1)


def test_a_forged_one_hot_product_is_refused(artifact):
    with forged(artifact) as file, rows_of(file, "net_nodes") as nodes:
        nodes["variant"][nodes["op"] == 7] = 1
    assert "one-hot" in checked(artifact, status=1)


@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("Log", []),
        ("Relu", ["--keep-bits", 3, "--no-overflow-protection"]),
        ("Tanh", ["--keep-bits", 3, "--max-error", 0]),
    ],
)
def test_a_failure_is_refused_even_with_its_record_wiped(op, options, tmp_path):
    g = Graph()
    y = g.quantize(g.op(op, g.dequantize(g.input("x", np.int8, [1]), 0.05)), 0.07, out="y")
    path, _ = with_weights(g.save(tmp_path / "m.onnx", y), *options, status=1)
    assert "not a pass" in checked(path, status=1)
    with forged(path) as file, rows_of(file, "results") as results:
        file.attrs["verdict"] = np.bytes_("pass")
        results["undefined"] = results["overflows"] = results["escapes"] = 0
        results["max_error"] *= op != "Tanh"
    assert falsehood(path) and "'y': cell 0 at" in checked(path, status=1)


@pytest.mark.parametrize(
    ("dataset", "column", "words"),
    [
        ("net_nodes", "op", "the op 77"),
        ("net_nodes", "variant", "variant 77"),
        ("net_nodes", "attributes", "attribute 0"),
        ("code", "op", "primitive 77"),
        ("code", "precision", "precision 77"),
        ("table_index", "form", "form 77"),
    ],
)
def test_what_it_does_not_know_is_refused_by_name(dataset, column, words, tmp_path):
    path, _ = with_weights(pair(tmp_path / "m.onnx"), "--form", "thresholds")
    with h5py.File(path, "r+") as file, rows_of(file, dataset) as rows:
        rows[column][1:] = 77
    assert f"{words} is unknown" in checked(path, status=1)


def test_a_division_is_refused_if_only_its_farthest_inputs_are_wrong(tmp_path):
    g = Graph()
    y = g.op("ReduceMean", g.input("x", np.float32, [7]), out="y")
    path, _ = with_weights(g.save(tmp_path / "m.onnx", y), "--scale", 0, "--input-range", "0:1e8")
    checked(path)
    with forged(path) as file, rows_of(file, "rebases") as rebases:
        rebases["multiplier"] += 2
    assert falsehood(path) and "'y': cell 0 at (69999" in checked(path, status=1)


@pytest.mark.parametrize("scheme", ["reduced", "tflite"])
def test_a_reduced_multiplier_has_a_wider_register(scheme, tmp_path):
    graph = product("CONV_2D", 2000, 1e-9, type="int16", sum_type="int64")
    path, _ = with_weights(save(tmp_path / "m.tflite", graph), "--rebase", scheme)
    checked(path)
    with forged(path) as file, rows_of(file, "settings") as settings:
        settings["rebase"] = 2
    assert "overflows its register" in checked(path, status=1)


@pytest.mark.parametrize("op", ["Sub", "Mul"])
def test_a_join_is_confirmed_whether_or_not_its_terms_are_exact(op, tmp_path):
    model = join(tmp_path / "m.onnx", op, (0.0044, 0.0031, 2.9))
    path, summary = with_weights(model, *narrowed(a=(0, 4200), b=(-2100, 2100)))
    assert summary["sites"][0]["form"] in ("sum", "product")
    checked(path)


ROUNDINGS = [[], ["--keep-bits", 5], ["--keep-bits", 4, "--clamp"], ["--rebase", "double"]]
ROUNDINGS += [["--keep-bits", 4, "--rounding", "approximate"], ["--form", "thresholds"]]


def random_artifact(seed, path):
    if seed % 2:
        g, model = random_graph(seed)
        options = ["--scale", 3, *g.options()]
    else:
        model, options = random_model(seed), ROUNDINGS[seed // 2 % len(ROUNDINGS)]
    onnx.save(model, path)
    return with_weights(path, *options, "--allow-skipped", "--allow-undefined")[0]


def test_random_graphs_are_confirmed_until_a_domain_is_narrowed(tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for seed in range(24):
        path = random_artifact(seed, tmp_path / "m.onnx")
        assert falsehood(path) is None, seed
        checked(path)
        with forged(path) as file:
            with rows_of(file, "cells") as cells:
                wide = np.argwhere(cells["lo"] < cells["hi"])
                end, change = [("lo", 1), ("hi", -1)][rng.integers(2)]
                cells[end][tuple(rng.permutation(wide)[:1].T)] += change
            count_points(file)
        if falsehood(path):
            assert "has the domain" in checked(path, status=1), seed
            refused += 1
    assert refused >= 12


def damage(file, rng):
    """Gives one number of the net or the sites a wrong value, often a huge one."""
    names = ["net_nodes", "net_words", "net_words", "sites", "cells", "inputs", "code", "forms"]
    with rows_of(file, rng.choice([it for it in names if len(file[it])])) as rows:
        columns = [it for it in rows.dtype.names or [] if rows.dtype[it].base.kind in "iu"]
        values = rows[rng.choice(columns)] if columns else rows
        value = rng.choice([-1, 0, 1, 2, 9, 64, 2**31 - 1, 2**63 - 1, -(2**63)])
        values[tuple(rng.integers(values.shape))] = value.astype(values.dtype)


def test_damage_ends_in_a_verdict(tmp_path):
    """Under the sanitizers, this also shows that nothing is read out of bounds."""
    rng, refused = np.random.default_rng(0), 0
    for seed in (0, 6, 10, 11):
        path = random_artifact(seed, tmp_path / "m.onnx")
        for _ in range(20):
            with h5py.File(copy := shutil.copy(path, tmp_path / "copy.h5"), "r+") as file:
                damage(file, rng)
            refused += "REFUSED" in checked(copy, status=None)
    assert refused >= 20
