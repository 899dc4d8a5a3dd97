// What the subnets of the normalizers share: integers for each element or for each row, and the
// inner sites between them.
#pragma once

#include "src/lower/state.h"
#include "src/lower/subnet/arithmetic.h"

#define TLU_HALF_STEP 0.501 // what one rounding can cost, with that of float64 before it

// A quantizer after a normalizer can be coarse, so that a result on the wrong side of a tie changes
// the network's answer. So the result has about float32's precision: this many steps each way.
#define TLU_RESULT_STEPS 0x1p26

typedef struct {
    TluPartition *partition;
    const TluEmitter *emitter;
    const TluNormalizer *op;
    const TluValue *each; // the result, which has the shape of the input
    TluValue row;         // likewise, but with an extent of 1 along the axes of a row
    double tolerance;     // of the result; it says how closely an inexact input is followed
} TluRowNet;

// The same tensor with one positive scale and one zero point, and no offset. If it has to be
// rounded for that, its steps are fine enough for `tolerance`.
const TluSource *tlu_rows_even(const TluRowNet *self, const TluSource *x, double tolerance);

TluNetNode *tlu_rows_reduce(const TluRowNet *self, TluReduceVariant variant, TluNetNode *x);

// a - b, for each element.
TluNetNode *tlu_rows_subtract(const TluRowNet *self, TluNetNode *a, TluNetNode *b);

// The nearest integer to a * b * factor, between two limits. The factor is a power of two.
TluNetNode *tlu_rows_multiply(const TluRowNet *self, TluNetNode *a, TluNetNode *b, double factor,
                              double lo, double hi);

// x between two limits, in its own shape.
TluNetNode *tlu_rows_clamp(const TluRowNet *self, TluNetNode *x, double lo, double hi);

// The nearest integer to x over a power of two, likewise.
TluNetNode *tlu_rows_coarsen(const TluRowNet *self, TluNetNode *x, double factor);

// An inner site. Its names end in "/" and these, after that of the normalizer's result.
typedef struct {
    const char *name, *input, *formula;
    TluBuilder *builder;
    TluRef result;
    uint64_t drift; // is set to how far the slack of its input can move its result
} TluRowSite;

// The program of the first takes the integers themselves, and that of the second what they hold.
TluNetNode *tlu_rows_site(const TluRowNet *self, TluRowSite *site, TluNetNode *x, GError **error);
TluNetNode *tlu_rows_site_of(const TluRowNet *self, TluRowSite *site, const TluSource *x,
                             GError **error);
