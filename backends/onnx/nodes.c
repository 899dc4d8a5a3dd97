#include "backends/onnx/exporter.h"
#include "src/ops/lower.h"

const char *tlu_export_tensor(TluExporter *self, const TluValue *value) {
    if (!value)
        return "";
    const char **name = &self->tensors[value->id];
    if (!*name && value->is_inner)
        *name = value->producer ? tlu_make_name(self->maker, value->name)
                                : tlu_make_tensor(self->maker, value->tensor);
    return *name ? *name : value->name;
}

const char *tlu_export_by(TluExporter *self, const char *op, const char *x, double number) {
    return TLU_MAKE(self->maker, op, x, tlu_make_number(self->maker, TLU_FLOAT64, number));
}

const char *tlu_export_with(TluExporter *self, const char *op, const char *x, const TluField *field,
                            double neutral) {
    return tlu_field_is(field, neutral)
               ? x
               : TLU_MAKE(self->maker, op, x, tlu_make_tensor(self->maker, field));
}

const char *tlu_export_clamp(TluExporter *self, const char *x, double lo, double hi) {
    return tlu_export_by(self, "Min", tlu_export_by(self, "Max", x, lo), hi);
}

const char *tlu_export_expand(TluExporter *self, const char *x, const TluShape *from,
                              const TluShape *to) {
    if (from->rank < 0 || to->rank < 0 || tlu_shape_equal(from, to))
        return x;
    TluShape growth = tlu_shape_align(from, to->rank);
    for (int axis = 0; axis < to->rank; axis++)
        growth.dims[axis] = growth.dims[axis] != to->dims[axis] ? MAX(to->dims[axis], 1) : 1;
    return TLU_MAKE(self->maker, "Expand", x, tlu_make_list(self->maker, growth.dims, to->rank));
}

const char *tlu_export_fill(TluExporter *self, const TluValue *like, const TluField *field) {
    return TLU_MAKE(self->maker, "Expand", tlu_make_tensor(self->maker, field),
                    TLU_MAKE(self->maker, "Shape", tlu_export_tensor(self, like)));
}

// Older opsets have no Round. In this sum, float64 has no bits left for a fraction.
const char *tlu_export_rint(TluExporter *self, const char *x) {
    return tlu_export_by(self, "Sub", tlu_export_by(self, "Add", x, 0x1.8p52), 0x1.8p52);
}

static const char *widened(TluExporter *self, TluValue *value) {
    const char *tensor = tlu_export_tensor(self, value);
    return value->type == TLU_FLOAT64 ? tensor : tlu_make_cast(self->maker, tensor, TLU_FLOAT64);
}

const char *tlu_export_less(TluExporter *self, const char *a, const char *b) {
    return tlu_make_cast(self->maker, TLU_MAKE(self->maker, "Less", a, b), TLU_FLOAT64);
}

const char *tlu_export_floor(TluExporter *self, const char *x) {
    const char *nearest = tlu_export_rint(self, x);
    return TLU_MAKE(self->maker, "Sub", nearest, tlu_export_less(self, x, nearest));
}

const char *tlu_export_ceil(TluExporter *self, const char *x) {
    const char *nearest = tlu_export_rint(self, x);
    return TLU_MAKE(self->maker, "Add", nearest, tlu_export_less(self, nearest, x));
}

static const char *round_by(TluExporter *self, const char *x, TluRoundingMode mode) {
    if (mode <= TLU_FLOORED)
        return (mode == TLU_HALF_EVEN ? tlu_export_rint
                : mode == TLU_CEILING ? tlu_export_ceil
                                      : tlu_export_floor)(self, x);
    const char *is_negative =
        tlu_export_less(self, x, tlu_make_number(self->maker, TLU_FLOAT64, 0));
    const char *sign = tlu_export_by(self, "Add", tlu_export_by(self, "Mul", is_negative, -2), 1);
    if (mode == TLU_SIGN)
        return sign;
    const char *size = TLU_MAKE(self->maker, "Mul", x, sign);
    if (mode >= TLU_HALF_UP)
        size = tlu_export_by(self, "Add", size, mode == TLU_HALF_UP ? 0.5 : -0.5);
    size =
        (mode == TLU_UP || mode == TLU_HALF_DOWN ? tlu_export_ceil : tlu_export_floor)(self, size);
    return TLU_MAKE(self->maker, "Mul", size, sign);
}

static const char *with_constant(TluExporter *self, const char *op, const char *x,
                                 const TluNode *node, uint32_t input) {
    TluArena *arena = self->maker->arena;
    if (!tlu_node_input(node, input))
        return x;
    return TLU_MAKE(
        self->maker, op, x,
        tlu_make_tensor(self->maker,
                        tlu_field_from_tensor(arena, tlu_lower_constant(arena, node, input))));
}

static const char *quantize(TluExporter *self, const TluNode *node) {
    const char *x = widened(self, node->inputs[0]);
    TluType type = node->outputs[0]->type;
    if (node->op == &TLU_TO_INTEGER) {
        x = TLU_MAKE(self->maker, "Max", x, widened(self, node->inputs[1]));
        return round_by(self, TLU_MAKE(self->maker, "Min", x, widened(self, node->inputs[2])),
                        (TluRoundingMode)tlu_node_int(node, "mode", 0));
    }
    x = tlu_make_cast(self->maker, with_constant(self, "Div", x, node, 1), node->inputs[1]->type);
    x = tlu_export_rint(
        self, tlu_export_clamp(self, tlu_make_cast(self->maker, x, TLU_FLOAT64), -0x1p40, 0x1p40));
    return tlu_export_clamp(self, with_constant(self, "Add", x, node, 2), tlu_type_min(type),
                            tlu_type_max(type));
}

