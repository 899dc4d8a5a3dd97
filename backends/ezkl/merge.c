#include "backends/ezkl/merge.h"

typedef struct {
    GHashTable *first_names; // for the digest of a constant or a node
    GHashTable *equals;      // for each name, the first that is the same tensor
} Merger;

// Returns the first name that was given for an equal message.
static char *first_name(Merger *self, const ProtobufCMessage *message, char *name) {
    size_t size = protobuf_c_message_get_packed_size(message);
    g_autofree uint8_t *bytes = g_malloc(size);
    protobuf_c_message_pack(message, bytes);
    g_autofree char *digest = g_compute_checksum_for_data(G_CHECKSUM_SHA256, bytes, size);
    char *first = g_hash_table_lookup(self->first_names, digest);
    if (!first)
        g_hash_table_insert(self->first_names, g_steal_pointer(&digest), first = name);
    g_hash_table_insert(self->equals, name, first);
    return first;
}

static char *first_name_of_node(Merger *self, Onnx__NodeProto node) {
    g_autofree char **inputs = g_new(char *, node.n_input);
    char *name = node.output[0];
    for (size_t k = 0; k < node.n_input; k++) {
        char *equal = g_hash_table_lookup(self->equals, node.input[k]);
        inputs[k] = equal ? equal : node.input[k];
    }
    node.input = inputs;
    node.n_output = 0;
    return first_name(self, &node.base, name);
}

static void merge_nodes(Merger *self, GPtrArray *nodes, GHashTable *used) {
    g_autoptr(GHashTable) replaced = g_hash_table_new(g_str_hash, g_str_equal);
    guint kept = 0;
    for (guint i = 0; i < nodes->len; i++) {
        Onnx__NodeProto *node = nodes->pdata[i];
        char *name = node->output[0], *first = first_name_of_node(self, *node);
        if (first != name && !g_hash_table_contains(used, name)) {
            g_hash_table_insert(replaced, name, first);
            continue;
        }
        for (size_t k = 0; k < node->n_input; k++) {
            char *other = g_hash_table_lookup(replaced, node->input[k]);
            node->input[k] = other ? other : node->input[k];
            g_hash_table_add(used, node->input[k]);
        }
        nodes->pdata[kept++] = node;
    }
    g_ptr_array_set_size(nodes, (int)kept);
}

void tlu_ezkl_merge(TluMaker *maker, const GPtrArray *outputs) {
    g_autoptr(GHashTable) first_names =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) equals = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);
    Merger self = {first_names, equals};
    GPtrArray *constants = maker->initializers;
    for (guint i = 0; i < outputs->len; i++)
        g_hash_table_add(used, ((Onnx__ValueInfoProto *)outputs->pdata[i])->name);
    for (guint i = 0; i < constants->len; i++) {
        Onnx__TensorProto nameless = *(Onnx__TensorProto *)constants->pdata[i];
        char *name = g_steal_pointer(&nameless.name);
        first_name(&self, &nameless.base, name);
    }
    merge_nodes(&self, maker->nodes, used);
    guint kept = 0;
    for (guint i = 0; i < constants->len; i++)
        if (g_hash_table_contains(used, ((Onnx__TensorProto *)constants->pdata[i])->name))
            constants->pdata[kept++] = constants->pdata[i];
    g_ptr_array_set_size(constants, (int)kept);
}
