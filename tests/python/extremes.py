"""Builds, for each accumulator of a QDQ model, the inputs that reach the ends of each cell's
domain, and runs them in onnxruntime.

A domain allows all that the sites before it declare, so the model is cut after each of those.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from runtime import Runtime, session

PRODUCTS = {"Conv", "Gemm", "MatMul"}
TOTALS = {"Add", "AveragePool", "GlobalAveragePool", "ReduceMean", "ReduceSum"}


def filled(like, pair):
    return [np.broadcast_to(it, like.shape).astype(like.dtype) for it in pair]


def whole_type(like):
    return filled(like, (np.iinfo(like.dtype).min, np.iinfo(like.dtype).max))


def declared_ends(runtime, sites, values):
    """The least and greatest tensor of each quantizer that does not just pass an integer on."""
    ends = {
        it.name: whole_type(values[it.name])
        for it in runtime.session.get_inputs()
        if values[it.name].dtype.kind in "iu"
    }
    for name, node in runtime.producers.items():
        if node.op_type != "QuantizeLinear" or name not in runtime.variables:
            continue
        like, site = values[name], sites.get(name)
        if site and site.inputs[0]["cells_of"] == site.inputs[0]["tensor"]:
            ends[name] = filled(like, (site.per_cell("output_lo"), site.per_cell("output_hi")))
        elif site or any(it.startswith(f"{name}#") for it in sites):
            raise NotImplementedError(f"the cells of {name} do not line up with it")
        elif not follows_quantizer(runtime, node.input[0]):
            ends[name] = whole_type(like)
    return ends


def follows_quantizer(runtime, name):
    while (node := runtime.producers.get(name)) and node.op_type != "DequantizeLinear":
        name = None if node.op_type == "Softmax" or not node.input else node.input[0]
    return node is not None


def run_cut(model, feeds):
    """Every tensor, with those in `feeds` made inputs. What is left between them only rises."""
    cut = onnx.ModelProto()
    cut.CopyFrom(model)
    del cut.graph.node[:], cut.graph.input[:], cut.graph.value_info[:]
    cut.graph.node.extend(it for it in model.graph.node if it.output[0] not in feeds)
    for name, value in feeds.items():
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        cut.graph.input.append(helper.make_tensor_value_info(name, element, value.shape))
    return Runtime(cut).run(feeds)


def integers(runtime, values, name):
    """What a DequantizeLinear multiplies by its scale."""
    node = runtime.producers[name]
    ones = {**values, node.input[1]: np.ones_like(values[node.input[1]])}
    return run_alone(runtime, node, [ones[it] for it in node.input])


def run_alone(runtime, node, operands):
    names = [f"operand{k}" for k in range(len(operands))]
    alone = helper.make_node(node.op_type, names, ["result"], domain=node.domain)
    alone.attribute.extend(node.attribute)
    constants = [
        numpy_helper.from_array(np.asarray(it), name)
        for it, name in zip(operands, names, strict=True)
    ]
    graph = helper.make_graph(
        [alone], "one", [], [helper.make_empty_tensor_value_info("result")], constants
    )
    model = helper.make_model(graph, opset_imports=runtime.model.opset_import, ir_version=10)
    return session(model).run(None, {})[0]


def run_exactly(runtime, node, x, weights):
    """A hexadecimal digit of x at a time, so that no float32 sum passes 2^24."""
    size = np.abs(x).astype(np.int64)
    digits = [(np.sign(x) * (size >> 4 * k & 15)).astype(np.float32) for k in range(4)]
    parts = [run_alone(runtime, node, [it, weights]).astype(np.int64) for it in digits]
    return sum(part << 4 * k for k, part in enumerate(parts))


def attributes(node):
    return {it.name: helper.get_attribute_value(it) for it in node.attribute}


def reach_conv(runtime, node, lo, hi, weights):
    """Image c of the batch is one window, made for channel c. Padding lets any term be zero."""
    given = attributes(node)
    is_padded = any(given.get("pads", [])) or given.get("auto_pad", b"").startswith(b"SAME")
    axes, groups = (0, *range(2, lo.ndim)), given.get("group", 1)
    lo, hi = lo.min(axes, keepdims=True), hi.max(axes, keepdims=True)
    lo, hi = (np.minimum(lo, 0), np.maximum(hi, 0)) if is_padded else (lo, hi)
    signs = np.tile(weights, [1, groups] + [1] * (lo.ndim - 2))
    window = helper.make_node("Conv", [], [], group=groups)
    return [
        run_exactly(runtime, window, np.where(signs > 0, a, b), weights).diagonal().ravel()
        for a, b in ((lo, hi), (hi, lo))
    ]


def reach_matrix(runtime, node, lo, hi, weights):
    """Row c of the batch is made for column c."""
    signs = weights if attributes(node).get("transB") else weights.T
    lo, hi = lo.reshape(-1, lo.shape[-1]).min(0), hi.reshape(-1, hi.shape[-1]).max(0)
    return [
        run_exactly(runtime, node, np.where(signs > 0, a, b), weights).diagonal()
        for a, b in ((lo, hi), (hi, lo))
    ]


def reach_product(runtime, node, lows, highs, has_bias):
    lo, hi = (integers(runtime, it, node.input[0]) for it in (lows, highs))
    bias = lows[runtime.producers[node.input[2]].input[0]] if has_bias else 0
    reach = reach_conv if node.op_type == "Conv" else reach_matrix
    return [
        it + bias for it in reach(runtime, node, lo, hi, integers(runtime, lows, node.input[1]))
    ]


def confirm_ends(model, sites):
    """Asserts that each end is reached exactly, and returns how many accumulators there are."""
    runtime = Runtime(model)
    feeds = runtime.sample_feeds()[0]
    ends = declared_ends(runtime, sites, runtime.run(feeds))
    lows, highs = (
        run_cut(model, feeds | {name: it[k] for name, it in ends.items()}) for k in (0, 1)
    )
    seen = set()
    for site in sites.values():
        for k, source in enumerate(site.inputs):
            node = runtime.producers.get(name := source["tensor"].decode())
            if not node or node.op_type not in PRODUCTS | TOTALS:
                continue
            if node.op_type in PRODUCTS:
                reached = reach_product(runtime, node, lows, highs, source["bias"] == 1)
                domain = site.cells["lo"][:, k], site.cells["hi"][:, k]
            else:
                scale, offset = site.per_cell("scale", k), site.per_cell("offset", k)
                reached = [np.rint((it[name] - offset) / scale) for it in (lows, highs)]
                domain = site.per_cell("lo", k), site.per_cell("hi", k)
            for end, found in zip(domain, reached, strict=True):
                assert np.all(end == found), f"{name}: {end} is not {found}"
            seen.add(name)
    return len(seen)
