"""Float arithmetic between quantizers, against onnxruntime."""

import os

import numpy as np
import onnx
import pytest
from exports import outputs_of
from graphs import Graph
from harness import report, run
from subnets import check_subnet, extreme_feeds

SHAPE = ["batch", 4, 7, 6]


class Floats(Graph):
    """Builds float tensors from integer inputs, and then quantizes one as calibration would."""

    def __init__(self, seed):
        super().__init__()
        self.rng = np.random.default_rng(seed)

    def activation(self, shape=SHAPE):
        x = self.input(f"x{len(self.inputs)}", np.int8, shape)
        return self.dequantize(x, self.rng.uniform(0.01, 0.05), np.int8(self.rng.integers(-99, 99)))

    def conv(self, x=None, channels=4):
        weights = np.int8(self.rng.integers(-127, 128, (4, channels, 3, 3)))
        scales = np.float32(self.rng.uniform(0.001, 0.004, 4))
        bias = np.float32(self.rng.normal(0, 0.5, 4))
        weights = self.dequantize(weights, scales, axis=0)
        return self.op("Conv", x or self.activation(), weights, bias, pads=[1] * 4)

    def finish(self, y):
        feeds = extreme_feeds(self.model(y), self.rng, 20)
        values = np.array([it[y] for it in outputs_of(self.model(y), feeds)])
        lo, hi = min(values.min(), 0), max(values.max(), 1e-3)
        scale = float(hi - lo) / 255
        self.quantize(y, scale, np.uint8(round(-lo / scale)), out="y")
        return self.model("y"), feeds

    def check(self, y, tmp_path, *options):
        model, feeds = self.finish(y)
        return check_subnet(model, tmp_path / "m.onnx", feeds, *options)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def window(self):
        kernel = self.rng.integers(2, 5, 2)
        options = {"kernel_shape": kernel, "strides": self.rng.integers(1, 3, 2)}
        pads = np.tile(self.rng.integers(0, kernel), 2)
        return options | {"pads": pads, "ceil_mode": int(self.rng.integers(2))}

    def random(self, depth):
        """A tensor of the input's shape."""
        if depth == 0:
            return self.pick([self.activation, self.conv])()
        x, kind = self.random(depth - 1), self.rng.integers(7)
        if kind == 0:
            return self.op("Clip", x, *np.float32(np.sort(self.rng.normal(0, 2, 2))))
        if kind < 3:
            return self.op(
                self.pick(["Relu", "HardSwish", "Sigmoid", "Tanh", "LeakyRelu", "Abs"]), x
            )
        if kind < 5:
            return self.op(
                self.pick(["Add", "Sub", "Mul"]), x, self.random(self.rng.integers(depth))
            )
        if kind == 5:
            return self.op(
                self.pick(["Add", "Mul"]), x, np.float32(self.rng.normal(0, 1, (4, 1, 1)))
            )
        mean = self.op("ReduceMean", x, np.int64([self.rng.integers(1, 4)]))
        return self.op("Sub", x, self.op("Mul", mean, 0.7))

    def reduced(self, x):
        axes = np.int64(self.pick([[2, 3], [1], [-1], [1, 2, 3]]))
        kinds = [
            lambda: self.op(self.pick(["ReduceMean", "ReduceSum", "ReduceMax"]), x, axes),
            lambda: self.op("GlobalAveragePool", self.op("Concat", x, self.random(1), axis=1)),
            lambda: self.op("GlobalAveragePool", self.op("Transpose", x, perm=[0, 3, 1, 2])),
            lambda: self.op("MaxPool", x, **self.window()),
            lambda: self.op("AveragePool", x, **self.window()),
            lambda: self.op("Resize", x, "", np.float32([1, 1, 2, 1.5]), mode="linear"),
        ]
        return self.pick(kinds)()


@pytest.mark.parametrize("seed", range(int(os.environ.get("TLUFORGE_ROUNDS", 40))))
def test_random_floats_between_quantizers(tmp_path, seed):
    g = Floats(seed)
    g.check(g.reduced(g.random(1 + seed % 3)), tmp_path)


def test_a_squeeze_and_excite_product(tmp_path):
    g = Floats(0)
    gate = g.op("HardSigmoid", g.conv(g.activation(["batch", 4, 1, 1])))
    last = g.check(g.op("Mul", g.op("HardSwish", g.conv()), gate), tmp_path)
    assert (last["max_error"], last["inexact"], last["exact"]) == (1, 0, False)


def test_the_mean_of_a_relu_is_exact_if_no_float_bias_is_added(tmp_path):
    g = Floats(0)
    assert g.check(g.op("GlobalAveragePool", g.op("Relu", g.activation())), tmp_path)["exact"]


def test_three_sources_meet(tmp_path):
    g = Floats(0)
    g.check(g.op("Relu", g.op("Sum", g.activation(), g.conv(), g.activation())), tmp_path)


@pytest.mark.parametrize(("scale", "is_exact"), [(0.0371, False), (0.08, True)])
def test_a_convolution_of_unequal_scales(tmp_path, scale, is_exact):
    g = Floats(0)
    a = g.dequantize(g.input("a", np.uint8, SHAPE), 0.02, np.uint8(3))
    b = g.dequantize(g.input("b", np.int8, SHAPE), scale, np.int8(-20))
    assert g.check(g.conv(g.op("Concat", a, b, axis=1), 8), tmp_path)["exact"] == is_exact


