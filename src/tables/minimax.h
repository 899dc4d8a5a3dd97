// Tables whose entries err least over the inputs that reach them.
#pragma once

#include "src/tables/plan.h"

// Moves each entry of `plain` as little as it takes to make its largest error least, over the
// inputs of the cell's domain that can reach it. That takes a scan of the whole domain, whatever
// the scanner's allowance. The table is valid until `maker` makes the next.
TluTable tlu_table_minimax(TluTableMaker *maker, TluScanner *scanner, const TluIndexing *indexing,
                           const TluCell *cell, const TluTable *plain);
