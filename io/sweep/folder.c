#include "io/sweep/folder.h"

#include "io/file.h"
#include "io/hdf5/artifact.h"
#include "io/output.h"
#include "io/report/page.h"
#include "verify/verdict.h"

enum { MAX_PAGE_BYTES = 16 << 20 };

char *tlu_sweep_artifact(const char *folder, const char *id) {
    return g_strconcat(folder, "/", id, ".h5", NULL);
}

char *tlu_sweep_record_path(const char *folder, const char *id) {
    return g_strconcat(folder, "/runs/", id, ".json", NULL);
}

json_t *tlu_sweep_record(const char *folder, const char *id) {
    g_autofree char *path = tlu_sweep_record_path(folder, id);
    return strchr(id, '/') ? NULL : json_load_file(path, 0, NULL);
}

bool tlu_sweep_record_write(const char *folder, const char *id, const json_t *record,
                            GError **error) {
    g_autofree char *path = tlu_sweep_record_path(folder, id);
    g_autofree char *text = tlu_json_dump(record, JSON_COMPACT);
    return tlu_file_replace(path, text, id, error);
}

bool tlu_sweep_note_artifact(const char *folder, const char *id, json_t *record, GError **error) {
    g_autofree char *path = tlu_sweep_artifact(folder, id);
    TluHash hash;
    if (!tlu_file_hash(path, &hash, error))
        return false;
    json_object_set_new(record, "artifact_sha256", json_string(tlu_hash_text(&hash).text));
    return true;
}

// Version 0.1 recorded no hash of the file, so its artifacts are recognised by their digest.
static bool has_digest(const char *path, const json_t *record) {
    g_autoptr(TluArtifact) artifact = tlu_artifact_open_intact(path, NULL);
    const TluResults *results = artifact ? tlu_artifact_results(artifact) : NULL;
    return results && tlu_json_says(record, "digest", tlu_hash_text(&results->digest).text) &&
           (tlu_json_says(record, "verdict", "fail") ||
            g_str_equal(tlu_verdict(tlu_artifact_plan(artifact), results), "pass"));
}

bool tlu_sweep_has_artifact(const char *folder, const char *id, const json_t *record) {
    g_autofree char *path = tlu_sweep_artifact(folder, id);
    TluHash hash;
    if (!json_object_get(record, "artifact_sha256"))
        return has_digest(path, record);
    return tlu_file_hash(path, &hash, NULL) &&
           tlu_json_says(record, "artifact_sha256", tlu_hash_text(&hash).text);
}

static bool check_summary(const char *folder, const char *name, TluOutputKind kind,
                          GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return !g_file_test(path, G_FILE_TEST_EXISTS) || tlu_output_check(path, kind, error);
}

bool tlu_sweep_check_folder(const char *folder, GError **error) {
    return check_summary(folder, "summary.json", TLU_OUTPUT_SWEEP_SUMMARY, error) &&
           check_summary(folder, "junit.xml", TLU_OUTPUT_SWEEP_JUNIT, error) &&
           check_summary(folder, "report.html", TLU_OUTPUT_SWEEP_PAGE, error);
}

json_t *tlu_sweep_summary(const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, "summary.json", NULL);
    json_error_t fault;
    g_autoptr(json_t) summary = json_load_file(path, 0, &fault);
    if (json_is_array(json_object_get(summary, "runs")))
        return g_steal_pointer(&summary);
    return tlu_error_set(
        error, TLU_BAD_INPUT,
        "%s has no summary.json that lists runs%s%s; name a folder that `tluforge sweep` wrote",
        folder, summary ? "" : ": ", summary ? "" : fault.text);
}

bool tlu_sweep_run_is_bad(const json_t *run) {
    return !tlu_json_says(run, "verdict", "pass") || tlu_json_says(run, "change", "worse") ||
           tlu_json_says(run, "change", "missing");
}

