// A plan is a model's sites without its graph: all that building, verifying and the artifact need.
#pragma once

#include "src/base/arena.h"
#include "src/graph/shape.h"
#include "src/tables/rebase.h"
#include "src/tables/table.h"
#include "src/tables/tuning.h"

enum { TLU_MAX_CELLS = 1 << 24, TLU_MAX_PLAN_CELLS = 1 << 25 }; // per site, per plan
#define TLU_MAX_POINTS (UINT64_C(1) << 62)                      // in a plan
#define TLU_MAX_ENTRIES (UINT64_C(1) << 40)                     // in the tables of a plan

// Where a linear op's bias went.
typedef enum { TLU_BIAS_NONE, TLU_BIAS_ACCUMULATOR, TLU_BIAS_OFFSET } TluBias;
extern const char *const TLU_BIASES[];

typedef struct {
    const char *name;
    int64_t extent;
} TluDimension;

// A range that the user gave, in the tensor's own units. An empty name means the only input.
typedef struct {
    const char *tensor;
    double lo, hi;
} TluAssumption;

// The default bound on a site's error, used when the user gives none.
typedef enum {
    TLU_STEP_IF_EXACT, // one step for an exact site, and no bound for a site that rounds
    TLU_ONE_STEP,
    TLU_SHARE_OF_SPAN, // a 32nd of its output's span, but at least 1 step and at most 8
} TluTolerance;
extern const char *const TLU_TOLERANCES[]; // their names, then NULL

// The conditions for a pass that the user can tighten or relax.
typedef struct {
    int64_t max_error; // negative if the user gave none
    uint8_t tolerance; // TluTolerance
    bool allows_undefined;
    bool fails_on_skipped;
} TluPolicy;

// How a float model is lowered to fixed point. A scale is the exponent of a power of two.
typedef struct {
    bool is_on;
    int32_t scale, param_scale, multiplier;
    int32_t target; // the scale that results are rebased down to
} TluFixedOptions;

enum { TLU_MAX_SCALE = 24, TLU_MAX_MULTIPLIER = 16 };

// With a settings file, the model is lowered as ezkl would read it, and held to the file's limits.
// With `repairs`, it is lowered as it is to be exported, and the export chooses the limits.
typedef struct {
    bool repairs;
    const char *text; // the whole file; empty if there is none
    TluRange lookup_range;

    int64_t base, legs; // ezkl can decompose only values below base^legs
    int64_t logrows;    // 0 if the file does not say

} TluEzklOptions;

typedef struct {
    TluIndexOptions index;
    bool fuses;
    uint8_t scheme;     // TluScheme
    int32_t limit_bits; // 0 for the default
    TluFixedOptions fixed;
    TluEzklOptions ezkl;
    bool is_for_concrete;          // what its export would refuse is a risk
    bool has_integer_inputs;       // a float input may be taken to hold whole numbers
    bool guesses_dimensions;       // an unbound dimension is 1, as in artifacts of formats 1 and 2
    bool lists_nodes, lists_views; // not kept in the artifact
    TluPolicy policy;
    const TluDimension *dimensions;
    const TluAssumption *assumptions;
    const TluTuning *tunings;
    size_t dimension_count, assumption_count, tuning_count;
} TluSettings;

#define TLU_DEFAULT_SETTINGS                                                                       \
    ((TluSettings){.index = {16, 16, .rounding = TLU_EXACT, .protects = true, .is_exact = true},   \
                   .fuses = true,                                                                  \
                   .ezkl.text = "",                                                                \
                   .policy = {-1, .fails_on_skipped = true}})

static inline bool tlu_has_ezkl_file(const TluSettings *settings) {
    return *settings->ezkl.text;
}

// Whether the model is lowered by ezkl's rules.
static inline bool tlu_is_ezkl(const TluSettings *settings) {
    return tlu_has_ezkl_file(settings) || settings->ezkl.repairs;
}

