// A line is bisected, left part first, until intervals show each part to be constant, undefined or
// monotone. A monotone part is constant between its steps, which are searched for. What stays
// unclear, or steps too often to gain by that, is enumerated.
#include "verify/prove.h"

#include "src/program/interval.h"
#include "src/tables/table.h"
#include "verify/breakpoints.h"

enum {
    MAX_DEPTH = 66,           // a line has fewer than 2^64 points
    MAX_ENUMERATED = 1 << 20, // at one go, so that the allowance is soon looked at again
    SEARCH_EFFORT = 2,        // of a point in a search, against one in a row
    TILE_EFFORT = 256,        // of a call to the kernel for two points
};

// Points `first` to `last` of the line.
typedef struct {
    uint64_t first, last;
    bool is_monotone;
} Part;

typedef struct {
    TluScanner scanner;
    const TluProgram *program;
    const double *params;
    TluScanner *enumerator;
    TluEvaluator *evaluator;
    TluInterval *scratch;
    bool has_elementary;
    uint64_t interval_effort; // vectors share the cost of arithmetic better than that of exp or erf
    const TluLine *line;
    TluSink *sink;
} Prover;

static uint64_t size_of(Part part) {
    return part.last - part.first + 1;
}

static int64_t input_at(const Prover *self, uint64_t point) {
    return self->line->start + (int64_t)point;
}

static bool enumerate(Prover *self, Part part) {
    TluLine line = {self->line->fixed, input_at(self, part.first), 1, size_of(part)};
    self->enumerator->scan(self->enumerator, &line, self->sink);
    self->scanner.evaluated += line.count;
    self->scanner.effort += line.count;
    return true;
}

// Returns how many evaluations it took.
static uint64_t emit_steps(Prover *self, Part part, double first, double last) {
    int64_t ends[TLU_BLOCK + 1];
    TluBreakpointSearch search = {
        .evaluator = self->evaluator,
        .fixed = self->line->fixed,
        .first = input_at(self, part.first),
        .last = input_at(self, part.last),
        .start = first,
        .direction = last > first ? 1 : -1,
        .levels = (int)fabs(last - first),
        .may_be_even = !self->has_elementary,
    };
    if (search.levels)
        tlu_breakpoints_find(&search, ends);
    ends[search.levels] = search.last;
    tlu_sink_runs(self->sink, (TluRunList){search.first, (int64_t)first, (int64_t)search.direction,
                                           (size_t)search.levels + 1, ends});
    return search.evaluations;
}

static bool settle_monotone(Prover *self, Part part) {
    _Alignas(64) double inputs[TLU_BLOCK] = {(double)input_at(self, part.first),
                                             (double)input_at(self, part.last)};
    _Alignas(64) double ends[TLU_BLOCK];
    tlu_evaluate_along(self->evaluator, self->line->fixed, (TluFeed){.values = inputs}, 2, ends);
    self->scanner.effort += TILE_EFFORT;
    if (!tlu_is_defined(ends[0]) || !tlu_is_defined(ends[1]))
        return size_of(part) <= TLU_BLOCK && enumerate(self, part);
    double levels = fabs(ends[1] - ends[0]);
    double trials = levels * (double)g_bit_storage(size_of(part));
    if (trials * SEARCH_EFFORT >= (double)size_of(part)) {
        // Unless it is short, a part of it may well be flat.
        bool is_short = size_of(part) <= MIN(levels * 8, MAX_ENUMERATED) ||
                        size_of(part) <= self->interval_effort;
        return is_short && enumerate(self, part);
    }
    if (levels > TLU_BLOCK)
        return false;
    uint64_t evaluations = emit_steps(self, part, ends[0], ends[1]);
    self->scanner.evaluated += MIN(evaluations + 2, size_of(part));
    self->scanner.effort += evaluations * SEARCH_EFFORT;
    return true;
}

// Gives the part's values to the sink, or returns false if it is to be halved.
static bool settle(Prover *self, Part *part) {
    if (part->is_monotone)
        return settle_monotone(self, *part);
    if (size_of(*part) <= self->interval_effort)
        return enumerate(self, *part);
    TluInterval inputs[2] = {tlu_interval((double)self->line->fixed, (double)self->line->fixed)};
    inputs[self->program->inputs - 1] =
        tlu_interval((double)input_at(self, part->first), (double)input_at(self, part->last));
    TluInterval bounds = tlu_interval_run(self->program, inputs, self->params, self->scratch);
    self->scanner.effort += self->interval_effort;
    if (tlu_interval_is_empty(bounds) || (bounds.lo == bounds.hi && !bounds.maybe_nan)) {
        self->sink->run(self->sink, tlu_interval_is_empty(bounds) ? NAN : bounds.lo,
                        size_of(*part));
        return true;
    }
    part->is_monotone = bounds.trend != TLU_TURNING;
    return part->is_monotone && settle_monotone(self, *part);
}

static uint64_t scan(TluScanner *scanner, const TluLine *line, TluSink *sink) {
    Prover *self = (Prover *)scanner;
    Part stack[MAX_DEPTH];
    self->line = line;
    self->sink = sink;
    stack[0] = (Part){0, line->count - 1, false};
    for (int depth = 1; depth > 0;) {
        Part part = stack[--depth];
        if (part.first > 0 && scanner->effort > scanner->allowance)
            return part.first;
        if (!settle(self, &part)) {
            uint64_t middle = part.first + (part.last - part.first) / 2;
            stack[depth++] = (Part){middle + 1, part.last, part.is_monotone};
            stack[depth++] = (Part){part.first, middle, part.is_monotone};
        }
    }
    return line->count;
}

static void bind(TluScanner *scanner, const double *params) {
    Prover *self = (Prover *)scanner;
    self->params = params;
    self->enumerator->bind(self->enumerator, params);
}

static void destroy(TluScanner *scanner) {
    Prover *self = (Prover *)scanner;
    tlu_scanner_free(self->enumerator);
    g_free(self->scratch);
    g_free(self);
}

TluScanner *tlu_prover_new(const TluKernel *kernel, const TluProgram *program, int64_t reach) {
    Prover *self = g_new(Prover, 1);
    *self = (Prover){
        .scanner = {bind, scan, destroy, .allowance = UINT64_MAX},
        .program = program,
        .enumerator = tlu_enumerator_new(kernel, program, reach),
        .scratch = g_new(TluInterval, program->length),
        .has_elementary = tlu_program_has_elementary(program),
    };
    self->interval_effort = self->has_elementary ? TLU_BLOCK : 3 * TLU_BLOCK;
    self->evaluator = tlu_enumerator_evaluator(self->enumerator);
    return &self->scanner;
}

TluScanner *tlu_prover_enumerator(TluScanner *prover) {
    return ((Prover *)prover)->enumerator;
}
