#include "io/onnx/functions.h"

#include "io/onnx/make.h"
#include "src/ops/op.h"

enum { MAX_DEPTH = 64, MAX_NODES = 1 << 20 };
enum { CALL_OVERLOAD = 8, FUNCTION_DEFAULTS = 11, FUNCTION_OVERLOAD = 13 }; // numbers of fields

typedef struct {
    const Onnx__FunctionProto *proto;
    GPtrArray *defaults; // attributes
} Function;

typedef struct {
    TluArena *arena;
    TluMaker *maker;       // has the names that are taken, and the nodes so far
    GHashTable *functions; // by key
    GPtrArray *opsets;
    size_t added;
} Inliner;

// Debian's copy of ONNX's schema is older than defaults and overloads. So the message is read again
// by a schema that has no fields, which leaves each of them as bytes whatever the copy.
static GArray *fields_of(TluArena *arena, const ProtobufCMessage *message, uint32_t number) {
    static const ProtobufCMessageDescriptor BLANK = {PROTOBUF_C__MESSAGE_DESCRIPTOR_MAGIC,
                                                     .sizeof_message = sizeof(ProtobufCMessage)};
    GArray *found = tlu_arena_array(arena, sizeof(TluTensor));
    g_autofree uint8_t *packed = g_malloc(protobuf_c_message_get_packed_size(message));
    TluTensor bytes = {TLU_UINT8, .count = (int64_t)protobuf_c_message_pack(message, packed),
                       packed};
    const ProtobufCMessage *blank = tlu_onnx_unpack(arena, &BLANK, &bytes, NULL);
    for (unsigned i = 0; blank && i < blank->n_unknown_fields; i++) {
        const ProtobufCMessageUnknownField *it = &blank->unknown_fields[i];
        if (it->tag != number || it->wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
            continue;
        size_t prefix = 1; // the length, as a varint
        while (it->data[prefix - 1] & 0x80)
            prefix++;
        bytes = (TluTensor){TLU_UINT8, .count = (int64_t)(it->len - prefix), it->data + prefix};
        g_array_append_val(found, bytes);
    }
    return found;
}

static const char *key_of(TluArena *arena, const ProtobufCMessage *message, uint32_t field,
                          const char *domain, const char *name) {
    const GArray *overloads = fields_of(arena, message, field);
    TluTensor overload = overloads->len ? *(TluTensor *)overloads->data : (TluTensor){.data = ""};
    return tlu_arena_printf(arena, "%s\n%s\n%.*s", domain, name, (int)overload.count,
                            (char *)overload.data);
}

static bool can_inline(const Onnx__FunctionProto *function) {
    g_autoptr(GPtrArray) subgraphs = g_ptr_array_new();
    for (size_t i = 0; i < function->n_node; i++)
        tlu_onnx_subgraphs(function->node[i], subgraphs);
    return function->name && !tlu_onnx_is_standard(function->domain) && !subgraphs->len &&
           !tlu_op_find(function->domain, function->name);
}

static bool add_function(const Inliner *self, const Onnx__FunctionProto *proto, GError **error) {
    Function function = {proto, tlu_arena_pointers(self->arena)};
    const GArray *defaults = fields_of(self->arena, &proto->base, FUNCTION_DEFAULTS);
    for (guint i = 0; i < defaults->len; i++) {
        void *attribute = tlu_onnx_unpack(self->arena, &onnx__attribute_proto__descriptor,
                                          &g_array_index(defaults, TluTensor, i), error);
        if (!attribute)
            return false;
        g_ptr_array_add(function.defaults, attribute);
    }
    const char *key =
        key_of(self->arena, &proto->base, FUNCTION_OVERLOAD, proto->domain, proto->name);
    g_hash_table_insert(self->functions, (char *)key,
                        tlu_arena_copy(self->arena, &function, 1, sizeof function));
    return true;
}

static const Function *function_of(const Inliner *self, const Onnx__NodeProto *node) {
    if (tlu_onnx_is_standard(node->domain) || !node->op_type)
        return NULL;
    g_autoptr(TluArena) scratch = tlu_arena_new();
    return g_hash_table_lookup(
        self->functions, key_of(scratch, &node->base, CALL_OVERLOAD, node->domain, node->op_type));
}

// One call of a function.
typedef struct {
    const Onnx__NodeProto *node;
    const Function *function;
    const char *prefix; // of the names of its own tensors and nodes
    GHashTable *names;  // the graph's name for each of the function's
} Call;

static char **renamed(const Inliner *self, const Call *call, char *const *names, size_t count) {
    char **list = tlu_new(self->arena, char *, count);
    for (size_t i = 0; i < count; i++) {
        list[i] = *names[i] ? g_hash_table_lookup(call->names, names[i]) : "";
        if (list[i])
            continue;
        list[i] = (char *)tlu_make_name(
            self->maker, tlu_arena_printf(self->arena, "%s/%s", call->prefix, names[i]));
        g_hash_table_insert(call->names, names[i], list[i]);
    }
    return list;
}

static Onnx__AttributeProto *named(Onnx__AttributeProto *const *attributes, size_t count,
                                   const char *name) {
    for (size_t i = 0; i < count; i++)
        if (g_strcmp0(attributes[i]->name, name) == 0)
            return attributes[i];
    return NULL;
}

// An attribute that refers to one that the call lacks, and that has no default, is left out.
static void bind_attributes(const Inliner *self, const Call *call, Onnx__NodeProto *node) {
    const GPtrArray *defaults = call->function->defaults;
    g_autoptr(GPtrArray) bound = g_ptr_array_new();
    for (size_t i = 0; i < node->n_attribute; i++) {
        Onnx__AttributeProto *it = node->attribute[i];
        const char *reference = it->ref_attr_name;
        if (reference && *reference) {
            it = named(call->node->attribute, call->node->n_attribute, reference);
            it =
                it ? it : named((Onnx__AttributeProto **)defaults->pdata, defaults->len, reference);
        }
        if (!it)
            continue;
        it = tlu_arena_copy(self->arena, it, 1, sizeof *it);
        it->name = node->attribute[i]->name;
        g_ptr_array_add(bound, it);
    }
    node->attribute = tlu_make_field(self->arena, bound, &node->n_attribute);
}

// Appends the body to `nodes`. An output that is also an input, or another output, is copied.
static void copy_body(const Inliner *self, const Call *call, GPtrArray *nodes) {
    const Onnx__FunctionProto *function = call->function->proto;
    const Onnx__NodeProto *node = call->node;
    for (size_t i = 0; i < function->n_input; i++)
        g_hash_table_insert(call->names, function->input[i],
                            i < node->n_input ? node->input[i] : "");
    for (size_t i = 0; i < node->n_output; i++) {
        const char *earlier = g_hash_table_lookup(call->names, function->output[i]);
        if (earlier && *node->output[i])
            TLU_MAKE_NODE(self->maker, "Identity", earlier)->output[0] = node->output[i];
        else if (*node->output[i])
            g_hash_table_insert(call->names, function->output[i], node->output[i]);
    }
    for (size_t i = 0; i < function->n_node; i++) {
        Onnx__NodeProto *copy = tlu_arena_copy(self->arena, function->node[i], 1, sizeof *copy);
        copy->input = renamed(self, call, copy->input, copy->n_input);
        copy->output = renamed(self, call, copy->output, copy->n_output);
        if (copy->name && *copy->name)
            copy->name = (char *)tlu_make_name(
                self->maker, tlu_arena_printf(self->arena, "%s/%s", call->prefix, copy->name));
        bind_attributes(self, call, copy);
        g_ptr_array_add(nodes, copy);
    }
}

static void import_opsets(const Inliner *self, const Onnx__FunctionProto *function) {
    for (size_t i = 0; i < function->n_opset_import; i++) {
        const char *domain = function->opset_import[i]->domain;
        bool is_known = false;
        for (guint k = 0; k < self->opsets->len; k++) {
            const char *other = ((Onnx__OperatorSetIdProto *)self->opsets->pdata[k])->domain;
            is_known |= tlu_onnx_is_standard(domain) ? tlu_onnx_is_standard(other)
                                                     : g_strcmp0(domain, other) == 0;
        }
        if (!is_known)
            g_ptr_array_add(self->opsets, function->opset_import[i]);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited
static bool add_node(Inliner *self, Onnx__NodeProto *node, int depth, GError **error) {
    const Function *function = node->n_output ? function_of(self, node) : NULL;
    if (!function) {
        g_ptr_array_add(self->maker->nodes, node);
        return true;
    }
    const Onnx__FunctionProto *proto = function->proto;
    self->added += proto->n_node + 1;
    if (depth == MAX_DEPTH || self->added > MAX_NODES)
        return tlu_bad_input(
            error,
            "its function '%s' calls itself, or takes its functions past the limit of %d levels or 2^20 nodes; export it with its functions inlined",
            proto->name, MAX_DEPTH);
    if (node->n_input > proto->n_input || node->n_output > proto->n_output)
        return tlu_bad_input(error,
                             "it calls its function '%s' with more inputs or outputs than that has",
                             proto->name);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) body = g_ptr_array_new();
    const char *prefix = node->name && *node->name ? node->name : node->output[0];
    copy_body(self, &(Call){node, function, prefix, names}, body);
    import_opsets(self, proto);
    for (guint i = 0; i < body->len; i++)
        if (!add_node(self, body->pdata[i], depth + 1, error))
            return false;
    return true;
}

bool tlu_onnx_inline_functions(TluArena *arena, Onnx__ModelProto *model, GError **error) {
    if (!model->n_functions)
        return true;
    Onnx__GraphProto *graph = model->graph;
    Inliner self = {arena, tlu_maker_new(arena, graph), tlu_arena_names(arena),
                    tlu_arena_pointers(arena), 0};
    for (size_t i = 0; i < model->n_opset_import; i++)
        g_ptr_array_add(self.opsets, model->opset_import[i]);
    for (size_t i = 0; i < model->n_functions; i++)
        if (can_inline(model->functions[i]) && !add_function(&self, model->functions[i], error))
            return false;
    for (size_t i = 0; i < graph->n_node; i++)
        if (!add_node(&self, graph->node[i], 0, error))
            return false;
    graph->node = tlu_make_field(arena, self.maker->nodes, &graph->n_node);
    model->opset_import = tlu_make_field(arena, self.opsets, &model->n_opset_import);
    return true;
}
