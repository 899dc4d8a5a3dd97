// 1 / x and 1 / sqrt(x) in integers. A table with float32's precision would have millions of steps.
// So a small site gives an estimate, and one step of Newton's method squares its error.
#pragma once

#include "src/lower/subnet/rows.h"

typedef struct {
    int root;           // 1 for the reciprocal, and 2 for the inverse square root
    double least, most; // of x
    double levels;      // a power of two, which the result does not pass
    // The result is y * step. It is within `absolute` steps of a number that is itself within the
    // share `relative` of the true one.
    TluNetNode *y;
    double step, absolute, relative;
} TluInverse;

// Sets the members from `y` on. `x` has one integer for each row.
bool tlu_rows_invert(const TluRowNet *rows, TluNetNode *x, TluInverse *inverse, GError **error);
