#include "src/lower/source.h"

#include <math.h>

#include "src/graph/walk.h"
#include "src/lower/moves.h"
#include "src/ops/fold.h"
#include "src/ops/lower.h"

TluSource *tlu_source_with(const TluEmitter *emitter, const TluSource *source, TluNetNode *x) {
    TluSource *copy = tlu_arena_copy(emitter->arena, source, 1, sizeof *source);
    copy->x = x;
    copy->bounds = x == source->x ? source->bounds : tlu_emitted_bounds(emitter, x, 0);
    return copy;
}

TluSource *tlu_source_new(const TluEmitter *emitter, TluNetNode *x, const TluValue *integer) {
    const TluField *zero = emitter->zero->tensor;
    TluSource source = {
        .zero = zero, .scale = emitter->unit->tensor, .offset = zero, .integer = integer};
    return tlu_source_with(emitter, &source, x);
}

bool tlu_source_is_uniform(const TluSource *source) {
    return source->bounds.lo->count == 1 && source->bounds.hi->count == 1 &&
           source->zero->count == 1 && source->scale->count == 1 && source->offset->count == 1;
}

bool tlu_source_fits(const TluSource *source, TluType type) {
    return tlu_type_is_float(type) ||
           (tlu_field_is(source->scale, 1) && tlu_field_is(source->offset, 0) &&
            tlu_field_fold(fmin, source->bounds.lo) >= tlu_type_min(type) &&
            tlu_field_fold(fmax, source->bounds.hi) <= tlu_type_max(type));
}

bool tlu_node_keeps_integer(const TluNode *node) {
    if (!tlu_node_is(node, TLU_OP_ELEMENTWISE) || node->op->role != TLU_ROLE_CAST)
        return tlu_node_is_identity(node);
    TluType from = node->inputs[0]->type, to = node->outputs[0]->type;
    return tlu_type_is_integer(from) && from != TLU_BOOL && tlu_type_is_integer(to) &&
           tlu_type_min(to) <= tlu_type_min(from) && tlu_type_max(to) >= tlu_type_max(from);
}

static const TluField *parameter(const TluEmitter *emitter, const TluNode *node, uint32_t input) {
    return tlu_node_input(node, input)
               ? tlu_field_keep(emitter->bounds.fields,
                                tlu_lower_constant(emitter->arena, node, input))
               : emitter->zero->tensor;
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

const TluSource *tlu_source_view(const TluEmitter *emitter, const TluNode *node,
                                 const TluSource *input) {
    if (!input || tlu_node_keeps_integer(node))
        return input;
    if (node->op->role != TLU_ROLE_DEQUANTIZE)
        return node->op->role == TLU_ROLE_CAST && casts_exactly(node, input) ? input : NULL;
    TluSource source = {input->x,
                        input->bounds,
                        parameter(emitter, node, 2),
                        parameter(emitter, node, 1),
                        emitter->zero->tensor,
                        tlu_type_precision(node->outputs[0]->type),
                        .integer = node->inputs[0]};
    return tlu_source_with(emitter, &source,
                           input->x ? tlu_emit_fit(emitter, input->x, node->outputs[0]) : NULL);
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

bool tlu_source_restrict(TluArena *arena, const TluSource *source, double lo, double hi,
                         TluBounds *bounds) {
    TluBounds allowed = {invert(arena, source, not_below, lo, not_above, hi),
                         invert(arena, source, not_above, hi, not_below, lo)};
    allowed = tlu_bounds_combine(arena, fmax, fmin, *bounds, allowed);
    if (!(tlu_field_fold(fmin, tlu_field_combine(arena, tlu_minus, allowed.hi, allowed.lo)) >= 0))
        return false;
    *bounds = allowed;
    return true;
}

// Restates how the tensor holds x, as after the layout's first moves. False if it has no such form.
static bool move_fields(TluArena *arena, TluLayout layout, int moves, TluSource *source) {
    layout.count = moves;
    source->zero = tlu_layout_push(arena, &layout, source->zero, NULL);
    source->scale = tlu_layout_push(arena, &layout, source->scale, NULL);
    source->offset = tlu_layout_push(arena, &layout, source->offset, NULL);
    return source->zero && source->scale && source->offset;
}

const TluSource *tlu_source_move(const TluEmitter *emitter, const TluValue *moved,
                                 const TluSource *input) {
    const TluLayout *layout = moved->layout;
    const TluField *fills[TLU_MAX_MOVES] = {0};
    TluSource source = input ? *input : (TluSource){0};
    if (!input || !move_fields(emitter->arena, *layout, layout->count, &source))
        return NULL;
    for (int i = 0; layout->fills && i < layout->count; i++) {
        TluSource partly = *input;
        move_fields(emitter->arena, *layout, i + 1, &partly);
        fills[i] = invert(emitter->arena, &partly, exactly, layout->fill, exactly, layout->fill);
        if (!isfinite(tlu_field_fold(tlu_plus, fills[i])))
            return NULL; // the Pad's value is no whole number of steps
    }
    source.is_moved = true;
    return tlu_source_with(emitter, &source,
                           input->x ? tlu_emit_moves(emitter, moved, input->x, fills) : NULL);
}

static const TluField *concat_member(TluArena *arena, const TluNode *node,
                                     const TluSource *const *inputs, size_t member) {
    g_autofree TluPart *parts = g_new0(TluPart, node->input_count);
    for (uint32_t k = 0; k < node->input_count; k++)
        parts[k] = (TluPart){G_STRUCT_MEMBER(const TluField *, inputs[k], member),
                             &node->inputs[k]->shape};
    return tlu_layout_join(arena, parts, node->input_count, tlu_concat_axis(node), NULL);
}

const TluSource *tlu_source_concat(const TluEmitter *emitter, const TluNode *node,
                                   const TluSource *const *inputs) {
    g_autofree TluNetNode **parts = g_new0(TluNetNode *, node->input_count);
    bool is_accumulator = true, is_one_kind = true;
    double slack = 0;
    for (uint32_t k = 0; k < node->input_count; k++) {
        if (!inputs[k] || inputs[k]->precision != inputs[0]->precision)
            return NULL;
        is_accumulator &= inputs[k]->is_accumulator;
        slack = fmax(slack, inputs[k]->slack);
        is_one_kind &= inputs[k]->kind == inputs[0]->kind;
        parts[k] = tlu_emit_fit(emitter, inputs[k]->x, node->inputs[k]);
    }
    TluSource source = {
        .zero = concat_member(emitter->arena, node, inputs, offsetof(TluSource, zero)),
        .scale = concat_member(emitter->arena, node, inputs, offsetof(TluSource, scale)),
        .offset = concat_member(emitter->arena, node, inputs, offsetof(TluSource, offset)),
        .precision = inputs[0]->precision,
        .slack = slack,
        .is_accumulator = is_accumulator,
        .kind = is_one_kind ? inputs[0]->kind : TLU_OTHER_SUM,
    };
    return source.zero && source.scale && source.offset
               ? tlu_source_with(emitter, &source, tlu_emit_concat(emitter, node, parts))
               : NULL;
}
