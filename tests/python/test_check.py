"""`check`, against plain loops."""

import codecs
import json

import numpy as np
import pytest
from harness import ROOT, refusal, report, run
from schemes import SCHEMES, away, multiplier_of, part, rescale, results
from scipy import special

METHODS = ["prove", "enumerate", "reference"]
INT8, INT12 = np.arange(-128, 128), np.arange(-2048, 2048)


@pytest.fixture
def spec(tmp_path):
    def write(content):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / "spec.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "spec.yaml"

    return write


def assert_results(path, *expected, status=None):
    """With no bound in the spec, a check may be off by one step."""
    status = int(any(it["max_error"] > 1 for it in expected)) if status is None else status
    for method in METHODS:
        sites = report("check", path, "--method", method, status=status)["sites"]
        assert [part(*it) for it in zip(sites, expected, strict=True)] == list(expected), method


def test_each_scheme_against_each_other(spec):
    xs, pairs = np.arange(-9000, 9000), [(a, b) for a in SCHEMES for b in SCHEMES]
    checks = [
        {
            "input": {"range": [-9000, 8999]},
            "output": {"type": "int8", "zero": 5},
            "rebase": {"scheme": own, "multiplier": 3 << 29, "exponent": -5},
            "against": rival,
        }
        for own, rival in pairs
    ]
    ys = {it: np.clip(rescale(xs, 3 << 29, 36, it) + 5, -128, 127) for it in SCHEMES}
    assert_results(spec({"checks": checks}), *(results(xs, ys[b], ys[a]) for a, b in pairs))


@pytest.mark.parametrize("multiplier", [1583594044, 2**31 - 1])
def test_the_reduced_multiplier_against_the_whole_one(multiplier, spec):
    xs = np.arange(2**36, 2**36 + 9000)
    check = {
        "input": {"range": [int(xs[0]), int(xs[-1])]},
        "rebase": {"scheme": "reduced", "multiplier": multiplier, "exponent": -20},
        "against": {"scheme": "up", "multiplier": multiplier, "exponent": -20},
    }
    found = results(xs, *(rescale(xs, multiplier, 51, it) for it in ("up", "reduced")))
    assert found["inexact"]
    assert_results(spec(check), found)
    assert_results(spec(check | {"against": "up"}), found)


@pytest.mark.parametrize("given", [{}, {"multiplier": 21, "shift": 10}])
def test_a_multiplier_against_its_scales(given, spec):
    check = {
        "input": {"type": "int12", "scale": 0.0013},
        "output": {"type": "uint5", "scale": 0.061, "zero": 2},
        "rebase": {"scheme": "double"} | given,
        "against": {"function": "Identity", "rounding": "even"},
    }
    got = rescale(INT12, *(given.values() or multiplier_of(0.0013 / 0.061)), "double")
    expected = np.rint(INT12 * 0.0013 / 0.061)
    found = results(INT12, *(np.clip(it + 2, 0, 31) for it in (expected, got)))
    assert found["inexact"]
    assert_results(spec(check), found)


@pytest.mark.parametrize("units", ["integer", "real"])
def test_thresholds_in_float32(units, spec):
    """As MultiThreshold has them: the input and the threshold are both rounded first."""
    is_real, xs = units == "real", np.arange(2**25 - 3000, 2**25 + 3000)
    zero, scale, step = 2**25 * is_real, 0.1 if is_real else 1, 0.3 if is_real else 1
    values = np.float32((xs[501::700] - zero) * scale)
    reached = (np.float32((xs - zero) * np.float64(np.float32(scale)))[:, None] >= values).sum(1)
    thresholds = {"values": [float(str(it)) for it in values], "type": "float32", "units": units}
    check = {
        "input": {"range": [int(xs[0]), int(xs[-1])], "scale": scale, "zero": zero},
        "output": {"range": [-4, 12], "scale": step},
        "thresholds": thresholds | {"out-scale": 2 * step, "out-bias": -4 * step},
        "against": "Identity",
    }
    expected = away((xs - zero) * scale / step).clip(-4, 12)
    for method in METHODS:
        (site,) = report("check", spec(check), "--method", method, status=1)["sites"]
        assert site["histogram"] == np.bincount(np.int64(abs(2 * reached - 4 - expected))).tolist()


