// Reads the words of a command line, and fills in the options that depend on others.
#pragma once

#include "io/option_table.h"

typedef struct {
    const char *name, *operands; // as in "compile" and "MODEL -o OUT.h5"; the second may be empty
    unsigned groups;             // TluOptionGroup
} TluUsage;

// Takes the options and files among `words`, a NULL-ended list or NULL, and checks that all the
// options fit together. Any that the caller has set already count too. Call it once.
bool tlu_options_read(TluOptions *options, const TluUsage *usage, const char *const *words,
                      GError **error);

// The usages that the program and the library share. The program takes `more` groups of options.
#define TLU_COMPILE_USAGE(more)                                                                    \
    {                                                                                              \
        "compile", "MODEL -o OUT.h5",                                                              \
            TLU_TAKES_RUN_OPTIONS | TLU_TAKES_SITES_OUTPUT | TLU_TAKES_WEIGHTS | (more)            \
    }
#define TLU_VERIFY_USAGE(more)                                                                     \
    { "verify", "OUT.h5", TLU_TAKES_POLICY | TLU_TAKES_METHOD | TLU_TAKES_MODEL | (more) }
