// Pieces of programs, as a model in QDQ format has them.
#pragma once

#include "src/program/builder.h"

// op(a, b), rounded to float32.
TluRef in_float32(TluBuilder *builder, TluPrimitive op, TluRef a, TluRef b);

TluRef dequantized(TluBuilder *builder, TluRef x, TluRef scale, double zero);
TluRef quantized(TluBuilder *builder, TluRef y, float scale, double zero, double lo, double hi);
