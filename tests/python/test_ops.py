"""Each elementwise op's table against onnxruntime, or onnx's own evaluator where that lacks it.

All of tluforge's methods share one lowering, so only an outside evaluator can find a fault in it.
"""

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from runtime import compile_model, session

F32 = np.float32
BYTES = np.arange(-128, 128).astype(np.int8)

# Each case is an op, its operands and its attributes. An operand that is a word is one of the
# functions of x that `float_operands` makes.
PLAIN = """Abs Asinh Atan Ceil Celu Cos Cosh Dropout Elu Erf Exp Floor Gelu HardSigmoid HardSwish
    Identity LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Tan
    Tanh ThresholdedRelu Clip"""
FLOAT_CASES = [
    *[(op, ["x"], {}) for op in PLAIN.split()],
    *[(op, ["unit"], {}) for op in ("Acos", "Asin", "Atanh")],
    *[(op, ["positive"], {}) for op in ("Acosh", "Log", "Reciprocal", "Sqrt")],
    *[(op, ["x", "positive"], {}) for op in ("Add", "Sub", "Mul", "Div")],
    *[(op, ["x", "square", 0.75], {}) for op in ("Max", "Min", "Mean", "Sum")],
    *[(op, ["x", 0.5], {}) for op in ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")],
    *[(op, ["small", "above"], {}) for op in ("And", "Or", "Xor")],
    *[(op, ["huge"], {}) for op in ("Sigmoid", "Softplus", "Tanh", "Elu", "Mish", "Gelu", "Erf")],
    ("Not", ["small"], {}),
    ("Where", ["small", "x", "square"], {}),
    ("IsNaN", ["root"], {}),
    ("IsInf", ["infinite"], {}),
    ("IsInf", ["infinite"], {"detect_negative": 0}),
    ("IsInf", ["infinite"], {"detect_positive": 0}),
    ("Celu", ["x"], {"alpha": 0.3}),
    ("Elu", ["x"], {"alpha": 1.7}),
    ("Selu", ["x"], {"alpha": 0.6, "gamma": 1.9}),
    ("Gelu", ["x"], {"approximate": "tanh"}),
    ("Gelu", ["x"], {"domain": "com.microsoft"}),
    ("HardSigmoid", ["x"], {"alpha": 0.4, "beta": 0.3}),
    ("LeakyRelu", ["x"], {"alpha": -0.3}),
    ("Shrink", ["x"], {"bias": 0.3, "lambd": 1.5}),
    ("ThresholdedRelu", ["x"], {"alpha": -0.5}),
    ("PRelu", ["x", 0.37], {}),
    ("PRelu", ["x", "positive"], {}),
    ("Clip", ["x", -1.0, 2.5], {}),
    ("Clip", ["x", "", 2.5], {}),
    ("Clip", ["x", 2.0, 1.0], {}),
    ("Clip", ["infinite", -1.0, 2.5], {}),
    ("Mod", ["x", 0.7], {"fmod": 1}),
    ("Mod", ["x", -0.7], {"fmod": 1}),
    ("Pow", ["x", 2.0], {}),
    ("Pow", ["x", 3.0], {}),
    ("Pow", ["x", np.int64(3)], {}),
    ("Pow", ["positive", "x"], {}),
    ("Pow", [0.5, "x"], {}),
    ("Cast", ["x"], {"to": TensorProto.INT32}),
    ("Cast", ["x"], {"to": TensorProto.BOOL}),
    ("Cast", ["square"], {"to": TensorProto.FLOAT16}),
    ("Cast", ["square"], {"to": TensorProto.DOUBLE}),
    ("CastLike", ["x", np.int8(0)], {}),
]
NEWEST_CASES = [
    ("Expm1", ["x"], {}),
    ("Log1p", ["unit"], {}),
    ("Swish", ["x"], {}),
    ("Swish", ["x"], {"alpha": 1.702}),
    ("SwiGLU", ["x", "positive"], {}),
    ("SwiGLU", ["x", "positive"], {"alpha": 1.702}),
    ("GeGLU", ["x", "positive"], {}),
    ("GeGLU", ["x", "positive"], {"approximate": "tanh"}),
    ("Mod", ["x", 0.75], {}),
    ("Mod", ["x", -0.75], {}),
    ("Cast", ["square"], {"to": TensorProto.BFLOAT16}),
]
BINARY = "Add Sub Mul Div Mod Max Min BitwiseAnd BitwiseOr BitwiseXor Less Equal"
INTEGER_CASES = [
    *[(op, ["x"], {}) for op in ("Abs", "Neg", "Sign", "Relu", "BitwiseNot")],
    *[(op, ["x", np.int32(constant)], {}) for op in BINARY.split() for constant in (7, -7)],
    ("Mod", ["x", np.int32(7)], {"fmod": 1}),
    ("Mod", ["x", np.int32(-7)], {"fmod": 1}),
    ("Clip", ["x", np.int32(-5), np.int32(90)], {}),
    ("Pow", ["x", np.int32(3)], {}),
    ("BitwiseNot", ["byte"], {}),
    ("BitShift", ["byte", np.uint8(3)], {"direction": "RIGHT"}),
    ("BitShift", ["word", np.uint32(9)], {"direction": "LEFT"}),
    ("BitShift", [np.uint32(1000), "count"], {"direction": "RIGHT"}),
    ("BitShift", [np.uint32(3), "count"], {"direction": "LEFT"}),
]


def float_operands(g, real=F32):
    x = g.op("Cast", g.dequantize(g.input("q", np.int8, [256]), 1 / 32), to=element(real))
    return {
        "x": x,
        "unit": g.op("Mul", x, real(0.24)),
        "positive": g.op("Add", g.op("Mul", x, real(0.125)), real(1.5)),
        "square": g.op("Mul", x, x),
        "huge": g.op("Mul", x, real(250)),
        "small": g.op("Less", g.op("Abs", x), real(2)),
        "above": g.op("Greater", x, real(1)),
        "root": g.op("Sqrt", x),
        "infinite": g.op("Div", g.op("Add", x, real(0.01)), g.op("Floor", g.op("Abs", x))),
    }


def integer_operands(g):
    x = g.op("Cast", g.input("q", np.int8, [256]), to=TensorProto.INT32)
    shifted = g.op("Add", x, np.int32(128))
    word = g.op("Cast", shifted, to=TensorProto.UINT32)
    byte = g.op("Cast", shifted, to=TensorProto.UINT8)
    return {"x": x, "byte": byte, "word": word, "count": g.op("Mod", word, np.uint32(13))}


def element(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def label(case):
    op, operands, attributes = case
    return " ".join([op, *map(str, operands), *(f"{k}={v}" for k, v in attributes.items())])


def model_of(g, operands, cases, finish):
    """A site for each case, named by its label."""
    for op, inputs, attributes in cases:
        names = [operands.get(it, it) if isinstance(it, str) else it for it in inputs]
        finish(g, g.op(op, *names, **attributes), label((op, inputs, attributes)))
    return g.model(*map(label, cases))


def quantize_finely(g, value, name):
    g.quantize(g.op("Cast", value, to=TensorProto.FLOAT), 0.00103, np.int16(0), out=name)


def keep_integer(g, value, name):
    g.op("Add", g.op("Cast", value, to=TensorProto.INT64), np.int64(1000), out=name)


def gaps(model, evaluator, folder):
    """For each output, how far its table is from the evaluator at every input."""
    sites = compile_model(model, folder).sites
    expected = evaluator(model).run(None, {"q": BYTES})
    return {
        output.name: np.abs(sites[output.name].look_up(BYTES) - want.astype(np.int64))
        for output, want in zip(model.graph.output, expected, strict=True)
    }


def assert_close(gap):
    """The evaluators' functions are a few ulps off, which can tip a result that is near a tie."""
    assert gap.max() <= 1 and np.count_nonzero(gap) <= 3, gap


@pytest.fixture(scope="module")
def float_gaps(tmp_path_factory):
    found = {}
    for opset, cases, evaluator in (
        (21, FLOAT_CASES, session),
        (onnx.defs.onnx_opset_version(), NEWEST_CASES, ReferenceEvaluator),
    ):
        g = Graph(opset)
        model = model_of(g, float_operands(g), cases, quantize_finely)
        with np.errstate(all="ignore"):
            found |= gaps(model, evaluator, tmp_path_factory.mktemp("ops"))
    return found


@pytest.fixture(scope="module")
def integer_gaps(tmp_path_factory):
    g = Graph()
    model = model_of(g, integer_operands(g), INTEGER_CASES, keep_integer)
    return gaps(model, session, tmp_path_factory.mktemp("ops"))


@pytest.mark.parametrize("name", [label(it) for it in FLOAT_CASES + NEWEST_CASES])
def test_float_op(float_gaps, name):
    assert_close(float_gaps[name])


@pytest.mark.parametrize("name", [label(it) for it in INTEGER_CASES])
def test_integer_op(integer_gaps, name):
    assert not integer_gaps[name].any()


@pytest.mark.parametrize("real", [np.float16, np.float32, np.float64])
def test_each_op_is_rounded_to_its_tensor_type(tmp_path, real):
    g = Graph()
    x = float_operands(g, real)["positive"]
    y = g.op("Div", g.op("Sqrt", g.op("Mul", x, real(1.1))), real(0.7))
    y = g.op("Mul", g.op("Cast", y, to=TensorProto.DOUBLE), np.float64(2**51))
    g.op("Cast", y, to=TensorProto.INT64, out="y")  # keeps every bit
    values = (BYTES / 256 + 1.5).astype(real)
    expected = (np.sqrt(values * real(1.1)) / real(0.7)).astype(float) * 2**51
    site = compile_model(g.model("y"), tmp_path).sites["y"]
    assert np.array_equal(site.look_up(BYTES), expected.astype(np.int64))


def test_float16_activations_are_computed_in_float64_and_rounded_once(tmp_path):
    formulas = {"Exp": np.exp, "Tanh": np.tanh, "Sigmoid": lambda x: 1 / (1 + np.exp(-x))}
    g = Graph()
    scale, step = np.float16(0.013), np.float16(0.0007)
    x = g.dequantize(g.input("q", np.int8, [256]), scale)
    outputs = [g.quantize(g.op(op, x), step, np.int16(3), out=op) for op in formulas]
    sites = compile_model(g.model(*outputs), tmp_path).sites
    for op, formula in formulas.items():
        y = formula((BYTES * scale).astype(float)).astype(np.float16)
        assert np.array_equal(sites[op].look_up(BYTES), np.rint(y / step).astype(int) + 3), op


@pytest.mark.parametrize("name", ["INT4", "UINT4", "INT8", "UINT8", "INT16", "UINT16"])
@pytest.mark.parametrize("has_zero", [True, False])
def test_quantizer_rounds_ties_to_even_and_saturates(tmp_path, name, has_zero):
    to = getattr(TensorProto, name)
    g = Graph()
    x = g.dequantize(g.input("q", np.int8, [256]), 0.5)
    zero = np.array(3, helper.tensor_dtype_to_np_dtype(to))
    y = g.op("Mul", g.op("Mul", x, x), x)
    y = g.op("QuantizeLinear", y, 1.0, *[zero][:has_zero], output_dtype=0 if has_zero else to)
    keep_integer(g, y, "y")
    assert not gaps(g.model("y"), ReferenceEvaluator, tmp_path)["y"].any()


@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ([], {}),
        ([1], {}),
        ([3], {}),
        ([2], {"axis": 0}),
        ([5], {"axis": -1}),
        ([2, 3, 3], {"axis": 2, "block_size": 2}),
        ([2, 2, 5], {"axis": 1, "block_size": 2}),
    ],
)
def test_quantizers_per_tensor_axis_and_block(tmp_path, shape, attributes):
    rng = np.random.default_rng(1)

    def parameters():
        return rng.uniform(0.5, 2, shape).astype(F32), rng.integers(-9, 9, shape, np.int8)

    g = Graph()
    x = g.dequantize(g.input("q", np.int8, [2, 3, 5]), *parameters(), **attributes)
    g.quantize(x, *parameters(), **attributes, out="y")
    compile_model(g.model("y"), tmp_path).check()


