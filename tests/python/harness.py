"""Runs the program, and reads its artifacts as docs/specification.md tells a consumer to."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import onnx

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("TLUFORGE", ROOT / "build" / "tluforge")).resolve()
CHECKER = BINARY.with_name("tluforge-check")
WITHOUT_MPI = BINARY.with_name("tluforge-alone")
SHARED = Path(os.environ["TLUFORGE_SHARED"]) if os.environ.get("TLUFORGE_SHARED") else None

MPI_ENV = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    # On one machine, searching for network cards and GPUs would take most of each launch.
    "OMPI_MCA_pml": "ob1",
    "HWLOC_COMPONENTS": "-gl,-opencl,-pci,-linuxio",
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


def usable(model, folder):
    """The shared model. One has Brevitas 0.10.2's swapped signs, so that is a mended copy."""
    if model.stem != "metafi_resnet":
        return model.resolve()
    assert run("edit", model, "-o", folder / model.name, "--mend-brevitas").returncode == 0
    return folder / model.name


def refusal(*args, status=2, **options):
    """The one message of a command that must stop with an error."""
    done = run(*args, **options)
    messages = [line for line in done.stderr.splitlines() if line.startswith("tluforge: ")]
    assert (done.returncode, done.stdout, len(messages)) == (status, "", 1), done.stderr
    return messages[0]


def checked(*args, status=0):
    """What tluforge-check prints. Only a status of 0 may say that it confirms."""
    done = subprocess.run([CHECKER, *args], capture_output=True, timeout=240)
    output = (done.stdout + done.stderr).decode(errors="replace")
    assert done.returncode in ([status] if status is not None else [0, 1]), output
    assert ("CONFIRMED" in output) == (done.returncode == 0), output
    return output


def executed(artifact, model, samples):
    """What `run` gives for each sample: a list of the model's outputs."""
    inputs, outputs = (artifact.with_suffix(it) for it in (".in.npz", ".out.npz"))
    np.savez(inputs, **{name: np.stack([it[name] for it in samples]) for name in samples[0]})
    done = run("run", artifact, "--model", model, "--inputs", inputs, "-o", outputs)
    assert done.returncode == 0, done.stderr
    arrays = np.load(outputs)
    return list(zip(*(arrays[it.name] for it in onnx.load(model).graph.output), strict=True))


def read_list(words, count):
    first, last, bits = next(words), next(words), next(words)
    packed = np.int64([next(words) for _ in range(-(-count * bits // 64))]).view(np.uint8)
    heights = np.unpackbits(packed, count=count * bits, bitorder="little").reshape(count, bits)
    quotient, rest = divmod(last - first, parts := max(count - 1, 1))
    places = np.arange(count)
    return first + quotient * places + rest * places // parts + heights @ (1 << np.arange(bits))


def read_form(words):
    """The function of the form that an iterator over words starts with."""
    kind = next(words) % 256
    if kind == 1:
        first, last, multiplier, offset, shift, lo, hi = (next(words) for _ in range(7))
        return lambda x: np.clip((multiplier * np.clip(x, first, last) + offset) >> shift, lo, hi)
    if kind == 2:
        thresholds = read_list(words, next(words))
        values = read_list(words, len(thresholds) + 1)
        return lambda x: values[np.searchsorted(thresholds, x, side="right")]
    next(words), next(words)
    left, right, outer = read_form(words), read_form(words), read_form(words)
    return lambda a, b: outer((np.add if kind == 3 else np.multiply)(left(a), right(b)))


@dataclass
class Site:
    name: str
    cell_shape: tuple
    inputs: np.ndarray
    cells: np.ndarray
    tables: np.ndarray  # a row for each cell; None unless it is a lookup
    forms: list = None  # or a function for each cell

    def per_cell(self, column, k=None):
        """A column of the cells, or its value for input k, in the shape of the cells."""
        values = self.cells[column] if k is None else self.cells[column][:, k]
        return values.reshape(self.cell_shape)

    def look_up(self, *xs):
        """The table's answer for integer tensors; under approximate rounding, the lower index's."""
        return self.look_up_in(np.arange(len(self.cells)).reshape(self.cell_shape), *xs)

    def look_up_in(self, cells, *xs):
        """The same, given the cell of each element."""
        if self.forms:
            cells, *xs = np.broadcast_arrays(cells, *(np.asarray(x, np.int64) for x in xs))
            answers, numbers = np.zeros(cells.shape, np.int64), self.cells["table"][cells]
            for cell in np.unique(self.cells["table"], return_index=True)[1]:
                own = numbers == self.cells["table"][cell]
                answers[own] = self.forms[cell](*(x[own] for x in xs))
            return answers
        entry = 0
        for k, (rule, x) in enumerate(zip(self.inputs, xs, strict=True)):
            shift, bits = int(rule["lsbs_removed"]), int(rule["index_bits"])
            if "clamped" in rule.dtype.names and rule["clamped"]:
                lo, hi = self.cells["window"][cells, 2 * k], self.cells["window"][cells, 2 * k + 1]
                shift = self.cells["lsbs_removed"][cells, k].astype(np.int64)
                x = np.clip(np.asarray(x, np.int64), lo, hi) - lo
            half = (1 << shift) // 2 if rule["rounding"] == 0 else 0
            lowest = -(1 << bits) // 2 if rule["index_signed"] else 0
            entry = (entry << bits) + ((np.asarray(x, np.int64) + half) >> shift) - lowest
        return self.tables[cells, entry]


def tables_of(numbers, index, pools):
    rows = [pools[it["dataset"]][it["row"]] for it in index[numbers]]
    return (
        np.array(rows) if np.ptp(numbers) else np.broadcast_to(rows[0], (len(rows), len(rows[0])))
    )


def forms_of(numbers, index, words):
    def read(row):
        return read_form(iter(words[int(row["row"]) :][: row["words"]].tolist()))

    distinct = {it: read(index[it]) for it in set(numbers)}
    return [distinct[it] for it in numbers]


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
                forms_of(own["table"], index, pools[b"/forms"]) if row["kind"] == 2 else None,
            )
        return sites
