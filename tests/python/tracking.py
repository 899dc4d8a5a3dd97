"""Compiles a float model to fixed point, and measures how closely its export follows it."""

import json

import numpy as np
from exports import export, outputs_of
from runtime import Runtime


def measured_ranges(model, feeds, margin=0.25):
    """The range of each variable tensor over the feeds, widened on both sides if it is a float."""
    runtime, ranges = Runtime(model), {}
    runs = [runtime.run(feed) for feed in feeds]
    for name in sorted(runtime.variables):
        values = np.concatenate([it[name].ravel() for it in runs])
        if values.size and values.dtype != bool:
            reach = float(abs(values[values > -1e4]).max(initial=0))  # masks aside
            slack = margin * (reach + 1) if values.dtype.kind == "f" else 0
            ranges[name] = [float(values.min()) - slack, float(values.max()) + slack]
    return ranges


def ranges_option(model, feeds, folder):
    (folder / "ranges.json").write_text(json.dumps(measured_ranges(model, feeds)))
    return "--ranges", folder / "ranges.json"


def relative_error(model, exported, feeds):
    """The root mean square of the difference over that of the output, for the worst output."""
    wanted, found = outputs_of(model, feeds), outputs_of(exported, feeds)
    errors = []
    for name in wanted[0]:
        a, b = (np.array([it[name] for it in side], float) for side in (wanted, found))
        assert a.shape == b.shape, name
        errors.append(np.linalg.norm(a - b) / np.linalg.norm(a))
    return max(errors)


def assert_tracks(model, feeds, folder, *options, coarse=0.1):
    """With nothing skipped, the error is below `coarse` at scale 7, and falls from there."""
    errors = []
    for scale in (7, 10, 13):
        compiled, exported = export(model, folder, "--scale", scale, "--fail-on-skipped", *options)
        assert all("input" in it["reason"] for it in compiled.summary["edges"])
        errors.append(relative_error(model, exported, feeds))
    assert 0 < errors[2] < errors[1] / 2 < errors[0] / 4 < coarse / 4, errors
