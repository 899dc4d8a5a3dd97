"""A model that ezkl calibrated fails on a legal input; tluforge says where, and repairs it.

Run it with a Python that has ezkl and onnx:  python missed_input.py TLUFORGE FOLDER
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import ezkl
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[np.float32]
FEATURES, HIDDEN = 64, 4


def save_model(path: Path, weights: Array) -> None:
    """Two layers, on features that lie between -1 and 1."""
    nodes = [
        helper.make_node("MatMul", ["x", "first"], ["sums"], "dense1"),
        helper.make_node("Sigmoid", ["sums"], ["hidden"], "sigmoid1"),
        helper.make_node("MatMul", ["hidden", "second"], ["y"], "dense2"),
    ]
    constants = {"first": weights, "second": weights[:HIDDEN, :2]}
    graph = helper.make_graph(
        nodes,
        "scorer",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, FEATURES])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [1, 2])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


def save_input(path: Path, x: Array) -> str:
    path.write_text(json.dumps({"input_data": [x.ravel().tolist()]}))
    return str(path)


def calibrate(folder: Path, samples: Array) -> None:
    model, settings = folder / "network.onnx", folder / "settings.json"
    arguments = ezkl.PyRunArgs()
    arguments.param_visibility = "fixed"
    ezkl.gen_settings(model, settings, arguments)
    data = save_input(folder / "samples.json", samples)
    ezkl.calibrate_settings(data, model, settings, "resources", scales=[7])


def mock(folder: Path, x: Array, title: str) -> None:
    circuit, witness = folder / "network.ezkl", folder / "witness.json"
    ezkl.compile_circuit(folder / "network.onnx", circuit, folder / "settings.json")
    outputs = ezkl.gen_witness(save_input(folder / "input.json", x), circuit, witness)["outputs"]
    try:
        verdict = "passes" if ezkl.mock(witness, circuit) else "fails"
    except RuntimeError:
        verdict = "fails"
    scores = [ezkl.felt_to_float(it, 7) for it in outputs[0]]
    print(f"\n{title}: mock {verdict}, with the scores {scores}", flush=True)


def tluforge(binary: Path, folder: Path, line: str) -> None:
    print(f"\n$ tluforge {line}", flush=True)
    subprocess.run([binary, *line.split()], cwd=folder, stderr=sys.stdout)


def main(binary: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["EZKL_REPO_PATH"] = str(folder / "cache")
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 0.5, (FEATURES, HIDDEN)).astype(np.float32)
    samples = rng.uniform(-1, 1, (100, FEATURES)).astype(np.float32)
    save_model(folder / "network.onnx", weights)
    calibrate(folder, samples)

    missed = -np.sign(weights[:, 0])  # every feature is in range, and pulls the same way
    mock(folder, samples[0], "A sample")
    mock(folder, missed, "A legal input that no sample was like")

    options = "--ezkl-settings settings.json --input-range -1:1"
    tluforge(binary, folder, f"compile network.onnx -o network.h5 {options} --quiet")
    tluforge(binary, folder, "export network.h5 --to ezkl --model network.onnx -o safe")
    mock(folder / "safe", samples[0], "The sample, in the export")
    mock(folder / "safe", missed, "That input, in the export")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*(Path(it).resolve() for it in sys.argv[1:]))
