#include "io/sweep/summary.h"

#include "io/compare.h"
#include "io/sweep/folder.h"

enum { MAX_REASONS = 20 };

struct TluSummary {
    const char *folder, *baseline;
    json_t *runs;
    json_t *unmatched; // the baseline's runs that had a result, by name
    json_t *findings;  // for each model and options, the first run's name and a hash of its sites
};

TluSummary *tlu_summary_new(TluArena *arena, const char *folder, const char *baseline,
                            GError **error) {
    g_autoptr(json_t) earlier = baseline ? tlu_sweep_summary(baseline, error) : NULL;
    if (baseline && !earlier) {
        g_prefix_error(error, "--baseline: ");
        return NULL;
    }
    TluSummary *summary = tlu_new(arena, TluSummary, 1);
    *summary =
        (TluSummary){folder, baseline, tlu_json_adopt(arena, json_array()),
                     tlu_json_adopt(arena, json_object()), tlu_json_adopt(arena, json_object())};
    json_t *run;
    for (size_t i = 0; (run = tlu_json_item(earlier, "runs", i)); i++)
        if (!tlu_json_says(run, "verdict", "missing") &&
            !tlu_json_says(run, "verdict", "incomplete"))
            json_object_set(summary->unmatched, tlu_json_word(run, "name"), run);
    return summary;
}

static void append_word(GString *command, const char *word) {
    bool is_plain = !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+,-./:=_")];
    g_autofree char *quoted = g_shell_quote(word);
    g_string_append_printf(command, " %s", is_plain ? word : quoted);
}

static json_t *command_of(const TluSweepRun *run, const char *artifact) {
    g_autoptr(GString) command =
        g_string_new(run->is_check ? "tluforge check" : "tluforge compile");
    append_word(command, run->path);
    if (!run->is_check)
        append_word(g_string_append(command, " -o"), artifact);
    for (const char **word = run->words; *word; word++)
        append_word(command, *word);
    return tlu_json_text(command->str);
}

static json_t *first_few(const json_t *list) {
    json_t *few = json_array();
    for (size_t i = 0; i < MIN(json_array_size(list), MAX_REASONS); i++)
        json_array_append(few, json_array_get(list, i));
    return few;
}

// Runs that differ only in their method must have the same results, down to each count and point.
static void cross_check(TluSummary *summary, const TluSweepRun *run, const json_t *record,
                        json_t *row) {
    g_autoptr(json_t) options = json_copy(run->options);
    json_object_del(options, "method");
    g_autofree char *settings = tlu_json_dump(options, JSON_SORT_KEYS),
                    *key = g_strconcat(run->model, settings, NULL);
    g_autofree char *sites = tlu_json_dump(json_object_get(record, "sites"), JSON_COMPACT);
    g_autofree char *found = g_strconcat(tlu_json_word(record, "digest"), sites, NULL);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, found, -1);
    const json_t *first = json_object_get(summary->findings, key);
    if (!first) {
        tlu_json_add(summary->findings, "{s{ss ss}}", key, "name", run->name, "hash", hash);
    } else if (!tlu_json_says(first, "hash", hash)) {
        json_object_set_new(row, "verdict", json_string("fail"));
        json_array_insert_new(
            json_object_get(row, "failures"), 0,
            json_sprintf(
                "its results are not those of '%s', though only the method differs; report this",
                tlu_json_word(first, "name")));
    }
}

static void add_results(TluSummary *summary, const TluSweepRun *run, const json_t *record,
                        json_t *row) {
    tlu_json_copy(row, record,
                  "verdict error digest basis points max_error seconds artifact_sha256");
    if (tlu_json_says(record, "verdict", "error"))
        return;
    json_object_del(row, "error");
    tlu_json_add(row, "{sI sI so so}", "sites", tlu_json_count(record, "sites"), //
                 "skipped", tlu_json_count(record, "skipped"),                   //
                 "failures", first_few(json_object_get(record, "failures")),     //
                 "artifact", run->is_check ? json_null() : json_sprintf("%s.h5", run->id));
    cross_check(summary, run, record, row);
}

static json_t *change_of(const TluSummary *summary, const TluSweepRun *run, const json_t *record,
                         const json_t *earlier) {
    bool is_broken = tlu_json_says(record, "verdict", "error"),
         was_broken = tlu_json_says(earlier, "verdict", "error");
    if (!earlier)
        return tlu_change("new", NULL);
    if (!record || !g_file_test(run->path, G_FILE_TEST_EXISTS))
        return tlu_change("missing", record ? "its file is gone" : "it has not finished");
    if (is_broken && was_broken)
        return tlu_change("same", NULL);
    if (is_broken || was_broken)
        return is_broken ? tlu_change("worse", "it no longer compiles")
                         : tlu_change("better", "it compiles again");
    g_autoptr(json_t) before = tlu_sweep_record(summary->baseline, tlu_json_word(earlier, "id"));
    if (!tlu_json_says(before, "digest", tlu_json_word(earlier, "digest")))
        return tlu_change("missing", "the baseline has lost its record of it");
    // A baseline need not keep its artifacts, but any that it keeps must match its records.
    const char *id = tlu_json_word(earlier, "id");
    g_autofree char *artifact = tlu_sweep_artifact(summary->baseline, id);
    if (g_file_test(artifact, G_FILE_TEST_EXISTS) &&
        !tlu_sweep_has_artifact(summary->baseline, id, before))
        return tlu_change("missing", "the baseline's artifact is not the one that it recorded");
    g_autoptr(json_t) found = tlu_compare(before, record);
    return json_pack("{sO so}", "change", json_object_get(found, "change"), "reasons",
                     first_few(json_object_get(found, "reasons")));
}

