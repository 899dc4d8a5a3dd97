#include "verify/witness/adjoint.h"

#include "src/base/clones.h"
#include "src/exec/kernels.h"
#include "src/exec/parallel.h"
#include "src/net/product.h"
#include "src/net/sliding.h"

// A product that is no part of the net.
struct TluAdjoint {
    TluNetNode node, parts[TLU_BIAS + 1], *operands[TLU_BIAS + 1];
    TluSliding sliding;
    int64_t transposes[2];
    int side;       // of the operand that is the gradient
    TluShape shape; // of the operand that it is for, as a stack of matrices if it is a vector
    const void *prepared;
};

static const TluOpKernel *kernel_of(const TluNetNode *node) {
    return node->op == TLU_NET_CONVOLUTION ? &TLU_CONVOLUTION_KERNEL : &TLU_MATMUL_KERNEL;
}

// A copy of `node` whose zero points and bias are 0.
static TluAdjoint *copy_product(TluArena *arena, const TluNetNode *node) {
    TluAdjoint *self = tlu_new(arena, TluAdjoint, 1);
    const TluField *zero = tlu_field_scalar(arena, 0);
    self->node = *node;
    self->node.operands = self->operands;
    for (int k = 0; k <= TLU_BIAS; k++) {
        self->parts[k] = k <= TLU_RIGHT ? *node->operands[k] : (TluNetNode){.tensor = zero};
        self->operands[k] = &self->parts[k];
    }
    return self;
}

static bool prepare(TluArena *arena, TluAdjoint *self, GError **error) {
    TluPreparing at = {arena, .node = &self->node};
    return (self->prepared = kernel_of(&self->node)->prepare(&at, error)) != NULL;
}

// Blocks of a product's operand and its zero point.
static TluBlocks *centred_blocks(TluArena *arena, const TluNetNode *node, int operand,
                                 TluTensor *result) {
    const TluTensor *both[] = {node->operands[operand]->tensor,
                               node->operands[TLU_LEFT_ZERO + operand]->tensor};
    return tlu_blocks_new(arena, tlu_arena_copy(arena, both, 2, sizeof *both), 2, result, 0,
                          result->count);
}

// The weights of a convolution, less their zero point, with the kernel reversed and the input
// channels in front. They are bytes if they fit.
static const TluTensor *flip_weights(TluArena *arena, const TluNetNode *node) {
    g_autoptr(TluArena) scratch = tlu_arena_new();
    TluShape shape = node->operands[TLU_RIGHT]->shape;
    TluField *centred = tlu_tensor_new(scratch, TLU_FLOAT64, &shape);
    double least = 0, most = 0;
    for (TluBlocks *it = centred_blocks(scratch, node, TLU_RIGHT, centred); tlu_blocks_next(it);)
        for (int64_t i = 0; i < it->count; i++) {
            it->out[i] = it->in[0][i] - it->in[1][i];
            least = MIN(least, it->out[i]);
            most = MAX(most, it->out[i]);
        }
    int64_t groups = node->sliding->groups, outputs = shape.dims[0] / groups,
            inputs = shape.dims[1];
    int64_t taps = tlu_shape_span(&shape, 2, shape.rank), row = outputs * taps;
    shape.dims[0] = groups * inputs;
    shape.dims[1] = outputs;
    bool are_bytes = least >= INT8_MIN && most <= INT8_MAX;
    TluTensor *flipped = tlu_tensor_new(arena, are_bytes ? TLU_INT8 : TLU_FLOAT64, &shape);
    g_autofree double *line = g_new(double, (size_t)row);
    for (int64_t c = 0; centred->count == flipped->count && c < flipped->count / row; c++) {
        const double *from =
            tlu_field_values(centred) + (c / inputs * outputs * inputs + c % inputs) * taps;
        for (int64_t m = 0; m < outputs; m++)
            for (int64_t tap = 0; tap < taps; tap++)
                line[m * taps + tap] = from[(m * inputs + 1) * taps - 1 - tap];
        tlu_tensor_write(flipped, c * row, row, line);
    }
    return flipped;
}

