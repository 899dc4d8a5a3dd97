#include "backends/onnx/exporter.h"
#include "src/net/product.h"
#include "src/net/sliding.h"

enum { FLOAT32_BITS = 24, MAX_DIGITS = 53 };

// An operand's x - zero.
typedef struct {
    const char *name;
    double reach;
} Term;

// `zero` is a field of the operand, and so is repeated along the operand's batch axes.
static Term centred(TluExporter *self, uint32_t number, const TluField *zero) {
    const TluNetNode *node = self->node, *operand = node->operands[number];
    TluBounds bounds = tlu_net_bounds_of(&self->bounds, operand, TLU_ALL_AXES);
    self->node = operand;
    const char *x = tlu_export_with(self, "Sub", self->names[operand->id], zero, 0);
    self->node = node;
    return (Term){x, tlu_bounds_reach(tlu_bounds_less(self->maker->arena, bounds, zero))};
}

static int width_of(double reach) {
    return reach < 1 ? 1 : ilogb(reach) + 1;
}

// Splits a term into `count` float32 digits, the lowest first, and returns the bits of each.
static int split(TluExporter *self, Term term, int count, const char **digits) {
    int bits = (width_of(term.reach) + count - 1) / count;
    for (int k = 0; k < count; k++) {
        const char *digit = term.name;
        if (k + 1 < count) {
            term.name = tlu_export_rint(self, tlu_export_by(self, "Mul", digit, ldexp(1, -bits)));
            digit = TLU_MAKE(self->maker, "Sub", digit,
                             tlu_export_by(self, "Mul", term.name, ldexp(1, bits)));
        }
        digits[k] = tlu_make_cast(self->maker, digit, TLU_FLOAT32);
    }
    return bits;
}

// The fewest products of digits whose sums of `terms` float32 holds exactly.
static bool choose_digits(Term x, Term w, double terms, int *counts) {
    int a = width_of(x.reach), b = width_of(w.reach), best = INT_MAX;
    for (int m = 1; m <= a; m++)
        for (int n = 1; n <= b && m * n < best; n++)
            if (ldexp(terms, (a + m - 1) / m + (b + n - 1) / n) <= ldexp(1, FLOAT32_BITS)) {
                best = m * n;
                counts[0] = m;
                counts[1] = n;
            }
    return best < INT_MAX;
}

// Gives a Conv, a ConvTranspose or a MaxPool the node's way of sliding.
static const char *slide_as_node(TluExporter *self, Onnx__NodeProto *proto) {
    enum { KERNEL, STRIDE, DILATION, EXTRA, PADS, LISTS };
    static const char *const PADDINGS[] = {NULL, "SAME_UPPER", "SAME_LOWER"};
    const TluNetNode *node = self->node;
    const TluSliding *sliding = node->sliding;
    bool is_transposed = g_str_equal(proto->op_type, "ConvTranspose"), is_dilated = false,
         is_longer = false;
    int axes = node->shape.rank - 2;
    int64_t lists[LISTS][2 * TLU_MAX_RANK];
    for (int k = 0; k < axes; k++) {
        const TluSlide *it = &sliding->slides[k];
        lists[KERNEL][k] = it->kernel;
        lists[STRIDE][k] = it->stride;
        lists[DILATION][k] = it->dilation;
        lists[EXTRA][k] = it->extra;
        lists[PADS][k] = it->padding_before;
        lists[PADS][axes + k] = it->padding_after;
        is_dilated |= it->dilation > 1;
        is_longer |= is_transposed && node->shape.dims[k + 2] >
                                          (it->input < 0 ? -1 : tlu_slide_places_transposed(it));
    }
    if (sliding->padding)
        tlu_make_attribute(
            self->maker, proto,
            &(TluAttribute){"auto_pad", TLU_ATTRIBUTE_STRING, .text = PADDINGS[sliding->padding]});
    else
        tlu_make_ints(self->maker, proto, "pads", lists[PADS], 2 * axes);
    if (is_dilated)
        tlu_make_ints(self->maker, proto, "dilations", lists[DILATION], axes);
    if (is_transposed)
        tlu_make_ints(self->maker, proto, "output_padding", lists[EXTRA], axes);
    if (is_longer)
        tlu_make_ints(self->maker, proto, "output_shape", node->shape.dims + 2, axes);
    tlu_make_ints(self->maker, proto, "strides", lists[STRIDE], axes);
    return tlu_make_ints(self->maker, proto, "kernel_shape", lists[KERNEL], axes);
}

