#include "io/onnx/model.h"

#include <inttypes.h>

#include "io/ezkl/circuit.h"
#include "io/model_file.h"
#include "io/onnx/functions.h"
#include "io/onnx/premises.h"
#include "io/onnx/spell.h"
#include "io/onnx/tensor.h"
#include "io/onnx/values.h"
#include "src/lower/fixed/lower.h"
#include "src/lower/partition.h"
#include "src/ops/batch.h"
#include "src/ops/infer.h"
#include "src/ops/masks.h"
#include "src/ops/op.h"
#include "src/task/thread_pool.h"
#include "verify/kinds.h"

static const TluTensor *numbers(TluArena *arena, TluType type, int rank, size_t count,
                                const void *data) {
    TluTensor tensor = {type, tlu_shape_filled(rank, (int64_t)count), (int64_t)count,
                        .data = (void *)data};
    return tlu_arena_copy(arena, &tensor, 1, sizeof tensor);
}

static const char *texts(TluArena *arena, const ProtobufCBinaryData *all, size_t count) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_len(g_string_append(text, i ? "," : ""), (char *)all[i].data,
                            (gssize)all[i].len);
    return tlu_arena_take(arena, g_utf8_make_valid(text->str, (gssize)text->len));
}

static bool read_attribute(TluTensorReader *reader, const Onnx__AttributeProto *proto,
                           TluAttribute *attribute, GError **error) {
    TluArena *arena = reader->arena;
    const char *name = tlu_arena_text(arena, proto->name);
    *attribute = (TluAttribute){.name = name, .kind = TLU_ATTRIBUTE_OTHER};
    switch (proto->type) {
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT:
        *attribute = (TluAttribute){name, TLU_ATTRIBUTE_FLOAT,
                                    .tensor = numbers(arena, TLU_FLOAT32, 0, 1, &proto->f)};
        return true;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT:
        *attribute = (TluAttribute){name, TLU_ATTRIBUTE_INT,
                                    .tensor = numbers(arena, TLU_INT64, 0, 1, &proto->i)};
        return true;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOATS:
        attribute->kind = TLU_ATTRIBUTE_FLOATS;
        attribute->tensor = numbers(arena, TLU_FLOAT32, 1, proto->n_floats, proto->floats);
        return true;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS:
        attribute->kind = TLU_ATTRIBUTE_INTS;
        attribute->tensor = numbers(arena, TLU_INT64, 1, proto->n_ints, proto->ints);
        return true;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING:
        attribute->kind = TLU_ATTRIBUTE_STRING;
        attribute->text = texts(arena, &proto->s, 1);
        return true;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRINGS:
        attribute->kind = TLU_ATTRIBUTE_STRINGS;
        attribute->text = texts(arena, proto->strings, proto->n_strings);
        return true;
    case ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR:
        attribute->kind = proto->t ? TLU_ATTRIBUTE_TENSOR : TLU_ATTRIBUTE_OTHER;
        attribute->tensor = proto->t ? tlu_onnx_tensor(reader, proto->t, error) : NULL;
        return !proto->t || attribute->tensor;
    default: return true;
    }
}

// Appends the values of the main graph that the node's subgraphs read.
static void find_captures(const TluGraph *graph, const Onnx__NodeProto *node, GPtrArray *captured) {
    g_autoptr(GPtrArray) uses = g_ptr_array_new();
    tlu_onnx_inner_uses(node, uses);
    for (guint i = 0; i < uses->len; i++) {
        TluValue *value = tlu_graph_find(graph, *(char **)uses->pdata[i]);
        if (value)
            g_ptr_array_add(captured, value);
    }
}

// Exporters write an omitted operand as "", even at the end.
static uint32_t count_given(char *const *names, size_t count) {
    while (count > 0 && !*names[count - 1])
        count--;
    return (uint32_t)count;
}

// The messages outlive the graph, so a text of theirs needs a copy only if it must be repaired.
static const char *text_of(TluArena *arena, const char *text) {
    return text && g_utf8_validate(text, -1, NULL) ? text : tlu_arena_text(arena, text);
}

