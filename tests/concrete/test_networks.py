"""`export --to concrete` beside `export --to onnx`, in Concrete's simulation and encrypted."""

import json
import runpy
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from brevitas.export import export_qonnx
from exports import export, outputs_of
from graphs import Graph
from harness import BINARY, ROOT, refusal, report, run
from networks import Layers, exported
from onnxruntime import quantization
from sklearn.datasets import load_digits

RANDOM = np.random.RandomState()


@pytest.fixture(autouse=True)
def seeded():
    RANDOM.seed(0)


def module_of(model, folder, *options):
    """The module, what `compile` reported, and the ONNX export."""
    compiled, tabled = export(model, folder, *options)
    command = ["export", compiled.artifact, "--to", "concrete", "--model", folder / "model.onnx"]
    done = run(*command, "-o", folder / "circuit.py")
    assert done.returncode == 0, done.stderr
    return runpy.run_path(folder / "circuit.py"), compiled.summary, tabled


def assert_simulates(model, folder, feeds, *options, rtol=0):
    """Returns the bootstraps that Concrete counts, and those that tluforge does."""
    module, summary, tabled = module_of(model, folder, *options)
    circuit = module["compile"](fhe_simulation=True, fhe_execution=False, p_error=1e-9)
    seen = set()
    for feed, expected in zip(feeds, outputs_of(tabled, feeds), strict=True):
        found = module["run"](circuit, *feed.values(), simulate=True)
        for got, (name, wanted) in zip(found, expected.items(), strict=True):
            assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
            np.testing.assert_allclose(got, wanted, rtol, err_msg=name)
            seen |= set(got.ravel())
    assert len(seen) > 3
    return circuit.programmable_bootstrap_count, sum(
        it["cost"]["bootstraps"] for it in summary["sites"]
    )


def feeds_for(name, shape, lo=0.0, hi=1.0):
    """At random, and at the corners, which reach far beyond any sample."""
    draws = [RANDOM.uniform(lo, hi, shape) for _ in range(3)]
    draws += [RANDOM.choice([-100, 100], shape) for _ in range(3)] + [np.full(shape, 100)]
    return [{name: it.astype(np.float32)} for it in draws]


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    """A Brevitas MLP of 4 bits that has learnt the digits, and images that it has not seen."""
    torch.manual_seed(0)
    digits, make = load_digits(), Layers(is_binary=False)
    images, labels = torch.tensor(digits.data / 16).float(), torch.tensor(digits.target)
    network = torch.nn.Sequential(
        make.identity(), make.linear(64, 16), make.relu(), make.linear(16, 10)
    )
    optimizer = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(150):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(images[100:]), labels[100:]).backward()
        optimizer.step()
    path = tmp_path_factory.mktemp("classifier") / "model.onnx"
    export_qonnx(network.eval(), images[:1], export_path=str(path), dynamo=False)
    return onnx.load(path), images[:100, None].numpy(), labels[:100].numpy()


@pytest.mark.parametrize("options", [["--keep-bits", 6], ["--keep-bits", 4, "--clamp"]])
def test_a_brevitas_mlp(classifier, tmp_path, options):
    model, images, _ = classifier
    name = model.graph.input[0].name
    feeds = [{name: it} for it in images[:30]] + feeds_for(name, (1, 64))
    counted, stated = assert_simulates(model, tmp_path, feeds, *options)
    assert counted == stated


def test_the_mlp_classifies_under_real_encryption(classifier, tmp_path):
    model, images, labels = classifier
    module, _, tabled = module_of(model, tmp_path, "--keep-bits", 4, "--clamp")
    circuit = module["compile"]()
    for image, label in zip(images[:2], labels, strict=False):
        (scores,) = module["run"](circuit, image)
        (expected,) = outputs_of(tabled, [{model.graph.input[0].name: image}])[0].values()
        np.testing.assert_array_equal(scores, expected)
        assert scores.argmax() == label


