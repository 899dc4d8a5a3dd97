"""The C header in C and C++ compilers, and the .mem files in Icarus Verilog."""

import ctypes
import itertools
import json
import re
import subprocess

import h5py
import numpy as np
import pytest
import wide
from consumers import every_input, exported, write_export, zoo
from harness import ROOT, read_sites, refusal, report
from schemes import SCHEMES, rescale

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror", "-O1"]
COMPILERS = [["cc", "-std=c99", "-xc"], ["c++", "-std=c++11", "-xc++"]]
# With this, undefined behaviour stops the process, and no library is needed.
TRAPPING = ["-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"]
OPTIONS = [
    [],
    ["--keep-bits", 3],
    ["--keep-bits", 5, "--rounding", "truncate", "--entries", "minimax"],
    ["--keep-bits", 3, "--clamp", "--ranges", "RANGES"],
    *(["--rebase", it] for it in SCHEMES),
]


@pytest.fixture
def model(tmp_path):
    (tmp_path / "RANGES").write_text(json.dumps({"sums": [-30, 20]}))
    return zoo(tmp_path / "zoo.onnx")


@pytest.fixture(autouse=True)
def in_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shared_library(header, calls, compiler):
    """Returns a function that makes call k on the first three numbers of each row."""
    cases = "".join(f"if (k == {k}) r[3] = {it};\n" for k, it in enumerate(calls))
    source = f"""#include "{header}"\n#include "{header}"
        #ifdef __cplusplus\nextern "C"\n#endif
        void each(int k, int64_t *r, int count) {{ for (; count--; r += 4) {{ {cases} }} }}\n"""
    path = header.with_name(f"{compiler[0]}.so")
    subprocess.run(
        [*compiler, *STRICT, *TRAPPING, "-shared", "-fPIC", "-o", path, "-"],
        input=source,
        text=True,
        check=True,
    )
    library = ctypes.CDLL(path)

    def call(k, rows):
        rows = np.c_[rows[:, :3], np.full(len(rows), -999)]
        library.each(k, ctypes.c_void_p(rows.ctypes.data), len(rows))
        return rows[:, 3]

    return call


def calls_in(header):
    """A call of each site's function, by its name."""
    functions = re.findall(
        r"int64_t (tlu_\w+)\(uint32_t cell, int64_t x(, int64_t y)?", header.read_text()
    )
    return {name: f"{name}((uint32_t)r[0], r[1]{', r[2]' if y else ''})" for name, y in functions}


@pytest.mark.parametrize("options", OPTIONS)
def test_the_header_reproduces_the_artifact_on_every_input(model, options):
    artifact, header, _ = exported(model, "header", *options)
    assert {"tlu_tables_relu", "tlu_tables_relu_2", "tlu_tables_a_b_d"} <= calls_in(header).keys()
    calls = calls_in(header).values()
    expected = every_input(artifact)
    assert len(calls) == len(expected) == 8
    for compiler in COMPILERS:
        call = shared_library(header, calls, compiler)
        for k, (name, rows) in enumerate(expected.items()):
            np.testing.assert_array_equal(call(k, rows), rows[:, 3], name)


@pytest.mark.parametrize(("seed", "compiler"), list(enumerate(COMPILERS)))
def test_the_headers_forms_give_what_the_model_does(tmp_path, seed, compiler):
    artifact, header = wide.compiled(seed)[1], tmp_path / "wide.h"
    write_export(artifact, "header", header)
    call, sites = shared_library(header, calls_in(header).values(), compiler), read_sites(artifact)
    assert list(sites) == list(wide.SOURCES)
    for k, (name, site) in enumerate(sites.items()):
        rows = wide.rows_of(seed, name, len(site.cells))
        wide.assert_right(name, call(k, rows), rows[:, 3])
        # Any other input takes the nearest end. Each source's domain fills its table.
        ends = [(lo, hi) for lo, hi in zip(site.cells["lo"][0], site.cells["hi"][0], strict=True)]
        cells, far = range(len(site.cells)), [(-(2**63), 2**63 - 1)] * 2
        near, far = (np.array(list(itertools.product(cells, *it))) for it in (ends, far))
        np.testing.assert_array_equal(call(k, far), call(k, near), name)


def test_the_header_holds_forms_in_few_bytes(tmp_path):
    write_export(wide.compiled(0)[1], "header", tmp_path / "w.h")
    found = re.findall(r"const (\w+)_t tlu_w_(\w+)\[(\d+)\]", (tmp_path / "w.h").read_text())
    arrays = {name: (kind, int(count)) for kind, name, count in found}
    assert arrays["affine_heights"] == ("uint8", 1)
    assert arrays["affine_map"] == ("uint8", wide.CELLS) and "mixed_map" not in arrays
    assert arrays["mixed_heights"][0] == "uint8" and arrays["mixed_heights"][1] < 255 * wide.CELLS


def test_the_headers_rebases_hold_for_wide_products(model):
    rng = np.random.default_rng(0)
    _, header, _ = exported(model, "header", site="tanh")
    call = shared_library(
        header, [f"tluforge_{it}(r[0], r[1], r[2])" for it in SCHEMES], COMPILERS[0]
    )
    xs = rng.integers(-(2**50), 2**50, 20000) >> rng.integers(0, 51, 20000)
    multipliers = np.where(xs % 3, rng.integers(1, 2**32, 20000), 2 ** rng.integers(0, 32, 20000))
    rows = np.c_[xs, multipliers, rng.integers(0, 101, 20000)]
    for k, scheme in enumerate(SCHEMES):
        expected = [
            max(min(rescale([x], m, n, scheme)[0], 2**54), -(2**54)) for x, m, n in rows.tolist()
        ]
        np.testing.assert_array_equal(call(k, rows).clip(-(2**54), 2**54), expected, scheme)


