#include "backends/export.h"

#include <inttypes.h>
#include <string.h>

#include "backends/arrays.h"
#include "backends/text.h"
#include "io/options.h"
#include "src/tables/circuit.h"
#include "verify/verdict.h"

extern const TluFormat TLU_ONNX_FORMAT, TLU_EZKL_FORMAT, TLU_CONCRETE_FORMAT, TLU_MLIR_FORMAT,
    TLU_HEADER_FORMAT, TLU_MEM_FORMAT, TLU_THRESHOLDS_FORMAT;

static const TluFormat *const FORMATS[] = {
    &TLU_ONNX_FORMAT,   &TLU_EZKL_FORMAT, &TLU_CONCRETE_FORMAT,   &TLU_MLIR_FORMAT,
    &TLU_HEADER_FORMAT, &TLU_MEM_FORMAT,  &TLU_THRESHOLDS_FORMAT,
};

// Text takes several bytes for an entry, and a compiler takes far more to read it.
enum { MAX_WRITTEN_ENTRIES = 1 << 27 };

const TluFormat *tlu_format_find(const char *name, GError **error) {
    const char *names[G_N_ELEMENTS(FORMATS) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++)
        names[i] = FORMATS[i]->name;
    int choice = tlu_parse_choice("to", name, names, error);
    return choice < 0 ? NULL : FORMATS[choice];
}

bool tlu_export_check_verdict(const TluPlan *plan, const TluResults *results, GError **error) {
    g_autoptr(GPtrArray) failures = tlu_failures(plan, results);
    return !failures->len ||
           tlu_bad_input(
               error,
               "the artifact's verdict is fail: %s. To export it anyway, give --allow-failed",
               (char *)failures->pdata[0]);
}

bool tlu_export_check_size(const TluExportRequest *request, GError **error) {
    uint64_t entries = 0;
    for (guint i = request->first; i < request->end; i++) {
        const TluSite *site = tlu_plan_site(request->plan, i);
        entries += (uint64_t)tlu_site_tables(site) * tlu_site_entries(site);
        if (tlu_site_has_forms(site) &&
            !tlu_forms_count(request->plan, request->store, site, &entries, error))
            return false;
    }
    return entries <= MAX_WRITTEN_ENTRIES ||
           tlu_bad_input(
               error,
               "the sites have %" PRIu64
               " entries and thresholds, and at most %d are written as text; export one --site at a time, or compile with --clamp and fewer --keep-bits",
               entries, MAX_WRITTEN_ENTRIES);
}

bool tlu_export_sites(TluSiteExport site, const char *prefix,
                      bool (*print)(const TluSiteExport *site, GError **error), GError **error) {
    TluExportRequest *request = site.request;
    const char **names = tlu_new(request->arena, const char *, request->end);
    for (guint i = request->first; i < request->end; i++) // the sites have the first pick
        names[i] = tlu_identifier(request->arena, request->identifiers, prefix,
                                  tlu_plan_site(request->plan, i)->name);
    bool is_sound = tlu_export_check_size(request, error);
    for (guint i = request->first; is_sound && i < request->end; i++) {
        g_autoptr(TluArena) arena = site.arena = tlu_arena_new();
        site.name = names[i];
        site.caption = tlu_export_caption(request, i);
        site.loaded = tlu_site_load(arena, request->plan, request->store,
                                    tlu_plan_site(request->plan, i), error);
        is_sound = site.loaded && print(&site, error) && tlu_arena_check(arena, error);
    }
    return is_sound;
}

bool tlu_export_text(const TluExportRequest *request, const char *text, GError **error) {
    return tlu_batch_add(request->batch, request->path, text, strlen(text), error);
}

void tlu_export_warn(TluExportRequest *request, const GArray *remarks, const char *noun,
                     const char *what) {
    for (guint i = 0; i < remarks->len; i++) {
        const TluRemark *it = &g_array_index(remarks, TluRemark, i);
        g_ptr_array_add(request->warnings,
                        (char *)tlu_arena_printf(request->arena, "%s '%s' %s: %s", noun, it->node,
                                                 what, it->reason));
    }
}

void tlu_export_note(TluExportRequest *request, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(request->notes,
                    tlu_arena_take(request->arena, g_strdup_vprintf(format, arguments)));
    va_end(arguments);
}

const char *tlu_export_caption(const TluExportRequest *request, guint number) {
    TluArena *arena = request->arena;
    const TluSite *site = tlu_plan_site(request->plan, number);
    g_autoptr(GString) line = g_string_new(tlu_quoted(arena, site->name));
    for (const TluSiteInput *it = site->inputs; it < site->inputs + site->program.inputs; it++)
        g_string_append_printf(line, "%s %s, %s in %" PRId64 "..%" PRId64,
                               it == site->inputs ? " of" : ", and", tlu_quoted(arena, it->tensor),
                               tlu_input_basis(it), it->domain.lo, it->domain.hi);
    return tlu_arena_printf(arena, "%s. Cells: %s. Largest error: %" PRIu64 ".", line->str,
                            tlu_shape_text(&site->cell_shape).text,
                            tlu_site_error(site, tlu_results_tally(request->results, number)));
}

const char *tlu_export_credit(const TluExportRequest *request) {
    return tlu_arena_printf(request->arena,
                            "Written by tluforge from the artifact %.16s, whose verdict is %s.",
                            tlu_hash_text(&request->results->digest).text,
                            tlu_verdict(request->plan, request->results));
}

bool tlu_export_rounds(const TluExportRequest *request) {
    for (guint i = request->first; i < request->end; i++)
        if (tlu_circuit_rounds(tlu_plan_site(request->plan, i)))
            return true;
    return false;
}
