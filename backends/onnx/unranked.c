// A field of a tensor of unknown rank has as many axes as any tensor could, and a constant that is
// the same everywhere has none. The export must still give the tensor the shape that the model
// does.
#include "backends/onnx/exporter.h"

void tlu_export_note_axes(TluExporter *self, const TluNode *node) {
    bool broadcasts = tlu_node_is(node, TLU_OP_ELEMENTWISE) || tlu_node_is(node, TLU_OP_EXACT);
    if (!broadcasts || node->outputs[0]->shape.rank >= 0)
        return;
    TluShape shape = TLU_SCALAR_SHAPE;
    for (uint32_t i = 0; i < (node->op->align ? 1 : tlu_node_data_inputs(node)); i++) {
        const TluValue *input = node->inputs[i];
        const TluShape *own = !input               ? NULL
                              : input->is_constant ? &input->shape
                                                   : self->least_shapes[input->id];
        if (own)
            tlu_shape_broadcast(&shape, own);
    }
    if (shape.rank > 0)
        self->least_shapes[node->outputs[0]->id] =
            tlu_arena_copy(self->maker->arena, &shape, 1, sizeof shape);
}

const char *tlu_export_with_axes(TluExporter *self, const TluValue *value, const char *x) {
    const TluShape *shape = self->least_shapes[value->id];
    return shape ? TLU_MAKE(self->maker, "Expand", x,
                            tlu_make_list(self->maker, shape->dims, shape->rank))
                 : x;
}

void tlu_export_trim(TluExporter *self, guint first_node, guint first_constant) {
    const TluMaker *maker = self->maker;
    g_autoptr(GHashTable) broadcast = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = first_node; i < maker->nodes->len; i++) {
        const Onnx__NodeProto *node = maker->nodes->pdata[i];
        const TluOp *op = tlu_op_find("", node->op_type);
        bool broadcasts = op && op->kind == TLU_OP_ELEMENTWISE && op->role != TLU_ROLE_CAST;
        size_t count = broadcasts ? node->n_input : g_str_equal(node->op_type, "Expand");
        for (size_t k = 0; k < count; k++)
            g_hash_table_add(broadcast, node->input[k]);
    }
    for (guint i = first_constant; i < maker->initializers->len; i++) {
        Onnx__TensorProto *constant = maker->initializers->pdata[i];
        while (constant->n_dims && constant->dims[0] == 1 &&
               g_hash_table_contains(broadcast, constant->name)) {
            constant->dims++;
            constant->n_dims--;
        }
    }
}
