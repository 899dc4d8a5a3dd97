"""What the net has no op for: exports run it through the model's own node, on exact integers."""

import numpy as np
import pytest
from exports import assert_same, declared, export, outputs_of
from graphs import Graph

F32, I8, I64 = np.float32, np.int8, np.int64


def ints(*values):
    return np.array(values, I64)


def check(g, outputs, folder, **others):
    """Asserts that the export equals the model. Returns the artifact's summary."""
    feeds = [
        {"q": np.random.default_rng(seed).integers(-128, 128, (2, 3, 4)).astype(I8), **others}
        for seed in range(3)
    ]
    model = declared(g.model(*outputs), feeds[0])
    compiled, exported = export(model, folder)
    assert_same(outputs_of(exported, feeds), outputs_of(model, feeds))
    return compiled.summary


def start(opset=21):
    g = Graph(opset)
    return g, g.dequantize(g.input("q", I8, [2, 3, 4]), 0.25, I8(7))


def given(g, values):
    return g.input("given", values.dtype, list(values.shape))


# Each is a layout op, and the operand that it is given only at run time.
MOVES = {
    "Pad": (lambda g, x, it: g.op("Pad", x, it, 1.5), ints(0, 1, 2, 0, 0, 1)),
    "Pad by reflection": (
        lambda g, x, it: g.op("Pad", x, it, mode="reflect"),
        ints(0, 1, 2, 0, 0, 1),
    ),
    "Reshape": (lambda g, x, it: g.op("Reshape", x, it), ints(4, -1)),
    "Slice": (lambda g, x, it: g.op("Slice", x, it, ints(9, 9)), ints(1, 2)),
    "Split": (lambda g, x, it: g.op("Split", x, it, axis=2, out=["a", "b"])[1], ints(1, 3)),
    "Resize": (lambda g, x, it: g.op("Resize", x, "", it), F32([1, 2, 1.5])),
    "GatherElements": (
        lambda g, x, it: g.op("GatherElements", x, it, axis=1),
        np.ones((2, 2, 4), I64),
    ),
    "GatherND": (lambda g, x, it: g.op("GatherND", x, it), ints(1, 2, 0, 1).reshape(2, 2)),
    "Compress": (lambda g, x, it: g.op("Compress", x, it, axis=1), np.array([True, False, True])),
}


@pytest.mark.parametrize("is_wide", [False, True])
@pytest.mark.parametrize("is_after_site", [False, True])
@pytest.mark.parametrize("name", MOVES)
def test_a_move_that_is_known_only_at_run_time(name, is_after_site, is_wide, tmp_path):
    g, x = start()
    move, values = MOVES[name]
    if is_wide:
        x = g.op("MatMul", x, g.dequantize(np.arange(-8, 8, dtype=I8).reshape(4, 4), 0.25))
    if is_after_site:
        y = move(g, g.op("Abs", x), given(g, values))
    else:
        y = g.op("Abs", move(g, x, given(g, values)))
    summary = check(g, [g.quantize(y, 0.5)], tmp_path, given=values)
    assert summary["sites"] and not summary["skipped"]


def test_a_pad_of_unknown_shape_in_an_old_opset(tmp_path):
    g, x = start(10)
    x = g.op("Pad", g.op("Reshape", x, given(g, ints(0, 0))), pads=[1, 0, 0, 2], value=-2.0)
    check(g, [g.quantize(g.op("Abs", x), 0.5)], tmp_path, given=ints(4, 6))


def test_a_part_without_a_site_and_of_unknown_shape(tmp_path):
    g, x = start()
    lost = g.op("Slice", g.op("CumSum", x, I64(1)), ints(0), ints(2), ints(1))
    y = g.quantize(g.op("Concat", g.op("Abs", x), lost, axis=1), 0.5)
    assert len(check(g, [y], tmp_path)["sites"]) == 1


def test_a_constant_of_strings(tmp_path):
    g, x = start()
    best = g.op("ArgMax", g.dequantize(g.quantize(g.op("Abs", x), 0.5), 0.5), axis=2)
    check(g, [g.op("Gather", np.array(["a", "b", "c", "d"], object), best)], tmp_path)


def test_every_output_of_a_skipped_node(tmp_path):
    g, x = start()
    values, places = g.op("TopK", x, ints(2), out=["values", "places"])
    check(
        g, [g.quantize(g.op("Abs", values), 0.5), places, g.quantize(g.op("Neg", x), 1.0)], tmp_path
    )
