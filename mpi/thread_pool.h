// A rank's OpenMP threads, each running one whole unit after another. They leave the rank's main
// thread free to keep messages moving, and never call MPI themselves.
#pragma once

#include "src/kernel/kernel.h"

typedef struct TluCrew TluCrew;

// As OMP_NUM_THREADS and the rank's binding allow.
int tlu_crew_size(void);

TluCrew *tlu_crew_new(const TluKernel *kernel);

// Waits for the units given so far. Accepts NULL.
void tlu_crew_free(TluCrew *crew);

// Takes the unit over.
void tlu_crew_give(TluCrew *crew, GByteArray *unit);

// A reply, or NULL if none comes within the time.
GByteArray *tlu_crew_collect(TluCrew *crew, guint64 microseconds);
