# A nightly to copy. It compiles exact sites, and TFLite's rescale, by every method. A sweep fails
# where two methods disagree. Paths are relative to this file.
models:
  - {path: ../examples/digits/digits.onnx, options: {max-error: 4}}
checks:
  - ../examples/check/finn.yaml
  - ../examples/check/tosa.yaml
matrix:
  method: [prove, enumerate, reference]
  rebase: [table, tflite]
