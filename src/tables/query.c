#include "src/tables/query.h"

#include <mpfr.h>

#include "src/base/numbering.h"

enum { MANY_CELLS = 128 }; // fewer cells are not worth waking the threads for

TluInterval tlu_cell_function_bound(const TluCellFunction *function, const TluInterval *inputs) {
    return tlu_interval_run(&function->site->program, inputs,
                            tlu_site_params(function->site, function->cell), function->scratch);
}

static uint32_t *find_firsts(const TluSite *site) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluNumbering *functions = tlu_numbering_new(arena), *cells = tlu_numbering_new(arena);
    uint32_t *firsts = g_new0(uint32_t, site->cell_count);
    size_t size = site->program.params * sizeof(double);
    for (uint32_t i = 0; i < site->cell_count; i++) {
        const TluCell *cell = &site->cells[i];
        int64_t key[] = {tlu_number_of(functions, tlu_site_params(site, i), size, i), cell->lo[0],
                         cell->hi[0], cell->lo[1], cell->hi[1]};
        firsts[i] = tlu_number_of(cells, key, sizeof key, i);
    }
    return firsts;
}

uint32_t *tlu_query_cells(const TluSite *site, TluCellQuery query, GError **error) {
    g_autofree uint32_t *firsts = find_firsts(site);
    uint32_t failed = UINT32_MAX; // the lowest cell that has failed so far
#pragma omp parallel if (site->cell_count >= MANY_CELLS) default(none)                             \
    shared(site, query, error, firsts, failed)
    {
        g_autoptr(TluEvaluator) evaluator =
            tlu_evaluator_new(tlu_kernel_at(0), &site->program, false);
        g_autofree TluInterval *scratch = g_new(TluInterval, site->program.length);
#pragma omp for schedule(dynamic, 16) nowait
        for (uint32_t i = 0; i < site->cell_count; i++) {
            if (firsts[i] != i)
                continue;
            g_autoptr(GError) failure = NULL;
            tlu_evaluator_bind(evaluator, tlu_site_params(site, i));
            if (query(&(TluCellFunction){site, i, evaluator, scratch}, &failure))
                continue;
#pragma omp critical
            if (i < failed) {
                g_clear_error(error);
                g_propagate_error(error, g_steal_pointer(&failure));
                failed = i;
            }
        }
        mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
    }
    return failed == UINT32_MAX || tlu_site_blame(site, failed, error) ? g_steal_pointer(&firsts)
                                                                       : NULL;
}
