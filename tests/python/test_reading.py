"""However an exporter spells a model, it must compile to the same thing."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import Graph
from harness import read_sites, refusal, report
from onnx import TensorProto, helper, numpy_helper
from runtime import compile_model

F32 = np.float32
WEIGHTS = np.random.default_rng(0).integers(-8, 8, (5, 3))  # an odd count leaves half a byte over


def dtype_of(name):
    return helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))


def dequantized(g, weights=WEIGHTS, dtype=np.int8, zero=0, real=F32, axis=1):
    scales, zeros = real([0.5, 0.25, 1]), np.full(3, zero).astype(dtype)
    return g.dequantize((weights + zero).astype(dtype), scales, zeros, axis=axis)


def layer(make_weights=dequantized, shape=(2, 5), real=F32):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, list(shape)), real(0.125), np.int8(3))
    total = g.op("Add", g.op("MatMul", x, make_weights(g), out="a"), real([1, -2, 0.5]))
    g.quantize(g.op("Relu", total), real(2), np.uint8(1), out="y")
    return g.model("y")


def digest(model, folder, *options):
    return compile_model(model, folder, *options).summary["digest"]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return compile_model(layer(), tmp_path_factory.mktemp("plain")).check().summary["digest"]


def with_typed_fields(model):
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        tensor.CopyFrom(helper.make_tensor(tensor.name, tensor.data_type, tensor.dims, values))
        assert not tensor.raw_data
    return model


def with_constant_nodes(model):
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        key = "value" if values.dtype != F32 else "value_floats" if values.ndim else "value_float"
        value = tensor if key == "value" else values.tolist()
        model.graph.node.append(helper.make_node("Constant", [], [tensor.name], **{key: value}))
    del model.graph.initializer[:]
    return model


def with_nodes_reversed(model):
    model.graph.node.reverse()
    return model


def with_named_nodes(model):
    for node in model.graph.node:
        node.name, node.domain = "the same for all", "ai.onnx"
    return model


def with_initializers_as_inputs(model):
    for it in model.graph.initializer:
        model.graph.input.append(helper.make_tensor_value_info(it.name, it.data_type, it.dims))
    return model


@pytest.mark.parametrize(
    "respell",
    [
        with_typed_fields,
        with_constant_nodes,
        with_nodes_reversed,
        with_named_nodes,
        with_initializers_as_inputs,
        onnx.shape_inference.infer_shapes,
    ],
)
def test_spelling_does_not_change_the_digest(tmp_path, plain, respell):
    assert digest(respell(layer()), tmp_path) == plain


def test_one_weight_does_change_the_digest(tmp_path, plain):
    changed = WEIGHTS + np.eye(5, 3, 2, int)
    assert digest(layer(lambda g: dequantized(g, changed)), tmp_path) != plain


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize(
    ("name", "zero"),
    [("INT4", 0), ("UINT4", 8), ("UINT8", 200), ("INT16", -300), ("UINT16", 40000), ("INT32", 0)],
)
def test_weights_of_any_integer_type(tmp_path, plain, name, zero, typed):
    model = layer(lambda g: dequantized(g, dtype=dtype_of(name), zero=zero))
    assert digest(with_typed_fields(model) if typed else model, tmp_path) == plain


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("name", ["FLOAT16", "BFLOAT16"])
def test_half_precision_constants(tmp_path, name, typed):
    def real(value):
        return np.array(value, dtype_of(name))

    def rounded(value):
        return real(value).astype(float)

    model = layer(lambda g: dequantized(g, real=real), real=real)
    site = compile_model(with_typed_fields(model) if typed else model, tmp_path).sites["y"]
    x = np.arange(-1500, 1500).reshape(-1, 1)
    total = rounded(rounded(x * [0.0625, 0.03125, 0.125]) + [1, -2, 0.5])
    assert np.array_equal(site.look_up(x), np.rint(total.clip(0) / 2) + 1)


def through_quantizer(g):
    scales, zeros = F32([0.5, 0.25, 1]), np.int8([0, 0, 0])
    q = g.quantize(F32(WEIGHTS * scales + 0.1), scales, zeros)
    return g.dequantize(g.op("Clip", q, np.int8(-8), np.int8(7)), scales, zeros)


def through_computed_shape(g):
    stacked = dequantized(g, WEIGHTS.reshape(5, 3, 1))
    rows = g.op("Gather", g.op("Shape", "x"), [1])
    return g.op("Reshape", stacked, g.op("Concat", rows, [-1], axis=0))


@pytest.mark.parametrize(
    "make_weights",
    [
        through_quantizer,
        through_computed_shape,
        lambda g: g.op("Transpose", dequantized(g, WEIGHTS.T, axis=0)),
        lambda g: g.dequantize(g.op("Transpose", np.int8(WEIGHTS.T)), F32([0.5, 0.25, 1])),
        lambda g: g.op("Identity", dequantized(g)),
        lambda g: g.op("Slice", dequantized(g, np.r_[WEIGHTS, WEIGHTS // 2]), [0], [5]),
    ],
)
def test_weights_through_other_nodes(tmp_path, plain, make_weights):
    assert digest(layer(make_weights), tmp_path) == plain


def save_apart(folder, **options):
    folder.mkdir(exist_ok=True)
    path = folder / "apart.onnx"
    onnx.save(layer(), path, save_as_external_data=True, size_threshold=0, **options)
    return path


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data(tmp_path, plain, one_file):
    path = save_apart(tmp_path, all_tensors_to_one_file=one_file, location="data.bin")
    assert len(list(tmp_path.iterdir())) > 1
    assert report("compile", path, "-o", tmp_path / "apart.h5")["digest"] == plain


@pytest.mark.parametrize("is_external", [False, True])
def test_large_weights_are_whole_when_they_are_read_again(tmp_path, is_external):
    weights = np.random.RandomState(0).randint(0, 128, (1024, 512), dtype=np.int8)
    g = Graph()
    x, w = g.dequantize(g.input("x", np.uint8, [1, 1024]), 0.1), g.dequantize(weights, 0.01)
    model = g.model(*(g.quantize(g.op(it, g.op("MatMul", x, w)), 0.1) for it in ("Relu", "Sqrt")))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=is_external, size_threshold=0)
    sites = report("plan", tmp_path / "m.onnx")["sites"]
    assert [it["points"] for it in sites] == [(255 * weights.sum(0, int) + 1).sum()] * 2


def test_external_data_counts_in_the_models_hash_and_must_be_whole(tmp_path):
    path, data = save_apart(tmp_path, location="data.bin"), tmp_path / "data.bin"
    before = report("plan", path)["model_sha256"]
    data.write_bytes(data.read_bytes()[:-1] + b"\x02")
    assert report("plan", path)["model_sha256"] != before
    data.write_bytes(data.read_bytes()[:-1])
    assert "cut short" in refusal("plan", path)


def test_external_data_must_lie_beneath_the_model(tmp_path):
    path = save_apart(tmp_path / "model", location="data.bin")
    (path.parent / "data.bin").rename(tmp_path / "data.bin")
    (path.parent / "data.bin").symlink_to(tmp_path / "data.bin")
    assert "outside the model's folder" in refusal("plan", path)


@pytest.mark.parametrize("batch", ["batch", None, -1])
def test_a_batch_of_any_size(tmp_path, plain, batch):
    assert digest(layer(shape=(batch, 5)), tmp_path) == plain


@pytest.mark.parametrize(
    ("options", "length"), [(["--dim", "x[1]=1"], 1), (["--dim", "time=7"], 7)]
)
def test_dim_binds_a_symbolic_dimension(tmp_path, options, length):
    g = Graph()
    total = g.op("ReduceSum", g.dequantize(g.input("x", np.uint8, [2, "time"]), 1.0), [1])
    compiled = compile_model(g.model(g.quantize(total, 16.0, out="y")), tmp_path, *options)
    assert compiled.domain("y") == (0, 255 * length)
    assert "'time'" in refusal("plan", tmp_path / "model.onnx", "--dim", "tempo=7")


NODE_TESTS = Path("/usr/share/libonnx-testdata/data/node")
LINEAR = "AveragePool Conv ConvTranspose Gemm GlobalAveragePool GlobalMaxPool MatMul MaxPool Resize"
FOLDED = """Abs Acos Acosh Add And Asin Asinh Atan Atanh BatchNormalization BitShift Cast CastLike
    Ceil Celu Clip Concat ConstantOfShape Cos Cosh DepthToSpace DequantizeLinear Div Elu Equal Erf
    Exp Expand Flatten Floor Gather Greater GreaterOrEqual HardSigmoid HardSwish IsInf IsNaN
    LeakyRelu Less LessOrEqual Log Max Mean Min Mod Mul Neg Not Or PRelu Pad Pow QuantizeLinear
    Range Reciprocal ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape Round Selu
    Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softplus Softsign SpaceToDepth Split Sqrt Squeeze
    Sub Sum Tan Tanh ThresholdedRelu Tile Transpose Unsqueeze Where Xor"""
# Strings, training and MaxPool's indices have no table, and a Resize has one only if it is nearest.
# The cases store bfloat16 as integers.
LEFT_OUT = re.compile("STRING|BFLOAT16|training|argmax|resize.*(cubic|linear|crop)")


@pytest.fixture(scope="module")
def node_tests():
    """The standard's own single-node cases, by op."""
    cases = {}
    for path in sorted(NODE_TESTS.glob("*/model.onnx")):
        model = onnx.load(path)
        if len(model.graph.node) == 1 and not LEFT_OUT.search(path.parent.name):
            cases.setdefault(model.graph.node[0].op_type, []).append((path.parent, model))
    return cases


