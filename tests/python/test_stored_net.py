"""The artifact stores the net, and under --with-weights it needs no model."""

import json
import re
import shutil
import subprocess

import h5py
import numpy as np
import onnx
import pytest
from graphs import Graph
from harness import ROOT, refusal, report, run
from onnx import helper, numpy_helper
from sealing import failed_resealed, hash_weights, verify_resealed

WEIGHTS = np.int8([[3, 50, -7, 11], [-2, 90, -7, 12], [1, 20, 5, 13]])
LAST = np.int8([[101, -102], [103, 104], [-105, 106], [107, 108]])
SECRET = np.float32([1.25e-3, 7.5e4, -3.125, 9.75])


def layers(weights=WEIGHTS, last=LAST):
    """Two products, of which only the first feeds a site."""
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [1, 3]), 1 / 8)
    product = g.op("MatMul", x, g.dequantize(weights, 1 / 4), out="product")
    hidden = g.dequantize(g.quantize(g.op("Relu", product), 2.0, out="hidden"), 2.0)
    return g, g.op("MatMul", hidden, g.dequantize(last, 1 / 2), out="y")


def plain():
    g, y = layers()
    return g.model(y)


def edges():
    g = Graph()
    x = g.dequantize(g.quantize(g.input("x", np.float32, ["N", 1, 4, 4]), 0.5, out="q"), 0.5)
    x = g.op("Conv", x, g.dequantize(WEIGHTS.reshape(3, 1, 2, 2), 0.25), strides=[2, 1], out="conv")
    x = g.dequantize(g.quantize(g.op("Tanh", x), 1 / 128, out="tanh"), 1 / 128)
    return g.model(g.op("Softmax", g.op("Flatten", x, out="flat"), out="y"))


def skipping(*inputs, **attributes):
    """A node that is given the tensor `hidden` stands between two sites."""
    g, _ = layers()
    x = g.op(*inputs, out="skipped", **attributes)
    return g, g.quantize(g.op("Abs", g.dequantize(g.quantize(x, 0.5), 0.5)), 2.0, out="z")


def skipped():
    g, z = skipping("PRelu", "product", SECRET, domain="elsewhere")
    g.nodes[-5].attribute.append(helper.make_attribute("secret", SECRET.tolist()))
    return g.model("y", z)


def secret_nodes(op_type, x, y):
    constant = helper.make_node("Constant", [], [y + "c"], value=numpy_helper.from_array(SECRET))
    return [constant, helper.make_node(op_type, [x, y + "c"], [y])]


def subgraphs():
    def branch(op_type):
        result = helper.make_tensor_value_info(op_type, onnx.TensorProto.FLOAT, [1, 4])
        return helper.make_graph(secret_nodes(op_type, "product", op_type), op_type, [], [result])

    g, z = skipping("If", "c", then_branch=branch("Add"), else_branch=branch("Mul"))
    g.input("c", bool, [])
    return g.model("y", z)


def function():
    g, z = skipping("Shift", "product", domain="local")
    model, opsets = g.model("y", z), [helper.make_opsetid("", 21)]
    nodes = secret_nodes("Add", "a", "b")
    model.functions.append(helper.make_function("local", "Shift", ["a"], ["b"], nodes, opsets))
    return model


def compiled(folder, model, *options, name="a", **saving):
    onnx.save(model, folder / f"{name}.onnx", **saving)
    report("compile", folder / f"{name}.onnx", "-o", folder / f"{name}.h5", *options)
    return folder / f"{name}.h5"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("net"), plain(), "--with-weights")


@pytest.fixture
def artifact(original, tmp_path):
    return shutil.copy(original, tmp_path / "copy.h5")


def exported(artifact, path, *options):
    done = run("export", artifact, "--to", "onnx", "-o", path, *options)
    assert done.returncode == 0, done.stderr
    return path.read_bytes()


@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("make", [plain, edges, skipped, subgraphs, function])
def test_an_artifact_with_weights_does_without_the_model(make, is_external, tmp_path):
    saving = {"location": "hideout.bin", "size_threshold": 0, "convert_attribute": True}
    bare = compiled(
        tmp_path, make(), "--allow-skipped", save_as_external_data=is_external, **saving
    )
    model, whole = tmp_path / "a.onnx", tmp_path / "whole.h5"
    report("compile", model, "-o", whole, "--allow-skipped", "--with-weights")
    expected = exported(bare, tmp_path / "first.onnx", "--model", model)
    by_model = report("verify", bare, "--model", model)
    model.unlink()
    (tmp_path / "hideout.bin").unlink(missing_ok=True)

    assert exported(whole, tmp_path / "second.onnx") == expected
    by_weights, by_record = report("verify", whole), report("verify", bare)
    runs = [it.pop("run") for it in (by_model, by_weights, by_record)]
    assert [it["domains"] for it in runs] == ["model", "weights", "recorded"]
    assert by_model == by_weights == by_record and not runs[1]["stated_ranges"]
    assert [report("inspect", it)["has_weights"] for it in (bare, whole)] == [False, True]
    assert report("inspect", bare, "--net") == report("inspect", whole, "--net")

    assert WEIGHTS.tobytes() in whole.read_bytes()
    assert not any(it.tobytes() in bare.read_bytes() for it in (WEIGHTS, LAST, SECRET, SECRET[1]))
    assert not re.search(b"hideout|a\\.onnx|" + tmp_path.name.encode(), whole.read_bytes())


