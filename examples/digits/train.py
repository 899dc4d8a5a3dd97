"""Trains a small CNN on 8x8 handwritten digits, quantizes it, and writes digits.onnx.

    python examples/digits/train.py [OUT.onnx]

The data is scikit-learn's copy of the test set of "Optical Recognition of Handwritten Digits",
created by E. Alpaydin (1998), from the UCI Machine Learning Repository:
https://archive.ics.uci.edu/ml/datasets/Optical+Recognition+of+Handwritten+Digits

The seed is fixed, but another BLAS may sum in another order and so give slightly other weights.
"""

import logging
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static
from sklearn.datasets import load_digits

Array = NDArray[Any]
Weights = dict[str, Array]
Step = tuple[Array, Callable[[Array], Array]]  # a layer's output, and the way back for its gradient

KERNELS = {"conv1": (12, 1, 3, 3), "conv2": (12, 12, 3, 3), "conv3": (16, 12, 3, 3)}
SHAPES = {**KERNELS, "dense": (10, 64)}
HELD_OUT, EPOCHS, BATCH, LEARNING_RATE = 360, 20, 32, 0.01


def windows(x: Array) -> Array:
    return sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), axis=(2, 3))


def correlate(x: Array, kernel: Array) -> Array:
    return np.asarray(np.einsum("nchwij,ocij->nohw", windows(x), kernel, optimize=True))


def conv(x: Array, name: str, weights: Weights, gradients: Weights) -> Step:
    def back(dy: Array) -> Array:
        gradients[f"{name}_w"] = np.einsum("nchwij,nohw->ocij", windows(x), dy, optimize=True)
        gradients[f"{name}_b"] = dy.sum(axis=(0, 2, 3))
        return correlate(dy, np.flip(weights[f"{name}_w"], (2, 3)).swapaxes(0, 1))

    return correlate(x, weights[f"{name}_w"]) + weights[f"{name}_b"][:, None, None], back


def dense(x: Array, weights: Weights, gradients: Weights) -> Step:
    flat = x.reshape(len(x), -1)

    def back(dy: Array) -> Array:
        gradients["dense_w"], gradients["dense_b"] = dy.T @ flat, dy.sum(axis=0)
        return np.reshape(dy @ weights["dense_w"], x.shape)

    return flat @ weights["dense_w"].T + weights["dense_b"], back


def relu(x: Array) -> Step:
    return np.maximum(x, 0), lambda dy: dy * (x > 0)


def silu(x: Array) -> Step:
    gate = 1 / (1 + np.exp(-x))
    return x * gate, lambda dy: dy * gate * (1 + x * (1 - gate))


def hard_swish(x: Array) -> Step:
    gate = np.clip(x / 6 + 0.5, 0, 1)
    return x * gate, lambda dy: dy * (gate + (abs(x) < 3) * x / 6)


def average_pool(x: Array) -> Step:
    y = sliding_window_view(x, (2, 2), axis=(2, 3))[:, :, ::2, ::2].mean(axis=(4, 5))
    return y, lambda dy: dy.repeat(2, axis=2).repeat(2, axis=3) / 4


def loss_gradient(logits: Array, labels: Array) -> Array:
    """Of the mean cross entropy."""
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray((odds / odds.sum(axis=1, keepdims=True) - np.eye(10)[labels]) / len(labels))


def backpropagate(weights: Weights, images: Array, labels: Array) -> Weights:
    """Runs the network of `nodes` forward, then back."""
    gradients: Weights = {}
    x, back_conv1 = conv(images, "conv1", weights, gradients)
    shortcut, back_relu = relu(x)
    x, back_conv2 = conv(shortcut, "conv2", weights, gradients)
    x, back_silu = silu(x)
    x, back_pool1 = average_pool(shortcut + x)
    x, back_conv3 = conv(x, "conv3", weights, gradients)
    x, back_hard_swish = hard_swish(x)
    x, back_pool2 = average_pool(x)
    logits, back_dense = dense(x, weights, gradients)

    dx = back_pool2(back_dense(loss_gradient(logits, labels)))
    dx = back_pool1(back_conv3(back_hard_swish(dx)))
    back_conv1(back_relu(dx + back_conv2(back_silu(dx))))
    return gradients


def initial_weights(random: np.random.Generator) -> Weights:
    weights = {}
    for name, shape in SHAPES.items():
        weights[f"{name}_w"] = random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        weights[f"{name}_b"] = np.zeros(shape[0])
    return weights


