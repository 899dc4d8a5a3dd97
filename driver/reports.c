// The commands that read results and judge nothing anew: `diff` and `report`.
#include "driver/driver.h"
#include "driver/findings.h"
#include "io/diff.h"
#include "io/report/page.h"
#include "io/sweep/folder.h"
#include "io/sweep/summary.h"
#include "io/witness/folder.h"
#include "verify/verdict.h"

bool tlu_command_diff(TluDriver *driver, GError **error) {
    const TluOptions *options = driver->options;
    if (!options->other)
        return tlu_bad_input(error,
                             "name two artifacts, the earlier first: tluforge diff A.h5 B.h5");
    TluArtifact *before = tlu_driver_read_artifact(driver, options->input, error);
    TluArtifact *after = before ? tlu_driver_read_artifact(driver, options->other, error) : NULL;
    const json_t *found = after ? tlu_driver_give(driver, tlu_diff(before, after, error)) : NULL;
    if (!found)
        return false;
    const json_t *sites = json_object_get(found, "sites");
    const char *reason = json_string_value(tlu_json_item(found, "reasons", 0));
    g_autofree char *change = g_ascii_strup(tlu_json_word(found, "change"), -1);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(sites); i++)
        count += !tlu_json_says(json_array_get(sites, i), "change", "same");
    tlu_driver_say(driver, TLU_CLOSING, "%s: %zu of %s differ%s%s", change, count,
                   tlu_count_of(json_array_size(sites), "site").text, reason ? "; " : "",
                   reason ? reason : "");
    driver->fails = !tlu_json_says(found, "change", "same");
    return true;
}

static bool add_witnesses(const TluOptions *options, json_t *document, GError **error) {
    g_autoptr(json_t) found = tlu_witness_summary_read(options->witnesses, error);
    if (found && !tlu_json_says(found, "digest", tlu_json_word(document, "digest")))
        return tlu_bad_input(error, "%s is from a search of another artifact than %s",
                             options->witnesses, options->input);
    return found && json_object_set(document, "search", found) == 0;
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
    json_object_set_new(document, "findings",
                        tlu_json_texts((const char **)findings->pdata, findings->len));
    g_autoptr(json_t) data = json_pack("{so}", "document", document);
    if (options->witnesses && !add_witnesses(options, document, error))
        return false;
    g_autofree char *title = g_path_get_basename(options->input),
                    *headline = tlu_closing_words(plan, results);
    *headline = g_ascii_toupper(*headline);
    return tlu_page_write(&(TluPage){title, tlu_verdict(plan, results), headline, data},
                          options->output, NULL, error);
}

static bool report_sweep(const TluOptions *options, GError **error) {
    if (options->witnesses)
        return tlu_bad_input(error, "--witnesses goes with one artifact, and %s is a folder",
                             options->input);

    g_autoptr(json_t) summary = tlu_summary_read(options->input, error);
    return summary && tlu_sweep_report(options->input, summary, options->output, NULL, error);
}

bool tlu_command_report(TluDriver *driver, GError **error) {
    const TluOptions *options = driver->options;
    if (!tlu_driver_check_output(driver, options->output, TLU_OUTPUT_PAGE, error) ||
        !(g_file_test(options->input, G_FILE_TEST_IS_DIR) ? report_sweep : report_artifact)(options,
                                                                                            error))
        return false;
    tlu_driver_say(driver, TLU_NOTE, "wrote %s", options->output);
    return true;
}
