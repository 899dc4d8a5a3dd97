#include "src/ops/tflite/tensors.h"

#include <math.h>

static double element(const TluNode *node, const char *attribute, uint32_t number) {
    const TluTensor *list = tlu_node_tensor(node, attribute);
    return list && number < list->count ? tlu_tensor_get(list, number) : 0;
}

float tlu_lite_scale(const TluNode *node, uint32_t input) {
    return (float)element(node, "input_scales", input);
}

void tlu_lite_require(TluSplice *splice, bool holds, const char *need) {
    if (!holds)
        tlu_splice_refuse(splice, "LiteRT's kernel for %s needs %s", splice->origin->op_type, need);
}

TluValue *tlu_lite_shaped(TluSplice *splice, uint32_t input) {
    TluValue *value = tlu_node_input(splice->origin, input);
    if (!value)
        tlu_splice_fail(splice, TLU_BAD_INPUT, "input %u is missing", input);
    else if (tlu_shape_count(&value->shape) <= 0)
        tlu_splice_refuse(splice, "its input '%s' is empty, or of unknown shape", value->name);
    return splice->error ? tlu_splice_number(splice, TLU_INT8, 0) : value;
}

static TluLiteTensor checked(TluSplice *splice, TluValue *value, const char *name,
                             TluLiteTensor tensor) {
    if (tlu_type_is_float(tensor.type))
        tlu_splice_refuse(
            splice,
            "it computes on floats: '%s' is not quantized; convert the model with full integer quantization",
            name);
    else if (!tlu_type_is_integer(tensor.type) || tlu_type_bits(tensor.type) > 32 ||
             tensor.scale == 0)
        tlu_splice_refuse(splice, "'%s' is not a quantized tensor with one scale", name);
    else if (!(tensor.scale > 0 && isfinite(tensor.scale)) || !(fabs(tensor.zero) <= INT32_MAX))
        tlu_splice_fail(
            splice, TLU_BAD_INPUT,
            "'%s' has the scale %g and the zero point %g, which quantize nothing; calibrate the model again",
            name, tensor.scale, tensor.zero);
    // LiteRT's kernels count on this, and keep x - zero in as few bits as they can.
    else if (!tlu_type_spans(tensor.type, tensor.zero))
        tlu_splice_refuse(splice, "the zero point of '%s' lies outside its type", name);
    tensor.value = value;
    return splice->error ? (TluLiteTensor){value, TLU_INT8, 1, 0} : tensor;
}

TluLiteTensor tlu_lite_input(TluSplice *splice, uint32_t input) {
    const TluNode *node = splice->origin;
    TluValue *value = tlu_lite_shaped(splice, input);
    return checked(splice, value, value->name,
                   (TluLiteTensor){NULL, value->type, tlu_lite_scale(node, input),
                                   element(node, "input_zeros", input)});
}

TluLiteTensor tlu_lite_output(TluSplice *splice) {
    const TluNode *node = splice->origin;
    return checked(splice, NULL, node->outputs[0]->name,
                   (TluLiteTensor){NULL, node->outputs[0]->type,
                                   (float)element(node, "output_scales", 0),
                                   element(node, "output_zeros", 0)});
}

TluLiteTensor tlu_lite_intermediate(TluSplice *splice, uint32_t number) {
    const TluNode *node = splice->origin;
    return checked(splice, NULL, "its intermediate tensor",
                   (TluLiteTensor){NULL, TLU_INT8, (float)element(node, "inner_scales", number),
                                   element(node, "inner_zeros", number)});
}

TluLiteTensor tlu_lite_output_like(TluSplice *splice, TluLiteTensor input) {
    TluLiteTensor output = tlu_lite_output(splice);
    TluType type = input.type;
    tlu_lite_require(
        splice, output.type == type && (type == TLU_INT8 || type == TLU_UINT8 || type == TLU_INT16),
        "an input and an output of one type: int8, uint8 or int16");
    tlu_lite_require(splice, type != TLU_INT16 || (input.zero == 0 && output.zero == 0),
                     "zero points of 0 in int16");
    return output;
}

// The numbers may follow from the size of a batch. The expansion then holds for that size alone,
// which the search for batch axes learns from a node that computes with them.
TluList tlu_lite_list(TluSplice *splice, TluValue *constant) {
    TluList list = {0};
    const TluNode holder = {.input_count = 1, .inputs = &constant};
    if (!constant || !tlu_type_is_integer(constant->type))
        tlu_splice_refuse(splice, "it lacks a list of integers among its inputs");
    else if (!splice->error &&
             tlu_operand_list(splice->graph, &holder, NULL, 0, &list, &splice->error) &&
             constant->producer)
        tlu_splice_op(splice, "Neg", constant);
    return splice->error ? (TluList){0} : list;
}

int tlu_lite_axis(TluSplice *splice, TluValue *constant, int rank) {
    TluList list = tlu_lite_list(splice, constant);
    int axis = 0;
    tlu_lite_require(splice, list.count == 1, "a single axis");
    return !splice->error && tlu_axis(list.at[0], rank, &axis, &splice->error) ? axis : 0;
}

bool tlu_lite_is_power_of_two(float scale, int *exponent) {
    double power = log2((double)scale);
    *exponent = (int)round(power);
    return fabs(power - *exponent) < 1e-3;
}

TluRange tlu_lite_range(TluLiteTensor tensor, float lo, float hi) {
    return (TluRange){
        (int64_t)fmax(tensor.zero + roundf(lo / tensor.scale), tlu_type_min(tensor.type)),
        (int64_t)fmin(tensor.zero + roundf(hi / tensor.scale), tlu_type_max(tensor.type))};
}

TluRange tlu_lite_activation(TluSplice *splice, TluLiteTensor output) {
    static const float LIMITS[][2] = {{-INFINITY, INFINITY}, {0, INFINITY}, {-1, 1}, {0, 6}};
    uint64_t activation = (uint64_t)tlu_node_int(splice->origin, "activation", TLU_LITE_NONE);
    tlu_lite_require(splice, activation < G_N_ELEMENTS(LIMITS),
                     "a Relu, or nothing, as its fused activation");
    const float *limits = LIMITS[splice->error ? TLU_LITE_NONE : activation];
    return tlu_lite_range(output, limits[0], limits[1]);
}

TluValue *tlu_lite_centred(TluSplice *splice, TluLiteTensor x) {
    if (x.zero == 0)
        return x.value;
    TluStaging it = tlu_stage_start(splice, "centred");
    return tlu_stage_compute(
        &it, tlu_emit_with(it.builder, TLU_SUB, tlu_stage_take(&it, x.value), x.zero), TLU_INT64);
}

TluValue *tlu_lite_term(TluSplice *splice, TluValue *x, double zero) {
    return tlu_splice_scaled(splice, x, tlu_splice_number(splice, TLU_FLOAT64, 1),
                             tlu_splice_number(splice, TLU_INT64, zero), TLU_FLOAT64);
}

TluValue *tlu_lite_clamp(TluSplice *splice, TluValue *x, TluRange range) {
    if (tlu_range_covers(range, tlu_lite_type_range(x->type)))
        return x;
    TluStaging it = tlu_stage_start(splice, "clamped");
    return tlu_stage_site(&it, tlu_emit_into(it.builder, tlu_stage_take(&it, x), range), x->type);
}
