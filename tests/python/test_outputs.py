"""No command destroys a file that is not its own to replace, or leaves half of an output."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph
from harness import refusal, report, run
from test_ezkl_settings import ARGUMENTS, network
from test_failures import disk_of
from test_fixed import model_of

EXPORT = "export out.h5 --to "
EZKL = "export fixed.h5 --to ezkl --model float.onnx -o "
# Each command, up to the name of a file that it writes, and a usual name for that.
WRITERS = {
    "compile model.onnx -o": "new.h5",
    "compile model.onnx -o out.h5 --write-sites": "sites.yaml",
    "plan model.onnx --write-sites": "sites.yaml",
    "edit model.onnx --simplify -o": "new.onnx",
    "edit gather.onnx -o hot.onnx --gather-to-matmul": "pre.onnx",
    EXPORT + "onnx --model model.onnx -o": "new.onnx",
    EXPORT + "concrete --model model.onnx -o": "circuit.py",
    EXPORT + "mlir -o": "sites.mlir",
    EXPORT + "header -o": "tables.h",
    EXPORT + "thresholds -o": "new.onnx",
    "report out.h5 -o": "page.html",
}


def two_sites(path):
    """The second has far more entries, and the weights are in a file of their own."""
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [1, 4]), 0.02)
    a = g.quantize(g.op("Tanh", x), 0.01, out="first")
    weights = g.dequantize(np.arange(16, dtype=np.int8).reshape(4, 4) % 3, 0.1)
    y = g.op("Sigmoid", g.op("MatMul", g.dequantize(a, 0.01), weights))
    model = onnx.load(g.save(path, g.quantize(y, 0.01, out="second")))
    external = {"location": "weights.bin", "size_threshold": 16}
    onnx.save(model, path, save_as_external_data=True, **external)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder, g = tmp_path_factory.mktemp("originals"), Graph()
    two_sites(folder / "model.onnx")
    rows = g.op("Gather", np.ones((300, 8), np.float32), g.input("i", np.int64, [1, 3]))
    g.save(folder / "gather.onnx", rows)
    onnx.save(model_of(network), folder / "float.onnx")
    (folder / "settings.json").write_text(json.dumps({"run_args": ARGUMENTS}))
    (folder / "sweep.yaml").write_text("models: model.onnx\n")
    with h5py.File(folder / "keras.h5", "w", userblock_size=512) as file:
        file["weights"] = np.ones(3)
    report("compile", "model.onnx", "-o", "out.h5", "--keep-bits", 10, cwd=folder)
    for name, reach in [("fixed.h5", "-1:1"), ("wider.h5", "-1000000:1000000")]:
        options = ["--ezkl-settings", "settings.json", "--input-range", reach, "--allow-skipped"]
        report("compile", "float.onnx", "-o", name, *options, cwd=folder, status=1)
    return folder


@pytest.fixture(autouse=True)
def folder(originals, tmp_path, monkeypatch):
    shutil.copytree(originals, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def session_at(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(path), options)


def contents():
    return {it: it.is_file() and it.read_bytes() for it in Path().rglob("*")}


def succeed(command, *more):
    done = run(*command.split(), *more)
    assert done.returncode == 0, done.stderr


def harmless_refusal(command, *more, **options):
    before = contents()
    message = refusal(*command.split(), *more, **options)
    assert contents() == before
    return message


@pytest.mark.parametrize("command", WRITERS)
def test_a_file_of_another_kind_is_never_replaced(command):
    victims = ["settings.json", "sweep.yaml", "weights.bin", "keras.h5"]
    victims += [] if command == "compile model.onnx -o" else ["fixed.h5"]
    victims += [] if "edit" in command else ["model.onnx"]
    for victim in victims:
        assert victim in harmless_refusal(command, victim)
    os.symlink("settings.json", WRITERS[command])
    assert WRITERS[command] in harmless_refusal(command, WRITERS[command])


@pytest.mark.parametrize("command", WRITERS)
def test_an_output_is_replaced_under_any_name_unless_it_is_read_only(command):
    Path("result").touch()
    succeed(command, "result")
    succeed(command, "result")
    os.chmod("result", 0o444)
    assert "read-only" in harmless_refusal(command, "result")


def test_a_damaged_artifact_can_be_compiled_again():
    whole = Path("out.h5").read_bytes()
    for damaged in (whole[:20], whole[:2000], bytes(len(whole))):
        Path("out.h5").write_bytes(damaged)
        succeed("compile model.onnx --keep-bits 10 -o out.h5")
        assert Path("out.h5").read_bytes() == whole


def test_two_outputs_are_not_one_file_under_two_names():
    os.symlink(".", "here")
    assert "both name" in harmless_refusal("compile model.onnx -o a --write-sites here/a")
    assert "both name" in harmless_refusal("edit gather.onnx -o a --gather-to-matmul here/a")


def test_a_compile_that_fails_leaves_the_sites_that_it_read():
    Path("sites.yaml").write_text("second: {keep-bits: 4}\n")
    command = "compile model.onnx -o out.h5 --sites sites.yaml --write-sites sites.yaml"
    harmless_refusal(command, status=3, **disk_of(4000))
    succeed(command)
    assert "for tluforge's --sites" in Path("sites.yaml").read_text()


def test_an_edit_writes_both_of_its_models_or_neither():
    command = "edit gather.onnx -o hot.onnx --gather-to-matmul pre.onnx"
    succeed(command)
    size = os.path.getsize("pre.onnx")
    assert size < os.path.getsize("hot.onnx")
    os.remove("pre.onnx")
    assert "hot.onnx" in harmless_refusal(command, status=3, **disk_of(size))


def test_a_failed_export_of_memories_leaves_the_folder_as_it_was():
    succeed(EXPORT + "mem -o whole")
    size = max(it.stat().st_size for it in Path("whole").iterdir()) - 1
    harmless_refusal(EXPORT + "mem -o new/folder", status=3, **disk_of(size))
    succeed("compile model.onnx -o coarse.h5 --keep-bits 4")
    succeed("export coarse.h5 --to mem -o mem")
    harmless_refusal(EXPORT + "mem -o mem", status=3, **disk_of(size))
    os.chmod("mem/bench.v", 0o444)
    assert "read-only" in harmless_refusal(EXPORT + "mem -o mem")
    os.chmod("mem/bench.v", 0o644)
    succeed(EXPORT + "mem -o mem")
    assert subprocess.run(["diff", "-r", "mem", "whole"]).returncode == 0


def test_an_export_of_memories_spares_another_test_bench():
    Path("bench.v").write_text("module mine; endmodule\n")
    assert "bench.v" in harmless_refusal(EXPORT + "mem -o .")


def test_an_export_for_ezkl_replaces_only_an_earlier_one():
    assert "compiled from" in harmless_refusal(EZKL + ".")
    Path("settings.json").write_text("{}")
    assert "settings.json" in harmless_refusal(EZKL + ".")
    os.remove("settings.json")
    shutil.copy("model.onnx", "network.onnx")
    assert "network.onnx" in harmless_refusal(EZKL + ".")
    for command in (EZKL, EZKL, EZKL.replace("fixed", "wider")):
        succeed(command + "safe")
    size = os.path.getsize("safe/settings.json") + 20
    assert "safe/network" in harmless_refusal(EZKL + "safe", status=3, **disk_of(size))
    succeed("compile float.onnx -o fixed.h5 --ezkl-settings safe/settings.json --input-range 0:0.1")
    assert "compiled from" in harmless_refusal(EZKL + "safe")


@pytest.mark.parametrize("name", ["spool", "identity.json"])
@pytest.mark.parametrize("command", ["compile model.onnx -o out.h5", "verify out.h5"])
def test_a_state_spares_the_files_that_it_finds(command, name):
    Path(name).write_text("mine")
    assert name in harmless_refusal(command, "--state", ".")


def test_a_state_s_files_are_no_place_for_an_output_or_a_link():
    assert "--state" in refusal("compile", "model.onnx", "--state", "state", "-o", "state/spool")
    succeed("verify out.h5 --state state")
    os.remove("state/spool")
    os.symlink("../model.onnx", "state/spool")
    assert "link" in harmless_refusal("verify out.h5 --state state")


def cache_with(data):
    """As Hugging Face lays it out: a snapshot's files are links to blobs."""
    snapshot = Path("hub/snapshots/0123/onnx")
    snapshot.mkdir(parents=True)
    Path("hub/blobs").mkdir()
    shutil.copy("model.onnx", "hub/blobs/aaaa")
    shutil.copy("weights.bin", Path("hub", data))
    (snapshot / "model.onnx").symlink_to("../../../blobs/aaaa")
    (snapshot / "weights.bin").symlink_to(f"../../../{data}")
    return snapshot / "model.onnx"


