"""`--keep-bits auto`, settings for single sites, targets, and `cost`."""

import numpy as np
import pytest
from graphs import Graph
from harness import read_sites, refusal, report, run
from layers import layer, pair

SITES = ["block1/relu", "block2/tanh", "join"]


@pytest.fixture
def model(tmp_path):
    return pair(tmp_path / "pair.onnx")


def kept(summary):
    return [it["settings"]["keep_bits"] for it in summary["sites"]]


def sites_file(folder, text):
    (folder / "sites.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return ["--sites", folder / "sites.yaml"]


@pytest.mark.parametrize(
    "options", [[], ["--clamp"], ["--clamp", "--entries", "minimax"], ["--no-overflow-protection"]]
)
def test_auto_keeps_the_fewest_bits_that_cost_shows_to_pass(model, options):
    sites = report("cost", model, *options)["sites"]
    for bound in (0, 2, 20):
        chosen = report("plan", model, "--keep-bits", "AUTO", "--max-error", bound, *options)
        passing = [
            [
                it["keep_bits"]
                for it in site["widths"]
                if it["max_error"] <= bound and not it["overflows"]
            ]
            for site in sites
        ]
        assert kept(chosen) == [min(it, default=16) for it in passing]


def test_a_bound_that_no_width_meets_fails_at_the_widest(model, tmp_path):
    options = ["--keep-bits", "auto", "--max-error", 0, "--max-index-bits", 9]
    summary = report("compile", model, "-o", tmp_path / "out.h5", *options, status=1)
    assert kept(summary) == [9, 9, 8]
    assert "above --max-error 0" in summary["failures"][0]


def test_auto_needs_a_bound(model, tmp_path):
    assert "--max-error" in refusal("plan", model, "--keep-bits", "auto")
    message = refusal("plan", model, *sites_file(tmp_path, "join: {keep-bits: auto}"))
    assert "'join'" in message and "--max-error" in message


@pytest.mark.parametrize("name", ["dense", 'a "b": #c*\t{é}\x85', "null", "x" * 300])
def test_the_file_that_auto_writes_gives_the_same_artifact(tmp_path, name):
    model, file = layer(tmp_path / "m.onnx", name), tmp_path / "sites.yaml"
    options = [
        "--keep-bits",
        "auto",
        "--max-error",
        3,
        "--clamp",
        "--entries",
        "minimax",
        "--rounding",
        "truncate",
    ]
    first = report("compile", model, "-o", tmp_path / "a.h5", *options, "--write-sites", file)
    second = report("compile", model, "-o", tmp_path / "b.h5", "--sites", file)
    assert (second["digest"], second["sites"]) == (first["digest"], first["sites"])
    for it in ("a.h5", "b.h5"):
        assert report("verify", tmp_path / it, "--model", model)["sites"] == first["sites"]


def test_later_patterns_win_and_a_name_beats_them_all(model, tmp_path):
    text = """
        block2/tanh: {keep-bits: 3}
        "*": {keep-bits: 5, rounding: truncate}
        block?/*: {keep-bits: 7, clamp: true}
    """
    summary = report(
        "plan", model, "--keep-bits", 12, "--entries", "minimax", *sites_file(tmp_path, text)
    )
    assert kept(summary) == [7, 3, 5]
    assert [it["settings"]["clamp"] for it in summary["sites"]] == [True, True, False]
    assert {(it["settings"]["rounding"], it["settings"]["entries"]) for it in summary["sites"]} == {
        ("truncate", "minimax")
    }


def test_a_sites_looser_bound_is_warned_of(model, tmp_path):
    (tmp_path / "sites.yaml").write_text("'*': {max-error: 2}")
    for bound, is_warned in [(1, True), (2, False)]:
        done = run("plan", model, "--sites", tmp_path / "sites.yaml", "--max-error", bound)
        assert ("looser max-error" in done.stdout + done.stderr) == is_warned


def test_a_site_has_its_own_bound_until_verify_is_given_one(model, tmp_path):
    out, file = tmp_path / "out.h5", sites_file(tmp_path, "join: {max-error: 0, keep-bits: 4}")
    (failure,) = report("compile", model, "-o", out, *file, status=1)["failures"]
    assert "'join'" in failure and "above its max-error 0" in failure
    assert report("verify", out, status=1)["failures"] == [failure]
    assert report("verify", out, "--max-error", 255)["verdict"] == "pass"


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf# mine\r\n\r\njoin:\r\n  Keep_Bits: 4.0\r\n  CLAMP: Yes\r\n",
        '{"join": {"keep_bits": "4", "clamp": true}}'.encode("utf-16"),
    ],
)
def test_the_file_may_be_saved_and_typed_in_other_ways(model, tmp_path, text):
    clean = report("plan", model, *sites_file(tmp_path, "join: {keep-bits: 4, clamp: true}"))
    assert report("plan", model, *sites_file(tmp_path, text))["sites"] == clean["sites"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Block2/tahn: {keep-bits: 4}", ["'Block2/tahn'", "the nearest is 'block2/tanh'"]),
        ("conv*: {clamp: true}", ["'conv*'"]),
        ("join: {bits: 4}", ["line 1", "'bits'", "keep-bits"]),
        ("join: {keep-bits: 0}", ["line 1", "from 1 to 16"]),
        ("join: {entries: best}", ["'best'", "minimax"]),
        ("join: 4", ["line 1", "keep-bits"]),
        ("join: {clamp: true}\njoin: {clamp: false}", ["line 2", "twice"]),
        ("- join", ["a line for each site"]),
        ("*: {clamp: true}", ["line 1", "YAML"]),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(model, tmp_path, text, words):
    message = refusal("plan", model, *sites_file(tmp_path, text))
    assert all(it in message for it in words), message


def test_the_file_of_sites_replaces_no_input_or_artifact(model, tmp_path):
    before = model.read_bytes()
    refusal("plan", model, "--write-sites", model)
    assert "both name" in refusal(
        "compile", model, "-o", tmp_path / "a", "--write-sites", tmp_path / "a"
    )
    assert model.read_bytes() == before


@pytest.mark.parametrize("target", ["concrete", "ezkl", "tflite", "finn"])
def test_a_target_is_the_options_that_it_prints(model, target, tmp_path):
    if target == "ezkl":
        g = Graph()
        model = g.save(
            tmp_path / "f.onnx", g.op("Tanh", g.op("Exp", g.input("x", np.float32, [2])))
        )
    command = ["compile", model, "-o", tmp_path / "out.h5", "--input-range", "-2:2"]
    said = run(*command, "--target", target.upper()).stderr.splitlines()[0]
    written = (tmp_path / "out.h5").read_bytes()
    assert said.startswith(f"--target {target} stands for --")
    assert run(*command, *said.split()[4:]).returncode == 0
    assert (tmp_path / "out.h5").read_bytes() == written


def test_the_users_options_beat_the_targets_in_any_order(model):
    for options in (
        ["--keep-bits", 4, "--no-clamp", "--target", "concrete"],
        ["--target", "concrete", "--keep-bits", 4, "--no-clamp"],
    ):
        settings = report("plan", model, *options)["settings"]
        assert (settings["keep_bits"], settings["clamp"]) == (4, False)


def test_a_row_of_cost_is_what_compile_reports(model, tmp_path):
    sites = report("cost", model, "--keep-bits", 6, "--dim", "batch=5", ranks=2)["sites"]
    summary = report(
        "compile", model, "-o", tmp_path / "out.h5", "--keep-bits", 6, "--dim", "batch=5"
    )
    stored = read_sites(tmp_path / "out.h5")
    assert [it["name"] for it in sites] == SITES
    for site, row in zip(sites, summary["sites"], strict=True):
        assert [it["keep_bits"] for it in site["widths"]] == [1, 2, 3, 4, 5, 6]
        assert all(row[key] == it for key, it in site["widths"][-1].items() if key != "keep_bits")
        assert row["table_bytes"] == np.unique(stored[row["name"]].tables, axis=0).size
        assert row["cost"]["lookups"] == 5 * 4
    # Its accumulator has 16 bits, and each that is removed takes a bootstrap.
    assert summary["sites"][0]["cost"]["bootstraps"] == 5 * 4 * (10 + 1)


def test_cost_of_one_site_ends_where_nothing_is_rounded(model):
    lines = run("cost", model, "--site", "join", "-q").stdout.splitlines()
    assert lines[1].startswith("join ") and lines[8].split()[:4] == ["8", "7,8", "0", "0"]
    assert not lines[9]
    assert "the nearest is 'join'" in refusal("cost", model, "--site", "joim")
