#include "src/lower/proved.h"

#include "src/graph/walk.h"

typedef void (*Merge)(TluCell *into, const TluCell *from);

// A range can keep a source from being named after the integer behind it.
static bool is_same_input(const TluSite *site, const TluSite *twin, uint32_t k) {
    return twin && k < twin->program.inputs &&
           (twin->inputs[k].source_id == site->inputs[k].source_id ||
            g_str_equal(twin->inputs[k].tensor, site->inputs[k].tensor));
}

// Sets `shape` to that of both sites' cells together, if they stand against the same tensors.
static bool line_up(const TluSite *a, const TluSite *b, TluShape *shape) {
    for (uint32_t k = 0; k < a->program.inputs; k++)
        if (!is_same_input(a, b, k) || (a->inputs[k].frame_id != b->inputs[k].frame_id &&
                                        !g_str_equal(a->inputs[k].cells_of, b->inputs[k].cells_of)))
            return false;
    *shape = a->cell_shape;
    return tlu_shape_broadcast(shape, &b->cell_shape) && tlu_shape_count(shape) > 0 &&
           tlu_shape_count(shape) <= TLU_MAX_CELLS;
}

// Merges into each cell those of `from` that share an element with it, or all if that is not known.
static void merge_cells(TluSite *into, const TluSite *from, Merge merge) {
    TluWalk walk = {0};
    if (!line_up(into, from, &walk.shape)) {
        TluRange a = from->inputs[0].domain, b = from->inputs[1].domain;
        TluCell all = {{a.lo, b.lo}, {a.hi, b.hi}, .output = tlu_site_output(from)};
        for (uint32_t i = 0; i < into->cell_count; i++)
            merge(&into->cells[i], &all);
        return;
    }
    tlu_walk_add(&walk, &into->cell_shape);
    tlu_walk_add(&walk, &from->cell_shape);
    for (tlu_walk_start(&walk); walk.length; tlu_walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++)
            merge(&into->cells[tlu_walk_at(&walk, 0, i)], &from->cells[tlu_walk_at(&walk, 1, i)]);
}

static void merge_outputs(TluCell *into, const TluCell *from) {
    into->output = tlu_range_hull(into->output, from->output);
}

static void merge_domains(TluCell *into, const TluCell *from) {
    for (uint32_t k = 0; k < TLU_MAX_INPUTS; k++)
        into->proved[k] = tlu_range_hull(into->proved[k], tlu_cell_domain(from, k));
}

void tlu_declare_also(TluSite *proved, const TluSite *assumed) {
    merge_cells(proved, assumed, merge_outputs);
}

// Whether each cell of the site covers all that is proved of input k.
static bool covers(const TluSite *site, const TluSite *proved, uint32_t k) {
    bool is_aligned = tlu_shape_equal(&site->cell_shape, &proved->cell_shape);
    for (uint32_t i = 0; i < site->cell_count; i++) {
        TluRange whole =
            is_aligned ? tlu_cell_domain(&proved->cells[i], k) : proved->inputs[k].domain;
        if (site->cells[i].lo[k] > whole.lo || site->cells[i].hi[k] < whole.hi)
            return false;
    }
    return true;
}

// `*room` is how many more points the plan can count.
static void add_outside(TluSite *site, const TluSite *twin, uint64_t *room) {
    for (TluCell *cell = site->cells; cell < site->cells + site->cell_count; cell++)
        for (uint32_t k = 0; k < TLU_MAX_INPUTS; k++)
            cell->proved[k] = tlu_cell_domain(cell, k);
    merge_cells(site, twin, merge_domains);
    site->has_outside = true;
    uint64_t points = tlu_site_outside(site);
    site->has_outside = points <= *room;
    *room -= site->has_outside ? points : 0;
    tlu_site_sum_up(site);
}

static const char *identity_name(const TluPlan *plan, guint i) {
    return g_array_index(plan->identities, TluRemark, i).node;
}

static void forget_proved_identities(TluPlan *plan, const TluPlan *proved) {
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < proved->identities->len; i++)
        g_hash_table_add(names, (char *)identity_name(proved, i));
    TluRemark *remarks = (TluRemark *)plan->identities->data;
    guint kept = 0;
    for (guint i = 0; i < plan->identities->len; i++)
        if (!g_hash_table_contains(names, remarks[i].node))
            remarks[kept++] = remarks[i];
    g_array_set_size(plan->identities, kept);
}

void tlu_find_lost_clamps(const TluPlan *plan, const TluPlan *proved, GHashTable *names) {
    g_autoptr(GHashTable) by_name = tlu_plan_names(proved);
    for (guint i = 0; i < plan->identities->len; i++) {
        const TluSite *twin = g_hash_table_lookup(by_name, identity_name(plan, i));
        if (twin && twin->options.clamps)
            g_hash_table_add(names, g_strdup(twin->name));
    }
}

void tlu_mark_assumed(TluPlan *plan, const TluPlan *proved) {
    forget_proved_identities(plan, proved);
    g_autoptr(GHashTable) by_name = tlu_plan_names(proved);
    uint64_t room = TLU_MAX_POINTS - tlu_plan_points(plan);
    for (guint i = 0; i < plan->sites->len; i++) {
        TluSite *site = tlu_plan_site(plan, i);
        const TluSite *twin = g_hash_table_lookup(by_name, site->name);
        bool is_bounded = twin && twin->program.inputs == site->program.inputs;
        for (uint32_t k = 0; k < site->program.inputs; k++) {
            bool is_matched = is_same_input(site, twin, k);
            site->inputs[k].is_assumed = !is_matched || !covers(site, twin, k);
            site->inputs[k].proved_width = is_matched ? twin->inputs[k].proved_width : 0;
            is_bounded &= is_matched;
        }
        if (is_bounded && tlu_site_is_assumed(site))
            add_outside(site, twin, &room);
    }
}
