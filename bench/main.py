"""Prints the table in docs/performance.md. Name some measures to run only those."""

import hashlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import h5py
import inference
import models
import numpy as np
import numpy_sweep
import peers
import scaling
from process import BUILD, ROOT, WORK, Rows, Timed, agree, artifact, compile_model, timed

TWELVE_BITS = ("--keep-bits", 12)
ENUMERATE = (*TWELVE_BITS, "--method", "enumerate")


def model(name: str) -> Path:
    return models.model(name, WORK)


def counts(run: Timed) -> tuple[int, int, int]:
    report = run.json()
    return report["points"], report["inexact"], report["max_error"]


def read_layer(name: str) -> numpy_sweep.Layer:
    with h5py.File(artifact(model(name))) as file:
        rule = file["inputs"][0]
        cells = [(int(it["lo"][0]), int(it["hi"][0]), it["scale"][0]) for it in file["cells"][:]]
    return numpy_sweep.Layer(int(rule["lsbs_removed"]), int(rule["index_bits"]), cells)


@cache
def numpy_rate(name: str, activation: numpy_sweep.Activation) -> float:
    """Points a second, on a layer of a few channels."""
    expected = counts(compile_model(model(name), *TWELVE_BITS))
    layer = read_layer(name)
    rates = []
    for _ in range(3):
        started = time.perf_counter()
        found = numpy_sweep.sweep(layer, activation)
        rates.append(found[0] / (time.perf_counter() - started))
        agree("NumPy", expected, found)
    return max(rates)


def against_rate(measure: str, run: Timed, rate: float) -> tuple[str, str, str, str]:
    seconds = counts(run)[0] / rate
    return measure, f"{run.seconds:.2f} s", f"{seconds:.1f} s", f"{seconds / run.seconds:,.0f}×"


def resnet() -> Rows:
    path = model("resnet50")
    rate = numpy_rate("relu_small", numpy_sweep.relu)
    runs, floors = [], []
    for _ in range(9):  # in turn, so that both meet the same noise
        runs.append(compile_model(path))
        started = time.perf_counter()
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")
        hashed = time.perf_counter() - started
        floors.append(hashed + timed([BUILD / "tluforge", "--version"]).seconds)
    run, floor = min(runs, key=lambda it: it.seconds), min(floors)
    share = run.json()["run"]["evaluated"] / counts(run)[0]
    measure = f"`compile` ResNet-50, evaluating {share:.1%} of its points, against NumPy on all"
    yield against_rate(measure, run, rate)
    measure = "the same, against starting the program, reading the file and its SHA-256"
    yield measure, f"{run.seconds:.2f} s", f"{floor:.3f} s", f"takes {run.seconds / floor:.1f}×"


def joins() -> Rows:
    for kind in "sum", "product":
        runs, files = [], []
        for method, repeats in ("prove", 3), ("enumerate", 1):
            runs.append(compile_model(model(f"{kind}_16"), "--method", method, repeats=repeats))
            files.append(artifact(model(f"{kind}_16")).read_bytes())
        agree("Whether `enumerate` wrote the same artifact", files[0] == files[1], True)
        fast, slow = (it.seconds for it in runs)
        measure = f"`prove` on a {kind} of two 16-bit tensors, against `enumerate`"
        yield measure, f"{fast:.2f} s", f"{slow:.1f} s", f"{slow / fast:,.0f}×"


def exact() -> Rows:
    for name, title, bits in (
        ("resnet50", "ResNet-50", 12),
        ("residual_16", "a 16-bit residual block", 16),
    ):
        pairs = [  # in turn, so that both meet the same noise
            [compile_model(model(name), *options) for options in ([], ["--keep-bits", bits])]
            for _ in range(7 if name == "resnet50" else 2)
        ]
        ours, rounded = (min(runs, key=lambda it: it.seconds) for runs in zip(*pairs, strict=True))
        agree("The claim that it is exact", ours.json()["exact"], True)
        measure = f"exact `compile` of {title}, against `--keep-bits {bits}`"
        yield (
            measure,
            f"{ours.seconds:.2f} s",
            f"{rounded.seconds:.2f} s",
            f"{rounded.seconds / ours.seconds:.3g}×",
        )
        sizes = [it.json()["table_bytes"] / 1e6 for it in (ours, rounded)]
        yield (
            "its `table_bytes`, against the same",
            f"{sizes[0]:.2f} MB",
            f"{sizes[1]:.2f} MB",
            f"{sizes[0] / sizes[1]:.0%}",
        )


