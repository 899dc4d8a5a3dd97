// A sweep file: models crossed with options, and checks.
#pragma once

#include "io/json.h"

typedef struct {
    const char *name;  // the same from night to night: its file, and its values of the matrix
    const char *id;    // the like, as the name of a file
    const char *model; // or its spec, as the sweep has it
    const char *path;  // of that, absolute
    bool is_check;
    json_t *options;    // by their long names
    const char **words; // the options as a command line has them, then NULL
    bool keeps_limits;  // its max-error is the sweep's, and so holds beside its spec's own
} TluSweepRun;

typedef enum {
    TLU_NO_OPTION, // that a run can have
    TLU_SWITCH,
    TLU_WORD,   // a number, or a choice in any letter case
    TLU_NAMING, // it names a part of the model, and may be repeated
    TLU_FILE_NAME,
} TluOptionKind;

// What the command line knows of an option, by its long name.
typedef struct {
    TluOptionKind (*kind)(const char *name);
    const char *(*nearest)(const char *name);
    bool (*check)(const char *name, const char *value, GError **error);
} TluOptionRules;

// TluSweepRun, in the file's order. They belong to `arena`.
GArray *tlu_sweep_read(const char *path, TluArena *arena, const TluOptionRules *rules,
                       GError **error);
