// One site's tables in memory, as every export needs them.
#pragma once

#include "src/forms/store.h"
#include "src/graph/tensor.h"

typedef struct {
    const TluSite *site;
    // The distinct tables end to end, in order of first use and in a type that holds them all. NULL
    // unless the site is a lookup.
    const TluTensor *values;
    const TluForm *forms; // of a form site: the distinct ones, in the same order
    uint32_t count, entries;
    const uint32_t *rows; // for each cell, which of them is its own
    TluRange range;       // of all that it can return
} TluLoaded;

// It belongs to `arena`.
const TluLoaded *tlu_site_load(TluArena *arena, const TluPlan *plan, TluTableStore *store,
                               const TluSite *site, GError **error);

static inline int64_t tlu_loaded_at(const TluLoaded *loaded, uint32_t row, uint32_t entry) {
    return tlu_tensor_get_int(loaded->values, (int64_t)row * loaded->entries + entry);
}

// What the artifact computes.
int64_t tlu_loaded_apply(const TluLoaded *loaded, uint32_t cell, const int64_t *inputs);
