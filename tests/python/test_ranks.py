"""The same bytes, whatever the ranks, threads, instruction set or method."""

import hashlib
import json
import re
from pathlib import Path

import numpy as np
import pytest
from graphs import Graph
from harness import ROOT, read_sites, report, run

DIGITS = ROOT / "examples" / "digits" / "digits.onnx"
ROUNDED = ["--keep-bits", 10]
WIDE = 1 << 29  # a domain that takes several work units to enumerate


def instruction_sets():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {"scalar": set(), "avx2": {"avx2", "fma"}, "avx512": {"avx512f", "avx512dq"}}
    needs["neon"] = {"asimd"}
    return [name for name in needs if needs[name] <= flags]


def methods():
    """As the help lists them, so that a new one is tested too."""
    line = re.search(r"--method [^:]+:([^.]+)\.", run("compile", "--help").stdout)[1]
    names = re.findall(r"\w+", re.sub(r"\(the default\)|\bor\b", "", line))
    assert {"enumerate", "reference"} <= set(names)
    return names


def one_cell(path):
    """A site with a single cell, which ranks can share only by splitting its domain."""
    g = Graph()
    x = g.dequantize(g.input("x", np.int32, [1]), 2.0**-22)
    return g.save(path, g.quantize(x, 1.0, np.uint8(0), out="y"))


def build(folder, *args, ranks=None, threads=1, isa=""):
    """The hash of the artifact, and its report."""
    env = {"OMP_NUM_THREADS": str(threads), "TLUFORGE_ISA": isa}
    document = report("compile", *args, "-o", folder / "out.h5", ranks=ranks, env=env)
    ran = document["run"]
    assert (ran["ranks"], ran["threads"]) == (ranks or 1, (ranks or 1) * threads)
    assert ran["isa"] == (isa or instruction_sets()[-1])
    return hashlib.sha256((folder / "out.h5").read_bytes()).hexdigest(), document


@pytest.fixture(scope="module", params=["digits", "one large site"])
def case(request, tmp_path_factory):
    """Arguments, and the hash that they give on one thread with no launcher."""
    folder = tmp_path_factory.mktemp("ranks")
    args = [DIGITS, *ROUNDED]
    if request.param != "digits":
        args = [one_cell(folder / "m.onnx"), *ROUNDED, "--input-range", f"0:{WIDE - 1}"]
        args += ["--method", "enumerate"]
    return args, build(folder, *args)[0]


@pytest.mark.parametrize(("ranks", "threads"), [(None, 3), (1, 1), (2, 3), (5, 1)])
def test_ranks_and_threads_write_the_same_bytes(ranks, threads, case, tmp_path):
    args, expected = case
    assert build(tmp_path, *args, ranks=ranks, threads=threads)[0] == expected


def test_ranks_that_share_the_search_choose_the_same_bits(tmp_path):
    """The site has so many cells that the leader sends its trials to the workers."""
    g = Graph()
    x = g.dequantize(g.input("x", np.int16, [1, 200]), np.linspace(0.001, 0.02, 200), axis=1)
    args = [g.save(tmp_path / "m.onnx", g.quantize(x, 1.0, np.uint8(0), out="y"))]
    args += ["--keep-bits", "auto", "--max-error", 2]
    expected, document = build(tmp_path, *args)
    assert 1 < document["sites"][0]["settings"]["keep_bits"] < 16
    assert build(tmp_path, *args, ranks=3, threads=2)[0] == expected


@pytest.mark.parametrize("isa", instruction_sets())
def test_instruction_sets_write_the_same_bytes(isa, case, tmp_path):
    args, expected = case
    assert build(tmp_path, *args, isa=isa, threads=2)[0] == expected


def test_fast_methods_write_the_same_bytes(case, tmp_path):
    args, expected = case
    for method in set(methods()) - {"reference"}:
        assert build(tmp_path, *args, "--method", method, threads=2)[0] == expected, method


