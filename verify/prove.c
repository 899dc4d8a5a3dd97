// A line is bisected until intervals show each part to be constant, undefined or monotone. A
// monotone part is constant between its breakpoints, which are found by searching. A part that
// stays unclear, or that has too many breakpoints for a search to pay, is enumerated.
#include "verify/prove.h"

#include "src/base/clones.h"
#include "src/program/interval.h"
#include "verify/breakpoints.h"

enum {
    MAX_DEPTH = 66,           // a line has fewer than 2^64 points
    MAX_ENUMERATED = 1 << 20, // at a time, so that the allowance is soon checked again
    SEARCH_EFFORT = 2,        // the cost of a point in a search, relative to one in a scan
    TILE_EFFORT = 256,        // the cost of calling the kernel for just two points
};

typedef struct {
    TluScanner scanner;
    TluInterval *scratch;
    bool has_elementary;
    uint64_t interval_effort; // the cost of one evaluation on intervals
    // These describe the scan in progress.
    int64_t fixed;
    int64_t monotone_end; // the last input of the latest part that was shown to be monotone
    TluSink *sink;
} Prover;

static bool enumerate(Prover *self, TluRange part) {
    TluLine line = {self->fixed, part.lo, 1, tlu_range_size(part)};
    self->scanner.effort += tlu_enumerate(&self->scanner, &line, self->sink);
    return true;
}

TLU_VECTORISED static void emit_runs(TluSink *sink, TluSlope slope, const double *found) {
    _Alignas(64) int64_t ends[TLU_BLOCK + 1], values[TLU_BLOCK + 1];
    for (int64_t k = 0, value = slope.start; k < slope.levels; k++, value += slope.direction) {
        ends[k] = (int64_t)found[k];
        values[k] = value;
    }
    ends[slope.levels] = slope.inputs.hi;
    values[slope.levels] = slope.start + slope.levels * slope.direction;
    tlu_sink_runs(sink, tlu_runs_merge(slope.inputs.lo, (size_t)slope.levels + 1, ends, values));
}

// Finds the runs of a monotone part and gives them to the sink. Returns the evaluations spent.
static uint64_t emit_steps(Prover *self, TluRange part, double first, double last) {
    _Alignas(64) double ends[TLU_BLOCK];
    TluSlope slope = {part, (int64_t)first, last > first ? 1 : -1, (int)fabs(last - first)};
    TluBreakpointSearch search = {self->scanner.evaluator, self->fixed, slope,
                                  .may_be_even = !self->has_elementary};
    TluSink *sink = self->sink;
    if (slope.levels &&
        !(sink->guess && sink->guess(sink, &slope, ends) && tlu_breakpoints_confirm(&search, ends)))
        tlu_breakpoints_find(&search, ends);
    emit_runs(sink, slope, ends);
    return search.evaluations;
}

static bool settle_monotone(Prover *self, TluRange part) {
    _Alignas(64) double inputs[TLU_BLOCK] = {(double)part.lo, (double)part.hi};
    _Alignas(64) double ends[TLU_BLOCK];
    uint64_t size = tlu_range_size(part);
    tlu_evaluate_along(self->scanner.evaluator, self->fixed, (TluFeed){.values = inputs}, 2, ends);
    self->scanner.effort += TILE_EFFORT;
    if (!tlu_is_defined(ends[0]) || !tlu_is_defined(ends[1]))
        return size <= TLU_BLOCK && enumerate(self, part);
    double levels = fabs(ends[1] - ends[0]);
    double trials = levels * (double)g_bit_storage(size);
    if (trials * SEARCH_EFFORT >= (double)size) {
        // A long part is halved instead, since much of it may be flat.
        bool is_short = size <= MIN(levels * 8, MAX_ENUMERATED) || size <= self->interval_effort;
        return is_short && enumerate(self, part);
    }
    if (levels > TLU_BLOCK)
        return false;
    uint64_t evaluations = emit_steps(self, part, ends[0], ends[1]);
    self->scanner.evaluated += MIN(evaluations + 2, size);
    self->scanner.effort += evaluations * SEARCH_EFFORT;
    return true;
}

// Gives the part's values to the sink, or returns false if it is to be halved.
static bool settle(void *data, TluRange part) {
    Prover *self = data;
    const TluProgram *program = self->scanner.program;
    if (part.hi <= self->monotone_end)
        return settle_monotone(self, part);
    if (tlu_range_size(part) <= self->interval_effort)
        return enumerate(self, part);
    TluInterval inputs[2] = {tlu_interval((double)self->fixed, (double)self->fixed)};
    inputs[program->inputs - 1] = tlu_interval((double)part.lo, (double)part.hi);
    TluInterval bounds = tlu_interval_run(program, inputs, self->scanner.params, self->scratch);
    self->scanner.effort += self->interval_effort;
    if (tlu_interval_is_empty(bounds) || (bounds.lo == bounds.hi && !bounds.maybe_nan)) {
        self->sink->run(self->sink, tlu_interval_is_empty(bounds) ? NAN : bounds.lo,
                        tlu_range_size(part));
        return true;
    }
    if (bounds.trend == TLU_TURNING)
        return false;
    self->monotone_end = part.hi;
    return settle_monotone(self, part);
}

int64_t tlu_bisect(const TluScanner *scanner, TluRange inputs,
                   bool (*settle_part)(void *, TluRange), void *data) {
    TluRange stack[MAX_DEPTH];
    stack[0] = inputs;
    for (int depth = 1; depth > 0;) {
        TluRange part = stack[--depth];
        if (part.lo > inputs.lo && scanner->effort > scanner->allowance)
            return part.lo;
        if (!settle_part(data, part)) {
            int64_t middle = part.lo + (part.hi - part.lo) / 2;
            stack[depth++] = (TluRange){middle + 1, part.hi};
            stack[depth++] = (TluRange){part.lo, middle};
        }
    }
    return inputs.hi + 1;
}

static uint64_t scan(TluScanner *scanner, const TluLine *line, TluSink *sink) {
    Prover *self = (Prover *)scanner;
    self->fixed = line->fixed;
    self->monotone_end = INT64_MIN;
    self->sink = sink;
    TluRange inputs = {line->start, line->start + (int64_t)line->count - 1};
    return (uint64_t)(tlu_bisect(scanner, inputs, settle, self) - inputs.lo);
}

TluScanner *tlu_prover_new(TluArena *arena, const TluScanner *enumerator) {
    Prover self = {*enumerator, tlu_new(arena, TluInterval, enumerator->program->length),
                   .has_elementary = tlu_program_has_elementary(enumerator->program)};
    self.scanner.scan = scan;
    // Kernels are fastest on plain arithmetic, so an interval is then worth more points.
    self.interval_effort = self.has_elementary ? TLU_BLOCK : 3 * TLU_BLOCK;
    return tlu_arena_copy(arena, &self, 1, sizeof self);
}
