// The registers that a model's ops sum in, and that a runtime rescales in. A value that can leave
// one wraps there, so it is listed among the plan's risks, which fail the verdict.
#pragma once

#include "src/lower/state.h"

// Holds `sum`, the result of `node`, to the register that its op prescribes, if there is one.
// Returns whether it is too wide for that, and yet is allowed by --limit-bits.
bool tlu_check_sum_register(const TluPartition *partition, const TluNode *node,
                            const TluSource *sum);

// Holds the products inside a rebase site to the register that its scheme's runtime has for them.
void tlu_check_rebase_register(const TluPartition *partition, TluNetNode *node);
