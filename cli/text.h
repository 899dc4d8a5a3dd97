// Lines and tables for a terminal. Control characters, which a name from a model may hold, are
// spelt out.
#pragma once

#include <stdio.h>

#include "src/base/arena.h"

// Prints one line.
void tlu_print(FILE *stream, const char *format, ...) G_GNUC_PRINTF(2, 3);

typedef struct TluGrid TluGrid;

// `headings` has a '|' between columns, and a '>' before each that is aligned to the right.
TluGrid *tlu_grid_new(const char *headings);

// Fills the next places, row by row.
#define tlu_grid_add(grid, ...) tlu_grid_add_all(grid, (const char *[]){__VA_ARGS__, NULL})
void tlu_grid_add_all(TluGrid *grid, const char *const *texts);

// Prints the grid on stdout, and frees it.
void tlu_grid_print(TluGrid *grid);
