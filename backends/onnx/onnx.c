// The model again in standard ONNX ops, as the integer program that was verified.
#include "backends/export.h"
#include "backends/onnx/exporter.h"
#include "io/file.h"
#include "io/onnx/prune.h"
#include "io/onnx/spell.h"

enum { LEAST_OPSET = 9 }; // the first with Where

static const char *export_input(TluExporter *self) {
    return self->node->name;
}

// Runtimes cannot cast from the narrowest integers, which lie a byte each in memory.
static const char *export_constant(TluExporter *self) {
    TluTensor *tensor = tlu_arena_copy(self->maker->arena, self->node->tensor, 1, sizeof *tensor);
    bool is_integer = self->node->type == TLU_INTEGER;
    if (is_integer && tlu_type_bits(tensor->type) < 8)
        tensor->type = TLU_INT8;
    const char *x = tlu_make_tensor(self->maker, tensor);
    return is_integer && tensor->type != TLU_FLOAT64 ? tlu_make_cast(self->maker, x, TLU_FLOAT64)
                                                     : x;
}

static const char *export_enter(TluExporter *self) {
    return tlu_make_cast(self->maker, tlu_export_name(self, 0), TLU_FLOAT64);
}

static const char *export_leave(TluExporter *self) {
    static const char *const OPS[] = {"Sub", "Mul", "Add"};
    const TluNetNode *node = self->node;
    const char *x = tlu_export_name(self, 0);
    for (uint32_t k = 1; k <= G_N_ELEMENTS(OPS); k++)
        x = tlu_export_with(self, OPS[k - 1], x, tlu_operand_field(self->maker->arena, node, k),
                            k == 2);
    // onnxruntime drops a last Cast to 16 bits if the next op computes in float32.
    if (node->variant >= TLU_F16 || !tlu_type_is_float(node->type) ||
        tlu_type_precision(node->type) != node->variant)
        x = tlu_export_round(self, x, node->variant);
    return tlu_make_cast(self->maker, x, node->type);
}

// The model's own node, which has been read from its spelling. Each output gets a new name.
static const char *export_spelt(TluExporter *self) {
    TluMaker *maker = self->maker;
    const TluNetNode *node = self->node;
    Onnx__NodeProto *proto = self->spelt[node->id];
    size_t outputs = node->op == TLU_NET_OPAQUE ? (size_t)node->opaque->outputs : 1;
    bool broadcasts = node->op == TLU_NET_COMPUTE && node->spelling->inputs == node->operand_count;
    char **own = proto->output;
    proto->n_input = node->spelling->inputs;
    proto->input = tlu_new(maker->arena, char *, proto->n_input);
    for (uint32_t k = 0; k < proto->n_input; k++)
        proto->input[k] =
            (char *)(broadcasts ? tlu_export_operand(self, k) : tlu_export_name(self, k));
    proto->output = tlu_arena_try_alloc(maker->arena, outputs, sizeof(char *));
    for (size_t i = 0; proto->output && i < outputs; i++)
        proto->output[i] =
            i < proto->n_output && !*own[i]
                ? ""
                : (char *)tlu_make_name(maker,
                                        tlu_arena_printf(maker->arena, "%s/output", maker->prefix));
    proto->n_output = proto->output ? outputs : 0;
    g_ptr_array_add(maker->nodes, proto);
    if (node->spelling->refusal)
        tlu_error_set(tlu_export_error(self), TLU_BAD_INPUT, "%s", node->spelling->refusal);
    return proto->output ? proto->output[0] : "";
}

static const char *export_opaque(TluExporter *self) {
    const TluNetNode *node = self->node;
    if (node->variant != TLU_OPAQUE_RESULT)
        return export_spelt(self);
    char **output = &self->spelt[node->operands[0]->id]->output[node->opaque->outputs];
    if (node->is_tensor) // it may be a sequence, which an early Identity does not take
        *output = (char *)node->name;
    return *output;
}

static TluShape operands_shape(const TluNetNode *node) {
    TluShape shape = TLU_SCALAR_SHAPE;
    for (uint32_t k = 0; k < node->operand_count; k++)
        tlu_shape_broadcast(&shape, &node->operands[k]->shape);
    return shape;
}

static const char *export_add(TluExporter *self) {
    TluShape shape = operands_shape(self->node);
    const char *a = tlu_export_operand(self, 0), *b = tlu_export_operand(self, 1);
    return tlu_export_expand(
        self, TLU_MAKE(self->maker, self->node->variant == TLU_ADD_MINUS ? "Sub" : "Add", a, b),
        &shape);
}

