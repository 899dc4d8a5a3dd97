// The bounds of the ops that sum or move elements.
#include "check.h"

static int64_t attribute(const Node *node, int64_t k) {
    sane(k < node->row.attributes && llabs(node->attributes[k] / 2) < 0x1p40);
    return node->attributes[k];
}

// Where an axis of a tensor lies among the padded axes.
static int axis_of(const Node *tensor, int64_t axis) {
    sane(axis >= 0 && axis < tensor->row.rank);
    return AXES - tensor->row.rank + axis;
}

static Bounds scalar(Range range) {
    return filled(shaped(NULL, 0, false), range);
}

// Operand k of a product, less its zero point.
static Bounds centred(const Node *node, int k) {
    return combined(SUB, operand(node, k)->bounds, operand(node, k + 2)->bounds);
}

// What a tap of a sliding kernel can read, in each sample and channel. `taps` counts them.
static Bounds tapped(const Node *node, Bounds x, bool is_sum, double *taps) {
    enum { INPUT_EXTENT, KERNEL, STRIDE, DILATION, BEFORE, AFTER, EXTRA };
    bool is_padded = node->row.op == CONVOLUTION && node->row.variant;
    for (int k = axis_of(node, 1) + 1, at = 3; k < AXES; k++, at += EXTRA + 1) {
        double kernel = attribute(node, at + KERNEL), before = attribute(node, at + BEFORE);
        double stride = attribute(node, at + STRIDE), dilation = attribute(node, at + DILATION);
        double last = (node->shape.extent[k] - 1) * stride + (kernel - 1) * dilation - before;
        sane(kernel > 0 && stride > 0 && dilation > 0 && before >= 0 && *taps * kernel < 0x1p40);
        sane(node->row.op == POOL || kernel == operand(node, 1)->shape.extent[k]);
        bool is_known = x.extent[k] >= 0 && node->shape.extent[k] >= 0;
        bool may_pad = attribute(node, 1) || attribute(node, 2) || attribute(node, at + AFTER);
        is_padded |= before > 0 || (is_known ? last >= x.extent[k] : may_pad);
        *taps *= kernel;
    }
    x = reduced(x, NULL, -2U << axis_of(node, 1), false);
    EACH (i, x)
        x.ranges[place(&x, &i)] = hull(element(&x, &i), is_padded && is_sum ? ZERO : NOTHING);
    return x;
}

// The weights are [groups, a, b, taps]. The input's channels are a if it is transposed, and else b.
static Bounds convolution(const Node *node) {
    double taps = 1;
    int batch = axis_of(node, 0), channel = batch + 1, is_transposed = node->row.variant;
    Bounds x = tapped(node, centred(node, 0), true, &taps), w = centred(node, 1);
    int64_t groups = attribute(node, 0), n = x.varies[batch] ? x.extent[batch] : 1;
    sane(groups > 0 && w.extent[batch] > 0 && w.extent[channel] > 0);
    int64_t a = w.extent[batch] / groups, b = w.extent[channel];
    int64_t inputs[] = {n, groups, is_transposed ? a : 1, is_transposed ? 1 : b, 1};
    x.extent[batch] = n;
    x = reshaped(x, shaped(inputs, 5, false));
    w = reshaped(w, shaped((int64_t[]){groups, a, b, taps}, 4, false));
    Bounds sums = reduced(x, &w, 1 << COLUMN | 1 << (ROW - is_transposed), false);
    Bounds shape = shaped(NULL, 0, false);
    shape.extent[batch] = n, shape.extent[channel] = node->shape.extent[channel];
    return combined(ADD, reshaped(sums, shape), operand(node, 4)->bounds);
}

static Bounds pool(const Node *node) {
    double taps = 1;
    Bounds x = tapped(node, operand(node, 0)->bounds, !node->row.variant, &taps);
    return node->row.variant ? x : combined(MUL, x, scalar(point(taps)));
}

// The axis that is summed over moves to the spare one. A vector then leaves an axis to close up.
static Bounds matmul(const Node *node) {
    bool is_row = operand(node, 0)->row.rank == 1, is_column = operand(node, 1)->row.rank == 1;
    int to[AXES] = {-1, 1, 2, 3, 4, 5, 6, 7, 8}, swaps = attribute(node, 0) != 0;
    to[ROW + swaps] = ROW, to[COLUMN - swaps] = 0;
    Bounds a = folded(centred(node, 0), NULL, to);
    swaps = attribute(node, 1) || is_column;
    to[ROW + swaps] = 0, to[COLUMN - swaps] = COLUMN;
    Bounds b = folded(centred(node, 1), NULL, to);
    sane(a.extent[0] == b.extent[0] || a.extent[0] < 0 || b.extent[0] < 0);
    unsigned axes = 1 | is_row << ROW | is_column << COLUMN;
    bool is_one_hot = operand(node, 0)->is_one_hot && !attribute(node, 0) &&
                      contains(ZERO, *merged(operand(node, 2)->bounds, -1).ranges);
    require(node->row.variant != 1 || is_one_hot, "nothing assumes that its operand is one-hot");
    Bounds y = node->row.variant == 1 ? reduced(b, NULL, axes, true) : reduced(a, &b, axes, true);
    y = node->row.rank < 0 ? merged(y, ~(1U << COLUMN)) : y;
    return combined(ADD, y, operand(node, 4)->bounds);
}

