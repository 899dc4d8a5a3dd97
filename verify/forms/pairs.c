// Suppose that each term equals its operand to the bit, and that the outer function equals the
// model's on everything that the terms can combine to. Then the form is right on every pair of
// inputs, and no pair need be visited. docs/forms.md has the argument.
#include "verify/forms/pairs.h"

#include "src/forms/join.h"
#include "verify/prove.h"

// A slice is scanned along its first input if that is this many times as long as its second.
enum { TALL = 16 };

struct TluPairProver {
    TluProgram swapped;
    TluScanner *along_first;
    bool is_proved; // the current form was proved by its parts
    // The rest is set only if the function can be split into parts.
    TluJoin join;
    TluScanner *operands[TLU_MAX_INPUTS], *outer;
    double *params; // the cell's, and then the join's own
};

TluPairProver *tlu_pair_prover_new(TluArena *arena, const TluKernel *kernel,
                                   const TluProgram *program, int64_t reach) {
    TluPairProver *self = tlu_new(arena, TluPairProver, 1);
    self->swapped = tlu_program_swapped(arena, program);
    self->along_first =
        tlu_prover_new(arena, tlu_enumerator_new(arena, kernel, &self->swapped, reach));
    if (!tlu_join_split(arena, program, &self->join))
        return self;
    for (int k = 0; k < TLU_MAX_INPUTS; k++)
        self->operands[k] = tlu_enumerator_new(arena, kernel, &self->join.operands[k], INT64_MAX);
    self->outer =
        tlu_prover_new(arena, tlu_enumerator_new(arena, kernel, &self->join.outer, INT64_MAX));
    self->params = tlu_new(arena, double, program->params + TLU_JOIN_EXTRA_PARAMS);
    return self;
}

static bool is_term_exact(TluScanner *operand, const TluUnary *term, int exponent,
                          TluRange window) {
    _Alignas(64) double values[TLU_BLOCK];
    double unit = ldexp(1, -exponent);
    uint32_t cursor = 0;
    if (window.hi - window.lo >= TLU_MAX_TERM_POINTS)
        return false;
    for (int64_t x = window.lo; x <= window.hi; x += TLU_BLOCK) {
        int64_t count = MIN(window.hi - x + 1, TLU_BLOCK);
        tlu_evaluate(operand->evaluator, &(TluFeed){NULL, (double)x, 1}, (size_t)count, values);
        for (int64_t i = 0; i < count; i++)
            if ((double)tlu_unary_apply(term, x + i, &cursor) * unit != values[i])
                return false;
    }
    return true;
}

static TluRange combined_range(const TluForm *form, TluRange a, TluRange b) {
    return tlu_form_combine_ranges(form->kind, tlu_unary_range(&form->terms[0], a),
                                   tlu_unary_range(&form->terms[1], b));
}

// The outer function is compared as if it were a site of its own.
static bool is_outer_exact(TluPairProver *self, const TluForm *form, const TluRange *windows) {
    TluRange inputs = combined_range(form, windows[0], windows[1]);
    TluSiteInfo info = {TLU_FORM_SITE, {.count = 1}, .limit = tlu_range_of_bits(64)};
    TluForm alone = {form->outer.kind, .outer = form->outer};
    TluSubject subject = {&info, .form = &alone, .method = TLU_PROVE};
    TluSlice slice = {.weight = 1, {inputs.lo}, {inputs.hi}, .output = info.limit};
    g_auto(TluTally) tally = {0};
    tlu_scanner_bind(self->outer, self->params);
    self->outer->allowance = self->outer->effort + tlu_join_max_effort(windows);
    return tlu_compare_slice(self->outer, &subject, &slice, &tally) && !tally.max_error &&
           !tally.faults[TLU_UNDEFINED];
}

// Whether the form equals the function on the whole of `windows`. It may wrongly say no.
static bool are_parts_exact(TluPairProver *prover, const TluForm *form, const double *params,
                            const TluRange *windows) {
    if (!form->is_exact || form->kind != prover->join.kind || prover->join.is_quotient ||
        (form->kind == TLU_SUM && form->exponents[0] != form->exponents[1]))
        return false;
    for (int k = 0; k < TLU_MAX_INPUTS; k++) {
        tlu_scanner_bind(prover->operands[k], params);
        if (!is_term_exact(prover->operands[k], &form->terms[k], form->exponents[k], windows[k]))
            return false;
    }
    memcpy(prover->params, params, prover->swapped.params * sizeof *params);
    prover->params[prover->swapped.params] = tlu_join_unit(form->kind, form->exponents);
    return tlu_join_ignores_sign_of_zero(&prover->join, prover->params) &&
           is_outer_exact(prover, form, windows);
}

void tlu_pair_prover_start(TluPairProver *prover, const TluForm *form, const double *params,
                           const TluRange *windows) {
    prover->is_proved = prover->outer && are_parts_exact(prover, form, params, windows);
}

static bool has_no_fault(const TluSubject *subject, const TluSlice *slice) {
    TluRange a = {slice->lo[0], slice->hi[0]}, b = {slice->lo[1], slice->hi[1]};
    TluRange values = tlu_unary_range(&subject->form->outer, combined_range(subject->form, a, b));
    return tlu_range_covers(subject->info->limit, tlu_range_hull(a, b)) &&
           tlu_range_covers(slice->output, values);
}

bool tlu_compare_pairs(TluPairProver *prover, TluScanner *scanner, const TluSubject *subject,
                       TluSlice *slice, TluTally *tally) {
    if (prover->is_proved && has_no_fault(subject, slice)) {
        uint64_t points = tlu_slice_points(slice) * slice->weight;
        tlu_tally_merge(tally, &(TluTally){points, .bins = 1, .histogram = &points});
        return true;
    }
    if ((slice->hi[0] - slice->lo[0]) / TALL <= slice->hi[1] - slice->lo[1])
        return tlu_compare_slice(scanner, subject, slice, tally);
    tlu_scanner_bind(prover->along_first, scanner->params);
    prover->along_first->effort = 0;
    // Each line is merged into the tally on its own, so that the least point is still the one
    // kept.
    TluSubject turned = *subject;
    turned.moves_first = true;
    for (int64_t y = slice->lo[1]; y <= slice->hi[1]; y++) {
        TluSlice line = *slice;
        line.lo[1] = line.hi[1] = y;
        tlu_compare_slice(prover->along_first, &turned, &line, tally);
    }
    scanner->effort += prover->along_first->effort;
    return true;
}
