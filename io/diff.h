// Compares two artifacts, entry by entry.
#pragma once

#include "io/hdf5/artifact.h"
#include "io/json.h"

// Like tlu_compare, but each site also has a `first_difference`, which is null if its tables match.
json_t *tlu_diff(TluArtifact *before, TluArtifact *after, GError **error);
