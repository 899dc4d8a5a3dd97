"""Builds and deduplicates a layer's tables with concrete-python's own code.

    concrete_tables.py LAYER.npz

Prints the seconds that this took, apart from importing and tracing, and the SHA-256 of each
distinct table in ascending order of index. It runs in an environment of its own.
"""

import hashlib
import json
import sys
import time
from typing import Any

import numpy as np
from concrete import fhe
from concrete.fhe.mlir.utils import construct_deduplicated_tables


def main() -> None:
    layer = np.load(sys.argv[1])
    scales, shape = layer["scales"], tuple(layer["shape"])
    shift, bits = int(layer["shift"]), int(layer["bits"])
    output_scale, output_zero = layer["output_scale"], int(layer["output_zero"])

    def site(x: Any) -> Any:
        y = (fhe.truncate_bit_pattern(x, shift) * scales).astype(np.float32)
        y = np.rint(np.maximum(y, np.float32(0)) / output_scale) + output_zero
        return np.clip(y, -128, 127).astype(np.int64)

    top = 1 << (shift + bits - 1)
    ends = [np.full(shape, -top), np.full(shape, top - 1)]
    graph = fhe.Compiler(site, {"x": "encrypted"}).trace(ends)
    for node in graph.graph.nodes:
        node.properties["original_bit_width"] = shift + bits
    lookup = graph.ordered_outputs()[0]

    started = time.perf_counter()
    tables = construct_deduplicated_tables(
        lookup, graph.ordered_preds_of(lookup), fhe.Configuration()
    )
    seconds = time.perf_counter() - started
    ascending = (np.roll(table, len(table) // 2).astype(np.int8) for table, _ in tables)
    hashes = [hashlib.sha256(it.tobytes()).hexdigest() for it in ascending]
    print(json.dumps({"seconds": seconds, "tables": hashes}))


if __name__ == "__main__":
    main()
