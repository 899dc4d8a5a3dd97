"""Exports a model, and holds each layer of the export to the original."""

import numpy as np
import onnx
from harness import run
from onnx import helper
from runtime import compile_model, session


def export(model, folder, *options):
    """The compiled model and its export, which must be valid and standard."""
    compiled, path = compile_model(model, folder, *options), folder / "tabled.onnx"
    done = run(
        "export", compiled.artifact, "--to", "onnx", "--model", folder / "model.onnx", "-o", path
    )
    assert done.returncode == 0, done.stderr
    exported = onnx.load(path)
    onnx.checker.check_model(exported, full_check=True)
    assert {it.domain for it in exported.graph.node} <= {"", "ai.onnx"}
    assert [it.name for it in exported.graph.output] == [it.name for it in model.graph.output]
    return compiled, exported


def outputs_of(model, feeds):
    """For each feed, onnxruntime's outputs by name."""
    runner, names = session(model), [it.name for it in model.graph.output]
    return [dict(zip(names, runner.run(None, feed), strict=True)) for feed in feeds]


def declared(model, feed):
    """The checker wants the type and rank of each output."""
    results = outputs_of(model, [feed])[0]
    for info in model.graph.output:
        x = results[info.name]
        element = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        info.CopyFrom(onnx.helper.make_tensor_value_info(info.name, element, [None] * x.ndim))
    return model


def assert_same(found, expected):
    for got, wanted in zip(found, expected, strict=True):
        for name in wanted:
            np.testing.assert_array_equal(got[name], wanted[name], name, strict=True)


def site_errors(summary):
    """The largest error reported for each tensor that sites make."""
    errors = {}
    for row in summary["sites"]:
        name = row["name"].partition("#")[0]
        errors[name] = max(errors.get(name, 0), row["max_error"])
    return errors


def with_outputs(model, names):
    tapped = onnx.ModelProto()
    tapped.CopyFrom(model)
    new = sorted(set(names) - {it.name for it in model.graph.output})
    tapped.graph.output.extend(map(helper.make_empty_tensor_value_info, new))
    return tapped


def run_alone(model, node, values):
    """One node in onnxruntime."""
    constants = [it for it in model.graph.initializer if it.name in node.input]
    variables = set(node.input) - {"", *(it.name for it in constants)}
    feed = {it: np.asarray(values[it]) for it in variables}
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feed.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(it) for it in node.output]
    graph = helper.make_graph([node], "one", inputs, outputs, constants)
    alone = helper.make_model(graph, opset_imports=model.opset_import, ir_version=10)
    return session(alone).run(None, feed)


def run_layers(model, feed, given, run_node):
    """Every tensor of the original, where each node reads the `given` tensors, not its own."""
    values = {it.name: onnx.numpy_helper.to_array(it) for it in model.graph.initializer} | feed
    own = {}
    for node in model.graph.node:
        for name, result in zip(node.output, run_node(model, node, values), strict=True):
            own[name], values[name] = result, given.get(name, result)
    return values | own


def check_layers(model, folder, feed, *options, run_node=run_alone, step=None, rare=0.0):
    """Asserts that on the export's own inputs to a site, the original is within the site's error.

    Feeding each layer from the export keeps errors from compounding. The original's float sums
    are inexact, so a share `rare` of a site's results may be one step further off. `step` gives
    the size of a step in a tensor that is not the integer itself.
    """
    compiled, exported = export(model, folder, *options)
    own_names = {name for node in model.graph.node for name in node.output}
    errors = {name: it for name, it in site_errors(compiled.summary).items() if name in own_names}
    tapped, probed = export(with_outputs(model, errors), folder, *options)
    assert site_errors(tapped.summary) == site_errors(compiled.summary)
    given = outputs_of(probed, [feed])[0]
    assert_same([given], outputs_of(exported, [feed]))
    own = run_layers(model, feed, {it: given[it] for it in errors}, run_node)
    for name, error in errors.items():
        assert own[name].shape == given[name].shape, name
        gaps = np.rint(
            abs(own[name].astype(float) - given[name]) / (step(name, own) if step else 1)
        )
        assert gaps.max() <= error + 1, f"{name} is off by {gaps.max()}, not {error}"
        assert (gaps > error).sum() <= np.ceil(rare * gaps.size), f"{name} is off too often"
    return compiled, {it.name: (given[it.name], own[it.name]) for it in model.graph.output}


PRODUCTS = {"Conv", "Gemm", "MatMul", "QLinearConv", "QLinearMatMul"}


def uncovered_layers(model, summary):
    """The products whose result can reach another product without passing through a site."""
    sites, behind, found = site_errors(summary), {}, set()
    tabled = {*sites, *(it.removesuffix("/in1") for it in sites)}
    for node in model.graph.node:
        waiting = set().union(*(behind.get(it, ()) for it in node.input if node.op_type != "Shape"))
        if node.op_type in PRODUCTS:
            found |= waiting
            waiting = {node.output[0]}
        behind |= {it: waiting for it in node.output if it not in tabled}
    return found


def random_feed(model, lo, hi, symbolic=1):
    constants, rng, feed = {it.name for it in model.graph.initializer}, np.random.default_rng(0), {}
    for info in (it for it in model.graph.input if it.name not in constants):
        tensor = info.type.tensor_type
        shape = [it.dim_value if it.dim_value > 0 else symbolic for it in tensor.shape.dim]
        draw = rng.uniform if isinstance(lo, float) else rng.integers
        feed[info.name] = draw(lo, hi, shape).astype(
            helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        )
    return feed
