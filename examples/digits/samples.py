"""Writes the images that digits.onnx was trained on, and those that it has never seen.

python examples/digits/samples.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from train import split_digits


def main(folder: Path) -> None:
    training, held_out = split_digits(np.random.default_rng(0))
    folder.mkdir(parents=True, exist_ok=True)
    for name, (images, labels) in {"training": training, "held_out": held_out}.items():
        np.savez(folder / f"{name}.npz", image=images, labels=labels)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
