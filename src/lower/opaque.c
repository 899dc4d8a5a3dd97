#include "src/lower/opaque.h"

#include "src/ops/operand.h"

// FINN writes an ArgMax as a TopK of one.
static TluOpaqueVariant variant_of(const TluNode *node) {
    static const char *const HEADS[] = {"Softmax", "LogSoftmax", "ArgMax", "ArgMin"};
    if (!tlu_node_is(node, TLU_OP_OPAQUE))
        return TLU_OPAQUE_FOREIGN;
    for (unsigned i = 0; i < G_N_ELEMENTS(HEADS); i++)
        if (g_str_equal(node->op->name, HEADS[i]))
            return TLU_OPAQUE_SOFTMAX + i;
    bool is_top_one = g_str_equal(node->op->name, "TopK") && node->axes != TLU_ALL_AXES &&
                      node->outputs[0]->shape.dims[__builtin_ctz(node->axes)] == 1;
    return !is_top_one                        ? TLU_OPAQUE_FOREIGN
           : tlu_node_int(node, "largest", 1) ? TLU_OPAQUE_ARG_MAX
                                              : TLU_OPAQUE_ARG_MIN;
}

bool tlu_node_is_head(const TluNode *node) {
    return variant_of(node) != TLU_OPAQUE_FOREIGN;
}

static bool may_be_unknown_to_runtimes(const TluNode *node) {
    if (*node->domain || !node->op)
        return *node->domain;
    return node->op->kind == TLU_OP_DIALECT ? strchr(node->op->name, '.') != NULL
                                            : node->refusal && !tlu_op_check(node, NULL);
}

void tlu_node_spell(TluArena *arena, TluNetNode *node, const TluNode *origin) {
    node->origin = origin;
    node->spelling = tlu_new(arena, TluSpelling, 1);
    node->spelling->inputs = origin ? origin->input_count : 0;
    if (origin && may_be_unknown_to_runtimes(origin))
        node->spelling->warning = origin->refusal ? origin->refusal : "it has no standard form";
}

// The axis of a GatherElements that takes from each sample alike, or else none.
static TluAxes gathered_axis(const TluNode *node) {
    int axis;
    const TluValue *data = tlu_node_input(node, 0), *indices = tlu_node_input(node, 1);
    bool gathers = data && indices && tlu_node_is(node, TLU_OP_LAYOUT) &&
                   g_str_equal(node->op->name, "GatherElements") &&
                   (!tlu_node_like(data, 0).batching || indices->batching) &&
                   tlu_axis(tlu_node_int(node, "axis", 0), data->shape.rank, &axis, NULL);
    return gathers ? TLU_AXIS(axis) : 0;
}

TluNetNode *tlu_emit_opaque(const TluEmitter *emitter, const TluNode *node, TluNetNode *first) {
    g_autofree TluNetNode **operands = g_new0(TluNetNode *, node->input_count + 1);
    for (uint32_t k = 0; k < node->input_count; k++)
        operands[k] = k == 0 && first   ? first
                      : node->inputs[k] ? tlu_emit_tensor(emitter, node->inputs[k])
                                        : NULL;
    TluNetNode opaque = tlu_node_like(node->outputs[0], TLU_NET_OPAQUE);
    TluAxes axes = !tlu_node_is_head(node)      ? gathered_axis(node)
                   : node->axes != TLU_ALL_AXES ? node->axes
                                                : 0;
    TluOpaqueVariant variant =
        tlu_node_is_head(node) ? variant_of(node) : TLU_OPAQUE_GATHER_ELEMENTS;
    opaque.layer = node->name;
    opaque.op_type = node->op_type;
    opaque.type = first ? first->type : node->outputs[0]->type;
    opaque.name = g_utf8_validate(opaque.name, -1, NULL) ? opaque.name : node->name;
    tlu_node_spell(emitter->arena, &opaque, node);
    return TLU_EMIT(
        emitter, opaque, .variant = axes ? variant : TLU_OPAQUE_FOREIGN, .operands = operands,
        .operand_count = node->input_count,
        TLU_ATTRIBUTES(node->output_count, axes, tlu_node_int(node, "select_last_index", 0) != 0));
}

TluNetNode *tlu_emit_result(const TluEmitter *emitter, TluNetNode *opaque, const TluValue *output,
                            TluType type) {
    int64_t number = 0;
    while (output->producer->outputs[number] != output)
        number++;
    TluNetNode node = tlu_node_like(output, TLU_NET_OPAQUE);
    node.type = type;
    return opaque->opaque->outputs == 1
               ? opaque
               : TLU_EMIT(emitter, node, .variant = TLU_OPAQUE_RESULT, TLU_OPERANDS(opaque),
                          TLU_ATTRIBUTES(number, 0, 0));
}
