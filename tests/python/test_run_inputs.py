"""What `run` reads and writes, and what it says of inputs that the verdict does not cover."""

import io
import resource
import zipfile

import numpy as np
import onnx
import pytest
import tluforge
from batch_graphs import ints
from exports import outputs_of
from graphs import Graph
from harness import BINARY, refusal, report, run
from manual import assert_shown
from running import SWITCHES, assert_equal, check_run, run_arguments, run_net, stacked
from test_run import compiled
from tluforge import probes

X = np.float32([[0.25, -1, 2], [1.5, 0, -0.75]])


def dense(g, x, out="y"):
    weights = g.dequantize(np.int8([[1, -2], [3, 4], [-5, 6]]), 0.5)
    return g.quantize(g.op("Relu", g.op("MatMul", x, weights, out="sum"), out="relu"), 0.5, out=out)


def network():
    g = Graph()
    q = g.quantize(g.input("x", np.float32, ["n", 3]), 0.25, out="a/q")
    return g.model(dense(g, g.dequantize(q, 0.25)))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return compiled(network(), tmp_path_factory.mktemp("run"))


def npy(array, version=None):
    np.lib.format.write_array(file := io.BytesIO(), array, version)
    return file.getvalue()


def with_member(files, contents, method=zipfile.ZIP_STORED):
    """The arguments for a run on a zip64 file with that as its `x`."""
    arguments = run_arguments(*files, {})
    with (
        zipfile.ZipFile(files[0].parent / "in.npz", "w", method) as archive,
        archive.open("x.npy", "w", force_zip64=True) as member,
    ):
        member.write(contents)
    return arguments


@pytest.mark.parametrize(
    ("contents", "method"),
    [
        (npy(X), zipfile.ZIP_DEFLATED),
        (npy(X, (2, 0)), zipfile.ZIP_STORED),
        (npy(X, (3, 0)), zipfile.ZIP_STORED),
        (npy(np.asfortranarray(X)), zipfile.ZIP_STORED),
        (npy(X.astype(">f4")), zipfile.ZIP_STORED),
    ],
    ids=["compressed", "version2", "version3", "fortran", "big-endian"],
)
def test_each_way_to_store_an_array(contents, method, files):
    assert run(*with_member(files, contents, method)).returncode == 0
    assert_equal(dict(np.load(files[0].parent / "out.npz")), outputs_of(network(), [{"x": X}])[0])


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (npy(np.array([{}], object)), "pickled objects"),
        (npy(X.astype(complex)), "the type <c16"),
        (npy(np.zeros(2, "f4,i4")), "records"),
        (npy(X)[:-4], "damaged"),
        (npy(X) + b"more", "damaged"),
        (npy(X).replace(b"(2, 3), }        ", b"(9999999999, 3),}"), "too short for its shape"),
        (npy(X).replace(b"(2, 3)", b"(-2,3)"), "header is damaged"),
        (b"text", "no NumPy array"),
    ],
    ids=range(8),
)
def test_arrays_that_cannot_be_read(contents, words, files):
    message = refusal(*with_member(files, contents))
    assert "in.npz: the array 'x'" in message and words in message


def test_files_that_cannot_be_read(files):
    arguments, path = run_arguments(*files, {"x": X}), files[0].parent / "in.npz"
    whole = path.read_bytes()
    path.write_bytes(whole.replace(X.tobytes(), X[::-1].tobytes()))
    assert "damaged" in refusal(*arguments)
    for contents in npy(X), whole[:-30]:
        path.write_bytes(contents)
        assert "np.savez" in refusal(*arguments)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"X": X}, "an array 'X'; it must have just the model's inputs: 'x' (float32 [1,3])"),
        ({}, "no array 'x'"),
        ({"x": X.astype(float)}, "'x' is of type float64, but the model takes float32"),
        ({"x": X.T}, "'x' has the shape [3,2], but the model takes [any,3], or [samples,any,3]"),
        ({"x": X[0]}, "'x' has the shape [3]"),
        ({"x": X, SWITCHES: np.ones(2, bool)}, "a bool for each of the 1 sites"),
        ({"x": X * np.float32([[1], [np.nan]])}, "sample 1: node 'a/q' (QuantizeLinear): one"),
    ],
    ids=range(7),
)
def test_arrays_that_do_not_fit_the_model(arrays, words, files):
    (files[0].parent / "out.npz").unlink(missing_ok=True)
    assert words in refusal(*run_arguments(*files, arrays))
    assert {it.name for it in files[0].parent.iterdir()} == {"in.npz", "m.h5", "m.onnx"}


def test_an_empty_batch(files):
    assert run_net(*files, {"x": X[:0]})["y"].shape == (0, 2)


