"""What an artifact's tables do to the whole model, on samples."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .artifact import Array, StrPath
from .errors import BadInput
from .probes import Probed
from .runtime import Session
from .samples import Feed, Samples


@dataclass(frozen=True)
class Score:
    """One run's output beside the original's. A class is the greatest along the last axis."""

    accuracy: float | None  # with labels
    agreement: float | None  # of the classes, if the output has any
    rms_error: float
    max_error: float


@dataclass(frozen=True)
class SiteLoss:
    name: str
    share: float  # of the squared changes that the sites make to the output, one at a time
    alone: Score  # with no other site tabled


@dataclass(frozen=True)
class Escape:
    """Values that reached a site from outside their cells' domains."""

    site: str
    ops: str
    tensor: str
    basis: str
    is_clamped: bool
    samples: int
    values: int
    farthest: int  # in steps of x


@dataclass(frozen=True)
class Evaluation:
    verdict: str
    samples: int
    output: str
    original_ran: bool  # if onnxruntime cannot load it, `untabled` stands for it
    original: Score
    untabled: Score  # the network with no table, which shows what quantizing alone does
    tabled: Score
    sites: list[SiteLoss]
    escapes: list[Escape]


def _classes(labels: Array, scores: Array) -> Array:
    if scores.shape[-1] < 2:
        raise BadInput("labels need an output with a score for each class along its last axis")
    if labels.size == scores.size:
        labels = labels.reshape(scores.shape).argmax(axis=-1)
    if labels.size != len(scores):
        raise BadInput(f"there are {labels.size} labels for {len(scores)} predictions")
    if not np.isin(labels, np.arange(scores.shape[-1])).all():
        raise BadInput(f"labels must be whole numbers from 0 to {scores.shape[-1] - 1}")
    return labels.ravel()


def _score(found: Array, original: Array, classes: Array | None) -> Score:
    chosen, gaps = found.argmax(axis=-1), np.where(found == original, 0, abs(found - original))
    return Score(
        accuracy=None if classes is None else float(np.mean(chosen == classes)),
        agreement=float(np.mean(chosen == original.argmax(-1))) if found.shape[-1] > 1 else None,
        rms_error=float(np.sqrt(np.mean(gaps**2))),
        max_error=float(gaps.max()),
    )


def _rows(results: Iterable[Array]) -> Array:
    outputs = [np.atleast_1d(it).astype(np.float64) for it in results]
    # A classifier that ends in a pool leaves axes of 1 after its classes.
    width = next((it for it in outputs[0].shape[:0:-1] if it > 1), outputs[0].shape[-1])
    return np.concatenate([it.reshape(-1, width) for it in outputs])


def _escapes(probed: Probed, feeds: Sequence[Feed]) -> list[Escape]:
    sources = [(site, it) for site in probed.sites for it in site.inputs]
    counts = np.zeros((len(sources), 3), np.int64)
    for inputs in probed.inputs(feeds, tabled=True):
        xs = (x for own in inputs for x in own)
        for row, (_, source), x in zip(counts, sources, xs, strict=True):
            beyond = np.maximum(source.lo - x, x - source.hi)
            outside = np.count_nonzero(beyond > 0)
            row[:] = row[0] + (outside > 0), row[1] + outside, beyond.max(initial=row[2])
    return [
        Escape(
            site.name,
            site.ops,
            it.tensor,
            "assumed" if it.is_assumed else "proved",
            it.window is not None,
            *row,
        )
        for (site, it), row in zip(sources, counts.tolist(), strict=True)
        if row[0]
    ]


def _original_rows(model: StrPath, name: str, feeds: Sequence[Feed]) -> Array | None:
    try:
        session = Session(str(model), model)
    except BadInput:  # as with QONNX's ops, which the network spells out
        return None
    return _rows(session.run(feed, [name])[0] for feed in feeds)


def evaluate(
    artifact: StrPath,
    model: StrPath,
    samples: Samples,
    *,
    output: str | None = None,
    by_site: bool = True,
) -> Evaluation:
    """Compares one output, by default the first. `by_site` runs the samples again for each site."""
    probed = Probed(artifact, model)
    name, count = output or probed.outputs[0], len(probed.sites)
    if name not in probed.outputs:
        raise BadInput(f"{model} has no output '{name}', but only {probed.outputs}")

    def run(is_tabled: Callable[[int], bool]) -> Array:
        switches = list(map(is_tabled, range(count)))
        return _rows(probed.output(samples.feeds, name, switches))

    untabled, own = run(lambda _: False), _original_rows(model, name, samples.feeds)
    original = untabled if own is None else own
    classes = None if samples.labels is None else _classes(samples.labels, original)
    changes, scores = [], []
    for number in range(count if by_site else 0):
        alone = run(number.__eq__)
        changes.append(_score(alone, untabled, None).rms_error ** 2)
        scores.append(_score(alone, original, classes))
    return Evaluation(
        verdict=probed.artifact.verdict,
        samples=len(samples.feeds),
        output=name,
        original_ran=own is not None,
        original=_score(original, original, classes),
        untabled=_score(untabled, original, classes),
        tabled=_score(run(lambda _: True), original, classes),
        sites=[
            SiteLoss(site.name, change / (sum(changes) or 1), score)
            for site, change, score in zip(probed.sites, changes, scores, strict=False)
        ],
        escapes=_escapes(probed, samples.feeds),
    )
