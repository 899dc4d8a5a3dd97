#include "src/ops/lower.h"

TluRef tlu_lower(TluBuilder *builder, const TluNode *node, const TluRef *args) {
    if (tlu_node_is_identity(node))
        return args[0];
    TluType type = node->outputs[0]->type;
    TluRef value = node->op->lower(&(TluLowering){builder, node, args, false});
    if (tlu_type_is_float(type))
        return tlu_emit_round(builder, value, tlu_type_precision(type));
    if (node->op->role == TLU_ROLE_QUANTIZE || type == TLU_BOOL)
        return value;
    value = tlu_emit1(builder, TLU_TRUNC, value);
    value = tlu_emit_with(builder, TLU_AT_LEAST, value, tlu_type_min(type));
    value = tlu_emit_with(builder, TLU_AT_MOST, value, tlu_type_max(type));
    value = tlu_emit_with(builder, TLU_ADD, value, 0); // integers have no -0
    return tlu_emit_round(builder, value, tlu_type_precision(type));
}

const TluTensor *tlu_lower_constant(TluArena *arena, const TluNode *node, uint32_t input) {
    const TluTensor *tensor = node->inputs[input]->tensor;
    return input > 0 && node->op->align ? node->op->align(arena, node, tensor) : tensor;
}

TluInterval tlu_lower_interval(const TluNode *node, const TluInterval *inputs) {
    g_autoptr(TluArena) scratch = tlu_arena_new();
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    uint32_t count = tlu_node_data_inputs(node);
    TluRef *args = tlu_new(scratch, TluRef, count);
    for (uint32_t i = 0; i < count; i++)
        args[i] = tlu_emit_input(builder, i);
    TluProgram program =
        tlu_builder_finish(builder, scratch, tlu_lower(builder, node, args), count, 0);
    return tlu_interval_run(&program, inputs, NULL, tlu_new(scratch, TluInterval, program.length));
}