typedef struct {
    const char *tensor;
    // The tensor whose axes the cells follow: `tensor`, or the result of a later layout op.
    const char *cells_of;
    TluShape shape;       // of `cells_of`
    TluRange domain;      // the hull of the cells' domains
    TluRange proved;      // the hull of the cells' proved domains
    TluIndexRule rule;    // if it clamps, it has the cells' largest shift and hull of windows
    uint8_t bias;         // TluBias
    bool is_assumed;      // its domain rests on a range that the user gave
    bool follows_one_hot; // its domain rests on a model input being one-hot
    uint8_t proved_width; // its width without assumptions, or 0 if it is then unbounded
    uint32_t source_id,
        frame_id; // while planning, the graph's values for the two tensors
} TluSiteInput;

typedef struct {
    int64_t lo[TLU_MAX_INPUTS], hi[TLU_MAX_INPUTS];
    double scale[TLU_MAX_INPUTS], offset[TLU_MAX_INPUTS]; // the tensor holds scale * x + offset
    TluRange output;                                      // the declared output interval
    uint32_t table;                   // its number in the plan, once built; unused by a rebase
    uint8_t shifts[TLU_MAX_INPUTS];   // used only if the site clamps
    TluRange windows[TLU_MAX_INPUTS]; // the inputs that it clamps to, or that its form is made for
    TluRange proved[TLU_MAX_INPUTS];  // used only if the site has an outside; it holds the domain
} TluCell;

typedef struct {
    const char *node, *reason;
} TluRemark;

typedef enum {
    TLU_GIVEN_STEPS,  // takes the entry at or below x
    TLU_GIVEN_TOSA,   // interpolates, and keeps `shift` bits of fraction in the result
    TLU_GIVEN_TFLITE, // interpolates, and rounds to the entries' own units
    TLU_GIVEN_THRESHOLDS,
} TluGivenKind;

// A table or thresholds from another tool, which `check` compares with a function.
typedef struct {
    TluGivenKind kind;
    const int64_t *values; // entries, or thresholds in rising order
    uint32_t count;
    int shift;           // entries lie 2^shift inputs apart
    int64_t first;       // the input of the first entry
    int64_t gain, start; // thresholds give start + gain * (how many are at most x)
} TluGiven;

// How a site's function is represented. Only `check` makes given sites, and no artifact has one.
typedef enum { TLU_LOOKUP_SITE, TLU_REBASE_SITE, TLU_FORM_SITE, TLU_GIVEN_SITE } TluSiteKind;

typedef struct {
    const char *name;
    uint8_t kind;           // TluSiteKind
    uint8_t form;           // TluFormKind; under TLU_THRESHOLDS, a cell is affine if it can be
    bool may_err;           // while planning, marks a join whose form may not be exact
    const TluRemark *steps; // each of its nodes and what it computes, for display
    uint32_t step_count;
    const char *ops; // the op types of its nodes, for display
    TluProgram program;
    // If the program is a runtime's rescale: the real-valued function that it stands for, rounded
    // once. It takes the same parameters. Its length is 0 in any other site.
    TluProgram ideal;
    TluSiteInput inputs[TLU_MAX_INPUTS]; // as many as the program has
    TluShape cell_shape;
    uint32_t cell_count;
    TluCell *cells;
    double *params;           // the program's parameters, for each cell in turn
    TluRebase *rebases;       // one for each cell of a rebase site, and otherwise NULL
    const TluRange *limit;    // an input outside it overflows; NULL if there is none
    TluIndexOptions options;  // the plan's options after tuning and the choice of bits
    const int64_t *max_error; // overrides the policy's bound, unless NULL
    bool has_outside;         // its domains are assumed, and lie within known proved ones
    double ties;              // the share of its inputs at which the last rounding is a tie
    // A subnet computes in integers what the model computes in floats. Its inner sites give fine
    // steps, and must be exact. The quantizer that ends it has an input that may be off by `slack`,
    // in that input's own steps, and so a result that may be off by `drift`.
    bool is_inner;
    double slack;
    uint64_t drift;

    // Only `check` uses the rest.
    TluGiven given;
    TluRebase reference; // the reference rescale, which replaces the program if it has a scheme
} TluSite;

