"""Ordinary PyTorch networks, from both of its exporters, in fixed point."""

import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional
from tracking import assert_tracks, ranges_option

WIDTH, LENGTH, WORDS = 32, 8, 50


class Block(nn.Module):
    def __init__(self, is_spelt_out):
        super().__init__()
        self.is_spelt_out = is_spelt_out
        self.first, self.second = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.project, self.mix = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU("tanh"), nn.Linear(4 * WIDTH, WIDTH)
        )
        self.register_buffer("seen", torch.ones(LENGTH, LENGTH).tril())

    def attend(self, q, k, v):
        if not self.is_spelt_out:
            return functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        scores = (q @ k.transpose(2, 3) / 8**0.5).masked_fill(self.seen == 0, -torch.inf)
        return scores.softmax(-1) @ v

    def forward(self, x):
        parts = self.project(self.first(x)).split(WIDTH, 2)
        heads = self.attend(*(it.view(1, LENGTH, 4, 8).transpose(1, 2) for it in parts))
        x = x + self.mix(heads.transpose(1, 2).reshape(1, LENGTH, WIDTH))
        return x + self.feed(self.second(x))


class Gpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(WORDS, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.rest = nn.Sequential(
            Block(True), Block(False), nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WORDS, bias=False)
        )

    def forward(self, tokens):
        return self.rest(self.words(tokens) + self.places(torch.arange(tokens.shape[1])))


class Reader(nn.Module):
    def __init__(self, kind, **options):
        super().__init__()
        self.words = nn.Embedding(WORDS, 12)
        self.cell = kind(12, 16, batch_first=True, **options)
        self.head = nn.Linear(32 if self.cell.bidirectional else 16, 4)

    def forward(self, tokens):
        return self.head(self.cell(self.words(tokens))[0][:, -1]).softmax(-1)


class Encoder(nn.TransformerEncoderLayer):
    def __init__(self):
        super().__init__(WIDTH, 4, 64, activation="gelu", batch_first=True)

    def forward(self, x):
        return super().forward(x)


class Gated(nn.Module):
    """The feed-forward half of a Llama block."""

    def __init__(self):
        super().__init__()
        self.up = nn.Linear(WIDTH, 2 * WIDTH)

    def forward(self, x):
        normed = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        gate, value = self.up(normed).chunk(2, -1)
        return functional.normalize(x + functional.silu(gate) * value, dim=-1)


def mlp():
    hidden = [nn.Linear(WIDTH, 24), nn.BatchNorm1d(24), nn.ReLU(), nn.Dropout(), nn.Linear(24, 16)]
    return nn.Sequential(*hidden, nn.ELU(), nn.Linear(16, 4), nn.LogSoftmax(-1))


def cnn():
    first = [nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU6(), nn.MaxPool2d(2)]
    second = [nn.Conv2d(8, 8, 3, groups=4), nn.GroupNorm(2, 8), nn.Hardswish(), nn.AvgPool2d(3, 1)]
    third = [nn.Upsample(scale_factor=2), nn.PReLU(8), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*first, *second, *third, nn.Linear(8, 4), nn.Sigmoid())


def tokens():
    return torch.randint(WORDS, (1, LENGTH))


def numbers(*shape):
    return lambda: torch.rand(1, *shape) * 2 - 1


NETWORKS = {
    "mlp": (mlp, numbers(WIDTH)),
    "cnn": (cnn, numbers(3, 12, 12)),
    "lstm": (lambda: Reader(nn.LSTM, num_layers=2, bidirectional=True), tokens),
    "gru": (lambda: Reader(nn.GRU), tokens),
    "encoder": (Encoder, numbers(LENGTH, WIDTH)),
    "gated": (Gated, numbers(LENGTH, WIDTH)),
    "gpt": (Gpt, tokens),
}
EXPORTERS = {
    "script14": {"dynamo": False, "opset_version": 14},
    "script20": {"dynamo": False, "opset_version": 20},
    "dynamo": {"dynamo": True},
}


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("name", NETWORKS)
def test_the_export_tracks_the_float_model(name, exporter, tmp_path):
    torch.manual_seed(0)
    make, draw = NETWORKS[name]
    path = tmp_path / "torch.onnx"
    torch.onnx.export(make().eval(), (draw(),), path, input_names=["x"], **EXPORTERS[exporter])
    model, feeds = onnx.load(path), [{"x": draw().numpy()} for _ in range(16)]
    assert_tracks(model, feeds, tmp_path, *ranges_option(model, feeds, tmp_path))
