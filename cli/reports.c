// The commands that read results and judge nothing anew: `diff` and `report`.
#include "cli/commands.h"
#include "cli/summary.h"
#include "cli/text.h"
#include "io/diff.h"
#include "io/output.h"
#include "io/report/page.h"
#include "io/sweep/folder.h"
#include "io/sweep/summary.h"
#include "verify/verdict.h"

static char *joined(const json_t *reasons) {
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(reasons); i++)
        g_string_append_printf(text, "%s%s", i ? "; " : "",
                               json_string_value(json_array_get(reasons, i)));
    return g_string_free(text, false);
}

// Returns how many sites are not the same.
static size_t print_changes(const json_t *sites, bool is_shown) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluGrid *grid = tlu_grid_new(arena, "lll");
    size_t count = 0;
    json_t *site;
    for (size_t i = 0; (site = json_array_get(sites, i)); i++) {
        g_autofree char *reasons = joined(json_object_get(site, "reasons"));
        count += !tlu_json_says(site, "change", "same");
        tlu_grid_add(grid, "%s", tlu_json_word(site, "name"));
        tlu_grid_add(grid, "%s", tlu_json_word(site, "change"));
        tlu_grid_add(grid, "%s", reasons);
    }
    if (is_shown) {
        tlu_grid_print(grid, stdout);
        putchar('\n');
    }
    return count;
}

static TluArtifact *open_for_diff(const char *path, GError **error) {
    TluArtifact *artifact = tlu_artifact_open(path, error);
    if (artifact && !tlu_artifact_is_intact(artifact))
        tlu_print(stderr, "tluforge: warning: %s was changed after it was written", path);
    return artifact;
}

bool tlu_command_diff(TluRun *run, GError **error) {
    const TluOptions *options = run->options;
    if (!options->other)
        return tlu_bad_input(error,
                             "name two artifacts, the earlier first: tluforge diff A.h5 B.h5");
    g_autoptr(TluArtifact) before = open_for_diff(options->input, error);
    g_autoptr(TluArtifact) after = before ? open_for_diff(options->other, error) : NULL;
    g_autoptr(json_t) found = after ? tlu_diff(before, after, error) : NULL;
    if (!found)
        return false;
    const json_t *sites = json_object_get(found, "sites");
    const char *reason = json_string_value(json_array_get(json_object_get(found, "reasons"), 0));
    g_autofree char *change = g_ascii_strup(tlu_json_word(found, "change"), -1);
    size_t count = print_changes(sites, !options->wants_json);
    if (options->wants_json)
        tlu_print_json(json_incref(found));
    tlu_print(options->wants_json ? stderr : stdout, "%s: %zu of %s differ%s%s", change, count,
              tlu_count_of(json_array_size(sites), "site").text, reason ? "; " : "",
              reason ? reason : "");
    run->fails = !tlu_json_says(found, "change", "same");
    return true;
}

static bool report_artifact(const TluOptions *options, GError **error) {
    g_autoptr(TluArtifact) artifact = tlu_artifact_open_intact(options->input, error);
    const TluPlan *plan = artifact ? tlu_artifact_plan(artifact) : NULL;
    if (!plan || !tlu_store_check(plan, tlu_artifact_store(artifact), error))
        return false;
    const TluResults *results = tlu_artifact_results(artifact);
    json_t *document = tlu_report_document(plan, results, tlu_artifact_store(artifact), error);
    if (!document)
        return tlu_artifact_blame(options->input, error);
    g_autoptr(GPtrArray) findings = tlu_findings(plan, results);
    json_t *sentences = json_array();
    for (guint i = 0; i < findings->len; i++)
        json_array_append_new(sentences, json_string(findings->pdata[i]));
    json_object_set_new(document, "findings", sentences);
    g_autoptr(json_t) data = json_pack("{so}", "document", document);
    g_autofree char *title = g_path_get_basename(options->input),
                    *headline = tlu_closing_words(plan, results);
    *headline = g_ascii_toupper(*headline);
    return tlu_page_write(&(TluPage){title, tlu_verdict(plan, results), headline, data},
                          options->output, NULL, error);
}

static bool report_sweep(const TluOptions *options, GError **error) {
    g_autoptr(json_t) summary = tlu_summary_read(options->input, error);
    return summary && tlu_sweep_report(options->input, summary, options->output, NULL, error);
}

bool tlu_command_report(TluRun *run, GError **error) {
    const TluOptions *options = run->options;
    if (!options->output)
        return tlu_bad_input(
            error, "say where to write the page: tluforge report OUT.h5|DIR -o REPORT.html");
    if (!tlu_output_spares(options->output, options->input, error) ||
        !tlu_output_check(options->output, TLU_OUTPUT_PAGE, error) ||
        !(g_file_test(options->input, G_FILE_TEST_IS_DIR) ? report_sweep : report_artifact)(options,
                                                                                            error))
        return false;
    tlu_print(stderr, "wrote %s", options->output);
    return true;
}
