"""What every command does with a .tflite file. LiteRT itself is in the heavy tests."""

import json

import numpy as np
import pytest
import tluforge
from harness import BINARY, read_sites, refusal, report, run
from running import check_run, run_net
from schemes import SCHEMES, away, multiplier_of, part, rescale, results
from tflite_files import Graph, Tensor, constant, save, single
from tflite_models import UNIT, classifier, keyword_spotter, product

FEEDS = [
    {"image": np.float32(np.random.default_rng(it).uniform(-3, 3, (1, 6, 6, 2)))} for it in range(9)
]


@pytest.fixture
def model(tmp_path):
    return save(tmp_path / "m.tflite", classifier())


@pytest.fixture
def artifact(model):
    report("compile", model, "-o", model.with_suffix(".h5"))
    return model.with_suffix(".h5")


def test_it_passes_whole_and_names_the_kernels(model):
    found = report("compile", model, "-o", model.with_suffix(".h5"))
    assert found["exact"] and found["coverage"] == {"verified": 5, "total": 5}
    (assumption,) = found["assumptions"]
    assert "reference kernels" in assumption and "LiteRT 2.4.1" in assumption


def test_a_file_is_known_by_its_contents(model, artifact):
    renamed = model.rename(model.with_name("MODEL.LITE"))
    found = report("compile", renamed, "-o", model.with_name("other.h5"))
    assert found["digest"] == report("inspect", artifact)["digest"]


@pytest.mark.parametrize(
    "options", [["--method", "enumerate"], ["--method", "reference"], ["--with-weights"]]
)
def test_every_method_and_two_ranks_agree(tmp_path, options):
    model = save(tmp_path / "m.tflite", product("CONV_2D", 3, 0.00321, 77))
    plain = report("compile", model, "-o", tmp_path / "a.h5")
    other = report("compile", model, "-o", tmp_path / "b.h5", *options, ranks=2)
    assert plain["sites"] == other["sites"] and plain["max_distance"] == 1
    assert report("verify", tmp_path / "b.h5", "--model", model)["sites"] == plain["sites"]


def test_the_onnx_export_equals_run(model, artifact):
    assert len({it.tobytes() for it in check_run(artifact, model, FEEDS)["scores"]}) > 1


def test_rounded_tables_run_and_export_too(model):
    artifact = model.with_suffix(".h5")
    found = report("compile", model, "-o", artifact, "--keep-bits", 8, "--clamp")
    assert found["max_error"] > 0
    check_run(artifact, model, FEEDS, checks_domains=False)


@pytest.mark.parametrize("to", ["header", "mem"])
def test_the_exports_of_sites(artifact, to):
    assert run("export", artifact, "--to", to, "-o", artifact.with_suffix(f".{to}")).returncode == 0


def test_plan_cost_and_sweep(model, artifact, tmp_path):
    names = list(read_sites(artifact))
    assert [it["name"] for it in report("plan", model)["sites"]] == names
    assert [it["name"] for it in report("cost", model)["sites"]] == names
    (tmp_path / "sweep.yaml").write_text("models: [m.tflite]\n")
    (swept,) = report("sweep", tmp_path / "sweep.yaml", "-o", tmp_path / "out")["runs"]
    assert swept["digest"] == report("inspect", artifact)["digest"]


def test_an_edited_model_computes_what_is_left(model, artifact, tmp_path):
    whole = run_net(artifact, model, FEEDS[0], "--tensor=logits")["logits"]
    assert ".onnx" in refusal("edit", model, "-o", tmp_path / "cut.tflite", "--cut-at", "SOFTMAX")
    assert run("edit", model, "-o", tmp_path / "cut.onnx", "--cut-at", "SOFTMAX").returncode == 0
    report("compile", tmp_path / "cut.onnx", "-o", tmp_path / "cut.h5")
    found = run_net(tmp_path / "cut.h5", tmp_path / "cut.onnx", FEEDS[0])
    np.testing.assert_array_equal(found["logits"], whole, strict=True)


