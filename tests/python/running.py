"""Calls `tluforge run`, and holds it to the `onnx` export in onnxruntime."""

import numpy as np
import onnx
from exports import outputs_of
from harness import read_sites, run

SWITCHES = "tluforge/tabled"
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def run_arguments(artifact, model, arrays):
    folder = artifact.parent
    with open(folder / "in.npz", "wb") as file:
        np.savez(file, **arrays)
    files = "--inputs", folder / "in.npz", "-o", folder / "out.npz"
    return "run", artifact, *(("--model", model) if model else ()), *files


def run_net(artifact, model, arrays, *options, status=0, env=ONE_THREAD):
    """The arrays that it writes."""
    done = run(*run_arguments(artifact, model, arrays), *options, env=env)
    assert done.returncode == status, done.stderr
    with np.load(artifact.parent / "out.npz") as file:
        return dict(file)


def stacked(feeds):
    return {name: np.stack([it[name] for it in feeds]) for name in feeds[0]}


def exported_with_probes(artifact, model):
    path = artifact.parent / "probed.onnx"
    options = "--to", "onnx", "--probes", "--allow-failed"
    done = run("export", artifact, "--model", model, "-o", path, *options, env=ONE_THREAD)
    assert done.returncode == 0, done.stderr
    return onnx.load(path)


def assert_equal(found, expected, tolerance=0.0):
    """The tolerance is for floats from a Softmax or an elementary function, and so for no probe."""
    assert set(found) == set(expected)
    for name, wanted in expected.items():
        if tolerance and wanted.dtype.kind == "f" and not name.startswith("tluforge/"):
            np.testing.assert_allclose(found[name], wanted, tolerance, tolerance, strict=True)
        else:
            np.testing.assert_array_equal(found[name], wanted, name, strict=True)


def assert_inside_domains(sites, found):
    for number, site in enumerate(sites.values()):
        for k in range(len(site.inputs)):
            lo, hi = site.per_cell("lo", k), site.per_cell("hi", k)
            for x in found[f"tluforge/site{number}/input{k}"]:
                assert ((lo <= x) & (x <= hi)).all(), site.name


def check_run(artifact, model, feeds, tolerance=0.0, checks_domains=True, **options):
    """Compares the outputs and the inputs of every site, and returns them all.

    `feeds` may be a function that makes them from a model with the export's inputs.
    """
    sites, exported = read_sites(artifact), exported_with_probes(artifact, model)
    if callable(feeds):
        inputs = [it for it in exported.graph.input if it.name != SWITCHES]
        feeds = feeds(onnx.ModelProto(graph=onnx.GraphProto(input=inputs)))
    expected = outputs_of(exported, [it | {SWITCHES: np.ones(len(sites), bool)} for it in feeds])
    found = run_net(artifact, model, stacked(feeds), "--probes", **options)
    assert_equal(found, stacked(expected), tolerance)
    if checks_domains:
        assert_inside_domains(sites, found)
    return found
