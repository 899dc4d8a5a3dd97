"""Fresh Brevitas exports, and single quantizers, against the qonnx package."""

import numpy as np
import pytest
from exports import export, outputs_of, random_feed, run_layers
from graphs import Graph
from networks import NETWORKS, exported
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.util.cleanup import cleanup_model
from qonnx_reference import DOMAIN, check_model, run_node

F32 = np.float32
MODES = ["ROUND", "HALF_EVEN", "CEIL", "FLOOR", "UP", "DOWN", "HALF_UP", "HALF_DOWN"]


@pytest.mark.parametrize("name", NETWORKS)
def test_binary_scales_agree_exactly(name, tmp_path):
    model = exported(name, is_binary=True)
    feed = random_feed(model, 0.0, 1.0)
    compiled, outputs = check_model(model, tmp_path, feed, rare=0)
    assert {it["max_error"] for it in compiled.summary["sites"] if not it["subnet"]} == {0}
    original = cleanup_model(ModelWrapper(model, make_deepcopy=True))
    (expected,) = execute_onnx(
        original, {original.graph.input[0].name: [*feed.values()][0]}
    ).values()
    ((found, _),) = outputs.values()
    assert len(np.unique(expected)) > 4
    assert np.array_equal(found, expected)


@pytest.mark.parametrize("name", NETWORKS)
def test_removed_bits_stay_within_the_errors(name, tmp_path):
    model = exported(name, is_binary=True)
    compiled, _ = check_model(
        model, tmp_path, random_feed(model, 0.0, 1.0), "--keep-bits", 6, rare=0
    )
    assert max(it["max_error"] for it in compiled.summary["sites"]) > 0


def assert_same_quantizer(folder, op, *operands, **attributes):
    """As a table, and spelt out at a float edge."""
    g, codes = Graph(13), np.arange(-128, 128, dtype=np.int8).repeat(2).reshape(256, 2)
    feed = {"codes": codes, "floats": codes.astype(F32) / 8}
    xs = g.dequantize(g.input("codes", np.int8, [256, 2]), 0.125), g.input("floats", F32, [256, 2])
    ys = [g.op(op, x, *operands, domain=DOMAIN, **attributes) for x in xs]
    model = g.model(*ys)
    compiled, tabled = export(model, folder)
    assert list(compiled.sites) == ys[:1]
    found, expected = outputs_of(tabled, [feed])[0], run_layers(model, feed, {}, run_node)
    for y in ys:
        np.testing.assert_array_equal(found[y], expected[y], y)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("signed", "narrow", "bits"), [(1, 0, 4), (1, 1, 5), (0, 1, 3), (1, 0, 1)])
def test_quant(mode, signed, narrow, bits, tmp_path):
    options = {"signed": signed, "narrow": narrow, "rounding_mode": mode}
    assert_same_quantizer(tmp_path, "Quant", F32([0.5, 0.3]), 1.0, float(bits), **options)


def test_bipolar_quant(tmp_path):
    assert_same_quantizer(tmp_path, "BipolarQuant", 0.75)


@pytest.mark.parametrize("mode", ["ROUND", "CEIL", "FLOOR"])
@pytest.mark.parametrize("zero", [0.0, 4.0])
def test_trunc_with_five_inputs(mode, zero, tmp_path):
    assert_same_quantizer(tmp_path, "Trunc", 0.25, zero, 8.0, 6.0, rounding_mode=mode)


@pytest.mark.parametrize("mode", ["ROUND", "CEIL", "FLOOR"])
@pytest.mark.parametrize(("zero", "signed", "narrow"), [(0.0, 1, 0), (4.0, 0, 1), (3.0, 1, 1)])
def test_trunc_with_six_inputs(mode, zero, signed, narrow, tmp_path):
    options = {"signed": signed, "narrow": narrow, "rounding_mode": mode}
    assert_same_quantizer(tmp_path, "Trunc", 0.25, zero, 8.0, 1.0, 4.0, **options)


@pytest.mark.parametrize("thresholds", [[[-1, 0, 2.5]], [[-3, 0.125, 0.125], [7, -2, 1.3]]])
@pytest.mark.parametrize(("scale", "bias"), [(1.0, 0.0), (2.0, -3.0), (0.5, -1.0), (0.5, 0.125)])
def test_multi_threshold(thresholds, scale, bias, tmp_path):
    options = {"out_scale": scale, "out_bias": bias, "out_dtype": "FLOAT32", "data_layout": "NC"}
    assert_same_quantizer(tmp_path, "MultiThreshold", F32(thresholds), **options)
