// Reads and revises ezkl's settings.json.
#pragma once

#include "src/tables/plan.h"

// Sets the options of fixed point and of ezkl. Appends a TluDimension for each of the file's
// variables that `dimensions` does not have yet.
bool tlu_ezkl_read(const char *path, TluArena *arena, TluSettings *settings, GArray *dimensions,
                   GError **error);

// How a model's circuit differs from the one that its settings were made for.
typedef struct {
    TluRange lookups; // the span of every lookup's inputs
    double reach;     // the largest magnitude that is decomposed into digits
    double clipped;   // elements that pass through a new Clip
    bool has_new_maxima;
} TluEzklChanges;

// Returns the text of settings that have room for those changes. The caller frees it.
char *tlu_ezkl_revise(const TluEzklOptions *options, const TluEzklChanges *changes, GError **error);
