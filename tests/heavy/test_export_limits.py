"""Forms that are small in the artifact, but too large for an export that spells them out."""

import numpy as np
from graphs import Graph
from harness import refusal, report


def test_thresholds_count_towards_the_limit_on_text(tmp_path):
    g, artifact = Graph(), tmp_path / "m.h5"
    x = g.dequantize(g.input("x", np.int16, [1, 1]), 1.0)
    # The sites share one form, but each would have it written out.
    outputs = [g.quantize(x, 1.0001, np.int16(0)) for _ in range(2**27 // 65000)]
    report("compile", g.save(tmp_path / "m.onnx", *outputs), "-o", artifact, "--form", "thresholds")
    message = refusal("export", artifact, "--to", "header", "-o", tmp_path / "m.h")
    assert "one --site at a time" in message


def test_a_line_with_too_many_levels_has_no_thresholds(tmp_path):
    g, artifact = Graph(), tmp_path / "m.h5"
    x = g.op("Clip", g.input("x", np.int32, [1, 600]), np.int32(-30000), np.int32(30000))
    y = g.op("Mul", x, np.int32([2, 4] * 300))
    report("compile", g.save(tmp_path / "m.onnx", y), "-o", artifact)
    message = refusal("export", artifact, "--to", "thresholds", "-o", tmp_path / "t.onnx")
    assert "more than 2^26 thresholds; --to header" in message
