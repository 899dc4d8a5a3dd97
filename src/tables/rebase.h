// A rebase computes clamp(R(x * multiplier / 2^shift) + zero) in exact integers, with no table.
#pragma once

#include "src/program/builder.h"
#include "src/tables/index.h"

// How R rounds. TLU_BY_TABLE means a lookup instead of a rebase. The last two are only
// settings. TLU_BY_TFLITE gives each site the rounding that TFLite's kernel for its op uses, and
// TLU_BY_REDUCED is TLU_BY_UP with the multiplier cut to 16 bits.
typedef enum {
    TLU_BY_TABLE,
    TLU_BY_AWAY,
    TLU_BY_UP,
    TLU_BY_FLOOR,
    TLU_BY_DOUBLE,
    TLU_BY_TFLITE,
    TLU_BY_REDUCED
} TluScheme;
extern const char *const TLU_SCHEMES[]; // their names, then NULL

enum {
    TLU_MANTISSA_BITS = 31,
    TLU_MAX_SHIFT = 100, // no product has this many bits, so a longer shift changes nothing
    // The widest domain. Within it, float64 never rounds a quotient onto a tie.
    TLU_MAX_REBASE_BITS = 50,
};

typedef struct {
    int64_t multiplier; // from 1 to below 2^32
    int64_t zero, lo, hi;
    int32_t shift;
    uint8_t scheme; // TluScheme
} TluRebase;

static inline __int128 tlu_shift_up(__int128 x, int bits) {
    return (x + ((__int128)1 << bits >> 1)) >> bits;
}

static inline __int128 tlu_shift_away(__int128 x, int bits) {
    return tlu_shift_up(x - (x < 0 && bits > 0), bits);
}

static inline int64_t tlu_rebase_apply(const TluRebase *rebase, int64_t x) {
    __int128 y = (__int128)x * rebase->multiplier;
    int shift = rebase->shift, first = MIN(shift, TLU_MANTISSA_BITS);
    switch (rebase->scheme) {
    case TLU_BY_AWAY: y = tlu_shift_away(y, shift); break;
    case TLU_BY_UP: y = tlu_shift_up(y, shift); break;
    case TLU_BY_DOUBLE: y = tlu_shift_away(tlu_shift_up(y, first), shift - first); break;
    default: y >>= shift;
    }
    y += rebase->zero;
    return (int64_t)CLAMP(y, rebase->lo, rebase->hi);
}

// Whether the fields are within the ranges that tlu_rebase_apply can handle.
bool tlu_rebase_is_sound(const TluRebase *rebase);
bool tlu_rebase_equal(const TluRebase *a, const TluRebase *b);

// Sets the multiplier and the shift as TFLite does. Returns false unless 0 < ratio < 2^31.
bool tlu_rebase_approximate(TluRebase *rebase, double ratio);

// The top 16 bits of a multiplier below 2^31, rounded. TFLite rescales 64-bit sums by this.
static inline int64_t tlu_reduced_multiplier(int64_t multiplier) {
    return MIN((multiplier + (1 << 15)) >> 16, INT16_MAX);
}

// Replaces the scheme TLU_BY_REDUCED with the multiplier and the rounding that it stands for.
void tlu_rebase_reduce(TluRebase *rebase);

// Derives the rebase for a program that only scales, clamps and rounds its input. Returns false if
// there is none, as for a negative scale. TLU_BY_TFLITE asks for the rebase that matches TFLite's
// dense kernel.
bool tlu_rebase_derive(const TluProgram *program, const double *params, TluScheme scheme,
                       TluRebase *rebase);

// Emits x rounded to the nearest integer, with ties away from zero.
TluRef tlu_emit_away(TluBuilder *builder, TluRef x);

// Returns d if the program is exactly tlu_emit_away(x / d), and otherwise 0.
int64_t tlu_program_divisor(const TluProgram *program);
