"""`export --to thresholds` in the qonnx package."""

import json

import numpy as np
import onnx
import pytest
from consumers import as_tensors, every_input, exported, zoo
from graphs import Graph
from harness import read_sites, report, run
from networks import exported as brevitas
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.infer_datatypes import InferDataTypes


def assert_same_integers(artifact, path, inputs=None):
    """Returns the sites that have thresholds."""
    model = ModelWrapper(str(path)).transform(InferDataTypes())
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


def test_cells_along_any_axes_and_outputs_with_gaps(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [2, 5, 3]), 1.0)
    x = g.op("Mul", x, np.float32([[[1, -2, 3]], [[-0.5, 0, 2]]]))
    y = g.quantize(
        g.op("Sub", g.op("Mul", g.op("Floor", g.op("Div", x, 30.0)), 4.0), 1.0), 1.0, out="y"
    )
    artifact, path, _ = exported(g.save(tmp_path / "m.onnx", y), "thresholds")
    assert assert_same_integers(artifact, path) == ["y"]
    (node,) = (it for it in onnx.load(path).graph.node if it.op_type == "MultiThreshold")
    assert onnx.helper.get_node_attr_value(node, "out_scale") == 4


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
    report(
        "compile",
        tmp_path / "m.onnx",
        "-o",
        tmp_path / "m.h5",
        "--target",
        "finn",
        "--max-error",
        0,
    )
    assert (
        run("export", tmp_path / "m.h5", "--to", "thresholds", "-o", tmp_path / "t.onnx").returncode
        == 0
    )
    assert len(assert_same_integers(tmp_path / "m.h5", tmp_path / "t.onnx")) == 2
