// The rules that say where each op other than a layout op takes a batch axis.
#include "src/ops/extents.h"
#include "src/ops/fold.h"
#include "src/ops/lower.h"
#include "src/ops/tracer.h"

static const char MEETS[] = "matches it with an axis of a fixed size";

static int rank_of(const TluTracer *self, uint32_t input) {
    return tlu_operand_shape(self->node, input)->rank;
}

// Carries the first `count` axes of the input to the axes of the result just before axis `end`.
static void carry_aligned(TluTracer *self, uint32_t input, int count, int end) {
    for (int axis = 0; axis < count; axis++)
        tlu_trace_carry(self, input, axis, self->shape->rank < 0 ? -1 : end - count + axis);
}

// Call this after all operands are carried. An operand broadcasts along a batch axis only if it has
// that batch axis too, or an extent of 1 there.
static void check_axis(TluTracer *self, const TluValue *operand, const TluShape *shape, int from,
                       int to) {
    bool has_it = tlu_trace_symbols(operand, TLU_AXIS(from)) != 0;
    for (int i = 0; i < self->result.count; i++)
        if (self->result.at[i].axis == to &&
            shape->dims[from] != (has_it ? self->shape->dims[to] : 1))
            tlu_trace_pin(self, self->result.at[i].symbols, MEETS);
}

static void check_aligned(TluTracer *self, const TluValue *operand, const TluShape *shape,
                          int count, int end) {
    for (int axis = 0; axis < count; axis++)
        check_axis(self, operand, shape, axis, end - count + axis);
}

static void check_parameter(TluTracer *self, uint32_t input) {
    const TluNode *node = self->node;
    TluValue *value = node->inputs[input];
    if (node->refusal || !value->is_constant || !tlu_fold(self->graph, value, NULL))
        return;
    const TluShape *shape = &tlu_lower_constant(self->arena, node, input)->shape;
    check_aligned(self, NULL, shape, shape->rank, self->shape->rank);
}

static void trace_elementwise(TluTracer *self) {
    const TluNode *node = self->node;
    uint32_t count = tlu_node_data_inputs(node), broadcast = node->op->align ? 1 : count;
    for (uint32_t i = 0; i < broadcast; i++)
        carry_aligned(self, i, rank_of(self, i), self->shape->rank);
    for (uint32_t i = 0; i < node->input_count; i++) {
        const TluValue *input = node->inputs[i];
        if (input && i < broadcast)
            check_aligned(self, input, &input->shape, input->shape.rank, self->shape->rank);
        else if (input && i < count)
            check_parameter(self, i);
        else // CastLike reads only its type
            self->accounted[i] = node->op->role == TLU_ROLE_CAST ? TLU_ALL_AXES : 0;
    }
}

static void trace_concat(TluTracer *self) {
    const TluNode *node = self->node;
    int along = tlu_concat_axis(node);
    for (uint32_t i = 0; i < node->input_count; i++)
        for (int axis = 0; axis < self->shape->rank; axis++)
            if (axis != along)
                tlu_trace_carry(self, i, axis, axis);
    for (uint32_t i = 0; i < node->input_count; i++)
        for (int k = 0; k < self->result.count; k++)
            if (!tlu_trace_symbols(node->inputs[i], TLU_AXIS(self->result.at[k].axis)))
                tlu_trace_pin(self, self->result.at[k].symbols, MEETS);
}

static void trace_matmul(TluTracer *self) {
    const TluNode *node = self->node;
    int ranks[] = {rank_of(self, 0), rank_of(self, 1)};
    int end = self->shape->rank - (ranks[0] > 1) - (ranks[1] > 1);
    for (uint32_t k = 0; k < 2; k++)
        carry_aligned(self, k, ranks[k] - 2, end);
    for (uint32_t k = 0; k < 2; k++)
        check_aligned(self, node->inputs[k], &node->inputs[k]->shape, ranks[k] - 2, end);
    if (ranks[0] > 1)
        tlu_trace_carry(self, 0, ranks[0] - 2, end);
    if (ranks[1] > 1)
        tlu_trace_carry(self, 1, ranks[1] - 1, self->shape->rank - 1);
}

static void trace_gemm(TluTracer *self) {
    const TluValue *bias = tlu_node_input(self->node, 2);
    tlu_trace_carry(self, 0, tlu_node_int(self->node, "transA", 0) != 0, 0);
    tlu_trace_carry(self, 1, tlu_node_int(self->node, "transB", 0) == 0, 1);
    if (bias) // the bias must not have a batch axis of its own
        check_aligned(self, NULL, &bias->shape, bias->shape.rank, 2);
}

static void trace_copies(TluTracer *self, const TluExtents *extents) {
    for (const TluCopiedAxis *it = extents->copies; it < extents->copies + extents->count; it++)
        tlu_trace_carry(self, it->input, it->from, it->to);
    for (const TluCopiedAxis *it = extents->copies; it < extents->copies + extents->count; it++) {
        const TluValue *input = self->node->inputs[it->input];
        check_axis(self, input, &input->shape, it->from, it->to);
    }
    for (uint32_t i = 0; i < self->node->input_count; i++)
        self->accounted[i] |= i < G_N_ELEMENTS(extents->batches) ? extents->batches[i] : 0;
}

static void release_all(TluTracer *self) {
    for (uint32_t i = 0; i < self->node->input_count; i++)
        tlu_trace_release(self, i, TLU_ALL_AXES);
}

static void trace_opaque(TluTracer *self) {
    const TluNode *node = self->node;
    TluExtents extents;
    if (!tlu_node_input(node, 0))
        return;
    // A reduction along unknown axes may sum over the batch, so it does not release it.
    bool reduces = g_str_has_prefix(node->op_type, "Reduce") || strstr(node->op_type, "Pool");
    if (tlu_extents_of(node, self->number, &extents))
        trace_copies(self, &extents);
    else if (node->axes == TLU_ALL_AXES && self->shape->rank < 0 && !reduces)
        release_all(self);
    else
        tlu_trace_carry_except(self, node->axes);
    if (g_str_equal(node->op_type, "RotaryEmbedding"))
        for (uint32_t i = 1; i < node->input_count; i++)
            self->accounted[i] |= TLU_AXIS(0);
}

void tlu_trace_rule(TluTracer *self) {
    const TluNode *node = self->node;
    bool is_understood = node->op && node->op->kind != TLU_OP_DIALECT && tlu_op_check(node, NULL);
    // An unsupported node is exported as it is, and no proof after it depends on a particular size.
    if (!is_understood || (node->refusal && node->outputs[0]->shape.rank < 0)) {
        if (self->shape->rank < 0)
            release_all(self);
        else if (node->op && node->op->kind == TLU_OP_ELEMENTWISE)
            trace_elementwise(self);
        return;
    }
    TluRole role = node->op->role;
    switch (node->op->kind) {
    case TLU_OP_ELEMENTWISE:
    case TLU_OP_EXACT: trace_elementwise(self); break;
    case TLU_OP_LAYOUT: tlu_trace_layout(self); break;
    case TLU_OP_CONCAT: trace_concat(self); break;
    case TLU_OP_LINEAR:
        if (role == TLU_ROLE_MATMUL || role == TLU_ROLE_GEMM)
            (role == TLU_ROLE_GEMM ? trace_gemm : trace_matmul)(self);
        else
            tlu_trace_carry_except(self, node->axes);
        break;
    case TLU_OP_GENERATOR:
        if (g_str_equal(node->op_type, "ConstantOfShape"))
            tlu_trace_target(self);
        break;
    default: trace_opaque(self);
    }
}