static const char *export_select(TluExporter *self) {
    TluShape shape = operands_shape(self->node);
    const char *is_b = tlu_export_by(self, "Less", tlu_export_operand(self, 0), 1);
    const char *a = tlu_export_operand(self, 1), *b = tlu_export_operand(self, 2);
    return tlu_export_expand(self, TLU_MAKE(self->maker, "Where", is_b, b, a), &shape);
}

static const char *export_compute(TluExporter *self) {
    const TluNetNode *node = self->node;
    if (node->spelling)
        return export_spelt(self);
    g_autofree const char **inputs = g_new0(const char *, node->operand_count + 1);
    TluShape shape = TLU_SCALAR_SHAPE;
    for (const TluInstruction *it = node->program->code;
         it < node->program->code + node->program->length; it++) {
        uint32_t k = it->operands[0];
        if (it->op != TLU_INPUT || inputs[k])
            continue;
        inputs[k] = tlu_export_operand(self, k);
        if (node->operands[k]->type != TLU_INTEGER)
            inputs[k] = tlu_make_cast(self->maker, inputs[k], TLU_FLOAT64);
        tlu_shape_broadcast(&shape, &node->operands[k]->shape);
    }
    const char *x =
        tlu_export_expand(self, tlu_export_program(self, node->program, inputs, NULL), &shape);
    return node->type == TLU_INTEGER ? x : tlu_make_cast(self->maker, x, node->type);
}

static const char *(*const PRINTERS[TLU_NET_OPS])(TluExporter *) = {
    [TLU_NET_INPUT] = export_input,
    [TLU_NET_CONSTANT] = export_constant,
    [TLU_NET_ENTER] = export_enter,
    [TLU_NET_LEAVE] = export_leave,
    [TLU_NET_ASSUME] = tlu_export_assume,
    [TLU_NET_OPAQUE] = export_opaque,
    [TLU_NET_CONVOLUTION] = tlu_export_product,
    [TLU_NET_MATMUL] = tlu_export_product,
    [TLU_NET_POOL] = tlu_export_pool,
    [TLU_NET_REDUCE] = tlu_export_reduce,
    [TLU_NET_ADD] = export_add,
    [TLU_NET_COMPUTE] = export_compute,
    [TLU_NET_SELECT] = export_select,
    [TLU_NET_SITE] = tlu_export_site,
    [TLU_NET_BROADCAST] = tlu_export_broadcast,
    [TLU_NET_RESHAPE] = tlu_export_reshape,
    [TLU_NET_TRANSPOSE] = tlu_export_transpose,
    [TLU_NET_TAKE] = tlu_export_take,
    [TLU_NET_GATHER] = tlu_export_gather,
    [TLU_NET_CONCAT] = tlu_export_concat,
};

// Gives `x` the name of the model's tensor. It is renamed if this node has made it.
static void name_tensor(TluExporter *self, const char *x, guint nodes_before) {
    TluMaker *maker = self->maker;
    bool is_new = maker->nodes->len > nodes_before;
    if (x == self->node->name)
        return;
    if (self->node->op == TLU_NET_CONSTANT && !is_new)
        ((Onnx__TensorProto *)maker->initializers->pdata[maker->initializers->len - 1])->name =
            (char *)self->node->name;
    else
        tlu_make_alias(maker, is_new ? x : TLU_MAKE(maker, "Identity", x), self->node->name);
}

static void export_node(TluExporter *self, const TluNetNode *node) {
    TluSymbols *follows = &self->follows[node->id];
    guint nodes_before = self->maker->nodes->len;
    self->node = node;
    self->maker->prefix =
        *node->name && g_utf8_strlen(node->name, -1) <= 64 ? node->name : "tluforge";
    for (uint32_t k = 0; k < node->operand_count; k++)
        *follows |= node->operands[k] ? self->follows[node->operands[k]->id] : 0;
    const char *x = PRINTERS[node->op](self);
    if (node->op != TLU_NET_INPUT && node->op != TLU_NET_OPAQUE)
        x = tlu_export_repeat(self, x, *follows);
    for (int i = 0; node->batching && i < node->batching->count; i++)
        *follows |= node->batching->at[i].symbols;
    if (node->is_tensor)
        name_tensor(self, x, nodes_before);
    self->names[node->id] = node->is_tensor ? node->name : x;
}