// A convolution and its transpose are each other's adjoints. With no stride, the transpose is also
// a plain convolution by the flipped weights, whose kernel is faster.
static void reverse_convolution(TluArena *arena, const TluNetNode *node, TluAdjoint *self) {
    bool flips = node->variant == TLU_CONVOLVE_FORWARD;
    memcpy(&self->sliding, node->sliding, node->attribute_count * sizeof(int64_t));
    TluSlide *slides = self->sliding.slides, *end = slides + node->shape.rank - 2;
    for (const TluSlide *it = slides; it < end; it++)
        flips &= it->stride == 1 && it->padding_before < tlu_slide_span(it);
    for (TluSlide *it = slides; flips && it < end; it++)
        it->padding_before = tlu_slide_span(it) - 1 - it->padding_before;
    self->node.sliding = &self->sliding;
    self->node.variant = flips || node->variant == TLU_CONVOLVE_TRANSPOSED
                             ? TLU_CONVOLVE_FORWARD
                             : TLU_CONVOLVE_TRANSPOSED;
    self->node.shape = self->shape = node->operands[TLU_LEFT]->shape;
    self->parts[TLU_LEFT] = (TluNetNode){.shape = node->shape};
    if (!flips) {
        self->parts[TLU_RIGHT_ZERO] = *node->operands[TLU_RIGHT_ZERO];
        return;
    }
    const TluTensor *weights = flip_weights(arena, node);
    self->parts[TLU_RIGHT] = (TluNetNode){.shape = weights->shape, .tensor = weights};
}

// A vector is a row on the left, and a column on the right.
static TluShape as_matrices(TluShape shape, int operand) {
    return shape.rank != 1
               ? shape
               : (TluShape){2, {operand ? shape.dims[0] : 1, operand ? 1 : shape.dims[0]}};
}

static TluNetNode matrix_part(TluArena *arena, const TluNetNode *part, int operand,
                              bool is_vector) {
    TluShape shape = is_vector ? as_matrices(part->shape, operand) : part->shape;
    return (TluNetNode){.shape = shape,
                        .tensor =
                            part->tensor ? tlu_tensor_view(arena, part->tensor, &shape) : NULL};
}

// If Y = A B, then dA = dY B' and dB = A' dY. An operand that is stored transposed takes the
// transpose of that.
static void reverse_matmul(TluArena *arena, const TluNetNode *node, int operand, TluAdjoint *self) {
    int other = !operand;
    bool is_transposed = node->attributes[operand],
         is_vector = node->operands[other]->shape.rank == 1;
    TluShape sides[2], result;
    for (int k = TLU_LEFT; k <= TLU_RIGHT; k++) {
        sides[k] = as_matrices(node->operands[k]->shape, k);
        if (node->attributes[k])
            sides[k] = (TluShape){2, {sides[k].dims[1], sides[k].dims[0]}};
    }
    result = sides[TLU_LEFT];
    tlu_matmul_shape(&result, &sides[TLU_RIGHT]);
    self->side = operand != is_transposed;
    self->parts[self->side] = (TluNetNode){.shape = result};
    self->parts[!self->side] = matrix_part(arena, node->operands[other], other, is_vector);
    self->parts[TLU_LEFT_ZERO + !self->side] =
        matrix_part(arena, node->operands[TLU_LEFT_ZERO + other], other, is_vector);
    self->transposes[self->side] = is_transposed;
    self->transposes[!self->side] = (node->attributes[other] != 0) == is_transposed;
    self->node.attributes = self->transposes;
    self->shape = as_matrices(node->operands[operand]->shape, operand);
    self->node.shape = result;
    for (int axis = 1; axis <= 2; axis++)
        self->node.shape.dims[result.rank - axis] = self->shape.dims[self->shape.rank - axis];
}

