"""What a report holds. tests/heavy opens one in a browser."""

import json
import re

import numpy as np
from graphs import Graph
from harness import read_sites, refusal, report, run
from test_artifact import change
from test_sweep import ramp


def page_of(model, folder, *options, status=0):
    report("compile", model, "-o", folder / "model.h5", *options, status=status)
    assert run("report", folder / "model.h5", "-o", folder / "report.html").returncode == 0
    page = (folder / "report.html").read_text()
    return page, json.loads(re.search('"application/json">(.*?)</script>', page)[1])["document"]


def inputs_of(view):
    return view["start"] + view["step"] * np.arange(len(view["got"]))


def test_the_plots_are_the_function_and_the_table(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int16, [2]), np.float32([1 / 8, 1 / 4]), axis=0)
    model = g.save(tmp_path / "model.onnx", g.quantize(g.op("Relu", x), 1.0, out="y"))
    (site,) = page_of(model, tmp_path, "--keep-bits", 10)[1]["sites"]
    plot, table = site["plot"], read_sites(tmp_path / "model.h5")["y"]
    assert plot["cell"] == site["worst"]["cell"] == 1
    for view in (plot[it] for it in ("domain", "changes", "worst")):
        xs = inputs_of(view)
        assert view["expected"] == np.clip(np.rint(xs / 4), 0, 127).tolist()
        assert view["got"] == table.look_up(xs[:, None])[:, 1].tolist()
    assert site["worst"]["input"][0] in inputs_of(plot["worst"])
    lo, hi = inputs_of(plot["changes"])[[0, -1]]
    assert -200 < lo <= 2 and 4 * 126 < hi < 700


def test_undefined_points_are_gaps(tmp_path):
    (site,) = page_of(ramp(tmp_path / "m.onnx", op="Sqrt"), tmp_path, status=1)[1]["sites"]
    view = site["plot"]["domain"]
    assert [it is None for it in view["expected"]] == (inputs_of(view) < 0).tolist()


def test_the_page_is_whole_and_names_stay_text(tmp_path):
    name = "</script><b onclick=x>"
    model = ramp(tmp_path / "model.onnx", site=name)
    page, document = page_of(model, tmp_path, "--keep-bits", 4)
    assert document["sites"][0]["name"] == name
    assert "<b onclick" not in page and page.count("</script>") == 2
    assert not re.search(r"https?:|\bsrc=|\bhref=", page)


def test_what_is_no_result_is_refused(tmp_path):
    page_of(ramp(tmp_path / "model.onnx"), tmp_path)
    change(tmp_path / "model.h5", "results", "max_error", 0, lambda x: x + 1)
    assert "changed" in refusal("report", tmp_path / "model.h5", "-o", tmp_path / "page.html")
    assert "summary.json" in refusal("report", tmp_path, "-o", tmp_path / "page.html")
