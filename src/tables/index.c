#include "src/tables/index.h"

enum { PAIRED_INDEX_BITS = 8 };

const char *const TLU_ROUNDINGS[] = {"exact", "truncate", "approximate", NULL};
const char *const TLU_ENTRY_KINDS[] = {"point", "minimax", NULL};

static int bits_of(int64_t magnitude) {
    return magnitude > 0 ? 64 - __builtin_clzll((uint64_t)magnitude) : 0;
}

int tlu_range_width(TluRange range) {
    if (range.lo >= 0)
        return MAX(bits_of(range.hi), 1);
    return MAX(bits_of(~range.lo), bits_of(range.hi)) + 1;
}

TluRange tlu_index_reach(TluIndexRule rule, TluRange domain) {
    return (TluRange){tlu_index_of(rule, domain.lo),
                      tlu_index_of(rule, domain.hi) + tlu_index_slack(rule)};
}

TluRange tlu_index_inputs(TluIndexRule rule) {
    TluRange indices = tlu_index_range(rule);
    return (TluRange){rule.clamps ? INT64_MIN : tlu_index_end(rule, indices.lo - 1) + 1,
                      tlu_index_end(rule, indices.hi - tlu_index_slack(rule))};
}

TluPlacing tlu_index_placing(TluIndexRule rule) {
    TluRange indices = tlu_index_range(rule);
    if (rule.clamps)
        return (TluPlacing){rule.window.lo, rule.window.hi, tlu_index_bias(rule), rule.shift};
    return (TluPlacing){tlu_index_end(rule, indices.lo - 1) + 1, tlu_index_end(rule, indices.hi), 0,
                        rule.shift};
}

int tlu_index_most_bits(const TluIndexOptions *options, uint32_t inputs) {
    return MIN(options->max_index_bits, inputs > 1 ? PAIRED_INDEX_BITS : TLU_MAX_INDEX_BITS);
}

static int kept_bits(const TluIndexOptions *options, uint32_t inputs) {
    int most = tlu_index_most_bits(options, inputs);
    return options->keep_bits ? MIN(options->keep_bits, most) : most;
}

TluIndexRule tlu_index_rule(const TluIndexOptions *options, uint32_t inputs, TluRange domain) {
    int most = tlu_index_most_bits(options, inputs);
    int width = tlu_range_width(domain), bits = MIN(width, kept_bits(options, inputs));
    TluIndexRule rule = {options->rounding, (uint8_t)(width - bits), (uint8_t)bits,
                         .is_signed = domain.lo < 0};
    if (options->protects && tlu_index_reach(rule, domain).hi > tlu_index_range(rule).hi) {
        if (bits < most)
            rule.bits++;
        else
            rule.shift++;
    }
    return rule;
}

TluIndexRule tlu_window_rule(const TluIndexOptions *options, uint32_t inputs, TluRange window) {
    int bits = kept_bits(options, inputs);
    TluIndexRule rule = {options->rounding, (uint8_t)MAX(bits_of(window.hi - window.lo) - bits, 0),
                         .clamps = true, window};
    while (bits_of(tlu_index_reach(rule, window).hi) > bits)
        rule.shift++;
    rule.bits = (uint8_t)tlu_range_width(tlu_index_reach(rule, window));
    return rule;
}

bool tlu_index_rule_equal(TluIndexRule a, TluIndexRule b) {
    return a.rounding == b.rounding && a.shift == b.shift && a.bits == b.bits &&
           a.is_signed == b.is_signed && a.clamps == b.clamps && a.window.lo == b.window.lo &&
           a.window.hi == b.window.hi;
}

uint32_t tlu_indexing_entries(const TluIndexing *indexing) {
    uint32_t entries = 1;
    for (uint32_t k = 0; k < indexing->count; k++)
        entries <<= indexing->rules[k].bits;
    return entries;
}

int64_t tlu_indexing_reach(const TluIndexing *indexing) {
    int64_t reach = 0;
    for (uint32_t k = 0; k < indexing->count; k++) {
        TluIndexRule rule = indexing->rules[k];
        reach = MAX(reach, rule.clamps ? MAX(-rule.window.lo, rule.window.hi)
                                       : tlu_index_stride(rule) << rule.bits);
    }
    return reach;
}

void tlu_indexing_locate(const TluIndexing *indexing, uint32_t entry, int64_t *indices) {
    for (uint32_t k = indexing->count; k-- > 0; entry >>= indexing->rules[k].bits) {
        uint32_t mask = (UINT32_C(1) << indexing->rules[k].bits) - 1;
        indices[k] = tlu_index_range(indexing->rules[k]).lo + (entry & mask);
    }
}
