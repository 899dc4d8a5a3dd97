"""Sites of every kind, and each input of theirs with what the artifact makes of it."""

import h5py
import numpy as np
from graphs import Graph
from harness import read_sites, report, run
from schemes import SCHEMES, rescale

WEIGHTS = np.int8([[3, 12, -7, 0], [-2, 9, -7, 1]])
SCALES = np.float32([1 / 2, 1 / 16, 1 / 64, 1])
ODD_NAME = 'a */ "b" %d ??/\n\\é'


def zoo(path):
    """Signed, unsigned, mapped and two-source sites, of which some fall and one turns."""
    g = Graph()
    signed = g.dequantize(g.input("signed", np.int8, [16, 4]), 1 / 32)
    unsigned = g.dequantize(g.input("unsigned", np.uint8, [16, 4]), 1 / 32, np.uint8(100))
    x = g.dequantize(g.input("x", np.int8, [16, 2]), 1 / 4)
    sums = g.op("MatMul", x, g.dequantize(WEIGHTS, SCALES, axis=1), out="sums")
    a, b = (g.input(name, kind, [16, 4]) for name, kind in (("a", np.int8), ("b", np.uint8)))
    a, b = g.op("Clip", a, np.int8(-7), np.int8(5)), g.op("Clip", b, np.uint8(2), np.uint8(13))
    outputs = [
        g.quantize(g.op("Tanh", signed), 1 / 100, out="tanh"),
        g.quantize(g.op("Sigmoid", g.op("Neg", unsigned)), 1 / 256, np.uint8(0), out=ODD_NAME),
        g.quantize(g.op("Relu", sums), 0.7, out="relu"),
        g.quantize(g.op("Mul", sums, np.float32([1, -1, 0, 3])), 1.0, out="Relu"),
        g.quantize(g.op("Abs", signed), 1 / 7, out="int"),
        g.quantize(
            g.op("Mul", g.dequantize(a, 0.5), g.dequantize(b, SCALES, axis=1)), 0.3, out="join"
        ),
    ]
    return g.save(path, *outputs, a, b)


def exported(model, to, *options, site=None):
    """The artifact's path, the export's, and the warnings."""
    artifact, path = model.with_suffix(".h5"), model.with_name(f"tables.{to}")
    report("compile", model, "-o", artifact, *options)
    return artifact, path, write_export(artifact, to, path, site)


def write_export(artifact, to, path, site=None):
    """Returns the warnings."""
    done = run("export", artifact, "--to", to, "-o", path, *(["--site", site] if site else []))
    assert done.returncode == 0, done.stderr
    return done.stderr


def rebases_of(artifact, name):
    with h5py.File(artifact) as file:
        row = next(it for it in file["sites"] if it["name"].decode() == name)
        return file["rebases"][int(row["first_rebase"]) :][: row["cells"]]


def every_input(artifact):
    """For each site, rows of a cell, two inputs and the result; clamped, all that is proved."""
    found = {}
    for name, site in read_sites(artifact).items():
        rows = []
        for number, cell in enumerate(site.cells):
            ends = np.c_[cell["lo"], cell["hi"]]
            if site.inputs["clamped"][0] and cell["proved"].any():
                ends = cell["proved"].reshape(2, 2)
            xs = np.meshgrid(*(np.arange(lo, hi + 1) for lo, hi in ends), indexing="ij")
            xs = [it.ravel() for it in xs]
            if site.tables is None:
                result = rebased(rebases_of(artifact, name)[number], xs[0])
            else:
                wide = [
                    it.reshape(-1, *[1] * len(site.cell_shape)) for it in xs[: len(site.inputs)]
                ]
                own = [
                    np.clip(x, site.per_cell("lo", k), site.per_cell("hi", k))
                    for k, x in enumerate(wide)
                ]
                inputs = wide if site.inputs["clamped"][0] else own
                result = site.look_up(*inputs).reshape(len(xs[0]), -1)[:, number]
            rows.append(np.c_[np.full(len(result), number), *xs, result])
        found[name] = np.concatenate(rows)
    return found


def rebased(row, xs):
    scaled = rescale(xs, int(row["multiplier"]), int(row["shift"]), SCHEMES[row["scheme"] - 1])
    return np.clip(scaled + int(row["zero"]), int(row["lo"]), int(row["hi"])).astype(np.int64)


def as_tensors(rows, cell_shape, shape):
    """The rows as whole tensors, each element from its own cell's. The last row fills up."""
    cells = np.broadcast_to(np.arange(int(np.prod(cell_shape))).reshape(cell_shape), shape).ravel()
    each = len(cells) // (cells.max() + 1)
    count = -(-np.bincount(rows[:, 0]).max() // each)
    tensors = np.zeros((3, count, len(cells)), np.int64)
    for cell in range(cells.max() + 1):
        own = rows[rows[:, 0] == cell, 1:]
        own = own[np.minimum(np.arange(count * each), len(own) - 1)]
        tensors[:, :, cells == cell] = own.T.reshape(3, count, each)
    return tensors.reshape(3, count, *shape)
