"""Models in onnxruntime, and an artifact's export with probes."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from .artifact import Array, StrPath, read
from .errors import BadInput, blaming
from .program import run_program
from .samples import Feed

SWITCHES = "tluforge/tabled"
FLOATS = ("tensor(float16)", "tensor(float)", "tensor(double)")


class Session:
    def __init__(self, model: str | bytes, name: object) -> None:
        options = onnxruntime.SessionOptions()
        # Its fused quantized kernels differ from the graph as written by several steps.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        self._name = f"onnxruntime cannot run {name}"
        with blaming(self._name):
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.outputs: list[str] = [it.name for it in self._session.get_outputs()]
        self.floats: list[str] = [
            it.name for it in self._session.get_outputs() if it.type in FLOATS
        ]

    def run(self, feed: Feed, outputs: Sequence[str]) -> list[Array]:
        with blaming(self._name):
            return list(self._session.run(list(outputs), feed))


def tapped(model: StrPath) -> Session:
    """The model, with every tensor that depends on its inputs' values as an output."""
    with blaming(model):
        proto = onnx.load(model)
    graph = proto.graph
    if any(it.op_type in ("Quant", "IntQuant", "BipolarQuant", "Trunc") for it in graph.node):
        raise BadInput(f"onnxruntime cannot run the QONNX ops of {model}; give --artifact")
    varying = {it.name for it in graph.input} - {it.name for it in graph.initializer}
    del graph.output[:]
    for node in graph.node:
        if node.op_type not in ("Shape", "Size") and varying.intersection(node.input):
            outputs = [it for it in node.output if it]
            varying.update(outputs)
            graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, outputs))
    return Session(proto.SerializeToString(), model)


class Probed:
    """The export, in which each site can be left to the model's own nodes, and its inputs read."""

    def __init__(self, artifact: StrPath, model: StrPath) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "probed.onnx")
            files = (Path(artifact).absolute(), "--model", Path(model).absolute(), "-o", path)
            run_program("export", *files, "--to", "onnx", "--probes", "--allow-failed")
            self._session = Session(str(path), f"the export of {artifact}")
        self.artifact = read(artifact)
        self.sites = list(self.artifact.sites.values())
        self.outputs = [it for it in self._session.outputs if not it.startswith("tluforge/site")]

    def output(self, feed: Feed, name: str, tabled: Sequence[bool]) -> Array:
        return self._session.run({**feed, SWITCHES: np.array(tabled, bool)}, [name])[0]

    def inputs(self, feed: Feed, tabled: bool) -> list[list[Array]]:
        """For each site, the integers that reach it."""
        counts = [range(len(it.inputs)) for it in self.sites]
        names = [f"tluforge/site{i}/input{k}" for i, own in enumerate(counts) for k in own]
        found = iter(self._session.run({**feed, SWITCHES: np.full(len(counts), tabled)}, names))
        return [[next(found) for _ in own] for own in counts]
