// The one table of options. The command line, the library, sweep and sites files, the artifact, the
// JSON `settings`, the help and the man page all read it.
#pragma once

#include "io/options.h"

extern const TluOption TLU_OPTIONS[]; // ends with a row that has no name

// The option that has this long name, or NULL.
const TluOption *tlu_option_find(const char *name);

// The name that is most like `typed` among the options of those groups.
const char *tlu_option_nearest(const char *typed, unsigned groups);

// The option that has this place, from 1, among the keys of a --sites file, or NULL after the last.
const TluOption *tlu_site_option(int key);

// The name of each --target, and the options that it stands for.
extern const char *const TLU_TARGETS[], *const TLU_TARGET_OPTIONS[];
