"""The exact forms of wide sites, from their words. docs/specification.md has the layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

AFFINE, THRESHOLDS, SUM, PRODUCT = 1, 2, 3, 4
APPROXIMATE = 256  # in a form's first word
MAX_THRESHOLDS, MAX_HEIGHT_BITS = 1 << 24, 56


class Affine(NamedTuple):
    """clip((multiplier * clip(x, first, last) + offset) >> shift, lo, hi)"""

    first: int
    last: int
    multiplier: int
    offset: int
    shift: int
    lo: int
    hi: int


@dataclass(frozen=True)
class Thresholds:
    """values[k], where k of the thresholds are at most x."""

    thresholds: Integers
    values: Integers


Unary = Affine | Thresholds


@dataclass(frozen=True)
class Join:
    """outer(terms[0](a) + terms[1](b)), or the same of their product."""

    is_product: bool
    terms: tuple[Unary, Unary]
    outer: Unary


Form = Affine | Thresholds | Join


class _Reader:
    def __init__(self, words: Integers) -> None:
        self.rest = words

    def take(self, count: int) -> Integers:
        if count > len(self.rest):
            raise ValueError("the words of a form end too soon")
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def word(self) -> int:
        return int(self.take(1)[0])

    def numbers(self, count: int) -> Integers:
        first, last, bits = self.take(3).tolist()
        if not 0 <= bits <= MAX_HEIGHT_BITS:
            raise ValueError(f"a form has heights of {bits} bits")
        places, parts = np.arange(count, dtype=np.int64), max(count - 1, 1)
        # In two parts, since (last - first) * places could pass int64.
        quotient, remainder = divmod(last - first, parts)
        line: Integers = first + quotient * places + remainder * places // parts
        packed = self.take(-(-count * bits // 64)).astype("<i8").view(np.uint8)
        digits = np.unpackbits(packed, count=count * bits, bitorder="little").reshape(count, bits)
        return line + digits @ (1 << np.arange(bits, dtype=np.int64))

    def unary(self, kind: int) -> Unary:
        if kind == AFFINE:
            return Affine(*self.take(len(Affine._fields)).tolist())
        if kind != THRESHOLDS:
            raise ValueError(f"it has a form of the unknown kind {kind}")
        if not 0 <= (count := self.word()) <= MAX_THRESHOLDS:
            raise ValueError(f"a form has {count} thresholds")
        return Thresholds(self.numbers(count), self.numbers(count + 1))


def read_form(words: Integers) -> Form:
    reader = _Reader(words)
    kind = reader.word() & ~APPROXIMATE
    if kind not in (SUM, PRODUCT):
        return reader.unary(kind)
    reader.take(2)  # The exponents serve only the proof.
    a, b, outer = (reader.unary(reader.word()) for _ in range(3))
    return Join(kind == PRODUCT, (a, b), outer)


class _Unaries:
    """Many functions side by side. Each is an affine part plus thresholds, of which one is zero."""

    def __init__(self, unaries: Sequence[Unary]) -> None:
        no_line = Affine(0, 0, 0, 0, 0, 0, 0)
        no_steps = Thresholds(np.zeros(0, np.int64), np.zeros(1, np.int64))
        lines = [it if isinstance(it, Affine) else no_line for it in unaries]
        steps = [it if isinstance(it, Thresholds) else no_steps for it in unaries]
        self._lines = np.array(lines, np.int64).T
        # The runs of all, end to end. Nothing reads where a function's first run starts.
        self._starts = np.concatenate([part for it in steps for part in ([0], it.thresholds)])
        self._values = np.concatenate([it.values for it in steps])
        counts = np.array([len(it.thresholds) for it in steps])
        self._last = np.cumsum(counts + 1) - 1
        self._first, self._depth = self._last - counts, int(counts.max()).bit_length()

    def __call__(self, rows: Integers | int, x: Integers) -> Integers:
        first, last, multiplier, offset, shift, lo, hi = self._lines[:, rows]
        line = np.clip((multiplier * np.clip(x, first, last) + offset) >> shift, lo, hi)
        run, last_run = self._first[rows], self._last[rows]
        for bit in reversed(range(self._depth)):
            tried = np.minimum(run + (1 << bit), last_run)
            run = np.where(self._starts[tried] <= x, tried, run)
        return np.asarray(line + self._values[run])


class Evaluator:
    """Applies the forms of one site to whole tensors."""

    def __init__(self, forms: Sequence[Form]) -> None:
        joins = [it for it in forms if isinstance(it, Join)]
        self._terms = [_Unaries(it) for it in zip(*(it.terms for it in joins), strict=True)]
        self._outer = _Unaries([it.outer if isinstance(it, Join) else it for it in forms])
        self._is_product = any(it.is_product for it in joins)

    def __call__(self, rows: Integers | int, *xs: Integers) -> Integers:
        """`rows` says which form each element takes, and broadcasts against the inputs."""
        if not self._terms:
            return self._outer(rows, *xs)
        a, b = (term(rows, x) for term, x in zip(self._terms, xs, strict=True))
        return self._outer(rows, a * b if self._is_product else a + b)
