"""Holds each site of an export to its program in MPFR, and to onnxruntime's own nodes."""

from dataclasses import dataclass

import gmpy2
import h5py
import numpy as np
import onnx
from exports import outputs_of, run_alone, run_layers, site_errors, with_outputs
from harness import read_sites, report, run

CONTEXTS = {"float64": gmpy2.ieee(64), "float32": gmpy2.ieee(32), "float16": gmpy2.ieee(16)}
DOUBLE = CONTEXTS["float64"]
SAME = ["add", "sub", "mul", "div", "sqrt", "rint", "exp", "erf", "tanh", "log"]
OPS = {
    "copy": DOUBLE.plus,
    "neg": DOUBLE.minus,
    "min": DOUBLE.minnum,
    "max": DOUBLE.maxnum,
    "floor": DOUBLE.rint_floor,
    "ceil": DOUBLE.rint_ceil,
    "trunc": DOUBLE.rint_trunc,
    "less": lambda a, b: gmpy2.mpfr(a < b),
    "guard": lambda a, b: b if gmpy2.is_nan(b) else a,
    "select": lambda a, b, c: b if a else c,
    "scale": lambda a, b: DOUBLE.mul(a, DOUBLE.exp2(b)),
    **{it: getattr(DOUBLE, it) for it in SAME},
}
ARITIES = {"select": 3, **dict.fromkeys([*SAME[:4], "min", "max", "less", "guard", "scale"], 2)}


def names_of(column):
    return {number: name for name, number in h5py.check_enum_dtype(column.dtype).items()}


def evaluate(code, inputs, params):
    """A program as docs/specification.md defines it, on arrays of points and their parameters."""
    ops, precisions, values = names_of(code["op"]), names_of(code["precision"]), []
    exactly = np.frompyfunc(gmpy2.mpfr, 1, 1)
    for it in code:
        op, first = ops[it["op"]], it["operands"][0]
        if op in ("input", "param", "literal"):
            value = it["value"] if op == "literal" else (inputs if op == "input" else params)[first]
            value = exactly(np.asarray(value, float))
        else:
            operands = [values[k] for k in it["operands"][: ARITIES.get(op, 1)]]
            value = np.frompyfunc(OPS[op], len(operands), 1)(*operands)
        values.append(np.frompyfunc(CONTEXTS[precisions[it["precision"]]].plus, 1, 1)(value))
    return values[-1].astype(float)


def export_of(model, artifact, *options):
    path = artifact.with_suffix(".tabled.onnx")
    done = run("export", artifact, "--to", "onnx", "--model", model, "-o", path, *options)
    assert done.returncode == 0, done.stderr
    return onnx.load(path)


def probe_sites(model, artifact, feed, count):
    """For each site, its inputs and then its result as the export computes them."""
    probed = export_of(model, artifact, "--probes")
    constants = {it.name: it for it in probed.graph.initializer}
    switches = {
        it.output[0]: int(onnx.numpy_helper.to_array(constants[it.input[1]]))
        for it in probed.graph.node
        if it.op_type == "Gather" and it.input[0] == "tluforge/tabled"
    }
    results = {
        switches[it.input[0]]: it.input[1]
        for it in probed.graph.node
        if it.op_type == "Where" and it.input[0] in switches
    }
    feed = {**feed, "tluforge/tabled": np.ones(count, bool)}
    (values,) = outputs_of(with_outputs(probed, results.values()), [feed])
    for site in range(count):
        inputs = [values.get(f"tluforge/site{site}/input{k}") for k in (0, 1)]
        yield [it for it in inputs if it is not None] + [values[results[site]]]


@dataclass
class Counts:
    to_mpfr: int = 0  # distinct points of a cell that were compared
    off_mpfr: int = 0
    to_runtime: int = 0  # elements of the sites' tensors
    off_runtime: int = 0
    largest_gap: int = 0


def compare_with_mpfr(model, artifact, feed, counts, most):
    sites = read_sites(artifact)
    with h5py.File(artifact) as file:
        rows, code, params = file["sites"][:], file["code"][:], file["params"][:]
    for row, tensors in zip(rows, probe_sites(model, artifact, feed, len(rows)), strict=True):
        cells = np.arange(row["cells"]).reshape(sites[row["name"].decode()].cell_shape)
        points = np.stack(np.broadcast_arrays(cells, *tensors), -1).reshape(-1, len(tensors) + 1)
        points = np.unique(np.random.default_rng(0).permutation(points)[:most], axis=0)
        cells, *inputs, got = points.T
        own = params[int(row["first_param"]) :][: row["cells"] * row["params"]]
        expected = evaluate(
            code[int(row["first_instruction"]) :][: row["instructions"]],
            inputs,
            own.reshape(row["cells"], -1)[cells.astype(int)].T,
        )
        counts.to_mpfr += len(got)
        counts.off_mpfr += int(np.count_nonzero(got != expected))


def compare_with_runtime(model, artifact, names, words, feed, counts):
    """Each of the model's nodes reads the export's tensors, so that differences do not compound."""
    tapped = model.with_suffix(".tapped.onnx")
    onnx.save(with_outputs(original := onnx.load(model), names), tapped)
    report("compile", tapped, "-o", artifact, *words)
    (given,) = outputs_of(export_of(tapped, artifact), [feed])
    own = run_layers(original, feed, {it: given[it] for it in names}, run_alone)
    for name in names:
        gaps = abs(own[name].astype(int) - given[name])
        counts.to_runtime += gaps.size
        counts.off_runtime += int(np.count_nonzero(gaps))
        counts.largest_gap = max(counts.largest_gap, int(gaps.max()))


def check_exact(model, folder, feed, *options, most=1000):
    """Compiles with no option about precision. `most` points of each site go through MPFR."""
    path, artifact, counts = folder / "model.onnx", folder / "model.h5", Counts()
    onnx.save(model, path)
    words = ["--allow-skipped", *options]
    summary = report("compile", path, "-o", artifact, *words)
    inner = [it["name"] for it in summary["sites"] if it["subnet"] and it["subnet"]["inner"]]
    assert summary["exact"] or (inner and summary["max_error"] == 1)
    assert all(it["exact"] or it["subnet"] for it in summary["sites"])
    compare_with_mpfr(path, artifact, feed, counts, most)
    names = [it for it in site_errors(summary) if it not in inner]
    compare_with_runtime(path, artifact, names, words, feed, counts)
    assert counts.to_mpfr > 0 and counts.off_mpfr == 0 and counts.largest_gap <= 1, counts
    return summary, counts
