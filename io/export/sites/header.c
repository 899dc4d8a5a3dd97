// A C99 header: each site's arrays, and one inline function.
#include <inttypes.h>

#include "io/export/sites/sites.h"
#include "io/file.h"
#include "prelude.txt.h"

typedef struct {
    const TluShipment *shipment;
    TluArena *arena;
    TluNamer *namer;
    GString *text;
    const char **lone_tables; // for each table that is some site's only one, once written
} Header;

static const char *put_array(Header *self, const char *function, const char *role,
                             const TluTensor *tensor) {
    const char *name = tlu_namer_take(self->namer, function, role);
    g_string_append_printf(
        self->text, "static const %s_t %s[%s] = ", tlu_type_name(tensor->type), name,
        tlu_numbers_text(self->arena, tensor->shape.dims, tensor->shape.rank, "]["));
    tlu_append_nested(self->text, tensor, "{}");
    g_string_append(self->text, ";\n");
    return name;
}

// The expression for a cell's table.
static const char *put_tables(Header *self, const char *function, const TluLoaded *loaded) {
    if (loaded->count == 1) {
        const char **lone = &self->lone_tables[loaded->site->cells->table];
        return *lone = *lone ? *lone : put_array(self, function, "table", loaded->values);
    }
    uint32_t cells = loaded->site->cell_count;
    TluTensor map = {TLU_UINT32, {1, {cells}}, cells, (void *)loaded->rows};
    const char *tables =
        put_array(self, function, "tables",
                  tlu_tensor_view(self->arena, loaded->values,
                                  &(TluShape){2, {loaded->count, loaded->entries}}));
    return tlu_arena_printf(self->arena, "%s[%s[cell]]", tables,
                            put_array(self, function, "map", &map));
}

static const char *put_result(Header *self, const char *function, const TluLoaded *loaded) {
    const TluSite *site = loaded->site;
    if (site->rebases)
        return tlu_arena_printf(self->arena,
                                "tluforge_clamp(rule, tluforge_%s(x, rule[0], rule[1]))",
                                TLU_SCHEMES[site->rebases->scheme]);
    const char *table = put_tables(self, function, loaded);
    if (site->program.inputs == 1)
        return tlu_arena_printf(self->arena, "%s[tluforge_place(rule, x)]", table);
    return tlu_arena_printf(self->arena,
                            "%s[tluforge_place(rule, x) << %d | tluforge_place(rule + 4, y)]",
                            table, site->inputs[1].rule.bits);
}

static bool put_site(Header *self, guint number, const char *function, GError **error) {
    const TluShipment *shipment = self->shipment;
    const TluSite *site = tlu_plan_site(shipment->plan, number);
    g_autoptr(TluArena) scratch = tlu_arena_new();
    const TluLoaded *loaded = tlu_site_load(scratch, shipment->plan, shipment->shelf, site, error);
    if (!loaded)
        return false;
    const TluTensor *rules = tlu_cell_rules(scratch, site);
    g_string_append_printf(self->text, "\n/* %s */\nenum { %s = %u };\n",
                           tlu_shipment_caption(shipment, number),
                           tlu_namer_take(self->namer, function, "cells"), site->cell_count);
    const char *result = put_result(self, function, loaded),
               *array = put_array(self, function, "rules", rules);
    g_string_append_printf(self->text,
                           "\nstatic inline int64_t %s(uint32_t cell, int64_t x%s) {\n"
                           "    const int64_t *rule = %s[%s];\n%s    return %s;\n}\n",
                           function, site->program.inputs > 1 ? ", int64_t y" : "", array,
                           rules->shape.dims[0] > 1 ? "cell" : "0",
                           rules->shape.dims[0] > 1 || loaded->count > 1 ? "" : "    (void)cell;\n",
                           result);
    return true;
}

bool tlu_export_header(const TluShipment *shipment, GError **error) {
    TluArena *arena = shipment->arena;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *stem = g_strdelimit(g_path_get_basename(shipment->path), ".", '\0');
    Header self = {shipment, arena, tlu_namer_new(arena), text,
                   tlu_new(arena, const char *, shipment->plan->tables->len)};
    const char *prefix = tlu_namer_take(self.namer, "tlu", stem),
               **functions = tlu_new(arena, const char *, shipment->end);
    if (!tlu_shipment_check_size(shipment, error))
        return false;
    // The functions have the first pick of names.
    for (guint i = shipment->first; i < shipment->end; i++)
        functions[i] = tlu_namer_take(self.namer, prefix, tlu_plan_site(shipment->plan, i)->name);
    g_autofree char *guard = g_ascii_strup(prefix, -1);
    g_string_printf(
        text,
        "/* %s\n   Each function takes a cell, which must be one of its site's, and the site's inputs. */\n#ifndef %s_H\n#define %s_H\n\n%s",
        tlu_shipment_credit(shipment), guard, guard, PRELUDE_TXT);
    for (guint i = shipment->first; i < shipment->end; i++)
        if (!put_site(&self, i, functions[i], error))
            return false;
    return tlu_file_replace(shipment->path, g_string_append(text, "\n#endif\n")->str, NULL, error);
}
