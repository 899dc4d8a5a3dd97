// Which input elements a convolution, a pool or a reduction combines into one output element.
#pragma once

#include "src/graph/field.h"
#include "src/net/sliding.h"
#include "src/ops/op.h"

typedef struct {
    TluSliding sliding; // the attributes of the net's node for it, unless it is whole
    TluShape output;    // a convolution's channels are left for the caller to set
    TluAxes axes;       // of the input, along which the window extends or slides
    TluAxes mixed;      // those along which it combines or moves elements, channels included
    int64_t taps;       // positions in the window; TLU_UNKNOWN if a shape is
    bool whole;         // it covers each of `axes` from end to end
    bool padded;        // some taps may fall on padding
    bool overhangs;     // ... or, under ceil_mode, beyond it
    bool is_even;       // a mean over it is to count the padding, whatever the node says
    bool may_miss;      // some window may hold nothing but padding
} TluFootprint;

// For Conv and ConvTranspose, whose `kernel` is the shape of their weights, and for pools (NULL).
bool tlu_footprint_sliding(const TluNode *node, const TluShape *kernel, TluFootprint *window,
                           GError **error);

// Fails unless a mean over the window divides by one number everywhere.
bool tlu_footprint_check_divisor(const TluNode *node, const TluFootprint *window, GError **error);

// For an AveragePool of known shape: pads the window so that no place overhangs. Returns what a
// mean over all its taps must be multiplied by, at each place, to give the node's own.
const TluField *tlu_footprint_make_even(TluArena *arena, const TluNode *node, TluFootprint *window);

// For any pool or reduction.
bool tlu_footprint_of(TluGraph *graph, const TluNode *node, TluFootprint *window, GError **error);
