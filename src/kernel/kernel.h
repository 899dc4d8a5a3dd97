// The accumulator machine, built once for each instruction set and chosen at run time.
#pragma once

#include "src/kernel/expansion.h"
#include "src/kernel/tape.h"

// Where an input's values come from: an array, or else start, start + stride, ...
typedef struct {
    const double *values;
    double start, stride;
} TluFeed;

// In both kinds of lanes, so that a uop spreads it straight from memory.
typedef struct {
    double wide;
    float narrow;
} TluConstant;

typedef struct {
    const TluUop *uops;
    TluConstant *constants;
    TluExpansion *expansions; // the last that each uop used
    double *slots;            // a tile of doubles each, aligned to 64 bytes
} TluMachine;

typedef struct TluKernel TluKernel;
struct TluKernel {
    const char *name;
    size_t tile; // inputs that it evaluates at once

    // Evaluates one or more whole tiles into `out`. With no `out`, stops at the first tile in which
    // a result is not `awaited` (which may be NaN). Returns the number of tiles completed.
    size_t (*run)(const TluMachine *machine, const TluFeed *feeds, size_t tiles, double *out,
                  double awaited);

    const TluKernel *small; // the same with the smallest tile, for a few inputs
};

// The named kernel, or for NULL or "" the fastest. Fails if this processor cannot run it.
const TluKernel *tlu_kernel_select(const char *name, GError **error);

// Each kernel that this processor can run, fastest first; NULL after the last.
const TluKernel *tlu_kernel_at(size_t index);
