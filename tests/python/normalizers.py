"""Softmax and the norms between quantizers: each way to write one, and what it means in float64."""

from dataclasses import dataclass

import numpy as np
import onnx
from graphs import Graph
from harness import read_sites, report
from running import run_net
from scipy.special import log_softmax, softmax

KINDS = ["Softmax", "LogSoftmax", "LayerNormalization", "RMSNormalization"]


def spelt_norm(g, x, centres, epsilon, style):
    """As PyTorch's exporters write one. The styles differ in the square and in the division."""
    axes = np.int64([-1])
    centred = lambda: g.op("Sub", x, g.op("ReduceMean", x, axes)) if centres else x  # noqa: E731
    c = centred()
    square = g.op("Mul", c, c) if style == 1 else g.op("Pow", g.op("Cast", c, to=1), 2.0)
    variance = g.op("Add", g.op("ReduceMean", square, axes), float(epsilon))
    if style == 0:
        return g.op("Div", centred(), g.op("Sqrt", variance))
    if style == 1:
        return g.op("Mul", c, g.op("Reciprocal", g.op("Sqrt", variance)))
    if style == 2:
        return g.op("Mul", g.op("Div", 1.0, g.op("Sqrt", variance)), c)
    return g.op("Mul", c, g.op("Pow", variance, -0.5))


def spelt_softmax(g, x, takes_log):
    axes = np.int64([-1])
    gaps = g.op("Sub", x, g.op("ReduceMax", x, axes))
    weights = g.op("Exp", gaps)
    total = g.op("ReduceSum", weights, axes)
    return g.op("Sub", gaps, g.op("Log", total)) if takes_log else g.op("Div", weights, total)


@dataclass
class Case:
    """One op along the last axis, from integers `x` to integers `y`."""

    kind: str
    length: int
    dtype: type = np.int8
    scale: float = 0.1
    zero: int = 3
    out_dtype: type = np.uint8
    epsilon: float = 1e-5
    style: int = None  # of spelling it out
    seed: int = 0

    def __post_init__(self):
        rng = np.random.default_rng(self.seed)
        self.gain = np.float32(rng.normal(1, 0.5, self.length))
        self.bias = np.float32(rng.normal(0, 0.3, self.length)) * ("Layer" in self.kind)
        lo, hi = {"Softmax": (0, 1), "LogSoftmax": (-16, 0)}.get(self.kind, (-6, 6))
        levels = np.iinfo(self.out_dtype)
        self.out_scale = np.float32((hi - lo) / (int(levels.max) - int(levels.min)))
        self.out_zero = self.out_dtype(levels.min + round(-lo / float(self.out_scale)))

    def apply(self, g, x):
        centres = "Layer" in self.kind
        if "Softmax" in self.kind:
            spelt = self.style is not None
            return spelt_softmax(g, x, "Log" in self.kind) if spelt else g.op(self.kind, x)
        if self.style is None:
            return g.op(self.kind, x, self.gain, *[self.bias] * centres, epsilon=self.epsilon)
        y = g.op("Mul", self.gain, spelt_norm(g, x, centres, self.epsilon, self.style))
        return g.op("Add", y, self.bias) if centres else y

    def model(self):
        g = Graph(23)
        x = g.input("x", self.dtype, ["rows", self.length])
        x = g.dequantize(x, self.scale, self.dtype(self.zero))
        g.quantize(self.apply(g, x), self.out_scale, self.out_zero, out="y")
        return g.model("y")

    def real(self, x):
        x = (np.float64(x) - self.zero) * float(np.float32(self.scale))
        if "Softmax" in self.kind:
            return (log_softmax if "Log" in self.kind else softmax)(x, -1)
        x = x - x.mean(-1, keepdims=True) * ("Layer" in self.kind)
        variance = (x * x).mean(-1, keepdims=True) + float(np.float32(self.epsilon))
        return x / np.sqrt(variance) * self.gain + self.bias

    def quantized(self, real):
        levels = np.iinfo(self.out_dtype)
        steps = np.rint(real / float(self.out_scale)) + int(self.out_zero)
        return np.clip(steps, levels.min, levels.max)


class Compiled:
    """A case's artifact, whose errors can be measured against its bounds."""

    def __init__(self, case, folder, *options):
        self.case, self.model, self.artifact = case, folder / "m.onnx", folder / "m.h5"
        onnx.save(case.model(), self.model)
        self.summary = report("compile", self.model, "-o", self.artifact, *options)
        assert not self.summary["skipped"] and self.summary["max_error"] == 1
        last = list(read_sites(self.artifact).values())[-1]
        self.step = float(last.cells["scale"][0, 0])
        self.slack = self.summary["sites"][-1]["subnet"]["slack"] * self.step

    def errors(self, x):
        """Each row's largest error before the quantizer, as a share of the slack."""
        found = run_net(self.artifact, self.model, {"x": x.astype(self.case.dtype)}, "--probes")
        fine = found[f"tluforge/site{len(self.summary['sites']) - 1}/input0"] * self.step
        real = self.case.real(x)
        assert abs(found["y"] - self.case.quantized(real)).max() <= self.summary["max_error"]
        return abs(fine - real).max(-1) / self.slack


def hard_rows(case, rng, count):
    """Uniform rows, rows of two values, a few outliers on a flat row, and narrow noise."""
    levels, shape = np.iinfo(case.dtype), (count, case.length)
    uniform = lambda *shape: rng.integers(levels.min, levels.max, shape, endpoint=True)  # noqa: E731
    rare = rng.random(shape) < 2 ** rng.uniform(-np.log2(case.length) - 1, 0, (count, 1))
    spread = 2 ** rng.uniform(-1, levels.bits, (count, 1))
    noise = np.rint(uniform(count, 1) + rng.normal(0, 1, shape) * spread)
    near = uniform(count, 1)
    kinds = [
        uniform(*shape),
        np.where(rare, uniform(count, 1), uniform(count, 1)),
        np.where(rare, np.rint(near + spread), near),
        np.where(rare, uniform(*shape), noise),
        noise,
    ]
    return np.clip(np.choose(rng.integers(5, size=(count, 1)), kinds), levels.min, levels.max)


def search(compiled, rng, rounds=6, count=400):
    """Breeds the worst rows of each round, and returns the largest share of the slack."""
    levels, x = np.iinfo(compiled.case.dtype), hard_rows(compiled.case, rng, count)
    worst = 0
    for _ in range(rounds):
        errors = compiled.errors(x)
        worst = max(worst, errors.max())
        parents = x[np.argsort(errors)[-count // 20 :]]
        x = parents[rng.integers(len(parents), size=count)]
        chosen = x[np.arange(count), rng.integers(x.shape[1], size=count), None]
        moved = np.where(rng.random((count, 1)) < 0.5, x == chosen, rng.random(x.shape) < 0.03)
        x = np.clip(x + moved * rng.integers(-3, 4, (count, 1)), levels.min, levels.max)
    return worst
