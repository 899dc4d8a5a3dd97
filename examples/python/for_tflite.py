"""Usage: for_tflite.py MODEL.tflite

Says whether any input can make one of LiteRT's integer kernels wrap, and if so saves that input.
"""

import sys

import numpy as np
import tluforge

(model,) = sys.argv[1:]
result = tluforge.compile(model)
print(result)
for number, witness in enumerate([] if result else result.witness().confirmed):
    np.savez(f"wraps{number}.npz", allow_pickle=False, **witness.inputs)
    print(f"wraps{number}.npz shows it at {witness.where}: {witness.what}")
sys.exit(not result)
