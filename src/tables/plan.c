#include "src/tables/plan.h"

const char *const TLU_BIASES[] = {"none", "accumulator", "offset", NULL};

TluPlan *tlu_plan_new(const TluSettings *settings) {
    TluArena *arena = tlu_arena_new();
    TluPlan *plan = tlu_new(arena, TluPlan, 1);
    *plan = (TluPlan){
        .arena = arena,
        .settings = *settings,
        .sites = tlu_arena_array(arena, sizeof(TluSite)),
        .skipped = tlu_arena_array(arena, sizeof(TluRemark)),
        .edges = tlu_arena_array(arena, sizeof(TluRemark)),
        .risks = tlu_arena_array(arena, sizeof(TluRemark)),
        .nodes = tlu_arena_array(arena, sizeof(TluListed)),
        .warnings = tlu_arena_array(arena, sizeof(TluRemark)),
        .tables = tlu_arena_array(arena, sizeof(TluStored)),
    };
    return plan;
}

void tlu_plan_free(TluPlan *plan) {
    if (plan)
        tlu_arena_free(plan->arena);
}

void tlu_plan_remark(TluPlan *plan, GArray *list, const char *node, const char *reason) {
    TluRemark remark = {tlu_arena_text(plan->arena, node), tlu_arena_text(plan->arena, reason)};
    g_array_append_val(list, remark);
}

static uint64_t saturated(uint64_t points) {
    return MIN(points, TLU_MAX_POINTS + 1);
}

uint64_t tlu_cell_points(const TluCell *cell, uint32_t inputs) {
    uint64_t points = 1;
    for (uint32_t k = 0; k < inputs; k++)
        if (!g_uint64_checked_mul(&points, points, (uint64_t)(cell->hi[k] - cell->lo[k]) + 1))
            return saturated(UINT64_MAX);
    return saturated(points);
}

uint64_t tlu_site_points(const TluSite *site) {
    uint64_t points = 0;
    for (uint32_t i = 0; i < site->cell_count; i++)
        points = saturated(points + tlu_cell_points(&site->cells[i], site->program.inputs));
    return points;
}

uint64_t tlu_plan_points(const TluPlan *plan) {
    uint64_t points = 0;
    for (guint i = 0; i < plan->sites->len; i++)
        points = saturated(points + tlu_site_points(tlu_plan_site(plan, i)));
    return points;
}

uint64_t tlu_plan_table_bytes(const TluPlan *plan) {
    uint64_t bytes = 0;
    for (guint i = 0; i < plan->tables->len; i++)
        bytes += tlu_plan_table(plan, i)->entries * tlu_type_size(tlu_plan_table(plan, i)->type);
    return bytes;
}

uint32_t tlu_plan_assumed(const TluPlan *plan) {
    uint32_t count = 0;
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSiteInput *inputs = tlu_plan_site(plan, i)->inputs;
        count += inputs[0].is_assumed || inputs[1].is_assumed;
    }
    return count;
}

TluIndexing tlu_site_indexing(const TluSite *site) {
    return (TluIndexing){site->program.inputs, {site->inputs[0].rule, site->inputs[1].rule}};
}

const char *tlu_site_kind_name(const TluSite *site) {
    return site->kind == TLU_REBASE_SITE              ? "rebase"
           : site->given.kind == TLU_GIVEN_THRESHOLDS ? "thresholds"
                                                      : "lookup";
}

TluForm tlu_site_form(const TluSite *site) {
    TluForm form = {site->kind, tlu_site_indexing(site),
                    site->limit ? *site->limit : tlu_range_of_bits(64), .given = site->given,
                    .rival = site->rival};
    form.reach = tlu_site_is_lookup(site) ? tlu_indexing_reach(&form.indexing)
                                          : MAX(-site->inputs->domain.lo, site->inputs->domain.hi);
    return form;
}

uint32_t tlu_site_entries(const TluSite *site) {
    TluIndexing indexing = tlu_site_indexing(site);
    return tlu_site_is_lookup(site) ? tlu_indexing_entries(&indexing) : 0;
}

void tlu_site_set_limit(TluSite *site, const TluPlan *plan) {
    const TluSettings *settings = &plan->settings;
    bool is_register = site->kind == TLU_REBASE_SITE && !settings->fixed.is_on;
    int bits = settings->limit_bits ? settings->limit_bits : is_register ? 32 : 64;
    TluRange limit = tlu_range_of_bits(bits), lookups = settings->ezkl.lookup_range;
    if (tlu_is_ezkl(settings) && tlu_site_is_lookup(site))
        limit = (TluRange){MAX(limit.lo, lookups.lo), MIN(limit.hi, lookups.hi)};
    site->limit = tlu_arena_copy(plan->arena, &limit, 1, sizeof limit);
}

static TluRange hull(TluRange a, TluRange b) {
    return (TluRange){MIN(a.lo, b.lo), MAX(a.hi, b.hi)};
}

TluRange tlu_site_domain(const TluSite *site, uint32_t input) {
    TluRange span = {INT64_MAX, INT64_MIN};
    for (const TluCell *cell = site->cells; cell < site->cells + site->cell_count; cell++)
        span = hull(span, (TluRange){cell->lo[input], cell->hi[input]});
    return span;
}

TluRange tlu_site_output(const TluSite *site) {
    TluRange span = {INT64_MAX, INT64_MIN};
    for (uint32_t i = 0; i < site->cell_count; i++)
        span = hull(span, site->cells[i].output);
    return span;
}

uint32_t tlu_site_tables(const TluSite *site) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int_hash, g_int_equal);
    for (uint32_t i = 0; tlu_site_is_lookup(site) && i < site->cell_count; i++)
        g_hash_table_add(seen, &site->cells[i].table);
    return g_hash_table_size(seen);
}

bool tlu_site_blame(const TluSite *site, uint32_t cell, GError **error) {
    g_prefix_error(error, "site '%s', cell %u: ", site->name, cell);
    return false;
}
