// Where a sliding kernel meets one channel of a tensor. The channel is first copied into a padded
// one, so that every tap of every place lies inside it.
#pragma once

#include "src/net/net.h"

// Rows of elements in the padded channel.
typedef struct {
    const int64_t *starts;
    int64_t count, length, stride;
} TluRows;

typedef struct {
    int64_t size;        // of the padded channel
    TluRows channel;     // where the channel's own elements lie
    TluRows places;      // where the kernel's first tap lies, for each place
    const int64_t *taps; // how far each tap lies after the first
    int64_t tap_count;
    bool is_pointwise; // the places are just the channel's elements
} TluGrid;

// `slid` is the shape of the tensor that the node's kernel slides over, and `places` that of the
// one with an element for each place. In a transposed convolution, the first is the result.
bool tlu_grid_find(TluArena *arena, const TluNetNode *node, const TluShape *slid,
                   const TluShape *places, TluGrid *grid, GError **error);

static inline int64_t tlu_rows_size(TluRows rows) {
    return rows.count * rows.length;
}