def test_the_python_companion_calibrates_and_evaluates(model, artifact, tmp_path, monkeypatch):
    monkeypatch.setenv("TLUFORGE", str(BINARY))
    np.save(tmp_path / "x.npy", np.concatenate([it["image"] for it in FEEDS]))
    samples = tluforge.load_samples(tmp_path / "x.npy", model)
    with pytest.raises(tluforge.BadInput, match="give --artifact"):
        tluforge.calibrate(model, samples)
    tluforge.calibrate(model, samples, artifact=artifact, held_out=0).write(tmp_path / "r.json")
    proved = report("inspect", artifact)["points"]
    narrow = report("compile", model, "-o", artifact, "--ranges", tmp_path / "r.json")
    assert narrow["points"] < proved and narrow["basis"] == "assumed"
    done = tluforge.evaluate(artifact, model, samples)
    assert (done.output, done.tabled.max_error, done.escapes) == ("scores", 0, [])


def test_samples_leave_out_the_state(tmp_path, monkeypatch):
    monkeypatch.setenv("TLUFORGE", str(BINARY))
    model, artifact = save(tmp_path / "m.tflite", keyword_spotter()), tmp_path / "m.h5"
    report("compile", model, "-o", artifact)
    np.save(tmp_path / "x.npy", np.ones((7, 3), np.int8))
    samples = tluforge.load_samples(tmp_path / "x.npy", model)
    assert [list(it) for it in samples.feeds] == [["x"]] * 7
    assert tluforge.evaluate(artifact, model, samples).output == "y"


# The distance from the real-valued function, and other runtimes' schemes.

RATIO, BIAS = float(np.float32(0.00321)), 77
SUMS = np.arange(-128 * 127 * 3, 127 * 127 * 3 + 1) + BIAS


def scaled(scheme, sums=SUMS):
    return np.clip(rescale(sums, *multiplier_of(RATIO), scheme), -128, 127).astype(int)


@pytest.fixture
def conv(tmp_path):
    return save(tmp_path / "m.tflite", product("CONV_2D", 3, RATIO, BIAS))


def test_the_distance_is_counted_and_fails_only_when_asked(conv):
    artifact = conv.with_suffix(".h5")
    found = report("compile", conv, "-o", artifact)
    expected = results(SUMS, np.clip(away(SUMS * RATIO), -128, 127), scaled("double"))
    assert found["sites"][0]["distance"] == {
        "max": 1,
        "points": expected["inexact"],
        "worst": json.loads(json.dumps(expected["worst"] | {"cell": 1}, default=int)),
    }
    assert report("inspect", artifact)["sites"][0]["distance"] == found["sites"][0]["distance"]
    report("compile", conv, "-o", artifact, "--max-error", 1)
    (failure,) = report("compile", conv, "-o", artifact, "--max-error", 0, status=1)["failures"]
    assert "real-valued" in json.dumps(failure)
    report("verify", artifact, status=1)


@pytest.mark.parametrize("method", ["prove", "enumerate", "reference"])
@pytest.mark.parametrize("scheme", [*SCHEMES, "reduced", "tflite"])
def test_a_rebase_is_held_to_the_reference_kernel(conv, scheme, method):
    options = "-o", conv.with_suffix(".h5"), "--rebase", scheme, "--method", method
    (site,) = report("compile", conv, *options)["sites"]
    expected = results(SUMS, scaled("double"), scaled("double" if scheme == "tflite" else scheme))
    assert (expected["inexact"] == 0) == (scheme in ("double", "tflite"))
    assert part(site, ["inexact", "max_error"]) == part(expected, ["inexact", "max_error"])


def test_run_follows_the_rebase(conv):
    artifact, xs = conv.with_suffix(".h5"), np.random.default_rng(0).integers(-128, 128, (9999, 3))
    report("compile", conv, "-o", artifact, "--rebase", "up")
    found = run_net(artifact, conv, {"x": np.int8(xs).reshape(-1, 1, 1, 1, 3)})["y"][..., 1].ravel()
    sums = 127 * xs.sum(1) + BIAS
    assert (found == scaled("up", sums)).all() and (found != scaled("double", sums)).any()


