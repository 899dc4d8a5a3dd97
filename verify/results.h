// What verification found in a whole plan.
#pragma once

#include "src/tables/digest.h"
#include "verify/checker.h"

// A stored table with wrong entries.
typedef struct {
    uint32_t table;
    uint32_t count;
    TluPlace place;      // the first cell in which it is wrong
    TluWrongEntry first; // the first wrong entry in that cell
} TluDamage;

typedef struct {
    TluHash digest;
    GArray *tallies;          // TluTally, for each site
    GArray *outside;          // TluTally, for each site's points outside its assumed domains
    GArray *damage;           // TluDamage, by table
    uint64_t wrong_rules;     // index rules and rebases that the settings do not call for
    GPtrArray *discrepancies; // sentences on how an artifact disagrees with itself or its model
    GHashTable *wrong;        // the (table, entry) pairs counted so far
} TluResults;

TluResults *tlu_results_new(size_t sites);
void tlu_results_free(TluResults *results);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluResults, tlu_results_free)

static inline TluTally *tlu_results_tally(const TluResults *results, size_t site) {
    return &g_array_index(results->tallies, TluTally, site);
}

static inline TluTally *tlu_results_outside(const TluResults *results, size_t site) {
    return &g_array_index(results->outside, TluTally, site);
}

// Records wrong entries. Each counts once, however many cells show it to be wrong.
void tlu_results_add_wrong(TluResults *results, uint32_t table, TluPlace place,
                           const TluWrongEntry *entries, size_t count);

uint64_t tlu_results_wrong_entries(const TluResults *results);

// The most by which a site's result can differ from the model's: its own largest error, and that of
// any subnet that it ends.
static inline uint64_t tlu_site_error(const TluSite *site, const TluTally *tally) {
    return tally->max_error + site->drift;
}

// Returns the total over all sites, whose worst and first points are meaningless, and whose largest
// error counts those of the subnets. The caller clears it.
TluTally tlu_results_total(const TluPlan *plan, const TluResults *results);
