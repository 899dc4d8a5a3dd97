// What changed between two results of a model, as their JSON shows it.
#pragma once

#include "io/json.h"

// For two documents from tlu_json_plan, gives a `change` with its `reasons`: "worse" if anything
// is, else "better" if anything is, else "changed" or "same". Its `sites` each have a `name` and
// the like, or else are "new" or "missing". A site is "changed" only if `after` has a `difference`
// in it.
json_t *tlu_compare(const json_t *before, const json_t *after);
