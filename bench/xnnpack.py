"""Usage: xnnpack.py MODEL.tflite...

Prints the table in docs/concepts.md: how far LiteRT's default kernels, most of which are XNNPACK's,
lie from its reference kernels at each model's first output.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

SAMPLES = 500


def random_input(rng: np.random.Generator, detail: dict[str, Any]) -> Any:
    """Normal about the zero point, at a random spread, so that not every layer saturates."""
    kind, (_, zero) = detail["dtype"], detail["quantization"]
    if kind == np.float32:
        return np.float32(rng.normal(0, rng.uniform(1, 20), detail["shape"]))
    lo, hi = np.iinfo(kind).min, np.iinfo(kind).max
    spread = (hi - lo) * rng.uniform(0.02, 0.3)
    return np.rint(rng.normal(zero, spread, detail["shape"])).clip(lo, hi).astype(kind)


def outputs(model: Path, resolver: OpResolverType) -> Any:
    """In steps. A model with state keeps it from one sample to the next."""
    interpreter = Interpreter(str(model), experimental_op_resolver_type=resolver, num_threads=1)
    interpreter.allocate_tensors()
    rng, output, found = np.random.default_rng(0), interpreter.get_output_details()[0], []
    for _ in range(SAMPLES):
        for it in interpreter.get_input_details():
            interpreter.set_tensor(it["index"], random_input(rng, it))
        interpreter.invoke()
        found.append(interpreter.get_tensor(output["index"]).ravel())
    # The only float outputs are those of a Softmax, whose step is always the same.
    return np.rint(np.array(found, np.float64) * (256 if output["dtype"] == np.float32 else 1))


def main() -> None:
    print(
        "| model | outputs that differ | largest difference | samples whose greatest output moves |"
    )
    print("|---|---|---|---|")
    for model in map(Path, sys.argv[1:]):
        reference, default = (
            outputs(model, it) for it in (OpResolverType.BUILTIN_REF, OpResolverType.AUTO)
        )
        gaps, moved = abs(reference - default), reference.argmax(1) != default.argmax(1)
        print(
            f"| `{model.stem}` | {np.mean(gaps > 0):.1%} | {gaps.max():.0f} | {moved.mean():.1%} |"
        )


if __name__ == "__main__":
    main()
