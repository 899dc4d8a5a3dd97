#include "verify/kinds.h"

#include "src/net/hashes.h"
#include "src/net/weights.h"
#include "src/sizing/outputs.h"
#include "verify/trial.h"
#include "verify/unit.h"
#include "verify/witness/task.h"

const TluTaskKind TLU_TASK_KINDS[] = {
    {TLU_WEIGHTS_TASK, tlu_weights_task_run}, {TLU_HASH_TASK, tlu_hash_task_run},
    {TLU_DECLARE_TASK, tlu_declare_task_run}, {TLU_UNIT_TASK, tlu_unit_run},
    {TLU_TRIAL_TASK, tlu_trial_run},          {TLU_SEARCHER_TASK, tlu_searcher_task_run},
    {TLU_CLIMB_TASK, tlu_climb_task_run},     {NULL, NULL},
};