def test_microsoft_quantizers(tmp_path):
    g = Graph(13)
    x = g.dequantize(g.input("q", np.uint16, [500]), 0.1, np.uint16(999), domain="com.microsoft")
    g.quantize(x, 0.3, np.int16(-7), domain="com.microsoft", out="y")
    compile_model(g.model("y"), tmp_path).check()


@pytest.mark.parametrize("shape", [[40, 3], [2, 3, 20], [2, 3, 3, 3]])
def test_batch_normalization_and_prelu_per_channel(tmp_path, shape):
    g = Graph()
    statistics = np.random.default_rng(2).uniform(0.2, 2, (4, 3)).astype(F32)
    x = g.dequantize(g.input("q", np.int8, shape), 0.05)
    y = g.op("BatchNormalization", x, *statistics, epsilon=0.1)
    slopes = F32([0.1, -0.4, 2]).reshape(3, *[1] * (len(shape) - 2))
    g.quantize(g.op("PRelu", y, slopes), 0.07, out="y")
    assert compile_model(g.model("y"), tmp_path).check().row("y")["cells"] == 3


def test_clip_takes_attributes_before_opset_11(tmp_path):
    g = Graph(10)
    x = g.dequantize(g.input("q", np.int8, [256]), 0.1)
    g.quantize(g.op("Clip", x, min=-1.0, max=6.0), 0.05, out="y")
    assert not gaps(g.model("y"), session, tmp_path)["y"].any()


