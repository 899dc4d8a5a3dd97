#include "src/kernel/scan.h"

#include <string.h>

#include "src/base/clones.h"

enum {
    MAX_RUNS = TLU_BLOCK / 8, // a block with more is cheaper to handle point by point
    PROMISING_RUN = 96,       // after a run this long, more of the same is likely
};

typedef struct {
    TluScanner scanner;
    TluEvaluator *evaluator;
    uint32_t inputs;
} Enumerator;

static uint64_t bits_of(const double *value) {
    uint64_t bits;
    memcpy(&bits, value, sizeof bits);
    return bits;
}

static inline size_t end_of_run(const double *values, size_t at, size_t count) {
    uint64_t first = bits_of(&values[at]);
    for (; at + 8 <= count; at += 8) {
        uint64_t differences = 0;
        for (size_t i = 0; i < 8; i++)
            differences |= bits_of(&values[at + i]) ^ first;
        if (differences)
            break;
    }
    while (at < count && bits_of(&values[at]) == first)
        at++;
    return at;
}

// Returns the length of the block's last run, or 0 if it was not split into runs.
TLU_VECTORISED static size_t deliver(const double *values, size_t count, TluSink *sink) {
    size_t length = 0;
    for (size_t at = 0, runs = 0; at < count; at += length, runs++) {
        if (runs >= 8 && runs * TLU_BLOCK > at * MAX_RUNS) {
            sink->block(sink, values + at, count - at);
            return 0;
        }
        length = end_of_run(values, at, count) - at;
        sink->run(sink, values[at], length);
    }
    return length;
}

void tlu_sink_runs(TluSink *sink, TluRunList list) {
    while (list.count) {
        if (sink->list)
            sink->list(sink, &list);
        if (!list.count)
            return;
        int64_t end = *list.ends;
        if (end >= list.first)
            sink->run(sink, (double)list.start, (uint64_t)(end - list.first) + 1);
        tlu_runs_skip(&list, end);
    }
}

static uint64_t scan(TluScanner *scanner, const TluLine *line, TluSink *sink) {
    const Enumerator *self = (Enumerator *)scanner;
    TluFeed feeds[2] = {{.start = (double)line->fixed}}, *moving = &feeds[self->inputs - 1];
    _Alignas(64) double block[TLU_BLOCK];
    size_t last_run = 0, filled = 0;
    moving->stride = (double)line->stride;
    for (uint64_t done = 0; done < line->count;) {
        moving->start = (double)(line->start + (int64_t)done * line->stride);
        if (last_run >= PROMISING_RUN) {
            double value = block[filled - 1];
            uint64_t more = tlu_evaluate_while(self->evaluator, feeds, line->count - done, value);
            if (more)
                sink->run(sink, value, more);
            done += more;
            last_run = 0;
        } else {
            filled = MIN(line->count - done, TLU_BLOCK);
            tlu_evaluate(self->evaluator, feeds, filled, block);
            last_run = deliver(block, filled, sink);
            done += filled;
        }
    }
    scanner->evaluated += line->count;
    return line->count;
}

static void bind(TluScanner *scanner, const double *params) {
    tlu_evaluator_bind(((Enumerator *)scanner)->evaluator, params);
}

static void destroy(TluScanner *scanner) {
    tlu_evaluator_free(((Enumerator *)scanner)->evaluator);
    g_free(scanner);
}

TluScanner *tlu_enumerator_new(const TluKernel *kernel, const TluProgram *program, int64_t reach) {
    Enumerator *self = g_new(Enumerator, 1);
    *self = (Enumerator){
        .scanner = {bind, scan, .free = destroy},
        .evaluator = tlu_evaluator_new(kernel, program, reach <= 1 << 23),
        .inputs = program->inputs,
    };
    return &self->scanner;
}

TluEvaluator *tlu_enumerator_evaluator(TluScanner *enumerator) {
    return ((Enumerator *)enumerator)->evaluator;
}

void tlu_scanner_free(TluScanner *scanner) {
    if (scanner)
        scanner->free(scanner);
}
