"""Which processes under mpirun are one job. tests/heavy does the same under srun."""

import json
import os
import subprocess
import sys

import pytest
from harness import BINARY, LEAKS, MPI_ENV, ROOT, WITHOUT_MPI, report
from test_sweep import ramp

# What each of two tasks runs, with $RANK its number; and for each artifact, the ranks that made it.
# `c` compiles to that name, and `e` does so in place of the shell.
SCRIPTS = {
    "e one": {"one": 2},
    "e own$RANK": {"own0": 1, "own1": 1},
    "cd task$RANK; e one": {"task0/one": 1, "task1/one": 1},
    "c a$RANK; c b$RANK; e one": {"a0": 1, "a1": 1, "b0": 1, "b1": 1, "one": 2},
    "if [ $RANK = 1 ]; then c only; fi; true": {"only": 1},
    'exec timeout 100 "$T" compile "$M" -o one.h5 --json >>one.json': {"one": 2},
}
PRELUDE = """set -e
RANK=$PMIX_RANK
c() { "$T" compile "$M" -o "$1.h5" --json >>"$1.json"; }
e() { exec "$T" compile "$M" -o "$1.h5" --json >>"$1.json"; }
"""
TWICE = """ "$@" >>first.json && "$@" >"second$PMIX_RANK.json" """


def prepare(folder, script):
    for name in ("task0", "task1"):
        (folder / name).mkdir()
    model = ramp(folder / "model.onnx")
    (folder / "task.sh").write_text(f"T='{BINARY}' M='{model}'\n{PRELUDE}{script}\n")


def ranks_used(folder):
    found = {str(it.relative_to(folder))[:-5]: it.read_text() for it in folder.rglob("*.json")}
    return {name: json.loads(text)["run"]["ranks"] for name, text in found.items()}


def mpirun(folder, *words):
    launcher = ["mpirun", "-q", "--oversubscribe", "--bind-to", "none", "-x", LEAKS, "-n", "2"]
    env = os.environ | MPI_ENV
    subprocess.run([*launcher, *words], cwd=folder, env=env, check=True, timeout=120)


@pytest.mark.parametrize("script", SCRIPTS)
def test_every_command_runs_and_only_equal_ones_are_one_job(script, tmp_path):
    prepare(tmp_path, script)
    mpirun(tmp_path, "sh", "task.sh")
    assert ranks_used(tmp_path) == SCRIPTS[script]


def test_a_wrapper_may_run_its_command_twice(tmp_path):
    command = [BINARY, "compile", ramp(tmp_path / "m.onnx"), "-o", "m.h5", "--json"]
    mpirun(tmp_path, "sh", "-c", TWICE, "sh", *command)
    assert ranks_used(tmp_path) == {"first": 2, "second0": 1, "second1": 1}


def test_a_rank_that_lacks_the_folder_still_serves(tmp_path):
    ramp(tmp_path / "m.onnx")
    (tmp_path / "home").mkdir()
    script = 'export HOME=$PWD/home; [ $PMIX_RANK = 0 ] || cd; exec "$@" >>"$HOME/../one.json"'
    mpirun(tmp_path, "sh", "-c", script, "sh", BINARY, "compile", "m.onnx", "-o", "m.h5", "--json")
    assert ranks_used(tmp_path) == {"one": 2}


def tasks_without_mpi(folder, *words):
    """The statuses of two tasks, and what they said."""
    launcher = ["mpirun", "-q", "--oversubscribe", "-n", "2"]
    env = os.environ | MPI_ENV | {"TLUFORGE": str(WITHOUT_MPI), "PYTHONPATH": str(ROOT / "python")}
    command = [*launcher, "sh", "-c", '"$@" >&2; echo $?', "sh", *words]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=120)
    return sorted(done.stdout.split()), done.stderr


def test_without_mpi_only_one_task_may_write_an_output(tmp_path):
    report("compile", ramp(tmp_path / "m.onnx"), "-o", tmp_path / "expected.h5")
    statuses, said = tasks_without_mpi(tmp_path, WITHOUT_MPI, "compile", "m.onnx", "-o", "m.h5")
    assert statuses == ["0", "2"] and "another of the 2 tasks is writing 'm.h5'" in said
    assert (tmp_path / "m.h5").read_bytes() == (tmp_path / "expected.h5").read_bytes()
    assert {it.name for it in tmp_path.iterdir()} == {"m.onnx", "m.h5", "expected.h5"}


def test_without_mpi_each_task_may_have_a_job_of_its_own(tmp_path):
    ramp(tmp_path / "m.onnx")
    script = """import os, tluforge
assert tluforge.compile("m.onnx") and tluforge.compile("m.onnx", output=os.environ["PMIX_RANK"])"""
    statuses, said = tasks_without_mpi(tmp_path, sys.executable, "-c", script)
    assert statuses == ["0", "0"], said
    assert (tmp_path / "0").read_bytes() == (tmp_path / "1").read_bytes()
