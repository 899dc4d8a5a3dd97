#include "src/kernel/scan.h"

#include "src/base/clones.h"

enum {
    MAX_RUNS = TLU_BLOCK / 8, // a block with more runs is cheaper to handle point by point
    PROMISING_RUN = 96,       // after a run this long, more of the same is likely
};

// Values are compared by their bits, so that NaNs make runs too.
typedef uint64_t __attribute__((may_alias)) Bits;

static inline size_t end_of_run(const Bits *values, size_t at, size_t count) {
    uint64_t first = values[at];
    for (; at + 8 <= count; at += 8) {
        uint64_t differences = 0;
        for (size_t i = 0; i < 8; i++)
            differences |= values[at + i] ^ first;
        if (differences)
            break;
    }
    while (at < count && values[at] == first)
        at++;
    return at;
}

// Returns the length of the block's last run, or 0 if it was not split into runs.
TLU_VECTORISED static size_t deliver(const double *values, size_t count, TluSink *sink) {
    size_t length = 0;
    for (size_t at = 0, runs = 0; at < count; at += length, runs++) {
        if (runs >= 8 && runs * TLU_BLOCK > at * MAX_RUNS) {
            if (sink->block)
                sink->block(sink, values + at, count - at);
            for (; !sink->block && at < count; at++)
                sink->run(sink, values[at], 1);
            return 0;
        }
        length = end_of_run((const Bits *)values, at, count) - at;
        sink->run(sink, values[at], length);
    }
    return length;
}

TLU_VECTORISED TluRunList tlu_runs_merge(int64_t first, size_t count, int64_t *ends,
                                         int64_t *values) {
    int64_t idle = ends[0] < first, least = values[0], most = values[0];
    for (size_t k = 1; k < count; k++) {
        idle |= (ends[k] == ends[k - 1]) | (values[k] == values[k - 1]);
        least = MIN(least, values[k]);
        most = MAX(most, values[k]);
    }
    size_t kept = idle ? 0 : count;
    for (int64_t k = 0, reached = first - 1, held = INT64_MIN; idle && k < (int64_t)count; k++) {
        if (ends[k] == reached)
            continue;
        kept += values[k] != held;
        values[kept - 1] = held = values[k];
        ends[kept - 1] = reached = ends[k];
    }
    return (TluRunList){first, kept, ends, values, {least, most}};
}

void tlu_sink_runs(TluSink *sink, TluRunList list) {
    while (list.count) {
        if (sink->list)
            sink->list(sink, &list);
        if (!list.count)
            return;
        sink->run(sink, (double)*list.values, (uint64_t)(*list.ends - list.first) + 1);
        tlu_runs_skip(&list, *list.ends);
    }
}

uint64_t tlu_enumerate(TluScanner *scanner, const TluLine *line, TluSink *sink) {
    TluFeed feeds[2] = {{.start = (double)line->fixed}},
            *moving = &feeds[scanner->program->inputs - 1];
    _Alignas(64) double block[TLU_BLOCK];
    size_t last_run = 0, filled = 0;
    moving->stride = (double)line->stride;
    for (uint64_t done = 0; done < line->count;) {
        moving->start = (double)(line->start + (int64_t)done * line->stride);
        if (last_run >= PROMISING_RUN) {
            double value = block[filled - 1];
            uint64_t more =
                tlu_evaluate_while(scanner->evaluator, feeds, line->count - done, value);
            if (more)
                sink->run(sink, value, more);
            done += more;
            last_run = 0;
        } else {
            filled = MIN(line->count - done, TLU_BLOCK);
            tlu_evaluate(scanner->evaluator, feeds, filled, block);
            last_run = deliver(block, filled, sink);
            done += filled;
        }
    }
    scanner->evaluated += line->count;
    return line->count;
}

TluScanner *tlu_enumerator_new(TluArena *arena, const TluKernel *kernel, const TluProgram *program,
                               int64_t reach) {
    TluScanner self = {tlu_enumerate, program, tlu_evaluator_new(kernel, program, reach <= 1 << 23),
                       .allowance = UINT64_MAX};
    tlu_arena_adopt(arena, self.evaluator, (GDestroyNotify)tlu_evaluator_free);
    return tlu_arena_copy(arena, &self, 1, sizeof self);
}

void tlu_scanner_bind(TluScanner *scanner, const double *params) {
    scanner->params = params;
    if (scanner->evaluator)
        tlu_evaluator_bind(scanner->evaluator, params);
}

typedef struct {
    TluSink sink;
    double *next;
} ArraySink;

static void append_run(TluSink *sink, double value, uint64_t count) {
    while (count--)
        *((ArraySink *)sink)->next++ = value;
}

void tlu_scan_values(TluScanner *scanner, const TluLine *line, double *values) {
    scanner->scan(scanner, line, &(ArraySink){{.run = append_run}, values}.sink);
}
