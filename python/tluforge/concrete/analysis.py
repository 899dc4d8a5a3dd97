"""What the program proves of a Concrete graph, and what its search reaches."""

import json
import numbers
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from concrete import fhe

from ..artifact import Array
from ..errors import BadInput
from ..program import ask_program, need_program
from .nodes import Kind, Nodes, Span, Unknown, own_type, sampled
from .tables import Steps
from .translate import Translation

Arguments = tuple[Array, ...]
Pair = tuple[int, int]
# One range for all the arguments, or one for each in order, or some by name.
InputRange = Pair | Sequence[Pair] | Mapping[str, Pair] | None


def _span(pair: Any) -> Span:
    ends = list(pair) if np.shape(pair) == (2,) else []
    if not ends or not all(isinstance(it, numbers.Real) and it % 1 == 0 for it in ends):
        raise BadInput(
            f"input_range has {pair!r}; it takes (lo, hi) in the circuit's own integers, as "
            "they are after quantizing"
        )
    if ends[0] > ends[1]:
        raise BadInput(f"input_range has {pair!r}, which is empty")
    return Span(*map(int, ends))


def input_spans(graph: fhe.Graph, given: InputRange) -> list[Span]:
    """Each argument's range, which is its type unless one is given."""
    inputs = graph.ordered_inputs()
    names = [it.properties["name"] for it in inputs]
    ranges: dict[str, Any]
    if given is None or isinstance(given, Mapping):
        ranges = dict(given or {})
    elif not isinstance(given, Sequence | np.ndarray) or all(map(np.isscalar, given)):
        ranges = dict.fromkeys(names, given)
    elif len(given) == len(names):
        ranges = dict(zip(names, given, strict=True))
    else:
        raise BadInput(f"input_range has {len(given)} ranges for the arguments {names}")
    if strangers := ranges.keys() - set(names):
        raise BadInput(f"input_range has '{min(strangers)}', and the arguments are {names}")
    return [
        _span(ranges[name]) if name in ranges else own_type(it)
        for name, it in zip(names, inputs, strict=True)
    ]


class Analysis:
    """It keeps its files in `folder`."""

    def __init__(self, nodes: Nodes, inputs: list[Span], folder: Path) -> None:
        need_program()  # later, its absence would pass for a circuit that is not known
        self.nodes, self.inputs, self._folder = nodes, inputs, folder
        self._model, self._artifact = folder / "circuit.onnx", folder / "circuit.h5"
        self._domains: dict[str, Span] = {}
        self._tables: dict[Any, Steps] = {}
        self.proved: dict[str, Span] = {}
        self._settle()

    def widen(self, domains: Mapping[str, Span]) -> bool:
        """Makes the tables that read these tensors right there too. Returns whether any changed."""
        has_grown = self._grow(domains)
        if has_grown:
            self._settle()
        return has_grown

    def _grow(self, domains: Mapping[str, Span]) -> bool:
        before = self._domains
        self._domains = {name: it.hull(domains.get(name, it)) for name, it in before.items()}
        return self._domains != before

    def _settle(self) -> None:
        """A domain follows from the tables before it, so each round settles at least one."""
        self._plan()
        while self._grow(self.proved):
            self._plan()
        for node in self.nodes.of_kind(Kind.ROUNDING):
            name, x = self.nodes.names[node], self.nodes.names[self.nodes.unrounded(node)]
            self.proved[name] = self.nodes.rounding(node).results(self.proved[x])

    def _domain(self, name: str, source: fhe.Node) -> Span:
        return self._domains.setdefault(name, sampled(source))

    def _options(self, noise: int) -> list[str]:
        spans = {f"argument{number}": it for number, it in enumerate(self.inputs)}
        spans |= dict.fromkeys(self._noises, Span(-noise, noise))
        return [f"--input-range={name}={it.lo}:{it.hi}" for name, it in spans.items()]

    def _ask(self, command: str, *options: object) -> Any:
        fixed = "--scale", 0, "--no-fuse", *self._options(noise=1)
        try:
            report = ask_program(command, self._model, *fixed, *options)
        except BadInput as error:
            raise Unknown(str(error).replace(f"{self._model}: ", "")) from error
        for it in report["skipped"]:
            raise Unknown(f"{it['node']}: {it['reason']}")
        return report

    def _plan(self) -> None:
        translation = Translation(self.nodes, self._domain, self._tables)
        self._noises, self.tensors = translation.noises, translation.tensors
        onnx.save(translation.model(), self._model)
        rows = {it["output"]: it["range"] for it in self._ask("plan", "--nodes")["nodes"]}
        for name in self.tensors:
            if not rows.get(name):
                raise Unknown(f"{name}: nothing bounds it")
            self.proved[name] = Span(*rows[name])

    def compile(self, sites: Mapping[str, Any] | None = None) -> Any:
        """Checks every table on every input, with those settings for single sites."""
        (path := self._folder / "sites.json").write_text(json.dumps(sites))
        options = ["--sites", path] if sites else []
        return self._ask("compile", "-o", self._artifact, "--with-weights", "--quiet", *options)

    def verify(self) -> None:
        for failure in self.compile()["failures"]:
            raise Unknown(failure)

    def search(self, names: Sequence[str], budget: int, seed: int) -> dict[str, Any]:
        """Gives each tensor's `reached` ends and their `files`. Call `verify` first."""
        # The search goes after each end that is not proved to be within the range that it is given.
        middles = {name: [sum(self.proved[name]) / 2] * 2 for name in names}
        (path := self._folder / "ranges.json").write_text(json.dumps(middles))
        options = "--ranges", path, "--budget", budget, "--seed", seed, *self._options(noise=0)
        report = ask_program("witness", self._artifact, "-o", self._folder, "--quiet", *options)
        return {it["tensor"]: it for it in report["ranges"] if it["reached"]}

    def arguments(self, file: str) -> Arguments:
        with np.load(self._folder / file) as arrays:
            return tuple(arrays[f"argument{number}"][()] for number in range(len(self.inputs)))
