# TFLite rescales an accumulator with two roundings, or with one if it was built so.
# Where do the two builds disagree, for one multiplier?
name: double against single
input: {type: int32}
rebase: {scheme: double, multiplier: 1583594044, exponent: -9}
against: up
max-error: 1
