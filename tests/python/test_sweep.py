"""`sweep`, its baseline, and `diff`."""

import json
import os
import shutil
import signal
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from graphs import Graph
from harness import BINARY, ROOT, read_sites, refusal, report, run
from stopping import Running, size_of, slow_model, wait_until
from test_artifact import flip_entry

SWEEP = """\
models: [models/*.onnx]
options: {max-error: 40}
matrix:
  keep-bits: [6, 8]
  rounding: [exact, approximate]
"""


def ramp(path, step=8.0, dtype=np.int16, site="y", op="Relu"):
    """Its error grows as its step shrinks."""
    g = Graph()
    x = g.dequantize(g.input("x", dtype, [4]), 1 / 16)
    return g.save(path, g.quantize(g.op(op, x), step, np.int16(0), out=site))


@pytest.fixture
def sweep(tmp_path):
    folder = tmp_path / "my [nightly] sweep"
    (folder / "models").mkdir(parents=True)
    for name in "abcd":
        ramp(folder / f"models/{name}.onnx")
    (folder / "sweep.yaml").write_text(SWEEP)
    return folder / "sweep.yaml"


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text())


def by_model(summary, key):
    found = {}
    for it in summary["runs"]:
        found.setdefault(it["model"].removeprefix("models/").removesuffix(".onnx"), set()).add(
            it[key]
        )
    return {name: values.pop() if len(values) == 1 else values for name, values in found.items()}


def artifacts_in(folder):
    return {it.name: it.read_bytes() for it in folder.glob("*.h5")}


