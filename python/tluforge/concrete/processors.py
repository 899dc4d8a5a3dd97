"""Graph processors, for `additional_pre_processors` in Concrete's configuration."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from concrete import fhe

from ..errors import BadInput
from ..text import grid
from .analysis import Analysis, InputRange, input_spans
from .nodes import MOVES, Kind, Nodes, Rounding, Span, op_of, sampled

WIDEST_TABLE = 16


@dataclass(frozen=True)
class Widening:
    """A lookup, with the bits of its table's index under the sampled bounds and the proved ones."""

    name: str
    sampled_bits: int
    proved_bits: int


@dataclass(frozen=True)
class Rounded:
    """A rounding that was inserted."""

    lookups: list[str]  # their names before any was inserted
    lsbs_removed: int
    index_bits: int
    max_error: int  # of any of those lookups, on every input


def _nodes_of(graph: fhe.Graph) -> Nodes:
    """A processor cannot see the configuration, which may make any rounding approximate."""
    return Nodes(graph, fhe.Exactness.APPROXIMATE)


def _index_bits(nodes: Nodes, lookup: fhe.Node) -> int:
    (operand,) = nodes.variables(lookup)
    removed = nodes.rounding(operand).step.bit_length() - 1
    sized_by = nodes.unrounded(operand) if op_of(operand) == "round_bit_pattern" else operand
    return int(sized_by.output.dtype.bit_width) - removed


def _widen_for_concrete(nodes: Nodes, spans: dict[fhe.Node, Span]) -> None:
    """Some of Concrete's ops need more of the types than that each holds its own values."""
    # A rounding's table is sized by its input, and so that must hold the result too.
    for node in reversed(nodes.of_kind(Kind.ROUNDING)):
        x = nodes.unrounded(node)
        spans[node] = spans[node].hull(spans[x])
        if op_of(node) == "round_bit_pattern":
            spans[x] = spans[node]
    # The greater or the less of two is cast from one of them, which must not narrow it.
    for node in (it for it in nodes.of_kind(Kind.JOIN) if op_of(it) in ("maximum", "minimum")):
        spans[node] = reduce(Span.hull, map(spans.__getitem__, nodes.preds(node)), spans[node])
    # A move cannot change a sign. A product has one bit more than its operands, which holds their
    # sum only if they have one sign.
    for node in (
        it for it in nodes.ordered if op_of(it) in MOVES or nodes.kinds[it] is Kind.PRODUCT
    ):
        group = [it for it in (node, *nodes.preds(node)) if it.output.is_encrypted]
        if any(spans[it].lo < 0 for it in group):
            spans |= {it: spans[it].hull(Span(-1, -1)) for it in group}


def _insert(graph: fhe.Graph, traced: fhe.tracing.Tracer, readers: list[fhe.Node]) -> fhe.Node:
    """Puts a node that was just traced between its first operand and those readers of it."""
    node, operands = traced.computation, [it.computation for it in traced.input_tracers]
    x = operands[0]
    for it in (*operands[1:], node):
        it.created_at, it.tag, it.location = x.created_at, x.tag, x.location
    for reader in readers:
        for edge in list(graph.graph.get_edge_data(x, reader).values()):
            graph.graph.remove_edge(x, reader)
            graph.graph.add_edge(node, reader, **edge)
    for number, it in enumerate(operands):
        graph.graph.add_edge(it, node, input_idx=number)
    return node


def _bounds(analysis: Analysis) -> dict[fhe.Node, Span]:
    """No node gets narrower, since a rounding may count on the bits that it removes."""
    nodes, graph = analysis.nodes, analysis.nodes.graph
    own = {it: sampled(it) for it in nodes.ordered}
    own |= {it: x.hull(analysis.proved.get(nodes.names[it], x)) for it, x in own.items()}
    spans, before = dict(own), None
    while spans != before:
        before = dict(spans)
        _widen_for_concrete(nodes, spans)
    # An argument with a wider type would admit inputs of which nothing is proved.
    for it in graph.ordered_inputs():
        if spans[it].width != own[it].width:
            copy = _insert(graph, fhe.tracing.Tracer(it, []) + 0, list(graph.graph.successors(it)))
            spans[copy], spans[it] = spans[it], own[it]
    return spans


class ProvedBounds(fhe.GraphProcessor):  # type: ignore[misc]
    """Replaces the bounds that Concrete has sampled with ones that hold for every input.

    `input_range` is as for `audit`. The circuit's function does not change, and nor does its count
    of bootstraps. Its tables may grow, which is printed, and kept in `widenings`.
    """

    def __init__(self, input_range: InputRange = None, *, quiet: bool = False) -> None:
        self.input_range, self.quiet = input_range, quiet
        self.widenings: list[Widening] = []

    def apply(self, graph: fhe.Graph) -> None:
        with tempfile.TemporaryDirectory() as folder:
            analysis = Analysis(
                _nodes_of(graph), input_spans(graph, self.input_range), Path(folder)
            )
            analysis.verify()
        nodes = analysis.nodes
        before = {it: _index_bits(nodes, it) for it in nodes.of_kind(Kind.TABLE)}
        spans = _bounds(analysis)
        graph.update_with_bounds({it: {"min": lo, "max": hi} for it, (lo, hi) in spans.items()})
        for node in (it for it in spans if "bit_width_hint" in it.properties):
            hint = max(node.properties["bit_width_hint"], node.output.dtype.bit_width)
            node.properties["bit_width_hint"] = hint
        nodes = _nodes_of(graph)
        self.widenings = [
            Widening(nodes.names[it], bits, _index_bits(nodes, it)) for it, bits in before.items()
        ]
        if not self.quiet:
            print(self)

    def __str__(self) -> str:
        grown = [it for it in self.widenings if it.proved_bits > it.sampled_bits]
        rows = [[it.name, str(it.sampled_bits), str(it.proved_bits)] for it in grown]
        table = [*grid([["lookup", "sampled bits", "proved bits"], *rows]), ""] if grown else []
        cost = f"{len(grown)} of {len(self.widenings)} lookups need a wider table"
        return "\n".join([*table, f"Every bound is proved, and {cost}."])


