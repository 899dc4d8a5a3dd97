// Expands the ops that find where the extremes lie: ArgMax, ArgMin and TopK.
#include <inttypes.h>

#include "src/lower/fixed/composites.h"

enum { MAX_RANKS = 4096 };

typedef struct {
    TluSplice *splice;
    int axis;
    int64_t extent;
    TluValue *places; // 0, 1, 2 and so on along the axis
} Ranking;

static Ranking start(TluSplice *splice, const TluValue *x, int64_t given) {
    TluAxes axes = tlu_splice_axes(splice, x, given, false);
    int axis = axes ? __builtin_ctz(axes) : 0;
    int64_t extent = axes ? x->shape.dims[axis] : 0;
    if (extent < 1)
        tlu_splice_refuse(splice, "its axis is empty, or of unknown length");
    TluValue *places = tlu_splice_count(splice, 0, MAX(extent, 1));
    return (Ranking){
        splice, axis, extent,
        tlu_splice_shaped(splice, places, tlu_shape_along(MAX(x->shape.rank - axis, 1), -1))};
}

// A layout op rebases a tensor that lies above the target scale. Its extreme will be rebased, and
// must still equal one of its elements.
static TluValue *as_one_tensor(TluSplice *splice, TluValue *x) {
    return tlu_splice_shaped(splice, x, tlu_shape_filled(MAX(x->shape.rank, 0), 0));
}

// The first place at which `x` reaches its extreme, or the last. Any other place counts as the
// opposite end, which keeps the result within the axis.
static TluValue *place_of(const Ranking *self, TluValue *x, TluValue *extreme, bool is_greatest,
                          bool takes_last) {
    TluSplice *splice = self->splice;
    TluValue *end = tlu_splice_number(splice, TLU_INT64, takes_last ? 0 : (double)self->extent - 1);
    TluValue *misses = tlu_splice_op(splice, is_greatest ? "Less" : "Greater", x, extreme);
    return tlu_splice_reduced(splice, takes_last ? "ReduceMax" : "ReduceMin",
                              tlu_splice_op(splice, "Where", misses, end, self->places),
                              TLU_AXIS(self->axis));
}

static TluValue *extreme_of(const Ranking *self, TluValue *x, bool is_greatest) {
    return tlu_splice_reduced(self->splice, is_greatest ? "ReduceMax" : "ReduceMin", x,
                              TLU_AXIS(self->axis));
}

static TluValue *expand_arg(TluSplice *splice, const TluNode *node) {
    TluValue *x = node->inputs[0];
    Ranking self = start(splice, x, tlu_node_int(node, "axis", 0));
    bool is_greatest = g_str_equal(node->op_type, "ArgMax");
    x = as_one_tensor(splice, x);
    TluValue *place = place_of(&self, x, extreme_of(&self, x, is_greatest), is_greatest,
                               tlu_node_int(node, "select_last_index", 0));
    if (tlu_node_int(node, "keepdims", 1))
        return place;
    return tlu_splice_op(splice, "Squeeze", place, tlu_splice_count(splice, self.axis, 1));
}

// Each round takes the extreme, and puts in its place a value that cannot be taken again.
static TluValue *expand_top(TluSplice *splice, const TluNode *node) {
    TluValue *x = as_one_tensor(splice, node->inputs[0]), *given = tlu_splice_constant(splice, 1);
    Ranking self = start(splice, x, tlu_node_int(node, "axis", -1));
    int64_t count = given ? tlu_tensor_get_int(given->tensor, 0) : tlu_node_int(node, "k", 0);
    bool is_greatest = tlu_node_int(node, "largest", 1);
    if (count < 1 || count > MIN(self.extent, MAX_RANKS))
        return tlu_splice_refuse(splice, "its k is %" PRId64 ", and must be from 1 to %" PRId64,
                                 count, MIN(self.extent, MAX_RANKS));
    TluValue **values = tlu_new(splice->graph->arena, TluValue *, 2 * count),
             **places = values + count;
    TluValue *one = tlu_splice_number(splice, x->type, 1),
             *taken = extreme_of(&self, x, !is_greatest), *rest = x;
    taken = tlu_splice_op(splice, is_greatest ? "Sub" : "Add", taken, one);
    for (int64_t i = 0; i < count; i++) {
        values[i] = extreme_of(&self, rest, is_greatest);
        places[i] = place_of(&self, rest, values[i], is_greatest, false);
        rest = tlu_splice_op(splice, "Where",
                             tlu_splice_op(splice, "Equal", places[i], self.places), taken, rest);
    }
    TluValue *all_places = tlu_splice_along(splice, "Concat", places, (uint32_t)count, self.axis);
    if (!splice->error && node->output_count > 1 && node->outputs[1])
        tlu_splice_give(splice, 1, all_places);
    return tlu_splice_along(splice, "Concat", values, (uint32_t)count, self.axis);
}

const TluOp TLU_RANKING_OPS[] = {
    TLU_DIALECT("ArgMax", 1, 1, "axis:i keepdims:i select_last_index:i", expand_arg),
    TLU_DIALECT("ArgMin", 1, 1, "axis:i keepdims:i select_last_index:i", expand_arg),
    TLU_DIALECT("TopK", 1, 2, "axis:i k:i largest:i sorted:i", expand_top),
    {0},
};
