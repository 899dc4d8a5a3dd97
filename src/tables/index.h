// How an input is rounded to the index of a table.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TLU_MAX_INPUTS = 2, TLU_MAX_KEEP_BITS = 16, TLU_MAX_INDEX_BITS = 24 };

typedef enum { TLU_EXACT, TLU_TRUNCATE, TLU_APPROXIMATE } TluRounding;
extern const char *const TLU_ROUNDINGS[]; // their names, then NULL

typedef struct {
    int64_t lo, hi;
} TluRange;

typedef struct {
    int keep_bits; // 0 to round nothing
    int max_index_bits;
    TluRounding rounding;
    bool protects; // against overflow
} TluIndexOptions;

typedef struct {
    uint8_t rounding; // TluRounding
    uint8_t shift;    // low bits removed
    uint8_t bits;
    bool is_signed;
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

// What is added to an input before its low bits are dropped.
static inline int64_t tlu_index_bias(TluIndexRule rule) {
    return rule.rounding == TLU_EXACT ? (INT64_C(1) << rule.shift) / 2 : 0;
}

// 1 if an input may also take the index above its own, else 0.
static inline int tlu_index_slack(TluIndexRule rule) {
    return rule.rounding == TLU_APPROXIMATE && rule.shift > 0;
}

static inline int64_t tlu_index_of(TluIndexRule rule, int64_t x) {
    return (x + tlu_index_bias(rule)) >> rule.shift;
}

static inline int64_t tlu_index_step(TluIndexRule rule) {
    return INT64_C(1) << rule.shift;
}

// The indices that a table has entries for.
static inline TluRange tlu_index_range(TluIndexRule rule) {
    int64_t size = INT64_C(1) << rule.bits, lo = rule.is_signed ? -size / 2 : 0;
    return (TluRange){lo, lo + size - 1};
}

// The indices that inputs in `domain` can take, whether the table has them or not.
TluRange tlu_index_reach(TluIndexRule rule, TluRange domain);

uint32_t tlu_indexing_entries(const TluIndexing *indexing);

// A bound on the magnitude of every input, and of every point at which an entry is computed.
int64_t tlu_indexing_reach(const TluIndexing *indexing);

// The index of each input at a place in the table.
void tlu_indexing_locate(const TluIndexing *indexing, uint32_t entry, int64_t *indices);
