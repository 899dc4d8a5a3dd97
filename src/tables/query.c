#include "src/tables/query.h"

#include <mpfr.h>

enum { MANY_CELLS = 128 }; // fewer do not pay for waking the threads

typedef struct {
    const TluSite *site;
    TluCellQuery query;
    uint32_t *firsts;
    GError *failure; // of that cell
    uint32_t failed;
} Sharing;

TluInterval tlu_cell_function_bound(const TluCellFunction *function, const TluInterval *inputs) {
    return tlu_interval_run(&function->site->program, inputs,
                            tlu_site_params(function->site, function->cell), function->scratch);
}

static GBytes *likeness(const TluSite *site, uint32_t number) {
    const TluCell *cell = &site->cells[number];
    size_t size = site->program.params * sizeof(double), ends = sizeof cell->lo;
    uint8_t *bytes = g_malloc(2 * ends + size);
    memcpy(bytes, cell->lo, ends);
    memcpy(bytes + ends, cell->hi, ends);
    memcpy(bytes + 2 * ends, tlu_site_params(site, number), size);
    return g_bytes_new_take(bytes, 2 * ends + size);
}

static uint32_t *find_firsts(const TluSite *site) {
    g_autoptr(GHashTable) seen =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    uint32_t *firsts = g_new0(uint32_t, site->cell_count);
    for (uint32_t i = 0; i < site->cell_count; i++) {
        g_autoptr(GBytes) key = likeness(site, i);
        const uint32_t *first = g_hash_table_lookup(seen, key);
        firsts[i] = first ? *first : i;
        if (!first)
            g_hash_table_insert(seen, g_steal_pointer(&key), &firsts[i]);
    }
    return firsts;
}

static void ask(Sharing *sharing, const TluCellFunction *function) {
    g_autoptr(GError) failure = NULL;
    tlu_evaluator_bind(function->evaluator, tlu_site_params(sharing->site, function->cell));
    if (sharing->query(function, &failure))
        return;
#pragma omp critical
    if (!sharing->failure || function->cell < sharing->failed) {
        g_clear_error(&sharing->failure);
        sharing->failure = g_steal_pointer(&failure);
        sharing->failed = function->cell;
    }
}

static void ask_own_cells(Sharing *sharing) {
    const TluSite *site = sharing->site;
    g_autoptr(TluEvaluator) evaluator = tlu_evaluator_new(tlu_kernel_at(0), &site->program, false);
    g_autofree TluInterval *scratch = g_new(TluInterval, site->program.length);
#pragma omp for schedule(dynamic, 16) nowait
    for (uint32_t i = 0; i < site->cell_count; i++)
        if (sharing->firsts[i] == i)
            ask(sharing, &(TluCellFunction){site, i, evaluator, scratch});
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
}

uint32_t *tlu_query_cells(const TluSite *site, TluCellQuery query, GError **error) {
    Sharing sharing = {site, query, .firsts = find_firsts(site)};
#pragma omp parallel if (site->cell_count >= MANY_CELLS) default(none) shared(sharing)
    ask_own_cells(&sharing);
    if (!sharing.failure)
        return sharing.firsts;
    g_free(sharing.firsts);
    g_propagate_error(error, sharing.failure);
    tlu_site_blame(site, sharing.failed, error);
    return NULL;
}
