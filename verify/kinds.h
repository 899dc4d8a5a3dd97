// Every kind of task that workers can run.
#pragma once

#include "src/task/task.h"

extern const TluTaskKind TLU_TASK_KINDS[];
