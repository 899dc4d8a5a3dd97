"""`tluforge run` on a test set, beside onnxruntime with its default optimizations."""

import time
from pathlib import Path

import models
import numpy as np
import onnxruntime
from process import BUILD, WORK, artifact, timed

IMAGES = 256


def images() -> models.Array:
    crops = models.Photographs([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    return np.resize([it["x"] for it in iter(crops.get_next, None)], (IMAGES, 1, 3, 224, 224))


def in_onnxruntime(model: Path, xs: models.Array, threads: int) -> tuple[float, models.Array]:
    """The seconds for each image, with loading left out, and the scores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options)
    session.run(None, {"x": xs[0]})
    started = time.perf_counter()
    scores = [session.run(None, {"x": it})[0] for it in xs]
    return (time.perf_counter() - started) / len(xs), np.array(scores)


def in_tluforge(model: Path, xs: models.Array, threads: int) -> tuple[float, models.Array]:
    """The same, but for the whole process, with its reading and writing."""
    inputs, outputs = WORK / "images.npz", WORK / "scores.npz"
    np.savez(inputs, x=xs)
    files = [artifact(model), "--model", model, "--inputs", inputs, "-o", outputs]
    seconds = timed([BUILD / "tluforge", "run", *files], threads, threads).seconds
    with np.load(outputs) as file:
        [scores] = file.values()
    return seconds / len(xs), scores
