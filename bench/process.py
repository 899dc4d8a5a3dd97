"""Times whole processes."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
WORK = BUILD / "bench"

Rows = Iterator[tuple[str, str, str, str]]  # measure, tluforge, baseline, ratio


@dataclass
class Timed:
    seconds: float
    peak_bytes: int  # of the largest process
    stdout: str

    def json(self) -> Any:
        return json.loads(self.stdout)


def timed(command: list[Any], cores: int = 1, threads: int = 1, stdin: bytes = b"") -> Timed:
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    settings = {
        "OMP_NUM_THREADS": str(threads),
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    }
    with tempfile.NamedTemporaryFile("r") as peak:
        # A child of this large process would inherit its peak memory; a child of time(1) does not.
        wrapper = ["taskset", "-c", allowed, "time", "-f", "%M", "-o", peak.name]
        started = time.perf_counter()
        done = subprocess.run(
            [*wrapper, *map(str, command)],
            input=stdin,
            capture_output=True,
            env=os.environ | settings,
        )
        seconds = time.perf_counter() - started
        if done.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr.decode()}")
        return Timed(seconds, 1024 * int(peak.read()), done.stdout.decode())


def agree(what: str, ours: Any, theirs: Any) -> None:
    """A ratio means nothing unless both sides did the same work."""
    if ours != theirs:
        sys.exit(f"{what} disagrees with tluforge: {theirs} against {ours}")


def artifact(model: Path) -> Path:
    return WORK / f"{model.stem}.h5"


def mpirun(ranks: int) -> list[Any]:
    return ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", ranks]


def corpus(name: str) -> Path | None:
    """A public model, if TLUFORGE_SHARED names a folder that has it."""
    path = Path(os.environ.get("TLUFORGE_SHARED", "/"), "corpus", f"{name}.onnx")
    return path if path.exists() else None


def compile_model(
    model: Path, *options: Any, ranks: int = 1, threads: int = 1, repeats: int = 1, cores: int = 0
) -> Timed:
    """The fastest of some runs, by default on a core for each thread of each rank."""
    launcher = mpirun(ranks) if ranks > 1 else []
    command = [*launcher, BUILD / "tluforge", "compile", model, "-o", artifact(model), "--json"]
    runs = (timed([*command, *options], cores or ranks * threads, threads) for _ in range(repeats))
    return min(runs, key=lambda run: run.seconds)
