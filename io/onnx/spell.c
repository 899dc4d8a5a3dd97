#include "io/onnx/spell.h"

#include "io/onnx/make.h"
#include "src/ops/op.h"

typedef Onnx__TensorShapeProto__Dimension Dimension;

static const TluTensor *packed(TluArena *arena, const ProtobufCMessage *message) {
    int64_t size = (int64_t)protobuf_c_message_get_packed_size(message);
    TluTensor *bytes = tlu_tensor_new(arena, TLU_UINT8, &(TluShape){1, {size}});
    if (bytes->count == size)
        protobuf_c_message_pack(message, bytes->data);
    return bytes;
}

// The export supplies the node's inputs. Its outputs are kept only to show which are omitted.
static Onnx__NodeProto *spell_node(TluMaker *maker, const TluNetNode *node) {
    const TluNode *origin = node->origin;
    const Onnx__NodeProto *message = origin->message;
    Onnx__NodeProto *proto = tlu_make_node(maker, origin->op_type, NULL, 0);
    g_autoptr(GPtrArray) attributes = g_ptr_array_new();
    proto->domain = *origin->domain ? (char *)origin->domain : NULL;
    proto->n_output = 0;
    for (uint32_t i = 0; i < origin->attribute_count; i++)
        if (!message)
            tlu_make_attribute(maker, proto, &origin->attributes[i]);
        else if (!tlu_attribute_is_note(origin, origin->attributes[i].name))
            g_ptr_array_add(attributes, message->attribute[i]);
    if (!message)
        return proto;
    proto->name = message->name;
    proto->attribute = tlu_make_field(maker->arena, attributes, &proto->n_attribute);
    proto->output = message->output;
    proto->n_output = message->n_output;
    uint32_t *inputs = &node->spelling->inputs; // any others are read by its subgraphs
    for (*inputs = (uint32_t)MIN(*inputs, message->n_input);
         *inputs && !*message->input[*inputs - 1];)
        --*inputs;
    return proto;
}

static Onnx__NodeProto *spell_initializer(TluMaker *maker, Onnx__TensorProto *initializer) {
    Onnx__NodeProto *proto = tlu_make_node(maker, "Constant", NULL, 0);
    tlu_make_int(maker, proto, "value", 0);
    proto->attribute[0]->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR;
    proto->attribute[0]->has_i = false;
    proto->attribute[0]->t = initializer;
    return proto;
}

static const TluTensor *spell_envelope(TluArena *arena, const Onnx__ModelProto *model) {
    Onnx__GraphProto graph = *model->graph;
    Onnx__ModelProto envelope = *model;
    graph.n_node = graph.n_initializer = graph.n_value_info = 0;
    envelope.graph = &graph;
    return packed(arena, &envelope.base);
}

bool tlu_onnx_spell(TluOnnx *onnx, const TluGraph *graph, TluNet *net, GError **error) {
    g_autoptr(TluArena) scratch = tlu_arena_new();
    g_autoptr(GHashTable) initializers = g_hash_table_new(NULL, NULL);
    const Onnx__GraphProto *own = onnx->model->graph;
    TluMaker *maker = tlu_maker_new(scratch, &(Onnx__GraphProto)ONNX__GRAPH_PROTO__INIT);
    for (size_t i = 0; i < own->n_initializer; i++)
        g_hash_table_insert(initializers,
                            (char *)tlu_graph_find(graph, own->initializer[i]->name)->name,
                            own->initializer[i]);
    for (guint i = 0; i < net->nodes->len; i++) {
        TluNetNode *node = tlu_net_node(net, i);
        if (!node->spelling)
            continue;
        Onnx__NodeProto *proto =
            node->origin ? spell_node(maker, node)
                         : spell_initializer(maker, g_hash_table_lookup(initializers, node->name));
        if (!tlu_onnx_take_in_data(onnx, &(Onnx__GraphProto){.n_node = 1, .node = &proto}, error))
            return false;
        node->spelling->bytes = packed(net->arena, &proto->base);
        node->origin = NULL;
    }
    for (size_t i = 0; i < onnx->model->n_functions; i++) {
        const Onnx__FunctionProto *it = onnx->model->functions[i];
        if (!tlu_onnx_take_in_data(
                onnx, &(Onnx__GraphProto){.n_node = it->n_node, .node = it->node}, error))
            return false;
    }
    net->envelope = spell_envelope(net->arena, onnx->model);
    return tlu_arena_check(net->arena, error);
}

static bool is_batch_axis(const TluBatching *batching, int axis) {
    for (int i = 0; batching && i < batching->count; i++)
        if (batching->at[i].axis == axis)
            return true;
    return false;
}

// Exporters write an unknown size as -1 or 0, and some declare types or shapes that their nodes do
// not compute. Runtimes check the declarations, so they must be corrected.
void tlu_onnx_declare_as(TluArena *arena, Onnx__ValueInfoProto *info, TluType type,
                         const TluShape *shape, const TluBatching *batching) {
    int rank;
    tlu_info_dims(info, &rank);
    if (type != TLU_TYPE_UNKNOWN && shape->rank >= 0 && shape->rank != rank)
        info->type = tlu_make_info(arena, info->name, type, shape->rank)->type;
    else if (type != TLU_TYPE_UNKNOWN && rank >= 0)
        info->type->tensor_type->elem_type = (int32_t)type;
    Dimension **dims = tlu_info_dims(info, &rank);
    for (int axis = 0; axis < rank; axis++) {
        int64_t extent = shape->rank == rank ? shape->dims[axis] : TLU_UNKNOWN;
        if (extent >= 0 && !is_batch_axis(batching, axis)) {
            dims[axis]->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            dims[axis]->dim_value = extent;
        } else if (dims[axis]->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE) {
            dims[axis]->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE__NOT_SET;
        }
    }
}
