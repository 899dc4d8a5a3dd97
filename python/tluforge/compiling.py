"""`compile`, and what can be done with its result."""

import copy
import json
import os
import shutil
import sys
import tempfile
import warnings
import weakref
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import h5py
import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray

from . import summary
from .artifact import Artifact, StrPath, read
from .errors import BadInput, blaming
from .models import read_graph
from .options import as_operand, keyword_hints, spell
from .program import Outcome, call_program
from .report import SiteReport, Witnesses

Model = StrPath | bytes | onnx.ModelProto
Inputs = Mapping[str, ArrayLike] | ArrayLike

MANY_BYTES = 1 << 30


def _wants_bar(progress: bool | None) -> bool:
    is_watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    return is_watched if progress is None else progress


def _call(*words: object, progress: bool | None = False, is_private: bool = True) -> Outcome:
    try:
        outcome = call_program(*words, has_bar=_wants_bar(progress), is_private=is_private)
    except BadInput as error:
        error.__notes__ = keyword_hints(str(words[0]), str(error))  # shown under its traceback
        raise
    for text in outcome.warnings:
        warnings.warn(text, stacklevel=3)
    return outcome


def _seal_of(path: Path) -> str:
    with blaming(path), h5py.File(path) as file:
        return str(file.attrs["seal"])


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """A compiled model. Printing it, or showing it in a notebook, gives a summary.

    Attributes:
        path: The artifact. Unless `compile` was given an `output`, it goes when this result does.
        report: All that `tluforge compile --json` prints.
        conclusion: The lines with which the program closes; the last gives the verdict.
    """

    path: Path
    report: dict[str, Any]
    conclusion: list[str]
    _model: Path
    _folder: Path
    _seal: str

    @property
    def verdict(self) -> Literal["pass", "fail"]:
        """Whether all that was asked for holds on every input."""
        return "pass" if self.report["verdict"] == "pass" else "fail"

    def __bool__(self) -> bool:
        """True for a pass, so that `assert result` means what it seems to."""
        return self.verdict == "pass"

    @property
    def exact(self) -> bool:
        """Whether every site equals the model's own function on every input."""
        return bool(self.report["exact"])

    @property
    def failures(self) -> list[str]:
        """A sentence for each reason to fail."""
        return list(self.report["failures"])

    @property
    def assumptions(self) -> list[str]:
        """A sentence for each thing that the verdict rests on, beyond the model's operators."""
        return list(self.report["assumptions"])

    @cached_property
    def sites(self) -> list[SiteReport]:
        """The functions of one or two integers that the model was cut into, in its own order."""
        return [SiteReport.of(it) for it in self.report["sites"]]

    def _artifact(self) -> Path:
        """A named output may have been compiled over, and this verdict is not of that one."""
        if _seal_of(self.path) != self._seal:
            raise BadInput(f"{self.path} has been replaced since this result; compile it again")
        return self.path

    def read(self) -> Artifact:
        """The tables themselves, as `tluforge.read` gives them."""
        return read(self._artifact())

    def save(self, path: StrPath) -> Path:
        """Copies the artifact to a new file, for the commands that take one."""
        with blaming(path), self._artifact().open("rb") as source, open(path, "xb") as target:
            shutil.copyfileobj(source, target)
        return Path(path)

    @cached_property
    def _input_names(self) -> list[str]:
        graph = read_graph(self._model)
        frozen = {it.name for it in graph.initializer}
        return [it.name for it in graph.input if it.name not in frozen]

    def _save_arrays(self, arrays: Inputs, path: Path) -> Path:
        """np.savez would take an input's name such as `file` for an argument of its own."""
        if not isinstance(arrays, Mapping):
            names = self._input_names
            if len(names) != 1:
                raise BadInput(
                    f"the model has the inputs {', '.join(names)}; give a dict of arrays"
                )
            arrays = {names[0]: arrays}
        with blaming("the inputs"), zipfile.ZipFile(path, "w") as file:
            for name, array in arrays.items():
                with file.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, np.asarray(array), allow_pickle=False)
        return path

    def run(
        self, inputs: Inputs, *, tensor: str | Iterable[str] = (), progress: bool | None = None
    ) -> dict[str, NDArray[Any]]:
        """Runs the integer network that was verified, and returns each output by its name.

        Args:
            inputs: An array for each input by its name, or just the array if there is one input.
                Each has the input's own type, and its shape or one more leading axis of samples.
            tensor: Other tensors of the model to return too.
            progress: As for `compile`.

        A sample that leaves an assumed range gives a warning.
        """
        names = [tensor] if isinstance(tensor, str) else list(tensor)
        with tempfile.TemporaryDirectory() as folder:
            given = self._save_arrays(inputs, Path(folder, "in.npz"))
            found = Path(folder, "out.npz")
            files = self._artifact(), "--model", self._model, "--inputs", given, "-o", found
            _call("run", *files, *(f"--tensor={it}" for it in names), progress=progress)
            with np.load(found) as arrays:
                return dict(arrays)

    def witness(
        self,
        output: StrPath | None = None,
        *,
        start: Inputs | StrPath | None = None,
        progress: bool | None = None,
        **options: Any,
    ) -> Witnesses:
        """Searches for inputs that break a range, or that make a failure come true.

        Args:
            output: A folder for what is found. By default it lasts as long as the returned object.
            start: Samples to start from, as `run` takes them, or the path of an .npz file.
            progress: As for `compile`.
            **options: Those of `tluforge witness`, such as `ranges={"conv1": (-3, 3)}`.
        """
        with tempfile.TemporaryDirectory() as scratch:
            own = Path(tempfile.mkdtemp(dir=self._folder))
            folder = Path(as_operand(output)) if output else own / "found"
            if start is not None and not isinstance(start, str | os.PathLike):
                start = self._save_arrays(start, Path(scratch, "start.npz"))
            words = spell("witness", options | {"start": start}, Path(scratch))
            files = self._artifact(), "--model", self._model, "-o", folder
            outcome = _call(
                "witness", *files, *words, "--json", progress=progress, is_private=not output
            )
        return Witnesses(folder, json.loads(outcome.output), outcome.lines[-1], owner=self)

    def export(self, to: str, output: StrPath, **options: Any) -> Path:
        """Writes the network for another tool, and returns the path.

        Args:
            to: A format of `tluforge export`, such as onnx, concrete, ezkl, thresholds or header.
            output: The file, or for ezkl and mem the folder.
            **options: Those of `tluforge export`, such as `allow_failed=True`.
        """
        words = spell("export", options, self._folder)
        files = self._artifact(), "--model", self._model, "-o", as_operand(output)
        outcome = _call("export", *files, f"--to={to}", *words, is_private=False)
        if outcome.status:
            raise BadInput("\n".join([*outcome.lines, outcome.output.strip()]).strip())
        return Path(output)

    def __repr__(self) -> str:
        return f"<tluforge.Result {self.conclusion[-1]}>"

    def __str__(self) -> str:
        return summary.as_text(self.sites, self.conclusion)

    def _repr_html_(self) -> str:
        return summary.as_html(self.sites, self.conclusion, bool(self))