static bool read_node(TluGraph *graph, TluTensorReader *reader, const Onnx__NodeProto *proto,
                      GError **error) {
    g_autoptr(GPtrArray) captured = g_ptr_array_new();
    find_captures(graph, proto, captured);
    uint32_t inputs = count_given(proto->input, proto->n_input);
    uint32_t outputs = count_given(proto->output, proto->n_output);
    if (outputs == 0)
        return true; // nothing can depend on it
    TluNode *node =
        tlu_graph_add_node(graph, inputs + captured->len, outputs, (uint32_t)proto->n_attribute);
    for (uint32_t i = 0; i < node->input_count; i++)
        node->inputs[i] = i >= inputs        ? captured->pdata[i - inputs]
                          : *proto->input[i] ? tlu_graph_value(graph, proto->input[i])
                                             : NULL;
    for (uint32_t i = outputs; i-- > 0;) {
        if (*proto->output[i]) {
            node->outputs[i] = tlu_graph_value(graph, proto->output[i]);
            node->outputs[i]->producer = node;
            node->name = node->outputs[i]->name;
        }
    }
    // A recurrent op may omit its first output. The stand-in's name is not UTF-8, so it is unique.
    if (!node->outputs[0])
        node->outputs[0] =
            tlu_graph_value(graph, tlu_arena_printf(graph->arena, "\xff%u", node->id));
    if (proto->name && *proto->name)
        node->name = text_of(graph->arena, proto->name);
    node->message = proto;
    node->op_type = text_of(graph->arena, proto->op_type);
    node->domain = tlu_onnx_is_standard(proto->domain) ? "" : text_of(graph->arena, proto->domain);
    for (uint32_t i = 0; reader && i < node->attribute_count; i++)
        if (!read_attribute(reader, proto->attribute[i], &node->attributes[i], error))
            return tlu_node_blame(node, error);
    return true;
}

static TluValue *define(TluGraph *graph, const char *name, GError **error) {
    guint before = graph->values->len;
    TluValue *value = tlu_graph_value(graph, name);
    return graph->values->len > before
               ? value
               : tlu_error_set(error, TLU_BAD_INPUT, "the tensor '%s' is defined twice",
                               value->name);
}

static bool read_initializers(TluGraph *graph, TluTensorReader *reader,
                              const Onnx__GraphProto *proto, GError **error) {
    if (proto->n_sparse_initializer)
        return tlu_bad_input(error, "it has sparse initializers; save it with dense ones");
    for (size_t i = 0; i < proto->n_initializer; i++) {
        const TluTensor *tensor = tlu_onnx_tensor(reader, proto->initializer[i], error);
        TluValue *value = tensor ? define(graph, proto->initializer[i]->name, error) : NULL;
        if (!value)
            return false;
        value->type = tensor->type;
        value->shape = tensor->shape;
        value->is_constant = true;
        value->tensor = tensor->data ? tensor : NULL;
    }
    return true;
}

// Every output is defined before any input is looked up, since nodes may come in any order.
static bool read_nodes(TluGraph *graph, TluTensorReader *reader, const Onnx__GraphProto *proto,
                       GError **error) {
    for (size_t i = 0; i < proto->n_node; i++)
        for (size_t k = 0; k < proto->node[i]->n_output; k++)
            if (*proto->node[i]->output[k] && !define(graph, proto->node[i]->output[k], error))
                return false;
    for (size_t i = 0; i < proto->n_node; i++)
        if (!read_node(graph, reader, proto->node[i], error))
            return false;
    for (size_t i = 0; i < proto->n_output; i++)
        g_ptr_array_add(graph->outputs, tlu_graph_value(graph, proto->output[i]->name));
    return true;
}

static void mark_used(const TluGraph *body) {
    for (guint i = 0; i < body->outputs->len; i++)
        ((TluValue *)body->outputs->pdata[i])->is_used = true;
    for (guint i = 0; i < body->nodes->len; i++) {
        const TluNode *node = body->nodes->pdata[i];
        for (uint32_t k = 0; k < node->input_count; k++)
            if (node->inputs[k])
                node->inputs[k]->is_used = true;
    }
}

static bool read_body(TluTensorReader *reader, const Onnx__GraphProto *proto,
                      TluAttribute *attribute, GError **error) {
    TluGraph *body = tlu_arena_own(reader->arena, tlu_graph_new(), tlu_graph_free);
    tlu_onnx_name_all((Onnx__GraphProto *)proto);
    if (!read_initializers(body, reader, proto, error))
        return false;
    for (size_t i = 0; i < proto->n_input; i++)
        g_ptr_array_add(body->inputs, tlu_graph_value(body, proto->input[i]->name));
    attribute->body = body;
    if (!read_nodes(body, reader, proto, error))
        return false;
    mark_used(body);
    return true;
}

