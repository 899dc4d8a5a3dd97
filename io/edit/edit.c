#include "io/edit/edit.h"

#include "io/onnx/make.h"
#include "io/onnx/model.h"
#include "io/onnx/prune.h"

void tlu_edit_list_uses(const Onnx__NodeProto *node, GPtrArray *uses) {
    for (size_t k = 0; k < node->n_input; k++)
        g_ptr_array_add(uses, &node->input[k]);
    tlu_onnx_inner_uses(node, uses);
}

GHashTable *tlu_edit_constants(TluArena *arena, const Onnx__GraphProto *graph) {
    GHashTable *constants = tlu_arena_names(arena);
    g_hash_table_add(constants, "");
    for (size_t i = 0; i < graph->n_initializer; i++)
        g_hash_table_add(constants, graph->initializer[i]->name);
    for (size_t i = 0; i < graph->n_node; i++) {
        const Onnx__NodeProto *node = graph->node[i];
        g_autoptr(GPtrArray) subgraphs = g_ptr_array_new();
        tlu_onnx_subgraphs(node, subgraphs);
        bool is_constant = subgraphs->len == 0;
        for (size_t k = 0; k < node->n_input; k++)
            is_constant &= g_hash_table_contains(constants, node->input[k]) != 0;
        for (size_t k = 0; k < node->n_output && is_constant; k++)
            g_hash_table_add(constants, node->output[k]);
    }
    return constants;
}

char *tlu_edit_first_variable(const Onnx__NodeProto *node, GHashTable *constants) {
    for (size_t k = 0; k < node->n_input; k++)
        if (!g_hash_table_contains(constants, node->input[k]))
            return node->input[k];
    return node->n_input && *node->input[0] ? node->input[0] : NULL;
}

static void index_infos(GHashTable *by_name, Onnx__ValueInfoProto **infos, size_t count) {
    for (size_t i = 0; i < count; i++)
        g_hash_table_insert(by_name, infos[i]->name, infos[i]);
}

// A tensor that is already an input or an output keeps its declaration.
static bool set_outputs(TluEditor *editor, const char *const *names, GError **error) {
    TluArena *arena = editor->arena;
    Onnx__GraphProto *graph = editor->graph;
    GHashTable *declared = tlu_arena_names(arena), *noted = tlu_arena_names(arena),
               *seen = tlu_arena_names(arena);
    g_autoptr(GPtrArray) outputs = g_ptr_array_new();
    index_infos(declared, graph->input, graph->n_input);
    index_infos(declared, graph->output, graph->n_output);
    index_infos(noted, graph->value_info, graph->n_value_info);
    for (const char *const *name = names; *name; name++) {
        if (!g_hash_table_add(seen, (char *)*name))
            continue;
        Onnx__ValueInfoProto *known = g_hash_table_lookup(declared, *name);
        Onnx__ValueInfoProto *info = known ? known : g_hash_table_lookup(noted, *name);
        if (!info)
            info = tlu_make_info(arena, tlu_arena_printf(arena, "%s", *name), TLU_TYPE_UNKNOWN, 0);
        if (!known)
            g_hash_table_add(editor->stale, info->name);
        g_ptr_array_add(outputs, info);
    }
    graph->output = tlu_make_field(arena, outputs, &graph->n_output);
    return tlu_onnx_prune(arena, graph, TLU_PRUNE_ALL, error);
}

static bool keep_outputs(TluEditor *editor, const char *list, GError **error) {
    g_autoptr(TluGraph) skeleton = tlu_onnx_skeleton(editor->graph, error);
    if (!skeleton)
        return false;
    g_auto(GStrv) names =
        g_strsplit(list, ",", tlu_graph_find(skeleton, list) ? 1 : -1); // a name may hold a comma
    for (char **name = names; *name; name++)
        if (!tlu_graph_find(skeleton, *name) && !tlu_graph_find(skeleton, g_strstrip(*name)))
            return tlu_bad_input(
                error, "--keep-outputs names '%s', but the model has no such tensor", *name);
    return *names ? set_outputs(editor, (const char *const *)names, error)
                  : tlu_bad_input(error, "--keep-outputs needs the names of some tensors");
}

// A node with no name goes by the name of its first output, as it does in every message.
static const Onnx__NodeProto *first_match(const Onnx__GraphProto *graph, const char *wanted) {
    for (size_t i = 0; i < graph->n_node; i++) {
        const Onnx__NodeProto *node = graph->node[i];
        const char *name = node->name && *node->name ? node->name : node->output[0];
        if (g_strcmp0(node->op_type, wanted) == 0 || g_str_equal(name, wanted))
            return node;
    }
    return NULL;
}

static bool cut(TluEditor *editor, const char *wanted, bool is_after, GError **error) {
    const Onnx__NodeProto *node = first_match(editor->graph, wanted);
    const char *option = is_after ? "--cut-after" : "--cut-at";
    if (!node)
        return editor->allows_no_match ||
               tlu_bad_input(
                   error, "%s finds no node of type or name '%s'; --if-present makes that no error",
                   option, wanted);
    GHashTable *constants = tlu_edit_constants(editor->arena, editor->graph);
    const char *name = is_after ? node->output[0] : tlu_edit_first_variable(node, constants);
    for (size_t k = 1; is_after && !*name && k < node->n_output; k++)
        name = node->output[k];
    return name ? set_outputs(editor, (const char *[]){name, NULL}, error)
                : tlu_bad_input(error, "%s '%s': that node has no input", option, wanted);
}

static bool apply(TluEditor *editor, TluEdit edit, GError **error) {
    switch (edit.kind) {
    case TLU_EDIT_SIMPLIFY:
        return tlu_edit_bypass(editor, "Identity", true, error) &&
               tlu_onnx_prune(editor->arena, editor->graph, TLU_PRUNE_CONSTANTS, error);
    case TLU_EDIT_KEEP_OUTPUTS: return keep_outputs(editor, edit.argument, error);
    case TLU_EDIT_REMOVE_OP: return tlu_edit_bypass(editor, edit.argument, false, error);
    case TLU_EDIT_GATHER_TO_MATMUL: return tlu_edit_gathers(editor, error);
    case TLU_EDIT_MEND_BREVITAS: return tlu_edit_mend_brevitas(editor, error);
    default: return cut(editor, edit.argument, edit.kind == TLU_EDIT_CUT_AFTER, error);
    }
}

TluEditor *tlu_edit(TluOnnx *onnx, const GArray *edits, bool allows_no_match, GError **error) {
    TluEditor *editor = tlu_new(onnx->arena, TluEditor, 1);
    *editor = (TluEditor){onnx,
                          onnx->arena,
                          onnx->model->graph,
                          allows_no_match,
                          tlu_arena_names(onnx->arena),
                          .warnings = tlu_arena_pointers(onnx->arena)};
    bool is_done = tlu_onnx_prune(editor->arena, editor->graph, TLU_PRUNE_NOTHING, error);
    for (guint i = 0; is_done && i < edits->len; i++)
        is_done = apply(editor, g_array_index(edits, TluEdit, i), error);
    if (!is_done)
        g_prefix_error(error, "%s: ", onnx->path);
    return is_done && tlu_edit_declare(editor, error) ? editor : NULL;
}
