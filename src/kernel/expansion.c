#include "src/kernel/expansion.h"

#include <glib.h>
#include <math.h>

// With centres this far apart, the first omitted term is below 2^-50 of each function's value. Zero
// is a centre, so an odd function keeps a small relative error near it.
#define SPACING 0x1p-5

#define FLAT_RADIUS 0x1p20

// The terms follow from exp' = exp.
static void expand_exp(double centre, double *terms) {
    terms[0] = exp(centre);
    for (int k = 1; k < TLU_TERMS; k++)
        terms[k] = terms[k - 1] / k;
}

static void expand_expm1(double centre, double *terms) {
    expand_exp(centre, terms);
    terms[0] = expm1(centre);
}

// The terms follow from erf'' = -2x erf'.
static void expand_erf(double centre, double *terms) {
    terms[0] = erf(centre);
    terms[1] = M_2_SQRTPI * exp(-centre * centre);
    for (int k = 2; k < TLU_TERMS; k++)
        terms[k] = -2 * (centre * (k - 1) * terms[k - 1] + (k - 2) * terms[k - 2]) / (k * (k - 1));
}

// The terms follow from tanh' = 1 - tanh^2.
static void expand_tanh(double centre, double *terms) {
    terms[0] = tanh(centre);
    for (int k = 1; k < TLU_TERMS; k++) {
        double square = 0;
        for (int i = 0; i < k; i++)
            square += terms[i] * terms[k - 1 - i];
        terms[k] = ((k == 1) - square) / k;
    }
}

// To within the margin, a function equals `below` left of `lo`, and `above` right of `hi`.
static const struct {
    void (*expand)(double centre, double *terms);
    double lo, below, hi, above;
} SERIES[TLU_PRIMITIVES] = {
    [TLU_EXP] = {expand_exp, -100, 0, 700, INFINITY},
    [TLU_EXPM1] = {expand_expm1, -40, -1, 700, INFINITY},
    [TLU_ERF] = {expand_erf, -6, -1, 6, 1},
    [TLU_TANH] = {expand_tanh, -20, -1, 20, 1},
};

bool tlu_expand(TluPrimitive op, double first, double last, TluExpansion *expansion) {
    TluExpansion made = {rint(first / SPACING) * SPACING, SPACING / 2, .is_flat = false};
    if (first < SERIES[op].lo)
        made = (TluExpansion){SERIES[op].lo - FLAT_RADIUS, FLAT_RADIUS, true, {SERIES[op].below}};
    else if (first > SERIES[op].hi)
        made = (TluExpansion){SERIES[op].hi + FLAT_RADIUS, FLAT_RADIUS, true, {SERIES[op].above}};
    if (!SERIES[op].expand || !(fabs(first - made.centre) < made.radius) ||
        !(fabs(last - made.centre) < made.radius))
        return false;
    if (!made.is_flat)
        SERIES[op].expand(made.centre, made.terms);
    *expansion = made;
    return true;
}
