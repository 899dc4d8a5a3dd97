"""What the documents show is what happens."""

import re

from harness import ROOT, report, run
from test_artifact import KEEP, expected_table, network


def test_the_reader_of_the_artifact_works(tmp_path):
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/artifact.md").read_text(), re.S)[1], names)
    path = tmp_path / "out.h5"
    report("compile", network(tmp_path / "model.onnx"), "-o", path, *KEEP)
    # 900 is 3.52 steps of 256, and so has the index 4.
    assert names["look_up"](path, "dense", 0, 900) == expected_table("dense", 0)[128 + 4] == 64
    assert names["look_up"](path, "join", 0, -10, 100) == -10 / 2 + 100 / 4
    report("compile", tmp_path / "model.onnx", "-o", path, "--clamp")  # its domain ends at 764
    assert [names["look_up"](path, "dense", 0, x) for x in (-500, 400, 10**6)] == [0, 25, 48]


def test_the_readme_shows_the_demo(tmp_path):
    model = ROOT / "examples/digits/digits.onnx"
    output = run("compile", model, "-o", tmp_path / "out.h5").stdout
    shown = re.search(r"```text\n(.*?)\n```", (ROOT / "README.md").read_text(), re.S)[1]
    assert set(shown.splitlines()) - {"..."} <= set(output.splitlines())


def test_every_option_is_documented():
    page = "".join(it.read_text() for it in (ROOT / "docs").glob("*.md"))
    commands = re.findall(r"^  ([a-z]+) {2,}[A-Z]", run("--help").stdout, re.M)
    assert len(commands) >= 6
    helps = "".join(run(it, "--help").stdout for it in commands)
    assert {it for it in re.findall(r"--[a-z-]+", helps) if it not in page} == {"--output"}


def test_the_spec_in_the_manual_prints_what_is_shown(tmp_path):
    spec, shown = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/checking.md").read_text(), re.S)
    (tmp_path / "spec.yaml").write_text(spec)
    assert run("check", tmp_path / "spec.yaml").stdout.startswith(shown)
