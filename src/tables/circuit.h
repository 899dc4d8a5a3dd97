// A lookup as a circuit of Concrete's, where each table and each bit removed takes a bootstrap.
#pragma once

#include "src/tables/plan.h"

// From one input x to the index of a table:
//
//     y = x * factor + offset                            which gives all cells the largest shift
//     y = y - excess(round(y + coarse offset, coarse_shift))    if it saturates
//     index = round(y, shift)
//
// The excess is a small table. It takes whole blocks off y, and leaves one block either side of the
// window, in which the site's table repeats its ends.
typedef struct {
    TluRounding rounding;
    int shift, bits;
    bool is_signed;
    int64_t lift;  // added to the index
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
    return gate->shift || gate->bits != rule.bits || gate->first != tlu_index_range(rule).lo;
}

// What a cell makes of x: y = x * factor + offset, and the last place that its table is read at.
typedef struct {
    int64_t factor, offset, last;
} TluGateCell;

// The gate must be one that Concrete can run.
TluGateCell tlu_gate_cell(const TluGate *gate, const TluSite *site, uint32_t cell, uint32_t input);

// What is added to y before it is rounded to a block.
int64_t tlu_gate_coarse_offset(const TluGate *gate);

typedef struct {
    int64_t lookups;                    // in one run of the model; negative if that is not known
    int rounding, clamping, looking_up; // bootstraps for each
    int64_t bootstraps;                 // for them all
    int widest;                         // of their tables, in bits
} TluCost;

// Of a lookup.
TluCost tlu_site_cost(const TluSite *site);

// The shape in which a site computes, and that in which it rounds one input. Their rank is negative
// if that is not known.
TluShape tlu_site_shape(const TluSite *site);
TluShape tlu_gate_shape(const TluSite *site, uint32_t input);

// As found by trying concrete-python 2.11 at its default probability of error.
enum {
    TLU_CONCRETE_TABLE_BITS = 16,
    TLU_CONCRETE_ROUNDED_TABLE_BITS = 10, // in a circuit that rounds anything
    TLU_CONCRETE_INTEGER_BITS = 31,
    TLU_CONCRETE_NOISY_BITS = 34, // of an integer and of its noise together
};

// The bits of noise in the result of a table that has `bits`. Each doubling by a weight adds one.
static inline int tlu_table_noise(int bits) {
    return bits > TLU_CONCRETE_ROUNDED_TABLE_BITS    ? 0 // those are looked up in another way
           : bits == TLU_CONCRETE_ROUNDED_TABLE_BITS ? bits + 1
                                                     : MAX(bits, 3);
}

// Fails, with the option that would help, unless Concrete can run the site. `rounds` says whether
// anything in its circuit does.
bool tlu_circuit_check(const TluSite *site, bool rounds, GError **error);

// Whether the site's own circuit rounds anything.
bool tlu_circuit_rounds(const TluSite *site);