def test_a_model_in_the_hugging_face_cache_is_read_and_its_export_runs():
    model, feed = cache_with("blobs/bbbb"), {"x": np.int8([[1, -20, 30, 99]])}
    report("verify", "out.h5", "--model", model)
    expected = session_at(model).run(None, feed)
    for output in ("tabled.onnx", model.with_name("tabled.onnx")):
        succeed(EXPORT + "onnx --model", model, "-o", output)
        np.testing.assert_allclose(session_at(output).run(None, feed), expected, atol=1)
    succeed("edit --simplify", model, "-o", model.with_name("edited.onnx"))
    np.testing.assert_array_equal(
        session_at(model.with_name("edited.onnx")).run(None, feed), expected
    )
    assert "external data" in harmless_refusal(EXPORT + "onnx -o hub/blobs/bbbb --model", model)


@pytest.mark.parametrize(("data", "is_link"), [("blobs.bin", True), ("blobs/bbbb", False)])
def test_links_lead_nowhere_that_onnxruntime_would_not_follow(data, is_link):
    model = cache_with(data)
    if not is_link:
        model.unlink()
        shutil.copy("model.onnx", model)
    with pytest.raises(Exception, match="escapes"):
        session_at(model)
    assert "outside the model's folder" in refusal("plan", model)