// Reads the spellings that are needed, and starts a maker that avoids their names and the tensors'.
static bool start_maker(TluExporter *self, TluArena *arena, const bool *is_needed, GArray *foreign,
                        GError **error) {
    g_autoptr(GPtrArray) spelt = g_ptr_array_new();
    for (guint i = 0; i < self->net->nodes->len; i++) {
        const TluNetNode *node = tlu_net_node(self->net, i);
        if (!is_needed[i] || !node->spelling)
            continue;
        if (!(self->spelt[i] = tlu_onnx_unpack(arena, &onnx__node_proto__descriptor,
                                               node->spelling->bytes, error))) {
            tlu_net_blame(node, error);
            return false;
        }
        g_ptr_array_add(spelt, self->spelt[i]);
        if (node->spelling->warning)
            g_array_append_vals(foreign, &(TluRemark){node->layer, node->spelling->warning}, 1);
    }
    self->maker = tlu_maker_new(
        arena, &(Onnx__GraphProto){.n_node = spelt->len, .node = (Onnx__NodeProto **)spelt->pdata});
    for (guint i = 0; i < self->net->nodes->len; i++)
        if (tlu_net_node(self->net, i)->is_tensor)
            g_hash_table_add(self->maker->names, (char *)tlu_net_node(self->net, i)->name);
    return true;
}

static bool export_nodes(TluExporter *self, TluArena *arena, GArray *foreign, GError **error) {
    const TluNet *net = self->net;
    g_autoptr(GPtrArray) roots = g_ptr_array_copy(net->outputs, NULL, NULL);
    for (guint i = 0; self->probes && i < net->nodes->len; i++)
        if (tlu_net_node(net, i)->op == TLU_NET_SITE)
            g_ptr_array_add(roots, tlu_net_node(net, i));
    g_autofree bool *is_needed = tlu_net_needed(net, (TluNetNode **)roots->pdata, roots->len);
    if (!tlu_net_bounds_extend(&self->bounds, error) ||
        !start_maker(self, arena, is_needed, foreign, error))
        return false;
    for (guint i = 0; i < net->nodes->len; i++) {
        if (is_needed[i])
            export_node(self, tlu_net_node(net, i));
        if (*error || !tlu_arena_check(arena, error))
            return tlu_net_blame(tlu_net_node(net, i), error);
    }
    return true;
}

// Keeps what the model declares of each tensor, such as the names of its dimensions.
static GPtrArray *declare(TluArena *arena, const GPtrArray *nodes, Onnx__ValueInfoProto **infos,
                          size_t count) {
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *declared = g_ptr_array_new();
    for (size_t i = 0; i < count; i++)
        g_hash_table_insert(by_name, infos[i]->name ? infos[i]->name : "", infos[i]);
    for (guint i = 0; i < nodes->len; i++) {
        const TluNetNode *node = nodes->pdata[i];
        Onnx__ValueInfoProto *info = g_hash_table_lookup(by_name, node->name);
        info = info ? info : tlu_make_info(arena, node->name, node->type, node->shape.rank);
        tlu_onnx_declare_as(arena, info, node->type, &node->shape, node->batching);
        g_ptr_array_add(declared, info);
    }
    return declared;
}

// An input that has an initializer is optional, so a runtime starts from the initial state too.
static void add_initial_states(const TluExporter *self) {
    TluMaker *maker = self->maker;
    for (guint i = 0; i < self->net->inputs->len; i++) {
        const TluNetNode *input = self->net->inputs->pdata[i];
        const TluTensor *state =
            tlu_net_is_state(input) ? tlu_initial_state(maker->arena, input) : NULL;
        if (state)
            tlu_make_initializer(
                maker, input->name, state->type, &state->shape,
                (ProtobufCBinaryData){(size_t)state->count * tlu_type_size(state->type),
                                      state->data});
    }
}

static void declare_interface(const TluExporter *self, Onnx__GraphProto *graph) {
    TluArena *arena = self->maker->arena;
    g_autoptr(GPtrArray) inputs = declare(arena, self->net->inputs, graph->input, graph->n_input);
    g_autoptr(GPtrArray) outputs =
        declare(arena, self->net->outputs, graph->output, graph->n_output);
    if (self->probes) {
        g_ptr_array_add(inputs, tlu_make_info(arena, TLU_SWITCHES, TLU_BOOL, 1));
        g_ptr_array_extend(outputs, self->probes, NULL, NULL);
    }
    graph->input = tlu_make_field(arena, inputs, &graph->n_input);
    graph->output = tlu_make_field(arena, outputs, &graph->n_output);
}

// A subgraph or a function may use any domain.
static void drop_unused_imports(Onnx__ModelProto *model) {
    g_autoptr(GHashTable) domains = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) subgraphs = g_ptr_array_new();
    for (size_t i = 0; i < model->graph->n_node; i++) {
        const Onnx__NodeProto *node = model->graph->node[i];
        tlu_onnx_subgraphs(node, subgraphs);
        g_hash_table_add(domains, node->domain ? node->domain : "");
    }
    size_t kept = 0;
    for (size_t i = 0; i < model->n_opset_import; i++) {
        const char *domain = model->opset_import[i]->domain;
        if (tlu_onnx_is_standard(domain) || g_hash_table_contains(domains, domain) ||
            subgraphs->len || model->n_functions)
            model->opset_import[kept++] = model->opset_import[i];
    }
    model->n_opset_import = kept;
}

