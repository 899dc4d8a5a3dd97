"""Parts of what the program reports, as objects."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class SiteReport:
    """What was found of one site: a function of one or two integers.

    Attributes:
        name: The tensor that it makes.
        form: How it is computed: table, affine, thresholds, sum, product or rebase.
        domains: The least and the greatest value of each input.
        bits: The width of each input.
        points: How many inputs were checked, over all its channels.
        inexact: At how many of those it differs from the model's function.
        max_error: The largest difference, in steps of its output.
        report: All that the program reports of it.
    """

    name: str
    form: str
    domains: list[tuple[int, int]]
    bits: list[int]
    points: int
    inexact: int
    max_error: int
    report: dict[str, Any] = field(repr=False)

    @classmethod
    def of(cls, report: dict[str, Any]) -> "SiteReport":
        inputs = report["inputs"]
        domains, bits = [(it["lo"], it["hi"]) for it in inputs], [it["width"] for it in inputs]
        counts = report["points"], report["inexact"], report["max_error"]
        return cls(report["name"], report["form"], domains, bits, *counts, report)


@dataclass(frozen=True)
class Witness:
    """An input to the model on which something goes wrong.

    Attributes:
        where: The tensor that leaves its range, or the node that fails.
        what: A sentence that says what happens there.
        inputs: An array for each of the model's inputs, as `run` and onnxruntime take them.
    """

    where: str
    what: str
    inputs: dict[str, NDArray[Any]] = field(repr=False)


@dataclass(frozen=True, repr=False, eq=False)
class Witnesses:
    """What a search found.

    Attributes:
        folder: Holds each input as an .npz file, and for ezkl as a .json file too.
        report: All that `tluforge witness --json` prints. It names those files.
    """

    folder: Path
    report: dict[str, Any]
    conclusion: str
    owner: object  # whose temporary folder may hold this one

    def _witness(self, where: str, what: str, row: dict[str, Any]) -> Witness:
        with np.load(self.folder / row["file"]) as arrays:
            return Witness(where, what, dict(arrays))

    @property
    def broken(self) -> list[Witness]:
        """One for each range that an input leaves."""
        sentence = "it reaches {:g}..{:g}, and its range is {:g}..{:g}"
        return [
            self._witness(it["tensor"], sentence.format(*it["reached"], *it["range"]), it)
            for it in self.report["broken"]
        ]

    @property
    def confirmed(self) -> list[Witness]:
        """One for each of the verdict's failures that an input makes come true."""
        rows = [it for it in self.report["failures"] if it["status"] == "confirmed"]
        return [self._witness(it["node"], it["reason"], it) for it in rows]

    def __repr__(self) -> str:
        return f"<tluforge.Witnesses {self.conclusion}>"
