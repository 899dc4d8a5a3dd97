#include "src/lower/source.h"

#include <math.h>

#include "src/graph/walk.h"
#include "src/ops/fold.h"
#include "src/ops/lower.h"

TluSource *tlu_source_copy(TluArena *arena, const TluSource *source) {
    return tlu_arena_copy(arena, source, 1, sizeof *source);
}

TluSource *tlu_source_integer(TluArena *arena, const TluValue *value, const TluField *lo,
                              const TluField *hi) {
    static double numbers[] = {0, 1};
    static const TluField ZERO = {.type = TLU_FLOAT64, .count = 1, .data = &numbers[0]};
    static const TluField ONE = {.type = TLU_FLOAT64, .count = 1, .data = &numbers[1]};
    TluSource source = {lo, hi, &ZERO, &ONE, &ZERO, .precision = TLU_F64, .integer = value};
    return tlu_source_copy(arena, &source);
}

TluSource *tlu_source_of_type(TluArena *arena, const TluValue *value) {
    return tlu_source_integer(arena, value, tlu_field_scalar(arena, tlu_type_min(value->type)),
                              tlu_field_scalar(arena, tlu_type_max(value->type)));
}

TluSource *tlu_source_one_hot(TluArena *arena, const TluValue *value) {
    return tlu_source_integer(arena, value, tlu_field_scalar(arena, 0), tlu_field_scalar(arena, 1));
}

double tlu_source_reach(const TluSource *source) {
    return fmax(-tlu_field_fold(fmin, source->lo), tlu_field_fold(fmax, source->hi));
}

bool tlu_source_is_uniform(const TluSource *source) {
    return source->lo->count == 1 && source->hi->count == 1 && source->zero->count == 1 &&
           source->scale->count == 1 && source->offset->count == 1;
}

bool tlu_source_fits(const TluSource *source, TluType type) {
    return tlu_type_is_float(type) ||
           (tlu_field_is(source->scale, 1) && tlu_field_is(source->offset, 0) &&
            tlu_field_fold(fmin, source->lo) >= tlu_type_min(type) &&
            tlu_field_fold(fmax, source->hi) <= tlu_type_max(type));
}

bool tlu_node_keeps_integer(const TluNode *node) {
    if (!tlu_node_is(node, TLU_OP_ELEMENTWISE) || node->op->role != TLU_ROLE_CAST)
        return tlu_node_is_identity(node);
    TluType from = node->inputs[0]->type, to = node->outputs[0]->type;
    return tlu_type_is_integer(from) && from != TLU_BOOL && tlu_type_is_integer(to) &&
           tlu_type_min(to) <= tlu_type_min(from) && tlu_type_max(to) >= tlu_type_max(from);
}

static const TluField *parameter(TluArena *arena, const TluNode *node, uint32_t input) {
    return tlu_node_input(node, input)
               ? tlu_field_from_tensor(arena, tlu_lower_constant(arena, node, input))
               : tlu_field_scalar(arena, 0);
}

static bool casts_exactly(const TluNode *node, const TluSource *input) {
    static const double LAST_INTEGER[] = {
        [TLU_F64] = 0x1p53, [TLU_F32] = 0x1p24, [TLU_F16] = 0x1p11, [TLU_BF16] = 0x1p8};
    TluType from = node->inputs[0]->type, to = node->outputs[0]->type;
    if (!tlu_type_is_float(to))
        return false;
    if (tlu_type_is_float(from))
        return tlu_type_bits(to) > tlu_type_bits(from);
    double reach = node->inputs[0]->is_constant ? tlu_type_max(from) : tlu_source_reach(input);
    return reach <= LAST_INTEGER[tlu_type_precision(to)];
}

const TluSource *tlu_source_view(TluArena *arena, const TluNode *node, const TluSource *input) {
    if (!input || tlu_node_keeps_integer(node))
        return input;
    if (node->op->role != TLU_ROLE_DEQUANTIZE)
        return node->op->role == TLU_ROLE_CAST && casts_exactly(node, input) ? input : NULL;
    TluSource *source = tlu_source_integer(arena, node->inputs[0], input->lo, input->hi);
    source->scale = parameter(arena, node, 1);
    source->zero = parameter(arena, node, 2);
    source->precision = tlu_type_precision(node->outputs[0]->type);
    return source;
}

