#include "src/ops/splice.h"

#include "src/ops/fold.h"
#include "src/ops/infer_node.h"
#include "src/ops/integrality.h"
#include "src/tables/table.h"

TluValue *tlu_splice_fail(TluSplice *splice, TluStatus status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!splice->error)
        splice->error = g_error_new_valist(TLU_ERROR, (int)status, format, arguments);
    va_end(arguments);
    return NULL;
}

static const char *new_name(TluSplice *splice, const char *kind) {
    TluArena *arena = splice->graph->arena;
    const TluValue *first = splice->origin->outputs[0];
    const char *stem = tlu_arena_printf(arena, "%s/%s",
                                        first->producer ? first->name : splice->origin->name, kind),
               *name = stem;
    while (tlu_graph_find(splice->graph, name))
        name = tlu_arena_printf(arena, "%s_%u", stem, ++splice->made);
    return name;
}

static void prepare(TluSplice *splice, TluNode *node,
                    TluValue *(*expand)(TluSplice *splice, const TluNode *node)) {
    GPtrArray *nodes = splice->graph->nodes;
    g_ptr_array_set_size(nodes, (gint)nodes->len - 1);
    tlu_splice_expand(splice->graph, node, expand, &splice->error);
    node->id = nodes->len;
    if (node->outputs[0]->producer == node)
        g_ptr_array_add(nodes, node);
}

TluValue *tlu_splice_node(TluSplice *splice, TluNodeSpec spec) {
    TluGraph *graph = splice->graph;
    const TluOp *op = spec.op ? spec.op : tlu_op_find("", spec.op_type);
    TluValue *output =
        tlu_graph_inner_value(graph, new_name(splice, spec.label ? spec.label : op->name));
    if (splice->error)
        return output;
    while (spec.input_count && !spec.inputs[spec.input_count - 1])
        spec.input_count--;
    TluNode *node =
        tlu_node_append(graph, op, splice->origin->name, spec.inputs, spec.input_count, output);
    node->attribute_count = spec.attribute_count;
    node->attributes =
        tlu_arena_copy(graph->arena, spec.attributes, spec.attribute_count, sizeof(TluAttribute));
    node->origin = splice->origin->origin ? splice->origin->origin : splice->origin;
    node->program = spec.program;
    node->stage = spec.stage;
    output->type = spec.type;
    if (!tlu_infer_node(graph, node, &splice->error))
        return output;
    output->type = spec.type ? spec.type : output->type;
    if (spec.prepare)
        prepare(splice, node, spec.prepare);
    bool may_nest = graph->find_composite && op->kind == TLU_OP_ELEMENTWISE && !output->is_constant;
    const TluOp *composite = may_nest ? graph->find_composite(node) : NULL;
    if (composite) {
        g_ptr_array_set_size(graph->nodes, (gint)graph->nodes->len - 1);
        tlu_splice_expand(graph, node, composite->expand, &splice->error);
    }
    tlu_track_integers(graph, output->producer);
    return output;
}

TluValue *tlu_splice_tensor(TluSplice *splice, const TluTensor *tensor) {
    return tlu_graph_constant(splice->graph, new_name(splice, "constant"), tensor);
}

// An int64 saturates, since attributes and slices use its ends for "no limit".
static bool holds(TluType type, double number) {
    return tlu_type_is_float(type) ||
           (number == trunc(number) && (tlu_type_spans(type, number) || type == TLU_INT64));
}

TluValue *tlu_splice_number(TluSplice *splice, TluType type, double number) {
    if (!tlu_type_bits(type)) {
        tlu_splice_refuse(splice, "it works on %s, which has no arithmetic here",
                          tlu_type_name(type));
        type = TLU_FLOAT64;
    } else if (!holds(type, number)) {
        tlu_splice_refuse(splice, "it needs the number %g, which %s cannot hold", number,
                          tlu_type_name(type));
        number = 0;
    }
    TluTensor *tensor = tlu_tensor_new(splice->graph->arena, type, &TLU_SCALAR_SHAPE);
    tlu_tensor_write(tensor, 0, 1, &number);
    return tlu_splice_tensor(splice, tensor);
}

