// The convolutions and the matrix products: an exact sum, and then a rescale.
#include "src/ops/tflite/kernels.h"
#include "src/ops/tflite/rescale.h"
#include "src/ops/tflite/window.h"

#include <math.h>

typedef struct {
    TluSplice *splice;
    TluLiteTensor x, weights, y; // the scale of the weights is 0 if each channel has its own
    const TluTensor *scales;     // those of the channels, or NULL
    TluValue *bias;              // may be NULL
    bool is_wide;                // it sums in 64 bits
} Product;

static TluLiteTensor read_weights(Product *self, int channel_axis) {
    TluSplice *splice = self->splice;
    const TluNode *node = splice->origin;
    self->scales = tlu_node_tensor(node, "channel_scales");
    if (!self->scales)
        return tlu_lite_input(splice, 1);
    TluValue *weights = tlu_lite_shaped(splice, 1);
    bool fits = channel_axis >= 0 && channel_axis < weights->shape.rank &&
                tlu_node_int(node, "channel_axis", 0) == channel_axis &&
                self->scales->count == weights->shape.dims[channel_axis];
    for (int64_t i = 0; i < self->scales->count; i++)
        fits &= tlu_tensor_get(self->scales, i) >= 0 && isfinite(tlu_tensor_get(self->scales, i));
    tlu_lite_require(
        splice, fits && self->x.type != TLU_UINT8 && !tlu_node_int(node, "channel_zeros", 0),
        "signed weights with one scale, or with one for each output channel and no zero point");
    return (TluLiteTensor){weights, .type = weights->type};
}

// `channel_axis` is the axis of the weights that may have a scale for each element, or -1.
static Product read_product(TluSplice *splice, uint32_t data, uint32_t bias, int channel_axis) {
    enum { INT32_BIAS = 2 };
    const TluNode *node = splice->origin;
    Product self = {splice, .x = tlu_lite_input(splice, data)};
    self.weights = read_weights(&self, channel_axis);
    self.y = tlu_lite_output_like(splice, self.x);
    self.bias = tlu_splice_constant(splice, bias);
    TluType type = self.weights.type, sum = self.bias ? self.bias->type : TLU_INT32;
    tlu_lite_require(splice,
                     type == self.x.type ||
                         (self.x.type != TLU_UINT8 && (type == TLU_INT8 || type == TLU_INT4)),
                     "weights of the input's type, or signed ones for a signed input");
    tlu_lite_require(splice, sum == TLU_INT32 || (sum == TLU_INT64 && self.x.type == TLU_INT16),
                     "a bias of int32, or of int64 for an input of int16");
    self.is_wide =
        self.x.type == TLU_INT16 &&
        (self.bias ? sum == TLU_INT64 : tlu_node_int(node, "bias_type", 0) != INT32_BIAS);
    return self;
}

static TluValue *finish(const Product *self, TluValue *sum, TluScheme scheme) {
    TluSplice *splice = self->splice;
    if (splice->error)
        return NULL;
    TluField *ratios = tlu_tensor_new(splice->graph->arena, TLU_FLOAT64,
                                      self->scales ? &self->scales->shape : &TLU_SCALAR_SHAPE);
    for (int64_t i = 0; i < ratios->count; i++) {
        double product = (double)self->x.scale *
                         (self->scales ? tlu_tensor_get(self->scales, i) : self->weights.scale);
        tlu_field_values(ratios)[i] = product / self->y.scale;
    }
    return tlu_lite_rescale(splice, sum,
                            (TluRescaling){scheme, ratios, self->y,
                                           tlu_lite_activation(splice, self->y),
                                           .has_wide_sum = self->is_wide});
}

static TluValue *input_term(const Product *self, TluValue *x) {
    return tlu_lite_term(self->splice, x, self->x.zero);
}

static TluValue *weights_term(const Product *self, TluValue *weights) {
    return tlu_lite_term(self->splice, weights, self->weights.zero);
}

static TluValue *bias_term(const Product *self) {
    return self->bias ? tlu_lite_term(self->splice, self->bias, 0) : NULL;
}

// `weights` are in ONNX's order, and `last` is one more attribute.
static TluValue *convolve(const Product *self, const char *op_type, TluValue *weights,
                          const TluLiteWindow *window, TluAttribute last) {
    TluSplice *splice = self->splice;
    TluAttribute attributes[TLU_LITE_WINDOW_ATTRIBUTES + 1] = {[TLU_LITE_WINDOW_ATTRIBUTES] = last};
    tlu_lite_require(splice, self->x.type == TLU_UINT8 || self->weights.zero == 0,
                     "signed weights whose zero point is 0");
    tlu_lite_window_attributes(splice, window, attributes);
    TluValue *x = input_term(self, tlu_splice_channels(splice, self->x.value, true));
    TluValue *sum =
        tlu_splice(splice, op_type, TLU_INPUTS(x, weights_term(self, weights), bias_term(self)),
                   attributes, G_N_ELEMENTS(attributes), TLU_INT64, .label = "sum");
    return finish(self, tlu_splice_channels(splice, sum, false),
                  self->is_wide ? TLU_BY_REDUCED : TLU_BY_DOUBLE);
}

