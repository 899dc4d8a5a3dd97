"""A sum of two linear branches from one tensor, as one matrix.

Concrete ML subtracts a weight's zero point in a branch of its own. Bounding the branches apart
would let the same element be at its top in one and at its bottom in the other.
"""

import numpy as np
from concrete import fhe

from ..artifact import Array
from .nodes import Kind, Nodes

MOST_INPUTS, MOST_WEIGHTS = 1 << 12, 1 << 22


def _ancestors(nodes: Nodes, node: fhe.Node) -> tuple[set[fhe.Node], set[fhe.Node]]:
    """The linear nodes that lead to this one, and the other nodes that they start from."""
    inner, roots, pending = set(), set(), [node]
    while pending:
        it = pending.pop()
        operands = nodes.variables(it)
        is_linear = nodes.kinds[it] in (Kind.LINEAR, Kind.MOVE) and not nodes.multiplies(it)
        if not is_linear:
            roots.add(it)
        elif it not in inner:
            inner.add(it)
            pending += operands
    return inner, roots


def affine_form(nodes: Nodes, node: fhe.Node) -> tuple[fhe.Node, Array, Array] | None:
    """Finds x, a matrix and an offset such that, flattened, the node is `x @ matrix + offset`."""
    if len(nodes.variables(node)) < 2:
        return None
    inner, roots = _ancestors(nodes, node)
    root = roots.pop()
    size = root.output.size
    if roots or size > MOST_INPUTS or size * node.output.size > MOST_WEIGHTS:
        return None
    steps = [(it, nodes.preds(it)) for it in nodes.ordered if it in inner]

    def evaluate(x: Array) -> Array:
        values = {**nodes.constants, root: x.reshape(root.output.shape)[()]}
        for it, operands in steps:
            values[it] = it.evaluator(*(values[x].copy() for x in operands))
        return np.ravel(values[node]).astype(np.int64)

    offset = evaluate(np.zeros(size, np.int64))
    return root, np.array([evaluate(it) for it in np.eye(size, dtype=np.int64)]) - offset, offset
