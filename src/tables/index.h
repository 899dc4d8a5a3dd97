// How an input is rounded to the index of a table.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TLU_MAX_INPUTS = 2, TLU_MAX_KEEP_BITS = 16, TLU_MAX_INDEX_BITS = 24 };

// Of an input that is clamped, so that float64 holds its distance from the window.
enum { TLU_MAX_CLAMPED_BITS = 50 };

typedef enum { TLU_EXACT, TLU_TRUNCATE, TLU_APPROXIMATE } TluRounding;
extern const char *const TLU_ROUNDINGS[]; // their names, then NULL

typedef struct {
    int64_t lo, hi;
} TluRange;

static inline TluRange tlu_range_hull(TluRange a, TluRange b) {
    return (TluRange){MIN(a.lo, b.lo), MAX(a.hi, b.hi)};
}

// Its `lo` is above its `hi` if they share nothing.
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

static inline uint64_t tlu_distance(int64_t a, int64_t b) {
    return a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a;
}

// The hull of nothing.
#define TLU_NO_RANGE ((TluRange){INT64_MAX, INT64_MIN})

// What an entry holds: f where its index points, or the value that errs least over its step.
typedef enum { TLU_AT_POINT, TLU_MINIMAX } TluEntries;
extern const char *const TLU_ENTRY_KINDS[]; // likewise

typedef struct {
    int keep_bits; // 0 to round nothing
    int max_index_bits;
    uint8_t rounding; // TluRounding
    bool protects;    // against overflow
    bool clamps;
    bool is_auto;          // `keep_bits` is the fewest that meet the site's bound on error
    uint8_t entries;       // TluEntries
    bool is_exact;         // no option has asked for rounded tables, so those above are not used
    bool needs_thresholds; // an exact site of one input takes that form and no other
} TluIndexOptions;

typedef struct {
    uint8_t rounding; // TluRounding
    uint8_t shift;    // low bits removed
    uint8_t bits;
    bool is_signed;
    bool clamps; // the input to the window, from whose start it is then counted
    TluRange window;
} TluIndexRule;

// The indices of a table, the first slowest.
typedef struct {
    uint32_t count;
    TluIndexRule rules[TLU_MAX_INPUTS];
} TluIndexing;

// The fewest bits that hold the range, counting a sign if it has negatives.
int tlu_range_width(TluRange range);

// The integers of `bits` bits with a sign.
static inline TluRange tlu_range_of_bits(int bits) {
    int64_t hi = (int64_t)(UINT64_MAX >> 1 >> (64 - bits));
    return (TluRange){-hi - 1, hi};
}

// The rule for one of a site's `inputs`, whose cells' domains span `domain`.
TluIndexRule tlu_index_rule(const TluIndexOptions *options, uint32_t inputs, TluRange domain);

// The rule that clamps to `window`, and removes the fewest bits that the options allow.
TluIndexRule tlu_window_rule(const TluIndexOptions *options, uint32_t inputs, TluRange window);

// The widest index that the options allow one of a site's `inputs`.
int tlu_index_most_bits(const TluIndexOptions *options, uint32_t inputs);

bool tlu_index_rule_equal(TluIndexRule a, TluIndexRule b);

// What is added to an input before its low bits are dropped.
static inline int64_t tlu_index_bias(TluIndexRule rule) {
    return rule.rounding == TLU_EXACT ? (INT64_C(1) << rule.shift) / 2 : 0;
}

// 1 if an input may also take the index above its own, else 0.
static inline int tlu_index_slack(TluIndexRule rule) {
    return rule.rounding == TLU_APPROXIMATE && rule.shift > 0;
}

static inline int64_t tlu_index_of(TluIndexRule rule, int64_t x) {
    x = rule.clamps ? CLAMP(x, rule.window.lo, rule.window.hi) - rule.window.lo : x;
    return (x + tlu_index_bias(rule)) >> rule.shift;
}

static inline int64_t tlu_index_stride(TluIndexRule rule) {
    return INT64_C(1) << rule.shift;
}

// The input that an index stands for. It never leaves a window, so a table that is clamped to
// returns nothing that the function does not.
static inline int64_t tlu_index_point(TluIndexRule rule, int64_t index) {
    int64_t point = index * tlu_index_stride(rule);
    return rule.clamps ? MIN(rule.window.lo + point, rule.window.hi) : point;
}

// The last input whose own index is at most `index`.
static inline int64_t tlu_index_end(TluIndexRule rule, int64_t index) {
    int64_t end = (index + 1) * tlu_index_stride(rule) - tlu_index_bias(rule) - 1;
    return !rule.clamps                            ? end
           : rule.window.lo + end < rule.window.hi ? rule.window.lo + end
                                                   : INT64_MAX;
}

// The indices that a table has entries for.
static inline TluRange tlu_index_range(TluIndexRule rule) {
    int64_t size = INT64_C(1) << rule.bits, lo = rule.is_signed ? -size / 2 : 0;
    return (TluRange){lo, lo + size - 1};
}

// The indices that inputs in `domain` can take, whether the table has them or not.
TluRange tlu_index_reach(TluIndexRule rule, TluRange domain);

// The inputs all of whose indices the table has.
TluRange tlu_index_inputs(TluIndexRule rule);

// Any rule as its consumers apply it: x has the place (clamp(x, lo, hi) - lo + bias) >> shift along
// its axis, counted from 0. Under approximate rounding that is the lower of its two, and an input
// that overflows takes the nearest end.
typedef struct {
    int64_t lo, hi, bias, shift;
} TluPlacing;

TluPlacing tlu_index_placing(TluIndexRule rule);

static inline int64_t tlu_place_of(TluPlacing placing, int64_t x) {
    return (CLAMP(x, placing.lo, placing.hi) - placing.lo + placing.bias) >> placing.shift;
}

uint32_t tlu_indexing_entries(const TluIndexing *indexing);

// A bound on the magnitude of every point at which an entry is computed.
int64_t tlu_indexing_reach(const TluIndexing *indexing);

// The index of each input at a place in the table.
void tlu_indexing_locate(const TluIndexing *indexing, uint32_t entry, int64_t *indices);