def test_slices_that_share_a_site(tmp_path):
    g = Graph()
    x = g.dequantize(
        g.quantize(g.op("Clip", g.input("x", np.float32, [1, 8]), -1.0, 1.0), 0.1), 0.1
    )
    x = g.op("Tanh", x)
    for _ in range(6):
        parts = (g.op("Slice", x, *np.int64([[lo], [hi], [1]])) for lo, hi in ((3, 8), (0, 3)))
        x = g.op("Concat", *parts, axis=1)
    model = g.model(g.quantize(x, 0.125, out="y"))
    model.graph.output[0].CopyFrom(
        onnx.helper.make_tensor_value_info("y", onnx.TensorProto.INT8, [1, 8])
    )
    counted, stated = assert_simulates(model, tmp_path, feeds_for("x", (1, 8)), "--keep-bits", 8)
    assert counted == stated


def quantized_cnn(folder, pool, weight_type):
    """Quantized by onnxruntime, with int8 activations and a scale for each channel."""
    g = Graph()

    def weights(*shape):
        return RANDOM.normal(0, 0.4, shape).astype(np.float32)

    x = g.op(
        "Conv",
        g.input("x", np.float32, [1, 1, 6, 6]),
        weights(3, 1, 3, 3),
        weights(3),
        pads=[1] * 4,
    )
    x = g.op(pool, g.op("Relu", x), kernel_shape=[2, 2], strides=[2, 2])
    x = g.op("Relu", g.op("Conv", x, weights(3, 1, 2, 2), group=3))
    x = g.op("Flatten", g.op("AveragePool", x, kernel_shape=[2, 1]))
    model = onnx.shape_inference.infer_shapes(
        g.model(g.op("Gemm", x, weights(4, 6), weights(4), transB=1))
    )
    batches = iter({"x": RANDOM.uniform(0, 1, (1, 1, 6, 6)).astype(np.float32)} for _ in range(20))
    reader = type("Reader", (), {"get_next": lambda _: next(batches, None)})()
    quantization.quantize_static(
        model, folder / "qdq.onnx", reader, per_channel=True, weight_type=weight_type
    )
    return onnx.load(folder / "qdq.onnx")


def test_an_int8_qdq_cnn(tmp_path):
    model = quantized_cnn(tmp_path, "AveragePool", quantization.QuantType.QInt8)
    counted, stated = assert_simulates(
        model, tmp_path, feeds_for("x", (1, 1, 6, 6)), "--keep-bits", 6
    )
    assert counted == stated


def test_a_clamped_qdq_cnn_with_a_max_pool(tmp_path):
    model, feeds = (
        quantized_cnn(tmp_path, "MaxPool", quantization.QuantType.QInt4),
        feeds_for("x", (1, 1, 6, 6)),
    )
    counted, stated = assert_simulates(model, tmp_path, feeds, "--keep-bits", 5, "--clamp")
    assert counted == stated + 3 * 3 * 3 * 3  # three comparisons for each result of the pool


def test_a_brevitas_residual_network(tmp_path):
    model = exported("residual", is_binary=True)
    feeds = feeds_for(model.graph.input[0].name, (2, 3, 8, 8))[2:4]
    assert_simulates(model, tmp_path, feeds, "--keep-bits", 4, "--clamp")


def test_edges_layouts_pools_and_two_outputs(tmp_path):
    g, four = Graph(), onnx.TensorProto.INT4

    def requantized(x, scale):
        return g.dequantize(g.op("QuantizeLinear", x, scale, output_dtype=four), scale)

    def weights(*shape):
        return g.dequantize(RANDOM.randint(-3, 4, shape, dtype=np.int8), 0.25)

    x = g.op("Transpose", g.input("x", np.float32, [1, 7, 2]), perm=[0, 2, 1])
    x = requantized(g.op("Div", g.op("Sub", x, np.float32([[0.5], [0.4]])), 0.3), 0.25)
    y = g.op("Conv", x, weights(2, 2, 2), dilations=[2], strides=[2], pads=[2, 0])
    y = g.op("Conv", requantized(y, 0.5), weights(2, 2, 2), auto_pad="SAME_LOWER")
    y = g.op("Pad", requantized(g.op("Tanh", y), 0.125), np.int64([0, 0, 1, 0, 0, 2]), 0.25)
    both = g.op("Concat", y, g.op("Slice", x, *np.int64([[-1], [-8], [2], [-1]])), axis=1)
    both = requantized(both, 0.3)
    joined = requantized(g.op("Mul", g.op("ReduceMin", both, np.int64([2])), both), 0.5)
    peaks = g.op("MaxPool", joined, kernel_shape=[3], strides=[3], pads=[1, 0], ceil_mode=1)
    tail = g.op(
        "Sigmoid",
        g.op("MatMul", weights(2, 4), g.op("Sub", joined, requantized(g.op("Relu", both), 0.5))),
    )
    outputs = (
        g.op("ReduceSum", peaks, np.int64([1]), keepdims=0),
        g.op("Mul", g.op("MatMul", weights(2, 4), joined), 3.0),
    )
    # onnxruntime's Sigmoid is off in its last digits.
    assert_simulates(
        g.model(*outputs, tail), tmp_path, feeds_for("x", (1, 7, 2)), "--keep-bits", 5, rtol=1e-4
    )


