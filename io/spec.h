// Reads the files that `tluforge check` takes, which docs/commands.md describes.
#pragma once

#include "src/tables/plan.h"

// Returns a plan with a site for each check. A `max_error` in `policy` overrides those in the file.
TluPlan *tlu_spec_read(const char *path, const TluPolicy *policy, GError **error);