def running() -> Rows:
    path, images = model("resnet50"), inference.images()
    compile_model(path)
    for threads, title in (1, "one thread"), (2, "two threads"):
        ours, theirs = [], []
        for _ in range(3):  # in turn, so that both meet the same noise
            seconds, scores = inference.in_tluforge(path, images, threads)
            ours.append(seconds)
            seconds, expected = inference.in_onnxruntime(path, images, threads)
            theirs.append(seconds)
            agree("onnxruntime", *(it.argmax(-1).tolist() for it in (scores, expected)))
        measure = f"`run` ResNet-50 for each image, against onnxruntime: {title}"
        a, b = min(ours), min(theirs)
        yield measure, f"{a * 1e3:.1f} ms", f"{b * 1e3:.1f} ms", f"{b / a:.2f}×"


def relu() -> Rows:
    run = compile_model(model("relu"), *ENUMERATE, repeats=3)
    rate = numpy_rate("relu_small", numpy_sweep.relu)
    yield against_rate("`enumerate` MatMul + Relu, against NumPy", run, rate)

    measure = "`enumerate` MatMul + Relu, against a fused AVX-512 loop"
    if run.json()["run"]["isa"] != "avx512":
        yield measure, "", "needs AVX-512", ""
        return
    layer = read_layer("relu")
    numbers = np.array([(layer.shift, models.OUTPUT_SCALE, models.OUTPUT_ZERO), *layer.channels])
    ours, theirs = [], []
    for _ in range(5):  # in turn, so that both meet the same noise
        loop = timed([BUILD / "fused_loop"], stdin=numbers.tobytes())
        agree("The fused loop", counts(run), tuple(map(int, loop.stdout.split())))
        theirs.append(loop.seconds)
        ours.append(compile_model(model("relu"), *ENUMERATE).seconds)
    yield measure, f"{min(ours):.2f} s", f"{min(theirs):.2f} s", f"{min(theirs) / min(ours):.0%}"


def gelu() -> Rows:
    for name, kind in (
        ("gelu", "MatMul + GELU"),
        ("gelu_narrow", "the same where erf never saturates"),
    ):
        run = compile_model(model(name), *ENUMERATE, repeats=3)
        rate = numpy_rate(f"{name}_small", numpy_sweep.gelu)
        yield against_rate(f"`enumerate` {kind}, against NumPy with SciPy", run, rate)


def run_concrete(name: str, shape: tuple[int, ...]) -> Timed:
    layer = read_layer(name)
    scales = np.array([scale for _, _, scale in layer.channels])
    np.savez(
        WORK / "layer.npz",
        scales=scales.reshape(-1, *[1] * (len(shape) - 2)),
        shape=shape,
        shift=layer.shift,
        bits=layer.bits,
        output_scale=models.OUTPUT_SCALE,
        output_zero=models.OUTPUT_ZERO,
    )
    python = ROOT / ".venv" / "concrete" / "bin" / "python"
    return timed([python, ROOT / "bench" / "concrete_tables.py", WORK / "layer.npz"])


def tables() -> Rows:
    for name, shape in (("conv", (1, 256, 14, 14)), ("dense", (1, 256))):
        run = compile_model(model(name), *TWELVE_BITS, "--rounding", "truncate", repeats=5)
        peer = run_concrete(name, shape)
        with h5py.File(artifact(model(name))) as file:
            ours = [hashlib.sha256(row).hexdigest() for row in file["tables/int8x4096"][:]]
        agree("Concrete", sorted(ours), sorted(peer.json()["tables"]))
        yield (
            f"tables of a {'×'.join(map(str, shape[1:]))} {name} layer, against Concrete",
            f"{run.seconds:.3f} s",
            f"{peer.seconds:.1f} s ({peer.json()['seconds']:.2g} s building)",
            f"{peer.seconds / run.seconds:.0f}×",
        )