def test_more_tensors(files):
    arguments = run_arguments(*files, {"x": X})
    summary = report(*arguments, *(f"--tensor={it}" for it in ("a/q", "sum", "x", "y", "sum")))
    assert [it["tensor"] for it in summary["outputs"]] == ["y", "a/q", "sum", "x"]
    assert (summary["samples"], summary["outside"]) == (2, [])
    model = network()
    model.graph.output.extend(type(model.graph.output[0])(name=it) for it in ("a/q", "sum"))
    expected = outputs_of(model, [{"x": X}])[0] | {"x": X}
    assert_equal(dict(np.load(files[0].parent / "out.npz")), expected)
    assert "the nearest is 'sum'" in refusal(*arguments, "--tensor", "sun")


def test_no_input_is_replaced(files):
    *arguments, _ = run_arguments(*files, {"x": X})
    for path in (*files, files[0].parent / "in.npz"):
        before = path.read_bytes()
        assert "also an input" in refusal(*arguments, path)
        assert path.read_bytes() == before


def test_a_full_disk_leaves_the_old_output(files):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))

    run_net(*files, {"x": X})
    arguments = run_arguments(*files, {"x": np.zeros((1 << 11, 3), np.float32)})
    before = (files[0].parent / "out.npz").read_bytes()
    wide = "--probes", "--tensor=x", "--tensor=sum"
    assert "out.npz" in refusal(*arguments, *wide, "-q", status=3, preexec_fn=limit)
    assert (files[0].parent / "out.npz").read_bytes() == before
    assert len(list(files[0].parent.iterdir())) == 4


@pytest.mark.parametrize("options", [(), ("--keep-bits", 4), ("--keep-bits", 4, "--clamp")])
@pytest.mark.parametrize(("tensor", "value"), [("x", 30), ("sum", 46.5)])
def test_a_broken_range_is_reported_and_the_result_is_the_exports(tensor, value, options, tmp_path):
    (tmp_path / "ranges.json").write_text(f'{{"{tensor}": [-9, 9]}}')
    files = compiled(network(), tmp_path, "--ranges", tmp_path / "ranges.json", *options)
    feeds = [{"x": np.float32([it])} for it in ([1, 1, 1], [3, 30, 0], [0, 0, 0], [-31, 0, 9])]
    check_run(*files, feeds, checks_domains=False, status=1)
    arguments = run_arguments(*files, stacked(feeds))
    said = run(*arguments).stderr
    assert (
        f"'{tensor}' leaves its assumed range [-9, 9] in 2 of 4 samples, "
        f"first in sample 1: it holds {value}\n"
    ) in said
    if tensor == "x":
        assert_shown("docs/commands.md", "Inputs that the verdict does not cover", said)
    outside = report(*arguments, status=1)["outside"]
    assert outside == [{"tensor": tensor, "samples": 2, "first_sample": 1}]


def test_fixed_point_goes_on_exactly_far_outside_its_range(tmp_path):
    g = Graph()
    x = g.op("MatMul", g.input("x", np.float32, [1, 3]), np.float32([[1, -2], [3, 4], [-5, 6]]))
    files = compiled(g.model(g.op("Relu", x)), tmp_path, "--scale", 2, "--input-range=-1:1")
    check_run(*files, [{"x": X[1:] * 9999}], checks_domains=False, status=1)
    stderr = run(*run_arguments(*files, {"x": X[1:]})).stderr
    assert "'x' leaves its assumed range [-1, 1]: it holds 1.5" in stderr
    message = refusal(*run_arguments(*files, {"x": X[1:] * 2**50}))
    assert "'x' leaves its assumed range" in message and "2^53" in message


def test_whole_numbers(tmp_path):
    g = Graph()
    x = g.op("MatMul", g.input("x", np.float32, [2, 3]), np.float32([[1, -2], [3, 4], [-5, 6]]))
    model = g.model(g.op("Clip", g.op("Floor", g.op("Div", x, 4.0)), 0.0, 15.0))
    files = compiled(model, tmp_path, "--integer-inputs", "--input-range=-9:9")
    check_run(*files, [{"x": X * 4}])
    message = refusal(*run_arguments(*files, {"x": X}))
    assert "'x'" in message and "whole numbers below 2^53, not 0.25" in message


def embedding():
    g = Graph()
    table = g.dequantize(np.arange(12, dtype=np.int8).reshape(4, 3), 0.5)
    return g, g.op("Gather", table, g.input("ids", np.int64, [1, 2]))


