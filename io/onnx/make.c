#include "io/onnx/make.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): INIT is a list in braces
#define NEW_MESSAGE(arena, Type, INIT) ((Type *)tlu_arena_copy(arena, &(Type)INIT, 1, sizeof(Type)))

static void note_names(GHashTable *names, const Onnx__GraphProto *graph) {
    for (size_t i = 0; i < graph->n_input; i++)
        g_hash_table_add(names, graph->input[i]->name ? graph->input[i]->name : "");
    for (size_t i = 0; i < graph->n_initializer; i++)
        g_hash_table_add(names, graph->initializer[i]->name ? graph->initializer[i]->name : "");
    for (size_t i = 0; i < graph->n_node; i++) {
        g_hash_table_add(names, graph->node[i]->name ? graph->node[i]->name : "");
        for (size_t k = 0; k < graph->node[i]->n_output; k++)
            g_hash_table_add(names, graph->node[i]->output[k]);
    }
}

TluMaker *tlu_maker_new(TluArena *arena, const Onnx__GraphProto *taken) {
    TluMaker maker = {arena, tlu_arena_pointers(arena), tlu_arena_pointers(arena),
                      tlu_arena_names(arena), .prefix = "tluforge"};
    g_autoptr(GPtrArray) graphs = tlu_onnx_graphs(taken);
    for (guint i = 0; i < graphs->len; i++)
        note_names(maker.names, graphs->pdata[i]);
    return tlu_arena_copy(arena, &maker, 1, sizeof maker);
}

const char *tlu_make_name(TluMaker *maker, const char *wanted) {
    const char *name = wanted;
    while (g_hash_table_contains(maker->names, name))
        name = tlu_arena_printf(maker->arena, "%s_%u", wanted, ++maker->made);
    g_hash_table_add(maker->names, (char *)name);
    return name;
}

static char *fresh_name(TluMaker *maker, const char *kind) {
    return (char *)tlu_make_name(maker,
                                 tlu_arena_printf(maker->arena, "%s/%s", maker->prefix, kind));
}

Onnx__NodeProto *tlu_make_node(TluMaker *maker, const char *op_type, const char *const *inputs,
                               size_t count) {
    Onnx__NodeProto *node = NEW_MESSAGE(maker->arena, Onnx__NodeProto, ONNX__NODE_PROTO__INIT);
    node->op_type = (char *)op_type;
    node->n_input = count;
    node->input = tlu_arena_copy(maker->arena, inputs, count, sizeof *inputs);
    node->n_output = 1;
    node->output =
        tlu_arena_copy(maker->arena, (char *[]){fresh_name(maker, op_type)}, 1, sizeof(char *));
    g_ptr_array_add(maker->nodes, node);
    return node;
}

// Integers narrower than a byte take a byte each in memory, but are packed in a file.
static ProtobufCBinaryData raw_data(TluArena *arena, const TluTensor *tensor) {
    tensor = tlu_tensor_unpack(arena, tensor);
    size_t count = (size_t)tensor->count, bits = (size_t)tlu_type_bits(tensor->type);
    if (tensor->type == TLU_BOOL || bits >= 8)
        return (ProtobufCBinaryData){count * tlu_type_size(tensor->type), tensor->data};
    uint8_t *packed = tlu_new(arena, uint8_t, (count * bits + 7) / 8);
    for (size_t i = 0; i < count; i++)
        packed[i * bits / 8] |= (((uint8_t *)tensor->data)[i] & ((1U << bits) - 1)) << i * bits % 8;
    return (ProtobufCBinaryData){(count * bits + 7) / 8, packed};
}

void tlu_make_initializer(TluMaker *maker, const char *name, TluType type, const TluShape *shape,
                          ProtobufCBinaryData bytes) {
    Onnx__TensorProto *proto =
        NEW_MESSAGE(maker->arena, Onnx__TensorProto, ONNX__TENSOR_PROTO__INIT);
    proto->name = (char *)name;
    proto->has_data_type = proto->has_raw_data = true;
    proto->data_type = (int32_t)type;
    proto->n_dims = (size_t)shape->rank;
    proto->dims = tlu_arena_copy(maker->arena, shape->dims, proto->n_dims, sizeof(int64_t));
    proto->raw_data = bytes;
    g_ptr_array_add(maker->initializers, proto);
}

