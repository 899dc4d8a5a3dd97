"""A circuit that Concrete sized from samples is wrong on a legal input; tluforge's is right.

Run it with a Python that has concrete-python and onnx:  python sampled_widths.py TLUFORGE FOLDER
Both circuits run under real encryption.
"""

import runpy
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from concrete import fhe
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
FEATURES = 32
WEIGHTS = np.random.default_rng(0).choice([-1, 1], (FEATURES, 1))


def score(sums: Array) -> Array:
    """A Relu, quantized in steps of 2."""
    return np.asarray(np.rint(np.maximum(sums, 0) / 2).astype(np.int64))


def save_model(path: Path) -> None:
    """One neuron, on answers of yes or no."""
    nodes = [
        helper.make_node("Cast", ["x"], ["bits"], to=onnx.TensorProto.INT8),
        helper.make_node("DequantizeLinear", ["bits", "one"], ["features"]),
        helper.make_node("DequantizeLinear", ["integers", "one"], ["weights"]),
        helper.make_node("MatMul", ["features", "weights"], ["sums"]),
        helper.make_node("Relu", ["sums"], ["positive"]),
        helper.make_node("QuantizeLinear", ["positive", "two"], ["score"]),
    ]
    constants = {"one": np.float32(1), "two": np.float32(2), "integers": WEIGHTS.astype(np.int8)}
    graph = helper.make_graph(
        nodes,
        "neuron",
        [helper.make_tensor_value_info("x", onnx.TensorProto.BOOL, [1, FEATURES])],
        [helper.make_tensor_value_info("score", onnx.TensorProto.UINT8, [1, 1])],
        [numpy_helper.from_array(np.asarray(it), name) for name, it in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)]), path)


def sampled_circuit() -> fhe.Circuit:
    """As Concrete is usually used, on a hundred typical inputs."""
    samples = list(np.random.default_rng(1).integers(0, 2, (100, 1, FEATURES)))
    compiler = fhe.Compiler(lambda x: fhe.univariate(score)(x @ WEIGHTS), {"x": "encrypted"})
    return compiler.compile(samples)


def verified_module(tluforge: str, folder: Path) -> dict[str, Any]:
    model, artifact, module = (folder / f"neuron.{it}" for it in ("onnx", "h5", "py"))
    save_model(model)
    subprocess.run([tluforge, "compile", model, "-o", artifact, "--max-error", "0"], check=True)
    export = ["export", artifact, "--to", "concrete", "--model", model, "-o", module]
    subprocess.run([tluforge, *map(str, export)], check=True)
    return runpy.run_path(str(module))


def main(tluforge: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    module = verified_module(tluforge, folder)
    x = (WEIGHTS.T > 0).astype(np.int64)  # yes to just the questions that count in favour
    print("\nthe right score:", score(x @ WEIGHTS).item())
    print("sized from samples:", sampled_circuit().encrypt_run_decrypt(x).item())
    print("exported by tluforge:", module["run"](module["compile"](), x)[0].item())


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
