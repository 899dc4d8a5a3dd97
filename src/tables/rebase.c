#include "src/tables/rebase.h"

#include "src/tables/table.h"

const char *const TLU_SCHEMES[] = {"table",  "away",   "up",      "floor",
                                   "double", "tflite", "reduced", NULL};

bool tlu_rebase_is_sound(const TluRebase *rebase) {
    return rebase->multiplier > 0 && rebase->multiplier <= UINT32_MAX && rebase->shift >= 0 &&
           rebase->shift <= TLU_MAX_SHIFT && rebase->scheme != TLU_BY_TABLE &&
           rebase->scheme < TLU_BY_TFLITE && rebase->lo <= rebase->hi &&
           tlu_is_defined((double)rebase->lo) && tlu_is_defined((double)rebase->hi) &&
           tlu_is_defined((double)rebase->zero);
}

bool tlu_rebase_equal(const TluRebase *a, const TluRebase *b) {
    return a->multiplier == b->multiplier && a->shift == b->shift && a->scheme == b->scheme &&
           a->zero == b->zero && a->lo == b->lo && a->hi == b->hi;
}

bool tlu_rebase_approximate(TluRebase *rebase, double ratio) {
    int exponent;
    if (!(ratio > 0 && ratio < INFINITY))
        return false;
    rebase->multiplier = llround(ldexp(frexp(ratio, &exponent), TLU_MANTISSA_BITS));
    if (rebase->multiplier >> TLU_MANTISSA_BITS) {
        rebase->multiplier /= 2;
        exponent++;
    }
    rebase->shift = MIN(TLU_MANTISSA_BITS - exponent, TLU_MAX_SHIFT);
    return rebase->shift >= 0;
}

void tlu_rebase_reduce(TluRebase *rebase) {
    if (rebase->scheme != TLU_BY_REDUCED)
        return;
    rebase->multiplier = tlu_reduced_multiplier(rebase->multiplier) << 16;
    rebase->scheme = TLU_BY_UP;
}

// The multiplier is rounded up, so that ties go away from zero as they do in the division.
static void approximate_inverse(TluRebase *rebase, int64_t divisor) {
    rebase->shift = TLU_MANTISSA_BITS - 1 + tlu_range_width((TluRange){0, divisor - 1});
    rebase->multiplier = (int64_t)((((__int128)1 << rebase->shift) + divisor - 1) / divisor);
}

// Counts the inputs nearest the first ties at which the rebase differs from round(x * ratio).
static int count_departures(const TluRebase *rebase, double ratio) {
    enum { TIES = 256 }; // as many as an 8-bit output has on either side of zero
    int count = 0;
    for (int level = 0; level < TIES && (level + 0.5) / ratio < 0x1p31; level++) {
        double x = rint((level + 0.5) / ratio);
        count += tlu_shift_away((__int128)(int64_t)x * rebase->multiplier, rebase->shift) !=
                 (int64_t)round(x * ratio);
    }
    return count;
}

// TFLite's dense kernel multiplies by the ratio in float64. The nearest multiplier may fall short
// of a tie that the kernel reaches, as with a ratio of 1/6, so its neighbours are tried too.
static void follow_dense_kernel(TluRebase *rebase, double ratio) {
    TluRebase other = *rebase;
    int fewest = count_departures(rebase, ratio);
    for (int64_t nearest = rebase->multiplier, change = -1; fewest && change <= 1; change += 2) {
        other.multiplier = nearest + change;
        int count = count_departures(&other, ratio);
        if (count < fewest && !(other.multiplier >> TLU_MANTISSA_BITS)) {
            fewest = count;
            *rebase = other;
        }
    }
}

static int64_t limit_at(const TluProgram *program, const double *params, double *values, double x) {
    double y = tlu_program_run(program, &x, params, values);
    return (int64_t)(tlu_is_defined(y) ? y : copysign(TLU_MAX_INTEGER, x));
}

static bool is_fixed(const TluInstruction *it) {
    return it->op == TLU_LITERAL || it->op == TLU_PARAM;
}

bool tlu_rebase_derive(const TluProgram *program, const double *params, TluScheme scheme,
                       TluRebase *rebase) {
    g_autofree double *values = g_new0(double, program->length);
    double scale = 1, divisor = 1, zero = 0;
    *rebase = (TluRebase){.scheme = scheme == TLU_BY_TFLITE ? TLU_BY_AWAY : scheme,
                          .lo = limit_at(program, params, values, -INFINITY),
                          .hi = limit_at(program, params, values, INFINITY)};
    for (const TluInstruction *it = program->code; it < program->code + program->length; it++) {
        if (tlu_primitive_arity(it->op) != 2 || !is_fixed(&program->code[it->operands[1]]))
            continue;
        double number = values[it->operands[1]];
        scale *= it->op == TLU_MUL ? number : 1;
        divisor *= it->op == TLU_DIV ? number : 1;
        zero += it->op == TLU_ADD && number == rint(number) ? number : 0; // skips a rounding's 1/2
    }
    if (!(scale > 0) || !tlu_is_defined(zero) || !tlu_rebase_approximate(rebase, scale / divisor))
        return false;
    rebase->zero = (int64_t)zero;
    if (scale == 1 && tlu_program_divisor(program))
        approximate_inverse(rebase, (int64_t)divisor);
    else if (scheme == TLU_BY_TFLITE)
        follow_dense_kernel(rebase, scale / divisor);
    tlu_rebase_reduce(rebase);
    return tlu_rebase_is_sound(rebase);
}

// Adding exactly 1/2 would round the number just below 1/2 up to 1. The result is written as a sum
// of two rising terms, so that interval evaluation can tell that it rises.
TluRef tlu_emit_away(TluBuilder *builder, TluRef x) {
    const double nearly_half = 0x1.fffffffffffffp-2;
    TluRef above = tlu_emit_with(builder, TLU_MAX, x, 0);
    above = tlu_emit1(builder, TLU_FLOOR, tlu_emit_with(builder, TLU_ADD, above, nearly_half));
    TluRef below = tlu_emit_with(builder, TLU_MIN, x, 0);
    below = tlu_emit1(builder, TLU_CEIL, tlu_emit_with(builder, TLU_SUB, below, nearly_half));
    return tlu_emit2(builder, TLU_ADD, above, below);
}

// A builder gives equal computations the same reference, so emitting both compares them.
int64_t tlu_program_divisor(const TluProgram *program) {
    double divisor = 0;
    for (const TluInstruction *it = program->code; it < program->code + program->length; it++)
        divisor = it->op == TLU_DIV ? program->code[it->operands[1]].value : divisor;
    if (program->inputs != 1 || program->params || divisor < 2 || divisor != rint(divisor) ||
        !tlu_is_defined(divisor))
        return 0;
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef x = tlu_emit_input(builder, 0), own = tlu_emit_program(builder, program, &x, NULL);
    return own == tlu_emit_away(builder, tlu_emit_with(builder, TLU_DIV, x, divisor))
               ? (int64_t)divisor
               : 0;
}
