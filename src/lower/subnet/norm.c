// LayerNorm and RMSNorm in integers. A norm gives the same for a row and for any multiple of it, so
// each row is first shifted to a fixed number of bits, as in block floating point. That keeps the
// squares narrow, and the inverse root accurate, whatever the size of the input.
// docs/soundness.md derives each term of the slack.
#include <math.h>

#include "src/lower/subnet/envelope.h"
#include "src/lower/subnet/inverse.h"
#include "src/lower/subnet/kinds.h"
#include "src/lower/subnet/operand.h"
#include "src/ops/stage.h"

// A shifted row lies within this, and reaches about half of it. Its squares stay below 2^53.
#define FULL 0x1p26
#define MAX_SUM 0x1p50
#define MARGIN 1.001 // keeps a logarithm's rounding from giving too low an exponent

typedef struct {
    const TluRowNet *rows;
    double n;
    bool centres;
    double floor; // the root of n epsilon, in steps of the input; it counts as one more element
    bool is_wide; // some rows are shifted to the right, and so rounded
    TluNetNode *exponent; // of each row
} Norm;

// The least k of at least 0 for which 2^k is above both the row's size and the floor.
static TluNetNode *find_exponent(const Norm *self, TluNetNode *size, GError **error) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef x = tlu_emit_with(builder, TLU_MAX, tlu_emit_input(builder, 0), fmax(self->floor, 0.75));
    x = tlu_emit1(builder, TLU_LOG, tlu_emit_with(builder, TLU_MUL, x, MARGIN));
    TluRowSite site = {"exponent", "size", "the bits of the row's size", builder,
                       .result =
                           tlu_emit1(builder, TLU_CEIL, tlu_emit_with(builder, TLU_DIV, x, G_LN2))};
    return tlu_rows_site(self->rows, &site, size, error);
}

// A site for factor * (2^k / FULL)^power, rounded, and at least `least`.
static TluNetNode *by_exponent(const Norm *self, TluRowSite site, double factor, int power,
                               double least, GError **error) {
    g_autoptr(TluBuilder) builder = site.builder = tlu_builder_new();
    TluRef exponent = tlu_emit_with(builder, TLU_MUL, tlu_emit_input(builder, 0), power);
    TluRef y = tlu_emit2(builder, TLU_SCALE, tlu_emit_literal(builder, factor * pow(FULL, -power)),
                         exponent);
    site.result = tlu_emit_with(builder, TLU_MAX, tlu_emit_nearest(builder, y, 1), least);
    site.input = "exponent";
    return tlu_rows_site(self->rows, &site, self->exponent, error);
}

// A row's size is its greatest magnitude. If it is to be centred, its least element is subtracted
// first, which changes nothing.
static TluNetNode *measure(const Norm *self, const TluSource *input, TluNetNode **size) {
    const TluRowNet *rows = self->rows;
    TluNetNode *x = input->x;
    x = self->centres ? tlu_rows_subtract(rows, x, tlu_rows_reduce(rows, TLU_REDUCE_MIN, x))
                      : tlu_emit_offset(rows->emitter, x, TLU_ADD_MINUS, input->zero);
    TluComputation it = tlu_compute_start(rows->emitter);
    TluRef magnitude = tlu_emit1(it.builder, TLU_ABS, tlu_compute_take(&it, x));
    TluNetNode *magnitudes = tlu_compute_finish(&it, rows->each, magnitude);
    *size = tlu_rows_reduce(rows, TLU_REDUCE_MAX, magnitudes);
    return self->centres ? magnitudes : x;
}

// Multiplies each row by FULL / 2^k. The clamps change nothing, but show what its bounds are.
static TluNetNode *shift(const Norm *self, TluNetNode *x, GError **error) {
    TluRowSite left = {"left", .formula = "the power of two that a small row is multiplied by"},
               right = {"right", .formula = "the power of two that a large row is divided by"};
    TluNetNode *up = by_exponent(self, left, 1, -1, 1, error);
    TluNetNode *down = up && self->is_wide ? by_exponent(self, right, 1, 1, 1, error) : NULL;
    if (!up || (self->is_wide && !down))
        return NULL;
    double lo = self->centres ? 0 : -FULL;
    TluComputation it = tlu_compute_start(self->rows->emitter);
    TluRef y = tlu_compute_take(&it, x);
    if (down) {
        y = tlu_emit_nearest(it.builder,
                             tlu_emit2(it.builder, TLU_DIV, y, tlu_compute_take(&it, down)), 1);
        y = tlu_emit_clamp(it.builder, y, lo, FULL);
    }
    y = tlu_emit2(it.builder, TLU_MUL, y, tlu_compute_take(&it, up));
    return tlu_compute_finish(&it, self->rows->each, tlu_emit_clamp(it.builder, y, lo, FULL));
}

static TluNetNode *centre(const Norm *self, TluNetNode *x) {
    const TluRowNet *rows = self->rows;
    TluComputation it = tlu_compute_start(rows->emitter);
    TluRef sum = tlu_compute_take(&it, tlu_rows_reduce(rows, TLU_REDUCE_SUM, x));
    sum = tlu_emit_with(it.builder, TLU_ADD, sum, floor(self->n / 2));
    TluRef mean =
        tlu_emit1(it.builder, TLU_FLOOR, tlu_emit_with(it.builder, TLU_DIV, sum, self->n));
    return tlu_rows_subtract(rows, x, tlu_compute_finish(&it, &rows->row, mean));
}

