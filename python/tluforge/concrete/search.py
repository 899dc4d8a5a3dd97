"""Finds the bits that cost Concrete the least, among those that are accurate enough."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ..artifact import Array
from ..errors import BadInput
from ..program import ask_program, run_program
from ..quantization import Quantizer, is_quantized
from ..runtime import Session
from ..samples import Feed

MOST_GROUPS = 8  # of sites that have their bits in common
KEPT_BITS, QUANTIZER_BITS = range(2, 11), range(2, 9)

# By default a model may err by about one step of its coarsest activation, within these limits.
LEAST_ERROR, MOST_ERROR, STEPS = 0.07, 0.17, 1.2


@dataclass(frozen=True)
class Bits:
    keep: tuple[int, ...]  # of the inputs of each group of sites, in the model's order
    clamps: bool
    activations: int = 0  # these are 0 for a model that is quantized already
    weights: int = 0

    def neighbours(self) -> Iterator["Bits"]:
        for step, group in product((-1, 1), range(len(self.keep))):
            if (bits := self.keep[group] + step) in KEPT_BITS:
                yield replace(self, keep=(*self.keep[:group], bits, *self.keep[group + 1 :]))
        for step in (-1, 1) if self.weights else ():
            if self.activations + step in QUANTIZER_BITS:
                yield replace(self, activations=self.activations + step)
            if self.weights + step in QUANTIZER_BITS:
                yield replace(self, weights=self.weights + step)


@dataclass(frozen=True)
class Trial:
    bits: Bits
    error: float = math.inf
    complexity: float = math.inf  # as estimated
    failure: str = ""


class Search:
    """Each trial is compiled, verified and run on the samples by the program."""

    def __init__(
        self, model: onnx.ModelProto, feeds: Sequence[Feed], options: list[str], folder: Path
    ) -> None:
        self._folder, self._options = folder, options
        self.model_path, self.artifact = folder / "model.onnx", folder / "model.h5"
        self._outputs = [it.name for it in model.graph.output]
        self._trials: dict[Bits, Trial] = {}
        arrays: dict[str, Any] = {it: np.stack([x[it] for x in feeds]) for it in feeds[0]}
        np.savez(folder / "in.npz", **arrays)
        self._quantizer = None if is_quantized(model) else Quantizer(model, feeds)
        onnx.save(self._quantizer.model(4, 4) if self._quantizer else model, self.model_path)
        report = self._compile("--keep-bits", 16)
        for it in report["skipped"]:
            raise BadInput(f"node '{it['node']}' has no table: {it['reason']}")
        self._sites = [it["name"] for it in report["sites"]]
        self.default_error = LEAST_ERROR
        if self._quantizer:
            session = Session(model.SerializeToString(), "the model")
            results = [session.run(it, self._outputs) for it in feeds]
            self._expected = [np.stack(it) for it in zip(*results, strict=True)]
        else:
            spans = [it["output"]["hi"] - it["output"]["lo"] for it in self._compile()["sites"]]
            coarsest = max(min(spans, default=math.inf), 1)
            self.default_error = min(max(STEPS / coarsest, LEAST_ERROR), MOST_ERROR)
            self._expected = self._run()

    def _compile(self, *options: object) -> Any:
        files = self.model_path, "-o", self.artifact
        return ask_program("compile", *files, "--quiet", *self._options, *options)

    def _run(self) -> list[Array]:
        files = "--inputs", self._folder / "in.npz", "-o", self._folder / "out.npz"
        run_program("run", self.artifact, "--model", self.model_path, *files)
        with np.load(self._folder / "out.npz") as arrays:
            return [arrays[it] for it in self._outputs]

    def build(self, bits: Bits) -> Any:
        """Returns the program's report. Only the network's error is bounded, and no site's."""
        if self._quantizer:
            onnx.save(self._quantizer.model(bits.activations, bits.weights), self.model_path)
        options = ["--keep-bits", max(bits.keep), "--clamp" if bits.clamps else "--no-clamp"]
        if len(set(bits.keep)) > 1:
            # A quantizer that changes nothing at some bits is then no site.
            planned = ask_program("plan", self.model_path, *self._options, *options)["sites"]
            names, count = [it["name"] for it in planned], len(bits.keep)
            keep = {it: bits.keep[i * count // len(names)] for i, it in enumerate(names)}
            sites = self._folder / "sites.json"
            sites.write_text(json.dumps({name: {"keep-bits": it} for name, it in keep.items()}))
            options += ["--sites", sites]
        return self._compile("--for-concrete", *options)

    def _error(self) -> float:
        shares = []
        for got, wanted in zip(self._run(), self._expected, strict=True):
            variance = np.var(wanted, axis=0, dtype=float).mean()
            shares.append(np.mean((got.astype(float) - wanted) ** 2) / (variance or 1))
        return math.sqrt(max(shares))

    def trial(self, bits: Bits) -> Trial:
        if bits not in self._trials:
            report = self.build(bits)
            if report["failures"]:
                self._trials[bits] = Trial(bits, failure=report["failures"][0])
            else:
                complexity = sum(it["cost"]["complexity"] for it in report["sites"])
                self._trials[bits] = Trial(bits, self._error(), complexity)
        return self._trials[bits]

    def _starts(self) -> Iterator[Bits]:
        """The error does not always fall as bits are added, so each even width is tried."""
        groups = min(len(self._sites), MOST_GROUPS) or 1
        widths = [(8, 8), (7, 7), (6, 6), (5, 5), (4, 4), (3, 3)] if self._quantizer else [(0, 0)]
        for quantizer, clamps, keep in product(widths, (False, True), KEPT_BITS[1:-1]):
            if not self._quantizer or keep - quantizer[0] in ((-1, 0) if clamps else (0, 1, 2)):
                yield Bits((keep,) * groups, clamps, *quantizer)

    def ranked(self, max_error: float) -> list[Trial]:
        """The accurate trials, the cheapest first. The best so far is changed a bit at a time."""

        # With no table, bits only lengthen the ciphertexts a little, so accuracy counts for more.
        def merit(it: Trial) -> tuple[float, ...]:
            bits = it.bits.activations + it.bits.weights
            return max(it.error, max_error), it.complexity, max(it.error, max_error / 4), bits

        best, before = min(map(self.trial, self._starts()), key=merit), None
        while best != before and not best.failure:
            best, before = min([best, *map(self.trial, best.bits.neighbours())], key=merit), best
        if best.failure:
            raise BadInput(list(self._trials.values())[-1].failure)
        if best.error > max_error:
            raise BadInput(
                f"no circuit that Concrete can run has an error under {best.error:.3g}, and "
                f"max_error is {max_error:.3g}; raise that, or train the model with fewer bits"
            )
        return sorted((it for it in self._trials.values() if it.error <= max_error), key=merit)
