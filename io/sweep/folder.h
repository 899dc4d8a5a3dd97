// The files in a sweep's folder: an artifact and a JSON record for each run, and the three
// summaries that are made from them.
#pragma once

#include "io/sweep/file.h"

// The caller frees these paths.
char *tlu_sweep_artifact(const char *folder, const char *id);
char *tlu_sweep_record_path(const char *folder, const char *id);

// Reads a run's record, which is its JSON with plots, or its `error`. NULL if that cannot be read.
json_t *tlu_sweep_record(const char *folder, const char *id);
bool tlu_sweep_record_write(const char *folder, const char *id, const json_t *record,
                            GError **error);

// Adds the SHA-256 of a run's artifact to its record.
bool tlu_sweep_note_artifact(const char *folder, const char *id, json_t *record, GError **error);

// Whether the artifact is still the one that a record, or a run of a summary, describes.
bool tlu_sweep_has_artifact(const char *folder, const char *id, const json_t *record);

// Fails if one of the summaries would replace a file that is read-only, or that no sweep wrote.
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