def parallel() -> Rows:
    def seconds(**way: int) -> float:
        return compile_model(model("gelu_large"), *ENUMERATE, **way).seconds

    def side_by_side() -> float:
        """For each of two processes that share nothing but the machine."""
        with ThreadPoolExecutor() as pool:
            return float(np.mean(list(pool.map(lambda _: seconds(cores=2), range(2))))) / 2

    rounds = [(seconds(), seconds(ranks=2), seconds(threads=2), side_by_side()) for _ in range(3)]
    one, *twos = np.min(rounds, axis=0)
    measures = [f"two {it} on one site, against one" for it in ("ranks", "threads")]
    measures.append("*control:* two separate runs of it at once, for each run")
    for measure, two in zip(measures, twos, strict=True):
        yield measure, f"{two:.1f} s", f"{one:.1f} s", f"{one / two:.2f}×"


def graph() -> Rows:
    small, large = scaling.chains()[1:]
    times = (
        f"{large.seconds:.1f} s",
        f"{small.seconds:.2f} s",
        f"{large.seconds / small.seconds:.1f}×",
    )
    yield "time for a million nodes, against 100,000", *times
    peaks = [f"{it.peak_bytes / 1e6:.0f} MB" for it in (large, small)]
    yield "memory for the same", peaks[0], peaks[1], f"{large.peak_bytes / small.peak_bytes:.1f}×"


def llama() -> Rows:
    path = scaling.seven_billion()
    pairs = [(scaling.hashing(), compile_model(path, threads=2)) for _ in range(2)]
    hashed, run = (min(runs, key=lambda it: it.seconds) for runs in zip(*pairs, strict=True))
    report = run.json()
    agree("The count of layers", report["coverage"]["verified"], report["coverage"]["total"])
    measure = (
        f"`compile` Llama 7B's shape ({report['tables']:,} distinct tables and forms), two threads"
    )
    ratio = f"takes {run.seconds / hashed.seconds:.1f}×"
    yield (
        f"{measure}, against `openssl sha256`",
        f"{run.seconds:.1f} s",
        f"{hashed.seconds:.1f} s",
        ratio,
    )
    yield "its peak memory", f"{run.peak_bytes / 1e6:.0f} MB", "", ""


def ranks() -> Rows:
    runs = {f"{count} ranks": scaling.compile_on(count) for count in (2, 8, 32)}
    if os.geteuid() == 0:  # as the sandbox must be
        runs["four Slurm nodes"] = scaling.compile_on(4, has_slurm=True)
    for title, run in runs.items():
        agree(f"The digest on {title}", run.report["digest"], runs["2 ranks"].report["digest"])
        facts = f"{run.seconds:.0f} s, at most {run.peak_bytes / 1e6:.0f} MB a rank"
        yield (
            f"rank 0's own part of that on {title} ({facts}), against all processor time",
            f"{run.leader_seconds:.1f} s",
            f"{run.processor_seconds:.1f} s",
            f"{run.leader_seconds / run.processor_seconds:.0%}",
        )
    projection = scaling.project(runs["2 ranks"])
    for cores in 32, 1000:
        yield (
            f"*projected:* the same on {cores:,} cores",
            f"{projection.seconds(cores):.1f} s",
            "",
            "",
        )
    scaling.plot(WORK / "scaling.svg", projection)


def memory() -> Rows:
    run = compile_model(model("resnet50"), "--keep-bits", 16, ranks=2)
    yield "peak memory of any rank, ResNet-50 at 16 bits", f"{run.peak_bytes / 1e6:.0f} MB", "", ""
    peak = compile_model(model("huge_layer")).peak_bytes / 1e6
    size = (WORK / "huge_layer.data").stat().st_size / 1e6
    measure = "peak memory on one layer of external weights, against their size"
    yield measure, f"{peak:.0f} MB", f"{size:.0f} MB", f"{peak / size:.0%}"


