// Writes several files that belong together, so that either all are replaced or none is.
#pragma once

#include "io/file.h"

typedef struct TluBatch TluBatch;

TluBatch *tlu_batch_new(void);

// Unless it was committed, this removes its drafts and the folders that it made.
void tlu_batch_free(TluBatch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluBatch, tlu_batch_free)

// Makes the folder, and any above it.
bool tlu_batch_make_folder(TluBatch *batch, const char *path, GError **error);

// Writes a draft beside `path`, and flushes it to the disk.
bool tlu_batch_add(TluBatch *batch, const char *path, const void *data, size_t size,
                   GError **error);

// Takes over a draft for `path` that has been written already.
bool tlu_batch_take(TluBatch *batch, const char *path, TluDraft *draft, GError **error);

// Renames every draft over its target. If one rename fails, the earlier ones are undone.
bool tlu_batch_commit(TluBatch *batch, GError **error);
