// Brevitas 0.10.2 swaps `signed` and `narrow` when it exports a quantizer of weights. That shows
// only where they differ, and the usual case is a signed one with the full range.
#include "io/edit/edit.h"

static Onnx__AttributeProto *attribute_of(const Onnx__NodeProto *node, const char *name) {
    for (size_t i = 0; i < node->n_attribute; i++)
        if (g_strcmp0(node->attribute[i]->name, name) == 0)
            return node->attribute[i];
    return NULL;
}

bool tlu_edit_mend_brevitas(TluEditor *editor, GError **error) {
    GHashTable *constants = tlu_edit_constants(editor->arena, editor->graph);
    bool has_mended = false;
    for (size_t i = 0; i < editor->graph->n_node; i++) {
        const Onnx__NodeProto *node = editor->graph->node[i];
        Onnx__AttributeProto *sign = attribute_of(node, "signed"),
                             *narrow = attribute_of(node, "narrow");
        if (g_strcmp0(node->op_type, "Quant") != 0 || !node->n_input ||
            !g_hash_table_contains(constants, node->input[0]) || !sign || sign->i || !narrow ||
            !narrow->i)
            continue;
        sign->i = sign->has_i = has_mended = true;
        narrow->i = 0;
    }
    return has_mended || editor->allows_no_match ||
           tlu_bad_input(
               error,
               "--mend-brevitas finds no quantizer of weights that is unsigned and narrow; --if-present makes that no error");
}
