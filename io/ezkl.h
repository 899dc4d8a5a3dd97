// ezkl's settings.json.
#pragma once

#include "src/tables/plan.h"

// Sets the options of fixed point and of ezkl, and appends the TluDimensions that are not yet
// there.
bool tlu_ezkl_read(const char *path, TluArena *arena, TluSettings *settings, GArray *dimensions,
                   GError **error);

// How a model's circuit differs from the one that its settings were made for.
typedef struct {
    TluRange lookups; // all that a lookup may be given
    double reach;     // of what is decomposed
    double clipped;   // elements that pass through a new Clip
    bool has_new_maxima;
} TluEzklChanges;

// The text of settings that have room for that. The caller frees it.
char *tlu_ezkl_revise(const TluEzklOptions *options, const TluEzklChanges *changes, GError **error);
