// A lookup as a circuit of Concrete's, where each table and each bit removed takes a bootstrap.
#pragma once

#include "src/tables/plan.h"

// From one input x to the index of a table:
//
//     y = (x - origin) * 2^(shift - the cell's own shift) + lift * 2^shift
//     y = y - excess(round(y - 2^coarse_shift / 2, coarse_shift))    if it saturates
//     index = round(y, shift)                                        or of y - 2^shift / 2, to
//     truncate
//
// The excess is a small table. It takes whole blocks off y, and leaves one block either side of the
// window, in which the site's table repeats its ends.
typedef struct {
    int shift, bits;
    bool is_signed;
    int64_t lift;
    int64_t first; // the index of the table's first entry
    int coarse_shift;
    int coarse_bits; // 0 unless it saturates
    TluRange blocks; // those that the excess leaves alone
} TluGate;

TluGate tlu_gate(const TluSite *site, uint32_t input);

// The bits of y.
static inline int tlu_gate_width(const TluGate *gate) {
    return gate->coarse_bits ? gate->coarse_shift + gate->coarse_bits : gate->shift + gate->bits;
}

// Whether an input of a site that has two needs a small table to find its place in the site's.
static inline bool tlu_gate_is_placed(const TluGate *gate, TluIndexRule rule) {
    return gate->shift || gate->bits != rule.bits;
}

typedef struct {
    int64_t lookups;                    // in one run of the model; negative if that is not known
    int rounding, clamping, looking_up; // bootstraps for each
    int64_t bootstraps;                 // for them all
    int widest;                         // of their tables, in bits
} TluCost;

// Of a lookup.
TluCost tlu_site_cost(const TluSite *site);

// The shape in which a site computes. Its rank is negative if that is not known.
TluShape tlu_site_shape(const TluSite *site);