static Onnx__AttributeProto *attribute_message(TluArena *arena, const TluAttribute *attribute) {
    Onnx__AttributeProto *proto =
        NEW_MESSAGE(arena, Onnx__AttributeProto, ONNX__ATTRIBUTE_PROTO__INIT);
    const TluTensor *tensor = attribute->tensor;
    proto->name = (char *)attribute->name;
    proto->has_type = true;
    switch (attribute->kind) {
    case TLU_ATTRIBUTE_FLOAT:
        proto->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT;
        proto->has_f = true;
        proto->f = (float)tlu_tensor_get(tensor, 0);
        break;
    case TLU_ATTRIBUTE_INT:
        proto->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT;
        proto->has_i = true;
        proto->i = tlu_tensor_get_int(tensor, 0);
        break;
    case TLU_ATTRIBUTE_INTS:
        proto->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS;
        proto->n_ints = (size_t)tensor->count;
        proto->ints = tlu_arena_copy(arena, tensor->data, proto->n_ints, sizeof(int64_t));
        break;
    case TLU_ATTRIBUTE_FLOATS:
        proto->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOATS;
        proto->n_floats = (size_t)tensor->count;
        proto->floats = tlu_arena_copy(arena, tensor->data, proto->n_floats, sizeof(float));
        break;
    default: // the nodes made here have no other kind of attribute
        proto->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING;
        proto->has_s = true;
        proto->s = (ProtobufCBinaryData){strlen(attribute->text), (uint8_t *)attribute->text};
    }
    return proto;
}

const char *tlu_make_attribute(TluMaker *maker, Onnx__NodeProto *node,
                               const TluAttribute *attribute) {
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (size_t i = 0; i < node->n_attribute; i++)
        if (g_strcmp0(node->attribute[i]->name, attribute->name) != 0)
            g_ptr_array_add(kept, node->attribute[i]);
    g_ptr_array_add(kept, attribute_message(maker->arena, attribute));
    node->attribute = tlu_make_field(maker->arena, kept, &node->n_attribute);
    return node->output[0];
}

const char *tlu_make_int(TluMaker *maker, Onnx__NodeProto *node, const char *name, int64_t value) {
    TluTensor tensor = {.type = TLU_INT64, .count = 1, .data = &value};
    return tlu_make_attribute(maker, node,
                              &(TluAttribute){name, TLU_ATTRIBUTE_INT, .tensor = &tensor});
}

const char *tlu_make_ints(TluMaker *maker, Onnx__NodeProto *node, const char *name,
                          const int64_t *values, int count) {
    TluTensor tensor = {TLU_INT64, tlu_shape_filled(1, count), count, .data = (void *)values};
    return tlu_make_attribute(maker, node,
                              &(TluAttribute){name, TLU_ATTRIBUTE_INTS, .tensor = &tensor});
}

const char *tlu_make_cast(TluMaker *maker, const char *x, TluType type) {
    return tlu_make_int(maker, TLU_MAKE_NODE(maker, "Cast", x), "to", type);
}

const char *tlu_make_tensor(TluMaker *maker, const TluTensor *tensor) {
    const char *name = fresh_name(maker, "constant");
    tlu_make_initializer(maker, name, tensor->type, &tensor->shape, raw_data(maker->arena, tensor));
    return name;
}

const char *tlu_make_number(TluMaker *maker, TluType type, double value) {
    TluTensor *tensor = tlu_tensor_new(maker->arena, type, &TLU_SCALAR_SHAPE);
    tlu_tensor_write(tensor, 0, 1, &value);
    return tlu_make_tensor(maker, tensor);
}

const char *tlu_make_list(TluMaker *maker, const int64_t *values, int count) {
    void *data = tlu_arena_copy(maker->arena, values, (size_t)count, sizeof *values);
    return tlu_make_tensor(
        maker, &(TluTensor){TLU_INT64, tlu_shape_filled(1, count), count, .data = data});
}

void tlu_make_alias(TluMaker *maker, const char *x, const char *name) {
    Onnx__NodeProto *last = maker->nodes->len ? maker->nodes->pdata[maker->nodes->len - 1] : NULL;
    if (!last || last->output[0] != x)
        last = TLU_MAKE_NODE(maker, "Identity", x);
    last->output[0] = (char *)name;
}

