// What the libFuzzer targets share. They run the real commands on files in the current folder, and
// any error is a right answer: only a crash, a leak, undefined behaviour or a hang is a finding.
#pragma once

#include "cli/tables.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

void fuzz_write(const char *path, const uint8_t *data, size_t size);

// A driver with the options in `words`, which are split at spaces, or NULL if they are refused.
TluDriver *fuzz_start(TluArena *arena, const char *words);

// Whether the command ends without an error.
bool fuzz_command(TluCommand *command, const char *words);

// Whether building and checking the plan takes only a moment. Accepts NULL.
bool fuzz_is_small(const TluPlan *plan);

// Tries each format on the plan's artifact. `files` names it, and any model.
void fuzz_export(const TluPlan *plan, const char *files);

// A number at which code tends to break, or one near `old`.
int64_t fuzz_integer(GRand *random, int64_t old);
double fuzz_real(GRand *random, double old);

static inline size_t fuzz_below(GRand *random, size_t count) {
    return (size_t)g_rand_int_range(random, 0, (gint32)count);
}

#define fuzz_pick(random, choices) ((choices)[fuzz_below(random, G_N_ELEMENTS(choices))])
