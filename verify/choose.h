// The search behind `--keep-bits auto`.
#pragma once

#include "src/tables/plan.h"

// Has a lookup keep the fewest bits at which no index overflows and no error is above `max_error`,
// or the most that it may if there are none. It runs on the rank's threads.
void tlu_choose_bits(TluSite *site, int64_t max_error);
