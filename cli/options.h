// The command line.
#pragma once

#include "io/edit/edit.h"
#include "src/tables/plan.h"
#include "verify/checker.h"

// The options come in groups, of which each command takes some.
typedef enum {
    TLU_TAKES_SETTINGS = 1 << 0,
    TLU_TAKES_POLICY = 1 << 1,
    TLU_TAKES_METHOD = 1 << 2,
    TLU_TAKES_OUTPUT = 1 << 3,
    TLU_TAKES_MODEL = 1 << 4,
    TLU_TAKES_PLACE = 1 << 5,
    TLU_TAKES_JSON = 1 << 6,
    TLU_TAKES_EDITS = 1 << 7,
    TLU_TAKES_FORMAT = 1 << 8,
    TLU_TAKES_LISTING = 1 << 9,
} TluOptionGroup;

typedef struct {
    const char *name, *operand, *summary;
    const char *examples; // lines of them
    unsigned groups;
} TluUsage;

typedef struct {
    TluArena *arena;
    const char *input, *output, *model, *site, *ranges, *format, *ezkl_settings;
    int64_t cell; // negative if none is given
    TluSettings settings;
    TluMethod method;
    bool wants_json, is_quiet, allows_no_match;
    const char *help; // if that is all that is wanted
    uint64_t given;   // a bit for each option
    GArray *dimensions, *assumptions, *edits;
} TluOptions;

// `arguments` starts with the command's name. The options belong to `arena`.
TluOptions *tlu_options_parse(TluArena *arena, const TluUsage *usage, char **arguments,
                              GError **error);
