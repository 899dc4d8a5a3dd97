"""From a model and samples to a verified circuit."""

import runpy
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from concrete import fhe

from ..artifact import Array, StrPath
from ..errors import BadInput, blaming
from ..program import run_program
from ..samples import Feed, cut_samples
from .search import Bits, Search, Trial
from .sources import read_model

MOST_SAMPLES = 1000
# The estimate is rough, so Concrete's own compiler judges a few trials that are near the best.
FINALISTS, NEAR = 3, 1.2


@dataclass(frozen=True)
class Network:
    circuit: fhe.Circuit
    bits: Bits
    error: float  # on the samples
    report: Any  # what `tluforge compile --json` printed
    module: Mapping[str, Any]  # the functions of the export

    def run(self, *inputs: Array, mode: str = "encrypt") -> Any:
        """One run of the model: encrypted, or with the mode "simulate" or "clear"."""
        ways = {"encrypt": "encrypt_run_decrypt", "simulate": "simulate", "clear": "graph"}
        if mode not in ways:
            raise BadInput(f"the mode is one of {', '.join(ways)}, not {mode!r}")
        results = getattr(self.circuit, ways[mode])(*self.module["quantize"](*inputs))
        outputs = self.module["dequantize"](*results if isinstance(results, tuple) else [results])
        return outputs if len(outputs) > 1 else outputs[0]

    def __str__(self) -> str:
        bits, circuit = self.bits, self.circuit
        lines = [
            f"Quantized to {bits.activations}-bit activations and about {bits.weights}-bit weights."
        ]
        return "\n".join(
            [
                *lines[: bool(bits.weights)],
                *(f"Assumed: {it}" for it in self.report["assumptions"]),
                f"PASS: {circuit.programmable_bootstrap_count} bootstraps, a complexity of "
                f"{circuit.complexity:.2g}, and an error of {self.error:.1%} on the samples.",
            ]
        )


def _range_options(feeds: Sequence[Feed], given: tuple[float, float] | None) -> Iterator[str]:
    """A sign costs a bit in the first tables, so an input has none unless some sample has."""
    for name in feeds[0]:
        is_unsigned = all((it[name] >= 0).all() for it in feeds)
        if given or is_unsigned:
            lo, hi = given or (0, np.inf)
            yield f"--input-range={name}={lo}:{hi}"


def _export(search: Search, trial: Trial, options: dict[str, Any]) -> Network:
    report, script = search.build(trial.bits), search.artifact.with_name("circuit.py")
    files = search.artifact, "--model", search.model_path, "-o", script
    run_program("export", *files, "--to", "concrete")
    module = runpy.run_path(str(script))
    options = {"dump_artifacts_on_unexpected_failures": False, **options}
    return Network(module["compile"](**options), trial.bits, trial.error, report, module)


def _cheapest(search: Search, trials: list[Trial], options: dict[str, Any]) -> Network:
    networks: list[Network] = []
    for trial in trials:
        if (
            len(networks) == FINALISTS
            or networks
            and trial.complexity >= NEAR * trials[0].complexity
        ):
            break
        try:
            networks.append(_export(search, trial, options))
        except RuntimeError as error:
            if "NoParametersFound" not in str(error):
                raise

    if not networks:
        raise BadInput("Concrete finds no parameters at that accuracy; raise max_error or p_error")
    return min(networks, key=lambda it: it.circuit.complexity)


def _save(search: Search, bits: Bits, folder: Path) -> None:
    search.build(bits)
    with blaming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for it in search.model_path, search.artifact:
            shutil.copy(it, folder)
    files = search.artifact, "--model", search.model_path, "-o", folder / "circuit.py"
    run_program("export", *files, "--to", "concrete")


def compile(
    model: Any,
    samples: Array | tuple[Array, ...],
    *,
    max_error: float | None = None,
    input_range: tuple[float, float] | None = None,
    folder: StrPath | None = None,
    quiet: bool = False,
    **options: Any,
) -> Network:
    """Makes a circuit in which no input can overflow.

    `model` is an ONNX model or its path, a PyTorch or Brevitas module, or a fitted Concrete ML
    model. `samples` has an array for each input. They choose the bits, and a float model's scales.
    `max_error` bounds the outputs' rms error on them, as a share of their standard deviation. The
    client refuses an input outside `input_range`. A new `folder` gets the quantized model, its
    artifact and the circuit's module. The `options` are those of `fhe.Configuration`.
    """
    if folder is not None and Path(folder).exists() and any(Path(folder).iterdir()):
        raise BadInput(f"the folder {folder} is not empty; name another")
    arrays = [np.asarray(it) for it in (samples if isinstance(samples, tuple) else (samples,))]
    with tempfile.TemporaryDirectory() as name:
        original = Path(name, "original.onnx")
        onnx.save(proto := read_model(model, arrays, original), original)
        feeds = cut_samples(arrays, original).feeds
        picks = np.random.default_rng(0).permutation(len(feeds))[:MOST_SAMPLES]
        ranges = list(_range_options(feeds, input_range))
        search = Search(proto, [feeds[it] for it in picks], ranges, Path(name))
        trials = search.ranked(search.default_error if max_error is None else max_error)
        network = _cheapest(search, trials, options)
        if folder is not None:
            _save(search, network.bits, Path(folder))
    if not quiet:
        print(network)
    return network
