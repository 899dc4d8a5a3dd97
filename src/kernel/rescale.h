// A fast value for a rescale, with a bound on its error. One product in float32 stands for the
// product in float64, the conversion and the division. It decides the result unless it is very near
// a tie.
#pragma once

#include "src/kernel/tape.h"

// With t = clamp(x * slope, lo, hi), the rescale is rint(t) + zero wherever |t - rint(t)| < safe.
typedef struct {
    float slope, lo, hi, zero;
    float safe; // 0 if the constants allow no estimate
} TluRescaleEstimate;

// `constants` has one for each TluRescaleConstant.
TluRescaleEstimate tlu_rescale_estimate(const double *constants);
