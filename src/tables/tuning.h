// Options for single sites, which are named in full or by a pattern with * and ?.
#pragma once

#include "src/base/arena.h"
#include "src/tables/index.h"

typedef enum {
    TLU_TUNE_KEEP_BITS, // 0 is auto
    TLU_TUNE_ROUNDING,
    TLU_TUNE_MAX_INDEX_BITS,
    TLU_TUNE_PROTECTION,
    TLU_TUNE_CLAMP,
    TLU_TUNE_ENTRIES,
    TLU_TUNE_MAX_ERROR,
    TLU_TUNABLES,
} TluTunable;

typedef struct {
    const char *key;
    int64_t least, most;
    const char *const *words; // for the values from 0 up, if any have one; NULL after the last
} TluTunableInfo;

extern const TluTunableInfo TLU_TUNABLE[TLU_TUNABLES];

typedef struct {
    const char *pattern;
    int64_t values[TLU_TUNABLES]; // negative where it says nothing
} TluTuning;

// What sets exactly these options, and `max_error` unless that is negative.
TluTuning tlu_tuning_of(const char *pattern, const TluIndexOptions *options, int64_t max_error);

typedef struct TluTuner TluTuner;

// The tunings must outlive it.
TluTuner *tlu_tuner_new(TluArena *arena, const TluTuning *tunings, size_t count);

// Applies each pattern that matches the site, in order, and last any tuning with its very name.
// `*max_error` is left pointing into a tuning, if one gives it.
void tlu_tuner_apply(TluTuner *tuner, const char *site, TluIndexOptions *options,
                     const int64_t **max_error);

// The first tuning that has matched no site yet, or NULL.
const TluTuning *tlu_tuner_unused(const TluTuner *tuner);
