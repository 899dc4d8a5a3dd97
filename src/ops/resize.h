// Where the elements of a Resize or an Upsample lie in its input.
#pragma once

#include "src/graph/graph.h"

#define TLU_RESIZING                                                                               \
    "antialias:i axes:I coordinate_transformation_mode:s cubic_coeff_a:f exclude_outside:i "       \
    "extrapolation_value:f keep_aspect_ratio_policy:s mode:s nearest_mode:s"

// Under these an axis of scale 1 stays in place, and nothing is taken from outside the input.
typedef enum {
    TLU_GRID_HALF_PIXEL,
    TLU_GRID_SYMMETRIC,
    TLU_GRID_PYTORCH,
    TLU_GRID_CORNERS,
    TLU_GRID_ASYMMETRIC,
    TLU_GRID_SHIFTED,
} TluResizeGrid;

typedef struct {
    TluShape from, to;
    float scales[TLU_MAX_RANK];
    TluResizeGrid grid;
    bool is_old; // before opset 11 there was one grid, and one rounding
} TluResize;

// Also gives the node's output its shape, and sets the axes along which elements may move.
bool tlu_resize_of(TluGraph *graph, TluNode *node, TluResize *resize, GError **error);

// Where an element of the result lies along an axis of the input.
float tlu_resize_point(const TluResize *resize, int axis, int64_t place);

// Whether the node is a Resize or an Upsample that interpolates linearly.
bool tlu_node_interpolates(const TluNode *node);
