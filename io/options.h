// The values of all options, and how a row of the table in io/option_table.c sets one.
#pragma once

#include "io/edit/edit.h"

// Options come in groups, and each command takes some of the groups.
typedef enum {
    TLU_TAKES_SETTINGS = 1 << 0,
    TLU_TAKES_POLICY = 1 << 1,
    TLU_TAKES_METHOD = 1 << 2,
    TLU_TAKES_OUTPUT = 1 << 3, // and cannot do without it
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
    TLU_TAKES_INPUTS = 1 << 15,
    TLU_TAKES_WEIGHTS = 1 << 16,
    TLU_TAKES_SEARCH = 1 << 17,
    TLU_TAKES_WITNESSES = 1 << 18,
    TLU_TAKES_RUN_OPTIONS = TLU_TAKES_SETTINGS | TLU_TAKES_POLICY | TLU_TAKES_METHOD,
} TluOptionGroup;

typedef struct {
    TluSettings settings; // is first, so that a row's offset also holds in a TluSettings
    TluArena *arena;
    const char *input, *other, *output, *model, *site, *format, *state, *baseline;
    const char *ezkl_settings, *sites_output, *inputs, *start, *witnesses;
    uint8_t method, target;
    uint32_t shard, shards; // the first shard is 0
    int64_t cell;           // negative if none is given
    int64_t budget, seed;
    double radius;
    bool wants_help, wants_json, is_quiet, allows_no_match, only_summarizes, has_probes,
        allows_failed, allows_skipped, has_weights, shows_net, seeks_disagreement;
    GArray *sites_files, *files; // paths: those of --sites, and every FILE that an option names
    GArray *dimensions, *assumptions, *tunings, *edits, *tensors;
    GHashTable *given; // the names of the options that were set
} TluOptions;

// The C type of the member that an option sets.
typedef enum {
    TLU_MEMBER_BOOL,   // a switch sets it, or clears it if its name starts with "no-"
    TLU_MEMBER_CHOICE, // uint8_t
    TLU_MEMBER_INT32,
    TLU_MEMBER_INT64,
    TLU_MEMBER_RANGE,
    TLU_MEMBER_TEXT,
    TLU_MEMBER_LIST, // a GArray, which grows each time that the option is given
} TluMemberType;

typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): in the order of a row
    const char *name;
    unsigned groups;   // 0 for a value that is derived from options, and only stored
    const char *value; // what the help calls its value; NULL for a switch
    const char *help;
    size_t offset;
    TluMemberType type;
    int64_t least, most;        // of a number
    const char *const *choices; // a word for each value from 0 up, then NULL
    TluEditKind edit;           // of an option that adds an edit
    int since;                  // the first format of the artifact that stores it, if any does
    int site_key;               // its place, from 1, among the keys of a --sites file
    bool rounds;                // it asks for rounded tables
    char letter;
    bool (*parse)(TluOptions *options, const char *text, GError **error); // for another syntax
} TluOption;

// The defaults. They belong to `arena`.
TluOptions *tlu_options_new(TluArena *arena);

// Sets an option from the text of its value, which is NULL for a switch.
bool tlu_options_set(TluOptions *options, const TluOption *option, const char *text,
                     GError **error);

static inline bool tlu_is_given(const TluOptions *options, const char *name) {
    return g_hash_table_contains(options->given, name);
}

// These get and set a switch, a choice or a number.
int64_t tlu_option_get(const TluOption *option, const TluSettings *settings);
void tlu_option_put(const TluOption *option, TluSettings *settings, int64_t value);

// The name of the member's value in files: the option's name, less any "no-".
static inline const char *tlu_option_key(const TluOption *option) {
    return option->name + (g_str_has_prefix(option->name, "no-") ? 3 : 0);
}

// The same with '_' for '-', as JSON and the artifact have it. The caller frees it.
static inline char *tlu_option_identifier(const TluOption *option) {
    return g_strdelimit(g_strdup(tlu_option_key(option)), "-", '_');
}

// The place of `text` among the choices of the option `name`, or -1.
int tlu_parse_choice(const char *name, const char *text, const char *const *choices,
                     GError **error);

bool tlu_parse_dimension(TluOptions *options, const char *text, GError **error);
bool tlu_parse_range(TluOptions *options, const char *text, GError **error);
bool tlu_parse_shard(TluOptions *options, const char *text, GError **error);
bool tlu_parse_radius(TluOptions *options, const char *text, GError **error);