Onnx__ValueInfoProto *tlu_make_info(TluArena *arena, const char *name, TluType type, int rank) {
    Onnx__ValueInfoProto *info =
        NEW_MESSAGE(arena, Onnx__ValueInfoProto, ONNX__VALUE_INFO_PROTO__INIT);
    info->name = (char *)name;
    if (type == TLU_TYPE_UNKNOWN)
        return info;
    Onnx__TypeProto__Tensor *tensor =
        NEW_MESSAGE(arena, Onnx__TypeProto__Tensor, ONNX__TYPE_PROTO__TENSOR__INIT);
    info->type = NEW_MESSAGE(arena, Onnx__TypeProto, ONNX__TYPE_PROTO__INIT);
    info->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    info->type->tensor_type = tensor;
    tensor->has_elem_type = true;
    tensor->elem_type = (int32_t)type;
    if (rank < 0)
        return info;
    tensor->shape = NEW_MESSAGE(arena, Onnx__TensorShapeProto, ONNX__TENSOR_SHAPE_PROTO__INIT);
    tensor->shape->n_dim = (size_t)rank;
    tensor->shape->dim = tlu_new(arena, Onnx__TensorShapeProto__Dimension *, (size_t)rank);
    for (int axis = 0; axis < rank; axis++)
        tensor->shape->dim[axis] = NEW_MESSAGE(arena, Onnx__TensorShapeProto__Dimension,
                                               ONNX__TENSOR_SHAPE_PROTO__DIMENSION__INIT);
    return info;
}

Onnx__TensorShapeProto__Dimension **tlu_info_dims(const Onnx__ValueInfoProto *info, int *rank) {
    bool is_tensor = info->type && info->type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    const Onnx__TensorShapeProto *shape = is_tensor ? info->type->tensor_type->shape : NULL;
    *rank = shape && shape->n_dim <= TLU_MAX_RANK ? (int)shape->n_dim : TLU_UNKNOWN;
    return shape ? shape->dim : NULL;
}

void *tlu_make_field(TluArena *arena, const GPtrArray *list, size_t *count) {
    *count = list->len;
    return tlu_arena_copy(arena, list->pdata, list->len, sizeof(void *));
}

void tlu_maker_finish(TluMaker *maker, Onnx__ModelProto *model) {
    Onnx__GraphProto *graph = model->graph;
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (size_t i = 0; i < graph->n_initializer; i++)
        g_ptr_array_add(all, graph->initializer[i]);
    g_ptr_array_extend(all, maker->initializers, NULL, NULL);
    graph->initializer = tlu_make_field(maker->arena, all, &graph->n_initializer);
    graph->node = tlu_make_field(maker->arena, maker->nodes, &graph->n_node);
    if (maker->initializers->len)
        model->ir_version = MAX(model->ir_version, TLU_FREE_INITIALIZERS);
}

static Onnx__OperatorSetIdProto *opset_message(TluArena *arena, const char *domain, int version) {
    Onnx__OperatorSetIdProto *opset =
        NEW_MESSAGE(arena, Onnx__OperatorSetIdProto, ONNX__OPERATOR_SET_ID_PROTO__INIT);
    opset->domain = (char *)domain;
    opset->has_version = true;
    opset->version = version;
    return opset;
}

Onnx__ModelProto *tlu_make_model(TluMaker *maker, const char *name, const GPtrArray *inputs,
                                 const GPtrArray *outputs, int opset, const char *domain) {
    enum { IR_VERSION = 7 };
    TluArena *arena = maker->arena;
    Onnx__ModelProto *model = NEW_MESSAGE(arena, Onnx__ModelProto, ONNX__MODEL_PROTO__INIT);
    Onnx__GraphProto *graph = model->graph =
        NEW_MESSAGE(arena, Onnx__GraphProto, ONNX__GRAPH_PROTO__INIT);
    Onnx__OperatorSetIdProto *opsets[] = {opset_message(arena, NULL, opset),
                                          opset_message(arena, domain, 1)};
    graph->name = (char *)name;
    graph->input = tlu_make_field(arena, inputs, &graph->n_input);
    graph->output = tlu_make_field(arena, outputs, &graph->n_output);
    model->has_ir_version = true;
    model->ir_version = IR_VERSION;
    model->producer_name = "tluforge";
    model->n_opset_import = domain ? 2 : 1;
    model->opset_import = tlu_arena_copy(arena, opsets, model->n_opset_import, sizeof(void *));
    tlu_maker_finish(maker, model);
    return model;
}
