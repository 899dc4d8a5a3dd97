// Where the windows of a convolution or a pool lie on an image of the shape [N, H, W, C].
#pragma once

#include "src/ops/tflite/tensors.h"

// Each array has the rows first, and then the columns.
typedef struct {
    int64_t kernel[2], strides[2], dilations[2];
    int64_t pads[4]; // before each axis, and then after each
    int64_t places[2];
} TluLiteWindow;

// Reads the rest from the node's options.
TluLiteWindow tlu_lite_window(TluSplice *splice, const TluShape *image, int64_t rows,
                              int64_t columns);

enum { TLU_LITE_WINDOW_ATTRIBUTES = 4 };

// Fills in that many attributes of the ONNX op that slides in the same way.
void tlu_lite_window_attributes(TluSplice *splice, const TluLiteWindow *window,
                                TluAttribute *attributes);
