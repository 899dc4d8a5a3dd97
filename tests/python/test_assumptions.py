"""Whatever a verdict rests on is listed, and the export holds its user to it."""

import json

import numpy as np
import onnx
import pytest
from batch_graphs import ints
from graphs import Graph
from harness import ROOT, refusal, report, run
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument
from runtime import session
from test_batches import exported

F32, I8, U8 = np.float32, np.int8, np.uint8


def planned(model, folder, *options):
    """The plan's JSON, whatever its verdict."""
    onnx.save(model, folder / "m.onnx")
    done = run("plan", folder / "m.onnx", "--json", *options)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def assert_alike(model, export, feed):
    for got, wanted in zip(*(session(it).run(None, feed) for it in (export, model)), strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


def with_site(g):
    """A site on an input of its own, so that the model has one whatever else is skipped."""
    return g.quantize(g.op("Abs", g.dequantize(g.input("z", I8, [1]), 0.5)), 1.0, out="site")


def declaring(model, name, element, shape):
    model.graph.value_info.append(helper.make_tensor_value_info(name, element, shape))
    return model


def summed_rows():
    g = Graph()
    rows = g.op("Reshape", g.input("x", U8, [8]), g.input("shape", np.int64, [2]), out="rows")
    total = g.op("ReduceSum", g.dequantize(rows, 0.5), ints(1), name="sum")
    model = g.model(g.quantize(total, 4.0, U8(0), out="y"), with_site(g))
    return declaring(model, "rows", onnx.TensorProto.UINT8, [4, 2])


def test_a_declared_shape_proves_nothing(tmp_path):
    assert "sum" in [it["node"] for it in planned(summed_rows(), tmp_path)["skipped"]]


def test_a_skipped_sum_of_integers_is_listed(tmp_path):
    g = Graph()
    x = g.op("Cast", g.input("x", I8, [4]), to=1)
    x = g.op("Clip", g.op("Add", x, x, out_shift=3, name="hidden"), 0.0, 15.0)
    model = g.model(g.op("Clip", g.op("Floor", g.op("Div", x, 3.0)), 0.0, 3.0))
    assert planned(model, tmp_path)["assumptions"] == [
        "The skipped node 'hidden' gives only whole numbers."
    ]


def test_the_export_of_an_old_artifact_enforces_what_that_took_for_granted(tmp_path):
    """The artifact is from the last release that wrote format 2, with no options."""
    g = Graph()
    rows = g.op("Reshape", g.input("x", U8, [8]), g.input("shape", np.int64, [2]), out="rows")
    sums = [g.op("ReduceSum", g.dequantize(it, 0.5), ints(1)) for it in (rows, "z")]
    g.input("z", U8, ["n", "t"])
    model = g.model(*(g.quantize(it, 4.0, U8(0)) for it in sums))
    onnx.save(declaring(model, "rows", onnx.TensorProto.UINT8, [4, 2]), tmp_path / "m.onnx")
    artifact, path = ROOT / "tests/data/guessed_shapes.h5", tmp_path / "e.onnx"
    assert report("verify", artifact, "--model", tmp_path / "m.onnx")["verdict"] == "pass"
    done = run("export", artifact, "--to", "onnx", "--model", tmp_path / "m.onnx", "-o", path)
    assert done.returncode == 0, done.stderr
    feed = {"x": U8(range(100, 108)), "shape": ints(4, 2), "z": U8([[9], [200], [77]])}
    assert_alike(model, onnx.load(path), feed)
    with pytest.raises((InvalidArgument, Fail), match="rows must have its declared shape"):
        session(onnx.load(path)).run(None, feed | {"shape": ints(2, 4)})
    with pytest.raises(InvalidArgument, match="invalid dimensions"):
        session(onnx.load(path)).run(None, feed | {"z": U8([[9, 9]])})


def test_a_stale_output_is_declared_afresh(tmp_path):
    g = Graph()
    model = g.model(g.quantize(g.op("Abs", g.dequantize(g.input("x", I8, ["n", 3]), 0.5)), 1.0))
    stale = helper.make_tensor_value_info(model.graph.output[0].name, onnx.TensorProto.INT8, [1, 7])
    model.graph.output[0].CopyFrom(stale)
    assert session(exported(model, tmp_path)[0]).get_outputs()[0].shape[1] == 3


OPAQUE = {
    "Add": ([[2, 3], [2, 3]], {}),
    "Einsum": ([[2, 3, 4], [4, 5]], {"equation": "...i,ij"}),
    "LSTM": ([[3, 2, 4], [1, 20, 4], [1, 20, 5]], {"hidden_size": 5}),
    "Attention": ([[2, 3, 8], [2, 4, 4], [2, 4, 5]], {"q_num_heads": 2, "kv_num_heads": 1}),
    "GridSample": ([[2, 3, 4, 4], [2, 5, 6, 2]], {}),
}


@pytest.mark.parametrize("op", OPAQUE)
def test_the_declared_shape_of_a_skipped_op_is_worked_out_again(tmp_path, op):
    g, (shapes, attributes) = Graph(23), OPAQUE[op]
    feed = {g.input(f"x{k}", F32, it): np.zeros(it, F32) for k, it in enumerate(shapes)}
    g.op(op, *feed, out="opaque", **attributes)
    wanted = session(g.model("opaque")).run(None, feed)[0].shape
    if op == "Add":
        g.nodes[0].attribute.append(helper.make_attribute("out_shift", 3))
    rows = g.dequantize(g.quantize("opaque", 1.0, U8(0)), 1.0)
    model = g.model(g.quantize(g.op("ReduceSum", rows), 64.0, out="y"))
    declaring(model, "opaque", onnx.TensorProto.FLOAT, [1] * len(wanted))
    (site,) = planned(model, tmp_path)["sites"]
    assert site["inputs"][0]["hi"] == 255 * np.prod(wanted)


@pytest.mark.parametrize("shape", [(3,), (4, 3), (2, 4, 3)])
@pytest.mark.parametrize("bias", [(), (1, 1, 1, 2), (5, 1, 1, 1)])
def test_a_tensor_of_unknown_rank_keeps_its_shape(tmp_path, shape, bias):
    g = Graph()
    weights = g.dequantize(I8([[3, 1], [-2, 5], [1, 1]]), F32([0.5, 0.25]), axis=1)
    sums = g.op("MatMul", g.dequantize(g.input("x", I8, None), 0.5), weights)
    model = g.model(sums, g.quantize(g.op("Mul", sums, np.full(bias, 2, F32)), 4.0))
    feed = {"x": np.random.default_rng(0).integers(-99, 99, shape).astype(I8)}
    assert_alike(model, exported(model, tmp_path)[0], feed)


def windows(op, **attributes):
    g = Graph()
    x = g.dequantize(g.input("x", U8, [1, 1, 6]), 1.0)
    weights = [g.dequantize(I8([[[1, 2]]]), 1.0)] if "Conv" in op else []
    return g.model(g.quantize(g.op(op, x, *weights, kernel_shape=[2], **attributes), 4.0))


@pytest.mark.parametrize(
    ("op", "attributes", "specified"),
    [
        ("ConvTranspose", {"auto_pad": "SAME_UPPER", "strides": [3]}, 18),
        ("ConvTranspose", {"auto_pad": "SAME_LOWER", "strides": [4], "output_padding": [1]}, 24),
        ("MaxPool", {"auto_pad": "SAME_UPPER", "dilations": [2]}, 6),
        ("AveragePool", {"auto_pad": "SAME_LOWER", "dilations": [3]}, 6),
        ("MaxPool", {"auto_pad": "VALID", "pads": [1, 1]}, 7),
    ],
)
def test_a_size_on_which_onnxruntime_disagrees_is_refused(tmp_path, op, attributes, specified):
    model = windows(op, **attributes)
    assert session(model).run(None, {"x": np.zeros((1, 1, 6), U8)})[0].shape[2] != specified
    onnx.save(model, tmp_path / "m.onnx")
    assert "explicit pads" in refusal("plan", tmp_path / "m.onnx")


def test_pads_of_zero_beside_auto_pad_are_not(tmp_path):
    model = windows("AveragePool", auto_pad="SAME_UPPER", pads=[0, 0], count_include_pad=1)
    assert_alike(model, exported(model, tmp_path)[0], {"x": U8([[[9, 200, 3, 0, 77, 50]]])})


def test_a_stride_that_the_kernel_covers_is_not(tmp_path):
    model = windows("ConvTranspose", auto_pad="SAME_UPPER", strides=[3], dilations=[2])
    assert_alike(model, exported(model, tmp_path)[0], {"x": U8([[[9, 200, 3, 0, 77, 50]]])})


@pytest.mark.parametrize(
    ("domain", "newest"), [("", 29), ("com.microsoft", 1), ("qonnx.custom_op.general", 2)]
)
def test_an_opset_from_the_future_is_refused(tmp_path, domain, newest):
    g = Graph()
    x = g.dequantize(g.input("x", I8, [4]), 0.5)
    if "qonnx" in domain:
        x = g.op("BipolarQuant", x, 1.0, domain=domain)
    model = g.model(g.quantize(g.op("Abs", x), 1.0, domain="" if "qonnx" in domain else domain))
    (opset,) = (it for it in model.opset_import if it.domain == domain)
    opset.version = newest
    assert planned(model, tmp_path)["sites"]
    opset.version += 1
    onnx.save(model, tmp_path / "m.onnx")
    assert f"opset {newest + 1} of" in refusal("plan", tmp_path / "m.onnx")


def test_a_range_between_whole_ends_does_not_make_a_float_an_integer(tmp_path):
    g = Graph()
    sums = g.op("MatMul", g.input("x", F32, [1, 2]), F32([[30], [50]]), name="product")
    site = g.quantize(g.op("Abs", g.op("Cast", g.input("z", I8, [1]), to=1)), 2.0)
    model = g.model(g.op("Clip", g.op("Floor", g.op("Div", sums, 3.0)), 0.0, 15.0), site)
    plain = planned(model, tmp_path, "--input-range", "x=0:1")
    assert plain["assumptions"] == ["The input 'x' stays between 0 and 1."]
    assert "--integer-inputs" in {it["node"]: it["reason"] for it in plain["skipped"]}["product"]
    whole = planned(model, tmp_path, "--input-range", "x=0:1", "--integer-inputs")
    assert not whole["skipped"]
    assert whole["assumptions"][1:] == ["The float input 'x' holds only whole numbers."]
    runner = session(exported(model, tmp_path, "--input-range", "x=0:1", "--integer-inputs")[0])
    assert runner.run(None, {"x": F32([[1, 0]]), "z": I8([1])})[0] == 10
    with pytest.raises((InvalidArgument, Fail), match="x must hold whole numbers"):
        runner.run(None, {"x": F32([[0.5, 0]]), "z": I8([1])})


def test_an_input_with_a_default_is_listed_and_is_no_input_of_the_export(tmp_path):
    g = Graph()
    gain = g.input(g.constant(0.5), F32, [])
    x = g.op("Mul", g.dequantize(g.input("x", I8, [4]), 1.0), gain)
    model = g.model(g.quantize(x, 1.0), g.op("Neg", gain))
    assert [f"'{gain}'" in it for it in planned(model, tmp_path)["assumptions"]] == [True]
    export, feed = exported(model, tmp_path)[0], {"x": I8([1, 2, 3, 100])}
    assert_alike(model, export, feed)
    with pytest.raises(InvalidArgument):
        session(export).run(None, feed | {gain: np.array(2, F32)})


@pytest.mark.parametrize("opset", [11, 21])
def test_a_one_hot_input_is_listed_and_the_export_rejects_any_other(tmp_path, opset):
    g = Graph(opset)
    table = g.dequantize(I8([[100, -3], [90, 7], [-50, 1]]), 0.5)
    g.save(
        tmp_path / "ids.onnx",
        g.quantize(g.op("Gather", table, g.input("ids", np.int64, ["n"])), 1.0),
    )
    edited = tmp_path / "edited.onnx"
    done = run(
        "edit", tmp_path / "ids.onnx", "-o", edited, "--gather-to-matmul", tmp_path / "p.onnx"
    )
    assert done.returncode == 0, done.stderr
    report("compile", edited, "-o", tmp_path / "edited.h5")
    summary = report("inspect", tmp_path / "edited.h5")
    assert summary["assumptions"] == ["The input 'ids_one_hot' is one-hot along its last axis."]
    assert summary["basis"] == summary["sites"][0]["inputs"][0]["basis"] == "assumed"
    export = exported(onnx.load(edited), tmp_path)[0]
    assert_alike(onnx.load(edited), export, {"ids_one_hot": np.eye(3, dtype=F32)})
    for row in [1, 1, 0], [0, 0, 0], [0.5, 0.5, 0], [2, -1, 0], [np.nan, 1, 0]:
        with pytest.raises((InvalidArgument, Fail), match="ids_one_hot must be one-hot"):
            session(export).run(None, {"ids_one_hot": F32([[0, 0, 1], row])})


def test_many_ranges_take_few_lines_and_those_of_inputs_come_first(tmp_path):
    g, names = Graph(), []
    x = g.input("x", F32, [2])
    for _ in range(50):
        names.append(x := g.op("Tanh", x))
    (tmp_path / "ranges.json").write_text(json.dumps({it: [-1, 1] for it in [*names, "x"]}))
    listed = planned(g.model(x), tmp_path, "--scale", 4, "--ranges", tmp_path / "ranges.json")
    first, *others, last = listed["assumptions"]
    assert "'x'" in first
    assert last.endswith(f"and for {51 - len(others) - 2} more.") and len(others) < 10


def test_a_mask_is_listed(tmp_path):
    g = Graph()
    mask = g.constant(F32([0, -1e30]))
    model = g.model(g.op("Softmax", g.op("Add", g.input("x", F32, [1, 2]), mask)))
    listed = planned(model, tmp_path, "--scale", 6, "--input-range", "0:1")["assumptions"]
    assert f"'{mask}' is a mask" in listed[-1]
