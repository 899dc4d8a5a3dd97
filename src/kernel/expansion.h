// Neighbouring inputs give an elementary function neighbouring arguments. One short Taylor series
// serves thousands of them, at a fraction of the cost of a routine that takes any argument.
#pragma once

#include "src/program/primitive.h"

enum { TLU_TERMS = 8 };

// Within `radius` of `centre`, the sum of terms[k] (x - centre)^k estimates the function well
// inside TLU_ESTIMATE_MARGIN. An expansion that is all zeros covers no argument.
typedef struct {
    double centre, radius;
    bool is_flat; // all terms but the first are 0
    double terms[TLU_TERMS];
} TluExpansion;

// Makes an expansion that covers both `first` and `last`, or returns false and changes nothing.
bool tlu_expand(TluPrimitive op, double first, double last, TluExpansion *expansion);