def methods() -> Rows:
    for name, title in (("resnet50", "ResNet-50"), ("vit", "ViT-B/16")):
        runs, files = [], []
        for method in ("prove", "enumerate"):
            options = [*TWELVE_BITS, "--allow-skipped", "--method", method]
            runs.append(compile_model(model(name), *options, threads=2))
            files.append(hashlib.sha256(artifact(model(name)).read_bytes()).hexdigest())
        agree("The artifact of enumerate", *files)
        fast, slow = (it.seconds for it in runs)
        measure = f"`prove` on {title}, against `enumerate` (two threads, same bytes)"
        yield measure, f"{fast:.2f} s", f"{slow:.1f} s", f"{slow / fast:.0f}×"


def auto() -> Rows:
    options = ("--clamp", "--max-error", 1, "--keep-bits")
    ours, plain = [], []
    for _ in range(5):
        ours.append(compile_model(model("resnet50"), *options, "auto").seconds)
        plain.append(compile_model(model("resnet50"), *options, 8).seconds)
    measure = "ResNet-50 with `--clamp --keep-bits auto`, against `--clamp --keep-bits 8`"
    yield measure, f"{min(ours):.2f} s", f"{min(plain):.2f} s", f"{min(ours) / min(plain):.1f}×"


def rebase() -> Rows:
    """One multiplier's two roundings against one."""
    runs = []
    for bits, method in ((40, "prove"), (30, "enumerate")):
        rescale = "{scheme: double, multiplier: 1583594044, exponent: -9}"
        spec = WORK / "rebase.yaml"
        spec.write_text(f"{{input: {{type: int{bits}}}, rebase: {rescale}, against: up}}")
        runs.append(timed([BUILD / "tluforge", "check", spec, "--method", method, "--json"]))
    measure = "`prove` on a 40-bit rebase, against `enumerate` on 30 bits of it, scaled up"
    proved, walked = runs[0].seconds, runs[1].seconds * 2**10
    yield measure, f"{proved:.2f} s", f"{walked:,.0f} s", f"{walked / proved:,.0f}×"


def state() -> Rows:
    folder = WORK / "state"
    for title, options in (
        ("12 bits", TWELVE_BITS),
        ("16 bits", ("--keep-bits", 16)),
        ("by `enumerate`", ENUMERATE),
    ):
        kept, plain = [], []
        for _ in range(3 if "enumerate" in options else 15):
            shutil.rmtree(folder, ignore_errors=True)
            kept.append(
                compile_model(model("resnet50"), *options, "--state", folder, threads=2).seconds
            )
            plain.append(compile_model(model("resnet50"), *options, threads=2).seconds)
        a, b = min(kept), min(plain)
        yield (
            f"ResNet-50 with `--state`, against without: {title}",
            f"{a:.2f} s",
            f"{b:.2f} s",
            f"{a / b - 1:+.0%}",
        )

    shutil.rmtree(folder)
    line = [BUILD / "tluforge", "compile", model("resnet50"), "-o", artifact(model("resnet50"))]
    command = [str(it) for it in (*line, *ENUMERATE, "--state", folder)]
    started, kills = time.perf_counter(), 0
    while subprocess.run(["timeout", "-s", "KILL", "2", *command], capture_output=True).returncode:
        kills += 1
    lost = (time.perf_counter() - started - b) / kills
    yield (
        "the same, killed every 2 s: time lost to a kill, start-up included",
        f"{lost:.2f} s",
        "",
        "",
    )


MEASURES: dict[str, Callable[[], Rows]] = {
    it.__name__: it
    for it in (
        peers.finn,
        resnet,
        exact,
        joins,
        peers.witness,
        running,
        relu,
        gelu,
        tables,
        parallel,
        graph,
        memory,
        methods,
        auto,
        rebase,
        state,
        llama,
        ranks,
    )
}


def main() -> None:
    names = sys.argv[1:] or list(MEASURES)
    if not set(names) <= set(MEASURES):
        sys.exit(f"Usage: bench/run [{' | '.join(MEASURES)}]...")
    WORK.mkdir(exist_ok=True)
    print("| measure | tluforge | baseline | ratio |\n|---|---|---|---|", flush=True)
    for name in names:
        for row in MEASURES[name]():
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
