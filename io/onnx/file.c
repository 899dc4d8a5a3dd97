#include "io/onnx/file.h"

#include "io/file.h"
#include "io/onnx/outline.h"

// protobuf-c recurses with no limit of its own. It allocates at each level, so the allocator can
// stop it. This much stack allows over a hundred nested subgraphs.
enum { MAX_PARSER_STACK = 1 << 20 };

static const char NO_MODEL[] = "it is not an ONNX model, or it is cut short or damaged";

typedef struct {
    TluArena *arena;
    uintptr_t stack_base;
    bool is_too_deep;
} Parser;

static void *parser_alloc(void *data, size_t size) {
    Parser *parser = data;
    parser->is_too_deep |=
        parser->stack_base - (uintptr_t)__builtin_frame_address(0) > MAX_PARSER_STACK;
    return parser->is_too_deep ? NULL : tlu_arena_try_alloc(parser->arena, size, 1);
}

static void parser_free(G_GNUC_UNUSED void *data, G_GNUC_UNUSED void *pointer) {
}

void tlu_onnx_name_all(Onnx__GraphProto *graph) {
    Onnx__ValueInfoProto **lists[] = {graph->input, graph->output, graph->value_info};
    size_t counts[] = {graph->n_input, graph->n_output, graph->n_value_info};
    for (size_t k = 0; k < G_N_ELEMENTS(lists); k++)
        for (size_t i = 0; i < counts[k]; i++)
            lists[k][i]->name = lists[k][i]->name ? lists[k][i]->name : "";
    for (size_t i = 0; i < graph->n_initializer; i++)
        graph->initializer[i]->name =
            graph->initializer[i]->name ? graph->initializer[i]->name : "";
}

void *tlu_onnx_unpack(TluArena *arena, const ProtobufCMessageDescriptor *kind,
                      const TluTensor *bytes, GError **error) {
    Parser parser = {arena, (uintptr_t)__builtin_frame_address(0), false};
    ProtobufCAllocator allocator = {parser_alloc, parser_free, &parser};
    void *message = protobuf_c_message_unpack(kind, &allocator, (size_t)bytes->count, bytes->data);
    if (parser.is_too_deep)
        tlu_error_set(error, TLU_BAD_INPUT, "its subgraphs are nested hundreds deep");
    else if (tlu_arena_check(arena, error) && !message)
        tlu_error_set(error, TLU_BAD_INPUT, "%s", NO_MODEL);
    return message;
}

static bool parse(TluOnnx *onnx, GBytes *file, GError **error) {
    TluTensor bytes = {TLU_UINT8, .count = (int64_t)g_bytes_get_size(file),
                       .data = (void *)g_bytes_get_data(file, NULL)};

    tlu_arena_expect(onnx->arena, g_bytes_get_size(file)); // the parser copies every weight
    if (!(onnx->model =
              tlu_onnx_unpack(onnx->arena, &onnx__model_proto__descriptor, &bytes, error)))
        return false;
    if (!onnx->model->graph || !onnx->model->n_opset_import)
        return tlu_bad_input(error, "%s", NO_MODEL);
    tlu_onnx_name_all(onnx->model->graph);

    return true;
}

TluOnnx *tlu_onnx_new(GBytes *file, const char *path) {
    TluArena *arena = tlu_arena_new();
    TluOnnx *onnx = tlu_new(arena, TluOnnx, 1);
    g_autofree char *real = tlu_path_resolve(path);
    *onnx = (TluOnnx){arena,
                      tlu_arena_printf(arena, "%s", path),
                      {tlu_arena_take(arena, g_path_get_dirname(path)),
                       tlu_arena_take(arena, g_path_get_dirname(real))},
                      .hasher = tlu_arena_own(arena, tlu_hasher_new(), tlu_hasher_free)};
    tlu_hasher_add(onnx->hasher, g_bytes_get_data(file, NULL), g_bytes_get_size(file));
    return onnx;
}

void tlu_onnx_keep_file(TluOnnx *onnx, const TluMapping *file) {
    onnx->file = (TluMapping){tlu_arena_own(onnx->arena, g_bytes_ref(file->bytes), g_bytes_unref),
                              tlu_arena_printf(onnx->arena, "%s", file->path), file->stamp};
}

