import base64
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from concrete import fhe

# A NumPy array, or while Concrete traces the network an encrypted one.
Tensor = Any
Ints = Sequence[int]

MOVES = ("index_static", "reshape", "transpose")

inf, nan, erf = np.inf, np.nan, np.vectorize(math.erf, otypes=[np.float64])


def unpack(dtype: str, shape: Ints, text: str) -> Tensor:
    array = np.frombuffer(base64.b64decode(text), dtype).reshape(shape)
    return array.astype(np.float64 if array.dtype.kind == "f" else np.int64)


def rounded(x: Tensor, dtype: str) -> Tensor:
    """In the clear every value is a float64, which is rounded after each op as its type would."""
    return np.asarray(x).astype(dtype).astype(np.float64)


def at_least(a: Tensor, b: Tensor) -> Tensor:
    return np.where(a >= b, a, nan)


def at_most(a: Tensor, b: Tensor) -> Tensor:
    return np.where(a <= b, a, nan)


def guard(a: Tensor, b: Tensor) -> Tensor:
    return np.where(np.isnan(b), nan, a)


def select(condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return guard(np.where(condition != 0, a, b), condition)


def scale(a: Tensor, exponent: Tensor) -> Tensor:
    return a * np.exp2(np.trunc(exponent))


def log_softmax(x: Tensor, axes: Ints) -> Tensor:
    x = x - x.max(tuple(axes), keepdims=True)
    return x - np.log(np.exp(x).sum(tuple(axes), keepdims=True))


def arg_max(x: Tensor, axes: Ints, takes_last: bool) -> Tensor:
    (axis,) = axes
    return x.shape[axis] - 1 - np.flip(x, axis).argmax(axis) if takes_last else x.argmax(axis)


def given(x: Tensor, shape: Ints, dtype: str) -> Tensor:
    if np.shape(x) != tuple(shape):
        raise ValueError(f"an input has the shape {np.shape(x)}, and not {tuple(shape)}")
    return rounded(x, dtype) if np.dtype(dtype).kind == "f" else np.asarray(x, np.float64)


def checked(x: Tensor, lo: Tensor, hi: Tensor) -> Tensor:
    if not np.all((lo <= x) & (x <= hi) & (x == np.rint(x))):
        raise ValueError("an input is NaN, or outside the range for which the circuit was verified")
    return np.asarray(x).astype(np.int64, order="C")  # Concrete assumes that order


def whole(x: Tensor) -> Tensor:
    if not np.all(x == np.rint(x)):
        raise ValueError("an input was taken to hold whole numbers, but it does not")
    return x


def one_hot(x: Tensor) -> Tensor:
    if not (np.all((x == 0) | (x == 1)) and np.all(x.sum(axis=-1) == 1)):
        raise ValueError("an input was taken to be one-hot, but it is not")
    return x


def bounded(x: Tensor, lo: int, hi: int) -> Tensor:
    """Marks the tensor with its verified bounds, for `VerifiedBounds`."""
    if isinstance(x, fhe.tracing.Tracer):
        before = x.computation.properties.get("verified", (lo, hi))
        x.computation.properties["verified"] = min(lo, before[0]), max(hi, before[1])
    return x


class VerifiedBounds(fhe.GraphProcessor):  # type: ignore[misc]
    """Replaces what Concrete has sampled, wherever a width decides the result.

    Between those places arithmetic is linear, and so right even if it wraps.
    """

    def apply(self, graph: fhe.Graph) -> None:
        bounds: dict[fhe.Node, Ints] = {}
        for node in graph.query_nodes(ordered=True):
            if node.properties.get("name") in MOVES:  # Concrete needs them to keep their sign
                bounds[node] = bounds[graph.ordered_preds_of(node)[0]]
            else:
                bounds[node] = node.properties.get("verified", node.bounds)
        graph.update_with_bounds({it: {"min": lo, "max": hi} for it, (lo, hi) in bounds.items()})


def zeros_like(x: Tensor, shape: Ints) -> Tensor:
    return (
        fhe.zeros(tuple(shape)) if isinstance(x, fhe.tracing.Tracer) else np.zeros(shape, x.dtype)
    )


def spread(x: Tensor, shape: Ints) -> Tensor:
    return x if x.shape == tuple(shape) else x + np.zeros(shape, np.int64)


def reshaped(x: Tensor, shape: Ints) -> Tensor:
    """Concrete's own reshape neither takes nor gives a scalar."""
    if not x.shape:
        return spread(x, shape)
    return x.reshape(shape) if shape else x[(0,) * len(x.shape)]


def along(axis: int, index: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, index)


def pad(x: Tensor, axis: int, before: int, after: int, fill: Tensor) -> Tensor:
    def slab(extent: int) -> list[Tensor]:
        shape = (*x.shape[:axis], extent, *x.shape[axis + 1 :])
        return [zeros_like(x, shape) + fill] if extent else []

    return np.concatenate((*slab(before), x, *slab(after)), axis=axis) if before or after else x


def take(x: Tensor, axis: int, positions: Tensor, fill: Tensor) -> Tensor:
    """A position of -1 is filled. The fill may differ from channel to channel."""
    if np.size(fill) > 1:
        is_filled = (positions < 0).reshape(-1, *[1] * (len(x.shape) - axis - 1))
        return take(x, axis, positions, 0) + np.where(is_filled, fill, 0)
    x = pad(x, axis, 0, int(positions.min() < 0), fill)
    return x[along(axis, positions % x.shape[axis])]


@dataclass(frozen=True)
class Window:
    """How a kernel slides along each axis after the batch and the channels."""

    kernel: Ints
    strides: Ints
    dilations: Ints
    before: Ints
    after: Ints
    places: Ints

    def padded(self, x: Tensor, fill: int) -> Tensor:
        for axis, ends in enumerate(zip(self.before, self.after, strict=True), 2):
            x = pad(x, axis, *ends, fill)
        return x

    def taps(self, x: Tensor, fill: int) -> list[Tensor]:
        """For each position in the window, what lies there at all its places."""
        x = self.padded(x, fill)
        axes = zip(self.kernel, self.strides, self.dilations, self.places, strict=True)
        slices = [
            [slice(k * apart, k * apart + (places - 1) * stride + 1, stride) for k in range(size)]
            for size, stride, apart, places in axes
        ]
        return [x[(slice(None), slice(None), *it)] for it in product(*slices)]

    def convolve(self, x: Tensor, weights: Tensor, groups: int) -> Tensor:
        x, lift = self.padded(x, 0), (1,) * (2 - len(self.kernel))  # Concrete's is two-dimensional
        sums = fhe.conv(
            x.reshape((*x.shape, *lift)),
            weights.reshape((*weights.shape, *lift)),
            strides=(*self.strides, *lift),
            dilations=(*self.dilations, *lift),
            group=groups,
        )
        return sums.reshape((*sums.shape[:2], *self.places))

    def convolve_transposed(self, x: Tensor, weights: Tensor, groups: int) -> Tensor:
        """It is a plain convolution by the reversed kernel, with zeros put between the inputs."""
        axes = zip(self.kernel, self.strides, self.dilations, self.before, self.places, strict=True)
        for axis, (size, stride, apart, before, places) in enumerate(axes, 2):
            reach = (size - 1) * apart
            origins, gaps = np.divmod(np.arange(places + reach) - reach + before, stride)
            is_input = (gaps == 0) & (origins >= 0) & (origins < x.shape[axis])
            x = take(x, axis, np.where(is_input, origins, -1), 0)
        grouped = weights.reshape(groups, -1, *weights.shape[1:]).swapaxes(1, 2)
        spatial, none = range(2, weights.ndim), [0] * len(self.kernel)
        weights = np.flip(grouped.reshape(-1, *grouped.shape[2:]), tuple(spatial)).copy()
        plain = Window(self.kernel, [1] * len(spatial), self.dilations, none, none, self.places)
        return plain.convolve(x, weights, groups)


def total(parts: list[Tensor]) -> Tensor:
    return sum(parts[1:], parts[0])


def elements(x: Tensor, axes: Ints) -> list[Tensor]:
    """The slices that a reduction along those axes combines."""
    parts = [x]
    for axis in axes:
        parts = [it[along(axis, slice(i, i + 1))] for it in parts for i in range(x.shape[axis])]
    return parts


@dataclass(frozen=True)
class Index:
    """An integer y whose low bits are removed to index a table."""

    shift: int
    bits: int
    is_signed: bool = False
    is_exact: bool = True

    def look_up(self, y: Tensor, table: Callable[[Tensor], Tensor], lo: int, hi: int) -> Tensor:
        shift, is_exact = self.shift, self.is_exact
        if not shift and MAY_ROUND:
            # It costs nothing, and frees the table from the width of whatever else y is summed in.
            y, shift, is_exact = y * 2, 1, False
        size = 1 << shift + self.bits
        least = -size // 2 if self.is_signed else 0
        y = bounded(y, least, least + size - 1)
        if shift:
            exactness = fhe.Exactness.EXACT if is_exact else fhe.Exactness.APPROXIMATE
            y = fhe.round_bit_pattern(y, shift, overflow_protection=False, exactness=exactness)
            y = bounded(y, least, least + size - 1)
        return bounded(fhe.univariate(lambda it: table(it >> shift))(y), lo, hi)


def greatest(parts: list[Tensor], index: Index, span: int) -> Tensor:
    """`index` must hold any difference between two parts, which is at most `span`."""
    while len(parts) > 1:
        a, b, *rest = parts
        parts = [*rest, b + index.look_up(a - b, lambda it: np.clip(it, 0, span), 0, span)]
    return parts[0]


def multiply(a: Tensor, b: Tensor, left: Ints, right: Ints) -> Tensor:
    """By the quarter squares of a sum and of a difference. `left` and `right` bound a and b."""

    def quarter_square(y: Tensor, lo: int, hi: int) -> Tensor:
        index, most = Index(0, max(hi - lo, 1).bit_length()), max(lo * lo, hi * hi) // 4
        return index.look_up(y - lo, lambda it: np.minimum(it + lo, hi) ** 2 // 4, 0, most)

    sums = quarter_square(a + b, left[0] + right[0], left[1] + right[1])
    return sums - quarter_square(a - b, left[0] - right[1], left[1] - right[0])


def as_left(x: Tensor) -> Tensor:
    """A matrix product's operands, shaped so that the factors of each term broadcast together."""
    return x.reshape((*x.shape, 1))


def as_right(x: Tensor) -> Tensor:
    return x.reshape((*x.shape[:-2], 1, *x.shape[-2:]) if len(x.shape) > 1 else (1, *x.shape, 1))


@dataclass(frozen=True)
class Saturation:
    """Takes whole blocks off y, and leaves one either side of those that hold a window."""

    index: Index
    offset: int
    lowest: int
    highest: int

    def apply(self, y: Tensor) -> Tensor:
        def excess(block: Tensor) -> Tensor:
            return (
                block - np.clip(block, self.lowest, self.highest) + self.lowest
            ) << self.index.shift

        top = (1 << self.index.bits) - 1
        return y - self.index.look_up(y + self.offset, excess, int(excess(0)), int(excess(top)))


@dataclass(frozen=True)
class Gate:
    """Takes one input of a site to its place in the table. Arrays have a value for each cell."""

    shape: Ints
    factor: Tensor
    offset: Tensor
    saturation: Saturation | None
    index: Index
    first: int
    last: Tensor
    bits: int  # of its place
    needs_table: bool  # to find its place, if the site has two inputs

    def scaled(self, x: Tensor) -> Tensor:
        y = spread(x * self.factor + self.offset, self.shape)
        return self.saturation.apply(y) if self.saturation else y

    def place(self, index: Tensor) -> Tensor:
        return np.clip(index - self.first, 0, self.last)

    def packed(self, x: Tensor, stride: int) -> Tensor:
        if not self.needs_table:
            return (self.scaled(x) - self.first) * stride
        top = int(np.max(self.last)) * stride
        return self.index.look_up(self.scaled(x), lambda it: self.place(it) * stride, 0, top)


@dataclass(frozen=True)
class Site:
    tables: Tensor
    rows: Tensor  # for each cell
    gates: Sequence[Gate]

    def read(self, index: Index, y: Tensor, place: Callable[[Tensor], Tensor]) -> Tensor:
        ends = int(self.tables.min()), int(self.tables.max())
        return index.look_up(y, lambda it: self.tables[self.rows, place(it)], *ends)

    def apply(self, *inputs: Tensor) -> Tensor:
        if len(inputs) == 1:
            (gate,) = self.gates
            return self.read(gate.index, gate.scaled(*inputs), gate.place)
        first, second = self.gates
        y = first.packed(inputs[0], 1 << second.bits) + second.packed(inputs[1], 1)
        last = self.tables.shape[1] - 1
        return self.read(Index(0, last.bit_length()), y, lambda it: np.clip(it, 0, last))


def compile_network(
    network: Callable[..., Any], inputs: dict[str, Tensor], **options: Any
) -> fhe.Circuit:
    # Either adjustment would change an index that was verified.
    untouched = fhe.ApproximateRoundingConfig(
        logical_clipping=False, approximate_clipping_start_precision=False, symetrize_deltas=False
    )
    configuration = fhe.Configuration(
        additional_pre_processors=[VerifiedBounds()], approximate_rounding_config=untouched
    )
    compiler = fhe.Compiler(network, dict.fromkeys(inputs, "encrypted"))
    sample = tuple(inputs.values())
    return compiler.compile([sample if len(sample) > 1 else sample[0]], configuration, **options)


# The export turns this off if the network has a table too wide for a circuit that rounds.
MAY_ROUND = True
