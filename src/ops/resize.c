#include "src/ops/resize.h"

#include <math.h>

#include "src/ops/op.h"
#include "src/ops/operand.h"

static int64_t scaled_extent(int64_t extent, double scale) {
    double scaled = floorf((float)extent * (float)scale);
    return extent >= 0 && scaled >= 0 && scaled < 0x1p62 ? (int64_t)scaled : TLU_UNKNOWN;
}

// Sets `*to`, the scale of each axis, and the node's axes, along which elements may move.
static bool resized_shape(TluGraph *graph, TluNode *node, TluShape *to, float *factors,
                          GError **error) {
    const TluTensor *scales = tlu_node_tensor(node, "scales"), *sizes;
    TluAxisList axes;
    if ((!scales &&
         !tlu_operand_constant(graph, node, node->input_count == 2 ? 1 : 2, &scales, error)) ||
        !tlu_operand_constant(graph, node, 3, &sizes, error) ||
        !tlu_operand_axes(graph, node, "axes", TLU_NO_INPUT, to->rank, &axes, error))
        return false;
    const TluTensor *given = sizes && sizes->count ? sizes : scales;
    if (!given || given->count != (axes.count < 0 ? to->rank : axes.count))
        return tlu_bad_input(error, "it needs a scale or a size for each axis");
    bool stretches =
        g_str_equal(tlu_node_text(node, "keep_aspect_ratio_policy", "stretch"), "stretch");
    node->axes = 0;
    for (int i = 0; i < given->count; i++) {
        int axis = axes.at[i];
        int64_t extent = given == scales ? scaled_extent(to->dims[axis], tlu_tensor_get(given, i))
                         : stretches     ? MAX(tlu_tensor_get_int(given, i), TLU_UNKNOWN)
                                         : TLU_UNKNOWN;
        if (given == scales ? tlu_tensor_get(given, i) != 1
                            : extent != to->dims[axis] || extent < 0)
            node->axes |= TLU_AXIS(axis);
        factors[axis] = given == scales ? (float)tlu_tensor_get(given, i)
                                        : (float)extent / (float)to->dims[axis];
        to->dims[axis] = extent;
    }
    return true;
}

bool tlu_resize_of(TluGraph *graph, TluNode *node, TluResize *resize, GError **error) {
    static const char GRIDS[] = "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners "
                                "asymmetric tf_half_pixel_for_nn";
    const TluShape *from = &node->inputs[0]->shape;
    bool is_known = from->rank >= 0 && tlu_operands_are_fixed(node);
    int grid;
    *resize = (TluResize){*from, is_known ? *from : tlu_shape_filled(from->rank, TLU_UNKNOWN),
                          .is_old = graph->opset < 11 || g_str_equal(node->op_type, "Upsample")};
    if (is_known && !resized_shape(graph, node, &resize->to, resize->scales, error))
        return false;
    tlu_value_describe(node->outputs[0], node->inputs[0]->type, &resize->to);
    if (!tlu_operand_choice(node, "coordinate_transformation_mode", GRIDS, &grid, error))
        return false;
    resize->grid = resize->is_old ? TLU_GRID_ASYMMETRIC : (TluResizeGrid)grid;
    return true;
}

// Each step is rounded as in onnxruntime.
float tlu_resize_point(const TluResize *resize, int axis, int64_t place) {
    float at = (float)place, scale = resize->scales[axis];
    float from = (float)resize->from.dims[axis], to = (float)resize->to.dims[axis];
    switch (resize->grid) {
    case TLU_GRID_SYMMETRIC:
        return (float)(from / 2 * (1 - to / (scale * from)) + (at + 0.5) / scale - 0.5);
    case TLU_GRID_CORNERS: return to > 1 ? at * (from - 1) / (to - 1) : 0;
    case TLU_GRID_ASYMMETRIC: return at / scale;
    case TLU_GRID_SHIFTED: return (at + 0.5F) / scale;
    default: return resize->grid == TLU_GRID_PYTORCH && to <= 1 ? 0 : (at + 0.5F) / scale - 0.5F;
    }
}

bool tlu_node_interpolates(const TluNode *node) {
    return !*node->domain && TLU_IS_ONE_OF(node->op_type, "Resize", "Upsample") &&
           g_str_has_suffix(tlu_node_text(node, "mode", ""), "linear");
}
