#include "src/tables/plan.h"

#include "src/base/mapping.h"
#include "src/base/nearest.h"

const char *const TLU_BIASES[] = {"none", "accumulator", "offset", NULL};
const char *const TLU_TOLERANCES[] = {"auto", "step", "span", NULL};

TluPlan *tlu_plan_new(const TluSettings *settings) {
    TluArena *arena = tlu_arena_new();
    TluPlan *plan = tlu_new(arena, TluPlan, 1);
    *plan = (TluPlan){
        .arena = arena,
        .settings = *settings,
        .files = tlu_arena_array(arena, sizeof(TluMapping)),
        .sites = tlu_arena_array(arena, sizeof(TluSite)),
        .skipped = tlu_arena_array(arena, sizeof(TluRemark)),
        .edges = tlu_arena_array(arena, sizeof(TluRemark)),
        .risks = tlu_arena_array(arena, sizeof(TluRemark)),
        .identities = tlu_arena_array(arena, sizeof(TluRemark)),
        .premises = tlu_arena_array(arena, sizeof(TluRemark)),
        .nodes = tlu_arena_array(arena, sizeof(TluListed)),
        .warnings = tlu_arena_array(arena, sizeof(TluRemark)),
        .tables = tlu_arena_array(arena, sizeof(TluStored)),
    };
    return plan;
}

void tlu_plan_free(TluPlan *plan) {
    if (!plan)
        return;
    TluArena *of_net = plan->net_arena;
    tlu_arena_free(plan->arena); // this waits for any thread that reads the net
    tlu_arena_free(of_net);
}

void tlu_plan_drop_net(TluPlan *plan) {
    tlu_arena_free(g_steal_pointer(&plan->net_arena));
    plan->net = NULL;
}

bool tlu_plan_check_files(const TluPlan *plan, GError **error) {
    for (guint i = 0; i < plan->files->len; i++)
        if (!tlu_mapping_check(&g_array_index(plan->files, TluMapping, i), error))
            return false;
    return true;
}

void tlu_plan_remark(TluPlan *plan, GArray *list, const char *node, const char *reason) {
    TluRemark remark = {tlu_arena_text(plan->arena, node), tlu_arena_text(plan->arena, reason)};
    g_array_append_val(list, remark);
}

static uint64_t saturated(uint64_t points) {
    return MIN(points, TLU_MAX_POINTS + 1);
}

static uint64_t points_of(const TluRange *sides, uint32_t count) {
    uint64_t points = 1;
    for (const TluRange *it = sides; it < sides + MIN(count, TLU_MAX_INPUTS); it++)
        if (!g_uint64_checked_mul(&points, points, it->lo > it->hi ? 0 : tlu_range_size(*it)))
            return saturated(UINT64_MAX);
    return saturated(points);
}

uint64_t tlu_cell_points(const TluCell *cell, uint32_t inputs) {
    return points_of((TluRange[]){tlu_cell_domain(cell, 0), tlu_cell_domain(cell, 1)}, inputs);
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

uint64_t tlu_site_outside(const TluSite *site) {
    uint64_t points = 0;
    for (uint32_t i = 0; site->has_outside && i < site->cell_count; i++)
        points = saturated(points + points_of(site->cells[i].proved, site->program.inputs));
    return points > TLU_MAX_POINTS || !points ? points : points - tlu_site_points(site);
}

uint64_t tlu_site_proved_points(const TluSite *site) {
    return tlu_site_points(site) + tlu_site_outside(site);
}

uint64_t tlu_site_beyond(const TluSite *site) {
    uint64_t safe_outside = 0;
    for (uint32_t i = 0; site->has_outside && i < site->cell_count; i++) {
        const TluCell *cell = &site->cells[i];
        TluRange all[TLU_MAX_INPUTS], inside[TLU_MAX_INPUTS];
        for (uint32_t k = 0; k < site->program.inputs; k++) {
            TluRange safe = *site->limit;
            if (tlu_site_is_lookup(site))
                safe = tlu_range_meet(
                    safe, tlu_index_inputs(tlu_cell_rule(cell, k, site->inputs[k].rule)));
            if (tlu_site_has_forms(site))
                safe = tlu_range_meet(safe, cell->windows[k]);
            all[k] = tlu_range_meet(safe, cell->proved[k]);
            inside[k] = tlu_range_meet(safe, tlu_cell_domain(cell, k));
        }
        safe_outside +=
            points_of(all, site->program.inputs) - points_of(inside, site->program.inputs);
    }
    return tlu_site_outside(site) - safe_outside;
}

uint64_t tlu_plan_work(const TluPlan *plan) {
    uint64_t points = tlu_plan_points(plan);
    for (guint i = 0; i < plan->sites->len; i++)
        if (tlu_site_checks_outside(tlu_plan_site(plan, i)))
            points = saturated(points + tlu_site_outside(tlu_plan_site(plan, i)));
    return points;
}

GHashTable *tlu_plan_names(const TluPlan *plan) {
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < plan->sites->len; i++)
        g_hash_table_insert(names, (char *)tlu_plan_site(plan, i)->name, tlu_plan_site(plan, i));
    return names;
}

