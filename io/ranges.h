// Reads a --ranges file: {"tensor": [lo, hi], ...}.
#pragma once

#include "io/options.h"

// Adds an assumption to the options for each tensor in the file.
bool tlu_ranges_read(TluOptions *options, const char *path, GError **error);
