// The ops that work element by element.
#include "src/graph/walk.h"
#include "src/net/op.h"
#include "src/program/interval.h"

enum {
    MAX_OPERANDS = TLU_WALK_OPERANDS / 2, // of a program on integers
    // Position embeddings and masks would give every element bounds of its own, and every site
    // after them as many cells. Beyond this many, the outer axes are merged.
    MAX_DOMAINS = 1 << 14,
};

static bool bound_add(const TluBounding *at, TluBounds *bounds, G_GNUC_UNUSED GError **error) {
    TluBounds a = tlu_operand_bounds(at, 0, 0), b = tlu_operand_bounds(at, 1, 0);
    *bounds = at->node->variant == TLU_ADD_PLUS
                  ? tlu_bounds_combine(at->arena, tlu_plus, tlu_plus, a, b)
                  : tlu_bounds_combine(at->arena, tlu_minus, tlu_minus, a, (TluBounds){b.hi, b.lo});
    return true;
}

static bool evaluate_add(TluEvaluating *at, GError **error) {
    double sign = at->node->variant == TLU_ADD_PLUS ? 1 : -1;
    TluBlocks *it = tlu_evaluating_blocks(at);
    while (tlu_blocks_next(it))
        for (int64_t i = 0; i < it->count; i++)
            it->out[i] = it->in[0][i] + sign * it->in[1][i];
    return tlu_blocks_check(it, error);
}

const TluNetOpRow TLU_ADD_ROW = {"add",     "plus minus", "II", NULL, tlu_elementwise_shape,
                                 bound_add, evaluate_add};

// A float edge may have further operands, which only its spelling reads.
static bool compute_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    const TluProgram *program = node->program;
    bool is_sound = program && !program->params && program->inputs == node->operand_count &&
                    (node->type != TLU_INTEGER || program->inputs <= MAX_OPERANDS);
    if (is_sound && !tlu_program_check(program, error))
        return false;
    for (uint32_t k = 0; is_sound && node->type == TLU_INTEGER && k < node->operand_count; k++)
        is_sound = node->operands[k] && node->operands[k]->type == TLU_INTEGER;
    for (uint32_t i = 0; is_sound && i < program->length; i++) {
        const TluInstruction *it = &program->code[i];
        const TluNetNode *operand = it->op == TLU_INPUT ? node->operands[it->operands[0]] : node;
        is_sound = operand && tlu_shape_may_fit(&operand->shape, shape);
    }
    return is_sound || tlu_bad_input(error, "its program does not fit its operands");
}

static TluShape merge_outer_axes(TluArena *arena, TluBounds *operands, uint32_t count) {
    TluShape shape = TLU_SCALAR_SHAPE;
    TluAxes merged = 0;
    for (uint32_t k = 0; k < count; k++) {
        tlu_shape_broadcast(&shape, &operands[k].lo->shape);
        tlu_shape_broadcast(&shape, &operands[k].hi->shape);
    }
    for (int axis = 0; (uint64_t)tlu_shape_count(&shape) > MAX_DOMAINS &&
                       tlu_shape_span(&shape, axis + 1, shape.rank) != 1;
         axis++) {
        merged |= TLU_AXIS(axis);
        shape.dims[axis] = 1;
    }
    for (uint32_t k = 0; merged && k < count; k++)
        operands[k] = tlu_bounds_merge(arena, operands[k], shape.rank, merged);
    return shape;
}

// Returns whether the program is defined throughout, and stays below 2^53.
static bool run_intervals(const TluProgram *program, const TluBounds *operands, int count,
                          TluField *lo, TluField *hi) {
    g_autofree TluInterval *scratch = g_new(TluInterval, program->length);
    TluWalk walk = {.shape = lo->shape};
    int64_t next = 0;
    for (int k = 0; k < count; k++) {
        tlu_walk_add(&walk, &operands[k].lo->shape);
        tlu_walk_add(&walk, &operands[k].hi->shape);
    }
    for (tlu_walk_start(&walk); walk.length; tlu_walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++, next++) {
            TluInterval inputs[MAX_OPERANDS];
            for (int k = 0; k < count; k++)
                inputs[k] = tlu_interval(
                    tlu_field_values(operands[k].lo)[tlu_walk_at(&walk, 2 * k, i)],
                    tlu_field_values(operands[k].hi)[tlu_walk_at(&walk, 2 * k + 1, i)]);
            TluInterval result = tlu_interval_run(program, inputs, NULL, scratch);
            if (result.maybe_nan || !(fmax(-result.lo, result.hi) < TLU_MAX_INTEGER))
                return false;
            tlu_field_values(lo)[next] = result.lo + 0.0;
            tlu_field_values(hi)[next] = result.hi + 0.0;
        }
    return true;
}

