"""A node's function on every input of a range, as the steps of a staircase for each element.

The values come from calling the node, as Concrete does to fill its own tables.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from concrete import fhe
from concrete.fhe.representation import Operation

from ..artifact import Array
from .nodes import Nodes, Span, op_of

MOST_INPUTS, MOST_STEPS = 1 << 24, 1 << 16
FIRST_CHUNK, CHUNK_ELEMENTS = 16, 1 << 20

# It takes and gives arrays that have one more axis in front, along which the inputs lie.
Function = Callable[[Array], Array]


@dataclass(frozen=True)
class Steps:
    """Along its first axis, each array has a step. The rest broadcasts against the node."""

    starts: Array  # the first input of each step
    values: Array


def _broadcasts(node: fhe.Node) -> bool:
    operation = node.evaluator.operation
    return (
        isinstance(operation, np.ufunc)
        and operation.signature is None
        or any(operation is it for it in (np.around, np.round, np.clip, np.where))
        or op_of(node) == "astype"
    )


def call_stacked(node: fhe.Node, *operands: Array) -> Array:
    """Each operand has a first axis of inputs, or of 1, and then as many axes as the node."""
    if op_of(node) == "subgraph":
        graph, values = node.properties["kwargs"]["subgraph"], {}
        for it in graph.query_nodes(ordered=True):
            if it.operation == Operation.Input:
                values[it] = operands[0]
            elif it.operation == Operation.Constant:
                values[it] = it()
            else:
                values[it] = call_stacked(it, *(values[x] for x in graph.ordered_preds_of(it)))
        return values[graph.output_nodes[0]]
    rank = max(map(np.ndim, operands))
    if _broadcasts(node) or rank <= len(node.output.shape):
        return np.asarray(node.evaluator(*operands))
    rows = [np.asarray(node(*it)) for it in _each_input(node, operands, rank)]
    return np.expand_dims(rows, tuple(range(1, rank - len(node.output.shape))))


def _each_input(node: fhe.Node, operands: tuple[Array, ...], rank: int) -> Iterator[list[Array]]:
    for row in range(max(len(it) for it in operands if np.ndim(it) == rank)):
        yield [
            np.array(np.broadcast_to(x[row][(0,) * (rank - 1 - len(it.shape))], it.shape))[()]
            if np.ndim(x) == rank
            else x
            for x, it in zip(operands, node.inputs, strict=True)
        ]


def _values(nodes: Nodes, node: fhe.Node, function: Function, inputs: Array) -> Array:
    shape = (len(inputs), *[1] * len(node.output.shape))
    try:
        with np.errstate(all="ignore"):
            values = function(inputs.reshape(shape)).astype(np.int64)
    except Exception as error:  # the function is the user's, and so may raise anything
        if len(inputs) > 1:
            halves = np.array_split(inputs, 2)
            return np.concatenate([_values(nodes, node, function, it) for it in halves])
        reason = f"it has no value at an input that is not ruled out: {error}"
        raise nodes.unknown(node, reason) from error
    return np.broadcast_to(values, np.broadcast_shapes(values.shape, shape))


def _compact(array: Array) -> Array:
    for axis in range(1, array.ndim):
        first = array.take([0], axis)
        array = first if (array == first).all() else array
    return array


def tabulate(nodes: Nodes, node: fhe.Node, function: Function, inputs: Span) -> Steps:
    if inputs.hi - inputs.lo >= MOST_INPUTS:
        raise nodes.unknown(node, f"its input has {inputs.bits} bits, too many to try each")
    changes, first, size, last = [], inputs.lo, FIRST_CHUNK, None
    while first <= inputs.hi:
        chunk = _values(nodes, node, function, np.arange(first, min(first + size, inputs.hi + 1)))
        shape, chunk = chunk.shape[1:], chunk.reshape(len(chunk), -1)
        before = np.concatenate([chunk[:1] - 1 if last is None else last, chunk[:-1]])
        rows, cells = np.nonzero(chunk != before)
        changes.append([cells, first + rows, chunk[rows, cells]])
        first, size, last = first + len(chunk), max(CHUNK_ELEMENTS // chunk.shape[1], 1), chunk[-1:]
    cells, starts, values = np.concatenate(changes, axis=1)
    counts, order = np.bincount(cells, minlength=math.prod(shape)), np.argsort(cells, kind="stable")
    if counts.max() > MOST_STEPS:
        raise nodes.unknown(node, f"its function has more than {MOST_STEPS} steps")
    # An element with fewer steps than the others repeats its last.
    places = np.cumsum(counts) - counts + np.minimum(np.arange(counts.max())[:, None], counts - 1)
    return Steps(*(_compact(it[order[places]].reshape(-1, *shape)) for it in (starts, values)))
