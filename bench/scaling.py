"""How the cost grows with the graph, how much of a large job only rank 0 can do, and what follows
from that for many cores."""

import json
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import llama
import matplotlib.pyplot as plt
import models
import numpy as np
from process import BUILD, ROOT, WORK, Timed, artifact, compile_model, mpirun, timed

NODES = {"chain_10k": 10**4, "chain_100k": 10**5, "chain_1m": 10**6}
FEWEST_SLICES = 4  # of a layer of Llama's, whose layers are planned one after another


@cache
def chains() -> list[Timed]:
    return [compile_model(models.model(name, WORK), repeats=2) for name in NODES]


def seven_billion() -> Path:
    return models.model("llama", WORK, {"llama": llama.write})


def hashing() -> Timed:
    """The best of two runs, the first of which also brings the file into memory."""
    command = ["openssl", "sha256", llama.data_of(seven_billion())]
    return min((timed(command) for _ in range(2)), key=lambda it: it.seconds)


@dataclass
class Shared:
    """A run on several ranks. Its processor time leaves out the SHA-256 of the weights."""

    seconds: float
    processor_seconds: float
    leader_seconds: float
    peak_bytes: int
    report: Any


def on_ranks(launcher: list[Any], words: list[Any], hashing_seconds: float) -> Shared:
    with tempfile.NamedTemporaryFile("r", dir=WORK) as log:
        meter = ["time", "-a", "-o", log.name, "-f", "%U %S %M"]
        run = timed([*launcher, *meter, BUILD / "tluforge", *words, "--json"], cores=2)
        user, system, peak = np.loadtxt(log, ndmin=2).T
    report, used = json.loads(run.stdout), float(sum(user + system)) - hashing_seconds
    leader = report["run" if "run" in report else "estimate"]["leader_seconds"]
    return Shared(run.seconds, used, leader, 1024 * int(max(peak)), report)


def compile_on(ranks: int, has_slurm: bool = False) -> Shared:
    """Under Slurm, each rank has a node. The weights are hashed as a file, and as tensors."""
    slurm = [ROOT / "scripts/slurm-sandbox", "-n", ranks, "srun", "-N", ranks, "--mpi=pmix"]
    words = ["compile", seven_billion(), "-o", artifact(seven_billion())]
    return on_ranks(slurm if has_slurm else mpirun(ranks), words, 2 * hashing().seconds)


@dataclass
class Projection:
    leader: float
    planning: float
    checking: float
    hashing: float

    def seconds(self, cores: float) -> float:
        """One core hashes the model's file while the others work."""
        shared = self.planning / min(cores, FEWEST_SLICES) + (self.checking + self.hashing) / cores
        return max(self.leader + shared + self.hashing / cores, self.hashing)


def project(run: Shared) -> Projection:
    """`plan` does all that `compile` does before it builds anything."""
    seconds = hashing().seconds
    plan = on_ranks(mpirun(2), ["plan", seven_billion()], seconds)
    planning = plan.processor_seconds - plan.leader_seconds
    checking = run.processor_seconds - run.leader_seconds - planning
    return Projection(run.leader_seconds, planning, checking, seconds)


def plot(path: Path, projection: Projection) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tluforge", "font.size": 9})
    figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
    nodes = list(NODES.values())
    left.loglog(nodes, [it.seconds for it in chains()], "o-", label="seconds")
    left.loglog(nodes, [it.peak_bytes / 1e6 for it in chains()], "s-", label="peak MB")
    left.set(title="Measured: compile, on one core", xlabel="nodes in the graph")

    cores = np.geomspace(2, 1000, 13)
    right.semilogx(cores, [projection.seconds(it) for it in cores], "C2", label="compile")
    right.axhline(projection.hashing, color="C7", linestyle="--", label="the file's SHA-256")
    right.axhline(projection.leader, color="C3", linestyle=":", label="rank 0's own work")
    right.set(title="Projected: 7 billion weights", xlabel="cores", ylabel="seconds", ylim=0)
    for axes in (left, right):
        axes.minorticks_off()
        axes.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