static bool bound_compute(const TluBounding *at, TluBounds *bounds, GError **error) {
    TluArena *arena = at->arena;
    TluBounds operands[MAX_OPERANDS];
    uint32_t count = at->node->operand_count;
    for (uint32_t k = 0; k < count; k++)
        operands[k] = tlu_operand_bounds(at, k, 0);
    TluShape shape = merge_outer_axes(arena, operands, count);
    TluField *lo = tlu_tensor_new(arena, TLU_FLOAT64, &shape),
             *hi = tlu_tensor_new(arena, TLU_FLOAT64, &shape);
    if (!tlu_arena_check(arena, error))
        return false;
    *bounds = run_intervals(at->node->program, operands, (int)count, lo, hi)
                  ? (TluBounds){tlu_tensor_compact(arena, lo), tlu_tensor_compact(arena, hi)}
                  : tlu_bounds_between(arena, -INFINITY, INFINITY);
    return true;
}

static bool evaluate_compute(TluEvaluating *at, GError **error) {
    TluBlocks *blocks = tlu_evaluating_blocks(at);
    return tlu_blocks_compute(blocks, at->kernel, at->node->program) ||
           tlu_blocks_check(blocks, error);
}

const TluNetOpRow TLU_COMPUTE_ROW = {
    "compute", NULL, "a*", NULL, compute_shape, bound_compute, evaluate_compute};

static double lower_if(double bound, double can_be_chosen) {
    return can_be_chosen ? bound : INFINITY;
}

static double upper_if(double bound, double can_be_chosen) {
    return can_be_chosen ? bound : -INFINITY;
}

static bool bound_select(const TluBounding *at, TluBounds *bounds, G_GNUC_UNUSED GError **error) {
    TluArena *arena = at->arena;
    TluBounds mask = tlu_operand_bounds(at, 0, 0), chosen[2];
    const TluField *can_be_chosen[] = {
        mask.hi, tlu_field_combine(arena, tlu_minus, mask.lo, tlu_field_scalar(arena, 1))};
    for (uint32_t k = 0; k < 2; k++)
        chosen[k] = tlu_bounds_combine(arena, lower_if, upper_if, tlu_operand_bounds(at, k + 1, 0),
                                       (TluBounds){can_be_chosen[k], can_be_chosen[k]});
    *bounds = tlu_bounds_combine(arena, fmin, fmax, chosen[0], chosen[1]);
    return true;
}

static bool evaluate_select(TluEvaluating *at, GError **error) {
    TluBlocks *it = tlu_evaluating_blocks(at);
    while (tlu_blocks_next(it))
        for (int64_t i = 0; i < it->count; i++)
            it->out[i] = it->in[0][i] >= 1 ? it->in[1][i] : it->in[2][i];
    return tlu_blocks_check(it, error);
}

const TluNetOpRow TLU_SELECT_ROW = {
    "select", NULL, "III", NULL, tlu_elementwise_shape, bound_select, evaluate_select};

// Each cell declares its outputs, and verification holds it to them.
static bool bound_site(const TluBounding *at, TluBounds *bounds, G_GNUC_UNUSED GError **error) {
    const TluSite *site = tlu_plan_site(at->plan, (size_t)at->node->attributes[0]);
    TluField *lo = tlu_tensor_new(at->arena, TLU_FLOAT64, &site->cell_shape);
    TluField *hi = tlu_tensor_new(at->arena, TLU_FLOAT64, &site->cell_shape);
    for (int64_t i = 0; i < MIN(lo->count, hi->count); i++) {
        tlu_field_values(lo)[i] = (double)site->cells[i].output.lo;
        tlu_field_values(hi)[i] = (double)site->cells[i].output.hi;
    }
    *bounds = (TluBounds){tlu_tensor_compact(at->arena, lo), tlu_tensor_compact(at->arena, hi)};
    return true;
}

const TluNetOpRow TLU_SITE_ROW = {
    "site", NULL, "Ii", "number", tlu_elementwise_shape, .bound = bound_site};

// Where the rank is unknown, the attributes give the last axes that the result has at least.
static bool broadcast_shape(const TluNetNode *node, TluShape *shape, GError **error) {
    return tlu_attributes_check(node->attribute_count <= TLU_MAX_RANK, error) &&
           tlu_elementwise_shape(node, shape, error);
}

static bool evaluate_broadcast(TluEvaluating *at, GError **error) {
    return tlu_evaluate_as(at, at->operands[0], error);
}

static bool bound_broadcast(const TluBounding *at, TluBounds *bounds,
                            G_GNUC_UNUSED GError **error) {
    bool is_hull = at->node->variant == TLU_BROADCAST_HULL;
    *bounds = tlu_operand_bounds(at, 0, is_hull ? TLU_ALL_AXES : 0);
    if (is_hull)
        *bounds = tlu_bounds_between(at->arena, tlu_field_fold(fmin, bounds->lo),
                                     tlu_field_fold(fmax, bounds->hi));
    return true;
}

const TluNetOpRow TLU_BROADCAST_ROW = {
    "broadcast", "plain hull", "Sm", "|dims", broadcast_shape, bound_broadcast, evaluate_broadcast};