static bool parse_in_place(TluOnnx *onnx, const TluMapping *file, GError **error) {
    g_autoptr(GArray) left = g_array_new(false, false, sizeof(TluRawData));
    g_autoptr(GBytes) rest = tlu_onnx_leave_out_data(file->bytes, left);
    if (!parse(onnx, rest, error))
        return false;
    for (guint i = 0; i < left->len; i++) {
        const TluRawData *it = &g_array_index(left, TluRawData, i);
        Onnx__TensorProto *tensor = onnx->model->graph->initializer[it->initializer];
        tensor->has_raw_data = true;
        tensor->raw_data = (ProtobufCBinaryData){it->size, (uint8_t *)it->data};
    }
    if (left->len)
        tlu_onnx_keep_file(onnx, file);
    return true;
}

// `mapping` is NULL unless the tensors are to stay in it.
static TluOnnx *read_file(GBytes *file, const TluMapping *mapping, const char *path,
                          GError **error) {
    g_autoptr(TluOnnx) onnx = tlu_onnx_check_outline(file, error) ? tlu_onnx_new(file, path) : NULL;
    if (onnx && (mapping ? parse_in_place(onnx, mapping, error) : parse(onnx, file, error)))
        return g_steal_pointer(&onnx);
    if (tlu_file_guess(file)) {
        g_clear_error(error);
        tlu_error_set(error, TLU_BAD_INPUT, "it is not an ONNX model, but %s",
                      tlu_file_guess(file));
    }
    g_prefix_error(error, "%s: ", path);
    return NULL;
}

TluOnnx *tlu_onnx_parse(GBytes *file, const char *path, GError **error) {
    return read_file(file, NULL, path, error);
}

TluOnnx *tlu_onnx_parse_in_place(const TluMapping *file, const char *path, GError **error) {
    return read_file(file->bytes, file, path, error);
}

void tlu_onnx_share(TluOnnx *onnx, TluArena *arena) {
    g_atomic_int_inc(&onnx->sharers);
    tlu_arena_own(arena, onnx, tlu_onnx_free);
}

void tlu_onnx_free(TluOnnx *onnx) {
    if (onnx && g_atomic_int_add(&onnx->sharers, -1) == 0)
        tlu_arena_free(onnx->arena);
}

bool tlu_onnx_is_standard(const char *domain) {
    return !domain || !*domain || g_str_equal(domain, "ai.onnx");
}

int tlu_onnx_opset(const Onnx__ModelProto *model) {
    for (size_t i = 0; i < model->n_opset_import; i++)
        if (tlu_onnx_is_standard(model->opset_import[i]->domain))
            return (int)CLAMP(model->opset_import[i]->version, 0, INT_MAX);
    return 0;
}

static void push_subgraphs(const Onnx__NodeProto *node, GPtrArray *graphs) {
    for (size_t i = 0; i < node->n_attribute; i++) {
        const Onnx__AttributeProto *attribute = node->attribute[i];
        if (attribute->g)
            g_ptr_array_add(graphs, attribute->g);
        for (size_t k = 0; k < attribute->n_graphs; k++)
            g_ptr_array_add(graphs, attribute->graphs[k]);
    }
}

void tlu_onnx_subgraphs(const Onnx__NodeProto *node, GPtrArray *graphs) {
    guint next = graphs->len;
    for (push_subgraphs(node, graphs); next < graphs->len; next++) {
        const Onnx__GraphProto *graph = graphs->pdata[next];
        for (size_t i = 0; i < graph->n_node; i++)
            push_subgraphs(graph->node[i], graphs);
    }
}

void tlu_onnx_inner_uses(const Onnx__NodeProto *node, GPtrArray *uses) {
    g_autoptr(GPtrArray) graphs = g_ptr_array_new();
    tlu_onnx_subgraphs(node, graphs);
    for (guint g = 0; g < graphs->len; g++) {
        const Onnx__GraphProto *graph = graphs->pdata[g];
        for (size_t i = 0; i < graph->n_output; i++)
            if (graph->output[i]->name)
                g_ptr_array_add(uses, &graph->output[i]->name);
        for (size_t i = 0; i < graph->n_node; i++)
            for (size_t k = 0; k < graph->node[i]->n_input; k++)
                g_ptr_array_add(uses, &graph->node[i]->input[k]);
    }
}