// Only fixed point unrolls a Scan.
static bool read_bodies(const TluGraph *graph, TluTensorReader *reader, GError **error) {
    for (guint i = 0; i < graph->nodes->len; i++) {
        const TluNode *node = graph->nodes->pdata[i];
        const Onnx__NodeProto *proto = node->message;
        for (size_t k = 0; g_str_equal(node->op_type, "Scan") && k < proto->n_attribute; k++)
            if (proto->attribute[k]->g &&
                !read_body(reader, proto->attribute[k]->g, &node->attributes[k], error))
                return tlu_node_blame(node, error);
    }
    return true;
}

static bool allows_rewrites(const TluSettings *settings) {
    return !settings->guesses_dimensions && !tlu_has_ezkl_file(settings);
}

static TluPendingHash *begin_hash(TluArena *arena, const TluOnnx *onnx, const GArray *external) {
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (guint i = 0; i < external->len; i++)
        g_ptr_array_add(parts, g_bytes_ref(g_array_index(external, TluMapping, i).bytes));
    return tlu_hash_begin(arena, onnx->hasher, parts);
}

static bool read_graph(TluGraph *graph, const TluOnnx *onnx, const TluSettings *settings,
                       GError **error) {
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) extents = g_hash_table_new(g_str_hash, g_str_equal);
    GArray *used = tlu_arena_array(graph->arena, sizeof(TluMapping));
    TluTensorReader reader = {graph->arena, onnx->folder, files, used};
    const Onnx__GraphProto *proto = onnx->model->graph;
    if (allows_rewrites(settings) && !tlu_onnx_inline_functions(onnx->arena, onnx->model, error))
        return false;
    graph->opset = tlu_onnx_opset(onnx->model);
    if (!read_initializers(graph, &reader, proto, error) ||
        !tlu_onnx_inputs(graph, onnx->model, settings, extents, error) ||
        !read_nodes(graph, &reader, proto, error) ||
        (settings->fixed.is_on && !read_bodies(graph, &reader, error)))
        return false;
    tlu_onnx_declare(graph, proto->value_info, proto->n_value_info, extents);
    tlu_onnx_declare(graph, proto->output, proto->n_output, extents);
    graph->sha256 = begin_hash(graph->arena, onnx, used);
    graph->mapped = g_array_append_vals(used, &onnx->file, onnx->file.bytes != NULL);
    return true;
}

TluGraph *tlu_onnx_skeleton(const Onnx__GraphProto *proto, GError **error) {
    g_autoptr(TluGraph) graph = tlu_graph_new();
    for (size_t i = 0; i < proto->n_initializer; i++)
        tlu_graph_value(graph, proto->initializer[i]->name)->is_constant = true;
    for (size_t i = 0; i < proto->n_sparse_initializer; i++) {
        const Onnx__TensorProto *values = proto->sparse_initializer[i]->values;
        tlu_graph_value(graph, values && values->name ? values->name : "")->is_constant = true;
    }
    for (size_t i = 0; i < proto->n_input; i++)
        g_ptr_array_add(graph->inputs, tlu_graph_value(graph, proto->input[i]->name));
    return read_nodes(graph, NULL, proto, error) ? g_steal_pointer(&graph) : NULL;
}

// The newest version of a domain whose ops are known here, or 0 if none of its ops is.
static int64_t newest_opset(const char *domain) {
    if (tlu_onnx_is_standard(domain))
        return 29;
    return tlu_op_find(domain, "Quant") ? 2 : g_str_equal(domain, "com.microsoft");
}

// A later version may give an op another meaning under the same name and attributes.
static bool check_opsets(const TluGraph *graph, const Onnx__ModelProto *model, GError **error) {
    g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < graph->nodes->len; i++)
        g_hash_table_add(used, (char *)((TluNode *)graph->nodes->pdata[i])->domain);
    for (size_t i = 0; i < model->n_opset_import; i++) {
        const Onnx__OperatorSetIdProto *opset = model->opset_import[i];
        const char *domain = tlu_onnx_is_standard(opset->domain) ? "" : opset->domain;
        int64_t newest = newest_opset(domain);
        if (newest && opset->version > newest && g_hash_table_contains(used, domain))
            return tlu_bad_input(error,
                                 "it has opset %" PRId64 " of %s, and the newest that tluforge "
                                 "knows is %" PRId64 "; export it at that opset or an older one",
                                 opset->version, *domain ? domain : "ONNX", newest);
    }
    return true;
}