static uint64_t bytes_of(const TluStored *table) {
    return table->entries * tlu_type_size(table->type);
}

uint64_t tlu_plan_table_bytes(const TluPlan *plan) {
    uint64_t bytes = 0;
    for (guint i = 0; i < plan->tables->len; i++)
        bytes += bytes_of(tlu_plan_table(plan, i));
    return bytes;
}

const char *tlu_plan_nearest(const TluPlan *plan, const char *typed) {
    TluNearest nearest = {.typed = typed};
    for (guint i = 0; i < plan->sites->len; i++)
        tlu_nearest_consider(&nearest, tlu_plan_site(plan, i)->name);
    return nearest.name;
}

uint32_t tlu_plan_assumed(const TluPlan *plan) {
    uint32_t count = plan->identities->len;
    for (guint i = 0; i < plan->sites->len; i++)
        count += tlu_site_is_assumed(tlu_plan_site(plan, i));
    return count;
}

const char *tlu_input_basis(const TluSiteInput *input) {
    return input->is_assumed || input->follows_one_hot ? "assumed" : "proved";
}

const char *tlu_plan_basis(const TluPlan *plan) {
    TluSiteInput any = {.is_assumed = tlu_plan_assumed(plan) > 0};
    for (guint i = 0; i < plan->sites->len; i++)
        for (uint32_t k = 0; k < TLU_MAX_INPUTS; k++)
            any.follows_one_hot |= tlu_plan_site(plan, i)->inputs[k].follows_one_hot;
    return tlu_input_basis(&any);
}

bool tlu_plan_has_ideals(const TluPlan *plan) {
    for (guint i = 0; i < plan->sites->len; i++)
        if (tlu_plan_site(plan, i)->ideal.length)
            return true;
    return false;
}

uint32_t tlu_unchecked_outsides(const TluPlan *plan) {
    uint32_t count = tlu_plan_assumed(plan);
    for (guint i = 0; i < plan->sites->len; i++)
        count -= tlu_site_checks_outside(tlu_plan_site(plan, i));
    return count;
}

int64_t tlu_site_max_error(const TluSite *site, const TluPolicy *policy) {
    enum { SHARE = 32, MOST_STEPS = 8 };
    if (tlu_site_given_error(site, policy) >= 0)
        return tlu_site_given_error(site, policy);
    if (policy->tolerance != TLU_SHARE_OF_SPAN)
        return policy->tolerance == TLU_ONE_STEP || site->options.is_exact ? 1 : -1;
    TluRange output = tlu_site_output(site);
    return CLAMP((output.hi - output.lo + 1) / SHARE, 1, MOST_STEPS);
}

int tlu_site_width(const TluSite *site) {
    int width = 0;
    for (uint32_t k = 0; k < site->program.inputs; k++)
        width += tlu_range_width(site->inputs[k].domain);
    return width;
}

uint32_t tlu_site_cells_of_form(const TluPlan *plan, const TluSite *site, TluFormKind form) {
    uint32_t count = 0;
    for (uint32_t i = 0; tlu_site_is_stored(site) && i < site->cell_count; i++)
        count += tlu_plan_table(plan, site->cells[i].table)->form == form;
    return count;
}

