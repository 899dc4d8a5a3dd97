"""Usage: for_concrete.py QUANTIZED.onnx CIRCUIT.py

Writes a Concrete program for a quantized model, in which no input can overflow.
"""

import sys

import tluforge

model, circuit = sys.argv[1:]
result = tluforge.compile(model, target="concrete")
print(result)
if not result:
    sys.exit(1)
print("wrote", result.export("concrete", circuit))
