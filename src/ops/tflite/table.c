// The rows of TFLite's ops. The reader turns an op's table of options into attributes: one for each
// field that the file has, and one that is named after the table. So a row allows just its own.
#include "src/ops/tflite/kernels.h"
#include "src/ops/tflite/plain.h"

#define QUANTIZATION                                                                               \
    "input_scales:F input_zeros:I output_scales:F output_zeros:I inner_scales:F inner_zeros:I "    \
    "channel_scales:F channel_axis:i channel_zeros:i "
#define ROW(name, least, most, options, kernel)                                                    \
    TLU_DIALECT(TLU_TFLITE_DOMAIN "." name, least, most, QUANTIZATION options, tlu_lite_##kernel)
#define UNARY(name, kernel) ROW(name, 1, 1, "", kernel)
#define BINARY(name, kernel) ROW(name, 2, 2, "", kernel)

#define SLIDING " padding:i stride_w:i stride_h:i activation:i "
#define DILATING SLIDING "dilation_w:i dilation_h:i "
#define POOLING "Pool2DOptions:i filter_w:i filter_h:i" SLIDING
#define REDUCING "ReducerOptions:i keep_dims:i"
#define RESIZING " align_corners:i half_pixel_centers:i"

// `quantizes_inputs` concerns only float inputs, and a count of parts only repeats the outputs.
const TluOp TLU_TFLITE_OPS[] = {
    ROW("CONV_2D", 2, 3, "Conv2DOptions:i bias_type:i" DILATING, conv),
    ROW("DEPTHWISE_CONV_2D", 2, 3, "DepthwiseConv2DOptions:i depth_multiplier:i" DILATING, conv),
    ROW("TRANSPOSE_CONV", 3, 4, "TransposeConvOptions:i bias_type:i" SLIDING, transpose_conv),
    ROW("FULLY_CONNECTED", 2, 3,
        "FullyConnectedOptions:i activation:i weights_format:i keep_num_dims:i quantizes_inputs:i bias_type:i",
        dense),
    ROW("BATCH_MATMUL", 2, 2, "BatchMatMulOptions:i adjoint_x:i adjoint_y:i quantizes_inputs:i",
        batch_matmul),
    ROW("SVDF", 3, 5, "SVDFOptions:i rank:i activation:i quantizes_inputs:i", svdf),
    ROW("UNIDIRECTIONAL_SEQUENCE_LSTM", 1, 24,
        "SequenceLSTMOptions:i activation:i cell_clip:f projection_clip:f time_major:i quantizes_inputs:i diagonal_recurrent_tensors:i",
        lstm),

    ROW("AVERAGE_POOL_2D", 1, 1, POOLING, average_pool),
    ROW("MAX_POOL_2D", 1, 1, POOLING, max_pool),
    ROW("MEAN", 2, 2, REDUCING, mean_or_sum),
    ROW("SUM", 2, 2, REDUCING, mean_or_sum),
    ROW("REDUCE_MAX", 2, 2, REDUCING, extreme),
    ROW("REDUCE_MIN", 2, 2, REDUCING, extreme),
    ROW("REDUCE_PROD", 2, 2, REDUCING, extreme),
    ROW("ARG_MAX", 2, 2, "ArgMaxOptions:i output_type:i", arg_extreme),
    ROW("ARG_MIN", 2, 2, "ArgMinOptions:i output_type:i", arg_extreme),
    ROW("RESIZE_BILINEAR", 2, 2, "ResizeBilinearOptions:i new_height:i new_width:i" RESIZING,
        resize_bilinear),
    ROW("RESIZE_NEAREST_NEIGHBOR", 2, 2, "ResizeNearestOptions:i" RESIZING, resize_nearest),

    ROW("ADD", 2, 2, "AddOptions:i activation:i pot_scale_int16:i", add),
    ROW("SUB", 2, 2, "SubOptions:i activation:i pot_scale_int16:i", add),
    ROW("MUL", 2, 2, "MulOptions:i activation:i", mul),
    BINARY("SQUARED_DIFFERENCE", squared_difference),
    BINARY("MAXIMUM", min_or_max),
    BINARY("MINIMUM", min_or_max),
    UNARY("QUANTIZE", quantize),
    UNARY("DEQUANTIZE", dequantize),

    UNARY("RELU", relu),
    UNARY("RELU6", relu),
    UNARY("RELU_N1_TO_1", relu),
    UNARY("RELU_0_TO_1", relu),
    ROW("LEAKY_RELU", 1, 1, "LeakyReluOptions:i alpha:f", leaky_relu),
    BINARY("PRELU", prelu),
    UNARY("ABS", abs),
    UNARY("HARD_SWISH", hard_swish),
    UNARY("LOGISTIC", curve),
    UNARY("TANH", curve),
    UNARY("ELU", curve),
    UNARY("EXP", curve),
    ROW("GELU", 1, 1, "GeluOptions:i approximate:i", curve),
    UNARY("RSQRT", rsqrt),
    ROW("L2_NORMALIZATION", 1, 1, "L2NormOptions:i activation:i", l2_normalization),
    ROW("SOFTMAX", 1, 1, "SoftmaxOptions:i beta:f", softmax),

    ROW("RESHAPE", 1, 2, "ReshapeOptions:i new_shape:I", reshape),
    ROW("SQUEEZE", 1, 1, "SqueezeOptions:i squeeze_dims:I", squeeze),
    BINARY("EXPAND_DIMS", expand_dims),
    BINARY("TRANSPOSE", transpose),
    ROW("DEPTH_TO_SPACE", 1, 1, "DepthToSpaceOptions:i block_size:i", blocks),
    ROW("SPACE_TO_DEPTH", 1, 1, "SpaceToDepthOptions:i block_size:i", blocks),
    ROW("BATCH_TO_SPACE_ND", 3, 3, "", batch_blocks),
    ROW("SPACE_TO_BATCH_ND", 3, 3, "", batch_blocks),
    ROW("CONCATENATION", 1, TLU_VARIADIC, "ConcatenationOptions:i axis:i activation:i",
        concatenate),
    ROW("PACK", 1, TLU_VARIADIC, "PackOptions:i parts:i axis:i", concatenate),
    ROW("PAD", 2, 3, "", pad),
    ROW("PADV2", 2, 3, "", pad),
    ROW("MIRROR_PAD", 2, 2, "MirrorPadOptions:i mode:i", mirror_pad),
    ROW("SLICE", 3, 3, "", slice),
    ROW("STRIDED_SLICE", 4, 4,
        "StridedSliceOptions:i begin_mask:i end_mask:i ellipsis_mask:i new_axis_mask:i shrink_axis_mask:i offset:i",
        strided_slice),
    BINARY("REVERSE_V2", reverse),
    ROW("SPLIT", 2, 2, "SplitOptions:i parts:i", split),
    ROW("SPLIT_V", 3, 3, "SplitVOptions:i parts:i", split),
    ROW("UNPACK", 1, 1, "UnpackOptions:i parts:i axis:i", unpack),
    ROW("GATHER", 2, 2, "GatherOptions:i axis:i batch_dims:i", gather),
    ROW("SHAPE", 1, 1, "ShapeOptions:i output_type:i", shape),
    BINARY("FILL", fill),
    BINARY("BROADCAST_TO", plain),
    BINARY("TILE", plain),

    ROW("CAST", 1, 1, "CastOptions:i input_type:i output_type:i", plain),
    ROW("DIV", 2, 2, "DivOptions:i activation:i", plain),
    BINARY("POW", plain),
    UNARY("CEIL", plain),
    UNARY("COS", plain),
    UNARY("FLOOR", plain),
    UNARY("LOG", plain),
    UNARY("LOG_SOFTMAX", plain),
    UNARY("NEG", plain),
    UNARY("ROUND", plain),
    UNARY("SIN", plain),
    UNARY("SQRT", plain),
    UNARY("SQUARE", plain),
    {0},
};
