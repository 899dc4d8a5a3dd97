// Every option: its spelling, the commands that take it, and its help. For options.c alone.
#pragma once

#include "cli/options.h"

// Those from KEEP_BITS to LIMIT_BITS are plain settings, and a sweep's runs take those up to
// FAIL_ON_SKIPPED. The edits are in the order of their kinds.
typedef enum {
    OUTPUT,
    MODEL,
    SITE,
    CELL,
    KEEP_BITS,
    ROUNDING,
    MAX_INDEX_BITS,
    NO_PROTECTION,
    CLAMPS,
    NO_CLAMP,
    ENTRIES,
    FORM,
    TOLERANCE,
    NO_FUSE,
    INTEGER_INPUTS,
    SCALE,
    PARAM_SCALE,
    REBASE_MULTIPLIER,
    REBASE,
    LIMIT_BITS,
    SITES,
    TARGET,
    EZKL_SETTINGS,
    DIM,
    INPUT_RANGE,
    RANGES,
    NODES,
    METHOD,
    MAX_ERROR,
    ALLOW_UNDEFINED,
    ALLOW_SKIPPED,
    FAIL_ON_SKIPPED,
    WRITE_SITES,
    STATE,
    BASELINE,
    SHARD,
    SUMMARIZE,
    TO,
    PROBES,
    ALLOW_FAILED,
    SIMPLIFY,
    KEEP_OUTPUTS,
    REMOVE_OP,
    CUT_AT,
    CUT_AFTER,
    GATHER_TO_MATMUL,
    IF_PRESENT,
    QUIET,
    JSON,
    HELP,
    OPTIONS,
} Option;

typedef struct {
    const char *name;
    char letter;
    unsigned group;
    const char *value; // NULL for a switch
    const char *help;
} TluOptionRow;

extern const TluOptionRow TLU_OPTIONS[OPTIONS];
