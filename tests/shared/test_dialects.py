"""Real exporters' models compile, and each layer of their exports agrees with the original."""

import json

import numpy as np
import onnx
import pytest
from exports import check_layers, random_feed, uncovered_layers
from harness import SHARED, refusal, report, usable
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper
from running import check_run
from scipy.special import expit


def path_of(name):
    return SHARED / "corpus" / f"{name}.onnx"


def attributes_of(node):
    return {it.name: helper.get_attribute_value(it) for it in node.attribute}


def reasons(compiled):
    return [it["reason"] for it in compiled.summary["skipped"]]


@pytest.mark.parametrize(
    ("name", "lo", "hi", "options"),
    [
        ("qdq/conv_external", 0.0, 1.0, []),
        ("qdq/conv_int4", -1.0, 1.0, []),
        ("qdq/micro_kws", 0.0, 26.0, []),
        ("qdq/residual_u8", -20.0, 20.0, []),
        ("qdq/retinaface_vitis", -120.0, 120.0, []),
        ("qdq/snips_sigmoid", -4.0, 4.0, ["--dim", "input[0]=20"]),
        ("qdq/tiny_kws_dscnn", 40, 127, []),
        ("qop/micro_kws", 0.0, 26.0, []),
        ("qop/mnist_int8", 0.0, 255.0, []),
        ("qop/snips_tdnn", -4.0, 4.0, ["--dim", "input[0]=20"]),
    ],
)
def test_against_onnxruntime(name, lo, hi, options, tmp_path):
    model = onnx.load(path_of(name))
    feed = random_feed(model, lo, hi, symbolic=20 if options else 1)
    # An average of integers often lies on a tie, where the runtime's float sum decides.
    rare = 0.1 if "micro_kws" in name else 1e-3
    compiled, _ = check_layers(model, tmp_path, feed, *options, rare=rare)
    assert uncovered_layers(model, compiled.summary) == set()
    assert [it for it in reasons(compiled) if "Softmax" not in it] == []


def test_a_first_layer_on_floats_stays_in_the_export(tmp_path):
    model = onnx.load(path_of("qdq/quickdraw_qcdq"))
    compiled, _ = check_layers(model, tmp_path, random_feed(model, 0.0, 1.0), rare=1e-3)
    assert uncovered_layers(model, compiled.summary) == {"Conv_0_out0"}
    assert compiled.nodes("skipped") == ["Conv_0"]


def windows(x, kernel, options, fill):
    top, left, bottom, right = options.get("pads", [0] * 4)
    down, across = options.get("strides", [1, 1])
    x = np.pad(x, [(0, 0), (0, 0), (top, bottom), (left, right)], constant_values=fill)
    return sliding_window_view(x, kernel, (2, 3))[:, :, ::down, ::across]


def convolve(options, x, w, bias=None):
    assert options.get("dilations", [1, 1]) == [1, 1]
    groups = options.get("group", 1)
    parts = zip(
        np.split(windows(x, w.shape[2:], options, 0), groups, 1), np.split(w, groups), strict=True
    )
    y = np.concatenate([np.einsum("nchwij,ocij->nohw", a, b) for a, b in parts], 1)
    return y if bias is None else y + bias.reshape(-1, 1, 1)


def add(options, a, b):
    """QuantLib's may requantize each operand first."""

    def operand(part, x):
        if not options.get(f"{part}_rq"):
            return x
        x = (x * options[f"{part}_mul"] + options[f"{part}_add"]) // 2 ** options[f"{part}_shift"]
        return x.clip(0, options[f"{part}_n_levels"] - 1)

    return operand("in1", a) + operand("in2", b)


