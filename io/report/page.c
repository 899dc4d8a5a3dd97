#include "io/report/page.h"

#include "io/file.h"
#include "report.css.h" // the build makes these two from the files in this folder
#include "report.js.h"
#include "verify/plot.h"

// The more sites there are, the fewer samples each plot has, so that a page stays a few megabytes.
enum { ALL_SAMPLES = 200000, FEWEST_SAMPLES = 24 };

static json_t *values_of(const double *values, uint64_t count) {
    json_t *list = json_array();
    for (uint64_t i = 0; i < count; i++)
        json_array_append_new(list,
                              isnan(values[i]) ? json_null() : json_integer((json_int_t)values[i]));
    return list;
}

static json_t *plot_of(const TluPlot *plot) {
    static const char *const KEYS[TLU_VIEWS] = {"domain", "changes", "worst"};
    json_t *object = json_pack("{sI sI}", "cell", (json_int_t)plot->cell, "held",
                               (json_int_t)plot->views->line.fixed);
    for (int k = 0; k < TLU_VIEWS; k++) {
        const TluView *view = &plot->views[k];
        if (view->line.count)
            tlu_json_add(object, "{s{sI sI so so}}", KEYS[k], "start",
                         (json_int_t)view->line.start,                            //
                         "step", (json_int_t)view->line.stride,                   //
                         "expected", values_of(view->expected, view->line.count), //
                         "got", values_of(view->got, view->line.count));
    }
    return object;
}

json_t *tlu_report_document(const TluPlan *plan, const TluResults *results, TluTableStore *tables,
                            GError **error) {
    g_autoptr(json_t) document = tlu_json_plan(plan, results);
    g_autoptr(TluPacker) packer = tlu_packer_new();
    g_autofree TluPlot *plot = g_new(TluPlot, 1);
    for (guint i = 0; i < plan->sites->len; i++) {
        const TluSite *site = tlu_plan_site(plan, i);
        const TluTally *tally = tlu_results_tally(results, i);
        TluTable table;
        TluForm form;
        g_autoptr(TluArena) arena = tlu_arena_new();
        if (tlu_plot_cell(tally) >= site->cell_count)
            return tlu_error_set(error, TLU_BAD_INPUT,
                                 "the results of '%s' name a cell that it lacks", site->name);
        if (tlu_site_is_lookup(site) &&
            !tlu_store_read(plan, tables, site->cells[tlu_plot_cell(tally)].table, packer, &table,
                            error))
            return NULL;
        if (tlu_site_has_forms(site) &&
            !tlu_store_read_form(arena, plan, tables, site, tlu_plot_cell(tally), &form, error))
            return NULL;
        tlu_plot(plot, site, tally, &table, &form,
                 CLAMP(ALL_SAMPLES / plan->sites->len, FEWEST_SAMPLES, TLU_MAX_SAMPLES / 2));
        json_object_set_new(tlu_json_item(document, "sites", i), "plot", plot_of(plot));
    }
    return g_steal_pointer(&document);
}

// XML has no way to write most control characters.
char *tlu_markup_text(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    for (char *at = valid; *at; at++)
        if (g_ascii_iscntrl(*at) && *at != '\n')
            *at = '?';
    return g_markup_escape_text(valid, -1);
}

bool tlu_page_write(const TluPage *page, const char *path, const char *tag, GError **error) {
    g_autofree char *title = tlu_markup_text(page->title),
                    *verdict = tlu_markup_text(page->verdict);
    g_autofree char *headline = tlu_markup_text(page->headline);
    // Every '<' is escaped, so that nothing in the data can end its script element.
    g_autofree char *json = tlu_json_dump(page->data, JSON_COMPACT);
    g_auto(GStrv) pieces = g_strsplit(json, "<", -1);
    g_autofree char *data = g_strjoinv("\\u003c", pieces);
    g_autofree char *html = g_strdup_printf(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<title>%s: %s</title>\n<style>\n%s</style>\n"
        "<header class=\"%s\"><h1><b>%s</b> %s</h1>\n<p>%s</p></header>\n"
        "<main></main>\n<noscript>The tables and plots need JavaScript.</noscript>\n"
        "<script id=\"data\" type=\"application/json\">%s</script>\n"
        "<script>\n%s</script>\n</html>\n",
        verdict, title, REPORT_CSS, verdict, verdict, title, headline, data, REPORT_JS);
    return tlu_file_replace(path, html, tag, error);
}
