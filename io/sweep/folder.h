// What a sweep leaves in its folder: for each run an artifact and a record, and the three summaries
// that are made from those.
#pragma once

#include "io/sweep/file.h"

// The caller frees these paths.
char *tlu_sweep_artifact(const char *folder, const char *id);
char *tlu_sweep_record_path(const char *folder, const char *id);

// A run's JSON with its plots, or its `error`. NULL if there is none that can be read.
json_t *tlu_sweep_record(const char *folder, const char *id);
bool tlu_sweep_record_write(const char *folder, const char *id, const json_t *record,
                            GError **error);

// Notes in a run's record which bytes its artifact has.
bool tlu_sweep_note_artifact(const char *folder, const char *id, json_t *record, GError **error);

// Whether the artifact is still the one that a record, or a run of a summary, describes.
bool tlu_sweep_has_artifact(const char *folder, const char *id, const json_t *record);

// Fails if a file that is no sweep's, or is read-only, has the name of one of the summaries.
bool tlu_sweep_check_folder(const char *folder, GError **error);

json_t *tlu_sweep_summary(const char *folder, GError **error);

// Writes summary.json, junit.xml and report.html. No other process may do so at the same time.
bool tlu_sweep_publish(const char *folder, json_t *summary, GError **error);

// `tag` is as for tlu_file_replace.
bool tlu_sweep_report(const char *folder, json_t *summary, const char *path, const char *tag,
                      GError **error);

// Whether a run of a summary is a reason for the sweep not to pass.
bool tlu_sweep_run_is_bad(const json_t *run);

// The first reason that a run of a summary gives for its verdict or its change, or "".
const char *tlu_sweep_run_reason(const json_t *run);
