"""The rebasing schemes, straight from their definitions, in Python's integers."""

import math

import numpy as np

SCHEMES = ["away", "up", "floor", "double"]


def rescale(xs, multiplier, shift, scheme):
    if scheme == "reduced":
        return rescale(xs, min((multiplier + 2**15) // 2**16, 2**15 - 1), shift - 16, "up")
    products = np.asarray(xs).astype(object) * multiplier
    if scheme == "double" and shift > 31:
        return rescale(rescale(xs, multiplier, 31, "up"), 1, shift - 31, "away")
    if scheme == "floor":
        return products // 2**shift
    if scheme == "away":
        return np.sign(products) * ((2 * abs(products) + 2**shift) // 2 ** (shift + 1))
    return (2 * products + 2**shift) // 2 ** (shift + 1)


def multiplier_of(ratio):
    mantissa, exponent = math.frexp(ratio)
    return math.floor(mantissa * 2**31 + 0.5), 31 - exponent


def away(values):
    return np.sign(values) * np.floor(abs(values) + 0.5)


def results(xs, expected, got):
    """The counts and the witness of a site of one cell."""
    expected, got = np.asarray(expected).astype(np.int64), np.asarray(got).astype(np.int64)
    errors = abs(expected - got)
    at = errors.argmax()
    worst = {"cell": 0, "input": [xs[at]], "expected": expected[at], "got": got[at]}
    counts = {"points": len(xs), "inexact": np.count_nonzero(errors), "max_error": errors[at]}
    return counts | {"worst": worst if errors[at] else None}


def part(row, like):
    return {key: row[key] for key in like}