@pytest.mark.parametrize("order", ["ascending", "bits"])
def test_a_table_with_one_bad_entry(order, spec):
    right = np.clip(away(special.expit((INT8 - 3) * 0.05) * 256) - 128, -128, 127).astype(int)
    given = right + 2 * (INT8 == -7)
    check = {
        "input": {"type": "int8", "scale": 0.05, "zero": 3},
        "output": {"type": "int8", "scale": 1 / 256, "zero": -128},
        "table": {"values": np.roll(given, 128 * (order == "bits")).tolist(), "order": order},
        "against": "Sigmoid",
    }
    assert_results(spec(check), results(INT8, right, given), status=1)
    assert run("check", spec(check)).stdout.count("; accept it with --max-error") == 1
    assert report("check", spec(check | {"max-error": 2}))["verdict"] == "pass"
    assert report("check", spec(check), "--max-error", 2)["verdict"] == "pass"


@pytest.mark.parametrize("interpolation", ["none", "tosa", "tflite"])
def test_a_coarse_table(interpolation, spec):
    def curve(xs):
        return np.where(xs < 0, np.expm1(xs / 512) * 0.5, xs / 512) * 1000

    entries, below, fraction = (
        curve(np.arange(-2048, 2049, 32)).astype(int),
        INT12 // 32,
        INT12 % 32,
    )
    between = entries[below + 64] * (32 - fraction) + entries[below + 65] * fraction
    got = {"none": entries[below + 64], "tosa": between, "tflite": (between + 16) >> 5}
    finer = 32 if interpolation == "tosa" else 1
    check = {
        "input": {"type": "int12", "scale": 1 / 512},
        "output": {"type": "int32", "scale": 0.001 / finer},
        "table": {"values": entries.tolist(), "shift": 5, "interpolation": interpolation},
        "against": {"function": "elu", "alpha": 0.5},
    }
    expected = away(curve(INT12) / 1000 / (0.001 / finer))
    assert_results(spec(check), results(INT12, expected, got[interpolation]))


def test_thresholds_that_fall(spec):
    thresholds = [700.5, -900, -300.25, 0, 0, 1500]
    check = {
        "input": {"type": "int12", "scale": 1 / 1024},
        "output": {"range": [-6, 6], "scale": 1 / 6},
        "thresholds": {"values": thresholds, "out-scale": -2, "out-bias": 6},
        "against": {"function": ["Neg", "Tanh"], "rounding": "floor"},
    }
    got = 6 - 2 * np.greater_equal.outer(INT12, thresholds).sum(1)
    assert_results(spec(check), results(INT12, np.floor(np.tanh(-INT12 / 1024) * 6), got))


@pytest.mark.parametrize(
    ("more", "count", "first"),
    [
        ({"table": {"values": [0] * 200}}, 56, 72),
        ({"table": {"values": [0] * 200, "first": -100}}, 56, -128),
        ({"table": {"values": [0, 0, 40000], "interpolation": "tosa"}}, 128, 0),
        ({"rebase": {"scheme": "up"}, "limit-bits": 7}, 128, -128),
    ],
)
def test_inputs_that_overflow_fail(more, count, first, spec):
    check = {"input": {"type": "int8"}, "output": {"type": "int32"}, "against": "Identity"}
    (site,) = report("check", spec(check | more), status=1)["sites"]
    assert (site["overflows"], site["first_overflow"]["input"]) == (count, [first])


def test_inputs_with_no_value_fail(spec):
    check = "{input: {type: int8}, output: {type: int8}, rebase: {scheme: up}, against: sqrt}"
    assert report("check", spec(check), status=1)["undefined"] == 128
    assert "sites" not in run("check", spec(check)).stdout.splitlines()[-1]


