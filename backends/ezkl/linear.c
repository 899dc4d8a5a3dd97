// ezkl is given only plain windows: no dilation, no transposed convolution, and no padding in a
// pool. A maximum is a tree of comparisons, which costs less than ezkl's sort.
#include "backends/ezkl/printer.h"
#include "src/net/product.h"
#include "src/net/sliding.h"

static GArray *new_positions(void) {
    return g_array_new(false, false, sizeof(int64_t));
}

// A place outside the axis stands for 0.
static void add_position(GArray *positions, int64_t at, int64_t extent) {
    g_array_append_vals(positions, &(int64_t){at >= 0 && at < extent ? at : -1}, 1);
}

static TluPrinted strided(TluPrinter *self, TluPrinted x, int axis, int64_t start, int64_t step,
                          int64_t count) {
    g_autoptr(GArray) positions = new_positions();
    for (int64_t i = 0; i < count; i++)
        add_position(positions, start + i * step, x.shape.dims[axis]);
    return tlu_print_taken(self, x, axis, positions, 0);
}

// Puts element i at `start + i * step` along an axis of `count` zeros.
static TluPrinted spread(TluPrinter *self, TluPrinted x, int axis, int64_t start, int64_t step,
                         int64_t count) {
    g_autoptr(GArray) positions = new_positions();
    for (int64_t i = 0; i < count; i++)
        add_position(positions, (i - start) % step ? -1 : (i - start) / step, x.shape.dims[axis]);
    return tlu_print_taken(self, x, axis, positions, 0);
}

// Each sum fills whole rows, and may be followed by a bias.
static void count_sums(TluPrinter *self, const TluShape *shape, double terms, bool is_product) {
    double count = (double)tlu_shape_count(shape),
           each = (ceil(terms / self->columns) + 1) * self->columns;
    tlu_print_count(self, (TluEzklCells){each, 0}, count);
    self->size.product_cells += is_product ? each * count : 0;
}

// The scale of a constant operand is what the other leaves of the result's.
static int read_factors(const TluPrinter *self, TluPrinted *factors) {
    int scale = self->node->label ? self->node->label->scale : 0;
    factors[0] = tlu_print_operand(self, TLU_LEFT);
    factors[1] = tlu_print_operand(self, TLU_RIGHT);
    for (int k = 0; k < 2; k++)
        if (factors[k].constant)
            factors[k].scale = factors[!k].constant ? scale / 2 : scale - factors[!k].scale;
    return scale;
}

// Both operands get all the axes of the result, so that tract adds none.
TluPrinted tlu_print_matmul(TluPrinter *self) {
    const TluNetNode *node = self->node;
    TluPrinted factors[2];
    const char *names[2];
    int scale = read_factors(self, factors),
        rank = MAX(MAX(factors[0].shape.rank, factors[1].shape.rank), 2);
    if (factors[1].shape.rank == 1)
        factors[1] =
            tlu_print_reshaped(self, factors[1], (TluShape){2, {factors[1].shape.dims[0], 1}});
    for (int k = 0; k < 2; k++) {
        if (node->attributes[k])
            factors[k] = tlu_print_transposed(self, factors[k], (int[]){1, 0});
        factors[k] = tlu_print_reshaped(self, factors[k], tlu_shape_align(&factors[k].shape, rank));
    }
    if (factors[0].constant && factors[1].constant) // tract would fold it, in floats
        factors[0] = tlu_print_hidden(self, factors[0], rank);
    for (int k = 0; k < 2; k++)
        names[k] = tlu_print_floats(self, factors[k], "MatMul", rank);
    TluShape shape = factors[0].shape;
    tlu_matmul_shape(&shape, &factors[1].shape);
    count_sums(self, &shape, tlu_product_terms(node), true);
    return tlu_print_reshaped(self, tlu_print_op(self, "MatMul", names, 2, shape, scale),
                              node->shape);
}

// From [in, out / groups, ...] to [out, in / groups, ...].
static TluPrinted swap_channels(TluPrinter *self, TluPrinted weights, int64_t groups) {
    TluShape shape = weights.shape, split = {4,
                                             {groups, shape.dims[0] / groups, shape.dims[1],
                                              tlu_shape_span(&shape, 2, shape.rank)}};
    weights =
        tlu_print_transposed(self, tlu_print_reshaped(self, weights, split), (int[]){0, 2, 1, 3});
    shape.dims[0] = groups * split.dims[2];
    shape.dims[1] = split.dims[1];
    return tlu_print_reshaped(self, weights, shape);
}

