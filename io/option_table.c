#include "io/option_table.h"

#include "io/ranges.h"
#include "src/base/nearest.h"
#include "verify/subject.h"

const char *const TLU_TARGETS[] = {"concrete", "ezkl", "tflite", "finn", NULL};
const char *const TLU_TARGET_OPTIONS[] = {
    "--keep-bits auto --clamp-if-cheaper --rounding exact --tolerance span --for-concrete",
    "--scale 7 --max-index-bits 24 --rebase away --no-fuse --for-ezkl --tolerance step",
    "--rebase tflite --limit-bits 32 --no-fuse --tolerance step",
    "--form thresholds --no-fuse --tolerance step",
};

static const char *const AUTO[] = {"auto", NULL}, *const FORMS[] = {"auto", "thresholds", NULL};

// The member's type decides how the value is parsed, stored and shown.
// clang-format off
#define MEMBER(member) .offset = offsetof(TluOptions, member), _Generic(((TluOptions *)0)->member, \
    bool: TLU_MEMBER_BOOL, uint8_t: TLU_MEMBER_CHOICE, int32_t: TLU_MEMBER_INT32,                  \
    int64_t: TLU_MEMBER_INT64, TluRange: TLU_MEMBER_RANGE, const char *: TLU_MEMBER_TEXT,          \
    GArray *: TLU_MEMBER_LIST)
// clang-format on
#define SETTING(member) MEMBER(settings.member)
#define DERIVED(name, member) name, 0, NULL, NULL, SETTING(member)

