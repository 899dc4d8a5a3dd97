"""Runs a model in onnxruntime, and holds an artifact's domains and tables against what it saw."""

from dataclasses import dataclass, replace

import numpy as np
import onnx
import onnxruntime
from harness import read_sites, report
from onnx import helper, numpy_helper

LAYOUTS = {
    *("DepthToSpace", "Expand", "Flatten", "Gather", "GatherElements", "Pad", "Reshape", "Resize"),
    *("Slice", "SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"),
}
CHOOSERS = {"MaxPool": np.inf, "GlobalMaxPool": np.inf, "ReduceMax": np.inf, "ReduceMin": -np.inf}
MIXERS = {
    *("AveragePool", "Concat", "Conv", "ConvTranspose", "Gemm", "GlobalAveragePool", "MatMul"),
    *("ReduceMean", "ReduceSum", "Softmax"),
}
NOT_ELEMENTWISE = {*LAYOUTS, *CHOOSERS, *MIXERS}


def with_unsigned_weights(model):
    """The same function. On x86 without VNNI, onnxruntime's sums of uint8 times int8 saturate."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    constants = {it.name: it for it in model.graph.initializer}
    for number, node in enumerate(copy.graph.node):
        if node.op_type not in ("QLinearConv", "QLinearMatMul", "QGemm"):
            continue
        types = [getattr(constants.get(node.input[k]), "data_type", 0) for k in (2, 3, 5)]
        if types != [onnx.TensorProto.UINT8, onnx.TensorProto.INT8, onnx.TensorProto.INT8]:
            continue
        for k in 3, 5:
            raised = numpy_helper.to_array(constants[node.input[k]]).astype(int) + 128
            node.input[k] = name = f"unsigned/{number}/{k}"
            copy.graph.initializer.append(numpy_helper.from_array(raised.astype(np.uint8), name))
    return copy


def session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(with_unsigned_weights(model).SerializeToString(), options)


class Runtime:
    """A model whose every tensor is an output."""

    def __init__(self, model):
        self.model = onnx.ModelProto()
        self.model.CopyFrom(model)
        graph = self.model.graph
        self.producers = {name: node for node in graph.node for name in node.output if name}
        del graph.output[:]
        graph.output.extend(map(helper.make_empty_tensor_value_info, self.producers))
        self.session = session(self.model)
        self.constants = {it.name: numpy_helper.to_array(it) for it in graph.initializer}
        self.variables = self.dependents(it.name for it in self.session.get_inputs())

    def dependents(self, names):
        found, count = set(names), 0
        while count < len(found):
            count = len(found)
            for name, node in self.producers.items():
                if node.op_type != "Shape" and found.intersection(node.input):
                    found.add(name)
        return found

    def run(self, feeds):
        outputs = self.session.run(None, feeds)
        return {**self.constants, **feeds, **dict(zip(self.producers, outputs, strict=True))}

    def run_node(self, output, data, values):
        """The producer of `output` on other data. A Pad fills with zero."""
        node = onnx.NodeProto()
        node.CopyFrom(self.producers[output])
        if node.op_type == "Pad" and len(node.input) > 2:
            node.input[2] = ""
        rest = [numpy_helper.from_array(values[it], it) for it in set(node.input[1:]) if it]
        first = helper.make_tensor_value_info(node.input[0], onnx.TensorProto.FLOAT, None)
        result = helper.make_empty_tensor_value_info(output)
        graph = helper.make_graph([node], "one", [first], [result], rest)
        model = helper.make_model(graph, opset_imports=self.model.opset_import, ir_version=10)
        return session(model).run(None, {first.name: np.array(data, np.float32)})[0]

    def sample_feeds(self, seed=0, reach=1000.0):
        """All inputs at their lowest, at their highest, at random ends, and at random."""
        rng = np.random.default_rng(seed)
        draws = [
            lambda lo, hi, shape: np.full(shape, lo),
            lambda lo, hi, shape: np.full(shape, hi),
            lambda lo, hi, shape: rng.choice([lo, hi], shape),
            rng.uniform,
            lambda lo, hi, shape: rng.normal(0, 1, shape).clip(lo, hi),
        ]
        return [
            {it.name: draw_input(it, draw, reach) for it in self.session.get_inputs()}
            for draw in draws
        ]


def draw_input(info, draw, reach):
    dtype = np.dtype(info.type[len("tensor(") : -1].replace("float", "float32"))
    shape = [it if isinstance(it, int) and it > 0 else 1 for it in info.shape]
    lo, hi = (-reach, reach) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.asarray(draw(lo, hi, shape)).astype(dtype)


def fits(part, whole):
    return len(part) <= len(whole) and all(
        a in (1, b) for a, b in zip(part[::-1], whole[::-1], strict=False)
    )


@dataclass
class Leg:
    """For each element of a tensor, the site's inputs and cell behind it; NaN where it has none."""

    inputs: list
    cells: np.ndarray | None = None

    def map(self, function):
        cells = None if self.cells is None else function(self.cells)
        return Leg([function(it) for it in self.inputs], cells)


