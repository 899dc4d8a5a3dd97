"""Holds the subnets of a model to the floats that they stand in for."""

import numpy as np
import onnx
from exports import outputs_of, with_outputs
from harness import read_sites, report
from running import check_run, stacked


def extreme_feeds(model, rng, count):
    """Integer inputs: uniform, at the ends of their type, all but constant, and mostly lowest."""
    feeds = [{} for _ in range(count)]
    for it in model.graph.input:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(it.type.tensor_type.elem_type)
        shape = [dim.dim_value or 1 for dim in it.type.tensor_type.shape.dim]
        lo, hi = np.iinfo(dtype).min, np.iinfo(dtype).max
        for number, feed in enumerate(feeds):
            uniform, rare = rng.integers(lo, hi, shape, endpoint=True), rng.random(shape) < 0.1
            kinds = [uniform, rng.choice([lo, hi], shape), rng.integers(lo, hi) + rare]
            feed[it.name] = [*kinds, np.where(rare, uniform, lo), uniform // 8][number % 5].astype(
                dtype
            )
    return feeds


def check_subnet(model, path, feeds, *options, noise=1e-5):
    """The model's one output comes from a quantizer, and no other quantizer lies before it.

    Asserts that `run` equals the export, that the last site's input is within its slack of the
    model's float, and that its result is within its error. `noise` is the share of the largest
    float by which onnxruntime may be off. Returns what `compile` says of that site.
    """
    onnx.save(model, path)
    artifact, quantizer = path.with_suffix(".h5"), model.graph.node[-1]
    summary = report("compile", path, "-o", artifact, *options)
    assert not summary["skipped"] and summary["max_error"] <= 1
    last, site = summary["sites"][-1], list(read_sites(artifact).values())[-1]
    found = check_run(artifact, path, feeds)
    source = last["inputs"][0]["tensor"]
    expected = stacked(outputs_of(with_outputs(model, [source] * bool(last["subnet"])), feeds))
    if last["subnet"]:
        x, scale = (
            found[f"tluforge/site{len(summary['sites']) - 1}/input0"],
            site.per_cell("scale", 0),
        )
        allowed = last["subnet"]["slack"] * scale + noise * abs(expected[source]).max()
        assert (abs(x * scale + site.per_cell("offset", 0) - expected[source]) <= allowed).all()
    gaps = abs(np.int64(found[quantizer.output[0]]) - expected[quantizer.output[0]])
    assert gaps.max() <= 1 and (last["subnet"] or gaps.mean() <= 0.06 + last["ties"])
    return last
