// The command line.
#pragma once

#include "io/edit/edit.h"
#include "io/sweep/file.h"
#include "src/tables/plan.h"
#include "verify/checker.h"

// The options come in groups, of which each command takes some.
typedef enum {
    TLU_TAKES_SETTINGS = 1 << 0,
    TLU_TAKES_POLICY = 1 << 1,
    TLU_TAKES_METHOD = 1 << 2,
    TLU_TAKES_OUTPUT = 1 << 3,
    TLU_TAKES_MODEL = 1 << 4,
    TLU_TAKES_SITE = 1 << 5,
    TLU_TAKES_JSON = 1 << 6,
    TLU_TAKES_EDITS = 1 << 7,
    TLU_TAKES_FORMAT = 1 << 8,
    TLU_TAKES_LISTING = 1 << 9,
    TLU_TAKES_STATE = 1 << 10,
    TLU_TAKES_SWEEP = 1 << 11,
    TLU_TAKES_TWO_FILES = 1 << 12,
    TLU_TAKES_CELL = 1 << 13,
    TLU_TAKES_SITES_OUTPUT = 1 << 14,
    TLU_TAKES_RUN_OPTIONS = TLU_TAKES_SETTINGS | TLU_TAKES_POLICY | TLU_TAKES_METHOD,
} TluOptionGroup;

typedef struct {
    const char *name, *operand, *summary; // the operand is empty if there is none
    const char *examples;                 // lines of them
    unsigned groups;
} TluUsage;

typedef enum {
    TLU_TO_ONNX,
    TLU_TO_EZKL,
    TLU_TO_CONCRETE,
    TLU_TO_MLIR,
    TLU_TO_HEADER,
    TLU_TO_MEM,
    TLU_TO_THRESHOLDS
} TluFormat;
extern const char *const TLU_FORMATS[]; // their names, then NULL

// Options that suit a downstream compiler.
typedef struct {
    const char *name, *options;
} TluTarget;

typedef struct {
    TluArena *arena;
    const char *input, *other, *output, *model, *site, *ranges, *ezkl_settings;
    const char *state, *baseline, *sites, *sites_output;
    const TluTarget *target;
    uint32_t shard, shards; // the first is 0
    int64_t cell;           // negative if none is given
    TluSettings settings;
    TluMethod method;
    int format; // TluFormat, or negative if none is given
    bool wants_json, is_quiet, allows_no_match, only_summarizes, has_probes, allows_failed,
        allows_skipped;
    const char *help; // if that is all that is wanted
    uint64_t given;   // a bit for each option
    GArray *dimensions, *assumptions, *tunings, *edits;
} TluOptions;

// `arguments` starts with the command's name. The options belong to `arena`.
TluOptions *tlu_options_parse(TluArena *arena, const TluUsage *usage, char **arguments,
                              GError **error);

// For a sweep file, whose keys are the options in TLU_TAKES_RUN_OPTIONS.
extern const TluOptionRules TLU_OPTION_RULES;
