"""Concrete ML's classifier is wrong under encryption on a legal input, until its bounds are proved.

Run it with a Python that has concrete-ml and tluforge's package, and the program on the PATH.
"""

import torch
from concrete import fhe
from concrete.ml.sklearn import NeuralNetClassifier
from sklearn.datasets import load_digits
from tluforge.concrete import ProvedBounds, audit


def main() -> None:
    torch.manual_seed(0)
    images, labels = load_digits(return_X_y=True)
    images = (images / 16).astype("float32")
    shape = {"module__n_layers": 2, "module__n_hidden_neurons_multiplier": 0.25}
    model = NeuralNetClassifier(max_epochs=10, verbose=0, **shape).fit(images, labels)

    circuit = model.compile(images)
    witness = audit(model).witness
    if not witness:
        return
    print("in the clear:", circuit.graph(*witness))
    print("encrypted:", circuit.encrypt_run_decrypt(*witness))

    circuit = model.compile(images, fhe.Configuration(additional_pre_processors=[ProvedBounds()]))
    audit(model)
    print("encrypted, with proved bounds:", circuit.encrypt_run_decrypt(*witness))


if __name__ == "__main__":
    main()