def stored(folder, kind):
    paths = sorted((folder / "test_data_set_0").glob(f"{kind}_*.pb"))
    return [numpy_helper.to_array(onnx.load_tensor(it)) for it in paths]


def add_case(g, folder, model, variables):
    """Adds the case's node, with all but its first few inputs constant. Lists its outputs."""
    names = {"": ""}
    for k, value in enumerate(stored(folder, "input")):
        name = model.graph.input[k].name
        is_variable = k < variables and value.size > 0
        names[name] = (
            g.input(f"{folder.name}/{name}", value.dtype, value.shape)
            if is_variable
            else g.constant(value)
        )
    node = model.graph.node[0]
    outputs = [f"{folder.name}/{it}" for it in node.output]
    g.op(node.op_type, *(names[it] for it in node.input), out=outputs)
    g.nodes[-1].attribute.extend(node.attribute)
    return zip(outputs, stored(folder, "output"), strict=True)


UNIT, LIMIT = 2.0**20, 2.0**30


def reveal(g, constant):
    """A site whose tables hold the constant's elements in fixed point, where `flag` is true."""
    wide = g.op("Cast", constant, to=TensorProto.DOUBLE)
    wide = g.op("Where", g.op("IsNaN", wide), np.float64(-7), wide)
    wide = g.op("Mul", g.op("Clip", wide, np.float64(-LIMIT), np.float64(LIMIT)), np.float64(UNIT))
    chosen = g.op("Where", "flag", wide, np.float64(5))
    return g.op("Cast", chosen, to=TensorProto.INT64, out=f"{constant} revealed")


