// The part of ezkl's settings.json that describes one circuit: its interface, tables and size.
#pragma once

#include "src/net/net.h"
#include "src/tables/plan.h"

// The cells that an op takes, or all of them: `plain` ones, and those of so many numbers that are
// written in digits.
typedef struct {
    double plain, decomposed;
} TluEzklCells;

// Upper bounds on what the circuit of a model holds.
typedef struct {
    TluEzklCells cells;
    double product_cells;     // those among the plain ones that are terms of a product
    double constants;         // distinct values
    double parameters;        // elements of constants
    double gathered, gathers; // elements that are indexed at run time, and the nodes that do so
    const char *largest;      // the node that takes the most cells
} TluEzklSize;

// The columns of the circuit, side by side, under those settings.
int tlu_ezkl_columns(const TluSettings *settings);

// How far from 0 a lookup's input may go, under those settings, before its table costs more rows.
TluRange tlu_ezkl_free_range(const TluSettings *settings);

typedef struct {
    char *text; // belongs to the arena
    TluRange lookup_range;
    int logrows;
    const char *cause; // what makes `logrows` as large as it is
    bool is_table_the_cause;
} TluEzklFile;

// Makes settings for the model that `plan` was made from, with limits that it cannot leave. They
// keep every other choice of the file in `earlier`, if that has one.
bool tlu_ezkl_write(TluArena *arena, const TluSettings *earlier, const TluPlan *plan,
                    const TluEzklSize *size, TluEzklFile *file, GError **error);

// Records the version of ezkl that the plan rests on. Adds a risk if its settings file describes
// another circuit than its net, or one that does not fit its rows.
void tlu_ezkl_check_file(TluPlan *plan);