const char *tlu_site_form_name(const TluPlan *plan, const TluSite *site) {
    if (site->rebases)
        return "rebase";
    if (site->kind == TLU_GIVEN_SITE)
        return TLU_FORM_KINDS[site->given.kind == TLU_GIVEN_THRESHOLDS ? TLU_THRESHOLDS
                                                                       : TLU_TABLE];
    bool is_affine = site->form == TLU_THRESHOLDS && plan->tables->len &&
                     tlu_site_cells_of_form(plan, site, TLU_AFFINE) == site->cell_count;
    return TLU_FORM_KINDS[is_affine ? TLU_AFFINE : site->form];
}

uint64_t tlu_site_form_steps(const TluSite *site) {
    enum { MOST = 1 << 24, MOST_OF_A_TERM = 1 << 17 };
    TluRange output = tlu_site_output(site), a = site->inputs[0].domain, b = site->inputs[1].domain;
    int64_t steps = MIN(output.hi - output.lo, MOST);
    if (site->program.inputs == 1)
        return (uint64_t)MIN(steps, a.hi - a.lo);
    return (uint64_t)(steps + MIN(a.hi - a.lo, MOST_OF_A_TERM) + MIN(b.hi - b.lo, MOST_OF_A_TERM));
}

TluIndexing tlu_site_indexing(const TluSite *site) {
    return (TluIndexing){site->program.inputs, {site->inputs[0].rule, site->inputs[1].rule}};
}

const char *tlu_site_kind_name(const TluSite *site) {
    return site->kind == TLU_REBASE_SITE              ? "rebase"
           : site->given.kind == TLU_GIVEN_THRESHOLDS ? "thresholds"
                                                      : "lookup";
}

TluIndexing tlu_cell_indexing(const TluCell *cell, TluIndexing of_site) {
    for (uint32_t k = 0; k < of_site.count; k++)
        of_site.rules[k] = tlu_cell_rule(cell, k, of_site.rules[k]);
    return of_site;
}

TluSiteInfo tlu_site_info(const TluSite *site) {
    TluSiteInfo info = {site->kind,
                        tlu_site_indexing(site),
                        tlu_site_is_minimax(site) ? TLU_MINIMAX : TLU_AT_POINT,
                        site->limit ? *site->limit : tlu_range_of_bits(64),
                        .given = site->given,
                        .reference = site->reference,
                        .needs_thresholds = site->options.needs_thresholds};
    info.reach = tlu_site_is_lookup(site) ? tlu_indexing_reach(&info.indexing) : 0;
    for (const TluSiteInput *it = site->inputs; it < site->inputs + site->program.inputs; it++) {
        TluRange inputs = tlu_site_checks_outside(site) ? it->proved : it->domain;
        info.reach = MAX(info.reach, MAX(-inputs.lo, inputs.hi));
    }
    return info;
}

static TluIndexRule clamp_cells(TluSite *site, uint32_t input) {
    TluIndexRule widest = {site->options.rounding, .clamps = true, TLU_NO_RANGE};
    for (TluCell *cell = site->cells; cell < site->cells + site->cell_count; cell++) {
        TluIndexRule own =
            tlu_window_rule(&site->options, site->program.inputs, cell->windows[input]);
        cell->shifts[input] = own.shift;
        widest.shift = MAX(widest.shift, own.shift);
        widest.bits = MAX(widest.bits, own.bits);
        widest.window = tlu_range_hull(widest.window, own.window);
    }
    return widest;
}

static bool can_share_windows(const TluSite *site) {
    size_t size = site->program.params * sizeof(double);
    for (const TluSiteInput *it = site->inputs; it < site->inputs + site->program.inputs; it++)
        if (!it->rule.clamps || it->rule.shift ||
            (it->rule.window.hi - it->rule.window.lo) >> it->rule.bits)
            return false;
    return memcmp(site->params, tlu_site_params(site, 1), (site->cell_count - 1) * size) == 0;
}

// An exact site rounds only if it has two inputs, no form, and too many bits for any table.
static TluIndexRule rule_for(TluSite *site, uint32_t k) {
    TluRange domain = site->inputs[k].domain;
    if (site->options.is_exact && tlu_site_width(site) <= TLU_MAX_INDEX_BITS)
        return (TluIndexRule){.bits = (uint8_t)tlu_range_width(domain), domain.lo < 0};
    return site->options.clamps ? clamp_cells(site, k)
                                : tlu_index_rule(&site->options, site->program.inputs, domain);
}

