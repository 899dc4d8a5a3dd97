#include "src/lower/subnet/arithmetic.h"

#include <math.h>

#include "src/lower/source.h"

// The magnitudes that integers are kept below: any term, each factor of a product, and all that a
// `compute` node makes on its way.
#define MAX_TERM 0x1p43
#define MAX_FACTOR 0x1p25
#define MAX_INNER 0x1p51

#define LAST_BITS 0x1p-49 // the share of a number that a few roundings in float64 can change
#define FINE (1.0 / 16)   // the share of a tolerance that one rounding may take

enum { MAX_DENOMINATOR = 1 << 12 };

TluComputation tlu_compute_start(const TluEmitter *emitter) {
    return (TluComputation){emitter, .builder = tlu_builder_new()};
}

TluRef tlu_compute_take(TluComputation *self, TluNetNode *x) {
    self->operands[self->count] = x;
    return tlu_emit_input(self->builder, self->count++);
}

TluRef tlu_compute_constant(TluComputation *self, const TluField *integers) {
    return integers->count == 1
               ? tlu_emit_literal(self->builder, *tlu_field_values(integers))
               : tlu_compute_take(self, tlu_emit_merged(self->emitter,
                                                        tlu_emit_constant(self->emitter,
                                                                          TLU_INTEGER, integers)));
}

TluNetNode *tlu_compute_finish(TluComputation *self, const TluValue *like, TluRef result) {
    TluArena *arena = self->emitter->arena;
    TluProgram program = tlu_builder_finish(self->builder, arena, result, self->count, 0);
    TluNetNode node = tlu_node_like(like, TLU_NET_COMPUTE);
    node.program = tlu_arena_copy(arena, &program, 1, sizeof program);
    g_clear_pointer(&self->builder, tlu_builder_free);
    return TLU_EMIT(self->emitter, node, .operands = self->operands, .operand_count = self->count);
}

// The limits keep their own bounds, since they are there to give the result those.
TluNetNode *tlu_emit_clamped(const TluEmitter *emitter, const TluValue *like, TluNetNode *x,
                             TluBounds limits) {
    TluComputation it = tlu_compute_start(emitter);
    TluRef y = tlu_compute_take(&it, x);
    for (int k = 0; k < 2; k++) {
        const TluField *limit = k ? limits.hi : limits.lo;
        y = tlu_emit2(it.builder, k ? TLU_MIN : TLU_MAX, y,
                      limit->count == 1
                          ? tlu_compute_constant(&it, limit)
                          : tlu_compute_take(&it, tlu_emit_constant(emitter, TLU_INTEGER, limit)));
    }
    return tlu_compute_finish(&it, like, y);
}

TluRef tlu_emit_nearest(TluBuilder *builder, TluRef x, double factor) {
    x = tlu_emit_with(builder, TLU_ADD, tlu_emit_with(builder, TLU_MUL, x, factor), 0.5);
    return tlu_emit1(builder, TLU_FLOOR, x);
}

TluSource *tlu_source_in_steps(const TluEmitter *emitter, const TluValue *like, TluNetNode *x,
                               double step, double slack) {
    TluSource *source = tlu_source_new(emitter, x, NULL);
    source->scale = tlu_field_scalar(emitter->arena, step);
    source->precision = tlu_type_is_float(like->type) ? tlu_type_precision(like->type) : TLU_F64;
    source->slack = slack;
    return source;
}

static double larger_magnitude(double a, double b) {
    return fmax(fabs(a), fabs(b));
}

static double reach_of(const TluField *field) {
    return fabs(tlu_field_fold(larger_magnitude, field));
}

static const TluField *with(TluArena *arena, TluCombine combine, const TluField *field,
                            double number) {
    return tlu_field_combine(arena, combine, field, tlu_field_scalar(arena, number));
}

TluInterval tlu_source_range(TluArena *arena, const TluSource *source) {
    TluBounds ends = tlu_bounds_less(arena, source->bounds, source->zero);
    ends = tlu_bounds_combine(arena, tlu_times, tlu_times, ends,
                              (TluBounds){source->scale, source->scale});
    ends = tlu_bounds_combine(arena, tlu_plus, tlu_plus, ends,
                              (TluBounds){source->offset, source->offset});
    return tlu_interval(fmin(tlu_field_fold(fmin, ends.lo), tlu_field_fold(fmin, ends.hi)),
                        fmax(tlu_field_fold(fmax, ends.lo), tlu_field_fold(fmax, ends.hi)));
}

static double real_reach(TluArena *arena, const TluSource *source) {
    TluInterval range = tlu_source_range(arena, source);
    return larger_magnitude(range.lo, range.hi);
}

double tlu_power_below(double x) {
    return ldexp(1, ilogb(fmin(fmax(x, 0x1p-900), 0x1p900)));
}

double tlu_power_above(double x) {
    return tlu_power_below(2 * nextafter(x, 0));
}