def assert_revealed(g, expected, folder):
    outputs = {reveal(g, name): value for name, value in expected.items() if value.size}
    model = g.save(folder / "case.onnx", *outputs)
    # Rounded tables keep a cell for each element, even of a large constant.
    report("compile", model, "-o", folder / "case.h5", "--allow-skipped", "--keep-bits", 8)
    sites = read_sites(folder / "case.h5")
    for name, value in outputs.items():
        got = np.broadcast_to(sites[name].look_up(1) / UNIT, value.shape)
        want = np.nan_to_num(value.astype(float), nan=-7).clip(-LIMIT, LIMIT)
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=3e-6, err_msg=name)


def graph_for(cases):
    g = Graph(max(model.opset_import[0].version for _, model in cases))
    g.input("flag", bool, [])
    return g


@pytest.mark.parametrize("op", FOLDED.split())
def test_constants_fold_as_the_standards_cases_say(tmp_path, node_tests, op):
    g = graph_for(node_tests[op])
    expected = dict(it for case in node_tests[op] for it in add_case(g, *case, variables=0))
    assert_revealed(g, expected, tmp_path)


SHAPED = """Add Concat DepthToSpace Expand Flatten Gather GatherElements Pad ReduceMean ReduceSum
    Reshape Slice SpaceToDepth Split Squeeze Tile Transpose Unsqueeze Upsample Where"""


@pytest.mark.parametrize("op", LINEAR.split() + SHAPED.split())
def test_shapes_are_inferred_as_the_standards_cases_say(tmp_path, node_tests, op):
    g, expected = graph_for(node_tests[op]), {}
    for case in node_tests[op]:
        for name, value in add_case(g, *case, variables=1):
            # The marker makes a shape of the wrong rank fail to broadcast.
            marked = g.op("Concat", g.op("Shape", name), [-1], axis=0, out=f"{name} shape")
            expected[marked] = np.array([*value.shape, -1])
    assert_revealed(g, expected, tmp_path)