@pytest.mark.parametrize("make", [plain, edges])
def test_run_gives_the_same_without_the_model(make, tmp_path):
    path, inputs = compiled(tmp_path, make(), "--with-weights"), tmp_path / "in.npz"
    x = np.random.default_rng(0).integers(-9, 9, (1, 3) if make is plain else (5, 1, 4, 4))
    np.savez(inputs, x=x.astype(np.int8 if make is plain else np.float32))
    command = "run", path, "--inputs", inputs, "-o"
    assert run(*command, tmp_path / "a.npz", "--model", tmp_path / "a.onnx").returncode == 0
    (tmp_path / "a.onnx").unlink()
    assert run(*command, tmp_path / "b.npz").returncode == 0
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()
    assert np.ptp(np.load(tmp_path / "b.npz")["y"]) > 0


def test_without_weights_the_error_gives_both_ways_out(tmp_path):
    path = compiled(tmp_path, plain())
    message = refusal("export", path, "--to", "onnx", "-o", tmp_path / "out.onnx")
    assert "--model" in message and "--with-weights" in message
    assert "taken as recorded" in run("verify", path).stdout


def test_the_weights_can_be_compressed_or_removed(artifact, original, tmp_path):
    packed = tmp_path / "packed.h5"
    subprocess.run(["h5repack", "-m", "1", "-f", "weights:GZIP=1", artifact, packed], check=True)
    with h5py.File(packed) as file:
        assert file["weights"].compression == "gzip"
    assert exported(packed, tmp_path / "a.onnx") == exported(artifact, tmp_path / "b.onnx")
    with h5py.File(artifact, "r+") as file:
        del file["weights"]
    assert report("verify", artifact)["run"]["domains"] == "recorded"
    assert report("diff", original, artifact)["change"] == "same"


def test_ranks_and_a_resumed_run_give_the_same_bytes(original, tmp_path):
    command = "compile", original.with_suffix(".onnx"), "-o", tmp_path / "b.h5"
    report(*command, "--state", tmp_path / "state", ranks=2)
    assert report(*command, "--state", tmp_path / "state", "--with-weights")["run"]["resumed"]
    assert (tmp_path / "b.h5").read_bytes() == original.read_bytes()


def test_a_sweep_runs_again_when_it_is_asked_for_weights(original, tmp_path):
    for wanted in (False, True):
        sweep = {
            "models": [str(original.with_suffix(".onnx"))],
            "options": {"with-weights": wanted},
        }
        (tmp_path / "sweep.yaml").write_text(json.dumps(sweep))
        report("sweep", tmp_path / "sweep.yaml", "-o", tmp_path / "out")
        (path,) = (tmp_path / "out").rglob("*.h5")
        assert report("inspect", path)["has_weights"] == wanted


def test_the_documented_reader_finds_the_weights(original):
    scope, page = {}, (ROOT / "docs" / "specification.md").read_text()
    exec(re.search(r"```python\n(from itertools.*?)```", page, re.S)[1], scope)
    nodes = list(scope["read_net"](original))
    products = [it for it in nodes if it[1] == 7]
    assert [it[0] for it in products] == ["product", "y"]
    for (_, _, operands, _, _), weights in zip(products, (WEIGHTS, LAST), strict=True):
        np.testing.assert_array_equal(nodes[operands[1]][4], weights)


def change_weight(path, tensor, rehashes):
    with h5py.File(path, "r+") as file:
        file["weights"][file["weights"][:].tobytes().index(tensor.tobytes())] += 1
        if rehashes:
            hash_weights(file)


def test_a_changed_weight_is_caught_by_the_domains_with_every_hash_made_good(artifact):
    change_weight(artifact, WEIGHTS, rehashes=True)
    (failure,) = failed_resealed(artifact)["failures"]
    lo, hi = -128 * (4 + 1) - 127 * 2, 127 * (4 + 1) + 128 * 2
    assert "site 'hidden', cell 0" in failure and f"{lo}..{hi}" in failure