def test_the_tflite_example_finds_where_one_rounding_and_two_differ():
    example = ROOT / "examples/check/tflite.yaml"
    xs = np.arange(-(2**31), -(2**31) + 1000)
    first = results(xs, *(rescale(xs, 1583594044, 40, it) for it in ("up", "double")))["worst"]
    (site,) = report("check", example, ranks=2)["sites"]
    assert (site["points"], site["worst"]) == (2**32, first)
    assert site["inexact"] == pytest.approx(2**32 / 1024, rel=1e-4)  # half of one step in 2^9
    assert f" {first['input'][0]} " in run("check", example).stdout


def test_the_other_examples_say_what_their_comments_do():
    finn = report("check", ROOT / "examples/check/finn.yaml")["sites"]
    assert [it["inexact"] for it in finn] == [0, 4]
    xs, entries = np.arange(-32768, 32768), np.rint(np.tanh(np.arange(-256, 257) / 64) * 2**15)
    got = np.interp(xs, np.arange(-256, 257) * 128, entries) * 128
    (tosa,) = report("check", ROOT / "examples/check/tosa.yaml")["sites"]
    expected = results(xs, away(np.tanh(xs / 2**13) * 2**22), got)
    assert part(tosa, expected) == expected


PLAIN = """name: caf\u00e9
input: {type: int16}
rebase:
  scheme: floor
  multiplier: 16
  shift: 6
against: up
max-error: 1
"""
SAVED = {
    "crlf and a mark": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": codecs.BOM_UTF16_LE + PLAIN.encode("utf-16-le"),
    "capitals": PLAIN.upper().replace("CAF\u00c9", "caf\u00e9"),
    "blank lines and markers": "# mine\n---\n\n" + PLAIN.replace("\n", "  \n\n") + "...\n",
    "other numbers": PLAIN.replace(": 16", ": 0x10").replace(": 6", ": '6.0'"),
    "underscores": PLAIN.replace("max-error", "max_error"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_spec_is_read_as_people_save_it(form, spec):
    expected = report("check", spec(PLAIN))
    found = report("check", spec(SAVED[form]))
    assert found["inexact"] == 2**15
    assert found | {"run": 0} == expected | {"run": 0}


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        (PLAIN, "", "empty"),
        (PLAIN, "[1, 2]", "keys"),
        (PLAIN, "checks: []", "a list of 1 to"),
        (PLAIN, PLAIN + "---\n" + PLAIN, "second document"),
        (PLAIN, "checks: &a [*a]", "keys"),
        ("  scheme", "\tscheme", "line 4"),
        ("floor", "nearest", "away, up, floor, double"),
        ("multiplier", "multiplyer", "'multiplyer'"),
        (": 16", ": 1,6", "'1,6'"),
        (": 16", ": 0", "from 1 to"),
        (": 6", ": -6", "exponent"),
        ("  shift: 6\n", "", "shift"),
        ("int16", "int64", "'int64'"),
        ("type: int16", "scale: 2", "type or its range"),
        ("type: int16", "type: int8, range: [0, 255]", "'255'"),
        ("type: int16", "type: int8, scale: 0", "above 0"),
        ("type: int16", "type: int8, zero: 3", "accumulator"),
        ("against: up\n", "", "'against' is missing"),
        ("against: up", "against: Softmax", "'Softmax'"),
        ("against: up", "against: Tanh", "output needs"),
        ("against: up", "against: {function: Tanh, alpha: 2}", "alpha"),
        ("against: up", "against: up\nagainst: away", "twice"),
        ("against: up", "against: up\ntable: {values: [1]}", "just one"),
    ],
)
def test_a_bad_spec_is_refused_with_its_cause(old, new, hint, spec):
    message = refusal("check", spec(PLAIN.replace(old, new)))
    assert "spec.yaml" in message
    assert hint in message
