"""Random graphs, against the real ezkl: whatever passes has ezkl's witness, and its proof holds.

TLUFORGE_SEEDS=FIRST:END runs other seeds than the usual few dozen.
"""

import json
import os
import re
from collections import Counter

import ezkl
import numpy as np
import onnx
import pytest
from circuits import Circuit, for_ezkl, run_args
from float_graphs import random_graph
from graphs import Graph
from harness import executed, run

SEEDS = range(*map(int, os.environ.get("TLUFORGE_SEEDS", "0:36").split(":")))
SCALES = [(7, 7, 1), (7, 7, 1), (5, 5, 1), (9, 9, 1), (4, 7, 1), (7, 4, 1), (6, 8, 1), (4, 5, 2)]
# A function that has no value on part of a proved domain, or whose table no limit can hold.
UNREPAIRABLE = (
    "undefined|can be 0|no bound|too wide|widest table|a table has at most|2\\^53|its root can pass"
)


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("EZKL_REPO_PATH", str(tmp_path_factory.getbasetemp() / "ezkl"))


def choose_arguments(g):
    """Small digits keep the circuits short, and bring their limit within reach."""
    scale, param_scale, multiplier = g.pick(*SCALES)
    arguments = {"param_scale": param_scale, "scale_rebase_multiplier": multiplier, "logrows": 12}
    arguments |= {"decomp_base": g.pick(64, 256), "decomp_legs": g.pick(2, 3, 3, 4)}
    arguments |= {"lookup_range": g.pick((-2000, 2000), (-2000, 2000), (-300, 500))}
    arguments |= {
        "num_inner_cols": g.pick(2, 2, 1, 3),
        "input_visibility": g.pick("public", "private"),
    }
    return scale, arguments | {"param_visibility": g.pick("fixed", "private")}


def write_arguments(folder, scale, arguments):
    """Settings with nothing but run_args, since ezkl fails or never returns on some models."""
    g = Graph(17)
    model = for_ezkl(g, g.op("Neg", g.input("x", np.float32, [1])))
    circuit = Circuit.new(model, folder, scale, **arguments)
    circuit.settings.write_text(json.dumps({"run_args": circuit.read()["run_args"]}))


def check_sizes(export, scratch):
    """The export's settings must have room for all that ezkl's own would."""
    ours = export.read()
    given = ours["run_args"]
    same = [
        "param_scale",
        "scale_rebase_multiplier",
        "decomp_base",
        "decomp_legs",
        "num_inner_cols",
        "disable_freivalds",
    ]
    arguments = {key: given[key] for key in same} | {
        key: given[key].lower() for key in given if "visibility" in key
    }
    assert ezkl.gen_settings(export.model, scratch, run_args(given["input_scale"], **arguments))
    theirs = json.loads(scratch.read_text())
    for key in ("total_assignments", "total_const_size", "total_dynamic_col_size", "num_shuffles"):
        assert ours[key] >= theirs[key], key
    for key in ("model_instance_shapes", "model_input_scales", "model_output_scales"):
        assert ours[key] == theirs[key], key


def check_seed(seed, folder):
    """Returns how the original fared, and how its export did."""
    g, model = random_graph(seed)
    scale, arguments = choose_arguments(g)
    samples, artifact, path = g.samples(), folder / "own.h5", folder / "network.onnx"
    has_settings = seed % 8 != 7
    if has_settings:
        write_arguments(folder, scale, arguments)
        options = ["--ezkl-settings", folder / "settings.json"]
    else:
        options = ["--target", "ezkl", "--scale", scale, "--param-scale", arguments["param_scale"]]
    onnx.save(model, path)
    compiled = run("compile", path, "-o", artifact, *options, *g.options())
    assert compiled.returncode < 2, compiled.stderr
    passes = compiled.returncode == 0
    if passes and has_settings:
        circuit = Circuit.new(model, folder, scale, **arguments)
        again = run("compile", path, "-o", artifact, *options, *g.options())
        assert again.returncode == 0, again.stdout
        circuit.hold_to(artifact, samples)

    export = Circuit(folder / "export")
    done = run("export", artifact, "--to", "ezkl", "--model", path, "-o", export.folder)
    if done.returncode:
        assert not passes and re.search(UNREPAIRABLE, done.stderr), done.stderr
        return "fails", "is refused"
    check_sizes(export, folder / "theirs.json")
    export.hold_to(export.folder / "network.h5", samples)
    if not re.search("lowered anew|as an output it is renamed", done.stderr):
        repaired = executed(export.folder / "network.h5", export.model, samples)
        np.testing.assert_equal(repaired, executed(artifact, path, samples))
    assert not (passes and "lowered anew" in done.stderr)
    return ("passes" if passes else "fails") + (
        " under settings" if has_settings else " as a target"
    ), "holds"


def test_random_graphs(tmp_path):
    outcomes = Counter()
    for seed in SEEDS:
        (tmp_path / str(seed)).mkdir()
        try:
            outcomes[check_seed(seed, tmp_path / str(seed))] += 1
        except BaseException as error:
            error.add_note(f"with the seed {seed}")
            raise
    print(outcomes)
    assert outcomes["passes under settings", "holds"] >= len(SEEDS) / 5
    assert outcomes["fails under settings", "holds"] >= len(SEEDS) / 5
    assert outcomes["fails", "is refused"] <= len(SEEDS) / 10
