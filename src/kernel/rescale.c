// Let T = x * factor / divisor exactly, and u = 2^-24. The program's quotient has two roundings to
// float32 and one to float64. The estimate has at most four: two in x, one in the slope and one in
// the product. Under the limits below, an overflow lies far past the clamps, and an underflow errs
// by far less than u. So the two differ by less than 7u|T|.
//
// The clamps are at integers, and division and rint never fall, so the clamps and the floor can
// come before the rounding. With B the larger magnitude of those limits, the clamped values differ
// by less than 7u(B + 1), since beyond B + 1 both are at the same limit. If the estimate is farther
// than that from every tie, the two round alike.
#include "src/kernel/rescale.h"

#include <math.h>

#define ERROR_BOUND 0x1p-21   // 8u
enum { MAX_STEPS = 1 << 10 }; // with finer steps, too few tiles would be decided

static bool is_moderate(double x) {
    return fabs(x) >= 0x1p-60 && fabs(x) <= 0x1p60;
}

// The sign of a zero could show in the result.
static bool is_plain_integer(double x) {
    return fabs(x) <= MAX_STEPS && x == (int)x && (x != 0 || !signbit(x));
}

TluRescaleEstimate tlu_rescale_estimate(const double *constants) {
    double divisor = constants[TLU_RESCALE_DIVISOR],
           slope = constants[TLU_RESCALE_FACTOR] / divisor;
    double zero = constants[TLU_RESCALE_ZERO], lo = constants[TLU_RESCALE_LO] - zero,
           hi = constants[TLU_RESCALE_HI] - zero;
    if (!(divisor > 0) || !is_moderate(divisor) || !is_moderate(slope) ||
        isnan(constants[TLU_RESCALE_FLOOR]) || !is_plain_integer(zero) ||
        !is_plain_integer(constants[TLU_RESCALE_LO]) ||
        !is_plain_integer(constants[TLU_RESCALE_HI]))
        return (TluRescaleEstimate){0};
    float floor = (float)constants[TLU_RESCALE_FLOOR] / (float)divisor;
    return (TluRescaleEstimate){(float)slope, MAX((float)lo, floor), (float)hi, (float)zero,
                                (float)(0.5 - ERROR_BOUND * (MAX(fabs(lo), fabs(hi)) + 1))};
}