@pytest.mark.parametrize("seed", range(16))
def test_an_average_that_divides_by_less_at_the_borders_is_exact(tmp_path, seed):
    g = Floats(seed)
    x = g.op("AveragePool", g.activation(), count_include_pad=seed % 2, **g.window())
    assert g.check(x, tmp_path)["exact"]


GRIDS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("target", [[1, 1, 2, 2], [1, 1, 0.6, 1.7], [1, 4, 13, 1], [1, 4, 7, 25]])
def test_a_linear_resize_is_exact(tmp_path, grid, target):
    g = Floats(0)
    sizes = [np.float32(target)] if target[1] == 1 else ["", np.int64(target)]
    x = g.activation([1, *SHAPE[1:]])
    y = g.op("Resize", x, "", *sizes, mode="linear", coordinate_transformation_mode=grid)
    last = g.check(y, tmp_path)
    assert last["exact"] and last["cells"] == 1


@pytest.mark.parametrize("pool", ["MaxPool", "GlobalMaxPool"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_maximum_of_a_rising_function_is_exact(tmp_path, pool, sign):
    g = Floats(0)
    gains = np.float32([1, 2, 0.5 * sign, 0.1])
    x = g.op("BatchNormalization", g.conv(), gains, *np.float32(g.rng.uniform(0.5, 1, (3, 4))))
    y = g.op(pool, g.op("Relu", x), **(g.window() if pool == "MaxPool" else {}))
    assert g.check(y, tmp_path)["exact"] == (sign > 0)


def test_a_maximum_at_a_negative_scale_is_exact(tmp_path):
    g = Floats(0)
    x = g.dequantize(g.input("x", np.int8, SHAPE), -0.03, np.int8(5))
    assert g.check(g.op("MaxPool", x, **g.window()), tmp_path)["exact"]


@pytest.fixture
def mean(tmp_path):
    g = Floats(0)
    onnx.save(
        g.finish(g.op("GlobalAveragePool", g.op("HardSwish", g.conv())))[0], tmp_path / "m.onnx"
    )
    return tmp_path / "m.onnx"


def test_the_bound_counts_in_the_verdict_and_is_stored(mean):
    artifact = mean.with_suffix(".h5")
    (failure,) = report("compile", mean, "-o", artifact, "--max-error", 0, status=1)["failures"]
    assert "the subnet that it ends can be off by 1" in failure
    found = report("compile", mean, "-o", artifact, "--method", "enumerate", ranks=2)
    assert [it["subnet"]["inner"] for it in found["sites"]] == [True, False]
    assert (found["max_error"], found["exact"]) == (1, False)
    assert report("verify", artifact, "--model", mean)["sites"] == found["sites"]
    assert "proved to be within 1 step" in run("inspect", artifact).stdout


def test_rounding_other_sites_leaves_the_inner_ones_exact(mean, tmp_path):
    (tmp_path / "sites.yaml").write_text("'*': {keep-bits: 6}\n")
    artifact = mean.with_suffix(".h5")
    inner, last = report("compile", mean, "-o", artifact, "--sites", tmp_path / "sites.yaml")[
        "sites"
    ]
    assert inner["exact"] and last["max_error"] == len(last["histogram"]) > 2
    assert report("verify", artifact)["sites"] == [inner, last]


def test_nothing_is_approximated_where_all_tables_are_rounded(mean):
    done = run("plan", mean, "--keep-bits", 8)
    assert done.returncode != 0 and "--sites" in done.stdout + done.stderr


def test_nothing_is_approximated_on_the_way_to_an_output(tmp_path):
    g = Floats(0)
    mean = g.op("GlobalAveragePool", g.op("Relu", g.conv()), out="mean")
    model = g.save(tmp_path / "m.onnx", mean, g.quantize(mean, 0.01))
    assert [it["node"] for it in report("plan", model, status=1)["skipped"]] == ["mean"]


def test_a_later_quantizer_is_not_fused_into_the_bound(tmp_path):
    """Its step is a tenth of the first one's, so fused they would be off by ten."""
    g = Floats(0)
    first = g.quantize(g.op("GlobalAveragePool", g.op("HardSwish", g.conv())), 0.05, out="first")
    model = g.save(tmp_path / "m.onnx", g.quantize(g.dequantize(first, 0.05), 0.005, out="second"))
    sites = report("compile", model, "-o", tmp_path / "m.h5")["sites"]
    assert [(it["name"], it["max_error"]) for it in sites[1:]] == [("first", 1), ("second", 0)]


@pytest.mark.parametrize(("gain", "status"), [(4.0, 0), (1e6, 1)])
def test_a_steep_function_gets_finer_steps_or_fails(tmp_path, gain, status):
    g = Floats(0)
    mean = g.op("GlobalAveragePool", g.op("HardSwish", g.conv()))
    steep = g.op("HardSigmoid", mean, alpha=gain, beta=-gain)
    model = g.save(tmp_path / "m.onnx", g.quantize(steep, 1 / 255, np.uint8(0)))
    found = report("compile", model, "-o", tmp_path / "m.h5", status=status)
    assert (found["max_error"] > 1) == status
