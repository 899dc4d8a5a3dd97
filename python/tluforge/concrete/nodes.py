"""What each node of a Concrete graph is, and the integers that its type holds."""

from enum import Enum, auto
from typing import Any, NamedTuple

from concrete import fhe
from concrete.fhe.mlir.converter import Converter
from concrete.fhe.representation import Operation

from ..errors import BadInput


class Unknown(BadInput):
    """The graph has a node of which nothing can be proved. The message names it."""


class Span(NamedTuple):
    """The integers from `lo` to `hi`."""

    lo: int
    hi: int

    @staticmethod
    def of_type(bits: int, is_signed: bool) -> "Span":
        least = -(1 << bits - 1) if is_signed else 0
        return Span(least, least + (1 << bits) - 1)

    @property
    def bits(self) -> int:
        if self.lo >= 0:
            return max(self.hi.bit_length(), 1)
        return 1 + max((~self.lo).bit_length(), max(self.hi, 0).bit_length())

    @property
    def width(self) -> str:
        return f"{'i' if self.lo < 0 else 'u'}{self.bits}"

    def covers(self, other: "Span") -> bool:
        return self.lo <= other.lo and other.hi <= self.hi

    def hull(self, other: "Span") -> "Span":
        return Span(min(self.lo, other.lo), max(self.hi, other.hi))

    def __str__(self) -> str:
        return f"{self.lo}..{self.hi}"


class Kind(Enum):
    INPUT = auto()
    CONSTANT = auto()
    MOVE = auto()  # only moves or repeats elements
    LINEAR = auto()
    PRODUCT = auto()  # of two encrypted tensors
    ROUNDING = auto()
    TABLE = auto()  # a lookup on one operand
    BITWISE = auto()  # a function of one operand, which Concrete does not compute by one table
    JOIN = auto()  # compares or packs encrypted integers, in tables sized by their types


MOVES = {
    *("array", "assign_static", "broadcast_to", "concatenate", "copy", "expand_dims"),
    *("index_static", "reshape", "squeeze", "transpose"),
}
PRODUCTS = {"dot", "matmul", "multiply"}
LINEAR = {"add", "conv1d", "conv2d", "conv3d", "negative", "subtract", "sum", *PRODUCTS}
ROUNDINGS = {"round_bit_pattern", "truncate_bit_pattern"}
BITWISE = {"extract_bit_pattern", "identity", "relu"}
EXTREMES = {"amax", "amin", "max", "maxpool2d", "min"}
PAIRWISE = {
    *("bitwise_and", "bitwise_or", "bitwise_xor", "equal", "greater", "greater_equal"),
    *("less", "less_equal", "maximum", "minimum", "not_equal"),
}
SHIFTS = {"left_shift", "right_shift"}


def op_of(node: fhe.Node) -> str:
    return str(node.properties["name"] if node.operation == Operation.Generic else "")


def options_of(node: fhe.Node) -> dict[str, Any]:
    return dict(node.properties["kwargs"])


def own_type(node: fhe.Node) -> Span:
    """The type that its own bounds gave it. It may share a wider one with its sums."""
    bits = node.properties.get("original_bit_width", node.output.dtype.bit_width)
    return Span.of_type(bits, node.output.dtype.is_signed)


def shared_type(node: fhe.Node) -> Span:
    return Span.of_type(node.output.dtype.bit_width, node.output.dtype.is_signed)


def sampled(node: fhe.Node) -> Span:
    return own_type(node) if node.bounds is None else Span(*map(int, node.bounds))