const char *tlu_sweep_run_reason(const json_t *run) {
    const json_t *change = tlu_json_item(run, "reasons", 0);
    const json_t *reasons[] = {json_object_get(run, "error"),
                               tlu_json_says(run, "change", "worse") ? change : NULL,
                               tlu_json_item(run, "failures", 0), change};
    for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++)
        if (json_is_string(reasons[i]))
            return json_string_value(reasons[i]);
    return "";
}

// The records to embed in the page. Runs that need attention come first, until the page is full.
static json_t *documents_of(const char *folder, const json_t *runs) {
    json_t *documents = json_object(), *run;
    size_t bytes = 0;
    for (int wants_bad = 1; wants_bad >= 0; wants_bad--)
        for (size_t i = 0; bytes < MAX_PAGE_BYTES && (run = json_array_get(runs, i)); i++) {
            if (tlu_sweep_run_is_bad(run) != wants_bad ||
                !json_is_string(json_object_get(run, "digest")))
                continue;
            g_autoptr(json_t) record = tlu_sweep_record(folder, tlu_json_word(run, "id"));
            if (!tlu_json_says(record, "digest", tlu_json_word(run, "digest")))
                continue;
            json_object_del(record, "identity");
            bytes += json_dumpb(record, NULL, 0, JSON_COMPACT);
            json_object_set(documents, tlu_json_word(run, "id"), record);
        }
    return documents;
}

bool tlu_sweep_report(const char *folder, json_t *summary, const char *path, const char *tag,
                      GError **error) {
    g_autoptr(json_t) data = json_pack("{sO so}", "summary", summary, "documents",
                                       documents_of(folder, json_object_get(summary, "runs")));
    g_autofree char *absolute = g_canonicalize_filename(folder, NULL),
                    *title = g_path_get_basename(absolute);
    return tlu_page_write(&(TluPage){title, tlu_json_word(summary, "verdict"),
                                     tlu_json_word(summary, "headline"), data},
                          path, tag, error);
}

static char *junit_of(const json_t *runs) {
    g_autoptr(GString) cases = g_string_new(NULL);
    size_t failures = 0, errors = 0;
    json_t *run;
    for (size_t i = 0; (run = json_array_get(runs, i)); i++) {
        g_autofree char *model = tlu_markup_text(tlu_json_word(run, "model")),
                        *name = tlu_markup_text(tlu_json_word(run, "name"));
        g_autofree char *reason = tlu_markup_text(tlu_sweep_run_reason(run)),
                        *command = tlu_markup_text(tlu_json_word(run, "command"));
        // To JUnit, a bad run is a failure if it reached a verdict, and otherwise an error.
        bool is_judged = json_is_string(json_object_get(run, "digest"));
        const char *fault = is_judged ? "failure" : "error";
        g_string_append_printf(cases, "  <testcase classname=\"%s\" name=\"%s\" time=\"%.3f\">",
                               model, name, json_number_value(json_object_get(run, "seconds")));
        if (tlu_sweep_run_is_bad(run)) {
            g_string_append_printf(cases, "<%s message=\"%s\">%s</%s>", fault, reason, command,
                                   fault);
            ++*(is_judged ? &failures : &errors);
        }
        g_string_append(cases, "</testcase>\n");
    }
    return g_strdup_printf(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<testsuite name=\"tluforge\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\">\n%s</testsuite>\n",
        json_array_size(runs), failures, errors, cases->str);
}

bool tlu_sweep_publish(const char *folder, json_t *summary, GError **error) {
    g_autofree char *json_path = g_build_filename(folder, "summary.json", NULL),
                    *junit_path = g_build_filename(folder, "junit.xml", NULL);
    g_autofree char *page_path = g_build_filename(folder, "report.html", NULL),
                    *junit = junit_of(json_object_get(summary, "runs"));
    return tlu_json_save(summary, json_path, "summary", error) &&
           tlu_file_replace(junit_path, junit, "summary", error) &&
           tlu_sweep_report(folder, summary, page_path, "summary", error);
}
