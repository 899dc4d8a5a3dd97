"""tluforge beside other tools that do the same job on a public model."""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
from process import BUILD, ROOT, WORK, Rows, agree, artifact, compile_model, corpus, timed

NO_CORPUS = "", "needs TLUFORGE_SHARED", ""


def mended(path: Path) -> Path:
    """A copy without the swapped signs that Brevitas 0.10.2 wrote."""
    timed([BUILD / "tluforge", "edit", path, "-o", WORK / path.name, "--mend-brevitas"])
    return WORK / path.name


def finn() -> Rows:
    for name, title in ("metafi_resnet", "a ResNet of 53 layers"), ("kws_mlp_w3a3", "an MLP of 4"):
        measure = f"ranges and thresholds of {title}, against qonnx and FINN"
        if not (path := corpus(f"qonnx/{name}")):
            yield measure, *NO_CORPUS
            continue
        path = mended(path) if name == "metafi_resnet" else path
        peer = timed([sys.executable, ROOT / "bench" / "finn_thresholds.py", path, -1, 1])
        compiled = compile_model(path, "--target", "finn", repeats=9)
        agree("The claim that it is exact", compiled.json()["exact"], True)
        options = "--to", "thresholds", "--model", path, "-o", WORK / "thresholds.onnx"
        export = [BUILD / "tluforge", "export", artifact(path), *options]
        ours = compiled.seconds + min(timed(export).seconds for _ in range(9))
        theirs = f"{peer.seconds:.1f} s ({peer.json()['analysis']:.2g} s for ranges)"
        yield measure, f"{ours:.3f} s", theirs, f"{peer.seconds / ours:,.0f}×"


def witness() -> Rows:
    import torch_search  # only this measure needs PyTorch

    measure = "`witness` on DS-CNN, against the same search in PyTorch"
    if not (path := corpus("qdq/tiny_kws_dscnn")):
        yield measure, *NO_CORPUS
        return
    compile_model(path, "--with-weights")
    command = [BUILD / "tluforge", "witness", artifact(path), "-o", WORK / "found", "--json"]
    ours: list[float] = []
    theirs: list[list[float]] = []
    for _ in range(5):  # in turn, so that both meet the same noise
        shutil.rmtree(WORK / "found", ignore_errors=True)
        ours.append(timed(command).seconds)
        theirs.append([])
        for is_batched in False, True:
            started = time.perf_counter()
            torch_search.search(path, is_batched)
            theirs[-1].append(time.perf_counter() - started)
    for title, seconds in zip(
        ("a goal at a time", "all goals in one batch"), np.min(theirs, 0), strict=True
    ):
        yield (
            f"{measure}: {title}",
            f"{min(ours):.2f} s",
            f"{seconds:.2f} s",
            f"{seconds / min(ours):.1f}×",
        )
