// Ranges of integers. Both ends are included.
#pragma once

#include <glib.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t lo, hi;
} TluRange;

static inline TluRange tlu_range_hull(TluRange a, TluRange b) {
    return (TluRange){MIN(a.lo, b.lo), MAX(a.hi, b.hi)};
}

// Returns the intersection. Its `lo` is above its `hi` if it is empty.
static inline TluRange tlu_range_meet(TluRange a, TluRange b) {
    return (TluRange){MAX(a.lo, b.lo), MIN(a.hi, b.hi)};
}

static inline bool tlu_range_has(TluRange range, int64_t value) {
    return value >= range.lo && value <= range.hi;
}

static inline bool tlu_range_covers(TluRange outer, TluRange inner) {
    return outer.lo <= inner.lo && inner.hi <= outer.hi;
}

static inline uint64_t tlu_range_size(TluRange range) {
    return (uint64_t)(range.hi - range.lo) + 1;
}

// The greatest magnitude in the range, rounded to a double.
static inline double tlu_range_reach(TluRange range) {
    return MAX(fabs((double)range.lo), fabs((double)range.hi));
}

static inline uint64_t tlu_distance(int64_t a, int64_t b) {
    return a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a;
}

// The empty range. Its hull with any range is that range.
#define TLU_NO_RANGE ((TluRange){INT64_MAX, INT64_MIN})
