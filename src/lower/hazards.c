#include "src/lower/hazards.h"

void tlu_hazard_within(const TluEmitter *emitter, TluNetNode *x, double lo, double hi) {
    TluHazard hazard = {emitter->bounds.plan->risks->len - 1, x, lo, hi};
    g_array_append_vals(emitter->net->hazards, &hazard, x && !x->tensor);
}

void tlu_hazard_outside(const TluEmitter *emitter, TluNetNode *x, TluRange possible,
                        TluRange allowed) {
    if (possible.lo < allowed.lo)
        tlu_hazard_within(emitter, x, -INFINITY, (double)allowed.lo - 1);
    if (possible.hi > allowed.hi)
        tlu_hazard_within(emitter, x, (double)allowed.hi + 1, INFINITY);
}
