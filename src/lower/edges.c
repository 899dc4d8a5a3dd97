#include "src/lower/edges.h"

#include "src/lower/moves.h"
#include "src/lower/opaque.h"
#include "src/ops/fold.h"
#include "src/ops/lower.h"

typedef struct {
    const TluEmitter *emitter;
    TluNetNode **opaque; // for each node of the graph, once one of its outputs has been wanted
} Edges;

// An operand of a node that the net spells out. A constant one is folded, so that the net can be
// run. A constant that an opaque node reads keeps the model's own nodes instead: they may follow
// the size of a batch, and dequantized weights would be four times their size.
static TluNetNode *operand(const TluEmitter *emitter, const TluNode *node, uint32_t number) {
    TluValue *value = node->inputs[number];
    if (!value)
        return NULL;
    bool folds = value->is_constant && value->producer && !node->outputs[0]->is_constant &&
                 tlu_fold(emitter->graph, value, NULL);
    return folds ? tlu_emit_folded(emitter, value, value->tensor->type, value->tensor)
                 : tlu_emit_tensor(emitter, value);
}

// Whether a runtime has the node as it stands. Few have a Clip or a rounding for integers.
static bool is_standard(const TluNode *node) {
    TluPrimitive primitive = node->op->primitive;
    bool rounds_or_clips =
        (primitive >= TLU_FLOOR && primitive <= TLU_RINT) || g_str_equal(node->op_type, "Clip");
    return node->message && !node->program && !*node->domain &&
           !(rounds_or_clips && tlu_type_is_integer(node->outputs[0]->type));
}

// Runtimes compute 16-bit floats in float32, and skip roundings that decide a quantizer's integer.
// So an export spells these out. A conversion alone has one rounding, which they keep.
static bool computes_in_halves(const TluNode *node, const TluProgram *program) {
    bool does = false;
    for (uint32_t i = 0; i < program->length; i++)
        does |= program->code[i].precision >= TLU_F16 && program->code[i].op > TLU_COPY;
    return does && node->op->role != TLU_ROLE_DEQUANTIZE && !node->outputs[0]->is_constant;
}

// The operands are the node's inputs, and then any constants that must be reshaped to broadcast.
static TluNetNode *emit_elementwise(const TluEmitter *emitter, const TluNode *node) {
    TluArena *arena = emitter->arena;
    g_autoptr(TluBuilder) builder = tlu_builder_new();
    g_autofree TluNetNode **operands = g_new0(TluNetNode *, 2 * (size_t)node->input_count);
    g_autofree TluRef *args = g_new0(TluRef, node->input_count);
    uint32_t count = node->input_count;
    for (uint32_t k = 0; k < node->input_count; k++) {
        const TluValue *input = node->inputs[k];
        const TluTensor *constant =
            input && !input->batching && (k || !node->outputs[0]->is_constant) ? input->tensor
                                                                               : NULL;
        operands[k] = operand(emitter, node, k);
        if (constant && constant->count == 1) {
            args[k] = tlu_emit_literal(builder, tlu_tensor_get(constant, 0));
        } else if (input && k && node->op->align) {
            constant = tlu_lower_constant(arena, node, k);
            operands[count] = tlu_emit_constant(emitter, constant->type, constant);
            args[k] = tlu_emit_input(builder, count++);
        } else {
            args[k] = tlu_emit_input(builder, k);
        }
    }
    TluRef result = node->program ? tlu_emit_program(builder, node->program, args, NULL)
                                  : tlu_lower(builder, node, args);
    TluProgram program = tlu_builder_finish(builder, arena, result, count, 0);
    TluNetNode compute = tlu_node_like(node->outputs[0], TLU_NET_COMPUTE);
    compute.type = node->outputs[0]->type;
    compute.program = tlu_arena_copy(arena, &program, 1, sizeof program);
    if (is_standard(node) && !computes_in_halves(node, &program))
        tlu_node_spell(arena, &compute, node);
    return TLU_EMIT(emitter, compute, .operands = operands, .operand_count = count);
}

