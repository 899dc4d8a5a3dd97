// Declares the outputs of a site's cells on all the ranks.
#pragma once

#include "src/tables/plan.h"
#include "src/task/workers.h"

// Does what tlu_site_declare does. `workers` may be NULL.
bool tlu_site_declare_on(TluWorkers *workers, TluSite *site, GError **error);

#define TLU_DECLARE_TASK "declare outputs"
bool tlu_declare_task_run(TluReader *input, const TluKernel *kernel, GByteArray *output,
                          GError **error);
