"""Ranges from samples, and how often other samples leave them."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .artifact import Array, StrPath
from .errors import BadInput
from .probes import Probed
from .runtime import tapped
from .samples import Feed, Samples

Range = tuple[float, float]
# Tensors by name, each with half the step between its values. A name may come twice.
Tensors = Iterator[tuple[str, Array, Array | float]]
Measure = Callable[[Sequence[Feed]], Iterator[Tensors]]  # for each feed in turn


@dataclass(frozen=True)
class Calibration:
    ranges: dict[str, Range]
    samples: int  # that gave the ranges
    held_out: int
    escaping: int  # of those, how many leave some range
    escapes: dict[str, int]  # the same for each tensor that any leaves
    undefined: list[str]  # tensors that were NaN throughout

    def write(self, path: StrPath) -> None:
        """As --ranges reads them, a tensor a line."""
        lines = (f" {json.dumps(name)}: {json.dumps(it)}" for name, it in self.ranges.items())
        Path(path).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _of_all_tensors(model: StrPath) -> Measure:
    session = tapped(model)

    def measure(feed: Feed) -> Tensors:
        yield from ((name, it, 0.0) for name, it in feed.items() if it.dtype.kind != "b")
        # Asked for none, onnxruntime would give all.
        found = session.run(feed, session.floats) if session.floats else []
        yield from ((name, it, 0.0) for name, it in zip(session.floats, found, strict=True))

    return lambda feeds: map(measure, feeds)


def _of_site_inputs(artifact: StrPath, model: StrPath) -> Measure:
    probed = Probed(artifact, model)

    def measure(inputs: list[list[Array]]) -> Tensors:
        for site, xs in zip(probed.sites, inputs, strict=True):
            for source, x in zip(site.inputs, xs, strict=True):
                if not site.is_inner:
                    yield source.tensor, x * source.scale + source.offset, abs(source.scale) / 2

    return lambda feeds: map(measure, probed.inputs(feeds, tabled=False))


def _span(measure: Measure, feeds: Sequence[Feed]) -> dict[str, Range]:
    spans: dict[str, Range] = {}
    for tensors in measure(feeds):
        for name, values, slack in tensors:
            if not values.size:
                continue
            lo, hi = spans.get(name, (np.inf, -np.inf))
            spans[name] = (
                float(np.fmin.reduce(values - np.float64(slack), None, initial=lo)),
                float(np.fmax.reduce(values + np.float64(slack), None, initial=hi)),
            )
    return spans


def _widen(lo: float, hi: float, margin: float) -> Range:
    # An infinite end, as of a mask, says nothing of how far the other may move.
    return (
        (lo - margin * (hi - lo), hi + margin * (hi - lo))
        if np.isfinite(hi - lo)
        else (-np.inf, np.inf)
    )


def _escaped(tensors: Tensors, ranges: dict[str, Range]) -> set[str]:
    found = ((name, it.astype(np.float64)) for name, it, _ in tensors if name in ranges)
    return {name for name, it in found if np.any((it < ranges[name][0]) | (it > ranges[name][1]))}


def _split(feeds: Sequence[Feed], share: float) -> tuple[list[Feed], list[Feed]]:
    if not 0 <= share < 1:
        raise BadInput(f"the share to hold out is from 0 to below 1, not {share}")
    shuffled = [feeds[i] for i in np.random.default_rng(0).permutation(len(feeds))]
    held = int(share * len(feeds))
    return shuffled[held:], shuffled[:held]


def calibrate(
    model: StrPath,
    samples: Samples,
    *,
    margin: float = 0.1,
    held_out: Samples | float = 0.2,
    artifact: StrPath | None = None,
) -> Calibration:
    """Measures each tensor's range, and moves each end out by `margin` times its width.

    `held_out` is other samples, or the share of these that is kept back. With an artifact, only
    the inputs of its sites are measured, in the model's integer program.
    """
    if not 0 <= margin < np.inf:
        raise BadInput(f"the margin is a number from 0 up, not {margin}")
    fitted, held = (
        (samples.feeds, held_out.feeds)
        if isinstance(held_out, Samples)
        else _split(samples.feeds, held_out)
    )
    measure = _of_site_inputs(artifact, model) if artifact else _of_all_tensors(model)
    spans = _span(measure, fitted)
    ranges = {name: _widen(lo, hi, margin) for name, (lo, hi) in spans.items() if lo <= hi}
    escaped = [_escaped(it, ranges) for it in measure(held)]
    counts = Counter(name for names in escaped for name in names)
    escapes = {name: counts[name] for name in ranges if counts[name]}
    undefined = [name for name in spans if name not in ranges]
    return Calibration(ranges, len(fitted), len(held), sum(map(bool, escaped)), escapes, undefined)
