#include "verify/rescale.h"

typedef struct {
    TluSweeper sweeper;
    TluRebase rebase;
    int64_t (*apply)(const TluRebase *rebase, int64_t x);
} Rival;

static uint64_t sweep(TluSweeper *sweeper, const TluLine *line, TluSink *sink) {
    const Rival *self = (Rival *)sweeper;
    int64_t value = self->apply(&self->rebase, line->start);
    uint64_t first = 0; // of the run in hand
    for (uint64_t at = 1; at < line->count; at++) {
        int64_t next = self->apply(&self->rebase, line->start + (int64_t)at * line->step);
        if (next != value) {
            sink->run(sink, (double)value, at - first);
            value = next;
            first = at;
        }
    }
    sink->run(sink, (double)value, line->count - first);
    sweeper->evaluated += line->count;
    return line->count;
}

static void bind(G_GNUC_UNUSED TluSweeper *sweeper, G_GNUC_UNUSED const double *params) {
}

static void destroy(TluSweeper *sweeper) {
    g_free(sweeper);
}

TluSweeper *tlu_rival_new(const TluRebase *rebase, int64_t (*apply)(const TluRebase *, int64_t)) {
    Rival *self = g_new(Rival, 1);
    *self = (Rival){{bind, sweep, destroy, .allowance = UINT64_MAX}, *rebase, apply};
    return &self->sweeper;
}