void tlu_site_set_rules(TluSite *site) {
    for (uint32_t k = 0; k < site->program.inputs; k++)
        site->inputs[k].rule = rule_for(site, k);
    if (!can_share_windows(site))
        return;
    for (uint32_t i = 0; i < site->cell_count; i++)
        for (uint32_t k = 0; k < site->program.inputs; k++)
            site->cells[i].windows[k] = site->inputs[k].rule.window;
}

void tlu_site_sum_up(TluSite *site) {
    for (uint32_t k = 0; k < site->program.inputs; k++) {
        TluSiteInput *input = &site->inputs[k];
        TluRange window = input->proved = TLU_NO_RANGE;
        for (const TluCell *cell = site->cells; cell < site->cells + site->cell_count; cell++) {
            input->proved = tlu_range_hull(input->proved, tlu_cell_bounds(site, cell, k));
            window = tlu_range_hull(window, cell->windows[k]);
        }
        input->domain = tlu_site_domain(site, k);
        input->rule.window = input->rule.clamps ? window : (TluRange){0, 0};
    }
}

uint32_t tlu_site_entry(const TluSite *site, uint32_t cell, const int64_t *inputs) {
    uint32_t entry = 0;
    for (uint32_t k = 0; k < site->program.inputs; k++)
        entry = entry << site->inputs[k].rule.bits |
                (uint32_t)tlu_place_of(tlu_site_placing(site, cell, k), inputs[k]);
    return entry;
}

uint32_t tlu_site_entries(const TluSite *site) {
    TluIndexing indexing = tlu_site_indexing(site);
    return tlu_site_is_lookup(site) ? tlu_indexing_entries(&indexing) : 0;
}

void tlu_site_set_limit(TluSite *site, const TluPlan *plan) {
    const TluSettings *settings = &plan->settings;
    bool is_register = site->kind == TLU_REBASE_SITE && !settings->fixed.is_on;
    bool is_reduced =
        settings->scheme == TLU_BY_REDUCED ||
        (is_register && settings->scheme == TLU_BY_TFLITE && site->rebases->scheme == TLU_BY_UP);
    int bits = settings->limit_bits ? settings->limit_bits
               : !is_register       ? 64
               : is_reduced         ? 48
                                    : 32;
    TluRange limit = tlu_range_of_bits(bits), lookups = settings->ezkl.lookup_range;
    if (tlu_has_ezkl_file(settings) && tlu_site_is_lookup(site))
        limit = tlu_range_meet(limit, lookups);
    site->limit = tlu_arena_copy(plan->arena, &limit, 1, sizeof limit);
}

TluRange tlu_site_domain(const TluSite *site, uint32_t input) {
    TluRange span = TLU_NO_RANGE;
    for (const TluCell *cell = site->cells; cell < site->cells + site->cell_count; cell++)
        span = tlu_range_hull(span, tlu_cell_domain(cell, input));
    return span;
}

TluRange tlu_site_output(const TluSite *site) {
    TluRange span = TLU_NO_RANGE;
    for (uint32_t i = 0; i < site->cell_count; i++)
        span = tlu_range_hull(span, site->cells[i].output);
    return span;
}

uint32_t tlu_site_tables(const TluSite *site) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int_hash, g_int_equal);
    for (uint32_t i = 0; tlu_site_is_stored(site) && i < site->cell_count; i++)
        g_hash_table_add(seen, &site->cells[i].table);
    return g_hash_table_size(seen);
}

uint64_t tlu_site_table_bytes(const TluPlan *plan, const TluSite *site) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int_hash, g_int_equal);
    uint64_t bytes = 0;
    for (uint32_t i = 0; tlu_site_is_stored(site) && i < site->cell_count; i++)
        if (g_hash_table_add(seen, &site->cells[i].table))
            bytes += bytes_of(tlu_plan_table(plan, site->cells[i].table));
    return bytes;
}

bool tlu_site_blame(const TluSite *site, uint32_t cell, GError **error) {
    return tlu_blame(error, "site '%s', cell %u: ", site->name, cell);
}

bool tlu_plan_premise(TluPlan *plan, const char *name, const char *sentence) {
    for (guint i = 0; i < plan->premises->len; i++)
        if (g_str_equal(g_array_index(plan->premises, TluRemark, i).reason, sentence))
            return false;
    tlu_plan_remark(plan, plan->premises, name, sentence);
    return true;
}