static Onnx__ModelProto *print_net(TluArena *arena, const TluNet *net, const TluPlan *plan,
                                   TluTableStore *store, bool has_probes, GArray *foreign,
                                   GError **error) {
    Onnx__ModelProto *model =
        tlu_onnx_unpack(arena, &onnx__model_proto__descriptor, net->envelope, error);
    if (!model)
        return NULL;
    g_autoptr(GPtrArray) probes = has_probes ? g_ptr_array_new() : NULL;
    TluExporter self = {.net = net,
                        .plan = plan,
                        .store = store,
                        .bounds = tlu_net_bounds_start(arena, net, plan, true),
                        .opset = tlu_onnx_opset(model),
                        .names = tlu_new(arena, const char *, net->nodes->len),
                        .follows = tlu_new(arena, TluSymbols, net->nodes->len),
                        .spelt = tlu_new(arena, Onnx__NodeProto *, net->nodes->len),
                        .lone_tables = tlu_new(arena, const char *, plan->tables->len),
                        .probes = probes,
                        .error = error};
    if (self.opset < LEAST_OPSET || !model->graph)
        return tlu_error_set(error, TLU_BAD_INPUT,
                             "the model has opset %d; convert it to %d or later", self.opset,
                             LEAST_OPSET);
    if (!export_nodes(&self, arena, foreign, error))
        return NULL;
    add_initial_states(&self);
    if (!tlu_arena_check(arena, error))
        return NULL;
    tlu_maker_finish(self.maker, model);
    declare_interface(&self, model->graph);
    if (!tlu_onnx_prune(arena, model->graph, TLU_PRUNE_ALL, error))
        return NULL;
    drop_unused_imports(model);
    return model;
}

static void refer_to_data(TluArena *arena, Onnx__TensorProto *tensor, const char *file,
                          size_t offset) {
    static const char *const KEYS[] = {"location", "offset", "length"};
    const char *values[] = {file, tlu_arena_printf(arena, "%zu", offset),
                            tlu_arena_printf(arena, "%zu", tensor->raw_data.len)};
    tensor->n_external_data = G_N_ELEMENTS(KEYS);
    tensor->external_data = tlu_new(arena, Onnx__StringStringEntryProto *, G_N_ELEMENTS(KEYS));
    for (size_t i = 0; i < G_N_ELEMENTS(KEYS); i++) {
        Onnx__StringStringEntryProto entry = ONNX__STRING_STRING_ENTRY_PROTO__INIT;
        entry.key = (char *)KEYS[i];
        entry.value = (char *)values[i];
        tensor->external_data[i] = tlu_arena_copy(arena, &entry, 1, sizeof entry);
    }
    tensor->has_raw_data = false;
    tensor->has_data_location = true;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
}

// An ONNX file can hold at most 2 GiB. Beyond that, the large tensors go into a file beside it.
static bool write_with_data(const TluExportRequest *request, Onnx__ModelProto *model,
                            GError **error) {
    enum { LARGE_BYTES = 1024 };
    const char *path = tlu_arena_printf(request->arena, "%s.tluforge-data", request->path);
    g_autofree char *name = g_path_get_basename(path);
    g_autoptr(TluDraft) draft =
        !request->model || tlu_onnx_check_output(request->model, path, error)
            ? tlu_draft_new(path, error)
            : NULL;
    for (size_t i = 0, offset = 0; draft && i < model->graph->n_initializer; i++) {
        Onnx__TensorProto *it = model->graph->initializer[i];
        if (it->raw_data.len < LARGE_BYTES)
            continue;
        if (!tlu_draft_write(draft, it->raw_data.data, it->raw_data.len, error))
            return false;
        refer_to_data(request->arena, it, name, offset);
        offset += it->raw_data.len;
    }
    return draft && tlu_batch_take(request->batch, path, g_steal_pointer(&draft), error) &&
           tlu_onnx_add(request->batch, model, request->path, error);
}

static bool write_onnx(TluExportRequest *request, GError **error) {
    GArray *foreign = tlu_arena_array(request->arena, sizeof(TluRemark));
    Onnx__ModelProto *printed = print_net(request->arena, request->net, request->plan,
                                          request->store, request->has_probes, foreign, error);
    tlu_export_warn(request, foreign, "node", "is not standard ONNX, and stays as it was");
    if (printed && onnx__model_proto__get_packed_size(printed) > G_MAXINT32)
        return write_with_data(request, printed, error);
    return printed && tlu_onnx_add(request->batch, printed, request->path, error);
}

const TluFormat TLU_ONNX_FORMAT = {"onnx", write_onnx, TLU_FROM_NET, TLU_OUTPUT_MODEL,
                                   .takes_probes = true};