const TluAdjoint *tlu_adjoint_new(TluArena *arena, const TluNetNode *node, int operand,
                                  GError **error) {
    TluAdjoint *self = copy_product(arena, node);
    if (node->op == TLU_NET_CONVOLUTION)
        reverse_convolution(arena, node, self);
    else
        reverse_matmul(arena, node, operand, self);
    return tlu_arena_check(arena, error) && prepare(arena, self, error) ? self : NULL;
}

static TluTensor *multiply(TluArena *arena, const TluAdjoint *self,
                           const TluTensor *const *operands, TluType type, GError **error) {
    TluTensor result = {type, self->node.shape, .count = tlu_shape_count(&self->node.shape)};
    result.data = tlu_arena_take(arena, tlu_scratch_new(result.count, tlu_type_size(type), error));
    TluEvaluating at = {arena, NULL, &self->node, operands, &result, .end = result.count};
    return result.data && kernel_of(&self->node)->evaluate(self->prepared, &at, error)
               ? tlu_arena_copy(arena, &result, 1, sizeof result)
               : NULL;
}

// Returns the size of one step of the bytes. It is 0 if the gradient is 0 or is not finite.
TLU_VECTORISED static double quantize(const double *values, int64_t count, int8_t *restrict bytes) {
    double most = 0, zero = 0;
#pragma omp simd reduction(max : most) reduction(+ : zero) simdlen(32)
    for (int64_t i = 0; i < count; i++) {
        most = MAX(most, fabs(values[i]));
        zero += values[i] * 0;
    }
    double gain = INT8_MAX / most;
    if (!isfinite(gain + zero))
        return 0;
    for (int64_t i = 0; i < count; i++)
        bytes[i] = (int8_t)(int32_t)rint(values[i] * gain);
    return most / INT8_MAX;
}

bool tlu_adjoint_add(const TluAdjoint *self, const TluField *gradient, const TluTensor *other,
                     TluSum *sum, GError **error) {
    g_autoptr(TluArena) arena = tlu_arena_new();
    TluTensor bytes = {TLU_INT8, self->parts[self->side].shape, gradient->count,
                       .data = tlu_arena_take(arena, tlu_scratch_new(gradient->count, 1, error))};
    double step = bytes.data ? quantize(gradient->data, gradient->count, bytes.data) : 0;
    if (step == 0)
        return bytes.data;
    const TluTensor *operands[2], *weights = self->parts[!self->side].tensor;
    operands[self->side] = &bytes;
    operands[!self->side] =
        weights ? weights : tlu_tensor_view(arena, other, &self->parts[!self->side].shape);
    bool is_narrow =
        tlu_type_bits(operands[!self->side]->type) <= 8 && tlu_product_terms(&self->node) < 1 << 15;
    const TluTensor *terms =
        multiply(arena, self, operands, is_narrow ? TLU_INT32 : TLU_INT64, error);
    if (terms)
        tlu_sum_add_as(sum, &self->shape, terms, step);
    return terms != NULL;
}

const TluTensor *tlu_product_spread(TluArena *arena, const TluNetNode *node,
                                    const TluTensor *widths, GError **error) {
    TluAdjoint *self = copy_product(arena, node);
    int side = node->operands[TLU_RIGHT]->tensor ? TLU_RIGHT : TLU_LEFT;
    TluField *sizes = tlu_tensor_new(arena, TLU_FLOAT64, &node->operands[side]->shape);
    for (TluBlocks *it = centred_blocks(arena, node, side, sizes); tlu_blocks_next(it);)
        for (int64_t i = 0; i < it->count; i++)
            it->out[i] = fabs(it->in[0][i] - it->in[1][i]);
    self->parts[side].tensor = sizes;
    return tlu_arena_check(arena, error) && prepare(arena, self, error)
               ? multiply(arena, self, (const TluTensor *[]){widths, widths}, TLU_INT64, error)
               : NULL;
}
