// A form represents a cell's function where a table would be large or would round its inputs.
// `affine` and `thresholds` compute outer(x). The two joins, `sum` and `product`, compute
// outer(terms[0](a) + terms[1](b)) or the same with a product. docs/precision.md explains them.
#pragma once

#include "src/forms/unary.h"

typedef struct {
    TluFormKind kind;
    bool is_exact; // claimed by whoever found it, and checked by verification
    TluUnary outer;
    // Only a join has these. Each term is a real operand of the model's op, times 2^exponent.
    TluUnary terms[TLU_MAX_INPUTS];
    int exponents[TLU_MAX_INPUTS];
} TluForm;

enum { TLU_MAX_EXPONENT = 400 }; // a bound on magnitude, so that float64 can scale by two exactly

// Remembers where the latest searches in a form's thresholds ended. It must start as zeros.
typedef struct {
    uint32_t outer, terms[TLU_MAX_INPUTS];
} TluCursor;

static inline bool tlu_form_is_join(TluFormKind kind) {
    return kind == TLU_SUM || kind == TLU_PRODUCT;
}

static inline int64_t tlu_form_combine(TluFormKind kind, int64_t a, int64_t b) {
    return kind == TLU_SUM ? a + b : a * b;
}

// Returns the range that two terms can combine to, or an empty range if that might pass 2^53.
TluRange tlu_form_combine_ranges(TluFormKind kind, TluRange a, TluRange b);

int64_t tlu_form_apply(const TluForm *form, const int64_t *inputs, TluCursor *cursor);

// Computes `count` values, starting at `inputs` and raising the last input by one each time. The
// `guesses` of those values never change the result, but good ones spare a join most searches.
void tlu_form_apply_along(const TluForm *form, const int64_t *inputs, const double *guesses,
                          size_t count, TluCursor *cursor, int64_t *values);

// A stretch is a range of inputs, up to `end`, that all give one value or all overflow.
typedef struct {
    int64_t end, value;
    bool overflows;
} TluStretch;

// Returns the stretch that starts at `inputs`, as the input `moving` rises. It may stop at `last`.
TluStretch tlu_form_stretch(const TluForm *form, const int64_t *inputs, uint32_t moving,
                            int64_t last, TluCursor *cursor);
