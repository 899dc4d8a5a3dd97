#include "verify/kinds.h"

#include "verify/unit.h"

const TluTaskKind TLU_TASK_KINDS[] = {
    {TLU_UNIT_TASK, tlu_unit_run},
    {NULL, NULL},
};
