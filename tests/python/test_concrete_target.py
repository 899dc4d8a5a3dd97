"""What the program does for Concrete, as far as that needs no Concrete."""

import json

import numpy as np
import onnx
import pytest
from graphs import Graph
from harness import executed, refusal, report, run


def layers(path, reach):
    """Two Relus of 3 bits. The more `reach` is, the finer are the steps of the second."""
    g, rng = Graph(), np.random.default_rng(0)
    x = g.dequantize(
        g.quantize(g.op("Clip", g.input("x", np.float32, [1, 16]), 0.0, 7.0), 1.0), 1.0
    )
    for name, scale in ("near", 32.0), ("far", 64.0 / reach):
        sums = g.op(
            "MatMul", x, g.dequantize(rng.integers(-7, 8, (16, 16), np.int8), 1.0), out=name
        )
        x = g.quantize(g.op("Clip", sums, 0.0, 7 * scale), scale, out=f"{name}_q")
        x = g.dequantize(x, scale)
    return g.save(path, x)


def choices(model, *options, status=0):
    line = "compile", model, "-o", model.with_suffix(".h5"), "--target", "concrete", *options
    sites = report(*line, status=status)["sites"]
    return [(it["settings"]["clamp"], it["cost"]["complexity"]) for it in sites]


def test_each_site_takes_the_cheaper_way_and_keeps_it(tmp_path):
    model, sites = layers(tmp_path / "m.onnx", 64), tmp_path / "sites.yaml"
    ways = zip(choices(model, "--clamp"), choices(model, "--no-clamp"), strict=True)
    chosen = choices(model, "--write-sites", sites)
    assert chosen == [min(it, key=lambda way: way[1]) for it in ways]
    assert {clamps for clamps, _ in chosen} == {False, True}
    digest = report("verify", model.with_suffix(".h5"), "--model", model)["digest"]
    assert (
        report("compile", model, "-o", tmp_path / "again.h5", "--sites", sites)["digest"] == digest
    )
    sites.write_text("'*': {clamp: true}")
    assert [clamps for clamps, _ in choices(model, "--sites", sites)] == [True, True]


def test_cost_shows_the_complexity_of_each_width(tmp_path):
    model = layers(tmp_path / "m.onnx", 1)
    widths = report("cost", model, "--target", "concrete", "--no-clamp")["sites"][0]["widths"]
    complexities = [it["cost"]["complexity"] for it in widths[4:]]
    assert len(complexities) > 3 and complexities == sorted(complexities)
    assert f"{complexities[0]:.1e}" in run("cost", model, "--keep-bits", 5).stdout


def test_only_a_range_that_the_client_cannot_check_is_warned_of(tmp_path):
    model, ranges = layers(tmp_path / "m.onnx", 1), tmp_path / "ranges.json"
    ranges.write_text(json.dumps({"far": [-9, 9]}))

    def warns(*options, to="concrete"):
        choices(model, *options)
        files = model.with_suffix(".h5"), "--model", model, "-o", tmp_path / f"{to}.out"
        done = run("export", *files, "--to", to)
        assert done.returncode == 0, done.stderr
        return "unnoticed" in done.stderr

    assert not warns("--input-range", "0:3", "--no-clamp")
    assert warns("--input-range", "0:3", "--no-clamp", to="mlir")
    assert warns("--ranges", ranges, "--no-clamp") and not warns("--ranges", ranges)


@pytest.mark.parametrize(
    ("options", "way_out"),
    [
        (["--rebase", "up"], "--rebase table"),
        (["--keep-bits", 14, "--no-clamp"], "--max-index-bits"),
    ],
)
def test_the_target_fails_on_what_the_export_refuses(tmp_path, options, way_out):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [1, 4]), 0.1)
    sums = g.op("MatMul", x, g.dequantize(np.full((4, 2), 100, np.int8), 0.1))
    model, artifact = g.save(tmp_path / "m.onnx", g.quantize(sums, 4.0)), tmp_path / "m.h5"
    options = "--target", "concrete", *options
    assert way_out in report("plan", model, *options, status=1)["risks"][0]["reason"]
    (failure,) = report("compile", model, "-o", artifact, *options, status=1)["failures"]
    assert report("verify", artifact, "--model", model, status=1)["failures"] == [failure]
    files = artifact, "--model", model, "-o", tmp_path / "m.py"
    assert way_out in refusal("export", *files, "--to", "concrete", "--allow-failed")


def test_swapped_signs_are_refused_until_they_are_mended(tmp_path):
    def model(path, **attributes):
        g, where = Graph(), {"domain": "onnx.brevitas"}
        x = g.op(
            "Quant", g.input("x", np.float32, [1, 2]), 1.0, 0.0, 3.0, signed=0, narrow=1, **where
        )
        weights = g.op("Quant", np.float32([[-8], [5]]), 1.0, 0.0, 4.0, **attributes, **where)
        return g.save(tmp_path / path, g.op("MatMul", x, weights))

    swapped, mended = model("swapped.onnx", signed=0, narrow=1), tmp_path / "mended.onnx"
    assert "Brevitas 0.10.2" in refusal("plan", swapped) and "--mend-brevitas" in refusal(
        "plan", swapped
    )
    assert "make it signed" in refusal("plan", model("unsigned.onnx", signed=0, narrow=0))
    assert run("edit", swapped, "-o", mended, "--mend-brevitas").returncode == 0
    report("compile", mended, "-o", tmp_path / "m.h5")
    ((y,),) = executed(tmp_path / "m.h5", mended, [{"x": np.float32([[9, -1]])}])
    assert y == -8 * 6
    assert "--if-present" in refusal("edit", mended, "-o", swapped, "--mend-brevitas")


def test_steps_is_any_staircase(tmp_path):
    g, xs = Graph(), np.arange(-128, 128, dtype=np.int8)[:, None].repeat(2, 1)
    x = g.dequantize(g.input("x", np.int8, [256, 2]), 1.0)
    y = g.op(
        "Steps", x, 5.0, np.float32([-3, 0]), -2.0, 40.0, np.float32([9, 1]), domain="tluforge"
    )
    model = g.save(tmp_path / "m.onnx", g.quantize(y, 1.0))
    report("compile", model, "-o", tmp_path / "m.h5")
    ((got,),) = executed(tmp_path / "m.h5", model, [{"x": xs}])
    assert np.array_equal(got, np.where(xs >= 40, [9, 1], np.where(xs >= [-3, 0], -2, 5)))
    proto = onnx.load(model)
    next(it for it in proto.graph.node if it.op_type == "Steps").input.pop()
    onnx.save(proto, model)
    assert "no value after it" in refusal("plan", model)
