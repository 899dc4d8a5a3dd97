#include "io/tflite/resources.h"

#include "src/ops/op.h"

typedef struct TluResource {
    const char *name;
    const char *current;            // the tensor that holds its value, or NULL
    const TluImportedTensor *first; // the constant that it starts as
    const TluImportedTensor *like;  // set if its value comes from the call before
} TluResource;

bool tlu_is_resource_op(const TluFlatOperator *op) {
    return op->name &&
           TLU_IS_ONE_OF(op->name, "CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE");
}

static TluFlatOption option_of(const TluFlatOperator *op, const char *name) {
    for (size_t i = 0; i < op->option_count; i++)
        if (g_str_equal(op->options[i].name, name))
            return op->options[i];
    return (TluFlatOption){.list.data = ""};
}

static bool make_handle(TluImporter *self, const TluFlatOperator *op, GError **error) {
    TluFlatList container = option_of(op, "container").list, name = option_of(op, "name").list;
    TluImportedTensor *handle = tlu_import_need(self, op->outputs, 0, error);
    if (!handle || !tlu_import_spend(self, container.count + name.count, error))
        return false;
    const char *key = tlu_arena_printf(self->arena, "%s%s%s", (const char *)container.data,
                                       container.count ? "/" : "", (const char *)name.data);
    handle->resource = g_hash_table_lookup(self->resources, key);
    if (!handle->resource) {
        handle->resource = tlu_new(self->arena, TluResource, 1);
        handle->resource->name =
            tlu_make_name(self->maker, *key ? tlu_arena_text(self->arena, key) : "variable");
        g_hash_table_insert(self->resources, (char *)key, handle->resource);
    }
    return true;
}

static TluResource *resource_of(const TluImporter *self, const TluFlatOperator *op,
                                GError **error) {
    const TluImportedTensor *handle = tlu_import_need(self, op->inputs, 0, error);
    return !handle || handle->resource
               ? (handle ? handle->resource : NULL)
               : tlu_error_set(error, TLU_BAD_INPUT,
                               "its %s takes '%s', which is no handle of a variable", op->name,
                               handle->name);
}

// The subgraph has tensors of its own, which never become part of the model.
static bool initialize(TluImporter *self, const TluFlatOperator *call, GError **error) {
    double graph = option_of(call, "subgraph").number;
    if (graph < 1 || graph >= (double)self->file->subgraphs)
        return tlu_bad_input(error, TLU_DAMAGED_TFLITE ": it has no subgraph %.0f", graph);
    TluImporter inner = *self;
    inner.maker = tlu_maker_new(self->arena, &(Onnx__GraphProto)ONNX__GRAPH_PROTO__INIT);
    size_t count = tlu_flat_graph(self->file, (size_t)graph).operators;
    bool is_done =
        tlu_import_spend(&inner, count, error) && tlu_import_tensors(&inner, (size_t)graph, error);
    inner.maker = self->maker;
    for (size_t i = 0; is_done && i < count; i++) {
        TluFlatOperator op;
        if (!tlu_flat_operator(self->file, (size_t)graph, i, &op) || !op.name ||
            !TLU_IS_ONE_OF(op.name, "VAR_HANDLE", "ASSIGN_VARIABLE"))
            return tlu_bad_input(
                error,
                "its CALL_ONCE does more than assign constants to variables, which tluforge cannot follow");
        TluResource *resource = *op.name == 'A' ? resource_of(&inner, &op, error) : NULL;
        is_done = *op.name == 'V' ? make_handle(&inner, &op, error)
                                  : resource && (resource->first =
                                                     tlu_import_need(&inner, op.inputs, 1, error));
    }
    self->budget = inner.budget;
    return is_done;
}

// The one value of all the elements that a variable starts with.
static bool find_initial(const TluResource *resource, const TluImportedTensor *like,
                         int64_t *initial, GError **error) {
    const TluImportedTensor *first = resource->first;
    size_t size = tlu_type_size(like->type), bytes = first ? first->flat.bytes.count : 0;
    const char *data = first ? first->flat.bytes.data : NULL;
    if (!tlu_type_is_integer(like->type))
        return true;
    if (!first || bytes < size || first->type != like->type ||
        !tlu_shape_equal(&first->shape, &like->shape) ||
        memcmp(data, data + size, bytes - size) != 0)
        return tlu_bad_input(
            error,
            "the variable '%s' does not start with one constant in all its elements, which tluforge needs of state",
            resource->name);
    *initial = tlu_tensor_get_int(&(TluTensor){like->type, .count = 1, (void *)data}, 0);
    return true;
}

static void copy(TluImporter *self, const char *from, const char *to) {
    TLU_MAKE_NODE(self->maker, "Identity", from)->output[0] = (char *)to;
}

static bool read_variable(TluImporter *self, TluResource *resource, TluImportedTensor *output,
                          GError **error) {
    int64_t initial = 0;
    if (!resource->current) {
        if (!tlu_import_spend(self, resource->first ? resource->first->flat.bytes.count / 8 : 0,
                              error) ||
            !find_initial(resource, output, &initial, error))
            return false;
        tlu_import_state(self, output, resource->name, initial);
        resource->current = resource->name;
        resource->like = output;
    }
    output->is_declared = true;
    copy(self, resource->current, output->name);
    return true;
}

bool tlu_import_resource_op(TluImporter *self, const TluFlatOperator *op, GError **error) {
    if (g_str_equal(op->name, "CALL_ONCE"))
        return initialize(self, op, error);
    if (g_str_equal(op->name, "VAR_HANDLE"))
        return make_handle(self, op, error);
    bool reads = g_str_equal(op->name, "READ_VARIABLE");
    TluResource *resource = resource_of(self, op, error);
    TluImportedTensor *value =
        resource ? tlu_import_need(self, reads ? op->outputs : op->inputs, !reads, error) : NULL;
    if (!value || reads)
        return value && read_variable(self, resource, value, error);
    resource->current = value->current;
    return tlu_import_operand(self, value, error);
}

const char *tlu_import_next_name(TluImporter *self, const char *name) {
    return tlu_make_name(self->maker, tlu_arena_printf(self->arena, "%s/next", name));
}

void tlu_import_resource_outputs(TluImporter *self) {
    for (const TluImportedTensor *it = self->tensors; it < self->tensors + self->tensor_count;
         it++) {
        if (!it->resource || !it->resource->like)
            continue;
        const char *next = tlu_import_next_name(self, it->resource->name);
        copy(self, it->resource->current, next);
        g_ptr_array_add(self->outputs,
                        tlu_import_info(self, g_steal_pointer(&it->resource->like), next));
    }
}
