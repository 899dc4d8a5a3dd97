"""Where a compiled circuit needs a value to fit.

Concrete's sums are modular, so one may leave its type and come back. A value must fit only where it
enters a table, with or without a rounding first, and where it is decrypted.
"""

from collections.abc import Iterator
from typing import NamedTuple

from concrete import fhe

from .nodes import Kind, Nodes, Span, op_of, options_of, own_type, shared_type


class Limit(NamedTuple):
    tensor: str
    span: Span  # in which it must lie
    reader: str  # the node that needs that, or "the output"


def _rounded_type(nodes: Nodes, node: fhe.Node) -> Span:
    """A table after a rounding spans the type of that rounding's input, whatever its own may be."""
    facts, (x,) = node.properties, nodes.preds(node)
    bits = facts["original_input_bit_width"] + facts["overflow_detected"]
    is_shifted = x.output.dtype.bit_width != facts["original_input_bit_width"]
    if facts["overflow_detected"] and not is_shifted and options_of(node)["lsbs_to_remove"]:
        reason = "Concrete rounds wrongly where overflow protection finds the result narrower"
        raise nodes.unknown(node, reason)
    return Span.of_type(bits, node.output.dtype.is_signed)


def _table_type(nodes: Nodes, node: fhe.Node) -> Span:
    if op_of(node) == "round_bit_pattern":
        return _rounded_type(nodes, node)
    if "offset_before_tlu" in node.properties:
        least = -int(node.properties["offset_before_tlu"])
        return Span(least, least + (1 << node.properties["offset_bit_width"]) - 1)
    return own_type(node)


def _limit(nodes: Nodes, node: fhe.Node, span: Span, reader: str) -> Limit:
    """A limit on a rounding's result is stated as one on its input."""
    return Limit(nodes.names[nodes.unrounded(node)], nodes.rounding(node).inputs(span), reader)


def _of_product(nodes: Nodes, node: fhe.Node) -> Iterator[Limit]:
    name, operands = nodes.names[node], nodes.preds(node)
    bits = operands[0].output.dtype.bit_width
    is_signed = any(it.output.dtype.is_signed for it in (node, *operands))
    yield Limit(f"{name}/sum", Span.of_type(bits, is_signed), name)
    yield Limit(f"{name}/difference", Span.of_type(bits, True), name)


def limits(nodes: Nodes) -> Iterator[Limit]:
    for node in nodes.ordered:
        if nodes.kinds[node] is Kind.PRODUCT:
            yield from _of_product(nodes, node)
        elif nodes.kinds[node] in (Kind.TABLE, Kind.BITWISE, Kind.JOIN):
            for it in nodes.variables(node):
                span = _table_type(nodes, it) if nodes.kinds[node] is Kind.TABLE else own_type(it)
                yield _limit(nodes, it, span, nodes.names[node])
    for it in nodes.graph.ordered_outputs():
        if it not in nodes.constants:
            yield _limit(nodes, it, shared_type(it), "the output")