def _save_model(model: Model, folder: Path) -> Path:
    """Large weights go in a file of their own, since one message holds at most 2 GiB."""
    if isinstance(model, str | os.PathLike):
        return Path(as_operand(model))
    path = folder / "model"
    if isinstance(model, bytes | bytearray | memoryview):
        path.write_bytes(model)
    elif not isinstance(model, onnx.ModelProto):
        raise BadInput(
            f"a model is a path, bytes or an onnx.ModelProto, and not a {type(model).__name__}; "
            "export it to ONNX or TFLite"
        )
    elif any(map(onnx.external_data_helper.uses_external_data, model.graph.initializer)):
        raise BadInput("the model's external data is not loaded; give the path of its file")
    elif sum(it.ByteSize() for it in model.graph.initializer) < MANY_BYTES:
        path.write_bytes(model.SerializeToString())
    else:
        onnx.save(
            copy.deepcopy(model), path, "protobuf", save_as_external_data=True, location="data"
        )
    return path


def compile(
    model: Model, *, output: StrPath | None = None, progress: bool | None = None, **options: Any
) -> Result:
    """Builds a model's tables, and checks them on every input.

    Args:
        model: The path of an ONNX or TFLite file, the bytes of one, or an `onnx.ModelProto`.
        output: Where to keep the artifact. By default it lasts as long as the result.
        progress: Whether to draw a bar on stderr. By default it does in a terminal or a notebook.
        **options: Those of `tluforge compile`, with underscores for hyphens. A flag takes True,
            a range a pair, and anything with names a dict: `keep_bits=8, clamp=True,
            input_range=(-1, 1), dim={"tokens": 32}`. `ranges` takes a dict of pairs, or a path.

    Returns:
        The result, whether its verdict is pass or fail.

    Raises:
        BadInput: The model or an option cannot be used. The message is the program's.
        SystemFailure: The program could not finish.
    """
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tluforge.")))
        source = _save_model(model, folder)
        path = Path(as_operand(output)) if output else folder / "model.h5"
        words = "compile", source, "-o", path, *spell("compile", options, folder), "--json"
        outcome = _call(*words, progress=progress, is_private=not output)
        report = json.loads(outcome.output)
        result = Result(path, report, _conclusion(outcome), source, folder, _seal_of(path))
        weakref.finalize(result, cleanup.pop_all().close)
    return result


def _conclusion(outcome: Outcome) -> list[str]:
    """The lines after the note that the artifact was written."""
    written = max(k for k, it in enumerate(outcome.lines) if it.startswith("wrote "))
    return outcome.lines[written + 1 :]
