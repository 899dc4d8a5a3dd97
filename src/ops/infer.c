#include "src/ops/infer.h"

#include "src/ops/extents.h"
#include "src/ops/infer_node.h"
#include "src/ops/integer_valued.h"
#include "src/ops/integrality.h"
#include "src/ops/rewrites.h"
#include "src/ops/splice.h"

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
    node->op = graph->find_first ? graph->find_first(graph, node) : NULL;
    node->op = node->op ? node->op : tlu_rewrite_of(graph, node);
    node->op = node->op ? node->op : tlu_op_find(node->domain, node->op_type);
    if (!node->op)
        return tlu_unsupported(error, "tluforge does not know the op %s%s%s", node->domain,
                               *node->domain ? "." : "", node->op_type);
    if (node->op->kind != TLU_OP_DIALECT) {
        if (!tlu_infer_node(graph, node, error))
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

// A node that was expanded is left out.
static void append(TluGraph *graph, TluNode *node) {
    const TluNode *producer = node->outputs[0]->producer;
    if (!producer || producer == node) {
        node->id = graph->nodes->len;
        g_ptr_array_add(graph->nodes, node);
    }
    tlu_track_integers(graph, producer ? producer : node);
}

bool tlu_infer_appended(TluGraph *graph, TluNode *node, GError **error) {
    if (!interpret(graph, node, error))
        return false;
    append(graph, node);
    return true;
}

// Undoes what a refused node's expansion has done so far. The graph had `before` nodes.
static void drop_expansion(TluGraph *graph, TluNode *node, guint before) {
    g_ptr_array_set_size(graph->nodes, (gint)before);
    for (uint32_t i = 1; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->producer != node) {
            node->outputs[i]->producer = node;
            node->outputs[i]->layout = NULL;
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
            drop_expansion(graph, node, before);
        settle_declared(graph, node);
        append(graph, node);
    }
    return true;
}
