// Suppose that each term equals its operand to the bit, and that the outer function equals the
// model's on everything that the terms can combine to. Then the form is right on every pair of
// inputs, and no pair need be visited. docs/soundness.md has the argument.
#include "verify/forms/pairs.h"

#include <float.h>

#include "src/forms/join.h"
#include "src/program/interval.h"
#include "verify/forms/sieve.h"
#include "verify/prove.h"

// A slice is scanned along its first input if that is this many times as long as its second.
enum { TALL = 16 };

// Where the current form was shown to be right, by its parts.
typedef enum { NOTHING, AWAY_FROM_STEPS, EVERYWHERE } Proof;

struct TluPairProver {
    TluProgram swapped;
    TluScanner *along_first;
    Proof proof;
    // The rest is set only if the function can be split into parts.
    TluJoin join;
    TluScanner *operands[TLU_MAX_INPUTS], *outer;
    TluInterval *scratch;
    TluSieve *sieve;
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
    self->scratch = tlu_new(arena, TluInterval, self->join.outer.length);
    self->sieve = tlu_sieve_new(arena);
    self->params = tlu_new(arena, double, program->params + TLU_JOIN_EXTRA_PARAMS);
    return self;
}

// Returns how far the term can be from its operand, in the term's own units. It is infinite if
// unknown.
static double term_error(TluScanner *operand, const TluUnary *term, int exponent, TluRange window) {
    _Alignas(64) double values[TLU_BLOCK];
    double unit = ldexp(1, -exponent), error = 0;
    uint32_t cursor = 0;
    if (window.hi - window.lo >= TLU_MAX_TERM_POINTS)
        return INFINITY;
    for (int64_t x = window.lo; x <= window.hi; x += TLU_BLOCK) {
        int64_t count = MIN(window.hi - x + 1, TLU_BLOCK);
        tlu_evaluate(operand->evaluator, &(TluFeed){NULL, (double)x, 1}, (size_t)count, values);
        for (int64_t i = 0; i < count; i++) {
            double gap = fabs((double)tlu_unary_apply(term, x + i, &cursor) * unit - values[i]);
            error = isnan(gap) ? INFINITY : MAX(error, gap);
        }
    }
    return error > 0 ? fmax(error / unit, DBL_MIN) : 0;
}

static TluRange combined_range(const TluForm *form, TluRange a, TluRange b) {
    return tlu_form_combine_ranges(form->kind, tlu_unary_range(&form->terms[0], a),
                                   tlu_unary_range(&form->terms[1], b));
}

// The outer function is compared as if it were a site of its own.
static bool is_outer_exact(TluPairProver *self, const TluForm *form, const TluRange *windows,
                           TluRange inputs) {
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

// The operands combine to within the doubt of what the terms do. If the outer function is monotone,
// and the form's own is right and has no threshold so near, then both give one value.
static bool start_sieve(TluPairProver *self, const TluForm *form, const TluRange *windows,
                        const double *errors) {
    const double roundings = 4; // of the model's op in float64, and outward to integers
    double doubt = form->kind == TLU_SUM
                       ? errors[0] + errors[1]
                       : errors[0] * (tlu_range_reach(form->terms[1].range) + errors[1]) +
                             errors[1] * tlu_range_reach(form->terms[0].range);
    doubt = ceil(doubt * (1 + 0x1p-40)) + roundings;
    TluRange inputs = combined_range(form, windows[0], windows[1]);
    TluInterval around = tlu_interval((double)inputs.lo - doubt, (double)inputs.hi + doubt);
    return tlu_is_defined(2 * around.lo) && tlu_is_defined(2 * around.hi) &&
           tlu_interval_run(&self->join.outer, &around, self->params, self->scratch).trend !=
               TLU_TURNING &&
           tlu_sieve_start(self->sieve, form, windows[1], (int64_t)doubt) &&
           is_outer_exact(self, form, windows, (TluRange){(int64_t)around.lo, (int64_t)around.hi});
}

// Finds how much the parts show of the form on the whole of `windows`. It may say too little.
static Proof prove_parts(TluPairProver *self, const TluForm *form, const double *params,
                         const TluRange *windows) {
    if (form->kind != self->join.kind || self->join.is_quotient ||
        (form->kind == TLU_SUM && form->exponents[0] != form->exponents[1]))
        return NOTHING;
    double errors[TLU_MAX_INPUTS];
    for (int k = 0; k < TLU_MAX_INPUTS; k++) {
        tlu_scanner_bind(self->operands[k], params);
        errors[k] = term_error(self->operands[k], &form->terms[k], form->exponents[k], windows[k]);
    }
    memcpy(self->params, params, self->swapped.params * sizeof *params);
    self->params[self->swapped.params] = tlu_join_unit(form->kind, form->exponents);
    if (!tlu_join_ignores_sign_of_zero(&self->join, self->params))
        return NOTHING;
    if (errors[0] > 0 || errors[1] > 0)
        return start_sieve(self, form, windows, errors) ? AWAY_FROM_STEPS : NOTHING;
    return form->is_exact &&
                   is_outer_exact(self, form, windows, combined_range(form, windows[0], windows[1]))
               ? EVERYWHERE
               : NOTHING;
}

void tlu_pair_prover_start(TluPairProver *prover, const TluForm *form, const double *params,
                           const TluRange *windows) {
    prover->proof = prover->outer ? prove_parts(prover, form, params, windows) : NOTHING;
}

static bool has_no_fault(const TluSubject *subject, const TluSlice *slice) {
    TluRange a = {slice->lo[0], slice->hi[0]}, b = {slice->lo[1], slice->hi[1]};
    TluRange values = tlu_unary_range(&subject->form->outer, combined_range(subject->form, a, b));
    return tlu_range_covers(subject->info->limit, tlu_range_hull(a, b)) &&
           tlu_range_covers(slice->output, values);
}

bool tlu_compare_pairs(TluPairProver *prover, TluScanner *scanner, const TluSubject *subject,
                       TluSlice *slice, TluTally *tally) {
    Proof proof = prover->proof && has_no_fault(subject, slice) ? prover->proof : NOTHING;
    if (proof == AWAY_FROM_STEPS)
        return tlu_sieve_compare(prover->sieve, scanner, subject, slice, tally);
    if (proof == EVERYWHERE) {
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