def _groups(nodes: Nodes) -> dict[fhe.Node, list[fhe.Node]]:
    """The lookups that have no rounding yet, by their operand."""
    groups: dict[fhe.Node, list[fhe.Node]] = {}
    for node in nodes.of_kind(Kind.TABLE):
        (operand,) = nodes.variables(node)
        if nodes.kinds[operand] is not Kind.ROUNDING:
            groups.setdefault(operand, []).append(node)
    return groups


def _insert_rounding(graph: fhe.Graph, x: fhe.Node, lookups: list[fhe.Node], bits: int) -> None:
    options = {"overflow_protection": False, "exactness": fhe.Exactness.EXACT}
    node = _insert(
        graph, fhe.round_bit_pattern(fhe.tracing.Tracer(x, []), bits, **options), lookups
    )
    node.bounds = Rounding(1 << bits, 1 << bits - 1).results(sampled(x))


class VerifiedRounding(fhe.GraphProcessor):  # type: ignore[misc]
    """Rounds the input of each lookup, and proves the bounds as `ProvedBounds` does.

    With `max_error` it keeps the fewest bits at which the lookup is never off by more than that.
    With `keep_bits` it keeps that many, and finds the error. With both, it keeps the fewest up to
    that many. The roundings are printed, and kept in `roundings`.
    """

    def __init__(
        self,
        keep_bits: int | None = None,
        max_error: int | None = None,
        input_range: InputRange = None,
        *,
        quiet: bool = False,
    ) -> None:
        if keep_bits is None and max_error is None:
            raise BadInput("VerifiedRounding needs keep_bits or max_error")
        if keep_bits not in (None, *range(2, WIDEST_TABLE + 1)):
            raise BadInput(f"keep_bits is from 2 to {WIDEST_TABLE}, not {keep_bits!r}")
        if max_error is not None and (max_error < 0 or max_error % 1):
            raise BadInput(f"max_error is a whole number of output steps, not {max_error!r}")
        self.keep_bits, self.max_error = keep_bits, max_error
        self.input_range, self.quiet = input_range, quiet
        self.roundings: list[Rounded] = []

    def apply(self, graph: fhe.Graph) -> None:
        nodes, spans = _nodes_of(graph), input_spans(graph, self.input_range)
        groups = _groups(nodes)
        names = {nodes.names[x]: [nodes.names[it] for it in group] for x, group in groups.items()}
        with tempfile.TemporaryDirectory() as folder:
            self.roundings = list(self._choose(Analysis(nodes, spans, Path(folder)), names))
        for (x, lookups), it in zip(groups.items(), self.roundings, strict=True):
            if it.lsbs_removed:
                _insert_rounding(graph, x, lookups, it.lsbs_removed)
        ProvedBounds(spans, quiet=True).apply(graph)
        if not self.quiet:
            print(self)

    def _choose(self, analysis: Analysis, groups: dict[str, list[str]]) -> Iterator[Rounded]:
        """The error does not always fall as bits are added, so each group tries them in turn."""
        most = self.keep_bits or WIDEST_TABLE
        bits = dict.fromkeys(groups, most if self.max_error is None else 2)
        while True:
            found = _try(analysis, groups, bits)
            bound = self.max_error
            missed = [x for x in groups if bound is not None and found[x].max_error > bound]
            if not missed:
                yield from found.values()
                return
            # A later lookup's domain depends on this one's rounding, so it waits for its turn.
            if bits[missed[0]] == most:
                it = found[missed[0]]
                raise BadInput(
                    f"{it.lookups[0]} is off by up to {it.max_error} even at {most} bits"
                )
            bits[missed[0]] += 1

    def __str__(self) -> str:
        rows = [["lookups", "removed", "index bits", "error"]]
        for it in self.roundings:
            figures = it.lsbs_removed, it.index_bits, it.max_error
            rows.append([" ".join(it.lookups), *map(str, figures)])
        return "\n".join([*grid(rows), "", "Every bound is proved, and each error on every input."])


def _try(
    analysis: Analysis, groups: dict[str, list[str]], bits: dict[str, int]
) -> dict[str, Rounded]:
    """Each group's rounding to an index of those bits, with its largest error."""
    settings = {
        name: {"keep-bits": bits[x], "max-index-bits": bits[x]}
        for x in groups
        for name in groups[x]
    }
    while True:
        sites: dict[str, Any] = {it["name"]: it for it in analysis.compile(settings)["sites"]}
        found, rounded = {}, {}
        for x, names in groups.items():
            rule = sites[names[0]]["inputs"][0]
            step, error = 1 << rule["lsbs_removed"], max(sites[it]["max_error"] for it in names)
            found[x] = Rounded(names, rule["lsbs_removed"], rule["index_bits"], error)
            domain = Span(rule["lo"], rule["hi"])
            rounded[x] = domain.hull(Rounding(step, step // 2).results(domain))
        # A rounded input can lie past the domain on which its function was tabulated.
        if not analysis.widen(rounded):
            return found