class Carrier:
    """Carries a site's inputs to its output tensor, through the ops that only move elements."""

    def __init__(self, runtime, values, site):
        self.runtime, self.values, self.site = runtime, values, site
        self.tensors = [it.decode() for it in site.inputs["tensor"]]

    def is_anchor(self, name, stops_at_integers):
        node = self.runtime.producers.get(name)
        if name in self.tensors or node is None or node.op_type in NOT_ELEMENTWISE:
            return True
        return stops_at_integers and node.op_type == "QuantizeLinear"

    def anchors(self, name, stops_at_integers):
        """Where the elementwise subgraph behind a tensor starts, in the order of its operands."""
        if name not in self.runtime.variables:
            return []
        if self.is_anchor(name, stops_at_integers):
            return [name]
        operands = self.runtime.producers[name].input
        found = [it for operand in operands for it in self.anchors(operand, stops_at_integers)]
        return list(dict.fromkeys(found))

    def legs(self, name, is_output=False):
        """One leg for each operand of the Concats behind a tensor."""
        behind = [self.legs_of_anchor(it) for it in self.anchors(name, not is_output)]
        joined = Leg([x for legs in behind for x in legs[0].inputs])
        shape = self.values[name].shape
        legs = behind[0] if len(behind) == 1 else [joined]
        return [leg.map(lambda x: np.broadcast_to(x, shape)) for leg in legs]

    def placed(self, leg):
        """The cells apply as soon as all the inputs have met and have room for them."""
        if leg.cells is not None or len(leg.inputs) != len(self.tensors):
            return leg
        if not fits(self.site.cell_shape, leg.inputs[0].shape):
            return leg
        numbers = np.arange(len(self.site.cells), dtype=float).reshape(self.site.cell_shape)
        return replace(leg, cells=np.broadcast_to(numbers, leg.inputs[0].shape))

    def legs_of_anchor(self, name):
        node = self.runtime.producers.get(name)
        op = node and node.op_type
        if name in self.tensors:
            return [Leg([self.values[name].astype(float)])]
        if op == "Concat" and self.values[name].dtype.kind == "f":
            return [leg for k in range(len(node.input)) for leg in self.concatenated(node, k)]
        if op in LAYOUTS:
            move = self.mover(name)
            return [self.placed(leg).map(move) for leg in self.legs(node.input[0])]
        if op in CHOOSERS:
            leg = self.legs(node.input[0])[0]
            return [Leg([self.pooled(name, x) for x in leg.inputs])]
        return [Leg([])]

    def mover(self, name):
        shape = self.values[self.runtime.producers[name].input[0]].shape
        places = np.arange(1, 1 + np.prod(shape)).reshape(shape)
        origins = self.runtime.run_node(name, places, self.values).astype(int)
        return lambda x: np.append(np.nan, x)[origins]

    def pooled(self, name, x):
        winner = CHOOSERS[self.runtime.producers[name].op_type]
        chosen = self.runtime.run_node(name, np.where(np.isnan(x), winner, x), self.values)
        return np.where(np.isinf(chosen), np.nan, chosen.astype(float))

    def concatenated(self, node, k):
        blanks = [np.full(self.values[it].shape, np.nan) for it in node.input]
        axis = helper.get_node_attr_value(node, "axis")

        def among_blanks(x):
            return np.concatenate([*blanks[:k], x, *blanks[k + 1 :]], axis)

        return [self.placed(leg).map(among_blanks) for leg in self.legs(node.input[k])]

    def samples(self):
        """The cells, the inputs' values, the outputs and which are near a tie, as flat arrays."""
        output, _, number = self.site.name.partition("#")
        leg = self.placed(self.legs(output, is_output=True)[int(number or 0)])
        assert leg.cells is not None, f"the cells of {self.site.name} line up with no tensor"
        own = ~np.isnan(sum(leg.inputs))
        inputs, ties = [x[own] for x in leg.inputs], self.near_ties(output)[own]
        return leg.cells[own].astype(int), inputs, self.values[output][own], ties

    def near_ties(self, output):
        node = self.runtime.producers[output]
        if node.op_type != "QuantizeLinear" or self.values[node.input[1]].size > 1:
            return np.zeros(self.values[output].shape, bool)
        steps = self.values[node.input[0]].astype(float) / self.values[node.input[1]].item()
        return np.abs(np.abs(np.modf(steps)[0]) - 0.5) < 1e-3


