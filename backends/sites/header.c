// A C99 header: each site's arrays, and one inline function.
#include <inttypes.h>

#include "backends/arrays.h"
#include "backends/sites/sites.h"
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

// A site's function, once its arrays are written.
typedef struct {
    const char *rules, *row; // `rule` is that row of that array
    const char *result;
    bool reads_cell;
} Body;

static Body put_table_or_rebase(Header *self, TluArena *scratch, const char *function,
                                const TluLoaded *loaded) {
    const TluTensor *rules = tlu_cell_rules(scratch, loaded->site);
    const char *result = put_result(self, function, loaded);
    bool has_many = rules->shape.dims[0] > 1;
    return (Body){put_array(self, function, "rules", rules), has_many ? "cell" : "0", result,
                  has_many || loaded->count > 1};
}

// The expression for a cell's form. They are in order of first use, so only shared ones need a map.
static const char *put_form_row(Header *self, TluArena *scratch, const char *function,
                                const TluLoaded *loaded) {
    uint32_t cells = loaded->site->cell_count;
    if (loaded->count == 1 || loaded->count == cells)
        return loaded->count == 1 ? "0" : "cell";
    TluTensor map = {TLU_UINT32, {1, {cells}}, cells, (void *)loaded->rows};
    return tlu_arena_printf(scratch, "%s[cell]",
                            put_array(self, function, "map", tlu_narrowest(scratch, &map, NULL)));
}

static Body put_forms(Header *self, TluArena *scratch, const char *function,
                      const TluLoaded *loaded) {
    TluFormArrays arrays = tlu_form_arrays(scratch, loaded);
    const char *heights =
        tlu_arena_printf(scratch, "%s, %zu", put_array(self, function, "heights", arrays.heights),
                         tlu_type_size(arrays.heights->type));
    const char *row = put_form_row(self, scratch, function, loaded);
    const char *result =
        loaded->site->program.inputs == 1
            ? tlu_arena_printf(scratch, "tluforge_form(rule, x, %s)", heights)
            : tlu_arena_printf(scratch,
                               "tluforge_form(rule + %d,\n        tluforge_form(rule, x, %s) %c\n"
                               "        tluforge_form(rule + %d, y, %s),\n        %s)",
                               2 * TLU_RULE_WORDS, heights,
                               loaded->site->form == TLU_SUM ? '+' : '*', TLU_RULE_WORDS, heights,
                               heights);
    return (Body){put_array(self, function, "rules", arrays.rules), row, result, loaded->count > 1};
}

static bool put_site(Header *self, guint number, const char *function, GError **error) {
    const TluShipment *shipment = self->shipment;
    const TluSite *site = tlu_plan_site(shipment->plan, number);
    g_autoptr(TluArena) scratch = tlu_arena_new();
    const TluLoaded *loaded = tlu_site_load(scratch, shipment->plan, shipment->store, site, error);
    if (!loaded)
        return false;
    g_string_append_printf(self->text, "\n/* %s */\nenum { %s = %u };\n",
                           tlu_shipment_caption(shipment, number),
                           tlu_namer_take(self->namer, function, "cells"), site->cell_count);
    Body body = (loaded->forms ? put_forms : put_table_or_rebase)(self, scratch, function, loaded);
    g_string_append_printf(self->text,
                           "\nstatic inline int64_t %s(uint32_t cell, int64_t x%s) {\n"
                           "    const int64_t *rule = %s[%s];\n%s    return %s;\n}\n",
                           function, site->program.inputs > 1 ? ", int64_t y" : "", body.rules,
                           body.row, body.reads_cell ? "" : "    (void)cell;\n", body.result);
    return tlu_arena_check(scratch, error);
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