static TluNetNode *emit_cast(const TluEmitter *emitter, TluNetNode *x, TluType type) {
    static const TluInstruction INPUT = {.op = TLU_INPUT};
    static const TluProgram COPY = {&INPUT, 1, 1, 0};
    TluNetNode cast = {TLU_NET_COMPUTE,         .type = type,          .name = x->name,
                       .layer = x->layer,       .op_type = x->op_type, .shape = x->shape,
                       .batching = x->batching, .program = &COPY};
    return TLU_EMIT(emitter, cast, TLU_OPERANDS(x));
}

// A skipped product of integers is left to the kernel that comes nearest to it in a runtime.
static TluNetNode *emit_float_product(const TluEmitter *emitter, const TluNode *node) {
    TluType type = node->op->role <= TLU_ROLE_CONV_TRANSPOSE ? TLU_FLOAT32 : TLU_FLOAT64;
    TluNetNode *product = tlu_emit_opaque(emitter, node, NULL);
    for (uint32_t k = 0; k < product->operand_count; k++)
        product->operands[k] =
            product->operands[k] ? emit_cast(emitter, product->operands[k], type) : NULL;
    product->type = type;
    return product;
}

static TluNetNode *emit_own_node(const Edges *self, TluValue *value) {
    const TluNode *node = value->producer;
    TluNetNode **opaque = &self->opaque[node->id];
    bool is_integer_product = tlu_node_is_product(node) && tlu_type_is_integer(value->type);
    if (!*opaque)
        *opaque = is_integer_product ? emit_float_product(self->emitter, node)
                                     : tlu_emit_opaque(self->emitter, node, NULL);
    if (value->holder && tlu_node_is(node, TLU_OP_LINEAR))
        (*opaque)->spelling->refusal =
            "nothing bounds its sums, so no runtime can compute them exactly; "
            "narrow its input with --ranges, and compile again";
    return is_integer_product ? emit_cast(self->emitter, *opaque, value->type)
                              : tlu_emit_result(self->emitter, *opaque, value, value->type);
}

// An initializer of strings or the like, which only the front end can spell.
static TluNetNode *emit_unread_constant(const TluEmitter *emitter, const TluValue *value) {
    TluNetNode node = tlu_node_like(value, TLU_NET_OPAQUE);
    node.type = value->type;
    node.op_type = "Constant";
    tlu_node_spell(emitter->arena, &node, NULL);
    return TLU_EMIT(emitter, node, TLU_ATTRIBUTES(1, 0, 0));
}

// Whether the net's layout ops can make it. After an unknown op, a type is only what is declared.
static bool can_move(const TluValue *value) {
    const TluNode *node = value->producer;
    bool can = !value->is_constant && tlu_type_bits(value->type) &&
               (tlu_node_is(node, TLU_OP_CONCAT) ||
                (tlu_node_is(node, TLU_OP_LAYOUT) && value->layout && tlu_moves_are_known(value)));
    for (uint32_t k = 0; can && k < tlu_node_data_inputs(node); k++)
        can = node->inputs[k]->type == value->type;
    return can;
}

static TluNetNode *emit_value(const Edges *self, TluValue *value) {
    const TluEmitter *emitter = self->emitter;
    const TluNode *node = value->producer;
    if (value->tensor && value->tensor->data && (!node || !node->input_count))
        return tlu_emit_folded(emitter, value, value->tensor->type, value->tensor);
    if (!node)
        return emit_unread_constant(emitter, value);
    if (tlu_node_is(node, TLU_OP_ELEMENTWISE) || tlu_node_is(node, TLU_OP_EXACT))
        return emit_elementwise(emitter, node);
    if (!can_move(value))
        return emit_own_node(self, value);
    if (value->layout)
        return tlu_emit_moves_filling(emitter, value, operand(emitter, node, 0),
                                      tlu_field_scalar(emitter->arena, value->layout->fill));
    g_autofree TluNetNode **parts = g_new0(TluNetNode *, node->input_count);
    for (uint32_t k = 0; k < node->input_count; k++)
        parts[k] = operand(emitter, node, k);
    return tlu_emit_concat(emitter, node, parts);
}

