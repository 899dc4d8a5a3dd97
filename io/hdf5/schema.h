// The artifact's datasets, as docs/artifact.md describes them.
#pragma once

#include "io/hdf5/records.h"
#include "verify/results.h"

#define TLU_FORMAT "tluforge"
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

extern const TluSchema TLU_DIMENSION_ROWS, TLU_ASSUMPTION_ROWS, TLU_SITE_ROWS, TLU_INPUT_ROWS,
    TLU_CODE_ROWS, TLU_CELL_ROWS, TLU_PARAM_ROWS, TLU_TABLE_ROWS, TLU_RESULT_ROWS,
    TLU_HISTOGRAM_ROWS, TLU_DAMAGE_ROWS, TLU_SKIPPED_ROWS, TLU_EDGE_ROWS, TLU_STEP_ROWS,
    TLU_REBASE_ROWS, TLU_RISK_ROWS, TLU_IDENTITY_ROWS, TLU_OUTSIDE_ROWS, TLU_OUTSIDE_HISTOGRAM_ROWS,
    TLU_PREMISE_ROWS, TLU_COVERAGE_ROWS;

// These two follow from the table of options. Their columns belong to `arena`.
TluSchema tlu_settings_schema(TluArena *arena);
TluSchema tlu_tuning_schema(TluArena *arena);

// HDF5's name for one of TLU_TABLE_TYPES.
hid_t tlu_hdf5_table_type(TluType type);