def test_indices(tmp_path):
    g, x = embedding()
    files = compiled(g.model(dense(g, x)), tmp_path)
    check_run(*files, [{"ids": ints([3, -4])}, {"ids": ints([1, 2])}])
    for index, words in (4, "'ids' holds the index 4"), (-5, "index -5"), (2**60, "must be from"):
        assert words in refusal(*run_arguments(*files, {"ids": ints([0, index])}))


def test_one_hot_inputs(tmp_path):
    g, x = embedding()
    g.save(tmp_path / "ids.onnx", dense(g, x))
    files = tmp_path / "m.h5", tmp_path / "m.onnx"
    edit = "--gather-to-matmul", tmp_path / "pre.onnx"
    assert run("edit", tmp_path / "ids.onnx", "-o", files[1], *edit).returncode == 0
    report("compile", files[1], "-o", files[0])
    [(name, hot)] = outputs_of(onnx.load(edit[1]), [{"ids": ints([3, 1])}])[0].items()
    check_run(*files, [{name: hot}])
    for wrong in hot * 0, hot * 2, hot + hot[:, ::-1]:
        message = refusal(*run_arguments(*files, {name: wrong}))
        assert f"'{name}'" in message and "one-hot" in message


def test_a_skipped_node_is_refused_by_name(tmp_path):
    g = Graph()
    x = g.op("CumSum", g.dequantize(g.input("x", np.int8, [2, 3]), 0.5), np.int64(1), name="scan")
    assert not compiled(g.model(dense(g, g.dequantize(g.quantize(x, 0.5), 0.5))), tmp_path)
    message = refusal(*run_arguments(tmp_path / "m.h5", None, {"x": X.astype(np.int8)}))
    assert "node 'scan' cannot be run" in message and "--to onnx" in message


def test_an_op_that_the_net_lacks_is_refused_by_name(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [2, 3]), 0.5)
    x = g.op("ReverseSequence", x, ints(1, 2, 2), name="turn")
    files = compiled(g.model(dense(g, x)), tmp_path)
    message = refusal(*run_arguments(*files, {"x": X.astype(np.int8)}))
    assert "node 'turn' (ReverseSequence): it cannot be run" in message


def test_types_that_numpy_lacks(tmp_path):
    g, types = Graph(), onnx.TensorProto
    g.inputs += [
        onnx.helper.make_tensor_value_info(name, element, [2])
        for name, element in (("q", types.INT4), ("b", types.BFLOAT16))
    ]
    y = g.op("Add", g.dequantize("q", 0.5), 1.0)
    y = g.op("QuantizeLinear", y, 1.0, output_dtype=types.UINT4, out="y")
    files = compiled(g.model(y, g.op("Neg", "b", out="c")), tmp_path)
    feed = {"q": np.int8([-8, 6]), "b": np.float32([1.5, -3])}
    assert_equal(run_net(*files, feed), {"y": np.uint8([0, 4]), "c": np.float32([-1.5, 3])})
    assert "from -8 to 7" in refusal(*run_arguments(*files, feed | {"q": np.int8([0, 8])}))
    assert "bfloat16" in refusal(*run_arguments(*files, feed | {"b": np.float32([0.1, 0])}))


def test_the_companion_needs_no_export(files, monkeypatch):
    monkeypatch.setenv("TLUFORGE", str(BINARY))
    monkeypatch.setattr(probes.Probed, "_load_export", None)
    monkeypatch.setattr(probes, "BYTES_AT_ONCE", 2000)
    samples = tluforge.Samples([{"x": it} for it in (X[:1], X[1:], -X[:1], 2 * X[1:], X, -X)])
    done = tluforge.evaluate(*files, samples)
    assert done.tabled == done.untabled == done.original
    ranges = tluforge.calibrate(files[1], samples, margin=0, held_out=0, artifact=files[0]).ranges
    sums = np.concatenate([it["x"] for it in samples.feeds]) @ [[1, -2], [3, 4], [-5, 6]] / 2
    assert ranges == {"sum": (sums.min() - 1 / 16, sums.max() + 1 / 16)}


def test_a_model_of_floats_is_called_another_model(tmp_path):
    g, floats = Graph(), Graph()
    x = g.dequantize(g.input("x", np.int8, [2, 3]), 0.5)
    artifact, _ = compiled(g.model(dense(g, x)), tmp_path)
    other = floats.save(
        tmp_path / "floats.onnx", floats.op("Relu", floats.input("x", np.float32, [2, 3]))
    )
    message = refusal(*run_arguments(artifact, other, {"x": X.astype(np.int8)}))
    assert "compiled from another model" in message


def test_the_labels_of_a_file_of_samples_are_passed_over(files):
    with_labels = run_net(*files, {"x": X, "labels": np.arange(len(X))})
    assert np.array_equal(with_labels["y"], run_net(*files, {"x": X})["y"])
