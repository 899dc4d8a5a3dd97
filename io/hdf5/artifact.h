// The artifact: one HDF5 file with a plan, its tables and its results.
#pragma once

#include "src/forms/store.h"
#include "verify/results.h"

// Replaces `path` with the whole artifact, or leaves it as it was. `tag` is for its draft, or NULL.
bool tlu_artifact_write(const char *path, const char *tag, const TluPlan *plan,
                        const TluResults *results, TluTableStore *tables, GError **error);

typedef struct TluArtifact TluArtifact;

// Reads all but the tables, and fails unless what it read is safe to verify.
TluArtifact *tlu_artifact_open(const char *path, GError **error);
void tlu_artifact_free(TluArtifact *artifact);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluArtifact, tlu_artifact_free)

// These belong to the artifact.
TluPlan *tlu_artifact_plan(const TluArtifact *artifact);
const TluResults *tlu_artifact_results(const TluArtifact *artifact);
TluTableStore *tlu_artifact_store(TluArtifact *artifact);

// Whether all but its tables' entries is as it was written.
bool tlu_artifact_is_intact(const TluArtifact *artifact);

// The same as opening it, but fails unless it is intact.
TluArtifact *tlu_artifact_open_intact(const char *path, GError **error);

// Says in front of `*error` that the artifact is damaged. Returns false.
bool tlu_artifact_blame(const char *path, GError **error);

// The dataset that holds a table, and its row there.
const char *tlu_artifact_place(const TluArtifact *artifact, uint32_t table, uint64_t *row);
