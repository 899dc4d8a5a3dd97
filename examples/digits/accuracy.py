"""Plots the accuracy of digits.onnx against the bits of its tables, sized in three ways.

python examples/digits/accuracy.py held_out.npz ranges.json accuracy.svg
"""

import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import tluforge
from tluforge.program import run_program

MODEL = Path(__file__).with_name("digits.onnx")
BITS = range(2, 11)


def measure(samples: tluforge.Samples, bits: int, options: list[str]) -> tluforge.Evaluation:
    with tempfile.TemporaryDirectory() as folder:
        artifact = Path(folder, "digits.h5")
        run_program(
            "compile",
            MODEL,
            "-o",
            artifact,
            "--keep-bits",
            bits,
            "--max-index-bits",
            bits,
            *options,
        )
        return tluforge.evaluate(artifact, MODEL, samples, by_site=False)


def main(held_out: str, ranges: str, plot: str) -> None:
    ways = {"proved": [], "clamped": ["--clamp"], "calibrated": ["--clamp", "--ranges", ranges]}
    samples = tluforge.load_samples(held_out, MODEL)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tluforge", "font.size": 9})
    figure, axes = plt.subplots(figsize=(5.5, 3.2), layout="constrained")
    print("bits      ", *(f"{it:5}" for it in BITS))
    for name, options in ways.items():
        results = [measure(samples, bits, options) for bits in BITS]
        percents = [100 * (it.tabled.accuracy or 0) for it in results]
        print(f"{name:10}", *(f"{it:5.1f}" for it in percents))
        axes.plot(BITS, percents, "o-", label=name)
    axes.axhline(100 * (results[0].original.accuracy or 0), c="grey", ls=":", label="no tables")
    axes.set(xlabel="index bits", ylabel=f"accuracy on {len(samples.feeds)} held-out images, %")
    axes.legend(frameon=False)
    figure.savefig(plot, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
