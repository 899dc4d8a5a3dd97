// Clocks, in seconds.
#pragma once

#include <time.h>

static inline double tlu_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline double tlu_now(void) {
    return tlu_clock(CLOCK_MONOTONIC);
}

// The processor time of this thread, which a busy machine does not inflate.
static inline double tlu_time_used(void) {
    return tlu_clock(CLOCK_THREAD_CPUTIME_ID);
}
