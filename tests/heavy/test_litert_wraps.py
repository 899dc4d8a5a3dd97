"""Models that are built to wrap a register: each fails, and LiteRT shows the wrap."""

import faulthandler
import multiprocessing
import signal

import numpy as np
import pytest
from harness import report
from litert import compiled, interpreter_of, invoke
from running import run_arguments, run_net
from tflite_files import Graph, Tensor, constant, save, single
from tflite_models import UNIT, product
from witnesses import saved, search

INT32_MAX = 2**31 - 1


def answer_of_litert(model, x):
    return invoke(interpreter_of(model), {"x": x}, ["y"])["y"]


def highest(graph):
    x = graph.inputs[0]
    return np.full(x.shape, np.iinfo(x.type).max, x.type)


@pytest.mark.parametrize("op", ["CONV_2D", "FULLY_CONNECTED"])
@pytest.mark.parametrize(("type", "terms"), [("int8", 100), ("int16", 500)])
def test_a_sum_fails_from_the_first_bias_that_wraps_it(tmp_path, op, type, terms):
    top = np.iinfo(type).max
    room = INT32_MAX - terms * 127 * top
    for excess in (0, 1):
        graph = product(op, terms, 2.0**-25, room + excess, type)
        model = save(tmp_path / "m.tflite", graph)
        artifact, found = compiled(model, status=excess)
        y = answer_of_litert(model, highest(graph))
        assert y.ravel()[1] == (-64 if excess else 64)
        np.testing.assert_array_equal(run_net(artifact, None, {"x": highest(graph)})["y"], y)
    (risk,) = found["risks"]
    assert risk["node"] == "y"
    assert f"its sum can reach {2**31} in channel 1, and {op} holds that in int32" in risk["reason"]


@pytest.mark.parametrize(("terms", "wraps"), [(128, False), (137, True)])
def test_the_left_shift_of_a_large_multiplier(tmp_path, terms, wraps):
    """The sum needs 23 bits, and the ratio has the exponent 10."""
    graph = product("CONV_2D", terms, 600.0)
    model = save(tmp_path / "m.tflite", graph)
    artifact, found = compiled(model, status=int(wraps))
    y = answer_of_litert(model, highest(graph))
    assert y.ravel()[1] == (-128 if wraps else 127)
    np.testing.assert_array_equal(run_net(artifact, None, {"x": highest(graph)})["y"], y)
    words = f"the left shift in its rescale can reach {terms * 127 * -128 * 2**10} in channel 1"
    assert [words in it["reason"] for it in found["risks"]] == [True] * wraps


def test_a_wider_sum_does_not_wrap(tmp_path):
    graph = product("CONV_2D", 600, 2.0**-25, 0, "int16", "int64")
    model = save(tmp_path / "m.tflite", graph)
    compiled(model)
    assert answer_of_litert(model, highest(graph)).ravel()[1] == round(600 * 127 * 32767 / 2**25)


def reduction(op, count):
    x = Tensor("int16", (1, count), 1.0, name="x")
    y = Tensor("int16", (1,), 1.0 if op == "MEAN" else 2.0**20, name="y")
    return single(op, [x, constant([1])], y)


def pool(side):
    x = Tensor("int16", (1, side, side, 1), 1.0, name="x")
    y = Tensor("int16", (1,) * 4, 1.0, name="y")
    window = {"filter_h": side, "filter_w": side, "stride_h": 1, "stride_w": 1, "padding": 1}
    return single("AVERAGE_POOL_2D", [x], y, **window)


def unary(op, ratio, **options):
    x, y = Tensor("int16", (1,), 1.0, name="x"), Tensor("int16", (1,), 1 / ratio, name="y")
    return single(op, [x], y, **options)


def square(ratio):
    x, y = Tensor("int16", (1,), 1.0, name="x"), Tensor("int16", (1,), 1 / ratio, name="y")
    return single("MUL", [x, x], y)