class Rounding(NamedTuple):
    """The result is `index * step`, where `index = (x + half) // step`."""

    step: int = 1
    half: int = 0
    slack: int = 0  # an approximate rounding may be that of any x so near

    def indices(self, xs: Span) -> Span:
        ends = xs.lo - self.slack, xs.hi + self.slack
        return Span(*((it + self.half) // self.step for it in ends))

    def results(self, xs: Span) -> Span:
        return Span(*(it * self.step for it in self.indices(xs)))

    def inputs(self, results: Span) -> Span:
        """All the x whose result must lie there."""
        first, last = -(-results.lo // self.step), results.hi // self.step
        lo, hi = first * self.step - self.half, (last + 1) * self.step - self.half - 1
        return Span(lo + self.slack, hi - self.slack)


class Nodes:
    """A graph's nodes in order, under the names that Concrete prints."""

    def __init__(self, graph: fhe.Graph, exactness: fhe.Exactness) -> None:
        self.graph, self._exactness = graph, exactness
        self.ordered: list[fhe.Node] = graph.query_nodes(ordered=True)
        self.names = {node: f"%{number}" for number, node in enumerate(self.ordered)}
        self.kinds: dict[fhe.Node, Kind] = {}
        self.constants: dict[fhe.Node, Any] = {}
        for node in self.ordered:
            self.kinds[node] = self._kind(node)
            if self.kinds[node] is Kind.CONSTANT:
                self.constants[node] = node(*(self.constants[it].copy() for it in self.preds(node)))

    def preds(self, node: fhe.Node) -> list[fhe.Node]:
        return list(self.graph.ordered_preds_of(node))

    def variables(self, node: fhe.Node) -> list[fhe.Node]:
        return [it for it in self.preds(node) if it not in self.constants]

    def of_kind(self, *kinds: Kind) -> list[fhe.Node]:
        return [it for it in self.ordered if self.kinds[it] in kinds]

    def multiplies(self, node: fhe.Node) -> bool:
        """Whether it is a product of two variables, encrypted or not."""
        is_product = op_of(node) in PRODUCTS or op_of(node).startswith("conv")
        return is_product and len(self.variables(node)) > 1

    def unknown(self, node: fhe.Node, reason: str) -> Unknown:
        return Unknown(f"{self.names[node]} ({op_of(node)}): {reason}")

    def rounding(self, node: fhe.Node) -> Rounding:
        """What the node does to its operand, if it is a rounding."""
        if self.kinds[node] is not Kind.ROUNDING:
            return Rounding()
        step = 1 << options_of(node)["lsbs_to_remove"]
        if op_of(node) == "truncate_bit_pattern":
            return Rounding(step)
        exactness = options_of(node)["exactness"] or self._exactness
        return Rounding(step, step // 2, step // 2 * (exactness is fhe.Exactness.APPROXIMATE))

    def unrounded(self, node: fhe.Node) -> fhe.Node:
        return self.preds(node)[0] if self.kinds[node] is Kind.ROUNDING else node

    def _kind(self, node: fhe.Node) -> Kind:
        if not isinstance(node.output.dtype, fhe.dtypes.Integer):
            raise self.unknown(node, "it is no integer")
        if node.operation == Operation.Input:
            return Kind.INPUT
        if not self.variables(node):
            return Kind.CONSTANT
        kind = self._kind_of_op(node)
        is_rounded = any(op_of(it) == "round_bit_pattern" for it in self.preds(node))
        # Concrete gives such a node the rounding's index, in place of its result.
        if is_rounded and node.converted_to_table_lookup and kind is not Kind.TABLE:
            raise self.unknown(node, "Concrete computes it wrongly just after a rounding")
        return kind

    def _kind_of_op(self, node: fhe.Node) -> Kind:
        op, secrets = op_of(node), sum(it.output.is_encrypted for it in self.preds(node))
        if op in PRODUCTS and secrets > 1:
            return Kind.PRODUCT
        if node.properties["attributes"].get("is_multivariate") or op in PAIRWISE and secrets > 1:
            return Kind.JOIN
        sets = MOVES, LINEAR, ROUNDINGS, BITWISE, EXTREMES
        kinds = Kind.MOVE, Kind.LINEAR, Kind.ROUNDING, Kind.BITWISE, Kind.JOIN
        for names, kind in zip(sets, kinds, strict=True):
            if op in names:
                return kind
        # Concrete makes a table of whatever its converter has no method for.
        is_table = op in {"tlu", *PAIRWISE, *SHIFTS} or not hasattr(Converter, op)
        if is_table and secrets == len(self.variables(node)) == 1:
            return Kind.TABLE
        raise self.unknown(node, "this op is not known")