GPtrArray *tlu_onnx_graphs(const Onnx__GraphProto *outer) {
    GPtrArray *graphs = g_ptr_array_new();
    g_ptr_array_add(graphs, (Onnx__GraphProto *)outer);
    for (size_t i = 0; i < outer->n_node; i++)
        tlu_onnx_subgraphs(outer->node[i], graphs);
    return graphs;
}

// Every tensor in the graph or in its subgraphs, whether an initializer or an attribute.
static GPtrArray *tensors_of(const Onnx__GraphProto *outer) {
    g_autoptr(GPtrArray) graphs = tlu_onnx_graphs(outer);
    GPtrArray *tensors = g_ptr_array_new();
    for (guint g = 0; g < graphs->len; g++) {
        const Onnx__GraphProto *graph = graphs->pdata[g];
        for (size_t i = 0; i < graph->n_initializer; i++)
            g_ptr_array_add(tensors, graph->initializer[i]);
        for (size_t i = 0; i < graph->n_node; i++)
            for (size_t k = 0; k < graph->node[i]->n_attribute; k++)
                if (graph->node[i]->attribute[k]->t)
                    g_ptr_array_add(tensors, graph->node[i]->attribute[k]->t);
    }
    return tensors;
}

bool tlu_onnx_take_in_data(TluOnnx *onnx, Onnx__GraphProto *graph, GError **error) {
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) tensors = tensors_of(graph);
    TluTensorReader reader = {onnx->arena, onnx->folder, files, NULL};
    for (guint i = 0; i < tensors->len; i++)
        if (!tlu_onnx_take_in(&reader, tensors->pdata[i], error))
            return false;
    return true;
}

bool tlu_onnx_check_output(const TluOnnx *onnx, const char *output, GError **error) {
    if (!output || !g_file_test(output, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(GPtrArray) tensors = tensors_of(onnx->model->graph);
    for (guint i = 0; i < tensors->len; i++) {
        g_autofree char *path = tlu_onnx_data_path(onnx->folder.named, tensors->pdata[i]);
        if (path && tlu_file_is_same(path, output))
            return tlu_bad_input(
                error, "the output '%s' is the model's external data; name another file", output);
    }
    return true;
}

// A model written to `path` can use the original's external data if it is in the same folder. But
// if the data is a link, it must lead to a folder that the new model is allowed to read too.
static bool can_share_data(const TluOnnx *onnx, Onnx__GraphProto *graph, const char *path) {
    g_autofree char *folder = g_path_get_dirname(path), *real = tlu_path_resolve(path);
    g_autofree char *real_folder = g_path_get_dirname(real);
    g_autoptr(GPtrArray) tensors = tensors_of(graph);
    bool can_share = tlu_file_is_same(folder, onnx->folder.named);
    for (guint i = 0; can_share && i < tensors->len; i++) {
        g_autofree char *data = tlu_onnx_data_path(folder, tensors->pdata[i]);
        can_share = !data || !g_file_test(data, G_FILE_TEST_EXISTS) ||
                    tlu_onnx_is_beneath(data, folder) || tlu_onnx_is_beneath(data, real_folder);
    }
    return can_share;
}

GBytes *tlu_onnx_pack(const Onnx__ModelProto *model, const char *path, GError **error) {
    size_t size = onnx__model_proto__get_packed_size(model);
    if (size > G_MAXINT32)
        return tlu_error_set(
            error, TLU_BAD_INPUT,
            "%s would pass 2 GiB, the most that an ONNX file can be; write it beside the "
            "model's external data, or compile with fewer --keep-bits",
            path);
    uint8_t *bytes = g_try_malloc(size);
    return bytes ? g_bytes_new_take(bytes, onnx__model_proto__pack(model, bytes))
                 : tlu_error_set(error, TLU_SYSTEM, "out of memory for %zu bytes", size);
}

bool tlu_onnx_add(TluBatch *batch, const Onnx__ModelProto *model, const char *path,
                  GError **error) {
    g_autoptr(GBytes) bytes = tlu_onnx_pack(model, path, error);
    return bytes && tlu_batch_add(batch, path, g_bytes_get_data(bytes, NULL),
                                  g_bytes_get_size(bytes), error);
}

bool tlu_onnx_stage(TluOnnx *onnx, Onnx__ModelProto *model, const char *path, TluBatch *batch,
                    GError **error) {
    return (can_share_data(onnx, model->graph, path) ||
            tlu_onnx_take_in_data(onnx, model->graph, error)) &&
           tlu_onnx_add(batch, model, path, error);
}
