"""An artifact as NumPy arrays. docs/specification.md has the layout."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import BadInput, blaming
from .forms import Evaluator, Form, read_form

Array = NDArray[Any]
StrPath = str | PathLike[str]

FORMAT_VERSION = 3
ROUNDINGS = ("exact", "truncate", "approximate")
REBASE_SITE, FORM_SITE = 1, 2
MAX_EXPANDED_ENTRIES = 1 << 27


def _integers(x: ArrayLike) -> Array:
    return np.asarray(x).astype(np.int64, casting="same_kind")


@dataclass(frozen=True)
class Input:
    """An integer x, whose tensor holds `scale * x + offset`. Arrays have the cells' shape."""

    tensor: str
    is_assumed: bool
    lo: Array
    hi: Array
    scale: Array
    offset: Array
    rounding: str
    lsbs_removed: Array
    index_bits: int  # for a form, of the table that would hold it
    index_signed: bool
    window: tuple[Array, Array] | None  # if it is clamped

    def place(self, x: ArrayLike) -> Array:
        """Along the table's axis, from 0. Under approximate rounding, the lower of the two."""
        x = _integers(x)
        if self.window is not None:
            x = np.clip(x, *self.window) - self.window[0]
        half = (1 << self.lsbs_removed) // 2 if self.rounding == "exact" else 0
        size = 1 << self.index_bits
        place = ((x + half) >> self.lsbs_removed) + (size // 2 if self.index_signed else 0)
        if np.any((place < 0) | (place >= size)):
            raise BadInput(f"a value of '{self.tensor}' overflows its table")
        return np.asarray(place)


@dataclass(frozen=True)
class Site:
    path: Path
    name: str
    ops: str
    inputs: tuple[Input, ...]
    output: tuple[Array, Array]  # declared
    max_error: int
    rebases: Array | None  # a record for each cell, if it is a rebase
    table_numbers: Array  # among the whole artifact's tables and forms
    form_windows: tuple[tuple[Array, Array], ...] = ()  # for each input, if it has forms
    is_inner: bool = False  # to a subnet, so that the model may not have its input

    @cached_property
    def forms(self) -> list[Form]:
        """The site's distinct forms, if it has any. They are read when first asked for."""
        if not self.form_windows:
            return []
        with blaming(self.path), h5py.File(self.path) as file:
            index, words = file["table_index"][:][np.unique(self.table_numbers)], file["forms"]
            return [read_form(words[int(it["row"]) : int(it["row"] + it["words"])]) for it in index]

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self.forms)

    def _expand_forms(self) -> Array:
        entries = len(self.forms) << sum(it.index_bits for it in self.inputs)
        if entries > MAX_EXPANDED_ENTRIES:
            raise BadInput(
                f"the site '{self.name}' has forms, which as tables would have {entries} entries;"
                " use its `forms` or `look_up`, or compile with --keep-bits"
            )
        sizes = [(1 << it.index_bits, it.index_signed) for it in self.inputs]
        xs = np.ix_(*(np.arange(size) - size // 2 * is_signed for size, is_signed in sizes))
        return np.array([self._evaluator(row, *xs).ravel() for row in range(len(self.forms))])

    @cached_property
    def tables(self) -> Array:
        """The site's distinct tables, a row each, or its forms written out as such."""
        if self.form_windows:
            return self._expand_forms()
        if self.rebases is not None:
            raise BadInput(f"the site '{self.name}' is a rebase, and has no table")
        with blaming(self.path), h5py.File(self.path) as file:
            index = file["table_index"][np.unique(self.table_numbers)]
            return np.array([file[it["dataset"]][it["row"]] for it in index])

    @cached_property
    def map(self) -> Array:
        """Each cell's row of `tables`, and its place in `forms`."""
        return np.asarray(np.searchsorted(np.unique(self.table_numbers), self.table_numbers))

    def look_up(self, *xs: ArrayLike) -> Array:
        """The result for integer tensors, which broadcast against the cells."""
        if self.form_windows:
            return self._apply_forms([_integers(it) for it in xs])
        tables, entry = self.tables, np.zeros((), np.int64)
        for source, x in zip(self.inputs, xs, strict=True):
            entry = (entry << source.index_bits) + source.place(x)
        return np.asarray(tables[self.map, entry])

    def _apply_forms(self, xs: list[Array]) -> Array:
        for source, (lo, hi), x in zip(self.inputs, self.form_windows, xs, strict=True):
            if np.any((x < lo) | (x > hi)):
                raise BadInput(f"a value of '{source.tensor}' overflows the window of its form")
        return self._evaluator(self.map, *xs)


@dataclass(frozen=True)
class Artifact:
    verdict: str
    digest: str
    sites: dict[str, Site]  # in graph order


def _window(cells: Array, k: int) -> tuple[Array, Array]:
    return cells["window"][..., 2 * k], cells["window"][..., 2 * k + 1]


def _index_holding(lo: int, hi: int) -> tuple[int, bool]:
    """The bits of the narrowest index for that range, and whether it has a sign."""
    return max(max(hi, ~lo, 0).bit_length() + (lo < 0), 1), lo < 0


def _read_input(row: Any, k: int, cells: Array, has_forms: bool) -> Input:
    lo, hi = cells["lo"][..., k], cells["hi"][..., k]
    bits, is_signed = (
        _index_holding(int(lo.min()), int(hi.max()))
        if has_forms
        else (int(row["index_bits"]), bool(row["index_signed"]))
    )
    is_clamped = "clamped" in row.dtype.names and row["clamped"]  # version 1 lacks it
    shifts = cells["lsbs_removed"][..., k] if is_clamped else row["lsbs_removed"]
    return Input(
        tensor=row["tensor"].decode(),
        is_assumed=bool(row["assumed"]),
        lo=lo,
        hi=hi,
        scale=cells["scale"][..., k],
        offset=cells["offset"][..., k],
        rounding=ROUNDINGS[row["rounding"]],
        lsbs_removed=np.full(cells.shape, shifts, np.int64),
        index_bits=bits,
        index_signed=is_signed,
        window=_window(cells, k) if is_clamped else None,
    )


def _read_site(path: Path, rows: dict[str, Array], number: int) -> Site:
    row = rows["sites"][number]

    def of_cells(dataset: str, first: str) -> Array:
        own = rows[dataset][int(row[first]) :][: row["cells"]]
        return own.reshape(row["cell_shape"][: row["cell_rank"]])

    cells = of_cells("cells", "first_cell")
    inputs = rows["inputs"][int(row["first_input"]) :][: row["inputs"]]
    has_forms = row["kind"] == FORM_SITE
    drift = int(row["drift"]) if "drift" in row.dtype.names else 0
    return Site(
        path=path,
        name=row["name"].decode(),
        ops=row["ops"].decode(),
        inputs=tuple(_read_input(it, k, cells, has_forms) for k, it in enumerate(inputs)),
        output=(cells["output_lo"], cells["output_hi"]),
        max_error=int(rows["results"][number]["max_error"]) + drift,
        rebases=of_cells("rebases", "first_rebase") if row["kind"] == REBASE_SITE else None,
        table_numbers=cells["table"],
        form_windows=tuple(_window(cells, k) for k in range(len(inputs) * has_forms)),
        is_inner="inner" in row.dtype.names and bool(row["inner"]),
    )


def read(path: StrPath) -> Artifact:
    """Takes the artifact at its word; `tluforge verify` is what checks it."""
    with blaming(path), h5py.File(path) as file:
        if file.attrs.get("format") != b"tluforge":
            raise ValueError("it is an HDF5 file, but no artifact of tluforge")
        if (version := file.attrs["format_version"]) > FORMAT_VERSION:
            raise ValueError(f"it has format version {version}; upgrade this package")
        rows = {it: file[it][:] for it in ("sites", "inputs", "cells", "rebases", "results")}
        sites = [_read_site(Path(path).absolute(), rows, i) for i in range(len(rows["sites"]))]
        verdict, digest = (file.attrs[it].decode() for it in ("verdict", "digest"))
        return Artifact(verdict, digest, {it.name: it for it in sites})
