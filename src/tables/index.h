// Index rules, which round an input to the index of a table.
#pragma once

#include <stddef.h>

#include "src/base/range.h"

enum { TLU_MAX_INPUTS = 2, TLU_MAX_KEEP_BITS = 16, TLU_MAX_INDEX_BITS = 24 };

// The widest input that may be clamped. Float64 must hold its distance from the window.
enum { TLU_MAX_CLAMPED_BITS = 50 };

typedef enum { TLU_EXACT, TLU_TRUNCATE, TLU_APPROXIMATE } TluRounding;
extern const char *const TLU_ROUNDINGS[]; // their names, then NULL

// An entry holds f at its index's own point, or the value whose largest error is least.
typedef enum { TLU_AT_POINT, TLU_MINIMAX } TluEntries;
extern const char *const TLU_ENTRY_KINDS[]; // their names, then NULL

typedef struct {
    int keep_bits; // 0 to round nothing
    int max_index_bits;
    uint8_t rounding; // TluRounding
    bool protects;    // makes room for the index that rounding up can reach
    bool clamps;
    bool is_auto;          // `keep_bits` is the fewest that meet the site's error bound
    uint8_t entries;       // TluEntries
    bool is_exact;         // no option asked for rounded tables, so the above are unused
    bool needs_thresholds; // an exact site of one input must take thresholds
    bool chooses_clamp;    // `clamps` is whichever costs Concrete less
} TluIndexOptions;

typedef struct {
    uint8_t rounding; // TluRounding
    uint8_t shift;    // how many low bits are removed
    uint8_t bits;
    bool is_signed;
    bool clamps; // the input is clamped to the window, and counted from its start
    TluRange window;
} TluIndexRule;

// The rules for a table's inputs. The first input's index varies slowest.
typedef struct {
    uint32_t count;
    TluIndexRule rules[TLU_MAX_INPUTS];
} TluIndexing;

// Returns the fewest bits that hold the range, with a sign bit if it has negative values.
int tlu_range_width(TluRange range);

// Returns the range of a signed integer of `bits` bits.
static inline TluRange tlu_range_of_bits(int bits) {
    int64_t hi = (int64_t)(UINT64_MAX >> 1 >> (64 - bits));
    return (TluRange){-hi - 1, hi};
}

// Returns the rule for one input of a site that has `inputs`. Its cells' domains span `domain`.
TluIndexRule tlu_index_rule(const TluIndexOptions *options, uint32_t inputs, TluRange domain);

// Returns the rule that clamps to `window` and removes the fewest bits that the options allow.
TluIndexRule tlu_window_rule(const TluIndexOptions *options, uint32_t inputs, TluRange window);

// Returns the widest index that the options allow for one input of a site that has `inputs`.
int tlu_index_most_bits(const TluIndexOptions *options, uint32_t inputs);

bool tlu_index_rule_equal(TluIndexRule a, TluIndexRule b);

// Returns what is added to an input before its low bits are dropped.
static inline int64_t tlu_index_bias(TluIndexRule rule) {
    return rule.rounding == TLU_EXACT ? (INT64_C(1) << rule.shift) / 2 : 0;
}

// Returns 1 if an input may also take the index above its own, as in approximate rounding.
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

// Returns the input that an index stands for. That is never outside the window, so a clamping table
// returns only values that the function takes.
static inline int64_t tlu_index_point(TluIndexRule rule, int64_t index) {
    int64_t point = index * tlu_index_stride(rule);
    return rule.clamps ? MIN(rule.window.lo + point, rule.window.hi) : point;
}

// Returns the last input whose own index is at most `index`.
static inline int64_t tlu_index_end(TluIndexRule rule, int64_t index) {
    int64_t end = (index + 1) * tlu_index_stride(rule) - tlu_index_bias(rule) - 1;
    return !rule.clamps                            ? end
           : rule.window.lo + end < rule.window.hi ? rule.window.lo + end
                                                   : INT64_MAX;
}

// Returns the indices that a table has entries for.
static inline TluRange tlu_index_range(TluIndexRule rule) {
    int64_t size = INT64_C(1) << rule.bits, lo = rule.is_signed ? -size / 2 : 0;
    return (TluRange){lo, lo + size - 1};
}

// Returns the indices that inputs in `domain` can take, whether the table has them or not.
TluRange tlu_index_reach(TluIndexRule rule, TluRange domain);

// Returns the inputs that do not overflow: the table has every index that they can take.
TluRange tlu_index_inputs(TluIndexRule rule);

// An index rule in the form that exports use: x has the place (clamp(x, lo, hi) - lo + bias) >>
// shift along its axis, counted from 0. Under approximate rounding that is the lower of its two
// places. An input that overflows takes the nearest end of the table.
typedef struct {
    int64_t lo, hi, bias, shift;
} TluPlacing;

TluPlacing tlu_index_placing(TluIndexRule rule);

static inline int64_t tlu_place_of(TluPlacing placing, int64_t x) {
    return (CLAMP(x, placing.lo, placing.hi) - placing.lo + placing.bias) >> placing.shift;
}

uint32_t tlu_indexing_entries(const TluIndexing *indexing);

// Returns a bound on the magnitude of every point at which an entry is computed.
int64_t tlu_indexing_reach(const TluIndexing *indexing);

// Sets the index of each input for one entry of the table.
void tlu_indexing_locate(const TluIndexing *indexing, uint32_t entry, int64_t *indices);