def test_each_run_is_what_its_command_gives(sweep, tmp_path):
    sweep.write_text(SWEEP.replace("[models/*.onnx]", "models/[ab].onnx"))
    summary = report("sweep", sweep, "-o", tmp_path / "out")
    assert summary == summary_in(tmp_path / "out")
    assert [(it["model"], it["options"]) for it in summary["runs"]] == [
        (f"models/{name}.onnx", {"max-error": 40, "keep-bits": bits, "rounding": mode})
        for name in "ab"
        for bits in (6, 8)
        for mode in ("exact", "approximate")
    ]
    made = artifacts_in(tmp_path / "out")
    for it in summary["runs"]:
        (tmp_path / "out" / it["artifact"]).unlink()
        path = {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
        again = subprocess.check_output(
            f"{it['command']} --json -q", shell=True, env=os.environ | path
        )
        assert [json.loads(again)[key] for key in ("verdict", "digest")] == ["pass", it["digest"]]
    assert artifacts_in(tmp_path / "out") == made
    assert len(made) == 8


def test_ranks_and_shards_write_the_same(sweep, tmp_path):
    slow_model(sweep.parent / "models/large.onnx")
    sweep.write_text(SWEEP.replace("40", "400"))
    report("sweep", sweep, "-o", tmp_path / "one")
    report("sweep", sweep, "-o", tmp_path / "ranks", ranks=3)
    first = report("sweep", sweep, "-o", tmp_path / "shards", "--shard", "2/3")
    assert (first["verdict"], first["verdicts"]["pass"]) == ("incomplete", 7)
    rest = [
        Running("sweep", sweep, "-o", tmp_path / "shards", "--shard", it) for it in ("1/3", "3/3")
    ]
    assert [it.status() for it in rest] == [0, 0]
    assert summary_in(tmp_path / "shards")["verdict"] == "pass"
    assert (
        artifacts_in(tmp_path / "one")
        == artifacts_in(tmp_path / "ranks")
        == artifacts_in(tmp_path / "shards")
    )


def test_a_broken_model_stops_no_other(sweep, tmp_path):
    (sweep.parent / "models/a.onnx").write_bytes(b"<not> a model")
    ramp(sweep.parent / "models/b.onnx", step=0.125, site="<y & \x01>")
    g = Graph()  # it is planned, and has no value at any entry
    x = g.dequantize(g.input("x", np.uint8, [4]), 1.0)
    g.save(sweep.parent / "models/c.onnx", g.quantize(g.op("Sqrt", g.op("Sub", x, 999.0)), 1.0))
    sweep.write_text(SWEEP.replace("*.onnx", "*.onnx, typo/*"))
    summary = report("sweep", sweep, "-o", tmp_path, status=1, ranks=2)
    verdicts = {"a": "error", "b": "fail", "c": "error", "d": "pass", "typo/*": "error"}
    assert (summary["verdict"], by_model(summary, "verdict")) == ("fail", verdicts)
    assert "a.onnx" in summary["runs"][0]["error"]
    suite = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert [suite.get(it) for it in ("tests", "failures", "errors")] == ["20", "4", "12"]
    assert "<y & ?>" in suite.find("testcase/failure").get("message")


def test_a_second_night_reports_exactly_what_happened(sweep, tmp_path):
    models = sweep.parent / "models"
    ramp(models / "better.onnx", step=4.0)
    ramp(models / "changed.onnx")
    ramp(models / "wider.onnx", 9999.0, np.int8, op="Neg")
    first = report("sweep", sweep, "-o", tmp_path / "monday")
    assert "change" not in first["runs"][0]
    quiet = report("sweep", sweep, "-o", tmp_path / "quiet", "--baseline", tmp_path / "monday")
    assert set(by_model(quiet, "change").values()) == {"same"}
    ramp(models / "a.onnx", step=4.0)
    (models / "b.onnx").write_bytes((models / "b.onnx").read_bytes()[:40])
    (models / "c.onnx").unlink()
    ramp(models / "better.onnx")
    ramp(models / "changed.onnx", site="renamed")
    ramp(models / "wider.onnx", 9999.0, op="Neg")
    ramp(models / "new.onnx")
    options = ["-o", tmp_path / "tuesday", "--baseline", tmp_path / "monday"]
    second = report("sweep", sweep, *options, status=1)
    expected = {"a": "worse", "b": "worse", "c": "missing", "d": "same", "wider": "worse"}
    assert by_model(second, "change") == expected | {it: it for it in ("better", "changed", "new")}
    assert second["runs"][0]["reasons"][0] == "site 'y': the error rose from 4 to 8"
    assert by_model(second, "verdict")["a"] == "pass"
    assert "the error rose" in run("sweep", sweep, *options).stdout
    third = report(
        "sweep", sweep, "-o", tmp_path / "third", "--baseline", tmp_path / "tuesday", status=1
    )
    assert set(by_model(third, "change").values()) == {"same"}


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_deleted_model_alone_fails_the_sweep(is_listed, sweep, tmp_path):
    sweep.write_text(
        "models: " + ("[models/a.onnx, models/b.onnx]" if is_listed else "models/[ab].onnx")
    )
    report("sweep", sweep, "-o", tmp_path / "before")
    (sweep.parent / "models/b.onnx").unlink()
    after = report(
        "sweep", sweep, "-o", tmp_path / "after", "--baseline", tmp_path / "before", status=1
    )
    assert by_model(after, "change") == {"a": "same", "b": "missing"}


def test_only_what_changed_is_done_again(sweep, tmp_path):
    line = ["sweep", sweep, "-o", tmp_path]
    assert "16 of 16" in run(*line).stderr
    assert run(*line).stderr == ""
    ramp(sweep.parent / "models/a.onnx", step=0.125)
    next(tmp_path.glob("d.*.h5")).unlink()
    stale = report(*line, "--summarize", status=1)
    assert (stale["verdict"], stale["verdicts"]["incomplete"]) == ("incomplete", 5)
    assert "5 of 5" in run(*line).stderr
    assert by_model(summary_in(tmp_path), "verdict")["a"] == "fail"


@pytest.mark.parametrize(("number", "status"), [(signal.SIGUSR1, 75), (signal.SIGKILL, -9)])
def test_an_unfinished_sweep_is_incomplete_and_resumes(number, status, sweep, tmp_path):
    sweep.write_text("models: [models/*]\noptions: {method: enumerate, keep-bits: 7}")
    line = ["sweep", sweep, "-o", tmp_path / "out"]
    assert report(*line)["verdict"] == "pass"
    slow_model(sweep.parent / "models/d.onnx")
    with Running(*line) as running:
        wait_until(lambda: any(size_of(it) for it in tmp_path.glob("out/runs/*.spool")))
        running.send_signal(number)
        assert running.status() == status
    assert summary_in(tmp_path / "out")["verdict"] == "incomplete"
    assert ElementTree.parse(tmp_path / "out/junit.xml").getroot().get("errors") == "1"
    assert "<b>incomplete</b>" in (tmp_path / "out/report.html").read_text()
    assert report(*line, ranks=2)["verdict"] == "pass"
    report("compile", sweep.parent / "models/d.onnx", "-o", tmp_path / "d.h5", "--keep-bits", 7)
    assert next(tmp_path.glob("out/d.*.h5")).read_bytes() == (tmp_path / "d.h5").read_bytes()
    assert not list(tmp_path.glob("out/runs/*.spool"))


def test_two_sweeps_cannot_share_runs(sweep, tmp_path):
    slow_model(sweep.parent / "models/a.onnx")
    sweep.write_text("models: [models/*]\noptions: {method: reference}")
    with Running("sweep", sweep, "-o", tmp_path, "--shard", "1/2"):
        wait_until((tmp_path / "summary.json").exists)
        assert "another run is using" in refusal("sweep", sweep, "-o", tmp_path)


def test_checks_and_options_of_every_kind(sweep, tmp_path):
    shutil.copy(ROOT / "examples/check/finn.yaml", sweep.parent)
    (sweep.parent / "ranges.json").write_text('{"x": [0, 99]}')
    sweep.write_text("""
        Models:
          - {path: ./models/a.onnx, options: {ranges: ranges.json, No_Fuse: Yes}}
          - {path: models/a.onnx, name: narrow, options: {input-range: {x: "-5:5"}, keep-bits: ~}}
        checks: finn.yaml
        options: {--keep-bits: 5, max-error: 9, fail-on-skipped: false}
        matrix: {method: [Prove, reference]}
    """)
    runs = report("sweep", sweep, "-o", tmp_path, "--state", tmp_path / "state")["runs"]
    assert [(it["name"], it["points"]) for it in runs[::2]] == [
        ("models/a.onnx method=prove", 100),
        ("narrow method=prove", 11),
        ("finn.yaml method=prove", 2**17),
    ]
    assert [it["max_error"] for it in runs[::2]] == [1, 0, 1]
    assert runs[5]["options"] == {"method": "reference", "max-error": 9}
    assert "--no-fuse" in runs[0]["command"] and "skipped" not in runs[0]["command"]


def test_methods_that_disagree_fail(sweep, tmp_path):
    sweep.write_text("models: models/a.onnx\nmatrix: {method: [prove, enumerate]}")
    second = report("sweep", sweep, "-o", tmp_path)["runs"][1]
    path = tmp_path / f"runs/{second['id']}.json"
    record = json.loads(path.read_text())
    record["sites"][0]["inexact"] += 1
    path.write_text(json.dumps(record))
    second = report("sweep", sweep, "-o", tmp_path, "--summarize", status=1)["runs"][1]
    assert "only the method differs" in second["failures"][0]


@pytest.mark.parametrize(
    "saved",
    [
        SWEEP.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        SWEEP.upper().replace("MODELS/*.ONNX", "models/*.onnx").encode("utf-16"),
        b'{"matrix": {"rounding": ["exact", "approximate"], "keep_bits": ["06", 8]},'
        b' "models": ["models/*", "./models/a.onnx"], "options": {"max-error": 40}}',
    ],
)
def test_a_sweep_is_read_as_people_save_it(saved, sweep, tmp_path):
    report("sweep", sweep, "-o", tmp_path / "clean")
    sweep.write_bytes(saved)
    summary = report("sweep", sweep, "-o", tmp_path / "saved", "--baseline", tmp_path / "clean")
    assert summary["changes"]["same"] == len(summary["runs"]) == 16


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        ("keep-bits", "keep-bit", "line 4: 'keep-bit'"),
        ("max-error", "output", "'output'"),
        ("[6, 8]", "[6, 80]", "1 to 16"),
        ("[6, 8]", "[]", "no value"),
        ("40", "[4, 8]", "under matrix"),
        ("exact,", "exakt,", "'exakt'"),
        ("max-error: 40", "no-fuse: maybe", "'maybe'"),
        ("max-error: 40", "dim: batch", "NAME=N"),
        ("{max-error: 40}", "max-error", "options with values"),
        ("matrix", "matrices", "'matrices'"),
        ("[models/*.onnx]", "[]", "nothing to run"),
        ("models/*.onnx", "models/*, {path: models/a.onnx, options: {no-fuse: on}}", "a name"),
        ("models/*.onnx", "{path: models/*, name: all}", "fits 4"),
        ("[6, 8]", f"{[*range(1, 17)] * 20}\n  max-error: {[*range(400)]}", "more than"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_runs(old, new, hint, sweep, tmp_path):
    sweep.write_text(SWEEP.replace(old, new))
    assert hint in refusal("sweep", sweep, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        (["--baseline", "nowhere"], "nowhere has no summary.json"),
        (["--baseline", "."], "output folder too"),
        (["--shard", "0/2"], "K from 1 to N"),
        (["--shard", "1/2", "--summarize"], "--shard"),
    ],
)
def test_bad_options_are_refused(options, hint, sweep, tmp_path):
    assert hint in refusal("sweep", sweep, "-o", ".", *options, cwd=tmp_path)


def compiled(folder, name, *options, **model):
    report("compile", ramp(folder / "model.onnx", **model), "-o", folder / name, *options)
    return folder / name


def test_diff_gives_the_change_and_the_first_entry(tmp_path):
    a = compiled(tmp_path, "a.h5", "--keep-bits", 8)
    assert report("diff", a, a)["sites"] == [
        {"name": "y", "change": "same", "reasons": [], "first_difference": None}
    ]
    b = compiled(tmp_path, "b.h5", "--keep-bits", 8, step=4.0)
    before, after = (read_sites(it)["y"].tables[0] for it in (a, b))
    entry = np.flatnonzero(before != after)[0]
    (site,) = report("diff", a, b, status=1)["sites"]
    assert site["change"] == "worse"
    assert site["first_difference"] == {
        "cell": 0,
        "entry": entry,
        "before": before[entry],
        "after": after[entry],
    }
    assert report("diff", b, a, status=1)["change"] == "better"
    assert f"entry {entry} of cell 0" in run("diff", a, b).stdout
    renamed = report("diff", a, compiled(tmp_path, "c.h5", "--keep-bits", 8, site="z"), status=1)
    assert [(it["name"], it["change"]) for it in renamed["sites"]] == [
        ("z", "new"),
        ("y", "missing"),
    ]


def test_diff_sees_an_entry_that_was_changed_in_the_file(tmp_path):
    report(
        "compile", ROOT / "examples/digits/digits.onnx", "-o", tmp_path / "a.h5", "--keep-bits", 8
    )
    flip_entry(shutil.copy(tmp_path / "a.h5", tmp_path / "b.h5"), "silu_q", 5, 200)
    found = report("diff", tmp_path / "a.h5", tmp_path / "b.h5", status=1)
    (site,) = (it for it in found["sites"] if it["change"] != "same")
    assert (found["change"], site["name"]) == ("changed", "silu_q")
    assert [site["first_difference"][it] for it in ("cell", "entry")] == [5, 200]


@pytest.mark.parametrize("harm", ["emptied", "failed", "one entry"])
def test_a_run_holds_only_with_the_artifact_that_it_wrote(harm, sweep, tmp_path):
    sweep.write_text("models: models/a.onnx\noptions: {keep-bits: 6}")
    out, page = tmp_path / "out", tmp_path / "page.html"
    artifact = out / report("sweep", sweep, "-o", out)["runs"][0]["artifact"]
    right = artifact.read_bytes()
    if harm == "emptied":
        artifact.write_bytes(b"")
    elif harm == "failed":  # with the same digest
        options = ["--keep-bits", 6, "--max-error", 0]
        report("compile", sweep.parent / "models/a.onnx", "-o", artifact, *options, status=1)
    else:
        flip_entry(artifact, "y", 0, 3)
    assert run("report", out, "-o", page).returncode == 0
    assert "<title>incomplete" in page.read_text()
    later = report("sweep", sweep, "-o", tmp_path / "later", "--baseline", out, status=1)
    assert later["runs"][0]["change"] == "missing"
    assert report("sweep", sweep, "-o", out, "--summarize", status=1)["verdict"] == "incomplete"
    assert report("sweep", sweep, "-o", out)["verdict"] == "pass"
    assert artifact.read_bytes() == right
    artifact.unlink()
    assert report("sweep", sweep, "-o", tmp_path / "later", "--baseline", out)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("in_spec", "entry", "shared", "verdicts"),
    [
        ("", "{}", "options: {max-error: 0}", ["fail"]),
        ("", "{}", "matrix: {max-error: [0, 1]}", ["fail", "pass"]),
        ("max-error: 1", "{}", "options: {max-error: 0}", ["fail"]),
        ("max-error: 0", "{}", "options: {max-error: 1}", ["fail"]),
        ("max-error: 0", "{max-error: 1}", "options: {max-error: 0}", ["pass"]),
    ],
)
def test_a_sweep_s_max_error_tightens_its_checks(in_spec, entry, shared, verdicts, sweep, tmp_path):
    spec = (ROOT / "examples/check/finn.yaml").read_text()  # its largest error is 1
    (sweep.parent / "spec.yaml").write_text(spec.replace("max-error: 1", in_spec))
    sweep.write_text(f"checks: {{path: spec.yaml, options: {entry}}}\n{shared}")
    summary = report("sweep", sweep, "-o", tmp_path, status=int("fail" in verdicts))
    assert [it["verdict"] for it in summary["runs"]] == verdicts