# The rest of the standard, so that an op which a later onnx adds has to be sorted by someone.
# BitCast and the packing ops reinterpret bits, and the random ops are no functions.
OTHER_OPS = """AffineGrid ArgMax ArgMin Attention AveragePool Bernoulli BitCast BlackmanWindow
    CausalConvWithState CenterCropPad Col2Im Compress Concat ConcatFromSequence Constant
    ConstantOfShape Conv ConvInteger ConvTranspose CumProd CumSum DFT DeformConv DepthToSpace
    DequantizePacked Det DynamicQuantizeLinear Einsum Expand EyeLike Flatten GRU Gather
    GatherElements GatherND Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample
    GroupNormalization GroupedMatMul HammingWindow HannWindow Hardmax If ImageDecoder
    InstanceNormalization LRN LSTM LayerNormalization LinearAttention LogCumSumExp LogSoftmax Loop
    LpNormalization LpPool MatMul MatMulInteger MaxPool MaxRoiPool MaxUnpool
    MeanVarianceNormalization MelWeightMatrix Multinomial NegativeLogLikelihoodLoss
    NonMaxSuppression NonZero OneHot Pack Pad QLinearConv QLinearMatMul RMSNormalization RNN Range
    RegexFullMatch Reshape Resize ReverseSequence RoiAlign RotaryEmbedding STFT Scan Scatter
    ScatterElements ScatterND Shape Size Slice Softmax SoftmaxCrossEntropyLoss SpaceToDepth Split
    SplitToSequence Squeeze TensorScatter TfIdfVectorizer Tile TopK Transpose Trilu Unique Unpack
    Unsqueeze Upsample"""
OTHER_FAMILIES = ("Optional", "Random", "Reduce", "Sequence", "String")


def test_every_elementwise_op_of_the_standard_has_a_case_above():
    standard = {it.name for it in onnx.defs.get_all_schemas() if it.domain == ""}
    elementwise = {it for it in standard if not it.startswith(OTHER_FAMILIES)}
    covered = {op for op, _, _ in FLOAT_CASES + NEWEST_CASES + INTEGER_CASES}
    covered |= {"BatchNormalization", "DequantizeLinear", "QuantizeLinear"}
    assert elementwise - set(OTHER_OPS.split()) == covered


@pytest.mark.parametrize("op", PLAIN.split())
def test_no_op_makes_a_number_of_nan_unless_the_runtime_does(op, tmp_path):
    g = Graph()
    root = g.op("Sqrt", g.dequantize(g.input("x", np.int8, [256]), 0.25))
    model = g.model(g.quantize(g.op(op, root, out="real"), 0.5, out="y"), "real")
    expected = np.isnan(session(model).run(["real"], {"x": BYTES})[0]).sum()
    assert compile_model(model, tmp_path, "--allow-undefined").row("y")["undefined"] == expected
