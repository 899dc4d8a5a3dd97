#include "io/tflite/import.h"

#include "io/tflite/resources.h"
#include "src/ops/op.h"

enum { SCHEMA_VERSION = 3, OPSET = 17, MAX_OPERATORS = 1 << 20 };

static TluFlatList bytes_of(GBytes *file) {
    return (TluFlatList){g_bytes_get_data(file, NULL), g_bytes_get_size(file)};
}

// An ONNX file has TFLite's mark in the same place if that is the name of its producer.
bool tlu_is_tflite(GBytes *file) {
    return tlu_flat_is_tflite(bytes_of(file)) &&
           memcmp((const char *)bytes_of(file).data + 2, "\x12\x04", 2) != 0;
}

static bool add_options(TluImporter *self, const TluFlatOperator *op, Onnx__NodeProto *node,
                        GError **error) {
    for (const TluFlatOption *it = op->options; it < op->options + op->option_count; it++) {
        if (!tlu_import_spend(self, it->list.count, error))
            return false;
        g_autofree int64_t *list = g_new0(int64_t, it->list.count + 1);
        for (size_t i = 0; it->kind == TLU_ATTRIBUTE_INTS && i < it->list.count; i++)
            list[i] = ((const int32_t *)it->list.data)[i];
        if (it->kind == TLU_ATTRIBUTE_INTS)
            tlu_make_ints(self->maker, node, it->name, list, (int)it->list.count);
        else if (it->kind == TLU_ATTRIBUTE_FLOAT)
            tlu_make_attribute(
                self->maker, node,
                &(TluAttribute){it->name, TLU_ATTRIBUTE_FLOAT,
                                .tensor = tlu_field_scalar(self->arena, it->number)});
        else
            tlu_make_int(self->maker, node, it->name, (int64_t)it->number);
    }
    return true;
}

static const char *op_type_of(const TluImporter *self, const TluFlatOperator *op) {
    if (op->name)
        return op->name;
    g_autofree char *custom = g_strndup(op->custom.data, MIN(op->custom.count, 100));
    return custom ? tlu_arena_printf(self->arena, "CUSTOM:%s", custom)
                  : tlu_arena_printf(self->arena, "BUILTIN:%d", op->code);
}

// An op writes to the variables among its inputs. Their new values become its last outputs.
static bool connect(TluImporter *self, const TluFlatOperator *op, GPtrArray *inputs,
                    GPtrArray *outputs, GError **error) {
    bool writes = !op->name || !tlu_op_find(TLU_TFLITE_DOMAIN, op->name) ||
                  TLU_IS_ONE_OF(op->name, "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM");
    g_autoptr(GPtrArray) written = g_ptr_array_new();
    TluImportedTensor *it;
    for (size_t i = 0; i < op->inputs.count; i++) {
        if (!tlu_import_find(self, op->inputs, i, &it, error) ||
            (it && !tlu_import_operand(self, it, error)))
            return false;
        g_ptr_array_add(inputs, it ? (char *)it->current : "");
        if (it && it->flat.is_variable && writes) {
            it->current = tlu_import_next_name(self, it->name);
            g_ptr_array_add(self->inner, tlu_import_info(self, it, it->current));
            g_ptr_array_add(written, (char *)it->current);
        }
    }
    for (size_t i = 0; i < op->outputs.count; i++) {
        if (!(it = tlu_import_need(self, op->outputs, i, error)))
            return false;
        it->is_declared = true;
        g_ptr_array_add(self->inner, tlu_import_info(self, it, it->name));
        g_ptr_array_add(outputs, (char *)it->name);
    }
    g_ptr_array_extend(outputs, written, NULL, NULL);
    return op->outputs.count ||
           tlu_bad_input(error, "its op %s has no output, so tluforge cannot tell what it does",
                         op_type_of(self, op));
}

static bool add_node(TluImporter *self, const TluFlatOperator *op, GError **error) {
    g_autoptr(GPtrArray) inputs = g_ptr_array_new(), outputs = g_ptr_array_new();
    if (!tlu_import_spend(self, op->inputs.count + op->outputs.count + op->intermediates.count,
                          error) ||
        !connect(self, op, inputs, outputs, error))
        return false;
    Onnx__NodeProto *node =
        tlu_make_node(self->maker, op_type_of(self, op), (const char **)inputs->pdata, inputs->len);
    node->domain = TLU_TFLITE_DOMAIN;
    node->output = tlu_make_field(self->arena, outputs, &node->n_output);
    return add_options(self, op, node, error) && tlu_import_quantization(self, op, node, error);
}

