// What stands for a cell's function where a table would have to round its inputs, or be large.
// `affine` and `thresholds` are outer(x); `sum` is outer(terms[0](a) + terms[1](b)), and `product`
// likewise. docs/forms.md explains them.
#pragma once

#include "src/forms/unary.h"

typedef struct {
    TluFormKind kind;
    bool is_exact; // as its finder claims; verification holds it to that
    TluUnary outer;
    // Of a sum or a product. Each term is a real operand of the model's join, times 2^exponent.
    TluUnary terms[TLU_MAX_INPUTS];
    int exponents[TLU_MAX_INPUTS];
} TluForm;

enum { TLU_MAX_EXPONENT = 400 }; // in magnitude, so that float64 scales by two of them exactly

// Where the last searches in a form's thresholds ended. It starts as zeros.
typedef struct {
    uint32_t outer, terms[TLU_MAX_INPUTS];
} TluCursor;

static inline bool tlu_form_is_join(TluFormKind kind) {
    return kind == TLU_SUM || kind == TLU_PRODUCT;
}

static inline int64_t tlu_form_combine(TluFormKind kind, int64_t a, int64_t b) {
    return kind == TLU_SUM ? a + b : a * b;
}

// All that two terms in these ranges can combine to. It is empty if that might pass 2^53.
TluRange tlu_form_combine_ranges(TluFormKind kind, TluRange a, TluRange b);

int64_t tlu_form_apply(const TluForm *form, const int64_t *inputs, TluCursor *cursor);

// The values from `inputs` on, as the last input rises by one each time. `guesses` of them change
// nothing, but spare a join most of its searches.
void tlu_form_apply_along(const TluForm *form, const int64_t *inputs, const double *guesses,
                          size_t count, TluCursor *cursor, int64_t *values);

// A stretch is the consecutive inputs up to `end` that all give one value, or all overflow.
typedef struct {
    int64_t end, value;
    bool overflows;
} TluStretch;

// A stretch from `inputs` on, as the one that is `moving` rises. It need not go on past `last`.
TluStretch tlu_form_stretch(const TluForm *form, const int64_t *inputs, uint32_t moving,
                            int64_t last, TluCursor *cursor);
