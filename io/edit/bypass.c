// Removes nodes, and connects the consumers of each to its input.
#include "io/edit/edit.h"
#include "io/onnx/prune.h"

typedef struct {
    TluEditor *editor;
    GHashTable *constants, *outputs;
    GHashTable *renamable; // tensors that a node produces, other than the model's outputs
    GHashTable *origins;   // for a removed node's output, the tensor that stands in for it
    GHashTable *renamed;   // for such a tensor, the model's output whose name it takes
    GHashTable *changed;   // tensors whose type or shape may have changed
} Bypass;

static char *mapped(GHashTable *map, char *name) {
    char *other = g_hash_table_lookup(map, name);
    return other ? other : name;
}

// Returns true if the node must stay as an Identity. That happens when it produces an output of the
// model, whose name must not change, from an input, a constant or another output.
static bool bypass_node(Bypass *self, Onnx__NodeProto *node, char *input) {
    char *origin = mapped(self->origins, input), *output = node->output[0];
    if (g_hash_table_contains(self->outputs, output)) {
        if (!g_hash_table_remove(self->renamable, origin))
            return true;
        g_hash_table_insert(self->renamed, origin, output);
    }
    g_hash_table_insert(self->origins, output, origin);
    return false;
}

static Onnx__NodeProto *as_identity(TluArena *arena, const Onnx__NodeProto *node, char *input) {
    Onnx__NodeProto identity = ONNX__NODE_PROTO__INIT;
    identity.op_type = "Identity";
    identity.name = node->name;
    identity.n_input = identity.n_output = 1;
    identity.input = tlu_arena_copy(arena, &input, 1, sizeof input);
    identity.output = node->output;
    return tlu_arena_copy(arena, &identity, 1, sizeof identity);
}

static void track_change(Bypass *self, const Onnx__NodeProto *node, bool is_removed) {
    g_autoptr(GPtrArray) uses = g_ptr_array_new();
    bool has_changed = is_removed && !tlu_onnx_node_is(node, "Identity");
    tlu_edit_list_uses(node, uses);
    for (guint i = 0; i < uses->len; i++)
        has_changed |= g_hash_table_contains(self->changed, *(char **)uses->pdata[i]) != 0;
    for (size_t k = 0; k < node->n_output && has_changed; k++)
        if (*node->output[k])
            g_hash_table_add(self->changed, node->output[k]);
}

static void rename_all(const Bypass *self, Onnx__GraphProto *graph) {
    g_autoptr(GPtrArray) uses = g_ptr_array_new();
    for (size_t i = 0; i < graph->n_node; i++) {
        tlu_edit_list_uses(graph->node[i], uses);
        for (size_t k = 0; k < graph->node[i]->n_output; k++)
            graph->node[i]->output[k] = mapped(self->renamed, graph->node[i]->output[k]);
    }
    for (guint i = 0; i < uses->len; i++) {
        char **name = uses->pdata[i];
        *name = mapped(self->renamed, mapped(self->origins, *name));
    }
    size_t kept = 0;
    for (size_t i = 0; i < graph->n_value_info; i++)
        if (!g_hash_table_contains(self->changed, graph->value_info[i]->name))
            graph->value_info[kept++] = graph->value_info[i];
    graph->n_value_info = kept;
    for (size_t i = 0; i < graph->n_output; i++)
        if (g_hash_table_contains(self->changed, graph->output[i]->name))
            g_hash_table_add(self->editor->stale, graph->output[i]->name);
}

// Returns how many nodes matched.
static size_t bypass_all(Bypass *self, const char *op_type, bool only_standard) {
    Onnx__GraphProto *graph = self->editor->graph;
    size_t kept = 0, matches = 0;
    for (size_t i = 0; i < graph->n_node; i++) {
        Onnx__NodeProto *node = graph->node[i];
        bool is_match = only_standard ? tlu_onnx_node_is(node, op_type)
                                      : g_strcmp0(node->op_type, op_type) == 0;
        char *input =
            is_match && *node->output[0] ? tlu_edit_first_variable(node, self->constants) : NULL;
        matches += input != NULL;
        track_change(self, node, input != NULL);
        if (input && !bypass_node(self, node, input))
            continue;
        graph->node[kept++] =
            input && !only_standard ? as_identity(self->editor->arena, node, input) : node;
        for (size_t k = 0; k < node->n_output; k++)
            if (!g_hash_table_contains(self->outputs, node->output[k]))
                g_hash_table_add(self->renamable, node->output[k]);
    }
    graph->n_node = kept;
    return matches;
}

bool tlu_edit_bypass(TluEditor *editor, const char *op_type, bool only_standard, GError **error) {
    Onnx__GraphProto *graph = editor->graph;
    g_autoptr(TluArena) scratch = tlu_arena_new();
    Bypass self = {editor,
                   tlu_edit_constants(scratch, graph),
                   .outputs = tlu_arena_names(scratch),
                   .renamable = tlu_arena_names(scratch),
                   .origins = tlu_arena_names(scratch),
                   .renamed = tlu_arena_names(scratch),
                   .changed = tlu_arena_names(scratch)};
    for (size_t i = 0; i < graph->n_output; i++)
        g_hash_table_add(self.outputs, graph->output[i]->name);
    size_t matches = bypass_all(&self, op_type, only_standard);
    if (!matches && !only_standard && !editor->allows_no_match)
        tlu_edit_warn(editor, "--remove-op finds no %s that has an input", op_type);
    rename_all(&self, graph);
    return tlu_onnx_prune(editor->arena, graph, matches ? TLU_PRUNE_CONSTANTS : TLU_PRUNE_NOTHING,
                          error) ||
           tlu_blame(error,
                     "a %s cannot be removed if more than its first output is used: ", op_type);
}
