#include "src/ops/infer.h"

#include "src/ops/extents.h"
#include "src/ops/fold.h"
#include "src/ops/integer_valued.h"
#include "src/ops/splice.h"

static bool check_type(const TluValue *value, GError **error) {
    return !value || value->type == TLU_TYPE_UNKNOWN || tlu_type_bits(value->type) ||
           tlu_unsupported(error, "'%s' is of type %s, which has no arithmetic here", value->name,
                           tlu_type_name(value->type));
}

// An unknown type is let through, since a later quantizer gives its output a known type again.
static bool check_types(const TluNode *node, GError **error) {
    if (node->op->kind >= TLU_OP_GENERATOR)
        return true;
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++)
        if (!check_type(node->inputs[i], error))
            return false;
    return check_type(node->outputs[0], error);
}

static bool check_outputs(const TluNode *node, GError **error) {
    for (uint32_t i = 1; node->op->kind != TLU_OP_OPAQUE && i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->is_used && !node->outputs[i]->layout)
            return tlu_unsupported(error, "its output '%s' is used", node->outputs[i]->name);
    return true;
}

// Folds the constant operands of an elementwise node, since lowering needs their elements.
static bool fold_operands(TluGraph *graph, const TluNode *node, bool is_constant, GError **error) {
    for (uint32_t i = 0; i < tlu_node_data_inputs(node); i++) {
        TluValue *input = node->inputs[i];
        if (input && i > 0 && node->op->align && !input->is_constant)
            return tlu_unsupported(error, "its input '%s' is known only at run time", input->name);
        if (input && input->is_constant && !is_constant && !tlu_fold(graph, input, error))
            return false;
    }
    return true;
}

static bool infer_plain(TluGraph *graph, TluNode *node, GError **error) {
    if (!tlu_op_check(node, error) || !node->op->infer(graph, node, error) ||
        !tlu_arena_check(graph->arena, error) || !check_types(node, error) ||
        !check_outputs(node, error))
        return false;
    bool is_constant = tlu_node_is_constant_from(node, 0) && tlu_can_fold(node) &&
                       tlu_type_bits(node->outputs[0]->type) &&
                       tlu_shape_count(&node->outputs[0]->shape) >= 0;
    if (node->op->kind == TLU_OP_ELEMENTWISE && !fold_operands(graph, node, is_constant, error))
        return false;
    for (uint32_t i = 0; is_constant && i < node->output_count; i++)
        if (node->outputs[i] && (i == 0 || node->outputs[i]->layout))
            node->outputs[i]->is_constant = true;
    return true;
}

bool tlu_infer_node(TluGraph *graph, TluNode *node, GError **error) {
    if (!infer_plain(graph, node, error))
        return false;
    tlu_track_integers(graph, node);
    return true;
}

// An elementwise op with an unknown attribute is skipped. But if all its operands have one type and
// shape, its result can still be inferred, and that lets the next quantizer be found.
static void describe_refused(TluGraph *graph, TluNode *node) {
    if (!node->op || node->op->kind != TLU_OP_ELEMENTWISE || node->op->align ||
        node->input_count < node->op->min_inputs)
        return;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (!node->inputs[i] || node->inputs[i]->type != node->inputs[0]->type ||
            !tlu_shape_equal(&node->inputs[i]->shape, &node->inputs[0]->shape))
            return;
    node->op->infer(graph, node, NULL);
}

static bool interpret(TluGraph *graph, TluNode *node, GError **error) {
    node->op = tlu_op_find(node->domain, node->op_type);
    if (!node->op)
        return tlu_unsupported(error, "tluforge does not know the op %s%s%s", node->domain,
                               *node->domain ? "." : "", node->op_type);
    if (node->op->kind != TLU_OP_DIALECT) {
        if (!infer_plain(graph, node, error))
            return false;
        if (!graph->find_composite)
            return tlu_splice_expand(graph, node, tlu_expose_integers, error);
        const TluOp *composite = graph->find_composite(node);
        if (!composite || node->outputs[0]->is_constant)
            return true;
        node->op = composite;
    }
    return tlu_op_check(node, error) && tlu_splice_expand(graph, node, node->op->expand, error);
}

static void adopt_declared_shape(TluValue *value) {
    TluShape inferred = value->shape;
    value->shape = *value->declared;
    tlu_value_describe(value, TLU_TYPE_UNKNOWN, &inferred);
    value->is_shape_believed = !tlu_shape_equal(&inferred, &value->shape);
}

// Where the model declares the shape of an opaque op's result, that shape is inferred again if
// possible. Where it declares none the shape stays unknown, because digests depend on the ranks of
// the cells that follow.
static void settle_declared(const TluGraph *graph, const TluNode *node) {
    for (uint32_t i = 0; i < node->output_count; i++) {
        TluValue *output = node->outputs[i];
        TluExtents extents;
        if (!output || !output->declared)
            continue;
        if (tlu_node_is(node, TLU_OP_OPAQUE) && tlu_extents_of(node, i, &extents))
            tlu_value_describe(output, TLU_TYPE_UNKNOWN, &extents.shape);
        if (graph->believes_declarations)
            adopt_declared_shape(output);
    }
}

bool tlu_infer(TluGraph *graph, GError **error) {
    if (!tlu_graph_sort(graph, error))
        return false;
    tlu_reset_input_integrality(graph);
    const GPtrArray *sorted = graph->nodes;
    graph->nodes = tlu_arena_pointers(graph->arena);
    for (guint i = 0; i < sorted->len; i++) {
        TluNode *node = sorted->pdata[i];
        guint before = graph->nodes->len;
        g_autoptr(GError) failure = NULL;
        if (!interpret(graph, node, &failure) && failure->code != TLU_UNSUPPORTED) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return tlu_node_blame(node, error);
        }
        if (failure && (node->outputs[0]->type == TLU_TYPE_UNKNOWN || node->outputs[0]->declared))
            describe_refused(graph, node);
        node->refusal = failure ? tlu_arena_text(graph->arena, failure->message) : NULL;
        if (failure && node->op && node->op->kind == TLU_OP_DIALECT)
            g_ptr_array_set_size(graph->nodes, (gint)before); // drops its partial expansion
        settle_declared(graph, node);
        const TluNode *producer = node->outputs[0]->producer;
        if (!producer || producer == node) {
            node->id = graph->nodes->len;
            g_ptr_array_add(graph->nodes, node);
        }
        tlu_track_integers(graph, producer ? producer : node);
    }
    return true;
}
