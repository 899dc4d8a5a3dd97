// The operands of a TFLite op. The reader gives their scales and zero points to the node as
// attributes, since TFLite keeps those on its tensors and a graph has no place for them there.
#pragma once

#include "src/ops/operand.h"
#include "src/ops/stage.h"

// A tensor that has one scale and one zero point. Scales are float32, and how a kernel multiplies
// them decides the last bits of its multiplier.
typedef struct {
    TluValue *value;
    TluType type;
    float scale;
    double zero;
} TluLiteTensor;

// The scale of an input, or 0 if it has none or has one for each channel.
float tlu_lite_scale(const TluNode *node, uint32_t input);

// An input whose shape must be known. After a failure it is a stand-in.
TluValue *tlu_lite_shaped(TluSplice *splice, uint32_t input);

// These refuse the node unless the tensor is quantized, with one scale.
TluLiteTensor tlu_lite_input(TluSplice *splice, uint32_t input);
TluLiteTensor tlu_lite_output(TluSplice *splice);
TluLiteTensor tlu_lite_intermediate(TluSplice *splice, uint32_t number);

// The same for the output of an op that keeps its input's type, which must be 8 or 16 bits wide.
TluLiteTensor tlu_lite_output_like(TluSplice *splice, TluLiteTensor input);

// Refuses the node unless `holds`. The sentence says what the kernel needs.
void tlu_lite_require(TluSplice *splice, bool holds, const char *need);

// The elements of a constant of integers, which an expansion is to build on.
TluList tlu_lite_list(TluSplice *splice, TluValue *constant);

// The axis that such a constant gives, counted from the front.
int tlu_lite_axis(TluSplice *splice, TluValue *constant, int rank);

// Whether a kernel takes the scale for a power of two. It sets the nearest exponent either way.
bool tlu_lite_is_power_of_two(float scale, int *exponent);

// TFLite's numbers for the activations that an op can have fused into it.
typedef enum {
    TLU_LITE_NONE,
    TLU_LITE_RELU,
    TLU_LITE_RELU_N1_TO_1,
    TLU_LITE_RELU6
} TluLiteActivation;

static inline TluRange tlu_lite_type_range(TluType type) {
    return (TluRange){(int64_t)tlu_type_min(type), (int64_t)tlu_type_max(type)};
}

// The integers of the tensor that stand for the reals from `lo` to `hi`.
TluRange tlu_lite_range(TluLiteTensor tensor, float lo, float hi);

// The integers that the node's fused activation leaves of its output.
TluRange tlu_lite_activation(TluSplice *splice, TluLiteTensor output);

// x - zero, as an integer.
TluValue *tlu_lite_centred(TluSplice *splice, TluLiteTensor x);

// x - zero, in the form that products and sums take.
TluValue *tlu_lite_term(TluSplice *splice, TluValue *x, double zero);

// Clamps x, unless the range is that of its type.
TluValue *tlu_lite_clamp(TluSplice *splice, TluValue *x, TluRange range);

static inline TluRef tlu_emit_into(TluBuilder *builder, TluRef x, TluRange range) {
    return tlu_emit_clamp(builder, x, (double)range.lo, (double)range.hi);
}
