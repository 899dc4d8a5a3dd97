"""This build against recorded.txt, which holds what an earlier build made of each shared model.

Each line has the verdict, the start of the digest, a hash of what the `onnx` export computes, the
model, and the options. A dash in place of the hash means that the export is not run: a layer was
skipped, whose float results can differ from one processor to another, or an input has no shape.

To record anew, or to fill in a new line that starts with three question marks, run

    TLUFORGE_SHARED=../shared PYTHONPATH=tests/python .venv/bin/python tests/shared/test_recorded.py

A line that changes shows a change in users' results, which CHANGELOG.md must explain.
"""

import hashlib
import json
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import pytest
from exports import outputs_of, random_feed, with_outputs
from harness import SHARED, run, usable

RECORD = Path(__file__).with_name("recorded.txt")
LINES = [it.split() for it in RECORD.read_text().splitlines()]

# The last bits of these ops depend on the processor, so their inputs are hashed in their place.
INEXACT_OPS = {"Sigmoid", "Softmax"}

# The settings files that the options can name, with their input and parameter scales.
EZKL_SCALES = {"4-7.json": (4, 7), "7-7.json": (7, 7), "13-13.json": (13, 13)}
EZKL_LIMITS = {"lookup_range": [-32768, 32768], "decomp_base": 16384, "decomp_legs": 2}
EZKL_LIMITS |= {"scale_rebase_multiplier": 1, "logrows": 17}


def write_ezkl_settings(folder):
    for name, (inputs, parameters) in EZKL_SCALES.items():
        arguments = EZKL_LIMITS | {"input_scale": inputs, "param_scale": parameters}
        (folder / name).write_text(json.dumps({"run_args": arguments}))


def with_exact_outputs(model):
    """The model, with each output behind an inexact op replaced by that op's input."""
    inexact, taps = set(), []
    for node in model.graph.node:
        if inexact.intersection(node.input):
            inexact.update(node.output)
        elif node.op_type in INEXACT_OPS:
            inexact.update(node.output)
            taps.append(node.input[0])
    kept = [it for it in model.graph.output if it.name not in inexact]
    del model.graph.output[:]
    model.graph.output.extend(kept)
    for name in taps:
        model = with_outputs(model, [name])
    return model


def ranges_to_draw_from(dtype, name, options):
    """Three ranges for an input. Where nothing bounds a float, they differ in size."""
    for option, value in pairwise(options):
        named, _, bounds = value.rpartition("=")
        if option == "--input-range" and named in ("", name):
            return [tuple(map(float, bounds.split(":")))] * 3
    if dtype.kind == "f":
        return [(-1, 1), (-16, 16), (-256, 256)]
    return [(np.iinfo(dtype).min, np.iinfo(dtype).max)] * 3


def seeded_feeds(model, options):
    rng, feeds = np.random.default_rng(0), [{}, {}, {}]
    for name, example in sorted(random_feed(model, 0, 1).items()):
        is_whole = example.dtype.kind != "f" or "--integer-inputs" in options
        ranges = ranges_to_draw_from(example.dtype, name, options)
        for feed, (lo, hi) in zip(feeds, ranges, strict=True):
            values = lo + (hi - lo) * rng.random(example.shape)
            feed[name] = np.asarray(np.rint(values) if is_whole else values, example.dtype)
    return feeds


def hash_of_export(folder, model, options):
    arguments = "a.h5", "--to", "onnx", "--model", model, "-o", "a.onnx", "--allow-failed"
    done = run("export", *arguments, cwd=folder)
    assert done.returncode == 0, done.stderr
    exported, digest = with_exact_outputs(onnx.load(folder / "a.onnx")), hashlib.sha256()
    for outputs in outputs_of(exported, seeded_feeds(exported, options)):
        for values in outputs.values():
            digest.update(f"{values.dtype} {values.shape}".encode())
            digest.update((values + values.dtype.type(0)).tobytes())  # adding 0 turns -0.0 into 0.0
    return digest.hexdigest()[:10]


def measure(line, folder):
    """The line, with this build's results in its first three words."""
    _, _, outputs, name, *options = line
    model = usable(SHARED / f"{name}.onnx", folder)
    if "--ezkl-settings" in options:
        write_ezkl_settings(folder)
    done = run("compile", model, "-o", "a.h5", "--json", *options, cwd=folder)
    assert done.returncode in (0, 1), done.stderr
    summary = json.loads(done.stdout)
    if outputs != "-":
        outputs = hash_of_export(folder, model, options)
    return [summary["verdict"], summary["digest"][:10], outputs, name, *options]


@pytest.mark.parametrize("line", LINES, ids=lambda line: " ".join(line[3:]))
def test_the_verdict_the_digest_and_the_outputs_are_as_recorded(line, tmp_path):
    assert measure(line, tmp_path) == line


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        RECORD.write_text("".join(" ".join(measure(it, Path(scratch))) + "\n" for it in LINES))
