"""Usage: seeds.py MADE FOLDER. Fills FOLDER with the fuzz targets' fixtures, and with a first
corpus for each from the small files that the tests left in MADE."""

import hashlib
import os
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
from graphs import Graph
from harness import ROOT, report, run


def write_fixtures():
    """A rebase, a lookup with a table a channel, and a join that clamps, on an assumed range."""
    g = Graph()
    x = g.dequantize(g.input("x", np.int8, [1, 2]), 0.1)
    weights = g.dequantize(np.int8([[1, -2], [3, 1]]), np.float32([0.1, 0.2]), axis=1)
    a = g.dequantize(g.quantize(g.op("MatMul", x, weights), 0.25, out="rebased"), 0.25)
    b = g.quantize(g.op("Tanh", g.op("Mul", a, np.float32([1, 0.5]))), 0.1, out="tanh")
    y = g.op("Mul", g.dequantize(b, 0.1), g.dequantize(g.input("z", np.int8, [1, 2]), 0.1))
    g.save("fixture.onnx", g.quantize(y, 0.1, out="join"), b, "rebased")
    g = Graph()
    y = g.op("MatMul", g.input("x", np.float32, [1, 2]), np.float32([[1, -2], [3, 1]]))
    g.save("float.onnx", g.op("Sigmoid", y))
    Path("fixture.json").write_text('{"z": [-4, 4]}')
    Path("fixture.yaml").write_text("tanh: {keep-bits: 4}\njoin: {keep-bits: 3, clamp: true}\n")
    options = ["--sites", "fixture.yaml", "--ranges", "fixture.json", "--rebase", "up"]
    report("compile", "fixture.onnx", "-o", "fixture.h5", *options, "--state", "state")


def keep(target, data):
    folder = Path("corpus", target)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / hashlib.sha256(data).hexdigest()).write_bytes(data)


def keep_with_weights(model):
    Path("seed.onnx").write_bytes(model)
    options = ["--with-weights", "--keep-bits", 3, *([] if b"Quant" in model else ["--scale", 2])]
    if run("compile", "seed.onnx", "-o", "seed.h5", *options).returncode < 2:
        keep("artifact", Path("seed.h5").read_bytes())


def small_files(folders, pattern, most):
    paths = [path for folder in folders for path in folder.rglob(pattern) if path.is_file()]
    return {path.read_bytes() for path in paths if path.stat().st_size <= most}


def main():
    folders = [Path(sys.argv[1]).resolve(), ROOT / "examples", ROOT / "jobs"]
    os.chdir(sys.argv[2])
    write_fixtures()
    for number, data in enumerate(sorted(small_files(folders, "*.onnx", 4000))):
        keep("model", data + bytes([number % 4 if b"Quant" in data else 4 + number % 2]))
        if number % 4 == 0:
            keep_with_weights(data)
    for data in small_files(folders, "*.tflite", 6000):
        keep("tflite", data)
    for data in sorted(small_files(folders, "*.h5", 40000))[::4]:
        keep("artifact", data)
    for data in small_files(folders, "*.yaml", 4000) | small_files(folders, "*.json", 2000):
        keep("settings", data)
    keep("artifact", Path("fixture.h5").read_bytes())
    keep("settings", Path("fixture.json").read_bytes())
    keep("settings", Path("fixture.yaml").read_bytes())
    keep("spool", Path("state/spool").read_bytes())


if __name__ == "__main__":
    main()