def test_an_artifact_with_weights_gives_the_same_module_without_the_model(tmp_path):
    model = quantized_cnn(tmp_path, "AveragePool", quantization.QuantType.QInt8)
    module_of(model, tmp_path, "--keep-bits", 6, "--with-weights")
    (tmp_path / "model.onnx").unlink()
    line = ["export", tmp_path / "model.h5", "--to"]
    assert run(*line, "concrete", "-o", tmp_path / "alone.py").returncode == 0
    assert (tmp_path / "alone.py").read_text() == (tmp_path / "circuit.py").read_text()


def test_a_nearest_resize_and_a_pad_that_differs_by_channel(tmp_path):
    g = Graph()
    x = g.input("x", np.int8, [1, 2, 2, 2])
    x = g.op("DequantizeLinear", x, np.float32([0.5, 0.25]), np.int8([3, -4]), axis=1)
    x = g.op("Pad", x, np.int64([0, 0, 1, 0, 0, 0, 0, 1]))
    x = g.op("Resize", x, "", np.float32([1, 1, 2, 1.5]), mode="nearest")
    feeds = [{"x": RANDOM.randint(-128, 128, (1, 2, 2, 2), dtype=np.int8)} for _ in range(3)]
    assert_simulates(g.model(x), tmp_path, feeds)


def test_the_client_checks_that_an_input_is_one_hot(tmp_path):
    g = Graph()
    table = g.dequantize(np.int8([[7, -3], [5, 6], [-2, 1]]), 0.5)
    rows = g.op("Gather", table, g.input("ids", np.int64, [2]))
    g.save(tmp_path / "ids.onnx", g.quantize(rows, 0.75))
    report("compile", tmp_path / "ids.onnx", "-o", tmp_path / "ids.h5")
    line = ["export", tmp_path / "ids.h5", "--to", "concrete", "--model", tmp_path / "ids.onnx"]
    assert "--gather-to-matmul" in refusal(*line, "-o", tmp_path / "ids.py")
    edited = tmp_path / "edited.onnx"
    run("edit", tmp_path / "ids.onnx", "-o", edited, "--gather-to-matmul", tmp_path / "p.onnx")
    feeds = [{"ids_one_hot": np.eye(3, dtype=np.float32)[it]} for it in ([0, 1], [2, 0])]
    assert_simulates(onnx.load(edited), tmp_path, feeds)
    with pytest.raises(ValueError, match="one-hot"):
        runpy.run_path(tmp_path / "circuit.py")["quantize"]([[1, 1, 0], [0, 0, 1]])


def test_the_client_checks_that_a_float_input_is_whole(tmp_path):
    g = Graph()
    sums = g.op("MatMul", g.input("x", np.float32, [1, 2]), np.float32([[3, -1], [2, 1]]))
    model = g.model(g.quantize(sums, 0.75))
    feeds = [{"x": np.float32([it])} for it in ([0, 9], [3, 1])]
    assert_simulates(model, tmp_path, feeds, "--integer-inputs", "--input-range", "0:9")
    with pytest.raises(ValueError, match="whole numbers"):
        runpy.run_path(tmp_path / "circuit.py")["quantize"]([[0.5, 1]])


def test_the_client_computes_a_tail_of_many_ops(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [16]), 1 / 160)
    ops = ["Neg", "Abs", "Floor", "Erf", "Asin", "Atanh", "Sign", "Elu", "HardSwish", "Softsign"]
    tails = [g.op(it, x) for it in ops]
    tails += [g.op("Where", g.op("Less", x, 0.25), g.op("Pow", x, 3.0), g.op("Min", x, 0.5))]
    module, _, tabled = module_of(g.model(*tails), tmp_path)
    feed = {"x": np.arange(-128, 128, 16, dtype=np.int8)}
    found = module["dequantize"](module["network"](*module["quantize"](feed["x"])))
    for got, wanted in zip(found, outputs_of(tabled, [feed])[0].values(), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-5)