@pytest.mark.parametrize(("shared", "status"), [("", 1), ("options: {max-error: 256}", 0)])
def test_a_sweep_s_max_error_replaces_a_check_s_default(shared, status, sweep, tmp_path):
    spec = (ROOT / "examples/check/tosa.yaml").read_text()
    (sweep.parent / "spec.yaml").write_text(spec.replace("max-error: 256", ""))
    sweep.write_text(f"checks: spec.yaml\n{shared}")
    assert 1 < report("sweep", sweep, "-o", tmp_path, status=status)["runs"][0]["max_error"] <= 256


@pytest.mark.parametrize("name", ["summary.json", "junit.xml", "report.html"])
def test_a_sweep_spares_the_files_that_it_finds(name, sweep, tmp_path):
    (tmp_path / name).write_text("mine")
    assert name in refusal("sweep", sweep, "-o", tmp_path)
    assert (tmp_path / name).read_text() == "mine" and not artifacts_in(tmp_path)


def test_a_sweep_writes_through_no_link_to_its_model(sweep, tmp_path):
    sweep.write_text("models: models/a.onnx")
    model = sweep.parent / "models/a.onnx"
    artifact = tmp_path / report("sweep", sweep, "-o", tmp_path)["runs"][0]["artifact"]
    before = model.read_bytes()
    artifact.unlink()
    artifact.symlink_to(model)
    assert "a model" in report("sweep", sweep, "-o", tmp_path, status=1)["runs"][0]["error"]
    assert model.read_bytes() == before


