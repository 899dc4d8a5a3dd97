// The usual sums of weights, in narrow integers: a matrix of bytes, whose other operand has few
// bits.
#pragma once

#include "src/graph/field.h"

// Adds to `lo` and `hi` the least and the greatest sum along `axes` of (weight - zero) * x, with x
// between `ends`. Returns the largest magnitude of a weight less its zero, or -1, having done
// nothing, if the operands are of another kind.
int tlu_byte_sums_add(const TluTensor *weights, TluAxes axes, const TluField *zero,
                      const TluField *const *ends, double *lo, double *hi);