// What checking a site's points needs to know about it, besides its program and its cells.
typedef struct {
    TluSiteKind kind;
    TluIndexing indexing;
    TluEntries entries;
    TluRange limit;
    int64_t reach; // no input is larger in magnitude
    TluGiven given;
    TluRebase reference;
    bool needs_thresholds;
} TluSiteInfo;

// A node of the model, or a part of one, as `plan --nodes` lists it.
typedef struct {
    const char *name, *op, *output;
    const char *part; // its own op, if the model's node was expanded into several
    const char **inputs;
    uint32_t input_count;
    TluShape shape;
    bool has_scale, has_range;
    int scale, wide_scale; // after and before its rebase
    int64_t divisor;       // of that rebase, or 0
    TluRange range;        // of the integer that holds its output
} TluListed;

// Describes a distinct table or form. Its entries are elsewhere, since no rank holds them all.
typedef struct {
    TluHash hash;
    TluType type;
    uint32_t entries;
    uint64_t place; // where the table store keeps it
    uint8_t form;   // TluFormKind
    bool is_exact;  // whether the form claims to be exact
} TluStored;

// How many of a model's layers were verified.
typedef struct {
    uint32_t verified, total;
} TluCoverage;

// What a model in fixed point needs of ezkl's settings.
typedef struct {
    TluRange lookups;   // holds 0, and every lookup's input
    const char *widest; // the node whose lookup reaches furthest from 0
    double reach;       // the largest magnitude that is decomposed
} TluEzklNeeds;

typedef struct {
    TluArena *arena;
    TluSettings settings;
    bool is_of_checks;       // its sites come from a spec for `check`, and not from a model
    TluHash recorded_hash;   // the model's hash, if the plan was read from an artifact
    TluPendingHash *hashing; // the model's hash, if the plan was made from the model
    GArray *files;           // TluMapping, without bytes: those whose weights were read in place
    struct TluNet *net;      // may be NULL
    TluArena *net_arena;     // holds the net, and belongs to the plan
    GArray *sites;           // TluSite, in graph order
    GArray *skipped;         // TluRemark
    GArray *edges;           // TluRemark
    GArray *risks;      // TluRemark: where a value can pass a register, or one of ezkl's limits
    GArray *identities; // TluRemark: sites that need no table only because of assumed ranges
    GArray *premises;   // TluRemark: all that the verdict assumes, each as a name and a sentence
    TluCoverage coverage;
    TluEzklNeeds ezkl_needs; // if the settings are ezkl's; not kept in the artifact
    GArray *nodes;           // TluListed, if the settings ask; not kept in the artifact
    GArray *warnings;        // TluRemark, about tensors; not kept in the artifact
    GArray *tables;          // TluStored, in order of first use; empty until built
} TluPlan;

// Copies the settings, but not the arrays that they point to.
TluPlan *tlu_plan_new(const TluSettings *settings);
void tlu_plan_free(TluPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluPlan, tlu_plan_free)

// Frees the net early, and with it the graph and the model that its weights lie in.
void tlu_plan_drop_net(TluPlan *plan);

static inline TluSite *tlu_plan_site(const TluPlan *plan, size_t site) {
    return &g_array_index(plan->sites, TluSite, site);
}

static inline TluStored *tlu_plan_table(const TluPlan *plan, size_t table) {
    return &g_array_index(plan->tables, TluStored, table);
}

// Returns the SHA-256 of the model and its external data. That takes seconds for a large model, so
// it is computed in the background, and this call may wait for it.
static inline TluHash tlu_plan_model_hash(const TluPlan *plan) {
    return plan->hashing ? tlu_hash_await(plan->hashing) : plan->recorded_hash;
}