typedef struct {
    int64_t kernel[TLU_MAX_RANK], strides[TLU_MAX_RANK], pads[2 * TLU_MAX_RANK];
} Window;

static void set_window(TluPrinter *self, const Window *window, int axes) {
    tlu_make_ints(self->maker, self->last, "kernel_shape", window->kernel, axes);
    tlu_make_ints(self->maker, self->last, "strides", window->strides, axes);
    tlu_make_ints(self->maker, self->last, "pads", window->pads, 2 * axes);
}

// A transposed convolution is a plain one of the input spread out, with the kernel reversed.
static void simplify_axis(TluPrinter *self, TluPrinted *factors, int i, Window *window) {
    const TluSlide *slide = &self->node->sliding->slides[i];
    int axis = i + 2, axes = self->node->shape.rank - 2;
    int64_t span = window->kernel[i] = tlu_slide_span(slide), places = self->node->shape.dims[axis];
    window->strides[i] = 1;
    factors[1] = spread(self, factors[1], axis, 0, slide->dilation, span);
    if (self->node->variant == TLU_CONVOLVE_TRANSPOSED) {
        factors[1] = strided(self, factors[1], axis, span - 1, -1, span);
        factors[0] = spread(self, factors[0], axis, span - 1 - slide->padding_before, slide->stride,
                            places + span - 1);
    } else if (span == 1) {
        factors[0] = strided(self, factors[0], axis, -slide->padding_before, slide->stride, places);
    } else if (MAX(slide->padding_before, slide->padding_after) >= span) {
        factors[0] = strided(self, factors[0], axis, -slide->padding_before, 1,
                             (places - 1) * slide->stride + span);
        window->strides[i] = slide->stride;
    } else {
        window->strides[i] = slide->stride;
        window->pads[i] = slide->padding_before;
        window->pads[axes + i] = slide->padding_after;
    }
}

// tract would fold what follows a convolution into its weights.
TluPrinted tlu_print_convolution(TluPrinter *self) {
    const TluNetNode *node = self->node;
    TluPrinted factors[2], bias = tlu_print_operand(self, TLU_BIAS);
    Window window = {0};
    int scale = read_factors(self, factors), rank = node->shape.rank;
    if (node->variant == TLU_CONVOLVE_TRANSPOSED)
        factors[1] = swap_channels(self, factors[1], node->sliding->groups);
    for (int i = 0; i < rank - 2; i++)
        simplify_axis(self, factors, i, &window);
    if (factors[0].constant && factors[1].constant)
        factors[0] = tlu_print_hidden(self, factors[0], rank);
    const char *names[3] = {
        tlu_print_floats(self, tlu_print_pinned(self, factors[0]), "Conv", rank)};
    names[1] = tlu_print_floats(self, factors[1], "Conv", rank);
    bool has_bias = bias.range.lo || bias.range.hi;
    bias = tlu_print_reshaped(self, bias, (TluShape){1, {bias.constant->count}});
    if (has_bias)
        names[2] = tlu_print_reals(
            self, tlu_print_expanded(self, bias, (TluShape){1, {node->shape.dims[1]}}).constant,
            scale);
    self->size.parameters += !has_bias;
    count_sums(self, &node->shape, (double)tlu_shape_span(&factors[1].shape, 1, rank), true);
    tlu_print_count(
        self, (TluEzklCells){1, 0},
        (double)(tlu_shape_count(&factors[0].shape) + tlu_shape_count(&factors[1].shape)));
    TluPrinted y = tlu_print_op(self, "Conv", names, 2 + has_bias, node->shape, scale);
    set_window(self, &window, rank - 2);
    tlu_make_int(self->maker, self->last, "group", node->sliding->groups);
    return tlu_print_fence(self,
                           tlu_shape_count(&factors[0].shape) > 1 ? y : tlu_print_pinned(self, y));
}

// ezkl's AveragePool is its only division by a number that is no power of 2.
static TluPrinted averaged(TluPrinter *self, TluPrinted x, const Window *window) {
    const TluShape *shape = &self->node->shape;
    double taps = 1;
    for (int i = 0; i < shape->rank - 2; i++)
        taps *= (double)window->kernel[i];
    if (taps == 1)
        return x;
    count_sums(self, shape, taps, false);
    tlu_print_count(self, (TluEzklCells){2, 0},
                    (double)tlu_shape_count(&x.shape) + taps * (double)tlu_shape_span(shape, 0, 2));
    TluPrinted y =
        TLU_PRINT_OP(self, "AveragePool", *shape, x.scale,
                     tlu_print_floats(self, tlu_print_pinned(self, x), "AveragePool", shape->rank));
    set_window(self, window, shape->rank - 2);
    return tlu_print_divided(self, y);
}

