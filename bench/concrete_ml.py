"""Usage: concrete_ml.py [SEED]

Trains five models on scikit-learn's digits. Each is compiled by Concrete ML, by Concrete ML with
ProvedBounds, and by tluforge.concrete.compile. It needs Concrete ML's own environment.
"""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import brevitas.nn
import numpy as np
import tluforge.concrete
import torch
from concrete import fhe
from concrete.ml.sklearn import LogisticRegression, NeuralNetClassifier
from concrete.ml.torch.compile import compile_brevitas_qat_model, compile_torch_model
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tluforge.artifact import Array

P_ERROR = 2**-40  # Concrete ML's default, which is stricter and so dearer than Concrete's
IMAGES, LABELS = load_digits(return_X_y=True)
TRAINING, HELD_OUT, TRAINING_LABELS, HELD_OUT_LABELS = train_test_split(
    np.float32(IMAGES / 16), LABELS, test_size=0.25, random_state=0
)


@dataclass(frozen=True)
class Model:
    trained: Any
    by_concrete_ml: Callable[[fhe.Configuration | None], Any]
    shape: tuple[int, ...] = (64,)

    def samples(self, images: Array) -> Array:
        return images.reshape(-1, *self.shape)


def train(network: torch.nn.Module, images: Array, epochs: int, rate: float) -> torch.nn.Module:
    optimizer = torch.optim.Adam(network.parameters(), rate)
    x, y = torch.tensor(images), torch.tensor(TRAINING_LABELS)
    for _ in range(epochs):
        optimizer.zero_grad()
        torch.autograd.backward(torch.nn.functional.cross_entropy(network(x), y))
        optimizer.step()
    return network.eval()


def mlp(*widths: int) -> Model:
    layers = [it for a, b in pairwise(widths) for it in (torch.nn.Linear(a, b), torch.nn.ReLU())]
    network = train(torch.nn.Sequential(*layers[:-1]), TRAINING, 300, 0.005)
    bits = {"n_bits": 6, "rounding_threshold_bits": 6}
    return Model(
        network, lambda it: compile_torch_model(network, TRAINING, configuration=it, **bits)
    )


def cnn() -> Model:
    def requantize() -> list[torch.nn.Module]:
        return [torch.nn.ReLU(), brevitas.nn.QuantIdentity(bit_width=4)]

    layers = [
        brevitas.nn.QuantIdentity(bit_width=4),
        brevitas.nn.QuantConv2d(1, 4, 3, weight_bit_width=4),
        *requantize(),
        brevitas.nn.QuantConv2d(4, 12, 3, stride=2, weight_bit_width=4),
        *requantize(),
        torch.nn.Flatten(),
        brevitas.nn.QuantLinear(48, 10, bias=True, weight_bit_width=4),
    ]
    images = TRAINING.reshape(-1, 1, 8, 8)
    network = train(torch.nn.Sequential(*layers), images, 100, 0.02)

    def by_concrete_ml(configuration: fhe.Configuration | None) -> Any:
        options = {"rounding_threshold_bits": 6, "configuration": configuration}
        return compile_brevitas_qat_model(network, images, **options)

    return Model(network, by_concrete_ml, (1, 8, 8))


def built_in(estimator: Any) -> Model:
    def by_concrete_ml(configuration: fhe.Configuration | None) -> Any:
        estimator.compile(TRAINING, configuration=configuration)
        return estimator

    return Model(estimator.fit(TRAINING, TRAINING_LABELS), by_concrete_ml)


def classifier() -> Model:
    shape = {"module__n_layers": 2, "module__n_hidden_neurons_multiplier": 0.5}
    return built_in(NeuralNetClassifier(max_epochs=30, verbose=0, **shape))


MAKERS: dict[str, Callable[[], Model]] = {
    "float MLP 64-32-16-10": lambda: mlp(64, 32, 16, 10),
    "Brevitas CNN, 4 bits": cnn,
    "NeuralNetClassifier": classifier,
    "float MLP, six hidden layers": lambda: mlp(64, *[32] * 6, 10),
    "logistic regression": lambda: built_in(LogisticRegression()),
}


@cache
def trained(name: str, seed: int = 0) -> Model:
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    return MAKERS[name]()


def with_proved_bounds(model: Model) -> Any:
    processors = [tluforge.concrete.ProvedBounds(quiet=True)]
    return model.by_concrete_ml(fhe.Configuration(additional_pre_processors=processors))


def by_tluforge(model: Model) -> tluforge.concrete.Network:
    samples = model.samples(TRAINING)
    return tluforge.concrete.compile(model.trained, samples, quiet=True, p_error=P_ERROR)


def accuracy_in_concrete_ml(model: Model, compiled: Any) -> float:
    images = model.samples(HELD_OUT)
    is_module = isinstance(model.trained, torch.nn.Module)
    classes = compiled.forward(images).argmax(1) if is_module else compiled.predict(images)
    return float(np.mean(classes == HELD_OUT_LABELS))


def accuracy_in_tluforge(model: Model, network: tluforge.concrete.Network) -> float:
    scores = [network.run(it[None], mode="clear") for it in model.samples(HELD_OUT)]
    return float(np.mean(np.argmax(np.squeeze(scores), 1) == HELD_OUT_LABELS))


def cost(circuit: fhe.Circuit) -> str:
    return f"{circuit.programmable_bootstrap_count:,}, {circuit.complexity:.1e}"


def main(seed: int = 0) -> None:
    print(
        "| model | Concrete ML | its audit | with `ProvedBounds` | tluforge |\n" + "|---" * 5 + "|"
    )
    for name in MAKERS:
        model = trained(name, seed)
        sampled = model.by_concrete_ml(None)
        theirs = f"{accuracy_in_concrete_ml(model, sampled):.1%}, {cost(sampled.fhe_circuit)}"
        verdict = tluforge.concrete.audit(sampled, quiet=True).verdict
        proved = with_proved_bounds(model).fhe_circuit.complexity
        network = by_tluforge(model)
        ours = f"{accuracy_in_tluforge(model, network):.1%}, {cost(network.circuit)}"
        print(f"| {name} | {theirs} | {verdict} | {proved:.1e} | {ours} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if len(sys.argv) > 2:
        sys.exit(__doc__)
    main(*map(int, sys.argv[1:]))
