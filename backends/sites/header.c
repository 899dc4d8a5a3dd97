// A C99 header: each site's arrays, and one inline function.
#include "backends/arrays.h"
#include "backends/export.h"
#include "backends/text.h"
#include "io/file.h"
#include "prelude.txt.h"

static const char *name_for(const TluSiteExport *self, const char *role) {
    return tlu_identifier(self->request->arena, self->request->identifiers, self->name, role);
}

static const char *put_array(const TluSiteExport *self, const char *role, const TluTensor *tensor) {
    const char *name = name_for(self, role);
    g_string_append_printf(
        self->text, "static const %s_t %s[%s] = ", tlu_type_name(tensor->type), name,
        tlu_numbers_text(self->arena, tensor->shape.dims, tensor->shape.rank, "]["));
    tlu_append_nested(self->text, tensor, "{}");
    g_string_append(self->text, ";\n");
    return name;
}

// Returns the expression for a cell's table. Sites that have one and the same table share it.
static const char *put_tables(const TluSiteExport *self) {
    const TluLoaded *loaded = self->loaded;
    const char **lone = (const char **)self->shared + loaded->site->cells->table;
    if (loaded->count == 1)
        return *lone = *lone ? *lone : put_array(self, "table", loaded->values);
    TluTensor map = tlu_loaded_map(loaded);
    const char *tables = put_array(self, "tables", tlu_loaded_tables(self->arena, loaded));
    return tlu_arena_printf(self->arena, "%s[%s[cell]]", tables, put_array(self, "map", &map));
}

// A site's function sets `rule` to that row of the rules, and returns the result.
typedef struct {
    const TluTensor *rules;
    const char *row, *result;
} Body;

static Body put_table_or_rebase(const TluSiteExport *self) {
    const TluSite *site = self->loaded->site;
    const TluTensor *rules = tlu_cell_rules(self->arena, site);
    const char *result =
        site->rebases ? tlu_arena_printf(self->arena,
                                         "tluforge_clamp(rule, tluforge_%s(x, rule[0], rule[1]))",
                                         TLU_SCHEMES[site->rebases->scheme])
        : site->program.inputs == 1
            ? tlu_arena_printf(self->arena, "%s[tluforge_place(rule, x)]", put_tables(self))
            : tlu_arena_printf(self->arena,
                               "%s[tluforge_place(rule, x) << %d | tluforge_place(rule + 4, y)]",
                               put_tables(self), site->inputs[1].rule.bits);
    return (Body){rules, rules->shape.dims[0] > 1 ? "cell" : "0", result};
}

// The forms are in order of first use, so a map is needed only if some cells share one.
static Body put_forms(const TluSiteExport *self) {
    TluArena *arena = self->arena;
    const TluLoaded *loaded = self->loaded;
    TluFormArrays arrays = tlu_form_arrays(arena, loaded);
    TluTensor map = tlu_loaded_map(loaded);
    const char *heights =
        tlu_arena_printf(arena, "%s, %zu", put_array(self, "heights", arrays.heights),
                         tlu_type_size(arrays.heights->type));
    Body body = {arrays.rules, loaded->count == 1 ? "0" : "cell",
                 tlu_arena_printf(arena, "tluforge_form(rule, x, %s)", heights)};
    if (loaded->count > 1 && loaded->count < map.count)
        body.row = tlu_arena_printf(arena, "%s[cell]",
                                    put_array(self, "map", tlu_narrowest(arena, &map, NULL)));
    if (loaded->site->program.inputs > 1)
        body.result = tlu_arena_printf(
            arena,
            "tluforge_form(rule + %d,\n        %s %c\n        tluforge_form(rule + %d, y, %s),\n        %s)",
            2 * TLU_RULE_WORDS, body.result, loaded->site->form == TLU_SUM ? '+' : '*',
            TLU_RULE_WORDS, heights, heights);
    return body;
}

static bool put_site(const TluSiteExport *self, G_GNUC_UNUSED GError **error) {
    const TluSite *site = self->loaded->site;
    g_string_append_printf(self->text, "\n/* %s */\nenum { %s = %u };\n", self->caption,
                           name_for(self, "cells"), site->cell_count);
    Body body = self->loaded->forms ? put_forms(self) : put_table_or_rebase(self);
    const char *rules = put_array(self, "rules", body.rules);
    bool reads_cell = body.rules->shape.dims[0] > 1 || self->loaded->count > 1;
    g_string_append_printf(self->text,
                           "\nstatic inline int64_t %s(uint32_t cell, int64_t x%s) {\n"
                           "    const int64_t *rule = %s[%s];\n%s    return %s;\n}\n",
                           self->name, site->program.inputs > 1 ? ", int64_t y" : "", rules,
                           body.row, reads_cell ? "" : "    (void)cell;\n", body.result);
    return true;
}

static bool write_header(TluExportRequest *request, GError **error) {
    g_autofree char *stem = g_strdelimit(g_path_get_basename(request->path), ".", '\0');
    const char *prefix = tlu_identifier(request->arena, request->identifiers, "tlu", stem);
    g_autofree char *guard = g_ascii_strup(prefix, -1);
    g_autofree const char **lone_tables = g_new0(const char *, request->plan->tables->len);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(
        text,
        "/* %s\n   Each function takes a cell, which must be one of its site's, and the site's inputs. */\n#ifndef %s_H\n#define %s_H\n\n%s",
        tlu_export_credit(request), guard, guard, PRELUDE_TXT);
    return tlu_export_sites((TluSiteExport){request, .text = text, .shared = lone_tables}, prefix,
                            put_site, error) &&
           tlu_export_text(request, g_string_append(text, "\n#endif\n")->str, error);
}

const TluFormat TLU_HEADER_FORMAT = {"header", write_header, .kind = TLU_OUTPUT_HEADER};