// The values that one element of a source's tensor can hold.
typedef struct {
    double scale, offset;
    TluPrecision precision;
} Grid;

static double held_at(const Grid *grid, double steps) {
    return tlu_round(steps * grid->scale + grid->offset, grid->precision);
}

// For a tensor value, each function below gives an x - zero.
typedef double (*Inverse)(const Grid *grid, double wanted);

static double exactly(const Grid *grid, double wanted) {
    double steps = rint((wanted - grid->offset) / grid->scale);
    return held_at(grid, steps) == wanted ? steps : NAN;
}

// Where the tensor's type is coarser than the scale, a whole run of x holds the limit itself, so
// the end of that run is found by bisection.
static double furthest(const Grid *grid, double limit, double direction) {
    double step = grid->scale > 0 ? direction : -direction;
    int64_t beyond = 2 * (int64_t)TLU_MAX_INTEGER, within = -beyond;
    limit = direction * tlu_round(limit, grid->precision);
    while (beyond - within > 1) {
        int64_t middle = within + (beyond - within) / 2;
        if (direction * held_at(grid, step * (double)middle) <= limit)
            within = middle;
        else
            beyond = middle;
    }
    return step * (double)within;
}

static double not_below(const Grid *grid, double wanted) {
    return furthest(grid, wanted, -1);
}

static double not_above(const Grid *grid, double wanted) {
    return furthest(grid, wanted, 1);
}

// Takes `rising` for the value `a` where the scale is positive, and else `falling` for `b`.
static const TluField *invert(TluArena *arena, const TluSource *source, Inverse rising, double a,
                              Inverse falling, double b) {
    TluWalk walk = {.shape = source->zero->shape};
    tlu_shape_broadcast(&walk.shape, &source->scale->shape);
    tlu_shape_broadcast(&walk.shape, &source->offset->shape);
    TluField *result = tlu_tensor_new(arena, TLU_FLOAT64, &walk.shape);
    walk.shape = result->shape;
    tlu_walk_add(&walk, &source->zero->shape);
    tlu_walk_add(&walk, &source->scale->shape);
    tlu_walk_add(&walk, &source->offset->shape);
    double *out = result->data;
    for (tlu_walk_start(&walk); walk.length; tlu_walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++) {
            double zero = tlu_field_values(source->zero)[tlu_walk_at(&walk, 0, i)];
            double scale = tlu_field_values(source->scale)[tlu_walk_at(&walk, 1, i)];
            double offset = tlu_field_values(source->offset)[tlu_walk_at(&walk, 2, i)];
            Grid grid = {scale, offset, source->precision};
            *out++ = (scale > 0 ? rising(&grid, a) : falling(&grid, b)) + zero + 0.0;
        }
    return tlu_tensor_compact(arena, result);
}

const TluSource *tlu_source_restrict(TluArena *arena, const TluSource *source, double lo,
                                     double hi) {
    TluSource *result = tlu_source_copy(arena, source);
    result->lo = tlu_field_combine(arena, fmax, source->lo,
                                   invert(arena, source, not_below, lo, not_above, hi));
    result->hi = tlu_field_combine(arena, fmin, source->hi,
                                   invert(arena, source, not_above, hi, not_below, lo));
    const TluField *room = tlu_field_combine(arena, tlu_minus, result->hi, result->lo);
    return tlu_field_fold(fmin, room) >= 0 ? result : NULL;
}

static const TluSource *with_fill(TluArena *arena, TluSource *source, double fill) {
    const TluField *x = invert(arena, source, exactly, fill, exactly, fill);
    if (!isfinite(tlu_field_fold(tlu_plus, x)))
        return NULL;
    source->lo = tlu_field_combine(arena, fmin, source->lo, x);
    source->hi = tlu_field_combine(arena, fmax, source->hi, x);
    return source;
}