TluAttribute tlu_splice_int(TluSplice *splice, const char *name, int64_t number) {
    return (TluAttribute){name, TLU_ATTRIBUTE_INT,
                          .tensor = tlu_splice_number(splice, TLU_INT64, (double)number)->tensor};
}

TluValue *tlu_splice_count(TluSplice *splice, int64_t first, int64_t count) {
    TluTensor *list = tlu_tensor_new(splice->graph->arena, TLU_INT64, &(TluShape){1, {count}});
    for (int64_t i = 0; i < list->count; i++)
        ((int64_t *)list->data)[i] = first + i;
    return tlu_splice_tensor(splice, list);
}

TluValue *tlu_splice_list(TluSplice *splice, const int64_t *numbers, int count) {
    TluValue *list = tlu_splice_count(splice, 0, count);
    memcpy(list->tensor->data, numbers, (size_t)count * sizeof *numbers);
    return list;
}

TluAttribute tlu_splice_ints(TluSplice *splice, const char *name, const int64_t *numbers,
                             int count) {
    TluTensor *list = tlu_tensor_new(splice->graph->arena, TLU_INT64, &(TluShape){1, {count}});
    memcpy(list->data, numbers, (size_t)count * sizeof *numbers);
    return (TluAttribute){name, TLU_ATTRIBUTE_INTS, .tensor = list};
}

TluValue *tlu_splice_transpose(TluSplice *splice, TluValue *x, const int64_t *perm, int rank) {
    return tlu_splice(splice, "Transpose", TLU_INPUTS(x),
                      TLU_ATTRIBUTE(tlu_splice_ints(splice, "perm", perm, rank)));
}

