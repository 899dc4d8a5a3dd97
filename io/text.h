// Files that people write.
#pragma once

#include "src/base/error.h"

// The file as UTF-8, with no byte order mark. The caller frees it.
char *tlu_text_read(const char *path, GError **error);
