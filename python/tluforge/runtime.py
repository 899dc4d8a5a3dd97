"""Models in onnxruntime."""

from collections.abc import Sequence

import onnx

from .artifact import Array, StrPath
from .errors import BadInput, blaming
from .models import is_tflite
from .samples import Feed

FLOATS = ("tensor(float16)", "tensor(float)", "tensor(double)")


class Session:
    def __init__(self, model: str | bytes, name: object) -> None:
        import onnxruntime  # only now, since its import is slow and writes a file of its own

        options = onnxruntime.SessionOptions()
        # Its fused quantized kernels differ from the graph as written by several steps.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        self._name = f"onnxruntime cannot run {name}"
        with blaming(self._name):
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.floats: list[str] = [
            it.name for it in self._session.get_outputs() if it.type in FLOATS
        ]

    def run(self, feed: Feed, outputs: Sequence[str]) -> list[Array]:
        with blaming(self._name):
            return list(self._session.run(list(outputs), feed))


def tapped(model: StrPath) -> Session:
    """The model, with every tensor that depends on its inputs' values as an output."""
    if is_tflite(model):
        raise BadInput(f"onnxruntime cannot run the TFLite model {model}; give --artifact")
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
