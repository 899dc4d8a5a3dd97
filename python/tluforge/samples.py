"""Sample data, cut into the feeds that a model takes."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from .artifact import Array, StrPath
from .errors import blaming
from .models import read_graph

Feed = dict[str, Array]
LABEL_KEYS = ("labels", "label", "y")


@dataclass(frozen=True)
class Samples:
    feeds: Sequence[Feed]  # one for each run of the model
    labels: Array | None = None


@dataclass(frozen=True)
class _Wanted:
    name: str
    dtype: np.dtype[np.generic]
    shape: tuple[int | None, ...]  # None where it is symbolic

    def fit(self, shape: tuple[int, ...]) -> bool:
        return len(shape) == len(self.shape) and all(
            wanted in (None, given) for wanted, given in zip(self.shape, shape, strict=True)
        )


def _inputs_of(model: StrPath) -> list[_Wanted]:
    graph = read_graph(model)
    with blaming(model):
        constants = {it.name for it in graph.initializer}
        types = {it.name: it.type.tensor_type for it in graph.input if it.name not in constants}
        if not types:
            raise ValueError("it has no input")
        return [
            _Wanted(
                name,
                np.dtype(onnx.helper.tensor_dtype_to_np_dtype(it.elem_type)),
                tuple(dim.dim_value if dim.dim_value > 0 else None for dim in it.shape.dim),
            )
            for name, it in types.items()
        ]


def _shape_of_a_run(given: tuple[int, ...], wanted: _Wanted) -> tuple[int, ...]:
    if given and wanted.fit(given[1:]):  # an axis of samples stands before the model's
        return given[1:]
    batch = (wanted.shape[0] or 1,) if wanted.shape else ()
    if wanted.fit(batch + given[1:]):
        return batch + given[1:]
    # Other arrays may be in another layout, which reshaping would garble; flat ones cannot be.
    rest = tuple(it for it in wanted.shape[1:] if it)
    if len(batch + rest) == len(wanted.shape) and given[1:] in ((), (math.prod(rest),)):
        return batch + rest
    shape = ["?" if it is None else it for it in wanted.shape]
    raise ValueError(f"'{wanted.name}' has the shape {shape}, and its samples {list(given)}")


def _cut(array: Array, wanted: _Wanted) -> Array:
    shape = _shape_of_a_run(array.shape, wanted)
    if not array.size or array.size % math.prod(shape):
        raise ValueError(f"{array.size} values are no whole samples of '{wanted.name}' {shape}")
    if array.dtype.kind not in "biuf" or np.isnan(array).any():
        raise ValueError(f"the samples of '{wanted.name}' must be numbers, with no NaN")
    with np.errstate(invalid="ignore"):
        cast = array.astype(wanted.dtype)
    if wanted.dtype.kind != "f" and not np.array_equal(cast, array):
        raise ValueError(f"'{wanted.name}' is {wanted.dtype}, which some of its samples are not")
    return cast.reshape(-1, *shape)


def _read_arrays(path: Path, names: list[str]) -> tuple[list[Array], Array | None]:
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise ValueError("it is a Git LFS pointer; fetch the file with `git lfs pull`")
    if path.suffix.lower() == ".json":
        document = json.loads(path.read_bytes())
        if not isinstance(document, dict) or "input_data" not in document:
            raise ValueError("it has no input_data, as ezkl's input.json does")
        return [np.array(it) for it in document["input_data"]], None
    if path.suffix.lower() not in (".npy", ".npz"):
        raise ValueError("samples are read from .npy, .npz or ezkl's input.json")
    if not start.startswith((b"\x93NUMPY", b"PK")):  # NumPy would take it for a pickle
        raise ValueError("it is no NumPy file; write it with np.save or np.savez")
    loaded = np.load(path)
    if isinstance(loaded, np.ndarray):
        return [loaded], None
    with loaded:
        key = next((it for it in loaded if it.lower() in LABEL_KEYS and it not in names), None)
        keys = [it for it in loaded if it != key]
        if not set(names) <= set(keys) and not len(names) == len(keys) == 1:
            raise ValueError(f"its arrays are {keys}; name them after the model's inputs, {names}")
        labels = loaded[key] if key else None
        return [loaded[it] for it in (names if len(keys) > 1 else keys)], labels


def _feeds(arrays: Sequence[Array], wanted: list[_Wanted]) -> list[Feed]:
    names = [it.name for it in wanted]
    if len(arrays) != len(names):
        raise ValueError(f"it has {len(arrays)} arrays for the model's inputs, {names}")
    runs = [_cut(*it) for it in zip(arrays, wanted, strict=True)]
    if len({len(it) for it in runs}) > 1:
        raise ValueError("the inputs have unequal numbers of samples")
    return [dict(zip(names, map(np.asarray, it), strict=True)) for it in zip(*runs, strict=True)]


def cut_samples(arrays: Sequence[Array], model: StrPath) -> Samples:
    """From an array for each of the model's inputs, in order."""
    wanted = _inputs_of(model)
    with blaming("samples"):
        return Samples(_feeds(arrays, wanted))


def load_samples(path: StrPath, model: StrPath, labels: StrPath | None = None) -> Samples:
    """Labels come from the .npy file given, or else from an array `labels` or `y` of an .npz."""
    wanted = _inputs_of(model)
    with blaming(path):
        arrays, own_labels = _read_arrays(Path(path), [it.name for it in wanted])
        feeds = _feeds(arrays, wanted)
    if labels is not None:
        with blaming(labels):
            own_labels = np.lib.format.open_memmap(labels, "r")
    return Samples(feeds, own_labels)
