// Decides which existing files an output may replace. A command checks each of its outputs before
// it does any work.
#pragma once

#include "src/base/error.h"

typedef enum {
    TLU_OUTPUT_ARTIFACT,
    TLU_OUTPUT_MODEL,
    TLU_OUTPUT_THRESHOLDS,
    TLU_OUTPUT_HEADER,
    TLU_OUTPUT_MLIR,
    TLU_OUTPUT_PYTHON,
    TLU_OUTPUT_PAGE,
    TLU_OUTPUT_SITES,
    TLU_OUTPUT_ARRAYS,
    // The user names only the folder of these.
    TLU_OUTPUT_MEMORY,
    TLU_OUTPUT_MODULES,
    TLU_OUTPUT_BENCH,
    TLU_OUTPUT_SWEEP_SUMMARY,
    TLU_OUTPUT_SWEEP_JUNIT,
    TLU_OUTPUT_SWEEP_PAGE,
} TluOutputKind;

// Fails if `path` is `input` by any name. Either may be NULL.
bool tlu_output_spares(const char *path, const char *input, GError **error);

// Fails unless `path` is free, or is a regular file that may be written.
bool tlu_output_check_writable(const char *path, GError **error);

// Also fails if an existing file is neither empty nor of that kind. This protects files that the
// command was not told about, such as the model that an artifact came from.
bool tlu_output_check(const char *path, TluOutputKind kind, GError **error);

// Reports that `path` is not `noun`, such as "an artifact", and so is not replaced. Returns false.
bool tlu_output_refuse(const char *path, const char *noun, GError **error);
