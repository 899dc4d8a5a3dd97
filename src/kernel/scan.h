// A scan gives a program's exact values along a line of integer inputs, in order. Tables are built
// and checked from scans alone, so the methods of verification differ only in how they scan.
#pragma once

#include "src/base/range.h"
#include "src/kernel/evaluator.h"

// The program's last input takes start, start + stride, ... With two inputs, the first is `fixed`.
typedef struct {
    int64_t fixed;
    int64_t start, stride;
    uint64_t count;
} TluLine;

// A run is a range of inputs with one value. In a list, run k has values[k] and ends at the input
// ends[k]. No run is empty, and neighbours differ. The line's stride must be 1.
typedef struct {
    int64_t first; // the first input of the first run
    size_t count;
    const int64_t *ends, *values;
    TluRange range; // holds the values
} TluRunList;

// Makes a list of runs, in place, by dropping the empty ones and joining equal neighbours.
TluRunList tlu_runs_merge(int64_t first, size_t count, int64_t *ends, int64_t *values);

// Removes the inputs up to `end`, which must be in the first run.
static inline void tlu_runs_skip(TluRunList *list, int64_t end) {
    bool is_over = end == *list->ends;
    list->first = end + 1;
    list->ends += is_over;
    list->values += is_over;
    list->count -= is_over;
}

// A function that is monotone on `inputs`. It starts at `start`, and moves through `levels` more
// integers, upward if `direction` is 1 and downward if it is -1.
typedef struct {
    TluRange inputs;
    int64_t start, direction;
    int levels;
} TluSlope;

// Receives a scan's values. Neighbouring runs may be equal. Only `run` is required: `block` is
// faster for short runs, and `list` removes as much from the front of a list as it can handle.
typedef struct TluSink TluSink;
struct TluSink {
    void (*run)(TluSink *sink, double value, uint64_t count);
    void (*block)(TluSink *sink, const double *values, size_t count);
    void (*list)(TluSink *sink, TluRunList *list);
    // A sink that knows what to expect can spare the scanner a search. It sets ends[k] to the last
    // input at which the function is at most k from its start. The scanner trusts none of them.
    bool (*guess)(TluSink *sink, const TluSlope *slope, double *ends);
};

// Gives the list to the sink. Whatever its `list` function leaves is given to it run by run.
void tlu_sink_runs(TluSink *sink, TluRunList list);

// A scanner belongs to one thread, and to the arena that it was made in.
typedef struct TluScanner TluScanner;
struct TluScanner {
    // Returns how many points it gave. A scanner that may stop early gives at least one.
    uint64_t (*scan)(TluScanner *scanner, const TluLine *line, TluSink *sink);
    const TluProgram *program; // must outlive the scanner
    TluEvaluator *evaluator;   // NULL if the scanner uses no kernel
    const double *params;
    uint64_t evaluated;         // how many points it has evaluated so far
    uint64_t effort, allowance; // work done and work allowed, counted in evaluations
};

// Chooses the function to scan. The parameters must stay in place until the next call.
void tlu_scanner_bind(TluScanner *scanner, const double *params);

// Scans the whole line into an array.
void tlu_scan_values(TluScanner *scanner, const TluLine *line, double *values);

// Evaluates every point with a vector kernel. It works on any scanner that has an evaluator.
uint64_t tlu_enumerate(TluScanner *scanner, const TluLine *line, TluSink *sink);

// Makes a scanner whose scan is tlu_enumerate. No input may be larger than `reach` in magnitude.
TluScanner *tlu_enumerator_new(TluArena *arena, const TluKernel *kernel, const TluProgram *program,
                               int64_t reach);