def test_a_sweep_that_noted_no_hashes_is_held_to_its_digests_and_verdicts(sweep, tmp_path):
    sweep.write_text("models: models/a.onnx\noptions: {keep-bits: 6}")
    summary, page = report("sweep", sweep, "-o", tmp_path), tmp_path / "page.html"
    del summary["runs"][0]["artifact_sha256"]
    (tmp_path / "summary.json").write_text(json.dumps(summary))
    again = [
        "compile",
        sweep.parent / "models/a.onnx",
        "-o",
        tmp_path / summary["runs"][0]["artifact"],
    ]
    for options, verdict in [
        ([6], "pass"),
        ([7], "incomplete"),
        ([6, "--max-error", 0], "incomplete"),
    ]:
        run(*again, "--keep-bits", *options)
        run("report", tmp_path, "-o", page)
        assert f"<title>{verdict}" in page.read_text()


def test_accepting_a_failed_night_says_so(tmp_path):
    for bound, has_failed in (255, False), (0, True):
        options = {"keep-bits": 4, "max-error": bound}
        sweep = {"models": [str(ROOT / "examples/digits/digits.onnx")], "options": options}
        (tmp_path / "sweep.yaml").write_text(json.dumps(sweep))
        run("sweep", tmp_path / "sweep.yaml", "-o", tmp_path / str(bound))
        command = [ROOT / "jobs/accept", tmp_path, str(bound)]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert ("That night failed" in done.stderr) == has_failed
