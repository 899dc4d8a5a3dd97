#include "src/tables/index.h"

#include <glib.h>

enum { PAIRED_INDEX_BITS = 8 };

const char *const TLU_ROUNDINGS[] = {"exact", "truncate", "approximate", NULL};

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

TluIndexRule tlu_index_rule(const TluIndexOptions *options, uint32_t inputs, TluRange domain) {
    int most = MIN(options->max_index_bits, inputs > 1 ? PAIRED_INDEX_BITS : TLU_MAX_INDEX_BITS);
    int width = tlu_range_width(domain),
        bits = MIN(width, MIN(options->keep_bits ? options->keep_bits : most, most));
    TluIndexRule rule = {options->rounding, (uint8_t)(width - bits), (uint8_t)bits, domain.lo < 0};
    if (options->protects && tlu_index_reach(rule, domain).hi > tlu_index_range(rule).hi) {
        if (bits < most)
            rule.bits++;
        else
            rule.shift++;
    }
    return rule;
}

uint32_t tlu_indexing_entries(const TluIndexing *indexing) {
    uint32_t entries = 1;
    for (uint32_t k = 0; k < indexing->count; k++)
        entries <<= indexing->rules[k].bits;
    return entries;
}

int64_t tlu_indexing_reach(const TluIndexing *indexing) {
    int64_t reach = 0;
    for (uint32_t k = 0; k < indexing->count; k++)
        reach = MAX(reach, tlu_index_step(indexing->rules[k]) << indexing->rules[k].bits);
    return reach;
}

void tlu_indexing_locate(const TluIndexing *indexing, uint32_t entry, int64_t *indices) {
    for (uint32_t k = indexing->count; k-- > 0; entry >>= indexing->rules[k].bits) {
        uint32_t mask = (UINT32_C(1) << indexing->rules[k].bits) - 1;
        indices[k] = tlu_index_range(indexing->rules[k]).lo + (entry & mask);
    }
}
