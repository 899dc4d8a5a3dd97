"""An export is right at every size of a symbolic dimension, or else it rejects that size."""

import json
import re

import numpy as np
import onnx
import pytest
from batch_graphs import ints, random_model
from graphs import Graph
from harness import refusal, report, run
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from runtime import session
from test_ezkl_settings import ARGUMENTS

ONE_THREAD = {"OMP_NUM_THREADS": "1"}
FIXED = ("--scale", 10, "--input-range=-2:2")


def exported(model, folder, *options, size=2):
    """The export, and the dimensions that it had to be given, each at `size`."""
    path, artifact, result = folder / "m.onnx", folder / "m.h5", folder / "e.onnx"
    onnx.save(model, path)
    words = ["compile", path, "-o", artifact, *options]
    done = run(*words, env=ONE_THREAD)
    bound = re.findall(r"--dim '([^']+)=N'", done.stderr)
    if bound:
        assert done.returncode == 2
        done = run(*words, *(f"--dim={it}={size}" for it in bound), env=ONE_THREAD)
    assert done.returncode == 0, done.stdout + done.stderr
    done = run("export", artifact, "--to", "onnx", "--model", path, "-o", result, env=ONE_THREAD)
    assert done.returncode == 0, done.stderr
    return onnx.load(result), bound


def feed_of(model, sizes):
    rng, feed = np.random.default_rng(0), {}
    for info in model.graph.input:
        tensor = info.type.tensor_type
        shape = [it.dim_value or sizes[it.dim_param] for it in tensor.shape.dim]
        whole = rng.integers(-8, 9, shape)
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        feed[info.name] = (whole / 4 if dtype.kind == "f" else whole).astype(dtype)
    return feed


def check_sizes(model, folder, *options, size=2, tolerance=0.0):
    """Asserts that the export takes just the sizes that it should. Returns the bound dimensions."""
    export, bound = exported(model, folder, *options, size=size)
    original, runner = session(model), session(export)
    for n, t in (size, size), (1, size), (size, 1), (3, size), (size, 4), (4, 3):
        sizes = {"n": n, "m": n, "t": t}
        feed = feed_of(model, sizes)
        if any(sizes[it] != size for it in bound):
            with pytest.raises(InvalidArgument, match="invalid dimensions"):
                runner.run(None, feed)
            continue
        for got, wanted in zip(runner.run(None, feed), original.run(None, feed), strict=True):
            assert got.shape == wanted.shape
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance, err_msg=str(sizes))
    return bound


@pytest.mark.parametrize("is_quantized", [True, False])
def test_random_graphs_are_right_at_each_size_or_reject_it(tmp_path, is_quantized):
    options, tolerance = ((), 0) if is_quantized else (FIXED, 0.02)
    seeds, free = range(30), 0
    for seed in seeds:
        print("seed", seed)
        model, is_pure = random_model(seed, is_quantized)
        given = ["--dim=n=3"] if is_pure and seed % 3 == 0 else []
        size = 1 + seed % 2
        bound = check_sizes(model, tmp_path, *options, *given, size=size, tolerance=tolerance)
        assert ("n" not in bound) == is_pure
        free += is_pure
    assert len(seeds) // 3 <= free < len(seeds)


def float_model(build, *shapes, opset=21):
    g = Graph(opset)
    inputs = [g.input(name, np.float32, shape) for name, shape in zip("xz", shapes, strict=False)]
    g.op("Tanh", build(g, *inputs), out="y")
    return g.model("y")


def weights(*shape):
    return (np.random.default_rng(1).integers(-2, 3, shape) / 4).astype(np.float32)


def lstm(g, x, state=None):
    size = g.op("Shape", x, start=1, end=2)
    shape = g.op("Concat", ints(1), size, ints(2), axis=0)
    first = g.op("ConstantOfShape", shape) if state is None else g.op("Expand", state, shape)
    inputs = [x, weights(1, 8, 3), weights(1, 8, 2), "", "", first, first]
    return g.op("LSTM", *inputs, hidden_size=2)


def resized(g, x):
    sizes = g.op("Concat", g.op("Shape", x, end=2), ints(4), axis=0)
    return g.op("Resize", x, "", "", sizes)


def queries(g, x):
    learned = g.op("Expand", weights(1, 2, 3), g.op("Shape", x))
    return g.op("MatMul", learned, g.op("Transpose", x, perm=[0, 2, 1]))


def first_rows(limit):
    def build(g, x):
        ends = g.op("Min", g.op("Shape", x), ints(limit, 9))
        return g.op("Add", x, g.op("Slice", weights(limit, 9), ints(0, 0), ends))

    return build


