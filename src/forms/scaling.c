#include "src/forms/scaling.h"

#include "src/program/interval.h"

enum {
    SUM_BITS = 50,     // for each finite term of a sum; an infinite term gets one more
    PRODUCT_BITS = 52, // for both terms of a product together
    SAMPLES = 16 * TLU_BLOCK,
};

struct TluScaler {
    const TluJoin *join;
    TluScanner *operands[TLU_MAX_INPUTS];
    TluInterval *scratch;
};

// Which bits an operand's values use.
typedef struct {
    int top, bottom;  // all are below 2^top, and multiples of 2^bottom
    bool is_complete; // every value was seen, and none is infinite or NaN
} Bits;

TluScaler *tlu_scaler_new(TluArena *arena, const TluKernel *kernel, const TluJoin *join) {
    TluScaler *scaler = tlu_new(arena, TluScaler, 1);
    scaler->join = join;
    for (int k = 0; k < TLU_MAX_INPUTS; k++)
        scaler->operands[k] = tlu_enumerator_new(arena, kernel, &join->operands[k], INT64_MAX);
    scaler->scratch =
        tlu_new(arena, TluInterval, MAX(join->operands[0].length, join->operands[1].length));
    return scaler;
}

static void include(Bits *bits, double value) {
    bits->is_complete &= isfinite(value) != 0;
    if (!isfinite(value) || value == 0)
        return;
    int top;
    uint64_t digits = (uint64_t)(fabs(frexp(value, &top)) * 0x1p53);
    bits->top = MAX(bits->top, top);
    bits->bottom = MIN(bits->bottom, top - 53 + __builtin_ctzll(digits));
}

// A wide window is only sampled, and intervals then bound the values between the samples.
static Bits measure(TluScaler *scaler, int k, const double *params, TluRange window) {
    int64_t points = window.hi - window.lo + 1;
    int64_t stride = points > TLU_MAX_TERM_POINTS ? points / SAMPLES : 1;
    Bits bits = {INT_MIN, INT_MAX, stride == 1};
    _Alignas(64) double values[TLU_BLOCK];
    tlu_scanner_bind(scaler->operands[k], params);
    for (int64_t x = window.lo; x <= window.hi; x += stride * TLU_BLOCK) {
        size_t count = (size_t)MIN((window.hi - x) / stride + 1, TLU_BLOCK);
        tlu_evaluate(scaler->operands[k]->evaluator, &(TluFeed){NULL, (double)x, (double)stride},
                     count, values);
        for (size_t i = 0; i < count; i++)
            include(&bits, values[i]);
    }
    if (stride > 1) {
        TluInterval all = tlu_interval((double)window.lo, (double)window.hi);
        all = tlu_interval_run(&scaler->join->operands[k], &all, params, scaler->scratch);
        include(&bits, all.lo);
        include(&bits, all.hi);
    }
    return bits.top < bits.bottom ? (Bits){0, 0, bits.is_complete} : bits;
}

// Gives term k `room` bits, unless fewer hold it exactly.
static void scale_term(TluScaling *scaling, int k, Bits bits, int room) {
    bool fits = bits.is_complete && bits.top - bits.bottom <= room;
    int exponent = fits ? -bits.bottom : room - bits.top;
    scaling->exponents[k] = CLAMP(exponent, -TLU_MAX_EXPONENT, TLU_MAX_EXPONENT);
    scaling->limits[k] = ldexp(1, room);
    scaling->is_exact &= fits && scaling->exponents[k] == exponent;
}

static int bits_needed(Bits bits) {
    return bits.is_complete ? bits.top - bits.bottom : PRODUCT_BITS;
}

TluScaling tlu_scaler_choose(TluScaler *scaler, const double *params, const TluRange *windows) {
    Bits a = measure(scaler, 0, params, windows[0]), b = measure(scaler, 1, params, windows[1]);
    TluScaling scaling = {.is_exact = !scaler->join->is_quotient};
    if (scaler->join->kind == TLU_SUM) {
        Bits both = {MAX(a.top, b.top), MIN(a.bottom, b.bottom), a.is_complete && b.is_complete};
        for (int k = 0; k < TLU_MAX_INPUTS; k++) {
            scale_term(&scaling, k, both, SUM_BITS);
            scaling.limits[k] *= 2;
        }
        return scaling;
    }
    // Each term gets half the bits, plus any that the other does not need.
    int room = MIN(bits_needed(a), MAX(PRODUCT_BITS / 2, PRODUCT_BITS - bits_needed(b)));
    scale_term(&scaling, 0, a, room);
    scale_term(&scaling, 1, b, PRODUCT_BITS - room);
    return scaling;
}
