// The files of `tluforge check`, as docs/checking.md describes them.
#pragma once

#include "src/tables/plan.h"

// A plan with a site for each check. A largest error in `policy` overrides all those in the file.
TluPlan *tlu_spec_read(const char *path, const TluPolicy *policy, GError **error);