// Lays the windows along one axis end to end.
static TluPrinted unfolded(TluPrinter *self, TluPrinted x, int axis, const TluSlide *slide) {
    g_autoptr(GArray) positions = new_positions();
    for (int64_t i = 0; i < self->node->shape.dims[axis] * slide->kernel; i++)
        add_position(positions,
                     i / slide->kernel * slide->stride + i % slide->kernel * slide->dilation -
                         slide->padding_before,
                     slide->input);
    return tlu_print_taken(self, x, axis, positions, 0);
}

// A tap that falls on padding reads the nearest tap of its window that does not.
static TluPrinted tap(TluPrinter *self, TluPrinted x, int axis, const TluSlide *slide,
                      int64_t number) {
    g_autoptr(GArray) positions = new_positions();
    for (int64_t i = 0; i < self->node->shape.dims[axis]; i++) {
        int64_t start = i * slide->stride - slide->padding_before;
        int64_t first = (MAX(-start, 0) + slide->dilation - 1) / slide->dilation,
                last = (slide->input - 1 - start) / slide->dilation;
        add_position(positions, start + CLAMP(number, first, last) * slide->dilation, slide->input);
    }
    return tlu_print_taken(self, x, axis, positions, 0);
}

TluPrinted tlu_print_pool(TluPrinter *self) {
    const TluNetNode *node = self->node;
    TluPrinted x = tlu_print_operand(self, 0);
    Window window = {0};
    for (int i = 0; i < node->shape.rank - 2; i++) {
        const TluSlide *slide = &node->sliding->slides[i];
        TluPrinted y = node->variant == TLU_REDUCE_SUM ? unfolded(self, x, i + 2, slide)
                                                       : tap(self, x, i + 2, slide, 0);
        for (int64_t k = 1; node->variant != TLU_REDUCE_SUM && k < slide->kernel; k++)
            y = tlu_print_binary(self, "Max", y, tap(self, x, i + 2, slide, k));
        window.kernel[i] = window.strides[i] = slide->kernel;
        x = y;
    }
    return node->variant == TLU_REDUCE_SUM ? averaged(self, x, &window) : x;
}

// The two halves share an element if the extent is odd.
static TluPrinted extreme(TluPrinter *self, TluPrinted x, int axis) {
    for (int64_t extent; (extent = x.shape.dims[axis]) > 1;) {
        TluPrinted front = strided(self, x, axis, 0, 1, (extent + 1) / 2);
        x = tlu_print_binary(self, self->node->variant == TLU_REDUCE_MAX ? "Max" : "Min", front,
                             strided(self, x, axis, extent / 2, 1, (extent + 1) / 2));
    }
    return x;
}

// tract would take a sum of squares, and a factor after it, for a mean.
static TluPrinted summed(TluPrinter *self, TluPrinted x, TluAxes axes) {
    TluShape shape = tlu_shape_reduced(&x.shape, axes, true), list = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] != x.shape.dims[axis])
            list.dims[list.rank++] = axis;
    if (!list.rank)
        return x;
    count_sums(self, &shape, (double)tlu_shape_count(&x.shape) / (double)tlu_shape_count(&shape),
               false);
    const char *name = tlu_print_floats(self, x, "ReduceSum", shape.rank);
    return tlu_print_fence(self, TLU_PRINT_OP(self, "ReduceSum", shape, x.scale, name,
                                              tlu_make_list(self->maker, list.dims, list.rank)));
}

TluPrinted tlu_print_reduction(TluPrinter *self) {
    const TluNetNode *node = self->node;
    TluPrinted x = tlu_print_operand(self, 0);
    TluAxes axes = (TluAxes)node->attributes[0];
    if (node->label && g_str_equal(node->label->op, "AveragePool")) {
        Window window = {0};
        for (int axis = 2; axis < x.shape.rank; axis++)
            window.kernel[axis - 2] = window.strides[axis - 2] =
                axes & TLU_AXIS(axis) ? x.shape.dims[axis] : 1;
        return averaged(self, x, &window);
    }
    for (int axis = 0; node->variant != TLU_REDUCE_SUM && axis < x.shape.rank; axis++)
        x = axes & TLU_AXIS(axis) ? extreme(self, x, axis) : x;
    return tlu_print_reshaped(self, node->variant == TLU_REDUCE_SUM ? summed(self, x, axes) : x,
                              node->shape);
}
