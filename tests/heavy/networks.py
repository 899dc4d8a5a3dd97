"""Small Brevitas networks, exported afresh to QONNX."""

import functools
import tempfile
from pathlib import Path

import onnx
import torch
from brevitas import nn as qnn
from brevitas import quant
from brevitas.export import export_qonnx
from torch import nn


class Layers:
    """Makes 4-bit layers. Binary scales keep every float sum exact."""

    def __init__(self, is_binary):
        kind = "FixedPoint" if is_binary else "Float"
        self.signed = getattr(quant, f"Int8ActPerTensor{kind}")
        self.unsigned = getattr(quant, f"Uint8ActPerTensor{kind}")
        weights = "Int8WeightPerTensorFixedPoint" if is_binary else "Int8WeightPerChannelFloat"
        self.options = {"weight_quant": getattr(quant, weights), "weight_bit_width": 4}
        self.options["bias"] = not is_binary

    def identity(self):
        return qnn.QuantIdentity(self.signed, bit_width=4)

    def relu(self):
        return qnn.QuantReLU(self.unsigned, bit_width=4)

    def linear(self, *sizes):
        return qnn.QuantLinear(*sizes, **self.options)

    def conv(self, *sizes):
        return qnn.QuantConv2d(*sizes, 3, padding=1, **self.options)


def mlp(make):
    hidden = [make.linear(16, 24), make.relu(), make.linear(24, 24), make.relu()]
    return nn.Sequential(make.identity(), *hidden, make.linear(24, 4))


class Residual(nn.Module):
    def __init__(self, make):
        super().__init__()
        self.stem = nn.Sequential(make.identity(), make.conv(3, 8), nn.BatchNorm2d(8), make.relu())
        self.block = nn.Sequential(make.conv(8, 8), make.relu(), make.conv(8, 8), make.identity())
        self.head = nn.Sequential(make.relu(), nn.MaxPool2d(2), nn.Flatten(), make.linear(128, 4))

    def forward(self, x):
        x = self.stem(x)
        return self.head(x + self.block(x))


class Attention(nn.Module):
    def __init__(self, make):
        super().__init__()
        self.first, self.scores, self.weights = make.identity(), make.identity(), make.relu()
        self.heads = nn.ModuleList(
            nn.Sequential(make.linear(16, 16), make.identity()) for _ in "qkv"
        )
        self.last = nn.Sequential(make.identity(), make.linear(16, 16))

    def forward(self, x):
        x = self.first(x)
        q, k, v = (it(x).reshape(2, 6, 2, 8).transpose(1, 2) for it in self.heads)
        weights = self.weights(self.scores(q @ k.transpose(2, 3) * 0.25).softmax(-1))
        return self.last((weights @ v).transpose(1, 2).reshape(2, 6, 16))


NETWORKS = {
    "mlp": (mlp, (32, 16)),
    "residual": (Residual, (2, 3, 8, 8)),
    "attention": (Attention, (2, 6, 16)),
}


@functools.cache
def exported(name, is_binary):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    build, shape = NETWORKS[name]
    network = build(Layers(is_binary))
    for _ in range(3):  # the scales come from the statistics of training batches
        network(torch.rand(shape))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        export_qonnx(network.eval(), torch.rand(shape), export_path=str(path), dynamo=False)
        return onnx.load(path)
