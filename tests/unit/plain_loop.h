// Tables and results straight from their definitions, a point at a time.
#pragma once

#include "src/tables/plan.h"
#include "verify/tally.h"

// A site with a few cells, domains of 10 bits and `extra_bits`, and a random program and options.
// Some cells have the same parameters. Nothing is declared yet.
enum { MAX_RANDOM_CELLS = 4 };
TluSite random_site(guint32 seed, int extra_bits, TluArena *arena, uint32_t *recipes);

// NULL if the function is undefined at every entry.
const int64_t *plain_table(TluArena *arena, const TluSite *site, uint32_t cell);

// Over all cells, given each one's table. `spans` gets what each cell's points return.
TluTally plain_tally(TluArena *arena, const TluSite *site, const int64_t *const *tables,
                     TluRange *spans);

TluRange plain_window(const TluSite *site, uint32_t cell, uint32_t input);
