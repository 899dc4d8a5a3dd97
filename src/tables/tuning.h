// Options for single sites, which are named in full or by a pattern with * and ?.
#pragma once

#include "src/base/arena.h"
#include "src/tables/index.h"

enum { TLU_MAX_SITE_KEYS = 12 };

typedef struct {
    const char *pattern;
    int64_t values[TLU_MAX_SITE_KEYS]; // for each key of a --sites file; negative if it is absent
    // What those values do: each byte of a site's options becomes (byte & kept) | set.
    uint8_t kept[sizeof(TluIndexOptions)], set[sizeof(TluIndexOptions)];
    int64_t max_error; // negative if it is absent
} TluTuning;

typedef struct TluTuner TluTuner;

// The tunings must outlive it.
TluTuner *tlu_tuner_new(TluArena *arena, const TluTuning *tunings, size_t count);

// Applies each pattern that matches the site, in order, and then any tuning with its exact name.
// If a tuning gives a bound on the error, `*max_error` is left pointing to it.
void tlu_tuner_apply(TluTuner *tuner, const char *site, TluIndexOptions *options,
                     const int64_t **max_error);

// The first tuning that has matched no site yet, or NULL.
const TluTuning *tlu_tuner_unused(const TluTuner *tuner);
