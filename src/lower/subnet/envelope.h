// Intervals bound each element alone. But the elements of a normalizer's row cannot all be large at
// once, and that bounds a product of the row far more tightly. Without it, the domains of a
// transformer grow with each layer.
#pragma once

#include "src/lower/subnet/rows.h"

typedef enum { TLU_BOUNDS_SUM, TLU_BOUNDS_LENGTH } TluEnvelopeKind;

// Element i of each row lies within radius * |u[i]| + margin of the centre. The magnitudes in u sum
// to at most 1, or else their squares do.
typedef struct {
    TluEnvelopeKind kind;
    double radius, margin, centre;
} TluEnvelope;

// Records what is known of the rows of `x`.
void tlu_envelope_start(const TluRowNet *rows, TluNetNode *x, TluEnvelope envelope);

// Clamps the sums of a matrix product to the bounds that its left operand's envelope gives, if it
// has one. That changes no sum, and puts the bounds into the net, where intervals find them.
const TluSource *tlu_envelope_narrow(const TluPartition *partition, const TluValue *like,
                                     const TluSource *sum);
