"""Runs QONNX models with the qonnx package's own quantizers."""

import numpy as np
import onnx
from exports import check_layers, run_alone, uncovered_layers
from qonnx.custom_op.registry import getCustomOp

DOMAIN = "qonnx.custom_op.general"
QUANTIZERS = {"Quant", "IntQuant", "BipolarQuant", "Trunc", "MultiThreshold"}


def run_node(model, node, values):
    if node.op_type not in QUANTIZERS:
        return run_alone(model, node, values)
    own, context = onnx.NodeProto(), {it: np.array(values[it]) for it in node.input}
    own.CopyFrom(node)
    own.domain = DOMAIN
    version = 2 if len(node.input) == 6 else 1
    getCustomOp(own, version).execute_node(context, model.graph)
    return [np.asarray(context[node.output[0]], np.float32)]


def step_of(model):
    producers = {it.output[0]: it for it in model.graph.node}

    def step(name, values):
        node = producers[name]
        if node.op_type not in QUANTIZERS - {"MultiThreshold"}:
            return 1
        return values[node.input[4 if len(node.input) == 6 else 1]]

    return step


def check_model(model, folder, feed, *options, rare=1e-3, on_floats=()):
    """Asserts that each layer not on floats has tables, and is within their errors of qonnx."""
    compiled, outputs = check_layers(
        model, folder, feed, *options, run_node=run_node, step=step_of(model), rare=rare
    )
    excused = {it.output[0] for it in model.graph.node if it.name in on_floats}
    assert uncovered_layers(model, compiled.summary) == excused
    return compiled, outputs
