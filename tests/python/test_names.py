"""Paths and tensor names with spaces, quotes and other scripts, in every command and export."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph
from harness import ROOT, read_sites, refusal, report, run
from test_cli import ROUNDED, ramp

NAMES = ["a b", 'it\'s "so"\\', "/net/0:a=b", "%s%n", "\u5c42\u00e9", "a\nb\t\x1b[2J", "n" * 5000]
STEMS = ["my model", 'it\'s "so"', "%s%d", "a\nb", "\u5c42", "$(x) <b>[*", "\udce9"]


def succeed(*args):
    done = run(*args)
    assert done.returncode == 0, done.stderr


def layer(path, name):
    """A whole network that every export takes."""
    g = Graph()
    x = g.dequantize(g.quantize(g.input(f"{name}.in", np.float32, [1, 2]), 0.5), 0.5)
    y = g.op("MatMul", x, g.dequantize(np.int8([[1, -2], [3, 1]]), 0.25), name=f"{name}.node")
    y = g.quantize(g.op("Relu", y), 1.0, out=name)
    return g.save(path, g.dequantize(y, 1.0, out=f"{name}.out"))


def export_all(model, artifact, stem):
    """Each export must be read by a tool of its language."""
    paths = {}
    for to in ("onnx", "concrete", "mlir", "header", "thresholds", "mem"):
        paths[to] = artifact.with_name(f"{stem}.{to}")
        succeed("export", artifact, "--model", model, "--to", to, "-o", paths[to])
    onnxruntime.InferenceSession(paths["onnx"].read_bytes())
    assert onnx.load_from_string(paths["thresholds"].read_bytes()).graph.node
    compile(paths["concrete"].read_bytes(), "circuit", "exec")
    subprocess.run(
        ["cc", "-fsyntax-only", "-xc", "-"], input=paths["header"].read_bytes(), check=True
    )
    sources = sorted(it.name for it in paths["mem"].glob("*.v"))
    subprocess.run(["iverilog", "-t", "null", *sources], cwd=paths["mem"], check=True)
    return paths


@pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))
def test_any_name_survives_and_none_reaches_the_terminal_raw(name, tmp_path):
    output = tmp_path / "out.h5"
    model = ramp(tmp_path / "model.onnx", source=f"{name}.in", site=name)
    args = ["compile", model, "-o", output, "--input-range", f"{name}.in=0:999", *ROUNDED]
    (site,) = report(*args, "--max-error", 0, status=1)["sites"]
    assert (site["name"], site["inputs"][0]["tensor"]) == (name, f"{name}.in")
    assert list(read_sites(output)) == [name]
    assert report("inspect", output, "--site", name)["name"] == name
    for shown in [["verify", output], ["inspect", output, "--site", name]]:
        text = run(*shown).stdout
        assert all(line.isprintable() for line in text.split("\n"))
        assert (name in text) == name.isprintable()


@pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))
def test_any_name_is_edited_costed_compared_and_exported(name, tmp_path):
    model, artifact = layer(tmp_path / "model.onnx", name), tmp_path / "out.h5"
    succeed("edit", model, "-o", model, "--simplify")
    report("compile", model, "-o", artifact, *ROUNDED)
    assert [it["name"] for it in report("cost", model, "--site", name)["sites"]] == [name]
    report("compile", model, "-o", tmp_path / "other.h5", "--keep-bits", 5)
    assert report("diff", artifact, tmp_path / "other.h5", status=1)["sites"][0]["name"] == name
    succeed("report", artifact, "-o", tmp_path / "page.html")
    paths = export_all(model, artifact, "tables")
    assert [it.name for it in onnx.load(paths["thresholds"]).graph.output] == [name]
    assert [it.name for it in onnx.load(paths["onnx"]).graph.output] == [f"{name}.out"]


@pytest.mark.parametrize("stem", STEMS, ids=range(len(STEMS)))
def test_any_path_works_in_every_command(stem, tmp_path):
    folder = tmp_path / stem
    folder.mkdir()
    model, artifact, sites, spec = (folder / f"{stem}.{it}" for it in ("onnx", "h5", "yml", "yaml"))
    assert "No such file" in refusal("plan", model)
    succeed("edit", layer(tmp_path / "plain.onnx", "y"), "-o", model, "--simplify")
    report("plan", model, *ROUNDED, "--write-sites", sites)
    line = ["compile", model, "-o", artifact, "--sites", sites, "--state", folder / stem]
    digest = report(*line)["digest"]
    assert report("verify", artifact, "--model", model)["digest"] == digest
    assert report("inspect", artifact)["digest"] == digest
    assert report("diff", artifact, artifact)["change"] == "same"
    report("cost", model)
    report("check", shutil.copy(ROOT / "examples/check/tosa.yaml", spec))
    succeed("report", artifact, "-o", folder / f"{stem}.html")
    export_all(model, artifact, f"{stem}.as")
    (folder / f"{stem}.as.onnx").unlink()

    spec.write_text(json.dumps({"models": ["*.onnx"], "options": {"keep-bits": 6}}))
    first, second = folder / f"{stem} 1", folder / f"{stem} 2"
    report("sweep", spec, "-o", first)
    (only,) = report("sweep", spec, "-o", second, "--baseline", first)["runs"]
    assert (only["change"], only["digest"]) == ("same", digest)
    assert len(ElementTree.parse(second / "junit.xml").findall(".//testcase")) == 1
    succeed("report", second, "-o", folder / f"{stem}.html")


def test_long_names_end_their_lines_and_the_columns_stay_aligned(tmp_path):
    site, source = "a;" * 40, "b;" * 50
    model = ramp(tmp_path / "model.onnx", source=source, site=site)
    report("compile", model, "-o", tmp_path / "m.h5")
    text = run("witness", tmp_path / "m.h5", "--model", model, "-o", tmp_path / "found").stdout
    head, first, second, rest, *_, closing = text.splitlines()
    assert (first, second) == (site, " " * head.index("tensor") + source)
    assert len(rest) == len(head) < 60 and rest.endswith("100%")
    assert closing.startswith("there is no failure to confirm")
