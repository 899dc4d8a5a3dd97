// Says in the net where each risk would come true, so that an input can be searched for.
#pragma once

#include "src/lower/emit.h"

// The plan's last risk comes true where an element of `x` lies from `lo` to `hi`.
void tlu_hazard_within(const TluEmitter *emitter, TluNetNode *x, double lo, double hi);

// The same where an element leaves `allowed`. An end that `possible` does not pass is left out.
void tlu_hazard_outside(const TluEmitter *emitter, TluNetNode *x, TluRange possible,
                        TluRange allowed);