// Runtimes convolve only in float32, so wide operands are convolved a digit at a time.
static const char *convolve(TluExporter *self, const char *op_type, int64_t groups, Term x, Term w,
                            double terms) {
    const char *digits[2][MAX_DIGITS], *sum = NULL;
    int counts[2];
    if (!(fmax(x.reach, w.reach) <= TLU_MAX_INTEGER) || !choose_digits(x, w, terms, counts)) {
        tlu_error_set(tlu_export_error(self), TLU_BAD_INPUT,
                      "it sums too many terms for float32 to hold exactly");
        return "";
    }
    int x_bits = split(self, x, counts[0], digits[0]),
        w_bits = split(self, w, counts[1], digits[1]);
    for (int m = 0; m < counts[0]; m++)
        for (int n = 0; n < counts[1]; n++) {
            Onnx__NodeProto *conv = TLU_MAKE_NODE(self->maker, op_type, digits[0][m], digits[1][n]);
            tlu_make_int(self->maker, conv, "group", groups);
            const char *part = tlu_make_cast(self->maker, slide_as_node(self, conv), TLU_FLOAT64);
            sum =
                sum ? TLU_MAKE(self->maker, "Add", sum,
                               tlu_export_by(self, "Mul", part, ldexp(1, m * x_bits + n * w_bits)))
                    : part;
        }
    return sum;
}

const char *tlu_export_product(TluExporter *self) {
    const TluNetNode *node = self->node;
    TluArena *arena = self->maker->arena;
    Term sides[2];
    for (uint32_t k = TLU_LEFT; k <= TLU_RIGHT; k++) {
        sides[k] = centred(self, k, tlu_operand_field(arena, node, TLU_LEFT_ZERO + k));
        TluShape stack = node->operands[k]->shape;
        if (node->op == TLU_NET_MATMUL && stack.rank > 2 && node->operands[!k]->shape.rank > 2) {
            stack.dims[stack.rank - 1] = stack.dims[stack.rank - 2] = 1;
            sides[k].name =
                tlu_export_align(self, sides[k].name, &stack, self->follows[node->operands[k]->id]);
        }
        if (node->op == TLU_NET_MATMUL && node->attributes[k])
            sides[k].name = TLU_MAKE(self->maker, "Transpose", sides[k].name);
    }
    const char *sum =
        node->op == TLU_NET_MATMUL
            ? TLU_MAKE(self->maker, "MatMul", sides[0].name, sides[1].name)
            : convolve(self, node->variant == TLU_CONVOLVE_TRANSPOSED ? "ConvTranspose" : "Conv",
                       node->sliding->groups, sides[0], sides[1], tlu_product_terms(node));
    return tlu_export_with(self, "Add", sum, tlu_operand_field(arena, node, TLU_BIAS), 0);
}

// The sums of a pool are a depthwise convolution with ones.
static const char *sum_pool(TluExporter *self) {
    TluMaker *maker = self->maker;
    const TluNetNode *node = self->node;
    int64_t shape[TLU_MAX_RANK] = {node->shape.dims[1], 1};
    if (shape[0] < 0)
        tlu_error_set(tlu_export_error(self), TLU_BAD_INPUT,
                      "the number of its channels is unknown");
    for (int axis = 2; axis < node->shape.rank; axis++)
        shape[axis] = node->sliding->slides[axis - 2].kernel;
    Term ones = {TLU_MAKE(maker, "Expand", tlu_make_number(maker, TLU_FLOAT64, 1),
                          tlu_make_list(maker, shape, node->shape.rank)),
                 1};
    return convolve(self, "Conv", shape[0], centred(self, 0, tlu_field_scalar(maker->arena, 0)),
                    ones, tlu_sliding_taps(node));
}

const char *tlu_export_pool(TluExporter *self) {
    if (self->node->variant == TLU_REDUCE_SUM)
        return sum_pool(self);
    Onnx__NodeProto *pool = TLU_MAKE_NODE(self->maker, "MaxPool", tlu_export_name(self, 0));
    if (self->node->sliding->rounds_up)
        tlu_make_int(self->maker, pool, "ceil_mode", 1);
    return slide_as_node(self, pool);
}

const char *tlu_export_reduce(TluExporter *self) {
    static const char *const OPS[] = {"ReduceSum", "ReduceMax", "ReduceMin"};
    const TluNetNode *node = self->node;
    int64_t axes[TLU_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < TLU_MAX_RANK; axis++)
        if (node->attributes[0] & TLU_AXIS(axis))
            axes[count++] = axis;
    if (count == 0)
        return tlu_export_name(self, 0);
    bool takes_input = self->opset >= (node->variant == TLU_REDUCE_SUM ? 13 : 18);
    const char *inputs[] = {tlu_export_name(self, 0),
                            takes_input ? tlu_make_list(self->maker, axes, count) : NULL};
    Onnx__NodeProto *reduction =
        tlu_make_node(self->maker, OPS[node->variant], inputs, 1 + takes_input);
    if (!takes_input)
        tlu_make_ints(self->maker, reduction, "axes", axes, count);
    return tlu_make_int(self->maker, reduction, "keepdims",
                        node->shape.rank == node->operands[0]->shape.rank);
}
