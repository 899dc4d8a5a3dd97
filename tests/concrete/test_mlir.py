"""`export --to mlir` in Concrete's compiler."""

import json
import re

import numpy as np
import pytest
from concrete import compiler, fhe
from consumers import as_tensors, every_input, exported, zoo
from graphs import Graph
from harness import read_sites, refusal, report


class Module:
    def __init__(self, path, is_simulated=True, p_error=1e-10):
        configuration = fhe.Configuration(p_error=p_error)
        self.server = fhe.Server.create(path.read_text(), configuration, is_simulated=is_simulated)
        self.client = fhe.Client(self.server.client_specs, is_simulated=is_simulated)
        self.functions = re.findall(r"func\.func @(\w+)", path.read_text())
        self.is_simulated = is_simulated

    def run(self, name, *xs):
        if self.is_simulated:
            arguments = self.client.simulate_encrypt(*xs, function_name=name)
            return self.client.simulate_decrypt(
                self.server.run(arguments, function_name=name), function_name=name
            )
        arguments = self.client.encrypt(*xs, function_name=name)
        result = self.server.run(
            arguments, evaluation_keys=self.client.evaluation_keys, function_name=name
        )
        return self.client.decrypt(result, function_name=name)

    def simulate_each(self, name, *batches):
        """`run` on each tensor of the batches, without loading the program anew for each."""
        for end in np.min, np.max:  # this raises an error if a value does not fit its input
            self.client.simulate_encrypt(*(end(it, axis=0) for it in batches), function_name=name)
        clients = compiler.ClientProgram.create_simulated(self.server.program_info)
        servers = compiler.ServerProgram(self.server._library, True)
        client, server = clients.get_client_circuit(name), servers.get_server_circuit(name)
        results = []
        for xs in zip(*batches, strict=True):
            inputs = [client.simulate_prepare_input(compiler.Value(x), k) for k, x in enumerate(xs)]
            (output,) = server.simulate(inputs)
            results.append(client.simulate_process_output(output, 0).to_py_val())
        return np.array(results)


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "RANGES").write_text(json.dumps({"sums": [-30, 20]}))
    return zoo(tmp_path / "zoo.onnx")


@pytest.mark.parametrize(
    "options",
    [
        ["--keep-bits", 8],
        ["--keep-bits", 3],
        ["--keep-bits", 2, "--rounding", "truncate", "--entries", "minimax"],
        ["--keep-bits", 4, "--clamp"],
        ["--keep-bits", 1, "--clamp", "--rounding", "truncate"],
        ["--keep-bits", 3, "--clamp", "--ranges", "RANGES"],
    ],
)
def test_the_simulation_equals_the_artifact_on_every_input_at_the_stated_cost(model, options):
    artifact, path, _ = exported(model, "mlir", *options)
    module, sites, inputs = Module(path), read_sites(artifact), every_input(artifact)
    for function, row in zip(module.functions, report("inspect", artifact)["sites"], strict=True):
        site = sites[row["name"]]
        *xs, expected = as_tensors(inputs[site.name], site.cell_shape, (16, 4))
        found = module.simulate_each(function, *xs[: len(site.inputs)])
        np.testing.assert_array_equal(found, expected, site.name)
        assert module.server.programmable_bootstrap_count(function) == row["cost"]["bootstraps"]


@pytest.mark.parametrize("options", [[], ["--clamp"]])
def test_approximate_rounding_is_within_its_error_and_takes_no_bootstrap(model, options):
    exact = every_input(exported(model, "header")[0])["relu"]
    artifact, path, _ = exported(
        model, "mlir", "--keep-bits", 5, "--rounding", "approximate", *options, site="relu"
    )
    module, row = Module(path), report("inspect", artifact, "--site", "relu")
    xs, _, expected = as_tensors(exact, (1, 4), (16, 4))
    assert abs(module.simulate_each("site_relu", xs) - expected).max() <= row["max_error"]
    assert module.server.programmable_bootstrap_count("site_relu") == row["cost"]["bootstraps"]
    assert row["cost"]["rounding"] == 0


def test_a_small_site_under_real_encryption(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [4, 2]), np.float32([0.5, 0.05]), axis=1)
    model = g.save(tmp_path / "m.onnx", g.quantize(g.op("Tanh", x), 1 / 7, out="y"))
    artifact, path, _ = exported(model, "mlir", "--keep-bits", 3, "--clamp")
    x = np.array([[-128, 127], [-1, -9], [1, 10], [127, -128]])
    found = Module(path, is_simulated=False).run("site_y", x)
    np.testing.assert_array_equal(found, read_sites(artifact)["y"].look_up(x))
    assert abs(found - np.tanh(x * [0.5, 0.05]) * 7).max() < 4


def test_sixteen_bits_run_where_nothing_is_rounded(tmp_path):
    g = Graph()
    a, b = (
        g.dequantize(g.input(it, np.int8, [64]), scale) for it, scale in (("a", 0.5), ("b", 0.3))
    )
    artifact, path, _ = exported(
        g.save(tmp_path / "m.onnx", g.quantize(g.op("Add", a, b), 1.0, out="y")), "mlir"
    )
    xs = np.random.default_rng(0).integers(-128, 128, (2, 64))
    np.testing.assert_array_equal(
        Module(path).run("site_y", *xs), read_sites(artifact)["y"].look_up(*xs)
    )


def test_the_widest_integer_that_is_let_through_compiles(tmp_path):
    g = Graph()
    x = g.dequantize(g.input("x", np.int32, [2]), 2.0**-27)
    model = g.save(tmp_path / "m.onnx", g.quantize(x, 1.0, out="y"))
    options = ["--keep-bits", 4, "--rounding", "truncate"]
    _, path, _ = exported(model, "mlir", *options, "--input-range", f"{-(2**30)}:{2**30 - 1}")
    module = Module(path, p_error=None)
    assert module.run("site_y", np.array([-(2**30), 3 << 27])).tolist() == [-8, 3]
    report("compile", model, "-o", tmp_path / "m.h5", *options)
    assert "needs 32 bits" in refusal("export", tmp_path / "m.h5", "--to", "mlir", "-o", path)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--keep-bits", 11], ["site 'relu'", "11 bits", "--max-index-bits 10"]),
        (["--rebase", "up"], ["site 'relu'", "--rebase table"]),
    ],
)
def test_what_concrete_cannot_run_is_refused_with_the_way_out(model, options, words):
    report("compile", model, "-o", "a.h5", *options)
    message = refusal("export", "a.h5", "--to", "mlir", "-o", "a.mlir")
    assert all(it in message for it in words), message
    assert Module(exported(model, "mlir", *options, *words[-1].split())[1]).functions
