"""Each edit's result passes ONNX's checker, and computes the right values in onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph
from harness import read_sites, refusal, report, run
from onnx import TensorProto, helper, numpy_helper

F32 = np.float32
X = np.random.default_rng(0).normal(size=(5, 3)).astype(F32)
W = F32([[1, -2], [3, 0], [-1, 4]])


def declared(g, *outputs):
    """The model, with its outputs' types and shapes but no others."""
    model = onnx.shape_inference.infer_shapes(g.model(*outputs))
    del model.graph.value_info[:]
    return model


@pytest.fixture
def edit(tmp_path):
    def apply(model, *edits):
        onnx.save(model, tmp_path / "in.onnx")
        done = run("edit", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", *edits)
        assert done.returncode == 0, done.stderr
        onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
        return onnx.load(tmp_path / "out.onnx")

    return apply


@pytest.fixture
def refused(tmp_path):
    def apply(model, *edits):
        onnx.save(model, tmp_path / "in.onnx")
        message = refusal("edit", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", *edits)
        assert not (tmp_path / "out.onnx").exists()
        return message

    return apply


def compute(model, **feeds):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    names = [it.name for it in session.get_outputs()]
    wanted = {it.name: feeds[it.name] for it in session.get_inputs()}
    return dict(zip(names, session.run(None, wanted), strict=True))


def assert_outputs(model, feeds, **expected):
    got = compute(model, **feeds)
    assert list(got) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(got[name], values, rtol=1e-5, atol=1e-6)


def ops(model):
    return [it.op_type for it in model.graph.node]


def signature(info):
    tensor = info.type.tensor_type
    return info.name, tensor.elem_type, [it.dim_param or it.dim_value for it in tensor.shape.dim]


def branches():
    """Two heads that share their weights, all unnamed."""
    g = Graph()
    x, w = g.input("x", F32, ["batch", 3]), g.constant(W)
    hidden = g.op("Relu", g.op("MatMul", g.op("Identity", x), w, out="product"), out="hidden")
    g.op("Softmax", g.op("Mul", 2.0, hidden, out="doubled"), out="shares")
    g.op("Identity", g.op("Identity", g.op("MatMul", g.op("Neg", x), w)), out="other")
    return g


HIDDEN = np.maximum(X @ W, 0)
SHARES = np.exp(2 * HIDDEN) / np.exp(2 * HIDDEN).sum(1, keepdims=True)


def test_simplify_keeps_output_names_and_all_else(edit):
    g = branches()
    g.constant(np.int64([7]))
    g.op("Constant", value_int=1)
    model = declared(g, "shares", "other")
    model.doc_string, model.graph.node[1].doc_string = "about it", "about the node"
    helper.set_model_props(model, {"key": "value"})
    model.graph.node[1].metadata_props.add(key="newer than", value="the schema")
    result = edit(model, "--simplify")
    assert ops(result) == ["MatMul", "Relu", "Mul", "Softmax", "Neg", "MatMul"]
    assert len(result.graph.initializer) == 2
    assert (result.doc_string, result.metadata_props) == ("about it", model.metadata_props)
    assert result.graph.node[0].metadata_props == model.graph.node[1].metadata_props
    assert result.graph.output == model.graph.output
    assert_outputs(result, {"x": X}, shares=SHARES, other=-X @ W)


def test_simplify_keeps_an_identity_that_an_output_needs(edit):
    g = Graph()
    x = g.input("x", F32, [5, 3])
    y = g.op("Abs", x)
    for name, source in {"a": y, "b": y, "c": "a", "d": x, "e": g.constant(W)}.items():
        g.op("Identity", source, out=name)
    result = edit(declared(g, *"abcde"), "--simplify")
    assert ops(result) == ["Abs"] + 4 * ["Identity"]
    assert_outputs(result, {"x": X}, a=abs(X), b=abs(X), c=abs(X), d=X, e=W)


def test_simplify_sees_into_subgraphs(edit):
    g = Graph()
    copy, inner_only = g.op("Identity", g.input("x", F32, [5, 3])), g.constant(3.0)

    def branch(op):
        output = helper.make_tensor_value_info(op, TensorProto.FLOAT, [5, 3])
        return helper.make_graph([helper.make_node(op, [copy, inner_only], [op])], op, [], [output])

    g.op(
        "If", g.input("c", bool, []), then_branch=branch("Add"), else_branch=branch("Mul"), out="y"
    )
    result = edit(declared(g, "y"), "--simplify")
    assert ops(result) == ["If"]
    assert_outputs(result, {"x": X, "c": np.array(False)}, y=X * 3)


def test_keep_outputs_takes_any_tensors_in_order(edit):
    result = edit(declared(branches(), "shares", "other"), "--keep-outputs", "other,hidden")
    assert "Softmax" not in ops(result)
    assert signature(result.graph.output[1]) == ("hidden", TensorProto.FLOAT, ["batch", 2])
    assert_outputs(result, {"x": X}, other=-X @ W, hidden=HIDDEN)


@pytest.mark.parametrize(
    ("option", "match", "name", "values"),
    [
        ("--cut-at", "Softmax", "doubled", 2 * HIDDEN),
        ("--cut-at", "Mul", "hidden", HIDDEN),  # whose first input is a constant
        ("--cut-after", "MatMul", "product", X @ W),
        ("--cut-after", "hidden", "hidden", HIDDEN),
        ("--cut-at", "the last", "doubled", 2 * HIDDEN),
    ],
)
def test_a_cut_ends_the_model_there(edit, option, match, name, values):
    g = branches()
    g.nodes[4].name = "the last"
    result = edit(declared(g, "shares", "other"), option, match)
    assert "Neg" not in ops(result)
    assert [signature(it) for it in result.graph.output] == [(name, 1, ["batch", 2])]
    assert_outputs(result, {"x": X}, **{name: values})


def test_new_outputs_get_their_types_and_symbolic_shapes(edit):
    g = Graph()
    image = g.input("x", F32, ["n", 2, "height", 8])
    pooled = g.op("MaxPool", image, kernel_shape=[2, 2], strides=[2, 2])
    q = g.quantize(g.op("Transpose", pooled, perm=[1, 0, 2, 3]), 0.5, np.uint8(3), out="q")
    result = edit(declared(g, g.dequantize(q, 0.5)), "--cut-at", "DequantizeLinear")
    assert signature(result.graph.output[0]) == ("q", TensorProto.UINT8, [2, "n", 0, 4])
    assert compute(result, x=np.zeros((3, 2, 10, 8), F32))["q"].shape == (2, 3, 5, 4)


def test_remove_op_passes_on_the_first_variable_input(edit):
    result = edit(
        declared(branches(), "shares", "other"), "--remove-op", "Mul", "--remove-op", "Softmax"
    )
    assert len(result.graph.initializer) == 1
    assert_outputs(result, {"x": X}, shares=HIDDEN, other=-X @ W)


def test_remove_op_declares_what_it_changes_again(edit):
    g = Graph()
    flat = g.op("Reshape", g.input("x", F32, [5, 3]), np.int64([15]))
    model = onnx.shape_inference.infer_shapes(
        g.model(g.op("Cast", g.op("Neg", flat), to=6, out="y"))
    )
    result = edit(model, "--remove-op", "Reshape", "--remove-op", "Cast")
    assert signature(result.graph.output[0]) == ("y", TensorProto.FLOAT, [5, 3])
    assert_outputs(result, {"x": X}, y=-X)


def test_edits_apply_in_the_order_given(edit):
    model = declared(branches(), "shares", "other")
    assert_outputs(
        edit(model, "--cut-after", "Relu", "--remove-op", "Relu"), {"x": X}, hidden=X @ W
    )
    result = edit(model, "--remove-op", "Relu", "--cut-after", "Relu", "--if-present")
    assert [it.name for it in result.graph.output] == ["shares", "other"]


def test_an_unsorted_graph_is_sorted(edit):
    model = declared(branches(), "shares", "other")
    model.graph.node.reverse()
    assert_outputs(edit(model, "--simplify"), {"x": X}, shares=SHARES, other=-X @ W)


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        (["--cut-at", "Tanh"], ["'Tanh'", "--if-present"]),
        (["--keep-outputs", "shares,nothing"], ["'nothing'"]),
        (["--gather-to-matmul", "pre.onnx"], ["no Gather"]),
        (["--keep-bits", 3], ["edit does not take --keep-bits"]),
        ([], ["name an edit"]),
    ],
)
def test_a_bad_edit_is_named_and_nothing_is_written(refused, edits, words):
    message = refused(declared(branches(), "shares", "other"), *edits)
    assert all(it in message for it in words)