def simulate(folder):
    subprocess.run(
        ["iverilog", "-s", "bench", "-o", "bench", "bench.v", "tluforge.v"], cwd=folder, check=True
    )
    return subprocess.run(["vvp", "bench"], cwd=folder, capture_output=True, text=True)


def words(path):
    lines = [it.split() for it in path.read_text().splitlines() if not it.startswith("//")]
    return np.array([[int(it, 16) for it in line] for line in lines], np.uint64).view(np.int64)


@pytest.mark.parametrize("options", OPTIONS)
def test_icarus_passes_the_vectors_and_they_are_the_artifacts(model, options):
    artifact, folder, _ = exported(model, "mem", *options)
    done, names = (
        simulate(folder),
        re.findall(r'_test #\(.NAME\("(\w+)"', (folder / "bench.v").read_text()),
    )
    assert (done.returncode, done.stdout.count("PASS"), done.stderr) == (0, 8, ""), done.stdout
    for name, rows in zip(names, every_input(artifact).values(), strict=True):
        vectors = set(map(tuple, words(folder / f"{name}.vectors.mem")))
        assert vectors <= set(map(tuple, rows))
        assert {tuple(rows[0]), tuple(rows[-1])} <= vectors
        if name == "site_tanh":
            steps = np.flatnonzero(np.diff(rows[:, 3]))
            assert set(map(tuple, [*rows[steps], *rows[steps + 1]])) <= vectors


def test_icarus_passes_the_vectors_of_forms_and_they_are_the_models(tmp_path):
    write_export(wide.compiled(1)[1], "mem", tmp_path)
    done = simulate(tmp_path)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert done.stdout.count("PASS") == len(wide.SOURCES)
    for name in wide.SOURCES:
        vectors = words(tmp_path / f"site_{name}.vectors.mem")
        assert len(set(vectors[:, 3])) >= 16, name
        wide.assert_right(name, vectors[:, 3], wide.results_at(1, name, vectors))


@pytest.mark.parametrize("site", ["affine", "gelu", "residual", "product"])
def test_the_bench_fails_on_a_wrong_word_of_a_form(tmp_path, site):
    write_export(wide.compiled(1)[1], "mem", tmp_path, site)
    rules = words(tmp_path / f"site_{site}.rules.mem")
    # Each step of the first rule comes one input later.
    rule = rules[0]
    rule[4 if rule[0] == 1 else 2] += -rule[3] if rule[0] == 1 else 1
    np.savetxt(tmp_path / f"site_{site}.rules.mem", rules.view(np.uint64), "%x")
    done = simulate(tmp_path)
    assert done.returncode and f"FAIL site_{site}: cell" in done.stdout


def test_the_bench_fails_on_a_wrong_word(model):
    _, folder, _ = exported(model, "mem", site="tanh")
    table = folder / "site_tanh.tables.mem"
    lines = table.read_text().splitlines()
    table.write_text("\n".join([*lines[:130], "00", *lines[131:]]))
    done = simulate(folder)
    assert done.returncode and "FAIL site_tanh: cell 0, inputs 2 and 0 give 0" in done.stdout


@pytest.mark.parametrize("to", ["header", "mem", "thresholds", "mlir"])
def test_a_changed_table_is_not_exported(model, to):
    artifact, path, _ = exported(model, to, "--keep-bits", 4)
    with h5py.File(artifact, "r+") as file:
        for pool in file["tables"].values():
            pool[0, 0] += 1
    assert "changed after it was written" in refusal("export", artifact, "--to", to, "-o", path)


@pytest.mark.parametrize("to", ["header", "mem", "thresholds"])
def test_a_changed_form_is_not_exported(model, to):
    artifact, path, _ = exported(model, to, "--form", "thresholds")
    with h5py.File(artifact, "r+") as file:
        file["forms"][3] += 1
    assert "changed after it was written" in refusal("export", artifact, "--to", to, "-o", path)


def test_concrete_is_refused_a_form_with_the_option_that_gives_tables():
    model = ROOT / "examples/digits/digits.onnx"
    report("compile", model, "-o", "a.h5")
    for to in ("mlir", "concrete"):
        message = refusal("export", "a.h5", "--to", to, "--model", model, "-o", "a")
        assert "an exact form" in message and "--target concrete" in message


def test_an_artifact_with_no_site(tmp_path):
    model = wide.siteless(tmp_path / "m.onnx")
    artifact, header, _ = exported(model, "header")
    for compiler in COMPILERS:
        subprocess.run([*compiler, *STRICT, "-fsyntax-only", header], check=True)
    assert simulate(exported(model, "mem")[1]).returncode == 0
    assert exported(model, "mlir")[1].read_text().endswith("module {\n}\n")
    assert "has no site" in refusal("export", artifact, "--to", "thresholds", "-o", "t.onnx")


def test_bad_usage_is_refused(model):
    report("compile", model, "-o", "a.h5")
    export = ["export", "a.h5", "--to"]
    assert "the nearest is 'tanh'" in refusal(*export, "header", "-o", "a.h", "--site", "than")
    assert "also an input" in refusal(*export, "header", "-o", "a.h5")
    assert "--model" in refusal(*export, "concrete", "-o", "a.py")
    assert "whole model" in refusal(*export, "onnx", "-o", "a", "--model", model, "--site", "tanh")
    assert "two inputs" in refusal(*export, "thresholds", "-o", "a.onnx", "--site", "join")