// Fails if one of its `files` has been written to. Call it after the last use of the weights.
bool tlu_plan_check_files(const TluPlan *plan, GError **error);

void tlu_plan_remark(TluPlan *plan, GArray *list, const char *node, const char *reason);

// Lists an assumption, and returns true, unless the same sentence is listed already.
bool tlu_plan_premise(TluPlan *plan, const char *name, const char *sentence);

// These counts saturate just above TLU_MAX_POINTS.
uint64_t tlu_cell_points(const TluCell *cell, uint32_t inputs);
uint64_t tlu_site_points(const TluSite *site);
uint64_t tlu_plan_points(const TluPlan *plan);

// Counts the site's outside: the points of its proved domains that its assumed domains leave out.
uint64_t tlu_site_outside(const TluSite *site);

// Counts all the points of the site's proved domains.
uint64_t tlu_site_proved_points(const TluSite *site);

// Counts the outside points whose index leaves the table, or whose input leaves the site's limit.
uint64_t tlu_site_beyond(const TluSite *site);

// Whether the site clamps its outside points into its tables, so that their errors can be counted.
static inline bool tlu_site_checks_outside(const TluSite *site) {
    return site->has_outside && site->inputs->rule.clamps;
}

// Counts the points that verification visits, including those outside the assumed domains.
uint64_t tlu_plan_work(const TluPlan *plan);

// Returns a table of the plan's sites by name. The caller frees it.
GHashTable *tlu_plan_names(const TluPlan *plan);

// Returns the site name that is most like `typed`.
const char *tlu_plan_nearest(const TluPlan *plan, const char *typed);

// Returns the bound that the user gave for the site's error, or a negative number for none.
static inline int64_t tlu_site_given_error(const TluSite *site, const TluPolicy *policy) {
    return site->max_error ? *site->max_error : policy->max_error;
}

// Returns the bound in effect, whether given or default, or a negative number for none.
int64_t tlu_site_max_error(const TluSite *site, const TluPolicy *policy);

static inline TluRange tlu_cell_domain(const TluCell *cell, uint32_t input) {
    return (TluRange){cell->lo[input], cell->hi[input]};
}

// Returns the widest known domain of the input: the proved one if the site has an outside.
static inline TluRange tlu_cell_bounds(const TluSite *site, const TluCell *cell, uint32_t input) {
    return site->has_outside ? cell->proved[input] : tlu_cell_domain(cell, input);
}

// Returns the site's rule with the cell's own shift and window.
static inline TluIndexRule tlu_cell_rule(const TluCell *cell, uint32_t input, TluIndexRule rule) {
    if (rule.clamps) {
        rule.shift = cell->shifts[input];
        rule.window = cell->windows[input];
    }
    return rule;
}

TluIndexing tlu_cell_indexing(const TluCell *cell, TluIndexing of_site);

// Returns the uncompressed size of the distinct tables.
uint64_t tlu_plan_table_bytes(const TluPlan *plan);

static inline bool tlu_site_is_assumed(const TluSite *site) {
    return site->inputs[0].is_assumed || site->inputs[1].is_assumed;
}

// Counts the sites that rest on a range from the user, including those that it makes identities.
uint32_t tlu_plan_assumed(const TluPlan *plan);

// These return "assumed" or "proved", for one input's domain and for all the domains of a plan.
const char *tlu_input_basis(const TluSiteInput *input);
const char *tlu_plan_basis(const TluPlan *plan);

// Whether a site has a real-valued function beside its own, as a runtime's integer kernel does.
bool tlu_plan_has_ideals(const TluPlan *plan);

// Counts the sites that rest on a range and are verified only on their assumed domains.
uint32_t tlu_unchecked_outsides(const TluPlan *plan);

static inline const double *tlu_site_params(const TluSite *site, uint32_t cell) {
    return site->params + (size_t)cell * site->program.params;
}

