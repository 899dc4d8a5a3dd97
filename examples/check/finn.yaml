# FINN turns an activation into thresholds on its accumulator. Do they give the quantizer's
# result for every value of that? Here a 3-bit Relu steps every 12.5 units of a 16-bit sum.
max-error: 1
checks:
  - name: as streamlined # each is (k + 1/2) * 12.5
    input: &accumulator {type: int16, scale: 0.0625}
    output: &activation {type: uint3, scale: 0.78125}
    against: &relu {function: Relu, rounding: even}
    thresholds: {values: [6.25, 18.75, 31.25, 43.75, 56.25, 68.75, 81.25]}
    max-error: 0

  - name: rounded to nearest # and not up, so four of them fire one input early
    input: *accumulator
    output: *activation
    against: *relu
    thresholds: {values: [6, 19, 31, 44, 56, 69, 81]}
