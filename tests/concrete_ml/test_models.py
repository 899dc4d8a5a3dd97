"""Concrete ML's own models: audited, repaired, and compiled anew by tluforge."""

import runpy

import numpy as np
import pytest
import torch
from concrete import fhe
from concrete.ml import sklearn
from concrete.ml.torch.compile import compile_torch_model
from concrete_ml import (
    MAKERS,
    TRAINING,
    Model,
    accuracy_in_concrete_ml,
    accuracy_in_tluforge,
    built_in,
    by_tluforge,
    trained,
    with_proved_bounds,
)
from harness import ROOT
from tluforge.concrete import ProvedBounds, VerifiedRounding, audit


def is_right(circuit, arguments):
    return np.array_equal(circuit.simulate(*arguments), circuit.graph(*arguments))


def audit_and_repair(model):
    """Returns the first verdict, and the model with proved bounds."""
    compiled = model.by_concrete_ml(None)
    circuit, done = compiled.fhe_circuit, audit(compiled)
    assert done.verdict == "pass" or not is_right(circuit, done.witness)
    repaired = with_proved_bounds(model)
    assert audit(repaired).verdict == "pass"
    assert repaired.fhe_circuit.programmable_bootstrap_count == circuit.programmable_bootstrap_count
    rng, shape = np.random.default_rng(0), circuit.graph.ordered_inputs()[0].output.shape
    corners = [(rng.choice(done.nodes[0].compiled, shape),) for _ in range(4)]
    for it in [*corners, *[done.witness] * (done.verdict == "fail")]:
        assert is_right(repaired.fhe_circuit, it)
        assert np.array_equal(repaired.fhe_circuit.graph(*it), circuit.graph(*it))
    return done.verdict, repaired


@pytest.mark.parametrize("name", MAKERS)
def test_a_model_of_the_benchmark(name):
    model = trained(name)
    _, repaired = audit_and_repair(model)
    network = by_tluforge(model)
    assert network.circuit.complexity <= repaired.fhe_circuit.complexity
    assert accuracy_in_tluforge(model, network) > accuracy_in_concrete_ml(model, repaired) - 0.01
    for image in TRAINING[0], 1 - TRAINING[1]:
        image = model.samples(image)
        assert np.array_equal(*(network.run(image, mode=it) for it in ("clear", "simulate")))


@pytest.mark.parametrize(
    "estimator",
    [
        sklearn.XGBClassifier(n_estimators=2, max_depth=3, n_jobs=1),
        sklearn.RandomForestClassifier(n_estimators=3, max_depth=5, random_state=0),
    ],
)
def test_a_tree_ensemble_passes(estimator):
    assert audit_and_repair(built_in(estimator))[0] == "pass"


class Attention(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.key, self.value = (torch.nn.Linear(4, 2) for _ in range(3))

    def forward(self, x):
        scores = torch.exp(self.query(x) @ self.key(x).transpose(1, 2))
        return (scores * torch.pow(scores.sum(2, keepdim=True) + 1, -1)) @ self.value(x)


def custom(network, *shape, **options):
    samples = np.random.default_rng(0).uniform(-1, 1, (20, *shape)).astype(np.float32)
    return Model(
        network, lambda it: compile_torch_model(network, samples, configuration=it, **options)
    )


def test_the_audit_covers_all_that_the_quantizer_gives():
    """It is compiled on samples that span a part of what it was fitted on."""
    x = np.random.default_rng(0).uniform(-1, 1, (100, 8))
    model = sklearn.LinearRegression(n_bits=8).fit(x, x.sum(1))

    def compiled(**options):
        processors = [ProvedBounds(**options)]
        model.compile(x / 8, fhe.Configuration(additional_pre_processors=processors))
        return model.fhe_circuit

    circuit, ones = compiled(), model.quantize_input(np.ones((1, 8)))
    assert audit(circuit).verdict == "pass" and not is_right(circuit, [ones])
    assert audit(model).verdict == "fail" and "[(-128, 127)]" in audit(model).reason
    assert is_right(compiled(input_range=(-128, 127)), [ones]) and audit(model).verdict == "pass"


def test_an_attention_head():
    torch.manual_seed(0)
    audit_and_repair(custom(Attention(), 3, 4, n_bits=3, rounding_threshold_bits=4))


def test_padding_and_pools():
    torch.manual_seed(0)
    nn = torch.nn
    layers = nn.Conv2d(1, 2, 3, padding=1), nn.GELU(), nn.MaxPool2d(2), nn.AvgPool2d(2), nn.Tanh()
    audit_and_repair(custom(nn.Sequential(*layers), 1, 4, 4, n_bits=3))


def test_verified_rounding_makes_a_wide_layer_compile():
    torch.manual_seed(0)
    layers = torch.nn.Linear(64, 8), torch.nn.ReLU(), torch.nn.Linear(8, 2)
    processor = VerifiedRounding(max_error=2)
    configuration = fhe.Configuration(additional_pre_processors=[processor])
    compiled = custom(torch.nn.Sequential(*layers), 64, n_bits=6).by_concrete_ml(configuration)
    (rounding,) = processor.roundings
    assert rounding.lsbs_removed + rounding.index_bits > 16 and rounding.max_error <= 2
    assert audit(compiled).verdict == "pass"


def test_the_example_is_wrong_under_encryption_until_it_is_repaired(capsys):
    runpy.run_path(str(ROOT / "examples/concrete/audit_classifier.py"), run_name="__main__")
    lines = (it.split(": ") for it in capsys.readouterr().out.splitlines())
    said = {it[0]: it[-1] for it in lines}
    assert said["encrypted"] != said["in the clear"] == said["encrypted, with proved bounds"]
