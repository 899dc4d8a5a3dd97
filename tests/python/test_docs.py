"""What the documents show is what happens."""

import re
import shutil

import numpy as np
import pytest
import tflite_files
import tflite_models
from graphs import Graph
from harness import ROOT, report, run
from manual import assert_shown, blocks, follow, section
from test_artifact import KEEP, expected_table, network

DIGITS = ROOT / "examples/digits/digits.onnx"


def test_the_reader_of_the_artifact_works(tmp_path):
    names = {}
    exec(blocks(section("docs/specification.md", "Looking a value up"), "python")[0][1], names)
    path = tmp_path / "out.h5"
    report("compile", network(tmp_path / "model.onnx"), "-o", path, *KEEP)
    # 900 is 3.52 steps of 256, and so has the index 4.
    assert names["look_up"](path, "dense", 0, 900) == expected_table("dense", 0)[128 + 4] == 64
    assert names["look_up"](path, "join", 0, -10, 100) == -10 / 2 + 100 / 4
    report("compile", tmp_path / "model.onnx", "-o", path, "--clamp")  # its domain ends at 764
    assert [names["look_up"](path, "dense", 0, x) for x in (-500, 400, 10**6)] == [0, 25, 48]


@pytest.mark.parametrize(
    ("page", "heading"),
    [
        ("README.md", None),
        ("docs/apis.md", "Compiling from Python"),
        ("docs/commands.md", "Reading the table"),
        ("docs/precision.md", "Cost beside error"),
        ("docs/specification.md", "The net"),
    ],
)
def test_an_example_prints_what_is_shown(page, heading, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    shutil.copy(DIGITS, tmp_path)
    follow(section(page, heading), tmp_path)


@pytest.mark.parametrize(
    "shown", ["a\n", "b\n", "b\na\n", "a\n...\na\n", "...\nb\nc\n", "a\nb 1.5\n"]
)
def test_other_output_is_noticed(shown, tmp_path):
    with pytest.raises(AssertionError):
        follow(f"```sh\necho a; echo b\n```\n```text\n{shown}```\n", tmp_path)


def test_a_command_that_fails_is_noticed(tmp_path):
    for code in "```python\nraise ValueError\n```\n", "```sh\ntluforge compile\necho\n```\n":
        with pytest.raises(AssertionError):
            follow(code, tmp_path)


def test_every_link_leads_somewhere():
    for page in ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md"):
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings]
                assert anchors.count(anchor) == 1, (page.name, name, anchor)


def test_every_option_is_documented():
    page = "".join(it.read_text() for it in (ROOT / "docs").glob("*.md"))
    commands = re.findall(r"^  ([a-z]+) {2,}[A-Z]", run("--help").stdout, re.M)
    assert len(commands) >= 6
    helps = "".join(run(it, "--help").stdout for it in commands)
    assert {it for it in re.findall(r"--[a-z-]+", helps) if it not in page} == {"--output"}


def test_the_spec_in_the_manual_prints_what_is_shown(tmp_path):
    text = section("docs/commands.md", "Checking someone else's arithmetic")
    (tmp_path / "spec.yaml").write_text(blocks(text, "yaml")[0][1])
    follow(text, tmp_path)


def shown_for(graph, tmp_path, *words):
    """All that a command prints for the graph, whose output is y."""
    graph.save(tmp_path / "model.onnx", "y")
    done = run(words[0], "model.onnx", *words[1:], cwd=tmp_path)
    return done.stderr + done.stdout


def test_a_dimension_that_matters_is_refused_as_shown(tmp_path):
    g = Graph(17)
    x = g.dequantize(g.input("x", np.int8, [1, "tokens"]), 0.5)
    g.quantize(g.op("ReduceMean", x, axes=[1], name="mean"), 0.5, out="y")
    assert_shown("docs/concepts.md", "Symbolic dimensions", shown_for(g, tmp_path, "plan"))


def test_nodes_are_listed_as_shown(tmp_path):
    g = Graph()
    weights, bias = np.full((6, 8), 0.25, np.float32), np.linspace(-0.5, 0.25, 8, dtype=np.float32)
    g.op("Gemm", g.input("x", np.float32, [1, 6]), weights, bias, name="dense", out="y")
    printed = shown_for(g, tmp_path, "plan", "--nodes", "--scale=7", "--input-range=-1:1")
    assert_shown("docs/precision.md", "Scales", printed)


def test_a_subnet_is_listed_as_shown(tmp_path):
    g = Graph()
    x, gate = (g.dequantize(g.input(it, np.int8, [1, 8]), 0.05) for it in ("x", "gate"))
    mean = g.op("ReduceMean", g.op("HardSwish", x, out="hardswish"), g.constant(np.int64([1])))
    g.quantize(g.op("Mul", mean, gate), 0.25, out="y")
    printed = shown_for(g, tmp_path, "compile", "-o", "model.h5")
    assert_shown("docs/precision.md", "Floats between quantizers", printed)


def test_two_artifacts_differ_as_shown(tmp_path):
    for bits in 12, 8:
        report("compile", DIGITS, "-o", tmp_path / f"{bits}.h5", "--keep-bits", bits)
    printed = run("diff", tmp_path / "12.h5", tmp_path / "8.h5").stdout
    assert_shown("docs/clusters.md", "Baselines", printed)


def test_a_line_that_is_shown_and_not_printed_is_noticed():
    with pytest.raises(AssertionError):
        assert_shown("docs/concepts.md", "Symbolic dimensions", "tluforge: model.onnx\n")


def test_a_sum_that_wraps_fails_as_shown(tmp_path):
    graph = tflite_models.product("CONV_2D", 4, 2.0**-25, 2**31 - 4 * 127 * 127)
    done = run("compile", tflite_files.save(tmp_path / "m.tflite", graph), "-o", tmp_path / "m.h5")
    assert_shown("docs/concepts.md", "What fails", done.stdout)
