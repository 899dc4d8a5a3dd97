#include "verify/kinds.h"

#include "verify/trial.h"
#include "verify/unit.h"

const TluTaskKind TLU_TASK_KINDS[] = {
    {TLU_UNIT_TASK, tlu_unit_run},
    {TLU_TRIAL_TASK, tlu_trial_run},
    {NULL, NULL},
};
