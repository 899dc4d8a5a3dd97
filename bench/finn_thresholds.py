"""Usage: finn_thresholds.py MODEL.onnx LO HI

Finds a QONNX model's ranges with qonnx, and turns its quantizers into thresholds with FINN. Prints
the seconds that this takes once both are imported, and the number of threshold nodes.
"""

import json
import sys
import time
import warnings

from finn.transformation.qonnx.convert_qonnx_to_finn import ConvertQONNXtoFINN
from finn.transformation.streamline import Streamline
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.custom_op.registry import getCustomOp
from qonnx.util.cleanup import cleanup_model
from qonnx.util.range_analysis import range_analysis


def fold_biases(model: ModelWrapper) -> ModelWrapper:
    """qonnx cannot take a bias out of a Conv if its quantizer has a scale for each channel."""
    for conv in model.get_nodes_by_op_type("Conv"):
        if len(conv.input) > 2 and (quant := model.find_producer(conv.input[2])):
            values = {name: model.get_initializer(name) for name in quant.input}
            getCustomOp(quant).execute_node(values, model.graph)
            model.set_initializer(conv.input[2], values[conv.input[2]])
            model.graph.node.remove(quant)
    return model


def main(path: str, lo: str, hi: str) -> None:
    warnings.simplefilter("ignore")
    started = time.perf_counter()
    model = cleanup_model(fold_biases(ModelWrapper(path)), extract_conv_bias=True)
    ranges = range_analysis(model, irange=(float(lo), float(hi)), report_mode="range")
    analysed = time.perf_counter() - started
    # Until it is streamlined, its thresholds are on floats and not on the integer sums.
    model = model.transform(ConvertQONNXtoFINN()).transform(Streamline())
    seconds, nodes = time.perf_counter() - started, model.get_nodes_by_op_type("MultiThreshold")
    print(
        json.dumps(
            {"seconds": seconds, "analysis": analysed, "ranges": len(ranges), "nodes": len(nodes)}
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