void tlu_summary_add(TluSummary *summary, const TluSweepRun *run, const json_t *record) {
    g_autofree char *folder = g_canonicalize_filename(summary->folder, NULL),
                    *artifact = tlu_sweep_artifact(folder, run->id);
    json_t *row =
        json_pack("{ss ss ss ss sO so ss sn sn ss}", "name", run->name, "id", run->id, //
                  "kind", run->is_check ? "check" : "compile", "model", run->model,    //
                  "options", run->options, "command", command_of(run, artifact),       //
                  "verdict", "incomplete", "digest", "artifact", "error", "it has not finished");
    if (record)
        add_results(summary, run, record, row);
    if (summary->baseline)
        json_object_update_new(
            row, change_of(summary, run, record, json_object_get(summary->unmatched, run->name)));
    json_object_del(summary->unmatched, run->name);
    json_array_append_new(summary->runs, row);
}

// Counts the runs that have each of the words under `key`, and appends the non-zero counts to
// `headline`.
static json_t *tally(const json_t *runs, const char *key, const char *const *words,
                     GString *headline) {
    json_t *counts = json_object();
    for (const char *separator = ": "; *words; words++) {
        json_int_t count = 0;
        for (size_t i = 0; i < json_array_size(runs); i++)
            count += tlu_json_says(json_array_get(runs, i), key, *words);
        json_object_set_new(counts, *words, json_integer(count));
        if (count)
            g_string_append_printf(headline, "%s%lld %s", separator, count, *words);
        separator = count ? ", " : separator;
    }
    g_string_append_c(headline, '.');
    return counts;
}

static json_t *sum_up(json_t *runs, const char *baseline) {
    static const char *const VERDICTS[] = {"pass", "fail", "error", "incomplete", "missing", NULL};
    static const char *const CHANGES[] = {"worse", "missing", "better", "changed",
                                          "new",   "same",    NULL};
    json_t *run;
    bool fails = false;
    for (size_t i = 0; (run = json_array_get(runs, i)); i++)
        fails |= tlu_sweep_run_is_bad(run);
    g_autoptr(GString) headline = g_string_new(NULL);
    g_string_printf(headline, "%zu run%s", json_array_size(runs),
                    json_array_size(runs) == 1 ? "" : "s");
    json_t *verdicts = tally(runs, "verdict", VERDICTS, headline);
    json_t *changes = baseline ? tally(runs, "change", CHANGES,
                                       g_string_append(headline, " Against the baseline"))
                               : json_null();
    const char *verdict = tlu_json_number(verdicts, "incomplete") ? "incomplete"
                          : fails                                 ? "fail"
                                                                  : "pass";
    return json_pack("{ss ss so so so sO}", "verdict", verdict, "headline", headline->str, //
                     "verdicts", verdicts, "changes", changes,                             //
                     "baseline", baseline ? tlu_json_text(baseline) : json_null(), "runs", runs);
}

json_t *tlu_summary_finish(TluSummary *summary) {
    const char *name;
    json_t *run;
    json_object_foreach(summary->unmatched, name, run) {
        json_t *row = json_pack("{ss sn sn sn sn sn ss sn sn}", "name", name, "id", "kind", "model",
                                "options", "command", "verdict", "missing", "digest", "artifact");
        tlu_json_copy(row, run, "id kind model options command");
        json_object_update_new(row, tlu_change("missing", "the sweep no longer has it"));
        json_array_append_new(summary->runs, row);
    }
    return sum_up(summary->runs, summary->baseline);
}

json_t *tlu_summary_read(const char *folder, GError **error) {
    g_autoptr(json_t) recorded = tlu_sweep_summary(folder, error);
    json_t *runs = json_object_get(recorded, "runs"), *run;
    bool is_current = true;
    for (size_t i = 0; (run = json_array_get(runs, i)); i++) {
        if (!json_is_string(json_object_get(run, "artifact")) ||
            tlu_sweep_has_artifact(folder, tlu_json_word(run, "id"), run))
            continue;
        tlu_json_add(run, "{ss sn sn ss}", "verdict", "incomplete", "digest", "artifact", "error",
                     "its artifact has changed or gone; run the sweep again");
        is_current = false;
    }
    return is_current ? g_steal_pointer(&recorded)
                      : sum_up(runs, json_string_value(json_object_get(recorded, "baseline")));
}
