#include "verify/rescale.h"

typedef struct {
    TluScanner scanner;
    TluRebase rebase;
    int64_t (*apply)(const TluRebase *rebase, int64_t x);
} Rescale;

static uint64_t scan(TluScanner *scanner, const TluLine *line, TluSink *sink) {
    const Rescale *self = (Rescale *)scanner;
    int64_t value = self->apply(&self->rebase, line->start);
    uint64_t first = 0; // where the current run starts
    for (uint64_t at = 1; at < line->count; at++) {
        int64_t next = self->apply(&self->rebase, line->start + (int64_t)at * line->stride);
        if (next != value) {
            sink->run(sink, (double)value, at - first);
            value = next;
            first = at;
        }
    }
    sink->run(sink, (double)value, line->count - first);
    scanner->evaluated += line->count;
    return line->count;
}

TluScanner *tlu_rescale_scanner_new(TluArena *arena, const TluRebase *rebase,
                                    int64_t (*apply)(const TluRebase *, int64_t)) {
    Rescale self = {{scan, .allowance = UINT64_MAX}, *rebase, apply};
    return tlu_arena_copy(arena, &self, 1, sizeof self);
}
