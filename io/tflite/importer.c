#include "io/tflite/importer.h"

#include "io/onnx/values.h"

#include <inttypes.h>

bool tlu_import_spend(TluImporter *self, size_t elements, GError **error) {
    if (elements > self->budget)
        return tlu_bad_input(error,
                             TLU_DAMAGED_TFLITE ": it describes far more than its size can hold");
    self->budget -= elements;
    return true;
}

static TluType type_of(int number) {
    enum { STRING = 8, COMPLEX64 = 14, COMPLEX128 };
    static const int TYPES[] = {
        TLU_FLOAT32, TLU_FLOAT16, TLU_INT32,  TLU_UINT8,   TLU_INT64,    STRING,     TLU_BOOL,
        TLU_INT16,   COMPLEX64,   TLU_INT8,   TLU_FLOAT64, COMPLEX128,   TLU_UINT64, 0,
        0,           TLU_UINT32,  TLU_UINT16, TLU_INT4,    TLU_BFLOAT16, TLU_INT2,   TLU_UINT4};
    return (size_t)number < G_N_ELEMENTS(TYPES) ? (TluType)TYPES[number] : TLU_TYPE_UNKNOWN;
}

static int32_t int_at(TluFlatList list, size_t place) {
    return ((const int32_t *)list.data)[place];
}

static int64_t zero_at(const TluFlatTensor *tensor, size_t place) {
    int64_t zero = 0;
    if (place < tensor->zeros.count)
        memcpy(&zero, (const char *)tensor->zeros.data + place * sizeof zero, sizeof zero);
    return zero;
}

// Names may be missing or repeated, since TFLite knows tensors by their numbers.
static const char *name_of(TluImporter *self, TluFlatList given, size_t number) {
    g_autofree char *text = g_strndup(given.data, given.count);
    const char *name = text && *text ? tlu_arena_text(self->arena, text) : NULL;
    return tlu_make_name(self->maker, name && !g_hash_table_contains(self->maker->names, name)
                                          ? name
                                          : tlu_arena_printf(self->arena, "tensor%zu", number));
}

bool tlu_import_tensors(TluImporter *self, size_t graph, GError **error) {
    self->tensor_count = tlu_flat_graph(self->file, graph).tensors;
    self->tensors = tlu_arena_try_alloc(self->arena, self->tensor_count, sizeof *self->tensors);
    if (!tlu_arena_check(self->arena, error))
        return false;
    for (size_t i = 0; i < self->tensor_count; i++) {
        TluImportedTensor *it = &self->tensors[i];
        *it = (TluImportedTensor){0};
        if (!tlu_flat_tensor(self->file, graph, i, &it->flat))
            return tlu_bad_input(error, TLU_DAMAGED_TFLITE ": tensor %zu has no buffer", i);
        if (!tlu_import_spend(self, 1 + it->flat.name.count, error))
            return false;
        it->type = type_of(it->flat.type);
        it->name = it->current = name_of(self, it->flat.name, i);
        if (it->flat.shape.count > TLU_MAX_RANK)
            return tlu_bad_input(error, "the tensor '%s' has %zu axes; the limit is %d", it->name,
                                 it->flat.shape.count, TLU_MAX_RANK);
        while ((size_t)it->shape.rank < it->flat.shape.count) {
            it->shape.dims[it->shape.rank] = int_at(it->flat.shape, (size_t)it->shape.rank);
            it->shape.rank++;
        }
        self->is_static |= it->flat.is_variable;
    }
    return true;
}

bool tlu_import_find(const TluImporter *self, TluFlatList numbers, size_t place,
                     TluImportedTensor **tensor, GError **error) {
    int32_t number = place < numbers.count ? int_at(numbers, place) : -1;
    *tensor = (size_t)number < self->tensor_count ? &self->tensors[number] : NULL;
    if (!*tensor)
        return number == -1 ||
               tlu_bad_input(error, TLU_DAMAGED_TFLITE ": it has no tensor %d", number);
    return !(*tensor)->flat.oddity ||
           tlu_bad_input(
               error,
               "the tensor '%s' %s, which tluforge cannot read; convert the model without that",
               (*tensor)->name, (*tensor)->flat.oddity);
}

TluImportedTensor *tlu_import_need(const TluImporter *self, TluFlatList numbers, size_t place,
                                   GError **error) {
    TluImportedTensor *tensor;
    if (!tlu_import_find(self, numbers, place, &tensor, error))
        return NULL;
    return tensor ? tensor
                  : tlu_error_set(error, TLU_BAD_INPUT, TLU_DAMAGED_TFLITE ": a tensor is missing");
}

