// Progress on stderr: a bar on a terminal, and a plain line now and then in a log.
#pragma once

#include "src/task/workers.h"

extern TluProgress tlu_meter;

// Takes the bar off the terminal, so that something else can be printed.
void tlu_meter_clear(void);
