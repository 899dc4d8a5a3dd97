"""The scripts in jobs/, as they are, on a real Slurm of two nodes."""

import json
import os
import subprocess

import pytest
import test_launchers as launchers
from harness import BINARY, ROOT, report
from stopping import slow_model
from test_sweep import SWEEP, artifacts_in, by_model, ramp, summary_in

PRELUDE = """
set -euo pipefail
await() { until eval "$1"; do sleep 0.1; done; }
field() { scontrol show job "$1" | grep -oP " $2=\\K\\S+"; }
# All but the next night's job, which waits for its hour.
await_night() { await '! squeue -h -o "%r" | grep -qv BeginTime'; }
# Started again at once, a job can fail to launch at all.
await_requeue() { await "[[ \\$(field $1 JobState) == PENDING ]]"; sleep 3; }
hasten() { scontrol update job="$1" StartTime=now 2>/dev/null; }
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my 100% jobs").mkdir()
    return tmp_path / "my 100% jobs"


def on_slurm(script, folder, seconds=120):
    """Runs shell commands on the head of a new cluster, and gives the words that they print."""
    env = os.environ | {"TLUFORGE": str(BINARY), "J": str(ROOT / "jobs")}
    command = [
        ROOT / "scripts/slurm-sandbox",
        "timeout",
        str(seconds),
        "bash",
        "-c",
        PRELUDE + script,
    ]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    logs = [
        f"{it}:\n{it.read_text()}" for kind in ("log", "out") for it in folder.rglob(f"*.{kind}")
    ]
    assert done.returncode == 0, "\n".join([done.stdout, done.stderr, *logs])
    return done.stdout.split()


def test_a_compile_is_signalled_requeued_and_finished(folder):
    report("compile", slow_model(folder / "model.onnx", 24), "-o", folder / "alone.h5")
    script = """
        job=$(sbatch --parsable -o job.log "$J/compile.sbatch" model.onnx model.h5 \
            --method enumerate)
        await '[[ -s model.h5.state/spool ]]'
        scancel --signal=USR1 "$job"
        await_requeue "$job"
        [[ ! -e model.h5 ]]
        await 'hasten $job; [[ $(field $job JobState) =~ COMPLETED|FAILED ]]'
        field "$job" JobState; field "$job" Restarts
    """
    assert on_slurm(script, folder) == ["COMPLETED", "1"]
    log = (folder / "job.log").read_text()
    assert "stopped by a signal" in log and "resuming from" in log
    assert "on 2 ranks and 4 threads" in log
    assert (folder / "model.h5").read_bytes() == (folder / "alone.h5").read_bytes()
    assert not (folder / "model.h5.state").exists()


def test_a_sweep_is_requeued_on_a_warning_but_not_if_cancelled(folder):
    slow_model(folder / "model.onnx")
    (folder / "sweep.yaml").write_text("models: model.onnx\noptions: {method: reference}")
    script = """
        sbatch -Q -o first.log "$J/nightly.sbatch" sweep.yaml nights --array=4
        await '[[ -n $(find nights -name "*.spool" -size +0 2>/dev/null) ]]'
        task=$(squeue -h --name tluforge-sweep -o %i)
        scancel --signal=USR1 "$task"
        await_requeue "$task"
        size=$(cat nights/latest/runs/*.spool | wc -c)
        await 'hasten $task; (($(cat nights/latest/runs/*.spool | wc -c) > size))'
        scancel "$task"
        await_night
        squeue -h -t all --name tluforge-sweep,tluforge-summary -S i -o %T
        "$J/accept" nights 2>/dev/null || echo refused
    """
    assert on_slurm(script, folder) == ["CANCELLED", "FAILED", "refused"]
    assert summary_in(folder / "nights/latest")["verdict"] == "incomplete"


def test_nights_follow_each_other_and_the_baseline_moves_only_when_accepted(folder):
    for path in ("models", "later"):
        (folder / path).mkdir()
    for name in "abcd":
        ramp(folder / f"models/{name}.onnx")
    ramp(folder / "later/a.onnx", step=4.0)
    (folder / "later/b.onnx").write_text("corrupt")
    (folder / "sweep.yaml").write_text(SWEEP)
    report("sweep", folder / "sweep.yaml", "-o", folder / "alone")
    script = """
        next_night() {
            local job=$(squeue -h -o %i)
            hasten "$job"
            await '[[ $(field $job JobState) == COMPLETED ]]'
            await_night
        }
        sbatch -Q -o first.log "$J/nightly.sbatch" sweep.yaml nights
        await_night
        "$J/accept" nights >/dev/null
        mv later/* models; rm models/c.onnx
        next_night
        sbatch -Q -o again.log "$J/nightly.sbatch" sweep.yaml nights
        await_night
        squeue -h | wc -l
        squeue -h -t all --name tluforge-summary -S i -o %T
        $(grep -o 'scancel .*' first.log)
        squeue -h -t PENDING | wc -l
    """
    assert on_slurm(script, folder) == ["1", "COMPLETED", "FAILED", "FAILED", "0"]
    first, *later = sorted((folder / "nights").glob("2*"))
    assert (folder / "nights/baseline").resolve() == first
    assert artifacts_in(first) == artifacts_in(folder / "alone")
    expected = {"a": "worse", "b": "worse", "c": "missing", "d": "same"}
    assert [by_model(summary_in(it), "change") for it in later] == [expected] * 2


def test_the_nightly_example_passes(folder):
    on_slurm(
        'sbatch -Q -o first.log "$J/nightly.sbatch" "$J/nightly.yaml" nights; await_night',
        folder,
        600,
    )
    summary = json.loads((folder / "nights/latest/summary.json").read_text())
    assert (summary["verdict"], len(summary["runs"])) == ("pass", 6 + 6)
    assert len(set(artifacts_in(folder / "nights/latest").values())) == 2


@pytest.mark.parametrize("script", launchers.SCRIPTS)
def test_every_command_runs_and_only_equal_ones_are_one_job(script, folder):
    launchers.prepare(folder, script)
    on_slurm("srun --mpi=pmix -N 2 sh task.sh", folder)
    assert launchers.ranks_used(folder) == launchers.SCRIPTS[script]


def test_a_wrapper_may_run_its_command_twice(folder):
    ramp(folder / "m.onnx")
    (folder / "twice.sh").write_text(launchers.TWICE)
    on_slurm('srun --mpi=pmix -N 2 sh twice.sh "$TLUFORGE" compile m.onnx -o m.h5 --json', folder)
    assert launchers.ranks_used(folder) == {"first": 2, "second0": 1, "second1": 1}


def test_without_pmix_scripts_run_and_bare_tasks_are_refused(folder):
    launchers.prepare(folder, "c a$SLURM_PROCID; c b$SLURM_PROCID; true")
    script = """
        srun -N 2 sh task.sh
        srun -N 2 "$TLUFORGE" plan model.onnx 2>refused.log || echo $?
    """
    assert on_slurm(script, folder) == ["2"]
    assert launchers.ranks_used(folder) == {"a0": 1, "a1": 1, "b0": 1, "b1": 1}
    assert "--mpi=pmix" in (folder / "refused.log").read_text()


def test_a_night_s_own_memory_does_not_reach_its_sweep(folder):
    ramp(folder / "model.onnx")
    (folder / "sweep.yaml").write_text("models: model.onnx")
    script = """
        sbatch -Q -o first.log --mem-per-cpu=100 "$J/nightly.sbatch" sweep.yaml nights \
            --array=1 --mem=500
        await_night
    """
    on_slurm(script, folder)
    assert summary_in(folder / "nights/latest")["verdict"] == "pass"
