// A model's sites, free of its graph: all that building, verifying and the artifact need.
#pragma once

#include "src/base/arena.h"
#include "src/graph/shape.h"
#include "src/tables/table.h"

enum { TLU_MAX_CELLS = 1 << 24 };          // in a site
#define TLU_MAX_POINTS (UINT64_C(1) << 62) // in a plan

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

// What fails a verdict, beyond what always does.
typedef struct {
    int64_t max_error; // negative for no limit
    bool allows_undefined;
    bool fails_on_skipped;
} TluPolicy;

typedef struct {
    TluIndexOptions index;
    bool fuses;
    TluPolicy policy;
    const TluDimension *dimensions;
    const TluAssumption *assumptions;
    size_t dimension_count, assumption_count;
} TluSettings;

#define TLU_DEFAULT_SETTINGS                                                                       \
    ((TluSettings){.index = {16, 16, TLU_EXACT, true}, .fuses = true, .policy.max_error = -1})

typedef struct {
    const char *tensor;
    const char *cells_of; // the same, unless the cells line up only after a later layout op
    TluRange domain;      // of all cells
    TluIndexRule rule;
    uint8_t bias; // TluBias
    bool is_assumed;
    uint8_t proved_width; // with no assumption; 0 if nothing then bounds it
} TluSiteInput;

typedef struct {
    int64_t lo[TLU_MAX_INPUTS], hi[TLU_MAX_INPUTS];
    double scale[TLU_MAX_INPUTS], offset[TLU_MAX_INPUTS]; // the tensor holds scale * x + offset
    TluRange output;                                      // declared
    uint32_t table;                                       // among the plan's, once built
} TluCell;

typedef struct {
    const char *node, *reason;
} TluRemark;

typedef struct {
    const char *name;
    const TluRemark *steps; // each of its nodes, and what that computes, for people
    uint32_t step_count;
    const char *ops; // the types of its nodes, for people
    TluProgram program;
    TluSiteInput inputs[TLU_MAX_INPUTS]; // as many as the program has
    TluShape cell_shape;
    uint32_t cell_count;
    TluCell *cells;
    double *params; // the program's, for each cell in turn
} TluSite;

// A distinct table. Its entries are elsewhere, since no rank holds them all.
typedef struct {
    TluHash hash;
    TluType type;
    uint32_t entries;
    uint64_t place; // in whatever holds it
} TluStored;

typedef struct {
    TluArena *arena;
    TluSettings settings;
    TluHash model_sha256;
    GArray *sites;    // TluSite, in graph order
    GArray *skipped;  // TluRemark
    GArray *edges;    // TluRemark
    GArray *warnings; // TluRemark, about tensors; not kept in the artifact
    GArray *tables;   // TluStored, in order of first use; empty until built
} TluPlan;

// Copies the settings, but not the arrays that they point to.
TluPlan *tlu_plan_new(const TluSettings *settings);
void tlu_plan_free(TluPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TluPlan, tlu_plan_free)

static inline TluSite *tlu_plan_site(const TluPlan *plan, size_t site) {
    return &g_array_index(plan->sites, TluSite, site);
}

static inline TluStored *tlu_plan_table(const TluPlan *plan, size_t table) {
    return &g_array_index(plan->tables, TluStored, table);
}

void tlu_plan_remark(TluPlan *plan, GArray *list, const char *node, const char *reason);

// Counts saturate above TLU_MAX_POINTS.
uint64_t tlu_cell_points(const TluCell *cell, uint32_t inputs);
uint64_t tlu_site_points(const TluSite *site);
uint64_t tlu_plan_points(const TluPlan *plan);

// Of the distinct tables, uncompressed.
uint64_t tlu_plan_table_bytes(const TluPlan *plan);

// How many sites rest on a range that the user gave.
uint32_t tlu_plan_assumed(const TluPlan *plan);

static inline const double *tlu_site_params(const TluSite *site, uint32_t cell) {
    return site->params + (size_t)cell * site->program.params;
}

TluIndexing tlu_site_indexing(const TluSite *site);

// The span over all cells of an input's domains, and of the declared outputs.
TluRange tlu_site_domain(const TluSite *site, uint32_t input);
TluRange tlu_site_output(const TluSite *site);

// How many distinct tables a built site uses.
uint32_t tlu_site_tables(const TluSite *site);

// Names the cell in front of `*error`. Returns false.
bool tlu_site_blame(const TluSite *site, uint32_t cell, GError **error);
