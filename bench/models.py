"""The benchmarks' models: real networks with their published weights, and single layers."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnxruntime import quantization
from safetensors.numpy import load_file
from sklearn.datasets import load_sample_images

Array = NDArray[Any]


class Network:
    """An ONNX graph under construction, with one input."""

    def __init__(self, dtype: type, shape: list[int]) -> None:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.input = helper.make_tensor_value_info("x", element, shape)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: Any) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def op(self, op_type: str, *inputs: Any, **attributes: Any) -> str:
        names = [it if isinstance(it, str) else self.constant(it) for it in inputs]
        output = f"{op_type.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, names, [output], output, **attributes))
        return output

    def save(
        self, output: str, path: Path, element: int = onnx.TensorProto.FLOAT, opset: int = 20
    ) -> None:
        declared = helper.make_tensor_value_info(output, element, None)
        graph = helper.make_graph(self.nodes, path.stem, [self.input], [declared], self.constants)
        imports = [helper.make_opsetid("", opset)]
        onnx.save(helper.make_model(graph, opset_imports=imports, ir_version=9), path)


class Photographs(quantization.CalibrationDataReader):  # type: ignore[misc]
    """Crops of the two photographs that scikit-learn ships."""

    def __init__(self, mean: list[float], deviation: list[float]) -> None:
        self.crops: Iterator[Array] = (
            (image[top : top + 224, left : left + 224] / 255 - mean) / deviation
            for image in load_sample_images().images
            for top in (0, 200)
            for left in (100, 400)
        )

    def get_next(self) -> dict[str, Array] | None:
        crop = next(self.crops, None)
        return None if crop is None else {"x": crop.transpose(2, 0, 1)[None].astype(np.float32)}


def quantize(net: Network, output: str, photographs: Photographs, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        net.save(output, Path(folder, "float.onnx"))
        quantization.quantize_static(
            Path(folder, "float.onnx"), path, photographs, per_channel=True
        )


def resnet50(path: Path) -> None:
    weights = load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))
    net = Network(np.float32, [1, 3, 224, 224])

    def conv(x: str, name: str, norm: str, stride: int = 1) -> str:
        kernel = weights[f"{name}.weight"]
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        geometry = {"strides": [stride] * 2, "pads": [kernel.shape[-1] // 2] * 4}
        return net.op("Conv", x, kernel * gain[:, None, None, None], bias, **geometry)

    def bottleneck(x: str, name: str, stride: int) -> str:
        y = net.op("Relu", conv(x, f"{name}.conv1", f"{name}.bn1"))
        y = net.op("Relu", conv(y, f"{name}.conv2", f"{name}.bn2", stride))
        y = conv(y, f"{name}.conv3", f"{name}.bn3")
        if f"{name}.downsample.0.weight" in weights:
            x = conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return net.op("Relu", net.op("Add", y, x))

    x = net.op("Relu", conv("x", "conv1", "bn1", 2))
    x = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate([3, 4, 6, 3], 1):
        for block in range(blocks):
            x = bottleneck(x, f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1)
    x = net.op("Flatten", net.op("GlobalAveragePool", x))
    x = net.op("Gemm", x, weights["fc.weight"], weights["fc.bias"], transB=1)
    quantize(net, x, Photographs([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]), path)


def vit(path: Path) -> None:
    weights = load_file(hf_hub_download("google/vit-base-patch16-224", "model.safetensors"))
    net = Network(np.float32, [1, 3, 224, 224])

    def pair(name: str) -> tuple[Array, Array]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def dense(x: str, name: str) -> str:
        return net.op("Gemm", x, *pair(name), transB=1)

    def norm(x: str, name: str) -> str:
        return net.op("LayerNormalization", x, *pair(name), epsilon=1e-12)

    def attention(x: str, name: str) -> str:
        def heads(part: str, order: list[int]) -> str:
            split = net.op("Reshape", dense(x, f"{name}.attention.{part}"), [197, 12, 64])
            return net.op("Transpose", split, perm=order)

        scores = net.op("MatMul", heads("query", [1, 0, 2]), heads("key", [1, 2, 0]))
        shares = net.op("Softmax", net.op("Div", scores, np.float32(8)))
        y = net.op("Transpose", net.op("MatMul", shares, heads("value", [1, 0, 2])), perm=[1, 0, 2])
        return dense(net.op("Reshape", y, [197, 768]), f"{name}.output.dense")

    x = net.op("Conv", "x", *pair("vit.embeddings.patch_embeddings.projection"), strides=[16, 16])
    x = net.op("Transpose", net.op("Reshape", x, [768, 196]))
    x = net.op("Concat", weights["vit.embeddings.cls_token"][0], x, axis=0)
    x = net.op("Add", x, weights["vit.embeddings.position_embeddings"][0])
    for name in (f"vit.encoder.layer.{layer}" for layer in range(12)):
        x = net.op("Add", x, attention(norm(x, f"{name}.layernorm_before"), f"{name}.attention"))
        y = dense(norm(x, f"{name}.layernorm_after"), f"{name}.intermediate.dense")
        x = net.op("Add", x, dense(net.op("Gelu", y), f"{name}.output.dense"))
    x = dense(net.op("Gather", norm(x, "vit.layernorm"), [0]), "classifier")
    quantize(net, x, Photographs([0.5] * 3, [0.5] * 3), path)


def relu(net: Network, x: str) -> str:
    return net.op("Relu", x)


def gelu(net: Network, x: str) -> str:
    """As PyTorch exports it."""
    curve = net.op("Erf", net.op("Div", x, np.float32(np.sqrt(2))))
    return net.op("Mul", net.op("Mul", x, net.op("Add", curve, np.float32(1))), np.float32(0.5))


INPUT_SCALE, OUTPUT_SCALE, OUTPUT_ZERO = np.float32(0.04), np.float32(0.05), np.int8(-100)


def layer(
    path: Path,
    activation: Callable[[Network, str], str],
    channels: int,
    depth: int = 768,
    gain: float = 1,
    image: tuple[int, ...] = (),
) -> None:
    """An int8 product with a scale for each channel, its activation, and their quantizer."""
    weights = np.random.default_rng(0).normal(0, gain * depth**-0.5, (channels, depth))
    scales = (abs(weights).max(axis=1) / 127).astype(np.float32)
    integers = np.rint(weights / scales[:, None]).astype(np.int8)
    net = Network(np.int8, [1, depth, *image])
    x = net.op("DequantizeLinear", "x", INPUT_SCALE)
    if image:
        y = net.op("Conv", x, net.op("DequantizeLinear", integers[..., None, None], scales, axis=0))
    else:
        y = net.op("MatMul", x, net.op("DequantizeLinear", integers.T, scales, axis=1))
    y = net.op("QuantizeLinear", activation(net, y), OUTPUT_SCALE, OUTPUT_ZERO)
    net.save(y, path, onnx.TensorProto.INT8)


def residual_16(path: Path) -> None:
    """Two layers and a skip connection, with 16-bit activations."""
    random, net = np.random.default_rng(0), Network(np.uint16, [1, 32])

    def product(x: str, *shape: int) -> str:
        weights = random.integers(-127, 128, shape, np.int8)
        return net.op("MatMul", x, net.op("DequantizeLinear", weights, np.float32(0.0021)))

    def requantize(x: str, scale: float) -> str:
        grid = np.float32(scale), np.uint16(31000)
        return net.op("DequantizeLinear", net.op("QuantizeLinear", x, *grid), *grid)

    x = net.op("DequantizeLinear", "x", np.float32(3.1e-4), np.uint16(33000))
    y = requantize(net.op("Relu", product(x, 32, 128)), 4.3e-4)
    y = requantize(product(y, 128, 32), 6.7e-4)
    net.save(requantize(net.op("Add", x, y), 8.9e-4), path, opset=21)


def join_16(path: Path, op_type: str, scale: float) -> None:
    """Two 16-bit tensors and a 16-bit result, each with a float32 scale of its own."""
    net = Network(np.uint16, [2, 32])
    a, b = (
        net.op("DequantizeLinear", net.op("Gather", "x", k), np.float32(step), np.uint16(zero))
        for k, step, zero in ((0, 3.1e-4, 33000), (1, 6.7e-4, 31000))
    )
    y = net.op("QuantizeLinear", net.op(op_type, a, b), np.float32(scale), np.uint16(32000))
    net.save(y, path, onnx.TensorProto.UINT16, opset=21)


def huge_layer(path: Path) -> None:
    """One product whose external weights alone are above 2 GiB."""
    depth, channels, rows = 65536, 33792, 256
    block = np.random.default_rng(0).integers(-127, 128, (rows, depth), np.int8)
    with open(path.parent / "huge_layer.data", "wb") as file:
        for _ in range(channels // rows):
            file.write(block.data)
    net = Network(np.int8, [1, depth])
    weights = onnx.TensorProto(name="w", data_type=onnx.TensorProto.INT8, dims=[channels, depth])
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="huge_layer.data")
    net.constants.append(weights)
    x = net.op("DequantizeLinear", "x", INPUT_SCALE)
    x = net.op("Gemm", x, net.op("DequantizeLinear", "w", np.float32(1e-4)), transB=1)
    x = net.op("QuantizeLinear", net.op("Relu", x), OUTPUT_SCALE, np.int8(0))
    net.save(x, path, onnx.TensorProto.INT8)


def chain(path: Path, nodes: int) -> None:
    """A deep, thin network: a site, and a layout op or a residual join, every few nodes."""
    net = Network(np.uint8, [1, 2])
    unit, zero = net.constant(np.float32(0.1)), net.constant(np.uint8(3))
    weights = net.op("DequantizeLinear", np.array([[1, -1], [1, 1]], np.int8), unit)
    x = net.op("DequantizeLinear", "x", unit, zero)
    while len(net.nodes) < nodes:
        y = net.op("Transpose", net.op("Relu", net.op("MatMul", x, weights)), perm=[0, 1])
        y = net.op("DequantizeLinear", net.op("QuantizeLinear", y, unit, zero), unit, zero)
        y = net.op("QuantizeLinear", net.op("LeakyRelu", net.op("Add", x, y)), unit, zero)
        x = net.op("DequantizeLinear", y, unit, zero)
    net.save(x, path)


MAKERS: dict[str, Callable[[Path], None]] = {
    "resnet50": resnet50,
    "vit": vit,
    "relu": lambda path: layer(path, relu, 3072),
    "relu_small": lambda path: layer(path, relu, 96),
    "gelu": lambda path: layer(path, gelu, 512),
    "gelu_small": lambda path: layer(path, gelu, 32),
    "gelu_narrow": lambda path: layer(path, gelu, 256, gain=0.04),
    "gelu_narrow_small": lambda path: layer(path, gelu, 16, gain=0.04),
    "gelu_large": lambda path: layer(path, gelu, 8192),
    "conv": lambda path: layer(path, relu, 256, depth=1024, image=(14, 14)),
    "dense": lambda path: layer(path, relu, 256, depth=1024),
    "residual_16": residual_16,
    "sum_16": lambda path: join_16(path, "Add", 8.9e-4),
    "product_16": lambda path: join_16(path, "Mul", 2.3e-3),
    "huge_layer": huge_layer,
    "chain_10k": lambda path: chain(path, 10_000),
    "chain_100k": lambda path: chain(path, 100_000),
    "chain_1m": lambda path: chain(path, 1_000_000),
}


def model(name: str, folder: Path, makers: dict[str, Callable[[Path], None]] = MAKERS) -> Path:
    """Makes the model, unless it is already there."""
    path, draft = folder / f"{name}.onnx", folder / f"{name}.draft.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        makers[name](draft)
        draft.rename(path)
    return path