# What is refused, or skipped.


def dense(x, weights, y):
    return single("FULLY_CONNECTED", [Tensor(x, (1, 3)), weights, None], Tensor(y, (1, 2)))


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        (constant(np.ones((2, 3)), "float32"), "it is a float TFLite model"),
        (constant(np.ones((2, 3)), "int8", 0.1), "it is a dynamic-range TFLite model"),
    ],
)
def test_a_model_with_float_activations_is_named(tmp_path, weights, words):
    message = refusal("plan", save(tmp_path / "m.tflite", dense("float32", weights, "float32")))
    assert words in message and "representative_dataset" in message


def test_fixed_point_is_refused(model):
    assert "quantized already" in refusal("plan", model, "--scale", 7)


def quantized(shape=(1, 4)):
    return Tensor("int8", shape, 0.1)


@pytest.mark.parametrize(
    ("op", "operands", "options", "words"),
    [
        ("LOCAL_RESPONSE_NORMALIZATION", 1, {}, "LOCAL_RESPONSE_NORMALIZATION"),
        ("MUL", 2, {"of_a_later_version": 1}, "unknown_option"),
        ("ADD", 2, {"activation": 4}, "activation"),
    ],
)
def test_what_is_unknown_is_skipped_by_name(tmp_path, op, operands, options, words):
    graph = Graph()
    y = graph.add(op, [quantized() for _ in range(operands)], quantized(), **options)
    graph.add("RELU6", [y], quantized())
    (skipped,) = report("plan", save(tmp_path / "m.tflite", graph), status=1)["skipped"]
    assert skipped["node"] == y.name and words in skipped["reason"]


def test_a_float_layer_among_integer_ones_is_skipped(tmp_path):
    graph, floats = Graph(), [Tensor("float32", (1, 1, 1, 4)) for _ in range(2)]
    graph.add("DEQUANTIZE", [quantized((1, 1, 1, 4))], floats[0])
    weights = [constant(np.ones(it), "float32") for it in [(4, 1, 1, 4), (4,)]]
    graph.add("CONV_2D", [floats[0], *weights], floats[1], **UNIT)
    y = graph.add("QUANTIZE", [floats[1]], quantized((1, 1, 1, 4)))
    graph.add("RELU6", [y], quantized((1, 1, 1, 4)))
    found = report("plan", save(tmp_path / "m.tflite", graph), status=1)
    assert found["skipped"][0]["node"] == floats[1].name


def test_every_truncation_is_refused(model):
    whole = model.read_bytes()
    for size in [*range(0, 40, 3), *range(40, len(whole) - 8, 61)]:
        model.write_bytes(whole[:size])
        assert str(model) in refusal("plan", model)


def test_damage_is_refused_or_is_another_model(model):
    """FlatBuffers has no checksum, so a changed weight or scale is a valid file."""
    whole, rng, statuses = model.read_bytes(), np.random.default_rng(0), []
    for _ in range(150):
        words = np.frombuffer(whole, np.int32).copy()
        places = rng.integers(len(words), size=rng.integers(1, 4))
        words[places] = rng.choice([-1, 0, 1, 4, 255, 2**31 - 1, -(2**31), 70000], len(places))
        model.write_bytes(words.tobytes())
        done = run("plan", model, errors="replace")
        assert done.returncode in (0, 1) or str(model) in done.stderr, done.stderr
        statuses.append(done.returncode)
    assert set(statuses) <= {0, 1, 2} and statuses.count(2) > 75


@pytest.mark.parametrize(("classes", "status"), [(511, 0), (512, 1)])
def test_a_softmax_that_can_abort_fails(classes, status, tmp_path):
    x, y = Tensor("int8", (1, classes), 0.1), Tensor("int8", (1, classes), 1 / 256, -128)
    model = save(tmp_path / "m.tflite", single("SOFTMAX", [x], y, beta=1))
    assert len(report("compile", model, "-o", tmp_path / "m.h5", status=status)["risks"]) == status