// The program from which a rebase gets its multiplier.
static inline const TluProgram *tlu_site_scaling(const TluSite *site) {
    return site->ideal.length ? &site->ideal : &site->program;
}

// Returns NULL unless the site is a rebase.
static inline const TluRebase *tlu_site_rebase(const TluSite *site, uint32_t cell) {
    return site->rebases ? &site->rebases[cell] : NULL;
}

static inline bool tlu_site_is_lookup(const TluSite *site) {
    return site->kind == TLU_LOOKUP_SITE;
}

static inline bool tlu_site_has_forms(const TluSite *site) {
    return site->kind == TLU_FORM_SITE;
}

// Whether each of its cells names one of the plan's tables, which may hold a form.
static inline bool tlu_site_is_stored(const TluSite *site) {
    return tlu_site_is_lookup(site) || tlu_site_has_forms(site);
}

// Whether a cell of a form site can have that form.
static inline bool tlu_site_takes_form(const TluSite *site, TluFormKind form) {
    return form == site->form || (form == TLU_AFFINE && site->form == TLU_THRESHOLDS);
}

// Returns the total width of the site's inputs, in bits.
int tlu_site_width(const TluSite *site);

// Counts the cells of a built site that have that form.
uint32_t tlu_site_cells_of_form(const TluPlan *plan, const TluSite *site, TluFormKind form);

// Returns the name of the most general form among the site's cells, or "rebase".
const char *tlu_site_form_name(const TluPlan *plan, const TluSite *site);

// Estimates how many thresholds one cell's form has, if the function is monotone.
uint64_t tlu_site_form_steps(const TluSite *site);

static inline bool tlu_site_rounds(const TluSite *site) {
    return site->inputs[0].rule.shift || site->inputs[1].rule.shift;
}

// If no bit is removed, each entry is already exact, so minimax changes nothing.
static inline bool tlu_site_is_minimax(const TluSite *site) {
    return site->options.entries == TLU_MINIMAX && tlu_site_rounds(site);
}

static inline TluPlacing tlu_site_placing(const TluSite *site, uint32_t cell, uint32_t input) {
    return tlu_index_placing(tlu_cell_rule(&site->cells[cell], input, site->inputs[input].rule));
}

// Returns the entry of the cell's table that exports read for these inputs.
uint32_t tlu_site_entry(const TluSite *site, uint32_t cell, const int64_t *inputs);

// Returns "lookup", "rebase" or "thresholds".
const char *tlu_site_kind_name(const TluSite *site);

TluIndexing tlu_site_indexing(const TluSite *site);
TluSiteInfo tlu_site_info(const TluSite *site);

// Returns the entries in each of the site's tables, or 0 if it is not a lookup.
uint32_t tlu_site_entries(const TluSite *site);

// Sets a lookup's index rules and its cells' shifts from its options. If it clamps, the cells must
// already have windows. When all cells have one function and nothing is rounded, their windows are
// merged if that takes no more bits, so that the cells still share a table.
void tlu_site_set_rules(TluSite *site);

// Sets each input's domain, proved domain and window to the hull of its cells' own.
void tlu_site_sum_up(TluSite *site);

// Gives the site the limit that the plan's settings call for.
void tlu_site_set_limit(TluSite *site, const TluPlan *plan);

// These return the hull, over all cells, of an input's domains and of the declared outputs.
TluRange tlu_site_domain(const TluSite *site, uint32_t input);
TluRange tlu_site_output(const TluSite *site);

// These return how many distinct tables a built site uses, and their uncompressed size.
uint32_t tlu_site_tables(const TluSite *site);
uint64_t tlu_site_table_bytes(const TluPlan *plan, const TluSite *site);

// Prefixes `*error` with the site's name and the cell's number. Returns false.
bool tlu_site_blame(const TluSite *site, uint32_t cell, GError **error);