def train(images: Array, labels: Array, random: np.random.Generator) -> Weights:
    """RMSProp, at a rate that falls to zero."""
    weights = initial_weights(random)
    squares = {name: np.zeros_like(value) for name, value in weights.items()}
    for rate in np.linspace(LEARNING_RATE, 0, EPOCHS, endpoint=False):
        for batch in np.array_split(random.permutation(len(images)), len(images) // BATCH):
            for name, gradient in backpropagate(weights, images[batch], labels[batch]).items():
                squares[name] = 0.9 * squares[name] + 0.1 * gradient**2
                weights[name] -= rate * gradient / (np.sqrt(squares[name]) + 1e-8)
    return weights


def node(op: str, inputs: list[str], output: str, **attributes: Any) -> onnx.NodeProto:
    return helper.make_node(op, inputs, [output], name=output, **attributes)


def nodes() -> list[onnx.NodeProto]:
    return [
        node("Conv", ["image", "conv1_w", "conv1_b"], "conv1", pads=[1] * 4),
        node("Relu", ["conv1"], "relu"),
        node("Conv", ["relu", "conv2_w", "conv2_b"], "conv2", pads=[1] * 4),
        node("Sigmoid", ["conv2"], "gate"),
        node("Mul", ["conv2", "gate"], "silu"),
        node("Add", ["relu", "silu"], "residual"),
        node("AveragePool", ["residual"], "pool1", kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", ["pool1", "conv3_w", "conv3_b"], "conv3", pads=[1] * 4),
        node("HardSwish", ["conv3"], "hardswish"),
        node("AveragePool", ["hardswish"], "pool2", kernel_shape=[2, 2], strides=[2, 2]),
        node("Flatten", ["pool2"], "features"),
        node("Gemm", ["features", "dense_w", "dense_b"], "logits", transB=1),
    ]


def export(weights: Weights) -> onnx.ModelProto:
    graph = helper.make_graph(
        nodes(),
        "digits",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 1, 8, 8])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 10])],
        [numpy_helper.from_array(it.astype(np.float32), name) for name, it in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)


class Calibration:
    """Hands onnxruntime the training images, in one batch."""

    def __init__(self, images: Array) -> None:
        self.batches = iter([{"image": images}])

    def get_next(self) -> dict[str, Array] | None:
        return next(self.batches, None)


def quantize(model: onnx.ModelProto, images: Array) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "float.onnx"), Path(folder, "quantized.onnx")
        onnx.save(model, source)
        quantize_static(
            source,
            target,
            Calibration(images),
            quant_format=QuantFormat.QDQ,
            per_channel=True,
            activation_type=QuantType.QInt8,
            weight_type=QuantType.QInt8,
            op_types_to_quantize=["Conv", "Add", "HardSwish", "AveragePool", "Gemm"],
            # So that Relu and SiLU read accumulators, with no quantizer between.
            extra_options={"OpTypesToExcludeOutputQuantization": ["Conv"]},
        )
        return onnx.load(target)


def short_name(name: str) -> str:
    name = name.replace("_QuantizeLinear_Output", "_q").replace("_QuantizeLinear_Input", "_float")
    return name.replace("_DequantizeLinear_Output", "_dq")


def shorten_names(model: onnx.ModelProto) -> None:
    """tluforge names a site after its quantizer's output."""
    for it in model.graph.node:
        it.input[:] = map(short_name, list(it.input))
        it.output[:] = map(short_name, list(it.output))
    del model.graph.value_info[:]


def accuracy(model: onnx.ModelProto, images: Array, labels: Array) -> float:
    options = onnxruntime.SessionOptions()
    # Its fused int8 kernels saturate on some processors; this runs the graph as written.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    (logits,) = session.run(None, {"image": images})
    return float(np.mean(logits.argmax(axis=1) == labels))


def split_digits(random: np.random.Generator) -> list[tuple[Array, Array]]:
    """The images and labels to train on, and those held out."""
    digits = load_digits()
    images, labels = (digits.images[:, None] / 16).astype(np.float32), digits.target
    held_out, training = np.split(random.permutation(len(images)), [HELD_OUT])
    return [(images[it], labels[it]) for it in (training, held_out)]


def main(output: Path) -> None:
    logging.disable(logging.WARNING)  # onnxruntime advises preprocessing, of which this needs none
    random = np.random.default_rng(0)
    training, held_out = split_digits(random)
    model = export(train(*training, random))
    quantized = quantize(model, training[0])
    shorten_names(quantized)
    onnx.checker.check_model(quantized, full_check=True)
    onnx.save(quantized, output)
    for name, it in [("float", model), ("quantized", quantized)]:
        share = accuracy(it, *held_out)
        print(f"{name} accuracy on {HELD_OUT} held-out images: {share:.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("digits.onnx"))