// How far the field times `factor` lies from whole numbers, at most. The last bits do not count.
static double fraction_of(const TluField *field, double factor, double enough) {
    double most = 0;
    for (int64_t i = 0; i < field->count && most <= enough; i++) {
        double x = tlu_field_values(field)[i] * factor, fraction = fabs(x - rint(x));
        most = fraction > fabs(x) * LAST_BITS ? fmax(most, fraction) : most;
    }
    return most;
}

static double least_above_zero(double a, double b) {
    return a == 0 || b == 0 ? fabs(a + b) : fmin(fabs(a), fabs(b));
}

double tlu_common_step(TluArena *arena, const TluSource *const *sources, uint32_t count,
                       bool with_offsets, double tolerance) {
    double least = 0, reach = 0;
    for (uint32_t k = 0; k < count; k++) {
        least = least_above_zero(least, tlu_field_fold(least_above_zero, sources[k]->scale));
        reach += real_reach(arena, sources[k]);
    }
    for (int parts = 1; parts <= MAX_DENOMINATOR && reach * parts <= MAX_TERM * least; parts++) {
        bool fits = least > 0;
        for (uint32_t k = 0; fits && k < count; k++)
            fits = fraction_of(sources[k]->scale, parts / least, 0) == 0 &&
                   (!with_offsets || fraction_of(sources[k]->offset, parts / least, 0) == 0);
        if (fits)
            return least / parts;
    }
    return tlu_power_below(fmax(tolerance * FINE, 2 * reach / MAX_TERM));
}

static double rounded_product(double a, double b) {
    return rint(a * b) + 0.0;
}

// The result is floor((x * multiplier + addend) / 2^shift). The shift is the least at which
// rounding the two constants costs under half a step, unless that would pass 2^53.
const TluSource *tlu_source_regrid(const TluEmitter *emitter, const TluValue *like,
                                   const TluSource *source, double step) {
    TluArena *arena = emitter->arena;
    if (tlu_field_is(source->scale, step) && tlu_field_is(source->zero, 0) &&
        tlu_field_is(source->offset, 0))
        return source;
    const TluField *ratio = with(arena, tlu_over, source->scale, step),
                   *start = with(arena, tlu_over, source->offset, step);
    double reach = tlu_source_reach(source) + reach_of(source->zero),
           size = reach * reach_of(ratio) + reach_of(start) + 1;
    double power, error;
    for (int shift = 0;; shift++) {
        power = ldexp(1, shift);
        error =
            (fraction_of(ratio, power, INFINITY) * reach + fraction_of(start, power, INFINITY)) /
            power;
        if (error <= 0.5 || !(2 * power * size <= MAX_INNER))
            break;
    }
    const TluField *multiplier = with(arena, rounded_product, ratio, power);
    const TluField *addend =
        tlu_field_combine(arena, tlu_minus, with(arena, rounded_product, start, power),
                          tlu_field_combine(arena, tlu_times, source->zero, multiplier));
    TluComputation it = tlu_compute_start(emitter);
    TluRef x = tlu_compute_take(&it, source->x);
    x = tlu_emit2(it.builder, TLU_MUL, x, tlu_compute_constant(&it, multiplier));
    x = tlu_emit2(it.builder, TLU_ADD, x,
                  tlu_compute_constant(&it, with(arena, tlu_plus, addend, floor(power / 2))));
    x = power > 1
            ? tlu_emit1(it.builder, TLU_FLOOR, tlu_emit_with(it.builder, TLU_MUL, x, 1 / power))
            : x;
    error += power > 1 ? 0.5 : 0;
    error += error > 0 ? 2 * size * LAST_BITS : 0;
    return tlu_source_in_steps(emitter, like, tlu_compute_finish(&it, like, x), step,
                               source->slack + error * step);
}

// The source in steps of at least `step`, of which it has at most `most`.
static const TluSource *coarsen(const TluEmitter *emitter, const TluValue *like,
                                const TluSource *source, double step, double most) {
    step = tlu_power_below(fmax(step, 2 * real_reach(emitter->arena, source) / most));
    double own = *tlu_field_values(source->scale);
    bool is_coarse = source->scale->count == 1 && own >= step && tlu_field_is(source->offset, 0);
    return tlu_source_regrid(emitter, like, source, is_coarse ? own : step);
}

const TluSource *tlu_source_settle(const TluEmitter *emitter, const TluValue *like,
                                   const TluSource *source, double tolerance) {
    bool is_wide = tolerance > 0 && tlu_source_reach(source) > 4 * MAX_TERM;
    is_wide |=
        tolerance > 0 && (tlu_is_positional(source->scale) || tlu_is_positional(source->offset));
    return source->slack > 0 || is_wide ? coarsen(emitter, like, source, tolerance * FINE, MAX_TERM)
                                        : source;
}