const TluSource *tlu_source_move(TluArena *arena, const TluLayout *layout, const TluSource *input) {
    if (!input)
        return NULL;
    TluSource *source = tlu_source_copy(arena, input);
    source->is_moved = true;
    source->zero = tlu_layout_push(arena, layout, input->zero, NULL);
    source->scale = tlu_layout_push(arena, layout, input->scale, NULL);
    source->offset = tlu_layout_push(arena, layout, input->offset, NULL);
    if (!source->zero || !source->scale || !source->offset)
        return NULL;
    source->lo = tlu_layout_push(arena, layout, input->lo, fmin);
    source->hi = tlu_layout_push(arena, layout, input->hi, fmax);
    return layout->fills ? with_fill(arena, source, layout->fill) : source;
}

const TluField *tlu_concat_field(TluArena *arena, const TluNode *node,
                                 const TluField *const *fields, TluCombine merge) {
    bool is_known = true, is_same = true;
    for (uint32_t k = 0; k < node->input_count; k++) {
        is_known &= tlu_shape_count(&node->inputs[k]->shape) >= 0;
        is_same &= fields[k]->count == 1 && tlu_field_equal(fields[k], fields[0]);
    }
    if (is_same)
        return fields[0];
    if (is_known)
        return tlu_layout_join(arena, fields, (const TluValue *const *)node->inputs,
                               node->input_count, tlu_concat_axis(node));
    if (!merge)
        return NULL;
    double merged = tlu_field_fold(merge, fields[0]);
    for (uint32_t k = 1; k < node->input_count; k++)
        merged = merge(merged, tlu_field_fold(merge, fields[k]));
    return tlu_field_scalar(arena, merged);
}

static const TluField *concat_member(TluArena *arena, const TluNode *node,
                                     const TluSource *const *inputs, size_t member,
                                     TluCombine merge) {
    g_autofree const TluField **fields = g_new0(const TluField *, node->input_count);
    for (uint32_t k = 0; k < node->input_count; k++)
        fields[k] = G_STRUCT_MEMBER(const TluField *, inputs[k], member);
    return tlu_concat_field(arena, node, fields, merge);
}

const TluSource *tlu_source_concat(TluArena *arena, const TluNode *node,
                                   const TluSource *const *inputs) {
    bool is_accumulator = true, is_one_kind = true;
    for (uint32_t k = 0; k < node->input_count; k++) {
        if (!inputs[k] || inputs[k]->precision != inputs[0]->precision)
            return NULL;
        is_accumulator &= inputs[k]->is_accumulator;
        is_one_kind &= inputs[k]->kind == inputs[0]->kind;
    }
    TluSource source = {
        .lo = concat_member(arena, node, inputs, offsetof(TluSource, lo), fmin),
        .hi = concat_member(arena, node, inputs, offsetof(TluSource, hi), fmax),
        .zero = concat_member(arena, node, inputs, offsetof(TluSource, zero), NULL),
        .scale = concat_member(arena, node, inputs, offsetof(TluSource, scale), NULL),
        .offset = concat_member(arena, node, inputs, offsetof(TluSource, offset), NULL),
        .precision = inputs[0]->precision,
        .is_accumulator = is_accumulator,
        .kind = is_one_kind ? inputs[0]->kind : TLU_OTHER_SUM,
    };
    return source.zero && source.scale && source.offset ? tlu_source_copy(arena, &source) : NULL;
}

static double integer_quotient(double a, double b) {
    return rint(a / b);
}

const TluField *tlu_source_fill(TluArena *arena, const TluLayout *layout, const TluSource *source) {
    if (!layout->fills)
        return NULL;
    const TluField *x =
        tlu_field_combine(arena, tlu_minus, tlu_field_scalar(arena, layout->fill), source->offset);
    return tlu_field_combine(arena, tlu_plus,
                             tlu_field_combine(arena, integer_quotient, x, source->scale),
                             source->zero);
}
