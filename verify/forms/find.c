// The two terms of a join and its outer function are each a function of one integer, so each is
// found in the same way as the form of a site with one input.
#include "verify/forms/find.h"

#include "src/forms/fit.h"
#include "src/forms/scaling.h"
#include "src/forms/words.h"
#include "verify/composition.h"
#include "verify/prove.h"

struct TluFinder {
    const TluProgram *program;
    bool needs_thresholds;
    TluFitter *outer, *terms[TLU_MAX_INPUTS];
    GArray *words;
    // The rest is set only for a join.
    TluJoin join;
    TluScaler *scaler;
    double *params; // the cell's, and then the join's own
};

static TluFitter *new_fitter(TluArena *arena, const TluKernel *kernel, const TluProgram *program,
                             int64_t reach) {
    TluScanner *enumerator = tlu_enumerator_new(arena, kernel, program, reach);
    return tlu_fitter_new(arena, tlu_prover_new(arena, enumerator));
}

TluFinder *tlu_finder_new(TluArena *arena, const TluKernel *kernel, const TluProgram *program,
                          const TluSiteInfo *info) {
    TluFinder *self = tlu_new(arena, TluFinder, 1);
    *self = (TluFinder){program, info->needs_thresholds,
                        .words = tlu_arena_array(arena, sizeof(int64_t))};
    if (program->inputs == 1 || !tlu_join_split(arena, program, &self->join)) {
        TluScanner *enumerator = tlu_enumerator_new(arena, kernel, program, info->reach);
        self->outer =
            tlu_fitter_new(arena, tlu_composition_new(arena, kernel, enumerator, info->reach));
        return self;
    }
    self->outer = new_fitter(arena, kernel, &self->join.outer, INT64_MAX);
    for (int k = 0; k < TLU_MAX_INPUTS; k++)
        self->terms[k] = new_fitter(arena, kernel, &self->join.terms[k], info->reach);
    self->scaler = tlu_scaler_new(arena, kernel, &self->join);
    self->params = tlu_new(arena, double, program->params + TLU_JOIN_EXTRA_PARAMS);
    return self;
}

static TluFitRequest request_for(TluRange window, uint64_t max_effort, bool needs_thresholds) {
    bool is_small = window.hi - window.lo < TLU_ALWAYS_EXACT_POINTS;
    return (TluFitRequest){window, is_small ? TLU_ALWAYS_EXACT_POINTS : TLU_MAX_STEPS, max_effort,
                           needs_thresholds};
}

static void find_join(TluFinder *self, const double *params, const TluRange *windows,
                      TluForm *form) {
    TluScaling scaling = tlu_scaler_choose(self->scaler, params, windows);
    double *extra = self->params + self->program->params;
    memcpy(self->params, params, self->program->params * sizeof *params);
    *form = (TluForm){self->join.kind, .is_exact = scaling.is_exact};
    for (int k = 0; k < TLU_MAX_INPUTS; k++) {
        extra[0] = ldexp(1, form->exponents[k] = scaling.exponents[k]);
        extra[1] = scaling.limits[k];
        TluFitRequest request = {windows[k], TLU_MAX_TERM_POINTS, UINT64_MAX, false};
        form->is_exact &= tlu_fit_unary(self->terms[k], self->params, request, &form->terms[k]);
    }
    extra[0] = tlu_join_unit(form->kind, form->exponents);
    TluRange all = tlu_form_combine_ranges(form->kind, form->terms[0].range, form->terms[1].range);
    form->is_exact &=
        tlu_fit_unary(self->outer, self->params,
                      request_for(all, tlu_join_max_effort(windows), false), &form->outer);
    form->is_exact &= tlu_join_ignores_sign_of_zero(&self->join, self->params);
}

TluTable tlu_finder_find(TluFinder *finder, const double *params, const TluRange *windows) {
    TluForm form = {0};
    if (finder->scaler) {
        find_join(finder, params, windows, &form);
    } else {
        form.is_exact =
            tlu_fit_unary(finder->outer, params,
                          request_for(*windows, UINT64_MAX, finder->needs_thresholds), &form.outer);
        form.kind = form.outer.kind;
    }
    return tlu_form_write(&form, finder->words);
}