def test_a_float_model_in_fixed_point(tmp_path):
    g = Graph()
    x = g.op(
        "Gemm",
        g.input("x", np.float32, [1, 3]),
        *(RANDOM.normal(size=it).astype("f4") for it in [(3, 4), 4]),
    )
    model = g.model(g.op("MatMul", g.op("Tanh", x), RANDOM.normal(size=(4, 2)).astype("f4")))
    options = ["--scale", 3, "--input-range", "-1:1", "--rebase", "table", "--keep-bits", 6]
    assert_simulates(model, tmp_path, feeds_for("x", (1, 3), -1, 1)[:3], *options)
    with pytest.raises(ValueError, match="outside the range"):
        runpy.run_path(tmp_path / "circuit.py")["quantize"]([[0, 2, 0]])


def test_a_clamp_holds_outside_the_measured_range(classifier, tmp_path):
    model, _, _ = classifier
    _, summary, _ = module_of(model, tmp_path, "--keep-bits", 4)
    (tmp_path / "ranges.json").write_text(
        json.dumps({summary["sites"][0]["inputs"][0]["tensor"]: [-1, 2]})
    )
    feeds = feeds_for(model.graph.input[0].name, (1, 64))
    counted, stated = assert_simulates(
        model, tmp_path, feeds, "--keep-bits", 4, "--clamp", "--ranges", tmp_path / "ranges.json"
    )
    assert counted == stated


def test_an_assumed_range_sizes_neither_a_max_pool_nor_an_output(tmp_path):
    g = Graph()
    x = g.op("Relu", g.dequantize(g.input("x", np.int8, [1, 4, 2]), 0.05))
    x = g.dequantize(g.op("QuantizeLinear", x, 0.5, output_dtype=onnx.TensorProto.UINT4), 0.5)
    peaks = g.op("Tanh", g.op("MaxPool", x, kernel_shape=[2]))
    total = g.op("ReduceSum", g.dequantize(g.quantize(peaks, 0.125), 0.125), keepdims=0)
    (tmp_path / "ranges.json").write_text(json.dumps({x: [0, 0.5], total: [0, 0.25]}))
    feeds = [{"x": RANDOM.randint(-100, it, (1, 4, 2), dtype=np.int8)} for it in range(-8, 128, 8)]
    options = ["--target", "concrete", "--ranges", tmp_path / "ranges.json"]
    assert_simulates(g.model(total), tmp_path, feeds, *options)


def narrow(g, name, shape, scale=0.25):
    x = g.input(name, np.float32, shape)
    zero = onnx.helper.make_tensor("zero", onnx.TensorProto.INT4, [], [-2])
    zero = g.op("Constant", value=zero)
    return g.op("DequantizeLinear", g.op("QuantizeLinear", x, scale, zero), scale, zero)


def feeds_of(shapes):
    each = [feeds_for(name, shape, -2, 2) for name, shape in shapes.items()]
    return [{name: x for part in it for name, x in part.items()} for it in zip(*each, strict=True)]


@pytest.mark.parametrize(
    ("left", "right"), [((2, 1, 3), (3, 2)), ((3,), (2, 3, 2)), ((2, 3), (3,))]
)
def test_a_product_of_two_encrypted_tensors(tmp_path, left, right):
    g = Graph()
    model = g.model(g.op("MatMul", narrow(g, "a", left), narrow(g, "b", right, 0.5)))
    assert_simulates(model, tmp_path, feeds_of({"a": left, "b": right}), "--target", "concrete")


def test_products_in_fixed_point_and_of_a_transpose(tmp_path):
    g = Graph()
    x = g.input("x", np.float32, [2, 3])
    model = g.model(g.op("Gemm", x, x, transA=1), g.op("Mul", x, g.op("Neg", x)))
    options = ["--scale", 2, "--input-range", "-1:1", "--rebase", "table", "--target", "concrete"]
    assert_simulates(model, tmp_path, feeds_for("x", (2, 3), -1, 1)[:3], *options)