// A model with state is read at the shapes in its file, since LiteRT cannot resize state.
static bool add_inputs(TluImporter *self, TluFlatGraph graph, GError **error) {
    TluFlatOperator op;
    for (size_t i = 0; i < graph.operators; i++) {
        if (!tlu_flat_operator(self->file, 0, i, &op))
            return tlu_bad_input(error, TLU_DAMAGED_TFLITE ": op %zu is malformed", i);
        self->is_static |= tlu_is_resource_op(&op);
    }
    for (size_t i = 0; i < graph.inputs.count; i++) {
        TluImportedTensor *it = tlu_import_need(self, graph.inputs, i, error);
        if (!it)
            return false;
        it->is_declared = true;
        g_ptr_array_add(self->inputs, tlu_import_info(self, it, it->name));
    }
    if (self->inputs->len)
        self->batch = tlu_arena_printf(self->arena, "%s[0]",
                                       ((Onnx__ValueInfoProto *)self->inputs->pdata[0])->name);
    return true;
}

static bool add_outputs(TluImporter *self, TluFlatGraph graph, GError **error) {
    for (size_t i = 0; i < graph.outputs.count; i++) {
        TluImportedTensor *it = tlu_import_need(self, graph.outputs, i, error);
        if (!it || !tlu_import_operand(self, it, error))
            return false;
        g_ptr_array_add(self->outputs, tlu_import_info(self, it, it->current));
    }
    for (const TluImportedTensor *it = self->tensors; it < self->tensors + self->tensor_count; it++)
        if (it->current != it->name)
            g_ptr_array_add(self->outputs, tlu_import_info(self, it, it->current));
    tlu_import_resource_outputs(self);
    return graph.outputs.count || tlu_bad_input(error, TLU_DAMAGED_TFLITE ": it has no output");
}

static bool check_is_quantized(const TluImporter *self, GError **error) {
    bool has_floats = false, has_integer_weights = false;
    for (const TluImportedTensor *it = self->tensors; it < self->tensors + self->tensor_count;
         it++) {
        bool is_quantized = tlu_type_is_integer(it->type) && it->flat.scales.count;
        if (it->is_declared && is_quantized && !it->flat.bytes.count)
            return true;
        has_floats |= it->is_declared && tlu_type_is_float(it->type);
        has_integer_weights |= it->is_declared && is_quantized;
    }
    return !has_floats ||
           tlu_bad_input(
               error,
               "it is a %s, so it has no integer arithmetic to verify; convert it again with full integer quantization, by giving the converter a representative_dataset and the op set TFLITE_BUILTINS_INT8",
               has_integer_weights
                   ? "dynamic-range TFLite model, whose weights are integers but whose activations are floats that are scaled at run time"
                   : "float TFLite model");
}

static bool translate(TluImporter *self, GError **error) {
    TluFlatGraph graph = tlu_flat_graph(self->file, 0);
    if (graph.operators > MAX_OPERATORS || graph.tensors > 4 * (size_t)MAX_OPERATORS)
        return tlu_bad_input(
            error, "it is above the limit of 2^20 ops, or of 2^22 tensors; convert it in parts");
    if (!tlu_import_tensors(self, 0, error) || !add_inputs(self, graph, error))
        return false;
    for (size_t i = 0; i < graph.operators; i++) {
        TluFlatOperator op;
        tlu_flat_operator(self->file, 0, i, &op);
        if (!(tlu_is_resource_op(&op) ? tlu_import_resource_op : add_node)(self, &op, error))
            return false;
    }
    return add_outputs(self, graph, error) && check_is_quantized(self, error);
}

static bool open_file(GBytes *bytes, TluFlatFile *file, GError **error) {
    if (!tlu_flat_open(bytes_of(bytes), file) || !file->subgraphs)
        return tlu_bad_input(error, TLU_DAMAGED_TFLITE);
    if (file->version != SCHEMA_VERSION)
        return tlu_bad_input(error,
                             "it has version %u of TFLite's format, and tluforge reads version %d",
                             file->version, SCHEMA_VERSION);
    return file->signatures <= 1 ||
           tlu_bad_input(
               error,
               "it has %zu signatures, and a verdict could cover only one; convert each to a file of its own",
               file->signatures);
}

Onnx__ModelProto *tlu_tflite_import(TluArena *arena, GBytes *file, GError **error) {
    TluFlatFile flat;
    TluImporter self = {arena,
                        &flat,
                        tlu_maker_new(arena, &(Onnx__GraphProto)ONNX__GRAPH_PROTO__INIT),
                        .inputs = tlu_arena_pointers(arena),
                        tlu_arena_pointers(arena),
                        tlu_arena_pointers(arena),
                        tlu_arena_pointers(arena),
                        tlu_arena_names(arena),
                        .budget = 2 * (uint64_t)g_bytes_get_size(file) + (1 << 16)};
    if (!open_file(file, &flat, error) || !translate(&self, error))
        return NULL;
    Onnx__ModelProto *model =
        tlu_make_model(self.maker, "main", self.inputs, self.outputs, OPSET, TLU_TFLITE_DOMAIN);
    model->graph->value_info = tlu_make_field(arena, self.inner, &model->graph->n_value_info);
    model->metadata_props = tlu_make_field(arena, self.metadata, &model->n_metadata_props);
    return model;
}