# No runtime loads these models, whose types do not fit together. Float64 holds all their integers.
NUMPY = {
    "Add": add,
    "Cast": lambda options, x: x if options["to"] == onnx.TensorProto.FLOAT else np.trunc(x),
    "Clip": lambda options, x: x.clip(options["min"], options["max"]),
    "Concat": lambda options, *xs: np.concatenate(xs, options["axis"]),
    "Constant": lambda options: numpy_helper.to_array(options["value"]),
    "Conv": convolve,
    "Div": lambda _, a, b: a / b,
    "Flatten": lambda _, x: x.reshape(len(x), -1),
    "Floor": lambda _, x: np.floor(x),
    "Gather": lambda options, x, at: x.take(at.astype(int), options["axis"]),
    "MatMul": lambda _, a, b: a @ b,
    "MaxPool": lambda it, x: windows(x, it["kernel_shape"], it, -np.inf).max((4, 5)),
    "Mul": lambda _, a, b: a * b,
    "Sigmoid": lambda _, x: expit(x),
    "Unsqueeze": lambda options, x: np.expand_dims(x, options["axes"]),
}


def run_in_numpy(_, node, values):
    operands = [np.asarray(values[it], float) for it in node.input]
    return [NUMPY[node.op_type](attributes_of(node), *operands)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("match_kws", []),
        ("match_mnist_mlp", ["--input-range", "0:255"]),
        ("quantlib_dronet", ["--input-range", "0:255", "--integer-inputs"]),
    ],
)
def test_against_numpy(name, options, tmp_path):
    model = onnx.load(path_of(f"intarith/{name}"))
    feed = random_feed(model, 0, 256)
    compiled, outputs = check_layers(model, tmp_path, feed, *options, run_node=run_in_numpy)
    assert uncovered_layers(model, compiled.summary) == set()
    assert reasons(compiled) == []
    for found, expected in outputs.values():
        np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_an_unbounded_input_says_why_it_is_skipped():
    first, *rest = report("plan", path_of("intarith/match_mnist_mlp"), status=1)["skipped"]
    assert first["node"] == "/fc1/MatMul" and "--input-range" in first["reason"]
    assert [it for it in rest if "comes from a skipped node" not in it["reason"]] == []


FAULTS = SHARED / "faults" / "dialects"


@pytest.mark.parametrize(
    "case", json.loads((FAULTS / "cases.json").read_text()), ids=lambda it: it["model"]
)
def test_what_quantizers_write_passes_whole(case, tmp_path):
    model = FAULTS / case["model"]
    assert not report("compile", model, "-o", tmp_path / "a.h5", *case["args"])["skipped"]
    found = check_run(tmp_path / "a.h5", model, [dict(np.load(model.with_suffix(".npz")))])
    for name, expected in np.load(model.with_suffix(".expected.npz")).items():
        steps = np.rint(abs(found[name][0] - expected) / case["step"])
        assert steps.max() <= 1 and steps.mean() < 0.01


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("qop/mnist_mlp_dynamic", "dynamic"),
        ("qop/mobilenet_v2_dynamic", "dynamic"),
        ("qop/snips_tdnn", "--dim"),
    ],
)
def test_a_refusal_gives_the_way_out(name, words, tmp_path):
    message = refusal("compile", path_of(name), "-o", tmp_path / "model.h5")
    assert words in message.replace(str(path_of(name)), "").lower()


NEEDS = {
    "match_mnist_mlp": ["--input-range", "0:255"],
    "quantlib_dronet": ["--input-range", "0:255", "--integer-inputs"],
    "snips_sigmoid": ["--dim", "input[0]=20"],
    "snips_tdnn": ["--dim", "input[0]=20"],
}
FIRST_LAYER_ON_FLOATS = {"espcn_subpixel", "mnist_qkeras", "quickdraw_qcdq"}
STATIC = [
    it
    for it in sorted((SHARED / "corpus").glob("*/*.onnx"))
    if it.parent.name != "float" and "_dynamic" not in it.name
]


@pytest.mark.parametrize("model", STATIC, ids=lambda it: f"{it.parent.name}/{it.stem}")
def test_every_static_model_is_verified_whole(model, tmp_path):
    options = "-o", tmp_path / "a.h5", "--allow-skipped", *NEEDS.get(model.stem, [])
    model = usable(model, tmp_path)

    skipped = [
        it for it in report("compile", model, *options)["skipped"] if "Softmax" not in it["reason"]
    ]
    assert len(skipped) == (model.stem in FIRST_LAYER_ON_FLOATS)
