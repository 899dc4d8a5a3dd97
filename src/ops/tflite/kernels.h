// The expansions of TFLite's ops. Each follows LiteRT's reference kernel, and docs/concepts.md says
// what those compute. table.c has their rows.
#pragma once

#include "src/ops/splice.h"

typedef TluValue *TluLiteKernel(TluSplice *splice, const TluNode *node);

// products.c
TluLiteKernel tlu_lite_conv, tlu_lite_transpose_conv, tlu_lite_dense, tlu_lite_batch_matmul;

// pools.c
TluLiteKernel tlu_lite_average_pool, tlu_lite_max_pool, tlu_lite_mean_or_sum, tlu_lite_extreme,
    tlu_lite_arg_extreme;

// arithmetic.c
TluLiteKernel tlu_lite_add, tlu_lite_mul, tlu_lite_squared_difference, tlu_lite_min_or_max,
    tlu_lite_quantize, tlu_lite_dequantize;

// activations.c and curves.c
TluLiteKernel tlu_lite_relu, tlu_lite_leaky_relu, tlu_lite_prelu, tlu_lite_abs, tlu_lite_hard_swish,
    tlu_lite_curve;

// roots.c
TluLiteKernel tlu_lite_rsqrt, tlu_lite_l2_normalization;

// softmax.c, resize.c, svdf.c and lstm.c
TluLiteKernel tlu_lite_softmax, tlu_lite_resize_nearest, tlu_lite_resize_bilinear, tlu_lite_svdf,
    tlu_lite_lstm;

// layouts.c and slices.c
TluLiteKernel tlu_lite_reshape, tlu_lite_squeeze, tlu_lite_expand_dims, tlu_lite_transpose,
    tlu_lite_blocks, tlu_lite_batch_blocks, tlu_lite_concatenate, tlu_lite_pad, tlu_lite_mirror_pad,
    tlu_lite_shape, tlu_lite_fill;
TluLiteKernel tlu_lite_slice, tlu_lite_strided_slice, tlu_lite_reverse, tlu_lite_split,
    tlu_lite_unpack, tlu_lite_gather;
