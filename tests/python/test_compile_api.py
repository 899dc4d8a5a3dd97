"""`tluforge.compile`, beside the program's own command line and onnxruntime."""

import gc
import html.parser
import os
import signal
import subprocess
import sys
import warnings

import numpy as np
import onnx
import pytest
import tflite_files
import tflite_models
import tluforge
from exports import outputs_of
from graphs import Graph
from harness import BINARY, ROOT, refusal, report, run
from stopping import slow_model, wait_until

DIGITS = ROOT / "examples/digits/digits.onnx"
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT / "python"), "TLUFORGE": str(BINARY)}


@pytest.fixture(autouse=True)
def program(monkeypatch):
    monkeypatch.setenv("TLUFORGE", str(BINARY))


def dense(name="x", out="y", is_float=False):
    g, weights = Graph(17), np.random.default_rng(0).integers(-127, 128, (8, 4), np.int8)
    if is_float:
        y = g.op("MatMul", g.input(name, np.float32, [1, 8]), np.float32(weights / 128))
        return g.model(g.op("Sigmoid", y, out=out))
    y = g.op(
        "MatMul", g.dequantize(g.input(name, np.int8, [1, 8]), 0.5), g.dequantize(weights, 2.0**-7)
    )
    return g.model(g.quantize(g.op("Relu", y), 1.0, out=out))


def test_a_path_bytes_and_a_proto_give_the_program_s_artifact(tmp_path):
    expected = report("compile", DIGITS, "-o", tmp_path / "a.h5")
    for model in DIGITS, str(DIGITS), DIGITS.read_bytes(), onnx.load(DIGITS):
        result = tluforge.compile(model)
        assert result and result.exact and (result.verdict, result.failures) == ("pass", [])
        assert result.path.read_bytes() == (tmp_path / "a.h5").read_bytes()
    assert [(it.name, it.points) for it in result.sites] == [
        (it["name"], it["points"]) for it in expected["sites"]
    ]
    assert result.read().sites.keys() == {it.name for it in result.sites}


def test_a_proto_whose_weights_would_not_fit_in_one_message_is_left_as_it_was(monkeypatch):
    monkeypatch.setattr(tluforge.compiling, "MANY_BYTES", 0)
    model = onnx.load(DIGITS)
    assert tluforge.compile(model).report["digest"] == tluforge.compile(DIGITS).report["digest"]
    assert model == onnx.load(DIGITS)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"keep_bits": np.int64(6), "clamp": True, "max_error": None}, "--keep-bits 6 --clamp"),
        ({"target": "concrete", "clamp": False}, "--target concrete --no-clamp"),
        ({"no_fuse": True, "allow_skipped": False}, "--no-fuse"),
        ({"input_range": (-3, 9)}, "--input-range -3:9"),
        ({"input_range": {"x": np.array([-3, 9])}}, "--input-range x=-3:9"),
        ({"input_range": "-3:9"}, "--input-range -3:9"),
        ({"ranges": {"x": (-3, 9)}}, "--input-range x=-3:9"),
    ],
)
def test_options_are_the_command_line_s(options, words, tmp_path):
    onnx.save(dense(), tmp_path / "m.onnx")
    expected = report("compile", tmp_path / "m.onnx", "-o", tmp_path / "m.h5", *words.split())
    found = tluforge.compile(tmp_path / "m.onnx", **options).report
    assert found | {"run": None} == expected | {"run": None}


def test_a_fail_is_a_result_and_its_export_is_refused(tmp_path):
    result = tluforge.compile(DIGITS, keep_bits=3, max_error=0)
    assert not result and result.verdict == "fail" and result.failures and "FAIL" in repr(result)
    with pytest.raises(tluforge.BadInput, match="In Python, --allow-failed is allow_failed=True"):
        result.export("header", tmp_path / "t.h")
    with pytest.warns(UserWarning):
        assert result.export("header", tmp_path / "t.h", allow_failed=True).stat().st_size


def test_bad_input_raises_the_program_s_message(tmp_path):
    (tmp_path / "m.onnx").write_text("no model")
    for model, options, words in (
        (tmp_path / "m.onnx", {}, []),
        (DIGITS, {"keep_bits": 99}, ["--keep-bits=99"]),
    ):
        with pytest.raises(tluforge.BadInput) as caught:
            tluforge.compile(model, **options)
        assert f"tluforge: {caught.value}" == refusal(
            "compile", model, "-o", tmp_path / "m.h5", *words
        )
    for model, options, text in (
        (DIGITS, {"keepbits": 4}, "did you mean keep_bits"),
        (DIGITS, {"clmap": False}, "did you mean clamp"),
        (DIGITS, {"clamp": "no"}, "True or False"),
        (3, {}, "not a int"),
    ):
        with pytest.raises(tluforge.BadInput, match=text):
            tluforge.compile(model, **options)


