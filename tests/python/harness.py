"""Runs the program, and reads its artifacts as docs/artifact.md tells a consumer to."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("TLUFORGE", ROOT / "build" / "tluforge")).resolve()
SHARED = Path(os.environ["TLUFORGE_SHARED"]) if os.environ.get("TLUFORGE_SHARED") else None

MPI_ENV = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}


def excusing_leaks_of(library):
    """LSAN_OPTIONS under which only that library's own leaks go unreported."""
    return f"exitcode=23:print_suppressions=0:suppressions='{ROOT}/tests/leaks/{library}.txt'"


LEAKS = "LSAN_OPTIONS=" + excusing_leaks_of("mpi")


def command_line(args, ranks):
    launcher = ["mpirun", "-q", "--oversubscribe", "--bind-to", "none", "-x", LEAKS, "-n", ranks]
    return [str(word) for word in [*(launcher if ranks else []), BINARY, *args]]


def run(*args, ranks=None, env=None, **options):
    return subprocess.run(
        command_line(args, ranks),
        env={**os.environ, **MPI_ENV, **(env or {})},
        **{"capture_output": True, "text": True, "timeout": 240, **options},
    )


def report(*args, status=0, **options):
    """The JSON that a command prints."""
    done = run(*args, "--json", **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def refusal(*args, status=2, **options):
    """The one message of a command that must stop with an error."""
    done = run(*args, **options)
    messages = [line for line in done.stderr.splitlines() if line.startswith("tluforge: ")]
    assert (done.returncode, done.stdout, len(messages)) == (status, "", 1), done.stderr
    return messages[0]


@dataclass
class Site:
    name: str
    cell_shape: tuple
    inputs: np.ndarray
    cells: np.ndarray
    tables: np.ndarray  # a row for each cell; None for a rebase

    def per_cell(self, column, k=None):
        """A column of the cells, or its value for input k, in the shape of the cells."""
        values = self.cells[column] if k is None else self.cells[column][:, k]
        return values.reshape(self.cell_shape)

    def look_up(self, *xs):
        """The table's answer for integer tensors; under approximate rounding, the lower index's."""
        entry = 0
        for k, (rule, x) in enumerate(zip(self.inputs, xs, strict=True)):
            shift, bits = int(rule["lsbs_removed"]), int(rule["index_bits"])
            if "clamped" in rule.dtype.names and rule["clamped"]:
                lo, hi = self.per_cell("window", 2 * k), self.per_cell("window", 2 * k + 1)
                shift = self.per_cell("lsbs_removed", k).astype(np.int64)
                x = np.clip(np.asarray(x, np.int64), lo, hi) - lo
            half = (1 << shift) // 2 if rule["rounding"] == 0 else 0
            lowest = -(1 << bits) // 2 if rule["index_signed"] else 0
            entry = (entry << bits) + ((np.asarray(x, np.int64) + half) >> shift) - lowest
        return self.tables[np.arange(len(self.cells)).reshape(self.cell_shape), entry]


def tables_of(numbers, index, pools):
    rows = [pools[it["dataset"]][it["row"]] for it in index[numbers]]
    return (
        np.array(rows) if np.ptp(numbers) else np.broadcast_to(rows[0], (len(rows), len(rows[0])))
    )


def read_sites(path):
    with h5py.File(path) as file:
        index, inputs, cells = file["table_index"][:], file["inputs"][:], file["cells"][:]
        pools = {name: file[name][:] for name in set(index["dataset"])}
        sites = {}
        for row in file["sites"][:]:
            own = cells[int(row["first_cell"]) :][: row["cells"]]
            sites[row["name"].decode()] = Site(
                row["name"].decode(),
                tuple(row["cell_shape"][: row["cell_rank"]]),
                inputs[int(row["first_input"]) :][: row["inputs"]],
                own,
                tables_of(own["table"], index, pools) if row["kind"] == 0 else None,
            )
        return sites
