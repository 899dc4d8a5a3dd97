// Softmax and LogSoftmax in integers. docs/soundness.md derives each term of the slack.
#include <math.h>

#include "src/lower/subnet/envelope.h"
#include "src/lower/subnet/inverse.h"
#include "src/lower/subnet/kinds.h"
#include "src/lower/subnet/masks.h"
#include "src/lower/subnet/operand.h"

#define MAX_PRODUCT 0x1p52 // of a weight and a reciprocal
#define MAX_LEVELS 0x1p19  // of a logarithm, which must have an exact form
#define FEW_GAPS 0x1p16
#define MAX_GAPS 0x1p20

typedef struct {
    const TluRowNet *rows;
    double unit;   // the integer that stands for exp(0)
    double cutoff; // a logit this far below the greatest has a weight that rounds to 0
    const TluSource *logits;
    double step; // of those
    TluNetNode *gaps, *weights, *total;
} Softmax;

// The exponential has an entry for each gap up to the cutoff, so very fine logits are coarsened.
static const TluSource *tabulable(const Softmax *self, const TluMasked *masked) {
    const TluRowNet *rows = self->rows;
    const TluSource *x = tlu_rows_even(rows, masked->scores, rows->tolerance);
    TluInterval range = tlu_source_range(rows->emitter->arena, x);
    double span = fmin(masked->count ? INFINITY : range.hi - range.lo, self->cutoff),
           own = *tlu_field_values(x->scale);
    double step = tlu_power_below(fmax(rows->tolerance, 2 * span / MAX_GAPS));
    return span > FEW_GAPS * own && own < step
               ? tlu_source_regrid(rows->emitter, rows->each, x, step)
               : x;
}

static bool find_logits(Softmax *self, GError **error) {
    const TluRowNet *rows = self->rows;
    TluMasked masked = {.rows = rows};
    if (!tlu_masks_split(&masked, error))
        return false;
    self->logits = tlu_masks_apply(&masked, tabulable(self, &masked), self->cutoff, error);
    self->step = self->logits ? *tlu_field_values(self->logits->scale) : 0;
    return self->logits != NULL;
}

// The greatest logit has a weight of exactly the unit, so the total is at least that.
static bool weigh(Softmax *self, GError **error) {
    const TluRowNet *rows = self->rows;
    TluNetNode *x = self->logits->x, *greatest = tlu_rows_reduce(rows, TLU_REDUCE_MAX, x);
    self->gaps = tlu_rows_clamp(rows, tlu_rows_subtract(rows, greatest, x), 0, TLU_MAX_INTEGER);
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef exponent = tlu_emit_with(builder, TLU_MUL, tlu_emit_input(builder, 0), -self->step);
    TluRowSite site = {
        "exp", "gap", "exp(-gap), in fine steps", builder,
        .result = tlu_emit_nearest(builder, tlu_emit1(builder, TLU_EXP, exponent), self->unit)};
    TluNetNode *near = tlu_rows_clamp(rows, self->gaps, 0, ceil(self->cutoff / self->step));
    if (!(self->weights = tlu_rows_site(rows, &site, near, error)))
        return false;
    self->total = tlu_rows_clamp(rows, tlu_rows_reduce(rows, TLU_REDUCE_SUM, self->weights),
                                 self->unit, TLU_MAX_INTEGER);
    return true;
}

static const TluSource *shares(const Softmax *self, GError **error) {
    const TluRowNet *rows = self->rows;
    double n = rows->op->length, unit = self->unit;
    TluInverse inverse = {1, unit, n * unit, .levels = MAX_PRODUCT / unit};
    if (!tlu_rows_invert(rows, self->total, &inverse, error))
        return NULL;
    double step = 1 / TLU_RESULT_STEPS;
    TluNetNode *y =
        tlu_rows_multiply(rows, self->weights, inverse.y, inverse.step / step, 0, TLU_RESULT_STEPS);
    // The step of Newton's method never overshoots, so a row passes 1 only by its roundings.
    double sum = 1 + inverse.relative + TLU_HALF_STEP * n * unit * inverse.step;
    tlu_envelope_start(rows, y, (TluEnvelope){TLU_BOUNDS_SUM, sum / step, TLU_HALF_STEP, 0});
    double slack = self->logits->slack / 2 + TLU_HALF_STEP * (n / unit + step) + inverse.relative +
                   inverse.absolute * inverse.step * unit;
    return tlu_source_in_steps(rows->emitter, rows->each, y, step, slack);
}

static const TluSource *logarithms(const Softmax *self, GError **error) {
    const TluRowNet *rows = self->rows;
    const TluEmitter *emitter = rows->emitter;
    double n = rows->op->length;
    double step = tlu_power_below(fmax(rows->tolerance / 2, 2 * log(n) / MAX_LEVELS));
    double coarser = tlu_power_below(fmax(self->unit * fmin(step, 0x1p-10) / 4, 1));
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef total =
        tlu_emit_with(builder, TLU_MUL, tlu_emit_input(builder, 0), coarser / self->unit);
    TluRowSite site = {"log", "total", "log(total), in fine steps", builder,
                       .result =
                           tlu_emit_nearest(builder, tlu_emit1(builder, TLU_LOG, total), 1 / step)};
    TluNetNode *logarithm =
        tlu_rows_site(rows, &site, tlu_rows_coarsen(rows, self->total, coarser), error);
    if (!logarithm)
        return NULL;
    return tlu_source_add(
        emitter, rows->each,
        tlu_source_in_steps(emitter, rows->each, self->gaps, -self->step, 2 * self->logits->slack),
        tlu_source_in_steps(emitter, rows->each, tlu_emit_fit(emitter, logarithm, rows->each),
                            -step, TLU_HALF_STEP * (step + (n + coarser) / self->unit)),
        rows->tolerance);
}

const TluSource *tlu_subnet_softmax(const TluRowNet *rows, GError **error) {
    double n = rows->op->length;
    // This unit makes the weights' roundings together cost as much as the reciprocal's.
    Softmax self = {rows,
                    .unit = tlu_power_below(fmin(sqrt(MAX_PRODUCT * n), MAX_PRODUCT / 4 / n))};
    self.cutoff = log(4 * self.unit);
    if (!find_logits(&self, error) || !weigh(&self, error))
        return NULL;
    return (rows->op->kind == TLU_SOFTMAX ? shares : logarithms)(&self, error);
}
