// The artifact: one HDF5 file with a plan, its net, its tables and its results.
#pragma once

#include "io/file.h"
#include "src/forms/store.h"
#include "src/net/net.h"
#include "verify/results.h"

typedef struct TluPackedNet TluPackedNet;

// Starts to turn the plan's net into rows and to hash its weights, on a thread of its own. Unless
// it keeps the weights, it takes the net from the plan, and frees it with the model when it is
// done. The result belongs to the plan.
TluPackedNet *tlu_net_pack(TluPlan *plan, bool keeps_weights);

// Replaces `path` with the whole artifact, or leaves it as it was. `tag` names its draft, and may
// be NULL.
bool tlu_artifact_write(const char *path, const char *tag, const TluPlan *plan, TluPackedNet *net,
                        const TluResults *results, TluTableStore *tables, GError **error);

// Writes it to a draft for `path`, which the caller commits.
bool tlu_artifact_draft(TluDraft *draft, const char *path, const TluPlan *plan, TluPackedNet *net,
                        const TluResults *results, TluTableStore *tables, GError **error);

typedef struct TluArtifact TluArtifact;

// Reads all but the tables and the weights, and fails unless what it read is safe to verify.
TluArtifact *tlu_artifact_open(const char *path, GError **error);
void tlu_artifact_free(TluArtifact *artifact);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluArtifact, tlu_artifact_free)

// These belong to the artifact.
TluPlan *tlu_artifact_plan(const TluArtifact *artifact);
const TluResults *tlu_artifact_results(const TluArtifact *artifact);
TluTableStore *tlu_artifact_store(TluArtifact *artifact);

// Whether it is as it was written. This does not look at the entries of tables, or at weights.
bool tlu_artifact_is_intact(const TluArtifact *artifact);

// The same as opening it, but fails unless it is intact.
TluArtifact *tlu_artifact_open_intact(const char *path, GError **error);

// If `*error` is about bad input, adds that the artifact is damaged. Returns false.
bool tlu_artifact_blame(const char *path, GError **error);

// The dataset that holds a table, and its row there.
const char *tlu_artifact_place(const TluArtifact *artifact, uint32_t table, uint64_t *row);

bool tlu_artifact_has_net(const TluArtifact *artifact); // formats 1 and 2 have none
bool tlu_artifact_has_weights(const TluArtifact *artifact);

// The stored net, which has passed tlu_net_check, with its weights if the artifact holds them.
const TluNet *tlu_artifact_net(TluArtifact *artifact, GError **error);

// Whether each tensor of weights that tlu_artifact_net has found has its recorded hash.
bool tlu_artifact_weights_are_intact(const TluArtifact *artifact);

// "weights" or "nodes" if those differ, apart from their names. Otherwise NULL.
const char *tlu_artifact_compare_nets(const TluArtifact *a, const TluArtifact *b);

// Adds a discrepancy unless its sites, net and hashes are those of `derived`, a model's plan.
void tlu_artifact_check_model(const TluArtifact *artifact, TluPlan *derived, TluResults *results);
