#include "src/lower/exact.h"

#include "src/graph/walk.h"
#include "src/lower/constant.h"
#include "src/program/interval.h"

enum {
    MAX_OPERANDS = TLU_WALK_OPERANDS / 2,
    // Position embeddings and masks would give every element a domain of its own, and every site
    // after them as many cells. Beyond this many, the outer axes are merged.
    MAX_DOMAINS = 1 << 14,
};

// Each operand's lower bound, and then its upper.
typedef struct {
    const TluField *ends[2 * MAX_OPERANDS];
    uint32_t count;
} Bounds;

static TluShape merge_outer_axes(TluArena *arena, Bounds *bounds) {
    TluShape shape = TLU_SCALAR_SHAPE;
    TluAxes merged = 0;
    for (uint32_t k = 0; k < bounds->count; k++)
        tlu_shape_broadcast(&shape, &bounds->ends[k]->shape);
    for (int axis = 0; (uint64_t)tlu_shape_count(&shape) > MAX_DOMAINS &&
                       tlu_shape_span(&shape, axis + 1, shape.rank) != 1;
         axis++) {
        merged |= TLU_AXIS(axis);
        shape.dims[axis] = 1;
    }
    for (uint32_t k = 0; merged && k < bounds->count; k++)
        bounds->ends[k] =
            tlu_field_reduce(arena, k % 2 ? fmax : fmin,
                             tlu_field_align(arena, bounds->ends[k], shape.rank), merged);
    return shape;
}

// Returns whether the program is defined throughout.
static bool run_intervals(const TluProgram *program, const Bounds *bounds, TluField *lo,
                          TluField *hi) {
    g_autofree TluInterval *scratch = g_new(TluInterval, program->length);
    TluWalk walk = {.shape = lo->shape};
    int64_t next = 0;
    for (uint32_t k = 0; k < bounds->count; k++)
        tlu_walk_add(&walk, &bounds->ends[k]->shape);
    for (tlu_walk_start(&walk); walk.length; tlu_walk_next(&walk))
        for (int64_t i = 0; i < walk.length; i++, next++) {
            TluInterval inputs[MAX_OPERANDS];
            for (int k = 0; k < (int)bounds->count; k += 2)
                inputs[k / 2] = tlu_interval(
                    tlu_field_values(bounds->ends[k])[tlu_walk_at(&walk, k, i)],
                    tlu_field_values(bounds->ends[k + 1])[tlu_walk_at(&walk, k + 1, i)]);
            TluInterval result = tlu_interval_run(program, inputs, NULL, scratch);
            if (result.maybe_nan || !(fmax(-result.lo, result.hi) < TLU_MAX_INTEGER))
                return false;
            tlu_field_values(lo)[next] = result.lo + 0.0;
            tlu_field_values(hi)[next] = result.hi + 0.0;
        }
    return true;
}

const TluSource *tlu_source_exact(const TluRanges *ranges, const TluNode *node, GError **error) {
    TluArena *arena = ranges->arena;
    Bounds bounds = {0};
    const char *unbounded = NULL;
    for (uint32_t k = 0; k < node->input_count; k++) {
        const TluSource *source;
        if (!tlu_source_of(ranges, node->inputs[k], 0, &source, error))
            return NULL;
        source = source ? source : tlu_source_of_type(arena, node->inputs[k]);
        unbounded = tlu_source_reach(source) < TLU_MAX_INTEGER ? unbounded : node->inputs[k]->name;
        bounds.ends[bounds.count++] = source->lo;
        bounds.ends[bounds.count++] = source->hi;
    }
    TluShape shape = merge_outer_axes(arena, &bounds);
    TluField *lo = tlu_tensor_new(arena, TLU_FLOAT64, &shape),
             *hi = tlu_tensor_new(arena, TLU_FLOAT64, &shape);
    if (!tlu_arena_check(arena, error))
        return NULL;
    if (run_intervals(node->program, &bounds, lo, hi))
        return tlu_source_integer(arena, node->outputs[0], tlu_tensor_compact(arena, lo),
                                  tlu_tensor_compact(arena, hi));
    if (unbounded)
        tlu_error_set(error, TLU_UNSUPPORTED,
                      "nothing bounds '%s'; give its range with --input-range or --ranges",
                      unbounded);
    else
        tlu_error_set(
            error, TLU_UNSUPPORTED,
            "its result can be undefined, or pass 2^53 or its type; narrow '%s' with --ranges, or use a lower scale",
            node->inputs[node->inputs[0]->is_constant]->name);
    return NULL;
}
