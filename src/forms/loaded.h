// Loads one site's tables or forms into memory, for exports and for running the site.
#pragma once

#include "src/forms/store.h"
#include "src/graph/tensor.h"

typedef struct {
    const TluSite *site;
    // The distinct tables end to end, in order of first use, in a type that holds them all. This is
    // NULL unless the site is a lookup.
    const TluTensor *values;
    const TluForm *forms; // the distinct forms of a form site, in order of first use
    uint32_t count, entries;
    const uint32_t *rows; // for each cell, the number of its table or form
    TluRange range;       // holds every value that the site can return
} TluLoaded;

// The result belongs to `arena`.
const TluLoaded *tlu_site_load(TluArena *arena, const TluPlan *plan, TluTableStore *store,
                               const TluSite *site, GError **error);

static inline int64_t tlu_loaded_at(const TluLoaded *loaded, uint32_t row, uint32_t entry) {
    return tlu_tensor_get_int(loaded->values, (int64_t)row * loaded->entries + entry);
}

// Returns what the artifact computes for these inputs of a cell.
int64_t tlu_loaded_apply(const TluLoaded *loaded, uint32_t cell, const int64_t *inputs);
