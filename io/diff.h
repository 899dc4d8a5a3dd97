// Two artifacts, entry by entry.
#pragma once

#include "io/hdf5/artifact.h"
#include "io/json.h"

// As tlu_compare, with the `first_difference` of each site whose tables have one.
json_t *tlu_diff(TluArtifact *before, TluArtifact *after, GError **error);
