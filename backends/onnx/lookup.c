#include "backends/onnx/exporter.h"
#include "src/forms/loaded.h"

// Broadcasts `shape` with that of the result.
static const char *supplied(TluExporter *self, const TluSupply *supply, TluShape *shape) {
    const TluValue *at = supply->source;
    const char *x = self->integers[at->id];
    double reach = tlu_source_reach(self->wiring->ranges.sources[at->id]);
    for (uint32_t k = 0; k < supply->move_count; at = supply->moves[k++])
        x = tlu_export_move(self, supply->moves[k],
                            tlu_export_expand(self, x, &at->shape, &supply->moves[k]->layout->from),
                            NULL, reach);
    tlu_shape_broadcast(shape, &at->shape);
    return x;
}

// The place along one axis of the table. An input outside the domain takes the nearest end, and so
// never another cell's table.
static const char *place_of(TluExporter *self, const TluSite *site, uint32_t k, const char *x) {
    enum { OFFSET, FACTOR, LAST, FACTS };
    TluArena *arena = self->maker->arena;
    const TluField *facts[FACTS];
    for (int i = 0; i < FACTS; i++)
        facts[i] = tlu_tensor_new(arena, TLU_FLOAT64,
                                  site->options.clamps ? &site->cell_shape : &TLU_SCALAR_SHAPE);
    for (uint32_t i = 0; tlu_arena_check(arena, NULL) && i < facts[LAST]->count; i++) {
        TluPlacing placing = tlu_site_placing(site, i, k);
        tlu_field_values(facts[OFFSET])[i] = (double)(placing.bias - placing.lo);
        tlu_field_values(facts[FACTOR])[i] = ldexp(1, -(int)placing.shift);
        tlu_field_values(facts[LAST])[i] = (double)tlu_place_of(placing, placing.hi);
    }
    x = tlu_export_with(self, "Add", x, tlu_tensor_compact(arena, facts[OFFSET]), 0);
    x = tlu_export_with(self, "Mul", x, tlu_tensor_compact(arena, facts[FACTOR]), 1);
    x = tlu_export_with(self, "Min", tlu_export_by(self, "Max", x, 0),
                        tlu_tensor_compact(arena, facts[LAST]), NAN);
    return tlu_make_cast(self->maker, x, TLU_INT64);
}

// Also moves `*entry` to where each cell's table starts.
static const char *site_tables(TluExporter *self, const TluSite *site, const char **entry) {
    TluArena *arena = self->maker->arena;
    const char **lone = tlu_site_tables(site) == 1 ? &self->lone_tables[site->cells->table] : NULL;
    if (lone && *lone)
        return *lone;
    const TluLoaded *loaded =
        self->error ? NULL : tlu_site_load(arena, self->plan, self->store, site, &self->error);
    if (!loaded)
        return "";
    if (lone)
        return *lone = tlu_make_tensor(self->maker, loaded->values);
    TluTensor *starts = tlu_tensor_new(arena, TLU_INT64, &site->cell_shape);
    for (int64_t i = 0; i < starts->count; i++)
        ((int64_t *)starts->data)[i] = (int64_t)loaded->rows[i] * loaded->entries;
    *entry = TLU_MAKE(self->maker, "Add", *entry,
                      tlu_make_tensor(self->maker, tlu_tensor_compact(arena, starts)));
    return tlu_make_tensor(self->maker, loaded->values);
}

static const char *input_of(TluExporter *self, const TluLeg *leg, uint32_t k, TluShape *shape) {
    const char *x = supplied(self, &leg->supplies[k], shape);
    if (self->probes) {
        TluArena *arena = self->maker->arena;
        const char *name = tlu_arena_printf(arena, "tluforge/site%u/input%u", leg->site, k);
        tlu_make_alias(self->maker, TLU_MAKE(self->maker, "Identity", x), name);
        g_ptr_array_add(self->probes,
                        tlu_make_info(arena, name, TLU_FLOAT64,
                                      tlu_plan_site(self->plan, leg->site)->inputs[k].shape.rank));
    }
    return x;
}

