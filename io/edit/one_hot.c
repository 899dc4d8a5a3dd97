// A Gather whose indices are an input of the model becomes a MatMul with a one-hot input. A second
// model, the preprocessor, turns the old inputs into the new ones.
#include <inttypes.h>

#include "io/edit/edit.h"
#include "io/onnx/make.h"
#include "io/onnx/model.h"
#include "io/onnx/prune.h"
#include "io/onnx/values.h"

enum { PREPROCESSOR_OPSET = 13 };

typedef struct {
    TluOnnx *onnx;
    const TluGraph *shapes;
    TluMaker *maker, *preprocessor;
    GHashTable *inputs;   // the model's, by name
    GHashTable *one_hots; // the names of the new inputs, by their type, depth and indices
    GHashTable *added;    // for each input that has any, a list of its one-hot inputs
} Rewriter;

static Onnx__ValueInfoProto *declare_one_hot(Rewriter *self, const Onnx__ValueInfoProto *indices,
                                             const char *name, TluType type, int64_t depth) {
    int rank, new_rank;
    Onnx__TensorShapeProto__Dimension **from = tlu_info_dims(indices, &rank);
    Onnx__ValueInfoProto *info = tlu_make_info(self->onnx->arena, name, type, rank + 1);
    Onnx__TensorShapeProto__Dimension **to = tlu_info_dims(info, &new_rank);
    for (int axis = 0; axis < rank; axis++)
        to[axis] = from[axis];
    to[rank]->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
    to[rank]->dim_value = depth;
    return info;
}

// OneHot counts a negative index from the end, as Gather does.
static const char *one_hot_input(Rewriter *self, const Onnx__ValueInfoProto *indices, TluType type,
                                 int64_t depth) {
    TluArena *arena = self->onnx->arena;
    const char *key = tlu_arena_printf(arena, "%d %" PRId64 " %s", type, depth, indices->name);
    const char *name = g_hash_table_lookup(self->one_hots, key);
    if (name)
        return name;
    name = tlu_make_name(self->maker, tlu_arena_printf(arena, "%s_one_hot", indices->name));
    g_hash_table_insert(self->one_hots, (char *)key, (char *)name);
    if (!g_hash_table_contains(self->added, indices->name))
        g_hash_table_insert(self->added, indices->name, tlu_arena_pointers(arena));
    g_ptr_array_add(g_hash_table_lookup(self->added, indices->name),
                    declare_one_hot(self, indices, name, type, depth));

    static const float OFF_AND_ON[] = {0, 1};
    TluMaker *maker = self->preprocessor;
    const char *values =
        tlu_make_tensor(maker, &(TluTensor){TLU_FLOAT32, {1, {2}}, 2, .data = (void *)OFF_AND_ON});
    const char *x = tlu_make_cast(maker, indices->name, TLU_INT64);
    int rank;
    tlu_info_dims(indices, &rank);
    if (rank == 0) // OneHot takes no scalar
        x = TLU_MAKE(maker, "Reshape", x, tlu_make_list(maker, (int64_t[]){1}, 1));
    x = TLU_MAKE(maker, "OneHot", x, tlu_make_number(maker, TLU_INT64, (double)depth), values);
    if (rank == 0)
        x = TLU_MAKE(maker, "Reshape", x, tlu_make_list(maker, &depth, 1));
    tlu_make_alias(maker, type == TLU_FLOAT32 ? x : tlu_make_cast(maker, x, type), name);
    return name;
}

