#include "src/lower/subnet/rows.h"

#include "src/lower/cells.h"
#include "src/ops/stage.h"

static const TluValue *shaped_like(const TluRowNet *self, const TluNetNode *x) {
    return tlu_shape_equal(&x->shape, &self->each->shape) ? self->each : &self->row;
}

const TluSource *tlu_rows_even(const TluRowNet *self, const TluSource *x, double tolerance) {
    const TluEmitter *emitter = self->emitter;
    if (x->scale->count > 1 || *tlu_field_values(x->scale) <= 0 || x->zero->count > 1 ||
        !tlu_field_is(x->offset, 0))
        x = tlu_source_regrid(emitter, self->each, x,
                              tlu_common_step(emitter->arena, &x, 1, true, tolerance));
    return tlu_source_with(emitter, x, tlu_emit_fit(emitter, x->x, self->each));
}

TluNetNode *tlu_rows_reduce(const TluRowNet *self, TluReduceVariant variant, TluNetNode *x) {
    return TLU_EMIT(self->emitter, tlu_node_like(&self->row, TLU_NET_REDUCE), .variant = variant,
                    TLU_OPERANDS(x), TLU_ATTRIBUTES(self->op->axes));
}

TluNetNode *tlu_rows_subtract(const TluRowNet *self, TluNetNode *a, TluNetNode *b) {
    TluComputation it = tlu_compute_start(self->emitter);
    TluRef left = tlu_compute_take(&it, a), right = tlu_compute_take(&it, b);
    return tlu_compute_finish(&it, self->each, tlu_emit2(it.builder, TLU_SUB, left, right));
}

TluNetNode *tlu_rows_multiply(const TluRowNet *self, TluNetNode *a, TluNetNode *b, double factor,
                              double lo, double hi) {
    TluComputation it = tlu_compute_start(self->emitter);
    TluRef left = tlu_compute_take(&it, a), right = tlu_compute_take(&it, b);
    TluRef y = tlu_emit_nearest(it.builder, tlu_emit2(it.builder, TLU_MUL, left, right), factor);
    return tlu_compute_finish(&it, self->each, tlu_emit_clamp(it.builder, y, lo, hi));
}

TluNetNode *tlu_rows_clamp(const TluRowNet *self, TluNetNode *x, double lo, double hi) {
    TluComputation it = tlu_compute_start(self->emitter);
    TluRef clamped = tlu_emit_clamp(it.builder, tlu_compute_take(&it, x), lo, hi);
    return tlu_compute_finish(&it, shaped_like(self, x), clamped);
}

TluNetNode *tlu_rows_coarsen(const TluRowNet *self, TluNetNode *x, double factor) {
    if (factor == 1)
        return x;
    TluComputation it = tlu_compute_start(self->emitter);
    TluRef y = tlu_emit_nearest(it.builder, tlu_compute_take(&it, x), 1 / factor);
    return tlu_compute_finish(&it, shaped_like(self, x), y);
}

TluNetNode *tlu_rows_site_of(const TluRowNet *self, TluRowSite *site, const TluSource *x,
                             GError **error) {
    TluArena *arena = self->emitter->arena;
    TluValue input = *shaped_like(self, x->x), output = input;
    TluSource unnamed = *x;
    unnamed.integer = NULL;
    input.name = tlu_arena_printf(arena, "%s/%s", self->each->name, site->input);
    output.name = tlu_arena_printf(arena, "%s/%s", self->each->name, site->name);
    TluInnerSite inner = {&input, &output, &unnamed,
                          .last = tlu_builder_finish(site->builder, arena, site->result, 1, 0),
                          site->formula};
    return tlu_inner_site_add(self->partition, &inner, &site->drift, error);
}

// One cell serves for all the elements.
TluNetNode *tlu_rows_site(const TluRowNet *self, TluRowSite *site, TluNetNode *x, GError **error) {
    x = tlu_emit_hull(self->emitter, x);
    return tlu_rows_site_of(self, site, tlu_source_new(self->emitter, x, NULL), error);
}
