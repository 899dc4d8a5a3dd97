# A nightly to copy. It tries every rebasing scheme by every method, and a sweep fails where two
# methods disagree. Paths are relative to this file.
models:
  - {path: ../examples/digits/digits.onnx, options: {max-error: 4}}
checks:
  - ../examples/check/finn.yaml
  - ../examples/check/tosa.yaml
options:
  keep-bits: 12
matrix:
  method: [prove, enumerate, reference]
  rebase: [table, away, up, floor, double]
