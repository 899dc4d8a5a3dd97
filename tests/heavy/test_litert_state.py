"""The TFLite ops that keep state between calls, against LiteRT's reference kernels."""

import numpy as np
import pytest
from litert import compiled, interpreter_of, invoke, output_names, random_array
from running import run_net
from tflite_files import Graph, Tensor, constant, save, single


def assert_calls_agree(model, feeds):
    """Each call of `run` is given the state that the one before it wrote."""
    artifact, found = compiled(model)
    interpreter, state = interpreter_of(model), {}
    for feed in feeds:
        arrays = run_net(artifact, None, state | feed)
        state = {it.removesuffix("/next"): arrays[it] for it in arrays if it.endswith("/next")}
        names = {it["name"] for it in interpreter.get_tensor_details()} & set(state)
        expected = invoke(interpreter, feed, [*output_names(interpreter), *names], resets=False)
        for name, wanted in expected.items():
            np.testing.assert_array_equal((arrays | state)[name], wanted, name, strict=True)
    assert state
    return found


def weights(rng, shape, scale, type="int8", most=127):
    data = rng.integers(-most, most, shape, endpoint=True)
    return constant(data, type, scale * rng.uniform(0.7, 1.4))


def feeds_for(rng, x, count):
    return [{x.name: random_array(rng, x.shape, x.type, it % 4 == 1)} for it in range(count)]


def svdf(rng, batch, rank, most_in_time=127, feature_scale=0.008):
    x = Tensor("int8", (batch, 6), rng.uniform(0.02, 0.04), int(rng.integers(-20, 20)))
    features = weights(rng, (40 * rank, 6), feature_scale)
    times = weights(rng, (40 * rank, 5), 1 / most_in_time, "int16", most_in_time)
    bias = constant(rng.integers(-9999, 9999, 40), scale=1e-5)
    state = Tensor("int16", (batch, 200 * rank), rng.uniform(3e-4, 5e-4), is_variable=True)
    y = Tensor("int8", (batch, 40), rng.uniform(0.05, 0.1), int(rng.integers(-128, 20)))
    return single("SVDF", [x, features, times, bias, state], y, rank=rank, activation=1)


@pytest.mark.parametrize("seed", range(6))
def test_svdf(tmp_path, seed):
    rng = np.random.default_rng(seed)
    graph = svdf(rng, 500, rank=1 + seed % 3, most_in_time=4000)
    assert_calls_agree(save(tmp_path / "m.tflite", graph), feeds_for(rng, graph.inputs[0], 7))


def test_the_memory_of_an_svdf_is_bounded_by_its_features(tmp_path):
    """Five int16 of any size could wrap its sum. Those that it can come to hold cannot."""
    rng = np.random.default_rng(0)
    graph = svdf(rng, 1, rank=1, most_in_time=32767, feature_scale=0.0008)
    model = save(tmp_path / "m.tflite", graph)
    found = assert_calls_agree(model, feeds_for(rng, graph.inputs[0], 12))
    assert any("starts as zeros" in it for it in found["assumptions"])
    state = graph.ops[0][1][4]
    unreachable = {state.name: np.full(state.shape, 32767, np.int16)}
    run_net(
        model.with_suffix(".h5"),
        None,
        feeds_for(rng, graph.inputs[0], 1)[0] | unreachable,
        status=1,
    )


