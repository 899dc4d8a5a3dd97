// Reads ezkl's settings.json.
#pragma once

#include "src/tables/plan.h"

// The release of ezkl that its rules were tested on.
#define TLU_EZKL_VERSION "23.0.5"

// Sets the options of fixed point and of ezkl. Appends a TluDimension for each of the file's
// variables that `dimensions` does not have yet.
bool tlu_ezkl_read(const char *path, TluArena *arena, TluSettings *settings, GArray *dimensions,
                   GError **error);

// The same for the text of such a file.
bool tlu_ezkl_parse(const char *text, TluArena *arena, TluSettings *settings, GArray *dimensions,
                    GError **error);
