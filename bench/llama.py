"""A whole model in the shape of Llama 7B, with random int8 weights and int8 activations.

It has the nodes that a static quantizer leaves: each weight has a scale for each channel, and each
activation has a scale of its own. The 6.7 GB of weights are written as they are drawn.
"""

from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
from models import Network

BLOCKS, WIDTH, HIDDEN, HEADS, WORDS, POSITIONS = 32, 4096, 11008, 32, 32000, 128
HEAD = WIDTH // HEADS
DEVIATION = 32  # of the integer weights


class Llama(Network):
    def __init__(self, data: BinaryIO, location: str) -> None:
        super().__init__(np.int64, [1, POSITIONS])
        self.data, self.location = data, location
        self.random = np.random.default_rng(0)
        quantiles = np.sort(self.random.normal(0, DEVIATION, 1 << 16))
        self.normal = np.rint(quantiles).clip(-127, 127).astype(np.int8)
        angles = np.tile(np.arange(POSITIONS)[:, None] * 1e4 ** -np.arange(0, 1, 2 / HEAD), 2)
        self.cos, self.sin = (self.constant(np.float32(it(angles))) for it in (np.cos, np.sin))
        self.mask = self.constant(np.where(np.tri(POSITIONS), 0, -1e9).astype(np.float32))

    def weights(self, rows: int, columns: int) -> str:
        tensor = onnx.TensorProto(name=f"w{len(self.constants)}", dims=[rows, columns])
        tensor.data_type, tensor.data_location = onnx.TensorProto.INT8, onnx.TensorProto.EXTERNAL
        place = {"location": self.location, "offset": self.data.tell(), "length": rows * columns}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        draws = self.random.integers(1 << 16, size=rows * columns, dtype=np.uint16)
        self.data.write(self.normal.take(draws).data)
        self.constants.append(tensor)
        return tensor.name

    def quantized(self, x: str, reach: float = 5) -> str:
        scale = self.constant(np.float32(self.random.uniform(0.8, 1.2) * reach / 128))
        zero = self.constant(np.int8(self.random.integers(-8, 8)))
        return self.op("DequantizeLinear", self.op("QuantizeLinear", x, scale, zero), scale, zero)

    def dense(self, x: str, depth: int, channels: int) -> str:
        scales = self.random.uniform(0.8, 1.2, channels) / DEVIATION / depth**0.5
        weights = self.op("DequantizeLinear", self.weights(depth, channels), np.float32(scales))
        return self.quantized(self.op("MatMul", x, weights))

    def norm(self, x: str) -> str:
        variance = self.op("ReduceMean", self.op("Pow", x, np.float32(2)), np.array([-1]))
        inverse = self.op("Reciprocal", self.op("Sqrt", self.op("Add", variance, np.float32(1e-5))))
        gains = np.float32(self.random.uniform(0.5, 1.5, WIDTH))
        return self.quantized(self.op("Mul", gains, self.op("Mul", x, inverse)))

    def heads(self, x: str) -> str:
        split = self.op("Reshape", self.dense(x, WIDTH, WIDTH), np.array([POSITIONS, HEADS, HEAD]))
        return self.op("Transpose", split, perm=[1, 0, 2])

    def rotated(self, x: str) -> str:
        half = HEAD // 2
        low, high = (self.op("Slice", x, *np.array([[k], [k + half], [-1]])) for k in (0, half))
        turned = self.op("Concat", self.quantized(self.op("Neg", high)), low, axis=-1)
        pairs = (x, self.cos), (self.quantized(turned), self.sin)
        terms = (self.quantized(self.op("Mul", a, self.quantized(b, 1.25))) for a, b in pairs)
        return self.quantized(self.op("Add", *terms))

    def attention(self, x: str) -> str:
        queries, keys = (self.rotated(self.heads(x)) for _ in range(2))
        scores = self.op("MatMul", queries, self.op("Transpose", keys, perm=[0, 2, 1]))
        scores = self.quantized(self.op("Mul", scores, np.float32(HEAD**-0.5)), 8)
        shares = self.quantized(self.op("Softmax", self.op("Add", scores, self.mask)), 1.25)
        y = self.quantized(self.op("MatMul", shares, self.heads(x)), 4)
        y = self.op("Reshape", self.op("Transpose", y, perm=[1, 0, 2]), np.array([1, -1, WIDTH]))
        return self.dense(y, WIDTH, WIDTH)

    def feed_forward(self, x: str) -> str:
        gate = self.dense(x, WIDTH, HIDDEN)
        gate = self.quantized(self.op("Mul", gate, self.op("Sigmoid", gate)))
        y = self.quantized(self.op("Mul", gate, self.dense(x, WIDTH, HIDDEN)), 8)
        return self.dense(y, HIDDEN, WIDTH)


def data_of(path: Path) -> Path:
    return path.with_name(path.name.split(".")[0] + ".data")


def write(path: Path, blocks: int = BLOCKS) -> None:
    with data_of(path).open("wb") as data:
        net = Llama(data, data_of(path).name)
        words = net.op("Gather", net.weights(WORDS, WIDTH), "x")
        x = net.op("DequantizeLinear", words, np.float32(1 / DEVIATION))
        for block in range(blocks):
            for half in net.attention, net.feed_forward:
                x = net.quantized(net.op("Add", x, half(net.norm(x))), 5 * (block + 2) ** 0.5)
        net.save(net.dense(net.norm(x), WIDTH, WORDS), path, opset=21)
