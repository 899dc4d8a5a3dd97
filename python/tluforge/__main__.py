"""python -m tluforge calibrate|evaluate"""

import argparse
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from .calibration import Calibration, calibrate
from .errors import BadInput, SystemFailure, blaming
from .evaluation import Evaluation, Score, evaluate
from .models import external_files
from .samples import load_samples
from .text import grid

SAMPLES = "an .npy, an .npz with an array for each input, or ezkl's input.json"


def _describe_calibration(done: Calibration, path: Path) -> Iterator[str]:
    yield f"Wrote {len(done.ranges)} ranges to {path}, from {done.samples} samples."
    if done.undefined:
        yield f"These were NaN on every sample, and have no range: {', '.join(done.undefined)}"
    if not done.held_out:
        yield "No sample was held out, so nothing is known of how often others leave them."
        return
    share = done.escaping / done.held_out
    yield f"{done.escaping} of {done.held_out} held-out samples ({share:.1%}) leave some range."
    yield from (f"  {name}: {count}" for name, count in done.escapes.items())


def _figures(score: Score) -> list[str]:
    shares = ["-" if it is None else f"{it:.2%}" for it in (score.accuracy, score.agreement)]
    return [*shares, f"{score.rms_error:.4g}", f"{score.max_error:.4g}"]


def _describe_evaluation(done: Evaluation) -> Iterator[str]:
    headings = ["accuracy", "agreement", "rms error", "max error"]
    runs = {"original": done.original, "no tables": done.untabled, "all tables": done.tabled}
    if not done.original_ran:
        del runs["original"]
        yield "onnxruntime cannot load the original, so the network with no tables stands for it."
    if done.tabled.accuracy is None:
        yield "Accuracy needs labels: give --labels, or an array `labels` in the .npz."
    yield f"'{done.output}' on {done.samples} samples; the artifact's verdict is {done.verdict}.\n"
    yield from grid([["", *headings], *([name, *_figures(it)] for name, it in runs.items())])
    if done.sites:
        rows = [[it.name, *_figures(it.alone), f"{it.share:.1%}"] for it in done.sites]
        yield ""
        yield from grid([["one table alone", *headings, "share of loss"], *rows])
    yield "\nOutside their domains:" if done.escapes else "\nNo value left its domain."
    for it in done.escapes:
        fate = "it is clamped" if it.is_clamped else "what a consumer does there is not verified"
        yield (
            f"  {it.site} ({it.ops}): {it.tensor} in {it.samples} of the samples,"
            f" up to {it.farthest} past the {it.basis} domain; {fate}"
        )


def _calibrate(given: argparse.Namespace) -> None:
    read = (given.model, given.samples, given.held_out, given.artifact)
    if given.output.resolve() in {
        it.resolve() for it in (*read, *external_files(given.model)) if it
    }:
        raise BadInput(f"the output {given.output} is an input too; name another file")
    samples = load_samples(given.samples, given.model)
    held_out = load_samples(given.held_out, given.model) if given.held_out else given.hold_out
    done = calibrate(
        given.model, samples, margin=given.margin, held_out=held_out, artifact=given.artifact
    )
    with blaming(given.output):
        done.write(given.output)
    summary = {**asdict(done), "ranges": len(done.ranges)}
    lines = _describe_calibration(done, given.output)
    print(json.dumps(summary, indent=1) if given.json else "\n".join(lines))


def _evaluate(given: argparse.Namespace) -> None:
    samples = load_samples(given.samples, given.model, given.labels)
    done = evaluate(
        given.artifact, given.model, samples, output=given.tensor, by_site=not given.no_shares
    )
    lines = _describe_evaluation(done)
    print(json.dumps(asdict(done), indent=1) if given.json else "\n".join(lines))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m tluforge")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    first = commands.add_parser("calibrate", help="write a --ranges file from samples")
    first.add_argument("model", type=Path)
    first.add_argument("samples", type=Path, help=SAMPLES)
    first.add_argument("-o", "--output", type=Path, required=True, metavar="RANGES.json")
    first.add_argument(
        "--margin",
        type=float,
        default=0.1,
        help="of a range's width, added at each end (default 0.1)",
    )
    held = first.add_mutually_exclusive_group()
    held.add_argument(
        "--hold-out", type=float, default=0.2, metavar="SHARE", help="of the samples (default 0.2)"
    )
    held.add_argument("--held-out", type=Path, metavar="FILE", help="other samples instead")
    first.add_argument("--artifact", type=Path, help="measure only the inputs of its sites")
    first.set_defaults(run=_calibrate)

    second = commands.add_parser("evaluate", help="run an artifact's network beside the original")
    second.add_argument("artifact", type=Path)
    second.add_argument("samples", type=Path, help=SAMPLES)
    second.add_argument("--model", type=Path, required=True)
    second.add_argument(
        "--labels", type=Path, help="an .npy of classes, unless the .npz has `labels` or `y`"
    )
    second.add_argument("--tensor", help="the output to compare (default: the first)")
    second.add_argument("--no-shares", action="store_true", help="skip the run for each site")
    second.set_defaults(run=_evaluate)

    for it in (first, second):
        it.add_argument("--json", action="store_true", help="print one JSON document")
    return parser


def main() -> int:
    given = _parser().parse_args()
    try:
        given.run(given)
    except (BadInput, SystemFailure) as error:
        print(f"tluforge: {error}", file=sys.stderr)
        return 2 if isinstance(error, BadInput) else 3
    return 0


if __name__ == "__main__":
    sys.exit(main())
