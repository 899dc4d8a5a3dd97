#include "src/ops/fold.h"

#include <math.h>

#include "src/kernel/blocks.h"
#include "src/ops/lower.h"

int tlu_concat_axis(const TluNode *node) {
    int rank = node->inputs[0]->shape.rank;
    return (int)(tlu_node_int(node, "axis", 1) + rank) % rank;
}

bool tlu_can_fold(const TluNode *node) {
    for (uint32_t i = 0; tlu_node_is(node, TLU_OP_LAYOUT) && i < node->output_count; i++) {
        const TluLayout *layout = node->outputs[i] ? node->outputs[i]->layout : NULL;
        for (int k = 0; layout && k < layout->count; k++)
            if (layout->moves[k].kind >= TLU_MOVE_ANY)
                return false;
    }
    if (tlu_node_is(node, TLU_OP_LINEAR))
        return g_str_has_prefix(node->op_type, "Reduce");
    return node->op->kind <= TLU_OP_CONCAT;
}

// The node as a program with an input for each of `operands`. Scalar operands become literals.
static TluProgram lower_on_tensors(TluArena *scratch, const TluNode *node,
                                   const TluTensor **operands) {
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    TluRef *args = tlu_new(scratch, TluRef, node->input_count);
    uint32_t count = 0;
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++) {
        const TluTensor *tensor = node->inputs[i] ? tlu_lower_constant(scratch, node, i) : NULL;
        if (!tensor || tensor->count == 1) {
            args[i] = tlu_emit_literal(builder, tensor ? tlu_tensor_get(tensor, 0) : 0);
            continue;
        }
        operands[count] = tensor;
        args[i] = tlu_emit_round(builder, tlu_emit_input(builder, count++),
                                 tlu_type_precision(tensor->type));
    }
    return tlu_builder_finish(builder, scratch, tlu_lower(builder, node, args), count, 0);
}

static bool fold_elementwise(TluArena *scratch, const TluNode *node, TluTensor *result,
                             GError **error) {
    const TluTensor **operands = tlu_new(scratch, const TluTensor *, node->input_count);
    TluProgram program = lower_on_tensors(scratch, node, operands);
    TluBlocks *blocks = tlu_blocks_new(scratch, operands, program.inputs, result, 0, result->count);
    return tlu_blocks_compute(blocks, tlu_kernel_at(0), &program) ||
           tlu_unsupported(error, "the constant '%s' is undefined or beyond 2^53",
                           node->outputs[0]->name);
}

static bool fold_reduction(TluArena *scratch, const TluNode *node, TluTensor *result,
                           GError **error) {
    static const TluCombine COMBINE[] = {
        [TLU_ROLE_SUM] = tlu_plus, [TLU_ROLE_MEAN] = tlu_plus,     [TLU_ROLE_MAX] = fmax,
        [TLU_ROLE_MIN] = fmin,     [TLU_ROLE_PRODUCT] = tlu_times,
    };
    const TluTensor *input = node->inputs[0]->tensor;
    TluType type = input->type;
    TluField *all = tlu_tensor_new(scratch, TLU_FLOAT64, &input->shape);
    tlu_tensor_read(input, 0, 1, all->count, all->data);
    TluShape kept = tlu_shape_reduced(&input->shape, node->axes, true);
    const TluField *totals = tlu_tensor_expand(
        scratch, tlu_field_reduce(scratch, COMBINE[node->op->role], all, node->axes), &kept);
    for (int64_t i = 0; i < MIN(result->count, totals->count); i++) {
        double value = tlu_field_values(totals)[i];
        value /= node->op->role == TLU_ROLE_MEAN ? (double)input->count / (double)result->count : 1;
        if (tlu_type_is_integer(type) && !tlu_type_spans(type, value))
            return tlu_unsupported(error, "the constant '%s' overflows its type",
                                   node->outputs[0]->name);
        value = tlu_type_is_float(type) ? tlu_round(value, tlu_type_precision(type)) : value;
        tlu_tensor_write(result, i, 1, &value);
    }
    return true;
}

static const TluTensor *fold_concat(TluGraph *graph, const TluNode *node) {
    g_autofree const TluTensor **parts = g_new(const TluTensor *, node->input_count);
    for (uint32_t i = 0; i < node->input_count; i++)
        parts[i] = node->inputs[i]->tensor;
    return tlu_tensor_concat(graph->arena, parts, node->input_count, tlu_concat_axis(node));
}

static const TluTensor *compute(TluGraph *graph, const TluValue *value, GError **error) {
    const TluNode *node = value->producer;
    if (tlu_node_is_identity(node))
        return node->inputs[0]->tensor;
    if (node->op->kind == TLU_OP_LAYOUT)
        return tlu_layout_apply(graph->arena, value->layout, node->inputs[0]->tensor);
    if (node->op->kind == TLU_OP_CONCAT)
        return fold_concat(graph, node);
    g_autoptr(TluArena) scratch = tlu_arena_new();
    TluTensor *result = tlu_tensor_new(graph->arena, value->type, &value->shape);
    bool is_done = node->op->kind == TLU_OP_LINEAR ? fold_reduction(scratch, node, result, error)
                                                   : fold_elementwise(scratch, node, result, error);
    return is_done && tlu_arena_check(scratch, error) ? result : NULL;
}

// Pushes the operands that are still to be computed, and says whether there were any.
static bool push_operands(const TluNode *node, GPtrArray *pending) {
    guint before = pending->len;
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && !node->inputs[i]->tensor)
            g_ptr_array_add(pending, node->inputs[i]);
    return pending->len > before;
}

const TluTensor *tlu_fold(TluGraph *graph, TluValue *value, GError **error) {
    if (!tlu_type_bits(value->type))
        return tlu_error_set(error, TLU_UNSUPPORTED, "'%s' is of type %s", value->name,
                             tlu_type_name(value->type));
    if (value->tensor)
        return value->tensor;
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    g_ptr_array_add(pending, value);
    while (pending->len) {
        TluValue *next = pending->pdata[pending->len - 1];
        if (!next->tensor && push_operands(next->producer, pending))
            continue;
        const TluTensor *tensor = next->tensor ? next->tensor : compute(graph, next, error);
        if (!tensor || !tlu_arena_check(graph->arena, error))
            return NULL;
        next->tensor = tensor;
        g_ptr_array_steal_index(pending, pending->len - 1);
    }
    return value->tensor;
}
