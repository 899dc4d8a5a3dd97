// Reads a --ranges file: {"tensor": [lo, hi], ...}.
#pragma once

#include "src/tables/plan.h"

// Appends a TluAssumption for each tensor, its name in `arena`.
bool tlu_ranges_read(const char *path, TluArena *arena, GArray *assumptions, GError **error);
