"""What `enumerate` does, in NumPy: in place, on blocks that stay in the cache."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from models import OUTPUT_SCALE, OUTPUT_ZERO
from numpy.typing import NDArray
from scipy.special import erf

Floats = NDArray[np.float32]
Activation = Callable[[Floats, Floats], None]  # in place, with scratch of the same size

BLOCK = 1 << 14  # the fastest power of two


@dataclass
class Layer:
    shift: int
    bits: int
    channels: list[tuple[int, int, float]]  # lo, hi, scale


def relu(y: Floats, _: Floats) -> None:
    np.maximum(y, 0, out=y)


def gelu(y: Floats, curve: Floats) -> None:
    np.divide(y, np.float32(np.sqrt(2)), out=curve)
    erf(curve, out=curve)
    curve += 1
    y *= curve
    y *= 0.5


def evaluate(
    x: NDArray[Any], scale: float, activation: Activation, y: Floats, scratch: Floats
) -> None:
    np.multiply(x, scale, out=y, casting="same_kind")
    activation(y, scratch)
    y /= OUTPUT_SCALE
    np.rint(y, out=y)
    y += OUTPUT_ZERO
    np.clip(y, -128, 127, out=y)


def sweep(layer: Layer, activation: Activation) -> tuple[int, int, int]:
    """The points, the inexact points and the largest error."""
    points = inexact = max_error = 0
    lowest = -(1 << layer.bits) // 2
    centres = np.arange(lowest, -lowest) << layer.shift
    bias = (1 << layer.shift) // 2 - (lowest << layer.shift)
    ramp, table = np.arange(BLOCK), np.empty(len(centres), np.float32)
    buffers: list[Any] = [np.empty(BLOCK, it) for it in (np.int64, np.float32, np.float32)]
    for lo, hi, scale in layer.channels:
        evaluate(centres, scale, activation, table, np.empty_like(table))
        for first in range(lo, hi + 1, BLOCK):
            x, y, got = (it[: hi + 1 - first] for it in buffers)
            np.add(ramp[: len(x)], first, out=x)
            evaluate(x, scale, activation, y, got)
            x += bias
            x >>= layer.shift
            table.take(x, out=got, mode="clip")
            y -= got
            np.abs(y, out=y)
            points += len(x)
            inexact += int(np.count_nonzero(y != 0))
            max_error = max(max_error, int(y.max()))
    return points, inexact, max_error
