#include "verify/results.h"

static GArray *new_tallies(size_t sites) {
    GArray *tallies = g_array_set_size(g_array_new(false, true, sizeof(TluTally)), (guint)sites);
    g_array_set_clear_func(tallies, (GDestroyNotify)tlu_tally_clear);
    return tallies;
}

TluResults *tlu_results_new(size_t sites) {
    TluResults *results = g_new(TluResults, 1);
    *results = (TluResults){
        .tallies = new_tallies(sites),
        .outside = new_tallies(sites),
        .damage = g_array_new(false, true, sizeof(TluDamage)),
        .discrepancies = g_ptr_array_new_with_free_func(g_free),
        .wrong = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
    };
    return results;
}

void tlu_results_free(TluResults *results) {
    if (!results)
        return;
    g_array_unref(results->tallies);
    g_array_unref(results->outside);
    g_array_unref(results->damage);
    g_ptr_array_unref(results->discrepancies);
    g_hash_table_unref(results->wrong);
    g_free(results);
}

// Sets the entry's bit, and returns whether it was clear.
static bool mark(GArray *bits, uint32_t entry) {
    g_array_set_size(bits, MAX(bits->len, entry / 8 + 1));
    uint8_t *byte = &g_array_index(bits, uint8_t, entry / 8), before = *byte;
    *byte |= 1U << entry % 8;
    return *byte != before;
}

static TluDamage *damage_of(TluResults *results, uint32_t table) {
    guint at = results->damage->len;
    while (at > 0 && g_array_index(results->damage, TluDamage, at - 1).table >= table)
        at--;
    if (!g_hash_table_contains(results->wrong, GUINT_TO_POINTER(table))) {
        g_hash_table_insert(results->wrong, GUINT_TO_POINTER(table), g_array_new(false, true, 1));
        g_array_insert_vals(results->damage, at, &(TluDamage){.table = table}, 1);
    }
    return &g_array_index(results->damage, TluDamage, at);
}

static bool precedes(TluPlace place, uint32_t entry, const TluDamage *known) {
    if (place.site != known->place.site)
        return place.site < known->place.site;
    return place.cell != known->place.cell ? place.cell < known->place.cell
                                           : entry < known->first.entry;
}

void tlu_results_add_wrong(TluResults *results, uint32_t table, TluPlace place,
                           const TluWrongEntry *entries, size_t count) {
    TluDamage *damage = damage_of(results, table);
    GArray *bits = g_hash_table_lookup(results->wrong, GUINT_TO_POINTER(table));
    for (size_t i = 0; i < count; i++) {
        if (!damage->count || precedes(place, entries[i].entry, damage)) {
            damage->place = place;
            damage->first = entries[i];
        }
        damage->count += mark(bits, entries[i].entry);
    }
}

uint64_t tlu_results_wrong_entries(const TluResults *results) {
    uint64_t count = results->wrong_rules;
    for (guint i = 0; i < results->damage->len; i++)
        count += g_array_index(results->damage, TluDamage, i).count;
    return count;
}

TluTally tlu_results_total(const TluPlan *plan, const TluResults *results) {
    TluTally total = {0};
    for (guint i = 0; i < results->tallies->len; i++)
        tlu_tally_merge(&total, tlu_results_tally(results, i));
    for (guint i = 0; i < results->tallies->len; i++)
        total.max_error = MAX(
            total.max_error, tlu_site_error(tlu_plan_site(plan, i), tlu_results_tally(results, i)));
    return total;
}
