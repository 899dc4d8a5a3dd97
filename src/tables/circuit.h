// Describes a lookup as a Concrete circuit, in which each table and each removed bit costs a
// bootstrap.
#pragma once

#include "src/tables/plan.h"

// A gate is the part of the circuit that turns one input x into the index of a table:
//
//     y = x * factor + offset                            which gives all cells the largest shift
//     y = y - excess(round(y + coarse offset, coarse_shift))    if it saturates
//     index = round(y, shift)
//
// The excess is a small table that subtracts whole blocks from y. It leaves one block on either
// side of the window, and in those the site's table repeats its end values.
typedef struct {
    TluRounding rounding;
    int shift, bits;
    bool is_signed;
    int64_t lift;  // added to the index
    int64_t first; // the index of the table's first entry
    int coarse_shift;
    int coarse_bits; // 0 unless it saturates
    TluRange blocks; // the blocks that the excess leaves unchanged
} TluGate;

TluGate tlu_gate(const TluSite *site, uint32_t input);

// Returns the width of y in bits.
static inline int tlu_gate_width(const TluGate *gate) {
    return gate->coarse_bits ? gate->coarse_shift + gate->coarse_bits : gate->shift + gate->bits;
}

// Whether an input of a two-input site needs a small table to find its place in the site's table.
static inline bool tlu_gate_is_placed(const TluGate *gate, TluIndexRule rule) {
    return gate->shift || gate->bits != rule.bits || gate->first != tlu_index_range(rule).lo;
}

// One cell's y = x * factor + offset, and the last place at which its table is read.
typedef struct {
    int64_t factor, offset, last;
} TluGateCell;

// The gate must be one that Concrete can run.
TluGateCell tlu_gate_cell(const TluGate *gate, const TluSite *site, uint32_t cell, uint32_t input);

// Returns what is added to y before it is rounded to a block.
int64_t tlu_gate_coarse_offset(const TluGate *gate);

typedef struct {
    int64_t lookups;                    // in one run of the model; negative if that is not known
    int rounding, clamping, looking_up; // the bootstraps that each lookup spends on these
    int64_t bootstraps;                 // the total over all lookups
    int widest;                         // the most index bits of any table
    double complexity; // an estimate of what Concrete's compiler gives for all the lookups

} TluCost;

// The site must be a lookup.
TluCost tlu_site_cost(const TluSite *site);

// These return the shape in which a site computes, and the shape in which it rounds one input. The
// rank is negative if the shape is not known.
TluShape tlu_site_shape(const TluSite *site);
TluShape tlu_gate_shape(const TluSite *site, uint32_t input);

// These limits were found by trying concrete-python 2.11 at its default probability of error.
enum {
    TLU_CONCRETE_TABLE_BITS = 16,
    TLU_CONCRETE_ROUNDED_TABLE_BITS = 10, // in a circuit that rounds anything
    TLU_CONCRETE_INTEGER_BITS = 31,
    TLU_CONCRETE_NOISY_BITS = 34, // of an integer and of its noise together
};

// Returns the bits of noise in the result of a table with `bits`. A weight of 2^n adds n more.
static inline int tlu_table_noise(int bits) {
    return bits > TLU_CONCRETE_ROUNDED_TABLE_BITS    ? 0 // wider tables use another method
           : bits == TLU_CONCRETE_ROUNDED_TABLE_BITS ? bits + 1
                                                     : MAX(bits, 3);
}

// Fails, naming the option that would help, unless Concrete can run the site. `rounds` says whether
// anything in the whole circuit rounds.
bool tlu_circuit_check(const TluSite *site, bool rounds, GError **error);

// Whether the site's own circuit rounds anything.
bool tlu_circuit_rounds(const TluSite *site);