Onnx__ValueInfoProto *tlu_import_info(const TluImporter *self, const TluImportedTensor *tensor,
                                      const char *name) {
    Onnx__ValueInfoProto *info = tlu_make_info(self->arena, name, tensor->type, tensor->shape.rank);
    bool may_change = !self->is_static && tensor->flat.signature.count == tensor->flat.shape.count;
    int rank;
    Onnx__TensorShapeProto__Dimension **dims = tlu_info_dims(info, &rank);
    for (int axis = 0; axis < rank; axis++)
        if (!may_change || int_at(tensor->flat.signature, (size_t)axis) >= 0) {
            dims[axis]->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            dims[axis]->dim_value = tensor->shape.dims[axis];
        } else if (axis == 0 && self->batch) {
            dims[axis]->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
            dims[axis]->dim_param = (char *)self->batch;
        }
    return info;
}

void tlu_import_state(TluImporter *self, const TluImportedTensor *like, const char *name,
                      int64_t initial) {
    Onnx__StringStringEntryProto entry = ONNX__STRING_STRING_ENTRY_PROTO__INIT;
    entry.key = (char *)tlu_arena_printf(self->arena, TLU_STATE_KEY "%s", name);
    entry.value = (char *)tlu_arena_printf(self->arena, "%" PRId64, initial);
    g_ptr_array_add(self->inputs, tlu_import_info(self, like, name));
    if (tlu_type_is_integer(like->type))
        g_ptr_array_add(self->metadata, tlu_arena_copy(self->arena, &entry, 1, sizeof entry));
}

// LiteRT fills a variable of int8 with its zero point, and any other with 0.
bool tlu_import_operand(TluImporter *self, TluImportedTensor *tensor, GError **error) {
    TluFlatList bytes = tensor->flat.bytes;
    if (tensor->is_declared || tensor->resource)
        return true;
    tensor->is_declared = true;
    if (tensor->flat.is_variable)
        tlu_import_state(self, tensor, tensor->name,
                         tensor->type == TLU_INT8 ? zero_at(&tensor->flat, 0) : 0);
    else if (bytes.count || tlu_shape_count(&tensor->shape) == 0)
        tlu_make_initializer(self->maker, tensor->name, tensor->type, &tensor->shape,
                             (ProtobufCBinaryData){bytes.count, (uint8_t *)bytes.data});
    else
        return tlu_bad_input(
            error, TLU_DAMAGED_TFLITE ": the tensor '%s' is read before anything writes it",
            tensor->name);
    return true;
}

static void add_floats(TluImporter *self, Onnx__NodeProto *node, const char *name,
                       TluFlatList list) {
    TluTensor tensor = {
        TLU_FLOAT32, {1, {(int64_t)list.count}}, (int64_t)list.count, .data = (void *)list.data};
    tlu_make_attribute(self->maker, node,
                       &(TluAttribute){name, TLU_ATTRIBUTE_FLOATS, .tensor = &tensor});
}

// A tensor that has no scale, or several, gets the scale 0.
static bool add_scales(TluImporter *self, Onnx__NodeProto *node, TluFlatList numbers,
                       const char *const *names, GError **error) {
    g_autofree float *scales = g_new0(float, numbers.count + 1);
    g_autofree int64_t *zeros = g_new0(int64_t, numbers.count + 1);
    for (size_t i = 0; i < numbers.count; i++) {
        TluImportedTensor *it;
        if (!tlu_import_find(self, numbers, i, &it, error))
            return false;
        scales[i] = it && it->flat.scales.count == 1 ? *(const float *)it->flat.scales.data : 0;
        zeros[i] = it ? zero_at(&it->flat, 0) : 0;
    }
    if (numbers.count) {
        add_floats(self, node, names[0], (TluFlatList){scales, numbers.count});
        tlu_make_ints(self->maker, node, names[1], zeros, (int)numbers.count);
    }
    return true;
}

// Only weights have a scale for each channel, and every op has those as its second input.
bool tlu_import_quantization(TluImporter *self, const TluFlatOperator *op, Onnx__NodeProto *node,
                             GError **error) {
    TluImportedTensor *weights;
    if (!add_scales(self, node, op->inputs, (const char *[]){"input_scales", "input_zeros"},
                    error) ||
        !add_scales(self, node, op->outputs, (const char *[]){"output_scales", "output_zeros"},
                    error) ||
        !add_scales(self, node, op->intermediates, (const char *[]){"inner_scales", "inner_zeros"},
                    error) ||
        !tlu_import_find(self, op->inputs, 1, &weights, error))
        return false;
    if (!weights || weights->flat.scales.count < 2)
        return true;
    if (!tlu_import_spend(self, (weights->flat.scales.count + weights->flat.zeros.count) / 8,
                          error))
        return false;
    bool has_zeros = false;
    for (size_t i = 0; i < weights->flat.zeros.count; i++)
        has_zeros |= zero_at(&weights->flat, i) != 0;
    add_floats(self, node, "channel_scales", weights->flat.scales);
    tlu_make_int(self->maker, node, "channel_axis", weights->flat.axis);
    tlu_make_int(self->maker, node, "channel_zeros", has_zeros);
    return true;
}