static const char *count_reached(TluExporter *self, const TluNode *node) {
    const char *x = widened(self, node->inputs[0]),
               *count = tlu_make_number(self->maker, TLU_FLOAT64, node->input_count - 1);
    for (uint32_t i = 1; i < node->input_count; i++)
        count = TLU_MAKE(self->maker, "Sub", count,
                         tlu_export_less(self, x, widened(self, node->inputs[i])));
    return count;
}

static const char *clip(TluExporter *self, const TluNode *node) {
    const char *x = tlu_export_clamp(self, widened(self, node->inputs[0]),
                                     tlu_node_float(node, "min", -INFINITY),
                                     tlu_node_float(node, "max", INFINITY));
    for (uint32_t k = 1; k <= 2; k++)
        x = tlu_node_input(node, k)
                ? TLU_MAKE(self->maker, k == 1 ? "Max" : "Min", x, widened(self, node->inputs[k]))
                : x;
    return x;
}

// The result in float64 of an elementwise node that is not standard as it stands, or else NULL.
static const char *respelt(TluExporter *self, const TluNode *node) {
    bool is_own = node->op == &TLU_TO_INTEGER || node->op == &TLU_FROM_INTEGER || *node->domain;
    bool is_integer = tlu_type_is_integer(node->outputs[0]->type);
    TluPrimitive primitive = node->op->primitive;
    if (is_own && node->op->role == TLU_ROLE_QUANTIZE)
        return quantize(self, node);
    if (is_own && node->op->role == TLU_ROLE_DEQUANTIZE)
        return with_constant(self, "Mul",
                             with_constant(self, "Sub", widened(self, node->inputs[0]), node, 2),
                             node, 1);
    if (node->op == &TLU_COUNT_REACHED)
        return count_reached(self, node);
    if (primitive >= TLU_FLOOR && primitive <= TLU_RINT && (is_integer || node->origin))
        return tlu_export_rint(self, widened(self, node->inputs[0]));
    if (is_integer && g_str_equal(node->op_type, "Clip"))
        return clip(self, node);
    if (node->origin && primitive >= TLU_ADD &&
        primitive <= TLU_DIV) // its constants may be of any type
        return TLU_MAKE(self->maker, node->op_type, widened(self, node->inputs[0]),
                        widened(self, node->inputs[1]));
    return NULL;
}

static void copy_attributes(TluExporter *self, const TluNode *node, Onnx__NodeProto *copy) {
    const Onnx__NodeProto *message = node->message;
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (uint32_t i = 0; i < node->attribute_count; i++)
        if (!message)
            tlu_make_attribute(self->maker, copy, &node->attributes[i]);
        else if (!tlu_attribute_is_note(node, node->attributes[i].name))
            g_ptr_array_add(kept, message->attribute[i]);
    if (message)
        copy->attribute = tlu_make_field(self->maker->arena, kept, &copy->n_attribute);
}

Onnx__NodeProto *tlu_export_copy(TluExporter *self, const TluNode *node, const char *x) {
    TluMaker *maker = self->maker;
    const Onnx__NodeProto *message = node->message;
    size_t count =
        message ? MIN(message->n_input, node->input_count) : node->input_count; // not its captures
    g_autofree const char **inputs = g_new0(const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        inputs[i] = i == 0 && x                      ? x
                    : message && !*message->input[i] ? ""
                                                     : tlu_export_tensor(self, node->inputs[i]);
    Onnx__NodeProto *copy = tlu_make_node(maker, node->op_type, inputs, count);
    const char *first = copy->output[0];
    copy->domain = *node->domain ? (char *)node->domain : NULL;
    copy->n_output = node->output_count;
    copy->output = tlu_new(maker->arena, char *, node->output_count);
    for (uint32_t i = 0; i < node->output_count; i++)
        copy->output[i] = (char *)(i ? tlu_make_name(maker, first) : first);
    copy_attributes(self, node, copy);
    return copy;
}

// A product of integers that has no exact form, as near as a runtime has a kernel for it.
static const char *float_product(TluExporter *self, const TluNode *node) {
    TluType type = node->op->role <= TLU_ROLE_CONV_TRANSPOSE ? TLU_FLOAT32 : TLU_FLOAT64;
    g_autofree const char **inputs = g_new0(const char *, node->input_count);
    for (uint32_t i = 0; i < node->input_count; i++)
        inputs[i] = tlu_make_cast(self->maker, tlu_export_tensor(self, node->inputs[i]), type);
    Onnx__NodeProto *copy = tlu_export_copy(self, node, NULL);
    for (size_t i = 0; i < copy->n_input; i++)
        copy->input[i] = (char *)inputs[i];
    return copy->output[0];
}

void tlu_export_node(TluExporter *self, const TluNode *node, const char *name) {
    const Onnx__NodeProto *message = node->message;
    TluType type = node->outputs[0]->type;
    bool is_product = tlu_node_is(node, TLU_OP_LINEAR) && node->op->role < TLU_ROLE_SUM;
    const char *result = node->program ? tlu_export_program(self, node, widened)
                         : tlu_node_is(node, TLU_OP_ELEMENTWISE)   ? respelt(self, node)
                         : is_product && tlu_type_is_integer(type) ? float_product(self, node)
                                                                   : NULL;
    if (result) {
        tlu_make_alias(self->maker, tlu_make_cast(self->maker, result, type), name);
        return;
    }
    Onnx__NodeProto *copy = tlu_export_copy(self, node, NULL);
    copy->name = message ? message->name : NULL;
    for (uint32_t i = 0; i < node->output_count; i++)
        copy->output[i] = (char *)(message && !*message->output[i] ? ""
                                   : i ? tlu_export_tensor(self, node->outputs[i])
                                       : name);
}