// A site that is switched off leaves a gap, which the model's own nodes fill.
static const char *switched(TluExporter *self, uint32_t site, const char *result) {
    const char *is_on = TLU_MAKE(self->maker, "Gather", TLU_SWITCHES,
                                 tlu_make_number(self->maker, TLU_INT64, site));
    return TLU_MAKE(self->maker, "Where", is_on, result,
                    tlu_make_number(self->maker, TLU_FLOAT64, -INFINITY));
}

static const char *apply_forms(TluExporter *self, const TluLeg *leg, TluShape *shape) {
    const TluSite *site = tlu_plan_site(self->plan, leg->site);
    const char *inputs[TLU_MAX_INPUTS] = {0};
    for (uint32_t k = 0; k < site->program.inputs; k++)
        inputs[k] = input_of(self, leg, k, shape);
    return tlu_export_forms(self, site, inputs);
}

static const char *look_up(TluExporter *self, const TluLeg *leg, TluShape *shape) {
    const TluSite *site = tlu_plan_site(self->plan, leg->site);
    const char *entry = NULL;
    if (tlu_site_has_forms(site))
        return apply_forms(self, leg, shape);
    if (site->rebases)
        return tlu_export_rebase(self, site, input_of(self, leg, 0, shape));
    for (uint32_t k = 0; k < site->program.inputs; k++) {
        TluIndexRule rule = site->inputs[k].rule;
        const char *x = input_of(self, leg, k, shape);
        const char *place = place_of(self, site, k, x);
        if (entry)
            entry = TLU_MAKE(self->maker, "Mul", entry,
                             tlu_make_number(self->maker, TLU_INT64, ldexp(1, rule.bits)));
        entry = entry ? TLU_MAKE(self->maker, "Add", entry, place) : place;
    }
    const char *tables = site_tables(self, site, &entry);
    Onnx__NodeProto *gather = TLU_MAKE_NODE(self->maker, "Gather", tables, entry);
    gather->name = (char *)tlu_make_name(
        self->maker, tlu_arena_printf(self->maker->arena, "%s/lookup", site->name));
    return tlu_make_cast(self->maker, gather->output[0], TLU_FLOAT64);
}

// Elements that have no table are minus infinity for now.
static const char *export_leg(TluExporter *self, const TluLeg *leg, const char *const *children,
                              double reach) {
    TluShape shape = leg->kind >= TLU_LEG_LAYOUT ? leg->through->shape : TLU_SCALAR_SHAPE;
    const char *x;
    switch (leg->kind) {
    case TLU_LEG_LOST:
        return tlu_export_fill(self, leg->value, tlu_field_scalar(self->maker->arena, -INFINITY));
    case TLU_LEG_CONSTANT: return tlu_export_fill(self, leg->value, leg->constant);
    case TLU_LEG_SITE:
        x = look_up(self, leg, &shape);
        x = self->probes ? switched(self, leg->site, x) : x;
        break;
    case TLU_LEG_IDENTITY: x = supplied(self, &leg->supplies[0], &shape); break;
    case TLU_LEG_LAYOUT:
        x = tlu_export_move(self, leg->through, *children, leg->constant, reach);
        break;
    default: x = tlu_export_concat(self, leg->through->producer, children);
    }
    return tlu_export_expand(self, x, &shape, &leg->value->shape);
}

const char *tlu_export_route(TluExporter *self, const TluValue *value) {
    TluMaker *maker = self->maker;
    const TluRoute *route = &self->wiring->routes[value->id];
    g_autofree const char **results = g_new0(const char *, route->leg_count);
    bool has_gaps = false;
    for (uint32_t i = route->leg_count; i-- > 0;) {
        const TluLeg *leg = &route->legs[i];
        results[i] = export_leg(self, leg, &results[leg->first_child],
                                tlu_source_reach(self->wiring->ranges.sources[value->id]));
        has_gaps |= leg->kind == TLU_LEG_LOST || (self->probes && leg->kind == TLU_LEG_SITE);
    }
    if (!has_gaps)
        return results[0];
    const char *own =
        tlu_make_name(maker, tlu_arena_printf(maker->arena, "%s/untabled", maker->prefix));
    tlu_export_node(self, value->producer, own);
    return TLU_MAKE(maker, "Where", tlu_export_by(self, "Less", results[0], -0x1p60),
                    tlu_make_cast(maker, own, TLU_FLOAT64), results[0]);
}
