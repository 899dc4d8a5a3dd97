#include "src/ops/op.h"

const TluOp *tlu_op_among(const TluOp *const *tables, const char *name) {
    for (; *tables; tables++)
        for (const TluOp *op = *tables; op->name; op++)
            if (*op->name == *name && g_str_equal(op->name, name))
                return op;
    return NULL;
}

const TluOp *tlu_op_find(const char *domain, const char *op_type) {
    static const TluOp *const TABLES[] = {TLU_QUANTIZER_OPS, TLU_LAYOUT_OPS,
                                          TLU_LINEAR_OPS,    TLU_ELEMENTWISE_OPS,
                                          TLU_GENERATOR_OPS, TLU_OPAQUE_OPS,
                                          TLU_QONNX_OPS,     TLU_QOPERATOR_OPS,
                                          TLU_TFLITE_OPS,    NULL};
    const TluOp *op = *domain || strchr(op_type, '.') ? NULL : tlu_op_among(TABLES, op_type);
    if (op)
        return op;
    if (TLU_IS_ONE_OF(domain, "", "onnx.brevitas", "qonnx.custom_op.general",
                      "finn.custom_op.general"))
        domain = "qonnx";
    g_autofree char *name = g_strconcat(domain, ".", op_type, NULL);
    return tlu_op_among(TABLES, name);
}

TluNode *tlu_node_append(TluGraph *graph, const TluOp *op, const char *name,
                         TluValue *const *inputs, uint32_t count, TluValue *output) {
    TluNode *node = tlu_graph_add_node(graph, count, 1, 0);
    for (uint32_t i = 0; i < count; i++)
        node->inputs[i] = inputs[i];
    node->name = name;
    node->op_type = op->name;
    node->domain = "";
    node->op = op;
    node->outputs[0] = output;
    output->producer = node;
    return node;
}

static bool allows(const TluOp *op, const TluAttribute *attribute) {
    g_auto(GStrv) allowed = g_strsplit(op->attributes ? op->attributes : "", " ", -1);
    g_autofree char *entry = g_strdup_printf("%s:%c", attribute->name, attribute->kind);
    return g_strv_contains((const char *const *)allowed, entry);
}

// QuantLib annotates standard ops with the bit widths that it chose.
bool tlu_attribute_is_note(const TluNode *node, const char *name) {
    g_autofree char *pair = g_strconcat(node->op_type, " ", name, NULL);
    return TLU_IS_ONE_OF(pair, "Add add_bits", "Clip out_bits", "Conv bias_bits",
                         "Conv weight_bits", "Gemm bias_bits", "Gemm weight_bits",
                         "MatMul bias_bits", "MatMul weight_bits", "Mul mult_bits");
}

bool tlu_op_check(const TluNode *node, GError **error) {
    const TluOp *op = node->op;
    if (op->kind == TLU_OP_OPAQUE)
        return true;
    for (uint32_t i = 0; i < node->attribute_count; i++)
        if (!allows(op, &node->attributes[i]) &&
            !tlu_attribute_is_note(node, node->attributes[i].name))
            return tlu_unsupported(error, "%s has an attribute '%s' that tluforge does not know",
                                   node->op_type, node->attributes[i].name);
    if (node->input_count > op->max_inputs)
        return tlu_unsupported(error, "%s has %u inputs, and tluforge knows it with at most %u",
                               node->op_type, node->input_count, op->max_inputs);
    uint32_t required = op->max_inputs == TLU_VARIADIC ? node->input_count : 0;
    for (uint32_t i = 0; i < MAX(required, op->min_inputs); i++)
        if (!tlu_node_input(node, i))
            return tlu_bad_input(error, "input %u is missing", i);
    return true;
}

bool tlu_node_is(const TluNode *node, TluOpKind kind) {
    return node && node->op && !node->refusal && node->op->kind == kind;
}

bool tlu_node_is_product(const TluNode *node) {
    return tlu_node_is(node, TLU_OP_LINEAR) && node->op->role < TLU_ROLE_SUM;
}

bool tlu_node_is_qoperator(const TluNode *node) {
    return node->origin && node->origin->op->role == TLU_ROLE_QOPERATOR;
}

bool tlu_graph_is_tflite(const TluGraph *graph) {
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TluNode *node = graph->nodes->pdata[i];
        if (g_str_equal((node->origin ? node->origin : node)->domain, TLU_TFLITE_DOMAIN))
            return true;
    }
    return false;
}

bool tlu_node_is_identity(const TluNode *node) {
    if (!tlu_node_is(node, TLU_OP_ELEMENTWISE))
        return false;
    return node->op->role == TLU_ROLE_IDENTITY ||
           (node->op->role == TLU_ROLE_CAST && node->inputs[0]->type == node->outputs[0]->type);
}

bool tlu_node_is_quantizer(const TluNode *node) {
    if (!node->op || node->op->role != TLU_ROLE_CAST)
        return node->op && node->op->role == TLU_ROLE_QUANTIZE;
    const TluValue *input = tlu_node_input(node, 0);
    TluType to = node->outputs[0]->type;
    return input && !tlu_type_is_integer(input->type) && tlu_type_is_integer(to) && to != TLU_BOOL;
}

uint32_t tlu_node_data_inputs(const TluNode *node) {
    const TluOp *op = node->op;
    if (!op || node->refusal)
        return node->input_count;
    bool first_only = op->kind == TLU_OP_LAYOUT || op->role == TLU_ROLE_IDENTITY ||
                      op->role == TLU_ROLE_CAST || op->role >= TLU_ROLE_SUM;
    return first_only ? 1 : node->input_count;
}

bool tlu_node_is_constant_from(const TluNode *node, uint32_t first) {
    for (uint32_t i = first; i < tlu_node_data_inputs(node); i++)
        if (node->inputs[i] && !node->inputs[i]->is_constant)
            return false;
    return true;
}
