#include "src/tables/query.h"

#include <mpfr.h>

enum { MANY_CELLS = 128 }; // fewer do not pay for waking the threads

typedef struct {
    const TluSite *site;
    TluQuestion question;
    uint32_t *firsts;
    GError *failure; // of that cell
    uint32_t failed;
} Survey;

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

static void ask(Survey *survey, const TluCellFunction *function) {
    g_autoptr(GError) failure = NULL;
    tlu_evaluator_bind(function->evaluator, tlu_site_params(survey->site, function->cell));
    if (survey->question(function, &failure))
        return;
#pragma omp critical
    if (!survey->failure || function->cell < survey->failed) {
        g_clear_error(&survey->failure);
        survey->failure = g_steal_pointer(&failure);
        survey->failed = function->cell;
    }
}

static void ask_own_cells(Survey *survey) {
    const TluSite *site = survey->site;
    g_autoptr(TluEvaluator) evaluator = tlu_evaluator_new(tlu_kernel_at(0), &site->program, false);
    g_autofree TluInterval *scratch = g_new(TluInterval, site->program.length);
#pragma omp for schedule(dynamic, 16) nowait
    for (uint32_t i = 0; i < site->cell_count; i++)
        if (survey->firsts[i] == i)
            ask(survey, &(TluCellFunction){site, i, evaluator, scratch});
    mpfr_free_cache2(MPFR_FREE_LOCAL_CACHE);
}

uint32_t *tlu_query_cells(const TluSite *site, TluQuestion question, GError **error) {
    Survey survey = {site, question, .firsts = find_firsts(site)};
#pragma omp parallel if (site->cell_count >= MANY_CELLS) default(none) shared(survey)
    ask_own_cells(&survey);
    if (!survey.failure)
        return survey.firsts;
    g_free(survey.firsts);
    g_propagate_error(error, survey.failure);
    tlu_site_blame(site, survey.failed, error);
    return NULL;
}