def test_a_node_whose_second_output_is_used_cannot_be_removed(refused):
    g = Graph()
    g.op("Split", g.input("x", F32, [4]), out=["a", "b"], num_outputs=2)
    assert "first output" in refused(declared(g, g.op("Add", "a", "b")), "--remove-op", "Split")


@pytest.mark.parametrize("folder", [".", "elsewhere"])
def test_external_data_is_still_found(tmp_path, folder):
    external = {"save_as_external_data": True, "size_threshold": 0, "location": "weights"}
    onnx.save(declared(branches(), "shares", "other"), tmp_path / "in.onnx", **external)
    (tmp_path / folder).mkdir(exist_ok=True)
    path = tmp_path / folder / "out.onnx"
    assert run("edit", tmp_path / "in.onnx", "-o", path, "--cut-after", "Relu").returncode == 0
    stored = onnx.load(path, load_external_data=False).graph.initializer[0]
    assert bool(stored.external_data) == (folder == ".")
    assert_outputs(onnx.load(path), {"x": X}, hidden=HIDDEN)


@pytest.mark.parametrize("dtype", [F32, np.int8, np.int64])
@pytest.mark.parametrize("index_shape", [(), (4,), (2, 3)])
@pytest.mark.parametrize(("shape", "axis"), [((5,), 0), ((5, 2), 0), ((2, 5), -1), ((2, 5, 3), 1)])
def test_gather_to_matmul(edit, tmp_path, dtype, index_shape, shape, axis):
    random = np.random.default_rng(1)
    table = random.integers(-99, 99, shape).astype(dtype)
    indices = np.asarray(random.integers(-5, 5, index_shape), np.int32)
    g = Graph()
    g.op("Gather", table, g.input("ids", np.int32, list(index_shape)), axis=axis, out="y")
    result = edit(declared(g, "y"), "--gather-to-matmul", tmp_path / "pre.onnx")
    onnx.checker.check_model(tmp_path / "pre.onnx", full_check=True)
    one_hot = compute(onnx.load(tmp_path / "pre.onnx"), ids=indices)
    assert "Gather" not in ops(result) and [it.name for it in result.graph.input] == list(one_hot)
    got = compute(result, **one_hot)["y"]
    assert got.dtype == dtype and np.array_equal(got, table.take(indices, axis))


