"""Faults planted one at a time in an artifact. Anyone can compute a seal and a digest again, so
`verify --model` must catch each on its merits, and not merely find that the file was changed."""

import json
import shutil

import h5py
import numpy as np
import pytest
from graphs import Graph
from harness import ROOT, report
from sealing import verify_resealed

NUMBERS = {
    "maps": {"cells": "table"},
    "index rules": {"inputs": "lsbs_removed index_bits", "cells": "window lsbs_removed"},
    "multipliers": {"rebases": "multiplier shift scheme zero lo hi"},
    "domains": {"cells": "lo hi scale offset output_lo output_hi"},
    "programs": {"code": "op precision operands value", "params": ""},
}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """A rebase, a lookup with a table for each channel, and a join that clamps."""
    folder, g = tmp_path_factory.mktemp("planted"), Graph()
    x = g.dequantize(g.input("x", np.int8, [1, 2]), 0.1)
    weights = g.dequantize(np.int8([[1, -2], [3, 1]]), np.float32([0.1, 0.2]), axis=1)
    a = g.dequantize(g.quantize(g.op("MatMul", x, weights), 0.25, out="rebased"), 0.25)
    b = g.quantize(g.op("Tanh", g.op("Mul", a, np.float32([1, 0.1]))), 0.1, out="tanh")
    y = g.op("Mul", g.dequantize(b, 0.1), g.dequantize(g.input("z", np.int8, [1, 2]), 0.1))
    model = g.save(folder / "model.onnx", g.quantize(y, 0.1, out="join"), b, "rebased")
    sites = folder / "sites.yaml"
    sites.write_text("tanh: {keep-bits: 3}\njoin: {keep-bits: 2, clamp: true}\n")
    report("compile", model, "-o", folder / "model.h5", "--rebase", "up", "--sites", sites)
    report("verify", folder / "model.h5", "--model", model)
    return model, folder / "model.h5"


def has_meaning(file, dataset, column, at):
    """Rows have room for a second input, a clamp and a table, whether or not they use it."""
    if dataset != "cells":
        return True
    site = next(it for it in file["sites"][:][::-1] if it["first_cell"] <= at[0])
    if column == "table":
        return site["kind"] == 0
    if column in ("window", "lsbs_removed"):
        return file["inputs"][site["first_input"]]["clamped"]
    return len(at) == 1 or at[1] < site["inputs"]


def places(file, kind):
    if kind == "tables":
        columns = [(it.name, "") for it in file["tables"].values()]
    else:
        columns = [(name, it) for name, words in NUMBERS[kind].items() for it in words.split(" ")]
    for dataset, column in columns:
        shape = (file[dataset][:][column] if column else file[dataset]).shape
        yield from (
            (dataset, column, at)
            for at in np.ndindex(shape)
            if has_meaning(file, dataset, column, at)
        )


def plant(path, dataset, column, at):
    """The least change that the number allows."""
    with h5py.File(path, "r+") as file:
        rows = file[dataset][:]
        values = rows[column] if column else rows
        values[at] = np.nextafter(values[at], np.inf) if values.dtype == float else values[at] ^ 1
        file[dataset][:] = rows


def is_caught(artifact, model):
    done = verify_resealed(artifact, "--model", model, env={"OMP_NUM_THREADS": "1"})
    if done.returncode != 1:
        return done.returncode == 2 and "is damaged" in done.stderr
    return any(
        "seal" not in it and "it records" not in it for it in json.loads(done.stdout)["failures"]
    )


@pytest.mark.parametrize("kind", ["tables", *NUMBERS])
def test_every_fault_in_an_artifact_is_caught(kind, compiled, tmp_path):
    (model, original), copy = compiled, tmp_path / "copy.h5"
    with h5py.File(original) as file:
        chosen = list(places(file, kind))
    missed = []
    for place in chosen:
        plant(shutil.copy(original, copy), *place)
        missed += [] if is_caught(copy, model) else [place]
    assert not missed
    assert f"| {kind} | {len(chosen)} |" in (ROOT / "docs" / "soundness.md").read_text()
