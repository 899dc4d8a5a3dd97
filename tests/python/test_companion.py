"""The Python companion: its reader, `calibrate` and `evaluate`."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
import tluforge
import wide
from exports import export, outputs_of
from graphs import Graph
from harness import BINARY, ROOT, read_sites, report
from layers import SCALES, WEIGHTS, layer, pair

X = np.random.default_rng(0).integers(-40, 40, (200, 3)).astype(np.int8)
SUMS = X.astype(int) @ WEIGHTS / 8 * SCALES


@pytest.fixture(autouse=True)
def program(monkeypatch):
    monkeypatch.setenv("TLUFORGE", str(BINARY))


@pytest.fixture
def model(tmp_path):
    np.save(tmp_path / "x.npy", X)
    return layer(tmp_path / "layer.onnx")


def companion(*args, status=0):
    done = subprocess.run(
        [sys.executable, "-m", "tluforge", *map(str, args)],
        env={**os.environ, "PYTHONPATH": str(ROOT / "python")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done.stderr if status else done.stdout


def built(model, *options):
    report("compile", model, "-o", model.with_suffix(".h5"), *options)
    return model.with_suffix(".h5")


@pytest.mark.parametrize("options", [[], ["--clamp"], ["--rounding", "truncate"]])
def test_the_reader_gives_what_the_export_computes(tmp_path, options):
    original = onnx.load(pair(tmp_path / "pair.onnx"))
    original.graph.output.extend(
        map(onnx.helper.make_empty_tensor_value_info, ["block1/relu", "block2/tanh"])
    )
    compiled, exported = export(original, tmp_path, "--keep-bits", 5, *options)
    artifact, (got,) = tluforge.read(compiled.artifact), outputs_of(exported, [{"x": X}])
    assert (artifact.verdict, artifact.digest) == ("pass", compiled.summary["digest"])
    first, _, join = artifact.sites.values()
    np.testing.assert_array_equal(first.look_up(X.astype(int) @ WEIGHTS), got["block1/relu"])
    np.testing.assert_array_equal(join.look_up(got["block1/relu"], got["block2/tanh"]), got["join"])


@pytest.mark.parametrize("seed", [0, 1])
def test_the_reader_gives_what_the_model_does_in_every_form(seed):
    sites, tensors = tluforge.read(wide.compiled(seed)[1]).sites, wide.tensors(seed)
    for name, sources in wide.SOURCES.items():
        wide.assert_right(name, sites[name].look_up(*map(tensors.get, sources)), tensors[name])
    kinds = {name: {type(it) for it in site.forms} for name, site in sites.items()}
    assert kinds["mixed"] == {tluforge.Affine, tluforge.Thresholds} and not kinds["uneven"]
    assert {np.sign(it.multiplier) for it in sites["affine"].forms} == {-1, 0, 1}
    assert {-1, 1} <= set(np.diff(sites["gelu"].forms[0].values))
    joins = [sites[it].forms[0] for it in ("sum", "residual", "product", "gate")]
    assert [it.is_product for it in joins] == [False, False, True, True]
    with pytest.raises(tluforge.BadInput, match="'acc' overflows"):
        sites["affine"].look_up(wide.REACH + 1)


def test_forms_are_written_out_as_tables_unless_those_are_huge():
    sites, tensors = tluforge.read(wide.compiled(0)[1]).sites, wide.tensors(0)
    site = sites["mixed"]
    found = site.tables[site.map, site.inputs[0].place(tensors["acc"])]
    np.testing.assert_array_equal(found, tensors["mixed"])
    with pytest.raises(tluforge.BadInput, match="`look_up`, or compile with --keep-bits"):
        _ = sites["sum"].tables


def test_the_reader_does_what_the_manual_shows_on_a_default_artifact(tmp_path):
    report("compile", ROOT / "examples/digits/digits.onnx", "-o", tmp_path / "digits.h5")
    site = tluforge.read(tmp_path / "digits.h5").sites["logits_q"]
    (source,), results = site.inputs, site.look_up(site.inputs[0].hi)
    assert site.forms and len(site.tables) == len(site.forms)
    np.testing.assert_array_equal(site.tables[site.map, source.place(source.hi)], results)
    np.testing.assert_array_equal(results, site.output[1])


def test_calibrate_and_evaluate_take_forms():
    (model, artifact), rows = wide.compiled(0), slice(0, 500 * wide.BATCH, 500)
    samples = tluforge.Samples([{name: it[rows] for name, it in wide.feed(0).items()}])
    done = tluforge.evaluate(artifact, model, samples, output="sum", by_site=False)
    assert done.tabled == done.original and not done.escapes
    done = tluforge.calibrate(model, samples, margin=0, held_out=0, artifact=artifact)
    acc = wide.tensors(0)["acc"][rows]
    assert done.ranges["acc"] == (acc.min() - 0.5, acc.max() + 0.5)


@pytest.mark.parametrize(("options", "status"), [([], 1), (["--allow-skipped"], 0)])
def test_calibrate_and_evaluate_take_skipped_nodes_and_failed_artifacts(tmp_path, options, status):
    g = Graph()
    x = g.op("Tanh", g.dequantize(g.input("x", np.int8, [1, 3]), 1 / 16))
    x = g.op("MatMul", g.dequantize(g.quantize(x, 0.01), 0.01), np.float32(WEIGHTS) / 7.3)
    model, artifact = g.save(tmp_path / "m.onnx", g.quantize(x, 0.5)), tmp_path / "m.h5"
    assert report("compile", model, "-o", artifact, *options, status=status)["skipped"]
    samples = tluforge.Samples([{"x": it[None]} for it in X])
    done = tluforge.evaluate(artifact, model, samples)
    assert (done.verdict, done.tabled) == (["pass", "fail"][status], done.original)
    done = tluforge.calibrate(model, samples, margin=0, held_out=0, artifact=artifact)
    assert done.ranges == {"x": (X.min() - 0.5, X.max() + 0.5)}


def test_an_artifact_with_no_site(tmp_path):
    model, samples = wide.siteless(tmp_path / "m.onnx"), tmp_path / "x.npy"
    np.save(samples, X)
    artifact, ranges = built(model), tmp_path / "r.json"
    assert tluforge.read(artifact).sites == {}
    done = json.loads(companion("evaluate", artifact, samples, "--model", model, "--json"))
    assert done["tabled"] == done["original"] and done["sites"] == []
    companion("calibrate", model, samples, "--artifact", artifact, "-o", ranges)
    assert json.loads(ranges.read_text()) == {}


@pytest.mark.parametrize("path", sorted((ROOT / "tests/data").glob("format*.h5")))
def test_the_reader_opens_each_format_version(path):
    site = tluforge.read(path).sites["dense"]
    np.testing.assert_array_equal(site.tables[site.map.ravel()], read_sites(path)["dense"].tables)
    with pytest.raises(tluforge.BadInput, match="overflows"):
        site.look_up(10**6)


def test_calibrate_writes_the_range_with_its_margin_and_counts_escapes(model, tmp_path):
    np.save(tmp_path / "few.npy", X[:10])
    files = [tmp_path / "few.npy", "-o", tmp_path / "r.json", "--held-out", tmp_path / "x.npy"]
    summary = json.loads(companion("calibrate", model, *files, "--margin", 0.05, "--json"))
    lo, hi = SUMS[:10].min(), SUMS[:10].max()
    lo, hi = lo - (hi - lo) / 20, hi + (hi - lo) / 20
    assert json.loads((tmp_path / "r.json").read_text())["sums"] == pytest.approx([lo, hi])
    assert summary["escapes"]["sums"] == np.any((lo > SUMS) | (hi < SUMS), axis=1).sum() > 0
    assert (summary["samples"], summary["held_out"]) == (10, 200)
    assert report("plan", model, "--ranges", tmp_path / "r.json")["basis"] == "assumed"


def test_ranges_with_no_margin_hold_every_sample_that_gave_them(model, tmp_path):
    samples = tluforge.load_samples(tmp_path / "x.npy", model)
    done = tluforge.calibrate(
        model, samples, margin=0, held_out=0, artifact=built(model, "--keep-bits", 2)
    )
    done.write(tmp_path / "r.json")
    assert list(done.ranges) == ["sums"]
    assert done.ranges["sums"] == pytest.approx([SUMS.min(), SUMS.max()], abs=1 / 16)
    assert not tluforge.evaluate(
        built(model, "--ranges", tmp_path / "r.json"), model, samples
    ).escapes


def test_samples_are_read_from_each_kind_of_file(model, tmp_path):
    np.savez(tmp_path / "named.npz", x=X[:, None], other=[1])
    np.savez(tmp_path / "unnamed.npz", X.astype(float), Labels=np.arange(200))
    (tmp_path / "input.JSON").write_text(
        json.dumps({"input_data": [X.ravel().tolist()]}), "utf-8-sig"
    )
    for name in ("x.npy", "named.npz", "unnamed.npz", "input.JSON"):
        samples = tluforge.load_samples(tmp_path / name, model)
        np.testing.assert_array_equal([it["x"] for it in samples.feeds], X[:, None], strict=True)
        assert (samples.labels is not None) == (name == "unnamed.npz")


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (X.T, "has the shape"),
        (X / 2, "is int8"),
        (X[:0], "no whole samples"),
        (X.ravel()[:4], "no whole samples"),
        (X * np.nan, "NaN"),
    ],
)
def test_samples_that_do_not_fit_are_refused(model, tmp_path, array, words):
    np.save(tmp_path / "bad.npy", array)
    with pytest.raises(tluforge.BadInput, match=f"bad.npy: .*{words}"):
        tluforge.load_samples(tmp_path / "bad.npy", model)


def test_evaluate_scores_the_export_and_lists_what_leaves_a_domain(model, tmp_path):
    (tmp_path / "r.json").write_text('{"sums": [-20, 50]}')
    artifact = built(model, "--keep-bits", 3, "--clamp", "--ranges", tmp_path / "r.json")
    labels = np.arange(200) % 4
    np.save(tmp_path / "labels.npy", labels)
    command = [
        "evaluate",
        artifact,
        tmp_path / "x.npy",
        "--model",
        model,
        "--labels",
        tmp_path / "labels.npy",
    ]
    done = json.loads(companion(*command, "--json"))
    original = np.clip(np.rint(SUMS), 0, 127)
    tabled = read_sites(artifact)["dense"].look_up(X.astype(int) @ WEIGHTS)
    assert done["original"]["accuracy"] == np.mean(original.argmax(1) == labels)
    assert done["untabled"] == done["original"]
    assert done["tabled"] == pytest.approx(
        {
            "accuracy": np.mean(tabled.argmax(1) == labels),
            "agreement": np.mean(tabled.argmax(1) == original.argmax(1)),
            "rms_error": np.sqrt(np.mean((tabled - original) ** 2)),
            "max_error": abs(tabled - original).max(),
        }
    )
    (escape,), outside = done["escapes"], (SUMS < -20) | (SUMS > 50)
    assert (escape["site"], escape["values"], escape["samples"]) == (
        "dense",
        outside.sum(),
        outside.any(1).sum(),
    )
    assert "dense (Relu" in companion(*command)


def test_the_only_rounded_site_has_all_the_loss(tmp_path):
    model = pair(tmp_path / "pair.onnx")
    (tmp_path / "sites.yaml").write_text("block2/tanh: {keep-bits: 2}")
    artifact = built(model, "--clamp", "--sites", tmp_path / "sites.yaml")
    done = tluforge.evaluate(artifact, model, tluforge.Samples([{"x": X}]))
    assert [it.share for it in done.sites] == [0, 1, 0]
    assert done.sites[1].alone == done.tabled != done.untabled


def test_a_float_model_goes_from_ezkls_input_to_fixed_point(tmp_path):
    g, rng = Graph(), np.random.default_rng(1)
    x = g.op("MatMul", g.input("x", np.float32, [1, 3]), rng.normal(size=(3, 5)).astype("f4"))
    model = g.save(tmp_path / "f.onnx", g.op("Softmax", g.op("Tanh", x)))
    (tmp_path / "input.json").write_text(
        json.dumps({"input_data": [rng.normal(size=150).tolist()]})
    )
    companion(
        "calibrate", model, tmp_path / "input.json", "-o", tmp_path / "r.json", "--margin", 0.5
    )
    artifact = built(model, "--scale", 10, "--ranges", tmp_path / "r.json")
    done = tluforge.evaluate(artifact, model, tluforge.load_samples(tmp_path / "input.json", model))
    assert done.untabled == done.tabled and 0 < done.tabled.max_error < 0.01
    assert not done.escapes


def test_bad_files_get_a_message(model, tmp_path):
    artifact, samples = built(model), tmp_path / "x.npy"
    other = pair(tmp_path / "pair.onnx")
    assert "not that of" in companion("evaluate", artifact, samples, "--model", other, status=2)
    assert "absent.npy" in companion("evaluate", artifact, "absent.npy", "--model", model, status=2)
    assert "an input too" in companion("calibrate", model, samples, "-o", samples, status=2)
    np.testing.assert_array_equal(np.load(samples), X)


def test_calibrate_says_that_a_qonnx_model_needs_its_artifact(tmp_path):
    g = Graph()
    x = g.op("Quant", g.input("x", np.float32, [1, 4]), 0.1, 0.0, 4.0)
    np.save(tmp_path / "x.npy", np.zeros((8, 4), np.float32))
    files = (g.save(tmp_path / "q.onnx", x), tmp_path / "x.npy", "-o", tmp_path / "r.json")
    assert "give --artifact" in companion("calibrate", *files, status=2)


def test_files_of_another_kind_are_named(model, tmp_path):
    pointer, junk, output = tmp_path / "pointer.npy", tmp_path / "junk.npy", tmp_path / "r.json"
    pointer.write_text("version https://git-lfs.github.com/spec/v1\n")
    junk.write_bytes(b"\x1c\0\0\0TFL3")
    for files, cause in [
        ((pointer, tmp_path / "x.npy"), "git lfs pull"),
        ((model, pointer), "git lfs pull"),
        ((junk, tmp_path / "x.npy"), "TFLite"),
        ((model, junk), "no NumPy file"),
    ]:
        assert cause in companion("calibrate", *files, "-o", output, status=2)


def test_calibrate_spares_external_data_and_names_what_is_always_nan(tmp_path):
    g = Graph()
    y = g.op("Mul", g.input("x", np.float32, [3]), np.float32([np.nan] * 3), out="void")
    model, samples, data = tmp_path / "model.onnx", tmp_path / "x.npy", tmp_path / "data"
    onnx.save(g.model(y), model, save_as_external_data=True, location="data", size_threshold=0)
    np.save(samples, X)
    assert "an input too" in companion("calibrate", model, samples, "-o", data, status=2)
    assert "no range: void" in companion("calibrate", model, samples, "-o", tmp_path / "r.json")


def test_calibrate_passes_over_integers_that_numpy_lacks(tmp_path):
    g = Graph()
    narrow = g.op(
        "QuantizeLinear", g.input("x", np.float32, [3]), 8.0, output_dtype=onnx.TensorProto.INT4
    )
    model = g.save(tmp_path / "model.onnx", g.dequantize(narrow, 8.0, out="y"))
    np.save(tmp_path / "x.npy", X)
    done = tluforge.calibrate(model, tluforge.load_samples(tmp_path / "x.npy", model), margin=0)
    assert done.ranges["y"] == (-40, 40)


def test_misspelt_labels_do_not_go_unnoticed(model, tmp_path):
    np.savez(tmp_path / "x.npz", x=X, lables=X[:, 0])
    text = companion("evaluate", built(model), tmp_path / "x.npz", "--model", model)
    assert "Accuracy needs labels" in text
