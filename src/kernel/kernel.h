// A kernel is the accumulator machine, built for one instruction set and chosen at run time.
#pragma once

#include "src/kernel/expansion.h"
#include "src/kernel/rescale.h"

// The values of one input: an array, or if that is NULL, start, start + stride, and so on.
typedef struct {
    const double *values;
    double start, stride;
} TluFeed;

// A constant is stored in both lane formats, so that it can be broadcast straight from memory.
typedef struct {
    double wide;
    float narrow;
} TluConstant;

typedef struct {
    const TluUop *uops;
    TluConstant *constants;
    TluExpansion *expansions;   // the latest expansion that each micro-op used
    double *slots;              // each holds a tile of doubles, aligned to 64 bytes
    TluRescaleEstimate rescale; // if the tape begins with one
} TluMachine;

typedef struct TluKernel TluKernel;
struct TluKernel {
    const char *name;
    size_t tile; // how many inputs it evaluates at once

    // Evaluates one or more whole tiles into `out`. If `out` is NULL, it stops at the first tile in
    // which a result is not `awaited` (which may be NaN). Returns the number of tiles completed.
    size_t (*run)(const TluMachine *machine, const TluFeed *feeds, size_t tiles, double *out,
                  double awaited);

    const TluKernel *small; // the same kernel with the smallest tile, for a few inputs
};

// Returns the named kernel, or the fastest for NULL or "". Fails if this processor cannot run it.
const TluKernel *tlu_kernel_select(const char *name, GError **error);

// Lists the kernels that this processor can run, fastest first. Returns NULL after the last.
const TluKernel *tlu_kernel_at(size_t index);
