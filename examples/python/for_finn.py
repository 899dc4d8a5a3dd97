"""Usage: for_finn.py QUANTIZED.onnx THRESHOLDS.onnx

Turns each activation into exact integer thresholds, and says how many bits each accumulator needs.
"""

import sys

import tluforge

model, thresholds = sys.argv[1:]
result = tluforge.compile(model, target="finn")
for site in result.sites:
    for (lo, hi), bits in zip(site.domains, site.bits, strict=True):
        print(f"{site.name} reads {lo}..{hi}, in {bits} bits")
print(result.conclusion[-1])
if not result:
    sys.exit(1)
print("wrote", result.export("thresholds", thresholds))
