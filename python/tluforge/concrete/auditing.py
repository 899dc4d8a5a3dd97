"""Whether a compiled circuit is right on every input."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from concrete import fhe

from ..errors import BadInput
from ..text import grid
from .analysis import Analysis, Arguments, InputRange, input_spans
from .limits import Limit, limits
from .nodes import Kind, Nodes, Span, Unknown, op_of, own_type, shared_type

VARIANTS = 40


@dataclass(frozen=True)
class Row:
    name: str  # as Concrete prints it, such as %2
    op: str
    compiled: Span  # its own type
    reached: Span | None
    proved: Span
    limit: Span | None  # in which it must lie, or None if it may wrap

    @property
    def result(self) -> str:
        if not self.limit:
            return ""
        if self.limit.covers(self.proved):
            return "holds"
        return "not reached" if not self.reached or self.limit.covers(self.reached) else "broken"


@dataclass(frozen=True)
class Audit:
    verdict: Literal["pass", "fail", "open"]
    reason: str
    nodes: list[Row] = field(default_factory=list)
    witness: Arguments | None = None  # the circuit's arguments
    expected: Any = None  # its result there in the clear
    got: Any = None  # and in simulation

    def __str__(self) -> str:
        rows = [["node", "op", "compiled", "reached", "proved", "must lie in", "result"]]
        for it in self.nodes:
            spans = [f"{x} {x.width}" if x else "-" for x in (it.reached, it.proved)]
            rows.append([it.name, it.op, it.compiled.width, *spans, str(it.limit or ""), it.result])
        table = [*grid(rows, names=2), ""] if self.nodes else []
        return "\n".join([*table, f"{self.verdict.upper()}: {self.reason}."])


def _circuit_of(subject: Any) -> fhe.Circuit:
    circuit = getattr(subject, "fhe_circuit", subject)
    if circuit is None:
        raise BadInput("the model is not compiled; call its compile() first")
    if not isinstance(circuit, fhe.Circuit):
        kind = type(subject).__name__
        raise BadInput(f"audit takes an fhe.Circuit or a compiled Concrete ML model, not a {kind}")
    return circuit


def _accepted(node: fhe.Node, span: Span) -> Span:
    """The part of a range that the client will encrypt."""
    most = shared_type(node) if node.output.is_encrypted else own_type(node)
    if span.lo > most.hi or span.hi < most.lo:
        name = node.properties["name"]
        raise BadInput(
            f"input_range has {span} for '{name}', of which the circuit takes only {most}"
        )
    return Span(max(span.lo, most.lo), min(span.hi, most.hi))


def _rows(analysis: Analysis, needs: list[Limit], found: dict[str, Any]) -> Iterator[Row]:
    nodes = analysis.nodes
    for node in nodes.ordered:
        parts = ("/sum", "/difference", "") if nodes.kinds[node] is Kind.PRODUCT else ("",)
        for part in parts if node not in nodes.constants else ():
            name, source = nodes.names[node] + part, nodes.names[nodes.unrounded(node)] + part
            spans = [it.span for it in needs if it.tensor == name]
            limit = Span(max(it.lo for it in spans), min(it.hi for it in spans)) if spans else None
            reached = Span(*map(int, found[source]["reached"])) if source in found else None
            reached = reached and nodes.rounding(node)._replace(slack=0).results(reached)
            compiled = limit if part and limit else own_type(node)
            yield Row(name, op_of(node) or "input", compiled, reached, analysis.proved[name], limit)


def _differ(a: Any, b: Any) -> bool:
    pairs = zip(a, b, strict=True) if isinstance(a, tuple) else [(a, b)]
    return not all(np.array_equal(*it) for it in pairs)


def _breaches(doubts: list[Limit], found: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """What the search has broken, each with the file of its input."""
    for limit in (it for it in doubts if it.tensor in found):
        row = found[limit.tensor]
        for value, file in zip(map(int, row["reached"]), row["files"], strict=True):
            if not limit.span.covers(Span(value, value)):
                yield f"{limit.tensor} reaches {value}, and {_need(limit)}", file


def _need(limit: Limit) -> str:
    return f"{limit.reader} needs it in {limit.span}"


def _variants(analysis: Analysis, files: list[str], seed: int) -> Iterator[tuple[int, Arguments]]:
    """Later layers can hide an overflow, so after the inputs themselves come some near to them."""
    rng, found = np.random.default_rng(seed), list(map(analysis.arguments, files))
    yield from enumerate(found)
    for turn in range(VARIANTS if found else 0):
        number, share = turn % len(found), rng.uniform(0.05, 0.6)
        yield (
            number,
            tuple(
                np.where(rng.random(x.shape) < share, rng.choice(span, x.shape), x)[()]
                for x, span in zip(found[number], analysis.inputs, strict=True)
            ),
        )


def _judge(circuit: fhe.Circuit, analysis: Analysis, budget: int, seed: int) -> Audit:
    nodes, needs = analysis.nodes, list(limits(analysis.nodes))
    analysis.verify()
    shown = nodes.of_kind(*set(Kind) - {Kind.CONSTANT, Kind.ROUNDING})
    names = dict.fromkeys([*(nodes.names[it] for it in shown), *(it.tensor for it in needs)])
    found = analysis.search(list(names), budget, seed)
    rows = list(_rows(analysis, needs, found))
    doubts = [it for it in needs if not it.span.covers(analysis.proved[it.tensor])]
    breaches = list(_breaches(doubts, found))
    for number, witness in _variants(analysis, [file for _, file in breaches], seed):
        expected, got = circuit.graph(*witness), circuit.simulate(*witness)
        if _differ(expected, got):
            reason = (
                f"{breaches[number][0]}. On the witness, simulation differs from the clear result"
            )
            return Audit("fail", reason, rows, witness, expected, got)
    if breaches:
        return Audit("open", f"{breaches[0][0]}, but no result was seen to change", rows)
    for it in doubts:
        reason = f"{it.tensor} lies in {analysis.proved[it.tensor]}, and {_need(it)}"
        return Audit("open", f"{reason}; no input was found that leaves that", rows)
    inputs = zip(nodes.graph.ordered_inputs(), analysis.inputs, strict=True)
    ranges = ", ".join(f"'{node.properties['name']}' in {span}" for node, span in inputs)
    return Audit("pass", f"nothing overflows, for all {ranges}", rows)


def _sendable(graph: fhe.Graph, quantizers: list[Any]) -> list[Span]:
    """An argument's type is sampled too, and Concrete ML's quantizer may give more."""
    spans = input_spans(graph, None)
    for k, (node, quantizer) in enumerate(zip(graph.ordered_inputs(), quantizers, strict=False)):
        far = np.full(np.shape(quantizer.scale) or (1,), 1e12)
        ends = Span(int(np.min(quantizer.quant(-far))), int(np.max(quantizer.quant(far))))
        spans[k] = spans[k].hull(_accepted(node, ends))
    return spans


def audit(
    circuit: Any,
    input_range: InputRange = None,
    *,
    budget: int = 100,
    seed: int = 0,
    quiet: bool = False,
) -> Audit:
    """Proves that no input overflows a compiled circuit, or looks for one that does.

    `circuit` is an `fhe.Circuit`, or a compiled Concrete ML model. `input_range` is in the
    circuit's own integers, and is by default each argument's type, with all that a model's
    quantizer can add. `budget` and `seed` are for the search.
    """
    quantizers, circuit = getattr(circuit, "input_quantizers", []), _circuit_of(circuit)
    given = input_spans(circuit.graph, input_range)
    wanted = _sendable(circuit.graph, quantizers) if input_range is None else given
    spans = list(map(_accepted, circuit.graph.ordered_inputs(), wanted))
    try:
        nodes = Nodes(circuit.graph, circuit.configuration.rounding_exactness)
        with tempfile.TemporaryDirectory() as folder:
            done = _judge(circuit, Analysis(nodes, spans, Path(folder)), budget, seed)
    except Unknown as error:
        done = Audit("open", str(error))
    if done.verdict == "pass" and spans != wanted:
        done = Audit(
            "open", f"{done.reason}, but the client refuses the rest of the range", done.nodes
        )
    if done.verdict != "pass" and wanted != given:
        hint = f"give ProvedBounds an input_range that holds {[tuple(it) for it in wanted]}"
        done = replace(
            done, reason=f"{done.reason}. The quantizer passes the samples' type; {hint}"
        )
    if not quiet:
        print(done)
    return done