static Bounds reduce(const Node *node, const Node *x) {
    int64_t axes = attribute(node, 0), first = axis_of(x, 0);
    sane(axes >= 0 && axes >> x->row.rank == 0);
    Bounds one = scalar(point(1)), *factor = node->row.variant ? NULL : &one;
    return reduced(x->bounds, factor, axes << first, node->row.rank != x->row.rank);
}

static Bounds transpose(const Node *node, const Node *x) {
    int to[AXES], seen = 0;
    memset(to, -1, sizeof to);
    for (int k = 0; k < x->row.rank; k++)
        to[axis_of(x, attribute(node, k))] = axis_of(x, k), seen |= 1 << attribute(node, k);
    sane(x->row.rank < 0 || (seen + 1 == 1 << x->row.rank && node->row.attributes == x->row.rank));
    return folded(x->bounds, NULL, to);
}

// The axes of the indices take the place of the one that is gathered along.
static Bounds gather(const Node *node, const Node *x) {
    int to[AXES], axis = axis_of(x, attribute(node, 0)), rank = operand(node, 1)->row.rank;
    sane(rank >= 0 && node->row.rank == x->row.rank + rank - 1);
    for (int k = 0; k < AXES; k++)
        to[k] = k > axis ? k : k < axis && k >= axis_of(x, 0) ? k + 1 - rank : -1;
    return folded(x->bounds, NULL, to);
}

// The element that a take reads at a position, along an axis of n. It is -1 for the fill.
static int64_t source_of(Range position, int64_t n, int64_t border) {
    enum { FILL, EDGE, REFLECT, WRAP };
    sane(position.lo == position.hi && is_exact(position) && border >= FILL && border <= WRAP);
    int64_t at = position.lo, period = border == WRAP || n == 1 ? n : 2 * n - 2;
    if (border == FILL || n == 0)
        return at >= 0 && at < n ? at : -1;
    at = border == EDGE ? (int64_t)fmax(0, fmin(at, n - 1)) : (at % period + period) % period;
    return at < n ? at : period - at;
}

static Bounds taken(const Node *node, Bounds x) {
    int axis = axis_of(operand(node, 0), attribute(node, 0));
    int64_t n = x.extent[axis], length = node->shape.extent[axis];
    bool has_fill = node->row.operands > 1 && node->operands[1] >= 0;
    bool is_known = n >= 0 && length > 0, is_listed = node->row.operands > 2;
    Range fill = has_fill ? *merged(operand(node, 1)->bounds, -1).ranges : NOTHING;
    Bounds positions = scalar(ZERO), y = x = is_known ? x : merged(x, 1 << axis);
    if (is_listed)
        positions = reshaped(operand(node, 2)->bounds, shaped(&length, 1, false));
    y.extent[axis] = length, y.varies[axis] = is_known && length > 1;
    y = filled(y, ZERO);
    EACH (i, y) {
        Index j = i, along = {.at[COLUMN] = i.at[axis]};
        Range at = exactly(MUL, point(i.at[axis]), point(attribute(node, 2)));
        at = is_listed ? element(&positions, &along) : exactly(ADD, at, point(attribute(node, 1)));
        j.at[axis] = is_known ? source_of(at, n, attribute(node, 3)) : 0;
        sane(j.at[axis] >= 0 || has_fill);
        Range own = j.at[axis] < 0 ? fill : element(&x, &j);
        y.ranges[place(&y, &i)] = is_known ? own : hull(own, fill);
    }
    return y;
}

static Bounds concat(const Node *node) {
    int axis = axis_of(node, attribute(node, 0));
    int64_t start = 0, length = node->shape.extent[axis];
    Bounds y = node->shape;
    for (int64_t k = 0; k < node->row.operands; k++) {
        Bounds part = operand(node, k)->bounds;
        part.extent[axis] = length, part.varies[axis] = length > 1;
        y = broadcast(y, part);
    }
    y = filled(y, length ? NOTHING : ZERO);
    for (int64_t k = 0; k < node->row.operands; k++) {
        Bounds part = operand(node, k)->bounds, slice = y;
        sane(length < 0 || (part.extent[axis] >= 0 && part.extent[axis] <= length - start));
        slice.extent[axis] = part.extent[axis], slice.varies[axis] = part.extent[axis] > 1;
        for (Index i = {.is_past = !part.extent[axis]}; !i.is_past; step(&i, &slice)) {
            Index j = i;
            j.at[axis] += start;
            y.ranges[place(&y, &j)] = hull(element(&y, &j), element(&part, &i));
        }
        start += length < 0 ? 0 : part.extent[axis];
    }
    sane(length < 0 || start == length);
    return y;
}

Bounds bound_sum_or_move(const Node *node) {
    const Node *x = operand(node, 0);
    switch (node->row.op) {
    case CONVOLUTION: return convolution(node);
    case MATMUL: return matmul(node);
    case POOL: return pool(node);
    case REDUCE: return reduce(node, x);
    case PLUS: return combined(node->row.variant ? SUB : ADD, x->bounds, operand(node, 1)->bounds);
    case BROADCAST: return merged(x->bounds, node->row.variant ? -1 : 0);
    case RESHAPE: return reshaped(x->bounds, node->shape);
    case TRANSPOSE: return transpose(node, x);
    case TAKE: return taken(node, x->bounds);
    case GATHER: return gather(node, x);
    default: return concat(node);
    }
}
