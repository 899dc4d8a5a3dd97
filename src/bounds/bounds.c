#include "src/bounds/bounds.h"

#include "src/graph/walk.h"

TluNetBounds tlu_net_bounds_start(TluArena *arena, const TluNet *net, const TluPlan *plan,
                                  bool believes_ranges) {
    return (TluNetBounds){arena,
                          net,
                          plan,
                          believes_ranges,
                          tlu_arena_array(arena, sizeof(TluBounds)),
                          .fields = tlu_field_store_new(arena)};
}

// An op's working memory can be many times its result, so only the result is kept.
static bool bound_node(const TluNetBounds *self, const TluNetNode *node, TluBounds *bounds,
                       GError **error) {
    const TluNetOpRow *row = tlu_net_op(node->op);
    if (!row->bound) {
        *bounds = tlu_net_bounds_of(self, node->operands[0], 0);
        return true;
    }
    g_autoptr(TluArena) scratch = tlu_arena_new();
    TluBounding at = {
        scratch,      self->plan, node, (TluBounds *)self->bounds->data, self->believes_ranges,
        self->readers};
    if (!row->bound(&at, bounds, error) || !tlu_arena_check(scratch, error))
        return false;
    // Infinities can cancel, and a later minimum or maximum would overlook the NaN.
    if (isnan(tlu_field_fold(tlu_plus, bounds->lo)) || isnan(tlu_field_fold(tlu_plus, bounds->hi)))
        *bounds = tlu_bounds_between(scratch, -INFINITY, INFINITY);
    *bounds = (TluBounds){tlu_field_keep(self->fields, bounds->lo),
                          tlu_field_keep(self->fields, bounds->hi)};
    return true;
}

bool tlu_net_bounds_extend(const TluNetBounds *self, GError **error) {
    while (self->bounds->len < self->net->nodes->len) {
        const TluNetNode *node = tlu_net_node(self->net, self->bounds->len);
        TluBounds bounds = {0};
        if (node->type == TLU_INTEGER && node->op != TLU_NET_CONSTANT &&
            !bound_node(self, node, &bounds, error))
            return false;
        g_array_append_val(self->bounds, bounds);
    }
    return tlu_arena_check(self->arena, error);
}

TluBounds tlu_net_bounds_of(const TluNetBounds *self, const TluNetNode *node, TluAxes axes) {
    return node->op == TLU_NET_CONSTANT
               ? tlu_constant_bounds(self->arena, self->readers, node, axes)
               : g_array_index(self->bounds, TluBounds, node->id);
}

// The first cell whose domain is not the bounds, which it then has, or -1.
static int64_t find_other_domain(const TluSite *site, uint32_t input, TluBounds bounds,
                                 double *found) {
    const TluField *ends[] = {bounds.lo, bounds.hi};
    TluWalk walk = {.shape = site->cell_shape};
    bool fits = true;
    int64_t cell = 0;
    for (int end = 0; end < 2; end++) {
        tlu_walk_add(&walk, &ends[end]->shape);
        fits &= tlu_shape_fits(&ends[end]->shape, &walk.shape);
    }
    for (tlu_walk_start(&walk); walk.length; tlu_walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++, cell++) {
            TluRange domain = tlu_cell_domain(&site->cells[cell], input);
            for (int end = 0; end < 2; end++)
                found[end] = fits ? tlu_field_values(ends[end])[tlu_walk_at(&walk, end, i)]
                                  : tlu_field_fold(end ? fmax : fmin, ends[end]);
            if (found[0] != (double)domain.lo || found[1] != (double)domain.hi)
                return cell;
        }
    return fits ? -1 : 0;
}

void tlu_net_bounds_compare(const TluNetBounds *self, GPtrArray *faults) {
    for (guint i = 0; i < self->net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(self->net, i);
        for (uint32_t k = 0; node->op == TLU_NET_SITE && k < node->operand_count; k++) {
            const TluSite *site = tlu_plan_site(self->plan, (size_t)node->attributes[0]);
            double found[2] = {0};
            int64_t cell =
                find_other_domain(site, k, tlu_net_bounds_of(self, node->operands[k], 0), found);
            if (cell >= 0)
                g_ptr_array_add(
                    faults,
                    g_strdup_printf("site '%s', cell %" G_GINT64_FORMAT ": the net's weights "
                                    "give '%s' the domain %.0f..%.0f, but it was verified on "
                                    "%" G_GINT64_FORMAT "..%" G_GINT64_FORMAT,
                                    site->name, cell, site->inputs[k].tensor, found[0], found[1],
                                    site->cells[cell].lo[k], site->cells[cell].hi[k]));
        }
    }
}
