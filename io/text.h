// Reads text files that people write, in whichever encoding their editor chose.
#pragma once

#include "src/base/error.h"

// Returns the file as UTF-8, with no byte order mark. The caller frees it.
char *tlu_text_read(const char *path, GError **error);
