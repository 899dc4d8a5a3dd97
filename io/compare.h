// What changed between two results of a model, as their JSON shows it.
#pragma once

#include "io/json.h"

// Compares two documents from tlu_json_plan, and gives a `change` with its `reasons`. The change is
// "worse" if anything got worse, else "better" if anything got better, and else "changed" or
// "same". Each of its `sites` has a `name`, `reasons`, and a `change` that may also be "new" or
// "missing". A site counts as "changed" only if `after` gives it a `difference`.
json_t *tlu_compare(const json_t *before, const json_t *after);

// A `change` with one reason, or with none if that is NULL.
json_t *tlu_change(const char *change, const char *reason);