PATTERNS = {
    "at most one row": (first_rows(1), [["n", 3]], []),
    "at most two rows": (first_rows(2), [["n", 3]], ["n"]),
    "lstm": (lstm, [["t", "n", 3]], ["t"]),
    "learned state": (lambda g, x: lstm(g, x, weights(1, 1, 2)), [["t", "n", 3]], ["t"]),
    "learned queries": (queries, [["n", 2, 3]], []),
    "softmax": (lambda g, x: g.op("Softmax", x, axis=1), [["n", "t", 2]], ["t"]),
    "triangle": (lambda g, x: g.op("Trilu", x), [["n", "t", 3]], ["t"]),
    "pool": (lambda g, x: g.op("GlobalAveragePool", x), [["n", 2, "t"]], ["t"]),
    "pointwise": (lambda g, x: g.op("Conv", x, weights(2, 2, 1)), [["n", 2, "t"]], []),
    "padded": (lambda g, x: g.op("Conv", x, weights(2, 2, 3), pads=[1, 1]), [["n", 2, "t"]], ["t"]),
    "resize": (resized, [["n", 2, 2]], []),
    "resize to one": (lambda g, x: g.op("Resize", x, "", "", ints(1, 2, 4)), [["n", 2, 2]], ["n"]),
    "whole slice": (lambda g, x: g.op("Slice", x, ints(0, 1), ints(2**62, 3)), [["n", 3]], []),
    "short slice": (lambda g, x: g.op("Slice", x, ints(0), ints(2)), [["n", 3]], ["n"]),
    "squeeze": (lambda g, x: g.op("Squeeze", x), [["n", 1, 3]], ["n"]),
    "two names": (lambda g, x, z: g.op("Add", x, z), [["n", 3], ["m", 3]], []),
    "einsum": (
        lambda g, x: g.op("Einsum", x, weights(3, 2), equation="bti,io->bto"),
        [["n", "t", 3]],
        ["t"],
    ),
    "causal": (
        lambda g, x, z: g.op("Attention", x, z, z, is_causal=1),
        [["n", 1, "t", 2], ["n", 1, 3, 2]],
        ["t"],
    ),
}


@pytest.mark.parametrize("batch", [[], ["--dim=n=2"]])
@pytest.mark.parametrize("name", PATTERNS)
def test_only_the_dimensions_that_matter_must_be_bound(tmp_path, name, batch):
    build, shapes, expected = PATTERNS[name]
    model = float_model(build, *shapes, opset=23)
    ranges = [f"--input-range={it.name}=-2:2" for it in model.graph.input]
    options = ["--scale", 8, *ranges, *(batch if "n" not in expected else [])]
    options += ["--dim=m=2"] if batch and name == "two names" else []
    assert check_sizes(model, tmp_path, *options, size=1, tolerance=0.05) == expected


def mean_of_tokens():
    return float_model(lambda g, x: g.op("ReduceMean", x, ints(1), name="mean"), ["n", "t", 2])


def test_the_refusal_names_the_dimension_the_node_and_the_option(tmp_path):
    onnx.save(mean_of_tokens(), tmp_path / "m.onnx")
    message = refusal("plan", tmp_path / "m.onnx", *FIXED)
    assert "'t' matters, since node 'mean' (ReduceMean)" in message
    assert message.endswith("with --dim 't=N'")


def test_ezkl_binds_dimensions_by_its_variables_and_its_export_fixes_them(tmp_path):
    model, settings = tmp_path / "m.onnx", tmp_path / "settings.json"
    onnx.save(mean_of_tokens(), model)
    options = ("--ezkl-settings", settings, "--input-range=-2:2")
    settings.write_text(json.dumps({"run_args": ARGUMENTS | {"variables": [["n", 1]]}}))
    assert "--dim 't=N'" in refusal("plan", model, *options)
    settings.write_text(json.dumps({"run_args": ARGUMENTS | {"variables": [["n", 1], ["t", 3]]}}))
    report("compile", model, "-o", tmp_path / "m.h5", *options)
    done = run("export", tmp_path / "m.h5", "--to", "ezkl", "--model", model, "-o", tmp_path / "z")
    assert done.returncode == 0, done.stderr
    (export,) = (tmp_path / "z").glob("*.onnx")
    assert session(onnx.load(export)).get_inputs()[0].shape == [1, 3, 2]


def test_a_batch_axis_stays_free_when_it_is_given_a_size(tmp_path):
    options = (*FIXED, "--dim", "n=4", "--dim", "t=2")
    export, _ = exported(mean_of_tokens(), tmp_path, *options)
    feed = feed_of(export, {"n": 3})
    wanted = np.tanh(feed["x"].mean(1, keepdims=True))
    np.testing.assert_allclose(session(export).run(None, feed)[0], wanted, atol=0.01)
    listed = report("plan", tmp_path / "m.onnx", *options)["assumptions"]
    assert [it for it in listed if "dimension" in it] == [
        "The dimension 't' is 2, which matters since node 'mean' (ReduceMean) works along it."
    ]
