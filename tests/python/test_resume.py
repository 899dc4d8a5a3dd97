"""`--state`: a run that is stopped anyhow goes on, to the same bytes."""

import os
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import harness
import numpy as np
import pytest
from harness import BINARY, ROOT, refusal, report, run
from stopping import Running, kill_at_random, size_of, slow_model, wait_until
from test_artifact import flip_entry

SLOW = ["--keep-bits", 7, "--rebase", "double", "--method", "enumerate"]


@dataclass
class Job:
    model: Path
    expected: bytes
    folder: Path

    def __post_init__(self):
        self.state, self.output = self.folder / "state", self.folder / "out/model.h5"
        self.spool = self.state / "spool"
        self.line = ["compile", self.model, "-o", self.output, "--state", self.state, *SLOW]
        self.output.parent.mkdir()

    def finish(self, ranks=None):
        """Returns the share of the points that earlier runs had done."""
        summary = report(*self.line, ranks=ranks)
        assert self.output.read_bytes() == self.expected
        return summary["run"]["resumed"] / summary["points"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    model = slow_model(tmp_path_factory.mktemp("resume") / "model.onnx", 2)
    report("compile", model, "-o", model.with_suffix(".h5"), *SLOW[:4])
    return model, model.with_suffix(".h5").read_bytes()


@pytest.fixture
def job(original, tmp_path):
    return Job(*original, tmp_path)


@pytest.mark.parametrize(
    ("number", "ranks", "target"),
    [
        (signal.SIGUSR1, None, None),
        (signal.SIGTERM, None, None),
        (signal.SIGUSR1, 3, None),
        (signal.SIGTERM, 2, 1),
    ],
)
def test_a_signal_stops_it_with_75_and_it_goes_on(number, ranks, target, job):
    with Running(*job.line, ranks=ranks) as running:
        running.await_work(job.spool)
        running.send_signal(number) if target is None else running.signal_rank(target, number)
        assert running.status() == 75
    assert running.messages.count("tluforge: stopped") == 1
    assert not job.output.exists()
    assert 0 < job.finish(None if ranks else 2) < 1
    assert job.finish() == 1


def test_with_no_state_a_signal_is_fatal(job):
    with Running(
        "compile", job.model, "-o", job.output, "--method", "reference", "--keep-bits", 4
    ) as running:
        running.stderr.readline()
        running.send_signal(signal.SIGUSR1)
        assert running.status() == -signal.SIGUSR1


def test_a_run_that_is_stuck_still_stops(job):
    pipe = job.folder / "ranges.json"
    os.mkfifo(pipe)
    with Running(*job.line, "--ranges", pipe) as running, pipe.open("w"):
        running.send_signal(signal.SIGTERM)
        assert running.status() == 75


def test_killed_at_random(job):
    assert kill_at_random(job.line, job.output, job.spool, job.expected, kills=8, seed=0)


def test_a_torn_or_damaged_record_is_redone(job):
    job.finish()
    whole, rng = job.spool.read_bytes(), np.random.default_rng(0)
    late, later = sorted(rng.integers(len(whole) * 0.9, len(whole), 2))
    for damaged in (
        whole[:-1],
        whole[:late],
        whole[:late] + bytes(len(whole) - late),
        whole[:later] + bytes([whole[later] ^ 1]) + whole[later + 1 :],
        whole[:late] + whole[:late],
        b"\xff" * 100,
    ):
        job.spool.write_bytes(damaged)
        assert job.finish() < 1
    job.spool.write_bytes(whole + whole)
    assert job.finish() == 1


@pytest.fixture
def quick(tmp_path):
    line = ["-o", tmp_path / "out.h5", "--state", tmp_path / "state"]
    shutil.copy(ROOT / "examples/digits/digits.onnx", tmp_path / "model.onnx")
    report("compile", tmp_path / "model.onnx", *line, "--keep-bits", 8)
    return ["compile", tmp_path / "model.onnx", *line, "--keep-bits", 8]


@pytest.mark.parametrize(
    ("more", "hint"),
    [
        (["--keep-bits", 9], "keep-bits was 8"),
        (["--method", "enumerate"], 'method was "prove"'),
        (["--input-range", "0:0.5"], "ranges was []"),
        (["--max-error", 99], "max-error was null"),
    ],
)
def test_state_from_other_options_is_refused(more, hint, quick, tmp_path):
    before = (tmp_path / "state/spool").read_bytes()
    assert f"other options, where {hint}" in refusal(*quick, *more)
    assert (tmp_path / "state/spool").read_bytes() == before


def test_state_from_another_model_or_build_is_refused(quick, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        other = shutil.copy(BINARY, tmp_path / "tluforge")
        other.write_bytes(other.read_bytes() + b"\0")
        patch.setattr(harness, "BINARY", other)
        assert "another build" in refusal(*quick)
    slow_model(tmp_path / "model.onnx")
    assert "another model" in refusal(*quick)


def test_a_spool_is_no_use_to_another_job_even_under_its_label(quick, tmp_path):
    other = [*quick, "--rounding", "truncate"]
    (tmp_path / "state").rename(tmp_path / "first")
    report(*other)
    (tmp_path / "first/spool").replace(tmp_path / "state/spool")
    assert report(*other)["run"]["resumed"] == 0


def test_two_runs_cannot_share_a_folder(job):
    with Running(*job.line, "--method", "reference") as running:
        wait_until(lambda: size_of(job.spool))
        assert f"another run is using {job.state}" in refusal(*job.line, "--method", "reference")
        assert running.poll() is None


def test_verify_resumes_but_never_over_a_changed_artifact(quick, tmp_path):
    line = ["verify", tmp_path / "out.h5", "--state", tmp_path / "again"]
    flip_entry(tmp_path / "out.h5", "relu_q", 0, 7)
    first, second = report(*line, status=1), report(*line, status=1)
    assert (second["run"]["resumed"], second["wrong_entries"]) == (second["points"], 1)
    assert first | {"run": 0} == second | {"run": 0}
    flip_entry(tmp_path / "out.h5", "relu_q", 0, 8)
    assert "another model" in refusal(*line)


def test_check_resumes(tmp_path):
    line = ["check", ROOT / "examples/check/tflite.yaml", "--state", tmp_path]
    assert run(*line).stdout == run(*line).stdout
    assert report(*line)["run"]["resumed"] == 2**32
