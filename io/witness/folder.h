// The folder that `witness` writes: its summary, and a file for each input that the summary names.
#pragma once

#include "io/witness/document.h"

#define TLU_WITNESS_SUMMARY "witness.json"

// Fails if writing there would replace a file that no earlier search wrote, or one of `spared`,
// which is a list of paths.
bool tlu_witness_folder_check(const char *folder, const GArray *spared, GError **error);

// Takes the place of any earlier search's files, and adds a list of its own to the document. For
// ezkl, each input that is evidence is also written as JSON.
bool tlu_witness_folder_write(const char *folder, json_t *document, const GArray *files,
                              const TluNet *net, bool is_for_ezkl, GError **error);

// `path` is the folder or its summary.
json_t *tlu_witness_summary_read(const char *path, GError **error);
