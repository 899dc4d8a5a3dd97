#include "verify/forms/pairs.h"

#include "src/forms/join.h"
#include "verify/forms/parts.h"
#include "verify/prove.h"

// A slice is scanned along its first input if that is this many times as long as its second.
enum { TALL = 16 };

struct TluPairProver {
    TluPartsProver *parts; // NULL if the function has none
    TluProgram swapped;
    TluScanner *along_first;
    bool is_proved; // the form in hand is
};

TluPairProver *tlu_pair_prover_new(TluArena *arena, const TluKernel *kernel,
                                   const TluProgram *program, int64_t reach) {
    TluPairProver *self = tlu_new(arena, TluPairProver, 1);
    self->parts = tlu_parts_prover_new(arena, kernel, program);
    self->swapped = tlu_program_swapped(arena, program);
    self->along_first = tlu_arena_adopt(arena, tlu_prover_new(kernel, &self->swapped, reach),
                                        (GDestroyNotify)tlu_scanner_free);
    return self;
}

void tlu_pair_prover_start(TluPairProver *prover, const TluForm *form, const double *params,
                           const TluRange *windows) {
    prover->is_proved = prover->parts && tlu_parts_prove(prover->parts, form, params, windows);
}

static bool holds(TluRange outer, TluRange inner) {
    return outer.lo <= inner.lo && inner.hi <= outer.hi;
}

static bool has_no_fault(const TluSubject *subject, const TluSlice *slice) {
    for (int k = 0; k < TLU_MAX_INPUTS; k++)
        if (!holds(subject->info->limit, (TluRange){slice->lo[k], slice->hi[k]}))
            return false;
    return holds(slice->output, tlu_join_range(subject->form, slice));
}

// Each line has a tally of its own, so that the witnesses are the least in the usual order.
static void compare_along_first(TluPairProver *self, const TluSubject *subject,
                                const TluSlice *slice, TluTally *tally) {
    TluSubject turned = *subject;
    turned.moves_first = true;
    for (int64_t y = slice->lo[1]; y <= slice->hi[1]; y++) {
        TluSlice line = *slice;
        line.lo[1] = line.hi[1] = y;
        tlu_compare_slice(self->along_first, &turned, &line, tally);
    }
}

bool tlu_compare_pairs(TluPairProver *prover, TluScanner *scanner, const double *params,
                       const TluSubject *subject, TluSlice *slice, TluTally *tally) {
    if (prover->is_proved && has_no_fault(subject, slice)) {
        uint64_t points = tlu_slice_points(slice) * slice->weight;
        tlu_tally_merge(tally, &(TluTally){points, .bins = 1, .histogram = &points});
        return true;
    }
    if ((slice->hi[0] - slice->lo[0]) / TALL <= slice->hi[1] - slice->lo[1])
        return tlu_compare_slice(scanner, subject, slice, tally);
    prover->along_first->bind(prover->along_first, params);
    prover->along_first->effort = 0;
    compare_along_first(prover, subject, slice, tally);
    scanner->effort += prover->along_first->effort;
    return true;
}
