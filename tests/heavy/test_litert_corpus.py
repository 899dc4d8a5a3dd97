"""Other people's .tflite files, against LiteRT's reference kernels."""

import shutil

import numpy as np
import pytest
from harness import SHARED, report
from litert import assert_agrees, compiled, interpreter_of, invoke, random_array, random_feeds
from running import check_run, run_net

MODELS = sorted((SHARED / "corpus" / "tflite").glob("*.tflite")) if SHARED else []
SCRAMBLED = "keyword_svdf"  # its weights are random, and its sums do wrap
FAILING = SCRAMBLED, "mobilenet_v1_uint8"  # the Softmax of 1,001 classes can abort


@pytest.fixture(params=MODELS, ids=lambda it: it.stem)
def model(request, tmp_path):
    return tmp_path / shutil.copy(request.param, tmp_path)


def operators_of(model):
    return interpreter_of(model)._get_ops_details()


def inner_tensors(model):
    """The quantized results of the ops, by their numbers in the file. FILL gives a constant."""
    details = interpreter_of(model).get_tensor_details()
    ops = [it for it in operators_of(model) if it["op_name"] != "FILL"]
    results = {int(it) for op in ops for it in op["outputs"]}
    return [it["index"] for it in details if it["index"] in results and it["quantization"][0]]


def test_every_tensor_equals_the_reference_kernels(model):
    artifact, found = compiled(model, status=int(model.stem in FAILING))
    assert found["coverage"]["verified"] == found["coverage"]["total"] > 0
    feeds = random_feeds(np.random.default_rng(0), model, 3 if "add" in model.stem else 24)
    assert_agrees(model, artifact, feeds, inner_tensors(model))


def test_the_onnx_export_equals_run(model):
    artifact, _ = compiled(model, status=int(model.stem in FAILING))
    check_run(artifact, model, random_feeds(np.random.default_rng(1), model, 5))
    assert report("verify", artifact, status=int(model.stem in FAILING))["wrong_entries"] == 0


@pytest.mark.parametrize(
    "model", [it for it in MODELS if it.stem.startswith("tiny")], indirect=True
)
def test_a_batch_of_any_size(model):
    interpreter = interpreter_of(model)
    (x,), (y,) = interpreter.get_input_details(), interpreter.get_output_details()
    array = random_array(np.random.default_rng(0), (5, *x["shape"][1:]), x["dtype"])
    interpreter.resize_tensor_input(x["index"], array.shape, strict=True)
    interpreter.allocate_tensors()
    expected = invoke(interpreter, {x["name"]: array}, [y["name"]])
    found = run_net(compiled(model)[0], None, {x["name"]: array})
    np.testing.assert_array_equal(found[y["name"]], expected[y["name"]], strict=True)


@pytest.mark.parametrize("model", [it for it in MODELS if it.stem == SCRAMBLED], indirect=True)
def test_each_sum_that_is_said_to_wrap_leaves_int32_in_litert(model):
    """The sums are taken again in int64, from the state that LiteRT itself holds."""
    risks = {it["node"] for it in compiled(model, status=1)[1]["risks"]}
    interpreter, wrapped = interpreter_of(model), set()
    for feed in random_feeds(np.random.default_rng(0), model, 40):
        invoke(interpreter, feed, [], resets=False)
        for op in (it for it in operators_of(model) if it["op_name"] == "SVDF"):
            times, bias, state = (np.int64(interpreter.get_tensor(it)) for it in op["inputs"][2:])
            sums = (state.reshape(times.shape) * times).reshape(len(bias), -1).sum(1) + bias
            wrapped |= {f"tensor{op['outputs'][0]}"} if (sums != np.int32(sums)).any() else set()
    assert wrapped == risks and len(risks) == 7
