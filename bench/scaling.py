"""How the cost grows with the graph, and a projection of how it falls with cores."""

import hashlib
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import models
import numpy as np
from process import WORK, Timed, compile_model

NODES = {"chain_10k": 10**4, "chain_100k": 10**5, "chain_1m": 10**6}
BLOCKS = 32  # in Llama 7B
THREADS_A_MOMENT = 128  # as in driver/jobs/job.c


@cache
def chains() -> list[Timed]:
    return [compile_model(models.model(name, WORK), repeats=2) for name in NODES]


@cache
def block(method: str) -> Timed:
    return compile_model(
        models.model("llama_block", WORK), "--keep-bits", 16, "--method", method, ranks=2
    )


@dataclass
class Costs:
    unit_seconds: float
    byte_seconds: float


def coordinator_costs() -> Costs:
    """The two methods move the same tables in very different numbers of units, which gives both."""
    runs = [block(method).json()["run"]["dealing"] for method in ("prove", "enumerate")]
    amounts = [[it["units"], it["bytes"]] for it in runs]
    return Costs(*np.linalg.solve(amounts, [it["coordinator_seconds"] for it in runs]))


@dataclass
class Job:
    core_seconds: float
    serial_seconds: float
    units: int
    bytes: int

    def dealt_seconds(self, cores: float) -> float:
        """The workers or the coordinator, whichever is slower, and then the last two units."""
        units = self.units / (cores // THREADS_A_MOMENT + 1)
        costs = coordinator_costs()
        coordinator = units * costs.unit_seconds + self.bytes * costs.byte_seconds
        return max(self.core_seconds / cores, coordinator) + 2 * self.core_seconds / units


def seven_billion(method: str) -> Job:
    run = block(method).json()["run"]
    dealing = run["dealing"]
    return Job(
        BLOCKS * 2 * dealing["seconds"],
        BLOCKS * (run["seconds"] - dealing["seconds"]),
        BLOCKS * dealing["units"],
        BLOCKS * dealing["bytes"],
    )


def hashing_seconds() -> float:
    """No number of cores shortens it."""
    weights = (WORK / "llama_block.data").read_bytes()
    started = time.perf_counter()
    hashlib.sha256(weights)
    return BLOCKS * (time.perf_counter() - started)


def plot(path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tluforge", "font.size": 9})
    figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
    nodes = list(NODES.values())
    left.loglog(nodes, [it.seconds for it in chains()], "o-", label="seconds")
    left.loglog(nodes, [it.peak_bytes / 1e6 for it in chains()], "s-", label="peak MB")
    left.set(title="Measured: compile, on one core", xlabel="nodes in the graph")

    cores = np.geomspace(1, 1000, 13)
    for method, colour in (("enumerate", "C2"), ("prove", "C3")):
        job = seven_billion(method)
        dealt = np.array([job.dealt_seconds(it) for it in cores])
        right.loglog(cores, dealt + job.serial_seconds, colour, label=f"{method}, whole run")
        right.loglog(cores, dealt, colour + "--", label=f"{method}, dealt work")
    right.set(title="Projected: 7 billion weights", xlabel="cores", ylabel="seconds")
    for axes in (left, right):
        axes.minorticks_off()
        axes.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
