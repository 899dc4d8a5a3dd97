// x * multiplier can need 82 bits, and runtimes have no such type. So it is multiplied out in
// float64 a digit of x at a time, from the lowest, and what a shift would drop is dropped on the
// way.
#include "backends/onnx/exporter.h"

enum { DIGIT_BITS = 19 };

typedef struct {
    TluExporter *exporter;
    const TluSite *site;
    TluArena *arena;
} Rebasing;

#define NUMBERS(self, member)                                                                      \
    numbers(self, offsetof(TluRebase, member), sizeof((TluRebase){0}.member))

static const TluField *numbers(const Rebasing *self, size_t offset, size_t size) {
    TluField *field = tlu_tensor_new(self->arena, TLU_FLOAT64, &self->site->cell_shape);
    for (int64_t i = 0; i < field->count; i++) {
        const TluRebase *rebase = &self->site->rebases[i];
        tlu_field_values(field)[i] = size == sizeof(int32_t)
                                         ? G_STRUCT_MEMBER(int32_t, rebase, offset)
                                         : (double)G_STRUCT_MEMBER(int64_t, rebase, offset);
    }
    return tlu_tensor_compact(self->arena, field);
}

static const TluField *with(const Rebasing *self, TluCombine combine, const TluField *field,
                            double number) {
    return tlu_field_combine(self->arena, combine, field, tlu_field_scalar(self->arena, number));
}

static double shifted(double bits, double x) {
    return ldexp(x, -(int)bits);
}

static const char *shift_down(const Rebasing *self, const char *x, const TluField *bits) {
    return tlu_export_floor(
        self->exporter, tlu_export_with(self->exporter, "Mul", x, with(self, shifted, bits, 1), 1));
}

// floor(x * multiplier / 2^shift). A shift of -1 doubles.
static const char *scale_down(const Rebasing *self, const char *x, const TluField *multiplier,
                              const TluField *shift) {
    TluExporter *exporter = self->exporter;
    const char *carry = tlu_make_number(exporter->maker, TLU_FLOAT64, 0);
    bool is_exact = multiplier->count == 1 &&
                    __builtin_popcountll((uint64_t)tlu_tensor_get(multiplier, 0)) == 1;
    for (int bits = is_exact ? 0 : tlu_range_width(self->site->inputs->domain); bits > DIGIT_BITS;
         bits -= DIGIT_BITS) {
        const TluField *width = with(self, fmax, with(self, fmin, shift, DIGIT_BITS), 0);
        const char *above = shift_down(self, x, width);
        const char *digit =
            TLU_MAKE(exporter->maker, "Sub", x,
                     tlu_export_with(exporter, "Div", above, with(self, shifted, width, 1), 1));
        carry = shift_down(self,
                           TLU_MAKE(exporter->maker, "Add",
                                    tlu_export_with(exporter, "Mul", digit, multiplier, 1), carry),
                           width);
        x = above;
        shift = tlu_field_combine(self->arena, tlu_minus, shift, width);
    }
    return shift_down(
        self,
        TLU_MAKE(exporter->maker, "Add", tlu_export_with(exporter, "Mul", x, multiplier, 1), carry),
        shift);
}

// To nearest with ties up: keep one more bit, add 1, and drop it.
static const char *scale_up(const Rebasing *self, const char *x, const TluField *multiplier,
                            const TluField *shift) {
    x = tlu_export_by(self->exporter, "Add",
                      scale_down(self, x, multiplier, with(self, tlu_minus, shift, 1)), 1);
    return shift_down(self, x, tlu_field_scalar(self->arena, 1));
}

static const char *scale_away(const Rebasing *self, const char *x, const TluField *multiplier,
                              const TluField *shift) {
    TluExporter *exporter = self->exporter;
    const char *is_negative =
        tlu_export_less(exporter, x, tlu_make_number(exporter->maker, TLU_FLOAT64, 0));
    const char *sign =
        tlu_export_by(exporter, "Add", tlu_export_by(exporter, "Mul", is_negative, -2), 1);
    return TLU_MAKE(exporter->maker, "Mul",
                    scale_up(self, TLU_MAKE(exporter->maker, "Abs", x), multiplier, shift), sign);
}

const char *tlu_export_rebase(TluExporter *self, const TluSite *site, const char *x) {
    Rebasing rebasing = {self, site, self->maker->arena};
    const TluField *multiplier = NUMBERS(&rebasing, multiplier), *shift = NUMBERS(&rebasing, shift);
    TluScheme scheme = site->rebases->scheme;
    if (scheme == TLU_BY_DOUBLE) {
        const TluField *first = with(&rebasing, fmin, shift, TLU_MANTISSA_BITS);
        x = scale_up(&rebasing, x, multiplier, first);
        multiplier = tlu_field_scalar(rebasing.arena, 1);
        shift = tlu_field_combine(rebasing.arena, tlu_minus, shift, first);
    }
    x = (scheme == TLU_BY_FLOOR ? scale_down
         : scheme == TLU_BY_UP  ? scale_up
                                : scale_away)(&rebasing, x, multiplier, shift);
    x = tlu_export_with(self, "Add", x, NUMBERS(&rebasing, zero), 0);
    x = tlu_export_with(self, "Max", x, NUMBERS(&rebasing, lo), -TLU_MAX_INTEGER);
    return tlu_export_with(self, "Min", x, NUMBERS(&rebasing, hi), TLU_MAX_INTEGER);
}