// An op that changes nothing returns its operand, which has a name of its own.
static TluNetNode *emit_wanted(const Edges *self, TluWanted wanted) {
    guint first_new = self->emitter->net->nodes->len;
    TluNetNode *made = emit_value(self, wanted.value);
    if (made->id < first_new || made->id + 1 < self->emitter->net->nodes->len) {
        TluNetNode copy = tlu_node_like(wanted.value, TLU_NET_BROADCAST);
        copy.type = made->type;
        made = TLU_EMIT(self->emitter, copy, TLU_OPERANDS(made));
    }
    made->is_tensor = wanted.is_named;
    return made;
}

static void add_outputs(const TluEmitter *emitter) {
    const TluGraph *graph = emitter->graph;
    for (guint i = 0; i < graph->outputs->len; i++) {
        TluValue *value = graph->outputs->pdata[i];
        TluNetNode **tensor = &emitter->tensors[value->id];
        if (!*tensor && value->is_constant && tlu_fold(emitter->graph, value, NULL)) {
            *tensor = tlu_emit_folded(emitter, value, value->tensor->type, value->tensor);
            (*tensor)->is_tensor = true;
        }
        TluNetNode *output = tlu_emit_tensor(emitter, value);
        while (output->op == TLU_NET_ASSUME)
            output = output->operands[0];
        g_ptr_array_add(emitter->net->outputs, output);
    }
}

static void replace(TluNetNode **nodes, size_t count, TluNetNode *const *replacements) {
    for (size_t i = 0; i < count; i++)
        if (nodes[i] && replacements[nodes[i]->id])
            nodes[i] = replacements[nodes[i]->id];
}

static void add_symbols(const TluEmitter *emitter) {
    const TluGraph *graph = emitter->graph;
    for (guint i = 0; i < MIN(graph->symbols->len, TLU_MAX_SYMBOLS); i++) {
        const TluSymbol *symbol = tlu_graph_symbol(graph, i);
        TluNetSymbol own = {0, symbol->axis, symbol->extent};
        g_ptr_array_find(graph->inputs, symbol->input, &own.input);
        g_array_append_val(emitter->net->symbols, own);
    }
}

bool tlu_lower_edges(const TluEmitter *emitter, GError **error) {
    TluNet *net = emitter->net;
    g_autofree TluNetNode **opaque = g_new0(TluNetNode *, emitter->graph->nodes->len + 1);
    g_autoptr(GPtrArray) replacements = g_ptr_array_new();
    add_symbols(emitter);
    add_outputs(emitter);
    for (guint i = 0; i < emitter->wanted->len; i++) { // each may want more
        TluWanted wanted = g_array_index(emitter->wanted, TluWanted, i);
        TluNetNode *made = emit_wanted(&(Edges){emitter, opaque}, wanted);
        g_ptr_array_set_size(replacements, (gint)net->nodes->len);
        replacements->pdata[wanted.stand_in->id] = made;
    }
    g_ptr_array_set_size(replacements, (gint)net->nodes->len);
    for (guint i = 0; i < net->nodes->len; i++)
        replace(tlu_net_node(net, i)->operands, tlu_net_node(net, i)->operand_count,
                (TluNetNode **)replacements->pdata);
    replace((TluNetNode **)net->outputs->pdata, net->outputs->len,
            (TluNetNode **)replacements->pdata);
    tlu_net_sort(net);
    return tlu_arena_check(emitter->arena, error) && tlu_arena_check(emitter->graph->arena, error);
}
