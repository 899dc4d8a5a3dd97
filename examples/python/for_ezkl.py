"""Usage: for_ezkl.py FLOAT.onnx FOLDER

Writes a model and settings for ezkl, whose proof holds for every input from -1 to 1.
"""

import sys

import tluforge

model, folder = sys.argv[1:]
result = tluforge.compile(model, target="ezkl", input_range=(-1, 1))
print(result)
if not result:
    sys.exit(1)
print("give ezkl's compile_circuit the model and the settings in", result.export("ezkl", folder))