def test_gathers_share_an_input_and_indices_that_are_still_read_stay(edit, tmp_path):
    g = Graph()
    ids = g.input("ids", np.int64, ["n"])
    rows = [g.op("Gather", it, ids) for it in (W, -2 * W, X[:, :2])]
    fixed = g.op("Gather", g.op("Sum", *rows), np.int64(1), axis=1)
    g.op("Add", fixed, g.op("Cast", ids, to=1), out="y")
    result = edit(declared(g, "y"), "--gather-to-matmul", tmp_path / "pre.onnx")
    assert [signature(it)[2] for it in result.graph.input] == [["n"], ["n", 3], ["n", 5]]
    feeds = {"ids": np.int64([2, -3, -1])}
    feeds |= compute(onnx.load(tmp_path / "pre.onnx"), **feeds)
    assert_outputs(result, feeds, y=(X[feeds["ids"], 1] - W[feeds["ids"], 1]) + feeds["ids"])


@pytest.mark.parametrize("dequantizes_first", [True, False])
def test_a_one_hot_product_is_bounded_by_each_column(edit, tmp_path, dequantizes_first):
    table = np.int8([[3, -50, 9], [70, -20, 9], [5, -90, 11], [4, -1, 10]])
    g = Graph()
    ids = g.input("ids", np.int64, [1, 6])
    if dequantizes_first:
        rows = g.op("Gather", g.dequantize(table, 0.25), ids)
    else:
        rows = g.dequantize(g.op("Gather", table, ids), 0.25)
    g.quantize(g.op("Abs", rows), 0.5, out="y")
    result = edit(declared(g, "y"), "--gather-to-matmul", tmp_path / "pre.onnx")
    assert numpy_helper.to_array(result.graph.initializer[0]).tolist() == table.tolist()
    summary = report("compile", tmp_path / "out.onnx", "-o", tmp_path / "out.h5")
    site = read_sites(tmp_path / "out.h5")["y"]
    assert (summary["basis"], summary["skipped"]) == ("assumed", [])
    assert site.per_cell("lo", 0).ravel().tolist() == table.min(0).tolist()
    assert site.per_cell("hi", 0).ravel().tolist() == table.max(0).tolist()
    assert np.array_equal(site.look_up(table)[0], np.rint(abs(table) / 2))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "element", "shape"),
    [
        ("ArgMax", [], {"axis": -1, "keepdims": 0}, TensorProto.INT64, ["batch", 3]),
        ("ArgMin", [], {"axis": 1}, TensorProto.INT64, ["batch", 1, 4]),
        ("TopK", [np.int64([2])], {}, TensorProto.FLOAT, ["batch", 3, 2]),
        ("ReduceL2", [np.int64([1])], {"keepdims": 0}, TensorProto.FLOAT, ["batch", 4]),
    ],
)
def test_ops_with_no_table_still_have_shapes(edit, op, inputs, attributes, element, shape):
    g = Graph()
    outputs = ["y", "places"] if op == "TopK" else ["y"]
    g.op(op, g.input("x", F32, ["batch", 3, 4]), *inputs, out=outputs, **attributes)
    result = edit(declared(g, g.op("Neg", "y")), "--cut-at", "Neg")
    assert signature(result.graph.output[0]) == ("y", element, shape)
