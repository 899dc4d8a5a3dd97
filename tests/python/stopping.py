"""Starts runs, and stops them part way."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
from graphs import Graph
from harness import MPI_ENV, command_line


def slow_model(path, channels=6):
    """Tables of one and two sources that differ by channel, and a rebase if one is asked for."""
    g, rng = Graph(), np.random.default_rng(0)
    scales = rng.uniform(1, 2, channels).astype(np.float32)
    x = g.dequantize(g.input("x", np.int16, [1, 12]), 2.0**-14)
    weights = g.dequantize(rng.integers(-127, 127, (12, channels), np.int8), scales / 99, axis=1)
    sums = g.op("MatMul", x, weights)
    a = g.dequantize(g.input("a", np.int16, [2]), 2.0**-9)
    b = g.dequantize(g.input("b", np.uint8, [2]), scales[:2], axis=0)
    ends = [g.op("Sin", sums), sums, g.op("Mul", g.op("Tanh", a), b)]
    return g.save(path, *(g.quantize(it, 0.05) for it in ends))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
    return found


def size_of(path):
    with contextlib.suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


class Running(subprocess.Popen):
    def __init__(self, *args, ranks=None):
        self.ranks = ranks
        env = {**os.environ, **MPI_ENV, "OMP_NUM_THREADS": "1"}
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        super().__init__(command_line(args, ranks), env=env, text=True, **pipes)

    def __exit__(self, *details):
        self.terminate()
        super().__exit__(*details)

    def process_of(self, rank):
        """None if it has not started, or has ended."""
        if not self.ranks:
            return self.pid
        with contextlib.suppress(OSError):
            for listing in Path(f"/proc/{self.pid}/task").glob("*/children"):
                for child in listing.read_text().split():
                    environment = Path(f"/proc/{child}/environ").read_bytes().split(b"\0")
                    if f"OMPI_COMM_WORLD_RANK={rank}".encode() in environment:
                        return int(child)
        return None

    def signal_rank(self, rank, number=signal.SIGKILL):
        process = wait_until(lambda: self.poll() is not None or self.process_of(rank))
        with contextlib.suppress(ProcessLookupError):
            if self.poll() is None:
                os.kill(process, number)

    def await_work(self, spool):
        """Until the spool has grown, or the run has ended."""
        before = size_of(spool)
        wait_until(lambda: size_of(spool) > before or self.poll() is not None)

    def await_state(self, folder):
        """Until the coordinator has a file open in the state folder, or the run has ended."""

        def is_open():
            with contextlib.suppress(OSError):
                files = Path(f"/proc/{self.process_of(0)}/fd").iterdir()
                return any(it.readlink().is_relative_to(folder) for it in files)

        wait_until(lambda: self.poll() is not None or is_open())

    def status(self):
        self.messages = self.communicate(timeout=120)[1]
        return self.returncode


def kill_at_random(line, output, spool, expected, kills, seed, longest=0.25):
    """Kills ranks until there have been so many, and starts over whenever the job finishes."""
    rng, finishes = np.random.default_rng(seed), 0
    while kills > 0 or not finishes:
        ranks = int(rng.choice([0, 0, 2, 3]))
        with Running(*line, ranks=ranks) as running:
            if kills > 0:
                if rng.random() < 0.7:
                    running.await_work(spool)
                elif ranks:
                    # Open MPI 4.1's mpirun can hang or crash if a rank dies within MPI_Init.
                    running.await_state(spool.parent)
                time.sleep(rng.uniform(0, longest))
                running.signal_rank(rng.integers(max(ranks, 1)))
            status = running.status()
        assert status in (0, -9, 137), running.messages
        assert not output.exists() or output.read_bytes() == expected
        kills -= status != 0
        if status == 0:
            assert [it.name for it in output.parent.iterdir()] == [output.name]
            finishes += 1
            output.unlink()
            spool.unlink()
    return finishes