@pytest.mark.parametrize(
    ("safe", "unsafe"),
    [
        (reduction("MEAN", 65_000), reduction("MEAN", 66_000)),
        (reduction("SUM", 65_000), reduction("SUM", 66_000)),
        (pool(255), pool(257)),
        (unary("QUANTIZE", 2.0**15), unary("QUANTIZE", 2.0**16)),
        (unary("RELU", 2.0**15), unary("RELU", 2.0**16)),
        (unary("LEAKY_RELU", 2.0**15, alpha=0.1), unary("LEAKY_RELU", 2.0**16, alpha=0.1)),
        (square(0.9), square(3.0)),
    ],
    ids=lambda it: it.ops[0][0],
)
def test_the_highest_input_gives_a_low_result_only_where_it_fails(tmp_path, safe, unsafe):
    for status, graph in enumerate([safe, unsafe]):
        model = save(tmp_path / "m.tflite", graph)
        found = report("compile", model, "-o", tmp_path / "m.h5", status=status)
        assert [graph.ops[0][0] in it["reason"] for it in found["risks"]] == [True] * status
        assert (answer_of_litert(model, highest(graph)).item() <= 0) == status
    (found,) = search(tmp_path / "m.h5", "--model", model, status=1)["failures"]
    assert found["status"] == "confirmed"


def softmax(path, classes):
    x = Tensor("int8", (1, classes), 0.1, name="x")
    y = Tensor("int8", (1, classes), 1 / 256, -128, name="y")
    return save(path, single("SOFTMAX", [x], y, beta=1))


def aborts(model, x):
    def attempt():
        faulthandler.disable()
        answer_of_litert(model, x)

    process = multiprocessing.get_context("fork").Process(target=attempt)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGABRT)
    return bool(process.exitcode)


@pytest.mark.parametrize("classes", [511, 512, 1000])
def test_a_softmax_fails_just_where_litert_can_abort(tmp_path, classes):
    model = softmax(tmp_path / "m.tflite", classes)
    can_abort = aborts(model, np.zeros((1, classes), np.int8))
    _, found = compiled(model, status=int(can_abort))
    assert can_abort == (classes >= 512) == any("aborts" in it["reason"] for it in found["risks"])


def test_a_witness_aborts_a_softmax_unless_that_is_assumed_away(tmp_path):
    model = softmax(tmp_path / "m.tflite", 1000)
    artifact, found = compiled(model, status=1)
    (failure,) = search(artifact, status=1)["failures"]
    witness = saved(artifact, failure["file"])
    assert failure["status"] == "confirmed" and aborts(model, witness["x"])
    said = report("verify", artifact, "--model", model, "--allow-undefined", status=1)
    assert said["failures"] == found["failures"]

    assert "aborts" in compiled(model, "--allow-undefined")[1]["assumptions"][0]
    assert report(*run_arguments(artifact, None, witness), status=1)["outside"]


def test_a_softmax_of_very_many_classes(tmp_path):
    """Its sum of exponentials has 12 bits before the point."""
    _, found = compiled(softmax(tmp_path / "m.tflite", 4096), "--allow-undefined", status=1)
    assert f"can reach {2**31}" in found["risks"][0]["reason"]


def test_a_narrower_input_or_a_wider_register_passes(tmp_path):
    model = save(tmp_path / "m.tflite", product("CONV_2D", 600, 2.0**-25, 0, "int16"))
    compiled(model, status=1)
    compiled(model, "--input-range", "-28000:28000")
    assumptions = compiled(model, "--limit-bits", 33)[1]["assumptions"]
    assert "The runtime computes 'y' in at least 33 bits, not in 32." in assumptions


@pytest.mark.parametrize("op", ["CONV_2D", "FULLY_CONNECTED"])
def test_a_witness_wraps_a_third_layer(tmp_path, op):
    """Its sums are all positive, so only a wrap gives a negative result."""
    rng, graph, width = np.random.default_rng(0), Graph(), 32
    shape = (lambda *it: it) if op == "FULLY_CONNECTED" else (lambda a, b: (a, 1, 1, b))
    x, options = Tensor("int8", shape(1, width), 1.0, name="x"), UNIT if op == "CONV_2D" else {}
    for name, ratio, bias in ("a", 2**-10, 0), ("b", 2**-9, 0), ("y", 2**-25, INT32_MAX - 85_000):
        w = constant(rng.integers(-127, 128, shape(width, width)), "int8", ratio)
        y = Tensor("int8", shape(1, width), 1.0, name=name)
        x = graph.add(op, [x, w, constant([bias] * width, "int32", ratio)], y, **options)
    model = save(tmp_path / "m.tflite", graph)
    artifact, _ = compiled(model, status=1)
    samples = rng.integers(-128, 128, (300, *shape(1, width)), np.int8)
    assert all(answer_of_litert(model, it).min() == 64 for it in samples)
    (found,) = search(artifact, status=1)["failures"]
    assert (found["node"], found["status"]) == ("y", "confirmed")
    assert answer_of_litert(model, saved(artifact, found["file"])["x"]).min() == -64