def lstm(rng, couples, peeps, projects):
    batch, times, cells, time_major = 200, 3, 12, int(rng.integers(2))
    width = 7 if projects and not peeps else cells
    shape = (times, batch) if time_major else (batch, times)
    x = Tensor("int8", (*shape, 5), rng.uniform(0.01, 0.03), int(rng.integers(-50, 50)))
    y = Tensor("int8", (*shape, width), rng.uniform(0.006, 0.009), int(rng.integers(-9, 9)))
    hidden = Tensor("int8", (0,), 0.0071, 3) if projects else Tensor("int8", (0,), y.scale, y.zero)

    def gates(make, count=4):
        return [None if couples and it == 0 else make() for it in range(count)]

    inputs = [x, *gates(lambda: weights(rng, (cells, 5), 0.006))]
    inputs += gates(lambda: weights(rng, (cells, width), 0.008))
    inputs += gates(lambda: weights(rng, (cells,), 3e-5, "int16", 32767) if peeps else None, 3)
    inputs += gates(lambda: weights(rng, (cells,), 1e-4, "int32", 9999))
    projection = [weights(rng, (width, cells), 0.006), weights(rng, (width,), 4e-5, "int32", 999)]
    inputs += projection if projects else [None] * 2
    inputs.append(Tensor("int8", (batch, width), y.scale, y.zero, is_variable=True))
    inputs.append(Tensor("int16", (batch, cells), 2.0 ** rng.integers(-15, -8), is_variable=True))
    inner = [*(Tensor("float32", (0,)) for _ in range(4)), hidden]
    clips = {"cell_clip": rng.choice([0, 0.9, 10]), "projection_clip": rng.choice([0, 0.4])}
    options = {"activation": 4, "time_major": time_major, **clips}
    return single("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs + [None] * 4, y, inner, **options)


@pytest.mark.parametrize("seed", range(16))
def test_lstm(tmp_path, seed):
    rng = np.random.default_rng(seed)
    graph = lstm(rng, seed & 1, seed & 2, seed & 4)
    assert_calls_agree(save(tmp_path / "m.tflite", graph), feeds_for(rng, graph.inputs[0], 4))


@pytest.mark.parametrize("exponent", range(-15, -8))
def test_every_input_of_an_lstms_activations(tmp_path, exponent):
    """Each gate's sum is a bias plus the input, at a multiplier of 1, and so takes every int16."""
    x = Tensor("int8", (256, 1, 1), 2.0**-6)
    y, hidden = (Tensor("int8", shape, 2.0**-7) for shape in [(256, 1, 256), (0,)])
    biases = np.arange(-32768 + 128, 32768, 256)
    inputs = [x, *(constant(np.ones((256, 1)), "int8", 2.0**-6) for _ in range(4))]
    inputs += [*(constant(np.zeros((256, 256)), "int8", 0.01) for _ in range(4)), *[None] * 3]
    inputs += [*(constant(np.roll(biases, 50 * it), scale=2.0**-12) for it in range(4)), None, None]
    inputs.append(Tensor("int8", (256, 256), y.scale, is_variable=True))
    cell = Tensor("int16", (256, 256), 2.0**exponent, is_variable=True)
    inner = [*(Tensor("float32", (0,)) for _ in range(4)), hidden]
    graph = single(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", [*inputs, cell, *[None] * 4], y, inner, activation=4
    )
    model = save(tmp_path / "m.tflite", graph)
    feed = {x.name: np.arange(-128, 128, dtype=np.int8).reshape(x.shape)}
    every = {cell.name: np.arange(-32768, 32768, dtype=np.int16).reshape(cell.shape)}
    assert_calls_agree(model, [feed, feed | every, feed])


def test_a_streaming_model_keeps_its_frames_in_a_resource(tmp_path):
    rng, first, graph = np.random.default_rng(0), Graph(), Graph()

    def frames(count):
        return Tensor("int8", (1, count, 4), 0.05, -7)

    def handle(graph):
        return graph.add("VAR_HANDLE", [], Tensor("resource", ()), name="frames", container="")

    first.add(
        "ASSIGN_VARIABLE", [handle(first), constant(np.full((1, 2, 4), -7), "int8", 0.05, -7)], []
    )
    graph.add("CALL_ONCE", [], [], subgraph=1)
    memory, x = handle(graph), frames(1)
    earlier = graph.add("READ_VARIABLE", [memory], frames(2))
    window = graph.add("CONCATENATION", [earlier, x], frames(3), axis=1)
    later = graph.add("SLICE", [window, constant([0, 1, 0]), constant([1, 2, 4])], frames(2))
    graph.add("ASSIGN_VARIABLE", [memory, later], [])
    graph.add("FULLY_CONNECTED", [window, weights(rng, (9, 12), 0.01)], Tensor("int8", (1, 9), 0.2))
    assert_calls_agree(save(tmp_path / "m.tflite", graph, first), feeds_for(rng, x, 5))