def test_every_method_writes_the_same_bytes_for_narrowed_digits(tmp_path):
    """MPFR would be slow over the proved domains."""
    ranges = tmp_path / "ranges.json"
    narrow = {"conv2": [-0.1, 0.1], "conv3": [-0.2, 0.2], "logits_float": [-1, 1]}
    ranges.write_text(json.dumps(narrow))
    args = [DIGITS, "--keep-bits", 6, "--ranges", ranges]
    expected = build(tmp_path, *args)[0]
    for method in methods():
        assert build(tmp_path, *args, "--method", method, ranks=2)[0] == expected, method


@pytest.mark.parametrize("method", methods())
def test_a_site_split_over_ranks_adds_up_to_numpy_s_counts(method, tmp_path):
    """A million points are dozens of units for `reference`, and the worst error recurs in each."""
    g = Graph()
    y = g.quantize(g.dequantize(g.input("x", np.int32, [1]), 2.0**-12), 1.0, np.int16(0))
    args = [g.save(tmp_path / "m.onnx", y), "--input-range", f"0:{2**20 - 1}", "--method", method]
    document = build(tmp_path, *args, "--keep-bits", 6, "--rounding", "truncate", ranks=3)[1]
    x = np.arange(2**20)
    errors = (np.rint(x / 2**12) - (x >> 14 << 2)).astype(int)
    (site,) = document["sites"]
    assert site["histogram"] == np.bincount(errors).tolist()
    assert site["worst"]["input"] == [errors.argmax()]


def test_ranks_verify_what_one_process_compiled(tmp_path):
    compiled = build(tmp_path, DIGITS, *ROUNDED)[1]
    verified = report("verify", tmp_path / "out.h5", "--model", DIGITS, ranks=2)
    assert (verified["digest"], verified["sites"]) == (compiled["digest"], compiled["sites"])


def test_ranks_print_one_report_and_share_a_failed_status(tmp_path):
    args = ["compile", DIGITS, "-o", tmp_path / "out.h5", *ROUNDED, "--max-error", 0]
    done = run(*args, ranks=3)
    assert (done.returncode, done.stdout) == (1, run(*args).stdout)


def test_sixty_four_ranks_write_the_same_bytes_as_one(tmp_path):
    assert build(tmp_path, DIGITS, *ROUNDED, ranks=64)[0] == build(tmp_path, DIGITS, *ROUNDED)[0]


def test_a_site_that_intervals_cannot_settle_is_still_shared_out(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int32, [1]), 1 / 64)
    model = g.save(tmp_path / "m.onnx", g.quantize(g.op("Sin", x), 1 / 64))
    args = [model, "--keep-bits", 16, "--input-range", f"0:{(1 << 26) - 1}", "--method"]
    walked = build(tmp_path, *args, "enumerate")[0]
    proved, document = build(tmp_path, *args, "prove", ranks=3)
    assert proved == walked
    assert document["run"]["dealing"]["units"] > 2


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("threads", [1, 3])
def test_threads_share_the_planning_of_a_large_layer(tmp_path, is_transposed, threads):
    rng, g = np.random.default_rng(0), Graph()
    weights = rng.integers(-127, 128, (1100, 2100), dtype=np.int8)
    scales = rng.uniform(1e-4, 2e-4, 2100).astype(np.float32)
    stored = g.dequantize(weights.T if is_transposed else weights, scales, axis=1 - is_transposed)
    x = g.dequantize(g.input("x", np.uint8, [1, 1100]), 1.0, np.uint8(3))
    y = g.quantize(g.op("Gemm", x, stored, transB=int(is_transposed)), 32.0, out="y")
    build(tmp_path, g.save(tmp_path / "m.onnx", y), "--keep-bits", 4, threads=threads)
    site = read_sites(tmp_path / "out.h5")["y"]
    ends = np.array([-3, 252])[:, None, None] * weights
    np.testing.assert_array_equal(site.per_cell("lo", 0)[0], ends.min(0).sum(0))
    np.testing.assert_array_equal(site.per_cell("hi", 0)[0], ends.max(0).sum(0))
    assert (site.per_cell("output_hi") >= site.look_up(site.per_cell("hi", 0))).all()