@pytest.mark.parametrize(
    ("shape", "kernel", "geometry"),
    [
        ((1, 2, 2, 3), (2, 3, 2, 3), {"strides": [2, 1], "pads": [1, 0, 0, 3]}),
        (
            (1, 4, 3),
            (4, 1, 2),
            {"strides": [3], "dilations": [2], "group": 2, "output_padding": [1]},
        ),
    ],
)
def test_a_transposed_convolution(tmp_path, shape, kernel, geometry):
    g = Graph()
    weights = g.dequantize(RANDOM.randint(-3, 4, kernel, dtype=np.int8), 0.25)
    model = g.model(g.op("ConvTranspose", narrow(g, "x", shape), weights, **geometry))
    assert_simulates(model, tmp_path, feeds_of({"x": shape}), "--target", "concrete")


def test_the_client_computes_a_softmax_and_a_class(tmp_path):
    g = Graph()
    x = narrow(g, "x", (3, 5))
    heads = [g.op("Softmax", x, axis=0), g.op("LogSoftmax", x), g.op("ArgMax", x, axis=1)]
    model = g.model(*heads, g.op("ArgMin", x, axis=0, keepdims=0, select_last_index=1))
    assert_simulates(model, tmp_path, feeds_of({"x": (3, 5)}), "--target", "concrete", rtol=1e-4)


def test_the_target_takes_the_cheaper_clamp_and_estimates_its_complexity(classifier, tmp_path):
    def complexities(*options):
        module, summary, _ = module_of(classifier[0], tmp_path, *options)
        circuit = module["compile"](fhe_execution=False, fhe_simulation=True)
        return circuit.complexity, sum(it["cost"]["complexity"] for it in summary["sites"])

    ways = [["--target", "concrete", *it] for it in ([], ["--clamp"], ["--no-clamp"])]
    widths = [
        ["--keep-bits", bits, it] for bits in (3, 5, 7, 8) for it in ("--clamp", "--no-clamp")
    ]
    real, estimated = np.transpose([complexities(*it) for it in ways + widths])
    assert real[0] == min(real[1:3]) < max(real[1:3])
    assert np.all((real < 2.5 * estimated) & (estimated < 2.5 * real))


def product_on_floats(g, x):
    return g.op("MatMul", g.op("Sin", x), np.ones((256, 1), np.float32))


def skipped_inside(g, x):
    others = (
        g.dequantize(g.input(it, np.int8, [256]), scale) for it, scale in [("a", 2.0), ("b", 3.0)]
    )
    return g.quantize(
        g.op("Tanh", g.dequantize(g.quantize(g.op("Max", x, *others), 0.1), 0.1)), 0.1
    )


def product_of_wide_sums(g, x):
    x = g.op("ReduceSum", x)
    return g.op("MatMul", x, x)


def noisy(g, x):
    weights = g.dequantize(RANDOM.randint(-127, 128, (256, 2), dtype=np.int8), 0.01)
    return g.quantize(g.op("MatMul", x, weights, out="sums"), 1.0)


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        (product_on_floats, "--cut-at MatMul"),
        (skipped_inside, "need it decrypted"),
        (product_of_wide_sums, "multiplying its encrypted operands"),
        (noisy, "of noise, but Concrete"),
    ],
)
def test_what_concrete_cannot_run_is_refused(tmp_path, ending, words):
    g = Graph()
    x = g.op("Tanh", g.dequantize(g.input("x", np.int8, [1, 256]), 0.05))
    model = g.save(tmp_path / "m.onnx", ending(g, g.dequantize(g.quantize(x, 1 / 127), 1 / 127)))
    report("compile", model, "-o", tmp_path / "m.h5", "--keep-bits", 6, "--allow-skipped")
    assert words in refusal(
        "export", tmp_path / "m.h5", "--to", "concrete", "--model", model, "-o", tmp_path / "m.py"
    )
    options = "--keep-bits", 6, "--allow-skipped", "--for-concrete"
    (risk,) = report("compile", model, "-o", tmp_path / "m.h5", *options, status=1)["risks"]
    assert words in risk["reason"]


def test_the_example_of_a_missed_input(tmp_path):
    script = ROOT / "examples/concrete/sampled_widths.py"
    done = subprocess.run(
        [sys.executable, script, BINARY, tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    right, sampled, verified = (it.split()[-1] for it in done.stdout.splitlines()[-3:])
    assert sampled != right == verified
