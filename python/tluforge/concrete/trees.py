"""Bounds on the sum over a decision tree's leaves.

Concrete ML multiplies a tree's comparisons by a matrix of paths, tests which row has reached its
greatest value, and multiplies those answers by the leaves' values. Intervals would let every leaf
be chosen at once. But two paths that take one comparison in opposite ways exclude each other.
"""

import numpy as np
from concrete import fhe

from ..artifact import Array
from .nodes import Kind, Nodes, op_of

LONGEST_PATH = 64


def _constant_times_column(nodes: Nodes, node: fhe.Node) -> tuple[Array, fhe.Node] | None:
    if op_of(node) != "matmul":
        return None
    left, right = nodes.preds(node)
    matrices = nodes.constants.get(left)
    if matrices is None or matrices.ndim != 3 or right.output.shape != (*matrices.shape[::2], 1):
        return None
    return matrices.astype(np.int64), right


def _keeps_order(nodes: Nodes, node: fhe.Node) -> bool:
    """Whether each of its elements is a function of the same element of one operand."""
    operands = nodes.variables(node)
    is_pointwise = nodes.kinds[node] in (Kind.TABLE, Kind.ROUNDING)
    return (
        (is_pointwise or op_of(node) in ("add", "multiply", "negative", "reshape", "subtract"))
        and len(operands) == 1
        and operands[0].output.size == node.output.size
        and not nodes.rounding(node).slack
    )


def _is_boolean(nodes: Nodes, node: fhe.Node) -> bool:
    while op_of(node) == "reshape":
        (node,) = nodes.preds(node)
    return op_of(node) in ("equal", "greater", "greater_equal", "less", "less_equal", "not_equal")


def _through(nodes: Nodes, chain: list[fhe.Node], x: Array) -> Array:
    for node in reversed(chain):
        x = node(*(nodes.constants.get(it, x) for it in nodes.preds(node)))
    return x.astype(np.int64)


def _exclude_each_other(paths: Array) -> bool:
    takes, avoids = (paths > 0).astype(np.float32), (paths < 0).astype(np.float32)
    conflicts = takes @ avoids.T
    return bool(np.all(conflicts + conflicts.T + np.eye(len(paths))))


def leaf_bounds(nodes: Nodes, node: fhe.Node) -> tuple[Array, Array] | None:
    """If the node sums leaves of which at most one is chosen, the ends of each of its elements."""
    if not (last := _constant_times_column(nodes, node)):
        return None
    (leaves, source), chain = last, []
    while _keeps_order(nodes, source):
        chain.append(source)
        (source,) = nodes.variables(source)
    if not (first := _constant_times_column(nodes, source)) or not _is_boolean(nodes, first[1]):
        return None
    paths = first[0]
    if paths.shape[:2] != leaves.shape[::2] or np.abs(paths).sum(2).max() > LONGEST_PATH:
        return None
    top, bottom = (it(paths, 0).sum(2, keepdims=True) for it in (np.maximum, np.minimum))
    matters = leaves.any(1)
    for short in range(1, (top - bottom).max() + 1):
        answers = _through(nodes, chain, np.maximum(top - short, bottom))
        if answers[matters & (top > bottom)[..., 0]].any():
            return None
    terms = leaves * _through(nodes, chain, top).transpose(0, 2, 1)
    if not all(_exclude_each_other(it[terms[tree].any(0)]) for tree, it in enumerate(paths)):
        return None
    return terms.min(2, keepdims=True, initial=0), terms.max(2, keepdims=True, initial=0)
