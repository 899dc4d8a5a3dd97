"""`tluforge.concrete.compile` beside the float model in PyTorch."""

import runpy

import numpy as np
import pytest
import tluforge.concrete
import torch
from harness import report
from tluforge import BadInput
from torch import nn


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 2, 2), nn.Conv2d(2, 2, 1)
        self.last = nn.Linear(8, 3)

    def forward(self, x):
        x = torch.max_pool2d(torch.relu(self.first(x)), (1, 2))
        x = nn.functional.silu(x + self.second(x))
        return self.last(x.flatten(1)).softmax(1)


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.gate, self.last = nn.Linear(4, 3), nn.Linear(2, 3), nn.Linear(3, 2)

    def forward(self, x, y):
        return self.last(torch.tanh(self.first(x)) * torch.sigmoid(self.gate(y)))


@pytest.mark.parametrize(("make", "shapes"), [(Residual, [(1, 3, 5)]), (Gated, [(2, 4), (2, 2)])])
def test_a_float_module_is_as_accurate_as_asked_and_never_overflows(make, shapes, tmp_path):
    torch.manual_seed(0)
    model, rng = make().eval(), np.random.default_rng(0)
    samples, others = (
        tuple(np.float32(rng.normal(size=(n, *it))) for it in shapes) for n in (200, 60)
    )
    network = tluforge.concrete.compile(
        model, samples, max_error=0.2, folder=tmp_path, p_error=1e-9
    )
    wanted = model(*map(torch.tensor, others)).detach().numpy()
    runs = [[it[None] for it in each] for each in zip(*others, strict=True)]
    got = np.concatenate([network.run(*it, mode="clear") for it in runs])
    assert network.error <= 0.2 and np.mean((got - wanted) ** 2) < 0.3**2 * wanted.var(0).mean()
    for inputs in runs[0], [np.sign(it) * 99 for it in runs[1]]:
        assert np.array_equal(*(network.run(*inputs, mode=it) for it in ("clear", "simulate")))
    verified = report("verify", tmp_path / "model.h5", "--model", tmp_path / "model.onnx")
    assert (verified["digest"], verified["basis"]) == (network.report["digest"], "proved")
    assert "quantize" in runpy.run_path(tmp_path / "circuit.py")
    with pytest.raises(BadInput, match="not empty"):
        tluforge.concrete.compile(model, samples, folder=tmp_path)


def test_what_cannot_be_done_is_refused():
    samples = np.random.default_rng(0).uniform(0, 1, (50, 4)).astype(np.float32)
    network = tluforge.concrete.compile(nn.Linear(4, 2), samples)
    assert network.circuit.programmable_bootstrap_count == 0
    with pytest.raises(BadInput, match="no circuit that Concrete can run has an error under"):
        tluforge.concrete.compile(nn.Linear(4, 2), samples, max_error=1e-6)
    with pytest.raises(BadInput, match="not a str|No such file"):
        tluforge.concrete.compile("absent.onnx", samples)
    with pytest.raises(BadInput, match="LayerNorm|ReduceMean"):
        layers = nn.Linear(4, 4), nn.LayerNorm(4), nn.Linear(4, 2)
        tluforge.concrete.compile(nn.Sequential(*layers), samples)