def test_run_and_the_export_equal_onnxruntime(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(model := dense(name="file"), "-m.onnx")
    result = tluforge.compile("-m.onnx")
    monkeypatch.chdir("/")
    x = np.random.default_rng(0).integers(-128, 128, (5, 1, 8), np.int8)
    feeds = [{"file": it} for it in x]
    expected = np.stack([it["y"] for it in outputs_of(model, feeds)])
    np.testing.assert_array_equal(result.run(x)["y"], expected)
    np.testing.assert_array_equal(result.run(feeds[0])["y"], expected[0])
    exported = onnx.load(result.export("onnx", tmp_path / "tabled.onnx"))
    np.testing.assert_array_equal([it["y"] for it in outputs_of(exported, feeds)], expected)
    with pytest.raises(tluforge.BadInput, match="int8"):
        result.run(np.float32(x))


def test_a_sample_outside_an_assumed_range_gives_a_warning():
    result = tluforge.compile(dense(), input_range=(0, 9))
    with pytest.warns(UserWarning, match="'x'"):
        result.run(np.full((1, 8), 99, np.int8))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        result.run(np.full((1, 8), 9, np.int8))


def test_a_witness_breaks_its_range_in_onnxruntime():
    model = dense()
    (name,) = (it.output[0] for it in model.graph.node if it.op_type == "MatMul")
    found = tluforge.compile(model).witness(
        ranges={name: (-50, 50)}, start=np.zeros((1, 8), np.int8)
    )
    gc.collect()
    (witness,) = found.broken
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info(name))
    assert witness.where == name and abs(outputs_of(model, [witness.inputs])[0][name]).max() > 50


def test_a_result_s_files_go_with_it_unless_they_were_named(tmp_path):
    result, kept = tluforge.compile(dense()), tluforge.compile(dense(), output=tmp_path / "a.h5")
    path = result.path
    assert result.save(tmp_path / "b.h5").read_bytes() == kept.path.read_bytes()
    with pytest.raises(tluforge.BadInput, match="exists"):
        result.save(tmp_path / "a.h5")
    del result, kept
    gc.collect()
    assert not path.parent.exists() and (tmp_path / "a.h5").exists()


def test_a_result_whose_output_was_compiled_over_exports_nothing(tmp_path):
    exact = tluforge.compile(dense(), output=tmp_path / "a.h5")
    tluforge.compile(dense(), output=tmp_path / "a.h5", keep_bits=2)
    with pytest.raises(tluforge.BadInput, match="replaced"):
        exact.export("header", tmp_path / "t.h")


def test_a_name_stays_text_in_a_notebook():
    name, tags, texts = "<script>alert(1)</script>&amp;", [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(tluforge.compile(dense(out=name))._repr_html_())
    assert name in texts and "table" in tags and "script" not in tags
    assert texts[0] == "PASS: 1 of 1 layer, exact."


def test_it_draws_a_bar_and_an_interrupt_ends_the_program_and_leaves_no_file(tmp_path):
    # A shell's background job starts with the signal ignored.
    script = """import signal, sys, tluforge
signal.signal(signal.SIGINT, signal.default_int_handler)
tluforge.compile(sys.argv[1], method="reference", progress=True)"""
    (tmp_path / "scratch").mkdir()
    with (tmp_path / "log").open("w") as log:
        command = [sys.executable, "-c", script, slow_model(tmp_path / "m.onnx")]
        python = subprocess.Popen(
            command, stderr=log, env=ENVIRONMENT | {"TMPDIR": str(tmp_path / "scratch")}
        )
    try:
        wait_until(lambda: b"\rcompiling [" in (tmp_path / "log").read_bytes())
        with open(f"/proc/{python.pid}/task/{python.pid}/children") as children:
            (child,) = children.read().split()
    finally:
        python.send_signal(signal.SIGINT)
    assert python.wait(60) == -signal.SIGINT
    assert not os.path.exists(f"/proc/{child}") and not any((tmp_path / "scratch").iterdir())


def example(name, *arguments, folder, status=0):
    command = [sys.executable, ROOT / f"examples/python/for_{name}.py", *arguments]
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("user", "to"), [("concrete", "concrete"), ("finn", "thresholds"), ("ezkl", "ezkl")]
)
def test_an_example_exports_what_the_command_line_does(user, to, tmp_path):
    onnx.save(dense(is_float=user == "ezkl"), model := tmp_path / "m.onnx")
    assert "PASS" in example(user, model, "ours", folder=tmp_path)
    options = ["--target", user, *["--input-range=-1:1"] * (user == "ezkl")]
    report("compile", model, "-o", tmp_path / "m.h5", *options)
    assert not run(
        "export", tmp_path / "m.h5", "--model", model, "--to", to, "-o", tmp_path / "theirs"
    ).returncode
    assert not subprocess.run(["diff", "-r", "ours", "theirs"], cwd=tmp_path).returncode


def test_the_example_for_tflite_saves_an_input_that_wraps(tmp_path):
    bias = 2**31 - 60000
    tflite_files.save(
        tmp_path / "m.tflite", tflite_models.product("FULLY_CONNECTED", 4, 2.0**-24, bias)
    )
    assert "FAIL" in example("tflite", "m.tflite", folder=tmp_path, status=1)
    assert bias + 127 * np.load(tmp_path / "wraps0.npz")["x"].astype(int).sum() >= 2**31
    tflite_files.save(tmp_path / "m.tflite", tflite_models.classifier())
    assert "PASS" in example("tflite", "m.tflite", folder=tmp_path)
    scores = tluforge.compile((tmp_path / "m.tflite").read_bytes()).run(
        np.zeros((1, 6, 6, 2), np.float32)
    )
    assert abs(scores["scores"].sum() - 1) < 0.02
