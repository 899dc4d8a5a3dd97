"""`export --to thresholds` in the qonnx package."""

import json

import numpy as np
import onnx
import pytest
import wide
from consumers import as_tensors, every_input, exported, write_export, zoo
from finn.transformation.fpgadataflow.convert_to_hw.thresholding import InferThresholdingLayer
from graphs import Graph
from harness import read_sites, report
from networks import exported as brevitas
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.custom_op.registry import getCustomOp
from qonnx.transformation.infer_datatypes import InferDataTypes


def assert_same_integers(artifact, path, inputs=None):
    """Returns the sites that have thresholds."""
    model = ModelWrapper(str(path)).transform(InferDataTypes())
    if all(it.type.tensor_type.elem_type == onnx.TensorProto.FLOAT for it in model.graph.input):
        assert_same_in(as_hardware(model), artifact, inputs)
    return assert_same_in(model, artifact, inputs)


def as_hardware(model):
    """FINN's own conversion, and what its hardware needs of the result."""
    model = model.transform(InferThresholdingLayer())
    assert not model.get_nodes_by_op_type("MultiThreshold")
    for node in model.get_nodes_by_op_type("Thresholding"):
        op, thresholds = getCustomOp(node), model.get_initializer(node.input[1])
        op.get_hw_compatible_threshold_tensor(thresholds)
        kinds = [op.get_input_datatype(0), op.get_input_datatype(1), op.get_output_datatype()]
        assert all(it.is_integer() for it in kinds) and (np.diff(thresholds) >= 0).all()
        assert kinds[1].min() <= thresholds.min() and thresholds.max() <= kinds[1].max()
        lowest = op.get_nodeattr("ActVal")
        assert kinds[2].min() <= lowest and lowest + thresholds.shape[1] <= kinds[2].max()
    return model


def assert_same_in(model, artifact, inputs):
    sites, inputs = read_sites(artifact), inputs or every_input(artifact)
    names = [it.name for it in model.graph.output]
    tensors = {
        it: as_tensors(inputs[it], sites[it].cell_shape, model.get_tensor_shape(it)) for it in names
    }
    for i in range(max(it.shape[1] for it in tensors.values())):
        now = {name: it[:, min(i, it.shape[1] - 1)] for name, it in tensors.items()}
        kinds = {it.name: it.type.tensor_type.elem_type for it in model.graph.input}
        feed = {
            f"{name}/x": it[0].astype(onnx.helper.tensor_dtype_to_np_dtype(kinds[f"{name}/x"]))
            for name, it in now.items()
        }
        found = execute_onnx(model, feed)
        for name in names:
            np.testing.assert_array_equal(found[name], now[name][2], name)
    return names


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--keep-bits", 4],
        ["--keep-bits", 4, "--clamp", "--ranges", "RANGES"],
        ["--rebase", "double"],
    ],
)
def test_rising_and_falling_sites_on_every_input(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "RANGES").write_text(json.dumps({"sums": [-30, 20]}))
    artifact, path, warnings = exported(zoo(tmp_path / "zoo.onnx"), "thresholds", *options)
    assert set(read_sites(artifact)) - set(assert_same_integers(artifact, path)) == {"int", "join"}
    assert "site 'int' is left out: its cell 0 both rises and falls" in warnings
    assert "site 'join' is left out: it has two inputs" in warnings


def test_target_finn_gives_the_thresholds_that_tables_have(tmp_path):
    model = zoo(tmp_path / "zoo.onnx")
    inputs = every_input(exported(model, "thresholds", "--no-fuse")[0])
    artifact, path, _ = exported(model, "thresholds", "--target", "finn")
    assert set(inputs) - set(assert_same_integers(artifact, path, inputs)) == {"int", "join"}