// If shapes do not fit, the likely cause is a dimension with no size, so the error names one.
static bool infer(TluGraph *graph, GError **error) {
    if (tlu_infer(graph, error))
        return true;
    const TluSymbol *suspect = NULL;
    for (guint k = 0; k < graph->symbols->len; k++) {
        const TluSymbol *symbol = tlu_graph_symbol(graph, k);
        if (!symbol->is_given && (!suspect || (symbol->axis > 0 && suspect->axis == 0)))
            suspect = symbol;
    }
    if (suspect)
        g_prefix_error(error, "the dimension '%s' has no size; set it with --dim '%s=N'. At 1, ",
                       suspect->name, suspect->name);
    return false;
}

static bool analyse(TluGraph *graph, const TluSettings *settings, GError **error) {
    bool is_tflite = tlu_graph_is_tflite(graph);
    if (is_tflite && settings->fixed.is_on)
        return tlu_bad_input(
            error,
            "it is a TFLite model, which is quantized already; --scale and ezkl's options are for a float ONNX model");
    graph->allows_rewrites = allows_rewrites(settings);
    graph->takes_subnets =
        graph->allows_rewrites && settings->index.is_exact && !tlu_is_ezkl(settings);
    graph->believes_declarations = settings->guesses_dimensions || is_tflite;
    if (settings->fixed.is_on)
        tlu_prepare_for_fixed(graph, settings);
    if (!infer(graph, error))
        return false;
    tlu_batch_find(graph);
    tlu_find_masks(graph);
    return (settings->guesses_dimensions || tlu_onnx_check_bound(graph, error)) &&
           (!settings->fixed.is_on || tlu_lower_to_fixed(graph, settings, error));
}

TluGraph *tlu_onnx_graph(const TluOnnx *onnx, const TluSettings *settings, GError **error) {
    g_autoptr(TluGraph) graph = tlu_graph_new();
    if (read_graph(graph, onnx, settings, error) && check_opsets(graph, onnx->model, error) &&
        analyse(graph, settings, error))
        return g_steal_pointer(&graph);
    g_prefix_error(error, "%s: ", onnx->path);
    return NULL;
}

TluPlan *tlu_onnx_plan_opened(TluOnnx *onnx, const TluSettings *settings, const TluPlan *earlier,
                              TluWorkers *workers, GError **error) {
    g_autoptr(TluThreadPool) own = workers ? NULL : tlu_thread_pool_new(TLU_TASK_KINDS, error);
    g_autoptr(TluGraph) graph = workers || own ? tlu_onnx_graph(onnx, settings, error) : NULL;
    if (!graph)
        return NULL;
    g_autoptr(TluPlan) plan =
        tlu_partition(graph, settings, (TluAutoBits){earlier, own ? own : workers}, error);
    if (!plan || !tlu_onnx_spell(onnx, graph, plan->net, error)) {
        g_prefix_error(error, "%s: ", onnx->path);
        return NULL;
    }
    tlu_onnx_list_premises(onnx->model, graph, plan);
    if (tlu_is_ezkl(settings))
        tlu_ezkl_check_file(plan);
    tlu_onnx_share(onnx, plan->net->arena); // the net's weights lie in these two
    tlu_arena_own(plan->net->arena, g_steal_pointer(&graph), tlu_graph_free);
    return g_steal_pointer(&plan);
}

TluPlan *tlu_onnx_plan(const char *path, const TluSettings *settings, const TluPlan *earlier,
                       TluWorkers *workers, GError **error) {
    g_autoptr(TluOnnx) onnx = tlu_model_open(path, error);
    return onnx ? tlu_onnx_plan_opened(onnx, settings, earlier, workers, error) : NULL;
}

bool tlu_onnx_hash(const char *path, const TluSettings *settings, TluHash *hash, GError **error) {
    g_autoptr(TluOnnx) onnx = tlu_model_open(path, error);
    g_autoptr(TluGraph) graph = tlu_graph_new();
    if (!onnx || !read_graph(graph, onnx, settings, error))
        return false;
    *hash = tlu_hash_await(graph->sha256);
    return true;
}
