"""The C header in C and C++ compilers, and the .mem files in Icarus Verilog."""

import ctypes
import json
import re
import subprocess

import h5py
import numpy as np
import pytest
from consumers import every_input, exported, zoo
from harness import refusal, report
from schemes import SCHEMES, rescale

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror", "-O1"]
COMPILERS = [["cc", "-std=c99", "-xc"], ["c++", "-std=c++11", "-xc++"]]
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
        [*compiler, *STRICT, "-shared", "-fPIC", "-o", path, "-"],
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


@pytest.mark.parametrize("options", OPTIONS)
def test_the_header_reproduces_the_artifact_on_every_input(model, options):
    artifact, header, _ = exported(model, "header", *options)
    functions = re.findall(
        r"int64_t (tlu_\w+)\(uint32_t cell, int64_t x(, int64_t y)?", header.read_text()
    )
    calls = [f"{name}((uint32_t)r[0], r[1]{', r[2]' if y else ''})" for name, y in functions]
    assert {"tlu_tables_relu", "tlu_tables_relu_2", "tlu_tables_a_b_d"} <= dict(functions).keys()
    expected = every_input(artifact)
    assert len(calls) == len(expected) == 8
    for compiler in COMPILERS:
        call = shared_library(header, calls, compiler)
        for k, (name, rows) in enumerate(expected.items()):
            np.testing.assert_array_equal(call(k, rows), rows[:, 3], name)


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


def test_bad_usage_is_refused(model):
    report("compile", model, "-o", "a.h5")
    export = ["export", "a.h5", "--to"]
    assert "the nearest is 'tanh'" in refusal(*export, "header", "-o", "a.h", "--site", "than")
    assert "also an input" in refusal(*export, "header", "-o", "a.h5")
    assert "--model" in refusal(*export, "concrete", "-o", "a.py")
    assert "whole model" in refusal(*export, "onnx", "-o", "a", "--model", model, "--site", "tanh")
    assert "two inputs" in refusal(*export, "thresholds", "-o", "a.onnx", "--site", "join")