def test_a_changed_weight_that_moves_no_domain_is_caught_by_its_hash(artifact, original, tmp_path):
    change_weight(artifact, LAST, rehashes=False)
    (failure,) = report("verify", artifact, status=1)["failures"]
    assert "hashes" in failure
    assert "changed" in refusal("export", artifact, "--to", "onnx", "-o", tmp_path / "out.onnx")
    assert report("diff", original, artifact, status=1)["reasons"] == ["the net's weights differ"]
    with h5py.File(artifact, "r+") as file:
        hash_weights(file)
    assert "seal" in report("verify", artifact, status=1)["failures"][0]
    (failure,) = failed_resealed(artifact, "--model", original.with_suffix(".onnx"))["failures"]
    assert "weights of its net are not the model's" in failure


def test_diff_notices_a_weight_that_no_site_shows(original, tmp_path):
    g, y = layers(last=LAST[::-1].copy())
    found = report("diff", original, compiled(tmp_path, g.model(y)), status=1)
    assert found["reasons"] == ["the net's weights differ"]
    renamed = plain()
    renamed.producer_name, renamed.graph.node[2].name = "another", "first"
    assert report("diff", original, compiled(tmp_path, renamed))["change"] == "same"


def replace_word(path, old, new):
    """Replaces a constant that is a single float64."""
    with h5py.File(path, "r+") as file:
        words = file["net_words"][:]
        words[list(words).index(np.float64(old).view(np.int64))] = np.float64(new).view(np.int64)
        file["net_words"][:] = words


def test_a_narrowed_input_is_caught_though_the_domains_agree(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [1]), 0.5)
    model = g.model(g.quantize(g.op("Tanh", x), 1 / 64))
    path = compiled(tmp_path, model, "--with-weights")
    replace_word(path, 127, 100)
    with h5py.File(path, "r+") as file:
        cells = file["cells"][:]
        cells["hi"][0, 0] = 100
        file["cells"][:] = cells
    failures = failed_resealed(path)["failures"]
    assert any("tensor 'x': the net leaves out" in it for it in failures)
    assert not any("the net's weights give" in it for it in failures)


def test_a_range_that_does_not_follow_is_named(tmp_path):
    path = compiled(tmp_path, edges(), "--with-weights")
    replace_word(path, 127, 100)
    assert failed_resealed(path)["run"]["stated_ranges"] == ["q"]


def test_a_forged_one_hot_product_is_caught(artifact):
    with h5py.File(artifact, "r+") as file:
        nodes = file["net_nodes"][:]
        nodes["variant"][np.flatnonzero(nodes["op"] == 7)[-1]] = 1
        file["net_nodes"][:] = nodes
    (failure,) = failed_resealed(artifact)["failures"]
    assert "one-hot" in failure


def test_a_bound_that_is_not_a_number_is_damage(artifact):
    replace_word(artifact, 127, np.nan)
    assert "malformed" in verify_resealed(artifact).stderr


COUNTS = ["rank", "operands", "attributes", "batch_axes", "instructions", "weights"]


@pytest.mark.parametrize("value", [9, 2**31 - 1])
@pytest.mark.parametrize("column", COUNTS)
def test_a_wrong_count_is_damage(column, value, artifact):
    with h5py.File(artifact, "r+") as file:
        nodes = file["net_nodes"][:]
        nodes[column][-1] = value
        file["net_nodes"][:] = nodes
    done = verify_resealed(artifact)
    assert done.returncode == 2 and "damaged" in done.stderr


@pytest.mark.parametrize("name", ["net_nodes", "net_words", "net_texts", "weight_index", "weights"])
def test_a_dataset_without_its_last_row_is_damage(name, artifact):
    with h5py.File(artifact, "r+") as file:
        file[name] = file.pop(name)[:-1]
    done = verify_resealed(artifact)
    assert done.returncode == 2 and "damaged" in done.stderr


def test_an_earlier_format_has_no_net_to_print():
    assert "format 2" in refusal("inspect", ROOT / "tests/data/format2.h5", "--net")


@pytest.mark.parametrize("make", [plain, edges, subgraphs])
def test_the_text_of_the_net(make, tmp_path):
    text = run("inspect", compiled(tmp_path, make(), "--allow-skipped"), "--net").stdout
    assert text == (ROOT / "tests" / "data" / f"{make.__name__}.net").read_text()


def test_weights_that_cannot_be_read_are_not_taken_for_none(tmp_path):
    path = compiled(tmp_path, plain(), "--with-weights")
    with h5py.File(path, "r+") as file:
        del file["weights"]
        file.create_group("weights")
    assert "/weights cannot be read" in refusal("inspect", path)
