"""A Concrete graph as an ONNX model of whole numbers, which the program reads at scale 0.

Each tensor has its node's name. The model computes what the graph does in the clear: nothing wraps.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from concrete import fhe
from onnx import TensorProto, helper

from ..artifact import Array
from .affine import affine_form
from .nodes import EXTREMES, Kind, Nodes, Rounding, Span, op_of, options_of
from .tables import Function, Steps, call_stacked, tabulate
from .trees import leaf_bounds

# Fixed point would take a constant below minus this for an attention mask.
LARGEST_CONSTANT = (1 << 29) - 1

ELEMENTWISE = {"add": "Add", "multiply": "Mul", "negative": "Neg", "subtract": "Sub"}
ELEMENTWISE |= {"maximum": "Max", "minimum": "Min"}
COMPARISONS = {"equal", "greater", "greater_equal", "less", "less_equal", "not_equal"}
REDUCTIONS = {"sum": "Sum", "amax": "Max", "max": "Max", "amin": "Min", "min": "Min"}

# Gives the range on which the tables that read a named tensor must be right. Its node
# supplies the first guess.
Domains = Callable[[str, fhe.Node], Span]


class Translation:
    def __init__(self, nodes: Nodes, domains: Domains, cache: dict[Any, Steps]) -> None:
        self._nodes, self._domains, self._cache = nodes, domains, cache
        self._graph = onnx.GraphProto(name="circuit")
        self.noises: list[str] = []  # inputs from -1 to 1, which approximate roundings add
        self.tensors: list[str] = []  # those whose ranges are wanted
        for node in nodes.ordered:
            if nodes.kinds[node] is Kind.ROUNDING:
                self._rounding(node)
            elif node not in nodes.constants:
                self._name(nodes.names[node], self._value(node))

    def model(self) -> onnx.ModelProto:
        self._graph.output.extend(map(helper.make_empty_tensor_value_info, self.tensors))
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("tluforge", 1)]
        return helper.make_model(self._graph, opset_imports=opsets)

    def _op(self, op: str, *inputs: Any, **attributes: Any) -> str:
        names = [it if isinstance(it, str) else self._constant(it, np.float64) for it in inputs]
        output = f"t{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(op, names, [output], output, **attributes))
        return output

    def _constant(self, value: Any, dtype: type = np.int64) -> str:
        name = f"c{len(self._graph.initializer)}"
        self._graph.initializer.append(onnx.numpy_helper.from_array(np.array(value, dtype), name))
        return name

    def _name(self, name: str, tensor: str) -> None:
        if not self._graph.node or self._graph.node[-1].output[0] != tensor:
            self._op("Identity", tensor)
        self._graph.node[-1].output[0] = self._graph.node[-1].name = name
        self.tensors.append(name)

    def _input(self, name: str, shape: Sequence[int]) -> str:
        self._graph.input.append(helper.make_tensor_value_info(name, TensorProto.INT64, shape))
        return self._op("Cast", name, to=TensorProto.DOUBLE)

    def _reshape(self, x: Any, shape: Sequence[int]) -> str:
        return self._op("Reshape", x, self._constant(shape))

    def _check_constants(self, node: fhe.Node, operands: list[Any]) -> None:
        for it in operands:
            if not isinstance(it, str) and np.abs(np.asarray(it, float)).max() > LARGEST_CONSTANT:
                raise self._nodes.unknown(node, "it has a constant of more than 29 bits")

    def _operands(self, node: fhe.Node) -> list[Any]:
        constants, names = self._nodes.constants, self._nodes.names
        operands = [constants.get(it, names[it]) for it in self._nodes.preds(node)]
        self._check_constants(node, operands)
        return operands

    def _value(self, node: fhe.Node) -> str:
        op, kind = op_of(node), self._nodes.kinds[node]
        if kind is Kind.INPUT:
            return self._input(
                f"argument{self._nodes.graph.input_indices[node]}", node.output.shape
            )
        if kind in (Kind.TABLE, Kind.BITWISE):
            return self._lookup(node)
        if kind is Kind.MOVE:
            return self._move(node)
        if kind is Kind.JOIN and op not in {*ELEMENTWISE, *EXTREMES}:
            return self._comparison(node) if op in COMPARISONS else self._packed(node)
        if op in REDUCTIONS:
            return self._reduction(node)
        if op.startswith(("conv", "maxpool")):
            return self._window(node)
        if op in ("dot", "matmul", "multiply"):
            return self._product(node)
        if kind is Kind.LINEAR and (form := affine_form(self._nodes, node)):
            return self._affine(node, *form)
        return self._op(ELEMENTWISE[op], *self._operands(node))

    def _affine(self, node: fhe.Node, x: fhe.Node, matrix: Array, offset: Array) -> str:
        self._check_constants(node, [matrix, offset])
        product = self._op("MatMul", self._reshape(self._nodes.names[x], [1, -1]), matrix)
        return self._reshape(self._op("Add", product, offset), node.output.shape)

    def _move(self, node: fhe.Node) -> str:
        """The node itself shows where each element goes, when it is given their numbers."""
        operands, numbers, count = self._operands(node), [], 0
        for it in self._nodes.preds(node):
            numbers.append(np.arange(count, count + it.output.size).reshape(it.output.shape)[()])
            count += it.output.size
        origins = np.ravel(node(*numbers))
        if len(operands) == 1 and np.array_equal(origins, np.arange(count)):
            return self._reshape(operands[0], node.output.shape)
        flat = self._op("Concat", *[self._reshape(it, [-1]) for it in operands], axis=0)
        return self._reshape(self._op("Gather", flat, self._constant(origins)), node.output.shape)

    def _reduction(self, node: fhe.Node) -> str:
        (x,), options = self._nodes.preds(node), options_of(node)
        if extra := options.keys() - {"axis", "keepdims"}:
            raise self._nodes.unknown(node, f"its option {min(extra)} is not known")
        axes = range(x.output.ndim) if options.get("axis") is None else np.ravel(options["axis"])
        return self._op(
            "Reduce" + REDUCTIONS[op_of(node)],
            self._nodes.names[x],
            self._constant(list(axes)),
            keepdims=int(options.get("keepdims", False)),
            noop_with_empty_axes=1,
        )

    def _window(self, node: fhe.Node) -> str:
        options = {key: np.asarray(it, int).tolist() for key, it in options_of(node).items()}
        is_pool = op_of(node) == "maxpool2d"
        if is_pool and (any(options["pads"]) or options["ceil_mode"]):
            raise self._nodes.unknown(node, "Concrete ignores a pool's pads and its ceil_mode")
        return self._op("MaxPool" if is_pool else "Conv", *self._operands(node), **options)

    def _product(self, node: fhe.Node) -> str:
        a, b = self._operands(node)
        ranks = [it.output.ndim for it in self._nodes.preds(node)]
        is_pointwise = op_of(node) == "multiply" or not all(ranks)
        if op_of(node) == "dot" and not is_pointwise and max(ranks) > 2:
            raise self._nodes.unknown(node, "it has an operand of more than two axes")
        if self._nodes.kinds[node] is Kind.PRODUCT:
            self._pairs(node, *((a, b) if is_pointwise else self._facing(node, a, b)))
        y = self._op("Mul" if is_pointwise else "MatMul", a, b)
        if ends := leaf_bounds(self._nodes, node):
            return self._op("Min", self._op("Max", y, ends[0]), ends[1])
        return y

    def _facing(self, node: fhe.Node, a: Any, b: Any) -> tuple[Any, Any]:
        """A matrix product's operands, shaped so that each term's factors broadcast together."""
        left, right = (it.output.shape for it in self._nodes.preds(node))
        right = right if len(right) > 1 else (*right, 1)
        return self._reshape(a, (*left, 1)), self._reshape(b, (*right[:-2], 1, *right[-2:]))

    def _pairs(self, node: fhe.Node, a: Any, b: Any) -> None:
        """Concrete multiplies by looking up the squares of a sum and of a difference."""
        for op, part in (("Add", "sum"), ("Sub", "difference")):
            self._name(f"{self._nodes.names[node]}/{part}", self._op(op, a, b))

    def _comparison(self, node: fhe.Node) -> str:
        signs = getattr(np, op_of(node))([-1, 0, 1], 0)
        return self._steps(self._op("Sub", *self._operands(node)), Steps(np.arange(-1, 2), signs))

    def _steps(self, x: str, steps: Steps) -> str:
        pairs = zip(steps.starts[1:], steps.values[1:], strict=True)
        constants = [steps.values[0], *(it for pair in pairs for it in pair)]
        return self._op("Steps", x, *constants, domain="tluforge")

    def _table(self, node: fhe.Node, function: Function, inputs: Span, *key: Any) -> Steps:
        if (key := (node, inputs, *key)) not in self._cache:
            self._cache[key] = tabulate(self._nodes, node, function, inputs)
        return self._cache[key]

    def _rounded(self, node: fhe.Node, operand: fhe.Node, function: Function) -> str:
        """A function of a rounding's result is one of its input, with wider steps."""
        rounding, source = self._nodes.rounding(operand), self._nodes.unrounded(operand)
        name = (
            self._nodes.names[operand] + "/noisy" if rounding.slack else self._nodes.names[source]
        )
        indices = Rounding(*rounding[:2]).indices(self._domains(name, source))
        steps = self._table(node, lambda it: function(it * rounding.step), indices)
        y = self._steps(name, Steps(steps.starts * rounding.step - rounding.half, steps.values))
        if operand.output.shape == node.output.shape:
            return y
        return self._op("Expand", y, self._constant(node.output.shape))

    def _rounding(self, node: fhe.Node) -> None:
        name, rounding = self._nodes.names[node], self._nodes.rounding(node)
        if rounding.slack:
            self.noises.append(name + "/noise")
            noise = self._op("Mul", self._input(self.noises[-1], node.output.shape), rounding.slack)
            self._name(name + "/noisy", self._op("Add", *self._operands(node), noise))
        readers = [self._nodes.kinds[it] for it in self._nodes.graph.graph.successors(node)]
        if set(readers) - {Kind.TABLE, Kind.BITWISE}:
            self._name(name, self._rounded(node, node, lambda it: it))

    def _call(self, node: fhe.Node, *variables: Array) -> Array:
        given = iter(variables)
        constants = self._nodes.constants
        operands = [
            constants[it] if it in constants else next(given) for it in self._nodes.preds(node)
        ]
        return call_stacked(node, *operands)

    def _lookup(self, node: fhe.Node) -> str:
        (operand,) = self._nodes.variables(node)
        return self._rounded(node, operand, lambda it: self._call(node, it))

    def _packed(self, node: fhe.Node) -> str:
        """A function of several integers is one of the number whose digits they are."""
        names = [self._nodes.names[it] for it in self._nodes.variables(node)]
        spans = list(map(self._domains, names, self._nodes.variables(node)))
        sizes = [it.hi - it.lo + 1 for it in spans]
        index = self._constant(np.zeros(node.output.shape), np.float64)
        for name, span, size in zip(names, spans, sizes, strict=True):
            index = self._op("Add", self._op("Mul", index, size), self._op("Sub", name, span.lo))

        def function(numbers: Array) -> Array:
            digits = np.unravel_index(numbers, sizes)
            return self._call(node, *(it + span.lo for it, span in zip(digits, spans, strict=True)))

        return self._steps(
            index, self._table(node, function, Span(0, math.prod(sizes) - 1), *spans)
        )
