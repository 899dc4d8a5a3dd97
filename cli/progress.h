// Progress on stderr: a bar on a terminal, and a plain line now and then in a log.
#pragma once

#include "src/base/clock.h"
#include "src/task/workers.h"

typedef struct {
    TluProgress progress;
    bool is_terminal, is_drawn, is_finished;
    double started;
    double shown; // how long after the start it last showed anything
} TluMeter;

TluMeter tlu_meter(void);

// Takes the bar off the terminal, so that something else can be printed.
void tlu_meter_clear(TluMeter *meter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TluMeter, tlu_meter_clear)