// The weights are [out, rows, columns, in], or [1, rows, columns, out] if it is depthwise.
TluValue *tlu_lite_conv(TluSplice *splice, const TluNode *node) {
    bool is_depthwise = g_str_has_prefix(node->op_type, "DEPTHWISE");
    Product self = read_product(splice, 0, 2, is_depthwise ? 3 : 0);
    const TluShape *image = &self.x.value->shape, *kernel = &self.weights.value->shape;
    tlu_lite_require(splice, kernel->rank == 4 && (!is_depthwise || kernel->dims[0] == 1),
                     "weights of four axes");
    TluLiteWindow window = tlu_lite_window(splice, image, kernel->dims[1], kernel->dims[2]);
    if (splice->error)
        return NULL;
    TluValue *weights = is_depthwise
                            ? tlu_splice_transpose(splice, self.weights.value, TLU_LIST(3, 0, 1, 2))
                            : tlu_splice_channels(splice, self.weights.value, true);
    return convolve(
        &self, "Conv", weights, &window,
        tlu_splice_int(splice, "group", image->dims[3] / (is_depthwise ? 1 : kernel->dims[3])));
}

// Its padding is that of a convolution from its output. The first input gives the output's shape,
// in which the batch may vary.
TluValue *tlu_lite_transpose_conv(TluSplice *splice, const TluNode *node) {
    Product self = read_product(splice, 2, 3, 0);
    const TluShape *image = &self.x.value->shape, *kernel = &self.weights.value->shape;
    TluList size = tlu_lite_list(
        splice, tlu_splice_op(splice, "Gather", node->inputs[0], tlu_splice_count(splice, 1, 2)));
    tlu_lite_require(splice,
                     kernel->rank == 4 && image->rank == 4 &&
                         MAX(image->dims[1], image->dims[2]) <= INT32_MAX && size.count == 2 &&
                         MIN(size.at[0], size.at[1]) > 0,
                     "weights, an input and an output of four axes");
    TluLiteWindow window = tlu_lite_window(splice, &(TluShape){4, {1, size.at[0], size.at[1], 1}},
                                           kernel->dims[1], kernel->dims[2]);
    if (splice->error)
        return NULL;
    int64_t extra[2];
    for (int k = 0; k < 2; k++) {
        int64_t excess = (image->dims[k + 1] - 1) * window.strides[k] + window.kernel[k] -
                         window.pads[k] - size.at[k];
        window.pads[k + 2] = MAX(excess, 0);
        extra[k] = MAX(-excess, 0);
    }
    return convolve(&self, "ConvTranspose",
                    tlu_splice_transpose(splice, self.weights.value, TLU_LIST(3, 0, 1, 2)), &window,
                    tlu_splice_ints(splice, "output_padding", extra, 2));
}

// Keeps all the axes of the input but the last, wherever its batch lies among them.
static TluValue *dense_along_last(const Product *self) {
    TluSplice *splice = self->splice;
    TluValue *weights =
        weights_term(self, tlu_splice_transpose(splice, self->weights.value, TLU_LIST(1, 0)));
    TluValue *sum =
        tlu_splice(splice, "MatMul", TLU_INPUTS(input_term(self, self->x.value), weights),
                   .type = TLU_INT64, .label = "sum");
    if (!self->bias)
        return sum;
    TluStaging it = tlu_stage_start(splice, "biased");
    TluRef x = tlu_stage_take(&it, sum);
    return tlu_stage_compute(
        &it, tlu_emit2(it.builder, TLU_ADD, x, tlu_stage_take(&it, self->bias)), TLU_INT64);
}

static TluValue *dense_on_rows(const Product *self) {
    TluSplice *splice = self->splice;
    TluValue *x = self->x.value;
    int64_t width = self->weights.value->shape.dims[1];
    if (x->shape.rank != 2 || x->shape.dims[1] != width)
        x = tlu_splice_reshape(splice, x, TLU_LIST(-1, width));
    return tlu_splice(
        splice, "Gemm",
        TLU_INPUTS(input_term(self, x), weights_term(self, self->weights.value), bias_term(self)),
        TLU_ATTRIBUTE(tlu_splice_int(splice, "transB", 1)), TLU_INT64, .label = "sum");
}

TluValue *tlu_lite_dense(TluSplice *splice, const TluNode *node) {
    Product self = read_product(splice, 0, 2, 0);
    const TluShape *weights = &self.weights.value->shape;
    tlu_lite_require(splice,
                     weights->rank == 2 && !tlu_node_int(node, "weights_format", 0) &&
                         (!self.bias || (self.bias->shape.rank == 1 &&
                                         self.bias->shape.dims[0] == weights->dims[0])),
                     "a plain matrix of weights, and a bias for each row");
    if (splice->error)
        return NULL;
    bool keeps_axes = tlu_node_int(node, "keep_num_dims", 0) && self.x.value->shape.rank != 2;
    return finish(&self, (keeps_axes ? dense_along_last : dense_on_rows)(&self), TLU_BY_TFLITE);
}

static TluValue *adjoint_if(TluSplice *splice, TluValue *x, const char *option) {
    return tlu_node_int(splice->origin, option, 0) ? tlu_splice_flip(splice, x) : x;
}

TluValue *tlu_lite_batch_matmul(TluSplice *splice, G_GNUC_UNUSED const TluNode *node) {
    Product self = read_product(splice, 0, 2, -1);
    tlu_lite_require(splice,
                     self.x.type != TLU_UINT8 && self.weights.type == self.x.type &&
                         MIN(self.x.value->shape.rank, self.weights.value->shape.rank) >= 2,
                     "two matrices, or stacks of them, both of int8 or both of int16");
    if (splice->error)
        return NULL;
    TluValue *a = input_term(&self, adjoint_if(splice, self.x.value, "adjoint_x"));
    TluValue *b = weights_term(&self, adjoint_if(splice, self.weights.value, "adjoint_y"));
    TluValue *sum =
        tlu_splice(splice, "MatMul", TLU_INPUTS(a, b), .type = TLU_INT64, .label = "sum");
    return finish(&self, sum, self.is_wide ? TLU_BY_REDUCED : TLU_BY_DOUBLE);
}