// Puts `count` axes, from `first` on, in front of those before them.
static const char *bring_forward(TluMaker *maker, const char *x, int rank, int first, int count) {
    int64_t perm[2 * TLU_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        perm[axis] = axis < count ? first + axis : axis < first + count ? axis - count : axis;
    return first && count
               ? tlu_make_ints(maker, TLU_MAKE_NODE(maker, "Transpose", x), "perm", perm, rank)
               : x;
}

static void make_product(Rewriter *self, const TluNode *gather,
                         const Onnx__ValueInfoProto *indices) {
    TluMaker *maker = self->maker;
    const TluValue *data = gather->inputs[0];
    int rank = data->shape.rank, index_rank = gather->inputs[1]->shape.rank;
    int axis = (int)(tlu_node_int(gather, "axis", 0) + rank) % rank;
    int64_t depth = data->shape.dims[axis], shape[2 * TLU_MAX_RANK] = {0}; // 0 keeps an extent
    for (int k = 0; k < rank - 1; k++)
        shape[index_rank + k] = data->shape.dims[k + (k >= axis)];
    TluType type =
        tlu_type_bits(data->type) < 32 && tlu_type_is_integer(data->type) ? TLU_INT32 : data->type;

    const char *table = type == data->type ? data->name : tlu_make_cast(maker, data->name, type);
    table = bring_forward(maker, table, rank, axis, 1);
    if (rank != 2)
        table = TLU_MAKE(maker, "Reshape", table, tlu_make_list(maker, (int64_t[]){depth, -1}, 2));
    Onnx__NodeProto *product =
        TLU_MAKE_NODE(maker, "MatMul", one_hot_input(self, indices, type, depth), table);
    product->name = ((const Onnx__NodeProto *)gather->message)->name;
    const char *y = type == data->type ? product->output[0]
                                       : tlu_make_cast(maker, product->output[0], data->type);
    if (rank != 2)
        y = TLU_MAKE(maker, "Reshape", y, tlu_make_list(maker, shape, index_rank + rank - 1));
    tlu_make_alias(maker, bring_forward(maker, y, index_rank + rank - 1, index_rank, axis),
                   gather->outputs[0]->name);
}

static bool rewrite_node(Rewriter *self, Onnx__NodeProto *proto, GError **error) {
    bool is_gather = tlu_onnx_node_is(proto, "Gather") && proto->n_input == 2;
    const Onnx__ValueInfoProto *indices =
        is_gather ? g_hash_table_lookup(self->inputs, proto->input[1]) : NULL;
    const TluValue *output = indices ? tlu_graph_find(self->shapes, proto->output[0]) : NULL;
    if (!output || !output->is_used) {
        g_ptr_array_add(self->maker->nodes, proto);
        return true;
    }
    const TluNode *gather = output->producer;
    if (gather->refusal || !tlu_type_bits(gather->inputs[0]->type) ||
        tlu_shape_count(&gather->inputs[0]->shape) <= 0 || gather->inputs[1]->shape.rank < 0 ||
        gather->inputs[1]->shape.rank == TLU_MAX_RANK)
        return tlu_bad_input(error,
                             "node '%s' (Gather): the shapes or types of its inputs are unknown",
                             gather->name);
    self->maker->prefix = self->preprocessor->prefix = output->name;
    make_product(self, gather, indices);
    return true;
}

static void mark_one_hot(TluOnnx *onnx, const GPtrArray *one_hots) {
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    for (size_t i = 0; i < onnx->model->n_metadata_props; i++)
        g_ptr_array_add(entries, onnx->model->metadata_props[i]);
    for (guint i = 0; i < one_hots->len; i++) {
        Onnx__StringStringEntryProto entry = ONNX__STRING_STRING_ENTRY_PROTO__INIT;
        entry.key = (char *)tlu_arena_printf(onnx->arena, TLU_ONE_HOT_KEY "%s",
                                             ((Onnx__ValueInfoProto *)one_hots->pdata[i])->name);
        entry.value = "along the last axis";
        g_ptr_array_add(entries, tlu_arena_copy(onnx->arena, &entry, 1, sizeof entry));
    }
    onnx->model->metadata_props =
        tlu_make_field(onnx->arena, entries, &onnx->model->n_metadata_props);
}

static GHashTable *names_in_use(const Onnx__GraphProto *graph) {
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) uses = g_ptr_array_new();
    for (size_t i = 0; i < graph->n_node; i++)
        tlu_edit_list_uses(graph->node[i], uses);
    for (guint i = 0; i < uses->len; i++)
        g_hash_table_add(names, *(char **)uses->pdata[i]);
    for (size_t i = 0; i < graph->n_output; i++)
        g_hash_table_add(names, graph->output[i]->name);
    return names;
}

// The one-hot inputs take the place of their indices, which stay only if something else reads them.
static Onnx__ModelProto *swap_inputs(Rewriter *self) {
    Onnx__GraphProto *graph = self->onnx->model->graph;
    g_autoptr(GHashTable) used = names_in_use(graph);
    g_autoptr(GPtrArray) inputs = g_ptr_array_new(), indices = g_ptr_array_new(),
                         one_hots = g_ptr_array_new();
    for (size_t i = 0; i < graph->n_input; i++) {
        GPtrArray *added = g_hash_table_lookup(self->added, graph->input[i]->name);
        if (!added || g_hash_table_contains(used, graph->input[i]->name))
            g_ptr_array_add(inputs, graph->input[i]);
        if (added) {
            g_ptr_array_add(indices, graph->input[i]);
            g_ptr_array_extend(inputs, added, NULL, NULL);
            g_ptr_array_extend(one_hots, added, NULL, NULL);
        }
    }
    graph->input = tlu_make_field(self->onnx->arena, inputs, &graph->n_input);
    mark_one_hot(self->onnx, one_hots);
    return tlu_make_model(self->preprocessor, "one_hot", indices, one_hots, PREPROCESSOR_OPSET,
                          NULL);
}

bool tlu_edit_gathers(TluEditor *editor, GError **error) {
    TluOnnx *onnx = editor->onnx;
    Onnx__GraphProto *graph = onnx->model->graph;
    TluSettings settings = tlu_edit_settings();
    TluArena *arena = onnx->arena; // keeps `shapes` too, since new nodes use its names
    TluGraph *shapes = tlu_arena_own(arena, tlu_onnx_graph(onnx, &settings, error), tlu_graph_free);
    if (!shapes)
        return false;
    Rewriter self = {onnx,
                     shapes,
                     tlu_maker_new(arena, graph),
                     tlu_maker_new(arena, graph),
                     .inputs = tlu_arena_names(arena),
                     .one_hots = tlu_arena_names(arena),
                     .added = tlu_arena_names(arena)};
    for (size_t i = 0; i < graph->n_input; i++)
        if (!tlu_graph_find(self.shapes, graph->input[i]->name)->is_constant)
            g_hash_table_insert(self.inputs, graph->input[i]->name, graph->input[i]);
    for (size_t i = 0; i < graph->n_node; i++)
        if (!rewrite_node(&self, graph->node[i], error))
            return false;
    if (g_hash_table_size(self.added) == 0)
        return editor->allows_no_match ||
               tlu_bad_input(
                   error,
                   "--gather-to-matmul finds no Gather whose indices are an input of the model; --if-present makes that no error");
    tlu_maker_finish(self.maker, onnx->model);
    editor->preprocessor = swap_inputs(&self);
    return true;
}
