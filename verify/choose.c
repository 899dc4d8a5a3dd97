// Fewer bits can err less, so every width is tried, from the narrowest. One wrong point refutes a
// width, and the cell that refuted the last one usually has it. So nearly all the time goes on
// proving the width that is chosen.
#include "verify/choose.h"

#include <mpfr.h>

#include "src/tables/digest.h"
#include "verify/checker.h"

enum {
    EFFORT = 1 << 18, // between looks at whether a width is refuted
    MANY_SLICES = 32,
    NONE = -1,
};

typedef struct {
    const TluSite *site;
    uint64_t max_error;
    gint refuter; // a cell, or NONE
} Trial;

static bool is_refuted(Trial *trial) {
    return g_atomic_int_get(&trial->refuter) != NONE;
}

static TluChecker *new_checker(const TluSite *site) {
    TluSiteInfo info = tlu_site_info(site);
    return tlu_checker_new(TLU_PROVE, tlu_kernel_at(0), &site->program, &info);
}

// `table` is the slice's, or has no entries if it is still to be built.
static void try_slice(Trial *trial, TluChecker *checker, TluSlice slice, TluTable *table) {
    TluTally tally = {0};
    if (!table->entries)
        tlu_checker_bind(checker, tlu_site_binding(trial->site, slice.cell));
    bool holds = table->entries || tlu_checker_build(checker, table, NULL);
    for (bool is_done = false; holds && !is_done && !is_refuted(trial);) {
        tlu_checker_allow(checker, EFFORT);
        is_done = tlu_checker_judge(checker, table, &slice, &tally);
        holds = tally.max_error <= trial->max_error && !tally.faults[TLU_OVERFLOW];
    }
    if (!holds)
        g_atomic_int_set(&trial->refuter, (gint)slice.cell);
    tlu_tally_clear(&tally);
}

static void try_own_slices(Trial *trial, const GArray *slices, const uint32_t *recipes) {
    g_autoptr(TluChecker) checker = new_checker(trial->site);
    TluTable table = {0};
    uint32_t held = 0;
#pragma omp for schedule(dynamic, 4) nowait
    for (guint i = 0; i < slices->len; i++) {
        TluSlice slice = g_array_index(slices, TluSlice, i);
        table.entries = recipes[slice.cell] == held ? table.entries : 0;
        held = recipes[slice.cell];
        if (!is_refuted(trial))
            try_slice(trial, checker, slice, &table);
    }
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
}

static void try_all_cells(Trial *trial) {
    g_auto(TluRecipes) all = tlu_recipes_of(trial->site, 1);
    const uint32_t *recipes = tlu_site_recipes(&all, 0);
    g_autoptr(GArray) slices = tlu_site_slices(trial->site, recipes);
#pragma omp parallel if (slices->len >= MANY_SLICES) default(none) shared(trial, slices, recipes)
    try_own_slices(trial, slices, recipes);
}

static bool meets_bound(const TluSite *site, int64_t max_error, uint32_t *suspect) {
    if (!tlu_site_rounds(site))
        return true;
    Trial trial = {site, (uint64_t)max_error, NONE};
    g_autoptr(TluChecker) checker = new_checker(site);
    try_slice(&trial, checker, tlu_cell_slice(site, *suspect), &(TluTable){0});
    if (!is_refuted(&trial) && site->cell_count > 1)
        try_all_cells(&trial);
    *suspect = is_refuted(&trial) ? (uint32_t)trial.refuter : *suspect;
    return !is_refuted(&trial);
}

void tlu_choose_bits(TluSite *site, int64_t max_error) {
    int most = MIN(tlu_index_most_bits(&site->options, site->program.inputs), TLU_MAX_KEEP_BITS);
    uint32_t suspect = 0;
    for (site->options.keep_bits = 1; site->options.keep_bits < most; site->options.keep_bits++) {
        tlu_site_set_rules(site);
        if (meets_bound(site, max_error, &suspect))
            return;
    }
}
