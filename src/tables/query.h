// Planning asks things of each cell's function. Cells that are alike are asked once, and the rank's
// threads share the others.
#pragma once

#include "src/kernel/evaluator.h"
#include "src/program/interval.h"
#include "src/tables/plan.h"

// The function of one cell. Belongs to one thread.
typedef struct {
    const TluSite *site;
    uint32_t cell;
    TluEvaluator *evaluator;
    TluInterval *scratch;
} TluCellFunction;

TluInterval tlu_cell_function_bound(const TluCellFunction *function, const TluInterval *inputs);

typedef bool (*TluCellQuery)(const TluCellFunction *function, GError **error);

// Puts the question to the first of each set of cells with the same domain and parameters, and
// returns that first for each cell. The caller frees it. An error is that of the lowest cell.
uint32_t *tlu_query_cells(const TluSite *site, TluCellQuery query, GError **error);