def integers_in_domain(site, k, cells, tensor):
    """Recovers x from a tensor's values, and asserts that it lies in its cell's domain."""
    lo, hi, scale, offset = (site.cells[it][cells, k] for it in ("lo", "hi", "scale", "offset"))
    x = np.rint((tensor - offset) / scale)
    slack = np.maximum(-lo, hi) >> 20  # a float32 sum cannot hold the low bits of a wide integer
    outside = ~((lo - slack <= x) & (x <= hi + slack))
    assert not outside.any(), (
        f"{site.name}: {x[outside][0]} is outside [{lo[outside][0]}, {hi[outside][0]}]"
    )
    return x.clip(lo, hi).astype(np.int64)


def check_whole_tensors(site, values):
    """Elements that a Slice or a pool drops on their way must lie in the domain too."""
    numbers = np.arange(len(site.cells)).reshape(site.cell_shape)
    for k, name in enumerate(site.inputs["tensor"]):
        tensor = values[name.decode()]
        if numbers.size == 1 or (len(site.inputs) == 1 and fits(numbers.shape, tensor.shape)):
            integers_in_domain(site, k, np.broadcast_to(numbers, tensor.shape), tensor)


def differences(runtime, values, site):
    """How far the table is from onnxruntime, and whether near a tie, for each output element."""
    check_whole_tensors(site, values)
    cells, tensors, outputs, ties = Carrier(runtime, values, site).samples()
    xs = [integers_in_domain(site, k, cells, tensor) for k, tensor in enumerate(tensors)]
    return np.abs(site.look_up_in(cells, *xs) - outputs.astype(np.int64)), ties


def check_artifact(model, artifact, summary, feeds=None, rare=0.0):
    """Asserts that every site's inputs are in its domains, and its outputs are its table's.

    onnxruntime's float sums are inexact, so it may land one step from the reference function.
    Unless `rare` is 0, that is allowed near a tie of the last quantizer, and at that share of the
    other outputs. The sites of a subnet are left out, since the model lacks their inputs.
    """
    rows = [it for it in summary["sites"] if not it.get("subnet")]
    runtime, sites = Runtime(model), read_sites(artifact)
    sites = {it["name"]: sites[it["name"]] for it in rows}
    found = {name: [] for name in sites}
    for feed in feeds or runtime.sample_feeds():
        values = runtime.run(feed)
        for name, site in sites.items():
            found[name].append(differences(runtime, values, site))
    for row in rows:
        gaps, ties = map(np.concatenate, zip(*found[row["name"]], strict=True))
        excess = gaps - row["max_error"]
        assert excess.size, f"nothing of {row['name']} was compared"
        assert excess.max() <= 1, f"{row['name']} is off by {excess.max()}"
        is_off = (excess > 0) & ~(ties & (rare > 0))
        assert is_off.mean() <= rare, f"{row['name']} is off at {is_off.sum()} places"


@dataclass
class Compiled:
    model: onnx.ModelProto
    artifact: object
    summary: dict
    sites: dict

    def check(self, feeds=None, rare=0.0):
        check_artifact(self.model, self.artifact, self.summary, feeds, rare)
        return self

    def row(self, name):
        return next(it for it in self.summary["sites"] if it["name"] == name)

    def tensors(self):
        """For each site in order, its name and those of its inputs."""
        rows = self.summary["sites"]
        return [(row["name"], *(it["tensor"] for it in row["inputs"])) for row in rows]

    def nodes(self, listing):
        return [it["node"] for it in self.summary[listing]]

    def domain(self, name, k=0):
        return self.sites[name].per_cell("lo", k), self.sites[name].per_cell("hi", k)


def compile_model(model, folder, *options, status=0):
    path, artifact = folder / "model.onnx", folder / "model.h5"
    onnx.save(model, path)
    if not {"--fail-on-skipped", "--allow-skipped"} & set(map(str, options)):
        options += ("--allow-skipped",)  # many tests are of what is skipped, and each says what
    summary = report(
        "compile", path, "-o", artifact, *options, status=status, env={"OMP_NUM_THREADS": "1"}
    )
    return Compiled(model, artifact, summary, read_sites(artifact))
