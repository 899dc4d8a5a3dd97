"""Usage: witness.py [MODEL.onnx LO HI]

Measures each layer's range on 100 samples, has `tluforge witness` attack those ranges on two cores,
and runs what it saves in onnxruntime. The samples are uniform noise from LO to HI. With no model,
it takes ResNet-50 and crops of photographs.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import models
import numpy as np
import onnx
import onnxruntime
from models import Array
from process import BUILD, WORK, artifact, compile_model
from sklearn.datasets import load_sample_images

SAMPLES = 100
Feed = dict[str, Array]


def photographs() -> Iterator[Feed]:
    rng, images = np.random.default_rng(0), load_sample_images().images
    for number in range(SAMPLES):
        top, left = rng.integers([203, 416])
        crop = images[number % 2][top : top + 224, left : left + 224] / 255
        crop = (crop - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        yield {"x": crop.transpose(2, 0, 1)[None].astype(np.float32)}


def noise(model: onnx.ModelProto, lo: float, hi: float) -> Iterator[Feed]:
    info, rng = model.graph.input[0], np.random.default_rng(0)
    shape = [it.dim_value or 1 for it in info.type.tensor_type.shape.dim]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
    return ({info.name: rng.uniform(lo, hi, shape).astype(dtype)} for _ in range(SAMPLES))


def tapped(model: onnx.ModelProto, names: list[str]) -> onnxruntime.InferenceSession:
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def main(*words: str) -> None:
    path = Path(words[0]) if words else models.model("resnet50", WORK)
    model = onnx.load(path)
    feeds = noise(model, *map(float, words[1:])) if words else photographs()
    sites = compile_model(path, "--with-weights").json()["sites"]
    layers = {it.output[0] for it in model.graph.node if it.op_type in ("Conv", "Gemm", "MatMul")}
    names = sorted({it["tensor"] for site in sites for it in site["inputs"]} & layers)
    session = tapped(model, names)
    ends = np.array([[(x.min(), x.max()) for x in session.run(names, it)] for it in feeds], float)
    ranges = dict(zip(names, np.c_[ends[..., 0].min(0), ends[..., 1].max(0)].tolist(), strict=True))
    (WORK / "ranges.json").write_text(json.dumps(ranges))

    folder, started = WORK / f"{path.stem}.witnesses", time.perf_counter()
    options = ["-o", str(folder), "--ranges", str(WORK / "ranges.json"), "--json"]
    command = [str(BUILD / "tluforge"), "witness", str(artifact(path)), *options]
    found = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    seconds, confirmed = time.perf_counter() - started, 0
    for row in found["broken"]:
        (x,) = session.run([row["tensor"]], dict(np.load(folder / row["file"])))
        confirmed += bool(x.min() < row["range"][0] or x.max() > row["range"][1])
    given, reached, proved = (
        np.ptp([row[key] for row in found["ranges"]], axis=1)
        for key in ("range", "reached", "proved")
    )
    print(
        f"| {path.stem} | {len(found['broken'])} of {len(names)} | {confirmed} "
        f"| {np.median(reached / given):.1f} | {np.median(reached / proved):.0%} "
        f"| {seconds:.1f} s |"
    )


if __name__ == "__main__":
    if len(sys.argv) not in (1, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