// The sum of the squares, and of the floor's, each rounded to a whole multiple of `unit`.
static TluNetNode *add_squares(const Norm *self, TluNetNode *x, double unit, GError **error) {
    const TluRowNet *rows = self->rows;
    TluRowSite site = {"epsilon", .formula = "n times epsilon, shifted as the row's squares are"};
    TluNetNode *epsilon = by_exponent(self, site, self->floor * self->floor / unit, -2, 0, error);
    if (!epsilon)
        return NULL;
    TluComputation it = tlu_compute_start(rows->emitter);
    TluRef y = tlu_emit1(it.builder, TLU_ABS, tlu_compute_take(&it, x));
    y = tlu_emit2(it.builder, TLU_MUL, y, y);
    y = tlu_emit_nearest(it.builder, y, 1 / unit);
    TluNetNode *sum = tlu_rows_reduce(rows, TLU_REDUCE_SUM, tlu_compute_finish(&it, rows->each, y));
    return TLU_EMIT(rows->emitter, tlu_node_like(&rows->row, TLU_NET_ADD),
                    TLU_OPERANDS(sum, epsilon));
}

// Divides the shifted rows by their root mean squares. The clamp moves a result only toward the
// true one, which is at most sqrt(n).
static const TluSource *divide(const Norm *self, TluNetNode *x, GError **error) {
    const TluRowNet *rows = self->rows;
    double n = self->n, root = sqrt(n);
    // Rounding moves one element by at most `noise`, and the row's length by at most `moved`.
    double noise = TLU_HALF_STEP * (self->is_wide + self->centres * (1 + self->is_wide));
    double moved = TLU_HALF_STEP * root * self->is_wide + self->centres;
    // No shifted row is shorter than this, even after rounding, unless it is all zeros.
    double length = FULL / (2 * MARGIN * MARGIN * (self->centres ? G_SQRT2 : 1)) - moved;
    double unit = tlu_power_above((n + 1) * FULL * FULL / MAX_SUM);
    double least = floor(length * length / unit - TLU_HALF_STEP * (n + 1));
    if (!(length > n && least > 4 * n))
        return tlu_error_set(error, TLU_UNSUPPORTED,
                             "its rows are too long for integers of 53 bits");
    TluNetNode *squares = add_squares(self, x, unit, error);
    TluInverse inverse = {2, least, (n + 1) * (FULL * FULL / unit + 1), .levels = FULL};
    if (!squares || !tlu_rows_invert(rows, squares, &inverse, error))
        return NULL;
    double own = inverse.step * sqrt(n / unit),
           drop = tlu_power_above(root / TLU_RESULT_STEPS / own), step = own * drop;
    TluNetNode *y =
        tlu_rows_multiply(rows, x, inverse.y, 1 / drop, -ceil(root / step), ceil(root / step));
    double slack =
        root * ((noise + moved) / length + TLU_HALF_STEP * (n + 1) / least + inverse.relative) +
        FULL * own * inverse.absolute + TLU_HALF_STEP * step;
    return tlu_source_in_steps(rows->emitter, rows->each, y, step, slack);
}

static const TluField *field_or(TluArena *arena, const TluTensor *tensor, double absent) {
    return tensor ? tlu_field_from_tensor(arena, tensor) : tlu_field_scalar(arena, absent);
}

// The gain and the bias go into the integers, so that all channels share the last site's form.
static const TluSource *finish(const Norm *self, const TluSource *y, double input_slack) {
    const TluRowNet *rows = self->rows;
    const TluEmitter *emitter = rows->emitter;
    TluSource *own = tlu_source_with(emitter, y, y->x);
    double step = *tlu_field_values(y->scale);
    tlu_envelope_start(rows, y->x,
                       (TluEnvelope){TLU_BOUNDS_LENGTH, sqrt(self->n) / step, y->slack / step, 0});
    own->slack += input_slack * sqrt(self->n / rows->op->epsilon);
    return tlu_source_affine(emitter, own, field_or(emitter->arena, rows->op->gain, 1),
                             field_or(emitter->arena, rows->op->bias, 0));
}

const TluSource *tlu_subnet_norm(const TluRowNet *rows, GError **error) {
    const TluNormalizer *op = rows->op;
    double fine = tlu_normalizer_tolerance(op, rows->tolerance);
    const TluSource *input = tlu_subnet_operand(rows->partition, op->x, fine, error);
    if (!input)
        return NULL;
    input = tlu_rows_even(rows, input, fine);
    Norm self = {rows, op->length, op->kind == TLU_LAYER_NORM,
                 .floor = sqrt(op->length * op->epsilon) / *tlu_field_values(input->scale)};
    TluNetNode *sizes, *x = measure(&self, input, &sizes);
    double size = fmax(tlu_bounds_reach(tlu_emitted_bounds(rows->emitter, sizes, 0)), self.floor);
    if (!(size < MAX_SUM))
        return tlu_error_set(error, TLU_UNSUPPORTED,
                             "its input '%s' needs more than 50 bits; narrow it with --ranges",
                             op->x->name);
    self.is_wide = size * MARGIN * MARGIN > FULL;
    if (!(self.exponent = find_exponent(&self, sizes, error)) || !(x = shift(&self, x, error)))
        return NULL;
    const TluSource *y = divide(&self, self.centres ? centre(&self, x) : x, error);
    return y ? finish(&self, y, input->slack) : NULL;
}
