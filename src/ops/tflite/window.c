#include "src/ops/tflite/window.h"

enum { SAME, VALID };

static bool is_extent(int64_t number) {
    return number >= 1 && number <= INT16_MAX;
}

// Any odd element of padding goes after the image.
TluLiteWindow tlu_lite_window(TluSplice *splice, const TluShape *image, int64_t rows,
                              int64_t columns) {
    const TluNode *node = splice->origin;
    int64_t padding = tlu_node_int(node, "padding", SAME);
    TluLiteWindow it = {
        {rows, columns},
        {tlu_node_int(node, "stride_h", 0), tlu_node_int(node, "stride_w", 0)},
        .dilations = {tlu_node_int(node, "dilation_h", 1), tlu_node_int(node, "dilation_w", 1)}};
    tlu_lite_require(splice, image->rank == 4 && (padding == SAME || padding == VALID),
                     "an image of four axes, with SAME or VALID padding");
    for (int k = 0; k < 2 && !splice->error; k++) {
        int64_t extent = image->dims[k + 1], stride = it.strides[k];
        tlu_lite_require(splice,
                         is_extent(it.kernel[k]) && is_extent(stride) &&
                             is_extent(it.dilations[k]) && extent <= INT32_MAX,
                         "a kernel, strides and dilations from 1 to 32767");
        if (splice->error)
            break;
        int64_t span = (it.kernel[k] - 1) * it.dilations[k] + 1;
        it.places[k] = (extent + stride - (padding == SAME ? 1 : span)) / stride;
        int64_t total = MAX((it.places[k] - 1) * stride + span - extent, 0);
        it.pads[k] = total / 2;
        it.pads[k + 2] = total - total / 2;
    }
    return it;
}

void tlu_lite_window_attributes(TluSplice *splice, const TluLiteWindow *window,
                                TluAttribute *attributes) {
    attributes[0] = tlu_splice_ints(splice, "kernel_shape", window->kernel, 2);
    attributes[1] = tlu_splice_ints(splice, "strides", window->strides, 2);
    attributes[2] = tlu_splice_ints(splice, "dilations", window->dilations, 2);
    attributes[3] = tlu_splice_ints(splice, "pads", window->pads, 4);
}