def about_steps(rows, count):
    """Each cell's ends, and both sides of about that many of its steps."""
    kept = []
    for own in (rows[rows[:, 0] == cell] for cell in np.unique(rows[:, 0])):
        steps = np.flatnonzero(np.diff(own[:, 3]))
        steps = np.r_[steps[:: len(steps) // count + 1], steps[-1:]]
        kept.append(own[np.r_[0, steps, steps + 1, -1]])
    return np.concatenate(kept)


@pytest.mark.parametrize(("seed", "options"), [(0, []), (1, ["--target", "finn"])])
@pytest.mark.parametrize("name", ["affine", "mixed", "fine"])
def test_forms_give_the_models_own_thresholds(tmp_path, seed, options, name):
    artifact, path = wide.compiled(seed, *options)[1], tmp_path / "t.onnx"
    write_export(artifact, "thresholds", path, name)
    rows = about_steps(wide.rows_of(seed, name, wide.CELLS), 120 if name == "fine" else 256)
    assert assert_same_integers(artifact, path, {name: rows}) == [name]


def test_forms_that_have_no_thresholds_are_left_out(tmp_path):
    warnings = write_export(wide.compiled(0)[1], "thresholds", tmp_path / "t.onnx")
    assert "site 'gelu' is left out: its cell 0 both rises and falls; --to header" in warnings
    assert "site 'sum' is left out: it has two inputs" in warnings


def step_of(path):
    model = ModelWrapper(str(path))
    (counting,) = model.get_nodes_by_op_type("MultiThreshold")
    return model.get_initializer(model.find_consumer(counting.output[0]).input[1]).item()


def test_an_affine_site_with_gaps_between_its_outputs(tmp_path):
    g = Graph()
    x = g.op("Clip", g.input("x", np.int32, [1, 2]), np.int32(-40), np.int32(60))
    y = g.op("Mul", g.op("Cast", x, to=onnx.TensorProto.FLOAT), np.float32([6, -9]))
    model = g.save(tmp_path / "m.onnx", g.quantize(y, 1.0, np.int16(0), out="y"))
    artifact, path, _ = exported(model, "thresholds")
    xs = np.array([-(2**31), *range(-42, 63), 2**31 - 1])
    rows = [np.c_[0 * xs + k, xs, 0 * xs, xs.clip(-40, 60) * it] for k, it in enumerate([6, -9])]
    assert assert_same_integers(artifact, path, {"y": np.concatenate(rows)}) == ["y"]
    assert step_of(path) == 3


def test_cells_along_any_axes_and_outputs_with_gaps(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [2, 5, 3]), 1.0)
    x = g.op("Mul", x, np.float32([[[1, -2, 3]], [[-0.5, 0, 2]]]))
    y = g.quantize(
        g.op("Sub", g.op("Mul", g.op("Floor", g.op("Div", x, 30.0)), 4.0), 1.0), 1.0, out="y"
    )
    artifact, path, _ = exported(g.save(tmp_path / "m.onnx", y), "thresholds")
    assert assert_same_integers(artifact, path) == ["y"]
    assert step_of(path) == 4


def test_a_threshold_that_float32_would_round_is_exact(tmp_path):
    g, edge = Graph(), 2**24 + 1
    y = g.op(
        "Cast",
        g.op("GreaterOrEqual", g.input("x", np.int32, [1, 4]), np.int32(edge)),
        to=onnx.TensorProto.INT8,
        out="y",
    )
    artifact, path, _ = exported(g.save(tmp_path / "m.onnx", y), "thresholds", "--clamp")
    xs = np.array([-(2**31), edge - 2, edge - 1, edge, edge + 1, 2**31 - 1])
    assert_same_integers(artifact, path, {"y": np.c_[0 * xs, xs, 0 * xs, xs >= edge]})


def test_a_brevitas_network(tmp_path):
    onnx.save(brevitas("mlp", is_binary=False), tmp_path / "m.onnx")
    report("compile", tmp_path / "m.onnx", "-o", tmp_path / "tables.h5", "--no-fuse")
    artifact, path, _ = exported(tmp_path / "m.onnx", "thresholds", "--target", "finn")
    assert len(assert_same_integers(artifact, path, every_input(tmp_path / "tables.h5"))) == 2
