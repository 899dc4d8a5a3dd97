// A mask hides some of a Softmax's logits, by adding a huge negative number to them or by putting
// one in their place. No integer holds such a number beside fine steps. But any number that leaves
// the hidden logits no weight gives the same result.
#pragma once

#include "src/lower/subnet/rows.h"

typedef struct {
    const TluRowNet *rows;
    const TluSource *scores;  // the logits before any mask
    TluNetNode *count;        // of the masks that hide each element; NULL if there is no mask
    const TluField *fixed;    // the part of that count that the constant masks give
    double varying;           // the most that the other masks add to it
    double depth, shallowest; // the magnitudes of the greatest and of the least huge number
    bool adds, fills;
} TluMasked;

// Takes the masks off the input of the normalizer in `rows`, which the caller has set.
bool tlu_masks_split(TluMasked *self, GError **error);

// The logits, in which a hidden one lies at least `cutoff` below any that is less hidden. `scores`
// stands for the same as that member, and has one scale.
const TluSource *tlu_masks_apply(const TluMasked *self, const TluSource *scores, double cutoff,
                                 GError **error);
