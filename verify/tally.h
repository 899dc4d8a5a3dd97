// A tally is what was found at some points of a site. Tallies merge in any order to one result.
#pragma once

#include <glib.h>

#include "src/tables/index.h"

// The histogram has a bin for each error up to 255, and then one for each power of two.
enum { TLU_FINE_BINS = 256, TLU_BINS = TLU_FINE_BINS + 64 - 8 };

static inline uint32_t tlu_bin_of(uint64_t error) {
    return error < TLU_FINE_BINS ? (uint32_t)error
                                 : TLU_BINS - 1 - (uint32_t)__builtin_clzll(error);
}

typedef enum {
    TLU_OVERFLOW,  // the index leaves the table, or the input its limit
    TLU_UNDEFINED, // the function is undefined
    TLU_ESCAPE,    // the function or the table leaves the declared output interval
    TLU_FAULTS,
} TluFault;

typedef struct {
    uint32_t cell;
    int64_t input[TLU_MAX_INPUTS];
    int64_t expected, got; // 0 where there is no such value
} TluPoint;

// How far a site that has an ideal function lies from it.
typedef struct {
    uint64_t max, points; // in output steps; and the points at which the two differ
    TluPoint worst;       // set only if `max` is not 0
} TluDistance;

typedef struct {
    uint64_t points, max_error, faults[TLU_FAULTS];
    uint64_t evaluated;         // of those points; it depends on the method, so it is never stored
    TluPoint worst;             // set only if max_error is not 0
    TluPoint first[TLU_FAULTS]; // each is set only if its count is not 0
    TluDistance distance;
    uint32_t bins;       // the histogram's length, which ends at max_error's bin
    uint64_t *histogram; // of the points that neither overflow nor are undefined
} TluTally;

// `into` owns its histogram, which grows to fit.
void tlu_tally_merge(TluTally *into, const TluTally *from);
void tlu_tally_clear(TluTally *tally);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TluTally, tlu_tally_clear)

// Whether `a` has the larger error, or the same error at an earlier point.
bool tlu_tally_is_worse(const TluTally *a, const TluTally *b);

void tlu_distance_merge(TluDistance *into, TluDistance from);

bool tlu_tally_equal(const TluTally *a, const TluTally *b);
uint64_t tlu_tally_inexact(const TluTally *tally);
