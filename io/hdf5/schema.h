// The artifact's datasets, as docs/specification.md describes them.
#pragma once

#include "io/hdf5/records.h"
#include "src/graph/tensor.h"
#include "verify/results.h"

#define TLU_FORMAT "tluforge"
#define TLU_FORMS_PATH "/forms"
#define TLU_WEIGHTS_PATH "/weights"
enum { TLU_FORMAT_VERSION = 3 };

// A site, with where its rows start in the datasets that all sites share.
typedef struct {
    TluSite site;
    uint64_t first_input, first_instruction, first_cell, first_param, first_step, first_rebase;
} TluSiteRow;

typedef struct {
    TluTally tally;
    uint64_t first_bin;
} TluResultRow;

typedef struct {
    const char *dataset;
    uint64_t row;
    TluHash hash;
    uint32_t words; // of a form, whose `row` is its first word
    uint8_t form;   // TluFormKind
    bool is_exact;
} TluTableRow;

// A node of the net, with the counts of what it takes from the net's other datasets.
typedef struct {
    uint8_t op, variant;
    bool is_tensor, has_label;
    int32_t type, element_type, rank;
    uint32_t operands, attributes, batch_axes, instructions, spelt_inputs;
    uint32_t weights; // the row of its elements or its spelling in /weight_index, or 0
} TluNodeRow;

typedef struct {
    uint32_t risk, node;
    double lo, hi;
} TluHazardRow;

// A tensor of weights, a spelling or the envelope. Only the first two members are stored.
typedef struct {
    uint64_t size;
    TluHash hash;
    const char *data; // NULL while the weights are absent
    bool is_mapped;
    const TluTensor *packed; // has the weights in place of `data`, unless it is NULL
} TluWeightRow;

// The datasets of records, in the order in which they are sealed.
typedef enum {
    TLU_SETTINGS_ROWS,
    TLU_DIMENSION_ROWS,
    TLU_ASSUMPTION_ROWS,
    TLU_TUNING_ROWS,
    TLU_TABLE_ROWS,
    TLU_SITE_ROWS,
    TLU_INPUT_ROWS,
    TLU_CODE_ROWS,
    TLU_CELL_ROWS,
    TLU_PARAM_ROWS,
    TLU_STEP_ROWS,
    TLU_REBASE_ROWS,
    TLU_SKIPPED_ROWS,
    TLU_EDGE_ROWS,
    TLU_RISK_ROWS,
    TLU_IDENTITY_ROWS,
    TLU_PREMISE_ROWS,
    TLU_COVERAGE_ROWS,
    TLU_RESULT_ROWS,
    TLU_HISTOGRAM_ROWS,
    TLU_OUTSIDE_ROWS,
    TLU_OUTSIDE_HISTOGRAM_ROWS,
    TLU_DAMAGE_ROWS,
    TLU_NODE_ROWS, // the rest belong to the net
    TLU_WORD_ROWS,
    TLU_TEXT_ROWS,
    TLU_NET_CODE_ROWS,
    TLU_OUTPUT_ROWS,
    TLU_SYMBOL_ROWS,
    TLU_HAZARD_ROWS,

    TLU_WEIGHT_ROWS,
    TLU_DATASETS,
} TluDataset;

// The columns of the two datasets that follow from the table of options belong to `arena`.
TluSchema tlu_schema(TluArena *arena, TluDataset dataset);

// The HDF5 type for one of TLU_TABLE_TYPES.
hid_t tlu_hdf5_table_type(TluType type);
