// Numbers, names and tables, for people.
#pragma once

#include <stdio.h>

#include "src/base/arena.h"

// Returned by value, so that several can stand in one printf.
typedef struct {
    char text[48];
} TluWords;

TluWords tlu_count(uint64_t count);                      // 1,234,567
TluWords tlu_count_of(uint64_t count, const char *noun); // 1 site, 2 sites
TluWords tlu_amount(double amount);                      // 1.23M
TluWords tlu_share(uint64_t part, uint64_t whole);       // 0, <0.01%, 12.34%
TluWords tlu_bytes(uint64_t bytes);                      // 1.2 MB
TluWords tlu_duration(double seconds);                   // 0.42 s, 3 min, 2.5 h

// Prints a line. Control characters, which a name from a model may hold, are spelt out.
void tlu_print(FILE *stream, const char *format, ...) G_GNUC_PRINTF(2, 3);

typedef struct TluGrid TluGrid;

// `alignment` has an 'l' or an 'r' for each column.
TluGrid *tlu_grid_new(TluArena *arena, const char *alignment);

// Fills the next place, row by row.
void tlu_grid_add(TluGrid *grid, const char *format, ...) G_GNUC_PRINTF(2, 3);
void tlu_grid_print(const TluGrid *grid, FILE *stream);
