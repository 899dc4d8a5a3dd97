// Runs a query on the function of each cell of a site. Equal cells are queried only once, and the
// rank's threads share the work.
#pragma once

#include "src/kernel/evaluator.h"
#include "src/program/interval.h"
#include "src/tables/plan.h"

// The function of one cell. It belongs to one thread.
typedef struct {
    const TluSite *site;
    uint32_t cell;
    TluEvaluator *evaluator;
    TluInterval *scratch;
} TluCellFunction;

TluInterval tlu_cell_function_bound(const TluCellFunction *function, const TluInterval *inputs);

typedef bool (*TluCellQuery)(const TluCellFunction *function, GError **error);

// Queries the first of each set of cells that have the same domain and parameters. Returns that
// first cell for every cell; the caller frees the array. The lowest cell's error is the one kept.
uint32_t *tlu_query_cells(const TluSite *site, TluCellQuery query, GError **error);