TluValue *tlu_splice_flip(TluSplice *splice, TluValue *x) {
    int64_t perm[TLU_MAX_RANK];
    int rank = x->shape.rank;
    for (int axis = 0; axis < rank; axis++)
        perm[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return tlu_splice_transpose(splice, x, perm, rank);
}

TluValue *tlu_splice_reshape(TluSplice *splice, TluValue *x, const int64_t *dims, int rank) {
    return tlu_splice_op(splice, "Reshape", x, tlu_splice_list(splice, dims, rank));
}

TluValue *tlu_splice_channels(TluSplice *splice, TluValue *x, bool to_front) {
    int rank = x->shape.rank;
    int64_t perm[TLU_MAX_RANK] = {0};
    if (rank < 2)
        tlu_splice_refuse(splice, "the rank of its input is unknown");
    for (int axis = 1; axis < rank; axis++)
        perm[axis] = 1 + (axis - 1 + (to_front ? rank - 2 : 1)) % (rank - 1);
    return splice->error ? x : tlu_splice_transpose(splice, x, perm, rank);
}

TluValue *tlu_splice_constant(TluSplice *splice, uint32_t input) {
    const TluTensor *tensor;
    if (!splice->error &&
        tlu_operand_constant(splice->graph, splice->origin, input, &tensor, &splice->error) &&
        tensor && tensor->count == 0)
        tlu_splice_fail(splice, TLU_BAD_INPUT, "its input '%s' is empty",
                        splice->origin->inputs[input]->name);
    return splice->error ? tlu_splice_number(splice, TLU_FLOAT32, 1)
                         : tlu_node_input(splice->origin, input);
}

static int64_t extreme(TluSplice *splice, TluValue *bound, TluCombine combine) {
    const TluTensor *tensor = splice->error ? NULL : tlu_fold(splice->graph, bound, &splice->error);
    double value =
        tensor ? tlu_field_fold(combine, tlu_field_from_tensor(splice->graph->arena, tensor)) : 0;
    return (int64_t)fmax(fmin(value, TLU_MAX_INTEGER), -TLU_MAX_INTEGER);
}

TluValue *tlu_splice_integer(TluSplice *splice, TluValue *x, TluValue *lo, TluValue *hi,
                             TluRoundingMode mode, const TluValue *holder) {
    TluType type = tlu_table_type((TluRange){extreme(splice, lo, fmin), extreme(splice, hi, fmax)});
    TluAttribute attributes[] = {tlu_splice_int(splice, "to", type),
                                 tlu_splice_int(splice, "mode", mode)};
    TluValue *integer =
        tlu_splice(splice, .op = &TLU_TO_INTEGER, TLU_INPUTS(x, lo, hi), attributes, 2);
    integer->name = holder->name;
    integer->holder = holder;
    return integer;
}

TluValue *tlu_splice_scaled(TluSplice *splice, TluValue *integer, TluValue *scale, TluValue *zero,
                            TluType type) {
    return tlu_splice(splice, .op = &TLU_FROM_INTEGER, TLU_INPUTS(integer, scale, zero),
                      TLU_ATTRIBUTE(tlu_splice_int(splice, "to", type)));
}

void tlu_splice_expect_one_output(TluSplice *splice) {
    const TluNode *origin = splice->origin;
    for (uint32_t i = 1; i < origin->output_count; i++)
        if (origin->outputs[i] && origin->outputs[i]->is_used)
            tlu_splice_refuse(splice, "its output '%s' is used", origin->outputs[i]->name);
}

void tlu_splice_give(TluSplice *splice, uint32_t number, TluValue *value) {
    TluValue *output = splice->origin->outputs[number];
    tlu_value_describe(output, value->type, &value->shape);
    output->is_constant = value->is_constant;
    output->layout = value->layout;
    output->producer = value->producer;
    output->producer->outputs[0] = output;
}

bool tlu_splice_expand(TluGraph *graph, TluNode *node,
                       TluValue *(*expand)(TluSplice *splice, const TluNode *node),
                       GError **error) {
    TluSplice splice = {.graph = graph, .origin = node};
    TluValue *result = expand(&splice, node);
    if (splice.error)
        g_propagate_error(error, splice.error);
    else if (result)
        tlu_splice_give(&splice, 0, result);
    return !splice.error;
}

TluValue *tlu_splice_with(TluSplice *splice, const char *op_type, TluValue *x, double number) {
    return tlu_splice_op(splice, op_type, x, tlu_splice_number(splice, TLU_FLOAT32, number));
}

TluAxes tlu_splice_axes(TluSplice *splice, const TluValue *x, int64_t first, bool takes_rest) {
    int axis = 0;
    if (x->shape.rank < 0)
        tlu_splice_refuse(splice, "the rank of its input is unknown");
    if (splice->error || !tlu_axis(first, x->shape.rank, &axis, &splice->error))
        return 0;
    return takes_rest ? TLU_AXIS(x->shape.rank) - TLU_AXIS(axis) : TLU_AXIS(axis);
}

TluAttribute tlu_splice_list_attribute(TluSplice *splice, const char *name, const int64_t *numbers,
                                       int count) {
    return (TluAttribute){name, TLU_ATTRIBUTE_INTS,
                          .tensor = tlu_splice_list(splice, numbers, count)->tensor};
}

TluValue *tlu_splice_reduced(TluSplice *splice, const char *op_type, TluValue *x, TluAxes axes) {
    TluList list = {0};
    for (int axis = 0; axis < TLU_MAX_RANK; axis++)
        if (axes & TLU_AXIS(axis))
            list.at[list.count++] = axis;
    if (!axes)
        return tlu_splice_op(splice, "Identity", x);
    // The node may be exported as it stands, so it has the axes where the model's opset does.
    if (splice->graph->opset >= (g_str_equal(op_type, "ReduceSum") ? 13 : 18))
        return tlu_splice_op(splice, op_type, x, tlu_splice_list(splice, list.at, list.count));
    return tlu_splice(
        splice, op_type, TLU_INPUTS(x),
        TLU_ATTRIBUTE(tlu_splice_list_attribute(splice, "axes", list.at, list.count)));
}