const TluSource *tlu_source_affine(const TluEmitter *emitter, const TluSource *source,
                                   const TluField *factor, const TluField *addend) {
    TluArena *arena = emitter->arena;
    TluSource *result = tlu_source_with(emitter, source, source->x);
    result->scale = tlu_field_combine(arena, tlu_times, source->scale, factor);
    result->offset = tlu_field_combine(
        arena, tlu_plus, tlu_field_combine(arena, tlu_times, source->offset, factor), addend);
    result->slack *= reach_of(factor);
    result->integer = NULL;
    result->is_accumulator = false;
    return result;
}

// The offsets need not lie on the grid, since the sum has an offset of its own.
const TluSource *tlu_source_add(const TluEmitter *emitter, const TluValue *like, const TluSource *a,
                                const TluSource *b, double tolerance) {
    const TluField *offset = tlu_field_combine(emitter->arena, tlu_plus, a->offset, b->offset);
    TluSource bare[] = {*a, *b};
    bare[0].offset = bare[1].offset = emitter->zero->tensor;
    double step = tlu_common_step(emitter->arena, (const TluSource *[]){&bare[0], &bare[1]}, 2,
                                  false, tolerance);
    a = tlu_source_regrid(emitter, like, &bare[0], step);
    b = tlu_source_regrid(emitter, like, &bare[1], step);
    TluNetNode *x = TLU_EMIT(emitter, tlu_node_like(like, TLU_NET_ADD), TLU_OPERANDS(a->x, b->x));
    TluSource *sum = tlu_source_in_steps(emitter, like, x, step, a->slack + b->slack);
    sum->offset = offset;
    return sum;
}

static const TluSource *as_factor(const TluEmitter *emitter, const TluValue *like,
                                  const TluSource *source, double tolerance) {
    bool is_ready = source->slack == 0 && tlu_field_is(source->offset, 0) &&
                    tlu_source_reach(source) + reach_of(source->zero) <= MAX_FACTOR;
    return is_ready ? source : coarsen(emitter, like, source, tolerance / 2, MAX_FACTOR);
}

// If a and b are off by d and e, their product is off by at most |a| e + |b| d + d e.
const TluSource *tlu_source_multiply(const TluEmitter *emitter, const TluValue *like,
                                     const TluSource *a, const TluSource *b, double tolerance) {
    TluArena *arena = emitter->arena;
    bool is_square = a == b;
    double of_a = real_reach(arena, a);
    a = as_factor(emitter, like, a, tolerance / real_reach(arena, b));
    b = is_square ? a : as_factor(emitter, like, b, tolerance / of_a);
    TluComputation it = tlu_compute_start(emitter);
    TluRef x = tlu_compute_take(&it, tlu_emit_offset(emitter, a->x, TLU_ADD_MINUS, a->zero));
    x = is_square ? tlu_emit1(it.builder, TLU_ABS, x) : x; // so that its bounds show the sign
    TluRef y = is_square
                   ? x
                   : tlu_compute_take(&it, tlu_emit_offset(emitter, b->x, TLU_ADD_MINUS, b->zero));
    double slack = real_reach(arena, a) * b->slack + (real_reach(arena, b) + b->slack) * a->slack;
    TluSource *product = tlu_source_in_steps(
        emitter, like, tlu_compute_finish(&it, like, tlu_emit2(it.builder, TLU_MUL, x, y)), 1,
        slack);
    product->scale = tlu_field_combine(arena, tlu_times, a->scale, b->scale);
    return product;
}

// A clamp moves no two numbers further apart, so only its own limits can add to the slack.
const TluSource *tlu_source_clamp(const TluEmitter *emitter, const TluValue *like,
                                  const TluSource *source, TluInterval limits, double tolerance) {
    TluInterval range = tlu_source_range(emitter->arena, source);
    double ends[] = {limits.lo < range.lo - source->slack ? -INFINITY : limits.lo,
                     limits.hi > range.hi + source->slack ? INFINITY : limits.hi};
    bool is_at_zero = tlu_field_is(source->offset, 0) && tlu_field_fold(fmin, source->scale) > 0;
    for (int k = 0; k < 2; k++)
        is_at_zero &= ends[k] == 0 || isinf(ends[k]);
    double step = is_at_zero
                      ? 1
                      : tlu_power_below(fmax(tolerance * FINE,
                                             2 * real_reach(emitter->arena, source) / MAX_TERM));
    source = is_at_zero ? source : tlu_source_regrid(emitter, like, source, step);
    TluComputation it = tlu_compute_start(emitter);
    TluRef x =
        tlu_compute_take(&it, tlu_emit_offset(emitter, source->x, TLU_ADD_MINUS, source->zero));
    for (int k = 0; k < 2; k++)
        x = isinf(ends[k])
                ? x
                : tlu_emit_with(it.builder, k ? TLU_MIN : TLU_MAX, x, rint(ends[k] / step));
    TluSource *result =
        tlu_source_in_steps(emitter, like, tlu_compute_finish(&it, like, x), step,
                            is_at_zero ? source->slack : fmax(source->slack, step / 2));
    result->scale = source->scale;
    return result;
}
