"""An artifact's network, in which each site can be left untabled and its inputs read."""

import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from .artifact import Array, StrPath, read
from .errors import BadInput
from .models import read_graph
from .program import run_program
from .runtime import Session
from .samples import Feed

SWITCHES = "tluforge/tabled"
BYTES_AT_ONCE = 1 << 29  # of the arrays that one call of `run` reads and writes

# `run` stops at a skipped node, and at a function that has no value. The export goes on.
NEEDS_EXPORT = ("cannot be run", "is undefined")


def _save(path: Path, arrays: Feed) -> None:
    """np.savez would take some tensors' names for its own parameters."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array)


class Probed:
    """It is run by `tluforge run`, or else as the ONNX export in onnxruntime."""

    def __init__(self, artifact: StrPath, model: StrPath) -> None:
        self.artifact = read(artifact)
        self.sites = list(self.artifact.sites.values())
        self.outputs = [it.name for it in read_graph(model).output]
        self._files = (Path(artifact).absolute(), "--model", Path(model).absolute())
        self._export: Session | None = None
        self._at_once = {False: 1, True: 1}  # feeds in a call, without and with the sites' inputs

    def output(self, feeds: Sequence[Feed], name: str, tabled: Sequence[bool]) -> Iterator[Array]:
        return (it[name] for it in self._results(feeds, [name], tabled))

    def inputs(self, feeds: Sequence[Feed], tabled: bool) -> Iterator[list[list[Array]]]:
        """For each feed and each site, the integers that reach it."""
        names = [
            [f"tluforge/site{number}/input{k}" for k in range(len(site.inputs))]
            for number, site in enumerate(self.sites)
        ]
        wanted = [it for own in names for it in own]
        for found in self._results(feeds, wanted, [tabled] * len(names)):
            yield [[found[it] for it in own] for own in names]

    def _results(
        self, feeds: Sequence[Feed], names: list[str], tabled: Sequence[bool]
    ) -> Iterator[Feed]:
        switches = {SWITCHES: np.array(tabled, bool)}
        probes = not set(names) <= set(self.outputs)
        for _, alike in groupby(feeds, lambda feed: [np.shape(it) for it in feed.values()]):
            rest = list(alike)
            while rest and not self._export:
                part = rest[: self._at_once[probes]]
                found = self._run(part, switches, probes)
                if found is not None:
                    yield from ({it: found[it][i] for it in names} for i in range(len(part)))
                    del rest[: len(part)]
            for feed in rest:
                assert self._export
                arrays = self._export.run(feed | switches, names) if names else []
                yield dict(zip(names, arrays, strict=True))

    def _run(self, feeds: list[Feed], switches: Feed, probes: bool) -> Feed | None:
        """The arrays for these feeds, or None if it has had to turn to the export."""
        with tempfile.TemporaryDirectory() as folder:
            inputs, outputs = Path(folder, "in.npz"), Path(folder, "out.npz")
            _save(
                inputs, {it: np.stack([feed[it] for feed in feeds]) for it in feeds[0]} | switches
            )
            options = ["--inputs", inputs, "-o", outputs, "--quiet", *["--probes"] * probes]
            try:
                run_program("run", *self._files, *options, may_fail=True)
            except BadInput as error:
                if not any(it in str(error) for it in NEEDS_EXPORT):
                    raise
                self._export = self._load_export(Path(folder, "probed.onnx"))
                return None
            size = inputs.stat().st_size + outputs.stat().st_size
            self._at_once[probes] = max(BYTES_AT_ONCE * len(feeds) // size, 1)
            with np.load(outputs) as file:
                return dict(file)

    def _load_export(self, path: Path) -> Session:
        run_program(
            "export", *self._files, "-o", path, "--to", "onnx", "--probes", "--allow-failed"
        )
        return Session(str(path), f"the export of {self._files[0]}")
