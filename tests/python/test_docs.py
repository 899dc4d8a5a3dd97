"""What the documents show is what happens."""

import re
import shutil

import pytest
from harness import ROOT, report, run
from manual import blocks, follow, section
from test_artifact import KEEP, expected_table, network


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
    shutil.copy(ROOT / "examples/digits/digits.onnx", tmp_path)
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