// The seal of an artifact depends on the order of the rows that have the same `since`. So a new row
// may stand anywhere, but the others must keep their order.
const TluOption TLU_OPTIONS[] = {
    {"output", TLU_TAKES_OUTPUT, "PATH", "Write the result here.", MEMBER(output), .letter = 'o'},
    {"model", TLU_TAKES_MODEL, "MODEL", "Name the model that the artifact was compiled from.",
     MEMBER(model)},
    {"site", TLU_TAKES_SITE, "NAME", "Work on this site only.", MEMBER(site)},
    {"cell", TLU_TAKES_CELL, "N", "Show one cell of that site, and where its table is stored.",
     MEMBER(cell), 0, INT64_MAX},
    {"net", TLU_TAKES_CELL, NULL, "Print the integer network, a line for each node.",
     MEMBER(shows_net)},
    {"with-weights", TLU_TAKES_WEIGHTS, NULL,
     "Store the weights too, so that the artifact can do without the model.", MEMBER(has_weights)},
    {"keep-bits", TLU_TAKES_SETTINGS, "N|auto",
     "Round each site's input to 1 to 16 bits, or to the fewest that meet --max-error. By default, sites are exact.",
     SETTING(index.keep_bits), 1, TLU_MAX_KEEP_BITS, AUTO, .since = 1, .site_key = 1,
     .rounds = true},
    {DERIVED("auto", index.is_auto), .since = 2},
    {DERIVED("exact", index.is_exact), .since = 3},
    {"max-index-bits", TLU_TAKES_SETTINGS, "N",
     "Limit a table's index to N bits. The default is 16, or 24 in fixed point.",
     SETTING(index.max_index_bits), 1, TLU_MAX_INDEX_BITS, .since = 1, .site_key = 3,
     .rounds = true},
    {"rounding", TLU_TAKES_SETTINGS, "MODE",
     "Choose how inputs are rounded: exact (the default), truncate or approximate.",
     SETTING(index.rounding), .choices = TLU_ROUNDINGS, .since = 1, .site_key = 2, .rounds = true},
    {"no-overflow-protection", TLU_TAKES_SETTINGS, NULL,
     "Do not widen an index that can overflow when it is rounded up.", SETTING(index.protects),
     .since = 1, .site_key = 4, .rounds = true},
    {"clamp", TLU_TAKES_SETTINGS, NULL,
     "Clamp each cell's input to the range in which its function changes.", SETTING(index.clamps),
     .since = 2, .site_key = 5, .rounds = true},
    {"no-clamp", TLU_TAKES_SETTINGS, NULL, "Do not clamp, even if --target turns clamping on.",
     SETTING(index.clamps)},
    {"clamp-if-cheaper", TLU_TAKES_SETTINGS, NULL,
     "Clamp only the sites that cost Concrete less with a clamp, or that need one to meet their bound.",
     SETTING(index.chooses_clamp), .since = 3, .rounds = true},
    {"entries", TLU_TAKES_SETTINGS, "KIND",
     "Fill each entry with the value at its index (point, the default) or the one of least error (minimax).",
     SETTING(index.entries), .choices = TLU_ENTRY_KINDS, .since = 2, .site_key = 6, .rounds = true},
    {"form", TLU_TAKES_SETTINGS, "NAME",
     "Let each exact site take any form (auto, the default), or give thresholds to all that have one input.",
     SETTING(index.needs_thresholds), .choices = FORMS},
    {DERIVED("thresholds", index.needs_thresholds), .since = 3},
    {"no-fuse", TLU_TAKES_SETTINGS, NULL, "End each site at its first quantizer.", SETTING(fuses),
     .since = 1},
    {"sites", TLU_TAKES_SETTINGS, "FILE", "Read settings for single sites from a YAML file.",
     MEMBER(sites_files)},
    {"write-sites", TLU_TAKES_SITES_OUTPUT, "PATH",
     "Write each site's settings to a file that --sites can read.", MEMBER(sites_output)},
    {"target", TLU_TAKES_SETTINGS, "NAME",
     "Start from the options that suit concrete, ezkl, tflite or finn.", MEMBER(target),
     .choices = TLU_TARGETS},
    {"method", TLU_TAKES_METHOD, "NAME",
     "Choose how sites are verified: prove (the default), enumerate or reference.", MEMBER(method),
     .choices = TLU_METHODS},
    {"max-error", TLU_TAKES_POLICY, "N",
     "Fail if a site is off by more than N output steps. The default is 1, unless you ask for rounding.",
     SETTING(policy.max_error), 0, INT64_MAX, .since = 1, .site_key = 7},
    {"tolerance", TLU_TAKES_SETTINGS, "RULE",
     "Without --max-error, allow the default error (auto), 1 step (step) or a 32nd of the output's range (span).",
     SETTING(policy.tolerance), .choices = TLU_TOLERANCES, .since = 3},
    {"allow-undefined", TLU_TAKES_POLICY, NULL, "Pass even if a function is undefined somewhere.",
     SETTING(policy.allows_undefined), .since = 1},
    {"allow-skipped", TLU_TAKES_POLICY, NULL, "Pass even if some nodes could not be verified.",
     MEMBER(allows_skipped)},
    {"fail-on-skipped", TLU_TAKES_POLICY, NULL,
     "Fail if a node could not be verified. This is the default, unless the artifact allows it.",
     SETTING(policy.fails_on_skipped), .since = 1},
    {"rebase", TLU_TAKES_SETTINGS, "SCHEME",
     "Choose how to rescale: table (the default), away (the default with --scale), up, floor, double, reduced or tflite.",
     SETTING(scheme), .choices = TLU_SCHEMES, .since = 1},
    {"limit-bits", TLU_TAKES_SETTINGS, "N", "Fail if a site's input can exceed N signed bits.",
     SETTING(limit_bits), 1, 64, .since = 1},
    {DERIVED("fixed-point", fixed.is_on), .since = 1},
    {"scale", TLU_TAKES_SETTINGS, "S",
     "Convert a float model to fixed point, with S bits of fraction.", SETTING(fixed.scale), 0,
     TLU_MAX_SCALE, .since = 1},
    {"param-scale", TLU_TAKES_SETTINGS, "S",
     "Give the constants S bits of fraction. The default is --scale.", SETTING(fixed.param_scale),
     0, TLU_MAX_SCALE, .since = 1},
    {"rebase-multiplier", TLU_TAKES_SETTINGS, "N",
     "Rebase results to N times the larger of the two scales. The default is 1.",
     SETTING(fixed.multiplier), 1, TLU_MAX_MULTIPLIER, .since = 1},
    {DERIVED("target-scale", fixed.target), 0, (int64_t)TLU_MAX_SCALE *TLU_MAX_MULTIPLIER,
     .since = 1},
    {"ezkl-settings", TLU_TAKES_SETTINGS, "FILE",
     "Follow ezkl's rules, with the scales and limits of its settings.json.",
     MEMBER(ezkl_settings)},
    {"for-ezkl", TLU_TAKES_SETTINGS, NULL,
     "With --scale, make the repaired network that `export --to ezkl` writes.",
     SETTING(ezkl.repairs), .since = 3},
    {"for-concrete", TLU_TAKES_SETTINGS, NULL,
     "Fail on whatever `export --to concrete` would refuse.", SETTING(is_for_concrete), .since = 3},
    {DERIVED("ezkl-settings", ezkl.text), .since = 1},
    {DERIVED("lookup-range", ezkl.lookup_range), .since = 1},
    {DERIVED("decomp-base", ezkl.base), .since = 1},
    {DERIVED("decomp-legs", ezkl.legs), .since = 1},
    {DERIVED("logrows", ezkl.logrows), 0, 32, .since = 3},
    {"dim", TLU_TAKES_SETTINGS, "NAME=N",
     "Give a symbolic dimension its size. Only a batch axis can do without one.",
     MEMBER(dimensions), .parse = tlu_parse_dimension},
    {"input-range", TLU_TAKES_SETTINGS | TLU_TAKES_SEARCH, "[NAME=]LO:HI",
     "Assume that an input lies in this range.", MEMBER(assumptions), .parse = tlu_parse_range},
    {"ranges", TLU_TAKES_SETTINGS | TLU_TAKES_SEARCH, "FILE",
     "Assume the ranges in a JSON file, such as {\"tensor\": [lo, hi]}. `witness` tries to break them.",
     MEMBER(assumptions), .parse = tlu_ranges_read},
    {"integer-inputs", TLU_TAKES_SETTINGS, NULL, "Assume that the float inputs hold whole numbers.",
     SETTING(has_integer_inputs), .since = 3},
    {"nodes", TLU_TAKES_LISTING, NULL, "List each node with its scale, range and rebase.",
     SETTING(lists_nodes)},
    {"state", TLU_TAKES_STATE | TLU_TAKES_SWEEP, "DIR",
     "Keep finished work in this folder, and resume from it.", MEMBER(state)},
    {"baseline", TLU_TAKES_SWEEP, "DIR", "Compare each run with this earlier sweep.",
     MEMBER(baseline)},
    {"shard", TLU_TAKES_SWEEP, "K/N", "Split the runs into N shares, and do only the Kth.",
     .parse = tlu_parse_shard},
    {"summarize", TLU_TAKES_SWEEP, NULL, "Run nothing, and summarize the runs that have finished.",
     MEMBER(only_summarizes)},
    {"to", TLU_TAKES_FORMAT, "FORMAT",
     "Write a file for onnx, concrete, mlir, header or thresholds, or a folder for ezkl or mem.",
     MEMBER(format)},
    {"inputs", TLU_TAKES_INPUTS, "FILE", "Read the model's inputs from this .npz file.",
     MEMBER(inputs)},
    {"tensor", TLU_TAKES_INPUTS, "NAME", "Write this tensor too, beside the model's outputs.",
     MEMBER(tensors)},
    {"probes", TLU_TAKES_FORMAT | TLU_TAKES_INPUTS, NULL,
     "Give the model a switch for each site, and add the sites' inputs to its outputs.",
     MEMBER(has_probes)},
    {"budget", TLU_TAKES_SEARCH, "N",
     "Take up to N steps toward each end of each range. The default is 40.", MEMBER(budget), 1,
     INT32_MAX},
    {"seed", TLU_TAKES_SEARCH, "N", "Seed the search. The default is 0.", MEMBER(seed), 0,
     INT64_MAX},
    {"start", TLU_TAKES_SEARCH, "FILE", "Start from the best of the samples in this .npz file.",
     MEMBER(start)},
    {"radius", TLU_TAKES_SEARCH, "R",
     "Move no number further than R from its sample, and change at most R tokens.",
     .parse = tlu_parse_radius},
    {"disagree", TLU_TAKES_SEARCH, NULL,
     "Look for an input on which the rounded tables change the top-1 answer.",
     MEMBER(seeks_disagreement)},
    {"witnesses", TLU_TAKES_WITNESSES, "DIR",
     "Draw the ranges that `tluforge witness` has written there.", MEMBER(witnesses)},
    {"allow-failed", TLU_TAKES_FORMAT, NULL, "Export even if the artifact's verdict is fail.",
     MEMBER(allows_failed)},
    {"simplify", TLU_TAKES_EDITS, NULL, "Remove Identity nodes and unused constants.",
     MEMBER(edits), .edit = TLU_EDIT_SIMPLIFY},
    {"keep-outputs", TLU_TAKES_EDITS, "A,B", "Make these tensors the only outputs.", MEMBER(edits),
     .edit = TLU_EDIT_KEEP_OUTPUTS},
    {"remove-op", TLU_TAKES_EDITS, "TYPE",
     "Replace each node of this type by its first input that is not a constant.", MEMBER(edits),
     .edit = TLU_EDIT_REMOVE_OP},
    {"cut-at", TLU_TAKES_EDITS, "TYPE|NAME", "End the model at the input of the first such node.",
     MEMBER(edits), .edit = TLU_EDIT_CUT_AT},
    {"cut-after", TLU_TAKES_EDITS, "TYPE|NAME",
     "End the model at the output of the first such node.", MEMBER(edits),
     .edit = TLU_EDIT_CUT_AFTER},
    {"gather-to-matmul", TLU_TAKES_EDITS, "PRE.onnx",
     "Replace indices by one-hot inputs, and write the model that makes those to PRE.onnx.",
     MEMBER(edits), .edit = TLU_EDIT_GATHER_TO_MATMUL},
    {"mend-brevitas", TLU_TAKES_EDITS, NULL,
     "Make signed the weights that Brevitas 0.10.2 has marked as unsigned and narrow.",
     MEMBER(edits), .edit = TLU_EDIT_MEND_BREVITAS},
    {"if-present", TLU_TAKES_EDITS, NULL, "Skip an edit that matches nothing, and go on.",
     MEMBER(allows_no_match)},
    {"quiet", TLU_TAKES_METHOD | TLU_TAKES_SEARCH | TLU_TAKES_INPUTS | TLU_TAKES_SWEEP, NULL,
     "Show no progress.", MEMBER(is_quiet), .letter = 'q'},
    {"json", TLU_TAKES_JSON, NULL, "Print one JSON document instead of the table.",
     MEMBER(wants_json)},
    {"help", ~0U, NULL, "Show this help.", MEMBER(wants_help), .letter = 'h'},
    {.name = NULL},
};

const TluOption *tlu_option_find(const char *name) {
    const TluOption *it = TLU_OPTIONS;
    while (it->name && !(it->groups && g_str_equal(it->name, name)))
        it++;
    return it->name ? it : NULL;
}

const char *tlu_option_nearest(const char *typed, unsigned groups) {
    TluNearest nearest = {.typed = typed};
    for (const TluOption *it = TLU_OPTIONS; it->name; it++)
        if (it->groups & groups)
            tlu_nearest_consider(&nearest, it->name);
    return nearest.name;
}

const TluOption *tlu_site_option(int key) {
    const TluOption *it = TLU_OPTIONS;
    while (it->name && it->site_key != key)
        it++;
    return it->name ? it : NULL;
}
