// A site as the arrays of integers that the exports hold. docs/exports.md gives their layout. They
// belong to `arena`, which the caller must check.
#pragma once

#include "src/forms/loaded.h"
#include "src/tables/circuit.h"

// The length of the rule for one affine function, or for one function by thresholds.
enum { TLU_RULE_WORDS = 8 };

typedef struct {
    const TluTensor *rules;   // a row for each distinct form: its terms' rules, then its outer one
    const TluTensor *heights; // of the lists above their lines, in the narrowest type; not empty
    int height_bits;
    uint32_t most_thresholds; // in one rule
} TluFormArrays;

TluFormArrays tlu_form_arrays(TluArena *arena, const TluLoaded *loaded);

// Adds to `count` the words of a site's rules, and its thresholds. It holds one form at a time.
bool tlu_forms_count(const TluPlan *plan, TluTableStore *store, const TluSite *site,
                     uint64_t *count, GError **error);

// For each cell of a site with no forms, a row of int64: a rebase's multiplier, shift, zero, lo and
// hi, or else the TluPlacing of each input. If all rows are equal there is just one.
const TluTensor *tlu_cell_rules(TluArena *arena, const TluSite *site);

// The TluGateCell of each cell, as three int64 tensors that have at least one axis.
typedef struct {
    TluTensor *factors, *offsets, *lasts;
} TluGateArrays;

TluGateArrays tlu_gate_arrays(TluArena *arena, const TluSite *site, uint32_t input);

// The same integers in the narrowest type, which is unsigned unless one is negative.
const TluTensor *tlu_narrowest(TluArena *arena, const TluTensor *numbers, int *bits);

// A lookup's distinct tables, as the rows of a matrix.
static inline const TluTensor *tlu_loaded_tables(TluArena *arena, const TluLoaded *loaded) {
    return tlu_tensor_view(arena, loaded->values, &(TluShape){2, {loaded->count, loaded->entries}});
}

// For each cell, which table or form is its own.
static inline TluTensor tlu_loaded_map(const TluLoaded *loaded) {
    uint32_t cells = loaded->site->cell_count;
    return (TluTensor){TLU_UINT32, {1, {cells}}, cells, .data = (void *)loaded->rows};
}

// Where a cell was verified. Under a clamp, that includes what lies outside an assumed range.
static inline TluRange tlu_cell_verified(const TluSite *site, uint32_t cell, uint32_t input) {
    const TluCell *own = &site->cells[cell];
    return site->options.clamps ? tlu_cell_bounds(site, own, input) : tlu_cell_domain(own, input);
}
