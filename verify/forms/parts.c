#include "verify/forms/parts.h"

#include "src/forms/join.h"
#include "verify/judge.h"
#include "verify/prove.h"

struct TluPartsProver {
    const TluProgram *program;
    TluJoin join;
    TluEvaluator *operands[TLU_MAX_INPUTS];
    TluScanner *outer;
    double *params; // the cell's, and then the join's own
};

TluPartsProver *tlu_parts_prover_new(TluArena *arena, const TluKernel *kernel,
                                     const TluProgram *program) {
    TluPartsProver *self = tlu_new(arena, TluPartsProver, 1);
    if (program->inputs != 2 || !tlu_join_split(arena, program, &self->join))
        return NULL;
    self->program = program;
    for (int k = 0; k < TLU_MAX_INPUTS; k++)
        self->operands[k] =
            tlu_arena_adopt(arena, tlu_evaluator_new(kernel, &self->join.operands[k], false),
                            (GDestroyNotify)tlu_evaluator_free);
    self->outer = tlu_arena_adopt(arena, tlu_prover_new(kernel, &self->join.outer, INT64_MAX),
                                  (GDestroyNotify)tlu_scanner_free);
    self->params = tlu_new(arena, double, program->params + TLU_JOIN_EXTRA_PARAMS);
    return self;
}

static bool is_term_exact(TluEvaluator *operand, const TluUnary *term, int exponent,
                          TluRange window) {
    _Alignas(64) double values[TLU_BLOCK];
    double unit = ldexp(1, -exponent);
    uint32_t cursor = 0;
    if (window.hi - window.lo >= TLU_MAX_TERM_POINTS)
        return false;
    for (int64_t x = window.lo; x <= window.hi; x += TLU_BLOCK) {
        int64_t count = MIN(window.hi - x + 1, TLU_BLOCK);
        tlu_evaluate(operand, &(TluFeed){NULL, (double)x, 1}, (size_t)count, values);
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

// The outer function is judged as a site of its own.
static bool is_outer_exact(TluPartsProver *self, const TluForm *form, const TluRange *windows) {
    TluRange inputs = combined_range(form, windows[0], windows[1]);
    TluSiteInfo info = {TLU_FORM_SITE, {.count = 1}, .limit = tlu_range_of_bits(64)};
    TluForm alone = {form->outer.kind, .outer = form->outer};
    TluSubject subject = {&info, .form = &alone, .method = TLU_PROVE};
    TluSlice slice = {.weight = 1, {inputs.lo}, {inputs.hi}, .output = info.limit};
    TluTally tally = {0};
    self->outer->bind(self->outer, self->params);
    self->outer->allowance = self->outer->effort + tlu_join_max_effort(windows);
    bool is_exact = tlu_compare_slice(self->outer, &subject, &slice, &tally) && !tally.max_error &&
                    !tally.faults[TLU_UNDEFINED];
    tlu_tally_clear(&tally);
    return is_exact;
}

bool tlu_parts_prove(TluPartsProver *prover, const TluForm *form, const double *params,
                     const TluRange *windows) {
    if (!form->is_exact || form->kind != prover->join.kind || prover->join.is_quotient ||
        (form->kind == TLU_SUM && form->exponents[0] != form->exponents[1]))
        return false;
    for (int k = 0; k < TLU_MAX_INPUTS; k++) {
        tlu_evaluator_bind(prover->operands[k], params);
        if (!is_term_exact(prover->operands[k], &form->terms[k], form->exponents[k], windows[k]))
            return false;
    }
    memcpy(prover->params, params, prover->program->params * sizeof *params);
    prover->params[prover->program->params] = tlu_join_unit(form->kind, form->exponents);
    return tlu_join_ignores_sign_of_zero(&prover->join, prover->params) &&
           is_outer_exact(prover, form, windows);
}

TluRange tlu_join_range(const TluForm *form, const TluSlice *slice) {
    return tlu_unary_range(&form->outer,
                           combined_range(form, (TluRange){slice->lo[0], slice->hi[0]},
                                          (TluRange){slice->lo[1], slice->hi[1]}));
}
