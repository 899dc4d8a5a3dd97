"""Reports, in a real Chromium."""

import json
import shutil

import numpy as np
import pytest
from graphs import Graph
from harness import ROOT, report, run
from playwright.sync_api import sync_playwright
from test_sweep import ramp
from witnesses import search

HOSTILE = '</script><img src=x onerror=alert(1)><!-- "&amp; \u540d'


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser):
    """Opens a page, which must ask for no other file and raise no error or alert."""
    page, troubles = browser.new_page(), []
    page.on("request", lambda it: it.is_navigation_request() or troubles.append(it.url))
    page.on("console", lambda it: troubles.append(it.text))
    page.on("pageerror", lambda it: troubles.append(it.message))
    page.on("dialog", lambda it: troubles.append(it.message) or it.dismiss())
    yield lambda path: page.goto(path.as_uri()) and page
    page.close()
    assert troubles == []


def page_of(model, folder, *options, status=0):
    summary = report("compile", model, "-o", folder / "model.h5", *options, status=status)
    assert run("report", folder / "model.h5", "-o", folder / "report.html").returncode == 0
    return summary, folder / "report.html"


def column(page, grid, number):
    return page.locator(
        f".{grid} > div > table > tbody > .row > td:nth-child({number})"
    ).all_inner_texts()


def test_the_verdict_comes_first_and_sites_sort_and_open(show, tmp_path):
    model = ROOT / "examples/digits/digits.onnx"
    summary, path = page_of(model, tmp_path, "--keep-bits", 8, "--max-error", 2, status=1)
    page, sites = show(path), summary["sites"]
    assert page.inner_text("body").startswith("FAIL model.h5")
    assert column(page, "sites", 1) == [it["name"] for it in sites]
    assert column(page, "sites", 2)[0] == "{lo}..{hi}".format(**sites[0]["inputs"][0])
    errors = sorted(it["max_error"] for it in sites)
    for expected in (errors[::-1], errors):
        page.get_by_role("button", name="error").click()
        assert column(page, "sites", 11) == [str(it) for it in expected]
    for site in sites:
        page.get_by_role("cell", name=site["name"], exact=True).click()
        detail = page.locator(".detail")
        assert detail.locator("path.function").count() == detail.locator("path.table").count() > 0
        assert bool(detail.locator(".worst circle").count()) == bool(site["worst"])
        assert not site["worst"] or f"got {site['worst']['got']}." in detail.inner_text()
        page.get_by_role("cell", name=site["name"], exact=True).click()


def test_ten_thousand_sites_draw_a_page_at_a_time(show, tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [1]), 0.1)
    outputs = [g.quantize(g.op("Tanh", x), 0.01 + k * 1e-6, out=f"y{k}") for k in range(10000)]
    _, path = page_of(g.save(tmp_path / "model.onnx", *outputs), tmp_path, "--keep-bits", 6)
    page = show(path)
    assert path.stat().st_size < 20e6
    assert page.evaluate("document.querySelectorAll('*').length") < 2000
    page.get_by_role("button", name="Next").click()
    assert column(page, "sites", 1)[0] == "y100"
    page.get_by_role("searchbox").fill("Y9999")
    assert column(page, "sites", 1) == ["y9999"]


def test_names_stay_text(show, tmp_path):
    model = ramp(tmp_path / "model.onnx", site=HOSTILE)
    page = show(page_of(model, tmp_path, "--keep-bits", 4, "--max-error", 0, status=1)[1])
    page.locator(".row").click()
    assert column(page, "sites", 1) == [HOSTILE]
    assert f"steps, in '{HOSTILE}'" in page.inner_text("main")
    assert page.locator("img").count() == 0


def test_a_sweep_puts_what_regressed_first(show, tmp_path):
    odd = "<img src=x> & b"
    for name in ("a", odd, "c"):
        ramp(tmp_path / f"{name}.onnx")
    sweep = tmp_path / "sweep.yaml"
    sweep.write_text(
        f"models: '*.onnx'\nchecks: {ROOT}/examples/check/*\noptions: {{keep-bits: 8}}"
    )
    report("sweep", sweep, "-o", tmp_path / "before")
    ramp(tmp_path / "c.onnx", step=2.0)
    (tmp_path / f"{odd}.onnx").unlink()
    report("sweep", sweep, "-o", tmp_path / "after", "--baseline", tmp_path / "before", status=1)
    assert run("report", tmp_path / "after", "-o", tmp_path / "again.html").returncode == 0
    assert (tmp_path / "again.html").read_text() == (tmp_path / "after/report.html").read_text()
    page = show(tmp_path / "again.html")
    assert page.inner_text("h1") == "FAIL after"
    assert column(page, "runs", 1)[:3] == [f"{odd}.onnx", "c.onnx", "a.onnx"]
    assert column(page, "runs", 3)[:3] == ["missing", "worse", "same"]
    for row in page.locator(".runs > div > table > tbody > .row").all():
        row.click()
    assert "the error rose from 1 to 4" in page.locator(".detail").nth(1).inner_text()
    assert page.locator(".sites").count() == 5


@pytest.mark.parametrize("has_ranges", [True, False])
def test_the_sampled_reached_and_proved_ranges_are_drawn(show, tmp_path, has_ranges):
    model, artifact = ROOT / "examples/digits/digits.onnx", tmp_path / "model.h5"
    sites = report("compile", model, "-o", artifact, "--with-weights")["sites"]
    np.savez(tmp_path / "x.npz", image=np.full((1, 1, 8, 8), 0.5, np.float32))
    (tmp_path / "r.json").write_text(
        json.dumps({it["inputs"][0]["tensor"]: [0, 1] for it in sites})
    )
    options = ["--ranges", tmp_path / "r.json"] if has_ranges else ["--start", tmp_path / "x.npz"]
    rows = search(artifact, *options, status=int(has_ranges))[
        "ranges" if has_ranges else "witnesses"
    ]
    words = "-o", tmp_path / "report.html", "--witnesses", tmp_path / "found"
    assert run("report", artifact, *words).returncode == 0
    page = show(tmp_path / "report.html")
    assert column(page, "ranges", 1) == [it["tensor"] for it in rows]
    for row, bars in zip(rows, page.locator(".bars").all(), strict=True):
        whole, sampled = (
            bars.locator(".proved").bounding_box(),
            "range" if has_ranges else "sampled",
        )
        for kind, key in ("reached", "reached"), ("sampled", sampled):
            box = bars.locator(f".{kind}").bounding_box()
            drawn = (np.array([box["x"], box["x"] + box["width"]]) - whole["x"]) / whole["width"]
            shares = (np.array(row[key]) - row["proved"][0]) / np.ptp(row["proved"])
            np.testing.assert_allclose(drawn, shares, atol=0.01)
