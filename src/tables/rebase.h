// A rebase computes clamp(R(x * multiplier / 2^shift) + zero) in exact integers, with no table.
#pragma once

#include "src/program/builder.h"
#include "src/tables/index.h"

// How R rounds. The first stands for no rebase at all, but a lookup. The last is only a setting,
// which gives each site the rounding of TFLite's kernel for its op.
typedef enum {
    TLU_BY_TABLE,
    TLU_BY_AWAY,
    TLU_BY_UP,
    TLU_BY_FLOOR,
    TLU_BY_DOUBLE,
    TLU_BY_TFLITE
} TluScheme;
extern const char *const TLU_SCHEMES[];        // their names, then NULL
extern const char *const TLU_REBASE_SCHEMES[]; // from TLU_BY_AWAY on, those that a rebase can have

enum {
    TLU_MANTISSA_BITS = 31,
    TLU_MAX_SHIFT = 100, // no product has this many bits, so a longer shift would give the same
    // Of a domain. Below this, a float64 quotient is never rounded onto a tie.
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

// Whether the numbers are such as the above can take.
bool tlu_rebase_is_sound(const TluRebase *rebase);
bool tlu_rebase_equal(const TluRebase *a, const TluRebase *b);

// Sets the multiplier and the shift as TFLite does. False unless 0 < ratio < 2^31.
bool tlu_rebase_approximate(TluRebase *rebase, double ratio);

// The rebase that stands for a program which scales, clamps and rounds its input, and does nothing
// else. False if there is none, as for a negative scale. TLU_BY_TFLITE asks for the rebase of
// TFLite's dense kernel.
bool tlu_rebase_derive(const TluProgram *program, const double *params, TluScheme scheme,
                       TluRebase *rebase);

// The scheme from which the above gave this rebase, under that setting.
static inline TluScheme tlu_scheme_behind(TluScheme setting, const TluRebase *rebase) {
    return setting == TLU_BY_TFLITE && rebase->scheme == TLU_BY_DOUBLE ? TLU_BY_DOUBLE : setting;
}

// To the nearest integer, ties away from zero.
TluRef tlu_emit_away(TluBuilder *builder, TluRef x);

// The d for which the program is exactly tlu_emit_away(x / d), or else 0.
int64_t tlu_program_divisor(const TluProgram *program);
