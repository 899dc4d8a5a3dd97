#include "backends/onnx/exporter.h"
#include "src/forms/loaded.h"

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
        tlu_site_load(arena, self->plan, self->store, site, tlu_export_error(self));
    if (!loaded)
        return "";
    if (lone)
        return *lone = tlu_make_tensor(self->maker, loaded->values);
    TluTensor *starts = tlu_tensor_new(arena, TLU_INT64, &site->cell_shape);
    for (int64_t i = 0; i < starts->count; i++)
        ((int64_t *)starts->data)[i] = (int64_t)loaded->rows[i] * loaded->entries;
    *entry = TLU_MAKE(self->maker, "Add", *entry,
                      tlu_export_constant(self, tlu_tensor_compact(arena, starts)));
    return tlu_make_tensor(self->maker, loaded->values);
}

static const char *look_up(TluExporter *self, const TluSite *site, const char *const *inputs) {
    const char *entry = place_of(self, site, 0, inputs[0]);
    if (site->program.inputs > 1) {
        entry =
            TLU_MAKE(self->maker, "Mul", entry,
                     tlu_make_number(self->maker, TLU_INT64, ldexp(1, site->inputs[1].rule.bits)));
        entry = TLU_MAKE(self->maker, "Add", entry, place_of(self, site, 1, inputs[1]));
    }
    const char *tables = site_tables(self, site, &entry);
    Onnx__NodeProto *gather = TLU_MAKE_NODE(self->maker, "Gather", tables, entry);
    gather->name = (char *)tlu_make_name(
        self->maker, tlu_arena_printf(self->maker->arena, "%s/lookup", site->name));
    return tlu_make_cast(self->maker, gather->output[0], TLU_FLOAT64);
}

// The site's own function, with no table.
static const char *compute(TluExporter *self, const TluSite *site, const char *const *inputs) {
    TluArena *arena = self->maker->arena;
    const char **params = tlu_new(arena, const char *, site->program.params);
    for (uint32_t k = 0; k < site->program.params; k++) {
        TluField *field = tlu_tensor_new(arena, TLU_FLOAT64, &site->cell_shape);
        for (uint32_t cell = 0; cell < field->count; cell++)
            tlu_field_values(field)[cell] = tlu_site_params(site, cell)[k];
        params[k] = tlu_export_constant(self, tlu_tensor_compact(arena, field));
    }
    return tlu_export_program(self, &site->program, inputs, params);
}

// Makes the site's inputs outputs of the model, and lets a switch put its function in its place.
static const char *probe(TluExporter *self, const TluSite *site, const char *const *inputs,
                         const char *result) {
    TluMaker *maker = self->maker;
    int64_t number = self->node->attributes[0];
    for (uint32_t k = 0; k < site->program.inputs; k++) {
        const char *name = tlu_arena_printf(maker->arena, TLU_PROBE, number, k);
        tlu_make_alias(maker, TLU_MAKE(maker, "Identity", tlu_export_name(self, k)), name);
        g_ptr_array_add(self->probes,
                        tlu_make_info(maker->arena, name, TLU_FLOAT64, site->inputs[k].shape.rank));
    }
    const char *is_on =
        TLU_MAKE(maker, "Gather", TLU_SWITCHES, tlu_make_number(maker, TLU_INT64, (double)number));
    return TLU_MAKE(maker, "Where", is_on, result, compute(self, site, inputs));
}

const char *tlu_export_site(TluExporter *self) {
    const TluSite *site = tlu_plan_site(self->plan, (size_t)self->node->attributes[0]);
    const char *inputs[TLU_MAX_INPUTS] = {0};
    TluShape shape = TLU_SCALAR_SHAPE;
    for (uint32_t k = 0; k < site->program.inputs; k++) {
        inputs[k] = tlu_export_operand(self, k);
        tlu_shape_broadcast(&shape, &self->node->operands[k]->shape);
    }
    const char *x = tlu_site_has_forms(site) ? tlu_export_forms(self, site, inputs)
                    : site->rebases          ? tlu_export_rebase(self, site, inputs[0])
                                             : look_up(self, site, inputs);
    return tlu_export_expand(self, self->probes ? probe(self, site, inputs, x) : x, &shape);
}
